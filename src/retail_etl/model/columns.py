"""The working columns that each step hands to the next. Stored columns are in `tables.py`.

A name that starts with an underscore is in no public table. A column that only one module uses is
named there, and does not leave it.
"""

from typing import Annotated, get_type_hints

import polars as pl

from retail_etl.model.tables import PRECISION, SCALE, UNKNOWN

MONEY = pl.Decimal(PRECISION, SCALE)
WIDE_MONEY = pl.Decimal(38, SCALE)

_Flag = Annotated[str, pl.Boolean()]
_Words = Annotated[str, pl.String()]
_Integer = Annotated[str, pl.Int64()]
_Hash = Annotated[str, pl.UInt64()]
_Sum = Annotated[str, WIDE_MONEY]


class Step:
    """Each attribute of a subclass is a column's name, annotated with the column's type."""

    @classmethod
    def schema(cls) -> pl.Schema:
        hints = get_type_hints(cls, include_extras=True)
        return pl.Schema({getattr(cls, name): hint.__metadata__[0] for name, hint in hints.items()})


class Text(Step):
    """What a reader gives, beside the cells `c0`, `c1`, …"""

    LINE: _Integer = "source_line"
    # The number of cells that a short row has, else null; 0 for a JSON record that is no object.
    WIDTH: Annotated[str, pl.Int32()] = "_width"
    # Whatever lies beyond the last column, else null.
    OVERFLOW: _Words = "_overflow"


class Checked(Step):
    """What the checks add to the text, beside a fact's columns and a flag for each fault."""

    # Numbers the orders of the frame from 0. An order's lines are next to each other.
    ORDER: Annotated[str, pl.UInt32()] = "_order"
    # The status says that the sale never counted, that it was paid back, or that it is none.
    VOID: _Flag = "_void"
    REFUNDED: _Flag = "_refunded"
    NO_SALE: _Flag = "_no_sale"
    # A payment or a refund did not go through.
    FAILED: _Flag = "_failed"
    # A status that nothing gives a meaning.
    UNKNOWN_WORD: _Words = "_unknown_word"
    # The status would explain a minus sign.
    SAYS_RETURN: _Flag = "_says_return"
    # The type of transaction makes it a return, even without a minus sign.
    TYPED_RETURN: _Flag = "_typed_return"
    # The line's value by its own total, and by its quantity and price.
    STATED: _Sum = "_stated"
    EXPECTED: _Sum = "_expected"
    # What the file's own total holds beside the line's amount, tax and shipping.
    TIP: _Sum = "_tip"
    CHARGES: _Sum = "_charges"
    GIFT_CARDS: _Sum = "_gift_cards"
    UNEXPLAINED: _Sum = "_unexplained"
    # The row is bad, and its order's other lines cannot be valued without it.
    HOLDS_ORDER: _Flag = "holds_order"


class Decided(Step):
    """What the user's fixes add to checked rows. All are null on a row that none concerns."""

    # Which row of the shop's it was before it was fixed.
    ROW_KEY: _Words = "row_key"
    # The run of its last fix, and the faults that it had before its first.
    BY: _Words = "decided_by"
    FIRST_FAULTS: _Words = "_first_faults"
    # A fix gave it another order id.
    IS_MOVED: _Flag = "is_moved"


class OfReading(Step):
    """What the ledger tells the fold about the reading that a row belongs to."""

    FILE: _Integer = "file_id"
    POSITION: _Integer = "_position"
    IN_FORCE: _Flag = "_in_force"
    # The same for every reading of one sheet of the same bytes.
    INPUT: _Integer = "_input"
    # The same for the sheets of one workbook, else null.
    WORKBOOK: _Integer = "_workbook"
    CORRECTIONS: _Words = "_corrections"
    CONFLICTS: _Words = "_conflicts"
    REPEATS: _Words = "_repeats"
    LAYOUT: _Words = "_layout"
    # See `star.findings`.
    NUMBERING: _Words = "_numbering"
    DOUBT: _Words = "_doubt"
    READ_AT: Annotated[str, pl.Datetime("us", "UTC")] = "_read_at"


class Keyed(Step):
    """How the fold tells lines apart. The hashes are compared, and never stored."""

    # An order's sale, or its returns of one day.
    KEY: _Hash = "_key"
    # What one file says of that key.
    VERSION: _Hash = "_version"
    # What the line says. It is wide enough to be summed, which gives what a version says.
    CONTENT: Annotated[str, pl.Int128()] = "_content"


class Version(Keyed):
    """A version, summed up from its lines. It also has `run_id` and `updated_at`."""

    # The `corrections` setting of its file.
    POLICY: _Words = "_policy"
    # What the user has chosen for a conflict of this content, and whether for this very version.
    SETTLED_AS: _Words = "_settled_as"
    IS_SETTLED_HERE: _Flag = "_is_settled_here"
    # A line that the order has already may be added again.
    KEEPS_REPEATS: _Flag = "_keeps_repeats"
    # All of its rows were given this order's id by a fix, so it may be no whole order.
    IS_STRAY: _Flag = "_is_stray"
    # Its file has a bad row of the order: an open one, one that holds the order, a dismissed one.
    HAS_BAD_ROW: _Flag = "_has_bad_row"
    MUST_WAIT: _Flag = "_must_wait"
    HAS_DISMISSED_ROW: _Flag = "_has_dismissed_row"
    # The latest `updated_at` of the versions that were taken in before it.
    NEWEST: Annotated[str, pl.Datetime("us", "UTC")] = "_newest"


class Folded(Step):
    """What the fold says of each line, beside `replaced_by` and `is_addition`."""

    # The table that it belongs in.
    TABLE: _Words = "_table"
    # What became of its version: one of `star.versions.Outcome`. Null out of force.
    OUTCOME: _Words = "_outcome"
    # The fault that holds it back or, if it is not held, that a decision has overruled.
    HOLD: _Words = "_hold"
    # Its own file has a newer version of it.
    IS_OUTDATED: _Flag = "_is_outdated"


class Stored(Step):
    """Where a row that was fetched from the warehouse lies. Both are null on a new row."""

    TABLE: _Words = "_stored_table"
    FILE: _Words = "_stored_file"


LINE, WIDTH, OVERFLOW = Text.LINE, Text.WIDTH, Text.OVERFLOW

# Names a line or a reject, in whichever table.
ROW = ["file_id", LINE]


def carried(name: str) -> str:
    """The working name of a column that a contract carries, so that it can meet no other."""
    return f"carried:{name}"


def is_unknown(member_id: str) -> pl.Expr:
    """Whether the column names no customer or product. Its segment or category may still be known."""
    return pl.col(member_id).str.starts_with(UNKNOWN)
