"""Text that waits on disk until it is regrouped by ranges of order ids."""

import math
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from retail_etl.storage.store import Store

_RANK = "_rank"
_FEWEST_ROWS = 1000
_SLICES_PER_RANGE = 4

c = pl.col


@dataclass(frozen=True)
class Slice:
    """Some rows of a spill, with the ranks of their first and last order."""

    key: str
    start: int
    end: int
    rows: int
    first: str
    last: str


@dataclass(frozen=True)
class Range:
    """The orders from one rank up to, but not including, another."""

    slices: list[Slice]
    start: str
    end: str

    def read(self, scratch: Store) -> pl.DataFrame:
        packed = (scratch.get_range(one.key, one.start, one.end) for one in self.slices)
        wanted = c(_RANK).is_between(pl.lit(self.start), pl.lit(self.end), closed="left")
        texts = (pl.read_ipc_stream(data).filter(wanted).drop(_RANK) for data in packed)
        return pl.concat(texts, rechunk=True)


def spill(
    scratch: Store, key: str, text: pl.DataFrame, ranks: pl.Series, ranges: int
) -> list[Slice]:
    """Write the rows in the order of their ranks, in slices that are a fraction of a range's share."""
    text = text.with_columns(ranks.alias(_RANK)).sort(_RANK, maintain_order=True)
    data, slices = bytearray(), []
    for rows in text.iter_slices(max(_FEWEST_ROWS, text.height // (_SLICES_PER_RANGE * ranges))):
        start = len(data)
        # In the oldest layout, a slice does not take its whole part's texts along.
        packed = rows.write_ipc_stream(
            None, compression="lz4", compat_level=pl.CompatLevel.oldest()
        )
        data += packed.getbuffer()
        slices.append(Slice(key, start, len(data), rows.height, rows[_RANK][0], rows[_RANK][-1]))
    scratch.put(key, bytes(data))
    return slices


def in_ranges(slices: list[Slice], rows_each: int) -> list[Range]:
    """Of about so many rows."""
    total = sum(one.rows for one in slices)
    share, so_far, cuts = total / max(1, math.ceil(total / rows_each)), 0, {0: ""}
    for one in sorted(slices, key=lambda one: one.first):
        cuts.setdefault(int(so_far / share), one.first)
        so_far += one.rows
    limits = pairwise([*sorted(set(cuts.values())), "~"])  # every rank starts with a digit
    ranges = (
        Range([one for one in slices if one.first < end and start <= one.last], start, end)
        for start, end in limits
    )
    return [one for one in ranges if one.slices]
