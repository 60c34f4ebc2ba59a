"""SQL over one whole state of the warehouse."""

import re
from importlib.resources import files
from pathlib import Path

import polars as pl

from retail_etl.model.errors import UsageError, WarehouseError
from retail_etl.model.tables import PUBLIC_TABLES, TABLES
from retail_etl.storage import record
from retail_etl.storage.ledger import find_run
from retail_etl.storage.snapshot import Snapshot


def shipped() -> dict[str, str]:
    found = sorted(files(__package__).joinpath("queries").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".sql"): file.read_text("utf-8") for file in found}


def as_of(state: Snapshot, run_id: str) -> Snapshot:
    """The warehouse as that run left it."""
    version = find_run(state, run_id).version
    if version < state.record.oldest:
        raise UsageError(
            f"The state after run {run_id} is gone: a later `forget` or `compact` removed it."
        )
    return Snapshot(state.store, record.read(state.store, version))


def run(state: Snapshot, query: str) -> pl.DataFrame:
    """`query` is SQL, the path of a .sql file, or the name of a shipped query."""
    text = _text(query)
    if not re.match(
        r"(?is)(\s|\(|--[^\n]*|/\*.*?\*/)*+(select|with|values|from|table|show|describe|explain)\b",
        text,
    ):
        raise UsageError(
            f"`sql` only reads. Give a SELECT, a .sql file, or one of: {', '.join(shipped())}."
        )
    tables = {
        name: state.scan(table) for name, table in TABLES.items() if table.public or name in text
    }
    try:
        return pl.SQLContext(tables).execute(text).collect()
    except OSError as error:
        raise WarehouseError(f"A file cannot be read: {error}. Run `retail-etl verify`.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).split("\n\n")[0].strip().rstrip(".")
        if "parquet" in cause.lower():
            raise WarehouseError(
                f"A file cannot be read: {cause}. Run `retail-etl verify`."
            ) from None
        names = ", ".join(table.name for table in PUBLIC_TABLES)
        raise UsageError(f"The query failed: {cause}. The tables are {names}.") from None


def _text(query: str) -> str:
    name = query.removesuffix(".sql")
    if name == query or "\n" in query:
        return shipped().get(name.replace("_", "-"), query)
    try:
        return Path(query).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        if name in shipped():
            return shipped()[name]
        raise UsageError(
            f"Cannot read {query} as UTF-8 text. The shipped queries are {', '.join(shipped())}."
        ) from None
