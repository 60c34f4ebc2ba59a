"""Rows that took work to make, kept in a temporary file so that memory stays bounded."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.readers import sheet
from retail_etl.readers.blob import Blob
from retail_etl.readers.sheet import Part

BOOKKEEPING = (LINE, WIDTH, OVERFLOW)
# Starts the name of each column while it is known by its header, so that it can meet no other.
_OWN = "="


def named(column: str) -> str:
    return _OWN + column


def header_of(rows: pl.DataFrame) -> list[str]:
    return [name.removeprefix(_OWN) for name in rows.columns if name.startswith(_OWN)]


def by_header(text: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """A part's rows, with each column `named`."""
    return text.rename(dict(zip(sheet.cells(len(header)), map(named, header), strict=True)))


@dataclass(frozen=True)
class SpooledPart:
    blob: Blob
    start: int
    end: int
    first_line: int
    rows: int
    end_of_head: int  # a copy of its first rows follows it
    width: int = 0

    def read(self) -> pl.DataFrame:
        text = pl.read_ipc(self.blob.read(self.start, self.end))
        # Columns that only later rows have are blank here.
        wanted = sheet.cells(self.width)
        blank = (pl.lit(None, pl.String).alias(one) for one in wanted if one not in text.columns)
        return text.with_columns(blank).select(*wanted, *BOOKKEEPING)

    def head(self) -> Part:
        if self.rows <= sheet.HEAD_ROWS:
            return self
        return replace(self, start=self.end, end=self.end_of_head, rows=sheet.HEAD_ROWS)


@dataclass(frozen=True)
class Spool:
    header: list[str]
    parts: list[SpooledPart]
    blob: Blob


def in_parallel(
    work: Callable[[pl.DataFrame], pl.DataFrame], batches: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """As `map`, but one batch is worked on while the next is made. More would only take memory."""
    with ThreadPoolExecutor(2) as pool:
        pending = deque[Future[pl.DataFrame]]()
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > 1:
                yield pending.popleft().result()
        yield from (one.result() for one in pending)


def _packed(rows: pl.DataFrame) -> memoryview:
    return rows.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getbuffer()


def spool(batches: Iterable[pl.DataFrame], workdir: Path) -> Spool:
    """Write batches whose columns are `named`. They need not all have the same ones."""
    blob, places, parts = Blob(workdir / uuid.uuid4().hex), dict[str, str](), []
    with blob.path.open("wb") as file:
        for batch in batches:
            for column in header_of(batch):
                places.setdefault(named(column), sheet.cell(len(places)))
            sheet.check_width(len(places))
            text = batch.rename(places, strict=False)
            # A join repeats the other table's texts, and here they are spelled out.
            for cut in sheet.cuts(sheet.row_bytes(text.lazy()), sheet.rows_per_part(len(places))):
                rows = text.slice(*cut)
                start = file.tell()
                end = start + file.write(_packed(rows))
                file.write(_packed(rows.head(sheet.HEAD_ROWS)))
                parts.append(SpooledPart(blob, start, end, rows[LINE][0], rows.height, file.tell()))
    header = sheet.name_columns([name.removeprefix(_OWN) for name in places])
    return Spool(header, [replace(part, width=len(header)) for part in parts], blob)
