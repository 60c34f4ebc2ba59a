"""What the goods of a line cost."""

import polars as pl

from retail_etl.contract import currencies
from retail_etl.model.tables import ALL_SOURCES, COSTS, FACTS, FILES
from retail_etl.reports.month_end import pairing, returns
from retail_etl.reports.month_end.conversion import factors, times_factor
from retail_etl.reports.month_end.matching import matched
from retail_etl.storage.snapshot import Snapshot

KEY = ["source", "product_id", "order_date", "currency"]

c = pl.col


def files_without_units(state: Snapshot) -> list[int]:
    """A line with neither a quantity nor a price is stored as one unit, but may be any number."""

    def has(field: str) -> pl.Expr:
        return c("plan").str.json_path_match(f"$.columns.{field}").is_not_null()

    files = state.scan(FILES).filter("in_force", c("role").is_null(), c("plan").is_not_null())
    bare = files.filter(~has("quantity"), ~has("unit_price"))
    return bare.select("file_id").collect()["file_id"].sort().to_list()


def units(state: Snapshot) -> str:
    """Those that left the shelf, or came back to it. The same SQL runs here and in a database."""
    uncounted = ", ".join(map(str, files_without_units(state))) or "0"
    return f"""CASE
    WHEN kind <> 'product' THEN NULL
    WHEN is_voided OR (revenue = 0 AND amount <> 0) THEN 0
    WHEN file_id IN ({uncounted}) THEN NULL
    ELSE quantity
  END"""


def unit_costs(state: Snapshot, into: str | None = None) -> pl.DataFrame:
    """The `unit_cost` for each `KEY` of the facts that has one: in the line's own currency, or `into`."""
    wanted = listed_costs(state).with_columns(
        day="order_date", to_currency=pl.lit(into) if into else "currency"
    )
    return factors(state, wanted).select(*KEY, times_factor("unit_cost")).drop_nulls("unit_cost")


def listed_costs(state: Snapshot) -> pl.DataFrame:
    """For each `KEY` of the facts that has one, the `unit_cost` as listed, and its `from_currency`.

    The costs for all sources serve where a source has none of its own, not even a doubtful one.
    """
    costs = state.read(COSTS).sort("valid_from")
    facts = state.scan(FACTS, None if costs.height else [])
    sold = facts.select(KEY).unique().collect(engine="streaming")
    found = [
        _looked_up(state, sold.filter(c("source").str.to_lowercase() == source), own)
        for (source,), own in costs.group_by("source")
        if source != ALL_SOURCES
    ]
    found.append(_looked_up(state, sold, costs.filter(source=ALL_SOURCES)))
    return pl.concat(found).unique(KEY, keep="first").drop_nulls("unit_cost")


def _looked_up(state: Snapshot, sold: pl.DataFrame, costs: pl.DataFrame) -> pl.DataFrame:
    matches = matched(state, sold.select("product_id", "source").unique(), costs)
    days = sold.join(matches, on="product_id").sort("order_date")
    found = days.join_asof(
        costs.drop("source").rename({"product_id": "listed_as", "currency": "from_currency"}),
        left_on="order_date",
        right_on="valid_from",
        by="listed_as",
        check_sortedness=False,
    )
    unit = _meant(c("from_currency"), set(sold["currency"].unique()))
    return found.filter(~c("has_ended")).select(*KEY, "unit_cost", from_currency=unit)


def _meant(unit: pl.Expr, of_sales: set[str | None]) -> pl.Expr:
    """A cost without a currency, or with a sign such as `$`, is in the only one of the sales that fits."""
    meant: dict[str | None, str | None] = {}
    for sign in (None, *currencies.SHARED):
        fitting = [one for one in of_sales if not sign or currencies.may_mean(sign, one or "")]
        if len(fitting) == 1:
            meant[sign] = fitting[0]
    return unit.replace(meant) if meant else unit


def _with_units(state: Snapshot, lines: pl.LazyFrame, costs: pl.DataFrame) -> pl.LazyFrame:
    found = lines.join(costs.lazy(), on=KEY, how="left", nulls_equal=True, maintain_order="left")
    return found.with_columns(units=pl.sql_expr(units(state)))


def of_returns(state: Snapshot, costs: pl.DataFrame) -> pl.DataFrame:
    """The `cost_back` of each return that has one, given the `unit_costs`."""
    goods = state.scan(FACTS, None if costs.height else []).filter(kind="product")
    orders = pairing.related(goods.select(FACTS.names), c("is_return"))
    bought = orders.with_columns(own_day="order_date", order_date=pairing.day_bought(goods, orders))
    lines = (
        _with_units(state, bought.lazy(), costs)
        .with_columns(order_date="own_day")
        .select(
            *KEY,
            *("order_id", "line_no", "of_order"),
            *("is_return", "revenue", "units"),
            pl.when(c("units").is_not_null() | c("is_return")).then("unit_cost"),
        )
    )
    return returns.costs_back(lines.collect(engine="streaming"))


def with_cost(state: Snapshot, into: str | None) -> pl.LazyFrame:
    """The facts and their `cost`, which is null where it is not known."""
    lines, costs = state.scan(FACTS).select(FACTS.names), unit_costs(state, into)
    if costs.is_empty():
        return lines.with_columns(cost=pl.lit(None, costs.schema["unit_cost"]))
    found = _with_units(state, lines, costs).join(
        of_returns(state, costs).lazy(), on=returns.LINE, how="left", maintain_order="left"
    )
    cost = pl.when("is_return").then("cost_back").otherwise(c("units") * c("unit_cost"))
    return found.select(*FACTS.names, cost=cost)
