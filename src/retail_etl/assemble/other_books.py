"""Tables that look like sales and must not be added to them: purchases, payments and invoices."""

from retail_etl.assemble.links import Tables
from retail_etl.assemble.tables import Table, owner_by_words
from retail_etl.contract.header_words import classes_in


def beside_the_sales(tables: list[Table]) -> list[Table]:
    """Those named as purchases, expenses or quotes. With nothing else, `purchases` are the customers'."""
    named = [one for one in tables if one.is_titled("other_books") and not one.is_of_a_platform]
    others = (one for one in tables if one not in named and not one.is_named_otherwise)
    if any(one.is_named_sales or (one.has_dates and one.has_quantities) for one in others):
        return named
    return []


def repeats(among: Tables) -> dict[Table, Table]:
    """The payments and invoices of orders whose money is known, each with those orders."""
    if len(among.tables) < 2:
        return {}
    found: dict[Table, Table] = {}
    for table in among.tables:
        is_payments = "payment" in classes_in(table.title) and not table.is_named_sales
        if not (is_payments or _is_a_document(table)):
            continue
        for link in (one for one in among.links_from(table) if one.owner == "order"):
            orders = link.table
            is_its_own_number = not is_payments and table.sample[link.column] is table.keys[0]
            if is_its_own_number or not orders.is_named_sales or link.share < 0.5:
                continue
            if _lines_of(orders, among) or (is_payments and orders.mapping.has_value):
                found |= dict.fromkeys([table, *_lines_of(table, among)], orders)
                break
    return found


def _is_a_document(table: Table) -> bool:
    """As an invoice is, which has a number and a day of its own."""
    return owner_by_words(table.title) == "order" and bool(table.keys) and table.has_dates


def _lines_of(orders: Table, among: Tables) -> list[Table]:
    itemised = (one for one in among.tables if one.has_quantities and not one.keys)
    return [
        one
        for one in itemised
        if next((link.table for link in among.links_from(one) if link.owner == "order"), None)
        is orders
    ]
