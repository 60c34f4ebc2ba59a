"""What a target must do to get from the run that it holds to the newest one.

Files never change, so only those that one commit record lists and the other does not are read. Most of their rows
have merely moved, when small files were merged or one order was corrected, and those are left out.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import Table
from retail_etl.storage import record
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.snapshot import Snapshot

_CONTENT, _FILE, _ROW = "_content", "_file", "_row"
_ROWS_WAITING = 500_000


class ForeignTargetError(RefusedError):
    """The target holds a run that this warehouse has never seen."""


def held_record(state: Snapshot, version: int, run_id: str) -> Record:
    """The record of the run that a target says it holds. Take `state` after asking the target, not before."""
    if (
        version <= state.record.version
        and (held := record.read(state.store, version)).run_id == run_id
    ):
        return held
    raise ForeignTargetError(
        f"It holds run {run_id}, which the warehouse at {state.store.root} does not have: "
        "it was published from another warehouse, or from this one before a backup was restored."
    )


@dataclass(frozen=True)
class Changes:
    """One table's changes. Delete the `removed` keys, and insert or overwrite the `written` rows.

    If `whole`, what the target holds is unknown: `written` yields every row, and any other row has to go.
    """

    state: Snapshot
    table: Table
    whole: bool
    removed: pl.DataFrame  # the key columns; none of them is also written
    # The positions of the rows to write, or None for all.
    picks: Mapping[DataFile, pl.Series | None]

    @property
    def rows_written(self) -> int:
        return sum(file.rows if rows is None else rows.len() for file, rows in self.picks.items())

    @property
    def is_empty(self) -> bool:
        return not (self.whole or self.picks or self.removed.height)

    def written(self) -> Iterator[pl.DataFrame]:
        """New and changed rows, one stored file's worth at a time."""
        for file, rows in self.picks.items():
            frame = self.state.read(self.table, [file])
            yield frame if rows is None else frame[rows]


def changes_since(state: Snapshot, held: Record | None, table: Table) -> Changes:
    """`held` is None for a target that holds nothing, or nothing that can be trusted."""
    now, before = state.files(table), held.tables.get(table.name, []) if held else []
    kept = set(now) & set(before)
    gone, come = (
        [file for file in before if file not in kept],
        [file for file in now if file not in kept],
    )
    no_keys = state.read(table, [], table.key)
    # `forget` or `compact` deleted the old files.
    if held is None or (gone and held.version < state.record.oldest):
        return Changes(state, table, True, no_keys, dict.fromkeys(now))
    if not gone:
        return Changes(state, table, False, no_keys, dict.fromkeys(come))
    files = [*come, *gone]
    unmatched, is_new = _unmatched(state, table, files), pl.col(_FILE) < len(come)
    new, old = unmatched.filter(is_new), unmatched.filter(~is_new)
    positions = new.group_by(_FILE).agg(pl.col(_ROW).sort()).sort(_FILE)
    picks = {
        files[index]: rows for index, rows in zip(positions[_FILE], positions[_ROW], strict=True)
    }
    return Changes(
        state, table, False, old.join(new, on=table.key, how="anti").select(table.key), picks
    )


def _unmatched(state: Snapshot, table: Table, files: Sequence[DataFile]) -> pl.DataFrame:
    """The key and place of each row that has no twin in another file.

    Files are taken in the order of their orders, so that twins meet soon and memory follows the change.
    Only rows of one key are compared, so a 64-bit hash is plenty.
    """
    waiting: list[pl.DataFrame] = []
    limit = _ROWS_WAITING
    for done, (index, file) in enumerate(
        sorted(enumerate(files), key=lambda item: item[1].orders or ()), 1
    ):
        marks = pl.struct(pl.all()).hash().alias(_CONTENT), pl.lit(index, pl.UInt32).alias(_FILE)
        waiting.append(state.read(table, [file]).select(*table.key, *marks).with_row_index(_ROW))
        if done == len(files) or sum(frame.height for frame in waiting) > limit:
            waiting = [pl.concat(waiting).unique([*table.key, _CONTENT], keep="none")]
            limit = max(_ROWS_WAITING, 2 * waiting[0].height)
    return waiting[0]
