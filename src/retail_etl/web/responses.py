"""An answer is JSON for a program, and HTML for a browser that asks for it."""

from functools import partial
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from retail_etl.model.results import Result, RunResult
from retail_etl.model.wording import day, money, plural
from retail_etl.web import wording

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.globals.update(day=day, money=money, plural=plural, wording=wording)


class Problem(Result):
    """Why a request was not carried out."""

    status: Literal["error"] = "error"
    message: str


def _link(token: str, path: str, **query: Any) -> str:
    return f"{path}?{urlencode({name: value for name, value in query.items() if value} | {'token': token})}"


def markup(request: Request, template: str, **values: Any) -> str:
    context = request.app.state.context
    return _TEMPLATES.get_template(template).render(
        link=partial(_link, context.token), context=context, **values
    )


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(markup(request, template, **values), status)


def _wants_html(request: Request) -> bool:
    return request.headers.get("accept", "").startswith("text/html")


def outcome(request: Request, result: RunResult) -> Response:
    status = 422 if result.status == "refused" else 200
    if _wants_html(request):
        return page(request, "outcome.html", status, result=result, given=request.query_params)
    return JSONResponse(result.model_dump(mode="json"), status)


def problem(request: Request, status: int, message: str) -> Response:
    """Its page goes to strangers too, so it is rendered without the token."""
    message = message.encode(errors="replace").decode()
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    if _wants_html(request):
        return HTMLResponse(
            _TEMPLATES.get_template("problem.html").render(message=message), status, headers
        )
    return JSONResponse(Problem(message=message).model_dump(), status, headers)
