"""The pages. They only show; their buttons call the HTTP API."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from retail_etl.api import queries, reporting
from retail_etl.web import routes
from retail_etl.web.context import Context, ServerContext
from retail_etl.web.parameters import PagedSelection, RunId
from retail_etl.web.responses import markup, page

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


def _tab(request: Request, context: ServerContext, name: str, **values: Any) -> Response:
    waiting = routes.reject_summary(context)
    return page(request, f"{name}.html", tab=name, waiting=waiting, **values)


@router.get("/")
def load_page(request: Request, context: Context) -> Response:
    return _tab(request, context, "load")


@router.get("/app/dashboard")
def dashboard_page(
    request: Request, context: Context, period: str = "all", into: str | None = None
) -> Response:
    if context.is_empty():
        return _tab(request, context, "dashboard")
    tabs = markup(request, "tabs.html")
    html = reporting.dashboard_page(context.warehouse, tabs=tabs, period=period, into=into)
    return HTMLResponse(html, headers=_DASHBOARD)


@router.get("/app/orders")
def orders_page(
    chosen: Annotated[PagedSelection, Query()], request: Request, context: Context
) -> Response:
    found = reporting.orders_behind(chosen, chosen.offset, _ORDERS_SHOWN, context.warehouse)
    return _tab(request, context, "orders", chosen=chosen, found=found, shown=_ORDERS_SHOWN)


@router.get("/app/order")
def order_page(order_id: str, source: str, request: Request, context: Context) -> Response:
    traced = queries.trace(order_id, warehouse=context.warehouse)
    versions = [one for one in reversed(traced.versions) if one.source == source]
    return _tab(request, context, "order", order_id=order_id, source=source, versions=versions)


@router.get("/app/runs")
def runs_page(request: Request, context: Context, offset: Offset = 0) -> Response:
    found = routes.newest_runs(context, _RUNS_SHOWN + 1, offset)
    return _tab(request, context, "runs", found=found, offset=offset, shown=_RUNS_SHOWN)


@router.get("/app/runs/{run_id}")
def run_page(run_id: RunId, request: Request, context: Context) -> Response:
    return _tab(request, context, "run", result=routes.run(run_id, context))


@router.get("/app/rejects")
def rejects_page(
    request: Request, context: Context, reason: str | None = None, offset: Offset = 0
) -> Response:
    found = routes.open_rejects(context, reason=reason, limit=_REJECTS_SHOWN + 1, offset=offset)
    return _tab(
        request, context, "rejects", found=found, reason=reason, offset=offset, shown=_REJECTS_SHOWN
    )


@router.get("/reports/dashboard")
def dashboard_file(context: Context) -> Response:
    return HTMLResponse(reporting.dashboard_page(context.warehouse), headers=_REPORT)


@router.get("/reports/runs/{run_id}")
def report_file(run_id: RunId, context: Context) -> Response:
    return HTMLResponse(reporting.report_page(run_id, context.warehouse), headers=_REPORT)
