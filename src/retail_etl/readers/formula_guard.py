"""Keeping a spreadsheet from running a CSV cell as a formula, and getting the cell back."""

import polars as pl

_FORMULA = r"('*[=+\-@\t\r])"


def guard(text: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that would run. `unguard` gives back the same text."""
    return text.str.replace(f"^{_FORMULA}", "'$1")


def unguard(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'{_FORMULA}", "$1")
