"""What `statement` and `changes` return."""

import datetime as dt
from decimal import Decimal

from retail_etl.model.results import Money, Result

_ZERO = Decimal(0)


class Sums(Result):
    """In one currency. `revenue` is `gross` less `discounts` and `returns`.

    Attributes:
        cost: Of the lines whose cost is known, and null if none's is. So is `margin`.
        revenue_without_cost: That of the other lines.
    """

    currency: str | None
    gross: Money
    discounts: Money
    returns: Money
    revenue: Money
    tax: Money
    shipping: Money
    gift_cards: Money
    tips: Money
    cost: Money | None
    margin: Money | None
    revenue_without_cost: Money


class MonthSums(Sums):
    month: str


class SourceSums(Sums):
    source: str


class CategorySums(Sums):
    category: str


class LeftOut(Result):
    """Money that a total lacks, in its own currency.

    Attributes:
        what: `quarantined`, `dismissed`, `undated`, `void`, `excluded`, `not_sales`, `fees` or `no_rate`.
        amount: Plus and minus do not cancel: it is the sum of the rows' sizes.
    """

    what: str
    source: str
    currency: str | None
    rows: int
    amount: Money


class Statement(Result):
    """A period's figures.

    Attributes:
        totals: One for each currency. Under `into` that one is first, and any other is money without a rate.
        refused_files: Those that were refused and have not been loaded since.
        notes: Why money has no rate or no cost, and what to load.
    """

    run_id: str
    period: str
    first_day: dt.date | None
    last_day: dt.date | None
    source: str | None
    into: str | None
    totals: list[Sums]
    by_month: list[MonthSums]
    by_source: list[SourceSums]
    by_category: list[CategorySums]
    left_out: list[LeftOut]
    refused_files: list[str]
    notes: list[str]
    output: str | None = None

    def lacks_a_rate(self, sums: Sums) -> bool:
        return self.into is not None and sums.currency != self.into


class Move(Result):
    currency: str | None
    before: Money = _ZERO
    after: Money = _ZERO
    change: Money = _ZERO


class OrderMove(Move):
    """`file` is the one that moved it, and `run_id` the run that did."""

    order_id: str
    source: str
    file: str | None
    run_id: str | None


class Changes(Result):
    """The orders whose revenue in a period has moved, the largest move first. They add up to `totals`."""

    since: str
    period: str
    orders: list[OrderMove]
    totals: list[Move]


WHY_LEFT_OUT = {
    "quarantined": "In quarantine",
    "dismissed": "Dismissed from quarantine",
    "undated": "Bad rows without a date, of any period",
    "void": "Cancelled or void",
    "excluded": "Left out by the contract",
    "not_sales": "Not sales, such as payouts",
    "fees": "Fees charged to customers",
    "no_rate": "Revenue without an exchange rate",
}
# In this order, revenue and margin each follow from the three rows above them.
TITLES = {
    "gross": "Gross sales",
    "discounts": "Discounts",
    "returns": "Returns",
    "revenue": "Revenue",
    "revenue_without_cost": "Revenue without a cost",
    "cost": "Cost",
    "margin": "Margin",
    "tax": "Tax",
    "shipping": "Shipping",
    "gift_cards": "Gift cards",
    "tips": "Tips",
}
