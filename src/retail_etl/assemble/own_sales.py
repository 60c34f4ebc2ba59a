"""Telling a table with sales of its own from a list, or from the orders of another's lines.

Two shops' or months' exports share products, customers and even numbers. Joined, one would lose its sales.
"""

from itertools import product

import polars as pl

from retail_etl.assemble.tables import Table, as_key, owner_by_words
from retail_etl.contract.owners import Owner
from retail_etl.infer.values import Values

_NEARLY_ALL = 0.9


def is_no_list(other: Table, key: Values, owner: Owner | None, lines: Table) -> bool:
    """A list may have a day and a price too. It has no order numbers, and starts with its key."""
    is_named_so = other.is_named_a_list and owner_by_words(other.title) in (owner, None)
    if is_named_so or not other.stands_alone:
        return False
    if other.mapping.columns.get("order_id", "id").lower() not in ("id", key.name.lower()):
        return True
    has_sums = other.has_quantities or any(
        one.is_named("amount", "total", "revenue") for one in other.sample.values()
    )
    is_of_members = other.days is not None and "creat" in other.days.name.lower()
    starts_as_a_list = key.name == other.sheet.header[0] and (is_of_members or not has_sums)
    return lines.has_money and not starts_as_a_list


def are_other_orders(other: Table, key: str, alike: list[Table], lines: Table, column: str) -> bool:
    """Whether it is a second export, and not the orders of these lines. `alike` have its header."""
    if _refers_to_orders(lines, column) or not (lines.stands_alone and other.stands_alone):
        return False
    # Exports of two periods share a few numbers, but the orders have all that their lines name.
    numbers, known = lines.all_of(column).drop_nulls(), pl.concat(one.all_of(key) for one in alike)
    if numbers.is_in(known.implode()).sum() < _NEARLY_ALL * numbers.len():
        return True
    return _disagree(other, key, lines, column)


def _refers_to_orders(table: Table, column: str) -> bool:
    """As `order_items`, payments and invoices do, whose days may well be others."""
    has_its_own_number = any(one.name != column and one.is_named("id") for one in table.keys[:1])
    return table.is_named_lines or table.is_named_otherwise or has_its_own_number


def _disagree(other: Table, key: str, lines: Table, column: str) -> bool:
    """Whether most of the numbers that both have are of other days, or of other products."""
    own = as_key(lines.sample[column].cells).to_frame("key").with_row_index("own")
    pairs = own.join(other.all_of(key).to_frame("key").with_row_index("other"), on="key")

    def paired(own: Values, others: Values) -> tuple[Values, Values]:
        return (
            Values(own.name, own.raw.gather(pairs["own"]), own.kind),
            Values(others.name, other.all_of(others.name).gather(pairs["other"]), others.kind),
        )

    def is_rare(agrees: pl.Series) -> bool:
        compared = pairs["key"].filter(agrees.is_not_null())
        return 2 * pairs["key"].filter(agrees).n_unique() < compared.n_unique()

    if lines.days and other.days:
        own_days, other_days = paired(lines.days, other.days)
        spellings = product(own_days.likely_days, other_days.likely_days)
        if all(is_rare(one == another) for one, another in spellings):
            return True
    if (own_names := _product_names(lines)) and (other_names := _product_names(other)):
        # An order may list all of its products in one cell.
        name, listed = (one.cells.str.to_lowercase() for one in paired(own_names, other_names))
        is_listed = pl.lit(listed).str.contains(pl.lit(name), literal=True)
        return is_rare(pl.select(is_listed).to_series())
    return False


def _product_names(table: Table) -> Values | None:
    column = table.sample.get(table.mapping.columns.get("product_name", ""))
    return column if column and column.is_named("product") and column.is_text else None
