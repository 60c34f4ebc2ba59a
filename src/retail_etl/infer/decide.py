"""Profile the parts of a file, and decide from their evidence how the whole file is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import polars as pl

from retail_etl.contract import currencies
from retail_etl.contract.headers import in_cents
from retail_etl.contract.mapping import Found, map_columns
from retail_etl.contract.model import Contract
from retail_etl.infer import (
    arithmetic,
    currency,
    dates,
    doubts,
    formula_choice,
    identity,
    numbers,
    per_unit,
    prefixes,
    receipts,
    statuses,
)
from retail_etl.infer.figures import Columns
from retail_etl.infer.plan import (
    DATE_FIELDS,
    ID_FIELDS,
    PLAN_VERSION,
    DateSpelling,
    Evidence,
    Formula,
    Plan,
)
from retail_etl.model.errors import AmbiguousError
from retail_etl.readers.sheet import Sheet

T = TypeVar("T")


@dataclass
class Inference:
    """A plan, which is only a guess while doubts are left."""

    plan: Plan
    doubts: list[AmbiguousError] = field(default_factory=list)
    proved: dict[str, Any] = field(default_factory=dict)  # settings that the file itself shows
    hinted: dict[str, Any] = field(default_factory=dict)  # settings that only a hint settled
    evidence: Evidence = field(default_factory=Evidence)

    def settle(self, setting: str, hint: Any, choose: Callable[[Any], T], fallback: T) -> T:
        """Choose by the file alone, and failing that with the hint."""
        try:
            return choose(None)
        except AmbiguousError as doubt:
            if doubt.setting == setting and hint:
                try:
                    choice = choose(hint)
                    self.hinted[setting] = hint
                    return choice
                except AmbiguousError:
                    pass
            self.doubts.append(doubt)
            return fallback


def draft(sheet: Sheet, contract: Contract, found: Found) -> Plan:
    """The plan before the rows are read: the columns, by their names and by what was `found`."""
    mapping = map_columns(sheet.header, contract, found)
    titled = {unit for title in sheet.titles for unit in currencies.named_in(title)}
    return Plan(
        version=PLAN_VERSION,
        contract=contract,
        header=sheet.header,
        numbers=sheet.numbers,
        shape=sheet.shape,
        found=found,
        mapped=mapping.columns,
        totals=mapping.totals,
        added=mapping.added,
        columns=mapping.columns,
        titled_units=sorted(titled),
    )


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    """What the rows of some whole orders show. It depends on the plan only by how cells are spelled."""

    def cells(column: str) -> pl.Series:
        return text.select(plan.column_text(column)).to_series()

    evidence = receipts.profile(text, plan)
    text = receipts.without_totals(text, plan)
    for part in (arithmetic, statuses, currency):
        evidence += part.profile(text, plan)
    for name, column in plan.mapped.items():
        if name in DATE_FIELDS:
            evidence += dates.profile(column, cells(column))
        elif name in ID_FIELDS:
            evidence += identity.profile(name, cells(column))
    for column in (*plan.number_columns, *plan.carried_numbers):
        evidence += numbers.profile(column, cells(column), plan.numbers)
    if "order_id" not in plan.mapped:
        return evidence
    signed = plan.mapped.get("quantity") or plan.number_columns[0]
    evidence += prefixes.profile_suffixes(text, plan)
    return evidence + prefixes.profile(cells(plan.mapped["order_id"]), cells(signed))


def decide(plan: Plan, evidence: Evidence, hints: Contract) -> Inference:
    """`hints` are what earlier files or a preset suggest. They count only where this file shows nothing."""
    inference, contract = Inference(plan, evidence=evidence), plan.contract
    spellings: dict[str, DateSpelling] = {}
    for name in DATE_FIELDS:
        if (column := plan.mapped.get(name)) and not contract.date_format:
            hint = inference.proved.get("date_order") or hints.date_order
            choose = partial(dates.decide, column, evidence, contract.date_order)
            spelling: DateSpelling = inference.settle("date_order", hint, choose, "dmy")
            spellings[column] = spelling
            if (
                plan.numbers == "binary"
                and not contract.date_order
                and dates.are_half_converted(column, evidence)
            ):
                inference.doubts.append(
                    dates.half_converted(column, "mdy" if spelling == "mdy" else "dmy")
                )
            if evidence["date only", column, spelling, "mdy" if spelling == "dmy" else "dmy"]:
                inference.proved.setdefault("date_order", spelling)
    both = [
        one
        for one in plan.number_columns
        if not contract.decimal and numbers.has_both_marks(one, evidence)
    ]
    marks = {
        column: contract.decimal
        or ("." if column in both else None)
        or inference.settle(
            "decimal",
            hints.decimal,
            partial(numbers.decide, column, plan.number_columns, evidence),
            ".",
        )
        for column in (*plan.number_columns, *plan.carried_numbers)
    }
    if mark := numbers.proved_mark(plan.number_columns, evidence):
        inference.proved["decimal"] = mark
    plan = plan.model_copy(update=statuses.decide(plan, evidence))
    likely: Columns = {"amount": plan.totals[0]} if plan.totals else {}
    undecided = (plan.mapped | likely, Formula())
    columns, formula = inference.settle(
        "discount", hints.discount, partial(formula_choice.decide, plan, evidence), undecided
    )
    if formula.checked and formula.discount and evidence["number", columns["discount"], "nonzero"]:
        inference.proved["discount"] = formula.discount
    columns = currency.settled(statuses.settled(columns, plan, evidence), evidence)
    _doubt_minor_units(inference, evidence, spellings)
    # A blank or ruined id column is no id column.
    has_ids = any(evidence["id", "order_id", kind] for kind in ("whole", "dotted", "text"))
    if not (has_ids or "order_id" in contract.require):
        columns = {name: column for name, column in columns.items() if name != "order_id"}
    ids = [name for name in ID_FIELDS if name in columns]
    inference.plan = plan.model_copy(
        update={
            "columns": columns,
            "formula": formula,
            "date_spellings": spellings,
            "decimal_marks": marks,
            "with_both_marks": both,
            "numeric_ids": [name for name in ids if not evidence["id", name, "text"]],
            "float_ids": [
                name
                for name in ids
                if evidence["id", name, "dotted"] and not evidence["id", name, "whole"]
            ],
            "guarded_ids": [name for name in ids if evidence["id", name, "guarded"]],
            "return_prefixes": prefixes.of_returns(evidence)
            if contract.negatives == "auto"
            else [],
            "per_unit": per_unit.decide(plan, evidence),
            "has_return_suffixes": bool(evidence["return suffixes",]) and not plan.keeps_return_ids,
            "has_receipt_totals": receipts.decide(evidence),
            **_currency(inference, plan.model_copy(update={"columns": columns}), evidence, hints),
        }
    )
    return inference


def _currency(
    inference: Inference, plan: Plan, evidence: Evidence, hints: Contract
) -> dict[str, str | None]:
    choose = partial(currency.decide, plan, evidence, hints.currency)
    found = inference.settle("currency", None, lambda _: choose(), currency.Found(None, None))
    if found.is_proved and currencies.is_a_unit(str(found.currency)):
        inference.proved["currency"] = found.currency
    elif found.currency and found.currency == hints.currency:
        inference.hinted["currency"] = found.currency
    return {"currency": found.currency, "currency_sign": found.sign}


def _doubt_minor_units(
    inference: Inference, evidence: Evidence, spellings: dict[str, DateSpelling]
) -> None:
    """Whole amounts beside a currency and Unix time are how payment services give cents."""
    plan = inference.plan
    money = [column for column in plan.number_columns if column != plan.mapped.get("quantity")]
    is_whole = not any(
        evidence["number", column, kind] or in_cents(column)
        for column in money
        for kind in (".", ",", "unclear")
    )
    is_of_a_service = "currency" in plan.mapped and "epoch" in spellings.values()
    if plan.contract.minor_units is None and is_whole and is_of_a_service:
        inference.doubts.append(doubts.minor_units(money[0]))


def guess(text: pl.DataFrame, plan: Plan, hints: Contract) -> Inference:
    """Decide on these rows alone, looking again if they were profiled under other spellings."""
    inference = decide(plan, profile(text, plan), hints)
    found, marks = inference.plan, inference.plan.decimal_marks.items()
    is_stale = any(mark != plan.decimal_marks.get(column, ".") for column, mark in marks)
    is_stale |= plan.contract.restarts and found.date_spellings != plan.date_spellings
    if is_stale or (found.per_unit, found.with_both_marks) != (plan.per_unit, plan.with_both_marks):
        return guess(text, inference.plan, hints)
    return inference
