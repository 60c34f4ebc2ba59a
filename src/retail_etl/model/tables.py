"""The tables, declared once. Polars frames, Delta logs, DDL and the docs all derive from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

Kind = Literal["text", "integer", "decimal", "rate", "boolean", "date", "timestamp", "dates"]

PRECISION, SCALE = 18, 6
RATE_PRECISION, RATE_SCALE = 18, 10  # a rupiah is 0.0000571 euros
UNKNOWN = "(unknown)"
# In `derived`: a fact that is the dated refund of another, and so no row of an export.
REFUND_LINE = "refund"
# In `derived`: a coupon or summary row, whose money is in its order's other lines.
OF_THE_ORDER = "shared"
# In `status`: a line that the contract's `exclude` leaves out of every total.
EXCLUDED = "(excluded)"
# In a cost's `source`: its list was given for none.
ALL_SOURCES = "(all)"


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    meaning: str
    required: bool = False


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    # Column -> (table, column).
    references: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    public: bool = True
    holds_lines: bool = False
    measures: tuple[str, ...] = ()  # the columns that may be summed, within a currency
    # No archive could give it back, so each of its files is stored twice.
    is_irreplaceable: bool = False

    @property
    def folder(self) -> str:
        return f"{'curated' if self.public else 'internal'}/{self.name}"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def with_extras(self, extras: Mapping[str, Kind]) -> "Table":
        """The table as a warehouse has it once contracts have carried these columns onto the order lines."""
        carried = {
            name: Column(name, kind, "Carried from the export by a contract")
            for name, kind in extras.items()
        }
        # Until it is migrated, an earlier format may carry a name that a new column has.
        own = (column for column in self.columns if column.name not in carried)
        return replace(self, columns=(*own, *carried.values())) if self.holds_lines else self

    def polars_schema(self) -> "pl.Schema":
        return _polars_schema(self.columns)


@cache
def _polars_schema(columns: tuple[Column, ...]) -> "pl.Schema":
    import polars as pl  # the Delta step runs without Polars

    types: dict[Kind, pl.DataType] = {
        "text": pl.String(),
        "integer": pl.Int64(),
        "decimal": pl.Decimal(PRECISION, SCALE),
        "rate": pl.Decimal(RATE_PRECISION, RATE_SCALE),
        "boolean": pl.Boolean(),
        "date": pl.Date(),
        "timestamp": pl.Datetime("us", "UTC"),
        "dates": pl.List(pl.Date),
    }
    return pl.Schema({column.name: types[column.kind] for column in columns})


_RUN = Column("run_id", "text", "The run that brought it", True)
_FILE = Column("file_id", "integer", "The reading in `files` that brought it", True)
_SOURCE = Column("source", "text", "The shop or channel", True)
_SOURCE_LINE = Column(
    "source_line", "integer", "Physical line, sheet row or 1-based JSON position", True
)
_CURRENCY = Column(
    "currency", "text", "A code, or a sign such as `$`; null if the export has neither"
)
_IS_RETURN = Column("is_return", "boolean", "Whether the line gives money back", True)
_TOLD_APART_BY = (
    Column("till_id", "text", "The till or register"),
    Column("platform_order_id", "text", "The platform's own id of the order, if it is intact"),
)

_LINE = (
    _SOURCE,
    Column("order_id", "text", "As in the export, with more after ` · ` if orders share it", True),
    Column("line_no", "integer", "1, 2, 3… within the order, sales before returns", True),
    Column("line_id", "text", "The export's own line id"),
    Column("order_date", "date", "Day of the sale or return", True),
    Column("customer_id", "text", "`(unknown)` for a guest, followed by any segment", True),
    Column("product_id", "text", "`(unknown)` when absent, followed by any category", True),
    Column("location_id", "text", "`(unknown)` when absent", True),
    Column("status", "text", "In lower case"),
    Column("quantity", "decimal", "Negative for a return", True),
    Column("unit_price", "decimal", "Before discount", True),
    Column("discount", "decimal", "In money, with the line's share of an order discount", True),
    Column(
        "amount", "decimal", "After discount, before tax and shipping; negative for a return", True
    ),
    Column(
        "written_off",
        "decimal",
        "The part of `amount` that is no revenue: void, refunded, or no product",
        True,
    ),
    Column(
        "revenue",
        "decimal",
        "What counts as sales; sum it without a filter, within a currency",
        True,
    ),
    Column("tax", "decimal", "Less what was void or refunded; sum it like `revenue`"),
    Column("shipping", "decimal", "Likewise, and without tax"),
    _CURRENCY,
    _IS_RETURN,
    Column(
        "is_addition",
        "boolean",
        "Whether it joined an earlier version, by `--corrections add` or `lines`",
        True,
    ),
    Column("updated_at", "timestamp", "When the export says that the order last changed"),
    Column(
        "derived",
        "text",
        "The blank field that was worked out, such as `quantity`; `refund` on a refund's own line",
    ),
    _RUN,
    _FILE,
    _SOURCE_LINE,
    Column("order_minute", "integer", "The time of day as written, in minutes after midnight"),
    *_TOLD_APART_BY,
    Column("kind", "text", "`product`, `gift_card`, `tip`, `shipping`, `fee` or `other`"),
    Column("is_voided", "boolean", "Whether it was cancelled, failed or never was a sale"),
    Column("tax_charged", "decimal", "The line's tax, before anything was void or refunded"),
    Column("shipping_charged", "decimal", "Its share of the shipping, likewise"),
    Column("tax_on_shipping", "decimal", "The part of `tax_charged` that is the shipping's"),
    Column("refund_given", "decimal", "What its own row says was paid back, tax and shipping too"),
    Column("refund_day", "date", "The day of that refund, if the row has one"),
    Column("tip_beside", "decimal", "A tip that its row gives in a column of its own"),
    Column("gift_cards_beside", "decimal", "Likewise, gift cards that were sold"),
)
_CUSTOMER = (
    Column("customer_id", "text", "The export's id, or one derived from email or name", True),
    Column("customer_name", "text", "Null once forgotten"),
    Column("segment", "text", "As in the export"),
    Column("same_as", "text", "The id that their email has, where a list of customers gives one"),
)
_PRODUCT = (
    Column("product_id", "text", "The export's SKU or id, or one derived from the name", True),
    Column("product_name", "text", "As in the export"),
    Column("category", "text", "As in the export"),
    Column("unit_price", "decimal", "The price it last sold at"),
)
_LOCATION = (
    Column("location_id", "text", "Derived from the other columns", True),
    *(
        Column(name, "text", "As in the export")
        for name in ("store", "city", "state", "region", "country")
    ),
)
_VALIDITY = (
    Column("valid_from", "date", "First order date of this version", True),
    Column("valid_to", "date", "First day of the next version; null for the current one"),
)
_SEEN = (
    Column("first_day", "date", "The earliest of `days`", True),
    Column(
        "days", "dates", "Order dates; null for a list's member, and empty for another id of it"
    ),
    _FILE,
)

CUSTOMERS = Table("dim_customers", "a customer, as now", _CUSTOMER, ("customer_id",))
PRODUCTS = Table("dim_products", "a product, as now", _PRODUCT, ("product_id",))
LOCATIONS = Table("dim_locations", "a place of sale or delivery", _LOCATION, ("location_id",))
DATES = Table(
    "dim_dates",
    "a day, from the first order to the last",
    (
        Column("date", "date", "The day", True),
        Column("year", "integer", "Calendar year", True),
        Column("quarter", "integer", "1 to 4", True),
        Column("month", "integer", "1 to 12", True),
        Column("week", "integer", "ISO week", True),
        Column("weekday", "integer", "1 is Monday", True),
    ),
    ("date",),
)
CUSTOMER_HISTORY = Table(
    "dim_customers_history",
    "a version of a customer",
    (*_CUSTOMER, *_VALIDITY),
    ("customer_id", "valid_from"),
)
PRODUCT_HISTORY = Table(
    "dim_products_history",
    "a version of a product",
    (*_PRODUCT, *_VALIDITY),
    ("product_id", "valid_from"),
)
_COST = (
    Column("source", "text", "Whose sales it costs, in lower case, or `(all)`", True),
    Column(
        "product_id", "text", "A list gives a cost under each id that it has for a product", True
    ),
    Column("valid_from", "date", "1970-01-01 where the list gives no date", True),
    Column("unit_cost", "decimal", "Of one unit. Null where it has ended, or cannot be read"),
    Column("currency", "text", "Null if the list names none"),
    Column("has_ended", "boolean", "Whether the row only ends the cost before it", True),
    _FILE,
)
_RATE = (
    Column("date", "date", "The day of the rate", True),
    Column("from_currency", "text", "A code", True),
    Column("to_currency", "text", "A code", True),
    Column("rate", "rate", "How many of `to_currency` one of `from_currency` is worth", True),
    _FILE,
)
COSTS = Table(
    "product_costs", "a product's cost from a day on", _COST, ("source", "product_id", "valid_from")
)
RATES = Table(
    "exchange_rates",
    "a day's rate between two currencies",
    _RATE,
    ("date", "from_currency", "to_currency"),
)
FACTS = Table(
    "fact_orders",
    "one order line",
    _LINE,
    ("source", "order_id", "line_no"),
    {
        "customer_id": (CUSTOMERS.name, "customer_id"),
        "product_id": (PRODUCTS.name, "product_id"),
        "location_id": (LOCATIONS.name, "location_id"),
        "order_date": (DATES.name, "date"),
    },
    holds_lines=True,
    measures=("amount", "revenue", "tax", "shipping"),
)
FACT_HISTORY = Table(
    "fact_orders_history",
    "a superseded order line",
    (*_LINE, Column("replaced_by", "text", "The run that replaced it", True)),
    ("file_id", "source_line"),
    holds_lines=True,
    measures=("amount", "revenue", "tax", "shipping"),
)
REJECTS = Table(
    "rejects",
    "a rejected row",
    (
        Column("reject_id", "text", "`R<file_id>-<source_line>`", True),
        _RUN,
        _FILE,
        _SOURCE_LINE,
        _SOURCE,
        Column("order_id", "text", "As printed, or the day in a file without numbers; else null"),
        _IS_RETURN,
        Column("order_date", "date", "Null when unreadable"),
        Column("reasons", "text", "Every reason code, separated by commas", True),
        Column("details", "text", "The reasons in words, without cell values", True),
        Column(
            "raw",
            "text",
            "The row's cells, with its fixes, as a JSON object; null if none are kept",
        ),
        Column("amount", "decimal", "Null when unreadable"),
        _CURRENCY,
        Column("state", "text", "`open`, `resolved`, `dismissed`, `superseded` or `refused`", True),
        Column(
            "resolved_by", "integer", "Only from format 1: the replay in `files` that took it in"
        ),
        Column("dismissed_by", "text", "The run that dismissed it"),
        Column("rejected_at", "timestamp", "When its run started", True),
        Column("faults", "text", "Its own faults as `code:field`, or those that a fix has mended"),
        Column("row_key", "text", "The same for the same row in any export"),
        Column("decided_by", "text", "The run that last fixed it"),
        Column("is_moved", "boolean", "Whether a fix gave it another order id"),
        Column(
            "holds_order", "boolean", "Whether its order's shared discount or refund waits for it"
        ),
        Column("store_name", "text", "The store, as in the export"),
        *_TOLD_APART_BY,
    ),
    ("reject_id",),
    measures=("amount",),
)
DECISIONS = Table(
    "decisions",
    "something that a user decided about a row, an order or a customer",
    (
        Column("decision_id", "integer", "1, 2, 3… in the order in which they apply", True),
        Column("run_id", "text", "The run that made it", True),
        Column("kind", "text", "`fix`, `dismissal`, `settlement` or `forget`", True),
        Column("undone_by", "text", "The run that undid it"),
        Column("source", "text", "The shop or channel"),
        Column("order_id", "text", "As the row had it before any fix"),
        Column("file_id", "integer", "The reading in `files` whose reject it was made on"),
        Column("source_line", "integer", "That reject's line"),
        Column("faults", "text", "What was wrong with the row, as `code:field`"),
        Column("cells", "text", "The cells that a fix sets, as a JSON object"),
        Column("settings", "text", "The settings that it gives the order, as JSON"),
        Column("moved_to", "text", "The order id that a fix sets"),
        Column("row_key", "text", "Finds the same row in another export"),
        Column("key_columns", "text", "The mapping that `row_key` rests on, as JSON"),
        Column("last_file_id", "integer", "The newest reading at the time"),
    ),
    ("decision_id",),
    is_irreplaceable=True,
)
_COUNTS = (
    Column("rows_read", "integer", "Accepted plus rejected", True),
    Column("rows_accepted", "integer", "Stored as order lines", True),
    Column("rows_rejected", "integer", "Quarantined", True),
    Column("rows_skipped", "integer", "Blank rows, titles, repeated headers and totals", True),
    Column(
        "amount_read",
        "decimal",
        "Accepted plus rejected; null across currencies, or from a trillion up",
    ),
    Column("amount_accepted", "decimal", "Null when `amount_read` is"),
    Column("amount_rejected", "decimal", "Null when `amount_read` is"),
)
RUNS = Table(
    "runs",
    "a command that was committed",
    (
        Column("run_id", "text", "Start time in UTC and a random suffix", True),
        Column("version", "integer", "The number of its commit", True),
        Column("started_at", "timestamp", "In UTC", True),
        Column(
            "command",
            "text",
            "`load`, `replay`, `dismiss`, `undo`, `rebuild`, `forget`, `unlearn`, `compact` or `migrate`",
            True,
        ),
        Column("status", "text", "`loaded`, `unchanged`, `refused` or `done`", True),
        Column("undone_by", "text", "The run that undid it"),
        *_COUNTS,
        Column("code_version", "text", "Of retail-etl", True),
        Column("libraries", "text", "Versions of Python and the main libraries, as JSON", True),
        Column("contract", "text", "The effective contract of its first file, as JSON"),
        Column("warnings", "text", "How the load differs from the source's earlier ones"),
        Column("report", "text", "What `--json` printed", True),
    ),
    ("run_id",),
    is_irreplaceable=True,
)
FILES = Table(
    "files",
    "a reading: one file, sheet or zip member in one run",
    (
        Column("file_id", "integer", "1, 2, 3…", True),
        _RUN,
        _SOURCE,
        Column("name", "text", "The file's name", True),
        Column("sheet", "text", "The sheet or zip member"),
        Column("sha256", "text", "Of the whole input", True),
        Column("bytes", "integer", "Of the whole input", True),
        Column("status", "text", "`loaded`, `unchanged` or `refused`", True),
        Column("in_force", "boolean", "False once undone or read again", True),
        Column("position", "integer", "Files apply in this order", True),
        Column("replay_of", "integer", "The reading whose rejects this one replays"),
        Column("undone_by", "text", "The run that undid it"),
        *_COUNTS,
        Column("balances", "text", "The three amounts for each currency, as JSON", True),
        Column("currency_sign", "text", "A sign such as `$` that names no one currency"),
        Column("first_day", "date", "Earliest order date that was accepted when it was read"),
        Column("last_day", "date", "Latest such date"),
        Column("archive", "text", "Where the input is kept, within the warehouse"),
        Column("archive_sha256", "text", "Differs from `sha256` once the archive is redacted"),
        Column("rejects_pruned", "boolean", "Whether `compact` removed its closed rejects", True),
        Column("layout", "text", "A digest of the header"),
        Column("settings", "text", "The settings that were given, as JSON"),
        Column("remembered", "text", "What later files of this source and layout inherit, as JSON"),
        Column(
            "plan", "text", "The contract, mapping, spellings, formula and fitted values, as JSON"
        ),
        Column("read_at", "timestamp", "When its run started"),
        Column("reader", "integer", "The version of the rules that read it"),
        Column("corrections", "text", "The setting of that name, as it was read"),
        Column("repeats", "text", "The setting of that name, as it was read"),
        Column("conflicts", "text", "The setting of that name, as it was read"),
        Column("numbering", "text", "`daily` if its order numbers start again, `none` without any"),
        Column(
            "doubt",
            "text",
            "What speaks against its corrections: `unrelated`, `older`, `renamed`, `relisted`",
        ),
        Column("order_key", "text", "The columns that `--key` named"),
        Column("places", "text", "Under `period`, the stores and tills that it has, as JSON"),
        Column("counted_words", "text", "Only from format 1: its statuses that counted, as JSON"),
        Column("workbook", "integer", "The same for the sheets of one workbook"),
        Column("rebuilt_from", "integer", "The reading that `rebuild` replaced with this one"),
        Column(
            "role", "text", "`product`, `customer` or `rate` for a list of those; null for sales"
        ),
        Column("rows_lost", "boolean", "Whether damage took rows that no archive could give back"),
    ),
    ("file_id",),
    is_irreplaceable=True,
)

DORMANT = Table(
    "dormant_lines",
    "an accepted line that is identical, stale or undone",
    _LINE,
    public=False,
    holds_lines=True,
)
# A held line has no sightings, so it keeps what it says of its customer, product and place.
_DESCRIPTIONS = (*_CUSTOMER[1:-1], *_PRODUCT[1:-1], *_LOCATION[1:])
HELD = Table(
    "held_lines",
    "a good line that its order's other lines or versions keep in `rejects`",
    (*_LINE, *_DESCRIPTIONS, Column("_hold", "text", "What holds it, as `code:cause`", True)),
    ("file_id", "source_line"),
    public=False,
    holds_lines=True,
)
CUSTOMER_SIGHTINGS = Table(
    "customer_sightings", "what a file said of a customer", (*_CUSTOMER, *_SEEN), public=False
)
PRODUCT_SIGHTINGS = Table(
    "product_sightings", "what a file said of a product", (*_PRODUCT, *_SEEN), public=False
)
LOCATION_SIGHTINGS = Table(
    "location_sightings", "what a file said of a place", (*_LOCATION, *_SEEN), public=False
)
LISTED_COSTS = Table("listed_costs", "what a file said of a cost", _COST, public=False)
LISTED_RATES = Table("listed_rates", "what a file said of a rate", _RATE, public=False)
FORGOTTEN = Table(
    "forgotten",
    "a customer whose details are kept out",
    _CUSTOMER[:1],
    ("customer_id",),
    public=False,
    is_irreplaceable=True,
)
FORGOTTEN_MARKS = Table(
    "forgotten_marks",
    "what finds a forgotten name or address in a text, without spelling it",
    (
        Column("digest", "text", "Of its words", True),
        Column("words", "integer", "How many they are", True),
        Column("hint", "integer", "A short hash of the first two"),
        Column("is_spared", "boolean", "Whether it is another person's name, which stays", True),
    ),
    public=False,
    is_irreplaceable=True,
)


def free_name(carried: str) -> str:
    """A column that format 1 carried under a name which facts have now is `kind_carried`, say."""
    return f"{carried}_carried" if carried in FACT_HISTORY.names else carried


ACCEPTED_TABLES = (FACTS, FACT_HISTORY, DORMANT)
LINE_TABLES = (*ACCEPTED_TABLES, HELD)

# Dimensions come before facts, so that whoever copies the tables in this order never sees an orphan.
TABLES = {
    table.name: table
    for table in (
        *(CUSTOMERS, PRODUCTS, LOCATIONS, DATES, CUSTOMER_HISTORY, PRODUCT_HISTORY),
        *(COSTS, RATES, LISTED_COSTS, LISTED_RATES),
        *(FACTS, FACT_HISTORY, REJECTS, DECISIONS, FILES, RUNS),
        *(DORMANT, HELD, CUSTOMER_SIGHTINGS, PRODUCT_SIGHTINGS, LOCATION_SIGHTINGS),
        *(FORGOTTEN, FORGOTTEN_MARKS),
    )
}
PUBLIC_TABLES = tuple(table for table in TABLES.values() if table.public)
