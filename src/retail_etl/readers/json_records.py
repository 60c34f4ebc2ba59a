"""JSON Lines, and JSON documents with one or several lists of records."""

import json
import mmap
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import polars as pl
from msgspec import Raw

from retail_etl.contract.header_words import classes_in
from retail_etl.model import limits
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.readers import json_values, sheet, text
from retail_etl.readers.blob import Blob
from retail_etl.readers.sheet import Sheet
from retail_etl.readers.spool import in_parallel, named, spool

_ORDERS = "orders"
_PAGED = (_ORDERS, "data", "results")
_DEEPEST_WRAPPER = 4
_MOST_KEYS_OF_A_WRAPPER = 200
_LONGEST_REMARK = 200
_A_DAY = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}")
# Python's own parser also takes NaN, and line breaks within a string.
_LENIENT = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_OBJECT, _LIST = msgspec.json.Decoder(dict[str, Raw]), msgspec.json.Decoder(list[Raw])
_ANY = msgspec.json.Decoder(Raw)


def open_json(path: Path, encoding: str, spare: Path) -> Iterator[Sheet]:
    """A sheet for each list of records. The only one, or the one called `orders`, has no name."""
    try:
        if _is_json_lines(path):
            yield _sheet(_batches_of_lines(path), f"{encoding} JSON Lines", spare)
            return
        document = _document(path, spare)
        lists, remarks = _lists_in(document), _remarks(document)
        for key, records in lists.items():
            found = _sheet(_batches_of(records), f"{encoding} JSON", spare)
            found.name = key if len(lists) > 1 and key != _ORDERS else None
            found.enveloped, found.remarks = key == _ORDERS, remarks
            yield found
    except RecursionError:
        raise json_values.too_deep() from None


def _sheet(batches: Iterable[pl.DataFrame], kind: str, spare: Path) -> Sheet:
    written = spool(in_parallel(_cells, batches), spare.parent)
    return Sheet(kind, written.header, written.parts, numbers="exact", blob=written.blob)


def _cells(records: pl.DataFrame) -> pl.DataFrame:
    """From a `record` of valid JSON for each line. One that is no object is kept as overflow."""
    is_object = records["record"].str.starts_with("{").fill_null(False)
    found = json_values.columns(records["record"].set(~is_object, "{}"))
    broken = pl.when(~is_object).then(pl.coalesce("record", "broken")).replace("", None)
    rows = records.select(
        *(cells.alias(sheet.cell(index)) for index, cells in enumerate(found.values())),
        LINE,
        pl.when(broken.is_not_null()).then(pl.lit(0)).alias(WIDTH),
        broken.alias(OVERFLOW),
    )
    names = dict(zip(sheet.cells(len(found)), map(named, found), strict=True))
    return sheet.tidy(rows, len(found)).rename(names)


def _is_json_lines(path: Path) -> bool:
    """One of the first lines is a whole object, and the first does not open a document."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = [line.strip() for line in file.read(limits.MIB).split("\n") if line.strip()][:3]
    if (
        len(head) == 1
        or head[0] == "{"
        or head[0].startswith("[")
        or head[0].endswith(("[", ",", "{"))
    ):
        return False
    return any((_mended(line) or "").startswith("{") for line in head)


def _batches_of_lines(path: Path) -> Iterator[pl.DataFrame]:
    for span in text.split(Blob(path), text.start_of(path), 1, 16, lambda _: True):
        lines = span.lines_of(span.read()).select(
            pl.col(LINE) + span.first_line, broken=pl.col("record").str.strip_chars()
        )
        records = lines["broken"].replace("", None)
        if not _are_valid(records.drop_nulls()):
            records = pl.Series([line and _mended(line) for line in records], dtype=pl.String)
        yield lines.with_columns(record=records)


def _are_valid(records: pl.Series) -> bool:
    try:
        return len(_LIST.decode(f"[{records.str.join(',').item()}]")) == records.len()
    except msgspec.DecodeError:
        return False


def _mended(record: str) -> str | None:
    """The record as strict JSON, or None if it is no JSON at all."""
    try:
        _ANY.decode(record)
    except msgspec.DecodeError:
        try:
            return _strict(record).decode()
        except ValueError:
            return None
    return record


def _strict(document: str) -> bytes:
    # JSON can spell half a surrogate pair, which UTF-8 cannot.
    return json.dumps(_LENIENT.decode(document), ensure_ascii=False).encode(errors="replace")


def _document(path: Path, spare: Path) -> Raw:
    """It is mapped into memory, not read. The map is of a copy, which nobody can cut short meanwhile."""
    if path.stat().st_size > limits.JSON_DOCUMENT_BYTES:
        raise sheet.too_large(
            "as one JSON document, rather than JSON Lines, it is", limits.JSON_DOCUMENT_BYTES
        )
    with Path(shutil.copyfile(path, spare)).open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    try:
        return _ANY.decode(content[text.start_of(path) :])
    except msgspec.DecodeError:
        pass
    try:
        return Raw(_strict(spare.read_text("utf-8-sig", errors="replace").strip()))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise RefusedError(
            f"it is not valid JSON: {error.msg} at {where}. Fix it, or export it again."
        ) from None


def _starts(value: Raw, *brackets: bytes) -> bool:
    return bytes(memoryview(value)[:1]) in brackets


def _lists_in(document: Raw) -> dict[str, list[Raw]]:
    """By the key that each stands under."""
    if _starts(document, b"["):
        records = _LIST.decode(document)
        lists = _of_pages(records) or {"": records}
    else:
        lists = dict(_unwrapped(document, "", 1)) or {
            "": [document] if _OBJECT.decode(document) else []
        }
    if not any(lists.values()) or lists.get(_ORDERS) == []:
        raise RefusedError("orders must be a non-empty list")
    return lists


def _remarks(document: Raw) -> dict[str, str]:
    members = _OBJECT.decode(document) if _starts(document, b"{") else {}
    return {
        key: bytes(value).decode(errors="replace").strip('"')
        for key, value in members.items()
        if len(value) <= _LONGEST_REMARK and not _starts(value, b"[", b"{")
    }


def _of_pages(pages: list[Raw]) -> dict[str, list[Raw]]:
    """An API's answers may have been saved one after the other, each with a list of orders."""
    found: dict[str, list[Raw]] = {}
    for page in pages:
        members = _OBJECT.decode(page) if _starts(page, b"{") else {}
        lists = [key for key in _PAGED if key in members and _starts(members[key], b"[")]
        if not lists or any(
            classes_in(key) & {"id", "name", "date", "customer"} for key in members
        ):
            return {}
        found.setdefault(lists[0], []).extend(_LIST.decode(members[lists[0]]))
    return found


def _unwrapped(wrapper: Raw, name: str, depth: int) -> Iterator[tuple[str, list[Raw]]]:
    """The lists of objects under keys such as `data.orders.edges`."""
    members = _OBJECT.decode(wrapper)
    if _ORDERS not in members and _is_a_record(members):
        yield "" if name == _ORDERS else name, [wrapper]
        return
    if members and all(_A_DAY.fullmatch(key) and _starts(members[key], b"[") for key in members):
        days = members.items()
        yield name, [_dated(one, day) for day, records in days for one in _LIST.decode(records)]
        return
    if len(members) > 1 and all(
        _starts(one, b"{") and re.search(r"\d", key) for key, one in members.items()
    ):
        yield name, list(members.values())  # each under its id
        return
    if len(members) > _MOST_KEYS_OF_A_WRAPPER:
        return
    for key, member in members.items():
        own = f"{name} " if key in ("edges", "nodes") else key
        if _starts(member, b"["):
            records = _LIST.decode(member)
            if key == _ORDERS or (records and _starts(records[0], b"{")):
                yield (
                    own,
                    [
                        _OBJECT.decode(edge).get("node", edge) if _starts(edge, b"{") else edge
                        for edge in records
                    ]
                    if key == "edges"
                    else records,
                )
        elif _starts(member, b"{") and depth < _DEEPEST_WRAPPER:
            yield from _unwrapped(member, own, depth + 1)
        elif key == _ORDERS:
            yield key, []


def _dated(record: Raw, day: str) -> Raw:
    """With the day that it stood under as its `date`, unless it has its own."""
    if not _starts(record, b"{"):
        return record
    return Raw(msgspec.json.encode({"date": day} | _OBJECT.decode(record)))


def _is_a_record(members: dict[str, Raw]) -> bool:
    """An order has its own number, or an id beside its lines. What wraps a list has neither."""
    plain = [classes_in(key) for key, one in members.items() if not _starts(one, b"{", b"[")]
    inner = [classes_in(key) for key, one in members.items() if _starts(one, b"{", b"[")]
    has_lines = any("lines" in one or "product" in one for one in inner)
    return {"order", "id"} in plain or (has_lines and {"id"} in plain)


def _batches_of(records: list[Raw]) -> Iterator[pl.DataFrame]:
    sampled = records[:: len(records) // 100 + 1]
    step = max(1, sheet.PART_BYTES * len(sampled) // sum(map(len, sampled))) if records else 1
    for start in range(0, len(records), step):
        batch = json_values.texts(records[start : start + step]).to_frame("record")
        yield batch.with_row_index(LINE, start + 1).with_columns(broken=pl.lit(None, pl.String))
