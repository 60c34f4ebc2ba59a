"""Other settings for some orders of a file that is loaded already."""

from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict

from retail_etl.contract.given import layer
from retail_etl.contract.model import Contract, DecimalMark, Field
from retail_etl.infer import decide
from retail_etl.infer.plan import DateSpelling, Formula, Plan
from retail_etl.readers.sheet import Sheet


class Remapping(BaseModel):
    """The parts of a plan that another mapping changes."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    mapped: dict[Field, str]
    totals: list[str]
    columns: dict[Field, str]
    formula: Formula
    date_spellings: dict[str, DateSpelling]
    decimal_marks: dict[str, DecimalMark]


class Retry(BaseModel):
    """What `replay` was given, frozen so that it reads the same rows alike in any later run."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    given: dict[str, Any]
    remapping: Remapping | None = None

    @classmethod
    def of(cls, given: dict[str, Any], plan: Plan, text: pl.DataFrame) -> "Retry":
        """Only another mapping is inferred from the rejects, which are otherwise poor evidence.

        Raises:
            AmbiguousError: If the rejects leave the formula open.
        """
        if not given.keys() & {"columns", "discount"}:
            return cls(given=given)
        contract = layer(plan.contract.given(), given)
        sheet = Sheet("rejects", plan.header, [], numbers=plan.numbers)
        fresh = decide.guess(text, decide.draft(sheet, contract, plan.found), Contract())
        for doubt in fresh.doubts:
            if doubt.setting not in ("date_order", "decimal"):
                raise doubt
        parts = {name: getattr(fresh.plan, name) for name in Remapping.model_fields}
        # Rejects may all lack their number, which says nothing of the file.
        parts["columns"] |= {"order_id": plan.columns["order_id"]} if plan.has_numbers else {}
        parts["date_spellings"] = fresh.plan.date_spellings | plan.date_spellings
        parts["decimal_marks"] = fresh.plan.decimal_marks | plan.decimal_marks
        return cls(given=given, remapping=Remapping(**parts))

    def applied_to(self, plan: Plan) -> Plan:
        """The file's own plan, changed only where a setting asks for it."""
        if self.remapping and set(self.remapping.columns.values()) <= set(plan.header):
            plan = plan.model_copy(update=dict(self.remapping))
        given = self.given
        return plan.model_copy(
            update={
                "contract": layer(plan.contract.given(), given),
                "date_spellings": {
                    column: given.get("date_order", spelling)
                    for column, spelling in plan.date_spellings.items()
                },
                "decimal_marks": {
                    column: given.get("decimal", mark)
                    for column, mark in plan.decimal_marks.items()
                },
                "currency": given.get("currency", plan.currency),
            }
        )
