"""Returns together with their sales, whose number may be another."""

import polars as pl

from retail_etl.infer.identity import is_somebody
from retail_etl.star import keys
from retail_etl.star.valuing import with_sales_ids

ORDER = ["source", "of_order"]

c = pl.col


def related(facts: pl.LazyFrame, chosen: pl.Expr) -> pl.DataFrame:
    """The chosen lines and all that may be of the same sales, with their sale's id as `of_order`."""
    ids = facts.filter(chosen).select("order_id").unique().collect(engine="streaming").to_series()
    stems = c("order_id").map_batches(keys.stem, pl.String, is_elementwise=True)
    near = facts.filter(stems.is_in(keys.stem(ids).implode())) if ids.len() else facts.clear()
    return with_sales_ids(near.collect(engine="streaming"))


def day_bought(facts: pl.LazyFrame, lines: pl.DataFrame) -> pl.Series:
    """For a return, the day on which its customer had last bought its product. Else the line's own."""
    same = ["source", "customer_id", "product_id", "currency"]
    wanted = lines.with_row_index("row").filter("is_return", is_somebody(c("customer_id")))
    wanted = wanted.select("row", "order_date", *same[:-1], c("currency").fill_null(""))
    if wanted.is_empty():
        return lines["order_date"]
    sales = facts.filter(~c("is_return"), ~c("is_voided")).with_columns(c("currency").fill_null(""))
    days = (
        sales.join(wanted.lazy(), on=same, how="semi").select(*same, bought="order_date").unique()
    )
    found = wanted.sort("order_date").join_asof(
        days.collect(engine="streaming").sort("bought"),
        left_on="order_date",
        right_on="bought",
        by=same,
        check_sortedness=False,
    )
    found = found.select("row", order_date="bought")
    return lines.with_row_index("row").update(found, on="row")["order_date"]
