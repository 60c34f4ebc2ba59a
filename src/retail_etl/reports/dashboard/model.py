"""The dashboard's figures as typed results."""

import datetime as dt
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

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


class Margin(Result):
    """margin = revenue - revenue_without_cost - cost. Both are null where no cost is known."""

    cost: Money | None = None
    margin: Money | None = None
    revenue_without_cost: Money = _ZERO


class Totals(Margin):
    """revenue = gross - discounts - returns. `cancelled` is in none of them."""

    start: dt.date
    end: dt.date
    revenue: Money = _ZERO
    gross: Money = _ZERO
    discounts: Money = _ZERO
    returns: Money = _ZERO
    cancelled: Money = _ZERO
    tax: Money = _ZERO
    shipping: Money = _ZERO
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


class Category(Margin, Share):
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


class TaxMonth(Result):
    month: dt.date
    revenue: Money
    tax: Money
    shipping: Money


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
    """One currency in one period. A list is empty where the exports had no such column.

    `compared` is the part of the period, up to the newest sale, that is to be held against `before`.
    """

    currency: str | None
    newest_order: dt.date
    place: str | None
    before: Totals | None
    compared: Totals | None
    trend: dict[str, list[Point]]
    products: list[Product]
    categories: list[Category]
    segments: list[Segment]
    statuses: list[Status]
    sources: list[Share]
    taxes: list[TaxMonth]
    customer_groups: list[Segment]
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
    """The amount is without signs, so that a sale and a refund do not hide each other."""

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
    dismissed: list[Quarantine]
    refused_files: list[str]
    reasons: list[ReasonCount]
    runs: list[RecentRun]
    newest_order: dt.date | None
    future_lines: int
    loaded_at: dt.datetime | None


class Dashboard(Result):
    """`views` has one entry for each currency. With `into`, the others hold the money that has no rate.

    `place` says what the first view's `places` are, such as `region`.
    """

    address: str
    run_id: str
    period: str
    source: str | None
    into: str | None
    periods: list[str]
    sources: list[str]
    place: str | None
    views: list[View]
    quality: Quality


class Selection(BaseModel):
    """The lines behind a figure. `currency` is empty for money that names none."""

    period: str = "all"
    source: str | None = None
    currency: str = ""
    into: str | None = None
    figure: Literal["revenue", "orders", "returns"] = "revenue"
    by: str | None = None
    name: str = ""


class OrderRow(Result):
    """`file` and `line` are those of its first line in the selection."""

    source: str
    order_id: str
    day: dt.date
    lines: int
    revenue: Money
    returns: Money
    file: str
    line: int


class Orders(Result):
    """One page of a selection's orders, and the sums over all of them."""

    count: int
    revenue: Money
    returns: Money
    rows: list[OrderRow]
