"""The decisions, for people."""

import json
from typing import Any

import polars as pl

from retail_etl.model.columns import ROW
from retail_etl.model.faults import Fault
from retail_etl.model.previews import Decided
from retail_etl.model.results import Decision
from retail_etl.model.tables import DECISIONS, FILES, REJECTS
from retail_etl.reports.rejects import mentioning
from retail_etl.storage.decisions import ONE_SETTLEMENT
from retail_etl.storage.snapshot import Snapshot

_KINDS = {"fixed": ["fix", "settlement"], "dismissed": ["dismissal"]}

c = pl.col


def listed(state: Snapshot, chosen: pl.Expr) -> list[Decision]:
    return _with_files(state, state.read(DECISIONS).filter(chosen).sort("decision_id"))


def page(state: Snapshot, how: str, search: str | None, offset: int, limit: int) -> Decided:
    """Newest first. A settlement is stored for each line of its order, and shown once."""
    is_shown = (c("kind") != "settlement") | pl.struct(ONE_SETTLEMENT).is_first_distinct()
    rows = state.read(DECISIONS).filter(c("undone_by").is_null(), c("kind").is_in(_KINDS[how]))
    if search:
        rejects = state.scan(REJECTS).filter(mentioning(state, search)).select(ROW).collect()
        is_of_one = pl.struct(ROW).is_in(rejects.to_struct().implode())
        rows = rows.filter(is_of_one | mentioning(state, search, "cells"))
    rows = rows.filter(is_shown).sort("decision_id", descending=True)
    return Decided(count=rows.height, decisions=_with_files(state, rows.slice(offset, limit)))


def _with_files(state: Snapshot, decisions: pl.DataFrame) -> list[Decision]:
    names = state.read(FILES, columns=["file_id", "name"])
    rows = decisions.join(names, on="file_id", how="left", maintain_order="left")
    return [_described(row) for row in rows.iter_rows(named=True)]


def _described(row: dict[str, Any]) -> Decision:
    settings = json.loads(row["settings"] or "{}")
    return Decision(
        id=f"D{row['decision_id']}",
        kind=row["kind"],
        run_id=row["run_id"],
        undone_by=row["undone_by"],
        source=row["source"],
        order_id=row["order_id"],
        file=row["name"],
        source_line=row["source_line"],
        reject_id=row["file_id"] and f"R{row['file_id']}-{row['source_line']}",
        reasons=list(dict.fromkeys(fault.code for fault in Fault.listed_in(row["faults"]))),
        cells=json.loads(row["cells"] or "{}"),
        settings=settings["given"] if row["kind"] == "fix" and settings else settings,
    )
