"""The dashboard: one offline HTML file that shows the sales, and how far to trust them."""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from retail_etl.model.columns import is_unknown
from retail_etl.reports.dashboard import cubes
from retail_etl.reports.dashboard.figures import Figures, Wishes, compute
from retail_etl.reports.dashboard.model import Amount, Quality, Summary
from retail_etl.reports.dashboard.periods import is_free
from retail_etl.reports.dashboard.quality import assess
from retail_etl.reports.query import in_this_format
from retail_etl.storage import pages, record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store

KEY = "dashboard/index.html"
_USUAL = Wishes()

c = pl.col


@dataclass(frozen=True)
class Edition:
    """The dashboard of one state of the warehouse."""

    state: Snapshot
    wishes: Wishes
    figures: Figures
    quality: Quality
    html: str


def build(state: Snapshot, wishes: Wishes = _USUAL) -> Edition:
    from retail_etl.reports.dashboard import page  # imports Jinja, which only a page needs

    today = dt.datetime.now(dt.UTC).date()
    with in_this_format(state) as current:
        lines = cubes.order_lines(current, wishes.into)
        days = cubes.daily(lines)
        figures = compute(current, lines, days, today, wishes)
        # The ledger knows only the files' own currencies.
        own_days = cubes.daily(cubes.order_lines(current)) if wishes.into else days
        quality = assess(current, own_days, today)
        html = page.render(current, figures, quality, wishes, state.record.run_id)
    return Edition(state, wishes, figures, quality, html)


def write(store: Store, edition: Edition) -> str:
    """Write the page and return its address. If a newer run has come, write that one's, so that no older page stays."""
    key = _key(edition.wishes)

    def is_wanted() -> bool:
        is_newest = record.newest(store).version == edition.state.record.version
        return is_newest or bool(edition.wishes.as_of)

    while True:
        if is_wanted():
            pages.write(store, key, edition.html)
            if is_wanted():
                return store.address(key)
        edition = build(Snapshot.newest(store), edition.wishes)


def _key(wishes: Wishes) -> str:
    """The page that is served and mailed is always of today, in the sales' own currencies, and without names."""
    if wishes.names:
        return "dashboard/with-names.html"
    is_unusual = wishes.as_of or wishes.into or is_free(wishes.period)
    return "dashboard/chosen.html" if is_unusual else KEY


def write_dashboard(store: Store) -> str:
    """Write the newest state's page, and return its address."""
    return write(store, build(Snapshot.newest(store)))


def summary(state: Snapshot) -> Summary:
    """Revenue by currency, and the orders, customers and products of all time."""
    with in_this_format(state) as current:
        lines = cubes.order_lines(current)
        sales = lines.filter("sale")
        revenue = (
            lines.group_by("currency")
            .agg(amount=c("revenue").sum())
            .sort("currency", nulls_last=True)
        )
        counted = [
            sales.select("source", "order_id"),
            sales.join(cubes.people(current), on="customer_id").select("customer").drop_nulls(),
            sales.select("product_id").filter(~is_unknown("product_id")),
        ]
        orders, customers, products = (
            keys.unique().select(pl.len()).collect().item() for keys in counted
        )
        amounts = [Amount(**row) for row in revenue.collect().to_dicts()]
    return Summary(revenue=amounts, orders=orders, customers=customers, products=products)
