"""Telling a table of costs or of exchange rates, and finding its columns."""

import re

from retail_etl.assemble.tables import Table
from retail_etl.contract import currencies
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.vocabulary import plain, vocabulary
from retail_etl.infer.values import Values

_NOT_OF_A_UNIT = ("total", "shipping", "tax", "percent", "id", "date", "currency")
_LEAST_CURRENCIES = 3  # two columns such as EUR and USD may be a day's takings


def cost_columns(table: Table) -> dict[str, str]:
    """`unit_cost`, and any `valid_from` and `currency`. Empty without a cost."""
    words, columns = vocabulary("columns"), list(table.sample.values())
    named = (
        one
        for one in columns
        if words["unit_cost"].among(one.name) and not one.is_named(*_NOT_OF_A_UNIT)
    )
    costs = [one for one in named if one.is_numeric]
    if not costs:
        return {}
    dated = [one for one in columns if one.is_date]
    since = (one for one in dated if words["valid_from"].among(one.name) or one.classes == {"date"})
    found = {
        "unit_cost": max(costs, key=lambda one: (one.is_named("unit", "price"), one.filled)),
        "valid_from": next(since, None),
        "currency": next((one for one in columns if one.is_named("currency")), None),
    }
    return {role: one.name for role, one in found.items() if one}


def is_of_costs(table: Table) -> bool:
    """`Date, Item, Cost` may be what a café sold, unless something else speaks of costs."""
    columns = cost_columns(table)
    if not columns or table.mapping.totals or table.has_quantities:
        return False
    if table.mapping.columns.get("order_id", "id").lower() != "id":
        return False
    day, has_price = columns.get("valid_from"), "unit_price" in table.mapping.columns
    has_codes = bool(table.mapping.columns.keys() & {"sku", "product_id"})
    is_named = "cost" in classes_in(table.title) or plain(columns["unit_cost"]).count(" ") > 0
    is_since = bool(day and vocabulary("columns")["valid_from"].among(day))
    return (
        is_since
        or "cost" in classes_in(table.title)
        or bool(day and not has_price and (has_codes or is_named))
    )


def rate_columns(table: Table) -> dict[str, str]:
    """`date`, `from`, `to` and `rate`. The European Central Bank has a column for each code instead."""
    columns = [one for one in table.sample.values() if not one.name.startswith("(column ")]
    by_code = {one.name: one.name for one in columns if re.fullmatch("[A-Z]{3}", one.name)}
    rates = [one for one in columns if vocabulary("columns")["exchange_rate"].among(one.name)]
    is_wide = (
        len(by_code) == len(columns) - 1 >= (1 if _is_named_rates(table) else _LEAST_CURRENCIES)
    )
    is_wide = is_wide and any(map(currencies.is_a_unit, by_code))
    if not (is_wide or (rates and len(columns) <= 6)):
        return {}
    day = next((one for one in columns if one.is_date), None)
    if day and is_wide:
        return {"date": day.name} | by_code
    codes = [one for one in columns if _holds_codes(one)]
    rate = next((one for one in rates if one.is_numeric), None)
    if not (day and rate and len(codes) == 2):
        return {}
    source, target = sorted(codes, key=lambda one: vocabulary("columns")["quote"].among(one.name))
    return {"date": day.name, "from": source.name, "to": target.name, "rate": rate.name}


def _is_named_rates(table: Table) -> bool:
    return "eurofxref" in table.title.lower()


def _holds_codes(column: Values) -> bool:
    return column.filled > 0 and column.cells.str.contains("^[A-Za-z]{3}$").all()
