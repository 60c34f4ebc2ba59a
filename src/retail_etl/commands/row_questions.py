"""The questions that rejected rows raise, while the rest of their file loads."""

import json
from collections import Counter
from itertools import count
from typing import Any

from retail_etl.checks import doubts
from retail_etl.checks.doubts import RowsInDoubt
from retail_etl.contract.model import Contract
from retail_etl.contract.questions import answer, choice
from retail_etl.model.faults import Fault
from retail_etl.model.results import Answer, Question
from retail_etl.model.wording import plural

# For each setting: the rows that it is about, the value that lets them in, and the one that does not.
_YES_OR_NO: dict[str, tuple[str, str | bool, str | bool]] = {
    "negatives": ("negative rows that nothing marks as returns", "returns", "auto"),
    "repeats": ("the rows that repeat a whole order", "keep", "auto"),
    "fractional_quantities": ("quantities that are no whole numbers", True, False),
}


def about_rows(
    in_doubt: dict[str, RowsInDoubt], contract: Contract, sources: list[str]
) -> Question | None:
    """The first question that some rejected rows raise, unless its setting was given.

    Args:
        sources: The stored sources, so that the name of a new one can be suggested.
    """
    unanswered = (name for name in doubts.SETTINGS if name not in contract.model_fields_set)
    setting = next((name for name in unanswered if name in in_doubt), None)
    if setting is None:
        return None
    faults = in_doubt[setting].faults
    if setting == "corrections":
        return _about_conflicts(faults, sources)
    subject, yes, no = _YES_OR_NO[setting]
    text = f"What are {subject}? There {_are(faults.total())}."
    answers = [choice(setting, yes), _leave("They are mistakes", faults.total(), **{setting: no})]
    choices = [value if isinstance(value, str) else json.dumps(value) for value in (yes, no)]
    return Question(setting=setting, choices=choices, text=text, answers=answers)


def _are(count: int) -> str:
    return "is one" if count == 1 else f"are {count:,}"


def _leave(label: str, rows: int, **settings: Any) -> Answer:
    """The answer that changes nothing, and only says that the question has been seen."""
    effect = f"revenue stays as it is; {plural(rows, 'row')} left in quarantine"
    return answer(label, **settings).model_copy(update={"effect": effect})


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
    first = likeliest.get(Fault.listed_in(causes.most_common(1)[0][0])[0].cause, "leave")
    return Question(
        setting="corrections",
        choices=["replace", "add"],
        text=f"Orders with other content are stored under the numbers of "
        f"{plural(causes.total(), 'row')}. What is this file?",
        answers=[answers.pop(first), *answers.values()],
    )
