"""The quarantine, and the ways out of it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from retail_etl.api import fixing, history, queries
from retail_etl.api.hosting import temporary_folder
from retail_etl.model.limits import MIB
from retail_etl.model.previews import OpenReject, Waiting
from retail_etl.model.results import RejectSummary
from retail_etl.web.context import Context
from retail_etl.web.parameters import (
    Dismissal,
    Fixes,
    HowToRead,
    Matching,
    MatchingPaged,
    Name,
    Retry,
)
from retail_etl.web.responses import DOWNLOAD, RUN, UPLOAD, download, outcome

router = APIRouter(prefix="/rejects")


@router.get("")
def rejects(given: Annotated[Matching, Query()], context: Context) -> RejectSummary:
    """Rejects by state, and the open ones by reason, without cell values."""
    if context.is_empty():
        return RejectSummary(states={}, reasons=[])
    return queries.rejects(warehouse=context.warehouse, **given.options())


@router.get("/rows")
def reject_rows(given: Annotated[MatchingPaged, Query()], context: Context) -> list[OpenReject]:
    """The open rejects with their cells, newest file first."""
    if context.is_empty():
        return []
    return fixing.open_rejects(warehouse=context.warehouse, **given.options())


@router.get("/cases")
def cases(given: Annotated[MatchingPaged, Query()], context: Context) -> Waiting:
    """The same, but an order in conflict is one case, and has the stored order beside it."""
    if context.is_empty():
        return Waiting(count=0, cases=[])
    return fixing.waiting(warehouse=context.warehouse, **given.options())


@router.patch("/rows", max_body_size=16 * MIB, **RUN)
async def fix(
    cells: Fixes, given: Annotated[Retry, Query()], request: Request, context: Context
) -> Response:
    """Replay rejects with changed cells, and in the same run any that the parameters choose."""
    options = given.options() | {"contract": context.replay_contract}
    return outcome(request, await context.in_turn(fixing.fix, cells, **options))


@router.get("/export.{kind}", **DOWNLOAD)
def export(
    kind: Literal["csv", "xlsx"], given: Annotated[Matching, Query()], context: Context
) -> Response:
    """The open rejects as a file to fix in a spreadsheet."""
    with temporary_folder(context.warehouse) as folder:
        path = folder / f"rejects.{kind}"
        queries.rejects(warehouse=context.warehouse, export=path, **given.options())
        return download(path)


@router.put("/fixes/{name}", **RUN, **UPLOAD)
async def replay(
    name: Name, given: Annotated[HowToRead, Query()], request: Request, context: Context
) -> Response:
    """Replay the body, which is an edited export of rejects."""
    async with context.received(request, name) as file:
        options = given.options() | {"contract": context.replay_contract}
        return outcome(request, await context.in_turn(history.replay, file, **options))


@router.post("/retry", **RUN)
async def retry(given: Annotated[Retry, Query()], request: Request, context: Context) -> Response:
    """Check the open rejects that match again, under these settings."""
    options = given.options() | {"contract": context.replay_contract}
    return outcome(request, await context.in_turn(history.replay, **options))


@router.post("/dismiss", **RUN)
async def dismiss(
    given: Annotated[Dismissal, Query()], request: Request, context: Context
) -> Response:
    """Close the open rejects that match, or all of them, as not to be fixed."""
    return outcome(request, await context.in_turn_and_publish(history.dismiss, **given.options()))
