"""The currency of a file's amounts: by its cells, its header, the settings, or the files before it."""

from dataclasses import dataclass

import polars as pl

from retail_etl.contract import currencies
from retail_etl.contract.model import Field
from retail_etl.contract.questions import answer
from retail_etl.infer.plan import Evidence, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import Question
from retail_etl.readers.sheet import format_column

_MOST_UNITS = 200
_MOST_OFFERED = 3


@dataclass(frozen=True)
class Found:
    """What a file says of its currency.

    Attributes:
        currency: For rows that have none, or a sign that may mean it.
        sign: The file's sign that names no one currency, if it has just one.
        is_proved: It is the file's own, and later files of this header may take it.
    """

    currency: str | None
    sign: str | None
    is_proved: bool = False


def units(cells: pl.Series) -> pl.DataFrame:
    """The cells of a currency column, as `currency` holds them."""
    return cells.str.to_uppercase().replace(currencies.UNITS).to_frame("currency")


def format_columns(plan: Plan) -> list[str]:
    """Those in which a workbook's reader gives the signs of the money's cell formats."""
    return [name for name in map(format_column, plan.number_columns) if name in plan.header]


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    """The signs among the numbers are in their own evidence."""
    named = [plan.mapped["currency"]] if "currency" in plan.mapped else []
    evidence = Evidence()
    for column in (*named, *format_columns(plan)):
        cells = text.select(plan.column_text(column)).to_series().unique().drop_nulls()
        for unit in units(cells.sort().head(_MOST_UNITS))["currency"]:
            evidence["unit" if column in named else "sign", column, unit] = 1
    return evidence


def settled(columns: dict[Field, str], evidence: Evidence) -> dict[Field, str]:
    """Beside `Total (GBP)`, a column of other currencies says only what the customer paid in."""
    value = columns.get("amount") or columns.get("gross_amount") or columns.get("unit_price", "")
    of_header = currencies.named_in(value) - currencies.SHARED.keys()
    named = {key[2] for key in evidence if key[0] == "unit"}
    is_converted = len(of_header) == 1 and bool(named - of_header)
    return {
        field: name for field, name in columns.items() if field != "currency" or not is_converted
    }


def decide(plan: Plan, evidence: Evidence, remembered: str | None) -> Found:
    """Raises `AmbiguousError` if `--currency` fits nothing that the file shows."""
    given = plan.contract.currency
    named = {key[2] for key in evidence if key[0] == "unit" and "currency" in plan.columns}
    signs = {
        key[2] for key in evidence if key[0] == "sign" and key[1] != plan.mapped.get("quantity")
    }
    # A header or a title speaks only for cells that do not.
    for texts in (plan.number_columns, plan.titled_units):
        signs = signs or {unit for text in texts for unit in currencies.named_in(text)}
    shown = named | {s for s in signs if not any(currencies.may_mean(s, unit) for unit in named)}
    shared = sorted(shown & currencies.SHARED.keys())
    sign = shared[0] if len(shared) == 1 else None

    def fits(currency: str) -> bool:
        return not shown or any(currencies.may_mean(unit, currency) for unit in shown)

    if given:
        if not (fits(given) or plan.contract.overrule_signs or len(shown) > 1):
            raise _contradiction(given, shown.pop())
        return Found(given, sign)
    if remembered and fits(remembered) and (len(shown) < 2 or remembered not in shown):
        return Found(remembered, sign)
    if len(shown) != 1:
        return Found(None, sign)
    return Found(only := shown.pop(), sign, is_proved=not (remembered and only == sign))


def _contradiction(given: str, shown: str) -> AmbiguousError:
    meant = currencies.SHARED.get(shown, shown).split()[:_MOST_OFFERED]
    answers = [answer(f"{code}, as the file says", currency=code) for code in meant]
    answers.append(answer(f"{given}: the file is wrong", currency=given, overrule_signs=True))
    text = f"The file's amounts are in {shown}, but the currency given is {given}. Which is right?"
    return AmbiguousError(
        f"its amounts are in {shown}, and not in {given}. Leave out --currency or, if the file is "
        "wrong, add --overrule-signs.",
        Question(setting="currency", choices=[*meant, given], text=text, answers=answers),
    )
