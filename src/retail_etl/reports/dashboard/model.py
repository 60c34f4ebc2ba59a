"""The dashboard's figures as typed results."""

import datetime as dt
from decimal import Decimal

from retail_etl.model.results import Money, ReasonCount, Result

_ZERO = Decimal(0)


class Amount(Result):
    currency: str | None
    amount: Money


class Summary(Result):
    """The whole warehouse in four figures. Revenue has one entry for each currency."""

    revenue: list[Amount]
    orders: int
    customers: int
    products: int


class Totals(Result):
    """revenue = gross - discounts - returns. `cancelled` is in none of them."""

    start: dt.date
    end: dt.date
    revenue: Money = _ZERO
    gross: Money = _ZERO
    discounts: Money = _ZERO
    returns: Money = _ZERO
    cancelled: Money = _ZERO
    orders: int = 0
    average_order_value: Money | None = None
    customers: int = 0
    returning_customers: int = 0
    returning_customer_rate: float | None = None
    new_customers: int = 0
    new_customers_back: int = 0


class Share(Result):
    name: str
    revenue: Money


class Category(Share):
    units: Money


class Product(Category):
    id: str
    category: str


class Segment(Share):
    customers: int


class Status(Share):
    orders: int
    amount: Money


class PlaceMonth(Share):
    month: dt.date


class Point(Result):
    start: dt.date
    revenue: Money
    orders: int


class CohortMonth(Result):
    """Of the customers whose first order was in the month `cohort`, those who ordered in `month`."""

    cohort: dt.date
    month: dt.date
    customers: int


class View(Totals):
    """One currency in one period. A list is empty where the exports had no such column."""

    currency: str | None
    before: Totals | None
    trend: dict[str, list[Point]]
    products: list[Product]
    categories: list[Category]
    segments: list[Segment]
    statuses: list[Status]
    places: list[Share]
    place_months: list[PlaceMonth]
    cohorts: list[CohortMonth]
    top_customers: list[Share]


class Account(Result):
    """Where the money of the files in force went, in one currency."""

    currency: str | None
    amounts: dict[str, Money]
    revenue: Money  # what was counted, less cancelled and refunded sales


class Quarantine(Amount):
    rows: int
    unreadable: int


class RecentRun(Result):
    run_id: str
    started_at: dt.datetime
    command: str
    status: str
    files: list[str]
    rows_accepted: int
    rows_rejected: int
    warnings: str | None


class Quality(Result):
    """Of the whole warehouse, whatever the filters.

    In `rows` and `money`, `reconciled` means that read - set_aside + fixed - replaced - repeated = counted.
    """

    reconciled: bool
    rows: dict[str, int]
    money: list[Account]
    quarantine: list[Quarantine]
    reasons: list[ReasonCount]
    runs: list[RecentRun]
    newest_order: dt.date | None
    future_lines: int
    loaded_at: dt.datetime | None


class Dashboard(Result):
    """`views` has one entry for each currency. `place` says what their `places` are, such as `region`."""

    address: str
    run_id: str
    period: str
    source: str | None
    periods: list[str]
    sources: list[str]
    place: str | None
    views: list[View]
    quality: Quality
