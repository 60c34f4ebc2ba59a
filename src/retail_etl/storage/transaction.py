"""A change to many tables that becomes visible all at once, or never."""

import uuid
from collections.abc import Callable, Iterable

import polars as pl

from retail_etl.model.errors import StorageError
from retail_etl.model.tables import TABLES, Table
from retail_etl.storage import record
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.snapshot import FULL_FILE_ROWS, Stage
from retail_etl.storage.store import Store

_TINY_FILE_ROWS = 200


class OvertakenError(Exception):
    """Another run committed first. The work is done again on its state."""


class OutcomeUnknownError(StorageError):
    """The commit was sent, and neither its answer nor its record came back."""


class Transaction:
    def __init__(self, store: Store, base: Record, run_id: str) -> None:
        self.store = store
        self.base = base
        self.run_id = run_id
        self.attempt = f"{run_id}-{uuid.uuid4().hex[:6]}"
        self.extras = dict(base.extras)
        self.oldest = base.oldest
        self.attachments: set[str] = set()  # new files that belong to no table
        self._tables = {name: list(base.tables.get(name, [])) for name in TABLES}
        self._superseded: list[str] = []
        self._has_strays = False

    @property
    def version(self) -> int:
        return self.base.version + 1

    @property
    def stage(self) -> Stage:
        """The tables as they are so far."""
        tables = {name: list(files) for name, files in self._tables.items()}
        columns = {name: table.with_extras(self.extras).names for name, table in TABLES.items()}
        base = self.base
        changed = {
            name: base.changed[name]
            if (files, columns[name]) == (base.tables.get(name), base.columns.get(name))
            else self.version
            for name, files in tables.items()
        }
        staged = Record(
            self.version, self.run_id, tables, changed, columns, dict(self.extras), self.oldest
        )
        return Stage(self.store, staged, self.attempt)

    def is_new(self, file: DataFile) -> bool:
        return self.attempt in file.key

    def swap(self, table: Table, old: Iterable[DataFile], new: Iterable[DataFile]) -> None:
        gone = {key for file in old for key in file.copies}
        self._superseded += [key for key in gone if self.attempt in key]
        self._tables[table.name] = [
            *(file for file in self._tables[table.name] if file.key not in gone),
            *new,
        ]

    def append(self, table: Table, rows: pl.DataFrame) -> None:
        self.swap(table, [], self.stage.write(table, rows))

    def update(
        self, table: Table, where: pl.Expr, *values: pl.Expr, files: list[DataFile] | None = None
    ) -> None:
        """Set columns of the matching rows, or with no values delete them. Only files with a match are rewritten."""
        stage, matches = self.stage, where.fill_null(False)
        for file in stage.files(table) if files is None else files:
            rows = stage.open(table, file)
            if rows.select(matches.any()).collect().item():
                names = (value.meta.output_name() for value in values)
                changes = [
                    pl.when(matches).then(value).otherwise(name)
                    for value, name in zip(values, names, strict=True)
                ]
                edited = rows.with_columns(changes) if values else rows.filter(~matches)
                self.swap(table, [file], stage.write(table, edited.collect()))

    def merge_files(self, table: Table, files: list[DataFile]) -> None:
        if len(files) > 1:
            stage = self.stage
            self.swap(table, files, stage.write(table, stage.read(table, files)))

    def absorb_small_files(self) -> None:
        """Merge each table's small new files with stored ones of like size.

        As in a binary counter, a table keeps a few small files and a row is rewritten a few times in its life.
        """
        for name, files in self._tables.items():
            small = sorted(
                (file for file in files if file.rows < FULL_FILE_ROWS), key=lambda file: file.rows
            )
            if not any(self.is_new(file) for file in small):
                continue
            taken, rows = [], 0
            for file in small:
                if rows < FULL_FILE_ROWS and (
                    file.rows <= max(_TINY_FILE_ROWS, 2 * rows) or self.is_new(file)
                ):
                    taken.append(file)
                    rows += file.rows
            self.merge_files(TABLES[name], taken)

    def note_strays(self) -> None:
        """Work was thrown away, and may have left files that only a listing finds."""
        self._has_strays = True

    def savepoint(self) -> Callable[[], None]:
        """What takes the tables back to how they are now."""
        tables, superseded = dict(self._tables), list(self._superseded)

        def restore() -> None:
            self._tables, self._superseded = dict(tables), list(superseded)
            self.note_strays()

        return restore

    def reset_tables(self) -> None:
        self._tables = {name: list(self.base.tables.get(name, [])) for name in TABLES}
        self.note_strays()

    def _new_keys(self) -> set[str]:
        new = (file for files in self._tables.values() for file in files if self.is_new(file))
        return {key for file in new for key in file.copies} | self.attachments

    def _strays(self) -> list[str]:
        tables = (table.folder for table in TABLES.values())
        folders = ["staging", "raw", "quarantine", record.SPARES, *tables]
        return [key for folder in folders for key in self.store.keys(folder) if self.attempt in key]

    def abandon(self) -> None:
        self.store.delete([*self._strays(), *self.attachments])

    def sync(self) -> None:
        self.store.sync([*self._new_keys(), *(["_commits"] if self.base.version else [])])

    def commit(self) -> Record:
        """Call `sync` first."""
        staged, kept = self.stage.record, self._new_keys()
        self.store.delete(set(self._strays() if self._has_strays else self._superseded) - kept)
        try:
            if self.store.create(record.key(self.version), staged.encode()):
                return staged
            failure = None
        except StorageError as error:
            failure = error
        # The reply may be all that was lost, or a retry may have met our own record. The record knows.
        try:
            winner = record.read(self.store, self.version)
        except StorageError as error:
            raise OutcomeUnknownError(
                f"{failure or error} Run {self.run_id} may or may not have been committed: running it again is safe."
            ) from error
        if winner.run_id != self.run_id:
            raise OvertakenError
        return staged
