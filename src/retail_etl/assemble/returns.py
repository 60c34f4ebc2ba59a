"""A table of which nothing but its name says that its rows are money paid back."""

from retail_etl.assemble.tables import Table
from retail_etl.contract.model import Field
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer import words

# What a sale's row would say of its return is here the row's own.
_OWN: dict[Field, Field] = {
    "refunded_at": "order_date",
    "refund": "amount",
    "returned_quantity": "quantity",
}


def columns_of(table: Table) -> dict[str, str] | None:
    """The columns that its being returns decides, or None if it is no such table."""
    if not table.is_titled_returns or _has_sales(table):
        return None
    columns = table.mapping.columns
    if table.names_products or table.has_quantities or not table.refund_columns:
        found = {str(own): columns[field] for field, own in _OWN.items() if field in columns}
        if "order_date" not in found and (day := table.refund_columns.get("date")):
            found["order_date"] = day
        has_money = table.mapping.has_value or "amount" in found
        return found if has_money else None
    if "date" not in (sums := table.refund_columns):
        return None
    ids = (one for one in table.sample.values() if one.classes == {"refund", "id"})
    found = {"order_date": sums["date"], "amount": sums["amount"]}
    if own_id := next((one.name for one in ids if one.is_unique), None):
        found["line_id"] = own_id
    return found


def _has_sales(table: Table) -> bool:
    """Whether its own rows tell the sales from the returns."""
    columns = {field: table.sample[name] for field, name in table.mapping.columns.items()}
    if table.is_of_a_platform or table.sheet.shape.has_orders or "line_type" in columns:
        return True
    for column in (columns[field] for field in _OWN if field in columns):
        if not column.raw.str.contains("[1-9]").fill_null(False).all() and "order_date" in columns:
            return True
    if status := columns.get("status"):
        said = status.cells.drop_nulls().unique().head(50).to_list()
        is_mixed = any(words.sense(one).meaning == "return" for one in said) and any(
            one.lower().startswith("complete") for one in said
        )
        if is_mixed or any(map(vocabulary("columns")["only_of_a_sale"].among, said)):
            return True
    # Beside other sheets, a stray minus sign is only a way of typing.
    values = (table.sample[one] for one in table.mapping.totals)
    signed = (one.numbers for one in (*values, columns.get("quantity")) if one and one.is_numeric)
    return not table.sheet.name and any((one < 0).any() and (one > 0).any() for one in signed)
