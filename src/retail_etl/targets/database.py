"""Bring a database level with the warehouse, in one transaction that is reconciled before it commits."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

import polars as pl

from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import COSTS, FACTS, PRODUCTS, RATES, Table
from retail_etl.reports.month_end import views
from retail_etl.storage.record import Record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from retail_etl.targets import ddl
from retail_etl.targets.changes import Changes, changes_since, held_record
from retail_etl.targets.ddl import PUBLISHED, Dialect, quoted
from retail_etl.targets.publication import Publication, PublishedTable

PATIENCE_SECONDS = 300  # for another publish, or a reader's lock


class Database(Protocol):
    """An open connection, with what PostgreSQL and SQLite do differently."""

    label: str
    dialect: Dialect

    def alone(self) -> AbstractContextManager[None]:
        """A transaction that no other publish overlaps."""

    def execute(self, statement: str) -> int:
        """Returns the number of rows that it changed."""

    def query(self, statement: str) -> list[tuple[Any, ...]]: ...

    def parts(self, table: str) -> set[str] | None:
        """The names of a table's columns, keys and indexes, or None if nothing has that name."""

    def view(self, name: str) -> str | None:
        """The text of the view of that name, if there is one."""

    def define_view(self, name: str, query: str) -> None:
        """Create it, or replace it. The shop's own views on it go on working."""

    def create_temporary(self, name: str, query: str) -> None:
        """A table of the query's rows, which no other client ever sees."""

    def copy(self, table: str, rows: pl.DataFrame) -> None: ...

    def total(self, table: str, column: str) -> Decimal: ...

    def wipe(self, tables: Sequence[str]) -> None:
        """Clear away what deleted rows have left behind. Called outside a transaction."""


def publish(store: Store, database: Database, *, replace: bool) -> Publication:
    with database.alone():
        # Only now, or a publish that had to wait would bring older tables.
        state = Snapshot.newest(store)
        copy = _Copy(database, state)
        held, wiped = copy.held(replace)
        counts = copy.synchronise(held)
        copy.reconcile()
        if held != state.record or copy.lacks_a_view():
            copy.define_views(held)
        if held != state.record:
            mark = (state.record.run_id, state.record.version, ",".join(state.record.extras), wiped)
            database.execute(f"DELETE FROM {PUBLISHED.name}")
            database.copy(
                PUBLISHED.name, pl.DataFrame([mark], PUBLISHED.polars_schema(), orient="row")
            )
    # Noted only when done, so that the next publish makes up for a crash.
    if wiped < state.record.oldest:
        database.wipe(list(counts))
        with database.alone():
            database.execute(f"UPDATE {PUBLISHED.name} SET wiped = {state.record.oldest}")
    publication = Publication.of(database.label, state.record.run_id, counts)
    for name in copy.names_in_use:
        publication.message += f" It has its own {name}, so that view was left out."
    return publication


@dataclass
class _Copy:
    database: Database
    state: Snapshot

    def __post_init__(self) -> None:
        self.dialect = self.database.dialect
        self.tables = ddl.tables(self.state.record.extras)
        self.found = {
            table.name: self.database.parts(table.name)
            for table in (*self.tables, *views.COST_TABLES, PUBLISHED)
        }
        theirs = [
            name
            for name, parts in self.found.items()
            if parts is not None and ddl.key_name(name) not in parts
        ]
        if theirs:
            raise RefusedError(
                f"It has {', '.join(theirs)}, which retail-etl did not create and will not touch. "
                "Publish to another file or database, or add ?schema=retail to a PostgreSQL address."
            )

        self.names_in_use = [
            name
            for name in views.NAMES
            # In this order, since SQLite fails on the columns of a view that has lost a table.
            if views.MARK not in (self.database.view(name) or "")
            and self.database.parts(name) is not None
        ]

    def lacks_a_view(self) -> bool:
        # In this order, since SQLite fails on the columns of a view that has lost a table.
        return self._lacks_costs() or any(self.database.parts(one) is None for one in views.NAMES)

    def _lacks_costs(self) -> bool:
        return any(self.found[table.name] is None for table in views.COST_TABLES)

    def define_views(self, held: Record | None) -> None:
        """The costs are converted here, since no view could look up the rate of a day as simply."""
        changed = self.state.record.changed
        is_level = held and all(
            held.changed.get(one.name) == changed.get(one.name)
            for one in (FACTS, PRODUCTS, COSTS, RATES)
        )
        rows = {} if is_level and not self._lacks_costs() else views.cost_rows(self.state)
        for table in views.COST_TABLES:
            self._create(table)
            if rows:
                self.database.execute(f"DELETE FROM {table.name}")
                self.database.copy(table.name, rows[table.name])
            self._finish(table)
        for name in (one for one in views.NAMES if one not in self.names_in_use):
            self.database.define_view(name, views.definition(name, self.state))

    def held(self, replace: bool) -> tuple[Record | None, int]:
        """The record that the database is level with, and how far its free space is wiped."""
        self._create(PUBLISHED)
        self._finish(PUBLISHED)
        marks = self.database.query(f"SELECT run_id, version, extras, wiped FROM {PUBLISHED.name}")
        if not marks:
            return None, -1 if any(self.found.values()) else self.state.record.oldest
        run_id, version, extras, wiped = marks[0]
        if not replace:
            return held_record(self.state, version, run_id), wiped
        if extras and "sales" not in self.names_in_use:
            self.database.execute("DROP VIEW IF EXISTS sales")
        for table in self.tables:  # another warehouse's columns would keep its values
            for name in (set(extras.split(",")) - set(table.names)) & (
                self.found[table.name] or set()
            ):
                if table.holds_lines:
                    self.database.execute(f"ALTER TABLE {table.name} DROP COLUMN {quoted(name)}")
        return None, -1

    def synchronise(self, held: Record | None) -> dict[str, PublishedTable]:
        """Rows arrive dimensions first and leave facts first, so the foreign keys hold at every step."""
        counts, deletions = {}, []
        for table in self.tables:
            self._create(table)
            changes = changes_since(self.state, held if self.found[table.name] else None, table)
            written, deletion = self._write(changes)
            self._finish(table)
            counts[table.name] = PublishedTable(rows=self.state.rows(table), written=written)
            deletions += [(table.name, deletion)] if deletion else []
        for name, deletion in reversed(deletions):
            counts[name].removed = self.database.execute(deletion)
        return counts

    def reconcile(self) -> None:
        for table in self.tables:
            names = table.measures
            expected = (
                self.state.scan(table)
                .select(pl.len(), *(pl.col(name).sum() for name in names))
                .collect()
                .row(0)
            )
            [(count,)] = self.database.query(f"SELECT count(*) FROM {table.name}")
            found = (count, *(self.database.total(table.name, name) for name in names))
            for what, ours, theirs in zip(("rows", *names), expected, found, strict=True):
                if ours != theirs:
                    raise RefusedError(
                        f"Its {table.name} does not add up ({what}: {theirs:,}, against {ours:,} in the warehouse), "
                        "so something else has edited it. Nothing was changed. --replace sends every row again."
                    )

    def _create(self, table: Table) -> None:
        if (parts := self.found[table.name]) is None:
            statements = self.dialect.create(table)
        else:
            lacking = (column for column in self.dialect.columns(table) if column.name not in parts)
            statements = [
                f"ALTER TABLE {table.name} ADD COLUMN {self.dialect.definition(one)}"
                for one in lacking
            ]
        for statement in statements:
            self.database.execute(statement)

    def _finish(self, table: Table) -> None:
        for name, statement in self.dialect.finish(table).items():
            if name not in (self.found[table.name] or ()):
                self.database.execute(statement)

    def _write(self, changes: Changes) -> tuple[int, str | None]:
        """Returns the number of rows written, and the statement that deletes those which have to go."""
        table, database, key = changes.table, self.database, quoted(*changes.table.key)
        if changes.is_empty:
            return 0, None
        if not database.query(f"SELECT 1 FROM {table.name} LIMIT 1"):
            for rows in changes.written():
                database.copy(table.name, rows)
            return changes.rows_written, None
        names = [column.name for column in self.dialect.columns(table)]
        stage = self._stage(table, "new", names, changes.written())
        values = [name for name in names if name not in table.key]
        old, new = (
            ", ".join(f"{side}.{quoted(name)}" for name in values)
            for side in (table.name, "excluded")
        )
        written = database.execute(
            f"INSERT INTO {table.name} ({quoted(*names)}) SELECT * FROM {stage} WHERE true "
            f"ON CONFLICT ({key}) DO UPDATE SET ({quoted(*values)}) = ({new}) "
            f"WHERE ({old}) {self.dialect.differs} ({new})"
        )
        if changes.whole:
            gone = f"SELECT {key} FROM (SELECT {key} FROM {table.name} EXCEPT SELECT {key} FROM {stage}) AS gone"
        elif changes.removed.height:
            gone = f"SELECT {key} FROM {self._stage(table, 'gone', table.key, [changes.removed])}"
        else:
            return written, None
        return written, f"DELETE FROM {table.name} WHERE ({key}) IN ({gone})"

    def _stage(
        self, table: Table, purpose: str, names: Sequence[str], frames: Iterable[pl.DataFrame]
    ) -> str:
        stage = f"retail_etl_{purpose}_{table.name}"
        self.database.create_temporary(stage, f"SELECT {quoted(*names)} FROM {table.name} LIMIT 0")
        for rows in frames:
            self.database.copy(stage, rows)
        return stage
