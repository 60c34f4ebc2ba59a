"""What counts as a sale, an order, a customer and a product. The page, its JSON and `summary` all go by this."""

import polars as pl

c = pl.col

WORDS = {
    "Revenue": "Net sales: gross sales, less discounts and returns. Tax, shipping, gift cards and tips are left out. "
    "Pending orders count.",
    "Gross sales": "Sales before discounts. Cancelled, voided and failed sales are left out.",
    "Returns": "Returns and refunds, on their own day or, if the export gives none, on the day of the sale.",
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
    return ~c("is_return") & ~c("is_voided") & (c("kind") == "product")
