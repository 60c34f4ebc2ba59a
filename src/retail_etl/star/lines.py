"""Order lines: how the fold tells them apart, and how they are numbered and valued at its end."""

from collections.abc import Sequence

import polars as pl

from retail_etl.checks.orders import return_day
from retail_etl.model.columns import LINE, MONEY, Checked, Folded, Keyed, OfReading
from retail_etl.model.tables import FACTS

_CONTENT = [
    *("order_date", "customer_id", "product_id", "location_id", "status", "currency"),
    *("quantity", "unit_price", "discount", "amount", "written_off", "tax", "shipping"),
]

c = pl.col


def keyed(lines: pl.DataFrame, carried: Sequence[str]) -> pl.DataFrame:
    """Add the columns of `Keyed` to lines that have those of `OfReading`."""
    key = pl.struct("source", "order_id", return_day()).hash()
    # At one position, only one reading is in force, together with the replays of format 1.
    out_of_force = pl.when(~c(OfReading.IN_FORCE)).then("file_id")
    return lines.with_columns(
        key.alias(Keyed.KEY),
        pl.struct(*_CONTENT, *carried).hash().cast(pl.Int128).alias(Keyed.CONTENT),
    ).with_columns(
        pl.struct(Keyed.KEY, OfReading.POSITION, out_of_force).hash().alias(Keyed.VERSION)
    )


def occurrence(*within: str) -> pl.Expr:
    """Tells equal lines apart, so that a join compares how often each occurs."""
    return c(LINE).rank("ordinal").over(*within, Keyed.CONTENT).alias("_occurrence")


def finish_folded(lines: pl.DataFrame) -> pl.DataFrame:
    """Number and value the lines: an order's facts together, and each other version by itself."""
    apart = pl.when(c(Folded.TABLE) != FACTS.name).then(OfReading.POSITION).alias("_apart")
    out_of_force = pl.when(~c(OfReading.IN_FORCE)).then("file_id").alias("_out_of_force")
    group = ["source", "order_id", Folded.TABLE, "_apart", "_out_of_force"]
    lines = lines.with_columns(apart, out_of_force).sort(*group, OfReading.POSITION, LINE)
    return finish(lines.with_columns(pl.struct(group).rle_id().alias(Checked.ORDER)))


def finish(lines: pl.DataFrame) -> pl.DataFrame:
    """Add `line_no` and `revenue` to lines that are grouped by order."""
    order = c(Checked.ORDER)
    revenue = c("amount") - c("written_off")
    if lines["is_return"].any():
        lines = lines.sort(order, return_day(), maintain_order=True)
        if lines["written_off"].ne(0).any():
            revenue += _refunded_twice()
    index = pl.int_range(pl.len(), dtype=pl.Int64)
    start = pl.when((order != order.shift(1)).fill_null(True)).then(index).forward_fill()
    return lines.with_columns(line_no=index - start + 1, revenue=revenue.cast(MONEY))


def _refunded_twice() -> pl.Expr:
    """The part of a return line that its sale has written off already, by its status."""
    already = pl.when(~c("is_return")).then("written_off").sum().over(Checked.ORDER)
    returned = pl.when("is_return").then(c("written_off") - c("amount")).fill_null(0)
    so_far = returned.cum_sum().over(Checked.ORDER)
    return pl.min_horizontal(so_far, already) - pl.min_horizontal(so_far - returned, already)
