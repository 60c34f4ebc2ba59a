"""A sheet's place in the ledger, among the files that came before it."""

import datetime as dt
import json

import polars as pl

from retail_etl.commands.arrival import Arrival
from retail_etl.commands.settings import Resolved
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.unfinished import was_cut_short
from retail_etl.storage.ledger import Reading

c = pl.col


def position(arrival: Arrival, received_at: dt.datetime | None, *, is_alone: bool) -> int:
    """Mostly the last. A file that was refused keeps its first place, so that newer ones still win."""
    run, file = arrival.run, arrival.file
    if received_at:
        return run.ledger.free_position(int(received_at.timestamp() * 1e6))
    alike = run.ledger.files.filter(c("run_id") != run.job.run_id, bytes=file.size)
    if is_alone and "refused" in alike["status"]:
        same = alike.filter(sha256=file.sha256)
        if set(same["status"]) == {"refused"}:
            return run.ledger.free_position(same["position"][0])
    return run.ledger.next_position()


def its_own_start(arrival: Arrival) -> dict[str | None, Reading]:
    """The reading in force of a copy of this file that had broken off within a row, by its sheet."""
    ledger, file = arrival.run.ledger, arrival.file
    shorter = ledger.files.filter(
        "in_force", c("replay_of").is_null(), c("bytes") < file.size, name=file.name
    )
    for file_id, size, checksum in shorter.tail(1).select("file_id", "bytes", "sha256").rows():
        if was_cut_short(file.path, size, checksum):
            start = ledger.get(file_id)
            return {start.sheet: start}
    return {}


def enter(
    arrival: Arrival,
    sheet: Sheet,
    resolved: Resolved,
    position: int,
    earlier: Reading | None,
    *,
    is_sample: bool,
) -> Reading:
    """Enter the sheet's reading, and take any earlier one of it out of force."""
    reading = enter_in_force(arrival, sheet, resolved, position, earlier)
    # A sample stands for the whole file, whose other orders are not to be touched.
    (arrival.run.ledger if is_sample else arrival.run).update_in_force()
    return reading


def enter_in_force(
    arrival: Arrival,
    sheet: Sheet,
    resolved: Resolved,
    position: int,
    earlier: Reading | None = None,
) -> Reading:
    reading = arrival.enter(
        sheet.name,
        resolved.contract.source,
        position,
        in_force=True,
        layout=resolved.layout,
        settings=json.dumps(resolved.given),
        workbook=earlier.workbook if earlier else _workbook(arrival, sheet, position),
    )
    report = arrival.reports[-1]
    report.format, report.preset = sheet.format, resolved.preset
    arrival.taken[reading.file_id] = sheet
    return reading


def _workbook(arrival: Arrival, sheet: Sheet, position: int) -> int | None:
    """A workbook is known by the position of its first sheet."""
    if not sheet.workbook:
        return None
    first = next((key for key, one in arrival.taken.items() if one.workbook == sheet.workbook), 0)
    return arrival.run.ledger.get(first).workbook if first else position
