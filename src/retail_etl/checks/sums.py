"""Sums by file and currency, of which most tables have just one."""

from collections.abc import Sequence

import polars as pl


def sums_by(rows: pl.DataFrame, keys: Sequence[str], *sums: pl.Expr) -> pl.DataFrame:
    """As `group_by` and `agg` give them, without the cost of grouping where nothing varies."""
    if rows.height and all(_is_constant(rows[key]) for key in keys):
        return rows.select(pl.col(keys).first(), *sums)
    return rows.group_by(keys).agg(sums)


def _is_constant(values: pl.Series) -> bool:
    return values.eq_missing(values.head(1)).all()
