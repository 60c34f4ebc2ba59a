"""Sums over an order's lines, and sharing a sum between them. An order's lines are next to each other."""

import polars as pl

from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked

c = pl.col


def is_first() -> pl.Expr:
    return (c(Checked.ORDER) != c(Checked.ORDER).shift(1)).fill_null(True)


def of_orders(rows: pl.DataFrame, **values: pl.Expr) -> pl.DataFrame:
    """One aggregate for each order, put beside each of its rows."""
    orders = rows.lazy().group_by(Checked.ORDER, maintain_order=True).agg(**values).collect()
    return rows.with_columns(orders.drop(Checked.ORDER)[rows[Checked.ORDER]])


def spread(rows: pl.DataFrame, total: pl.Expr, weight: pl.Expr) -> pl.Series:
    """An order's sum, shared between its lines by weight, to the cent, adding up exactly.

    order  total  weight  ->  share
    1      10.00  1           3.33
    1      10.00  1           3.34
    1      10.00  1           3.33
    """
    lines = rows.with_columns(_total=total, _weight=weight.fill_null(0), _first=is_first())
    lines = lines.select(c("_total", "_weight").cast(WIDE_MONEY), "_first")
    if not lines["_total"].fill_null(0).ne(0).any():
        return pl.repeat(0, rows.height, dtype=MONEY, eager=True)
    running = c("_weight").cum_sum()
    lines = lines.with_columns(
        so_far=running - pl.when("_first").then(running - c("_weight")).forward_fill()
    )
    is_last = c("_first").shift(-1, fill_value=True)
    lines = lines.with_columns(whole=pl.when(is_last).then("so_far").backward_fill())
    portion = (c("_total") * c("so_far") / pl.when(c("whole") != 0).then("whole")).round(2)
    up_to = pl.when(c("so_far") == c("whole"), c("whole") != 0).then("_total").otherwise(portion)
    lines = lines.with_columns(up_to=up_to.fill_null(0))
    before = pl.when("_first").then(0).otherwise(c("up_to").shift(1))
    return lines.select((c("up_to") - before).cast(MONEY, strict=False)).to_series()


def first_with_any(rows: pl.DataFrame, *weights: pl.Expr) -> pl.Expr:
    """For each order, the first of these weights of which some line has any."""
    own = rows.select(
        Checked.ORDER, *(one.fill_null(0).alias(str(n)) for n, one in enumerate(weights))
    )
    names = own.columns[1:]
    has_any = {f"has {name}": (c(name) > 0).any() for name in names[:-1]}
    chosen = (pl.when(f"has {name}").then(c(name).cast(MONEY)) for name in names[:-1])
    found = of_orders(own, **has_any).select(pl.coalesce(*chosen, c(names[-1]).cast(MONEY)))
    return pl.lit(found.to_series())
