"""The definitions of the figures, as the page words them."""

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
    "The period before": "The same number of days or months before. An unfinished period is held against the "
    "same part of the one before. The last 7, 30 and 90 days end on the newest sale of the chosen source and currency.",
    "Categories and segments": "As each product and customer is now, not as on the day of the sale.",
    "Margin": "Revenue less the cost of the goods, over the lines whose cost is known. The revenue of the others "
    "is shown apart.",
    "Customer groups": "Lapsed: no order for a year. Lapsing: none for 90 days. Of the others, loyal: three orders "
    "or more. New: first ordered in the last 90 days. Returning: the rest.",
    "Currencies": "They are added only after conversion, at the latest rate of the seven days up to the sale. "
    "Money without a rate stays in its own currency.",
}
