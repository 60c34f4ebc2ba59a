"""The steps of the fold in their order, with what each needs to know of the warehouse."""

from dataclasses import dataclass

import polars as pl

from retail_etl.execution import stored
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, ROW, Checked, Decided, OfReading
from retail_etl.model.tables import UNKNOWN
from retail_etl.star import keys, periods, rejects, twins, versions
from retail_etl.star.findings import numbering
from retail_etl.star.lines import finish_folded, keyed
from retail_etl.star.rulings import Rulings
from retail_etl.storage.snapshot import Stage

c = pl.col


@dataclass(frozen=True)
class Orders:
    """The lines and rejects of some orders."""

    lines: pl.DataFrame
    rejects: pl.DataFrame


@dataclass(frozen=True)
class Folder:
    """Takes orders through `with_readings`, `fold` and `settled`. It writes nothing."""

    stage: Stage
    readings: pl.DataFrame
    periods: pl.DataFrame
    rulings: Rulings

    def folds_all(self, file_id: int, plan: Plan) -> bool:
        """Whether even a new order may be no fact: the reading is undone, or a later one may lack it."""
        own = self.readings.filter(file_id=file_id).row(0, named=True)
        is_later = c(OfReading.POSITION) > own[OfReading.POSITION]
        later_periods = self.periods.filter(is_later, source=plan.contract.source)
        return not own[OfReading.IN_FORCE] or later_periods.height > 0

    def told_apart(self, lines: pl.DataFrame, plan: Plan) -> pl.DataFrame:
        """New lines with their orders' ids. Mostly each order has a number of its own."""
        is_next_order = c(Checked.ORDER) != c(Checked.ORDER).shift(1)
        has_twins = (is_next_order & (c("order_id") == c("order_id").shift(1))).any()
        may_have_twins = plan.columns.keys() & {"store", "till", "platform_id"}
        if not (numbering(plan) or (may_have_twins and lines.select(has_twins).item())):
            return lines
        with_reading = lines.join(self.readings, on="file_id", maintain_order="left")
        told = twins.tell_apart(with_reading, with_reading.clear())[0].select(lines.columns)
        told = told.sort("order_id", LINE)
        return told.with_columns(c("order_id").rle_id().alias(Checked.ORDER))

    def with_readings(self, lines: pl.DataFrame, quarantined: pl.DataFrame) -> Orders:
        """The rows with the columns of `OfReading`, and with their orders' ids worked out anew."""
        lines = lines.drop("replaced_by", strict=False).join(self.readings, on="file_id")
        lines = lines.with_columns(keys.numbers(lines["order_id"]))
        if (lines["location_id"] != UNKNOWN).any():
            stores = stored.stores(self.stage)
            known = c("location_id").replace_strict(*stores, default=None, return_dtype=pl.String)
            lines = lines.with_columns(c("store").fill_null(known))
        quarantined = quarantined.join(self.readings, on="file_id").with_columns(store="store_name")
        return Orders(*twins.tell_apart(lines, quarantined))

    def fold(self, orders: Orders) -> Orders:
        """Where the user has called a conflict another order, it is split off and all is judged again."""
        lines = orders.lines.join(orders.rejects.select(*ROW, Decided.IS_MOVED), on=ROW, how="left")
        quarantined = orders.rejects
        lines = periods.cut(keyed(lines, self.stage.carried), quarantined, self.periods)
        folded = self._judge(lines, quarantined)
        if (founders := versions.called_separate(folded, self.rulings)).len():
            lines, quarantined = twins.split_off(lines, quarantined, founders)
            lines = periods.cut(keyed(lines, self.stage.carried), quarantined, self.periods)
            folded = self._judge(lines, quarantined)
        return Orders(finish_folded(periods.remove(folded)), quarantined)

    def _judge(self, lines: pl.DataFrame, quarantined: pl.DataFrame) -> pl.DataFrame:
        bad_rows = rejects.bad_rows(quarantined, lines, self.readings, self.rulings)
        return versions.fold(lines, bad_rows, self.rulings)

    def settled(self, folded: Orders) -> Orders:
        """A reject is stored under its printed number."""
        settled = rejects.settle(folded.rejects, folded.lines, self.readings, self.rulings)
        return Orders(folded.lines, settled.with_columns(keys.numbers(settled["order_id"])))
