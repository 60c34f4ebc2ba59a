"""PostgreSQL, through psycopg and COPY. No message from here holds a password or a cell.

Nothing may outlive a transaction: a pool such as PgBouncer hands the session to another client after each.
"""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import polars as pl
import psycopg

from retail_etl.sources.postgres import Address, connected
from retail_etl.targets.database import PATIENCE_SECONDS
from retail_etl.targets.ddl import POSTGRESQL, quoted

_LOCK = int.from_bytes(b"retl")
_ID_BYTES = 2000  # an index entry holds about 2,700
_IDS = ("order_id", "customer_id", "product_id")


@contextmanager
def connect(address: Address) -> Iterator["Postgres"]:
    with connected(address, "publish") as connection:
        # A stricter level would fix the snapshot before the lock is won.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        yield Postgres(connection, address)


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
            self._schema = schema
            self._connection.execute(
                "SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [_LOCK, schema]
            )
            self.execute(f"SET LOCAL search_path = {quoted(schema)}")
            # IF NOT EXISTS would need the right to create.
            if self.query("SELECT current_schema()") == [(None,)]:
                # Fails if it is forbidden.
                self._connection.execute("SELECT to_regclass(%s)", [f"{quoted(schema)}.x"])
                self.execute(f"CREATE SCHEMA {quoted(schema)}")
            # Unless they are named, temporary tables come first, and they may be another client's.
            self.execute(f"SET LOCAL search_path = {quoted(schema)}, pg_temp")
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

    def view(self, name: str) -> str | None:
        text: str | None = self.query(f"SELECT pg_get_viewdef(to_regclass('{name}'))")[0][0]
        return text

    def define_view(self, name: str, query: str) -> None:
        self.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")

    def create_temporary(self, name: str, query: str) -> None:
        self.execute(f"DROP TABLE IF EXISTS pg_temp.{name}")  # a pooled session may hold one
        self.execute(f"CREATE TEMPORARY TABLE {name} ON COMMIT DROP AS {query}")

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
        names = ", ".join(f"{quoted(str(self._schema))}.{table}" for table in tables)
        self.execute(f"VACUUM ANALYZE {names}")  # the planner's statistics quote names, too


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
