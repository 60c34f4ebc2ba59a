"""The ledger, the decisions, and taking either back."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from retail_etl.api import history, queries
from retail_etl.model.errors import UsageError
from retail_etl.model.results import Decision, RunResult
from retail_etl.model.run_lines import RunLine
from retail_etl.web.context import Context
from retail_etl.web.parameters import Paged, RunId, Trial
from retail_etl.web.responses import RUN, outcome

router = APIRouter()


@router.get("/runs")
def runs(given: Annotated[Paged, Query()], context: Context) -> list[RunLine]:
    """The ledger, newest run first."""
    if context.is_empty():
        return []
    return queries.run_lines(warehouse=context.warehouse, limit=given.limit, offset=given.offset)


@router.get("/runs/{run_id}")
def run(run_id: RunId, context: Context) -> RunResult:
    """One run's report."""
    try:
        return queries.run(run_id, warehouse=context.warehouse)
    except UsageError as error:
        raise HTTPException(404, str(error)) from None


@router.post("/runs/{run_id}/undo", **RUN)
async def undo(
    run_id: RunId, given: Annotated[Trial, Query()], request: Request, context: Context
) -> Response:
    """Take a load, replay, dismissal or rebuild out of force, or one decision such as `D12`."""
    result = await context.in_turn_and_publish(history.undo, run_id, **given.options())
    return outcome(request, result)


@router.get("/decisions")
def decisions(given: Annotated[Paged, Query()], context: Context) -> list[Decision]:
    """The fixes, dismissals and settled conflicts in force, newest first, with their cells."""
    found = [] if context.is_empty() else queries.decisions(warehouse=context.warehouse)
    return found[::-1][given.offset : given.offset + given.limit]
