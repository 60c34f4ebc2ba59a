"""A database to read from. Every value comes as text, and all from one snapshot."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Protocol

import polars as pl

from retail_etl.model.errors import UsageError

_BATCH_CELLS = 500_000


class Database(Protocol):
    @property
    def label(self) -> str:
        """Its name in the ledger, without any password."""

    def tables(self) -> dict[str, str]:
        """Each table's name, and how SQL spells it."""

    def columns(self, query: str) -> list[str]: ...

    def rows(self, query: str, columns: list[str]) -> Iterator[pl.DataFrame]:
        """These columns of the query's rows, in batches."""

    def changed_since(self, column: str, day: str) -> str:
        """A condition that is true unless the column surely holds a time before that day."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Sqlite:
    def __init__(self, connection: sqlite3.Connection, label: str) -> None:
        self._connection, self.label = connection, label

    def tables(self) -> dict[str, str]:
        listed = (
            "SELECT name FROM sqlite_master"
            " WHERE type = 'table' AND rootpage AND name NOT LIKE 'sqlite%' ORDER BY 1"
        )
        return {
            name.decode(): quoted(name.decode()) for (name,) in self._connection.execute(listed)
        }

    def columns(self, query: str) -> list[str]:
        cursor = self._connection.execute(f"SELECT * FROM ({query}\n) LIMIT 0")
        return [name for name, *_ in cursor.description]

    def rows(self, query: str, columns: list[str]) -> Iterator[pl.DataFrame]:
        texts = (
            f"iif(typeof({one}) = 'blob', NULL, CAST({one} AS TEXT))"
            for one in map(quoted, columns)
        )
        cursor = self._connection.execute(f"SELECT {', '.join(texts)} FROM ({query}\n)")
        while batch := cursor.fetchmany(_BATCH_CELLS // len(columns)):
            yield pl.DataFrame(
                _texts(name, list(map(itemgetter(index), batch)))
                for index, name in enumerate(columns)
            )

    def changed_since(self, column: str, day: str) -> str:
        name = quoted(column)
        return f"({name} NOT GLOB '[0-9][0-9][0-9][0-9]-*' OR {name} >= '{day}' OR {name} IS NULL)"


def _texts(name: str, cells: list[bytes | None]) -> pl.Series:
    try:
        return pl.Series(name, cells, pl.Binary).cast(pl.String)
    except pl.exceptions.PolarsError:  # SQLite stores whatever bytes it is given
        return pl.Series(
            name,
            [None if one is None else one.decode(errors="replace") for one in cells],
            pl.String,
        )


@contextmanager
def open_sqlite(path: Path, label: str) -> Iterator[Database]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            connection.text_factory = bytes  # an error in decoding would quote the cell
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("BEGIN")
            yield Sqlite(connection, label)
    except sqlite3.Error as error:
        raise UsageError(f"Cannot read the database {label}: {error}.") from None
