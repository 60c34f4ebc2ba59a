"""The dashboard: one offline HTML file that shows the sales, and how far to trust them."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from retail_etl.execution.commit import as_if_migrated
from retail_etl.execution.job import start_job
from retail_etl.model.columns import is_unknown
from retail_etl.model.errors import StorageError
from retail_etl.reports.dashboard import cubes
from retail_etl.reports.dashboard.figures import Figures, compute
from retail_etl.reports.dashboard.model import Amount, Quality, Summary
from retail_etl.reports.dashboard.quality import assess
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store

KEY = "dashboard/index.html"
_KEY_WITH_NAMES = (
    "dashboard/with-names.html"  # so that the page which is served and mailed never has any
)

c = pl.col


@dataclass(frozen=True)
class Edition:
    """The dashboard of one state of the warehouse."""

    state: Snapshot
    names: bool
    figures: Figures
    quality: Quality
    html: str


def build(state: Snapshot, *, names: bool = False) -> Edition:
    from retail_etl.reports.dashboard import page  # imports Jinja, which only a page needs

    today = dt.datetime.now(dt.UTC).date()
    with _reading(state) as current:
        lines = cubes.order_lines(current)
        days = cubes.daily(lines)
        figures = compute(current, lines, days, today, names=names)
        quality = assess(current, days, today)
        html = page.render(figures, quality, state.record.run_id)
    return Edition(state, names, figures, quality, html)


def write(store: Store, edition: Edition) -> str:
    """Write the page and return its address. If a newer run has come, write that one's, so that no older page stays."""
    key = _KEY_WITH_NAMES if edition.names else KEY

    def is_newest() -> bool:
        return record.newest(store).version == edition.state.record.version

    while True:
        if is_newest():
            store.put(key, edition.html.encode())
            if is_newest():
                return store.address(key)
        edition = build(Snapshot.newest(store), names=edition.names)


def write_dashboard(store: Store) -> str:
    """Write the newest state's page, and return its address."""
    return write(store, build(Snapshot.newest(store)))


def summary(state: Snapshot) -> Summary:
    """Revenue by currency, and the orders, customers and products of all time."""
    with _reading(state) as current:
        lines = cubes.order_lines(current)
        sales = lines.filter("sale")
        revenue = (
            lines.group_by("currency")
            .agg(amount=c("revenue").sum())
            .sort("currency", nulls_last=True)
        )
        counted = [sales.select("source", "order_id")]
        counted += [
            sales.select(key).filter(~is_unknown(key)) for key in ("customer_id", "product_id")
        ]
        orders, customers, products = (
            keys.unique().select(pl.len()).collect().item() for keys in counted
        )
        amounts = [Amount(**row) for row in revenue.collect().to_dicts()]
    return Summary(revenue=amounts, orders=orders, customers=customers, products=products)


@contextmanager
def _reading(state: Snapshot) -> Iterator[Snapshot]:
    """The state in this release's format, whose columns the figures rest on."""
    try:
        if state.record.format == record.FORMAT:
            yield state
        else:
            with start_job(state.store) as job:
                yield as_if_migrated(job, state)
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = str(error).split("\n")[0]
        raise StorageError(
            f"A file cannot be read: {cause}. Try again, or run `retail-etl verify`."
        ) from error
