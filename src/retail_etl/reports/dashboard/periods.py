"""The periods that the dashboard offers, each with the one that it is held against."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass

from retail_etl.model.errors import UsageError
from retail_etl.reports.month_end.spans import ALL, Span, moved, span_of

_DAY = dt.timedelta(days=1)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
# A shop need not sell on the first of January, but a period that the data mostly lacks is no measure of growth.
COVERAGE_TO_COMPARE = 0.9
MONTH = r"^\d{4}-\d\d$"  # a month's key
_MOST_STRAY_DAYS, _FAR_APART = 5, dt.timedelta(days=3 * 365)
_YEARS = range(1900, 2201)


@dataclass(frozen=True)
class Period:
    """`span` is `whole`, less the days at its end that the orders have not reached.

    `compared` is the part of it that is held against `before`. A return after the newest sale is in
    the period's figures, but does not make the comparison any longer.
    """

    key: str
    label: str
    whole: Span
    span: Span
    before: Span | None = None
    compared: Span | None = None

    @property
    def first_cohort(self) -> dt.date:
        """The period's cohorts are those of the months that it touches."""
        return self.span[0].replace(day=1)


@dataclass(frozen=True)
class Reach:
    """The days that a scope's lines cover."""

    first: dt.date
    first_sale: dt.date
    newest_sale: dt.date
    newest: dt.date  # returns too, but nothing in the future
    days: Sequence[dt.date]

    @classmethod
    def of(cls, days: Sequence[dt.date], sale_days: Sequence[dt.date], today: dt.date) -> "Reach":
        sales = sale_days or days
        return cls(min(days), min(sales), newest_day(sales, today), newest_day(days, today), days)

    @property
    def oldest(self) -> dt.date:
        """The first day, but for a few strays years before the others, as 1970 is for a blank date."""
        days = sorted(set(self.days))
        strays = range(1, min(_MOST_STRAY_DAYS, len(days) // 10) + 1)
        return days[max((n for n in strays if days[n] - days[n - 1] > _FAR_APART), default=0)]

    def covers(self, span: Span) -> bool:
        share = (span[1] - self.first_sale + _DAY) / (span[1] - span[0] + _DAY)
        return share >= COVERAGE_TO_COMPARE


def newest_day(days: Sequence[dt.date], today: dt.date) -> dt.date:
    """One mistyped year must not move "the last 7 days" into the future. It may be tomorrow where the shop is."""
    return max((day for day in days if day <= today + _DAY), default=max(days))


def offered(reach: Reach, months: Sequence[dt.date], asked: str = ALL) -> list[Period]:
    """All time, the last 7, 30 and 90 days, these months and their years, and the period that is `asked`."""
    periods = [Period(ALL, "All time", span_of(ALL), (reach.first, max(reach.days)))]
    for count in (7, 30, 90):
        last_days = (reach.newest_sale - (count - 1) * _DAY, reach.newest_sale)
        periods.append(_period(f"{count}d", f"Last {count} days", last_days, reach, months=0))
    labels = {str(month.year): str(month.year) for month in sorted(months, reverse=True)}
    for month in sorted(months, reverse=True):
        labels[f"{month:%Y-%m}"] = f"{_MONTHS[month.month - 1]} {month.year}"
    if is_free(asked):
        labels[asked] = asked.replace("..", " to ")
    for key, label in labels.items():
        whole = span_of(key)
        periods.append(_period(key, label, whole, reach, _whole_months(whole)))
    return periods


def is_free(period: str) -> bool:
    """Whether it is a quarter, a day or a run, which a page holds only when asked to."""
    if re.fullmatch(r"all|\d+d|\d{4}(-\d\d)?", period):
        return False
    if any(day.year not in _YEARS for day in span_of(period)):
        raise UsageError(f"Choose a period within the years {_YEARS[0]} to {_YEARS[-1]}.")
    return True


def _whole_months(span: Span) -> int:
    """How many months it is, or 0 if it cuts one."""
    start, after = span[0], span[1] + _DAY
    if start.day != 1 or after.day != 1:
        return 0
    return (after.year - start.year) * 12 + after.month - start.month


def _period(key: str, label: str, whole: Span, reach: Reach, months: int) -> Period:
    def earlier(day: dt.date) -> dt.date:
        return moved(day, -months) if months else day - (end - start + _DAY)

    start, end = whole
    if reach.newest_sale < start:
        return Period(key, label, whole, whole)
    span, compared, before = whole, whole, (earlier(start), start - _DAY)
    if reach.newest_sale < end:
        span = (start, max(day for day in reach.days if day <= end))
        compared = (start, reach.newest_sale)
        before = (earlier(start), earlier(reach.newest_sale))
    if not reach.covers(before):
        return Period(key, label, whole, span)
    return Period(key, label, whole, span, before, compared)
