"""Making a question ready to show: each answer tried out, and the dead ends dropped."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import count
from typing import Any

import polars as pl

from retail_etl.checks.tally import Tally
from retail_etl.contract.model import Contract
from retail_etl.contract.questions import answer, choice
from retail_etl.execution import effects
from retail_etl.execution.run import Run
from retail_etl.model import wording
from retail_etl.model.faults import FRACTION, Fault
from retail_etl.model.results import Answer, Question, RunResult
from retail_etl.model.tables import FACTS
from retail_etl.model.wording import money, plural

MOST_ANSWERS = 8


@dataclass(frozen=True)
class Trial:
    """What a run gave, or a dry run of it under other settings.

    Attributes:
        revenue: By how much it moves revenue in each currency.
        is_first: The warehouse had no facts, so that is all the revenue there is.
    """

    result: RunResult
    revenue: dict[str | None, Decimal]
    is_first: bool

    @classmethod
    def of(cls, result: RunResult, run: Run) -> "Trial":
        moved = effects.moved(run.baseline, run.transaction.stage)
        by_currency = moved.group_by("currency").agg(pl.col("change").sum()).sort("currency")
        return cls(result, dict(by_currency.rows()), not run.baseline.files(FACTS))

    @property
    def waiting(self) -> int:
        return self.result.rows.rejected


def with_effects(
    question: Question,
    attempt: Callable[[dict[str, Any]], Trial],
    *,
    so_far: Trial | None = None,
    is_sample: bool = False,
) -> Question | None:
    """The question with those of its answers that lead somewhere, or None if none does.

    Args:
        attempt: Makes a dry run with an answer's settings.
        so_far: What the run gives without an answer, if it loads. Effects are then told from there.
        is_sample: The dry runs read only the first rows, which cannot prove an answer useless.
    """
    live: list[Answer] = []
    for offered in question.answers:
        if offered.effect:  # it is known without trying
            live.append(offered)
            continue
        trial = attempt(offered.settings)
        if _leads_on(trial, question, so_far) or (is_sample and so_far):
            effect = _effect(trial, so_far)
            if is_sample:
                effect = f"in the first {plural(trial.result.rows.read, 'row')}: {effect}"
            live.append(offered.model_copy(update={"effect": effect}))
        if len(live) == MOST_ANSWERS:
            break
    if len(live) < (2 if so_far else 1):
        return None
    return question.model_copy(update={"answers": live})


def _leads_on(trial: Trial, question: Question, so_far: Trial | None) -> bool:
    asked_next = trial.result.question
    if asked_next and asked_next.setting == question.setting:
        return False
    if trial.result.status == "refused":
        return asked_next is not None and so_far is None
    return so_far is None or trial.waiting < so_far.waiting


def _effect(trial: Trial, so_far: Trial | None) -> str:
    result = trial.result
    if result.status == "refused":
        return f"one more question: {result.question.text}" if result.question else "it is refused"
    days = [day for file in result.files for day in (file.first_day, file.last_day) if day]
    parts = [wording.days(min(days), max(days))] if days and not so_far else []
    parts.append(_revenue(trial, so_far))
    if so_far:
        parts.append(f"{plural(so_far.waiting - trial.waiting, 'row')} taken out of quarantine")
    elif trial.waiting:
        parts.append(f"{plural(trial.waiting, 'row')} in quarantine")
    return "; ".join(parts)


def _revenue(trial: Trial, so_far: Trial | None) -> str:
    sign = next((file.currency_sign for file in trial.result.files if file.currency_sign), None)
    if trial.is_first and not so_far:
        totals = trial.revenue or {None: Decimal(0)}
        return "revenue " + " and ".join(money(total, unit, sign) for unit, total in totals.items())
    before = so_far.revenue if so_far else {}
    moves = []
    for unit in dict.fromkeys([*trial.revenue, *before]):
        if change := trial.revenue.get(unit, Decimal(0)) - before.get(unit, Decimal(0)):
            moves.append(
                f"{'rises' if change > 0 else 'falls'} by {money(abs(change), unit, sign)}"
            )
    return "revenue " + (" and ".join(moves) or "stays as it is")


def about_rows(tally: Tally, contract: Contract, sources: list[str]) -> Question | None:
    """The first question that some rejected rows raise, unless its setting was given.

    Args:
        sources: The stored sources, so that the name of a new one can be suggested.
    """
    alone: Counter[Fault] = Counter()
    negative = 0
    for listed, rows in tally.faults.items():
        found = Fault.listed_in(listed)
        if len(found) == 1:
            alone[found[0]] += rows
        if all(fault.code.startswith("negative_") for fault in found):
            negative += rows
    # Two customers with one order id in the same file is nothing that these answers can settle.
    conflicts = Counter(
        {
            f.cause: n
            for f, n in alone.items()
            if f.code == "order_conflict" and f.cause != "customer_id"
        }
    )
    copies = alone[Fault("duplicate_row")]
    unanswered = Contract.model_fields.keys() - contract.model_fields_set

    if conflicts and "corrections" in unanswered:
        return _about_conflicts(conflicts, sources)
    if negative and "negatives" in unanswered:
        text = f"What are negative rows that nothing marks as returns? There {_are(negative)}."
        return _yes_or_no("negatives", text, "returns", "auto", negative)
    if copies and "repeats" in unanswered:
        text = f"What are the rows that repeat a whole order? There {_are(copies)}."
        return _yes_or_no("repeats", text, "keep", "auto", copies)
    if (fractions := alone[FRACTION]) and "fractional_quantities" in unanswered:
        text = f"What are quantities that are no whole numbers? There {_are(fractions)}."
        return _yes_or_no("fractional_quantities", text, True, False, fractions)
    return None


def _are(count: int) -> str:
    return "is one" if count == 1 else f"are {count:,}"


def _leave(label: str, rows: int, **settings: Any) -> Answer:
    """The answer that changes nothing, and only says that the question has been seen."""
    effect = f"revenue stays as it is; {plural(rows, 'row')} left in quarantine"
    return answer(label, **settings).model_copy(update={"effect": effect})


def _yes_or_no(setting: str, text: str, yes: str | bool, no: str | bool, rows: int) -> Question:
    answers = [choice(setting, yes), _leave("They are mistakes", rows, **{setting: no})]
    choices = [value if isinstance(value, str) else json.dumps(value) for value in (yes, no)]
    return Question(setting=setting, choices=choices, text=text, answers=answers)


def _about_conflicts(causes: Counter[str], sources: list[str]) -> Question:
    taken = {source.casefold() for source in sources}
    name = next(name for number in count(2) if (name := f"shop-{number}") not in taken)
    answers = {
        "leave": _leave("Keep the stored orders as they are", causes.total(), corrections="auto"),
        "replace": choice("corrections", "replace"),
        "add": choice("corrections", "add"),
        "source": answer("This is another shop's file", source=name),
    }
    likeliest = {"product_id": "add", "store": "source", "order_date": "source"}
    first = likeliest.get(causes.most_common(1)[0][0], "leave")
    return Question(
        setting="corrections",
        choices=["replace", "add"],
        text=f"Orders with other content are stored under the numbers of "
        f"{plural(causes.total(), 'row')}. What is this file?",
        answers=[answers.pop(first), *answers.values()],
    )
