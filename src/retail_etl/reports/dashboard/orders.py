"""The orders behind a figure."""

import polars as pl

from retail_etl.model.errors import UsageError
from retail_etl.model.tables import CUSTOMERS, FILES, LOCATIONS, PRODUCTS, UNKNOWN
from retail_etl.reports.dashboard import cubes
from retail_etl.reports.dashboard.model import Orders, Selection
from retail_etl.reports.month_end.conversion import code_of
from retail_etl.reports.month_end.lines import measures
from retail_etl.reports.month_end.rounding import to_minor_units
from retail_etl.reports.month_end.spans import span_of
from retail_etl.storage.snapshot import Snapshot

_OF_THE_LINE = ("product_id", "status", "source")
_DESCRIBED_IN = {"category": PRODUCTS, "segment": CUSTOMERS} | dict.fromkeys(
    cubes.PLACES, LOCATIONS
)

c = pl.col


def behind(state: Snapshot, chosen: Selection, offset: int, limit: int) -> Orders:
    """The largest come first, gain or loss."""
    into = chosen.into and code_of(chosen.into)
    orders = (
        _lines(state, chosen, into)
        .group_by("source", "order_id")
        .agg(
            c("day").min(),
            c("sale").any(),
            c("file_id", "source_line").sort_by("file_id", "source_line").first(),
            lines=pl.len(),
            **{name: measures()[name] for name in ("returns", "revenue")},
        )
    )
    counts = {"revenue": pl.lit(True), "orders": c("sale"), "returns": c("returns") != 0}
    found = orders.collect()
    sums = found.select(pl.selectors.decimal().sum())
    found = found.filter(counts[chosen.figure])
    size = c("returns" if chosen.figure == "returns" else "revenue").abs()
    shown = found.sort(-size, "source", "order_id").slice(offset, limit)
    files = state.scan(FILES).select("file_id", file="name").collect()
    shown = shown.join(files, on="file_id", maintain_order="left").rename({"source_line": "line"})
    if chosen.currency == into:
        sums, shown = to_minor_units(sums, into), to_minor_units(shown, into)
    return Orders(count=found.height, rows=shown.to_dicts(), **sums.row(0, named=True))


def _lines(state: Snapshot, chosen: Selection, into: str | None) -> pl.LazyFrame:
    lines = cubes.order_lines(state, into).filter(
        c("day").is_between(*span_of(chosen.period)),
        c("currency").fill_null("") == chosen.currency,
    )
    if chosen.source:
        lines = lines.filter(source=chosen.source)
    if chosen.by is None:
        return lines
    is_named = c(chosen.by).fill_null(UNKNOWN) == chosen.name
    if chosen.by in _OF_THE_LINE:
        return lines.filter(is_named)
    if table := _DESCRIBED_IN.get(chosen.by):
        return lines.join(state.scan(table).filter(is_named), on=table.key[0], how="semi")
    raise UsageError(f"`by` is one of {', '.join([*_OF_THE_LINE, *_DESCRIBED_IN])}.")
