"""How a list of costs or rates spells its dates and numbers, and what it then says."""

import polars as pl

from retail_etl.contract import currencies
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer import cost_doubts, currency, dates, numbers
from retail_etl.infer.plan import Evidence, Plan, by_distinct
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import RATES

_DAYS = ("date", "valid_from", "valid_to")
_WORDS = ("from", "to", "pair", "currency", "channel")
# As in `per 100`, `JPY100` and `1,000 units`, but not in a date, a time or a longer number.
_FOR_MANY = (
    r"(?i)(^|[^\d.,:+])(10{2,}|10{0,2}[,.' ]000)($|[^\d.,:]|[.,](0+|\D|$))"
    r"|\b(per|je|pro|por|par|pour|x)[ _]?10\b|hundred|thousand|hundert"
)
_FOR_ONE = (
    "Give it just the columns date, from, to, rate, where the rate is how many of `to` one of "
    "`from` is worth."
)

c = pl.col


def _cells(text: pl.DataFrame, plan: Plan, role: str) -> pl.Series:
    return text.select(plan.column_text(plan.listed[role], not_available=True)).to_series()


def _require_rates_for_one(plan: Plan, texts: list[pl.DataFrame], titles: list[str]) -> None:
    """Banks quote some currencies for 100 units, and may say so anywhere in the file."""
    said = [pl.Series([*titles, *plan.header], dtype=pl.String)]
    for column in plan.header:
        cells = pl.concat(text[plan.cell_of(column)] for text in texts).drop_nulls().unique()
        is_a_number = cells.str.contains(r"^[\d.,' ]+$")
        said.append(cells.filter(~is_a_number))
        figures = cells.filter(is_a_number).str.replace(r"[.,](0|00|0{4,})$", "")
        are_units = figures.str.contains(r"^1[0.,' ]*$").all() and (figures != "1").any()
        if are_units and column not in plan.listed.values():
            raise RefusedError(f"{column!r} may say for how many units a rate is. {_FOR_ONE}")
    words = pl.concat(said)
    found = words.filter(words.str.contains(_FOR_MANY)).head(1).to_list()
    found += [column for column in plan.listed.values() if "%" in column]
    if found:
        raise RefusedError(f"{found[0][:80]!r} may mean rates for several units. {_FOR_ONE}")


def spelled(plan: Plan, texts: list[pl.DataFrame], titles: list[str]) -> Plan:
    """The plan with its spellings. Raises `AmbiguousError` as for a file of sales."""
    if plan.listed.keys() == {"date"}:
        raise RefusedError(
            "it has exchange rates, but does not say both currencies of each, which way round "
            f"they are, or for how many. {_FOR_ONE}"
        )
    if plan.role == "rate" and texts:
        _require_rates_for_one(plan, texts, titles)
    evidence, contract = Evidence(), plan.contract
    days = {role: column for role, column in plan.listed.items() if role in _DAYS}
    figures = {
        role: one
        for role, one in plan.listed.items()
        if role not in (*_DAYS, *_WORDS) and not cost_doubts.is_a_doubt(role)
    }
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
    """A list has no quarantine, and one wrong day or rate would change many figures."""
    if is_unread.any():
        line = text[LINE].filter(is_unread)[0]
        raise RefusedError(f"line {line} has no {what} in {column!r}. Correct it, or leave it out.")


def _days(text: pl.DataFrame, plan: Plan, role: str) -> pl.Series:
    if role not in plan.listed:
        return pl.repeat(None, text.height, dtype=pl.Date, eager=True)
    column, cells = plan.listed[role], _cells(text, plan, role)
    if role == "valid_to":  # 9999-12-31 is how a database says "no end"
        cells = cells.set(cells.str.contains("[29]999").fill_null(False), None)
    read = dates.parse_days(cells, plan.date_spellings[column], plan.contract)
    _require_read(text, read["value"].is_null() & ~read["blank"], column, "real date")
    ends_a_month = role == "valid_to" and plan.date_spellings[column] == "month"
    return read["value"].dt.month_end() if ends_a_month else read["value"]


def costs(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """For each row its `unit_cost`, `currency`, `valid_from`, `valid_to` and `source`, which may be null.

    `is_given` tells a blank cost from one that cannot be read, and `doubt` says why one is not taken.
    """
    column = plan.listed["unit_cost"]
    read = numbers.of_column(text, plan, column, percent=False)
    read = read.with_columns(doubt=text.with_columns(doubt=cost_doubts.of_each_row(plan))["doubt"])
    value = c("value") / 100 if vocabulary("columns")["in_cents"].among(column) else c("value")
    return read.select(
        "doubt",
        unit_cost=pl.when(c("value") >= 0, c("doubt").is_null()).then(value),
        currency=_currency_of_costs(text, plan),
        valid_from=_days(text, plan, "valid_from"),
        valid_to=_days(text, plan, "valid_to"),
        is_given=~c("blank"),
        source=_cells(text, plan, "channel")
        if "channel" in plan.listed
        else pl.lit(None, pl.String),
    )


def _currency_of_costs(text: pl.DataFrame, plan: Plan) -> pl.Expr:
    """From the sign in the cell, else the header, a column, a title or `--currency`.

    A column comes after the header, since it may be the price's. A later one may say which `$`.
    """
    in_header = min(currencies.named_in(plan.listed["unit_cost"]), default=None)
    in_title = plan.titled_units[0] if len(plan.titled_units) == 1 else None
    in_column = None
    if "currency" in plan.listed:
        cells = _cells(text, plan, "currency").rename("currency")
        in_column = by_distinct(cells, currency.units)["currency"]
    meanings = [sign + code for sign, codes in currencies.SHARED.items() for code in codes.split()]
    unit = c("currency")
    for said in (in_header, in_column, in_title, plan.contract.currency):
        later = pl.lit(said, pl.String)
        unit = pl.when(unit.is_null() | (unit + later).is_in(meanings)).then(later).otherwise(unit)
    return unit


def rates(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The columns of `exchange_rates`, with each rate's line in place of the file's id.

    `valid_to` is the last day of a rate that is given for a month or up to a day, and else its own.
    """
    day = _days(text, plan, "date")
    is_monthly = plan.date_spellings[plan.listed["date"]] == "month"
    last = _days(text, plan, "valid_to").fill_null(day.dt.month_end() if is_monthly else day)

    def of_pair(pair: pl.Expr, role: str) -> pl.DataFrame:
        column, cells = plan.listed[role], _cells(text, plan, role)
        grouping = "," if plan.decimal_marks[column] == "." else "."
        plain = cells.str.replace_all(f"[{grouping}' ]", "").str.replace(",", ".", literal=True)
        said = text.select(
            LINE,
            date=day,
            valid_to=last,
            from_currency=pair.str.to_uppercase().str.head(3),
            to_currency=pair.str.to_uppercase().str.tail(3),
            rate=plain.cast(RATES.polars_schema()["rate"], strict=False),
        ).filter(cells.is_not_null())
        _require_read(said, (said["rate"] <= 0).fill_null(True), column, "rate above zero")
        _require_read(said, said["date"].is_null(), plan.listed["date"], "real date")
        return said

    if "rate" not in plan.listed:
        return pl.concat(of_pair(pl.lit(pair), pair) for pair in plan.listed if pair != "date")
    sides = ["pair"] if "pair" in plan.listed else ["from", "to"]
    has_rate = _cells(text, plan, "rate").is_not_null()
    for side in sides:
        is_named = _cells(text, plan, side).str.contains(r"^[A-Za-z]{3}\D*$").fill_null(False)
        _require_read(text, has_rate & ~is_named, plan.listed[side], "currency")
    return of_pair(pl.concat_str(pl.lit(_cells(text, plan, side)) for side in sides), "rate")
