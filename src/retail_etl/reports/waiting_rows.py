"""The open rejects with their cells, and each order in conflict beside the stored one."""

import json
from typing import Any

import polars as pl

from retail_etl.execution import stored
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, ROW, Folded, is_unknown
from retail_etl.model.faults import SEPARATOR, Fault
from retail_etl.model.previews import Case, Conflict, OpenReject, OrderLine, OrderSide, Waiting
from retail_etl.model.tables import CUSTOMERS, FACTS, HELD, LOCATIONS, PRODUCTS, REJECTS
from retail_etl.readers.sheet import EXTRA_CELLS
from retail_etl.storage import ledger
from retail_etl.storage.snapshot import Snapshot

_CASE = "_case"  # the first line of its rows
_MOST_LINES, _MOST_STORED = 50, 2

c = pl.col


def newest_first(state: Snapshot, chosen: pl.Expr) -> pl.LazyFrame:
    return state.scan(REJECTS).filter(chosen, state="open").sort(ROW, descending=[True, False])


def described(state: Snapshot, rejects: pl.DataFrame) -> list[OpenReject]:
    readings = {one.file_id: one for one in ledger.readings_of(state, rejects["file_id"])}
    plans = {file_id: reading.frozen_plan() for file_id, reading in readings.items()}
    return [
        _describe(row, readings[row["file_id"]].name, plans[row["file_id"]])
        for row in rejects.iter_rows(named=True)
    ]


def _describe(row: dict[str, Any], file: str, plan: Plan) -> OpenReject:
    cells = row["raw"] and json.loads(row["raw"])
    columns = {str(field): column for field, column in plan.columns.items()}
    # A row that is held back is good, whatever a fix has mended in it.
    faults = [fault for fault in Fault.listed_in(row["faults"]) if fault.code in row["reasons"]]
    named = {fault.field for fault in faults}
    suspects = [column for field, column in columns.items() if field in named]
    suspects += [EXTRA_CELLS] if cells and cells.get(EXTRA_CELLS) else []
    more = {"file": file, "reasons": row["reasons"].split(SEPARATOR), "cells": cells}
    quoted = {field: f"“{column}”" for field, column in columns.items()}
    more["explanation"] = "; ".join(fault.wording(quoted) for fault in faults) or row["details"]
    return OpenReject.model_validate(row | more | {"columns": columns, "suspects": suspects})


def cases(state: Snapshot, chosen: pl.Expr, offset: int, limit: int) -> Waiting:
    held = state.scan(HELD).filter(c(Folded.HOLD).str.starts_with("order_conflict"))
    of_orders = held.select(*ROW, c(LINE).min().over("file_id", "order_id").alias(_CASE))
    rejects = (
        state.scan(REJECTS)
        .filter(state="open")
        .join(of_orders, on=ROW, how="left")
        .with_columns(c(_CASE).fill_null(c(LINE)))
    )
    key = ["file_id", _CASE]
    matching = rejects.filter(chosen).select(key).unique().collect()
    shown = matching.sort(key, descending=[True, False]).slice(offset, limit)
    rows = rejects.join(shown.lazy(), on=key, how="semi").collect()
    rows = rows.sort(*key, LINE, descending=[True, False, False])
    lines = held.join(rows.lazy().select(*ROW, _CASE), on=ROW).sort(ROW).collect()
    conflicts = _conflicts(state, lines) if lines.height else {}
    rows = rows.filter(pl.int_range(pl.len()).over(key) < _MOST_LINES)
    found: dict[tuple[int, int], Case] = {}
    for place, reject in zip(rows.select(key).rows(), described(state, rows), strict=True):
        case = found.setdefault(place, Case(rejects=[], conflict=conflicts.get(place)))
        case.rejects.append(reject)
    return Waiting(count=matching.height, cases=list(found.values()))


def _conflicts(state: Snapshot, held: pl.DataFrame) -> dict[tuple[Any, ...], Conflict]:
    number = identity.number(c("order_id")).alias("_number")
    facts = _with_descriptions(state, held["order_id"]).with_columns(number)
    file_ids = pl.concat([held["file_id"], facts["file_id"]])
    names = {one.file_id: one.label for one in ledger.readings_of(state, file_ids)}
    orders = held.with_columns(number).partition_by("file_id", _CASE, as_dict=True)
    found = {}
    for place, new in orders.items():
        first = new.row(0, named=True)
        alike = facts.filter(source=first["source"], _number=first["_number"])
        # Where numbers start again, many orders have this one. The nearest in time are meant.
        distance = (c("order_date").min().over("order_id") - first["order_date"]).abs()
        nearest = alike.sort(distance, "order_id", "line_no").partition_by("order_id")
        found[place] = Conflict(
            source=first["source"],
            order_id=first["_number"],
            explanation=Fault.listed_in(first[Folded.HOLD])[0].wording(),
            new=_side(new, names),
            stored=[_side(order, names) for order in nearest[:_MOST_STORED]],
        )
    return found


def _with_descriptions(state: Snapshot, order_ids: pl.Series) -> pl.DataFrame:
    facts = state.scan(FACTS, state.holding(FACTS, order_ids)).filter(stored.is_among(order_ids))
    for table, columns in (
        (CUSTOMERS, ["customer_name"]),
        (PRODUCTS, ["product_name"]),
        (LOCATIONS, ["store", "city"]),
    ):
        facts = facts.join(state.scan(table).select(*table.key, *columns), on=table.key, how="left")
    return facts.collect()


def _side(lines: pl.DataFrame, names: dict[int, str]) -> OrderSide:
    def known(name: str, key: str) -> pl.Expr:
        return pl.coalesce(name, pl.when(~is_unknown(key)).then(key))

    place = pl.concat_str("store", "till_id", "city", separator=", ", ignore_nulls=True)
    order = lines.select(
        c("order_date").min(),
        c("status", "currency").first(),
        c("revenue").sum(),
        customer=known("customer_name", "customer_id").first(),
        place=place.replace("", None).first(),
    )
    shown = lines.head(_MOST_LINES).select(
        "quantity", "amount", product=known("product_name", "product_id")
    )
    return OrderSide(
        file=names[lines["file_id"][-1]],
        lines=[OrderLine(**line) for line in shown.to_dicts()],
        **order.row(0, named=True),
    )
