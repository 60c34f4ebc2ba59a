"""Changing what is stored. Each of these is a run in the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Unpack

import polars as pl

from retail_etl.api.after import follow_up
from retail_etl.api.finishing import finish, finish_what_was_cut_short
from retail_etl.api.loading import given_settings
from retail_etl.api.queries import choose_rejects
from retail_etl.commands import compact as compacting
from retail_etl.commands import dismiss as dismissing
from retail_etl.commands import forget as forgetting
from retail_etl.commands import rebuild as rebuilding
from retail_etl.commands import replay as replaying
from retail_etl.commands import undo as undoing
from retail_etl.contract.files import ContractSource, read_contract
from retail_etl.contract.given import Settings
from retail_etl.execution import refusal_reports
from retail_etl.execution.job import Job, start_job
from retail_etl.model.errors import UsageError
from retail_etl.model.results import RunResult
from retail_etl.model.wording import plural
from retail_etl.sources.inputs import Source, gather
from retail_etl.storage import pages, versions
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store


@contextmanager
def on_existing(
    warehouse: Location, *, dry_run: bool = False, if_version: int | None = None
) -> Iterator[tuple[Job, Snapshot]]:
    state = Snapshot.newest(Store(warehouse))
    finish_what_was_cut_short(state.store, state.record)
    with start_job(state.store) as job:
        job.dry_run, job.if_version = dry_run, if_version
        yield job, state


def replay(
    fixes: Source | None = None,
    *,
    warehouse: Location = None,
    contract: ContractSource = None,
    run_id: str | None = None,
    reason: str | None = None,
    reject_ids: Sequence[str] = (),
    search: str | None = None,
    literal: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
    dashboard: bool = True,
    **settings: Unpack[Settings],
) -> RunResult:
    """Take back an edited rejects export or, without one, retry the open rejects under the given settings.

    `literal` says that no spreadsheet saved the file, so that even `0042` to `42` is a fix.
    """
    given = given_settings(contract, settings)
    with on_existing(warehouse, dry_run=dry_run, if_version=if_version) as (job, state):
        files = [] if fixes is None else gather([fixes], job.workdir)[0]
        if len(files) > 1:
            raise UsageError("Replay one file at a time.")
        chosen = choose_rejects(state, run_id, reason, reject_ids, search)
        request = replaying.Request(chosen, given, files[0] if files else None, literal)
        result = replaying.replay(job, request)
    return follow_up(job.store.root, result, dashboard=dashboard, publish=given.get("publish", ()))


def dismiss(
    *,
    warehouse: Location = None,
    run_id: str | None = None,
    reason: str | None = None,
    reject_ids: Sequence[str] = (),
    search: str | None = None,
    but: Sequence[str] = (),
    dry_run: bool = False,
    if_version: int | None = None,
    dashboard: bool = True,
) -> RunResult:
    """Close the open rejects that match, or all of them, as not to be fixed. `but` names some to leave."""
    with on_existing(warehouse, dry_run=dry_run, if_version=if_version) as (job, state):
        chosen = choose_rejects(state, run_id, reason, reject_ids, search)
        result = dismissing.dismiss(job, chosen & ~pl.col("reject_id").is_in(list(but)))
    return follow_up(job.store.root, result, dashboard=dashboard)


def undo(
    run_id: str,
    *,
    warehouse: Location = None,
    dry_run: bool = False,
    if_version: int | None = None,
    dashboard: bool = True,
) -> RunResult:
    """Take a load, replay, dismissal or rebuild out of force, or one decision such as `D12`.

    What is left is what the other loads give without it, each under the settings that it had.
    """
    with on_existing(warehouse, dry_run=dry_run, if_version=if_version) as (job, _):
        result = undoing.undo(job, run_id)
    return follow_up(job.store.root, result, dashboard=dashboard)


def rebuild(
    *originals: Source,
    warehouse: Location = None,
    contract: ContractSource = None,
    dry_run: bool = False,
    dashboard: bool = True,
) -> RunResult:
    """Make the tables again from the archives, the settings and the decisions, as one run.

    Args:
        originals: Files that were loaded before, to stand in for archives that are lost.
        contract: Its `extra` columns are carried from every stored file that has them.

    Returns:
        In `files`, those that are read differently; in `revenue`, each month that moves; and in
        `not_read`, what has no archive and was kept as it is.

    Example:
        >>> retail_etl.rebuild(dry_run=True).message
        'Would rebuild the tables from 2 files. Each gives the same rows as before.'
    """
    given = read_contract(contract)
    with on_existing(warehouse, dry_run=dry_run) as (job, _):
        files = gather(originals, job.workdir)[0] if originals else []
        result = rebuilding.rebuild(job, files, given.get("extra", {}))
    if not dry_run:
        _repair_what_repeats_the_tables(Snapshot.newest(job.store), result)
    return follow_up(job.store.root, result, dashboard=dashboard, publish=given.get("publish", ()))


def _repair_what_repeats_the_tables(state: Snapshot, result: RunResult) -> None:
    from retail_etl.storage import delta  # slow to import

    versions.write_records_again(state)
    refusal_reports.write_again(state)
    state.store.delete(pages.damaged(state.store))
    if repaired := delta.repair_logs(state.store, state.record):
        result.warnings = [one for one in result.warnings if "Delta log" not in one]
        result.message += f" Wrote the Delta log of {', '.join(repaired)} again."


def forget(
    customer_id: str,
    *,
    warehouse: Location = None,
    contract: ContractSource = None,
    dry_run: bool = False,
    if_version: int | None = None,
) -> RunResult:
    """Remove a customer's details for good, and keep their orders. Unlike the command, this does not ask first.

    Args:
        customer_id: Or their email address, or their full name.
        contract: Its `publish` targets follow at once, as do those that earlier runs were given.

    Returns:
        In `erased`, how many rows of each table, and how many archived files, held the details.
    """
    targets = read_contract(contract).get("publish", ())
    with on_existing(warehouse, dry_run=dry_run, if_version=if_version) as (job, _):
        has_pages = bool(job.store.keys("dashboard"))
        result = forgetting.forget(job, customer_id)
    if dry_run:
        return result
    finish(job.store, result)
    follow_up(job.store.root, result, dashboard=has_pages, publish=targets)
    result.published = list(dict.fromkeys(result.published))
    result.next_steps.append(
        "Copies made with `publish` by hand keep these details until you publish to them again."
    )
    return result


def compact(
    *,
    warehouse: Location = None,
    keep_versions_days: int | None = None,
    keep_archives_days: int | None = None,
) -> RunResult:
    """Merge small files and delete unneeded ones. Old versions, archives and rejects go only if given a limit."""
    with on_existing(warehouse) as (job, _):
        result = compacting.compact(
            job, keep_versions_days=keep_versions_days, keep_archives_days=keep_archives_days
        )
    deleted = finish(job.store, result)
    result.message += f" Deleted {plural(deleted, 'file')} that no kept version needs."
    if job.store.bucket and keep_archives_days is not None:
        from retail_etl.aws.erasure import follow_compact

        follow_compact(job.store)
    return result
