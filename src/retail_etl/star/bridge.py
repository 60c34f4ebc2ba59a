"""From a file's own total to its revenue, step by step."""

from collections.abc import Iterator
from decimal import Decimal

import polars as pl

from retail_etl.checks.sums import sums_by
from retail_etl.model.columns import Checked, Folded
from retail_etl.model.tables import EXCLUDED

Step = tuple[int, str | None, str, Decimal]  # a file, a currency, a field of `Bridge`, an amount

c = pl.col


def _sums(rows: pl.DataFrame, **steps: pl.Expr) -> Iterator[Step]:
    if rows.is_empty():
        return
    # Values that are worked out beforehand are summed by group several times as fast.
    values = rows.lazy().select("file_id", "currency", **steps).collect()
    for file_id, currency, *amounts in sums_by(
        values, ["file_id", "currency"], c(*steps).sum()
    ).rows():
        for name, amount in zip(steps, amounts, strict=True):
            yield file_id, currency, name, Decimal(amount or 0)


def _charged(rows: pl.DataFrame) -> pl.Expr:
    present = (name for name in ("tax_charged", "shipping_charged") if rows[name].count())
    return sum((c(name).fill_null(0) for name in present), c("amount").fill_null(0))


def of_rows(rows: pl.DataFrame, is_rejected: pl.Series) -> Iterator[Step]:
    """The total of some checked rows, and the steps that are in no line."""
    beside = {
        "tips": Checked.TIP,
        "fees": Checked.CHARGES,
        "gift_cards": Checked.GIFT_CARDS,
        "other": Checked.UNEXPLAINED,
    }
    steps = {step: c(name).fill_null(0) for step, name in beside.items() if rows[name].count()}
    yield from _sums(rows, total=sum(steps.values(), _charged(rows)), **steps)
    money = rows.select("file_id", "currency", "amount", "tax_charged", "shipping_charged")
    yield from _sums(money.filter(is_rejected), quarantined=_charged(rows))


def of_lines(lines: pl.DataFrame) -> Iterator[Step]:
    """The other steps, from the same rows' lines once they are valued."""
    if lines.is_empty():
        return
    is_outdated = c(Folded.IS_OUTDATED) if Folded.IS_OUTDATED in lines.columns else pl.lit(False)
    is_plain = (
        (c("kind") == "product") & ~c("is_voided") & c("refund_given").is_null() & ~is_outdated
    )
    final = {name: c(name) for name in ("revenue", "tax", "shipping") if lines[name].count()}
    if lines.select(is_plain.all()).item():
        yield from _sums(lines, **final)
        return
    is_other = (c("kind") == "other") & ~is_outdated
    is_void = c("is_voided") & ~is_other & ~is_outdated
    is_excluded = c("status").eq_missing(EXCLUDED)
    counts = ~(is_outdated | is_other | is_void)
    kinds = {"gift_cards": "gift_card", "tips": "tip", "fees": "fee"}
    # What is not accounted for by what the line still counts for was paid back.
    kept = pl.when(c("kind").is_in(list(kinds.values()))).then("amount").otherwise("revenue")
    back = _charged(lines) - kept - c("tax").fill_null(0) - c("shipping").fill_null(0)
    yield from _sums(
        lines,
        older_versions=pl.when(is_outdated).then(_charged(lines)),
        not_sales=pl.when(is_other).then(_charged(lines)),
        excluded=pl.when(is_void, is_excluded).then(_charged(lines)),
        void=pl.when(is_void, ~is_excluded).then(_charged(lines)),
        refunds=pl.when(counts).then(back),
        **{name: pl.when(counts).then(one) for name, one in final.items()},
        **{step: pl.when(counts, c("kind") == kind).then("amount") for step, kind in kinds.items()},
    )
