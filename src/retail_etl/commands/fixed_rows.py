"""What a person has typed into rejects: whether it can be taken, and how it is read."""

import polars as pl

from retail_etl.contract import currencies
from retail_etl.infer import numbers
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.model.faults import Fault
from retail_etl.model.results import FixedRow
from retail_etl.storage.ledger import Reading

_MOST_SHOWN = 200  # of each file
_READ = [LINE, "order_id", "order_date", "amount", "currency"]


def require_known_signs(
    reading: Reading, rejects: pl.DataFrame, text: pl.DataFrame, fixed: pl.DataFrame
) -> None:
    """Raises `RefusedError` for a typed sign that would be ignored, or start a currency of its own."""
    plan = reading.frozen_plan()
    of_file = {plan.currency, *(balance.currency for balance in reading.money)}
    for column in plan.decimal_marks:
        before, after = (rows[plan.cell_of(column)] for rows in (text, fixed))
        signs = numbers.parse(after, ".", "text", percent=None)["currency"]
        typed = rejects.select(LINE, "currency", sign=signs).filter(after.ne_missing(before))
        firsts = typed.drop_nulls("sign").unique(["currency", "sign"], maintain_order=True)
        for line, own, sign in firsts.iter_rows():
            # A column of currencies outranks any sign.
            known = {own} if own and "currency" in plan.columns else of_file
            if not any(currencies.may_mean(sign, unit) for unit in known if unit):
                units = " and ".join(sorted(filter(None, known)))
                raise RefusedError(
                    f"the amount for line {line} of {reading.label} is typed in {sign}, but "
                    f"{f'it belongs in {units}' if units else 'that file names no currency'}. "
                    "Type the number alone. If the whole file is in another currency, load it "
                    "again with that."
                )


def as_read(
    typed: pl.DataFrame, accepted: pl.DataFrame, rejected: pl.DataFrame, plan: Plan
) -> list[FixedRow]:
    """The first of one file's `typed` rejects, as they now stand among its lines or its rejects."""
    now = pl.concat(
        [accepted.select(*_READ, "quantity"), rejected.select(*_READ, "faults")], how="diagonal"
    )
    rows = typed.select(LINE, "reject_id").head(_MOST_SHOWN).join(now, on=LINE).sort(LINE)
    names = {str(field): f"“{column}”" for field, column in plan.columns.items()}

    def worded(faults: str | None) -> str | None:
        return "; ".join(fault.wording(names) for fault in Fault.listed_in(faults)) or None

    return [FixedRow(**row | {"faults": worded(row["faults"])}) for row in rows.to_dicts()]
