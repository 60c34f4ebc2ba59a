"""Rejects with their cells, to be fixed without a spreadsheet."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

import polars as pl

from retail_etl.api.after import follow_up
from retail_etl.api.history import on_existing
from retail_etl.api.loading import given_settings
from retail_etl.api.queries import choose_rejects, open_warehouse
from retail_etl.api.reading import on_the_newest_state
from retail_etl.commands import replay as replaying
from retail_etl.commands.row_questions import remedies
from retail_etl.contract.files import ContractSource
from retail_etl.contract.given import Settings
from retail_etl.execution.commit import as_if_migrated
from retail_etl.execution.job import start_job
from retail_etl.model.errors import UsageError
from retail_etl.model.previews import Decided, OpenReject, Waiting
from retail_etl.model.results import RunResult
from retail_etl.model.tables import REJECTS
from retail_etl.readers.sheet import EXTRA_CELLS
from retail_etl.reports import decisions, waiting_rows
from retail_etl.reports.rejects import as_csv, original_rows
from retail_etl.sources.inputs import Input
from retail_etl.star.rejects import REJECT_ID
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location

__all__ = ["decided", "fix", "open_rejects", "remedies", "waiting"]

Cells = Mapping[str, Mapping[str, str | None]]


@on_the_newest_state
def open_rejects(
    *,
    warehouse: Location = None,
    run_id: str | None = None,
    reason: str | None = None,
    search: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> list[OpenReject]:
    """The open rejects that match: the newest file first, and each file from its top."""
    state = open_warehouse(warehouse)
    matching = waiting_rows.newest_first(state, choose_rejects(state, run_id, reason, (), search))
    return waiting_rows.described(state, matching.slice(offset, limit).collect())


@on_the_newest_state
def waiting(
    *,
    warehouse: Location = None,
    run_id: str | None = None,
    reason: str | None = None,
    search: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Waiting:
    """As `open_rejects`, but an order in conflict is one case, and has the stored order beside it."""
    state = open_warehouse(warehouse)
    chosen = choose_rejects(state, run_id, reason, (), search)
    return waiting_rows.cases(state, chosen, offset, limit)


@on_the_newest_state
def decided(
    how: Literal["fixed", "dismissed"],
    *,
    warehouse: Location = None,
    search: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Decided:
    """Some of the decisions in force, newest first, with one for each order that was settled."""
    state = open_warehouse(warehouse)
    with start_job(state.store) as job:
        return decisions.page(as_if_migrated(job, state), how, search, offset, limit)


def fix(
    cells: Cells,
    *,
    warehouse: Location = None,
    contract: ContractSource = None,
    run_id: str | None = None,
    reason: str | None = None,
    reject_ids: Sequence[str] = (),
    search: str | None = None,
    dry_run: bool = False,
    if_version: int | None = None,
    dashboard: bool = True,
    **settings: Unpack[Settings],
) -> RunResult:
    """Replay rejects with some of their cells changed.

    With `run_id`, `reason`, `reject_ids` or `search`, the rejects that match are replayed in the
    same run, and the settings are for them alone.

    Example:
        >>> typed = {"R1-5": {"Amount": "12.50"}}
        >>> retail_etl.fix(typed, reason="negative_amount", negatives="returns").message
        'Resolved 3 of 3 rejects.'
    """
    given = given_settings(contract, settings)
    with on_existing(warehouse, dry_run=dry_run, if_version=if_version) as (job, state):
        # As text and not as a frame, whose 1.200 could only be one and a fifth.
        (path := job.workdir / "fixes.csv").write_bytes(as_csv(_edited_rows(state, cells)))
        request = replaying.Request(
            choose_rejects(state, run_id, reason, reject_ids, search),
            given,
            Input(path.name, path),
            literal=True,
            is_beside=any((run_id, reason, reject_ids, search)),
        )
        result = replaying.replay(job, request)
    return follow_up(job.store.root, result, dashboard=dashboard, publish=given.get("publish", ()))


def _edited_rows(state: Snapshot, cells: Cells) -> pl.DataFrame:
    named = state.scan(REJECTS).filter(pl.col("reject_id").is_in(list(cells)))
    rejects = named.drop_nulls("raw").collect()
    if lacking := cells.keys() - set(rejects["reject_id"]):
        raise UsageError(
            f"There is no reject {min(lacking)!r} whose cells were kept. See the open rejects."
        )
    edited = [
        _edit(reject_id, raw, cells[reject_id])
        for reject_id, raw in rejects.select("reject_id", "raw").rows()
    ]
    fixes = original_rows(rejects.with_columns(raw=pl.Series(edited, dtype=pl.String)))
    # The rest would describe the edited row.
    return fixes.with_columns(pl.col(REJECT_ID).str.split("~").list.first())


def _edit(reject_id: str, raw: str, changes: Mapping[str, str | None]) -> str:
    cells = json.loads(raw)
    if unknown := changes.keys() - cells.keys() - {EXTRA_CELLS}:
        raise UsageError(
            f"Reject {reject_id} has no column {min(unknown)!r}. Use the names of its own cells."
        )
    return json.dumps(cells | dict(changes))
