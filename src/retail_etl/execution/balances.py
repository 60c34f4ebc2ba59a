"""Holding each reading's stored rows against what the ledger says of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

import polars as pl

from retail_etl.model.tables import ACCEPTED_TABLES, REJECTS
from retail_etl.star.rejects import counts_as_rejected
from retail_etl.star.valuing import is_a_row
from retail_etl.storage.ledger import Reading
from retail_etl.storage.snapshot import Snapshot

_COUNTED = ["file_id", "currency", "amount"]


@dataclass
class Count:
    """Some rows, and their money in each currency that has any."""

    rows: int = 0
    money: dict[str | None, Decimal] = field(default_factory=dict)


Counts = dict[int, Count]  # by reading


def stored_counts(state: Snapshot) -> tuple[Counts, Counts]:
    """The accepted and the rejected rows that the state holds."""
    lines = pl.concat(
        state.scan(table).filter(is_a_row()).select(_COUNTED) for table in ACCEPTED_TABLES
    )
    return _counts(lines), _counts(
        state.scan(REJECTS).filter(counts_as_rejected()).select(_COUNTED)
    )


def _counts(rows: pl.LazyFrame) -> Counts:
    sums = rows.group_by("file_id", "currency").agg(pl.len(), pl.col("amount").sum())
    counts: Counts = defaultdict(Count)
    for file_id, currency, count, amount in sums.collect(engine="streaming").iter_rows():
        counts[file_id].rows += count
        if amount:
            counts[file_id].money[currency] = amount
    return dict(counts)


def differing_sides(reading: Reading, lines: Counts, rejects: Counts) -> Iterator[str]:
    """`accepted` or `rejected`, where the reading's stored rows are not what it claims."""

    def claimed(side: str) -> Count:
        amounts = {balance.currency: getattr(balance, side) for balance in reading.money}
        return Count(getattr(reading.rows, side), {unit: x for unit, x in amounts.items() if x})

    if reading.rows_lost:
        return
    # A refused file's good rows are not stored, and a replay's bad ones stay with their first file.
    accepted = claimed("accepted") if reading.status == "loaded" else Count()
    rejected = Count() if reading.replay_of else claimed("rejected")
    if lines.get(reading.file_id, Count()) != accepted:
        yield "accepted"
    if rejects.get(reading.file_id, Count()) != rejected and not reading.rejects_pruned:
        yield "rejected"
