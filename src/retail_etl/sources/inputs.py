"""Turn what a user names (files, folders, globs, stdin, data frames) into files on disk, in load order."""

import glob
import hashlib
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Protocol

import polars as pl

from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.sources.names import by_name, is_litter, is_server, may_be_notes, may_hold_orders


class ArrowTable(Protocol):
    """A data frame of Polars, pandas, DuckDB or PyArrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@dataclass
class Input:
    """A file on disk, under the name that the ledger will know it by."""

    name: str
    path: Path
    optional: bool = False  # found in a folder, under a name that notes have too
    address: str | None = field(default=None, repr=False)  # of a server, which `path` stands in for
    members: tuple[str, ...] = ()  # the names of the files that it was put together from
    _origin: Path = field(init=False)
    _stamp: tuple[int, int] = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.name.encode(errors="replace").decode()
        try:
            self.path.open("rb").close()
        except OSError as error:
            raise UsageError(f"Cannot open {self.path}: {error.strerror}.") from None
        self._origin = self.path
        self._stamp = self._stat()

    def _stat(self) -> tuple[int, int]:
        status = self._origin.stat()
        return status.st_size, status.st_mtime_ns

    def held_in(self, workdir: Path) -> "Input":
        """A private copy, so that the same bytes are hashed, parsed and archived.

        A database is read in a snapshot of its own.
        """
        if self.path.is_relative_to(workdir) or self.is_database:
            return self
        copy = replace(self)
        copy.path = Path(shutil.copyfile(self.path, workdir / uuid.uuid4().hex))
        return copy

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def is_database(self) -> bool:
        with self.path.open("rb") as file:
            return bool(self.address) or file.read(16) == b"SQLite format 3\0"

    @property
    def is_hashed(self) -> bool:
        """Whether `sha256` can be had without waiting."""
        return "sha256" in vars(self)

    def require_unchanged(self) -> None:
        """A file that is still being written may lack rows. One that has gone since does not."""
        with suppress(FileNotFoundError):
            if self._stat() == self._stamp:
                return
            raise RefusedError(
                "it changed while it was being read. Load it again once it is completely written."
            )


Source = str | os.PathLike[str] | Input | pl.DataFrame | pl.LazyFrame | ArrowTable


def gather(sources: Iterable[Source], workdir: Path) -> tuple[list[Input], list[str]]:
    """The inputs, and what a folder or pattern held beside them."""
    inputs, passed_over, is_quiet = [], [], False
    for source in sources:
        # A folder with nothing in it is a quiet day, and one with only other files a mistake.
        is_quiet |= isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()
        for found in _expand(source, workdir):
            if isinstance(found, Input):
                inputs.append(found.held_in(workdir))
            else:
                passed_over.append(found)
    if not inputs and (passed_over or not is_quiet):
        raise UsageError(
            "There is no order file to load. Name a CSV, JSON, Excel or Parquet file, or a folder of them."
        )
    return inputs, passed_over


def _expand(source: Source, workdir: Path) -> Iterator[Input | str]:
    if isinstance(source, Input):
        yield source
    elif not isinstance(source, str | os.PathLike):
        yield _save_frame(source, workdir / uuid.uuid4().hex)
    elif isinstance(source, str) and is_server(source):
        (path := workdir / uuid.uuid4().hex).touch()
        yield Input("database", path, address=source)
    elif source == "-":
        yield _save_stream(sys.stdin.buffer, "stdin", workdir)
    elif (path := Path(source).expanduser()).is_dir():
        yield from _choose(sorted(path.iterdir(), key=by_name))
    elif path.is_file():
        yield Input(path.name, path.absolute())
    elif path.exists():  # a pipe, which can be read only once
        with path.open("rb") as stream:
            yield _save_stream(stream, path.name, workdir)
    elif matches := sorted(glob.glob(str(path), recursive=True), key=by_name):
        yield from _choose(map(Path, matches))
    else:
        raise UsageError(
            f"There is no file {source}. Check the name and the folder that you are in."
        )


def _choose(paths: Iterable[Path]) -> Iterator[Input | str]:
    for path in paths:
        if is_litter(path):
            continue
        if path.is_file() and may_hold_orders(path.name):
            yield Input(path.name, path.absolute(), optional=may_be_notes(path.name))
        else:
            yield f"{path.name}: {'a folder' if path.is_dir() else 'not named like an export'}"


def _save_stream(stream: IO[bytes], name: str, workdir: Path) -> Input:
    path = workdir / uuid.uuid4().hex
    with path.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return Input(name, path)


def _save_frame(frame: pl.DataFrame | pl.LazyFrame | ArrowTable, path: Path) -> Input:
    if not isinstance(frame, pl.LazyFrame) and not hasattr(frame, "__arrow_c_stream__"):
        raise UsageError(f"Cannot load a {type(frame).__name__}. Pass paths or data frames.")
    # pandas: a named index is a column too.
    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index()  # type: ignore[union-attr]
    try:
        (frame if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame).lazy()).sink_parquet(
            path
        )
    except (pl.exceptions.PolarsError, ImportError, TypeError, ValueError) as error:
        reason = str(error) if isinstance(error, ImportError) else "a column mixes types"
        raise UsageError(
            f"Cannot load this data frame: {reason}. Convert its columns to text first."
        ) from None
    return Input("dataframe.parquet", path)
