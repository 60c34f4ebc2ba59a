"""The periods that the dashboard offers, each with the one that it is held against."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

ALL = "all"
_DAY = dt.timedelta(days=1)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
# A shop need not sell on the first of January, but a period that the data mostly lacks is no measure of growth.
_COVERAGE_TO_COMPARE = 0.9

Span = tuple[dt.date, dt.date]  # the first and the last day


@dataclass(frozen=True)
class Period:
    key: str
    label: str
    span: Span
    before: Span | None = None

    @property
    def first_cohort(self) -> dt.date:
        """The period's cohorts are those of the months that it touches."""
        return self.span[0].replace(day=1)


def newest_day(days: Sequence[dt.date], today: dt.date) -> dt.date:
    """One mistyped year must not move "the last 7 days" into the future. It may be tomorrow where the shop is."""
    return max((day for day in days if day <= today + _DAY), default=max(days))


def offered(days: Sequence[dt.date], today: dt.date) -> list[Period]:
    """All time, the last 7, 30 and 90 days, and each year and month that has any of these days."""
    first, newest = min(days), newest_day(days, today)

    def period(key: str, label: str, span: Span, before: Span) -> Period:
        covered = (before[1] - first + _DAY) / (before[1] - before[0] + _DAY)
        return Period(key, label, span, before if covered >= _COVERAGE_TO_COMPARE else None)

    def calendar(key: str, label: str, start: dt.date, months: int) -> Period:
        end, until = _moved(start, months) - _DAY, start - _DAY
        if start <= newest < end and not any(newest < day <= end for day in days):
            end, until = newest, _moved(newest, -months)
        return period(key, label, (start, end), (_moved(start, -months), until))

    periods = [Period(ALL, "All time", (first, max(days)))]
    for count in (7, 30, 90):
        start = newest - (count - 1) * _DAY
        periods.append(
            period(
                f"{count}d",
                f"Last {count} days",
                (start, newest),
                (start - count * _DAY, start - _DAY),
            )
        )
    for year in sorted({day.year for day in days}, reverse=True):
        periods.append(calendar(str(year), str(year), dt.date(year, 1, 1), 12))
    for start in sorted({day.replace(day=1) for day in days}, reverse=True):
        periods.append(
            calendar(f"{start:%Y-%m}", f"{_MONTHS[start.month - 1]} {start.year}", start, 1)
        )
    return periods


def _moved(day: dt.date, months: int) -> dt.date:
    """The same day of another month, or its last day if it has no such."""
    year, month = divmod(day.year * 12 + day.month + months, 12)
    last = dt.date(year, month + 1, 1) - _DAY
    return last.replace(day=min(day.day, last.day))
