"""Rejected rows that may be good after all, if the user says so."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from retail_etl.model.columns import LINE, Checked
from retail_etl.model.faults import SEPARATOR, SETTLEABLE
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


def find(text: pl.DataFrame, rows: pl.DataFrame, rejected: pl.DataFrame) -> dict[str, RowsInDoubt]:
    """By setting, for some whole orders: as text, as checked, and those of them that are rejected."""
    waiting = rejected.select(LINE, "faults", "state").filter(c("state") != "dismissed")
    order, found = c(Checked.ORDER), {}
    for setting, pattern in _FAULTS.items():
        if (own := waiting.filter(c("faults").str.contains(pattern))).height:
            places = rows.select(LINE, order)
            first = places.filter(c(LINE).is_in(own[LINE].sort().head(_MOST_KEPT).implode()))
            lines = places.filter(order.is_in(first[Checked.ORDER].implode()))[LINE].implode()
            found[setting] = RowsInDoubt(
                Counter(dict(own["faults"].value_counts().iter_rows())),
                [detached(text.filter(c(LINE).is_in(lines)))],
                kept=own.filter(c(LINE).is_in(lines)).height,
                rejected=rejected.filter(c(LINE).is_in(lines)).height,
            )
    return found
