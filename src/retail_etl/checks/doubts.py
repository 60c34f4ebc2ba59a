"""Rejected rows that may be good after all, if the user says so."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from retail_etl.model.columns import LINE, Checked
from retail_etl.model.faults import SEPARATOR, SETTLEABLE
from retail_etl.model.pooled_lines import own_line
from retail_etl.readers.sheet import detached

# By the setting that could let them in: what a row's whole list of faults looks like. Two
# customers with one order id in the same file is no conflict that `conflicts` settles.
_FAULTS = {
    "conflicts": rf"^order_conflict:({'|'.join(SETTLEABLE)})$",
    "negatives": rf"^negative_\w+:\w+({SEPARATOR}negative_\w+:\w+)*$",
    "repeats": r"^duplicate_row:$",
    "fractional_quantities": r"^invalid_quantity:fraction$",
}
SETTINGS = tuple(_FAULTS)
FILES_KEPT = 4  # an answer is tried on the rows of so many files
_MOST_KEPT = 1000

c = pl.col


@dataclass
class RowsInDoubt:
    """The rows that one setting could let in.

    Attributes:
        faults: How many have each list of faults.
        orders: The text of the first of their orders, whole, to try an answer on.
        kept: How many of the rows in doubt are in that text.
        rejected: How many of that text's rows are rejected, for whatever reason.
    """

    faults: Counter[str] = field(default_factory=Counter)
    orders: list[pl.DataFrame] = field(default_factory=list)
    kept: int = 0
    rejected: int = 0

    def add(self, other: "RowsInDoubt") -> None:
        self.faults += other.faults
        if self.kept < _MOST_KEPT:
            self.orders += other.orders
            self.kept += other.kept
            self.rejected += other.rejected


def find(
    text: pl.DataFrame, rows: pl.DataFrame, rejected: pl.DataFrame
) -> dict[tuple[int, str], RowsInDoubt]:
    """By file and setting, for some whole orders: as text, as checked, and those that are rejected."""
    waiting = rejected.select("file_id", LINE, "faults", "state").filter(c("state") != "dismissed")
    found: dict[tuple[int, str], RowsInDoubt] = {}
    for setting, pattern in _FAULTS.items() if waiting.height else ():
        if (own := waiting.filter(c("faults").str.contains(pattern))).is_empty():
            continue
        for file_id in own["file_id"].unique().sort().head(FILES_KEPT):
            found[file_id, setting] = _first(own.filter(file_id=file_id), text, rows, rejected)
        for file_id, faults, times in own.group_by("file_id", "faults").len().iter_rows():
            found.setdefault((file_id, setting), RowsInDoubt()).faults[faults] = times
    return found


def _first(
    own: pl.DataFrame, text: pl.DataFrame, rows: pl.DataFrame, rejected: pl.DataFrame
) -> RowsInDoubt:
    """The orders of the first of these rows."""
    order = c(Checked.ORDER)
    places = rows.select(LINE, order)
    first = places.filter(c(LINE).is_in(own[LINE].sort().head(_MOST_KEPT).implode()))
    lines = places.filter(order.is_in(first[Checked.ORDER].implode()))[LINE].implode()
    return RowsInDoubt(
        orders=[detached(text.filter(c(LINE).is_in(lines)).with_columns(own_line()))],
        kept=own.filter(c(LINE).is_in(lines)).height,
        rejected=rejected.filter(c(LINE).is_in(lines)).height,
    )
