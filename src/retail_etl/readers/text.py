"""Text files as UTF-8, cut into parts at the ends of records."""

import codecs
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from retail_etl.model import limits
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.readers import encodings, sheet
from retail_etl.readers.blob import Blob

_SAMPLE_BYTES = 1 << 16
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\n|\r(?=.))", re.DOTALL)
_NAME_THE_ENCODING = "Name its encoding with --encoding, or save it as UTF-8"


@dataclass(frozen=True)
class Span:
    """Whole lines of a UTF-8 file."""

    blob: Blob
    start: int
    end: int
    first_line: int
    lines: int

    def read(self) -> bytes:
        """The bytes, with every line ended by a line feed."""
        data = _line_feeds(self.blob.read(self.start, self.end))
        return data if data.endswith(b"\n") else data + b"\n"

    def head(self) -> "Span":
        with self.blob.path.open("rb") as file:
            end = min(
                self.end,
                _next_record(
                    file, min(self.start + 4 * _SAMPLE_BYTES, self.end - 1), lambda _: True
                ),
            )
            return replace(self, end=end, lines=_count_lines(file, self.start, end))

    def lines_of(self, data: bytes) -> pl.DataFrame:
        """What `read` gave, as a `record` for each line, numbered from 0."""
        try:
            data.decode()
        except UnicodeDecodeError as error:
            line = self.first_line + data.count(b"\n", 0, error.start)
            raise RefusedError(
                f"line {line} is not UTF-8, unlike the rest. {_NAME_THE_ENCODING}."
            ) from None
        lead = int(looks_packed(data))
        lines = pl.read_lines(b"\n" * lead + data, name="record").slice(lead).with_row_index(LINE)
        if (lines["record"].str.len_bytes() > limits.LINE_BYTES).any():
            raise sheet.too_large("it has a line", limits.LINE_BYTES)
        return lines


def looks_packed(data: bytes) -> bool:
    """Polars unpacks whatever starts as zlib, gzip or zstd do, and so does the text `x^2`."""
    return data.startswith((b"x\x01", b"x^", b"x\x9c", b"x\xda", b"\x1f\x8b", b"(\xb5/\xfd"))


def _line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def as_utf8(path: Path, encoding: str | None, spare: Path) -> tuple[Path, str]:
    """A UTF-8 file with the same text, which is `path` itself or a copy at `spare`, and the encoding found."""
    if not encoding:
        encoding = encodings.of(_sample(path))
    encoding = codecs.lookup(encoding).name
    if encoding in ("utf-8", "utf-8-sig"):
        return path, "utf-8"
    try:
        with (
            path.open(encoding=encoding, newline="") as text,
            spare.open("w", encoding="utf-8", newline="") as copy,
        ):
            shutil.copyfileobj(text, copy, limits.MIB)
    except UnicodeError:
        raise RefusedError(f"it is not {encoding} text throughout. {_NAME_THE_ENCODING}.") from None
    return spare, encoding


def _sample(path: Path) -> bytes:
    """The first stretch of the file that can tell encodings apart, which plain ASCII cannot."""
    with path.open("rb") as file:
        head = block = file.read(_SAMPLE_BYTES)
        while block and block.isascii() and b"\0" not in head:
            block = file.read(_SAMPLE_BYTES)
        # Going on to an ASCII byte, two bytes at a time, cuts no character in half.
        while block[-1:] >= b"\x80" and len(block) < 2 * _SAMPLE_BYTES and (more := file.read(2)):
            block += more
    return block or head


def start_of(path: Path) -> int:
    """The offset of the first character, after any byte-order mark."""
    with path.open("rb") as file:
        return len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0


def first_lines(path: Path, count: int) -> list[tuple[str, int]]:
    """The first lines, each with the offset at which the next one starts."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(start_of(path))
        lines = []
        for line, end in _lines(file):
            lines.append((line.decode(errors="replace"), min(end, size)))
            if len(lines) == count or end > limits.LINE_BYTES:
                break
    return lines


def _lines(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    offset, pending = file.tell(), b""
    while True:
        block = file.read(max(_SAMPLE_BYTES, len(pending)))
        pending += block or (b"\n" if pending else b"")
        used = 0
        while match := _LINE.match(pending, used):
            used = match.end()
            yield match[1], offset + used
        offset, pending = offset + used, pending[used:]
        if len(pending) > limits.LINE_BYTES:
            raise sheet.too_large("it has a line", limits.LINE_BYTES)
        if not block:
            return


def split(
    blob: Blob,
    start: int,
    first_line: int,
    width: int,
    starts_record: Callable[[str], bool],
    bulk: int = 1,
) -> list[Span]:
    """Cut the file from `start` into spans, only before lines that surely start a record.

    `bulk` is how many times more bytes than a CSV the format takes for the same cells.
    """
    spans: list[Span] = []
    size, step = blob.path.stat().st_size, sheet.PART_BYTES * bulk
    with blob.path.open("rb") as file:
        while start < size:
            end = _next_record(file, start + step, starts_record) if start + step < size else size
            lines = _count_lines(file, start, min(end, size))
            if lines * width > sheet.PART_CELLS and step > sheet.PART_BYTES >> 14:
                step = max(
                    1, min(step, end - start) * sheet.PART_CELLS // (lines * width) * 9 // 10
                )
                continue
            spans.append(Span(blob, start, min(end, size), first_line, lines))
            start, first_line = end, first_line + lines
    return spans


def _next_record(file: BinaryIO, offset: int, starts_record: Callable[[str], bool]) -> int:
    file.seek(offset)
    lines = _lines(file)
    _, start = next(lines)  # the rest of the line that the offset fell in
    for line, end in lines:
        # No cell is this long, so beyond it no quote can still be open.
        if starts_record(line.decode(errors="replace")) or start - offset > limits.LINE_BYTES:
            break
        start = end
    return start


def _count_lines(file: BinaryIO, start: int, end: int) -> int:
    file.seek(start)
    count, last = 0, b"\n"
    while block := file.read(min(limits.MIB, end - file.tell())):
        count += block.count(b"\n") - (last == b"\r" and block.startswith(b"\n"))
        if b"\r" in block:
            count += block.count(b"\r") - block.count(b"\r\n")
        last = block[-1:]
    return count + (last not in b"\r\n")
