"""Profile the parts of a file, and decide from their evidence how the whole file is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import polars as pl

from retail_etl.contract.mapping import map_columns, simplify
from retail_etl.contract.model import Contract
from retail_etl.infer import arithmetic, dates, identity, numbers, statuses
from retail_etl.infer.plan import DATE_FIELDS, ID_FIELDS, PLAN_VERSION, Evidence, Formula, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.readers.sheet import Numbers

T = TypeVar("T")


@dataclass
class Inference:
    """A plan, which is only a guess while doubts are left."""

    plan: Plan
    doubts: list[AmbiguousError] = field(default_factory=list)
    proved: dict[str, Any] = field(default_factory=dict)  # settings that the file itself shows
    hinted: dict[str, Any] = field(default_factory=dict)  # settings that only a hint settled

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


def draft(header: list[str], contract: Contract, kind: Numbers) -> Plan:
    """The plan before any row is seen: the columns, mapped by name."""
    mapping = map_columns(header, contract)
    return Plan(
        version=PLAN_VERSION,
        contract=contract,
        header=header,
        numbers=kind,
        mapped=mapping.columns,
        totals=mapping.totals,
        columns=mapping.columns,
    )


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    """What one part shows. Only the arithmetic depends on the plan, through its decimal marks."""

    def cells(column: str) -> pl.Series:
        return text.select(plan.column_text(column)).to_series()

    evidence = arithmetic.profile(text, plan)
    for name, column in plan.mapped.items():
        if name in DATE_FIELDS:
            evidence += dates.profile(column, cells(column))
        elif name in ID_FIELDS:
            evidence += identity.profile(name, cells(column))
    for column in _hidden_statuses(plan):
        evidence += statuses.profile(column, cells(column))
    for column in plan.number_columns:
        evidence += numbers.profile(column, cells(column), plan.numbers)
    if "order_id" not in plan.mapped:
        return evidence
    signed = plan.mapped.get("quantity") or plan.number_columns[0]
    return evidence + statuses.profile_prefixes(cells(plan.mapped["order_id"]), cells(signed))


def _hidden_statuses(plan: Plan) -> list[str]:
    """A column called Type or State can be about anything. Words such as Refund show that it holds statuses."""
    wanted = plan.contract.synonyms and "line_status" not in {*plan.mapped, *plan.contract.columns}
    return [column for column in plan.header if wanted and simplify(column) in ("type", "state")]


def decide(plan: Plan, evidence: Evidence, hints: Contract) -> Inference:
    """`hints` are what earlier files or a preset suggest. They count only where this file shows nothing."""
    inference, contract = Inference(plan), plan.contract
    spellings = {}
    for name in DATE_FIELDS:
        if (column := plan.mapped.get(name)) and not contract.date_format:
            hint = inference.proved.get("date_order") or hints.date_order
            choose = partial(dates.decide, column, evidence, contract.date_order)
            spellings[column] = spelling = inference.settle("date_order", hint, choose, "dmy")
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
    marks = {
        column: contract.decimal
        or inference.settle(
            "decimal",
            hints.decimal,
            partial(numbers.decide, column, plan.number_columns, evidence),
            ".",
        )
        for column in plan.number_columns
    }
    if mark := numbers.proved_mark(plan.number_columns, evidence):
        inference.proved["decimal"] = mark
    likely: arithmetic.Columns = {"amount": plan.totals[0]} if plan.totals else {}
    undecided = (plan.mapped | likely, Formula())
    columns, formula = inference.settle(
        "discount", hints.discount, partial(arithmetic.decide, plan, evidence), undecided
    )
    if formula.checked and formula.discount and evidence["number", columns["discount"], "nonzero"]:
        inference.proved["discount"] = formula.discount
    if status := next(
        (column for column in _hidden_statuses(plan) if evidence["status words", column]), None
    ):
        columns = {name: column for name, column in columns.items() if column != status}
        columns["line_status"] = status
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
            "numeric_ids": [name for name in ids if not evidence["id", name, "text"]],
            "float_ids": [
                name
                for name in ids
                if evidence["id", name, "dotted"] and not evidence["id", name, "whole"]
            ],
            "guarded_ids": [name for name in ids if evidence["id", name, "guarded"]],
            "return_prefixes": statuses.return_prefixes(evidence)
            if contract.negatives == "auto"
            else [],
            **_currency(inference, evidence),
        }
    )
    return inference


def _currency(inference: Inference, evidence: Evidence) -> dict[str, str | None]:
    """A file's only sign, in its cells or its header, speaks for the rows without one."""
    plan = inference.plan
    signs = {key[2] for key in evidence if key[0] == "sign"}
    for column in plan.number_columns:
        signs |= {
            sign.upper()
            for sign in re.findall(r"[$€£¥]|(?<![A-Za-z])(?i:USD|EUR|GBP|CAD|AUD|CHF)\b", column)
        }
    unclear = sorted({sign.rstrip(".") for sign in signs - numbers.CURRENCIES.keys()})
    if len(unclear) > 1 and "currency" not in plan.mapped:
        message = (
            f"its amounts carry the signs {' and '.join(unclear)}, which name no one currency. "
            "Add a currency column."
        )
        inference.doubts.append(AmbiguousError(message))
    named = {numbers.CURRENCIES.get(sign, sign) for sign in signs}
    only = named.pop() if len(named) == 1 and not unclear else None
    return {"currency": only or plan.contract.currency, "currency_sign": next(iter(unclear), None)}


def guess(text: pl.DataFrame, plan: Plan, hints: Contract) -> Inference:
    """Decide on these rows alone, looking again if the arithmetic was tried under other decimal marks."""
    inference = decide(plan, profile(text, plan), hints)
    if any(
        mark != plan.decimal_marks.get(column, ".")
        for column, mark in inference.plan.decimal_marks.items()
    ):
        return guess(text, inference.plan, hints)
    return inference
