"""Copying the tables to where other tools read them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast, get_args

from retail_etl.api.finishing import finish_what_was_cut_short
from retail_etl.api.reading import on_the_newest_state
from retail_etl.execution.job import start_job
from retail_etl.model.errors import RefusedError, RetailEtlError, UsageError
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store
from retail_etl.targets import database, files
from retail_etl.targets.changes import ForeignTargetError
from retail_etl.targets.ddl import POSTGRESQL, SQLITE, Dialect
from retail_etl.targets.files import Format
from retail_etl.targets.publication import Publication

# No message quotes a target that was not understood: it may be a mistyped address, with its password.
_KINDS = (
    "A target is postgresql://user@host/database, a file that ends in .sqlite, .sqlite3 or .db, or a folder or "
    "s3://bucket/prefix with --format jsonl, csv or parquet (in a contract: folder?format=csv)."
)
_NAMED = "internal/targets.json"
_NO_PATH = r"^(?!s3://[^/:@]+([/?]|$)).*://|^postgres(ql)?:|:[^/\\]*@|\bpassword\s*=|\x00"


def publish(
    target: str | os.PathLike[str],
    *,
    warehouse: Location = None,
    format: Format | None = None,
    replace: bool = False,
) -> Publication:
    """Bring a PostgreSQL database, a SQLite file or a folder of plain files level with the warehouse.

    `replace` sends every row again, even to a target that was published from another warehouse.
    """
    finish_what_was_cut_short(Store(warehouse))
    return publish_now(target, warehouse, format, replace=replace)


@on_the_newest_state
def publish_now(
    target: str | os.PathLike[str],
    warehouse: Location,
    format: Format | None = None,
    *,
    replace: bool = False,
) -> Publication:
    where, store = os.fspath(target).strip(), Store(warehouse)
    dialect = _dialect(where)
    if dialect and format:
        raise UsageError("--format is for a folder of plain files. Leave it out for a database.")
    Snapshot.newest(store)  # a mistyped warehouse must not leave an empty target behind
    if dialect is POSTGRESQL:
        try:
            from retail_etl.sources.postgres import Address
            from retail_etl.targets import postgres
        except ImportError:
            raise RefusedError(
                'PostgreSQL needs psycopg. In your clone, run: pip install ".[postgres]"'
            ) from None
        address = Address.parse(where)
        with _naming(address.label), postgres.connect(address) as server:
            return database.publish(store, server, replace=replace)
    if dialect is SQLITE:
        from retail_etl.targets import sqlite

        path = Path(os.path.expanduser(where)).absolute()
        with _naming(str(path)), sqlite.connect(path) as file:
            return database.publish(store, file, replace=replace)
    folder, form = _folder(where, format)
    with _naming(folder.root), start_job(store) as job:
        return files.publish(store, folder, form, job.workdir, replace=replace)


def note_named(store: Store, target: str) -> None:
    """Keep the address of a contract's target, without any password, so that `forget` can reach it."""
    where = target.strip()
    if _dialect(where) is POSTGRESQL:
        where = re.sub(
            r"(?<=[?&])(ssl)?password=[^&]*&?", "", re.sub(r"(//[^/@:]*):[^/]*@", r"\1@", where)
        )
    elif "://" not in where:
        where = os.path.abspath(os.path.expanduser(where))
    if where not in (named := named_by_contracts(store)):
        store.put(_NAMED, json.dumps({store.root: [*named, where]}).encode())


def named_by_contracts(store: Store) -> list[str]:
    """A copy of the warehouse has none, since they are the original's."""
    with suppress(ValueError):
        return list(json.loads(store.find(_NAMED) or b"{}").get(store.root, []))
    return []


def ddl(target: str | os.PathLike[str] = "postgresql://", *, warehouse: Location = None) -> str:
    """The SQL that creates the tables in this kind of database. It connects to nothing, and needs no warehouse."""
    if not (dialect := _dialect(os.fspath(target))):
        raise UsageError(
            "--ddl is for a database: name postgresql:// or a file such as shop.sqlite."
        )
    return dialect.script(Snapshot(store := Store(warehouse), record.newest(store)))


def _dialect(where: str) -> Dialect | None:
    if where.startswith(("postgresql://", "postgres://")):
        return POSTGRESQL
    if re.search(_NO_PATH, where, re.IGNORECASE):
        raise UsageError(_KINDS)
    return (
        SQLITE
        if "://" not in where and where.lower().endswith((".sqlite", ".sqlite3", ".db"))
        else None
    )


def _folder(where: str, given: Format | None) -> tuple[Store, Format]:
    place, _, named = where.partition("?format=")
    form = given or named
    if not place or form not in get_args(Format):
        raise UsageError(_KINDS)
    if Path(place).expanduser().is_file():
        raise UsageError(f"{place} is a file. Name a folder: each table gets a file in it.")
    return Store(place), cast(Format, form)


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except RetailEtlError as error:
        advice = " Choose another target, or overwrite this one with --replace." * isinstance(
            error, ForeignTargetError
        )
        raise type(error)(f"Cannot publish to {label}. {error}{advice}") from None
