"""The questions that rejected rows raise, while the rest of their file loads."""

import json
from collections import Counter
from typing import Any

from retail_etl.checks import doubts
from retail_etl.commands import relating
from retail_etl.commands.relating import Relation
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


# For a conflict's cause, the likeliest answer. Otherwise that is to keep the stored order.
_LIKELIEST = {
    **dict.fromkeys(("store", "customer", "currency", "order_minute", "order_date"), "separate"),
    "product_id": "add",
    "line_id": "lines",
    "unrelated": "source",
}


def remedies(reason: str | None) -> list[Answer]:
    """The settings that settle any number of rejects with this reason."""
    returns = [answer("These are all returns", negatives="returns")]
    return {
        "negative_quantity": returns,
        "negative_amount": returns,
        "duplicate_row": [answer("These are all real sales", repeats="keep")],
        "invalid_quantity": [answer("Fractions are real quantities", fractional_quantities=True)],
        "order_conflict": [
            answer("Keep the stored", conflicts="keep"),
            answer("Replace with the new", conflicts="replace"),
            answer("Count as separate orders", conflicts="separate"),
            answer("Add the new lines", conflicts="add"),
        ],
    }.get(reason or "", [])


def left_open(relation: Relation) -> Question | None:
    """The first question that a merged file raises, unless its setting was given."""
    in_doubt, given = relation.in_doubt, relation.resolved.contract.model_fields_set
    setting = next((name for name in doubts.SETTINGS if name in in_doubt.keys() - given), None)
    gaps = relation.gaps()
    if setting == "conflicts":
        return _about_conflicts(in_doubt[setting].faults, relation, has_gaps=gaps > 0)
    if gaps:
        return relating.about_gaps(gaps)
    if setting is None:
        return None
    _, yes, no = _YES_OR_NO[setting]
    answers = [choice(setting, yes), _leave("They are mistakes", **{setting: no})]
    choices = [value if isinstance(value, str) else json.dumps(value) for value in (yes, no)]
    question = Question(setting=setting, choices=choices, answers=answers)
    return recounted(question, in_doubt[setting].faults)


def recounted(question: Question, faults: Counter[str]) -> Question:
    """The question in words, for this many rows in doubt."""
    rows = plural(faults.total(), "row")
    if question.setting == "conflicts":
        cause = Fault.listed_in(faults.most_common(1)[0][0])[0].wording()
        text = f"For {rows}, {cause}. What are they?"
    else:
        text = f"What are {_YES_OR_NO[question.setting][0]}? There {_are(faults.total())}."
    waiting = {"effect": f"revenue stays as it is; {rows} left in quarantine"}
    answers = [one.model_copy(update=waiting) if one.effect else one for one in question.answers]
    return question.model_copy(update={"text": text, "answers": answers})


def _are(count: int) -> str:
    return "is one" if count == 1 else f"are {count:,}"


def _leave(label: str, **settings: Any) -> Answer:
    """The answer that changes nothing, and only says that the question has been seen."""
    return answer(label, **settings).model_copy(update={"effect": "none"})


def _about_conflicts(faults: Counter[str], relation: Relation, *, has_gaps: bool) -> Question:
    """Most answers settle these orders only. The others say what kind of file it is."""
    causes = [Fault.listed_in(listed)[0].cause for listed, _ in faults.most_common()]
    values = ["keep", "replace", "separate", "add"]
    answers = {value: choice("conflicts", value) for value in values}
    if not relation.overlap.agrees:
        answers["source"] = relating.another_shop(relation.run)
    if relation.plan.may_restart and {"order_date", "unrelated"} & set(causes):
        answers["restarts"] = choice("restarts", True)
    if "line_id" in causes:
        answers["lines"] = choice("corrections", "lines")
    if has_gaps or relation.is_saved_again():
        answers["period"] = choice("corrections", "period")
    likeliest = (has_gaps and "period", _LIKELIEST.get(causes[0]), "keep")
    first = answers.pop(next(name for name in likeliest if name in answers))
    question = Question(setting="conflicts", choices=values, answers=[first, *answers.values()])
    return recounted(question, faults)
