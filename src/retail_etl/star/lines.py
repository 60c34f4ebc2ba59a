"""Order lines: how the fold tells them apart, and how they are numbered and valued at its end."""

from collections.abc import Sequence

import polars as pl

from retail_etl.checks.orders import is_apart, return_day
from retail_etl.model.columns import LINE, Checked, Folded, Keyed, OfReading
from retail_etl.model.tables import FACTS
from retail_etl.star import valuing

_CONTENT = [
    *("order_date", "customer_id", "product_id", "location_id", "status", "currency"),
    *("quantity", "unit_price", "discount", "amount", "tax_charged", "shipping_charged"),
    *("kind", "is_voided", "refund_given", "refund_day"),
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
    lines = lines.with_columns(pl.struct(group).rle_id().alias(Checked.ORDER))
    return finish(lines, stands=c(Folded.TABLE) == FACTS.name)


def finish(lines: pl.DataFrame, stands: pl.Expr | None = None) -> pl.DataFrame:
    """Number and value lines that are grouped by order. `stands` tells the facts, if not all are."""
    order = c(Checked.ORDER)
    if lines.select(is_apart().any()).item():
        lines = lines.sort(order, return_day(), maintain_order=True)
    index = pl.int_range(pl.len(), dtype=pl.Int64)
    start = pl.when((order != order.shift(1)).fill_null(True)).then(index).forward_fill()
    lines = lines.with_columns(line_no=index - start + 1)
    return valuing.value(lines, pl.lit(True) if stands is None else stands)
