"""Telling a table of costs or of exchange rates, and finding its columns."""

import re

import polars as pl

from retail_etl.assemble.tables import Table
from retail_etl.contract import currencies
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.vocabulary import Words, plain, vocabulary
from retail_etl.infer.cost_doubts import OTHER_COST
from retail_etl.infer.values import Values

_NOT_A_COST = ("total", "shipping", "id", "date", "currency")
_OF_A_PACK = Words.listed_in("case, pack, box, carton, pallet, crate, karton, caja")
_FORMER = Words.listed_in("old, previous, prior, former, alt, alter, ancien, anterior")
_UNTIL = Words.listed_in("to, until, till, through, end, ends, bis, hasta, jusqu*")
_FROM = Words.listed_in("from, source, von")
_BASE = Words.listed_in("base, basis")
_OF_ONE = Words.listed_in("unit, each, per item, per piece")
_OF_A_PAIR = Words.listed_in("close, mid")
_MOST_RATE_COLUMNS = 6
_FIRST_OF_THE_BANKS = ["USD", "JPY"]
_FEWEST_OF_THE_BANKS = {"CZK", "DKK", "GBP", "HUF", "PLN", "CHF"}


def cost_columns(table: Table) -> dict[str, str]:
    """`unit_cost`, any `valid_from`, `valid_to` and `currency`, and those that put it in doubt.

    Empty without a cost.
    """
    columns = list(table.sample.values())
    costs = [one for one in columns if _is_a_cost(one)]
    if not costs:
        return {}
    costs = [one for one in costs if not _is_no_plain_cost(one)] or costs
    costs = [one for one in costs if _OF_ONE.among(one.name)] or costs
    cost, *others = sorted(costs, key=lambda one: -one.filled)
    dated = [one for one in columns if one.is_date]
    until = _until(columns)
    since = (
        one
        for one in dated
        if one is not until and (_is_named_since(one.name) or one.classes in ({"date"}, {"month"}))
    )
    channels = (one for one in columns if vocabulary("columns")["of_a_channel"].is_all_of(one.name))
    found = {
        "unit_cost": cost,
        "valid_from": next(since, None),
        "valid_to": until,
        "currency": _currency_of_costs(columns),
        "channel": next(channels, None),
        "pack_size": None if _OF_ONE.among(cost.name) else _pack_size(columns),
        "not_plain": cost if _is_no_plain_cost(cost) else None,
        **{f"{OTHER_COST}{number}": one for number, one in enumerate(others, 1)},
    }
    return {role: one.name for role, one in found.items() if one}


def _is_named_cost(column: Values) -> bool:
    return vocabulary("columns")["unit_cost"].among(column.name)


def _is_a_cost(column: Values) -> bool:
    name, words = column.name, vocabulary("columns")
    if not _is_named_cost(column) or column.is_named(*_NOT_A_COST):
        return False
    says_if_taxed = words["with_tax"].among(name) or words["without_tax"].among(name)
    if column.is_named("tax") and not says_if_taxed:
        return False
    has_numbers = column.is_numeric or (words["unit_cost"].is_all_of(name) and column.has_digits)
    return has_numbers and not (_OF_A_PACK.among(name) or _FORMER.among(name))


def _is_no_plain_cost(column: Values) -> bool:
    """Such as `Cost %`, `Cost per 100` and `Cost incl. VAT`."""
    is_a_share = bool(re.search(r"(?i)%|per[ _](cent|\d\d)", column.name)) or column.is_named(
        "percent"
    )
    return is_a_share or vocabulary("columns")["with_tax"].among(column.name)


def _until(columns: list[Values]) -> Values | None:
    return next((one for one in columns if one.is_date and _UNTIL.among(one.name)), None)


def _currency_of_costs(columns: list[Values]) -> Values | None:
    """Of several, the others are the price's."""

    def is_the_costs(column: Values) -> bool:
        return _is_named_cost(column) or vocabulary("columns")["of_a_supplier"].among(column.name)

    named = (one for one in columns if one.is_named("currency"))
    return max(named, key=lambda one: (is_the_costs(one), not one.is_named("price")), default=None)


def _pack_size(columns: list[Values]) -> Values | None:
    """Where the pack has a cost of its own, the other cost is that of a unit."""
    of_packs = [one for one in columns if _OF_A_PACK.among(one.name) and one.is_numeric]
    if any(map(_is_named_cost, of_packs)):
        return None
    sizes = (
        one
        for one in of_packs
        if one.is_named("quantity") or _OF_A_PACK.removed_from(one.name) in ("", "size", "of")
    )
    return next(sizes, None)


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
    pairs = {_pair_in(name): name for name in names}
    are_codes = all(re.fullmatch("[A-Z]{3}", name) for name in names)
    if not (names and (all(pairs) or are_codes) and columns[0].is_date):
        return {}
    day = {"date": columns[0].name}
    if all(pairs):
        return day | pairs
    has_its_name = bool(re.search(r"eurofxref|\becb\b", plain(table.title)))
    has_its_header = names[:2] == _FIRST_OF_THE_BANKS and set(names) >= _FEWEST_OF_THE_BANKS
    if (has_its_name or has_its_header) and "EUR" not in names:
        return day | {f"EUR{name}": name for name in names}
    has_the_majors = {"USD", "JPY", "GBP"} <= set(names)
    return day if has_the_majors or _is_named_rate(table.title.replace("rates", "rate")) else {}


def _of_a_long_table(table: Table, columns: list[Values]) -> dict[str, str]:
    figures = [one for one in columns if _is_named_rate(one.name) or _OF_A_PAIR.among(one.name)]
    if not figures or len(columns) > _MOST_RATE_COLUMNS:
        return {}
    pair = next((one for one in columns if _holds_pairs(one)), None)
    rates = (one for one in figures if one.is_numeric and (pair or _is_named_rate(one.name)))
    rate, until = next(rates, None), _until(columns)
    day = next((one for one in columns if one.is_date and one is not until), until)
    if not (rate and day):
        return {}
    codes = [one.name for one in columns if _holds_codes(one)]
    sides = {"pair": pair.name} if pair else _sides(codes)
    unclear = {"date": day.name}
    if _has_sales(table):
        # The rate may be for one, or for the row's amount.
        return unclear if sides else {}
    if not sides:
        return unclear if len(codes) == 2 or (codes and len(columns) == 3) else {}
    last = {"valid_to": until.name} if until and until is not day else {}
    return {"date": day.name, "rate": rate.name} | sides | last


def _sides(codes: list[str]) -> dict[str, str]:
    """Empty unless the names tell. A `base` beside a `currency` is meant either way round."""
    is_quote = vocabulary("columns")["quote"].among
    if len(codes) != 2 or not any(is_quote(name) or _FROM.among(name) for name in codes):
        return {}
    source, target = sorted(
        codes, key=lambda name: is_quote(name) - 2 * _FROM.among(name) - _BASE.among(name)
    )
    return {"from": source, "to": target}


def _pair_in(header: str) -> str:
    """`EUR/GBP` and `GBP per EUR` are `EURGBP`. Empty for any other header."""
    pair = re.sub(r"^([A-Z]{3})[ _](?i:per)[ _]([A-Z]{3})$", r"\2\1", header)
    return pair[:3] + pair[-3:] if _is_a_pair(pair) else ""


def _is_named_rate(text: str) -> bool:
    return vocabulary("columns")["exchange_rate"].among(text)


def _is_a_pair(text: str) -> bool:
    """`EUR/USD` or `EURUSD`."""
    is_shaped = bool(re.fullmatch(r"[A-Z]{3}[ /_-]?[A-Z]{3}", text))
    return is_shaped and not currencies.NAMED.keys().isdisjoint({text[:3], text[-3:]})


def _without_units(column: Values) -> pl.Series:
    """`100 JPY` is a currency too. Such rates are refused, and must not pass for sales."""
    return column.cells.drop_nulls().str.replace_all(r"\s*\(?10*\)?\s*", "")


def _holds_pairs(column: Values) -> bool:
    return column.filled > 0 and all(map(_is_a_pair, _without_units(column).unique()))


def _holds_codes(column: Values) -> bool:
    """SKUs such as `MUG` have three letters too."""
    codes = _without_units(column).str.to_uppercase()
    known = {*currencies.UNITS.values(), *" ".join(currencies.SHARED.values()).split()}
    return codes.str.contains("^[A-Z]{3}$").all() and codes.is_in(known).any()
