"""Tell a file's format by its content, unpack it if need be, and open its sheets."""

import gzip
import re
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from retail_etl.contract.model import Contract
from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers import text
from retail_etl.readers.delimited import open_delimited
from retail_etl.readers.json_records import open_json
from retail_etl.readers.parquet import open_parquet
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.names import is_litter, may_hold_orders

_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"SQLite f": "a packed database",
}
_EXPORT_AS = "Export the orders as CSV, JSON, Excel or Parquet."


def open_sheets(path: Path, contract: Contract, workdir: Path) -> list[Sheet]:
    """Every table in the file. A zip member that is no table comes as a sheet without a header."""
    opener = _Opener(contract, workdir, room=limits.unpacked_bytes(path.stat().st_size))
    try:
        return list(opener.open(path, depth=0))
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError):
        raise RefusedError(
            "the archive is damaged, cut off or packed in an unknown way. Pack it again."
        ) from None


@dataclass
class _Opener:
    contract: Contract
    workdir: Path
    room: int  # how many more bytes may be unpacked

    def open(self, path: Path, depth: int) -> Iterator[Sheet]:
        with path.open("rb") as file:
            magic = file.read(8)
        if depth > limits.ARCHIVE_DEPTH:
            raise RefusedError(
                f"it is packed more than {limits.ARCHIVE_DEPTH} times over. Unpack it first."
            )
        if magic.startswith(b"\x1f\x8b"):
            with gzip.open(path) as packed:
                yield from self.open(self._unpack(packed), depth + 1)
        elif magic.startswith(b"\xd0\xcf\x11\xe0") or (
            magic.startswith(b"PK\x03\x04") and _is_workbook(path)
        ):
            from retail_etl.readers.workbook import open_workbook  # its library is slow to import

            yield from open_workbook(path, self.contract)
        elif magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._members(path, depth)
        elif magic.startswith(b"PAR1"):
            yield open_parquet(path)
        elif kind := next(
            (kind for start, kind in _OTHER_FORMATS.items() if magic.startswith(start)), None
        ):
            raise RefusedError(f"it is {kind}, not a table. {_EXPORT_AS}")
        else:
            yield from self._open_text(path)

    def _open_text(self, path: Path) -> Iterable[Sheet]:
        path, encoding = text.as_utf8(path, self.contract.encoding, self._spare())
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            start = file.read(4096).lstrip()
        if re.match(r"(?i)<(\?xml|!doctype|!--|html|head|meta|style|body|div|table)", start):
            from retail_etl.readers.html_tables import open_html  # as for workbooks

            return open_html(path, self.contract)
        if start.startswith("{") or (start.startswith("[") and not start[1:2].isalpha()):
            return open_json(path, encoding, self._spare())
        if re.match(r'(?:(?:```|//|/\*|#)[^\n]*\n\s*)+(\[\s*)?\{\s*"', start):
            raise RefusedError(
                "it is JSON with a comment or a code fence around it. Remove those lines."
            )
        return [open_delimited(path, encoding, self.contract)]

    def _members(self, path: Path, depth: int) -> Iterator[Sheet]:
        with zipfile.ZipFile(path) as archive:
            members = [
                m
                for m in archive.infolist()
                if not m.is_dir() and not is_litter(PurePosixPath(m.filename))
            ]
            if len(members) > limits.ARCHIVE_MEMBERS:
                raise RefusedError(
                    f"it holds over {limits.ARCHIVE_MEMBERS:,} files. Load them in several zips."
                )
            self._require_room(sum(member.file_size for member in members))
            for member in sorted(members, key=lambda member: member.filename):
                if member.flag_bits & 1:
                    raise RefusedError("the zip has a password. Unpack it first.")
                if not member.file_size or not may_hold_orders(member.filename):
                    yield Sheet("other", [], [], member.filename)
                    continue
                with archive.open(member) as packed:
                    unpacked = self._unpack(packed)
                try:
                    for inner in self.open(unpacked, depth + 1):
                        inner.name = "/".join(filter(None, (member.filename, inner.name)))
                        yield inner
                except RefusedError as refusal:
                    refusal.args = (f"in {member.filename}, {refusal}",)
                    raise

    def _unpack(self, packed: IO[bytes] | gzip.GzipFile) -> Path:
        target = self._spare()
        with target.open("wb") as file:
            while block := packed.read(limits.MIB):
                self._require_room(len(block))
                self.room -= file.write(block)
        return target

    def _require_room(self, size: int) -> None:
        if size > self.room:
            raise RefusedError(
                f"it unpacks to over the limit of {limits.PACKING_RATIO} times its size. If real, unpack it first."
            )

    def _spare(self) -> Path:
        return self.workdir / uuid.uuid4().hex


def _is_workbook(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))
