"""From a command's work to a commit: reconciled, all or nothing, and again if another came first."""

import json
import platform
import random
import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from retail_etl import __version__
from retail_etl.execution import dimension_tables, effects, intake, refusal_reports
from retail_etl.execution.engine import Threads
from retail_etl.execution.job import Job, new_run_id, no_progress
from retail_etl.execution.reconcile import require_reconciled
from retail_etl.execution.run import Run
from retail_etl.model.errors import ChangedError, RetailEtlError, StorageError, WarehouseError
from retail_etl.model.results import RunResult, TableChange
from retail_etl.model.tables import DECISIONS, FILES, PUBLIC_TABLES, RUNS
from retail_etl.storage import ledger, record
from retail_etl.storage.record import FORMAT, Record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import DryRunStore, MissingFileError, Store
from retail_etl.storage.transaction import OutcomeUnknownError, OvertakenError

_PATIENCE_SECONDS = 1800
_MIGRATED = f"The warehouse now has format {FORMAT}, which earlier releases cannot open."

Work = Callable[[Run], RunResult]


def run_with_retry(job: Job, work: Work) -> RunResult:
    """Do the work on the newest state and commit it, again and again while others get there first.

    A warehouse of an earlier format is first migrated, in a commit of its own.
    """
    deadline, notes = time.monotonic() + _PATIENCE_SECONDS, []
    while time.monotonic() < deadline:
        base, started = record.newest(job.store), time.monotonic()
        if job.if_version not in (None, version := base.version):
            raise ChangedError(
                "The warehouse has changed since the preview, so nothing was saved. Preview it again."
            )
        store = _dry_run_store(job, job.store) if job.dry_run else job.store
        try:
            if base.format < FORMAT:
                migration = Run(replace(job, run_id=new_run_id()), store, base)
                base = _attempt(migration, _migrate)[1]
                notes = [] if job.dry_run else [_MIGRATED]
            result = _attempt(Run(job, store, base), work)[0]
        except OvertakenError:
            time.sleep(random.uniform(0, min(time.monotonic() - started, 5)))
        else:
            result.next_steps += notes
            result.based_on = version if job.dry_run else None
            return result
    raise StorageError(
        "Other runs kept committing first, so nothing was changed. Try again when they have finished."
    )


def dry_run_beside(run: Run) -> Run:
    """A run to try an answer in. It starts from the same state as this one, and is never committed."""
    job = replace(run.job, dry_run=True, is_trial=True, engine=Threads(), progress=no_progress)
    return Run(job, _dry_run_store(job, run.transaction.store), run.transaction.base)


def as_if_migrated(job: Job, state: Snapshot) -> Snapshot:
    """The state in this release's format, for reading only."""
    if state.record.format == FORMAT:
        return state
    trial = Run(job, _dry_run_store(job, state.store), state.record)
    _migrate(trial)
    return Snapshot(trial.transaction.store, trial.transaction.stage.record)


def _dry_run_store(job: Job, real: Store) -> Store:
    return DryRunStore(real, job.workdir / uuid.uuid4().hex)


def _migrate(run: Run) -> RunResult:
    from retail_etl.storage import migrations  # seldom needed

    migrations.upgrade(run.transaction)
    return RunResult(run_id=run.job.run_id, command="migrate", status="done", message=_MIGRATED)


def _attempt(run: Run, work: Work) -> tuple[RunResult, Record]:
    """The result and the new state. Raises `OvertakenError` if the work is to be done again."""
    job, transaction = run.job, run.transaction
    try:
        result = work(run)
        if result.command != "migrate":
            _complete(run, result)
        if job.dry_run:
            return result, transaction.stage.record
        committed = _commit(run, result)
    except OutcomeUnknownError:
        raise  # the files may be part of the warehouse by now
    except (OvertakenError, RetailEtlError, OSError, pl.exceptions.ComputeError) as error:
        with suppress(StorageError):
            transaction.abandon()
        # A compaction can take files from under a run. Then, too, the newer state is to be used.
        if isinstance(error, OvertakenError) or record.newest(job.store).version > _real_base(run):
            raise OvertakenError from error
        if isinstance(error, WarehouseError | MissingFileError | pl.exceptions.ComputeError):
            advice = "Nothing was published. `verify` finds damage, and `rebuild` repairs it."
            raise WarehouseError(f"{error} {advice}") from error
        raise
    _follow_up(run, committed, result)
    return result, committed


def _real_base(run: Run) -> int:
    """The version that the run started from. A dry run's migration was never committed."""
    base = run.transaction.base
    is_staged = run.job.dry_run and run.job.store.find(record.key(base.version)) is None
    return base.version - 1 if base.version and is_staged else base.version


def _complete(run: Run, result: RunResult) -> None:
    """Bring the derived tables up to date, and say in the result what the run changes."""
    intake.catch_up(run)
    dimension_tables.span_dates(run.transaction, run.baseline)
    before, after = Snapshot(run.job.store, run.transaction.base), run.transaction.stage
    result.dry_run = run.job.dry_run
    result.tables = {
        table.name: TableChange(
            before=before.rows(table),
            after=after.rows(table),
            rewritten=before.files(table) != after.files(table),
        )
        for table in PUBLIC_TABLES
        if table not in (RUNS, FILES, DECISIONS)
    }
    if result.command == "load" and result.status == "loaded" and not run.job.is_trial:
        result.effect = effects.of_a_load(before, after, run.impact)
        result.revenue = effects.on_finished_months(before, after)
    if result.command in ("replay", "dismiss", "undo", "rebuild"):
        result.revenue = effects.by_month(run.baseline, after)
    if result.command in ("replay", "dismiss", "undo") and result.dry_run:
        result.effect = effects.of_a_decision(run.baseline, after)
        result.open_rejects = effects.on_open_rejects(run.baseline, after)
    if result.command != "rebuild":
        result.next_steps += ledger.advice_to_rebuild(run.ledger.files)


def _commit(run: Run, result: RunResult) -> Record:
    transaction, mentions = run.transaction, run.forgotten.mentions
    run.ledger.write(mentions)
    run.decisions.write()
    entry = pl.DataFrame([_entry(run, result)], schema=RUNS.polars_schema())
    transaction.append(RUNS, mentions.scrubbed_rows(entry))
    if result.status == "refused":
        key = refusal_reports.key_for(transaction.attempt)
        transaction.attachments.add(key)
        transaction.store.put(key, _gate_report(run, result))
    transaction.absorb_small_files()
    with ThreadPoolExecutor(1) as background:
        syncing = background.submit(transaction.sync)  # the disk works while the processors check
        # A migration changes no key, and must get past damage so that `rebuild` can repair it.
        checks = {"adds_only": run.adds_only, "with_keys": result.command != "migrate"}
        require_reconciled(transaction, run.expected, run.job.engine, **checks)
        syncing.result()
    return transaction.commit()


def _entry(run: Run, result: RunResult) -> dict[str, Any]:
    plans = (reading.plan for reading in run.ledger.added if reading.plan)
    libraries = {name: sys.modules[name].__version__ for name in ("polars", "obstore", "pydantic")}
    return ledger.counts(result.rows, result.money) | {
        "run_id": result.run_id,
        "version": run.transaction.version,
        "started_at": run.job.started_at,
        "command": result.command,
        "status": result.status,
        "undone_by": None,
        "code_version": __version__,
        "libraries": json.dumps({"python": platform.python_version(), **libraries}),
        "contract": next((json.dumps(json.loads(plan)["contract"]) for plan in plans), None),
        "warnings": "\n".join(result.warnings) or None,
        "report": result.model_dump_json(),
    }


def _gate_report(run: Run, result: RunResult) -> bytes:
    return run.forgotten.mentions.scrubbed_text(refusal_reports.encoded(result).decode()).encode()


def _follow_up(run: Run, committed: Record, result: RunResult) -> None:
    """The run stands whatever happens here."""
    job = run.job
    try:
        if result.status == "refused":
            job.store.put(refusal_reports.LATEST, _gate_report(run, result))
        if job.syncs_delta_logs:
            sync_delta_logs(job.store, committed)
    except StorageError as error:
        result.warnings.append(
            f"The run is committed, but other tools may not see it until the next command. {error}"
        )


def sync_delta_logs(store: Store, state: Record) -> None:
    if record.logs_synced_to(store) < state.version:
        from retail_etl.storage import delta  # slow to import, and seldom needed by a reader

        delta.sync_logs(store, state)
