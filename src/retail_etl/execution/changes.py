"""What a task wants changed. Tasks only add files, and name the stored rows that are to go."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

import polars as pl

from retail_etl.checks.sums import sums_by
from retail_etl.model.columns import ROW, Stored
from retail_etl.model.tables import FACTS, Table
from retail_etl.star import valuing
from retail_etl.star.rejects import counts_as_rejected
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Stage

# A resolved reject is a row of `rejects`, but in the ledger it counts as its line.
Side = Literal["accepted", "rejected", "resolved"]

_SIGNATURE = "_signature"

c = pl.col


@dataclass
class Movements:
    """By how much each reading's rows and money change, on each side."""

    rows: Counter[tuple[int, Side]] = field(default_factory=Counter)
    money: dict[tuple[int, Side, str | None], Decimal] = field(
        default_factory=lambda: defaultdict(Decimal)
    )

    refund_lines: int = 0  # facts that are no row of a file

    def add(self, other: "Movements") -> None:
        self.refund_lines += other.refund_lines
        self.rows.update(other.rows)
        for key, amount in other.money.items():
            self.money[key] += amount

    def file_ids(self) -> list[int]:
        """The readings for which anything changes."""
        by_rows = {key[0] for key, count in self.rows.items() if count}
        return sorted(by_rows | {key[0] for key, amount in self.money.items() if amount})

    def count_lines(self, accepted: pl.DataFrame, sign: int = 1) -> None:
        self._count(accepted, "accepted", sign)

    def count_rejects(self, rejects: pl.DataFrame, sign: int = 1) -> None:
        self._count(rejects.filter(counts_as_rejected()), "rejected", sign)
        self._count(rejects.filter(~counts_as_rejected()), "resolved", sign)

    def _count(self, rows: pl.DataFrame, side: Side, sign: int) -> None:
        if rows.is_empty():
            return
        groups = sums_by(rows, ["file_id", "currency"], pl.len(), c("amount").sum())
        for file_id, currency, count, amount in groups.iter_rows():
            self.rows[file_id, side] += sign * count
            self.money[file_id, side, currency] += sign * amount


@dataclass
class Impact:
    """The orders that are added, replaced and removed, and their revenue, by that and by currency."""

    orders: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    revenue: dict[tuple[str, str | None], Decimal] = field(
        default_factory=lambda: defaultdict(Decimal)
    )
    was: dict[tuple[str, str | None], Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def count(
        self,
        kind: str,
        currency: str | None,
        orders: int,
        revenue: Decimal,
        was: Decimal = Decimal(0),
    ) -> None:
        """`revenue` is by how much the orders move it, and `was` what they had before."""
        self.orders[kind, currency] += orders
        self.revenue[kind, currency] += revenue
        self.was[kind, currency] += was

    def add(self, other: "Impact") -> None:
        for key, revenue in other.revenue.items():
            self.count(*key, other.orders[key], revenue, other.was[key])


@dataclass
class Changes:
    """The outcome of some tasks, which add up.

    Attributes:
        added: New files, by table.
        removed: The rows that are to go, by table and file.
        to_check_again: Rejects that lack what only their file's text can give.
        outdated_sightings: The readings that no longer have a line which they were sighted with.
    """

    added: dict[str, list[DataFile]] = field(default_factory=lambda: defaultdict(list))
    removed: dict[tuple[str, str], list[pl.DataFrame]] = field(
        default_factory=lambda: defaultdict(list)
    )
    movements: Movements = field(default_factory=Movements)
    impact: Impact = field(default_factory=Impact)
    to_check_again: list[pl.DataFrame] = field(default_factory=list)
    outdated_sightings: set[int] = field(default_factory=set)

    def add(self, other: "Changes") -> None:
        for table, files in other.added.items():
            self.added[table] += files
        for place, rows in other.removed.items():
            self.removed[place] += rows
        self.movements.add(other.movements)
        self.impact.add(other.impact)
        self.to_check_again += other.to_check_again
        self.outdated_sightings |= other.outdated_sightings

    def with_refund_lines(self, facts: pl.DataFrame) -> pl.DataFrame:
        """The facts as they are stored."""
        stored = valuing.with_refund_lines(facts)
        self.movements.refund_lines += stored.height - facts.height
        return stored

    def write(self, stage: Stage, table: Table, rows: pl.DataFrame) -> None:
        self.added[table.name] += stage.write(table, rows)

    def remove_what_differs(
        self, stage: Stage, table: Table, before: pl.DataFrame, after: pl.DataFrame
    ) -> pl.DataFrame:
        """Name the stored rows that are not among the new ones, and return the rows to write."""
        if before.height and after.height:
            before, after = (
                rows.with_columns(stage.as_stored(table, rows).hash_rows().alias(_SIGNATURE))
                for rows in (before, after)
            )
            gone = before.join(after, on=_SIGNATURE, how="anti")
            come = after.join(before, on=_SIGNATURE, how="anti", maintain_order="left")
            if table is FACTS and (before["refund_day"].count() or after["refund_day"].count()):
                # A sale and its refund are one row of their file, and so come and go together.
                changed = pl.concat([gone.select(ROW), come.select(ROW)])
                gone, come = (
                    rows.join(changed, on=ROW, how="semi", maintain_order="left")
                    for rows in (before, after)
                )
            before, after = gone, come
        for (key,), gone in before.select(Stored.FILE, *ROW).group_by(Stored.FILE):
            self.removed[table.name, str(key)].append(gone.select(ROW))
        return after


def without(stage: Stage, item: tuple[Table, DataFile, pl.DataFrame]) -> list[DataFile]:
    """A stored file again, less some rows."""
    table, file, gone = item
    if gone.height == file.rows:
        return []
    rest = stage.open(table, file).join(gone.lazy(), on=ROW, how="anti", maintain_order="left")
    return stage.write(table, rest.collect())
