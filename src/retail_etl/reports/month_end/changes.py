"""Why a period's revenue has moved between two states, order by order."""

import polars as pl

from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.month_end import Changes
from retail_etl.model.tables import FACT_HISTORY, FACTS, FILES, RUNS
from retail_etl.reports.month_end.spans import span_of
from retail_etl.storage.snapshot import Snapshot

_ORDER = ["source", "order_id"]
_SIDES = ("before", "after")

c = pl.col


def between(before: Snapshot, after: Snapshot, since: str, period: str) -> Changes:
    """Only the files that differ between the states can hold an order that has moved."""
    is_wanted, same = (
        c("order_date").is_between(*span_of(period)),
        set(before.files(FACTS)) & set(after.files(FACTS)),
    )
    old, new = (
        state.scan(FACTS, [one for one in state.files(FACTS) if one not in same])
        for state in (before, after)
    )
    orders = _sides(old, new, is_wanted, [*_ORDER, "currency"]).filter(c("change") != 0)
    totals = _sides(before.scan(FACTS), after.scan(FACTS), is_wanted, ["currency"]).sort("currency")
    orders = orders.join(_causes(before, after, orders, old, new), on=_ORDER, how="left")
    ranked = orders.sort(-c("change").abs(), *_ORDER, "currency")
    return Changes.model_validate(
        {"since": since, "period": period, "orders": ranked.to_dicts(), "totals": totals.to_dicts()}
    )


def _sides(
    old: pl.LazyFrame, new: pl.LazyFrame, is_wanted: pl.Expr, keys: list[str]
) -> pl.DataFrame:
    sides = (
        lines.filter(is_wanted).select(*keys, c("revenue").cast(WIDE_MONEY).alias(side))
        for lines, side in zip((old, new), _SIDES, strict=True)
    )
    sums = pl.concat(sides, how="diagonal").group_by(keys).agg(c(_SIDES).sum())
    return sums.with_columns(change=c("after") - c("before")).collect(engine="streaming")


def _causes(
    before: Snapshot, after: Snapshot, orders: pl.DataFrame, old: pl.LazyFrame, new: pl.LazyFrame
) -> pl.DataFrame:
    """The last run since then that brought, replaced or undid a line of each order, and its file.

    An order that a fix let in has no such run, and goes by its own file.
    """
    files = after.scan(FILES).select("file_id", "undone_by", brought_by="run_id", file="name")

    def own(lines: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
        return lines.join(orders.lazy(), on=_ORDER, how="semi").select(*_ORDER, *columns).unique()

    brought = (
        own(new, "file_id").join(files, on="file_id").select(*_ORDER, "file", run_id="brought_by")
    )
    undone = (
        own(old, "file_id").join(files, on="file_id").select(*_ORDER, "file", run_id="undone_by")
    )
    first_files = files.group_by(run_id="brought_by").agg(c("file").first())
    replaced = (
        own(after.scan(FACT_HISTORY), "replaced_by")
        .rename({"replaced_by": "run_id"})
        .join(first_files, on="run_id")
    )
    runs = after.scan(RUNS).filter(c("version") > before.record.version).select("run_id", "version")
    causes = pl.concat([replaced, undone, brought], how="diagonal").join(
        runs, on="run_id", how="left", maintain_order="left"
    )
    latest = causes.sort("version", nulls_last=False, maintain_order=True).unique(
        _ORDER, keep="last"
    )
    return latest.select(
        *_ORDER, "file", pl.when(c("version").is_not_null()).then("run_id")
    ).collect()
