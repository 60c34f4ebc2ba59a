"""An input's tables, sorted into order lines, lists and the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from retail_etl.assemble import lists, other_books, price_lists, returns, shaping
from retail_etl.assemble.links import Tables
from retail_etl.assemble.tables import Table, as_key
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.model import Contract, Field
from retail_etl.infer.plan import Role
from retail_etl.model.shape import Join
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import Sheet


@dataclass(frozen=True)
class Listing:
    """A list of products, customers or rates. `priced` are its columns of costs or rates."""

    sheet: Sheet
    role: Role
    columns: dict[Field, str]
    priced: dict[str, str]

    @classmethod
    def of(cls, table: Table, role: Role, key: str | None = None) -> "Listing":
        find = {"product": price_lists.cost_columns, "rate": price_lists.rate_columns}
        priced = find[role](table) if role in find else {}
        return cls(table.sheet, role, lists.columns_of(table, role, key), priced)


@dataclass
class Roles:
    """What some tables are for.

    Attributes:
        joins: For each table of lines that has any, its joins with their tables.
        unrelated: Those that hold no sales, or whose sales the lines hold too.
        repeats: Those of them that are about another's orders, with that one.
    """

    joins: dict[Table, list[tuple[Join, list[Table]]]] = field(default_factory=dict)
    listings: dict[Table, Listing] = field(default_factory=dict)
    unrelated: list[Table] = field(default_factory=list)
    repeats: dict[Table, Table] = field(default_factory=dict)

    @property
    def joined(self) -> set[Table]:
        return {one for joins in self.joins.values() for _, tables in joins for one in tables}

    def why_not_read(self, table: Table) -> str:
        if table in self.repeats:
            return f"it is about the orders in {self.repeats[table].title}, which count once"
        if table.is_titled("other_books"):
            return "by its name it holds no sales. If it does, load it by itself"
        if table.is_named_refunds:
            return "it gives no sum for each order, so its returns were not taken off"
        if table.stands_alone and not (table.is_named_otherwise or table.is_named_a_list):
            return "it may repeat the other tables' sales. If it has its own, load it by itself"
        return "it holds no orders, lines, products or customers"


@dataclass
class Extract:
    """What to load of one input. `notes` are by the name of the sheet that they are about."""

    sheets: list[Sheet] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    not_read: dict[Table, str] = field(default_factory=dict)
    notes: dict[str | None, list[str]] = field(default_factory=dict)


def roles_of(among: Tables) -> Roles:
    alone = {table: lists.role_alone(table, among.contract) for table in among.tables}
    roles = Roles(repeats=other_books.repeats(among))
    others = (one for one in other_books.beside_the_sales(among.tables) if not alone[one])
    roles.unrelated = list(dict.fromkeys([*roles.repeats, *others]))
    tables = [one for one in among.tables if one not in roles.unrelated]
    among = replace(among, tables=tables)
    may_be_lines = [one for one in tables if not (alone[one] or one.is_named_otherwise)]
    found = {table: among.joins_of(table) for table in may_be_lines} if len(tables) > 1 else {}
    # Notes and coupons name their order too, but only lines say what was sold.
    roles.joins = {one: joins for one, joins in found.items() if joins and _holds_sales(one, joins)}
    joined = roles.joined
    roles.joins = {one: joins for one, joins in roles.joins.items() if one not in joined}
    for joins in roles.joins.values():
        roles.listings |= dict(_lists_among(joins))
    for table in (one for one in tables if one not in (*roles.joins, *roles.joined)):
        if role := alone[table]:
            roles.listings[table] = Listing.of(table, role)
        elif roles.joins and not _may_be_further_sales(table, found.get(table, []), roles):
            roles.unrelated.append(table)
    roles.unrelated.sort(key=lambda table: table.label)
    return roles


def _lists_among(joins: list[tuple[Join, list[Table]]]) -> Iterator[tuple[Table, Listing]]:
    """A table that only leads on from the products, as their types do, lists none."""
    wanted: tuple[Role, ...] = ("product", "customer")
    for (join, tables), role in product(joins, wanted):
        if join.owner == role and not join.column.startswith(f"{role}:"):
            for table in tables:
                # The key is what the lines' own column says that it is.
                is_id = "id" in classes_in(join.column) and table.sample[join.key].is_named("id")
                listing = Listing.of(table, role, join.key if is_id else None)
                if lists.has_members(listing.columns, role):
                    yield table, listing


def _holds_sales(table: Table, joins: list[tuple[Join, list[Table]]]) -> bool:
    owners = {join.owner for join, _ in joins if ":" not in join.column}
    if "order" in owners:
        return (
            table.has_quantities
            or table.names_products
            or table.is_named_lines
            or "product" in owners
        )
    is_dated = table.has_dates or any(one.is_named("date", "year") for one in table.sample.values())
    is_a_list = table.is_named_a_list and bool(table.keys)
    return is_dated and (table.has_money or table.has_quantities) and not is_a_list


def _may_be_further_sales(
    table: Table, joins: list[tuple[Join, list[Table]]], roles: Roles
) -> bool:
    """Beside related tables, only one with its own order numbers, dates and money is tried."""
    if any(table.sheet.header == one.sheet.header for one in roles.joins):
        return True
    if returns.columns_of(table) is not None:
        return True
    is_alike = any(table.sheet.header == one.sheet.header for one in roles.joined)
    number = table.mapping.columns.get("order_id", "id")
    is_whole = table.has_dates and table.mapping.has_value and number.lower() != "id"
    return table.is_of_a_platform or (
        is_whole and not (joins or is_alike or table.is_named_otherwise or table.is_named_a_list)
    )


def assemble(sheets: list[Sheet], name: str, contract: Contract, workdir: Path) -> Extract:
    """Unnest, relate and fill in the sheets of the input of this name."""
    extract = Extract(sheets=[sheet for sheet in sheets if not sheet.header])
    flat = (
        shaping.shaped(one, shaping.nesting_of(one), [], workdir) for one in sheets if one.header
    )
    tables = [Table.of(sheet, name) for sheet in flat]
    roles = roles_of(Tables(tables, contract))
    extract.listings = list(roles.listings.values())
    extract.not_read = {table: roles.why_not_read(table) for table in roles.unrelated}
    others = [table.sheet for table in tables]
    for table in tables:
        if table in (*roles.joined, *roles.listings, *roles.unrelated):
            continue
        joins = roles.joins.get(table, [])
        steps = shaping.habits_of(table.sheet, contract).model_dump(exclude_defaults=True)
        steps["as_returns"] = returns.columns_of(table)
        shape = table.sheet.shape.model_copy(update=steps | {"joins": [join for join, _ in joins]})
        extract.sheets.append(shaping.shaped(table.sheet, shape, others, workdir))
        extract.notes[table.sheet.name] = _orders_without_lines(table, joins)
    # Returns take their source and currency from the sales.
    extract.sheets.sort(key=lambda sheet: sheet.shape.as_returns is not None)
    return extract


def _orders_without_lines(lines: Table, joins: list[tuple[Join, list[Table]]]) -> list[str]:
    for join, tables in (one for one in joins if one[0].owner == "order"):
        keys = as_key(tables[0].all_of(join.key)).drop_nulls()
        if count := (~keys.is_in(lines.all_of(join.column).implode())).sum():
            return [
                f"{plural(int(count), 'order')} in {tables[0].title} had no lines here, and so no revenue"
            ]
    return []
