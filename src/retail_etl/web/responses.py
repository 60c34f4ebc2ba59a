"""An answer is JSON for a program, and HTML for a browser that asks for it."""

from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from retail_etl.contract.decimals import shown
from retail_etl.model.results import Result, RunResult
from retail_etl.model.wording import day, days, money, plural
from retail_etl.web import wording
from retail_etl.web.plain import plain

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    day=day, days=days, rounded=shown, money=money, plural=plural, wording=wording
)
_TEMPLATES.filters.update(
    field_name=wording.field_name,
    number="{:,}".format,
    plain=plain,
    reason=wording.reason,
    sentence=wording.sentence,
    shop=wording.shop,
)

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_REFUSED = {"model": RunResult, "description": "Refused. `question` may say what would settle it."}
# How the OpenAPI document describes the routes that run something, take a file, and give one.
RUN: dict[str, Any] = {"response_model": RunResult, "responses": {422: _REFUSED}}
UPLOAD: dict[str, Any] = {"openapi_extra": {"requestBody": {"content": _FILE}}}
DOWNLOAD: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
}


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


def wants_html(request: Request) -> bool:
    return request.headers.get("accept", "").startswith("text/html")


def outcome(request: Request, result: RunResult) -> Response:
    status = 422 if result.status == "refused" else 200
    if wants_html(request):
        return page(request, "outcome.html", status, result=result, given=request.query_params)
    return JSONResponse(result.model_dump(mode="json"), status)


def download(path: Path) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix], headers=headers)


def problem(request: Request, status: int, message: str, on_a_page: str = "") -> Response:
    """Its page goes to strangers too, so it is rendered without the token."""
    message = message.encode(errors="replace").decode()
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    if wants_html(request):
        html = _TEMPLATES.get_template("problem.html").render(message=on_a_page or plain(message))
        return HTMLResponse(html, status, headers)
    return JSONResponse(Problem(message=message).model_dump(), status, headers)
