"""Reaching a PostgreSQL server, and reading from it. No message from here holds a password or a cell."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import polars as pl
import psycopg
from psycopg.conninfo import conninfo_to_dict

from retail_etl.model.errors import StorageError, UsageError
from retail_etl.model.limits import MIB
from retail_etl.sources.databases import Database, quoted

Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECT_SECONDS = 10
_BATCH_BYTES = 30 * MIB
_TABLES = """
    SELECT relname, oid::regclass::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND has_table_privilege(oid, 'SELECT')
      AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    ORDER BY 1
"""


@dataclass(frozen=True, repr=False)
class Address:
    options: dict[str, Any]
    schema: str | None

    @classmethod
    def parse(cls, url: str) -> "Address":
        """libpq takes part of a password with a bare @ or / for the host, port or database, and then quotes it."""
        base, _, query = url.partition("?")
        pairs = query.split("&")
        schemas = [
            unquote(pair.removeprefix("schema=")) for pair in pairs if pair.startswith("schema=")
        ]
        others = "&".join(pair for pair in pairs if not pair.startswith("schema="))
        try:
            options = conninfo_to_dict(f"{base}?{others}")
        except (psycopg.Error, UnicodeError):
            options = None
        plain = re.fullmatch(r"\w+://([^@/?]*@)?[^@]*", url)
        if (
            options is None
            or not plain
            or not re.fullmatch(r"[\d,]*", str(options.get("port", "")))
        ):
            raise UsageError(
                "The address must read postgresql://user:password@host:port/database. In a password, write @ / ? % & "
                "as %40 %2F %3F %25 %26, or leave it out and set PGPASSWORD."
            )
        return cls(options, schemas[-1] if schemas else None)

    @property
    def label(self) -> str:
        user, host, port, name = (
            self.options.get(part, "") for part in ("user", "host", "port", "dbname")
        )
        server = f"{user and f'{user}@'}{host}{port and f':{port}'}"
        return f"postgresql://{server}/{name}" + (f"?schema={self.schema}" if self.schema else "")


@contextmanager
def connected(address: Address, verb: str) -> Iterator[Connection]:
    """`verb` says what to do again after a failure."""
    defaults = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)}
    fixed = {"client_encoding": "UTF8", "fallback_application_name": "retail-etl"}
    options: dict[str, Any] = defaults | address.options | fixed
    try:
        with psycopg.connect(**options, autocommit=True, prepare_threshold=None) as connection:
            yield connection
    except psycopg.Error as error:
        # The further lines quote rows.
        cause = (error.diag.message_primary or str(error)).splitlines()[0]
        raise StorageError(f"{cause.rstrip('.')}. Mend that and {verb} again.") from None
    except UnicodeError:
        raise StorageError(f"The host is no valid name. Mend that and {verb} again.") from None


class Postgres:
    def __init__(self, connection: Connection, label: str) -> None:
        self._connection, self.label = connection, label

    def tables(self) -> dict[str, str]:
        return dict(self._connection.execute(_TABLES).fetchall())

    def columns(self, query: str) -> list[str]:
        # In binary, the server takes only one statement.
        found = self._connection.execute(f"SELECT * FROM ({query}\n) AS rows LIMIT 0", binary=True)
        return [column.name for column in found.description or ()]

    def rows(self, query: str, columns: list[str]) -> Iterator[pl.DataFrame]:
        texts = ", ".join(f"{quoted(column)}::text" for column in columns)
        statement = f"COPY (SELECT 0, {texts} FROM ({query}\n) AS rows) TO STDOUT (FORMAT csv)"
        batch = io.BytesIO()
        with self._connection.cursor().copy(statement) as copy:
            for row in copy:
                batch.write(row)
                if batch.tell() > _BATCH_BYTES:
                    yield _parsed(batch, columns)
                    batch = io.BytesIO()
        if batch.tell():
            yield _parsed(batch, columns)

    def changed_since(self, column: str, day: str) -> str:
        text = f"{quoted(column)}::text"
        return f"({text} !~ '^[0-9]{{4}}-' OR {text} >= '{day}' COLLATE \"C\" OR {text} IS NULL)"


def _parsed(batch: io.BytesIO, columns: list[str]) -> pl.DataFrame:
    """The leading zero keeps a row of nulls from being an empty line."""
    schema = dict.fromkeys(map(str, range(len(columns) + 1)), pl.String)
    rows = pl.read_csv(batch.getvalue(), has_header=False, schema=schema).drop("0")
    return rows.rename(dict(zip(rows.columns, columns, strict=True)))


@contextmanager
def open_postgres(url: str) -> Iterator[Database]:
    address = Address.parse(url)
    with connected(address, "load") as connection:
        connection.isolation_level, connection.read_only = (
            psycopg.IsolationLevel.REPEATABLE_READ,
            True,
        )
        with connection.transaction():
            connection.execute("SET LOCAL datestyle = ISO")
            if address.schema:
                connection.execute(f"SET LOCAL search_path = {quoted(address.schema)}")
            yield Postgres(connection, address.label)
