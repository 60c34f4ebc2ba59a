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

from retail_etl.contract.header_words import classes_in
from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet

Columns = dict[str, pl.Series]

_NULL = Raw(b"null")
_APART = "\0"  # valid JSON never holds it
_KEYS_SAMPLED = 20
_FRACTION = pl.Decimal(38, 6)
_UNDER_AN_ID = r'^\{\s*"(-[^"]*|[^"]*\d[^"]*)"\s*:\s*\{'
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
        values = _as_lists(key, values)
        is_object = values.str.starts_with("{") & (values != "{}")
        if is_object.any():
            inner = columns(values.set(~is_object, "{}"), depth + 1)
            found |= _under(key, inner)
        if not is_object.all():
            own = _plain(values.set(is_object, "null"))
            found[key] = own.fill_null(found[key]) if key in found else own
        sheet.check_width(len(found))
    return found


def _under(key: str, inner: Columns) -> Columns:
    """MongoDB wraps a value in its type, and some APIs give money as a fraction."""
    if all(name.startswith("$") for name in inner):
        return {key: pl.select(pl.coalesce(inner.values())).to_series()} if inner else {}
    found = {f"{key}.{name}": cells for name, cells in inner.items()}
    if inner.keys() >= {"amount", "divisor"}:
        amount, divisor = (found.pop(f"{key}.{name}") for name in ("amount", "divisor"))
        number, by = (one.cast(_FRACTION, strict=False) for one in (amount, divisor))
        value = (number / by.set((by == 0).fill_null(False), None)).cast(pl.String)
        found[key] = value.str.replace(r"(\.\d\d)0+$", "$1").fill_null(amount + "/" + divisor)
    return found


def _as_lists(key: str, values: pl.Series) -> pl.Series:
    """Lines may stand each under its id, and a converter from XML writes a list of one without brackets."""
    if classes_in(key).isdisjoint({"lines", "product"}):
        return values
    is_object = values.str.starts_with("{") & (values != "{}")
    if not is_object.any():
        return values
    objects = values.filter(is_object)
    if objects.str.contains(_UNDER_AN_ID).all():
        members = (b",".join(one.values()) for one in _OBJECTS.decode(_as_one_list(objects)))
        objects = pl.Series(members, dtype=pl.Binary).cast(pl.String)
    elif not values.str.contains(r"^\[\s*\{").any():
        return values
    return values.clone().scatter(is_object.arg_true(), "[" + objects + "]")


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
