"""An order's versions, each traced to its run, file, line and original text."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from retail_etl.infer import identity
from retail_etl.model.columns import LINE
from retail_etl.model.errors import UsageError
from retail_etl.model.results import OrderVersion, Trace, TracedLine
from retail_etl.model.tables import DORMANT, FACT_HISTORY, FACTS, REJECTS
from retail_etl.readers.sheet import as_json
from retail_etl.storage import archive, ledger
from retail_etl.storage.ledger import Reading
from retail_etl.storage.snapshot import Snapshot

_LINE_VALUES = [
    "order_date",
    "customer_id",
    "product_id",
    "status",
    "quantity",
    "unit_price",
    "amount",
    "revenue",
    "currency",
]
_REJECT_VALUES = ["reject_id", "reasons", "amount", "currency"]


def trace(state: Snapshot, order_id: str, workdir: Path) -> Trace:
    found: list[tuple[int, int, OrderVersion]] = []
    for table, label in (
        (FACTS, "current"),
        (FACT_HISTORY, "replaced"),
        (DORMANT, "identical or stale"),
        (REJECTS, ""),
    ):
        rows = (
            state.scan(table, state.holding(table, pl.Series([order_id])))
            .filter(
                (pl.col("order_id") == order_id) | (identity.number(pl.col("order_id")) == order_id)
            )
            .sort(LINE)
            .collect()
        )
        apart = [
            name for name in ("order_id", "file_id", "state", "replaced_by") if name in rows.columns
        ]
        for lines in (group.to_dicts() for group in rows.partition_by(apart)):
            reading = ledger.reading_of(state, lines[0]["file_id"])
            if table is REJECTS:
                status, shown = f"rejected, {lines[0]['state']}", _REJECT_VALUES
                originals = {line[LINE]: json.loads(line["raw"]) for line in lines if line["raw"]}
            else:
                status, shown = label if reading.in_force else "undone or read again", _LINE_VALUES
                originals = _originals(state, reading, [line[LINE] for line in lines], workdir)
            found.append(
                (
                    reading.position,
                    reading.file_id,
                    _version(reading, status, lines, shown, originals),
                )
            )
    if not found:
        raise UsageError(
            f"There is no order {order_id!r} in the facts, their history or the rejects. Ids are exact text."
        )
    return Trace(
        order_id=order_id,
        versions=[version for *_, version in sorted(found, key=lambda item: item[:2])],
    )


def _version(
    reading: Reading,
    status: str,
    lines: list[dict[str, Any]],
    shown: list[str],
    originals: dict[int, Any],
) -> OrderVersion:
    return OrderVersion(
        source=lines[0]["source"],
        order_id=lines[0]["order_id"],
        state=status,
        run_id=reading.run_id,
        file=reading.label,
        sha256=reading.sha256,
        replaced_by=lines[0].get("replaced_by"),
        lines=[
            TracedLine(
                source_line=line[LINE],
                values={name: line[name] for name in shown},
                original=originals.get(line[LINE]),
            )
            for line in lines
        ],
    )


def _originals(
    state: Snapshot, reading: Reading, lines: list[int], workdir: Path
) -> dict[int, Any]:
    """The cells of these lines in the archive. A replayed line is traced to the file that it was rejected from."""
    if reading.replay_of:
        reading = ledger.reading_of(state, reading.replay_of)
    originals: dict[int, Any] = {}
    if not reading.archive:
        return originals
    sheets = archive.open_archived(state.store, reading, workdir)
    for sheet in archive.as_read(sheets, {reading.sheet: reading.frozen_plan()}, workdir):
        for part in sheet.parts_with(pl.Series(lines)) if sheet.name == reading.sheet else ():
            text = part.read()
            for line, raw in text.select(LINE, as_json(sheet.header, text)).iter_rows():
                originals[line] = json.loads(raw)
    return originals
