"""A plan: everything decided about a file. With it, any run of whole orders can be checked on its own."""

import json
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from itertools import chain
from typing import Literal

import polars as pl
from pydantic import BaseModel, ConfigDict

from retail_etl.contract import currencies
from retail_etl.contract.headers import find_column
from retail_etl.contract.mapping import Found
from retail_etl.contract.model import Contract, DecimalMark, DiscountKind, Field, Meaning
from retail_etl.model.errors import WarehouseError
from retail_etl.model.shape import Shape
from retail_etl.model.tables import free_name
from retail_etl.readers.sheet import Numbers, cell

# What the parts of a file show, as counts under keys such as ("date", column, "dmy"). Parts add up.
Evidence = Counter[tuple[str, ...]]

DateSpelling = Literal[
    "iso", "dmy", "mdy", "ymd", "compact", "serial", "epoch", "month", "croatian"
]

Role = Literal["product", "customer", "rate"]

# Raise it when a stored plan would no longer mean the same, and upgrade the older ones in `parse`.
PLAN_VERSION = 2
# Raise it when the same bytes and settings could give other rows. `rebuild` then shows which.
READER_VERSION = 2

# These are blank in any column but an id of letters. In one of numbers or dates, so are some more.
NOTHING = [
    "N/A",
    "NULL",
    "#N/A",
    "n/a",
    "null",
    "#n/a",
    "Null",
    "--",
    "UNKNOWN",
    "\\N",
    "NaN",
    "nan",
]
NOT_AVAILABLE = [*NOTHING, "NA", "na", "Unknown", "unknown", "None", "NaT", "(null)"]

DATE_FIELDS: tuple[Field, ...] = ("order_date", "updated_at", "refunded_at")
ID_FIELDS: tuple[Field, ...] = ("order_id", "line_id", "customer_id", "product_id", "sku")
ORDER_MONEY: tuple[Field, ...] = (
    *("order_subtotal", "order_discount", "order_refund"),
    *("order_tax", "order_shipping", "order_total"),
)
NUMBER_FIELDS: tuple[Field, ...] = (
    *("quantity", "unit_price", "discount", "gross_amount", "amount", "total", "tax", "shipping"),
    *("shipping_tax", "shipping_discount", "tip", "charges", "gift_cards"),
    *("refund", "net_refund", "refund_total", "returned_quantity", "adjusted_total", *ORDER_MONEY),
)
PLACE_FIELDS: tuple[Field, ...] = ("store", "city", "state", "region", "country")
CUSTOMER_FIELDS: tuple[Field, ...] = (
    *("customer_id", "customer_email", "customer_name"),
    *("customer_first_name", "customer_last_name"),
)
_DESCRIBING: tuple[Field, ...] = (
    *("product_name", "category", "segment", "customer_name", "customer_email", "currency"),
    *(*PLACE_FIELDS, "refund_of"),
)
# What a row says of the sale, and not of the person.
IMPERSONAL_FIELDS: tuple[Field, ...] = (
    *(
        "order_id",
        "line_id",
        "status",
        "line_status",
        "cancelled_at",
        "is_test",
        "currency",
        "segment",
    ),
    *("product_id", "sku", "product_name", "category", "line_type", "line_kind", "taxable"),
    *(*PLACE_FIELDS, "till", *DATE_FIELDS, *NUMBER_FIELDS),
)
# A spreadsheet rewrites these by itself, so a row's key leaves them out.
FRAGILE_FIELDS: tuple[Field, ...] = ("platform_id", "order_time")


class Formula(BaseModel):
    """How a line's total follows from its other cells: gross, less a discount, plus tax and shipping."""

    model_config = ConfigDict(frozen=True)

    discount: DiscountKind | None = None
    tax: DiscountKind | None = None
    shipping: bool = False
    tax_inside: bool = False  # the price and the total both include the tax
    checked: bool = False  # whether a row whose total disagrees is rejected
    beside: bool = False  # the total holds the tip and the charges too
    refund: bool = False  # the total is after the refund
    tax_column: DiscountKind = "money"  # what it holds, if the total does not add it
    shipping_is_taxed: bool = False  # for an order whose own rate does not tell
    # What `order_total` holds beside the lines.
    order_total_has_tax: bool = True
    order_total_has_shipping: bool = True


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: int = 1
    contract: Contract
    header: list[str]
    numbers: Numbers = "text"
    shape: Shape = Shape()
    role: Role | None = None  # what it lists, if it holds no sales
    listed: dict[str, str] = {}  # a list's columns of costs or rates, which no sale has
    found: Found = Found()
    mapped: dict[Field, str]  # by names and values
    totals: list[str] = []
    added: dict[str, list[str]] = {}  # by column, the others that add to it
    columns: dict[Field, str]  # once the arithmetic has spoken
    formula: Formula = Formula()
    per_unit: list[str] = []  # the columns of discount or tax that are for one unit
    date_spellings: dict[str, DateSpelling] = {}
    decimal_marks: dict[str, DecimalMark] = {}
    with_both_marks: list[str] = []
    numeric_ids: list[Field] = []
    float_ids: list[Field] = []
    guarded_ids: list[Field] = []
    return_prefixes: list[str] = []
    currency: str | None = None
    currency_sign: str | None = None
    titled_units: list[str] = []  # the currencies that the lines above the header name
    fitted_prices: dict[str, Decimal] | None = None
    more_statuses: list[str] = []  # columns beside those that fields have
    flags: dict[str, Meaning] = {}  # what a yes means, by column
    pays_by_transfer: bool = False
    type_columns: list[str] = []  # those that only their words show to be types
    meanings: dict[str, Meaning] = {}  # of the words that mean something else beside others
    # By column, as the file spells them.
    no_sale_words: dict[str, list[str]] = {}
    return_words: dict[str, list[str]] = {}
    counted_words: list[str] = []  # what an earlier release has counted as sales in this source
    keeps_return_ids: bool = False  # as an earlier release has stored them in this source
    has_return_suffixes: bool = False
    has_receipt_totals: bool = True  # a line called Total is its order's sum, and no product

    @classmethod
    def parse(cls, stored: str) -> "Plan":
        fields = json.loads(stored)
        if extra := fields["contract"].get("extra"):
            fields["contract"]["extra"] = {free_name(name): one for name, one in extra.items()}
        plan = cls.model_validate(fields)
        if plan.version > PLAN_VERSION:
            raise WarehouseError(
                "A later release has read some of these files. Upgrade retail-etl."
            )
        if plan.version == 1 and plan.currency_sign and not plan.currency:
            return plan.model_copy(update={"currency": currencies.unit(plan.currency_sign)})
        return plan

    @property
    def has_numbers(self) -> bool:
        """Without order numbers, each row is an order."""
        return "order_id" in self.columns

    @property
    def may_restart(self) -> bool:
        """Whether it is still open if the numbers start again."""
        is_open = "restarts" not in self.contract.model_fields_set
        return (
            is_open and self.has_numbers and not self.columns.keys() & {"updated_at", "platform_id"}
        )

    @property
    def has_order_money(self) -> bool:
        return bool(self.columns.keys() & set(ORDER_MONEY))

    def cell_of(self, column: str) -> str:
        return cell(self.header.index(column))

    def text(self, field: Field) -> pl.Expr:
        """A field's text, null where it is blank, means missing, or has no column."""
        if field not in self.columns:
            return pl.lit(None, pl.String).alias(field)
        text = self.column_text(self.columns[field], field in self.numeric_ids)
        if field in _DESCRIBING and self.version > 1 and not self.keeps_return_ids:
            text = pl.when(~text.is_in(NOTHING)).then(text)
        return text.alias(field)

    def column_text(self, column: str, not_available: bool = False) -> pl.Expr:
        text = pl.col(self.cell_of(column))
        missing = self.contract.missing + NOT_AVAILABLE * not_available
        return pl.when(~text.is_in(missing)).then(text) if missing else text

    def is_percent_off(self) -> pl.Expr:
        """Whether a row's own `discount_type` says that its discount is a percent."""
        return (
            self.text("discount_type").str.contains(r"(?i)%|percent|pct|prozent").fill_null(False)
        )

    def has_minus(self) -> pl.Expr:
        fields: tuple[Field, ...] = ("quantity", "unit_price", "gross_amount", "amount", "total")
        columns = [*(self.mapped[field] for field in fields if field in self.mapped), *self.totals]
        signs = (self.column_text(column).str.contains_any(["-", "(", "−"]) for column in columns)
        return pl.any_horizontal(pl.lit(False), *signs).fill_null(False)

    def says(self, words: dict[str, list[str]]) -> pl.Expr:
        """Whether a row has one of these words in its column."""
        found = (pl.col(self.cell_of(column)).is_in(own) for column, own in words.items())
        return pl.any_horizontal(pl.lit(False), *found).fill_null(False)

    @property
    def usual_mark(self) -> DecimalMark:
        return "," if "," in self.decimal_marks.values() else "."

    @property
    def carried_numbers(self) -> list[str]:
        """The columns that the contract carries as numbers."""
        typed = (
            one for one in self.contract.extras().values() if one.type in ("decimal", "integer")
        )
        found = (find_column(one.column, self.header) for one in typed if one.column)
        return [one for one in found if one and one not in self.number_columns]

    @property
    def number_columns(self) -> list[str]:
        mapped = (self.mapped[field] for field in NUMBER_FIELDS if field in self.mapped)
        return list(dict.fromkeys([*mapped, *self.totals, *chain(*self.added.values())]))


def by_distinct(values: pl.Series, work: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """`work(values)`, computed once for each distinct value. Dates, prices and statuses have few."""
    own = pl.Categorical(pl.Categories.random())
    codes = (values.cast(own).to_physical() + 1).fill_null(0)
    firsts = codes.arg_unique()
    results = work(values.gather(firsts).rename("_value"))
    # The codes need not count up in the order in which their values come.
    row_of_code = pl.repeat(0, firsts.len() + 1, dtype=pl.UInt32, eager=True)
    row_of_code.scatter(
        codes.gather(firsts), pl.int_range(firsts.len(), dtype=pl.UInt32, eager=True)
    )
    return results[row_of_code.gather(codes)]
