"""How a dry run has read its files, for a page to show."""

from collections.abc import Iterator
from contextlib import suppress

from retail_etl.commands import describe
from retail_etl.commands.arrival import Arrival
from retail_etl.commands.batch import Batch
from retail_etl.contract import mapping
from retail_etl.contract.model import FIELDS, Field
from retail_etl.infer import find_columns
from retail_etl.model.errors import RefusedError
from retail_etl.model.previews import Column, FilePreview, Layout, Preview
from retail_etl.model.results import RunResult
from retail_etl.model.shape import POSITION
from retail_etl.model.wording import label_of
from retail_etl.readers.sheet import FORMAT_COLUMN, Sheet, cell
from retail_etl.sources.inputs import Input
from retail_etl.storage.ledger import sources_in_force

_ROWS, _CELL_CHARACTERS = 8, 100
_MOST_LAYOUTS = 12


def of(batch: Batch, result: RunResult) -> Preview:
    layouts: dict[tuple[str, ...], Layout] = {}
    for arrival in batch.arrivals:
        for header, name, sheet in _tables(arrival):
            if header not in layouts and len(layouts) < _MOST_LAYOUTS:
                sheet = sheet or _opened(batch, arrival, name)
                layouts[header] = _layout(arrival, sheet)
            if layout := layouts.get(header):
                layout.labels.append(label_of(arrival.file.name, name))
                layout.scopes = list(dict.fromkeys([*layout.scopes, arrival.scope_of(sheet)]))
    # To name the columns of a file without a header would be to lose its first row.
    shown = [
        one
        for header, one in layouts.items()
        if not (one.lacks and mapping.looks_like_data(header))
    ]
    waiting = batch.request.inputs[len(batch.arrivals) :]
    return Preview(
        result=result,
        files=[*map(_reached, batch.arrivals), *(_not_reached(batch, file) for file in waiting)],
        layouts=sorted(shown, key=lambda layout: not layout.is_read),
        sources=sources_in_force(batch.run.baseline),
        refused=batch.arrivals[-1].file.name if result.status == "refused" else None,
    )


def _tables(arrival: Arrival) -> Iterator[tuple[tuple[str, ...], str | None, Sheet | None]]:
    """Each one's header and name, and the sheet itself unless the file was not even opened."""
    for sheet in arrival.extract.sheets:
        if sheet.header:
            yield tuple(sheet.header), sheet.name, sheet
    if not arrival.sheets:
        for name, reading in arrival.standing.items():
            if not reading.role:
                yield tuple(reading.frozen_plan().header), name, None


def _opened(batch: Batch, arrival: Arrival, name: str | None) -> Sheet:
    """A file that is loaded already is shown too, so that it can be read in another way."""
    with suppress(RefusedError):
        for sheet in batch.open(arrival, arrival.standing[name]).sheets:
            if sheet.name == name:
                return sheet
    return Sheet("", [], [])


def _layout(arrival: Arrival, sheet: Sheet) -> Layout:
    columns, used, lacks = _mapping(arrival, sheet)
    fields = {columns[field]: field for field in reversed(FIELDS) if field in columns}
    rows = sheet.first_rows.head(_ROWS)
    shown = (
        Column(
            name=name,
            field=fields.get(name),
            is_used=name in used,
            cells=rows[cell(index)].str.head(_CELL_CHARACTERS).to_list(),
        )
        for index, name in enumerate(sheet.header)
        if not name.startswith((FORMAT_COLUMN, POSITION))
    )
    return Layout(
        labels=[],
        scopes=[],
        columns=list(shown),
        mapping={str(field): column for field, column in columns.items()},
        lacks=list(lacks),
        is_read=any(report.sheet == sheet.name for report in arrival.reports),
    )


def _mapping(arrival: Arrival, sheet: Sheet) -> tuple[dict[Field, str], set[str], list[Field]]:
    """The fields' columns as far as the run has got, all columns in use, and the fields that lack one."""
    earlier = arrival.standing.get(sheet.name)
    plan = earlier.frozen_plan() if earlier else arrival.plans.get(sheet.name)
    if plan and plan.decimal_marks:  # its rows have been read
        return plan.columns, describe.used_columns(plan), []
    if resolved := arrival.resolved.get(sheet.name):
        with suppress(RefusedError):
            found = find_columns.find(sheet, resolved.contract, resolved.found_before)
            proposed = mapping.propose(sheet.header, resolved.contract, found)
            likely: dict[Field, str] = {"amount": proposed.totals[0]} if proposed.totals else {}
            lacks = mapping.absent_fields(proposed, resolved.contract)
            return likely | proposed.columns, proposed.taken, lacks
    return {}, set(), []


def _reached(arrival: Arrival) -> FilePreview:
    resolved = (one.contract.source for one in arrival.resolved.values())
    reported = (report.source for report in arrival.reports if report.status != "refused")
    currencies = (one.currency for report in arrival.reports for one in report.money)
    return FilePreview(
        name=arrival.file.name,
        members=list(arrival.file.members),
        source=next(reported, None) or next(resolved, None),
        currencies=list(dict.fromkeys(filter(None, currencies))),
    )


def _not_reached(batch: Batch, file: Input) -> FilePreview:
    source = batch.given_to(file).get("source")
    return FilePreview(name=file.name, members=list(file.members), source=source, currencies=[])
