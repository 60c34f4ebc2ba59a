"""Revenue by month, for telling what a run changes."""

import polars as pl

from retail_etl.model.columns import WIDE_MONEY

BY = ["month", "currency"]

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
