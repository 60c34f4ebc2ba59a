"""What speaks against a version taking the place of the one that stands.

Each function gets `new`, the lines of one version for each order, and `old`, the lines that it
would replace. It returns the keys of the orders that it applies to.
"""

from collections.abc import Callable

import polars as pl

from retail_etl.infer import statuses
from retail_etl.model.columns import Folded, Keyed, OfReading, Version
from retail_etl.model.faults import Fault
from retail_etl.model.tables import UNKNOWN
from retail_etl.star.lines import occurrence

KEY = Keyed.KEY
FEWER_LINES = Fault("order_conflict", "line_no")

# Gives `location_id` and `store` for the stored places. It is seldom needed, and so not read ahead.
Stores = Callable[[], pl.DataFrame]

c = pl.col


def find(
    versions: pl.DataFrame, new: pl.DataFrame, old: pl.DataFrame, stores: Stores
) -> pl.DataFrame:
    """For each of these changed versions that is in conflict, its key and the first cause.

    stands                      offered                     cause
    1  1 March  Ann  mug        1  1 March  Ann  2 mugs     none: it is a correction
    1  1 March  Ann  mug        1  1 March  Ann  lamp       product_id
    1  1 March  Ann  mug        1  9 April  Bob  mug        order_date
    1  1 March  Ann  mug, pan   1  1 March  Ann  mug        line_no
    1  mug, refunded            1  mug, paid                status
    """
    policy = c(Version.POLICY)
    causes = {
        "order_id": versions.filter(policy == "reject"),
        "file_id": versions.filter(policy != "add", Version.IS_STRAY),
    }
    if (judged := versions.filter(policy == "auto")).height:
        new, old = _among(new, judged), _among(old, judged)
        causes |= {
            "sheet": _on_another_sheet(new, old),
            "store": _at_another_store(new, old, stores),
            "product_id": _sharing_nothing(new, old, "product_id"),
            "order_date": _on_another_day(new, old),
            "line_no": _only_lacking_lines(new, old),
            "status": _among(_taking_back_a_refund(new, old), _undated(judged)),
        }
    found = (
        keys.select(KEY).with_columns(
            pl.lit(str(Fault("order_conflict", cause))).alias(Folded.HOLD)
        )
        for cause, keys in causes.items()
    )
    return pl.concat(found).unique(KEY, keep="first")


def already_there(new: pl.DataFrame, old: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Of lines to be added, those that their order has already, each with its fault."""
    same_id = _among(new.drop_nulls("line_id"), old, "line_id")
    unnamed = _among(new, versions.filter(~c(Version.KEEPS_REPEATS))).filter(c("line_id").is_null())
    copies = _among(_numbered(unnamed), _numbered(old), Keyed.CONTENT, "_occurrence")
    found = {Fault("duplicate_key", "line_id"): same_id, Fault("duplicate_row"): copies}
    return pl.concat(
        lines.select(new.columns).with_columns(pl.lit(str(fault)).alias(Folded.HOLD))
        for fault, lines in found.items()
    )


def _among(lines: pl.DataFrame, others: pl.DataFrame, *also: str) -> pl.DataFrame:
    return lines.join(others, on=[KEY, *also], how="semi")


def _not_among(lines: pl.DataFrame, others: pl.DataFrame, *also: str) -> pl.DataFrame:
    return lines.join(others, on=[KEY, *also], how="anti")


def _numbered(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.with_columns(occurrence(KEY))


def _sharing_nothing(new: pl.DataFrame, old: pl.DataFrame, column: str) -> pl.DataFrame:
    return _not_among(new, _among(new, old, column))


def _on_another_sheet(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """A workbook's sheets are in no order of time, so a later one is not a newer one."""
    return _among(new, old, OfReading.WORKBOOK)


def _at_another_store(new: pl.DataFrame, old: pl.DataFrame, stores: Stores) -> pl.DataFrame:
    elsewhere = _sharing_nothing(new, old, "location_id")
    if elsewhere.is_empty():
        return elsewhere
    stored = stores().rename({"store": "_stored"})

    def with_store(lines: pl.DataFrame) -> pl.DataFrame:
        store = pl.coalesce("store", "_stored").str.to_lowercase()
        return lines.join(stored, on="location_id", how="left").select(KEY, store).drop_nulls()

    here, there = with_store(elsewhere), with_store(_among(old, elsewhere))
    return _sharing_nothing(_among(here, there), there, "store")


def _on_another_day(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """A known customer in common shows that only the day was corrected."""
    same_customer = _among(new.filter(c("customer_id") != UNKNOWN), old, "customer_id")
    return _not_among(_sharing_nothing(new, old, "order_date"), same_customer)


def _only_lacking_lines(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """It may be an export that was filtered, say by product."""
    counts = new.group_by(KEY).len("new").join(old.group_by(KEY).len("old"), on=KEY)
    shorter = counts.filter(c("new") < c("old"))
    new, old = _numbered(_among(new, shorter)), _numbered(_among(old, shorter))
    return _not_among(shorter, _not_among(new, old, Keyed.CONTENT, "_occurrence"))


def _taking_back_a_refund(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Or a cancellation. It may be an export from before that."""

    def summed(lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.select(KEY, "written_off", is_void=statuses.is_void(c("status")))
        return lines.group_by(KEY).agg(c("is_void").any(), c("written_off").sum().abs())

    both = summed(new).join(summed(old), on=KEY, suffix="_old")
    was_more = c("is_void_old") | (c("written_off") < c("written_off_old"))
    return both.filter(~c("is_void"), was_more)


def _undated(versions: pl.DataFrame) -> pl.DataFrame:
    """Those of which nothing shows that they are newer than the one that stands."""
    return versions.filter(c("updated_at").is_null() | c(Version.NEWEST).is_null())
