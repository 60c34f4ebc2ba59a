"""A database to read from. Every value comes as text, and all from one snapshot."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

import polars as pl

from retail_etl.model.errors import UsageError

BATCH_ROWS = 100_000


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
        return {name: quoted(name) for (name,) in self._connection.execute(listed)}

    def columns(self, query: str) -> list[str]:
        cursor = self._connection.execute(f"SELECT * FROM ({query}\n) LIMIT 0")
        return [name for name, *_ in cursor.description]

    def rows(self, query: str, columns: list[str]) -> Iterator[pl.DataFrame]:
        # One text for each row is several times as fast to fetch as one value for each cell.
        texts = [
            f"iif(typeof({one}) = 'blob', NULL, CAST({one} AS TEXT))"
            for one in map(quoted, columns)
        ]
        arrays = (
            f"json_array({', '.join(texts[at : at + 100])})" for at in range(0, len(texts), 100)
        )
        cursor = self._connection.execute(f"SELECT {', '.join(arrays)} FROM ({query}\n)")
        while batch := cursor.fetchmany(BATCH_ROWS):
            lists = (
                pl.Series(one).str.json_decode(pl.List(pl.String))
                for one in zip(*batch, strict=True)
            )
            cells = pl.select(pl.concat_list(lists)).to_series()
            yield pl.DataFrame({name: cells.list.get(index) for index, name in enumerate(columns)})

    def changed_since(self, column: str, day: str) -> str:
        name = quoted(column)
        return f"({name} NOT GLOB '[0-9][0-9][0-9][0-9]-*' OR {name} >= '{day}' OR {name} IS NULL)"


@contextmanager
def open_sqlite(path: Path, label: str) -> Iterator[Database]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("BEGIN")
            yield Sqlite(connection, label)
    except sqlite3.Error as error:
        raise UsageError(f"Cannot read the database {label}: {error}.") from None
