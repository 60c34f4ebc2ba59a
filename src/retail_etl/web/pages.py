"""The pages. They only show; their buttons call the HTTP API."""

import datetime as dt
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from retail_etl.api import fixing, month_end, queries, reporting
from retail_etl.model.errors import UsageError
from retail_etl.model.previews import Decided
from retail_etl.web.context import Context, ServerContext
from retail_etl.web.parameters import Matching, MatchingPaged, Paged, PagedSelection, RunId
from retail_etl.web.plain import plain_result
from retail_etl.web.responses import markup, page
from retail_etl.web.routes import loads, rejects, runs

router = APIRouter()

_RUNS_SHOWN = 30
_REJECTS_SHOWN = 20
_ORDERS_SHOWN = 100
# A report carries its own script and style. It gets an origin of its own, and can send nothing anywhere.
_REPORT = {
    "Content-Security-Policy": "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'"
}
# The dashboard's own policy narrows this to the one script and style whose checksums it names.
_DASHBOARD = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
}

Offset = Annotated[int, Query(ge=0, le=2**31)]


def _page(request: Request, context: ServerContext, name: str, **values: Any) -> Response:
    quarantine = rejects.rejects(Matching(), context)
    return page(request, f"{name}.html", quarantine=quarantine, **values)


@router.get("/")
def load_page(request: Request, context: Context) -> Response:
    drafts, questions = context.drafts.waiting(), loads.questions(context)
    return _page(request, context, "load", drafts=drafts, questions=questions)


@router.get("/app/answers")
def answers_page(request: Request, context: Context) -> Response:
    return _page(request, context, "answers", answers=loads.remembered(context))


@router.get("/app/dashboard")
def dashboard_page(
    request: Request, context: Context, period: str = "all", into: str | None = None
) -> Response:
    if context.is_empty():
        return _page(request, context, "dashboard")
    tabs = markup(request, "tabs.html")
    html = reporting.dashboard_page(context.warehouse, tabs=tabs, period=period, into=into)
    return HTMLResponse(html, headers=_DASHBOARD)


@router.get("/app/orders")
def orders_page(
    chosen: Annotated[PagedSelection, Query()], request: Request, context: Context
) -> Response:
    found = reporting.orders_behind(chosen, chosen.offset, _ORDERS_SHOWN, context.warehouse)
    return _page(request, context, "orders", chosen=chosen, found=found, shown=_ORDERS_SHOWN)


@router.get("/app/order")
def order_page(order_id: str, source: str, request: Request, context: Context) -> Response:
    traced = queries.trace(order_id, warehouse=context.warehouse)
    versions = [one for one in reversed(traced.versions) if one.source == source]
    return _page(request, context, "order", order_id=order_id, source=source, versions=versions)


@router.get("/app/month-end")
def month_end_page(
    request: Request,
    context: Context,
    period: str = "",
    source: str = "",
    into: str = "",
    since: str = "previous",
) -> Response:
    warehouse = context.warehouse
    known = None if context.is_empty() else queries.overview(warehouse=warehouse)
    if not (known and known.months):
        return _page(request, context, "month_end", statement=None)
    period = period or known.month_to_close(dt.date.today())
    statement = month_end.statement(
        warehouse=warehouse, period=period, source=source or None, into=into or None
    )
    changes, why_not = None, ""
    try:
        if known.runs > 1 or since != "previous":
            changes = month_end.changes(since, warehouse=warehouse, period=period)
    except UsageError as error:
        why_not = str(error)
    values = {"statement": statement, "since": since, "changes": changes, "why_not": why_not}
    recent = runs.runs(Paged(limit=_RUNS_SHOWN), context)
    return _page(request, context, "month_end", known=known, recent=recent, **values)


@router.get("/app/runs")
def runs_page(request: Request, context: Context, offset: Offset = 0) -> Response:
    found = runs.runs(Paged(limit=_RUNS_SHOWN, offset=offset), context)
    paging = {"offset": offset, "shown": _RUNS_SHOWN, "count": queries.version(context.warehouse)}
    return _page(request, context, "runs", found=found, **paging)


@router.get("/app/runs/{run_id}")
def run_page(run_id: RunId, request: Request, context: Context) -> Response:
    result = runs.run(run_id, context)
    [line] = queries.run_lines(warehouse=context.warehouse, run_id=result.run_id)
    return _page(request, context, "run", result=result, run=line)


@router.get("/app/rejects")
def rejects_page(
    request: Request, context: Context, reason: str = "", search: str = "", offset: Offset = 0
) -> Response:
    search = search.strip()
    chosen = MatchingPaged(
        reason=reason or None, search=search or None, limit=_REJECTS_SHOWN, offset=offset
    )
    return _page(
        request,
        context,
        "rejects",
        found=rejects.cases(chosen, context),
        matching=rejects.rejects(Matching(search=search or None), context),
        remedies=fixing.remedies,
        reason=reason,
        search=search,
        offset=offset,
        shown=_REJECTS_SHOWN,
    )


@router.get("/app/rejects/{how}")
def decided_page(
    how: Literal["fixed", "dismissed"],
    request: Request,
    context: Context,
    search: str = "",
    offset: Offset = 0,
) -> Response:
    found = Decided(count=0, decisions=[])
    if not context.is_empty():
        found = fixing.decided(
            how, warehouse=context.warehouse, search=search, limit=_RUNS_SHOWN, offset=offset
        )
    paging = {"search": search, "offset": offset, "shown": _RUNS_SHOWN}
    return _page(request, context, "decided", how=how, found=found, **paging)


@router.get("/reports/dashboard")
def dashboard_file(context: Context) -> Response:
    return HTMLResponse(reporting.dashboard_page(context.warehouse), headers=_REPORT)


@router.get("/reports/runs/{run_id}")
def report_file(run_id: RunId, context: Context) -> Response:
    html = reporting.report_page(run_id, plain_result, context.warehouse)
    return HTMLResponse(html, headers=_REPORT)
