"""How far to trust the figures: what is in quarantine, whether all that was read is accounted for, and freshness."""

import datetime as dt
from collections.abc import Mapping
from decimal import Decimal

import polars as pl

from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.results import ReasonCount
from retail_etl.model.tables import DORMANT, FACT_HISTORY, FILES, REJECTS, RUNS, Table
from retail_etl.reports.dashboard.model import Account, Quality, Quarantine, RecentRun
from retail_etl.reports.dashboard.periods import newest_day
from retail_etl.reports.refusals import still_refused
from retail_etl.star.rejects import counts_as_rejected
from retail_etl.storage.ledger import runs_with_files
from retail_etl.storage.snapshot import Snapshot

# They add up to 0.
_STEPS = {
    "read": 1,
    "set_aside": -1,
    "fixed": 1,
    "replaced": -1,
    "repeated": -1,
    "counted": -1,
}
_RUNS_SHOWN = 8
_BALANCES = pl.List(
    pl.Struct(dict.fromkeys(("currency", "read", "accepted", "rejected"), pl.String))
)

c = pl.col


def assess(state: Snapshot, days: pl.DataFrame, today: dt.date) -> Quality:
    """`days` holds the sums from which the page's figures come, so that it is they which are reconciled."""
    groups = _left_out(state).group_by("state", "currency", "reasons")
    left_out = groups.agg(
        c("amount").sum(), rows=pl.len(), unreadable=c("amount").null_count()
    ).collect()
    rejects = left_out.filter(state="open")
    by_reason = rejects.with_columns(reason=c("reasons").str.split(SEPARATOR)).explode("reason")
    reasons = by_reason.group_by("reason", "currency").agg(c("amount", "rows").sum())
    rows, money = _accounts(state, days)
    revenue = dict(days.group_by("currency").agg(c("revenue").sum()).rows())
    dated = days.filter("sale") if days["sale"].any() else days
    newest = newest_day(dated["day"].unique().to_list(), today) if days.height else None
    loads = state.scan(RUNS).filter(
        c("command") == "load", c("status") == "loaded", c("undone_by").is_null()
    )
    return Quality(
        reconciled=_balances(rows) and all(map(_balances, money.values())),
        rows=rows,
        money=[
            Account(currency=unit, amounts=money[unit], revenue=revenue.get(unit, Decimal(0)))
            for unit in sorted(money, key=lambda unit: unit or "~")
        ],
        quarantine=_by_currency(rejects),
        dismissed=_by_currency(left_out.filter(state="dismissed")),
        refused_files=still_refused(state),
        reasons=[
            ReasonCount(**row)
            for row in reasons.sort(-c("rows").cast(int), "reason", "currency").to_dicts()
        ],
        runs=_recent_runs(state),
        newest_order=newest,
        future_lines=int(days.filter(c("day") > today + dt.timedelta(1))["lines"].sum()),
        loaded_at=loads.select(c("started_at").max()).collect().item(),
    )


def left_out_by_day(state: Snapshot) -> pl.DataFrame:
    """The open and the dismissed rejects, for the page to add up those of a view."""
    groups = _left_out(state).group_by("state", "source", "currency", day="order_date")
    return groups.agg(c("amount").sum(), rows=pl.len()).collect()


def _left_out(state: Snapshot) -> pl.LazyFrame:
    rejects = state.scan(REJECTS).filter(c("state").is_in(["open", "dismissed"]))
    return rejects.with_columns(c("amount").abs())


def _by_currency(rejects: pl.DataFrame) -> list[Quarantine]:
    sums = rejects.group_by("currency").agg(c("amount", "rows", "unreadable").sum())
    return [Quarantine(**row) for row in sums.sort(-c("rows").cast(int), "currency").to_dicts()]


def _balances(account: Mapping[str, int | Decimal]) -> bool:
    return sum(sign * account[step] for step, sign in _STEPS.items()) == 0


def _accounts(
    state: Snapshot, days: pl.DataFrame
) -> tuple[dict[str, int], dict[str | None, dict[str, Decimal]]]:
    """What the ledger says was read, against the lines that are stored."""
    files = state.scan(FILES).filter("in_force", c("role").is_null())
    balances = files.select("file_id", "replay_of", c("balances").str.json_decode(_BALANCES))
    balances = balances.explode("balances").unnest("balances").drop_nulls("read")
    original = c("replay_of").is_null()
    steps = []
    for step, side, which in (
        ("read", "read", original),
        ("set_aside", "rejected", original),
        ("fixed", "accepted", ~original),
    ):
        steps.append(files.filter(which).select(step=pl.lit(step), rows=f"rows_{side}"))
        steps.append(
            balances.filter(which).select(
                "currency", step=pl.lit(step), amount=c(side).cast(WIDE_MONEY)
            )
        )

    def stored(table: Table, step: str) -> pl.LazyFrame:
        lines = state.scan(table).join(files, on="file_id", how="semi")
        return lines.group_by("currency").agg(c("amount").sum(), rows=pl.len(), step=pl.lit(step))

    # The ledger counts a resolved row as accepted. It is shown as set aside, and then as fixed.
    resolved = (
        state.scan(REJECTS).filter(~counts_as_rejected()).join(files, on="file_id", how="semi")
    )
    sums_of_resolved = resolved.group_by("currency").agg(c("amount").sum(), rows=pl.len())
    steps += [sums_of_resolved.with_columns(step=pl.lit(step)) for step in ("set_aside", "fixed")]
    steps += [stored(FACT_HISTORY, "replaced"), stored(DORMANT, "repeated")]
    steps.append(days.lazy().select("currency", "amount", rows="lines", step=pl.lit("counted")))
    sums = pl.concat(steps, how="diagonal_relaxed").group_by("step", "currency")
    rows: dict[str, int] = dict.fromkeys(_STEPS, 0)
    money: dict[str | None, dict[str, Decimal]] = {}
    for step, unit, count, amount in sums.agg(c("rows", "amount").sum()).collect().iter_rows():
        rows[step] += count
        if amount:
            money.setdefault(unit, dict.fromkeys(_STEPS, Decimal(0)))[step] = amount
    return rows, money


def _recent_runs(state: Snapshot) -> list[RecentRun]:
    """Without their messages: a refusal may quote the cells that it took for a header."""
    runs = runs_with_files(state).top_k(_RUNS_SHOWN, by="version")
    runs = runs.with_columns(
        c("files").fill_null([]),
        status=pl.when(c("undone_by").is_null()).then("status").otherwise(pl.lit("undone")),
    )
    newest_first = runs.sort("version", descending=True).select(list(RecentRun.model_fields))
    return [RecentRun(**run) for run in newest_first.collect().to_dicts()]
