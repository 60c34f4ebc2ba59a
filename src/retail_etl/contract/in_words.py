"""Fields and settings in the words of a shop, for those who never see a flag."""

from typing import Any

from retail_etl.contract.given import SETTINGS
from retail_etl.contract.model import Field

FIELD_GROUPS: dict[str, dict[Field, str]] = {
    "The order": {
        "order_id": "order number",
        "order_date": "order date",
        "order_time": "time of day",
        "status": "status",
        "currency": "currency",
    },
    "The line's money": {
        "quantity": "quantity",
        "unit_price": "price of one",
        "amount": "line amount",
        "gross_amount": "line amount before discount",
        "total": "line total with tax and shipping",
        "discount": "discount",
        "tax": "tax",
        "shipping": "shipping",
        "refund": "refund",
    },
    "The whole order's money": {
        "order_subtotal": "order subtotal",
        "order_total": "order total",
        "order_discount": "order discount",
        "order_tax": "order tax",
        "order_shipping": "order shipping",
        "order_refund": "order refund",
        "tip": "tip",
        "gift_cards": "gift cards sold",
    },
    "The product": {
        "product_name": "product name",
        "product_id": "product number",
        "sku": "SKU",
        "category": "category",
    },
    "The customer": {
        "customer_name": "customer name",
        "customer_first_name": "first name",
        "customer_last_name": "last name",
        "customer_email": "customer email",
        "customer_id": "customer number",
        "segment": "customer group",
    },
    "The place": {
        "store": "store",
        "till": "till",
        "city": "city",
        "state": "state",
        "region": "region",
        "country": "country",
    },
    "Less common": {
        "line_id": "line number",
        "platform_id": "platform's own order id",
        "updated_at": "time of the last change",
        "line_status": "line status",
        "line_type": "row type, such as sale or payout",
        "line_kind": "kind of line, such as gift card",
        "cancelled_at": "date of cancellation",
        "is_test": "mark of a test order",
        "refunded_at": "date of the refund",
        "refund_of": "number of the refunded order",
        "net_refund": "refund without tax",
        "refund_total": "sum of a refund's row",
        "returned_quantity": "returned quantity",
        "adjusted_total": "order total after refunds",
        "discount_type": "type of discount",
        "shipping_tax": "tax on shipping",
        "shipping_discount": "discount on shipping",
        "taxable": "mark of a taxed line",
        "includes_tax": "mark of prices with tax",
        "charges": "service charge",
    },
}
FIELD_NAMES: dict[str, str] = {
    field: name for group in FIELD_GROUPS.values() for field, name in group.items()
}
_MEANINGS = {
    "sale": "a sale",
    "void": "cancelled",
    "return": "a return",
    "other": "no sale",
    "gift_card": "a gift card",
    "shipping": "shipping",
}
_LISTS = {
    "unused": "Not used",
    "key": "Together the order number",
    "missing": "Taken as blank",
    "guest_ids": "No customer",
}


def field_name(field: str) -> str:
    return FIELD_NAMES.get(field) or field.replace("_", " ")


def in_words(name: str, value: Any) -> str:
    """A setting with its value.

    Example:
        >>> in_words("columns", {"amount": "Price", "unit_price": ""})
        '“Price” is the line amount; no column is the price of one'
    """
    setting = SETTINGS[name]
    title = setting.label or name.replace("_", " ").capitalize()
    if name == "columns":
        return "; ".join(
            f"{_quoted(column, ' or ') or 'no column'} is the {field_name(field)}"
            for field, column in value.items()
        )
    if name in ("status", "kinds"):
        return "; ".join(_word_means(word, meaning) for word, meaning in value.items())
    if isinstance(value, dict):
        return f"{title}: " + "; ".join(f"{key}, {_quoted(one)}" for key, one in value.items())
    if isinstance(value, list):
        return f"{_LISTS.get(name, title)}: {_quoted(value) or 'none'}"
    said = setting.choices.get(str(value).lower())
    if isinstance(value, bool):
        said = said or ("yes" if value else "no")
    return f"{title}: {said or value}"


def _quoted(names: str | list[str], joint: str = ", ") -> str:
    return joint.join(
        f"“{name}”" for name in ([names] if isinstance(names, str) else names) if name
    )


def _word_means(word: str, meaning: str) -> str:
    subject = "any other word" if word == "*" else f"“{word}”"
    return f"{subject} is {_MEANINGS.get(meaning) or f'a {meaning}'}"
