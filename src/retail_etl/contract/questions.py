"""Putting a question: its text, and for each answer the settings that give it."""

from collections.abc import Iterable
from typing import Any

from retail_etl.contract.given import SETTINGS, as_flags
from retail_etl.model.results import Answer, Question


def answer(label: str, **settings: Any) -> Answer:
    return Answer(label=label, flags=as_flags(settings), settings=settings)


def choice(setting: str, value: str | bool) -> Answer:
    """The answer that gives one setting one value, labelled as the setting declares it."""
    return answer(SETTINGS[setting].choices[str(value).lower()], **{setting: value})


def one_of(setting: str, text: str, values: Iterable[str], *more: Answer) -> Question:
    """A question that one setting answers, with the likeliest value first."""
    values = list(values)
    answers = [*(choice(setting, value) for value in values), *more]
    return Question(setting=setting, choices=values, text=text, answers=answers)


def about_columns(field: str, text: str, columns: Iterable[str], *answers: Answer) -> Question:
    """A question on the mapping. `columns` are those that `field` could be given."""
    return Question(
        setting=f"columns.{field}", choices=list(columns), text=text, answers=list(answers)
    )
