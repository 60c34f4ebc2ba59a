"""What counts as a sale, an order, a customer and a product. The page, its JSON and `summary` all go by this."""

import polars as pl

from retail_etl.infer.statuses import is_cancelled
from retail_etl.model.tables import FILES
from retail_etl.storage.snapshot import Snapshot

c = pl.col

WORDS = {
    "Revenue": "Net sales: gross sales, less discounts and returns. Tax and shipping are left out. "
    "Pending orders count.",
    "Gross sales": "Sales before discounts. Cancelled, voided and failed sales are left out.",
    "Returns": "Return lines, on the day of the return, and refunds, on the day of the sale.",
    "Orders": "Distinct orders with a sale in the period. A refunded order counts; a cancelled one, or a "
    "return by itself, does not.",
    "Customers": "Distinct customers with an order in the period. Guests are not counted.",
    "Average order value": "Gross sales less discounts, divided by orders.",
    "Returning customers": "Customers in the period who had ordered before it, in the chosen source and currency. "
    "The rate is their share of its customers.",
    "Cohorts": "Customers by the month of their first order, and how many of them ordered in each later month.",
    "The period before": "The same number of days, or the month or year before. An unfinished month or year is "
    "held against the same part of the one before. The last 7, 30 and 90 days end on the newest order.",
    "Categories and segments": "As each product and customer is now, not as on the day of the sale.",
}


def is_sale() -> pl.Expr:
    """Whether a line makes its order, customer and product count. A refunded sale does: it comes off as a return."""
    return ~c("is_return") & ~is_cancelled(c("status"))


def currency_signs(state: Snapshot) -> dict[int, str]:
    """For each reading in force whose money has a sign that names no one currency, that sign."""
    files = state.scan(FILES).filter("in_force").select("file_id", "currency_sign")
    return dict(files.drop_nulls().collect().rows())


def currency(signs: dict[int, str]) -> pl.Expr:
    """The unit within which money may be added. `$` and `¥` name no currency, but they are not the same one."""
    if len(set(signs.values())) < 2:
        return c("currency")
    return pl.coalesce("currency", c("file_id").replace_strict(signs, default=None))


def only_sign(signs: dict[int, str]) -> str | None:
    """The sign to show with money of no named currency. Where there are several, `currency` has told them apart."""
    return next(iter(signs.values())) if len(set(signs.values())) == 1 else None
