"""JSON Lines, a JSON array, or `{"orders": […]}`.

Polars parses the flat records. It passes numbers through floats, which is exact up to 15 digits, so any record
with a longer number, a nested value or an unseen key is first rewritten by Python's parser, numbers as text.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from retail_etl.model import limits
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet, text
from retail_etl.readers.blob import Blob
from retail_etl.readers.sheet import Sheet

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_STRING = r'"(?:[^"\\]|\\.)*"'
_PLAIN_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:[0-9a-cA-Ce-fE-F][0-9a-fA-F]|[dD][0-7])[0-9a-fA-F]{2})*"'
_SHORT_NUMBER = r"-?(?:(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{1,6})?|[1-9][0-9]{9,17})"
_KEYS_SAMPLED = 100


@dataclass(frozen=True)
class JsonPart:
    records: text.Span | pl.DataFrame
    keys: list[str]
    flat: bool

    @property
    def first_line(self) -> int:
        return (
            self.records.first_line
            if isinstance(self.records, text.Span)
            else int(self.records[LINE][0])
        )

    def read(self) -> pl.DataFrame:
        schema = dict.fromkeys(self.keys or [""], pl.String)
        if self.flat and isinstance(self.records, text.Span):
            rows = pl.read_ndjson(self.records.read(), schema=schema)
            notes = pl.select(pl.int_range(rows.height).alias(LINE) + self.records.first_line)
        else:
            notes = (
                _records(self.records)
                if self.flat
                else _flatten_odd(_records(self.records), self.keys)
            )
            rows = pl.read_ndjson(notes["record"].str.join("\n").item().encode(), schema=schema)
        rows.columns = sheet.cells(rows.width)
        return sheet.tidy(rows.hstack(notes), len(self.keys))

    def head(self) -> "JsonPart":
        records = self.records
        return replace(
            self,
            records=records.head()
            if isinstance(records, text.Span)
            else records.head(sheet.HEAD_ROWS),
        )


def open_json(path: Path, encoding: str) -> Sheet:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = [line for line in file.read(limits.MIB).split("\n") if line.strip()][:3]
    sources: Sequence[text.Span | pl.DataFrame]
    blob = Blob(path) if _is_json_lines(head) else None
    if blob:
        sources, enveloped = (
            text.split(blob, text.start_of(path), 1, len(_keys(head)), lambda _: True, bulk=2),
            False,
        )
    else:
        elements, enveloped = _document(path)
        rows = sheet.rows_per_part(len(_keys(elements["record"].head(_KEYS_SAMPLED))))
        sources = list(elements.iter_slices(rows))
    with ThreadPoolExecutor(2) as pool:
        surveys = list(pool.map(_survey, sources))
    keys = list({key: None for found, _ in surveys for key in found})
    parts = [
        JsonPart(source, keys, is_flat)
        for source, (_, is_flat) in zip(sources, surveys, strict=True)
    ]
    name = f"{encoding} JSON{' Lines' if blob else ''}"
    return Sheet(
        name, sheet.name_columns(keys), parts, numbers="exact", enveloped=enveloped, blob=blob
    )


def _survey(source: text.Span | pl.DataFrame) -> tuple[dict[str, None], bool]:
    """The keys of some records, and whether all are flat. Python parses only those that a few keys do not explain."""
    odd, keys = _records(source), dict[str, None]()
    for sampled in (1, _KEYS_SAMPLED):
        keys |= _keys(odd["record"].head(sampled))
        odd = odd.filter(~_is_flat(list(keys)))
    return keys | _keys(odd["record"]), odd.is_empty()


def _is_json_lines(head: list[str]) -> bool:
    """One of the first lines is a whole object that starts its line and is followed by no comma or bracket."""
    if (
        head[0].strip() == "{"
        or head[0].lstrip().startswith("[")
        or re.search(r'"orders"\s*:', head[0])
    ):
        return False
    records = [_parse(line) for line in head]
    if len(head) == 1:
        return bool(records[0]) and not re.search(r":\s*\[\s*\{", head[0])
    return any(records) and not head[0].rstrip().endswith("[")


def _records(source: text.Span | pl.DataFrame) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    return source.lines_of(source.read()).with_columns(pl.col(LINE) + source.first_line)


def _is_flat(keys: list[str]) -> pl.Expr:
    names = "|".join(pl.escape_regex(json.dumps(key, ensure_ascii=False)) for key in keys) or '""'
    pair = (
        rf"[ \t]*(?:{names})[ \t]*:[ \t]*(?:{_PLAIN_STRING}|{_SHORT_NUMBER}|true|false|null)[ \t]*"
    )
    return pl.col("record").str.contains(rf"^\{{{pair}(?:,{pair})*\}}[ \t]*$")


def _keys(records: Iterable[str]) -> dict[str, None]:
    keys: dict[str, None] = {}
    for record in records:
        keys |= dict.fromkeys(_parse(record) or ())
        sheet.check_width(len(keys))
    return keys


def _parse(record: str) -> dict[str, str | None] | None:
    """An object's values as text, with `{"a": {"b": 1}}` under the key `a.b`. None for anything else."""
    try:
        value = _DECODER.decode(record)
        return dict(_leaves(value, "", 1)) if isinstance(value, dict) else None
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        return None


def _leaves(value: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, str | None]]:
    for key, inner in value.items():
        name = _encodable(prefix + key)
        if isinstance(inner, dict | list) and depth + _depth(inner) > limits.JSON_DEPTH:
            raise _too_deep()
        if isinstance(inner, dict) and inner:
            yield from _leaves(inner, f"{name}.", depth + 1)
        elif inner is None or isinstance(inner, str):
            yield name, inner and _encodable(inner)
        else:
            yield name, _encodable(json.dumps(inner, ensure_ascii=False))


def _depth(value: object) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _encodable(value: str) -> str:
    # JSON can spell half a surrogate pair, which UTF-8 cannot.
    return value.encode(errors="replace").decode()


def _too_deep() -> RefusedError:
    return RefusedError(
        f"its JSON nests deeper than the limit of {limits.JSON_DEPTH}. Export flat order lines."
    )


def _flatten_odd(records: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Rewrite the records that Polars cannot be trusted with. One that is no object is kept as overflow."""
    flat = records.select(_is_flat(keys)).to_series()
    rewritten = []
    for line, record in records.filter(~flat).select(LINE, "record").iter_rows():
        values = _parse(record)
        broken = record.strip() if values is None else ""
        rewritten.append((line, json.dumps(values or {}), 0 if broken else None, broken or None))
    schema = {
        LINE: records.schema[LINE],
        "record": pl.String(),
        WIDTH: pl.Int32(),
        OVERFLOW: pl.String(),
    }
    odd = pl.DataFrame(rewritten, schema=schema, orient="row")
    return pl.concat([records.filter(flat), odd], how="diagonal").sort(LINE)


def _document(path: Path) -> tuple[pl.DataFrame, bool]:
    """The text of each element of the document's list of orders, and whether the list was under `orders`."""
    if path.stat().st_size > limits.JSON_DOCUMENT_BYTES:
        raise sheet.too_large(
            "as one JSON document, rather than JSON Lines, it is", limits.JSON_DOCUMENT_BYTES
        )
    document = path.read_text("utf-8-sig", errors="replace").strip()
    opening = re.match(r'\[|\{\s*"orders"\s*:\s*\[', document)
    closing = re.search(r"\]\s*\}\Z" if document[0] == "{" else r"\]\Z", document[-100:])
    elements = None
    if opening and closing:
        elements = _split_elements(document[opening.end() : len(document) - len(closing[0])])
    enveloped = document[0] == "{"
    if elements is None:
        values, enveloped = _find_list(document)
        elements = pl.Series(
            [_encodable(json.dumps(value, ensure_ascii=False)) for value in values], dtype=pl.String
        )
    if elements.is_empty():
        raise RefusedError("orders must be a non-empty list")
    return elements.alias("record").to_frame().with_row_index(LINE, 1), enveloped


def _split_elements(body: str) -> pl.Series | None:
    """Cut a list of shallow objects apart without parsing it. None unless the pieces cover the whole text."""
    nested = rf"(?:[^\[\]{{}}\"]|{_STRING})*"
    for _ in range(3):
        nested = rf"(?:[^\[\]{{}}\"]|{_STRING}|[\[{{]{nested}[\]}}])*"
    whole = pl.Series([body + ","])
    pieces = whole.str.extract_all(rf"\s*\{{{nested}\}}\s*,").explode()
    if pieces.str.len_bytes().cast(pl.Int64).sum() != whole.str.len_bytes().item():
        return None
    return pieces.str.strip_chars(", \t\r\n").str.replace_all(r"\s*\n\s*", " ")


def _find_list(document: str) -> tuple[list[Any], bool]:
    try:
        value = _DECODER.decode(document)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise RefusedError(
            f"it is not valid JSON: {error.msg} at {where}. Fix it, or export it again."
        ) from None
    if isinstance(value, list):
        return value, False
    if "orders" in value or not value:
        return value["orders"] if isinstance(value.get("orders"), list) else [], True
    lists = [
        inner
        for inner in value.values()
        if isinstance(inner, list) and inner and isinstance(inner[0], dict)
    ]
    is_wrapper = len(lists) == 1 and not any(re.search(r"(?i)order.?(id|n)", key) for key in value)
    return lists[0] if is_wrapper else [value], False
