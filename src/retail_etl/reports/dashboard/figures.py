"""Every figure of every view, computed once for both the page and `dashboard --json`.

A view is a scope (a currency, in all sources or one) in a period. The page only looks figures up.
"""

import datetime as dt
from dataclasses import dataclass, field

import polars as pl

from retail_etl.model.tables import CUSTOMERS, PRODUCTS, UNKNOWN
from retail_etl.reports.dashboard import cubes
from retail_etl.reports.dashboard.cubes import Cubes
from retail_etl.reports.dashboard.periods import Period, offered
from retail_etl.storage.snapshot import Snapshot

VIEW = ["scope", "period"]
BEFORE = "before "  # with a period's key, the key of the period before it
_TOP_CUSTOMERS = 25
_GRAINS = {"day": "1d", "week": "1w", "month": "1mo"}

c = pl.col


@dataclass(frozen=True)
class Figures:
    scopes: pl.DataFrame
    periods: list[Period] = field(default_factory=list)
    place: str | None = None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


def compute(
    state: Snapshot, lines: pl.LazyFrame, days: pl.DataFrame, today: dt.date, *, names: bool
) -> Figures:
    scopes = cubes.scopes_of(days)
    if days.is_empty():
        return Figures(scopes)
    periods = offered(days["day"].unique().to_list(), today)
    spans = {p.key: p.span for p in periods} | {
        BEFORE + p.key: p.before for p in periods if p.before
    }
    cuts = sorted({day for start, end in spans.values() for day in (start, end + dt.timedelta(1))})
    found = cubes.reduce(state, lines, days, scopes, cuts)
    calendar = (
        pl.DataFrame(
            [(key, *span) for key, span in spans.items()], ["period", "start", "end"], orient="row"
        )
        .with_columns(is_offered=~c("period").str.starts_with(BEFORE))
        .select(
            c("period").cast(pl.Enum(list(spans))),
            "start",
            "is_offered",
            day=pl.date_ranges("start", "end"),
        )
        .explode("day")
        .lazy()
    )
    shown = calendar.filter("is_offered")
    products = _products(state, found, shown).lazy()
    tables = {
        "totals": _totals(found, calendar),
        "trend": _trend(found, calendar),
        "products": products,
        "categories": products.group_by(*VIEW, name="category").agg(c("revenue", "units").sum()),
        "segments": _segments(found, shown),
        "statuses": _statuses(found, shown),
        "places": _within(found.places, shown)
        .group_by(*VIEW, name="place")
        .agg(c("revenue").sum()),
        "place_months": _within(found.places, shown)
        .group_by(*VIEW, month=c("day").dt.month_start(), name="place")
        .agg(c("revenue").sum()),
        "cohorts": _cohorts(found),
    }
    if names:
        tables["top_customers"] = _top_customers(state, found, shown)
    return Figures(
        scopes,
        periods,
        found.place,
        dict(zip(tables, pl.collect_all(tables.values()), strict=True)),
    )


def _within(cube: pl.DataFrame | pl.LazyFrame, calendar: pl.LazyFrame) -> pl.LazyFrame:
    return cube.lazy().join(calendar, on="day")


def _count(where: pl.Expr) -> pl.Expr:
    return (c("visits") * where.fill_null(False)).sum()


def _distinct(previous: str = "previous") -> pl.Expr:
    return _count(c(previous).is_null() | (c(previous) < c("start")))


def _totals(found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    def total(money: pl.Expr, where: pl.Expr) -> pl.Expr:
        return pl.when(where).then(money).sum()

    sale = c("sale")
    money = (
        _within(found.money, calendar)
        .group_by(VIEW)
        .agg(
            c("revenue").sum(),
            gross=total(c("amount") + c("discount"), sale),
            discounts=total(c("discount"), sale),
            returns=total(c("amount") - c("revenue"), sale) - total(c("revenue"), c("is_return")),
            cancelled=total(c("amount"), c("is_voided") & ~c("is_return")),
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
    return money.with_columns(pl.selectors.integer().fill_null(0)).with_columns(
        average_order_value=per_order.round(2, "half_away_from_zero"),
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


def _products(state: Snapshot, found: Cubes, calendar: pl.LazyFrame) -> pl.DataFrame:
    labels = state.scan(PRODUCTS).select(
        "product_id",
        id="product_id",
        name=pl.coalesce("product_name", "product_id"),
        category=c("category").fill_null(UNKNOWN),
    )
    sums = (
        _within(found.products, calendar)
        .group_by(*VIEW, "product_id")
        .agg(c("units", "revenue").sum())
    )
    return sums.join(labels, on="product_id").drop("product_id").collect()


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


def _top_customers(state: Snapshot, found: Cubes, calendar: pl.LazyFrame) -> pl.LazyFrame:
    spent = _within(found.spending, calendar).group_by(*VIEW, "customer").agg(c("revenue").sum())
    best = (
        spent.sort("revenue", "customer", descending=[True, False])
        .group_by(VIEW)
        .head(_TOP_CUSTOMERS)
    )
    named = best.join(state.scan(CUSTOMERS).with_row_index("customer"), on="customer")
    return named.select(*VIEW, "revenue", name=pl.coalesce("customer_name", "customer_id"))
