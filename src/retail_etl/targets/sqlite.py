"""SQLite. It has no decimal type, so each decimal is stored as a number and again, exactly, in whole millionths."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from retail_etl.model.columns import MONEY
from retail_etl.model.errors import StorageError
from retail_etl.model.tables import SCALE
from retail_etl.targets.database import PATIENCE_SECONDS
from retail_etl.targets.ddl import SQLITE, quoted

_ROWS_AT_ONCE = 20_000
_CACHE_KIB = 64 * 1024


@contextmanager
def connect(path: Path) -> Iterator["Sqlite"]:
    if not path.parent.is_dir():
        raise StorageError(f"There is no folder {path.parent}. Create it and publish again.")
    try:
        with closing(
            sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)
        ) as connection:
            for setting in (
                "foreign_keys = ON",
                "secure_delete = ON",
                "fullfsync = ON",  # on macOS, a plain fsync stops at the drive's cache
                f"cache_size = -{_CACHE_KIB}",
            ):
                connection.execute(f"PRAGMA {setting}")
            yield Sqlite(connection, str(path))
    except sqlite3.Error as error:
        raise StorageError(f"SQLite says: {error}. Mend that and publish again.") from error


class Sqlite:
    dialect = SQLITE

    def __init__(self, connection: sqlite3.Connection, label: str) -> None:
        self._connection = connection
        self.label = label

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    def execute(self, statement: str) -> int:
        return self._connection.execute(statement).rowcount

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement).fetchall()

    def parts(self, table: str) -> set[str] | None:
        found = self.query(
            f"SELECT name, sql FROM sqlite_master WHERE '{table}' IN (lower(name), lower(tbl_name))"
        )
        if not found:
            return None
        columns = self.query(f"SELECT name FROM pragma_table_info('{table}')")
        keys = (key for _, sql in found for key in re.findall(r"CONSTRAINT (\w+)", sql or ""))
        return {*(row[0] for row in (*found, *columns)), *keys} - {table}

    def view(self, name: str) -> str | None:
        found = self.query(
            f"SELECT sql FROM sqlite_master WHERE type = 'view' AND lower(name) = '{name}'"
        )
        return found[0][0] if found else None

    def define_view(self, name: str, query: str) -> None:
        self.execute(f"DROP VIEW IF EXISTS {name}")
        self.execute(f"CREATE VIEW {name} AS {query}")

    def create_temporary(self, name: str, query: str) -> None:
        self.execute(f"CREATE TEMPORARY TABLE {name} AS {query}")

    def copy(self, table: str, rows: pl.DataFrame) -> None:
        rows = rows.with_columns(
            pl.col(pl.Date).cast(pl.String),
            pl.col(pl.Datetime).dt.to_string("%Y-%m-%d %H:%M:%S%.6f"),
            pl.col(pl.Decimal).cast(pl.Float64),
            pl.col(MONEY).to_physical().cast(pl.Int64).name.suffix(SQLITE.exact_suffix),
        )
        insert = (
            f"INSERT INTO {table} ({quoted(*rows.columns)}) VALUES ({', '.join('?' * rows.width)})"
        )
        for part in rows.iter_slices(_ROWS_AT_ONCE):
            self._connection.executemany(
                insert, zip(*(column.to_list() for column in part), strict=True)
            )

    def total(self, table: str, column: str) -> Decimal:
        # In two halves, since one sum could pass 64 bits.
        exact, unit = (
            SQLITE.exact(column),
            10**SCALE,
        )
        [(whole, rest)] = self.query(
            f"SELECT sum({exact} / {unit}), sum({exact} % {unit}) FROM {table}"
        )
        return Decimal((whole or 0) * unit + (rest or 0)).scaleb(-SCALE)

    def wipe(self, tables: Sequence[str]) -> None:
        self.execute("VACUUM")
        [(busy, _, _)] = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if busy:
            raise StorageError(
                "A reader keeps removed rows in its -wal file. Close that program and publish again."
            )
