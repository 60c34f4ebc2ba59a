"""Which files of a folder have stopped changing. It polls, since change events do not cross a network share."""

from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic, time

from retail_etl.sources.names import by_name, is_export
from retail_etl.sources.unfinished import Ending, ending_of, is_open_for_writing

Stamp = tuple[int, int, int]

# For how many times `settle` a file must stand still.
_PATIENCE = {Ending.WHOLE: 1, Ending.NO_LINE_END: 4, Ending.BROKEN_OFF: 120}


@dataclass(frozen=True)
class Delay:
    """How much longer a file has to stand still. A `cause` is given where that is long."""

    seconds: float
    cause: str | None = None


def _stamp(path: Path) -> Stamp | None:
    """None while there is nothing to read. A copy can keep the size and the modified time, but not the change time."""
    with suppress(OSError):
        status = path.stat()
        if path.is_file() and status.st_size:
            return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return None


@dataclass
class _Sighting:
    stamp: Stamp
    since: float
    done: bool = False


@dataclass
class DropFolder:
    path: Path
    settle: float
    _seen: dict[Path, _Sighting] = field(default_factory=dict)

    def settled(self) -> list[Path]:
        """The exports that have stood still for `settle` seconds and are not marked done, by name."""
        before, seen = self._seen, {}
        for path in sorted(self.path.iterdir(), key=by_name):
            if is_export(path.name) and (stamp := _stamp(path)):
                same = path in before and before[path].stamp == stamp
                seen[path] = before[path] if same else _Sighting(stamp, monotonic())
        self._seen, latest = seen, monotonic() - self.settle
        return [
            path
            for path, sighting in seen.items()
            if not sighting.done and sighting.since <= latest
        ]

    def delay(self, path: Path) -> Delay | None:
        """For a settled file that shows signs of being unfinished."""
        sighting, ending = self._seen[path], ending_of(path)
        patience, cause = float(_PATIENCE[ending]), None
        if is_open_for_writing(path):
            patience = _PATIENCE[Ending.BROKEN_OFF] if ending is Ending.WHOLE else inf
            cause = "A program still has it open for writing."
        elif ending is Ending.BROKEN_OFF:
            cause = "It breaks off within its last row."
        # Its change time counts too, or a scheduler's short runs would never wait long enough.
        still = max(monotonic() - sighting.since, time() - sighting.stamp[2] / 1e9)
        left = patience * self.settle - still
        return Delay(left, cause) if left > 0 else None

    def has_changed(self, path: Path) -> bool:
        return _stamp(path) != self._seen[path].stamp

    def mark_done(self, path: Path) -> None:
        """Until it changes."""
        self._seen[path].done = True
