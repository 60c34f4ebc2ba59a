"""What a load takes from a database: its related tables, as a zip of Parquet files that is then archived."""

import re
import uuid
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path

import polars as pl

from retail_etl.assemble.bundles import packed
from retail_etl.assemble.extract import Roles, roles_of
from retail_etl.assemble.links import Tables
from retail_etl.assemble.tables import Table
from retail_etl.commands import database_changes
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.model import Contract
from retail_etl.execution.run import Run
from retail_etl.model import limits
from retail_etl.model.columns import LINE
from retail_etl.model.errors import UsageError
from retail_etl.readers import sheet
from retail_etl.readers.sheet import FramePart, Sheet
from retail_etl.sources.databases import Database, open_sqlite, quoted
from retail_etl.sources.inputs import Input

# No figure needs these, and an archive must not hold them.
_SECRET = re.compile(r"(?i)passw|pwd|secret|token|api.?key|salt|card.?(number|no\b)|cvv|iban")


def of_database(run: Run, file: Input, contract: Contract) -> tuple[Input, list[str]]:
    """The extract, and words on the tables that are not in it."""
    with _opened(file) as database:
        queries = _queries(database, contract)
        tables = [_first_rows(database, name, query) for name, query in queries.items()]
        roles = roles_of(Tables(tables, contract, by_names_alone=True))
        is_told = contract.tables or contract.query
        wanted = tables if is_told else _wanted(tables, roles)
        left_out = [table for table in tables if table not in wanted]
        wanted = wanted or tables[:1]
        narrowed = database_changes.only_what_changed(
            run, database, contract, queries, wanted, roles
        )
        queries |= narrowed
        members = [
            (
                f"{table.label.replace('/', ' ')}.parquet",
                _saved(database, queries[table.label], table, run.job.workdir),
            )
            for table in wanted
        ]
        not_read = [
            f"{database.label} [{table.label}]: {roles.why_not_read(table)}" for table in left_out
        ]
        if narrowed:
            not_read.append(f"{database.label}: the stored orders that have not changed")
        return Input(database.label, packed(members, run.job.workdir)), not_read


def _opened(file: Input) -> AbstractContextManager[Database]:
    if not file.address:
        return open_sqlite(file.path, file.name)
    try:
        from retail_etl.sources.postgres import open_postgres
    except ImportError:
        raise UsageError(
            "PostgreSQL needs one more library: install retail-etl[postgres]."
        ) from None
    return open_postgres(file.address)


def _queries(database: Database, contract: Contract) -> dict[str, str]:
    if contract.query:
        return {"query": contract.query.strip().rstrip(";")}
    spelled = database.tables()
    if contract.tables:  # these may also be views
        spelled = {
            name: spelled.get(name) or ".".join(map(quoted, name.split(".")))
            for name in contract.tables
        }
    if not 0 < len(spelled) <= limits.TABLES:
        raise UsageError(
            f"{database.label} has {len(spelled):,} tables, and a load looks at 1 to "
            f"{limits.TABLES:,}. Name those of the orders with --tables."
        )
    return {name: f"SELECT * FROM {table}" for name, table in spelled.items()}


def _first_rows(database: Database, name: str, query: str) -> Table:
    columns = [one for one in database.columns(query) if not _SECRET.search(one)]
    if len(set(columns)) < len(columns):
        raise UsageError("The query gives two columns one name. Name each with AS.")
    first = f"SELECT * FROM ({query}\n) AS rows LIMIT {sheet.HEAD_ROWS}"
    parts = []
    for rows in database.rows(first, columns) if columns else ():
        rows.columns = sheet.cells(rows.width)
        shortened = rows.with_columns(pl.all().str.head(1000)).with_row_index(LINE, 1)
        parts.append(FramePart(sheet.tidy(shortened, len(columns))))
    return Table(Sheet("database", columns, parts, name, numbers="exact"), name)


def _is_wanted(table: Table, roles: Roles) -> bool:
    if table in (*roles.joins, *roles.joined, *roles.listings):
        return True
    has_figures = any(
        one.is_named("price", "amount", "total", "revenue") for one in table.sample.values()
    )
    return has_figures and table not in roles.unrelated and not table.is_named_otherwise


def _wanted(tables: list[Table], roles: Roles) -> list[Table]:
    """Where nothing else holds money, the payments are the sales."""
    wanted = [one for one in tables if _is_wanted(one, roles)]
    if all(one in roles.listings for one in wanted):
        dated = (one for one in tables if one.has_dates and one.mapping.has_value)
        wanted += [one for one in dated if "payment" in classes_in(one.title)]
    return wanted


def _saved(database: Database, query: str, table: Table, workdir: Path) -> Path:
    """Only one batch is ever in memory."""
    header, paths = table.sheet.header, []
    nothing = pl.DataFrame(schema=dict.fromkeys(header, pl.String))
    for rows in chain([nothing], database.rows(query, header)):
        paths.append(workdir / uuid.uuid4().hex)
        rows.write_ipc(paths[-1])
    pl.scan_ipc(paths, glob=False).sink_parquet(path := workdir / uuid.uuid4().hex)
    return path
