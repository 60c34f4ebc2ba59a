"""Sums of revenue, for telling what a run changes."""

from collections.abc import Iterator
from decimal import Decimal

import polars as pl

from retail_etl.checks.sums import sums_by
from retail_etl.model.columns import ROW, WIDE_MONEY
from retail_etl.star.valuing import is_a_row

BY = ["month", "currency"]
_ORDER = ["source", "order_id", "currency"]
COMPARED = [*ROW, *_ORDER, "derived", "revenue"]  # what `by_kind` needs of a fact

c = pl.col


def by_month(facts: pl.LazyFrame) -> pl.LazyFrame:
    days = facts.group_by("order_date", "currency").agg(c("revenue").sum().cast(WIDE_MONEY))
    months = days.with_columns(month=c("order_date").dt.to_string("%Y-%m"))
    return months.group_by(BY).agg(c("revenue").sum())


def moved(gone: pl.LazyFrame, come: pl.LazyFrame) -> pl.DataFrame:
    """The months and currencies in which the two sets of facts differ, with the `change`."""
    sides = [by_month(come), by_month(gone).with_columns(-c("revenue"))]
    changes = pl.concat(sides).group_by(BY).agg(change=c("revenue").sum())
    return changes.filter(c("change") != 0).sort(BY).collect(engine="streaming")


def by_currency(facts: pl.DataFrame) -> list[tuple[str | None, int, Decimal]]:
    """Each currency, with its orders and their revenue."""
    sums = ((c("line_no") == 1).sum(), c("revenue").sum())
    return sums_by(facts, ["currency"], *sums).sort("currency").rows()


def by_kind(
    old: pl.DataFrame, new: pl.DataFrame
) -> Iterator[tuple[str, str | None, int, Decimal, Decimal]]:
    """How some orders' facts have changed: `added`, `replaced` or `removed`, in each currency.

    Each comes with its number of orders, their change in revenue, and the revenue that they had.
    """
    # A line that stays a fact under another id has not moved.
    old = old.update(new.filter(is_a_row()).select(*ROW, "order_id"), on=ROW)

    def orders(facts: pl.DataFrame) -> pl.DataFrame:
        lines = pl.struct(ROW).hash().cast(pl.Int128).sum().alias("lines")
        return facts.group_by(_ORDER).agg(c("revenue").sum().cast(WIDE_MONEY), lines)

    both = orders(old).join(orders(new), on=_ORDER, how="full", coalesce=True, nulls_equal=True)
    kind = (
        pl.when(c("lines").is_null())
        .then(pl.lit("added"))
        .when(c("lines_right").is_null())
        .then(pl.lit("removed"))
        .otherwise(pl.lit("replaced"))
    )
    change = c("revenue_right").fill_null(0) - c("revenue").fill_null(0)
    changed = both.filter(c("lines").ne_missing(c("lines_right")) | (change != 0))
    sums = pl.len(), change.sum(), c("revenue").sum()
    yield from changed.group_by(kind, "currency").agg(sums).iter_rows()
