"""The contract: every setting of a load, whether it comes from a flag, a TOML file or a preset."""

import codecs
import datetime as dt
import re
import unicodedata
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    field_validator,
    model_validator,
)
from pydantic import Field as Bounded

from retail_etl.contract import currencies
from retail_etl.contract.setting import Lifetime, Setting
from retail_etl.model.tables import FACT_HISTORY
from retail_etl.model.tables import Kind as ColumnKind

Field = Literal[
    "order_id", "line_id", "order_date", "updated_at", "status", "line_status", "cancelled_at", "currency",
    "customer_id", "customer_email", "customer_name", "customer_first_name", "customer_last_name", "segment",
    "product_id", "sku", "product_name", "category",
    "till", "platform_id", "order_time", "store", "city", "state", "region", "country",
    "quantity", "unit_price", "discount", "gross_amount", "amount", "total", "tax", "shipping", "refund",
    "order_subtotal", "order_discount", "order_refund",
    "order_tax", "order_shipping", "order_total", "shipping_tax", "shipping_discount", "tip", "gift_cards",
    "net_refund", "refund_total", "returned_quantity", "refunded_at", "refund_of", "line_type", "line_kind", "taxable",
    "charges", "adjusted_total", "discount_type", "includes_tax", "is_test",
]  # fmt: skip
FIELDS: tuple[Field, ...] = get_args(Field)
# No rule sees these fields by their names, so a shop may carry columns that are called so.
_FREE_TO_CARRY = {"till", "platform_id", "order_time", *FIELDS[FIELDS.index("order_tax") :]}

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
DiscountKind = Literal["money", "fraction", "percent"]
Repeats = Literal["auto", "keep", "reject"]
Negatives = Literal["auto", "returns", "reject", "purchases"]
Corrections = Literal["auto", "replace", "add", "reject", "lines", "period", "partial"]
Conflicts = Literal["ask", "replace", "add", "separate", "keep"]
Meaning = Literal["sale", "void", "return", "other"]
Kind = Literal["product", "gift_card", "tip", "shipping", "fee", "other"]
Shortfall = Literal["ask", "discount", "ignore"]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,59}$")]

StatusWord = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]

MOST_RULES = 100
LONGEST_SOURCE = 100
# By SQLite's exact money and PostgreSQL.
_RESERVED = r"\w+_micros|[xc]m(in|ax)|ctid|tableoid"


class Rule(BaseModel):
    """A named SQL condition that every row must meet. Null passes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Name
    check: str
    action: Literal["reject", "warn"] = "reject"


class Extra(BaseModel):
    """A further column of the facts: an export's `column`, or one that `sql` works out for each row."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    column: str | None = None
    sql: str | None = None
    type: Literal["text", "decimal", "integer", "date", "boolean"] = "text"

    @model_validator(mode="after")
    def _has_one_origin(self) -> "Extra":
        if bool(self.column) == bool(self.sql):
            raise ValueError("needs either a column or sql")
        return self


class Contract(BaseModel):
    """How a shop's exports are read and checked. docs/contract.md has an example of each setting.

    Example:
        >>> Contract(source="stall", currency="EUR", columns={"order_id": "Receipt"}).currency
        'EUR'
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    source: Annotated[
        str,
        Setting(
            "The shop or channel. Orders of different sources never replace each other.",
            flag="--source",
            value="NAME",
            example="default",
            label="Shop",
        ),
    ] = "default"
    recognise: Annotated[
        list[str], Setting("In a preset, the headers that it is known by.", Lifetime.RUN)
    ] = []
    columns: Annotated[
        dict[Field, str | list[str]],
        Setting(
            "Take a field from this column. Repeatable.",
            Lifetime.LAYOUT,
            flag="--map",
            value="FIELD=COLUMN",
        ),
    ] = {}
    also: Annotated[
        dict[Field, list[str]],
        Setting("Further columns that add to a field's, where they are there.", Lifetime.LAYOUT),
    ] = {}
    key: Annotated[
        list[str],
        Setting(
            "The columns that together make the order id.",
            Lifetime.LAYOUT,
            flag="--key",
            value="COLUMN,…",
        ),
    ] = []
    joins: Annotated[
        dict[str, str],
        Setting(
            "Join a table by this column, where names and values do not show it. Repeatable.",
            flag="--join",
            value="TABLE.COLUMN=TABLE.COLUMN",
        ),
    ] = {}
    restarts: Annotated[
        bool,
        Setting(
            "Order numbers start again, so one number on two days is two orders.",
            Lifetime.LAYOUT,
            flag="--restarts",
            label="Order numbers",
            choices={"true": "The numbers start again", "false": "Each number is one order"},
        ),
    ] = False
    synonyms: Annotated[
        bool, Setting("Whether columns are also mapped by their names.", Lifetime.LAYOUT)
    ] = True
    extra: Annotated[dict[Name, str | Extra], Setting("Columns to carry onto the facts.")] = {}
    exclude: Annotated[
        str | None, Setting("A condition. Rows that meet it have no revenue.", Lifetime.LAYOUT)
    ] = None
    require: Annotated[
        list[Field],
        Setting(
            "Fields that may not be blank.",
            flag="--require",
            value="FIELD,…",
            example=["customer_id"],
        ),
    ] = []
    encoding: Annotated[
        str | None,
        Setting(
            "The text's encoding, such as cp1250.",
            flag="--encoding",
            value="NAME",
            label="Encoding of the text",
        ),
    ] = None
    sheet: Annotated[
        str | None,
        Setting(
            "Read only this sheet.",
            Lifetime.RUN,
            flag="--sheet",
            value="NAME",
            label="Only this sheet",
        ),
    ] = None
    tables: Annotated[
        list[str],
        Setting(
            "Read only these tables of a database.", Lifetime.RUN, flag="--tables", value="NAME,…"
        ),
    ] = []
    query: Annotated[
        str | None,
        Setting(
            "Read the rows of this query from a database.",
            Lifetime.RUN,
            flag="--query",
            value="SQL",
        ),
    ] = None
    all_rows: Annotated[
        bool,
        Setting(
            "Read all of a database, and not only what has changed.",
            Lifetime.RUN,
            flag="--all-rows",
        ),
    ] = False
    date_order: Annotated[
        DateOrder | None,
        Setting(
            "How to read 02/03/2026.",
            Lifetime.HINT,
            flag="--date-order",
            example="dmy",
            label="Dates such as 03/04/26",
            choices={"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"},
        ),
    ] = None
    swapped_dates: Annotated[
        bool,
        Setting(
            "Swap day and month back in a workbook's date cells, where Excel has swapped them.",
            flag="--swapped-dates",
        ),
    ] = False
    date_format: Annotated[str | None, Setting("The one spelling that dates may have.")] = None
    date: Annotated[
        dt.date | None,
        Setting(
            "The day of every row, for a file without dates.",
            flag="--date",
            value="YYYY-MM-DD",
            label="Day of every sale",
        ),
    ] = None
    timezone: Annotated[
        str | None,
        Setting(
            "Timestamps with an offset take their day in this zone.",
            flag="--timezone",
            value="ZONE",
            example="Europe/Berlin",
        ),
    ] = None
    decimal: Annotated[
        DecimalMark | None,
        Setting(
            "The decimal mark.",
            Lifetime.HINT,
            flag="--decimal",
            example=",",
            label="Numbers are written like",
            choices={".": "1,234.50 (decimal point)", ",": "1.234,50 (decimal comma)"},
        ),
    ] = None
    discount: Annotated[
        DiscountKind | None,
        Setting(
            "What the discount column holds.",
            Lifetime.HINT,
            flag="--discount",
            example="money",
            label="A discount is",
            choices={
                "money": "Money off the line",
                "fraction": "A fraction: 0.1 is a tenth",
                "percent": "A percent: 10 is a tenth",
            },
        ),
    ] = None
    currency: Annotated[
        str | None,
        Setting(
            "For rows that name none, or have a sign that fits it, such as USD for $.",
            Lifetime.HINT,
            flag="--currency",
            value="CODE",
            example="EUR",
            label="Currency",
        ),
    ] = None
    overrule_signs: Annotated[
        bool,
        Setting(
            "Take --currency for every row, whatever the file says.",
            Lifetime.LAYOUT,
            flag="--overrule-signs",
        ),
    ] = False
    minor_units: Annotated[
        bool | None,
        Setting(
            "Money is in cents, or the currency's smallest unit.",
            Lifetime.LAYOUT,
            flag="--minor-units",
            label="Amounts",
            choices={"true": "In cents: 2500 is 25.00", "false": "In whole units"},
        ),
    ] = None
    tax_included: Annotated[
        bool | None,
        Setting(
            "Prices include tax, wherever an order's own total does not show otherwise.",
            Lifetime.LAYOUT,
            flag="--tax-included",
            label="Tax",
            choices={"true": "The prices include it", "false": "It comes on top of the prices"},
        ),
    ] = None
    tax_included_in: Annotated[
        list[str], Setting("The currencies whose prices always include tax.", Lifetime.LAYOUT)
    ] = []
    tax_rate: Annotated[
        Decimal | None,
        Setting(
            "The percent of tax in the prices, for rows that give no tax.",
            Lifetime.LAYOUT,
            flag="--tax-rate",
            value="PERCENT",
            example=20,
            label="Percent of tax in the prices",
        ),
    ] = None
    shortfall: Annotated[
        Shortfall,
        Setting(
            "What it means when an order's total is below its lines.",
            Lifetime.LAYOUT,
            flag="--shortfall",
            label="An order's total below its lines",
            choices={"discount": "The difference is a discount", "ignore": "The lines are right"},
        ),
    ] = "ask"
    unused: Annotated[
        list[str],
        Setting(
            "Columns that change no revenue, and are not to be asked about.",
            Lifetime.LAYOUT,
            flag="--unused",
            value="COLUMN,…",
        ),
    ] = []
    doubtful: Annotated[
        list[str],
        Setting("Without `synonyms`, columns to ask about if they hold money.", Lifetime.LAYOUT),
    ] = []
    status: Annotated[
        dict[StatusWord, Meaning],
        Setting(
            "What a status or type means: sale, void, return or other. Repeatable.",
            Lifetime.LAYOUT,
            flag="--status",
            value="WORD=MEANING",
        ),
    ] = {}
    kinds: Annotated[
        dict[StatusWord, Kind],
        Setting(
            "What the lines of a product name or SKU are, such as gift_card or product. Repeatable.",
            Lifetime.LAYOUT,
            flag="--kind",
            value="NAME=KIND",
        ),
    ] = {}
    missing: Annotated[
        list[str],
        Setting(
            "Texts that mean a blank cell.",
            Lifetime.LAYOUT,
            flag="--missing",
            value="TEXT,…",
            example=["ERROR", "UNKNOWN"],
        ),
    ] = []
    guest_ids: Annotated[
        list[str], Setting("Customer ids that mean no customer.", Lifetime.LAYOUT)
    ] = []
    statuses: Annotated[
        list[StatusWord],
        Setting("Any other status is rejected.", example=["paid", "pending", "refunded"]),
    ] = []
    fractional_quantities: Annotated[
        bool,
        Setting(
            "A quantity may be a fraction, as for goods sold by weight.",
            Lifetime.LAYOUT,
            flag="--fractional-quantities",
            example=True,
            label="Quantities such as 0.5",
            choices={
                "true": "The goods are sold by weight or length",
                "false": "They are mistakes",
            },
        ),
    ] = False
    impute_price: Annotated[
        Literal["never", "product_median"],
        Setting(
            "Fill a missing price with the product's median in the file.", example="product_median"
        ),
    ] = "never"
    repeats: Annotated[
        Repeats,
        Setting(
            "What identical lines in an order are.",
            Lifetime.LAYOUT,
            flag="--repeats",
            example="keep",
            label="Repeated orders",
            choices={"keep": "They are real sales", "reject": "They are mistakes"},
        ),
    ] = "auto"
    negatives: Annotated[
        Negatives,
        Setting(
            "What negative quantities and amounts are.",
            Lifetime.LAYOUT,
            flag="--negatives",
            example="returns",
            label="Negative rows",
            choices={"returns": "They are returns", "reject": "They are mistakes"},
        ),
    ] = "auto"
    corrections: Annotated[
        Corrections,
        Setting(
            "What to do with orders that are stored already.",
            flag="--corrections",
            label="Orders that are stored already",
            choices={
                "replace": "Replace the stored orders",
                "add": "Add these lines to the stored orders",
                "reject": "Keep the stored orders as they are",
                "lines": "It holds only the lines that changed",
                "period": "It is the whole sheet for its days, and what it lacks was deleted",
                "partial": "It holds only some of the orders",
            },
        ),
    ] = "auto"
    conflicts: Annotated[
        Conflicts,
        Setting(
            "What to do with only those orders that are in conflict with stored ones.",
            flag="--conflicts",
            label="Orders in conflict with stored ones",
            choices={
                "replace": "They replace the stored orders",
                "add": "They are further lines of the stored orders",
                "separate": "They are other orders with the same numbers",
                "keep": "The stored orders are right",
            },
        ),
    ] = "ask"
    strict: Annotated[
        bool,
        Setting("Refuse the file if any row is bad.", Lifetime.RUN, flag="--strict", example=True),
    ] = False
    max_quarantined: Annotated[
        Annotated[float, Bounded(ge=0, le=100)] | None,
        Setting(
            "Refuse a file if more than this percent of its rows would be quarantined.",
            Lifetime.RUN,
            flag="--max-quarantined",
            value="PERCENT",
        ),
    ] = None
    expect_rows: Annotated[
        int | None,
        Setting(
            "Refuse unless this many rows are read.", Lifetime.RUN, flag="--expect-rows", value="N"
        ),
    ] = None
    expect_amount: Annotated[
        Decimal | None,
        Setting(
            "Refuse unless the amounts read add up to this.",
            Lifetime.RUN,
            flag="--expect-amount",
            value="X",
        ),
    ] = None
    keep_raw: Annotated[
        bool, Setting("Whether to keep an archive, and the cells of rejects.", example=False)
    ] = True
    rules: Annotated[list[Rule], Setting("Conditions that every row must meet.")] = []
    messages: Annotated[
        dict[str, str], Setting("The wording of each reason's errors.", Lifetime.RUN)
    ] = {}
    publish: Annotated[
        list[str], Setting("Targets to publish to after each load.", Lifetime.RUN)
    ] = []

    @field_validator("source")
    @classmethod
    def _a_name(cls, typed: str) -> str:
        """Names that look the same are the same, however their accents and spaces were typed."""
        name = " ".join(unicodedata.normalize("NFC", typed).split())
        is_text = not any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
        if not (is_text and 0 < len(name) <= LONGEST_SOURCE):
            raise ValueError(f"needs a name of 1 to {LONGEST_SOURCE} characters")
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and "".encode(name).decode(name) + codecs.lookup(name).name
        except (LookupError, ValueError):
            raise ValueError("is not a text encoding; try utf-8, utf-16, cp1252 or cp850") from None

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("is not a time zone; use a name such as Europe/Berlin") from None

    @field_validator("currency")
    @classmethod
    def _a_currency(cls, name: str | None) -> str | None:
        name = name and currencies.as_typed(name)
        if name and not currencies.is_a_unit(name):
            raise ValueError("is no currency; use a code of three letters, such as USD")
        return currencies.unit(name) if name else None

    @field_validator("tax_rate", mode="before")
    @classmethod
    def _a_percent(cls, rate: object) -> object:
        if rate is None:
            return None
        typed = re.fullmatch(r"(\d{1,2}(?:[.,]\d{1,4})?) ?%?", str(rate))
        if not typed or 0 < (percent := Decimal(typed[1].replace(",", "."))) < 1:
            raise ValueError("is a percent from 1 to 99, such as 20 for a fifth")
        return percent

    @field_validator("max_quarantined", mode="before")
    @classmethod
    def _without_its_sign(cls, percent: object) -> object:
        return percent.strip("% ") if isinstance(percent, str) else percent

    @field_validator("date")
    @classmethod
    def _plausible_day(cls, day: dt.date | None) -> dt.date | None:
        if day and not 1970 <= day.year <= 2100:
            raise ValueError("must lie between 1970 and 2100")
        return day

    @field_validator("extra")
    @classmethod
    def _free_names(cls, extra: dict[str, str | Extra]) -> dict[str, str | Extra]:
        taken = {*FACT_HISTORY.names, *FIELDS} - _FREE_TO_CARRY
        for name in extra:
            if name in taken or re.fullmatch(_RESERVED, name):
                raise ValueError(f"cannot be called {name}, which is taken; choose another name")
        return extra

    @field_validator("rules")
    @classmethod
    def _distinct_rules(cls, rules: list[Rule]) -> list[Rule]:
        if len({rule.name for rule in rules}) < len(rules) or len(rules) > MOST_RULES:
            raise ValueError(f"need distinct names, and may number {MOST_RULES} at most")
        return rules

    def extras(self) -> dict[str, Extra]:
        """`extra` in full. A bare column is text, and an empty name carries nothing."""
        given = self.extra.items()
        return {
            name: Extra(column=one) if isinstance(one, str) else one for name, one in given if one
        }

    def extra_kinds(self) -> dict[str, ColumnKind]:
        return {name: one.type for name, one in self.extras().items()}

    def carried_columns(self) -> list[str]:
        """The export's columns that `extra` takes."""
        return [one.column for one in self.extras().values() if one.column]

    def given(self) -> dict[str, Any]:
        """Only the settings that were set, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True)
