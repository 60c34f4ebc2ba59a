"""Fetching what the warehouse holds of some orders, from only the files that may hold them."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from retail_etl.model.columns import ROW, Stored
from retail_etl.model.tables import DORMANT, FACT_HISTORY, FACTS, HELD, LINE_TABLES, REJECTS, Table
from retail_etl.storage.snapshot import Stage

c = pl.col


@dataclass(frozen=True)
class StoredOrders:
    """Lines from all of their tables, and rejects, with the columns of `Stored`."""

    lines: pl.DataFrame
    rejects: pl.DataFrame

    def order_ids(self) -> pl.Series:
        return pl.concat([self.lines["order_id"], self.rejects["order_id"]])

    def filter(self, condition: pl.Expr) -> "StoredOrders":
        return StoredOrders(self.lines.filter(condition), self.rejects.filter(condition))


def is_among(order_ids: pl.Series) -> pl.Expr:
    """The rows without an order id count as one order."""
    return c("order_id").is_in(order_ids.implode(), nulls_equal=True)


def everything(stage: Stage, order_ids: pl.Series) -> StoredOrders:
    return StoredOrders(_fetch(stage, LINE_TABLES, order_ids), rejects(stage, order_ids))


def enough_for_a_later_file(stage: Stage, order_ids: pl.Series, decided: pl.Series) -> StoredOrders:
    """What a file that comes after all others, and has no `updated_at`, can have to do with.

    Of an order whose story is plain, that is its facts: so the cost of a daily export does not grow
    with the number of earlier ones that it overlaps.
    """
    current, quarantined = _fetch(stage, [FACTS, HELD], order_ids), rejects(stage, order_ids)
    with_a_story = pl.concat(
        [
            current.filter("is_addition")["order_id"],
            quarantined["order_id"],
            decided.filter(decided.is_in(order_ids.implode())),
        ]
    )
    earlier = _fetch(stage, [FACT_HISTORY, DORMANT], with_a_story.drop_nulls())
    return StoredOrders(pl.concat([current, earlier], how="diagonal"), quarantined)


def places(stage: Stage, order_ids: pl.Series) -> pl.DataFrame:
    """The `file_id`, line and `order_id` of every stored line and reject of these orders."""
    found = (
        stage.scan(table, stage.holding(table, order_ids))
        .select(*ROW, "order_id")
        .filter(is_among(order_ids))
        for table in (*LINE_TABLES, REJECTS)
    )
    return pl.concat(found).unique().collect()


def rejects(stage: Stage, order_ids: pl.Series) -> pl.DataFrame:
    """Those of a refused file never came into force, and are left out."""
    return _fetch(stage, [REJECTS], order_ids).filter(c("state") != "refused")


def _fetch(stage: Stage, tables: Iterable[Table], order_ids: pl.Series) -> pl.DataFrame:
    def placed(rows: pl.LazyFrame, table: Table, key: str | None) -> pl.LazyFrame:
        return rows.with_columns(
            pl.lit(table.name).alias(Stored.TABLE), pl.lit(key, pl.String).alias(Stored.FILE)
        )

    frames = []
    for table in tables:
        found = [
            placed(stage.open(table, file).filter(is_among(order_ids)), table, file.key)
            for file in stage.holding(table, order_ids)
        ]
        frames += found or [placed(stage.scan(table, []), table, None)]
    return pl.concat(frames, how="diagonal").collect()
