"""What can be wrong with a row, and its wording for people."""

from collections.abc import Mapping
from typing import NamedTuple

COLUMN_PREFIX = "!"
SEPARATOR = ", "
DUPLICATES = ("duplicate_key", "duplicate_row")

# What each code means. No wording holds a cell's value.
MEANINGS = {
    "missing_value": "{field} is blank",
    "invalid_date": "{field} is not a real date, from 1970 to 2100, in the column's spelling",
    "invalid_quantity": "quantity is not a whole number above zero",
    "invalid_amount": "{field} is not a number that can be held exactly",
    "negative_quantity": "quantity is negative, and nothing marks the row as a return",
    "negative_amount": "{field} is negative, and nothing marks the row as a return",
    "invalid_value": "{field} is not of the type that the contract gives it",
    "invalid_status": "status is not in the contract's list",
    "amount_mismatch": "{field} does not follow from the row's other figures",
    "damaged_id": "{field} was cut short by a spreadsheet, as in 5.12E+12",
    "malformed_row": "the row has too many or too few cells",
    "missing_order": "the line's order is not in the table of orders",
    "duplicate_key": "the row repeats the key of an accepted row",
    "duplicate_row": "the row is a copy of an accepted one",
    "order_conflict": "the order id is already in use",
    "held_back": "the row is good, but waits for a bad line of its order",
    "dismissed": "the same row was dismissed before",
}
_CONFLICTS = {
    "customer_id": "by another customer in this file",
    "store": "at another store",
    "product_id": "for other products",
    "order_date": "on another day",
    "customer": "by another customer",
    "currency": "in another currency",
    "order_minute": "at another time of day",
    "line_id": "with lines that this file lacks",
    "unrelated": "with other content, and nothing shows that it is the same order",
    "unit_price": "at another price, and this file's prices are only a product list's",
    "older": "by a file that ends later than this one",
    "line_no": "with more lines than here",
    "status": "cancelled or refunded since",
    "sheet": "on another sheet of its workbook",
    "file_id": "by another file",
    "order_id": "and corrections are set to reject",
}
# The conflicts with a stored order that nobody has asked for.
SETTLEABLE = [cause for cause in _CONFLICTS if cause not in ("customer_id", "order_id")]
_QUANTITIES = {
    "quantity": "quantity is not a number above zero",
    "fraction": "quantity is not a whole number",
}


class Fault(NamedTuple):
    """One thing that is wrong with a row.

    Attributes:
        code: One of `MEANINGS`, or the name of a contract's rule.
        cause: Mostly the field at fault. For a conflict, what speaks against the order.
    """

    code: str
    cause: str = ""

    def __str__(self) -> str:
        return f"{self.code}:{self.cause}"

    @classmethod
    def listed_in(cls, text: str | None) -> list["Fault"]:
        """The faults of a stored list, such as `missing_value:amount, invalid_date:order_date`."""
        return [cls(*one.split(":", 1)) for one in text.split(SEPARATOR)] if text else []

    @property
    def column(self) -> str:
        """The name of the boolean column that marks the rows with this fault."""
        return f"{COLUMN_PREFIX}{self}"

    @property
    def field(self) -> str | None:
        """The field whose cell is to be corrected, if one is."""
        if self.code == "order_conflict":
            return None
        return "quantity" if self == FRACTION else self.cause or None

    def wording(self, names: Mapping[str, str] | None = None) -> str:
        """A sentence without its full stop. `names` says what to call each field."""
        if self.code == "order_conflict":
            return ": ".join(filter(None, (MEANINGS[self.code], _CONFLICTS.get(self.cause))))
        if self == ("amount_mismatch", "product_name"):
            return "the row is called Total, but is not the sum of its order's other lines"
        name = (names or {}).get(self.field or "", self.field) or "a value"
        if self.code == "invalid_quantity" and self.cause:
            return _QUANTITIES[self.cause].replace("quantity", name)
        template = MEANINGS.get(self.code, f"the row breaks the contract's rule {self.code}")
        return template.format(field=name)


FRACTION = Fault("invalid_quantity", "fraction")
HELD_BACK = Fault("held_back")


def meaning(code: str) -> str:
    """A reason in words, whichever field it is about."""
    return MEANINGS.get(code, "the row breaks a rule of the contract").format(field="a value")
