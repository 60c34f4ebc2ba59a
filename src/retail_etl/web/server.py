"""Running the app on a socket, beside the program that started it."""

import ipaddress
import socket
import threading
from collections.abc import Sequence
from contextlib import closing
from typing import Self
from urllib.parse import urlencode

import uvicorn

from retail_etl.model.errors import UsageError
from retail_etl.web.app import create_app
from retail_etl.web.context import ServerContext


class Server:
    """A running server. `link` opens the pages, and a program sends `token` to `url`."""

    def __init__(
        self, context: ServerContext, host: str, port: int, allow_hosts: Sequence[str]
    ) -> None:
        try:  # bound here, so that a failure reaches the caller, and requests can queue at once
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError, TypeError) as error:
            cause = str(getattr(error, "strerror", error)).split(" (")[0]
            raise UsageError(
                f"Cannot listen on {host}, port {port}: {cause}. Try another --port or --host."
            ) from None
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        name = socket.gethostname() if address.is_unspecified else host
        self.is_local = address.is_loopback
        self.token = context.token
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        self.link = f"{self.url}/?{urlencode({'token': self.token})}"
        # An access log would hold the token and the names of files.
        config = uvicorn.Config(
            create_app(context, [name, *allow_hosts]),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
        )
        self._uvicorn = uvicorn.Server(config)
        self._stopped = threading.Event()
        threading.Thread(
            target=self._run, args=(listener, context), name="retail-etl serve", daemon=True
        ).start()

    def _run(self, listener: socket.socket, context: ServerContext) -> None:
        try:
            with listener, closing(context.drafts), context.queue:
                self._uvicorn.run([listener])
        finally:
            self._stopped.set()

    def wait(self) -> None:
        """Block until the server has stopped."""
        while not self._stopped.wait(0.5):  # Windows delivers Ctrl+C only between waits
            pass

    def stop(self) -> None:
        """Take no more requests, and finish those under way."""
        self._uvicorn.should_exit = True
        self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
