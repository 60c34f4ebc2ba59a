"""Reading a database again: an order is left out only if it is stored, and has not changed."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from retail_etl.assemble.extract import Roles
from retail_etl.assemble.tables import Table, as_key
from retail_etl.commands import settings
from retail_etl.contract.model import Contract
from retail_etl.execution.run import Run
from retail_etl.model.tables import FACTS
from retail_etl.sources.databases import Database, quoted

# Clocks and zones differ, and a transaction may commit long after it began.
_OVERLAP = dt.timedelta(days=2)
_ZONES = dt.timedelta(days=1)
_MOST_KEYS_IN_A_QUERY = 5_000
_PLAIN_KEY = r"^[\w#./ -]+$"

c = pl.col


@dataclass(frozen=True)
class _Stored:
    """The orders that earlier reads gave, and the day before which they hold every change."""

    orders: pl.DataFrame
    since: str


def only_what_changed(
    run: Run,
    database: Database,
    contract: Contract,
    queries: dict[str, str],
    tables: list[Table],
    roles: Roles,
) -> dict[str, str]:
    """Queries for all lines of the orders that are new or changed. The lists are read whole."""
    if not (stored := _stored(run, database.label, contract)):
        return {}

    def changed(table: Table, key: str) -> list[str]:
        column = table.mapping.columns.get("updated_at")
        rows = f"SELECT {quoted(key)} FROM ({queries[table.label]}) AS changed"
        return [f"{rows} WHERE {database.changed_since(column, stored.since)}"] if column else []

    narrowed = {}
    for lines in (one for one in tables if one not in (*roles.joined, *roles.listings)):
        sides = _sides(lines, roles)
        # Without a time on the orders, a cancellation would go unnoticed.
        if not (sides and changed(*sides[-1])):
            continue
        orders, number = sides[-1]
        lacking = _not_stored(database, queries[orders.label], orders, number, stored)
        if lacking.len() > _MOST_KEYS_IN_A_QUERY or not lacking.str.contains(_PLAIN_KEY).all():
            continue
        keys = " UNION ".join(query for side in sides for query in changed(*side))
        listed = ", ".join(f"'{key}'" for key in lacking) or "NULL"
        for table, key in sides:
            name = quoted(key)
            is_wanted = (
                f"{name} IN ({keys}) OR {name} IS NULL OR CAST({name} AS TEXT) IN ({listed})"
            )
            narrowed[table.label] = f"{queries[table.label]} WHERE {is_wanted}"
    return narrowed


def _stored(run: Run, label: str, contract: Contract) -> _Stored | None:
    """None unless a database of this name was read with these settings."""
    own = run.ledger.files.filter(
        "in_force", c("role").is_null(), c("replay_of").is_null(), name=label
    )
    if contract.all_rows or contract.query or own.is_empty():
        return None
    last = run.ledger.get(own["file_id"][-1])
    if not settings.reads_alike(contract.given(), last):
        return None
    file_ids = own.filter(source=last.source)["file_id"].to_list()
    files = [file for file in run.baseline.files(FACTS) if file.may_hold(file_ids)]
    facts = run.baseline.scan(FACTS, files).filter(c("file_id").is_in(file_ids))
    orders = facts.group_by("order_id").agg(c("updated_at").max()).collect()
    newest: dt.datetime | None = orders.select(c("updated_at").max()).item()
    if newest is None:
        return None
    # One time in the future must not hide all that changes until then.
    since = min(newest, last.read_at or newest) - _OVERLAP
    return _Stored(orders, since.date().isoformat())


def _sides(lines: Table, roles: Roles) -> list[tuple[Table, str]]:
    """The lines and then any orders, each with its column of order numbers."""
    joins = roles.joins.get(lines, [])
    if any(join.owner == "refund" for join, _ in joins):  # a refund leaves its order as it is
        return []
    for join, (orders, *_) in joins:
        if join.owner == "order":
            return [(lines, join.column), (orders, join.key)]
    number = lines.mapping.columns.get("order_id")
    return [(lines, number)] if number else []


def _not_stored(
    database: Database, query: str, orders: Table, key: str, stored: _Stored
) -> pl.Series:
    """The old orders that the warehouse lacks: imported, undone, or another shop's of this name."""
    column = orders.mapping.columns["updated_at"]
    old = f"{query} WHERE NOT {database.changed_since(column, stored.since)}"
    nothing = pl.DataFrame(schema=dict.fromkeys((key, column), pl.String))
    rows = pl.concat([nothing, *database.rows(old, [key, column])])
    day = c(column).str.head(10).str.to_date("%Y-%m-%d", strict=False)
    found = rows.select(key=key, order_id=as_key(rows[key]), day=day).drop_nulls("key")
    is_stored = (c("updated_at").dt.date() - c("day")).abs() <= _ZONES
    found = found.join(stored.orders, on="order_id", how="left")
    return found.filter(~is_stored.fill_null(False))["key"].unique().sort()
