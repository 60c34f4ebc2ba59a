"""The days that a user means by a period."""

import datetime as dt
import re

from retail_etl.model.errors import UsageError

Span = tuple[dt.date, dt.date]  # the first and the last day

ALL = "all"
_EVER: Span = (dt.date.min, dt.date.max)


def span_of(period: str) -> Span:
    """`all`, `2026`, `2026-Q3`, `2026-09`, `2026-09-14`, or two of these with `..` between them."""
    first, _, last = period.strip().partition("..")
    try:
        span = _EVER if period == ALL else (_one(first)[0], _one(last or first)[1])
    except (ValueError, OverflowError):
        span = _EVER[::-1]
    if span[0] > span[1]:
        raise UsageError(
            f"{period!r} is no period. Write all, 2026, 2026-Q3, 2026-09, 2026-09-14, "
            "or a run such as 2026-07..2026-09."
        )
    return span


def _one(period: str) -> Span:
    if not (found := re.fullmatch(r"(\d{4})(?:-?[Qq]([1-4])|-(\d\d))?", period)):
        return (day := dt.date.fromisoformat(period)), day
    year, quarter, month = (int(part or 0) for part in found.groups())
    first, months = (3 * quarter - 2, 3) if quarter else (month, 1) if found[3] else (1, 12)
    start = dt.date(year, first, 1)
    return start, moved(start, months) - dt.timedelta(1)


def moved(day: dt.date, months: int) -> dt.date:
    """The same day of another month, or its last day if it has no such."""
    year, month = divmod(day.year * 12 + day.month + months, 12)
    last = dt.date(year, month + 1, 1) - dt.timedelta(1)
    return last.replace(day=min(day.day, last.day))
