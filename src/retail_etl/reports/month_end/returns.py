"""The cost that a return gives back, which is that of its sale."""

import polars as pl

from retail_etl.model.columns import WIDE_MONEY, is_unknown
from retail_etl.reports.month_end.pairing import ORDER
from retail_etl.star.valuing import NO_PRODUCT

LINE = ["source", "order_id", "line_no"]
_OF_AN_ORDER = [*ORDER, "currency"]
_OF_A_PRODUCT = [*_OF_AN_ORDER, "product_id"]

c = pl.col


def names_nothing() -> pl.Expr:
    """Whether a return has no product, or one that is only called a refund."""
    return is_unknown("product_id") | c("product_id").is_in(NO_PRODUCT)


def costs_back(lines: pl.DataFrame) -> pl.DataFrame:
    """The `cost_back` for each `LINE` that is a return, where it is known.

    `lines` are the goods of whole orders, with their `of_order`, `units` and `unit_cost`.
    """
    is_sale = ~c("is_return")
    of_its_sale = c("unit_cost").filter(is_sale).first().over(_OF_A_PRODUCT)
    was_sold = is_sale.any().over(_OF_A_PRODUCT)
    unit_cost = pl.when(c("is_return") & was_sold).then(of_its_sale).otherwise("unit_cost")
    lines = lines.sort("order_date", "line_no").with_columns(
        cost=(c("units") * unit_cost).cast(WIDE_MONEY)
    )
    is_of_a_product = c("is_return") & c("units").is_null() & ~names_nothing()
    lines = _with_sums(lines, is_of_a_product, _OF_A_PRODUCT, c("unit_cost").is_not_null())
    lines = _with_sums(lines, c("is_return") & names_nothing(), _OF_AN_ORDER, pl.lit(True))
    return lines.filter("is_return").select(*LINE, cost_back="cost").drop_nulls("cost_back")


def _with_sums(
    lines: pl.DataFrame, is_a_sum: pl.Expr, scope: list[str], is_known_alone: pl.Expr
) -> pl.DataFrame:
    """A refund that is only money returns no goods, unless it leaves nothing of its `scope` paid.

    Its cost is known if that of all of its sales is, and without any if it `is_known_alone`.
    """
    is_sale = ~c("is_return")
    lines = lines.with_columns(
        is_a_sum=is_a_sum,
        has_sales=is_sale.any().over(scope),
        lacks_a_cost=(is_sale & c("cost").is_null()).any().over(scope),
    )
    is_last = c("is_a_sum").cum_sum(reverse=True).over(scope) == 1
    is_whole = c("has_sales") & is_last & (c("revenue").sum().over(scope) <= 0)
    left = pl.when(~c("is_a_sum")).then("cost").sum().over(scope)
    is_known = pl.when("has_sales").then(~c("lacks_a_cost")).otherwise(is_known_alone)
    back = pl.when(is_known).then(pl.when(is_whole).then(-left).otherwise(0))
    return lines.with_columns(cost=pl.when("is_a_sum").then(back).otherwise("cost"))
