"""Dates: what a column's values can mean, which spelling the column has, and the days under it."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import permutations
from typing import cast, get_args

import polars as pl

from retail_etl.contract.model import Contract, DateOrder
from retail_etl.contract.questions import answer, one_of
from retail_etl.infer.month_names import month_in
from retail_etl.infer.plan import NOT_AVAILABLE, DateSpelling, Evidence, by_distinct
from retail_etl.model import wording
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import Question

FIRST_DAY, LAST_DAY = dt.date(1970, 1, 1), dt.date(2100, 12, 31)
_SPREADSHEET_EPOCH = dt.date(1899, 12, 30)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_TIME = (
    r"(?i)(?:T|[\s,]+(?:(?:at|um|à|às|kl\.?|-)\s+)?)(?P<hour>[01]?[0-9]|2[0-4])[:h](?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-6][0-9](?:[.,][0-9]+)?))?\s*(?:(?P<half>[ap])\.?\s?m\.?)?\s*"
    r"(?P<zone>Z|UTC|GMT|hs?\.?|[A-Z]{2,5})?\s*(?:(?P<sign>[+-])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
    r"(?:\s*\([^()]{1,60}\)|\s*\[?[A-Z]+/[A-Z_/]+\]?|\s[A-Z]{2,5})?$"  # the zone's name
)
# As `date` prints it, with the year after the time.
_YEAR_LAST = r"^(.*\d) (\d\d:\d\d:\d\d(?: [A-Z]{3,5})?(?: ?[+-]\d{4})?) (\d{4})$"
_TIME_FIRST = r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?),? +(?:- +)?(.*\d{2}.*)$"
_EAST_ASIAN = r"^(\d{4}) ?[年년.] ?(\d\d?) ?[月월.] ?(\d\d?)(?: ?[日일]|\.).*$"
_BUDDHIST_ERA = 543
_RUN_OF_DAYS = 3  # so many different days in one month show which part is the day


def _day(year: str, month: int | str, day: str) -> dt.date | None:
    with suppress(ValueError):
        century = 0 if len(year) != 2 else 1900 if year >= "70" else 2000
        era = _BUDDHIST_ERA if 2513 <= int(year) <= 2643 else 0
        result = dt.date(century + int(year) - era, int(month), int(day))
        return result if FIRST_DAY <= result <= LAST_DAY else None
    return None


@lru_cache(maxsize=1 << 17)
def meanings(text: str) -> dict[DateSpelling, dt.date]:
    """The day that a text is in each spelling that it fits. `iso` stands for every form with only one meaning."""
    found: dict[DateSpelling, dt.date | None] = {}
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        found["iso"] = _day(*match.groups())
    elif match := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})\.?", text):
        first, _, second, third = match.groups()
        found = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
        if len(first) == len(third) == 2:
            found["ymd"] = _day(first, second, third)
    elif match := re.fullmatch(r"(\d{4})[-/](\d\d)", text):
        found["month"] = _day(match[1], match[2], "1")
    elif re.fullmatch(r"\d{8}", text):
        found["compact"] = _day(text[:4], text[4:6], text[6:])
    elif re.fullmatch(r"\d{5}", text):
        day = _SPREADSHEET_EPOCH + dt.timedelta(int(text))
        found["serial"] = day if FIRST_DAY <= day <= LAST_DAY else None
    elif re.fullmatch(r"@\d{1,5}", text):
        day = FIRST_DAY + dt.timedelta(int(text[1:]))
        found["epoch"] = day if day <= LAST_DAY else None
    else:
        found = _named_month(text)
    return {spelling: day for spelling, day in found.items() if day}


def _named_month(text: str) -> dict[DateSpelling, dt.date | None]:
    numbers, month = re.findall(r"\d+", text), month_in(text)
    if len(numbers) == 1 and len(numbers[0]) == 4 and month:
        return {"month": _day(numbers[0], month, "1")}
    if len(numbers) != 2:
        return {}
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    months: dict[DateSpelling, int | None] = {
        "iso": month,
        "croatian": month_in(text, in_croatian=True),
    }
    return {spelling: _day(year, one, day) for spelling, one in months.items() if one}


def _epoch_seconds(text: pl.Expr) -> pl.Expr:
    return text.str.extract(r"^([0-9]{10})(?:[0-9]{3}|\.[0-9]+)?$").cast(pl.Int64)


def _time_last(values: pl.Series) -> pl.Series:
    """`08:15 3/2/2026`, as Vietnam writes it, is `3/2/2026 08:15`."""
    if not values.str.contains(r"^\d\d?:").any():  # a search is cheaper than a rewrite
        return values
    return values.str.replace(_TIME_FIRST, "$2 $1")


def _day_texts(values: pl.Series) -> pl.Series:
    """The values without their time of day, which leaves few distinct ones. Null where no date can be."""
    text = pl.col("text")
    frame = _time_last(values.str.normalize("NFKC")).str.replace(_TIME, "").to_frame("text")
    if frame["text"].str.contains(r"[:年년]|\. ").any():
        plain = text.str.replace(_YEAR_LAST, "$1 $3").str.replace(_EAST_ASIAN, "$1-$2-$3")
        frame = frame.select(plain)
    if frame.select(text.str.contains(r"^[0-9]{5}").any()).item():
        serial = text.str.replace(r"^([0-9]{5}|[0-9]{8})[.,][0-9]+$", "$1")
        frame = frame.select(
            pl.coalesce(pl.format("@{}", _epoch_seconds(text) // 86400), serial).alias("text")
        )
    dateish = (
        r"^@?[0-9]{1,5}$|^[0-9]{8}$|^\D{3,20}[0-9]{4}$"
        r"|^\D{0,30}[0-9]{1,4}\D{1,20}[0-9]{1,4}(\D{1,12}[0-9]{0,4}\D{0,12})?$"
    )
    return frame.select(pl.when(text.str.contains(dateish)).then(text)).to_series()


def profile(column: str, values: pl.Series) -> Evidence:
    counted = values.rename("text").drop_nulls().value_counts()
    days = counted.with_columns(_day_texts(counted["text"])).drop_nulls().group_by("text").sum()
    evidence = Evidence()
    example = None
    for text, rows in days.iter_rows():
        found = meanings(text)
        for spelling in found:
            evidence["date", column, spelling] += rows
        for spelling in found.keys() & {"iso", "dmy", "mdy"}:
            evidence["date in", column, spelling, f"{found[spelling]:%Y-%m}"] = 1
        if "ymd" in found:
            evidence.update(("date is", column, one, str(found[one])) for one in found)
            evidence["date dashed", column] += "-" in text
        if (day := found.get("iso")) and day.day != day.month:
            evidence["date swappable" if day.day <= 12 else "date fixed", column] += rows
        for one, other in permutations(_ORDERS, 2) if found.keys() & _ORDERS else ():
            if one in found and other not in found:
                evidence["date only", column, one, other] += rows
            elif one in found and found[one] != found[other]:
                evidence["date differs", column, one, other] += rows
                example = min(example or text, text)
    if example:
        evidence["example", column, example] = 1
    return +evidence


def decide(
    column: str, evidence: Evidence, given: DateOrder | None, hint: DateOrder | None
) -> DateSpelling:
    """The column's spelling. Its own evidence beats a hint, and what the user gave beats both."""
    if given and any(evidence["date", column, order] for order in _ORDERS):
        return given
    spellings: tuple[DateSpelling, ...] = get_args(DateSpelling)
    best = max(spellings, key=lambda spelling: evidence["date", column, spelling])
    if best not in _ORDERS:
        return (_order_of_the_few(column, evidence) if best == "iso" else None) or best
    orders = _plausible_orders(column, evidence, hint)
    best = max(orders, key=lambda order: evidence["date", column, order])
    rivals = [one for one in orders if one != best and _contests(column, evidence, one, best)]
    if not rivals:
        return best
    split = any(evidence["date only", column, order, best] for order in rivals)
    if hint in (best, *rivals) and not split:
        return cast("DateSpelling", hint)
    choices = [best, *rivals]
    example = min((key[2] for key in evidence if key[:2] == ("example", column)), default="")
    cause = (
        "mixes dates in several orders"
        if split
        else f"has dates such as {example}, which fit several orders"
    )
    flags = " or ".join(f"--date-order {order}" for order in choices)
    message = (
        f"column {column!r} {cause} of day (d), month (m) and year (y). Say which with {flags}."
    )
    raise AmbiguousError(message, one_of("date_order", _ask_order(example, choices), choices))


def _order_of_the_few(column: str, evidence: Evidence) -> DateOrder | None:
    """Some `05/03/2026` among many `2026-03-04`. They are read if only one order fits all of them,
    or puts them into the months of the others. Otherwise they are rejected.
    """

    def months(spelling: str) -> set[str]:
        return {key[3] for key in evidence if key[:3] == ("date in", column, spelling)}

    pairs: tuple[tuple[DateOrder, DateOrder], ...] = (("dmy", "mdy"), ("mdy", "dmy"))
    orders = [
        one for one, other in pairs if months(one) and not evidence["date only", column, other, one]
    ]
    if evidence["date", column, "ymd"]:  # `26-08-01` may be one of the many, cut short
        return None
    if len(orders) > 1 and evidence["date differs", column, "dmy", "mdy"]:
        orders = [one for one in orders if months(one) <= months("iso")]
        return orders[0] if len(orders) == 1 else None
    return next(iter(orders), None)


def _plausible_orders(
    column: str, evidence: Evidence, hint: DateOrder | None
) -> tuple[DateOrder, ...]:
    """Two digits may be a year. But sales run from day to day, and not from year to year.

    So `26/03/14`, `26/03/15` and `26/03/16` are days of March 2026.
    """
    days = {
        order: [key[3] for key in evidence if key[:3] == ("date is", column, order)]
        for order in _ORDERS
    }
    years = {order: len({day[:4] for day in own}) for order, own in days.items()}
    fewest = min((years[order] for order in ("dmy", "mdy") if years[order]), default=0)
    fits_all = evidence["date", column, "ymd"] >= max(evidence["date", column, o] for o in _ORDERS)
    if fits_all and fewest >= _RUN_OF_DAYS * years["ymd"] > 0:
        return ("ymd",)
    if fewest and years["ymd"] >= _RUN_OF_DAYS * fewest:
        return ("dmy", "mdy")
    # With slashes or stops, the year is hardly ever first.
    is_usual = hint == "ymd" or evidence["date dashed", column] or not fewest
    return _ORDERS if is_usual or (fits_all and years["ymd"] < fewest) else ("dmy", "mdy")


def _ask_order(example: str, orders: Sequence[DateSpelling]) -> str:
    found = meanings(example)
    days = [wording.day(found[order]) for order in orders if order in found]
    if len(days) < 2:
        return "The dates are written in several orders. Which is the usual one?"
    return f"Is {example} {' or '.join(days)}?"


def spelled_as_dates(values: pl.Series) -> pl.Series:
    """For each value: `surely` a date, `perhaps` one if it is also a number, or null."""

    def kinds(texts: pl.Series) -> pl.DataFrame:
        found = (set(meanings(text)) if text else set() for text in texts)
        bare = {"compact", "serial", "epoch"}
        named = [("perhaps" if one <= bare else "surely") if one else None for one in found]
        return pl.Series("kind", named, pl.String).to_frame()

    return by_distinct(_day_texts(values), kinds).to_series()


def time_of_day(values: pl.Series) -> pl.Series:
    """What follows each value's day, such as ` 14:05 +0200`, or else an empty text."""
    return _time_last(values).str.extract(_TIME, 0).fill_null("")


def are_half_converted(column: str, evidence: Evidence) -> bool:
    """Excel of another country makes dates of what it can, with day and month swapped, and leaves the rest as text."""
    left_as_text = evidence["date", column, "dmy"] + evidence["date", column, "mdy"]
    all_impossible = not evidence["date differs", column, "dmy", "mdy"]
    return bool(
        left_as_text
        and all_impossible
        and evidence["date swappable", column]
        and not evidence["date fixed", column]
    )


def half_converted(column: str, order: DateOrder) -> AmbiguousError:
    message = (
        f"in column {column!r}, only days up to the 12th are real dates, so Excel has probably "
        f"swapped their day and month. To swap them back, add --date-order {order} --swapped-dates. "
        f"If they are right, add only --date-order {order}."
    )
    question = Question(
        setting="swapped_dates",
        choices=["true"],
        text=f"Has Excel swapped day and month in some dates of “{column}”?",
        answers=[
            answer("Yes, swap them back", date_order=order, swapped_dates=True),
            answer("No, they are right", date_order=order),
        ],
    )
    return AmbiguousError(message, question)


def _contests(column: str, evidence: Evidence, rival: str, best: str) -> bool:
    against, support = (
        evidence["date only", column, rival, best],
        evidence["date only", column, best, rival],
    )
    if not against:
        return not support and evidence["date differs", column, best, rival] > 0
    return support < 3 * against or against > max(1, support / 20)  # more than a stray typing error


def parse_days(values: pl.Series, spelling: DateSpelling, contract: Contract) -> pl.DataFrame:
    """Columns `value` and `blank`. A timestamp keeps its own day, unless the contract has a time zone."""

    def parse(distinct: pl.Series) -> pl.DataFrame:
        if contract.date_format:
            days = distinct.str.to_datetime(contract.date_format, strict=False).dt.date()
        else:
            days = _days(distinct, spelling)
        if contract.swapped_dates:
            days = _swapped_back(distinct, days)
        if contract.timezone:
            clock = _clock(distinct, days)
            zoned = pl.when("zoned").then(
                pl.col("value").dt.convert_time_zone(contract.timezone).dt.date()
            )
            days = clock.select(pl.coalesce(zoned, days)).to_series()
        real = pl.when(days.is_between(FIRST_DAY, LAST_DAY)).then(days)
        return pl.select(value=real, blank=_blank(distinct))

    return by_distinct(values, parse)


def parse_instants(values: pl.Series, spelling: DateSpelling) -> pl.DataFrame:
    """Columns `value` and `blank`. A time without an offset is taken as UTC."""
    return by_distinct(
        values,
        lambda distinct: _clock(distinct, _days(distinct, spelling)).select(
            "value", blank=_blank(distinct)
        ),
    )


def _swapped_back(values: pl.Series, days: pl.Series) -> pl.Series:
    """A workbook's date cells arrive year first. The texts that Excel left alone stay as they are."""
    swapped = days.dt.to_string("%Y-%d-%m").str.to_date("%Y-%m-%d", strict=False)
    is_cell = values.str.contains(r"^\d{4}-\d\d-\d\d ").fill_null(False)
    return swapped.fill_null(days).zip_with(is_cell, days)


def _blank(values: pl.Series) -> pl.Series:
    return values.is_in(NOT_AVAILABLE).fill_null(True)


def _days(values: pl.Series, spelling: DateSpelling) -> pl.Series:
    def days(texts: pl.Series) -> pl.DataFrame:
        found = (meanings(text) if text else {} for text in texts)
        return pl.Series(
            "day", [one.get(spelling) or one.get("iso") for one in found], pl.Date
        ).to_frame()

    return by_distinct(_day_texts(values), days).to_series()


def _clock(values: pl.Series, days: pl.Series) -> pl.DataFrame:
    """Each value as an instant, and whether it said which time zone it is in."""
    parts = _time_last(values).str.extract_groups(_TIME).struct.unnest()
    parts = parts.with_columns(text=values, day=days)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .otherwise(number("hour") % 12 + afternoon * 12)
    )
    offset = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    epoch = _epoch_seconds(pl.col("text")) % 86400
    serial = pl.col("text").str.extract(r"^[0-9]{5}(\.[0-9]+)$").cast(pl.Float64) * 86400
    seconds = pl.coalesce(
        epoch, serial, (hour * 60 + number("minute") - offset) * 60 + number("second")
    )
    start = pl.col("day").cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    is_utc = pl.col("zone").str.to_uppercase().is_in(["Z", "UTC", "GMT"]).fill_null(False)
    return parts.select(
        value=start + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64)),
        zoned=is_utc | pl.col("sign").is_not_null() | epoch.is_not_null(),
    )


def minutes(values: pl.Series) -> pl.Series:
    """The time of day as written, in minutes. Midnight is none: spreadsheets add it to a date."""

    def parse(clocks: pl.Series) -> pl.DataFrame:
        parts = clocks.str.extract_groups(r"(?i)(\d+):(\d+)[\d:.]*\s*([ap])?").struct.unnest()
        hour, minute = (pl.col(name).cast(pl.Int64, strict=False) for name in ("1", "2"))
        half = pl.col("3").str.to_lowercase().replace_strict({"a": 0, "p": 12}, default=None)
        total = pl.coalesce(hour % 12 + half, hour) * 60 + minute
        return parts.select(order_minute=pl.when(total > 0).then(total))

    if ":" not in values.str.join("").item():
        return pl.repeat(None, values.len(), dtype=pl.Int64, eager=True).alias("order_minute")
    clocks = _time_last(values).str.extract(r"\d\d?:\d\d[\d:.]*\s*[AaPp]?", 0)
    return by_distinct(clocks, parse).to_series()
