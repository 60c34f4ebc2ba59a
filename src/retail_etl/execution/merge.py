"""The task that checks some whole orders, folds them with their stored lines, and writes what differs.

Tasks for different orders share nothing.
"""

from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from retail_etl.checks import doubts, reasons, tally
from retail_etl.checks.doubts import RowsInDoubt
from retail_etl.checks.fixes import check_as_decided
from retail_etl.checks.orders import return_day
from retail_etl.checks.redaction import Forgotten
from retail_etl.checks.sums import sums_by
from retail_etl.checks.tally import Tallies, Tally
from retail_etl.execution import pools, stored
from retail_etl.execution.changes import Changes
from retail_etl.execution.folding import Folder, Orders
from retail_etl.execution.stored import StoredOrders
from retail_etl.infer.plan import Plan
from retail_etl.model import pooled_lines
from retail_etl.model.columns import (
    LINE,
    ROW,
    Checked,
    Decided,
    Folded,
    Keyed,
    OfReading,
    Stored,
    carried,
)
from retail_etl.model.tables import FACTS, HELD, LINE_TABLES, REJECTS
from retail_etl.star import bridge, dimensions, keys, overlap, rejects, revenue, twins, valuing
from retail_etl.star.findings import Numbering, numbering
from retail_etl.star.lines import finish
from retail_etl.star.overlap import Overlap
from retail_etl.star.rulings import Rulings
from retail_etl.star.versions import Outcome
from retail_etl.storage.snapshot import Stage

_SET_BY_THE_FOLD = ("line_no", "written_off", "revenue", "tax", "shipping", Folded.HOLD)
_SIGHTED = ["customer_id", "product_id", "location_id", "order_date", "unit_price"]

c = pl.col


@dataclass(frozen=True)
class Intake:
    """The reading whose rows are on their way in, or the first of a pool of them.

    Attributes:
        decisions: What `check_as_decided` is to apply to them.
        is_last: No reading in force that has rows stored comes after it.
        replaces: If its rows are stored already, their `file_id`, line and `order_id` as stored.
        readings: How many are pooled. Their ids follow each other.
    """

    file_id: int
    run_id: str
    decisions: pl.DataFrame
    is_last: bool = False
    replaces: pl.DataFrame | None = None
    readings: int = 1

    @property
    def is_pooled(self) -> bool:
        return self.readings > 1

    def is_own(self) -> pl.Expr:
        return c("file_id").is_between(self.file_id, self.file_id + self.readings - 1)


@dataclass
class Merged:
    """What checking and merging some of a sheet's orders gave.

    Attributes:
        prices: For fitting: how often each product had each price.
        in_doubt: By `file_id` and setting.
        places: The stores and tills, if it names any.
        unpoolable: The places in a pool of the files that must be loaded by themselves.
        unusual: Likewise, those that may have to be read in another way.
    """

    changes: Changes = field(default_factory=Changes)
    tallies: Tallies = field(default_factory=lambda: Tallies(Tally))
    prices: list[pl.DataFrame] = field(default_factory=list)
    in_doubt: dict[tuple[int, str], RowsInDoubt] = field(default_factory=dict)
    overlap: Overlap = field(default_factory=Overlap)
    places: set[str] = field(default_factory=set)
    unpoolable: set[int] = field(default_factory=set)
    unusual: set[int] = field(default_factory=set)

    def add(self, other: "Merged") -> None:
        self.changes.add(other.changes)
        self.add_tallies(other.tallies)
        self.prices += other.prices
        self.overlap.add(other.overlap)
        self.places |= other.places
        self.unpoolable |= other.unpoolable
        self.unusual |= other.unusual
        for key, rows in other.in_doubt.items():
            self.in_doubt.setdefault(key, RowsInDoubt()).add(rows)

    def add_tallies(self, tallies: Tallies) -> None:
        for file_id, own in tallies.items():
            self.tallies[file_id].add(own)


@dataclass(frozen=True)
class Merger:
    """Everything about the warehouse that a task needs, on whichever machine it runs."""

    stage: Stage
    readings: pl.DataFrame  # the columns of `OfReading`
    periods: pl.DataFrame  # as `star.periods` takes them
    rulings: Rulings
    forgotten: Forgotten
    sights: bool = True  # False in a trial, which needs no dimension but the stores

    @property
    def folder(self) -> Folder:
        return Folder(self.stage, self.readings, self.periods, self.rulings)

    def merge(self, intake: Intake, plan: Plan, text: pl.DataFrame) -> Merged:
        """Take in a table of text that holds whole orders."""
        # The ledger hears of the plan only once the whole file has borne it out.
        own = pl.when(intake.is_own()).then(pl.lit(numbering(plan), pl.String))
        told = own.otherwise(OfReading.NUMBERING).alias(OfReading.NUMBERING)
        return replace(self, readings=self.readings.with_columns(told))._merge(intake, plan, text)

    def _merge(self, intake: Intake, plan: Plan, text: pl.DataFrame) -> Merged:
        merged = Merged()
        rows = self._check(intake, plan, text, merged.tallies)
        is_bad = rows.select(reasons.is_bad(rows)).to_series()
        lines = rows.select(*self._line_columns(), *tally.remarked_on(rows)).filter(~is_bad)
        own_rejects = rejects.from_rows(rows, is_bad | rows[Decided.BY].is_not_null(), plan)
        before, replaced = self._fetch(intake, plan, rows)
        shared = rows["order_id"].clear()
        if intake.is_pooled:
            shared = pools.in_several_files(rows)
            merged.unpoolable = pools.overlapping(rows, before, shared, plan)
            merged.unpoolable |= pools.perhaps_restarting(rows, plan)
            if merged.unpoolable:  # the pass will be made again without them
                return merged
        before = stored.with_their_refunds(self.stage, before, lines)

        # Most orders are new and plain, and so are facts as they stand. Only the others are folded.
        is_special = c(Checked.HOLDS_ORDER) | c(Decided.BY).is_not_null()
        special = own_rejects.filter(is_special)["order_id"]
        special = pl.concat([special, _with_several_versions(lines), self.rulings.order_ids()])
        numbers = pl.concat([before.order_ids(), special, shared])
        numbers = pl.concat([numbers, _refunds_of(numbers, lines)]).implode()
        is_undecided = self.folder.folds_all(intake.file_id, plan)
        needs_fold = c("order_id").is_in(numbers, nulls_equal=True) | is_undecided
        contested = Orders(lines.filter(needs_fold), own_rejects.filter(needs_fold))
        plain = Orders(lines, own_rejects)
        accepted, rejected, folded, valued = lines, own_rejects, None, []
        if before.order_ids().len() or contested.lines.height or contested.rejects.height:
            plain = Orders(lines.filter(~needs_fold), own_rejects.filter(~needs_fold))
            folded = self._fold_in(contested, before.filter(~replaced), rows, plan)
            is_own = intake.is_own() & c(LINE).is_in(rows[LINE].implode())
            kept_out = _kept_out(folded.rejects.filter(is_own))
            accepted = lines.filter(~c(LINE).is_in(kept_out[LINE].implode()))
            rejected = pl.concat([plain.rejects, kept_out])
            _count_outcomes(merged.tallies, folded.lines.filter(is_own))
            valued.append(folded.lines.filter(is_own, c(Folded.TABLE) != HELD.name))
            if not intake.is_pooled:
                merged.overlap = overlap.of(folded.lines, intake.file_id)
        if plan.may_restart and not intake.is_pooled:
            stood = before.lines.filter(c(Stored.TABLE) == FACTS.name, source=plan.contract.source)
            merged.overlap.add(overlap.at_the_start(rows, stood))

        plain = Orders(finish(self.folder.told_apart(plain.lines, plan)), plain.rejects)
        merged.changes = self._write(plain, folded, before)
        self._sight(merged.changes, accepted)
        merged.add_tallies(tally.count(rows, accepted, rejected, plan))
        merged.add_tallies(tally.examine(rows, accepted, plan))
        steps = [bridge.of_rows(rows, rows[LINE].is_in(rejected[LINE].implode()))]
        steps += map(bridge.of_lines, [plain.lines, *valued])
        for file_id, currency, step, amount in chain(*steps):
            merged.tallies[file_id].bridge[currency, step] += amount
        _count_new_versions(merged.tallies, plain.lines)
        if plan.columns.keys() & {"store", "till"}:
            merged.places = set(
                rows.select("store", "till_id").unique().select(twins.place())["place"]
            )
        merged.in_doubt = doubts.find(text, rows, rejected)
        if plan.contract.impute_price != "never" and plan.fitted_prices is None:
            merged.prices.append(_prices(accepted, rows.filter(is_bad)))
        return merged

    def refold(self, order_ids: pl.Series) -> Changes:
        """Fold stored orders again, after their readings or the decisions have changed."""
        before = stored.everything(self.stage, order_ids)
        before = stored.with_their_refunds(self.stage, before, before.lines.clear())
        nothing = Orders(before.lines.clear(), before.rejects.clear())
        folded = self.folder.fold(self.folder.with_readings(before.lines, before.rejects))
        return self._write(nothing, self.folder.settled(folded), before)

    def sight_again(
        self, intake: Intake, held: pl.Series, plan: Plan, text: pl.DataFrame
    ) -> Merged:
        """Write the sightings of the lines that a stored reading has now. `held` are its others."""
        rows, merged = self._check(intake, plan, text, Tallies(Tally)), Merged()
        accepted = rows.filter(~reasons.is_bad(rows), ~c(LINE).is_in(held.implode()))
        self._sight(merged.changes, accepted)
        return merged

    def _check(
        self, intake: Intake, plan: Plan, text: pl.DataFrame, tallies: Tallies
    ) -> pl.DataFrame:
        """The checked rows as their reading's own. Those of forgotten customers are tallied."""
        rows = check_as_decided(text, plan, intake.decisions)
        read_at = self.readings.filter(file_id=intake.file_id)[OfReading.READ_AT]
        kinds = self.stage.schema(FACTS)
        not_carried = [one for one in self.stage.record.extras if carried(one) not in rows.columns]
        rows = rows.with_columns(
            *(pl.lit(None, kinds[name]).alias(carried(name)) for name in not_carried),
            pl.lit(read_at.item(), read_at.dtype).alias(OfReading.READ_AT),
            run_id=pl.lit(intake.run_id),
            file_id=intake.file_id + pooled_lines.place(),
            is_addition=False,
        )
        if not self.forgotten:
            return rows
        theirs = self.forgotten.rows_of(rows, plan)
        for file_id, count in rows["file_id"].filter(theirs).value_counts().iter_rows():
            tallies[file_id].remarks["forgotten"] = count
        return self.forgotten.after_the_checks(rows, plan, theirs)

    def _line_columns(self) -> list[str]:
        stored_columns = (name for name in HELD.names if name not in _SET_BY_THE_FOLD)
        return [*stored_columns, *self.stage.carried, Checked.ORDER]

    def _fetch(
        self, intake: Intake, plan: Plan, rows: pl.DataFrame
    ) -> tuple[StoredOrders, pl.Expr]:
        """What is stored of the rows' orders, and which of that the rows take the place of."""
        order_ids = rows["order_id"]
        if intake.replaces is not None:
            old = intake.replaces.filter(c(LINE).is_in(rows[LINE].implode()))
            replaced = c("file_id").is_in(old["file_id"].implode()) & c(LINE).is_in(
                old[LINE].implode()
            )
            return stored.everything(self.stage, pl.concat([order_ids, old["order_id"]])), replaced
        # Only all versions tell which occurrence a row is, and which orders a file lacks.
        is_simple = intake.is_last and "updated_at" not in plan.columns and plan.has_numbers
        is_simple = is_simple and plan.contract.source not in self.periods["source"]
        if plan.contract.restarts and plan.has_numbers:
            daily = self.readings.filter(c(OfReading.NUMBERING) == Numbering.DAILY)["file_id"]
            found = stored.of_some_days(self.stage, rows, daily)
        elif is_simple:
            found = stored.enough_for_a_later_file(self.stage, order_ids, self.rulings.order_ids())
        else:
            found = stored.everything(self.stage, order_ids)
        return found, pl.lit(False)

    def _fold_in(self, new: Orders, old: StoredOrders, rows: pl.DataFrame, plan: Plan) -> Orders:
        """Fold new rows with the stored ones. A new line that is held gets its cells from `rows`."""
        own_lines = new.lines.select(self._line_columns()).drop(Checked.ORDER)
        folded = self.folder.fold(
            self.folder.with_readings(
                pl.concat([old.lines, own_lines], how="diagonal_relaxed"),
                pl.concat([old.rejects, new.rejects], how="diagonal_relaxed"),
            )
        )
        newly_held = folded.lines.filter(c(Stored.TABLE).is_null(), c(Folded.HOLD).is_not_null())
        unlisted = newly_held.join(folded.rejects, on=ROW, how="anti").select(*ROW, "order_id")
        listed = rejects.from_rows(rows, rows[LINE].is_in(unlisted[LINE].implode()), plan)
        listed = listed.update(unlisted, on=ROW).join(self.readings, on="file_id")
        quarantined = pl.concat([folded.rejects, listed], how="diagonal_relaxed")
        return self.folder.settled(Orders(folded.lines, quarantined))

    def _write(self, plain: Orders, folded: Orders | None, before: StoredOrders) -> Changes:
        """Write the plain orders, and of the folded ones what differs from what is stored."""
        changes, stage = Changes(), self.stage
        changes.movements.count_lines(plain.lines)
        changes.movements.count_rejects(plain.rejects)
        to_write = {FACTS.name: [], REJECTS.name: [plain.rejects]}
        if plain.lines.height:
            to_write[FACTS.name].append(changes.with_refund_lines(plain.lines))
            for sums in revenue.by_currency(plain.lines):
                changes.impact.count("added", *sums)
        if folded:
            for table in LINE_TABLES:
                old = before.lines.filter(c(Stored.TABLE) == table.name)
                new = folded.lines.filter(c(Folded.TABLE) == table.name)
                if table is FACTS:
                    old = pl.concat([old, before.refund_lines], how="diagonal")
                    changes.movements.refund_lines -= before.refund_lines.height
                    new = changes.with_refund_lines(new)
                differing = changes.remove_what_differs(stage, table, old, new)
                to_write.setdefault(table.name, []).insert(0, differing)
            differing = changes.remove_what_differs(stage, REJECTS, before.rejects, folded.rejects)
            to_write[REJECTS.name].append(differing)
            self._account(changes, before, folded)
        for table in (*LINE_TABLES, REJECTS):
            if frames := [rows for rows in to_write.get(table.name, ()) if rows.height]:
                rows = pl.concat(frames, how="diagonal_relaxed")
                changes.write(stage, table, rows.with_columns(pooled_lines.own_line()))
        return changes

    def _account(self, changes: Changes, before: StoredOrders, after: Orders) -> None:
        """Note what the fold means for the ledger and for the sightings."""
        was_accepted = before.lines.filter(c(Stored.TABLE) != HELD.name)
        accepted = after.lines.filter(c(Folded.TABLE) != HELD.name)
        changes.movements.count_lines(was_accepted, -1)
        changes.movements.count_lines(accepted)
        changes.movements.count_rejects(before.rejects, -1)
        changes.movements.count_rejects(after.rejects)
        old_facts = before.lines.filter(c(Stored.TABLE) == FACTS.name)
        old_facts = pl.concat([old_facts, before.refund_lines], how="diagonal")
        new_facts = valuing.with_refund_lines(after.lines.filter(c(Folded.TABLE) == FACTS.name))
        for sums in revenue.by_kind(old_facts, new_facts):
            changes.impact.count(*sums)

        if (released := accepted.filter(c(Stored.TABLE) == HELD.name)).height:
            self._sight(changes, released)
        lost = was_accepted.join(accepted, on=[*ROW, *_SIGHTED], how="anti")
        changes.outdated_sightings = set(lost["file_id"].unique())
        keyless = after.rejects.filter(OfReading.IN_FORCE, c("row_key").is_null())
        changes.to_check_again.append(keyless.select("file_id", "order_id"))

    def _sight(self, changes: Changes, lines: pl.DataFrame) -> None:
        for dimension in dimensions.DIMENSIONS if self.sights else [dimensions.LOCATIONS]:
            changes.write(self.stage, dimension.sightings, dimensions.sight(lines, dimension))


def _refunds_of(order_ids: pl.Series, lines: pl.DataFrame) -> pl.Series:
    """The refunded sales and the returns among the lines that may belong with one of these orders."""
    if order_ids.is_empty():
        return order_ids
    own = lines.select(c("order_id").filter(valuing.is_part_of_a_refund())).to_series()
    return own.filter(keys.stem(own).is_in(keys.stem(order_ids).implode())) if own.len() else own


def _with_several_versions(lines: pl.DataFrame) -> pl.Series:
    """The orders whose lines were updated at different times."""
    if not lines["updated_at"].count():
        return lines["order_id"].clear()
    is_same_order = c("order_id") == c("order_id").shift(1)
    ids = lines.select("order_id", "updated_at")
    return ids.filter(is_same_order, c("updated_at") != c("updated_at").shift(1))["order_id"]


def _kept_out(settled: pl.DataFrame) -> pl.DataFrame:
    """The rejects that are not resolved, with what holds a good one as its fault."""
    is_held = c(Folded.TABLE) == HELD.name
    faults = pl.when(is_held).then(Folded.HOLD).otherwise("faults")
    return (
        settled.filter(c("state") != "resolved").with_columns(faults=faults).select(REJECTS.names)
    )


def _count_outcomes(tallies: Tallies, folded: pl.DataFrame) -> None:
    """How many versions had each outcome. To a user, lines that were added correct their order."""
    outcomes = folded.unique(Keyed.VERSION).select("file_id", Folded.OUTCOME).drop_nulls()
    for file_id, outcome, count in outcomes.group_by(pl.all()).len().iter_rows():
        if outcome != Outcome.HELD:
            shown = Outcome.CORRECTED if outcome == Outcome.ADDED else outcome
            tallies[file_id].orders[shown] += count


def _count_new_versions(tallies: Tallies, plain: pl.DataFrame) -> None:
    """An order's lines are together, and so are those that it returns on one day."""
    version = (c(Checked.ORDER), return_day())
    is_first = pl.any_horizontal(one.ne_missing(one.shift(1)) for one in version)
    firsts = plain.select("file_id", is_first=is_first)
    for file_id, count in sums_by(firsts, ["file_id"], c("is_first").sum()).iter_rows():
        tallies[file_id].orders[Outcome.NEW] += count


def _prices(accepted: pl.DataFrame, bad: pl.DataFrame) -> pl.DataFrame:
    priced = accepted.filter(c("quantity") > 0).select("product_id", "unit_price")
    lacking = bad.filter(c("unit_price").is_null()).select("product_id", "unit_price")
    return pl.concat([priced, lacking]).group_by(pl.all()).len()
