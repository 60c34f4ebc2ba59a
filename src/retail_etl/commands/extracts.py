"""What a load takes from a database: its related tables, as a zip of Parquet files that is then archived."""

import datetime as dt
import re
import uuid
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path

import polars as pl

from retail_etl.assemble.bundles import packed
from retail_etl.assemble.extract import Roles, roles_of, why_not_read
from retail_etl.assemble.links import Tables
from retail_etl.assemble.tables import Table
from retail_etl.commands import settings
from retail_etl.contract.model import Contract
from retail_etl.execution.run import Run
from retail_etl.model import limits
from retail_etl.model.columns import LINE
from retail_etl.model.errors import UsageError
from retail_etl.model.tables import FACTS
from retail_etl.readers import sheet
from retail_etl.readers.sheet import FramePart, Sheet
from retail_etl.sources.databases import Database, open_sqlite, quoted
from retail_etl.sources.inputs import Input

# No figure needs these, and an archive must not hold them.
_SECRET = re.compile(r"(?i)passw|pwd|secret|token|api.?key|salt|card.?(number|no\b)|cvv|iban")
# Clocks and zones differ, and a transaction may commit long after it began.
_OVERLAP = dt.timedelta(days=2)

c = pl.col


def of_database(run: Run, file: Input, contract: Contract) -> tuple[Input, list[str]]:
    """The extract, and words on the tables that are not in it."""
    with _opened(file) as database:
        queries = _queries(database, contract)
        tables = [_first_rows(database, name, query) for name, query in queries.items()]
        roles = roles_of(Tables(tables, contract, by_names_alone=True))
        left_out = (
            []
            if contract.tables or contract.query
            else [one for one in tables if not _is_wanted(one, roles)]
        )
        wanted = [table for table in tables if table not in left_out] or tables[:1]
        if not contract.query and (since := _read_up_to(run, database.label, contract)):
            queries |= _only_what_changed(database, queries, wanted, roles, since)
        members = [
            (
                f"{table.label.replace('/', ' ')}.parquet",
                _saved(database, queries[table.label], table, run.job.workdir),
            )
            for table in wanted
        ]
        not_read = [
            f"{database.label} [{table.label}]: {why_not_read(table)}" for table in left_out
        ]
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


def _read_up_to(run: Run, label: str, contract: Contract) -> dt.date | None:
    """The day before which the warehouse has every change, if it has read the database with these settings."""
    own = run.ledger.files.filter(
        "in_force", c("role").is_null(), c("replay_of").is_null(), name=label
    )
    if contract.all_rows or own.is_empty():
        return None
    last = run.ledger.get(own["file_id"][-1])
    if not settings.reads_alike(contract.given(), last):
        return None
    file_ids = own.filter(source=last.source)["file_id"].to_list()
    files = [file for file in run.baseline.files(FACTS) if file.may_hold(file_ids)]
    facts = run.baseline.scan(FACTS, files).filter(c("file_id").is_in(file_ids))
    newest: dt.datetime | None = facts.select(c("updated_at").max()).collect().item()
    # One time in the future must not hide all that changes until then.
    return (min(newest, last.read_at or newest) - _OVERLAP).date() if newest else None


def _only_what_changed(
    database: Database, queries: dict[str, str], tables: list[Table], roles: Roles, since: dt.date
) -> dict[str, str]:
    """Queries for all lines of the orders that have changed. The lists are read whole."""

    def changed(table: Table, key: str) -> list[str]:
        column = table.mapping.columns.get("updated_at")
        rows = f"SELECT {quoted(key)} FROM ({queries[table.label]}) AS changed"
        return (
            [f"{rows} WHERE {database.changed_since(column, since.isoformat())}"] if column else []
        )

    narrowed = {}
    for lines in (one for one in tables if one not in (*roles.joined, *roles.listings)):
        joins = (one for one in roles.joins.get(lines, []) if one[0].owner == "order")
        if found := next(joins, None):
            sides = [(lines, found[0].column), (found[1][0], found[0].key)]
        elif number := lines.mapping.columns.get("order_id"):
            sides = [(lines, number)]
        else:
            continue
        # Without a time on the orders, a cancellation would go unnoticed. So would a refund kept apart.
        if changed(*sides[-1]) and not any(
            join.owner == "refund" for join, _ in roles.joins.get(lines, [])
        ):
            keys = " UNION ".join(query for side in sides for query in changed(*side))
            for table, key in sides:
                is_changed = f"{quoted(key)} IN ({keys}) OR {quoted(key)} IS NULL"
                narrowed[table.label] = f"{queries[table.label]} WHERE {is_changed}"
    return narrowed


def _saved(database: Database, query: str, table: Table, workdir: Path) -> Path:
    """Only one batch is ever in memory."""
    header, paths = table.sheet.header, []
    nothing = pl.DataFrame(schema=dict.fromkeys(header, pl.String))
    for rows in chain([nothing], database.rows(query, header)):
        paths.append(workdir / uuid.uuid4().hex)
        rows.write_ipc(paths[-1])
    pl.scan_ipc(paths, glob=False).sink_parquet(path := workdir / uuid.uuid4().hex)
    return path
