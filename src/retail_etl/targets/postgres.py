"""PostgreSQL, through psycopg and COPY. No message from here holds a password or a cell."""

import hashlib
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import polars as pl
import psycopg
from psycopg.conninfo import conninfo_to_dict

from retail_etl.model.errors import StorageError, UsageError
from retail_etl.targets.database import PATIENCE_SECONDS
from retail_etl.targets.ddl import POSTGRESQL, quoted

_CONNECT_SECONDS = 10
_LOCK = int.from_bytes(b"retl")
_ID_BYTES = 2000  # an index entry holds about 2,700
_IDS = ("order_id", "customer_id", "product_id")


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
def connect(address: Address) -> Iterator["Postgres"]:
    defaults = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)}
    options: dict[str, Any] = (
        defaults
        | address.options
        | {"client_encoding": "UTF8", "fallback_application_name": "retail-etl"}
    )
    try:
        with psycopg.connect(**options, autocommit=True, prepare_threshold=None) as connection:
            # A stricter level would fix the snapshot before the lock is won.
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            yield Postgres(connection, address)
    except psycopg.Error as error:
        # The further lines quote rows.
        cause = (error.diag.message_primary or str(error)).splitlines()[0]
        raise StorageError(f"{cause.rstrip('.')}. Mend that and publish again.") from None
    except UnicodeError:
        raise StorageError("The host is no valid name. Mend that and publish again.") from None


class Postgres:
    dialect = POSTGRESQL

    def __init__(self, connection: psycopg.Connection[tuple[Any, ...]], address: Address) -> None:
        self._connection = connection
        self._schema = address.schema
        self.label = address.label

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._connection.transaction():
            self.execute(f"SET LOCAL lock_timeout = '{PATIENCE_SECONDS}s'")
            schema = self._schema or self.query("SELECT current_schema()")[0][0] or "public"
            self._connection.execute(
                "SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [_LOCK, schema]
            )
            self.execute(f"SET search_path = {quoted(schema)}")
            # IF NOT EXISTS would need the right to create.
            if self.query("SELECT current_schema()") == [(None,)]:
                # Fails if it is forbidden.
                self._connection.execute("SELECT to_regclass(%s)", [f"{quoted(schema)}.x"])
                self.execute(f"CREATE SCHEMA {quoted(schema)}")
            yield

    def execute(self, statement: str) -> int:
        return self._connection.execute(statement).rowcount

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(statement).fetchall()

    def parts(self, table: str) -> set[str] | None:
        found = self._connection.execute(
            """SELECT ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = found AND attnum > 0
                UNION SELECT conname FROM pg_constraint WHERE conrelid = found
                UNION SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = found)
            FROM to_regclass(%s) AS found WHERE found IS NOT NULL""",
            [table],
        ).fetchone()
        return set(found[0]) if found else None

    def copy(self, table: str, rows: pl.DataFrame) -> None:
        text = io.BytesIO()
        # Quotes tell an empty text from null, and the text \. from the end of the data.
        _storable(rows).write_csv(text, include_header=False, quote_style="non_numeric")
        with self._connection.cursor().copy(
            f"COPY {table} ({quoted(*rows.columns)}) FROM STDIN (FORMAT csv)"
        ) as copy:
            copy.write(text.getbuffer())

    def total(self, table: str, column: str) -> Decimal:
        return Decimal(self.query(f"SELECT coalesce(sum({column}), 0) FROM {table}")[0][0])

    def wipe(self, tables: Sequence[str]) -> None:
        # The planner's statistics quote names, too.
        self.execute(f"VACUUM ANALYZE {', '.join(tables)}")


def _storable(rows: pl.DataFrame) -> pl.DataFrame:
    """PostgreSQL holds no NUL and indexes no very long text. One such cell must not block every later publish."""
    rows = rows.with_columns(pl.col(pl.String).str.replace_all("\0", "␀", literal=True))
    for ids in rows.select(name for name in _IDS if name in rows.columns):
        if long := ids.filter(ids.str.len_bytes() > _ID_BYTES).unique().to_list():
            short = {
                text: f"{text[:100]}…{hashlib.sha256(text.encode()).hexdigest()}" for text in long
            }
            rows = rows.with_columns(ids.replace(short))
    return rows
