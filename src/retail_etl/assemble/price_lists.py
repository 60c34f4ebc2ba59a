"""Telling a table of costs or of exchange rates, and finding its columns."""

import re

from retail_etl.assemble.tables import Table
from retail_etl.contract import currencies
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.vocabulary import Words, plain, vocabulary
from retail_etl.infer.values import Values

_NOT_OF_A_UNIT = ("total", "shipping", "tax", "percent", "id", "date", "currency")
_OF_A_PACK = Words.listed_in("case, pack, box, carton, pallet, crate, karton, caja")
_FORMER = Words.listed_in("old, previous, prior, former, alt, alter, ancien, anterior")
_UNTIL = Words.listed_in("to, until, till, through, end, ends, bis, hasta, jusqu*")
_BASE = Words.listed_in("base, basis, from, source, von")
_MOST_RATE_COLUMNS = 6


def cost_columns(table: Table) -> dict[str, str]:
    """`unit_cost`, and any `valid_from`, `valid_to` and `currency`. Empty without a cost."""
    columns = list(table.sample.values())
    costs = [one for one in columns if _is_a_unit_cost(one)]
    if not costs:
        return {}
    dated = [one for one in columns if one.is_date]
    until = next((one for one in dated if _UNTIL.among(one.name)), None)
    since = (
        one
        for one in dated
        if one is not until and (_is_named_since(one.name) or one.classes == {"date"})
    )
    found = {
        "unit_cost": max(costs, key=lambda one: (one.is_named("unit", "price"), one.filled)),
        "valid_from": next(since, None),
        "valid_to": until,
        "currency": next((one for one in columns if one.is_named("currency")), None),
    }
    return {role: one.name for role, one in found.items() if one}


def _is_a_unit_cost(column: Values) -> bool:
    name = column.name
    if not vocabulary("columns")["unit_cost"].among(name) or column.is_named(*_NOT_OF_A_UNIT):
        return False
    return column.is_numeric and not (_OF_A_PACK.among(name) or _FORMER.among(name))


def _is_named_since(column: str) -> bool:
    return vocabulary("columns")["valid_from"].among(column)


def is_of_costs(table: Table) -> bool:
    """`Date, Item, Cost` may be what a café sold, unless something else speaks of costs."""
    columns = cost_columns(table)
    if not columns or _has_sales(table):
        return False
    day = columns.get("valid_from")
    if "cost" in classes_in(table.title) or (day and _is_named_since(day)):
        return True
    if "unit_price" in table.mapping.columns or (table.has_dates and not day):
        return False
    has_codes = bool(table.mapping.columns.keys() & {"sku", "product_id"})
    return has_codes or " " in plain(columns["unit_cost"])


def _has_sales(table: Table) -> bool:
    """`Units per case` is no quantity that was sold."""
    counts = (one.name for one in table.sample.values() if one.is_named("quantity"))
    has_quantities = table.has_quantities and not all(map(_OF_A_PACK.among, counts))
    has_numbers = table.mapping.columns.get("order_id", "id").lower() != "id"
    return bool(table.mapping.totals) or has_quantities or has_numbers


def rate_columns(table: Table) -> dict[str, str]:
    """`date`, `rate`, and `from` and `to` or a `pair`. A wide table has a column for each pair.

    Rates that do not say both of their currencies give only their `date`. Such a table is
    refused, where it would otherwise pass for sales at those prices.
    """
    columns = [one for one in table.sample.values() if not one.name.startswith("(column ")]
    return _of_a_wide_table(table, columns) or _of_a_long_table(table, columns)


def _of_a_wide_table(table: Table, columns: list[Values]) -> dict[str, str]:
    """Only the European Central Bank's file is known to be in euros. Others may be takings."""
    names = [one.name for one in columns[1:]]
    are_pairs = all(map(_is_a_pair, names))
    are_codes = all(re.fullmatch("[A-Z]{3}", name) for name in names)
    if not (names and (are_pairs or are_codes) and columns[0].is_date):
        return {}
    day = {"date": columns[0].name}
    if are_pairs:
        return day | {name[:3] + name[-3:]: name for name in names}
    is_the_banks = "eurofxref" in table.title.lower() or {"USD", "JPY", "GBP"} <= set(names)
    if is_the_banks and "EUR" not in names:
        return day | {f"EUR{name}": name for name in names}
    return day if _is_named_rate(table.title.replace("rates", "rate")) else {}


def _of_a_long_table(table: Table, columns: list[Values]) -> dict[str, str]:
    rate = next((one for one in columns if _is_named_rate(one.name) and one.is_numeric), None)
    if not rate or len(columns) > _MOST_RATE_COLUMNS or _has_sales(table):
        return {}
    day = next((one for one in columns if one.is_date), None)
    if not day:
        return {}
    found = {"date": day.name, "rate": rate.name}
    if pair := next((one for one in columns if _holds_pairs(one)), None):
        return found | {"pair": pair.name}
    codes = [one.name for one in columns if _holds_codes(one)]
    if len(codes) == 2:
        is_quote = vocabulary("columns")["quote"].among
        source, target = sorted(codes, key=lambda name: is_quote(name) - _BASE.among(name))
        return found | {"from": source, "to": target}
    return {"date": day.name} if codes and len(columns) == 3 else {}


def _is_named_rate(text: str) -> bool:
    return vocabulary("columns")["exchange_rate"].among(text)


def _is_a_pair(text: str) -> bool:
    """`EUR/USD` or `EURUSD`."""
    is_shaped = bool(re.fullmatch(r"[A-Z]{3}[ /_-]?[A-Z]{3}", text))
    return is_shaped and not currencies.NAMED.keys().isdisjoint({text[:3], text[-3:]})


def _holds_pairs(column: Values) -> bool:
    return column.filled > 0 and all(map(_is_a_pair, column.cells.drop_nulls().unique()))


def _holds_codes(column: Values) -> bool:
    """SKUs such as `MUG` have three letters too."""
    codes = column.cells.drop_nulls().str.to_uppercase()
    known = {*currencies.UNITS.values(), *" ".join(currencies.SHARED.values()).split()}
    return codes.str.contains("^[A-Z]{3}$").all() and codes.is_in(known).any()
