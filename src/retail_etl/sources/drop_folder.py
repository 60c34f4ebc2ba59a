"""Which files of a folder have stopped changing. It polls, since change events do not cross a network share."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from retail_etl.model.limits import MIB
from retail_etl.sources.names import by_name, is_export

Stamp = tuple[int, int, int]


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

    def has_changed(self, path: Path) -> bool:
        return _stamp(path) != self._seen[path].stamp

    def mark_done(self, path: Path) -> None:
        """Until it changes."""
        self._seen[path].done = True


def was_cut_short(whole: Path, size: int, sha256: str) -> bool:
    """Whether the file of this size and checksum was the start of `whole`, broken off within a line."""
    with whole.open("rb") as file:
        file.seek(max(size - 2, 0))
        around = file.read(3)
        # UTF-16 puts a zero byte after a line's end.
        if len(around) < 3 or around[1] in b"\r\n" or around[2] in b"\r\n" or around[:2] == b"\n\0":
            return False
        file.seek(0)
        digest = hashlib.sha256()
        for start in range(0, size, MIB):
            digest.update(file.read(min(MIB, size - start)))
    return digest.hexdigest() == sha256
