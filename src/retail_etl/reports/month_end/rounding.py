"""Converted money to the cent. `money.js` does the same for the months that a page adds up."""

import polars as pl

c = pl.col


def to_cents(sums: pl.DataFrame) -> pl.DataFrame:
    """Round each sum, and then work out the gross and the margin again, so that the figures still add up."""
    money = pl.selectors.decimal() - pl.selectors.by_name("units", require_all=False)
    rounded = sums.with_columns(money.round(2, "half_away_from_zero"))
    if "gross" in sums.columns:
        rounded = rounded.with_columns(gross=c("revenue") + c("discounts") + c("returns"))
    if "margin" in sums.columns:
        rounded = rounded.with_columns(margin=c("revenue") - c("revenue_without_cost") - c("cost"))
    return rounded
