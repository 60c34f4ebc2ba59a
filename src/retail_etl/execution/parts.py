"""Take a sheet through inference, the checks and the merge, a bounded number of rows at a time.

Checks need whole orders and a plan for the whole file, yet the text should be checked once. So the
plan is guessed from the first rows of a few parts, and each part is merged as it stands, less the orders that go
on in another. That work is kept if the whole file bears out the guess.

Mostly those are just the orders at a part's ends, which the parts' ranges of ids prove or else their
hashes. Where others go on too, a first look at the ids finds them, and their text is spilled and
regrouped by ranges of ids.
"""

import math
import uuid
from bisect import insort
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from itertools import pairwise

import polars as pl

from retail_etl.checks.redaction import Forgotten
from retail_etl.contract.model import Contract
from retail_etl.execution import spills
from retail_etl.execution.engine import Engine
from retail_etl.execution.merge import Merged
from retail_etl.infer import clutter, decide, identity, receipts
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Evidence, Plan
from retail_etl.model import pooled_lines
from retail_etl.model.columns import LINE, MONEY, is_unknown
from retail_etl.readers.sheet import Part, detached
from retail_etl.star import keys
from retail_etl.storage.store import Store

_HEADS_FOR_A_GUESS = 5
_MOST_SPANNING = 0.1  # of the orders; with more, all are regrouped

# Is told the steps done, and their number.
Progress = Callable[[int, int], None]
# Takes a table of text that holds whole orders.
Work = Callable[[Plan, pl.DataFrame], Merged]


@dataclass
class Survey:
    """What reading a part yields beside its merge."""

    evidence: Evidence = field(default_factory=Evidence)
    merged: Merged = field(default_factory=Merged)
    bounds: tuple[str, str] | None = None
    hashes: pl.Series | None = None  # of the orders that were merged
    # The rows whose orders may go on in another part.
    set_aside: list[pl.DataFrame] = field(default_factory=list)
    unsure: list[pl.DataFrame] = field(default_factory=list)  # rows that may be totals
    spilled: list[spills.Slice] = field(default_factory=list)
    rows: int = 0  # of the largest part

    def add(self, other: "Survey") -> None:
        self.evidence += other.evidence
        self.merged.add(other.merged)
        self.set_aside += other.set_aside
        self.unsure += other.unsure
        self.spilled += other.spilled
        self.rows = max(self.rows, other.rows)


@dataclass(frozen=True)
class Tasks:
    """What can be done with one part, on whichever machine.

    Attributes:
        hints: What to go by where the rows show nothing. Without them, the plan is final.
        entangled: Orders that must all be worked on together.
        spill_prefix: Starts the keys of the files in `scratch`.
        file_id: Of the reading, or of the first in a pool.
        unusual: For a pool, finds the places of the files that are kept in another way.
        has_clutter: False if the parts hold only rows that are known to be orders.
    """

    work: Work
    plan: Plan
    hints: Contract | None
    entangled: pl.Series
    forgotten: Forgotten
    scratch: Store
    spill_prefix: str
    parts: int
    file_id: int
    unusual: Callable[[pl.DataFrame], set[int]] | None = None
    has_clutter: bool = True

    def text(self, item: tuple[int, Part]) -> tuple[pl.DataFrame, Survey]:
        index, part = item
        text = whole = part.read()
        survey = Survey()
        if self.forgotten:
            text = self.forgotten.before_the_checks(text, self.plan)
        if self.has_clutter:
            is_pooled = self.unusual is not None
            is_first, is_last = (is_pooled or one for one in (index < 1, index == self.parts - 1))
            text, unsure = clutter.drop_clutter(text, self.plan, is_last=is_last, is_first=is_first)
            if self.unusual:  # only its own file's sums can tell a total
                survey.merged.unpoolable = set(unsure.select(pooled_lines.place()).to_series())
            elif unsure.height:
                survey.unsure = [detached(unsure)]
        self._count_skipped(survey.merged, whole, text)
        return text, survey

    def _count_skipped(self, merged: Merged, whole: pl.DataFrame, rest: pl.DataFrame) -> None:
        if whole.height > rest.height:
            skipped = whole.select(LINE).filter(~pl.col(LINE).is_in(rest[LINE].implode()))
            for place, rows in skipped.group_by(pooled_lines.place()).len().iter_rows():
                merged.tallies[self.file_id + place].rows["skipped"] += rows

    def text_to_merge(self, item: tuple[int, Part]) -> tuple[pl.DataFrame, Survey]:
        text, survey = self.text(item)
        survey.merged.unusual = self.unusual(text) if self.unusual else set()
        return text, survey

    def evidence(self, item: tuple[int, Part]) -> Evidence:
        """For a guess only: the orders at the part's ends may not be whole."""
        return decide.profile(self.text(item)[0], self.plan)

    def sums(self, lines: pl.Series, item: tuple[int, Part]) -> pl.DataFrame:
        return clutter.sums_between(self.text(item)[0], self.plan, lines)

    def merge(self, orders: pl.DataFrame) -> Merged:
        """Work on some whole orders."""
        text = receipts.without_totals(orders, self.plan) if self.has_clutter else orders
        merged = self.work(self.plan, text)
        self._count_skipped(merged, orders, text)
        return merged

    def survey(self, orders: pl.DataFrame) -> Survey:
        """Each row comes here once, with its whole order. So no cut between parts changes a proof."""
        evidence = Evidence() if self.hints is None else decide.profile(orders, self.plan)
        return Survey(evidence, self.merge(orders))

    def order_ids(self, text: pl.DataFrame) -> pl.Series:
        return text.select(identity.clean(self.plan, "order_id")).to_series()

    def _is_entangled(self, order_ids: pl.Series) -> pl.Series:
        return order_ids.is_in(self.entangled.implode(), nulls_equal=True)

    def merge_inside(self, item: tuple[int, Part], *, is_sorted: bool) -> Survey:
        text, survey = self.text_to_merge(item)
        order_ids = self.order_ids(text)
        waits = order_ids.is_null()
        if (known := order_ids.drop_nulls()).len():
            ends = keys.ends(known) if is_sorted else keys.stem(known.gather([0, -1]))
            survey.bounds = keys.bounds(ends) if is_sorted else None
            waits |= keys.having(order_ids, ends)
        if self.entangled.len():
            waits |= self._is_entangled(order_ids)
        if not is_sorted:
            survey.hashes = keys.distinct_hashes(order_ids.filter(~waits))
        survey.set_aside.append(detached(text.filter(waits)))
        survey.add(self.survey(text.filter(~waits)))
        return survey

    def hashes(self, item: tuple[int, Part]) -> pl.Series:
        return keys.distinct_hashes(self.order_ids(self.text(item)[0]))

    def merge_or_spill(self, spanning: pl.Series | None, item: tuple[int, Part]) -> Survey:
        """Spill the orders with these hashes, or all without any, and merge the others."""
        text, survey = self.text_to_merge(item)
        survey.rows = text.height
        if self.entangled.len():
            waits = self._is_entangled(self.order_ids(text))
            survey.set_aside.append(detached(text.filter(waits)))
            text = text.filter(~waits)
        if spanning is not None:
            goes_on = keys.are_among(keys.hashes(self.order_ids(text)), spanning)
            survey.add(self.survey(text.filter(~goes_on)))
            text = text.filter(goes_on)
        if text.height:
            key, ranks = f"{self.spill_prefix}-{uuid.uuid4().hex}", keys.rank(self.order_ids(text))
            survey.spilled = spills.spill(self.scratch, key, text, ranks, self.parts)
        return survey

    def merge_range(self, orders: spills.Range) -> Survey:
        return self.survey(orders.read(self.scratch))


@dataclass
class SheetPass:
    """One pass over a sheet. `discard` is called when work that was written is thrown away."""

    tasks: Tasks
    parts: Sequence[Part]
    engine: Engine
    progress: Progress
    discard: Callable[[], None]

    def run(self) -> tuple[Inference, Merged]:
        """Raises the first doubt that the whole file leaves."""
        inference, merged = self._run_whole() if len(self.parts) == 1 else self._run_in_parts()
        if self.tasks.hints is not None and (fitted := _median_prices(merged.prices)):
            self.discard()
            inference.plan = inference.plan.model_copy(update={"fitted_prices": fitted})
            self._adopt(inference.plan)
            merged = self.run()[1]
        return inference, merged

    def _adopt(self, plan: Plan) -> None:
        self.tasks = replace(self.tasks, plan=plan)

    def _guess(self, text: pl.DataFrame) -> Inference:
        plan, hints = self.tasks.plan, self.tasks.hints
        inference = Inference(plan) if hints is None else decide.guess(text, plan, hints)
        self._adopt(inference.plan)
        return inference

    def _decide(self, evidence: Evidence) -> Inference:
        plan, hints = self.tasks.plan, self.tasks.hints
        return Inference(plan) if hints is None else decide.decide(plan, evidence, hints)

    def _run_whole(self) -> tuple[Inference, Merged]:
        text, survey = self.tasks.text_to_merge((0, self.parts[0]))
        if survey.unsure:
            text = pl.concat([text, self._that_are_no_totals(survey)]).sort(LINE)
        inference = _settled(self._guess(text))
        survey.merged.add(self.tasks.merge(text))
        return inference, survey.merged

    def _run_in_parts(self) -> tuple[Inference, Merged]:
        if not self.parts:
            return Inference(self.tasks.plan), Merged()
        spread = self.parts[:: math.ceil(len(self.parts) / _HEADS_FOR_A_GUESS)]
        heads = [self.tasks.text((-1, part.head()))[0] for part in spread]
        if self._guess(pl.concat(heads)).doubts:
            self._look_further()
        ids = [self.tasks.order_ids(head) for head in heads]
        ways: list[Callable[[], Survey | None]] = [self._regrouped]
        if all(map(keys.look_sorted, ids)):
            ways.insert(0, self._in_sorted_parts)
        elif not (self.tasks.plan.return_prefixes or any(map(_seem_apart, ids))):
            ways.insert(0, self._in_unsorted_parts)
        while True:
            outcome = ways[0]()
            if outcome is None:
                del ways[0]
            else:
                inference = self._decide(outcome.evidence)
                if inference.plan == self.tasks.plan and not inference.doubts:
                    return inference, outcome.merged
                if inference.plan == self.tasks.plan:
                    self.discard()
                    raise inference.doubts[0]
                self._adopt(inference.plan)
            self.discard()

    def _look_further(self) -> None:
        """Profile parts until one settles what the first rows left open."""
        evidence = Evidence()
        with closing(self.engine.map(self.tasks.evidence, enumerate(self.parts))) as profiles:
            for found in profiles:
                evidence += found
                inference = self._decide(evidence)
                if not inference.doubts:
                    break
        # These do not depend on the guess, so merging first would change nothing.
        if any(doubt.setting in ("date_order", "decimal") for doubt in inference.doubts):
            _settled(inference)
        self._adopt(inference.plan)

    def _in_sorted_parts(self) -> Survey | None:
        """None if an order other than those at the ends may span two parts."""
        total = Survey()
        ranges: list[tuple[str, str]] = []
        merge = partial(self.tasks.merge_inside, is_sorted=True)
        with closing(self.engine.map(merge, enumerate(self.parts))) as surveys:
            for done, survey in enumerate(surveys, 1):
                if survey.bounds:
                    insort(ranges, survey.bounds)
                if any(below[1] > above[0] for below, above in pairwise(ranges)):
                    return None
                total.add(survey)
                self.progress(done, len(self.parts))
        return self._with_the_rest(total)

    def _in_unsorted_parts(self) -> Survey | None:
        """Likewise."""
        total, seen = Survey(), list[pl.Series]()
        merge = partial(self.tasks.merge_inside, is_sorted=False)
        with closing(self.engine.map(merge, enumerate(self.parts))) as surveys:
            for done, survey in enumerate(surveys, 1):
                total.add(survey)
                seen += [] if survey.hashes is None else [survey.hashes]
                if self._is_time_to_compare(done):
                    waiting = self.tasks.order_ids(pl.concat(total.set_aside)).drop_nulls()
                    if keys.in_several([*seen, keys.distinct_hashes(waiting)]).len():
                        return None
                self.progress(done, len(self.parts))
        return self._with_the_rest(total)

    def _is_time_to_compare(self, done: int) -> bool:
        """Not after each part, since it sorts all hashes."""
        return done.bit_count() == 1 or done == len(self.parts)

    def _spanning(self) -> pl.Series | None:
        """The hashes of the orders that are in several parts, or None if many are."""
        seen: list[pl.Series] = []
        with closing(self.engine.map(self.tasks.hashes, enumerate(self.parts))) as parts:
            for done, hashes in enumerate(parts, 1):
                seen.append(hashes)
                if self._is_time_to_compare(done):
                    spanning = keys.in_several(seen)
                    if spanning.len() > _MOST_SPANNING * sum(map(len, seen)):
                        return None
        return spanning

    def _regrouped(self) -> Survey:
        total, spanning = Survey(), self._spanning()
        steps = 2 * len(self.parts) if spanning is None else len(self.parts) + 1
        sorting = self.engine.map(
            partial(self.tasks.merge_or_spill, spanning), enumerate(self.parts)
        )
        for done, survey in enumerate(sorting, 1):
            total.add(survey)
            self.progress(done, steps)
        ranges = spills.in_ranges(total.spilled, total.rows) if total.spilled else []
        for done, survey in enumerate(
            self.engine.map(self.tasks.merge_range, ranges), len(self.parts) + 1
        ):
            total.add(survey)
            self.progress(min(done, steps), steps)
        self.tasks.scratch.delete({one.key for one in total.spilled})
        return self._with_the_rest(total)

    def _with_the_rest(self, total: Survey) -> Survey:
        if total.unsure:
            total.set_aside.append(self._that_are_no_totals(total))
        if total.set_aside:
            total.add(self.tasks.survey(pl.concat(total.set_aside).sort(LINE)))
        return total

    def _that_are_no_totals(self, survey: Survey) -> pl.DataFrame:
        """Few files have a row that only its sum can tell, so only those are added up for it."""
        unsure = pl.concat(survey.unsure).sort(LINE)
        summing = partial(self.tasks.sums, unsure[LINE])
        sums = list(self.engine.map(summing, enumerate(self.parts)))
        others = unsure.filter(~clutter.among_totals(unsure, sums, self.tasks.plan))
        survey.merged.tallies[self.tasks.file_id].rows["skipped"] -= others.height
        return others


def _settled(inference: Inference) -> Inference:
    if inference.doubts:
        raise inference.doubts[0]
    return inference


def _seem_apart(order_ids: pl.Series) -> bool:
    """As when a sheet is sorted by product: an order's lines, if it has several, are not together."""
    known = order_ids.drop_nulls()
    runs = known.rle().len()
    return runs > known.n_unique() or runs > 0.95 * known.len()


def _median_prices(counts: list[pl.DataFrame]) -> dict[str, Decimal]:
    """The median accepted price of each product that some row lacks a price for."""
    if not counts:
        return {}
    price, times = pl.col("unit_price"), pl.col("len")
    wanted = price.is_null().any().over("product_id") & ~is_unknown("product_id")
    seen = pl.concat(counts).filter(wanted).drop_nulls().sort("unit_price")
    lower = price.filter(times.cum_sum() * 2 >= times.sum()).first()
    upper = price.filter(times.cum_sum() * 2 > times.sum()).first()
    medians = seen.group_by("product_id").agg(((lower + upper) / 2).cast(MONEY))
    return dict(medians.sort("product_id").iter_rows())
