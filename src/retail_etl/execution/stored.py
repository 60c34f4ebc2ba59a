"""Fetching what the warehouse holds of some orders, from only the files that may hold them."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from retail_etl.infer import identity
from retail_etl.model.columns import ROW, Stored
from retail_etl.model.tables import (
    DORMANT,
    FACT_HISTORY,
    FACTS,
    HELD,
    LINE_TABLES,
    LOCATION_SIGHTINGS,
    REJECTS,
    Table,
)
from retail_etl.star import keys, valuing
from retail_etl.storage.snapshot import Snapshot, Stage

c = pl.col


@dataclass(frozen=True)
class StoredOrders:
    """Lines from all of their tables, and rejects, with the columns of `Stored`."""

    all_lines: pl.DataFrame
    rejects: pl.DataFrame

    @cached_property
    def lines(self) -> pl.DataFrame:
        """Those that are rows of a file. The fold makes the others anew."""
        return valuing.without_refund_lines(self.all_lines)

    @property
    def refund_lines(self) -> pl.DataFrame:
        return self.all_lines.filter(~valuing.is_a_row())

    def __add__(self, other: "StoredOrders") -> "StoredOrders":
        lines = pl.concat([self.all_lines, other.all_lines], how="diagonal")
        return StoredOrders(lines, pl.concat([self.rejects, other.rejects]))

    def order_ids(self) -> pl.Series:
        return pl.concat([keys.numbers(self.lines["order_id"]), self.rejects["order_id"]])

    def filter(self, condition: pl.Expr) -> "StoredOrders":
        return StoredOrders(self.all_lines.filter(condition), self.rejects.filter(condition))


def is_among(order_ids: pl.Series) -> pl.Expr:
    """The rows with one of these orders' numbers. Those without one count as one order."""
    return identity.number(c("order_id")).is_in(keys.numbers(order_ids).implode(), nulls_equal=True)


def everything(stage: Stage, order_ids: pl.Series) -> StoredOrders:
    return StoredOrders(_fetch(stage, LINE_TABLES, order_ids), rejects(stage, order_ids))


def enough_for_a_later_file(stage: Stage, order_ids: pl.Series, decided: pl.Series) -> StoredOrders:
    """What a file that comes after all others, and has no `updated_at`, can have to do with.

    Of an order whose story is plain, that is its facts: so the cost of a daily export does not grow
    with the number of earlier ones that it overlaps.
    """
    current, quarantined = _fetch(stage, [FACTS, HELD], order_ids), rejects(stage, order_ids)
    has_twin = c("order_id").str.contains(identity.APART, literal=True)
    with_a_story = pl.concat(
        [
            current.filter(c("is_addition") | has_twin)["order_id"],
            quarantined["order_id"],
            decided.filter(decided.is_in(order_ids.implode())),
        ]
    )
    earlier = _fetch(stage, [FACT_HISTORY, DORMANT], with_a_story.drop_nulls())
    return StoredOrders(pl.concat([current, earlier], how="diagonal"), quarantined)


def of_some_days(stage: Stage, rows: pl.DataFrame, daily: pl.Series) -> StoredOrders:
    """What rows whose numbers start again can have to do with: mostly those of their own days.

    Args:
        daily: The readings whose numbers start again too. A number that any other has is fetched whole.
    """
    order_ids, days = rows["order_id"], rows["order_date"].drop_nulls()
    on_them = c("order_date").is_in(days.unique().implode())
    lines = _fetch(stage, LINE_TABLES, order_ids, days)
    lines = lines.join(lines.filter(on_them, valuing.is_a_row()), on=ROW, how="semi")
    quarantined = rejects(stage, order_ids).filter(on_them | c("order_date").is_null())
    others = (one.filter(~c("file_id").is_in(daily.implode())) for one in (lines, quarantined))
    mixed = pl.concat(one["order_id"] for one in others)
    whole, own = everything(stage, mixed), StoredOrders(lines, quarantined).filter(~is_among(mixed))
    return own + whole


def with_their_refunds(stage: Stage, found: StoredOrders, new: pl.DataFrame) -> StoredOrders:
    """Add the stored sale `1` that is refunded to the return `R1`, and the other way round."""
    is_part = valuing.is_part_of_a_refund()
    own = pl.concat(lines.select(c("order_id").filter(is_part)) for lines in (found.lines, new))
    if not (files := stage.holding(FACTS, own["order_id"])):
        return found
    theirs = stage.scan(FACTS, files).filter(is_part).select("order_id").collect().to_series()
    theirs = keys.numbers(
        theirs.filter(keys.stem(theirs).is_in(keys.stem(own["order_id"]).implode()))
    )
    met = pl.concat([found.order_ids(), keys.numbers(own["order_id"])])
    others = theirs.filter(~theirs.is_in(met.implode()))
    return found + everything(stage, others) if others.len() else found


def on_days(
    state: Snapshot, table: Table, first: dt.date | None, last: dt.date | None
) -> pl.LazyFrame:
    """A table's lines from the first day to the last, and none without them."""
    if not (first and last):
        return state.scan(table, [])
    files = [file for file in state.files(table) if file.has_days(first, last)]
    return state.scan(table, files).filter(
        c("order_date").is_between(first, last), valuing.is_a_row()
    )


def stores(stage: Stage) -> pl.DataFrame:
    """The `store` of each `location_id` that has one."""
    places = stage.scan(LOCATION_SIGHTINGS).select("location_id", "store").drop_nulls()
    return places.group_by("location_id").agg(c("store").min()).collect()


def places(stage: Stage, order_ids: pl.Series) -> pl.DataFrame:
    """The `file_id`, line and `order_id` of every stored line and reject of these orders."""
    found = (
        stage.scan(table, stage.holding(table, order_ids))
        .select(*ROW, identity.number(c("order_id")))
        .filter(is_among(order_ids))
        for table in (*LINE_TABLES, REJECTS)
    )
    return pl.concat(found).unique().collect()


def rejects(stage: Stage, order_ids: pl.Series) -> pl.DataFrame:
    """Those of a refused file never came into force, and are left out."""
    return _fetch(stage, [REJECTS], order_ids).filter(c("state") != "refused")


def _fetch(
    stage: Stage, tables: Iterable[Table], order_ids: pl.Series, days: pl.Series | None = None
) -> pl.DataFrame:
    span = (
        days.drop_nulls().sort().gather([0, -1]).to_list()
        if days is not None and days.len()
        else []
    )

    def placed(rows: pl.LazyFrame, table: Table, key: str | None) -> pl.LazyFrame:
        return rows.with_columns(
            pl.lit(table.name).alias(Stored.TABLE), pl.lit(key, pl.String).alias(Stored.FILE)
        )

    frames = []
    for table in tables:
        found = [
            placed(stage.open(table, file).filter(is_among(order_ids)), table, file.key)
            for file in stage.holding(table, order_ids)
            if not span or file.has_days(*span)
        ]
        frames += found or [placed(stage.scan(table, []), table, None)]
    return pl.concat(frames, how="diagonal").collect()
