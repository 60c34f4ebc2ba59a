"""What the routes of one server share: the warehouse, the queue of runs, and the taking in of files."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request

from retail_etl.api import queries
from retail_etl.api.after import follow_up
from retail_etl.api.hosting import temporary_folder
from retail_etl.contract.model import Contract
from retail_etl.model.results import RunResult
from retail_etl.sources.inputs import Input
from retail_etl.web.drafts import Drafts

STALL_SECONDS = 60.0

T = TypeVar("T")


@dataclass
class ServerContext:
    warehouse: str
    contract: Contract
    token: str
    max_upload_mb: int
    queue: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def __post_init__(self) -> None:
        self.drafts = Drafts(self.warehouse, self.contract)

    @property
    def max_upload_bytes(self) -> int:
        return self.max_upload_mb * 1_000_000

    @property
    def too_large(self) -> str:
        return (
            f"The file is over this server's limit of {self.max_upload_mb:,} MB. Zip it. "
            "Or start the server with a higher --max-upload."
        )

    @property
    def replay_contract(self) -> Contract:
        """A reject is read as its own file was, whatever the server assumes of new files."""
        return Contract(publish=self.contract.publish)

    def is_empty(self) -> bool:
        return queries.is_empty(self.warehouse)

    async def in_turn(
        self, verb: Callable[..., RunResult], *arguments: Any, **options: Any
    ) -> RunResult:
        """Call the API for one run at a time. Side by side they would be safe, but all but one would start again."""
        return await self.queued(partial(verb, *arguments, warehouse=self.warehouse, **options))

    async def in_turn_and_publish(
        self, verb: Callable[..., RunResult], *arguments: Any, **options: Any
    ) -> RunResult:
        """For the verbs that take no contract, so that its targets follow them too."""
        result = await self.in_turn(verb, *arguments, **options)
        publish = partial(
            follow_up, self.warehouse, result, dashboard=False, publish=self.contract.publish
        )
        return await self.queued(publish)

    async def queued(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.wrap_future(self.queue.submit(work))
        except KeyboardInterrupt:  # Polars passes Ctrl+C on to whichever thread is using it
            raise HTTPException(
                503, "The server was interrupted. It is safe to send this again."
            ) from None

    @asynccontextmanager
    async def received(self, request: Request, name: str) -> AsyncIterator[Input]:
        """The whole body as a private temporary file. `name` only labels it, and is never part of a path."""
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HTTPException(
                415, "Send the file itself as the body, as `curl -T FILE` does, and not a form."
            )
        if int(request.headers.get("content-length", 0)) > self.max_upload_bytes:
            raise HTTPException(413, self.too_large)
        with temporary_folder(self.warehouse) as folder:
            with (path := folder / "upload").open("wb") as file:
                async for chunk in _chunks(request):
                    if file.tell() + len(chunk) > self.max_upload_bytes:
                        raise HTTPException(413, self.too_large)
                    file.write(chunk)
            yield Input(name, path)


async def _chunks(request: Request) -> AsyncIterator[bytes]:
    """Raises `ClientDisconnect` if the body breaks off."""
    stream = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), STALL_SECONDS):
            yield chunk
    except TimeoutError:
        raise HTTPException(
            408, "The upload stalled, and nothing was loaded. Send the file again."
        ) from None


async def _context(request: Request) -> ServerContext:
    context: ServerContext = request.app.state.context
    return context


Context = Annotated[ServerContext, Depends(_context)]
