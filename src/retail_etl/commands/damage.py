"""Before a rebuild: which stored files are damaged, and what each reading can be made again from."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from retail_etl.commands import keeping
from retail_etl.execution.balances import differing_sides, stored_counts
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError, WarehouseError
from retail_etl.model.tables import ACCEPTED_TABLES, REJECTS, TABLES, Table
from retail_etl.sources.inputs import Input
from retail_etl.storage import archive, versions
from retail_etl.storage.ledger import Reading
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import MissingFileError

c = pl.col


@dataclass(frozen=True)
class Damage:
    """What is wrong with the stored tables.

    Attributes:
        sound: The state without its damaged files.
        files: How many files were damaged.
        tables: The names of the tables that lack a file.
        touched: The readings that have lost rows, or may have lost sightings.
    """

    sound: Snapshot
    files: int
    tables: set[str]
    touched: set[int]


def survey(run: Run) -> Damage:
    """Check every table file. One that has a spare copy is put back from it at once."""
    state = run.baseline
    listed = [(table, file) for table in TABLES.values() for file in state.files(table)]
    restored = sum(_restore(state, file) for _, file in listed if file.spare)
    others = [(table, file) for table, file in listed if not file.spare]
    verdicts = run.job.engine.map(lambda item: state.is_intact(item[1].key, item[1]), others)
    lost = [item for item, is_intact in zip(others, verdicts, strict=True) if not is_intact]
    lost_files = {file for _, file in lost}
    tables = {
        name: [file for file in files if file not in lost_files]
        for name, files in state.record.tables.items()
    }
    sound = Snapshot(state.store, replace(state.record, tables=tables))
    names = {table.name for table, _ in lost}
    return Damage(sound, restored + len(lost), names, _touched(run, sound, lost))


def give_up_damaged_versions(run: Run, damage: Damage) -> list[str]:
    """An earlier version cannot be made again, so `--as-of` stops after it. Returns any warning."""
    transaction = run.transaction
    lost = [version for version, _ in versions.damaged(damage.sound)]
    lost += [transaction.base.version] if damage.tables else []
    if max(lost, default=0) < max(transaction.oldest, 1):
        return []
    transaction.oldest = max(lost) + 1
    return [
        "Damage has taken files of earlier versions, so `--as-of` no longer reaches back to them."
    ]


def _restore(state: Snapshot, file: DataFile) -> int:
    """Make both copies whole, and say how many were not."""
    damaged = [key for key in file.copies if not state.is_intact(key, file)]
    if len(damaged) == len(file.copies):
        raise WarehouseError(
            f"Both {' and '.join(damaged)} are damaged. Restore one from a backup."
        )
    for key in damaged:
        intact = next(other for other in file.copies if other != key)
        state.store.put(key, state.store.get(intact))
        state.store.sync([key])
    return len(damaged)


def _touched(run: Run, sound: Snapshot, lost: list[tuple[Table, DataFile]]) -> set[int]:
    """Lines and rejects can be counted against the ledger. Of the other rows, only a range is known."""
    if not lost:
        return set()
    lines, rejects = stored_counts(sound)
    uncounted = [file for table, file in lost if table not in (*ACCEPTED_TABLES, REJECTS)]
    of_rejects = [file for table, file in lost if table is REJECTS]
    touched = set()
    for reading in run.ledger.get_all(run.ledger.files.filter(c("rows_read") > 0)["file_id"]):
        in_doubt = uncounted if reading.status == "loaded" else []
        if reading.rejects_pruned and reading.rows.rejected:
            in_doubt = in_doubt + of_rejects
        may_have_lost = any(file.may_hold([reading.file_id]) for file in in_doubt)
        if may_have_lost or any(differing_sides(reading, lines, rejects)):
            touched |= {reading.file_id, reading.replay_of or reading.file_id}
    return touched


@dataclass
class Texts:
    """What the readings can be made again from.

    Attributes:
        readable: Those to read again, in their order, each with its archive as a local file.
        kept: Those in force that have no archive.
        lost: The ids of those out of force that have lost rows for good.
        archived: The key and checksum of a new archive, by the id of the reading that gets it.
    """

    readable: list[tuple[Reading, Path]] = field(default_factory=list)
    kept: list[Reading] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)
    archived: dict[int, tuple[str, str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def enter(self, run: Run) -> None:
        """Note the new archives and the losses in the ledger."""
        for file_id, (key, checksum) in self.archived.items():
            run.ledger.edit([file_id], archive=key, archive_sha256=checksum)
        run.ledger.edit(self.lost, rows_lost=True)


def find_texts(run: Run, damage: Damage, originals: list[Input]) -> Texts:
    """Raises `WarehouseError` if a reading in force has lost rows that nothing can give back."""
    texts, files, fetched = Texts(), run.ledger.files, dict[str, Path | None]()
    for original in originals:
        _archive_again(run, original, texts, fetched)
    is_wanted = c("in_force") | c("file_id").is_in(list(damage.touched))
    for reading in run.ledger.get_all(
        files.filter(is_wanted).sort("position", "file_id")["file_id"]
    ):
        if reading.replay_of and not reading.undone_by:
            continue  # it shares the fate of the reading that it replays
        is_export = reading.status == "loaded" and not reading.replay_of
        if is_export and (path := _text_of(run, reading, texts, fetched)):
            texts.readable.append((reading, path))
        elif not reading.in_force:
            texts.lost += run.ledger.with_replays(reading.file_id)
            texts.warnings.append(
                f"Rows of {reading.label}, which run {reading.run_id} read and which is not in "
                "force, are lost for good. No figure rests on them."
            )
        elif reading.file_id in damage.touched:
            raise WarehouseError(
                f"Stored rows of {reading.label} are lost, and it has no archive. Give the original "
                "file, as in `retail-etl rebuild FILE`, or restore the warehouse from a backup."
            )
        else:
            texts.kept.append(reading)
    return texts


def _text_of(
    run: Run, reading: Reading, texts: Texts, fetched: dict[str, Path | None]
) -> Path | None:
    if reading.sha256 in fetched:  # its original was given
        return fetched[reading.sha256]
    if reading.archive and reading.archive not in fetched:
        try:
            path = archive.fetch_intact(run.transaction.store, reading, run.job.workdir)
        except WarehouseError as error:
            texts.warnings.append(str(error))
            fetched[reading.archive] = None
        else:
            fetched[reading.archive] = path
    return fetched.get(reading.archive or "")


def _is_intact(run: Run, reading: Reading) -> bool:
    with suppress(MissingFileError):
        return run.transaction.store.checksum(str(reading.archive)) == reading.archive_sha256
    return False


def _archive_again(
    run: Run, original: Input, texts: Texts, fetched: dict[str, Path | None]
) -> None:
    """Let a file stand in for the archive of every reading of the same bytes."""
    same = run.ledger.files.filter(c("status") != "unchanged", sha256=original.sha256)
    if same.is_empty():
        raise UsageError(f"{original.name} was never loaded as it is now. To add it, use `load`.")
    readings = run.ledger.get_all(same["file_id"])
    if all(one.archive and _is_intact(run, one) for one in readings if not one.replay_of):
        return
    plans = {one.sheet: one.frozen_plan() for one in readings if one.plan and not one.replay_of}
    fetched[original.sha256] = original.path
    if not all(plan.contract.keep_raw for plan in plans.values()):
        return
    key, checksum = keeping.keep(
        run, original, keeping.opened(run, original, plans, readings[0].source)
    )
    run.transaction.attachments.add(key)
    if checksum != original.sha256:
        fetched[original.sha256] = archive.fetch(run.transaction.store, key, run.job.workdir)
    texts.archived |= {
        one.file_id: (key, checksum) for one in readings if one.archive or not one.replay_of
    }
