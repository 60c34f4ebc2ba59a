"""What a run does to revenue, from the fact files that differ between two states."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal

import polars as pl

from retail_etl.execution.changes import Impact
from retail_etl.execution.stored import is_among
from retail_etl.model.results import Count, Effect, Moved, RevenueChange
from retail_etl.model.tables import FACTS, REJECTS
from retail_etl.star import revenue
from retail_etl.storage.snapshot import Snapshot

c = pl.col


def moved(before: Snapshot, after: Snapshot) -> pl.DataFrame:
    """The `change` for each `month` and `currency` that has one."""
    return revenue.moved(*_differing(before, after))


def _differing(before: Snapshot, after: Snapshot) -> list[pl.LazyFrame]:
    """The facts of the files that have gone, and of those that have come."""
    same = set(before.files(FACTS)) & set(after.files(FACTS))
    return [
        state.scan(FACTS, [file for file in state.files(FACTS) if file not in same])
        for state in (before, after)
    ]


def of_a_decision(before: Snapshot, after: Snapshot) -> list[Effect]:
    """As `of_a_load`, for a run that has not counted its orders on the way."""
    sides = (facts.select(revenue.COMPARED).collect() for facts in _differing(before, after))
    impact = Impact()
    for sums in revenue.by_kind(*sides):
        impact.count(*sums)
    return of_a_load(before, after, impact)


def on_open_rejects(before: Snapshot, after: Snapshot) -> Count:
    old, new = (
        state.scan(REJECTS).filter(state="open").select(pl.len()).collect().item()
        for state in (before, after)
    )
    return Count(before=old, after=new)


def of_a_load(before: Snapshot, after: Snapshot, impact: Impact) -> list[Effect]:
    """One for each currency of the warehouse."""
    old, new = before.revenue(), after.revenue()
    effects = {
        currency: Effect(currency=currency, before=old[currency], after=new[currency])
        for currency in sorted({*old, *new}, key=lambda currency: currency or "~")
    }
    for (kind, currency), total in impact.revenue.items():
        if currency in effects:
            orders, was = impact.orders[kind, currency], impact.was[kind, currency]
            setattr(effects[currency], kind, Moved(orders=orders, revenue=total, was=was))
    return list(effects.values())


def by_month(
    before: Snapshot, after: Snapshot, is_wanted: Callable[[str], bool] = bool
) -> list[RevenueChange]:
    """Each month that moves, with its revenue before and after."""
    changes = moved(before, after)
    months = set(filter(is_wanted, changes["month"]))
    changes = changes.filter(c("month").is_in(list(months)))
    files = [
        file
        for file in after.files(FACTS)
        if file.days and any(file.days[0][:7] <= month <= file.days[1][:7] for month in months)
    ]
    totals = revenue.by_month(after.scan(FACTS, files)).collect(engine="streaming")
    found = changes.join(totals, on=revenue.BY, how="left", nulls_equal=True).sort(revenue.BY)
    now = c("revenue").fill_null(0)
    rows = found.select(*revenue.BY, before=now - c("change"), after=now)
    return [RevenueChange(**row) for row in rows.iter_rows(named=True)]


def of_orders(state: Snapshot, order_ids: pl.Series) -> dict[str | None, Decimal]:
    """The revenue of the orders with these ids, in any source, by currency."""
    facts = state.scan(FACTS, state.holding(FACTS, order_ids))
    own = facts.filter(is_among(order_ids))
    return dict(own.group_by("currency").agg(c("revenue").sum()).sort("currency").collect().rows())


def on_finished_months(before: Snapshot, after: Snapshot) -> list[RevenueChange]:
    """The moves of the months that the warehouse had already, and that a later one has followed."""
    this_month = f"{dt.datetime.now(dt.UTC):%Y-%m}"

    def months(state: Snapshot) -> list[str]:
        return [min(day[:7], this_month) for file in state.files(FACTS) for day in file.days or ()]

    if not (had := months(before)):
        return []
    newest = max(months(after), default="")
    return by_month(before, after, lambda month: min(had) <= month <= max(had) and month < newest)
