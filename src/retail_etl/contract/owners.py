"""Whose a column is, once tables are joined: `order:total` is the order's, and `product:price` a list's."""

from typing import Literal, cast, get_args

from retail_etl.contract.model import Field

Owner = Literal["order", "product", "customer", "store", "category", "status", "refund", "calendar"]

_PLACE: tuple[Field, ...] = ("city", "state", "region", "country")
# A list's other columns say nothing of a sale: a product's quantity is its stock.
_OF_A_LIST: dict[Owner, tuple[Field, ...]] = {
    "product": ("product_id", "product_name", "category", "unit_price"),
    "customer": (
        *("customer_id", "customer_email", "customer_name", "segment"),
        *("customer_first_name", "customer_last_name", *_PLACE),
    ),
    "store": ("store", *_PLACE),
    "category": ("category",),
    "status": ("status",),
    "calendar": ("order_date",),
    "refund": ("refund", "refunded_at"),
}


def owned(owner: Owner, column: str) -> str:
    return f"{owner}:{column}"


def owner_of(column: str) -> tuple[Owner | None, str]:
    """The owner, if it is a joined column, and its name in its own table."""
    owner, colon, own = column.partition(":")
    is_joined = colon and own and owner in get_args(Owner)
    return (cast(Owner, owner), own) if is_joined else (None, column)


def is_looked_up(column: str) -> bool:
    return owner_of(column)[0] in _OF_A_LIST


def may_hold(owner: Owner, field: Field) -> bool:
    return field in _OF_A_LIST[owner] if owner in _OF_A_LIST else field != "line_id"


def distance(column: str) -> int:
    """A line's own column outranks its order's, that its store's, and that any other list's."""
    return {None: 0, "order": 1, "store": 2}.get(owner_of(column)[0], 3)
