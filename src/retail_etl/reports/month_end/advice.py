"""Why a statement's money has no rate or no cost, and the way out."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from retail_etl.contract import currencies
from retail_etl.model.tables import COSTS
from retail_etl.model.wording import plural
from retail_etl.reports.month_end import costs, returns
from retail_etl.storage.snapshot import Snapshot

_NAMED = 3

c = pl.col


def on_rates(unrated: pl.LazyFrame, into: str | None) -> Iterator[str]:
    gaps = unrated.group_by("currency").agg(c("day").n_unique(), first=c("day").min())
    for unit, days, first in gaps.sort("currency").collect(engine="streaming").rows():
        if _names_no_currency(unit):
            said = f"in {unit}" if unit else "without a currency"
            yield f"Sales {said} cannot be converted. Load their files again with --currency CODE."
        else:
            yield (
                f"There is no rate from {unit} to {into} for {plural(days, 'day')}, the first "
                f"being {first}. Load a file with the columns date, from, to, rate."
            )


def on_costs(state: Snapshot, lines: pl.LazyFrame, totals: list[dict[str, Any]]) -> Iterator[str]:
    """`lines` are in their own currency."""
    if not (state.files(COSTS) and any(one["revenue_without_cost"] for one in totals)):
        return
    lacking = lines.filter(c("cost").is_null(), c("revenue") != 0)
    is_uncounted = c("file_id").is_in(costs.files_without_units(state))
    # A refund that names no product lacks a cost only because its order does.
    lacking = lacking.filter(~(c("is_return") & returns.names_nothing()))
    keys = lacking.select(
        "source", "product_id", "currency", "is_return", order_date="day", is_uncounted=is_uncounted
    )
    listed = costs.listed_costs(state)
    found = keys.unique().collect(engine="streaming")
    found = found.join(listed, on=costs.KEY, how="left", nulls_equal=True)
    unlisted = found.filter(c("unit_cost").is_null())["product_id"].unique().sort()
    if unlisted.len():
        yield (
            f"No list has the cost of {plural(unlisted.len(), 'product')} on the day of the sale: "
            f"{', '.join(unlisted.head(_NAMED))}{' and others' * (unlisted.len() > _NAMED)}."
        )
    if listed.is_empty():
        yield (
            "No listed cost fits any sale. Compare the sources, codes and days in product_costs with "
            "the sales'. A list of one source's product ids needs that --source."
        )
    sales = found.drop_nulls("unit_cost").filter(~c("is_return"))
    if sales["is_uncounted"].any():
        yield (
            "Some sales do not say how many were sold, and so have no cost. Give their file a "
            "quantity or, if each row is one unit, load it again with --map unit_price=COLUMN."
        )
    pairs = sales.filter(~c("is_uncounted")).select("from_currency", "currency").unique()
    yield from sorted({_why_unconverted(*pair) for pair in pairs.rows()})


def _why_unconverted(of_cost: str | None, of_sale: str | None) -> str:
    if _names_no_currency(of_cost):
        return "Some costs do not say their currency. Load their list again with --currency CODE."
    if _names_no_currency(of_sale):
        return (
            f"Costs are in {of_cost}, but some sales do not say their currency. "
            "Load their files again with --currency CODE."
        )
    return f"Costs in {of_cost} lack an exchange rate for some sales in {of_sale}."


def _names_no_currency(unit: str | None) -> bool:
    return unit is None or unit in currencies.SHARED
