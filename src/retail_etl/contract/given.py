"""Settings as they are given: as flags or keywords, and in layers that make one contract."""

import datetime as dt
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypedDict

from pydantic import ValidationError

from retail_etl.contract.model import (
    Conflicts,
    Contract,
    Corrections,
    DateOrder,
    DecimalMark,
    DiscountKind,
    Kind,
    Meaning,
    Negatives,
    Repeats,
    Shortfall,
)
from retail_etl.contract.setting import Lifetime, Setting
from retail_etl.model.errors import UsageError

SETTINGS: dict[str, Setting] = {
    name: next(note for note in field.metadata if isinstance(note, Setting))
    for name, field in Contract.model_fields.items()
}
FLAGGED = {name: setting for name, setting in SETTINGS.items() if setting.flag}
# Their flags take a name and a value, as in --map FIELD=COLUMN.
PAIRED = [name for name, setting in FLAGGED.items() if "=" in (setting.value or "")]


def lasting(given: Mapping[str, Any], *lifetimes: Lifetime) -> dict[str, Any]:
    """Those of the settings that have one of these lifetimes."""
    return {name: value for name, value in given.items() if SETTINGS[name].lifetime in lifetimes}


def as_flags(given: Mapping[str, Any]) -> list[str]:
    """The settings as arguments of the command line.

    Example:
        >>> as_flags({"date_order": "dmy", "columns": {"amount": "Net Sales"}})
        ['--date-order', 'dmy', '--map', 'amount=Net Sales']
    """
    arguments = []
    for name, value in given.items():
        flag = str(FLAGGED[name].flag)
        if isinstance(value, bool):
            arguments.append(flag if value else flag.replace("--", "--no-"))
        elif isinstance(value, Mapping):
            for field, column in value.items():
                arguments += [flag, f"{field}={column}"]
        else:
            arguments += [flag, ",".join(value) if isinstance(value, list) else str(value)]
    return arguments


def pairs(name: str, typed: Iterable[str]) -> dict[str, str]:
    """A setting from its typed values, as in `["ZX=void"]`. The word itself may hold an `=`."""
    split = [pair.rpartition("=") for pair in typed]
    if not all(equals for _, equals, _ in split):
        raise UsageError(f"{FLAGGED[name].flag} takes {FLAGGED[name].value}.")
    return {word.strip(): value.strip().lower() for word, _, value in split}


class Settings(TypedDict, total=False):
    """For type checkers: the settings that have a flag, as keyword arguments of the API."""

    source: str
    columns: Mapping[str, str]
    require: list[str]
    date_order: DateOrder
    swapped_dates: bool
    decimal: DecimalMark
    discount: DiscountKind
    encoding: str
    sheet: str
    currency: str
    overrule_signs: bool
    minor_units: bool
    tax_included: bool
    tax_rate: Decimal | float | str
    shortfall: Shortfall
    unused: list[str]
    status: Mapping[str, Meaning]
    kinds: Mapping[str, Kind]
    timezone: str
    date: dt.date | str
    missing: list[str]
    fractional_quantities: bool
    repeats: Repeats
    negatives: Negatives
    corrections: Corrections
    conflicts: Conflicts
    key: list[str]
    joins: Mapping[str, str]
    tables: list[str]
    query: str
    all_rows: bool
    restarts: bool
    strict: bool
    max_quarantined: float
    expect_rows: int
    expect_amount: Decimal | str


def overlaid(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """A later set of settings wins, and those that are tables merge entry by entry."""
    merged: dict[str, Any] = {}
    for settings in layers:
        for name, above in settings.items():
            below = merged.get(name)
            are_tables = isinstance(below, Mapping) and isinstance(above, Mapping)
            if name in PAIRED and are_tables:
                merged[name] = {**merged[name], **above}
            elif name == "unused" and isinstance(below, list) and isinstance(above, list):
                merged[name] = list(dict.fromkeys([*below, *above]))
            else:
                merged[name] = above
    return merged


def layer(*layers: Mapping[str, Any], origin: str = "The settings") -> Contract:
    """One contract from several sets of settings, as `overlaid` merges them."""
    merged = overlaid(*layers)
    try:
        return Contract.model_validate(merged)
    except ValidationError as invalid:
        faults = "; ".join(dict.fromkeys(_explain(fault) for fault in invalid.errors()))
        raise UsageError(f"{origin} cannot be used: {faults}.") from None


def _explain(fault: Mapping[str, Any]) -> str:
    where = ".".join(str(step) for step in fault["loc"] if step != "[key]")
    if fault["type"] == "extra_forbidden":
        return f"`{where}` is not a setting (the settings are {', '.join(Contract.model_fields)})"
    return f"`{where}` {fault['msg'].removeprefix('Value error, ').removeprefix('Input ')}"
