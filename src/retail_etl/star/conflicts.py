"""What speaks against a version taking the place of the one that stands.

Each function gets `new`, the lines of one version for each order, and `old`, the lines that it
would replace. It returns the keys of the orders that it applies to.
"""

import polars as pl

from retail_etl.contract.currencies import SHARED
from retail_etl.infer import identity
from retail_etl.model.columns import LINE, Folded, Keyed, OfReading, Version
from retail_etl.model.faults import Fault
from retail_etl.model.tables import UNKNOWN
from retail_etl.star.findings import Doubt
from retail_etl.star.lines import occurrence

KEY = Keyed.KEY
FEWER_LINES = Fault("order_conflict", "line_no")
REFUND_TAKEN_BACK = Fault("order_conflict", "status")

c = pl.col


def find(
    versions: pl.DataFrame, new: pl.DataFrame, old: pl.DataFrame, pieces: pl.DataFrame
) -> pl.DataFrame:
    """For each of these changed versions that is in conflict, its key and the first cause.

    stands                      offered                     cause
    1  1 March  Ann  mug        1  1 March  Ann  2 mugs     none: it is a correction
    1  1 March  Ann  mug        1  1 March  Ann  lamp       product_id
    1  1 March  Ann  mug        1  1 March  Bob  mug        customer
    1  1 March  Ann  mug        1  9 April  Ann  mug        order_date
    1  1 March  Ann  mug, pan   1  1 March  Ann  mug        line_no
    1  mug, refunded            1  mug, paid                status

    Args:
        pieces: Those of the versions that were once known to be only a part of their order.
    """
    policy, doubt = c(Version.POLICY), c(OfReading.DOUBT)
    causes = {
        "order_id": versions.filter(policy == "reject"),
        "file_id": versions.filter(policy != "add", Version.IS_STRAY),
    }
    if (judged := versions.filter(policy.is_in(["auto", "lines"]))).height:
        new, old = _among(new, judged), _among(old, judged)
        causes |= _of_another_order(new, old, judged)
    if (judged := versions.filter(policy == "auto")).height:
        new, old = _among(new, judged), _among(old, judged)
        is_refund = _taking_back_a_refund(old, new)
        causes |= {
            "sheet": _on_another_sheet(new, old),
            "line_id": _lacking_line_ids(new, old),
            "product_id": _sharing_nothing(new, old, "product_id"),
            "line_no": pl.concat(
                [_only_lacking_lines(new, old), _among(_shorter(new, old), pieces)]
            ),
            "status": _among(_taking_back_a_refund(new, old), _undated(judged)),
            "unit_price": _repriced(_among(new, judged.filter(doubt == Doubt.RELISTED)), old),
            "older": _not_among(judged.filter(doubt == Doubt.OLDER), is_refund),
            "unrelated": unproved(_among(new, judged.filter(doubt == Doubt.UNRELATED)), old),
        }
    found = (
        keys.select(KEY).with_columns(
            pl.lit(str(Fault("order_conflict", cause))).alias(Folded.HOLD)
        )
        for cause, keys in causes.items()
    )
    return pl.concat(found).unique(KEY, keep="first")


def _of_another_order(
    new: pl.DataFrame, old: pl.DataFrame, versions: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """By cause, those that may be another order. A platform's own id rules that out."""
    new = _not_among(new, _among(new, old, "platform_order_id"))
    return {
        "store": pl.concat(_differing(new, old, name) for name in ("store", "till_id")),
        "customer": _differing(_known(new), _known(old), "customer_id"),
        "currency": _in_another_currency(new, old),
        "order_date": _among(_differing(new, old, "order_date"), _undated(versions)),
        "order_minute": _among(_at_another_time(new, old, but_for_zones=False), _undated(versions)),
    }


def _in_another_currency(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """`$` may be `CAD`, so it is held against the sign that a currency shares."""
    signs = {code: sign for sign in reversed(SHARED) for code in SHARED[sign].split()}
    is_sign = c("currency").is_in(list(SHARED))
    by_sign = pl.concat([new.filter(is_sign), old.filter(is_sign)])
    unit = pl.when(c(KEY).is_in(by_sign[KEY].implode())).then(c("currency").replace(signs))
    new, old = (lines.with_columns(unit.otherwise("currency")) for lines in (new, old))
    return _differing(new, old, "currency")


def alike_but_apart(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Those that may be another sale even if they say the same: at another till or time."""
    at_other_times = _at_another_time(new, old, but_for_zones=True)
    if not new["till_id"].count():
        return at_other_times
    return pl.concat([at_other_times, _differing(new, old, "till_id")])


def _at_another_time(new: pl.DataFrame, old: pl.DataFrame, *, but_for_zones: bool) -> pl.DataFrame:
    """With `but_for_zones`, whole half hours do not count: the export may be of another time zone."""
    if not (new["order_minute"].count() and old["order_minute"].count()):
        return new.clear().select(KEY)
    new = _not_among(new, _among(new, old, "platform_order_id"))
    minute = c("order_minute") % 30 if but_for_zones else c("order_minute")
    return _differing(new.with_columns(minute), old.with_columns(minute), "order_minute")


def unproved(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Those of which nothing shows that they are the same order, such as its customer or time."""
    goods = c(KEY), pl.struct("product_id", "quantity", "amount").hash().alias("_goods")
    sold, was_sold = (
        lines.select(goods).group_by(KEY).agg(c("_goods").cast(pl.Int128).sum())
        for lines in (new, _among(old, new))
    )
    proofs = [
        new.drop_nulls("updated_at"),
        _among(_known(new), old, "customer_id"),
        _among(new, old, "order_minute"),
        _among(new, old, "platform_order_id"),
        _among(sold, was_sold, "_goods"),  # only its status or the like has changed
        summaries(new, old, new),
    ]
    return _not_among(new, pl.concat(proof.select(KEY) for proof in proofs))


def summaries(versions: pl.DataFrame, bare: pl.DataFrame, itemised: pl.DataFrame) -> pl.DataFrame:
    """Those where one side names no product, and has the day and the value of the other's items."""

    def summed(lines: pl.DataFrame) -> pl.DataFrame:
        return lines.group_by(KEY).agg(
            c("order_date").min(),
            pl.when(~c("is_voided"), kind="product")
            .then(c("amount") - c("refund_given").fill_null(0))
            .sum(),
            has_items=(c("product_id") != UNKNOWN).any(),
        )

    bare = _among(bare.filter(c("product_id") == UNKNOWN), versions)
    if bare.is_empty():
        return bare
    return _among(
        summed(bare), summed(_among(itemised, bare)).filter("has_items"), "order_date", "amount"
    )


def already_there(new: pl.DataFrame, old: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Of lines to be added, those that their order has already, each with its fault."""
    same_id = _among(new.drop_nulls("line_id"), old, "line_id")
    unnamed = _among(new, versions.filter(~c(Version.KEEPS_REPEATS))).filter(c("line_id").is_null())
    # Its status or currency may have changed since, and it is still the same line.
    sold = ["product_id", "quantity", "amount", "order_date"]
    nth = c(LINE).rank("ordinal").over(KEY, *sold).alias("_nth")
    copies = _among(unnamed.with_columns(nth), old.with_columns(nth), *sold, "_nth")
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


def _known(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(identity.is_somebody(c("customer_id")))


def _differing(new: pl.DataFrame, old: pl.DataFrame, column: str) -> pl.DataFrame:
    """Those for which both sides have values in the column, and none in common."""
    new, old = (lines.select(KEY, column).drop_nulls() for lines in (new, old))
    if new.schema[column] == pl.String:
        new, old = (lines.with_columns(c(column).str.to_lowercase()) for lines in (new, old))
    return _sharing_nothing(_among(new, old), old, column).select(KEY)


def _repriced(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    return _not_among(_among(new, old, "product_id"), old, "product_id", "unit_price")


def _lacking_line_ids(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """It may be an extract of changed lines, or the rest of an order.

    Where the ids only number each file's rows, the same products come under other ids.
    """
    new, old = new.drop_nulls("line_id"), old.drop_nulls("line_id")
    lacking = _not_among(_among(old, new), new, "line_id")
    further = _not_among(new, old, "line_id")
    goods = ["product_id", "_nth"]
    nth = c(LINE).rank("ordinal").over(KEY, "product_id").alias("_nth")
    lost = _not_among(lacking.with_columns(nth), further.with_columns(nth), *goods)
    # With no line id in common, even the same product may be a further line.
    apart = _sharing_nothing(_among(new, old), old, "line_id")
    return pl.concat(
        [lost.select(KEY), _not_among(apart, _among(apart, old, Keyed.CONTENT)).select(KEY)]
    )


def _shorter(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    counts = new.group_by(KEY).len("new").join(old.group_by(KEY).len("old"), on=KEY)
    return counts.filter(c("new") < c("old")).select(KEY)


def _only_lacking_lines(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """It may be an export that was filtered, say by product."""
    shorter = _shorter(new, old)
    new, old = _numbered(_among(new, shorter)), _numbered(_among(old, shorter))
    return _not_among(shorter, _not_among(new, old, Keyed.CONTENT, "_occurrence"))


def _taking_back_a_refund(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """Or a cancellation. It may be an export from before that."""

    def summed(lines: pl.DataFrame) -> pl.DataFrame:
        is_void = c("is_voided") | (c("refund_given") >= c("amount"))
        back = pl.when("is_voided").then(c("amount").abs()).otherwise("refund_given")
        return lines.group_by(KEY).agg(is_void=is_void.any(), back=back.sum())

    both = summed(new).join(summed(old), on=KEY, suffix="_old")
    was_more = c("is_void_old") | (c("back") < c("back_old"))
    return both.filter(~c("is_void"), was_more)


def _undated(versions: pl.DataFrame) -> pl.DataFrame:
    """Those of which nothing shows that they are newer than the one that stands."""
    return versions.filter(c("updated_at").is_null() | c(Version.NEWEST).is_null())
