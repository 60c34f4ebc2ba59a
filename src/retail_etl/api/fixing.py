"""Rejects with their cells, to be fixed without a spreadsheet."""

import json
from collections.abc import Mapping
from typing import Any, Unpack

import polars as pl

from retail_etl.api.history import replay
from retail_etl.api.queries import choose_rejects, open_warehouse
from retail_etl.contract.files import ContractSource
from retail_etl.contract.model import Settings
from retail_etl.execution.job import start_job
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import UsageError
from retail_etl.model.faults import SEPARATOR, Fault
from retail_etl.model.results import Money, Result, RunResult
from retail_etl.model.tables import REJECTS
from retail_etl.readers.sheet import EXTRA_CELLS
from retail_etl.reports.rejects import as_csv, original_rows
from retail_etl.star.rejects import REJECT_ID
from retail_etl.storage import ledger
from retail_etl.storage.store import Location


class OpenReject(Result):
    """A quarantined row. Its `cells`, which are null if the contract keeps none, may hold a customer's details."""

    reject_id: str
    run_id: str
    file: str
    source_line: int
    order_id: str | None
    reasons: list[str]
    details: str
    explanation: str  # `details`, with the file's own names for its columns
    amount: Money | None
    currency: str | None
    cells: dict[str, str | None] | None
    columns: dict[str, str]  # field to column
    suspects: list[str]  # the columns that `details` is about


def open_rejects(
    *,
    warehouse: Location = None,
    run_id: str | None = None,
    reason: str | None = None,
    limit: int = 100,
    offset: int = 0,
) -> list[OpenReject]:
    """The open rejects that match: the newest file first, and each file from its top."""
    state = open_warehouse(warehouse)
    matching = state.scan(REJECTS).filter(choose_rejects(state, run_id, reason, ()), state="open")
    rows = (
        matching.sort("file_id", "source_line", descending=[True, False])
        .slice(offset, limit)
        .collect()
    )
    found = []
    for of_file in rows.partition_by("file_id", maintain_order=True):
        reading = ledger.reading_of(state, of_file["file_id"][0])
        plan = reading.frozen_plan()
        found += [_describe(row, reading.name, plan) for row in of_file.iter_rows(named=True)]
    return found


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


def fix(
    cells: Mapping[str, Mapping[str, str | None]],
    *,
    warehouse: Location = None,
    contract: ContractSource = None,
    dry_run: bool = False,
    dashboard: bool = True,
    **settings: Unpack[Settings],
) -> RunResult:
    """Replay rejects with some of their cells changed, as in `fix({"R1-5": {"Amount": "12.50"}})`."""
    state = open_warehouse(warehouse)
    rejects = (
        state.scan(REJECTS)
        .filter(pl.col("reject_id").is_in(list(cells)))
        .drop_nulls("raw")
        .collect()
    )
    if lacking := cells.keys() - set(rejects["reject_id"]):
        raise UsageError(
            f"There is no reject {min(lacking)!r} whose cells were kept. See the open rejects."
        )
    edited = [
        _edit(reject_id, raw, cells[reject_id])
        for reject_id, raw in rejects.select("reject_id", "raw").rows()
    ]
    fixes = original_rows(rejects.with_columns(raw=pl.Series(edited, dtype=pl.String)))
    # The rest would describe the edited row.
    fixes = fixes.with_columns(pl.col(REJECT_ID).str.split("~").list.first())
    with start_job(state.store) as job:
        # As text and not as a frame, whose 1.200 could only be one and a fifth.
        (path := job.workdir / "fixes.csv").write_bytes(as_csv(fixes))
        return replay(
            path,
            literal=True,
            warehouse=warehouse,
            contract=contract,
            dry_run=dry_run,
            dashboard=dashboard,
            **settings,
        )


def _edit(reject_id: str, raw: str, changes: Mapping[str, str | None]) -> str:
    cells = json.loads(raw)
    if unknown := changes.keys() - cells.keys() - {EXTRA_CELLS}:
        raise UsageError(
            f"Reject {reject_id} has no column {min(unknown)!r}. Use the names of its own cells."
        )
    return json.dumps(cells | dict(changes))
