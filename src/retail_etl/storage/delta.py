"""Delta Lake logs, so that other tools can read the tables. They follow the commit records and never lead.

This module needs no Polars: the two libraries do not fit into one Lambda package.
"""

import json
import time
from contextlib import suppress
from dataclasses import dataclass

from deltalake import CommitProperties, DeltaTable, Field, Schema, Transaction
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.schema import PrimitiveType
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from retail_etl.model.errors import StorageError
from retail_etl.model.tables import (
    PRECISION,
    PUBLIC_TABLES,
    RATE_PRECISION,
    RATE_SCALE,
    SCALE,
    Kind,
    Table,
)
from retail_etl.storage import record
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.store import Store

_APPLICATION = "retail-etl"
_ATTEMPTS = 50
_CONFIGURATION = {
    "delta.checkpointInterval": "10",
    "delta.logRetentionDuration": "interval 1 hours",
}
TYPES: dict[Kind, str] = {
    "text": "string",
    "integer": "long",
    "decimal": f"decimal({PRECISION},{SCALE})",
    "rate": f"decimal({RATE_PRECISION},{RATE_SCALE})",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
}


def sync_logs(store: Store, state: Record) -> None:
    """Bring every table's log up to the record. Safe to repeat, and to run beside other writers."""
    done = record.logs_synced_to(store)
    for table in PUBLIC_TABLES:
        if state.changed.get(table.name, 0) > done:
            _sync_log(store, state, table.with_extras(state.extras))
    if state.version > done:
        record.mark_logs_synced(store, state.version)


@dataclass(frozen=True)
class Logged:
    """What a table's log tells other tools."""

    version: int
    files: dict[str, int]  # their sizes
    columns: dict[str, str]  # their types

    def differs_from(self, state: Record, table: Table) -> bool:
        """A log that has gone on to a later commit is not held against this one."""
        files = {_name(file): file.bytes for file in state.tables[table.name]}
        kinds = {one.name: TYPES[one.kind] for one in table.with_extras(state.extras).columns}
        names = (name for name in state.columns.get(table.name, ()) if name in kinds)
        has_columns = all(self.columns.get(name) == kinds[name] for name in names)
        return self.version <= state.version and not (self.files == files and has_columns)


def read_log(store: Store, table: Table) -> Logged:
    try:
        return _contents(_open(store, table))
    except (DeltaError, OSError) as error:
        raise _failure(table, error) from error


def repair_logs(store: Store, state: Record) -> list[str]:
    """Write the logs that are damaged or wrong again, and return their tables' names."""
    repaired = []
    for table in PUBLIC_TABLES:
        with suppress(StorageError):
            _sync_log(store, state, table.with_extras(state.extras))
            if not read_log(store, table).differs_from(state, table):
                continue
        store.delete(store.keys(f"{table.folder}/_delta_log"))
        _sync_log(store, state, table.with_extras(state.extras))
        repaired.append(table.name)
    return repaired


def _name(file: DataFile) -> str:
    return file.key.rpartition("/")[2]


def _open(store: Store, table: Table) -> DeltaTable:
    return DeltaTable(_address(store, table), storage_options=store.options() or None)


def _address(store: Store, table: Table) -> str:
    return (store.folder / table.folder).as_uri() if store.folder else store.address(table.folder)


def _contents(log: DeltaTable) -> Logged:
    added = log.get_add_actions()
    return Logged(
        version=log.transaction_version(_APPLICATION) or 0,
        files=dict(zip(added["path"].to_pylist(), added["size_bytes"].to_pylist(), strict=True)),
        columns={field.name: str(field.type.type) for field in log.schema().fields},
    )


def _sync_log(store: Store, state: Record, table: Table) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            return _commit(store, state, table)
        except (DeltaError, OSError) as error:
            lost_a_race = isinstance(error, CommitFailedError) or "already exists" in str(error)
            if not lost_a_race or attempt == _ATTEMPTS:
                raise _failure(table, error) from error
    return None


def _commit(store: Store, state: Record, table: Table) -> None:
    wanted = {_name(file): file for file in state.tables[table.name]}
    fields = [Field(column.name, PrimitiveType(TYPES[column.kind])) for column in table.columns]
    # The library takes an older tag too, so the tag is compared here and no commit is retried behind our back.
    tag = CommitProperties(
        max_commit_retries=0, app_transactions=[Transaction(_APPLICATION, state.version)]
    )
    if store.folder:
        (store.folder / table.folder).mkdir(parents=True, exist_ok=True)
    try:
        log = _open(store, table)
    except TableNotFoundError:
        return create_table_with_add_actions(
            _address(store, table),
            Schema(fields),
            [_add(name, file) for name, file in wanted.items()],
            configuration=_CONFIGURATION,
            storage_options=store.options() or None,
            commit_properties=tag,
        )
    logged = _contents(log)
    if lacking := [field for field in fields if field.name not in logged.columns]:
        log.alter.add_columns(lacking, commit_properties=CommitProperties(max_commit_retries=0))
        logged = _contents(log)
    if logged.version < state.changed[table.name]:
        actions: list[AddAction | RemoveAction] = [
            _add(name, file) for name, file in wanted.items() if name not in logged.files
        ]
        actions += [
            RemoveAction(name, True, _now()) for name in logged.files.keys() - wanted.keys()
        ]
        log.create_write_transaction(actions, "append", log.schema(), commit_properties=tag)
    return None


def _add(name: str, file: DataFile) -> AddAction:
    # Statistics would copy cell values, names among them, into the log.
    return AddAction(name, file.bytes, {}, _now(), True, json.dumps({"numRecords": file.rows}))


def _now() -> int:
    return time.time_ns() // 1_000_000


def _failure(table: Table, error: Exception) -> StorageError:
    return StorageError(
        f"Cannot reach the Delta log of {table.name}: {str(error).splitlines()[0]}."
    )
