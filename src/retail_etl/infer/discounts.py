"""What a column of discounts holds: money, fractions or percents."""

import re

from retail_etl.contract.headers import is_rate
from retail_etl.contract.model import DiscountKind
from retail_etl.infer import doubts
from retail_etl.infer.arithmetic import formulas, key
from retail_etl.infer.figures import Columns
from retail_etl.infer.plan import Evidence, Plan

_MANY = 5


def _kind_by_look(column: str, evidence: Evidence) -> DiscountKind | None:
    if evidence["number", column, "percent"]:
        return "percent"
    signed = any(key[:2] == ("sign", column) for key in evidence) or re.search("[$€£]", column)
    return (
        "money"
        if signed or (re.search(r"(?i)amount|value", column) and not is_rate(column))
        else None
    )


def _stated_discount(plan: Plan, column: str, evidence: Evidence) -> DiscountKind | None:
    if "discount_type" in plan.mapped:
        return "money"
    if kind := plan.contract.discount or _kind_by_look(column, evidence):
        return kind
    if _holds_fractions(column, evidence):
        return "fraction"
    if is_rate(column):
        return "percent" if evidence["discount over", "1"] else None
    return "money" if evidence["discount over", "100"] else None


def _holds_fractions(column: str, evidence: Evidence) -> bool:
    """Nobody takes 0.15% off, nor 15 cents off line after line that is worth a hundred."""
    rows = evidence["number", column, "nonzero"]
    if evidence["discount over", "0.9"] or not evidence["discount over", "0.04"]:
        return False
    is_many_trifles = rows >= _MANY and 10 * evidence["discount over", "a trifle"] <= rows
    return is_many_trifles or (is_rate(column) and rows > 1)


def beside_a_total(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    """Beside a final total the discount changes no revenue, so one of unknown kind is left out."""
    if "discount" not in columns:
        return None
    total = columns.get("amount", "")
    best = max(
        formulas(columns, plan.contract.discount),
        key=lambda formula: evidence[key(total, formula)],
    )
    return (
        best.discount
        if evidence[key(total, best)]
        else _stated_discount(plan, columns["discount"], evidence) or hint
    )


def to_take_off(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    column = columns.get("discount")
    if column is None or not evidence["number", column, "nonzero"]:
        return None
    if kind := _stated_discount(plan, column, evidence) or hint:
        return kind
    raise doubts.kind_of_discount(column)
