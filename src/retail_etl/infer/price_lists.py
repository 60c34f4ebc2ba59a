"""How a list of costs or rates spells its dates and numbers, and what it then says."""

import polars as pl

from retail_etl.contract import currencies
from retail_etl.infer import currency, dates, numbers
from retail_etl.infer.plan import Evidence, Plan, by_distinct
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import RATES

_DAYS = ("date", "valid_from")
_WORDS = ("from", "to", "currency")

c = pl.col


def _cells(text: pl.DataFrame, plan: Plan, role: str) -> pl.Series:
    return text.select(plan.column_text(plan.listed[role], not_available=True)).to_series()


def spelled(plan: Plan, texts: list[pl.DataFrame]) -> Plan:
    """The plan with its spellings. Raises `AmbiguousError` as for a file of sales."""
    evidence, contract = Evidence(), plan.contract
    days = {role: column for role, column in plan.listed.items() if role in _DAYS}
    figures = {role: one for role, one in plan.listed.items() if role not in (*_DAYS, *_WORDS)}
    for text in texts:
        for role, column in days.items():
            evidence += dates.profile(column, _cells(text, plan, role))
        for role, column in figures.items():
            evidence += numbers.profile(column, _cells(text, plan, role), plan.numbers)
    siblings = list(figures.values())
    return plan.model_copy(
        update={
            "date_spellings": {
                one: dates.decide(one, evidence, contract.date_order, None) for one in days.values()
            },
            "decimal_marks": {
                one: contract.decimal or numbers.decide(one, siblings, evidence, None)
                for one in siblings
            },
        }
    )


def _require_read(text: pl.DataFrame, is_unread: pl.Series, column: str, what: str) -> None:
    """A list has no quarantine, and one wrong cost or rate would change many figures."""
    if is_unread.any():
        raise RefusedError(
            f"line {text[LINE].filter(is_unread)[0]} has no {what} in {column!r}. Correct it, or leave it out."
        )


def _days(text: pl.DataFrame, plan: Plan, role: str) -> pl.Series:
    column = plan.listed[role]
    read = dates.parse_days(_cells(text, plan, role), plan.date_spellings[column], plan.contract)
    _require_read(text, read["value"].is_null() & ~read["blank"], column, "real date")
    return read["value"]


def costs(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """For each row its `unit_cost`, `valid_from` and `currency`, any of which may be null."""
    column = plan.listed["unit_cost"]
    read = numbers.of_column(text, plan, column, percent=False)
    _require_read(text, (read["value"] < 0).fill_null(True) & ~read["blank"], column, "cost")
    own = (
        by_distinct(_cells(text, plan, "currency").rename("currency"), currency.units)
        if "currency" in plan.listed
        else read
    )
    in_header = next(iter(currencies.named_in(column)), None)
    unit = pl.coalesce(own["currency"], read["currency"], pl.lit(in_header, pl.String))
    given = plan.contract.currency
    meant = {
        sign: given for sign in currencies.SHARED if given and currencies.may_mean(sign, given)
    }
    return pl.select(
        unit_cost=read["value"],
        valid_from=_days(text, plan, "valid_from")
        if "valid_from" in plan.listed
        else pl.lit(None, pl.Date),
        currency=unit.replace(meant).fill_null(pl.lit(given, pl.String))
        if meant
        else unit.fill_null(pl.lit(given, pl.String)),
    )


def rates(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The columns of `exchange_rates`, but for the file's id."""
    day = _days(text, plan, "date")

    def between(source: pl.Expr, target: pl.Expr, role: str) -> pl.DataFrame:
        column, cells = plan.listed[role], _cells(text, plan, role)
        grouping = "," if plan.decimal_marks[column] == "." else "."
        plain = cells.str.replace_all(f"[{grouping}' ]", "").str.replace(",", ".", literal=True)
        rate = plain.cast(RATES.polars_schema()["rate"], strict=False)
        is_unread = cells.is_not_null() & ((rate <= 0).fill_null(True) | day.is_null())
        _require_read(text, is_unread, column, "dated rate above zero")
        return pl.select(date=day, from_currency=source, to_currency=target, rate=rate).drop_nulls()

    if "rate" in plan.listed:
        source, target = (
            pl.lit(_cells(text, plan, one).str.to_uppercase()) for one in ("from", "to")
        )
        return between(source, target, "rate")
    return pl.concat(
        between(pl.lit("EUR"), pl.lit(code), code) for code in plan.listed if code != "date"
    )
