"""SQL over one whole state of the warehouse."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import polars as pl

from retail_etl.execution.commit import as_if_migrated
from retail_etl.execution.job import start_job
from retail_etl.model.errors import UsageError, WarehouseError
from retail_etl.model.tables import PUBLIC_TABLES, RUNS, TABLES
from retail_etl.reports.month_end import views
from retail_etl.storage import record
from retail_etl.storage.ledger import find_run
from retail_etl.storage.snapshot import Snapshot

_COMMENT = r"(?s)--[^\n]*|/\*.*?\*/"
_A_VIEW = rf"(?i)(?:from|join|table|describe|,)[\s(\"`]*({'|'.join(views.NAMES)})\b"


def shipped() -> dict[str, str]:
    found = sorted(files(__package__).joinpath("queries").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".sql"): file.read_text("utf-8") for file in found}


def as_of(state: Snapshot, when: str | dt.date, *, at_its_start: bool = False) -> Snapshot:
    """The warehouse as a run left it, or as it was when a day ended, in UTC.

    `previous` is the run before the last.
    """
    if re.fullmatch(r"\d{4}-\d\d-\d\d", str(when)):
        day, started = _day(str(when)), pl.col("started_at").dt.date()
        earlier = state.scan(RUNS).filter(started < day if at_its_start else started <= day)
        version = earlier.select(pl.col("version").max()).collect().item()
    elif when == "previous":
        version = state.record.version - 1
    else:
        version = find_run(state, str(when)).version
    if not version:
        return Snapshot(state.store, record.Record())
    if version < state.record.oldest:
        raise UsageError(
            f"The state as of {when} is gone: a later `forget` or `compact` removed it."
        )
    return Snapshot(state.store, record.read(state.store, version))


def _day(typed: str) -> dt.date:
    try:
        return dt.date.fromisoformat(typed)
    except ValueError:
        raise UsageError(f"There is no day {typed}. Write year-month-day, as 2026-09-30.") from None


@contextmanager
def in_this_format(state: Snapshot) -> Iterator[Snapshot]:
    """The state with this release's columns, which every figure rests on."""
    if state.record.format == record.FORMAT:
        yield state
    else:
        with start_job(state.store) as job:
            yield as_if_migrated(job, state)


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
    if named := re.findall(_A_VIEW, f"{text} {re.sub(_COMMENT, ' ', text)}"):
        with in_this_format(state) as current:
            return _executed(current, text, {name.lower() for name in named})
    return _executed(state, text, set())


def _executed(state: Snapshot, text: str, wanted_views: set[str]) -> pl.DataFrame:
    # A table that it does not name is only listed, so its files need not be checked.
    tables = {
        name: state.scan(table, None if name in text.lower() else [])
        for name, table in TABLES.items()
        if table.public or name in text
    }
    try:
        tables |= {name: views.scan(state, name) for name in wanted_views}
        return pl.SQLContext(tables).execute(text).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).split("\n\n")[0].strip().rstrip(".")
        if "parquet" in cause.lower():
            raise WarehouseError(f"A file cannot be read: {cause}.") from None
        names = ", ".join([*views.NAMES, *(table.name for table in PUBLIC_TABLES)])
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
