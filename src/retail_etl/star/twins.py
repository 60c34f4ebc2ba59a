"""Orders that share a printed number, and the ids that tell them apart.

    number  till  day       order_id
    1       1     14 Sept   1                   the first keeps the number
    1       2     14 Sept   1 · 2
    1       1     15 Sept   1 · 2026-09-15 1    where numbers start again

Like the rest of the fold, this is worked out anew from all rows that have the number.
"""

import polars as pl
import polars_hash

from retail_etl.infer.identity import APART, is_somebody
from retail_etl.model.columns import LINE, ROW, Keyed, OfReading
from retail_etl.star.findings import Doubt, Numbering

_NUMBER = ["source", "order_id"]
_TOLD_BY = [*ROW, *_NUMBER, "order_date", "store", "till_id", "platform_order_id"]
_OF_READING = [OfReading.POSITION, OfReading.IN_FORCE, OfReading.NUMBERING, OfReading.DOUBT]
# What a row without a number is known by. Its status may change.
_OF_A_ROW = [
    *("order_minute", "location_id", "till_id", "customer_id", "product_id"),
    *("quantity", "amount", "currency"),
]
_LABEL = "_label"

c = pl.col


def tell_apart(lines: pl.DataFrame, rejects: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Turn the printed number in `order_id` into the order's id.

    Both frames have the columns of `OfReading`, and `store`.
    """
    shown = ["store", "till_id", "platform_order_id", OfReading.NUMBERING]
    if not any(rows[name].count() for rows in (lines, rejects) for name in shown):
        return lines, rejects
    has_number = c(OfReading.NUMBERING).ne_missing(Numbering.NONE.value)
    # Good lines go first, so that a bad row never takes the plain number from them.
    numbered = pl.concat(
        [
            _in_turn(lines.filter(has_number).select(*_TOLD_BY, *_OF_READING, "customer_id")),
            _in_turn(rejects.filter(has_number).select(*_TOLD_BY, *_OF_READING)),
        ],
        how="diagonal",
    )
    labels = pl.concat([_of_numbered(numbered), _of_unnumbered(lines.filter(~has_number))])
    labels = labels.unique(ROW, keep="first")
    return _labelled(lines, labels), _labelled(rejects, labels)


def _in_turn(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(~c(OfReading.IN_FORCE), OfReading.POSITION, LINE)


def _labelled(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    rows = rows.join(labels, on=ROW, how="left", maintain_order="left")
    return rows.with_columns(
        order_id=pl.coalesce(c("order_id") + APART + c(_LABEL), "order_id")
    ).drop(_LABEL)


def _joined(*parts: str | pl.Expr) -> pl.Expr:
    return pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)


def place() -> pl.Expr:
    """A line's store and till, as one text."""
    return _joined("store", "till_id").str.to_lowercase().fill_null("").alias("place")


def _of_numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """A row that lacks a platform id, store or till belongs to the first order that has one."""
    restarts = c(OfReading.NUMBERING).eq_missing(Numbering.DAILY.value)
    on_such_a_day = (restarts & c(OfReading.IN_FORCE)).any().over(*_NUMBER, "order_date")
    rows = rows.with_columns(
        c("store", "till_id").str.to_lowercase(),
        day=pl.when(restarts | on_such_a_day).then("order_date"),
    )
    rows = rows.with_columns(number=pl.struct(*_NUMBER, "day").hash())
    rows = _filled(_filled(rows, "platform_order_id", "order_date"), "platform_order_id")
    # If the first export did not name them, its order may hold the lines of several.
    rows = rows.with_columns(
        pl.when(c(name).first().over("number").is_not_null()).then(name)
        for name in ("store", "till_id")
    )
    rows = _filled(_filled(rows, "store"), "till_id", "store")

    rows = rows.with_columns(place=_joined("store", "till_id"))
    is_renamed = c(OfReading.DOUBT).eq_missing(Doubt.RENAMED.value)
    is_known = is_somebody(c("customer_id"))
    for applies, alike in (
        (is_renamed, []),
        (pl.lit(True), ["store", "till_id"]),  # a new name goes on meaning the old place
        (is_known, ["customer_id"]),
    ):
        first_place = c("place").first().over("number", *alike)
        rows = rows.with_columns(place=pl.when(applies).then(first_place).otherwise("place"))

    rows = rows.with_columns(twin=pl.coalesce("platform_order_id", "place"))
    is_first = c("twin").eq_missing(c("twin").first().over("number"))
    label = pl.when(c("day").is_not_null() | ~is_first).then(_joined("day", "twin"))
    return rows.select(*ROW, label.alias(_LABEL))


def _filled(rows: pl.DataFrame, name: str, *within: str) -> pl.DataFrame:
    if not 0 < rows[name].null_count() < rows.height:
        return rows
    first = c(name).first(ignore_nulls=True).over("number", *within)
    return rows.with_columns(c(name).fill_null(first))


def _of_unnumbered(lines: pl.DataFrame) -> pl.DataFrame:
    """Each is known by its content, and by which occurrence of that it is on its day.

    file  coffees  settings            they are occurrences
    1     2                            1, 2
    2     3                            1, 2, 3
    3     1        --corrections add   4
    """
    text = pl.concat_str(
        (c(name).cast(pl.String).fill_null("") for name in _OF_A_ROW), separator="|"
    )
    rows = lines.select(*ROW, *_NUMBER, *_OF_READING, OfReading.CORRECTIONS, content=text)
    rows = _in_turn(rows.with_columns(polars_hash.col("content").nchash.xxh3_64() % 10**12))
    same, in_force = [*_NUMBER, "content"], c(OfReading.IN_FORCE)
    rows = rows.with_columns(nth=pl.int_range(1, pl.len() + 1).over(*same, "file_id"))

    is_further = in_force & c(OfReading.CORRECTIONS).eq_missing("add")
    if rows.select(is_further.any()).item():
        # One follows all that came before it: those that were added, and the most of any other file.
        rows = rows.with_columns(added=is_further.cum_sum().cast(pl.Int64).over(same))
        beyond = pl.when(~is_further).then(c("nth") - c("added")).fill_null(0).clip(0)
        after_all = c("added") + beyond.cum_max().over(same)
        rows = rows.with_columns(nth=pl.when(is_further).then(after_all).otherwise("nth"))
    return rows.select(*ROW, pl.format("{}-{}", "content", "nth").alias(_LABEL))


def split_off(
    lines: pl.DataFrame, rejects: pl.DataFrame, founders: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Make other orders of the versions that the user has called so: `7 · 2`, `7 · 3`, …

    A later version follows the first one that says the same, or else the latest of those that has
    its day, time and customer.

    Args:
        lines: With the columns of `Keyed`.
    """
    key, version = Keyed.KEY, Keyed.VERSION
    marks = ["order_date", "order_minute", "till_id", "customer_id"]
    founding = lines.filter(c(version).is_in(founders.implode()))
    versions = (
        _in_turn(lines.join(founding, on=key, how="semi"))
        .group_by(version, maintain_order=True)
        .agg(c(key, *_NUMBER, OfReading.POSITION).first(), c(*marks).min(), c(Keyed.CONTENT).sum())
    )
    content = [key, Keyed.CONTENT, "order_minute", "till_id"]
    is_founder = c(version).is_in(founders.implode()) & pl.struct(content).is_first_distinct()
    starts = is_founder | c(key).is_first_distinct()
    versions = versions.with_columns(starts=starts)
    versions = versions.with_columns(nth=pl.when("starts").then(c("starts").cum_sum().over(key)))
    versions = versions.with_columns(c("nth").forward_fill().over(key, *marks).fill_null(1))
    versions = versions.with_columns(c("nth").first().over(content))
    labels = versions.filter(c("nth") > 1).with_columns(c("nth").cast(pl.String).alias(_LABEL))

    of_lines = lines.join(labels, on=version).select(*ROW, _LABEL)
    of_rejects = rejects.join(labels, on=[*_NUMBER, OfReading.POSITION]).select(*ROW, _LABEL)
    return _labelled(lines, of_lines), _labelled(rejects, of_rejects.unique(ROW, keep="first"))
