"""How a sheet's order lines were put together. It is frozen with the plan, and applied again to the archive."""

from pydantic import BaseModel, ConfigDict

# The column that says where a nested line stood, as in `order 3, item 2`.
POSITION = "(place in the file)"
DATE_FROM_PARTS = "Order date (from its parts)"
CALENDAR_DAY = "calendar:date"
ROW_TYPE = "Transaction type"
# The sum of a nested line's modifiers, and its price with that.
EXTRAS, PRICE_WITH_EXTRAS = "Extras", "(with its extras)"
REFUNDED_SUM = "Refunded sum"


class Join(BaseModel):
    """Each row takes the columns of the row of another table whose `key` its `column` names.

    Attributes:
        tables: Sheets with one header. A key is looked for in them in this order.
        owner: What the other table lists, such as `order`. It starts the names of its columns.
    """

    model_config = ConfigDict(frozen=True)

    column: str
    tables: list[str | None]
    key: str
    owner: str


class Shape(BaseModel):
    """The steps, in the order in which they are taken.

    Attributes:
        nested_in: The column that holds each order's list of lines.
        extras_in: The columns with further lists of lines, such as services.
        refunds_in: The column that holds each order's list of refunds, if they have their days.
        recipe: The platform whose way of nesting it is.
        merged: The columns whose merged cells stand for each of their rows.
        ditto: The columns in which a mark stands for the value above.
        written_once: The columns that are left blank until their value changes.
        date_parts: The columns of the year, the month and perhaps the day.
        as_returns: If all of its rows are returns, the columns of the fields that this changes.
    """

    model_config = ConfigDict(frozen=True)

    nested_in: str | None = None
    extras_in: list[str] = []
    refunds_in: str | None = None
    recipe: str | None = None
    merged: list[str] = []
    ditto: list[str] = []
    written_once: list[str] = []
    joins: list[Join] = []
    date_parts: list[str] = []
    as_returns: dict[str, str] | None = None

    @property
    def has_orders(self) -> bool:
        """Whether the rows are lines of orders that stood apart from them."""
        return bool(self.nested_in or self.recipe or self.joins_orders)

    @property
    def joins_orders(self) -> bool:
        return any(join.owner == "order" for join in self.joins)
