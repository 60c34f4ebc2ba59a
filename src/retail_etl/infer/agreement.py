"""Whether files that were profiled together may all be read under the plan that this gave.

A majority settles much within one file. But among files, the minority may be a whole file that was
saved in another way. So the plan holds for all only if the evidence is unanimous.
"""

from collections.abc import Iterator

from retail_etl.infer import prefixes
from retail_etl.infer.plan import Evidence, Plan

# What else a plan has only lists the words and signs that its file happens to hold.
_HOW_ROWS_ARE_READ = (
    *("contract", "header", "numbers", "shape", "found", "columns", "added", "formula", "per_unit"),
    *("date_spellings", "decimal_marks", "with_both_marks", "currency"),
    *("numeric_ids", "float_ids", "guarded_ids"),
    *("more_statuses", "flags", "type_columns", "meanings", "pays_by_transfer"),
)
_OPEN_MONEY = {
    *("discount", "tax", "shipping", "refund", "tip", "charges"),
    *("order_discount", "order_tax", "order_shipping"),
}


def reads_alike(own: Plan, shared: Plan) -> bool:
    """Whether a file would give the same rows under the shared plan as under its own."""
    if own.has_return_suffixes and not shared.has_return_suffixes:
        return False
    if not set(own.return_prefixes) <= set(shared.return_prefixes):
        return False
    return all(getattr(own, name) == getattr(shared, name) for name in _HOW_ROWS_ARE_READ)


def is_unanimous(plan: Plan, evidence: Evidence) -> bool:
    return _rows_prove_their_money(plan, evidence) and not any(_dissent(plan, evidence))


def _rows_prove_their_money(plan: Plan, evidence: Evidence) -> bool:
    """Then a file with other arithmetic shows itself by its rejects."""
    if plan.contract.recognise and "order_total" in plan.columns:
        return True
    if plan.formula.checked:
        return bool(plan.formula.tax) or not plan.columns.keys() & {"tax", "order_tax"}
    has_loose_numbers = any(key[0] == "loose" and key[2] != "words" for key in evidence)
    is_bare = len(plan.totals) <= 1 and "order_total" not in plan.columns
    return is_bare and not (plan.mapped.keys() & _OPEN_MONEY or has_loose_numbers)


def _dissent(plan: Plan, evidence: Evidence) -> Iterator[bool]:
    """One flag for each way in which the cells are not all spelled alike."""

    def seen(kind: str, position: int) -> set[str]:
        return {key[position] for key in evidence if key[0] == kind}

    yield plan.numbers == "binary"  # each workbook's dates may have been swapped
    for column, spelling in plan.date_spellings.items():
        yield any(key[:2] == ("date only", column) and key[3] == spelling for key in evidence)
        yield spelling == "iso" and bool(evidence["date", column, "dmy"])
    yield {".", ","} <= seen("number", 2) or "unclear" in seen("number", 2)
    yield bool(seen("id", 2) & {"dotted", "guarded"})
    yield any(evidence["id", one, "whole"] and evidence["id", one, "text"] for one in seen("id", 1))
    yield len(seen("unit", 2)) > 1 or len(seen("sign", 2)) > 1
    yield not prefixes.are_plain(evidence)
