"""Signs that a file has not finished arriving. They only ever make it wait."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from enum import Enum
from pathlib import Path, PurePath

from retail_etl.model.limits import MIB

TAIL_BYTES = 16_384

# The other formats cannot be read at all without their end.
_OF_LINES = {"", ".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".jsonl", ".ndjson"}
_BLOCK_BYTES = 4096


class Ending(Enum):
    WHOLE = "whole"
    NO_LINE_END = "no line end"
    BROKEN_OFF = "broken off"


def ending(name: str, size: int, tail: bytes) -> Ending:
    """How a file ends, by its last `TAIL_BYTES`.

    the line before      the last line, without a line end
    1001,mug,19.99       1002,pan,24.50                      no line end
    1001,mug,19.99       1002,pa                             broken off: a cell is missing
    1001,mug,19.99       1002,pan,24.5                       broken off: the start of such a cell
    """
    text = tail.replace(b"\0", b"")  # of UTF-16
    if PurePath(name).suffix.lower() not in _OF_LINES or text.endswith((b"\n", b"\r", b"}", b"]")):
        return Ending.WHOLE
    *before, last = text.splitlines()[1:] or [b""]
    if not before:
        return Ending.NO_LINE_END
    separator = max((b",", b";", b"\t", b"|"), key=text.count)
    is_short = last.count(separator) < min(line.count(separator) for line in before[-3:])
    shapes = {_shape(line.rpartition(separator)[2]) for line in before}
    own = _shape(last.rpartition(separator)[2])
    is_a_start = own not in shapes and any(shape.startswith(own) for shape in shapes)
    is_broken = is_short or is_a_start or size % _BLOCK_BYTES == 0
    return Ending.BROKEN_OFF if is_broken else Ending.NO_LINE_END


def _shape(cell: bytes) -> bytes:
    """`$124.50` and `$7.25` are both `$0.00`."""
    return re.sub(rb"\d", b"0", re.sub(rb"\d+", b"0", cell, count=1))


def ending_of(path: Path) -> Ending:
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - TAIL_BYTES, 0))
        return ending(path.name, size, file.read())


def is_open_for_writing(path: Path) -> bool:
    """As far as Linux shows other programs' files. Windows locks such a file, which says as much."""
    target = str(path.resolve())
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for handle in list((process / "fd").iterdir()):
                with suppress(OSError):
                    if str(handle.readlink()) == target and handle.lstat().st_mode & stat.S_IWUSR:
                        return True
    return False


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
