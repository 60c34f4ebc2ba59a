"""Sheets as people keep them: merged cells, a value written only once, and a date in three columns."""

from collections.abc import Iterable, Iterator

import polars as pl

from retail_etl.infer import dates
from retail_etl.infer.finding import Finding
from retail_etl.infer.values import Values
from retail_etl.model.columns import LINE
from retail_etl.model.shape import DATE_FROM_PARTS
from retail_etl.readers.sheet import Sheet
from retail_etl.readers.spool import header_of, named

_OF_MONEY = ("amount", "total", "revenue", "price", "discount", "tax", "shipping", "quantity")
DITTO = [
    '"',
    '""',
    "''",
    "”",
    "“",
    "„",
    "〃",
    '-"-',
    "-//-",
    "ditto",
    "Ditto",
    "dito",
    "idem",
    "同上",
]

c = pl.col


def merged_columns(sheet: Sheet, finding: Finding) -> list[str]:
    """Those with merged cells, but for money: an order's total is not each line's."""
    indexes = sorted({one.column for one in sheet.merged if one.column < len(sheet.header)})
    columns = (finding.sample[sheet.header[index]] for index in indexes)
    keys = (finding.of("order_id"), finding.of("order_date"), finding.of("unit_price"))
    return [
        one.name
        for one in columns
        if one in keys
        or not (one.is_numeric and (one.is_named(*_OF_MONEY) or not one.is_named("id")))
    ]


def unmerge(rows: pl.DataFrame, sheet: Sheet, column: str) -> pl.DataFrame:
    own = [one for one in sheet.merged if sheet.header[one.column : one.column + 1] == [column]]
    spans = pl.DataFrame(own, schema=["column", "first", "last"], orient="row").cast(pl.Int64)
    values = rows.select(first=LINE, value=named(column))
    spans = spans.join(values, on="first").sort("first")
    found = rows.select(LINE).join_asof(spans, left_on=LINE, right_on="first")
    inside = found.select(pl.when(c(LINE) <= c("last")).then("value")).to_series()
    return rows.with_columns(pl.coalesce(named(column), inside))


def with_ditto_marks(finding: Finding) -> list[str]:
    """An exporter may write `""` for a blank, but then not in the column of dates."""
    marked = [one for one in finding.sample.values() if one.raw.is_in(DITTO).any()]
    is_habit = finding.of("order_date") in marked
    return [
        one.name
        for one in marked
        if one.raw[0] not in DITTO and (is_habit or not one.raw.is_in(['""', "''"]).any())
    ]


def as_above(batches: Iterable[pl.DataFrame], column: str) -> Iterator[pl.DataFrame]:
    last = None
    for rows in batches:
        is_a_mark = rows[named(column)].is_in(DITTO).fill_null(False)
        above = rows[named(column)].set(is_a_mark, None).forward_fill()
        above = above.fill_null(pl.lit(last, pl.String))
        last = above[-1] if above.len() else last
        yield rows.with_columns(pl.when(is_a_mark).then(above).otherwise(named(column)))


def written_once(finding: Finding) -> list[str]:
    """The order number, or else the date, if it is left blank for as long as it stays the same.

    A forgotten value looks alike, so it must never be written twice, and be blank after several.
    """
    number, day = finding.of("order_id"), finding.of("order_date")
    if not day or not day.raw.has_nulls():
        return []
    value = next(iter(finding.totals), None) or finding.of("unit_price") or finding.of("amount")
    is_a_line = (finding.product or value or day).raw.is_not_null()
    if number and _goes_on(number, is_a_line) and (number.raw.is_null() == day.raw.is_null()).all():
        return [number.name] if finding.product else []
    is_new = is_a_line & (
        number.raw.is_first_distinct() if number and number.filled > 0.9 else True
    )
    is_common = day.raw.filter(is_new).null_count() * 3 >= is_new.sum()
    return [day.name] if is_common and _goes_on(day, is_new) and day.is_sorted else []


def _goes_on(column: Values, is_a_line: pl.Series) -> bool:
    cells = column.raw.filter(is_a_line)
    followed_by_blanks = (cells.is_not_null() & cells.shift(-1, fill_value="").is_null()).sum()
    # A label such as `Total` may stand in the column again and again.
    values = column.cells.filter(is_a_line | column.cells.str.contains(r"\d")).drop_nulls()
    return followed_by_blanks >= 2 and cells[0] is not None and values.is_unique().all()


def fill_down(batches: Iterable[pl.DataFrame], column: str) -> Iterator[pl.DataFrame]:
    """A row with hardly anything in it stays as it is: it is blank, or a title or total."""
    last = None
    for rows in batches:
        filled = pl.sum_horizontal(c(named(one)).is_not_null() for one in header_of(rows))
        values = rows[named(column)].forward_fill().fill_null(pl.lit(last, pl.String))
        last = values[-1] if values.len() else last
        yield rows.with_columns(pl.when(filled > 1).then(values).otherwise(named(column)))


def date_parts(finding: Finding) -> list[str]:
    """The columns of the year, the month and any day, in a sheet that has no whole date."""
    day = finding.of("order_date")
    if finding.contract.date or not finding.is_open("order_date") or (day and day.may_be_date):
        return []
    columns = finding.sample.values()
    if any(
        one.is_named("date") and one.is_date and not one.is_named("other_day") for one in columns
    ):
        return []
    of_the_sale = {"order", "sale", "revenue", "date", "id", "name"}

    def part(name: str, lowest: int, highest: int) -> str | None:
        for column in finding.sample.values():
            if (
                name in column.classes
                and column.classes <= {name, "month", *of_the_sale}
                and column.filled
            ):
                if (
                    column.is_numeric
                    and column.numbers.is_between(lowest, highest).sum()
                    > 0.9 * column.cells.count()
                ):
                    return column.name
                if (
                    name == "month"
                    and dates.spelled_as_dates("1 " + column.cells.head(50) + " 2000").count()
                ):
                    return column.name
        return None

    year, month = part("year", 1970, 2600), part("month", 1, 12)
    of_month = part("day", 1, 31) or part("date", 1, 31)
    return [year, month, *filter(None, [of_month])] if year and month else []


def with_date(rows: pl.DataFrame, parts: list[str]) -> pl.DataFrame:
    year, month, *rest = (c(named(column)).str.strip_suffix(".0") for column in parts)
    day = rest[0] if rest else pl.lit("1")
    in_digits = pl.format("{}-{}-{}", year, month.str.zfill(2), day.str.zfill(2))
    date = (
        pl.when(month.str.contains(r"^\d+$"))
        .then(in_digits)
        .otherwise(pl.format("{} {} {}", day, month, year))
    )
    return rows.with_columns(date.alias(named(DATE_FROM_PARTS)))
