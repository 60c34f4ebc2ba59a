"""Money to its currency's smallest unit. `money.js` does the same for the months that a page adds up."""

import polars as pl

from retail_etl.contract.decimals import places

c = pl.col


def rounded(money: pl.Expr, currency: str | None) -> pl.Expr:
    return money.round(places(currency), "half_away_from_zero")


def to_minor_units(sums: pl.DataFrame, currency: str | None) -> pl.DataFrame:
    """Round each sum, and then work out the gross and the margin again, so that the figures still add up."""
    money = pl.selectors.decimal() - pl.selectors.by_name("units", require_all=False)
    found = sums.with_columns(rounded(money.as_expr(), currency))
    if "gross" in sums.columns:
        found = found.with_columns(gross=c("revenue") + c("discounts") + c("returns"))
    if "margin" in sums.columns:
        found = found.with_columns(margin=c("revenue") - c("revenue_without_cost") - c("cost"))
    return found
