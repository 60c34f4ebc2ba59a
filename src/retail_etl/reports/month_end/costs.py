"""What the goods of a line cost."""

import polars as pl

from retail_etl.model.tables import COSTS, FACTS
from retail_etl.reports.month_end.conversion import factors, times_factor
from retail_etl.storage.snapshot import Snapshot

KEY = ["product_id", "order_date", "currency"]
# The units that left the shelf, or came back to it. The same SQL runs here and in a database.
UNITS = """CASE
    WHEN kind <> 'product' THEN NULL
    WHEN is_voided OR (revenue = 0 AND amount <> 0) THEN 0
    ELSE quantity
  END"""

c = pl.col


def unit_costs(state: Snapshot, into: str | None = None) -> pl.DataFrame:
    """The `unit_cost` for each `KEY` of the facts that has one: in the line's own currency, or `into`.

    A cost that names no currency is in the sales' own, if they have but one.
    """
    costs = state.read(COSTS).sort("valid_from").rename({"currency": "from_currency"})
    facts = state.scan(FACTS, None if costs.height else []).select(KEY)
    sold = facts.filter(c("product_id").is_in(costs["product_id"].implode())).unique()
    found = (
        sold.collect(engine="streaming")
        .sort("order_date")
        .join_asof(
            costs,
            left_on="order_date",
            right_on="valid_from",
            by="product_id",
            check_sortedness=False,
        )
    )
    of_bare = c("currency") if len(state.revenue()) == 1 else pl.lit(None, pl.String)
    wanted = found.drop_nulls("unit_cost").with_columns(
        c("from_currency").fill_null(of_bare),
        day="order_date",
        to_currency=pl.lit(into) if into else "currency",
    )
    return factors(state, wanted).select(*KEY, times_factor("unit_cost")).drop_nulls("unit_cost")


def with_cost(lines: pl.LazyFrame, costs: pl.DataFrame) -> pl.LazyFrame:
    """Add `cost`, which is null where it is not known."""
    if costs.is_empty():
        return lines.with_columns(cost=pl.lit(None, costs.schema["unit_cost"]))
    found = lines.join(costs.lazy(), on=KEY, how="left", nulls_equal=True, maintain_order="left")
    return found.with_columns(cost=pl.sql_expr(UNITS) * c("unit_cost")).drop("unit_cost")
