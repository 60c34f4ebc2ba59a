"""Looking at a warehouse. Each call sees one whole state, and takes no lock."""

import datetime as dt
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from retail_etl.api.finishing import finish_what_was_cut_short
from retail_etl.api.reading import on_the_newest_state
from retail_etl.execution.commit import as_if_migrated, sync_delta_logs
from retail_etl.execution.engine import Threads
from retail_etl.execution.job import start_job
from retail_etl.model.errors import StorageError
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.results import Decision, RejectSummary, RunResult, Trace, Verification
from retail_etl.model.run_lines import Overview, RunLine
from retail_etl.reports import decisions as decision_reports
from retail_etl.reports import query as querying
from retail_etl.reports import rejects as reject_reports
from retail_etl.reports import runs as run_reports
from retail_etl.reports import saving
from retail_etl.reports import trace as tracing
from retail_etl.storage import record
from retail_etl.storage.ledger import find_run, runs_with_files
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store

c = pl.col


def open_warehouse(warehouse: Location) -> Snapshot:
    """The newest state. What a crash has left undone is finished first, where the storage allows."""
    state = Snapshot.newest(Store(warehouse))
    with suppress(StorageError):
        sync_delta_logs(state.store, state.record)
    finish_what_was_cut_short(state.store, state.record)
    return state


def choose_rejects(
    state: Snapshot,
    run_id: str | None,
    reason: str | None,
    reject_ids: Sequence[str],
    search: str | None = None,
) -> pl.Expr:
    return pl.all_horizontal(
        reject_reports.mentioning(state, search) if search else True,
        c("reject_id").is_in(reject_ids) if reject_ids else c("reject_id").is_not_null(),
        c("run_id") == find_run(state, run_id).run_id if run_id else True,
        c("reasons").str.split(SEPARATOR).list.contains(reason) if reason else True,
    )


def state_as_of(warehouse: Location, as_of: str | dt.date | None) -> Snapshot:
    state = open_warehouse(warehouse)
    return querying.as_of(state, as_of) if as_of else state


@on_the_newest_state
def sql(
    query: str | os.PathLike[str],
    *,
    warehouse: Location = None,
    as_of: str | dt.date | None = None,
    output: str | os.PathLike[str] | None = None,
) -> pl.DataFrame:
    """Run SQL, a .sql file or a shipped query.

    Args:
        as_of: A run or a day: query the tables as they were then.
        output: Also save the rows to this new .csv, .xlsx or .parquet file.
    """
    rows = querying.run(state_as_of(warehouse, as_of), os.fspath(query))
    if output:
        saving.save_new(saving.as_file(rows, output), output)
    return rows


@on_the_newest_state
def runs(*, warehouse: Location = None) -> pl.DataFrame:
    """The ledger, oldest run first, with the names of each run's files."""
    return runs_with_files(open_warehouse(warehouse)).sort("version").collect()


@on_the_newest_state
def run_lines(
    *, warehouse: Location = None, run_id: str | None = None, limit: int = 100, offset: int = 0
) -> list[RunLine]:
    """The ledger, newest run first, with each run's sources, its effect, and whether it still counts."""
    chosen = c("run_id") == run_id if run_id else pl.lit(True)
    return run_reports.newest(open_warehouse(warehouse), chosen, offset, limit)


@on_the_newest_state
def overview(*, warehouse: Location = None) -> Overview:
    return run_reports.overview(open_warehouse(warehouse))


@on_the_newest_state
def run(run_id: str, *, warehouse: Location = None) -> RunResult:
    """One run's report, as the run gave it."""
    return find_run(open_warehouse(warehouse), run_id).result()


@on_the_newest_state
def rejects(
    *,
    warehouse: Location = None,
    export: str | os.PathLike[str] | None = None,
    run_id: str | None = None,
    reason: str | None = None,
    reject_ids: Sequence[str] = (),
    search: str | None = None,
) -> RejectSummary:
    """Summarise the rejects that match.

    Args:
        export: Also write the open ones to this new .csv or .xlsx file.
        search: Only those with this text in their order number, their cells or their file's name.
    """
    state = open_warehouse(warehouse)
    chosen = choose_rejects(state, run_id, reason, reject_ids, search)
    summary = reject_reports.summarise(state, chosen)
    if export:
        reject_reports.export(state, chosen, Path(export))
        summary.exported_to = os.fspath(export)
    return summary


@on_the_newest_state
def decisions(
    *, warehouse: Location = None, run_id: str | None = None, undone: bool = False
) -> list[Decision]:
    """The fixes, dismissals, settled conflicts and forgets that are in force, oldest first.

    Args:
        run_id: Only those of this run.
        undone: Also those that were undone.

    Example:
        >>> for decision in retail_etl.decisions():
        ...     print(decision.id, decision.kind, decision.order_id, decision.cells)
        D1 fix 1002 {'Price': '500'}
    """
    state = open_warehouse(warehouse)
    chosen = pl.lit(True) if undone else c("undone_by").is_null()
    if run_id:
        chosen &= c("run_id") == find_run(state, run_id).run_id
    with start_job(state.store) as job:
        return decision_reports.listed(as_if_migrated(job, state), chosen)


def version(warehouse: Location = None) -> int:
    """Each run raises it. It is 0 while nothing was ever loaded."""
    return record.newest(Store(warehouse)).version


def is_empty(warehouse: Location = None) -> bool:
    return not version(warehouse)


@on_the_newest_state
def trace(order_id: str, *, warehouse: Location = None) -> Trace:
    """Every version of an order, with its run, file, checksum, line and original text."""
    state = open_warehouse(warehouse)
    with start_job(state.store) as job:
        return tracing.trace(state, order_id, job.workdir)


def verify(*, warehouse: Location = None) -> Verification:
    """Recompute counts, sums, keys and checksums from the stored files."""
    from retail_etl.commands import verify as verifying  # imports deltalake

    while True:
        state = open_warehouse(warehouse)
        verification = verifying.verify(state, Threads())
        # Another run may have taken files from under this one.
        if verification.ok or version(warehouse) == state.record.version:
            return verification
