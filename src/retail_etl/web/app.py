"""The app: its routes behind the guard, and the one place where an expected error becomes a status."""

import mimetypes
from collections.abc import Sequence

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.staticfiles import StaticFiles

from retail_etl import __version__
from retail_etl.model.errors import ChangedError, RetailEtlError, StorageError, WarehouseError
from retail_etl.web import pages, routes
from retail_etl.web.context import ServerContext
from retail_etl.web.guard import Guard
from retail_etl.web.responses import Problem, problem

_STATUSES = {ChangedError: 409, StorageError: 503, WarehouseError: 500, RetailEtlError: 400}


def create_app(context: ServerContext, hosts: Sequence[str]) -> FastAPI:
    app = FastAPI(
        title="retail-etl",
        version=__version__,
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context
    app.add_middleware(Guard, token=context.token, hosts=hosts)
    app.include_router(
        routes.router,
        # For the OpenAPI document; the guard enforces it.
        dependencies=[Security(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Problem}, 503: {"model": Problem}},
    )
    app.include_router(pages.router, include_in_schema=False)
    # Windows takes the types from its registry, where a script may be plain text, which a browser refuses.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    # For the reports' base.css.
    assets = [
        ("retail_etl.web", "static"),
        ("retail_etl.reports", "templates"),
    ]
    app.mount("/static", StaticFiles(packages=[*assets]))
    for kind in (RetailEtlError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        answer = problem(request, error.status_code, error.detail)
        answer.headers.update(error.headers or {})
        return answer
    if isinstance(error, RequestValidationError):
        faults = (
            f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()[:10]
        )
        message = f"{'; '.join(faults)}. /openapi.json describes the API."
        return problem(request, 400, message, on_a_page="That request is not understood.")
    if isinstance(error, ClientDisconnect):
        return problem(request, 400, "The upload broke off, and nothing was loaded.")
    return problem(
        request,
        next(code for kind, code in _STATUSES.items() if isinstance(error, kind)),
        str(error),
    )
