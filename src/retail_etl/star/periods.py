"""Files that replace their own earlier copies for the days that they span: `--corrections period`.

Such a file ends the life of each order that it lacks. If the order comes again later, it starts anew.
"""

import polars as pl

from retail_etl.model.columns import Folded, Keyed, OfReading
from retail_etl.model.tables import FACT_HISTORY, FACTS
from retail_etl.star.twins import place

KEY, VERSION, POSITION = Keyed.KEY, Keyed.VERSION, OfReading.POSITION
_REMOVED_BY = "_removed_by"
_SAME_SHEET = ["source", OfReading.LAYOUT]

c = pl.col


def cut(lines: pl.DataFrame, rejects: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Give each life of an order a key of its own, and note which run ended it.

    Args:
        periods: The files in force: `source`, layout, position, `run_id`, days and `places`.
    """
    if periods.is_empty():
        return lines
    lines = lines.drop(_REMOVED_BY, strict=False)
    versions = (
        lines.filter(OfReading.IN_FORCE)
        .group_by(VERSION)
        .agg(
            c(KEY, "order_id", POSITION, *_SAME_SHEET).first(),
            c("order_date").min(),
            place().first(),
        )
        .sort(POSITION)
        .with_columns(until=c(POSITION).shift(-1).over(KEY))
    )
    versions = versions.join(
        _removals(versions, rejects, periods), on=VERSION, how="left", maintain_order="left"
    )
    ends = c(_REMOVED_BY).is_not_null()
    versions = versions.with_columns(life=(ends.cum_sum() - ends).over(KEY))
    lives = versions.select(VERSION, "life", c(_REMOVED_BY).last().over(KEY, "life"))
    key = pl.when(c("life") > 0).then(pl.struct(KEY, "life").hash()).otherwise(KEY)
    return lines.join(lives, on=VERSION, how="left").with_columns(key.alias(KEY)).drop("life")


def _removals(versions: pl.DataFrame, rejects: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """For a version, the first such file that comes before its next one and spans its day."""
    periods = periods.rename({POSITION: "at"}).sort("at")
    # Nearly always the very next file has the order. That leaves few to hold against every file.
    next_period = periods["at"].search_sorted(versions[POSITION], "right")
    versions = versions.with_columns(
        next_at=periods["at"].extend_constant(None, 1).gather(next_period)
    )
    open_ended = c("until").is_null()
    pairs = versions.filter(open_ended | (c("next_at") < c("until"))).join(periods, on=_SAME_SHEET)
    lacking = pairs.filter(
        c("at") > c(POSITION),
        open_ended | (c("at") < c("until")),
        c("order_date").is_between("first_day", "last_day"),
        # One till's file says nothing of another till.
        (c("places").list.len() == 0) | c("place").is_in(c("places")),
    )
    quarantined = rejects.select("source", "order_id", at=POSITION)
    lacking = lacking.join(quarantined, on=quarantined.columns, how="anti")
    return lacking.group_by(VERSION).agg(c("run_id").min_by("at").alias(_REMOVED_BY))


def remove(folded: pl.DataFrame) -> pl.DataFrame:
    """What stood at the end of a life that was cut goes to history."""
    if _REMOVED_BY not in folded.columns:
        return folded
    goes = pl.when(c(_REMOVED_BY).is_not_null() & (c(Folded.TABLE) == FACTS.name))
    return folded.with_columns(
        goes.then(_REMOVED_BY).otherwise("replaced_by").alias("replaced_by"),
        goes.then(pl.lit(FACT_HISTORY.name)).otherwise(Folded.TABLE).alias(Folded.TABLE),
    ).drop(_REMOVED_BY)
