"""Whole processes, timed in turn, and their medians as a table of ratios."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Table:
    def __init__(self, title: str) -> None:
        self.title = title
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.megabytes: dict[str, float] = defaultdict(float)

    def time(self, name: str, *command: object, exits: int = 0) -> None:
        os.sync()  # so that no command pays for an earlier one's writes
        launcher = [sys.executable, "-S", Path(__file__), *map(str, command)]
        status, seconds, megabytes = subprocess.run(
            launcher, stdout=subprocess.PIPE, check=True
        ).stdout.split()
        if int(status) != exits:
            sys.exit(f"{name} ended with {int(status)}")
        self.add(name, float(seconds), float(megabytes))

    @contextmanager
    def watching(self, name: str) -> Iterator[None]:
        """Time work in this process."""
        os.sync()
        start = time.perf_counter()
        yield
        self.add(name, time.perf_counter() - start)

    def add(self, name: str, seconds: float, megabytes: float = 0) -> None:
        self.seconds[name].append(seconds)
        self.megabytes[name] = max(self.megabytes[name], megabytes)

    def show(self) -> None:
        """Each time is also given as a multiple of the first."""
        medians = {name: statistics.median(times) for name, times in self.seconds.items()}
        print(f"\n| {self.title} | Seconds | Ratio | Peak MB |\n|---|--:|--:|--:|")
        for name, seconds in medians.items():
            ratio, peak = seconds / next(iter(medians.values())), self.megabytes[name]
            print(
                f"| {name} | {seconds:.2f} | {ratio:.2f} | {f'{peak:,.0f}' if peak else ''} |",
                flush=True,
            )


if __name__ == "__main__":
    # A child's peak memory starts at its parent's, so a small process does the launching.
    start = time.perf_counter()
    process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    unit = 1 << (20 if sys.platform == "darwin" else 10)
    print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / unit)
