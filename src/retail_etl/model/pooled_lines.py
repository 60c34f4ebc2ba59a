"""Lines of several files in one table.

The steps of a load tell rows apart by their line. So while files are pooled, each line also holds
its file's place in the pool. A file by itself has the place 0.
"""

import polars as pl

from retail_etl.model.columns import LINE

_LINES_OF_A_FILE = 2**40


def at_place(place: int | pl.Series) -> pl.Expr:
    return pl.col(LINE) + place * _LINES_OF_A_FILE


def place() -> pl.Expr:
    return (pl.col(LINE) // _LINES_OF_A_FILE).alias("place")


def own_line() -> pl.Expr:
    """The line in its own file."""
    return pl.col(LINE) % _LINES_OF_A_FILE


def are_pooled(rows: pl.DataFrame) -> bool:
    return (rows[LINE] >= _LINES_OF_A_FILE).any()
