"""The schema as SQL, for PostgreSQL and SQLite."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from retail_etl.model import tables as schema
from retail_etl.model.tables import (
    PRECISION,
    PUBLIC_TABLES,
    RATE_PRECISION,
    RATE_SCALE,
    SCALE,
    Column,
    Kind,
    Table,
)
from retail_etl.reports.month_end import views
from retail_etl.storage.snapshot import Snapshot

PUBLISHED = Table(
    "retail_etl_published",
    "the run that these tables hold",
    (
        Column("run_id", "text", "The newest run at the time of publishing", True),
        Column("version", "integer", "The number of its commit", True),
        Column(
            "extras",
            "text",
            "The columns that contracts carried onto the order lines, separated by commas",
            True,
        ),
        Column(
            "wiped",
            "integer",
            "Rows that were removed up to this commit are also gone from free space",
            True,
        ),
    ),
    ("run_id",),
)

# A name in braces stands for that decimal's exact column.
_LINE = {"revenue": "is_return OR {revenue} = {amount} - {written_off}", "line_no": "line_no >= 1"}
_LEDGER = {
    "rows": "rows_read = rows_accepted + rows_rejected",
    "amounts": "{amount_read} = {amount_accepted} + {amount_rejected}",
}
_VERSION = {"validity": "valid_from < valid_to"}
_CHECKS = {
    schema.FACTS.name: _LINE,
    schema.FACT_HISTORY.name: _LINE,
    schema.CUSTOMER_HISTORY.name: _VERSION,
    schema.PRODUCT_HISTORY.name: _VERSION,
    schema.REJECTS.name: {
        "state": "state IN ('open', 'resolved', 'dismissed', 'superseded', 'refused')"
    },
    schema.FILES.name: _LEDGER,
    schema.RUNS.name: _LEDGER,
}
_TYPES: dict[Kind, str] = {
    "text": "TEXT",
    "integer": "BIGINT",
    "decimal": f"NUMERIC({PRECISION}, {SCALE})",
    "rate": f"NUMERIC({RATE_PRECISION}, {RATE_SCALE})",
    "boolean": "BOOLEAN",
    "date": "DATE",
}


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def key_name(table: str) -> str:
    """A primary key of this name marks a table as ours. Unlike a list of names, it goes when the table is dropped."""
    return f"retail_etl_{table}_key"


def tables(extras: Mapping[str, Kind]) -> list[Table]:
    return [table.with_extras(extras) for table in PUBLIC_TABLES]


@dataclass(frozen=True)
class Dialect:
    types: Mapping[Kind, str]
    exact_suffix: str  # without a decimal type, each decimal has a twin in whole millionths
    keys_after_rows: (
        bool  # checking keys once is much faster than row by row, where they can be added later
    )
    has_comments: bool
    differs: str

    def exact(self, name: str) -> str:
        return name + self.exact_suffix

    def columns(self, table: Table) -> list[Column]:
        decimals = (
            column for column in table.columns if column.kind == "decimal" and self.exact_suffix
        )
        return [
            *table.columns,
            *(replace(one, name=self.exact(one.name), kind="integer") for one in decimals),
        ]

    def definition(self, column: Column) -> str:
        return f"{quoted(column.name)} {self.types[column.kind]}{' NOT NULL' * column.required}"

    def create(self, table: Table) -> list[str]:
        exact = {name: self.exact(name) for name in table.names}
        parts = [
            *map(self.definition, self.columns(table)),
            *(
                f"CONSTRAINT {table.name}_{name}_check CHECK ({condition.format_map(exact)})"
                for name, condition in _CHECKS.get(table.name, {}).items()
            ),
            *(() if self.keys_after_rows else _keys(table).values()),
        ]
        return [
            f"CREATE TABLE {table.name} (\n  " + ",\n  ".join(parts) + "\n)",
            *self._comments(table),
        ]

    def finish(self, table: Table) -> dict[str, str]:
        """The keys and indexes that follow the first rows, by name."""
        keys = _keys(table) if self.keys_after_rows else {}
        # Without these indexes, deleting a customer would read every fact.
        indexed = {f"retail_etl_{table.name}_{column}": column for column in table.references}
        return {name: f"ALTER TABLE {table.name} ADD {key}" for name, key in keys.items()} | {
            name: f"CREATE INDEX {name} ON {table.name} ({quoted(column)})"
            for name, column in indexed.items()
        }

    def script(self, state: Snapshot) -> str:
        steps = [
            [*self.create(table), *self.finish(table).values()]
            for table in (*tables(state.record.extras), *views.COST_TABLES, PUBLISHED)
        ]
        steps += [
            [f"CREATE VIEW {name} AS {views.definition(name, state)}"] for name in views.NAMES
        ]
        return "\n".join(
            "".join(f"{statement};\n" for statement in statements) for statements in steps
        )

    def _comments(self, table: Table) -> list[str]:
        meanings = {f"TABLE {table.name}": f"One row is {table.grain}"} | {
            f"COLUMN {table.name}.{quoted(column.name)}": column.meaning for column in table.columns
        }
        literals = {what: meaning.replace("'", "''") for what, meaning in meanings.items()}
        return [
            f"COMMENT ON {what} IS '{text}'" for what, text in literals.items() if self.has_comments
        ]


def _keys(table: Table) -> dict[str, str]:
    keys = {key_name(table.name): f"PRIMARY KEY ({quoted(*table.key)})"} | {
        f"{table.name}_{column}_fkey": f"FOREIGN KEY ({quoted(column)}) REFERENCES {parent} ({quoted(its)})"
        for column, (parent, its) in table.references.items()
    }
    return {name: f"CONSTRAINT {name} {key}" for name, key in keys.items()}


POSTGRESQL = Dialect(
    _TYPES | {"timestamp": "TIMESTAMPTZ"},
    "",
    keys_after_rows=True,
    has_comments=True,
    differs="IS DISTINCT FROM",
)
SQLITE = Dialect(
    _TYPES | {"timestamp": "TIMESTAMP"},
    "_micros",
    keys_after_rows=False,
    has_comments=False,
    differs="IS NOT",
)
