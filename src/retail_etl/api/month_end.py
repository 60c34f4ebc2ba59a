"""Closing a period, and finding out why it has moved."""

import datetime as dt
import os
from pathlib import Path

from retail_etl.api.queries import open_warehouse, state_as_of
from retail_etl.api.reading import on_the_newest_state
from retail_etl.model.errors import UsageError
from retail_etl.model.month_end import Changes, Statement
from retail_etl.reports import query, saving
from retail_etl.reports.month_end.changes import between
from retail_etl.reports.month_end.conversion import code_of
from retail_etl.reports.month_end.statement import draw_up
from retail_etl.storage.store import Location


@on_the_newest_state
def statement(
    *,
    warehouse: Location = None,
    period: str = "all",
    source: str | None = None,
    into: str | None = None,
    as_of: str | dt.date | None = None,
    output: str | os.PathLike[str] | None = None,
) -> Statement:
    """A period's revenue, tax and margin, also by month, source and category, and what is left out.

    Args:
        period: Such as `2026-09`, `2026-Q3`, `2026` or `2026-07..2026-09`.
        into: Convert to this currency, at the loaded exchange rates.
        as_of: A run or a day: the figures as they were then.
        output: Also write this new .xlsx workbook.

    Example:
        >>> retail_etl.statement(period="2026-09", into="EUR").totals[0].revenue
        Decimal('38.000000')
    """
    if output and Path(output).suffix.lower() != ".xlsx":
        raise UsageError("--output takes the name of an .xlsx file.")
    with query.in_this_format(state_as_of(warehouse, as_of)) as state:
        drawn_up = draw_up(state, period, source, into and code_of(into))
    if output:
        from retail_etl.reports.month_end.workbook import as_workbook  # slow to import

        drawn_up.output = saving.save_new(as_workbook(drawn_up), output)
    return drawn_up


@on_the_newest_state
def changes(since: str | dt.date, *, warehouse: Location = None, period: str = "all") -> Changes:
    """The orders whose revenue has moved, each with the file that moved it.

    Args:
        since: A run, to see what came after it, or a day, to see what came on it and later.
        period: Only the revenue of these days, as for `statement`.
    """
    newest = open_warehouse(warehouse)
    earlier = query.as_of(newest, since, at_its_start=True)
    with query.in_this_format(earlier) as before, query.in_this_format(newest) as after:
        return between(before, after, str(since), period)
