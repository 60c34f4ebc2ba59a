"""Recompute from the stored files everything that the records and the ledger claim."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

import polars as pl

from retail_etl.commands import sweeping
from retail_etl.execution import reconcile, refusal_reports
from retail_etl.execution.balances import differing_sides, stored_counts
from retail_etl.execution.engine import Engine
from retail_etl.model.columns import ROW
from retail_etl.model.errors import RetailEtlError
from retail_etl.model.results import Balance, Check, Rows, Verification
from retail_etl.model.tables import (
    FACT_HISTORY,
    FACTS,
    FILES,
    HELD,
    PUBLIC_TABLES,
    REJECTS,
    TABLES,
    Table,
)
from retail_etl.model.wording import plural
from retail_etl.storage import delta, ledger, pages, record, versions
from retail_etl.storage.ledger import Reading
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import MissingFileError

_FAULTS_SHOWN = 5

c = pl.col


def verify(state: Snapshot, engine: Engine) -> Verification:
    facts = state.files(FACTS)
    checks: dict[str, tuple[str, Callable[[], Iterator[str]]]] = {
        "files": (
            "every file has its recorded checksum, rows and sum",
            lambda: _files(state, engine),
        ),
        "counts and money": (
            "read = accepted + rejected, for each file and currency",
            lambda: _balances(state),
        ),
        "unique keys": (
            "no key occurs twice",
            lambda: _repeated_keys(state),
        ),
        "key coverage": (
            "every fact finds its dimensions",
            lambda: reconcile.dangling_keys(state, facts, engine),
        ),
        "readings in force": (
            "no fact comes from an undone or refused file",
            lambda: _out_of_force(state),
        ),
        "archives": ("every kept input has its recorded checksum", lambda: _archives(state)),
        "earlier versions": (
            "every commit record is there, and every file that `--as-of` reads",
            lambda: (f"{key} is damaged or lost" for _, key in versions.damaged(state)),
        ),
        "reports": (
            "the pages and the refusals' reports are as they were written",
            lambda: _reports(state),
        ),
        "forgotten": ("every `forget` has deleted its old files", lambda: _unfinished(state)),
        "Delta logs": ("other tools see the same files and columns", lambda: _delta_logs(state)),
    }
    verification = Verification(checks=[_check(name, *check) for name, check in checks.items()])
    if verification.ok:
        verification.next_steps = ledger.advice_to_rebuild(state.read(FILES))
    else:
        verification.next_steps = [
            "`retail-etl rebuild` makes the tables again from the archives, settings and decisions. "
            "If an archive is damaged too, give it the original: `retail-etl rebuild FILE`."
        ]
    return verification


def _check(name: str, claim: str, find_faults: Callable[[], Iterator[str]]) -> Check:
    try:
        faults = list(find_faults())
    except RetailEtlError as error:
        faults = [str(error)]
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        faults = ["a file cannot be read"]
    more = f"; and {len(faults) - _FAULTS_SHOWN:,} more" if len(faults) > _FAULTS_SHOWN else ""
    return Check(name=name, ok=not faults, detail="; ".join(faults[:_FAULTS_SHOWN]) + more or claim)


def _repeated_keys(state: Snapshot) -> Iterator[str]:
    """Most facts' keys are checked file by file, which needs less memory."""
    keyed = [table for table in TABLES.values() if table.key and table is not FACTS]
    yield from reconcile.repeated_keys(state, keyed)
    yield from reconcile.keys_shared_by_indexes(state, set(state.files(FACTS)))


def _inspect(state: Snapshot, inspected: frozenset[str], item: tuple[Table, DataFile]) -> list[str]:
    try:
        found = reconcile.inspect(state, inspected, item)
    except RetailEtlError as error:
        return [str(error)]
    if item[1].spare and not state.is_intact(item[1].spare, item[1]):
        found.faults.append(f"{item[1].spare} is damaged or lost")
    return found.faults + [f"{item[1].key} does not have its recorded sum"] * (
        found.amount != Decimal(item[1].amount or 0)
    )


def _files(state: Snapshot, engine: Engine) -> Iterator[str]:
    files = [(table, file) for table in TABLES.values() for file in state.files(table)]
    for faults in engine.map(
        partial(_inspect, state, frozenset(file.key for _, file in files)), files
    ):
        yield from faults


def _balances(state: Snapshot) -> Iterator[str]:
    lines, rejects = stored_counts(state)
    for row in state.read(FILES).iter_rows(named=True):
        reading = Reading.from_row(row)
        name = f"file {reading.file_id} ({reading.name})"
        sides: list[Rows | Balance] = [reading.rows, *reading.money]
        if any(one.read != one.accepted + one.rejected for one in sides):
            yield f"{name} does not balance in the ledger"
        for side in differing_sides(reading, lines, rejects):
            yield f"the stored {side} rows of {name} differ from the ledger"
    for file_id in {*lines, *rejects} - set(state.read(FILES, columns=["file_id"]).to_series()):
        yield f"rows name file {file_id}, which the ledger lacks"
    waiting = state.scan(REJECTS).filter(c("state") != "resolved")
    unlisted = state.scan(HELD).join(waiting, on=ROW, how="anti").select(pl.len()).collect().item()
    if unlisted:
        yield f"{plural(unlisted, 'held line')} not among the rejects"


def _out_of_force(state: Snapshot) -> Iterator[str]:
    in_force = state.scan(FILES).filter("in_force").select("file_id")
    for table in (FACTS, FACT_HISTORY):
        strays = (
            state.scan(table).select("file_id").unique().join(in_force, on="file_id", how="anti")
        )
        for file_id in strays.collect(engine="streaming").to_series():
            yield f"{table.name} has lines of file {file_id}, which is not in force"


def _archives(state: Snapshot) -> Iterator[str]:
    for key, recorded in (
        state.read(FILES, columns=["archive", "archive_sha256"]).drop_nulls().unique().iter_rows()
    ):
        try:
            if state.store.checksum(key) != recorded:
                yield f"{key} does not match its checksum"
        except MissingFileError:
            yield f"{key} is missing"


def _reports(state: Snapshot) -> Iterator[str]:
    keys = [*pages.damaged(state.store), *(key for key, _ in refusal_reports.differing(state))]
    return (f"{key} is damaged or lost" for key in keys)


def _unfinished(state: Snapshot) -> Iterator[str]:
    for sweep in sweeping.pending(state.store):
        if sweep.command == "forget":
            yield f"run {sweep.fence.record.run_id} was cut short, and its old files cannot be deleted"


def _delta_logs(state: Snapshot) -> Iterator[str]:
    delta.sync_logs(state.store, state.record)
    for table in PUBLIC_TABLES:
        is_there = table.name in state.record.tables  # an earlier format has fewer tables
        if (
            is_there
            and (log := delta.read_log(state.store, table)).version
            > record.newest(state.store).version
        ):
            yield f"the log of {table.name} is ahead of the commit records, so the last are lost"
        elif is_there and log.differs_from(state.record, table):
            yield f"the log of {table.name} lists other files or columns than the commit record"
