"""Which sheets of a workbook only sum up its others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from retail_etl.commands import settings
from retail_etl.contract.mapping import UnmappedError
from retail_etl.contract.model import Field
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import Sheet, cell
from retail_etl.storage.ledger import Ledger

_BARE, _ITEMISED, _NUMBERED = range(3)


@dataclass
class _Described:
    sheet: Sheet
    detail: int
    columns: dict[Field, str] = field(default_factory=dict)

    def days(self) -> pl.Series:
        """As they are written, without any time."""
        name = cell(self.sheet.header.index(self.columns["order_date"]))
        cells = pl.concat(part.read()[name] for part in self.sheet.parts).drop_nulls()
        return cells.str.replace(r"[ T]\d+:.*", "").unique()


def among(
    sheets: list[Sheet], given_to: Callable[[str | None], dict[str, Any]], ledger: Ledger
) -> list[str | None]:
    """For each sheet, what it lacks if it is taken for a summary: order numbers, or products."""
    if len(sheets) < 2:
        return [None] * len(sheets)
    described = [_described(sheet, given_to(sheet.name), ledger) for sheet in sheets]
    most = max(one.detail for one in described)
    best = [one for one in described if one.detail == most]
    cause = (
        "no column for order_id."
        if most == _NUMBERED
        else "it names no products, unlike another sheet."
    )
    return [None if one.detail == most or _goes_on_from(best, one) else cause for one in described]


def _described(sheet: Sheet, given: dict[str, Any], ledger: Ledger) -> _Described:
    try:
        columns = settings.draft_plan(sheet, settings.resolve(sheet, given, ledger)).columns
    except UnmappedError:
        return _Described(sheet, _BARE)
    except RefusedError:
        return _Described(sheet, _ITEMISED)
    if "order_id" in columns:
        return _Described(sheet, _NUMBERED, columns)
    is_itemised = columns.keys() & {"product_name", "product_id", "sku", "quantity"}
    return _Described(sheet, _ITEMISED if is_itemised else _BARE, columns)


def _goes_on_from(best: list[_Described], other: _Described) -> bool:
    """As a month does in which nobody kept the numbers: it has the same columns, and other days."""
    if not all("order_date" in one.columns and one.sheet.parts for one in (other, *best)):
        return False
    is_alike = any(set(other.sheet.header) < set(one.sheet.header) for one in best)
    if not is_alike or other.detail == _BARE:
        return False
    days = other.days()
    return not any(days.is_in(one.days().implode()).any() for one in best)
