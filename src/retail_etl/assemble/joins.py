"""Joining a table's columns onto the lines. A join never multiplies rows, and never drops one."""

import polars as pl

from retail_etl.assemble.tables import as_key, refund_columns
from retail_etl.contract.header_words import classes_in
from retail_etl.infer import numbers, words
from retail_etl.infer.values import Sample
from retail_etl.model import limits
from retail_etl.model.columns import LINE, OVERFLOW
from retail_etl.model.errors import RefusedError
from retail_etl.model.shape import CALENDAR_DAY, Join
from retail_etl.readers.sheet import Sheet
from retail_etl.readers.spool import by_header, named

_KEY = "_key"

c = pl.col


def lookup(join: Join, sheets: list[Sheet]) -> pl.DataFrame:
    """The other table, with one row for each key, and its columns under the owner's name."""
    if join.owner == "refund":
        return _refunds(sheets[0], join.key)
    tables = [_one_row_a_key(sheet, join.key) for sheet in sheets]
    rows = pl.concat(tables).unique(_KEY, keep="first") if len(tables) > 1 else tables[0]
    if join.owner == "product":
        rows = _with_prices_in_force(rows, sheets[0].header)
    if join.owner == "calendar":
        days = (one for one in Sample.of_first_rows(sheets[0]).values() if one.is_date)
        day = next((one.name for one in days), join.key)
        return rows.select(_KEY, c(named(day)).alias(named(CALENDAR_DAY)))
    # Whatever the key is called, `order:id` is filled just where the order was found.
    names = {
        one: "id" if one == join.key else f"{one} (2)" if one == "id" else one
        for one in sheets[0].header
    }
    return rows.select(
        _KEY, *(c(named(one)).alias(named(f"{join.owner}:{name}")) for one, name in names.items())
    )


def _with_prices_in_force(rows: pl.DataFrame, header: list[str]) -> pl.DataFrame:
    """A sale price that is blank or zero says that the product is not reduced."""
    prices = [one for one in header if "price" in classes_in(one) and "cost" not in classes_in(one)]
    reduced = [one for one in prices if classes_in(one) - {"price"} in ({"sale"}, {"discount"})]
    regular = [one for one in prices if classes_in(one) <= {"price", "gross", "unit"}]
    if not (reduced and regular):
        return rows
    own = c(named(reduced[0]))
    price = pl.when(own.str.contains("[1-9]")).then(own).otherwise(named(regular[0]))
    return rows.with_columns(price.alias(named(one)) for one in (reduced[0], regular[0]))


def _refunds(sheet: Sheet, key: str) -> pl.DataFrame:
    """What each order was paid back in all, and when last. One that was turned down does not count."""
    rows, columns = _keyed(sheet, key), refund_columns(Sample.of_first_rows(sheet))
    if status := columns.get("status"):
        rows = rows.filter(~is_turned_down(rows[named(status)]))
    # A single one stays as it is written, to be read as the file's other numbers are.
    text = c(named(columns["amount"]))
    read = (
        numbers.parse(rows[named(columns["amount"])], mark, sheet.numbers)["value"]
        for mark in (".", ",")
    )
    rows = rows.with_columns(_sum=max(read, key=pl.Series.count).abs()).filter(text.is_not_null())
    total = c("_sum").sum().cast(pl.String).str.replace(r"(\.\d\d)0+$", "$1")
    amount = pl.coalesce(text.filter(c("_sum").is_null() | (pl.len() == 1)).first(), total)
    day = (
        [c(named(columns["date"])).last().alias(named("refund:date"))] if "date" in columns else []
    )
    return rows.group_by(_KEY).agg(amount.alias(named("refund:amount")), *day)


def is_turned_down(statuses: pl.Series) -> pl.Series:
    void = [one for one in statuses.drop_nulls().unique() if words.sense(one).meaning == "void"]
    return statuses.is_in(void).fill_null(False)


def _keyed(sheet: Sheet, key: str) -> pl.DataFrame:
    if sheet.fault:
        raise RefusedError(f"in {sheet.name}, {sheet.fault}")
    parts, size = [sheet.first_rows.clear()], 0
    for part in sheet.parts:
        parts.append(part.read())
        if (size := size + parts[-1].height * len(sheet.header)) > limits.JOINED_CELLS:
            raise RefusedError(
                f"{sheet.name} has over {limits.JOINED_CELLS:,} cells, the limit for a table that is "
                "joined. Export a shorter period."
            )
    rows = _without_slipped_cells(by_header(pl.concat(parts), sheet.header), sheet)
    return rows.with_columns(as_key(rows[named(key)]).alias(_KEY)).filter(c(_KEY) != key)


def _one_row_a_key(sheet: Sheet, key: str) -> pl.DataFrame:
    rows = _keyed(sheet, key)
    if rows[_KEY].n_unique() == rows.height:
        return rows
    rows = rows.unique([named(one) for one in sheet.header], keep="first", maintain_order=True)
    if (twice := rows.filter(c(_KEY).is_duplicated())).height:
        first, second = twice.filter(c(_KEY) == c(_KEY).first())[LINE][:2]
        raise RefusedError(
            f"lines {first} and {second} of {sheet.name} have the same {key} but differ, so joining "
            f"it would multiply the order lines. Keep one row for each {key}, or name another with --join."
        )
    return rows


def _without_slipped_cells(rows: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """A stray separator lies in some text, so a row with too many cells is right up to the first."""
    if not rows[OVERFLOW].count():
        return rows
    sample = Sample.of_first_rows(sheet)
    has_spaces = (one.is_text and one.cells.str.contains(" ").any() for one in sample.values())
    first_text = next((index for index, is_so in enumerate(has_spaces) if is_so), 1)
    return rows.with_columns(
        pl.when(c(OVERFLOW).is_null()).then(named(one))
        for one in sheet.header[max(1, first_text) :]
    )


def joined(rows: pl.DataFrame, join: Join, other: pl.DataFrame) -> pl.DataFrame:
    """A column that the lines have by now stays as it is."""
    fresh = other.drop(rows.columns, strict=False)
    keyed = rows.with_columns(as_key(rows[named(join.column)]).alias(_KEY))
    return keyed.join(fresh, on=_KEY, how="left", maintain_order="left").drop(_KEY)
