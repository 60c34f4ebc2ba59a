"""The HTTP API. The pages call it too."""

import datetime as dt
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response

from retail_etl.api import fixing, history, loading, queries
from retail_etl.api.hosting import temporary_folder
from retail_etl.model.errors import UsageError
from retail_etl.model.limits import MIB
from retail_etl.model.results import Decision, Money, RejectSummary, Result, RunResult, Status
from retail_etl.web.context import Context, ServerContext
from retail_etl.web.parameters import (
    Chosen,
    Fixes,
    HowToRead,
    Matching,
    MatchingPaged,
    Name,
    Paged,
    Retry,
    RunId,
    Trial,
)
from retail_etl.web.responses import outcome

router = APIRouter()

_RUN: dict[str, Any] = {
    "response_model": RunResult,
    "responses": {
        422: {
            "model": RunResult,
            "description": "Refused. `question` may say what would settle it.",
        }
    },
}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_UPLOAD: dict[str, Any] = _RUN | {"openapi_extra": {"requestBody": {"content": _FILE}}}
_EXPORTS = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class RunEntry(Result):
    """A line of the ledger."""

    run_id: str
    started_at: dt.datetime
    command: str
    status: Status
    undone_by: str | None
    files: list[str] | None
    rows_read: int
    rows_accepted: int
    rows_rejected: int
    amount_accepted: Money | None


def newest_runs(context: ServerContext, limit: int, offset: int) -> list[RunEntry]:
    if context.is_empty():
        return []
    return [
        RunEntry(**run)
        for run in queries.runs(warehouse=context.warehouse)
        .reverse()
        .slice(offset, limit)
        .to_dicts()
    ]


def reject_summary(context: ServerContext, **matching: Any) -> RejectSummary:
    return (
        RejectSummary(states={}, reasons=[])
        if context.is_empty()
        else queries.rejects(warehouse=context.warehouse, **matching)
    )


def open_rejects(context: ServerContext, **matching: Any) -> list[fixing.OpenReject]:
    return (
        [] if context.is_empty() else fixing.open_rejects(warehouse=context.warehouse, **matching)
    )


@router.put("/files/{name}", **_UPLOAD)
async def load(
    name: Name, given: Annotated[HowToRead, Query()], request: Request, context: Context
) -> Response:
    """Load the body as one export. Sending the same bytes again changes nothing, so a retry is safe."""
    async with context.received(request, name) as file:
        return outcome(
            request,
            await context.in_turn(loading.load, file, contract=context.contract, **given.options()),
        )


@router.get("/runs")
def runs(given: Annotated[Paged, Query()], context: Context) -> list[RunEntry]:
    """The ledger, newest run first."""
    return newest_runs(context, given.limit, given.offset)


@router.get("/runs/{run_id}")
def run(run_id: RunId, context: Context) -> RunResult:
    """One run's report."""
    try:
        return queries.run(run_id, warehouse=context.warehouse)
    except UsageError as error:
        raise HTTPException(404, str(error)) from None


@router.post("/runs/{run_id}/undo", **_RUN)
async def undo(
    run_id: RunId, given: Annotated[Trial, Query()], request: Request, context: Context
) -> Response:
    """Take a load, replay, dismissal or rebuild out of force, or one decision such as `D12`."""
    return outcome(
        request, await context.in_turn_and_publish(history.undo, run_id, **given.options())
    )


@router.get("/decisions")
def decisions(given: Annotated[Paged, Query()], context: Context) -> list[Decision]:
    """The fixes, dismissals and settled conflicts in force, newest first, with their cells."""
    found = [] if context.is_empty() else queries.decisions(warehouse=context.warehouse)
    return found[::-1][given.offset : given.offset + given.limit]


@router.get("/rejects")
def rejects(given: Annotated[Matching, Query()], context: Context) -> RejectSummary:
    """Rejects by state, and the open ones by reason, without cell values."""
    return reject_summary(context, **given.options())


@router.get("/rejects/rows")
def reject_rows(
    given: Annotated[MatchingPaged, Query()], context: Context
) -> list[fixing.OpenReject]:
    """The open rejects with their cells, newest file first."""
    return open_rejects(context, **given.options())


@router.patch("/rejects/rows", max_body_size=16 * MIB, **_RUN)
async def fix(
    cells: Fixes,
    given: Annotated[HowToRead, Query()],
    request: Request,
    context: Context,
) -> Response:
    """Replay rejects with changed cells, given by reject id and column. A row that is still bad stays open."""
    return outcome(
        request,
        await context.in_turn(
            fixing.fix, cells, contract=context.replay_contract, **given.options()
        ),
    )


@router.get(
    "/rejects/export.{kind}",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _EXPORTS.values()}}},
)
def export(
    kind: Literal["csv", "xlsx"], given: Annotated[Matching, Query()], context: Context
) -> Response:
    """The open rejects as a file to fix in a spreadsheet."""
    with temporary_folder(context.warehouse) as folder:
        path = folder / f"rejects.{kind}"
        queries.rejects(warehouse=context.warehouse, export=path, **given.options())
        download = {"Content-Disposition": f'attachment; filename="{path.name}"'}
        return Response(path.read_bytes(), media_type=_EXPORTS[kind], headers=download)


@router.put("/rejects/fixes/{name}", **_UPLOAD)
async def replay(
    name: Name, given: Annotated[HowToRead, Query()], request: Request, context: Context
) -> Response:
    """Replay the body, which is an edited export of rejects."""
    async with context.received(request, name) as file:
        return outcome(
            request,
            await context.in_turn(
                history.replay, file, contract=context.replay_contract, **given.options()
            ),
        )


@router.post("/rejects/retry", **_RUN)
async def retry(given: Annotated[Retry, Query()], request: Request, context: Context) -> Response:
    """Check the open rejects that match again, under these settings."""
    return outcome(
        request,
        await context.in_turn(history.replay, contract=context.replay_contract, **given.options()),
    )


@router.post("/rejects/dismiss", **_RUN)
async def dismiss(
    given: Annotated[Chosen, Query()], request: Request, context: Context
) -> Response:
    """Close the open rejects that match, or all of them, as not to be fixed."""
    return outcome(request, await context.in_turn_and_publish(history.dismiss, **given.options()))
