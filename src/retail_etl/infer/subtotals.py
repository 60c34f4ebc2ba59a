"""A report's rows that sum up a group without saying so, above it or below."""

import polars as pl

from retail_etl.infer.finding import Finding
from retail_etl.infer.values import Values

c = pl.col


def marked_by(finding: Finding) -> Values | None:
    """The column that is blank on just such rows, as a product is on the row of its warehouse."""
    total = next(iter(finding.totals), None) or finding.of("amount")
    if not total or not finding.sample.rows:
        return None
    rows = finding.sample.rows
    sparse = (one for one in finding.sample.values() if 2 <= one.raw.null_count() <= rows / 2)
    return next((one for one in sparse if _sums_groups(one, total)), None)


def _sums_groups(mark: Values, total: Values) -> bool:
    """Only the last may fail: it is the grand total, or its group goes on beyond the sample."""
    rows = pl.DataFrame({"is_marked": mark.raw.is_null(), "value": total.numbers.fill_null(0)})
    groups = (
        rows.group_by(c("is_marked").cum_sum().alias("group"), maintain_order=True)
        .agg(
            own=c("value").filter("is_marked").first(),
            below=c("value").filter(~c("is_marked")).sum(),
            lines=(~c("is_marked")).sum(),
        )
        .with_columns(above=c("below").shift(1), lines_above=c("lines").shift(1))
        .drop_nulls("own")
    )
    for side, lines in (("below", "lines"), ("above", "lines_above")):
        is_the_sum = (c("own") != 0) & ((c("own") - c(side)).abs() < 0.011)
        holds = groups.select(is_the_sum.fill_null(False)).to_series()
        # The sum of one line proves nothing: two sales are often equal.
        if holds.head(-1).all() and (holds & (groups[lines] > 1)).sum() >= 2:
            return True
    return False
