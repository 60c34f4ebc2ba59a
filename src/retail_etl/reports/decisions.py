"""The decisions, for people."""

import json
from typing import Any

import polars as pl

from retail_etl.model.faults import Fault
from retail_etl.model.results import Decision
from retail_etl.model.tables import DECISIONS
from retail_etl.storage.snapshot import Snapshot


def listed(state: Snapshot, chosen: pl.Expr) -> list[Decision]:
    rows = state.read(DECISIONS).filter(chosen).sort("decision_id")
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
        reject_id=row["file_id"] and f"R{row['file_id']}-{row['source_line']}",
        reasons=list(dict.fromkeys(fault.code for fault in Fault.listed_in(row["faults"]))),
        cells=json.loads(row["cells"] or "{}"),
        settings=settings["given"] if row["kind"] == "fix" and settings else settings,
    )
