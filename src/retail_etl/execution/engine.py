"""Where the tasks of a run are carried out. The steps are the same on every engine."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Engine(Protocol):
    shares_memory: bool  # whether tasks see this process's temporary folder

    def map(
        self, task: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Generator[Outcome, None, None]:
        """The outcomes in order. Closing the generator ends the work, and waits for tasks under way."""
        ...


class Threads:
    """This machine. Polars spreads each task over every core; a few at once fill the gaps, in bounded memory."""

    shares_memory = True

    def __init__(self) -> None:
        self.workers = min(os.cpu_count() or 1, 4)

    def map(
        self, task: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Generator[Outcome, None, None]:
        pool = ThreadPoolExecutor(self.workers)
        running: deque[Future[Outcome]] = deque()
        try:
            for item in items:
                running.append(pool.submit(task, item))
                if len(running) > self.workers + 1:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
