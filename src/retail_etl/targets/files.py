"""Plain files, one for each table, in a folder or on S3."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.model.tables import (
    COSTS,
    CUSTOMERS,
    FACTS,
    LOCATIONS,
    PRODUCTS,
    PUBLIC_TABLES,
    RATES,
    TABLES,
    Table,
)
from retail_etl.readers.formula_guard import guard
from retail_etl.reports.month_end import views
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import MissingFileError, Store
from retail_etl.targets.changes import held_record
from retail_etl.targets.publication import Publication, PublishedTable

Format = Literal["jsonl", "csv", "parquet"]

# The tables that each file is made of.
_MADE_OF: dict[str, tuple[Table, ...]] = {
    **{table.name: (table,) for table in PUBLIC_TABLES},
    "sales": (FACTS, CUSTOMERS, PRODUCTS, LOCATIONS, COSTS, RATES),
    "customers": (FACTS, CUSTOMERS),
}
_MOST_PASSES = 5
_TIMESTAMP = "%Y-%m-%dT%H:%M:%S%.6fZ"


class _Manifest(BaseModel):
    """Marks the folder's files of one format as ours, and says which run they hold."""

    run_id: str = ""
    version: int = 0
    sha256: dict[str, str] = {}


def publish(
    store: Store, folder: Store, form: Format, workdir: Path, *, replace: bool
) -> Publication:
    if Path(folder.address("")).is_relative_to(Path(store.address(FACTS.folder)).parent):
        raise UsageError("That is where the warehouse keeps its own tables. Name another folder.")
    copy = _Copy(folder, form, workdir / "table")
    copy.claim(replace)
    written: set[str] = set()
    # There is no lock, so a slow publish can overwrite a newer one's files. It then sees the newer run, and goes again.
    for _ in range(_MOST_PASSES):
        manifest, state = copy.manifest(), Snapshot.newest(store)
        written |= copy.synchronise(manifest, state)
        if record.newest(store).version == state.record.version:
            break
    rows = {table.name: state.rows(table) for table in PUBLIC_TABLES}
    tables = {
        name: PublishedTable(rows=count, written=count * (name in written))
        for name, count in rows.items()
    }
    return Publication.of(folder.root, state.record.run_id, tables)


class _Copy:
    def __init__(self, folder: Store, form: Format, draft: Path) -> None:
        self._folder = folder
        self._write = _WRITERS[form]
        self._draft = draft
        self._manifest = f"_published.{form}.json"
        self._keys = {name: f"{name}/data.{form}" for name in _MADE_OF}

    def claim(self, replace: bool) -> None:
        """The manifest comes before any file, so that the files of an interrupted publish are known as ours."""
        present = [key for name, key in self._keys.items() if key in self._folder.keys(name)]
        is_ours = self._folder.find(self._manifest) is not None
        if present and not is_ours:
            raise RefusedError(
                f"It has {', '.join(present)}, which retail-etl did not write and will not touch. Name another folder."
            )
        if replace or not is_ours:
            self._note(_Manifest())

    def manifest(self) -> _Manifest:
        try:
            return _Manifest.model_validate_json(self._folder.get(self._manifest))
        except ValidationError:
            raise RefusedError(
                f"Its {self._manifest} is damaged. --replace writes every file again."
            ) from None

    def synchronise(self, manifest: _Manifest, state: Snapshot) -> set[str]:
        """Write the tables that have changed, or whose file has. Returns their names."""
        held = held_record(state, manifest.version, manifest.run_id) if manifest.version else None
        checksums, written = dict(manifest.sha256), set()
        for name, key in self._keys.items():
            same = held and all(
                held.changed.get(one.name) == state.record.changed.get(one.name)
                for one in _MADE_OF[name]
            )
            if not (same and self._is_intact(key, checksums.get(key))):
                with self._draft.open("wb") as draft:
                    self._write(_rows(state, name), draft)
                with self._draft.open("rb") as draft:
                    checksums[key] = hashlib.file_digest(draft, "sha256").hexdigest()
                self._folder.put(key, self._draft)
                written.add(name)
            # A killed write leaves its part, with forgotten details.
            if manifest.version < state.record.oldest:
                self._folder.delete(
                    part for part in self._folder.keys(name) if part.startswith(f"{key}#")
                )
        if written:
            self._note(
                _Manifest(
                    run_id=state.record.run_id, version=state.record.version, sha256=checksums
                )
            )
        return written

    def _note(self, manifest: _Manifest) -> None:
        self._folder.put(self._manifest, manifest.model_dump_json(indent=2).encode())

    def _is_intact(self, key: str, checksum: str | None) -> bool:
        with suppress(MissingFileError):
            return self._folder.checksum(key) == checksum
        return False


def _rows(state: Snapshot, name: str) -> pl.LazyFrame:
    if name in views.NAMES:
        return views.scan(state, name)
    for file in state.files(TABLES[name]):
        state.open(TABLES[name], file)  # compares the checksum, which a scan does not
    return state.scan(TABLES[name])


def _jsonl(rows: pl.LazyFrame, target: BinaryIO) -> None:
    rows.with_columns(pl.col(pl.Datetime).dt.to_string(_TIMESTAMP)).sink_ndjson(target)


def _csv(rows: pl.LazyFrame, target: BinaryIO) -> None:
    """For spreadsheets: with a byte-order mark, and no cell that would run as a formula."""
    guarded = rows.with_columns(guard(pl.col(pl.String)))
    guarded.sink_csv(target, include_bom=True, datetime_format=_TIMESTAMP)


def _parquet(rows: pl.LazyFrame, target: BinaryIO) -> None:
    rows.sink_parquet(target)


_WRITERS: dict[Format, Callable[[pl.LazyFrame, BinaryIO], None]] = {
    "jsonl": _jsonl,
    "csv": _csv,
    "parquet": _parquet,
}
