"""The order lines as the statement and the dashboard count them."""

import polars as pl

from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.tables import FACTS
from retail_etl.reports.month_end import costs, takings
from retail_etl.reports.month_end.conversion import factors, times_factor
from retail_etl.storage.snapshot import Snapshot

# Whether a line makes its order, customer and product count. A refunded sale does.
IS_SALE = "NOT is_return AND NOT is_voided AND kind = 'product'"
_MONEY = (
    "amount",
    "discount",
    "revenue",
    "tax",
    "shipping",
    "tip_beside",
    "gift_cards_beside",
)

c = pl.col


def in_own_currency(state: Snapshot) -> pl.LazyFrame:
    """The facts, with `day`, `sale` and `cost`."""
    return _lines(state, None)


def _lines(state: Snapshot, into: str | None) -> pl.LazyFrame:
    lines = costs.with_cost(state, into)
    return lines.rename({"order_date": "day"}).with_columns(sale=pl.sql_expr(IS_SALE))


def converted(state: Snapshot, into: str) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The lines that have a rate, in that currency, and the others as they are."""
    days = (
        state.scan(FACTS).select("currency", day="order_date").unique().collect(engine="streaming")
    )
    found = factors(state, days.with_columns(from_currency="currency", to_currency=pl.lit(into)))
    rates = found.drop_nulls("factor").select("currency", "day", "factor").lazy()
    lines = _lines(state, into).join(rates, on=["currency", "day"], maintain_order="left")
    lines = lines.with_columns(*map(times_factor, _MONEY), currency=pl.lit(into)).drop("factor")
    return lines, in_own_currency(state).join(rates, on=["currency", "day"], how="anti")


def measures() -> dict[str, pl.Expr]:
    """What is summed over a group of lines. `revenue` is `gross` less `discounts` and `returns`.

    Gift cards and tips still lack `takings.paid_back`.
    """

    def total(money: pl.Expr, where: pl.Expr) -> pl.Expr:
        return pl.when(where).then(money.cast(WIDE_MONEY)).sum()

    sale, has_cost = c("sale"), c("cost").is_not_null()
    return {
        "gross": total(c("amount") + c("discount"), sale),
        "discounts": total(c("discount"), sale),
        "returns": total(c("amount"), sale) - c("revenue").sum(),
        "revenue": c("revenue").sum(),
        "tax": c("tax").sum(),
        "shipping": c("shipping").sum(),
        **{name: takings.taken(name).sum() for name in takings.NAMES},
        "cost": pl.when(has_cost.any()).then(c("cost").sum()),
        "margin": pl.when(has_cost.any()).then(total(c("revenue") - c("cost"), has_cost)),
        "revenue_without_cost": total(c("revenue"), ~has_cost),
    }
