"""Which tables belong together, by the names and the values of their columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from retail_etl.assemble import own_sales
from retail_etl.assemble.tables import Table, as_key, owner_by_words, stem
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Contract
from retail_etl.contract.owners import Owner, owned
from retail_etl.infer.values import Values
from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.model.shape import Join

# What may be looked up from a table of each kind.
_LEADS_TO: dict[Owner | None, tuple[Owner, ...]] = {
    None: ("order", "product", "customer", "store", "category", "status", "calendar"),
    "order": ("customer", "store", "status", "product", "calendar"),
    "product": ("category", "product"),
}
_BY_VALUES = ("product", "customer")
_LEAST_SHARE = 0.5
_MOST_STEPS = 3


@dataclass(frozen=True)
class Link:
    """`column` names the rows of `table` by its `key`, in this `share` of its values."""

    column: str
    table: Table
    key: str
    owner: Owner | None
    share: float

    def is_alike(self, other: "Link") -> bool:
        """As the links to two months' orders are."""
        return (self.column, self.table.sheet.header) == (other.column, other.table.sheet.header)


@dataclass(frozen=True)
class Tables:
    """All that a load has, and the joins that its contract names."""

    tables: list[Table]
    contract: Contract
    by_names_alone: bool = False  # only their first rows are at hand

    def __post_init__(self) -> None:
        if len({tuple(table.sheet.header) for table in self.tables}) > limits.TABLES:
            raise RefusedError(
                f"it has over {limits.TABLES:,} kinds of tables. Give only those of the orders."
            )

    def links_from(self, table: Table) -> list[Link]:
        """The best first. Of two months' orders, that is the one that has these lines' numbers."""
        others = [one for one in self.tables if one.sheet.header != table.sheet.header]
        found = [] if table.is_of_a_platform else [*self._by_names(table, others)]
        found += (
            self._by_values(table, others, found)
            if not (table.is_of_a_platform or self.by_names_alone)
            else []
        )

        found = [link for link in found if not self._has_its_own_sales(link, table, found)]

        def rank(link: Link) -> tuple[float, float]:
            return -link.share, -SequenceMatcher(None, table.label, link.table.label).ratio()

        return [*self._named(table, others), *sorted(found, key=rank)]

    def _has_its_own_sales(self, link: Link, lines: Table, links: list[Link]) -> bool:
        other = link.table
        if link.owner != "order":
            return own_sales.is_no_list(other, other.sample[link.key], link.owner, lines)
        alike = [one.table for one in links if one.is_alike(link)]
        return not self.by_names_alone and own_sales.are_other_orders(
            other, link.key, alike, lines, link.column
        )

    def _by_names(self, table: Table, others: list[Table]) -> Iterator[Link]:
        for other in others:
            pairs = [
                (one, key)
                for key in other.keys
                for one in table.sheet.header
                if other.is_called(one, key) or _is_its_parent(table, one, other, key)
            ]
            # `item_id` may mean the product, but not beside `product_id`.
            pairs.sort(
                key=lambda pair: stem(pair[0]) not in (stem(pair[1].name), stem(other.title))
            )
            for column, key in pairs:
                # Two tables with one key, such as orders and their notes, are not each other's list.
                if (
                    table.keys[:1] == [table.sample[column]]
                    and table.owner(table.keys[0]) == "order"
                    and owner_by_words(other.title) != "order"
                ):
                    continue
                if share := self._share(table, column, other, key.name):
                    yield Link(column, other, key.name, other.owner(key), share)
                    break

    def _by_values(self, table: Table, others: list[Table], found: list[Link]) -> list[Link]:
        """Words can show a link that the names do not. Numbers cannot: any two tables count from 1."""
        linked, links = {link.table for link in found}, []
        named = (one for one in table.sample.values() if owner_by_words(one.name) in _BY_VALUES)
        for column in (one for one in named if one.is_text):
            for other in (one for one in others if one not in linked and one.keys):
                key = next((one for one in other.keys if one.is_text), None)
                if key and (share := self._share(table, column.name, other, key.name)) >= 0.9:
                    links.append(
                        Link(column.name, other, key.name, owner_by_words(column.name), share)
                    )
        return links

    def _share(self, table: Table, column: str, other: Table, key: str) -> float:
        own = as_key(table.sample[column].cells.drop_nulls().unique())
        if self.by_names_alone or not table.sample.rows:
            return 1
        return int(own.is_in(other.all_of(key).implode()).sum()) / max(1, own.len())

    def _named(self, table: Table, others: list[Table]) -> Iterator[Link]:
        for own, other_side in self.contract.joins.items():
            if column := _column_of(table, own):
                found = ((one, key) for one in others if (key := _column_of(one, other_side)))
                if not (first := next(found, None)):
                    raise RefusedError(
                        f"there is no {other_side} to join {own} to. Write it as TABLE.COLUMN."
                    )
                other, key = first
                owner = other.owner(other.sample[key]) or (
                    "order" if other.has_dates else "product"
                )
                yield Link(column, other, key, owner, 1)

    def joins_of(self, table: Table) -> list[tuple[Join, list[Table]]]:
        """All that leads on from a table of lines, each join with its tables."""
        joins = list(self._joins(table, None, {table}, 1))
        return [*joins, *self._refunds(joins)]

    def _refunds(self, joins: list[tuple[Join, list[Table]]]) -> Iterator[tuple[Join, list[Table]]]:
        """A table of the sums that were paid back, by order. One with days is loaded as returns."""
        for join, (orders, *_) in (one for one in joins if one[0].owner == "order"):
            key = orders.sample[join.key]
            for table in (one for one in self.tables if one.is_of_undated_refunds):
                if column := next(
                    (one for one in table.sheet.header if orders.is_called(one, key)), None
                ):
                    yield (
                        Join(
                            column=join.column,
                            tables=[table.sheet.name],
                            key=column,
                            owner="refund",
                        ),
                        [table],
                    )
                    return

    def _joins(
        self, table: Table, kind: Owner | None, met: set[Table], step: int
    ) -> Iterator[tuple[Join, list[Table]]]:
        links, chosen = self.links_from(table), dict[Owner, Link]()
        for link in links:
            # A table that only describes a product further, as its type does, is the product's too.
            owner = link.owner or (
                "product" if kind == "product" or (not kind and link.table.describes) else None
            )
            is_usable = owner in _LEADS_TO.get(kind, ()) and link.table not in met
            is_usable &= owner != "calendar" or not table.has_dates
            if owner and is_usable and link.share >= (_LEAST_SHARE if owner != "order" else 0.01):
                chosen.setdefault(owner, link)
        met.update(link.table for link in chosen.values())
        for owner, link in chosen.items():
            tables = list(dict.fromkeys(one.table for one in links if one.is_alike(link)))
            met.update(tables)
            column = owned(kind, link.column) if kind else link.column
            yield (
                Join(
                    column=column,
                    tables=[one.sheet.name for one in tables],
                    key=link.key,
                    owner=owner,
                ),
                tables,
            )
            if step < _MOST_STEPS:
                yield from self._joins(link.table, owner, met, step + 1)


def _is_its_parent(lines: Table, column: str, orders: Table, key: Values) -> bool:
    """In `order_items`, `parent_id` is the order, unless another column is."""
    if stem(column) not in ("parent", "header", "head", "master") or key is not orders.keys[0]:
        return False
    is_its_own = stem(lines.title).startswith(stem(orders.title)) and orders.is_named_sales
    is_named_too = any(orders.is_called(one, key) for one in lines.sheet.header)
    return is_its_own and lines.is_named_lines and not is_named_too


def _column_of(table: Table, named: str) -> str | None:
    """The column that `TABLE.COLUMN` names, if it is this table's."""
    title, _, column = named.rpartition(".")
    return find_column(column, table.sheet.header) if stem(title) == stem(table.title) else None
