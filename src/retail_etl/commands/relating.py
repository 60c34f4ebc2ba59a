"""How a whole file relates to what is stored: what that proves, and what it leaves to ask."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from retail_etl.checks import gate
from retail_etl.checks.doubts import SETTINGS
from retail_etl.commands import by_title
from retail_etl.commands.settings import Resolved
from retail_etl.contract.owners import is_looked_up
from retail_etl.contract.questions import answer, choice
from retail_etl.execution import stored
from retail_etl.execution.merge import Merged
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE
from retail_etl.model.errors import AmbiguousError, RefusedError
from retail_etl.model.results import Answer, Question
from retail_etl.model.tables import ACCEPTED_TABLES, FACTS, HELD, REJECTS
from retail_etl.model.wording import plural
from retail_etl.star import keys, twins
from retail_etl.star.findings import Doubt, Numbering
from retail_etl.storage.ledger import Reading
from retail_etl.storage.snapshot import Snapshot

_ORDER = ["order_id", "order_date", "file_id", LINE, "location_id", "till_id"]

c = pl.col


@dataclass
class Relation:
    """A reading that has just been merged, held against the state `before` it."""

    run: Run
    before: Snapshot
    reading: Reading
    resolved: Resolved
    plan: Plan
    merged: Merged

    def __post_init__(self) -> None:
        file_id, in_doubt = self.reading.file_id, self.merged.in_doubt
        self.overlap, self.tally = self.merged.overlap, self.merged.tallies[file_id]
        self.in_doubt = {
            one: in_doubt[file_id, one] for one in SETTINGS if (file_id, one) in in_doubt
        }

    @cached_property
    def earlier(self) -> pl.DataFrame:
        is_earlier = c("position") < self.reading.position
        return self.run.ledger.files.filter("in_force", is_earlier, source=self.reading.source)

    def proves_restarts(self) -> bool:
        return self.plan.may_restart and self.overlap.numbers_restart()

    def doubt(self) -> Doubt | None:
        """What the fold should have known of this file."""
        overlap = self.overlap
        if overlap.copied_twins * 2 > overlap.twins and self._is_of_a_new_place():
            return Doubt.RENAMED
        if not overlap.differing:
            return None
        is_listed = is_looked_up(self.plan.columns.get("unit_price", ""))
        return self._doubt_of_its_changes() or (Doubt.RELISTED if is_listed else None)

    def _doubt_of_its_changes(self) -> Doubt | None:
        overlap = self.overlap
        if "updated_at" in self.plan.columns:
            return None
        if not overlap.agrees:
            return Doubt.UNRELATED if overlap.unproved else None
        overruled = self.earlier.filter(c("file_id").is_in(list(overlap.overruled_files)))
        ends_earlier = (overruled["last_day"] > (self.reading.last_day or dt.date.max)).any()
        return Doubt.OLDER if ends_earlier else None

    def _is_of_a_new_place(self) -> bool:
        if "platform_id" in self.plan.columns or not self.plan.has_numbers:
            return False
        facts = self.before.scan(FACTS).filter(source=self.reading.source)
        known = facts.select("location_id", "till_id").unique().collect(engine="streaming")
        return not self.overlap.places & set(known.rows())

    def require_acceptable(self) -> None:
        """Raises `RefusedError` if it must not be loaded as it was merged."""
        by_title.require_a_currency(self.run, self.plan)
        self._require_clear()
        gate.require_passable(self.tally, self.plan)

    def _require_clear(self) -> None:
        """Raises `AmbiguousError` if loading the file as it is might count sales twice, or lose many."""
        given = self.resolved.given
        if "conflicts" not in given:
            self._require_own_orders()
        self._require_tills_of_earlier_files()
        is_period = self.reading.corrections == "period"
        if is_period and "corrections" not in given:
            self._require_a_copy()
        if self.reading.corrections != "add":
            self._require_one_whole_side(self._unmatchable(but_for_the_layout=is_period))

    def _require_tills_of_earlier_files(self) -> None:
        """Format 1 did not read tills, so nothing says whose the stored receipts are."""
        if "till" not in self.plan.columns or not self.overlap.repeated_files:
            return
        met = self.earlier.filter(c("file_id").is_in(list(self.overlap.repeated_files)))
        unread = met.filter(c("reader").fill_null(1) == 1, c("archive").is_not_null())
        if self.reading.layout in unread["layout"]:
            raise RefusedError(
                "its numbers are stored already, from files whose tills an earlier release did not "
                "read. Run `retail-etl rebuild` once, and load it again."
            )

    def _unmatchable(self, *, but_for_the_layout: bool) -> pl.DataFrame:
        """The earlier readings whose orders no number can match with this one's."""
        reading = self.reading
        has_none = c("numbering").eq_missing(Numbering.NONE.value) | (
            reading.numbering == Numbering.NONE
        )
        is_of_layout = c("layout") == reading.layout
        has_another_key = is_of_layout & c("order_key").ne_missing(
            pl.lit(reading.order_key, pl.String)
        )
        return self.earlier.filter(has_none | has_another_key, ~(is_of_layout & but_for_the_layout))

    def _require_own_orders(self) -> None:
        for source, copied in self.overlap.copied.most_common(1):
            is_chance = copied == 1 and self.resolved.names_its_source
            if copied * 2 > self.overlap.shared[source] and not is_chance:
                raise _asking(
                    f"{plural(copied, 'order')} of it, with the same number, day and content, "
                    f"{'is' if copied == 1 else 'are'} stored under the source {source}",
                    "Whose file is it?",
                    "source",
                    answer(f"It belongs to {source}", source=source),
                    answer("They are other orders", conflicts="separate"),
                )

    def _require_a_copy(self) -> None:
        lacking, repeated = self._lacking_of_the_layout.height, self.overlap.repeated
        if lacking > repeated:
            raise _asking(
                f"it would remove {plural(lacking, 'stored order')}, and repeats only {repeated:,}",
                "Is it the whole sheet?",
                "corrections",
                answer("No: keep the orders that it lacks", corrections="auto"),
                choice("corrections", "period"),
            )

    def _require_one_whole_side(self, readings: pl.DataFrame) -> None:
        """Without numbers, rows can only be matched if one side has all of the other's for a day."""
        if readings.is_empty() or (theirs := self._lacking(readings["file_id"])).is_empty():
            return
        ours = self._in_its_days(self.run.transaction.stage).filter(file_id=self.reading.file_id)
        sides = [
            self._with_stores(rows).select("order_date", "store", "till_id")
            for rows in (ours.collect(), theirs)
        ]
        elsewhere = pl.any_horizontal(
            c(name) != c(f"{name}_right") for name in ("store", "till_id")
        )
        pairs = sides[0].unique().join(sides[1].unique(), on="order_date")
        if days := pairs.filter(~elsewhere.fill_null(False))["order_date"].n_unique():
            met = readings.filter(c("file_id").is_in(theirs["file_id"].implode()))
            is_own_sheet = set(met["layout"]) == {self.reading.layout}
            edited = [choice("corrections", "period")] * is_own_sheet
            undo = (
                f"If it takes the place of {met['name'][-1]}, first undo run {met['run_id'][-1]}."
            )
            raise _asking(
                f"on {plural(days, 'day')} it has sales beside stored ones, with no order numbers "
                "in common to match them by",
                "Is it an edited copy, or further sales?" if edited else f"{undo} Or what is it?",
                "corrections",
                *edited,
                answer("They are further sales", corrections="add"),
                another_shop(self.run),
            )

    def is_saved_again(self) -> bool:
        """Whether it repeats a file of its own name and header, as a sheet kept by hand does."""
        namesakes = self.earlier.filter(name=self.reading.name, layout=self.reading.layout)
        return self.overlap.identical > 0 and namesakes.height > 0

    def gaps(self) -> int:
        """How many stored orders are missing from between those that it repeats."""
        contract, overlap = self.resolved.contract, self.overlap
        is_told = "corrections" in self.resolved.given or contract.corrections != "auto"
        if is_told or not overlap.agrees or "updated_at" in self.plan.columns:
            return 0
        lacking = self._lacking_of_the_layout.filter(
            c("file_id").is_in(list(overlap.repeated_files))
        )
        day, first, last = c("order_date"), self.reading.first_day, self.reading.last_day
        ranks = keys.rank(lacking["order_id"])
        is_between = (ranks >= min(overlap.ranks)) & (ranks <= max(overlap.ranks))
        if overlap.unsorted:  # then a number alone does not say where its order stood
            is_between &= lacking.select(overlap.lies_among_the_repeated()).to_series()
        if self.reading.numbering:  # then a number says nothing of a row's place
            return lacking.filter(day > first, day < last).height
        return lacking.filter(is_between | ((day > first) & (day < last))).height

    @cached_property
    def _lacking_of_the_layout(self) -> pl.DataFrame:
        """Those that it would remove under `period`."""
        lacking = self._lacking(self.earlier.filter(layout=self.reading.layout)["file_id"])
        if not self.merged.places:
            return lacking
        return self._with_stores(lacking).filter(twins.place().is_in(list(self.merged.places)))

    def _with_stores(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(stored.stores(self.run.transaction.stage), on="location_id", how="left")

    def _lacking(self, file_ids: pl.Series) -> pl.DataFrame:
        """The orders of these readings that stood on the file's days, and that it does not have."""
        stage, own = self.run.transaction.stage, self.reading.file_id
        theirs = self._in_its_days(self.before).filter(c("file_id").is_in(file_ids.implode()))
        for table in (*ACCEPTED_TABLES, HELD, REJECTS):
            files = [file for file in stage.files(table) if file.may_hold([own])]
            having = stage.scan(table, files).filter(file_id=own).select("order_id")
            # A reject has only its printed number.
            is_printed = table is REJECTS and self.reading.numbering is None
            its_id = identity.number(c("order_id")) if is_printed else c("order_id")
            theirs = theirs.join(having, left_on=its_id, right_on="order_id", how="anti")
        return theirs.unique("order_id").collect()

    def _in_its_days(self, state: Snapshot) -> pl.LazyFrame:
        return stored.on_days(state, FACTS, self.reading.first_day, self.reading.last_day).select(
            _ORDER
        )


def another_shop(run: Run) -> Answer:
    taken = {source.casefold() for source in run.ledger.files["source"].unique()}
    names = (f"shop-{number}" for number in range(2, len(taken) + 3))
    return answer("This is another shop's file", source=next(n for n in names if n not in taken))


def require_a_source(run: Run, resolved: Resolved) -> None:
    """Raises `AmbiguousError` if only other sources have used the header, and none was named."""
    users = sorted(run.ledger.sources_of(resolved.layout))
    if users and not resolved.names_its_source and resolved.contract.source not in users:
        theirs = (answer(f"It belongs to {source}", source=source) for source in users)
        cause = f"the sources {' and '.join(users)} have used this header"
        raise _asking(cause, "Whose file is it?", "source", *theirs, another_shop(run))


def about_gaps(count: int) -> Question:
    text = f"It lacks {plural(count, 'stored order')} from between those that it repeats. Why?"
    answers = [choice("corrections", "period"), choice("corrections", "partial")]
    return Question(
        setting="corrections", choices=["period", "partial"], text=text, answers=answers
    )


def _asking(cause: str, text: str, setting: str, *answers: Answer) -> AmbiguousError:
    values: list[Any] = [one.settings[setting] for one in answers if setting in one.settings]
    question = Question(
        setting=setting,
        choices=values,
        text=f"{cause[0].upper()}{cause[1:]}. {text}",
        answers=list(answers),
    )
    ways = " or ".join(" ".join(one.flags) for one in answers)
    return AmbiguousError(f"{cause}. Say what it is with {ways}.", question)
