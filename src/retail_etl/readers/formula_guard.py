"""Keeping a spreadsheet from running a CSV cell as a formula, and getting the cell back."""

from typing import TypeVar

import polars as pl

Text = TypeVar("Text", pl.Series, pl.Expr)

_FORMULA = r"('*[=+\-@\t\r])"


def guard(text: Text) -> Text:
    """Put an apostrophe before each cell that would run. `unguard` gives back the same text."""
    return text.str.replace(f"^{_FORMULA}", "'$1")


def unguard(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'{_FORMULA}", "$1")
