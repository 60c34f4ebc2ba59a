"""Hold a load against its source's earlier ones, so that prices in cents or half an export get noticed."""

from collections.abc import Iterator

import polars as pl

from retail_etl.model.results import FileReport

_EARLIER_LOADS = 20
_ENOUGH_ROWS = 20

c = pl.col


def compare(report: FileReport, files: pl.DataFrame) -> Iterator[str]:
    """Warnings for one reading. `files` is the ledger; medians keep one odd load from setting the norm."""
    earlier = files.filter(
        "in_force", c("replay_of").is_null(), c("file_id") != report.file_id, source=report.source
    )
    if earlier.is_empty() or not report.first_day or not report.last_day:
        return
    days = (c("last_day") - c("first_day")).dt.total_days() + 1
    usual = (
        earlier.tail(_EARLIER_LOADS)
        .select(
            rows=c("rows_read").median(),
            rows_a_day=(c("rows_read") / days).median(),
            rejected=(c("rows_rejected") / c("rows_read")).median(),
            value=(c("amount_accepted").cast(pl.Float64) / c("rows_accepted")).median(),
            gap=(c("first_day") - c("last_day").cum_max().shift(1))
            .dt.total_days()
            .median()
            .fill_null(1),
        )
        .row(0, named=True)
    )
    rows, name = report.rows, report.label
    size, density = (
        rows.read / usual["rows"],
        rows.read / ((report.last_day - report.first_day).days + 1) / usual["rows_a_day"],
    )
    # A day after a year is smaller, and a year after a day larger, without being odd: the rows a day must differ too.
    if max(rows.read, usual["rows"]) >= _ENOUGH_ROWS and (
        max(size, density) < 0.6 or min(size, density) > 3
    ):
        advice = "Is it the whole export?" if size < 1 else "Is it the right export?"
        yield f"{name} has {rows.read:,} rows, where earlier loads had about {usual['rows']:,.0f}. {advice}"
    if rows.read >= _ENOUGH_ROWS and rows.rejected / rows.read > max(0.05, 3 * usual["rejected"]):
        yield f"{name} has {rows.rejected / rows.read:.0%} bad rows, where earlier loads had {usual['rejected']:.0%}."
    if len(report.money) == 1 and usual["value"] and usual["value"] > 0:
        value, factor = (
            float(report.money[0].accepted) / rows.accepted,
            4 if rows.accepted >= _ENOUGH_ROWS else 20,
        )
        if value > 0 and not 1 / factor < value / usual["value"] < factor:
            yield (
                f"{name} has an average line of {value:,.2f}, where earlier loads had {usual['value']:,.2f}. "
                "Are its prices in cents, or in another currency?"
            )
    others = sorted(set(earlier["currency_sign"].drop_nulls()) - {report.currency_sign})
    if others and report.currency_sign in [one.currency for one in report.money if one.currency]:
        yield f"{name} is in {report.currency_sign}, and earlier loads in {others[0]}. Name each with --currency."
    latest = earlier.select(c("last_day").max()).item()
    if (gap := (report.first_day - latest).days) > max(4, 3 * usual["gap"]):
        yield f"{name} starts after {gap - 1:,} days without orders, since {latest}. Is an export missing?"
