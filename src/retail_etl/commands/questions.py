"""Making a question ready to show: each answer tried out, and the dead ends dropped."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from typing import Any

import polars as pl

from retail_etl.checks.doubts import FILES_KEPT, RowsInDoubt
from retail_etl.contract.given import layer
from retail_etl.execution import effects, intake
from retail_etl.execution.commit import dry_run_beside
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.retry import Retry
from retail_etl.model import wording
from retail_etl.model.columns import LINE
from retail_etl.model.results import Answer, Question, RunResult
from retail_etl.model.tables import FACTS
from retail_etl.model.wording import money, plural
from retail_etl.readers.sheet import FramePart, Sheet
from retail_etl.storage.ledger import Reading

Revenue = dict[str | None, Decimal]  # by currency

MOST_ANSWERS = 8
_MOST_FURTHER_QUESTIONS, _FURTHER_ANSWERS_TRIED = 3, 3


@dataclass(frozen=True)
class Trial:
    """What a dry run gave.

    Attributes:
        revenue: By how much it moves revenue in each currency.
        is_first: The warehouse had no facts, so that is all the revenue there is.
    """

    result: RunResult
    revenue: Revenue
    is_first: bool

    @classmethod
    def of(cls, result: RunResult, run: Run) -> "Trial":
        moved = effects.moved(run.baseline, run.transaction.stage)
        by_currency = moved.group_by("currency").agg(pl.col("change").sum()).sort("currency")
        return cls(result, dict(by_currency.rows()), not run.baseline.files(FACTS))


# Makes a dry run with some more settings.
Attempt = Callable[[dict[str, Any]], Trial]


def tried(question: Question, attempt: Attempt, sample: str = "") -> Question | None:
    """A refusal's question with those of its answers that lead somewhere, or None if none does.

    Args:
        sample: If the dry runs read only the first rows, words that say so.
    """
    trials = ((answer, attempt(answer.settings)) for answer in _untried(question))
    live = (
        _with_effect(answer, sample, _effect(trial))
        for answer, trial in trials
        if _leads_on(answer.settings, trial, attempt)
    )
    answers = list(islice(live, MOST_ANSWERS))
    return question.model_copy(update={"answers": answers}) if answers else None


def _untried(question: Question) -> list[Answer]:
    """All but the answer that leaves things as they are, whose effect is known."""
    return [answer for answer in question.answers if not answer.effect]


def _with_effect(answer: Answer, sample: str, effect: str) -> Answer:
    return answer.model_copy(update={"effect": f"{sample}: {effect}" if sample else effect})


def _leads_on(settings: dict[str, Any], trial: Trial, attempt: Attempt, depth: int = 0) -> bool:
    """Whether the answer loads, at once or after further questions."""
    asked_next = trial.result.question
    if asked_next and _is_answered(asked_next, settings):
        return False
    if trial.result.status != "refused":
        return True
    if not asked_next or depth == _MOST_FURTHER_QUESTIONS:
        return False
    further = (layer(settings, answer.settings).given() for answer in _untried(asked_next))
    return any(
        _leads_on(more, attempt(more), attempt, depth + 1)
        for more in islice(further, _FURTHER_ANSWERS_TRIED)
    )


def _is_answered(question: Question, settings: dict[str, Any]) -> bool:
    """Whether it is the same question again."""
    given = layer(settings).given()
    return any(layer(settings, answer.settings).given() == given for answer in question.answers)


def _effect(trial: Trial) -> str:
    result = trial.result
    if result.status == "refused" and result.question:
        return f"one more question: {result.question.text}"
    if all(file.role for file in result.files):
        return "; ".join(note for file in result.files for note in file.notes)
    days = [day for file in result.files for day in (file.first_day, file.last_day) if day]
    parts = [wording.days(min(days), max(days))] if days else []
    if trial.is_first:
        totals = (trial.revenue or {None: Decimal(0)}).items()
        parts.append("revenue " + " and ".join(money(total, unit) for unit, total in totals))
    else:
        parts.append(_moves({}, trial.revenue))
    if result.rows.rejected:
        parts.append(f"{plural(result.rows.rejected, 'row')} in quarantine")
    return "; ".join(parts)


def _moves(before: Revenue, after: Revenue) -> str:
    moves = []
    for unit in dict.fromkeys([*after, *before]):
        if change := after.get(unit, Decimal(0)) - before.get(unit, Decimal(0)):
            moves.append(f"{'rises' if change > 0 else 'falls'} by {money(abs(change), unit)}")
    return "revenue " + (" and ".join(moves) or "stays as it is")


def with_effects(
    question: Question, effect: Callable[[dict[str, Any]], str | None]
) -> Question | None:
    """A question about a load that went through, with those of its answers that have an effect."""
    found = (
        one.model_copy(update={"effect": one.effect or effect(one.settings)})
        for one in question.answers
    )
    answers = [answer for answer in found if answer.effect]
    return question.model_copy(update={"answers": answers}) if len(answers) > 1 else None


def effect_beside(so_far: Trial, trial: Trial) -> str | None:
    """How the whole load with an answer differs from the load as it was made."""
    asked_next = trial.result.question
    if trial.result.status == "refused":
        return None
    freed = so_far.result.rows.rejected - trial.result.rows.rejected
    if asked_next and asked_next.setting == "conflicts" and freed <= 0:
        return None
    return _moves(so_far.revenue, trial.revenue) + _freeing(freed)


def _freeing(rows: int) -> str:
    return f"; {plural(rows, 'row')} taken out of quarantine" if rows > 0 else ""


def effect_on_rows(
    run: Run, settings: dict[str, Any], doubts: list[tuple[Reading, RowsInDoubt]]
) -> str | None:
    """What an answer does to the rows in doubt, or None if it lets none of them in.

    Only their orders can change. So the dry run reads just those, under the plans that the files have.
    """
    trial, freed, order_ids = dry_run_beside(run), 0, []
    tried_on = [(reading, rows) for reading, rows in doubts if rows.orders][:FILES_KEPT]
    for reading, rows in tried_on:
        plan, text = reading.frozen_plan(), pl.concat(rows.orders).sort(LINE)
        sheet = Sheet("rows in doubt", plan.header, [FramePart(text)])
        own = trial.ledger.put(replace(reading, file_id=trial.ledger.next_id()))
        trial.ledger.update_in_force()
        answered = Retry(given=settings).applied_to(plan)
        _, merged = intake.take_sheet(trial, own, sheet, answered, None, is_last=False)
        freed += rows.rejected - merged.tallies[own.file_id].rows["rejected"]
        order_ids.append(text.select(identity.clean(plan, "order_id")).to_series())
    if freed <= 0:
        return None if len(tried_on) == len(doubts) else "no change in the first files"
    revenues = (
        effects.of_orders(one.transaction.stage, pl.concat(order_ids)) for one in (run, trial)
    )
    effect = _moves(next(revenues), next(revenues)) + _freeing(freed)
    kept = sum(rows.kept for _, rows in tried_on)
    is_whole = kept == sum(rows.faults.total() for _, rows in doubts)
    return effect if is_whole else f"for the first {kept:,} of them: {effect}"
