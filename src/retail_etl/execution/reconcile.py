"""Checks of what was written, from the stored bytes and never from the frames that were meant to be."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import polars as pl

from retail_etl.execution.changes import Movements
from retail_etl.execution.engine import Engine
from retail_etl.model.errors import WarehouseError
from retail_etl.model.tables import ACCEPTED_TABLES, FACTS, REJECTS, TABLES, Table
from retail_etl.star import keys
from retail_etl.star.dimensions import DIMENSIONS
from retail_etl.storage import order_index
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.transaction import Transaction

_FILES_PER_TASK = 100

c = pl.col


_LINES, _REJECTS = "order lines", "rejects"
_COUNTED_AS = {table.name: _LINES for table in ACCEPTED_TABLES} | {REJECTS.name: _REJECTS}


@dataclass
class Expected:
    """By how much a run means to change the accepted lines and the rejects.

    Across currencies, the amounts are only a checksum.
    """

    rows: Counter[str] = field(default_factory=Counter)
    amounts: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def count(self, table: Table, rows: int, amount: Decimal) -> None:
        if kind := _COUNTED_AS.get(table.name):
            self.rows[kind] += rows
            self.amounts[kind] += amount

    def count_files(self, table: Table, files: Iterable[DataFile], sign: int = 1) -> None:
        for file in files:
            self.count(table, sign * file.rows, sign * Decimal(file.amount or 0))

    def add(self, movements: Movements) -> None:
        self.count(FACTS, movements.refund_lines, Decimal(0))
        for (_, side), rows in movements.rows.items():
            self.count(FACTS if side == "accepted" else REJECTS, rows, Decimal(0))
        for (_, side, _), amount in movements.money.items():
            self.count(FACTS if side == "accepted" else REJECTS, 0, amount)


@dataclass(frozen=True)
class Inspection:
    table: str
    rows: int
    amount: Decimal
    faults: list[str]


def inspect(
    state: Snapshot, inspected: frozenset[str] | None, item: tuple[Table, DataFile]
) -> Inspection:
    """Read one file back. `inspected` names all the files that are, so that each pair is compared once.

    Without it, the file's keys are not held against other files'.
    """
    table, file = item
    stored = state.open(table, file)
    if "amount" not in table.names:
        rows = stored.select(pl.len()).collect().item()
        return Inspection(table.name, rows, Decimal(0), _miscounted(file, rows))
    checked = (
        [*FACTS.key, "amount", "written_off", "revenue", "is_return"]
        if table is FACTS
        else ["amount"]
    )
    frame = stored.select(checked).collect()
    faults = _miscounted(file, frame.height)
    if table is FACTS:
        if frame.select(
            (~c("is_return") & c("revenue").ne_missing(c("amount") - c("written_off"))).any()
        ).item():
            faults.append(f"{file.key} has revenue that does not follow from its amounts")
        if _has_repeats(frame, FACTS) or (
            inspected and _shares_keys(state, inspected, file, frame)
        ):
            faults.append(f"{file.key} repeats the key of an order line")
        index = order_index.read(state.store, file)
        if index is not None and not index.equals(keys.distinct_hashes(frame["order_id"])):
            faults.append(f"{file.key} has other orders than its index")
    return Inspection(table.name, frame.height, frame.select(c("amount").sum()).item(), faults)


def _shares_keys(
    state: Snapshot, inspected: frozenset[str], file: DataFile, facts: pl.DataFrame
) -> bool:
    """Pairs of files with an index are left to `keys_shared_by_indexes`."""
    others = [
        other
        for other in state.files(FACTS)
        if file.overlaps(other)
        and not (file.index_sha256 and other.index_sha256)
        and (other.key not in inspected or (other.rows, other.key) < (file.rows, file.key))
    ]
    # Then a closer look is cheaper than reading them.
    if sum(other.rows for other in others) > file.rows:
        others = list(set(others) & set(state.holding(FACTS, facts["order_id"])))
    if not others:
        return False
    theirs = state.scan(FACTS, others).select(FACTS.key).collect()
    suspects = facts.filter(c("order_id").is_in(theirs["order_id"].implode()))
    return not suspects.is_empty() and not suspects.join(theirs, on=FACTS.key).is_empty()


def keys_shared_by_indexes(state: Snapshot, files: Collection[DataFile]) -> Iterator[str]:
    """Hold these files' facts against all that have an index too. Their ranges nearly all overlap."""

    def index(file: DataFile) -> pl.Series:
        found = order_index.read(state.store, file)
        return (
            keys.distinct_hashes(state.read(FACTS, [file])["order_id"]) if found is None else found
        )

    indexed = [file for file in state.files(FACTS) if file.index_sha256]
    own = [index(file) for file in indexed if file in files]
    if not own:
        return
    every, shared = pl.concat(own).sort(), [keys.in_several(own)]
    for theirs in (index(file) for file in indexed if file not in files):
        shared.append(theirs.filter(keys.are_among(theirs, every)))
    suspects = pl.concat(shared).sort()
    if suspects.is_empty():
        return
    holding = (file for file in indexed if order_index.may_hold(state.store, file, suspects))
    lines = (state.read(FACTS, [file], FACTS.key) for file in holding)
    theirs_only = (
        one.filter(keys.are_among(keys.hashes(one["order_id"]), suspects)) for one in lines
    )
    if _has_repeats(pl.concat(theirs_only), FACTS):
        yield f"{FACTS.name} repeats the key of an order line"


def _miscounted(file: DataFile, rows: int) -> list[str]:
    return [] if rows == file.rows else [f"{file.key} has {rows:,} rows, not {file.rows:,}"]


def _has_repeats(frame: pl.DataFrame, table: Table) -> bool:
    hashes = frame.select(table.key).hash_rows()
    return hashes.n_unique() < frame.height and frame.select(table.key).is_duplicated().any()


def repeated_keys(state: Snapshot, tables: list[Table]) -> Iterator[str]:
    for table in tables:
        if _has_repeats(state.scan(table).select(table.key).collect(), table):
            yield f"{table.name} repeats a key"


def dangling_keys(state: Snapshot, files: list[DataFile], engine: Engine) -> Iterator[str]:
    groups = (
        files[start : start + _FILES_PER_TASK] for start in range(0, len(files), _FILES_PER_TASK)
    )
    for column, count in sum(engine.map(partial(_orphans, state), groups), Counter[str]()).items():
        yield f"{count:,} facts have a {column} that is in no dimension"


def _orphans(state: Snapshot, files: list[DataFile]) -> Counter[str]:
    counts = (
        state.scan(FACTS, files)
        .select(column)
        .join(state.scan(TABLES[table]).select(c(key).alias(column)), on=column, how="anti")
        .select(pl.len())
        for column, (table, key) in FACTS.references.items()
    )
    found = pl.collect_all(counts, engine="streaming")
    return Counter(
        {column: count.item() for column, count in zip(FACTS.references, found, strict=True)}
    )


def require_reconciled(
    transaction: Transaction,
    expected: Expected,
    engine: Engine,
    *,
    adds_only: bool,
    with_keys: bool = True,
) -> None:
    """Raises `WarehouseError` unless the staged files hold what the base did, changed by exactly what was expected."""
    stage, base = transaction.stage, Snapshot(transaction.store, transaction.base)
    written = [
        (table, file)
        for table in TABLES.values()
        for file in stage.files(table)
        if transaction.is_new(file)
    ]
    actual, faults = Expected(), []
    inspected = frozenset(file.key for _, file in written) if with_keys else None
    inspecting = partial(inspect, stage, inspected)
    for found in engine.map(inspecting, written):
        actual.count(TABLES[found.table], found.rows, found.amount)
        faults += found.faults
    for table in TABLES.values():
        actual.count_files(table, set(base.files(table)) - set(stage.files(table)), -1)
    for kind in (_LINES, _REJECTS):
        meant, stored = ((one.rows[kind], one.amounts[kind]) for one in (expected, actual))
        if meant != stored:
            faults.append(
                f"{meant[0]:,} {kind} worth {meant[1]:,} were to be stored, "
                f"but {stored[0]:,} worth {stored[1]:,} were"
            )
    changed = [
        dimension.table
        for dimension in DIMENSIONS
        if stage.files(dimension.table) != base.files(dimension.table)
    ]
    faults += repeated_keys(stage, changed)
    # Only a run that takes readings out of force can take a member from under an older fact.
    facts = [
        file
        for file in stage.files(FACTS)
        if transaction.is_new(file) or (changed and not adds_only)
    ]
    if with_keys:
        faults += dangling_keys(stage, facts, engine)
        faults += keys_shared_by_indexes(stage, {file for _, file in written})
    if faults:
        raise WarehouseError(f"What was written does not reconcile: {'; '.join(faults)}.")
