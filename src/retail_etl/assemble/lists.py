"""Lists of products and customers, which describe what the order lines name."""

from retail_etl.assemble import price_lists
from retail_etl.assemble.tables import Table, owner_by_words
from retail_etl.contract.headers import known_as, synonyms
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import owned
from retail_etl.infer.plan import Role

_FIELDS: dict[Role, tuple[Field, ...]] = {
    "product": ("product_id", "sku", "product_name", "category", "unit_price"),
    "customer": (
        *("customer_id", "customer_email", "customer_name", "segment"),
        *("customer_first_name", "customer_last_name"),
    ),
}
_KEYS: dict[Role, tuple[Field, ...]] = {
    "product": ("product_id", "sku", "product_name"),
    "customer": ("customer_id", "customer_email"),
}


def columns_of(table: Table, role: Role, key: str | None = None) -> dict[Field, str]:
    """The list's columns. In it, `name` and `id` are the product's or the customer's."""
    if role == "rate":
        return {}
    found: dict[Field, str] = {_KEYS[role][0]: key} if key else {}
    for field in _FIELDS[role]:
        names = synonyms()[field]
        known = {
            column: known_as(column if field == "sku" else owned(role, column), field)
            for column, values in table.sample.items()
            if column not in found.values() and values.filled
        }
        fitting = sorted(
            (one for one in known if known[one] in names), key=lambda one: names.index(known[one])
        )
        if fitting:
            found.setdefault(field, fitting[0])
    return found


def has_members(columns: dict[Field, str], role: Role) -> bool:
    return not columns.keys().isdisjoint(_KEYS[role])


def role_alone(table: Table, contract: Contract) -> Role | None:
    """What a table lists that no sales come with. It has each member once, and nothing of a sale."""
    if table.is_of_a_platform:
        return None
    if price_lists.rate_columns(table):
        return "rate"
    if contract.date or contract.columns:
        return None
    if price_lists.is_of_costs(table) and has_members(columns_of(table, "product"), "product"):
        return "product"
    if _counts_stock(table) and has_members(columns_of(table, "product"), "product"):
        return "product"
    if table.is_named_otherwise:
        return None
    if (owner_by_words(table.title) and not table.is_named_a_list) or _has_sales(table):
        return None
    roles: list[Role] = ["product", "customer"]
    own = table.mapping.columns.keys()
    fitting = [
        role for role in roles if own & set(_KEYS[role]) or owner_by_words(table.title) == role
    ]
    if len(fitting) != 1:
        return None
    columns = columns_of(table, fitting[0])
    says_more = len(columns) > 1 or bool(price_lists.cost_columns(table))
    key = next((table.sample[columns[one]] for one in _KEYS[fitting[0]] if one in columns), None)
    return fitting[0] if key and key.distinct >= 0.9 * key.cells.count() and says_more else None


def _counts_stock(table: Table) -> bool:
    """As a catalogue or a stock count does. It has no orders, no customers and nothing sold."""
    columns = table.sample.values()
    if any(
        one.is_named("order", "sale", "revenue", "customer") and not one.is_named("price")
        for one in columns
    ):
        return False
    has_only_stock = (
        any(one.is_named("stock") and one.is_count for one in columns) and not table.has_quantities
    )
    own = columns_of(table, "product")
    key = next((table.sample[own[one]] for one in _KEYS["product"] if one in own), None)
    is_a_list = bool(key and key.is_unique and len(own) > 1)
    return is_a_list and (
        table.is_titled("of_goods") or (has_only_stock and not table.is_named_sales)
    )


def _has_sales(table: Table) -> bool:
    """A list may say when a member was added, and what a customer has spent in all."""
    if table.mapping.columns.get("order_id", "id").lower() != "id" or table.has_quantities:
        return True
    columns = table.sample.values()
    is_named_a_list = table.is_named_a_list
    dated = (one for one in columns if one.is_date or one.classes == {"date"})
    of_sale = [one for one in dated if not one.is_named("other_day")]
    has_day = any("creat" not in one.name.lower() or not is_named_a_list for one in of_sale)
    has_value = bool(table.mapping.totals) and not is_named_a_list
    return has_day or has_value
