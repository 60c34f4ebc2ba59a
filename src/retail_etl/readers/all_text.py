"""Every text in a file of any kind, in no order, for searching it. Only a picture has none."""

import gzip
import html
import io
import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import polars as pl

from retail_etl.model import limits
from retail_etl.readers.encodings import CODE_PAGES

_BLOCK_BYTES = 4 * limits.MIB
_LONGEST_LINE = limits.MIB  # a block goes on to the end of its line, so that no name is cut


def in_file(file: IO[bytes], size: int) -> Iterator[pl.Series]:
    """What is packed is unpacked, as far as a load would."""
    room = limits.unpacked_bytes(size)
    for texts in _texts(file, depth=0):
        yield texts
        if (room := room - texts.len()) < 0:
            return


def _texts(file: IO[bytes], depth: int) -> Iterator[pl.Series]:
    magic = file.read(4)
    file.seek(0)
    may_unpack = depth <= limits.ARCHIVE_DEPTH + 1  # a workbook is a zip too
    # Of a damaged file, what can be read is searched.
    with suppress(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError):
        if magic.startswith(b"\x1f\x8b") and may_unpack:
            with gzip.open(file) as unpacked:
                yield from _texts(unpacked, depth + 1)  # type: ignore[arg-type]
            return
        if magic == b"PK\x03\x04" and may_unpack:
            with zipfile.ZipFile(file) as archive:
                yield pl.Series(archive.namelist(), dtype=pl.String)
                for member in archive.infolist():
                    with archive.open(member) as unpacked:
                        yield from _texts(unpacked, depth + 1)
            return
    file.seek(0)
    if magic == b"%PDF":
        yield from _pages(file.read())
        file.seek(0)
    while block := file.read(_BLOCK_BYTES) + file.readline(_LONGEST_LINE):
        yield from _decoded(block)


def _pages(data: bytes) -> Iterator[pl.Series]:
    import pypdf  # slow to import

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it would quote the file
    with suppress(Exception):  # it has no one error for a damaged file
        for page in pypdf.PdfReader(io.BytesIO(data)).pages:
            yield pl.Series([page.extract_text()])


def _decoded(block: bytes) -> Iterator[pl.Series]:
    """In each encoding that it may have, and cut at quotes and tags into texts that often repeat."""
    texts = [block.decode(errors="ignore")]
    if b"\0" in block:  # UTF-16, in either byte order, and at any offset within a binary file
        texts += [block[start:].decode("utf-16-le", errors="ignore") for start in (0, 1)]
    if len(texts[0].encode()) < len(block):
        texts += [block.decode(name, errors="ignore") for name in CODE_PAGES]
    for text in texts:
        yield pl.Series([html.unescape(text)]).str.extract_all(r'[^"<>\n]+').explode().drop_nulls()
