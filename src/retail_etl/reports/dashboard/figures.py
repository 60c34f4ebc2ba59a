"""Every figure of every view, computed once for both the page and `dashboard --json`.

A view is a scope (a currency, in all sources or one) in a period. The page only looks figures up.
"""

import datetime as dt
from dataclasses import dataclass, field

import polars as pl

from retail_etl.model.tables import PRODUCTS, UNKNOWN
from retail_etl.reports.dashboard import cubes
from retail_etl.reports.dashboard.cubes import Cubes
from retail_etl.reports.dashboard.periods import Period, Reach, offered
from retail_etl.reports.month_end import views as month_end
from retail_etl.reports.month_end.lines import measures
from retail_etl.reports.month_end.rounding import rounded
from retail_etl.reports.month_end.spans import Span
from retail_etl.storage.snapshot import Snapshot

VIEW = ["scope", "period"]
# With a period's key: the key of the period before it, and of the part that is held against that.
BEFORE, COMPARED = "before ", "compared "
MARGIN = ("cost", "margin", "revenue_without_cost")
_TOP_CUSTOMERS = 25
_GRAINS = {"day": "1d", "week": "1w", "month": "1mo"}

c = pl.col


@dataclass(frozen=True)
class Figures:
    """The dictionaries of `reaches`, `periods` and `places` go by scope. No money is rounded yet."""

    scopes: pl.DataFrame
    into: str | None = None
    reaches: dict[int, Reach] = field(default_factory=dict)
    periods: dict[int, list[Period]] = field(default_factory=dict)
    places: dict[int, str] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def choices(self) -> dict[str, str]:
        """The periods' keys and labels, which all scopes share."""
        return {period.key: period.label for period in self.periods.get(0, [])}


@dataclass(frozen=True)
class Wishes:
    """How a page differs from the one that a load writes."""

    names: bool = False  # of the top customers
    into: str | None = None
    period: str = "all"  # to hold beside the usual ones
    as_of: str | None = None
    links_reports: bool = False  # the runs' reports will lie beside it


def compute(
    state: Snapshot, lines: pl.LazyFrame, days: pl.DataFrame, today: dt.date, wishes: Wishes
) -> Figures:
    scopes = cubes.scopes_of(days, wishes.into)
    if days.is_empty():
        return Figures(scopes, wishes.into)
    reaches = _reaches(days, scopes, today)
    months = days["day"].dt.month_start().unique().to_list()
    periods = {scope: offered(reach, months, wishes.period) for scope, reach in reaches.items()}
    spans = _spans(periods)
    cuts = pl.concat([spans["start"], spans["end"].dt.offset_by("1d")]).unique().sort()
    found = cubes.reduce(state, lines, days, scopes, cuts.to_list())
    calendar = spans.select(*VIEW, "start", "is_offered", day=pl.date_ranges("start", "end"))
    every_day = calendar.explode("day").lazy()
    shown = every_day.filter("is_offered")
    products = _products(state, found, shown)
    money, places = _within(found.money, shown), _within(found.places, shown)
    month = c("day").dt.month_start()
    tables = {
        "totals": _totals(found, every_day, scopes),
        "trend": _trend(found, every_day),
        "products": products,
        "categories": _categories(products),
        "segments": _segments(found, shown),
        "statuses": _statuses(found, shown),
        "sources": money.group_by(*VIEW, name="source").agg(c("revenue").sum()),
        "places": places.group_by(*VIEW, name="place").agg(c("revenue").sum()),
        "place_months": places.group_by(*VIEW, month=month, name="place").agg(c("revenue").sum()),
        "taxes": money.group_by(*VIEW, month=month).agg(_measures("revenue", "tax", "shipping")),
        "cohorts": _cohorts(found),
        "customer_groups": _customer_groups(state, found),
        "visits": _monthly_visits(found),
    }
    if wishes.names:
        tables["top_customers"] = _top_customers(state, found, shown)
    collected = dict(zip(tables, pl.collect_all(tables.values()), strict=True))
    return Figures(scopes, wishes.into, reaches, periods, found.place_kinds, collected)


def _reaches(days: pl.DataFrame, scopes: pl.DataFrame, today: dt.date) -> dict[int, Reach]:
    members = scopes.select("scope", "currency", source="sources").explode("source")
    seen = (
        days.join(members, on=cubes.BOOK, nulls_equal=True)
        .group_by("scope")
        .agg(c("day").unique(), sales=c("day").filter("sale").unique())
    )
    return {scope: Reach.of(every, sales, today) for scope, every, sales in seen.rows()}


def _spans(periods: dict[int, list[Period]]) -> pl.DataFrame:
    """Every span of days whose totals are needed, under its key."""
    rows: list[tuple[int, str, dt.date, dt.date, bool]] = []
    for scope, own in periods.items():
        for period in own:
            aside: dict[str, Span | None] = {BEFORE: period.before}
            if period.compared != period.span:
                aside[COMPARED] = period.compared
            rows.append((scope, period.key, *period.span, True))
            rows += [(scope, key + period.key, *span, False) for key, span in aside.items() if span]
    spans = pl.DataFrame(rows, [*VIEW, "start", "end", "is_offered"], orient="row")
    keys = pl.Enum(spans["period"].unique().sort())
    return spans.cast({"scope": pl.UInt32, "period": keys})


def _within(cube: pl.DataFrame | pl.LazyFrame, calendar: pl.LazyFrame) -> pl.LazyFrame:
    return cube.lazy().join(calendar, on=["scope", "day"])


def _measures(*names: str) -> list[pl.Expr]:
    return [measures()[name].alias(name) for name in names]


def _count(where: pl.Expr) -> pl.Expr:
    return (c("visits") * where.fill_null(False)).sum()


def _distinct(previous: str = "previous") -> pl.Expr:
    return _count(c(previous).is_null() | (c(previous) < c("start")))


def _totals(found: Cubes, calendar: pl.LazyFrame, scopes: pl.DataFrame) -> pl.LazyFrame:
    is_cancelled = c("is_voided") & ~c("is_return")
    money = (
        _within(found.money, calendar)
        .group_by(VIEW)
        .agg(
            *_measures("revenue", "gross", "discounts", "returns", "tax", "shipping", *MARGIN),
            cancelled=pl.when(is_cancelled).then("amount").sum(),
        )
    )
    orders = _within(found.orders.filter("sale"), calendar).group_by(VIEW).agg(orders=_distinct())
    is_new = c("first") >= c("start")
    customers = (
        _within(found.customers, calendar)
        .group_by(VIEW)
        .agg(
            customers=_distinct(),
            returning_customers=_count(~is_new & (c("previous") < c("start"))),
            new_customers=_count(c("previous").is_null()),
            new_customers_back=_count(is_new & c("second")),
        )
    )
    for counts in (orders, customers):
        money = money.join(counts, on=VIEW, how="left")
    per_order = (c("gross") - c("discounts")) / pl.when(c("orders") > 0).then("orders")
    averages = (
        pl.when(scope=scope).then(rounded(per_order, currency))
        for scope, currency in scopes.select("scope", "currency").rows()
    )
    return money.with_columns(pl.selectors.integer().fill_null(0)).with_columns(
        average_order_value=pl.coalesce(averages),
        returning_customer_rate=(c("returning_customers") / c("customers")).fill_nan(None).round(4),
    )


def _trend(found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    """A week or month that begins before the period is cut short, and goes by the period's first day."""
    buckets = pl.concat(
        calendar.with_columns(
            start=pl.max_horizontal("start", c("day").dt.truncate(every)), grain=pl.lit(grain)
        )
        for grain, every in _GRAINS.items()
    )
    days = pl.concat(
        [found.money.select("scope", "day", "revenue"), found.orders.filter("sale")], how="diagonal"
    )
    return (
        _within(days, buckets)
        .group_by(*VIEW, "grain", "start")
        .agg(c("revenue").sum(), orders=_distinct())
    )


def _products(state: Snapshot, found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    labels = state.scan(PRODUCTS).select(
        "product_id",
        id="product_id",
        name=pl.coalesce("product_name", "product_id"),
        category=c("category").fill_null(UNKNOWN),
    )
    sums = (c("units").sum(), *_measures("revenue", *MARGIN))
    sold = _within(found.products, calendar).group_by(*VIEW, "product_id").agg(sums)
    labelled = sold.join(labels, on="product_id")
    return (
        labelled.select(*VIEW, "id", "name", "category", "units", "revenue", *MARGIN)
        .collect()
        .lazy()
    )


def _categories(products: pl.LazyFrame) -> pl.LazyFrame:
    where_known = (pl.when(c(name).count() > 0).then(c(name).sum()) for name in MARGIN)
    return products.group_by(*VIEW, name="category").agg(c("units", "revenue").sum(), *where_known)


def _segments(found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    rows = _within(pl.concat([found.segments, found.customers], how="diagonal"), calendar)
    return rows.group_by(*VIEW, name="segment").agg(c("revenue").sum(), customers=_distinct())


def _statuses(found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    rows = _within(pl.concat([found.money, found.orders], how="diagonal"), calendar)
    return rows.group_by(*VIEW, name="status").agg(
        c("amount", "revenue").sum(), orders=_distinct("previous_in_status")
    )


def _cohorts(found: Cubes) -> pl.LazyFrame:
    """Not cut by period: a cohort is followed up to the newest order."""
    visits = found.customers.lazy().with_columns(start=c("day").dt.month_start())
    return visits.group_by("scope", cohort=c("first").dt.month_start(), month="start").agg(
        customers=_distinct()
    )


def _customer_groups(state: Snapshot, found: Cubes) -> pl.LazyFrame:
    """Not cut by period: a customer's group is that of today, as in the `customers` view."""
    sale_day = pl.when("sale").then("day")
    group = month_end.group(month_end.newest_sale(state))

    def grouped(baskets: pl.LazyFrame) -> pl.DataFrame:
        customers = (
            baskets.filter("of_goods")
            .with_columns(orders=c("sale") & c("opens"), first_order=sale_day, last_order=sale_day)
            .group_by("scope", "customer")
            .agg(c("revenue", "orders").sum(), c("first_order").min(), c("last_order").max())
        )
        named = customers.sql(f"SELECT scope, revenue, {group} AS name FROM self")
        return named.group_by("scope", "name").agg(c("revenue").sum(), customers=pl.len()).collect()

    return pl.concat(map(grouped, found.spending)).lazy().group_by("scope", "name").sum()


def _monthly_visits(found: Cubes) -> pl.LazyFrame:
    """What the page needs for the distinct counts of any run of months.

    A visit counts if the month `since` lies before the run. One that brings a customer's `second` order has the
    month of their first there, and counts if that lies within the run.
    """

    def visits(what: str, cube: pl.DataFrame, since: str, name: pl.Expr) -> pl.LazyFrame:
        months = c("day").dt.month_start().alias("month"), c(since).dt.month_start().alias("since")
        counts = cube.lazy().group_by("scope", *months, name=name).agg(c("visits").sum())
        return counts.with_columns(what=pl.lit(what))

    nameless = pl.lit("")
    distinct = pl.concat(
        [
            visits("orders", found.orders.filter("sale"), "previous", nameless),
            visits("statuses", found.orders, "previous_in_status", c("status")),
            visits("segments", found.customers, "previous", c("segment")),
        ]
    )
    second = visits("second", found.customers.filter("second"), "first", nameless)
    return pl.concat([distinct.filter(c("since").ne_missing(c("month"))), second])


def _top_customers(state: Snapshot, found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    spent = (
        _within(pl.concat(found.spending), calendar)
        .group_by(*VIEW, "customer")
        .agg(c("revenue").sum())
    )
    best = (
        spent.sort("revenue", "customer", descending=[True, False])
        .group_by(VIEW)
        .head(_TOP_CUSTOMERS)
    )
    named = best.join(cubes.people(state), left_on="customer", right_on="row")
    return named.select(*VIEW, "revenue", name=pl.coalesce("customer_name", "customer_id"))
