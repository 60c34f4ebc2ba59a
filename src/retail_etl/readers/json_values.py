"""JSON objects as columns of text. msgspec cuts them apart, so no number passes through a float."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet

Columns = dict[str, pl.Series]

_NULL = Raw(b"null")
_APART = "\0"  # valid JSON never holds it
_KEYS_SAMPLED = 20
_OBJECTS = msgspec.json.Decoder(list[dict[str, Raw]])
_LISTS = msgspec.json.Decoder(list[list[Raw]])


def too_deep() -> RefusedError:
    return RefusedError(
        f"its JSON nests deeper than the limit of {limits.JSON_DEPTH}. Export flat order lines."
    )


def texts(values: Sequence[Raw]) -> pl.Series:
    """Each value's JSON text."""
    joined = _APART.encode().join(values).decode(errors="replace")
    return pl.Series([joined]).str.split(_APART).explode().head(len(values))


def _as_one_list(values: pl.Series) -> str:
    return f"[{values.str.join(',').item()}]"


def columns(objects: pl.Series, depth: int = 1) -> Columns:
    """The values of some objects, by key. `{"a": {"b": 1}}` has the key `a.b`, and a list stays JSON."""
    if depth > limits.JSON_DEPTH:
        raise too_deep()
    found: Columns = {}
    for key, values in _values_by_key(_as_one_list(objects), objects).items():
        is_object = values.str.starts_with("{") & (values != "{}")
        if is_object.any():
            inner = columns(values.set(~is_object, "{}"), depth + 1)
            found |= {f"{key}.{name}": cells for name, cells in inner.items()}
        if not is_object.all():
            found[key] = _plain(values.set(is_object, "null"))
        sheet.check_width(len(found))
    return found


def _values_by_key(document: str, objects: pl.Series) -> Columns:
    """Structs are several times as fast as dicts, so the keys of the first objects are tried first."""
    keys = _keys(_as_one_list(objects.head(_KEYS_SAMPLED)))
    try:
        records = _decoder(keys).decode(document)
    except (msgspec.ValidationError, ValueError):
        dicts = _OBJECTS.decode(document)
        keys = tuple(dict.fromkeys(chain.from_iterable(dicts)))
        sheet.check_width(len(keys))
        return {key: texts([one.get(key, _NULL) for one in dicts]) for key in keys}
    return {key: texts(list(map(attrgetter(f"f{n}"), records))) for n, key in enumerate(keys)}


def _keys(document: str) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(chain.from_iterable(_OBJECTS.decode(document))))
    sheet.check_width(len(keys))
    return keys


@lru_cache(maxsize=256)
def _decoder(keys: tuple[str, ...]) -> "msgspec.json.Decoder[Any]":
    names = {f"f{number}": key for number, key in enumerate(keys)}
    fields = [(name, Raw, _NULL) for name in names]
    record = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(list[record])  # type: ignore[valid-type]


def _plain(values: pl.Series) -> pl.Series:
    """A string without its quotes and escapes, null for `null`, and anything else as it is written."""
    is_escaped = values.str.starts_with('"') & values.str.contains("\\", literal=True)
    plain = values.str.strip_chars('"').set(values == "null", None)
    if not is_escaped.any():
        return plain
    strings = json.loads(_as_one_list(values.filter(is_escaped)))
    return plain.scatter(is_escaped.arg_true(), pl.Series(strings, dtype=pl.String))


def elements(lists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The objects in some lists, and for each the index of its list. Anything else is passed over."""
    is_list = lists.str.starts_with("[").fill_null(False)
    try:
        decoded = _LISTS.decode(_as_one_list(lists.set(~is_list, "[]")))
    except (msgspec.DecodeError, RecursionError):
        raise RefusedError(
            "a cell that should hold a list of lines is not valid JSON. Export the orders again."
        ) from None
    counts = pl.Series(list(map(len, decoded)), dtype=pl.UInt32)
    owners = pl.select(pl.int_range(counts.len(), dtype=pl.UInt32).repeat_by(counts))
    found = texts(list(chain.from_iterable(decoded)))
    is_object = found.str.starts_with("{")
    return found.filter(is_object), owners.to_series().explode().drop_nulls().filter(is_object)
