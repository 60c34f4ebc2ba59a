"""What every request passes before any route sees it."""

import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retail_etl.web.responses import problem

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Checks the Host, the Origin and the token.

    The token is in a header or in the address, and never in a cookie, which a browser would also send to whatever
    else listens on this machine.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str]) -> None:
        self.app = app
        self.token = token.encode()
        self.hosts = {*_LOOPBACK, *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        objection = self._objection(request)
        return await (problem(request, *objection) if objection else self.app)(
            scope, receive, send_with_headers
        )

    def _objection(self, request: Request) -> tuple[int, str] | None:
        host = request.headers.get("host", "").lower()
        own_address = request.scope["server"][0]
        if _name(host) not in {*self.hosts, own_address}:
            return (
                403,
                "The server does not go by this name. To let it, start it with --allow-host NAME.",
            )
        if request.headers.get("origin", f"http://{host}").lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return 403, "A page of another site may not call this server."
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        if not secrets.compare_digest(given.encode(), self.token):
            return (
                401,
                "The token is missing or out of date. Use the link that the server printed last.",
            )
        return None


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
