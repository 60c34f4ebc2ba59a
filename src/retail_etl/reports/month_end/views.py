"""The views `sales` and `customers`. Their SQL runs in `sql`, in PostgreSQL and in SQLite alike."""

import datetime as dt

import polars as pl

from retail_etl.model.columns import MONEY
from retail_etl.model.tables import CUSTOMERS, FACTS, LOCATIONS, PRODUCTS, UNKNOWN, Column, Table
from retail_etl.reports.month_end import costs
from retail_etl.reports.month_end.lines import IS_SALE
from retail_etl.storage.snapshot import Snapshot

NAMES = ("sales", "customers")
# Every view has this in its text, which tells it from one of the shop's own.
MARK = "retail_etl_"
UNIT_COSTS = Table(
    f"{MARK}unit_costs",
    "what one unit cost on a day on which it sold",
    (
        Column("cost_at", "text", "The source", True),
        Column("cost_of", "text", "The product", True),
        Column("cost_on", "date", "The day", True),
        Column("cost_in", "text", "The sale's currency, or an empty text", True),
        Column("cost_of_one", "decimal", "In that currency", True),
    ),
    ("cost_at", "cost_of", "cost_on", "cost_in"),
)
RETURN_COSTS = Table(
    f"{MARK}return_costs",
    "the cost that a return gives back",
    (
        Column("back_in", "text", "The source", True),
        Column("back_of", "text", "The order", True),
        Column("back_on", "integer", "The line", True),
        Column("cost_back", "decimal", "In the line's currency", True),
    ),
    ("back_in", "back_of", "back_on"),
)
COST_TABLES = (UNIT_COSTS, RETURN_COSTS)
_DIMENSIONS = (CUSTOMERS, PRODUCTS, LOCATIONS)
_DESCRIBED = {
    CUSTOMERS.name: ("customer_name", "segment"),
    PRODUCTS.name: ("product_name", "category"),
    LOCATIONS.name: tuple(LOCATIONS.names[1:]),
}
_LAPSING, _LAPSED, _LOYAL = dt.timedelta(90), dt.timedelta(365), 3

c = pl.col


def newest_sale(state: Snapshot) -> dt.date:
    """One mistyped year must not make every customer lapse."""
    tomorrow = dt.datetime.now(dt.UTC).date() + dt.timedelta(1)
    sales = state.scan(FACTS).filter(pl.sql_expr(IS_SALE), c("order_date") <= tomorrow)
    return sales.select(c("order_date").max()).collect().item() or tomorrow


def group(newest: dt.date) -> str:
    """A customer's group, from `orders`, `first_order` and `last_order`."""
    return f"""CASE
    WHEN orders = 0 OR last_order < '{newest - _LAPSED}' THEN 'lapsed'
    WHEN last_order < '{newest - _LAPSING}' THEN 'lapsing'
    WHEN orders >= {_LOYAL} THEN 'loyal'
    WHEN first_order >= '{newest - _LAPSING}' THEN 'new'
    ELSE 'returning'
  END"""


def definition(name: str, state: Snapshot) -> str:
    return _sales(state) if name == "sales" else _customers(state)


def _sales(state: Snapshot) -> str:
    # Carried columns come last, so that a new one only adds to the view.
    facts = ", ".join(f'f."{name}"' for name in FACTS.names)
    described = ", ".join(
        f"{table}.{name}" for table, names in _DESCRIBED.items() for name in names
    )
    taken = {"cost", "margin", *(name for names in _DESCRIBED.values() for name in names)}
    carried = "".join(
        f', f."{name}" AS "{name}{"_carried" * (name in taken)}"' for name in state.record.extras
    )
    joins = "\n".join(
        f"JOIN {one.name} ON {one.name}.{one.key[0]} = f.{one.key[0]}" for one in _DIMENSIONS
    )
    of_a_sale = f"({costs.units(state)}) * cost_of_one"
    cost = f"ROUND(CASE WHEN is_return THEN cost_back ELSE {of_a_sale} END, 6)"
    return f"""SELECT {facts}, {described},
  {cost} AS cost,
  ROUND(revenue - {cost}, 6) AS margin{carried}
FROM (SELECT *, COALESCE(currency, '') AS {MARK}currency FROM {FACTS.name}) AS f
{joins}
LEFT JOIN {UNIT_COSTS.name} AS u
  ON u.cost_at = f.source AND u.cost_of = f.product_id
  AND u.cost_on = f.order_date AND u.cost_in = f.{MARK}currency
LEFT JOIN {RETURN_COSTS.name} AS r
  ON r.back_in = f.source AND r.back_of = f.order_id AND r.back_on = f.line_no"""


def _customers(state: Snapshot) -> str:
    """A till's number and the email that a list gives it are one customer, who goes by the number."""
    return f"""SELECT *, {group(newest_sale(state))} AS customer_group
FROM (
  SELECT COALESCE(MIN(CASE WHEN customer_id <> person THEN customer_id END), MIN(customer_id)) AS customer_id,
    MIN(customer_name) AS customer_name, MIN(segment) AS segment, currency,
    COUNT(DISTINCT sale) AS orders, ROUND(SUM(revenue), 6) AS revenue,
    MIN(day) AS first_order, MAX(day) AS last_order
  FROM (
    SELECT f.customer_id, COALESCE(same_as, f.customer_id) AS person, customer_name, segment, currency, revenue,
      CASE WHEN {IS_SALE} THEN source || '/' || order_id END AS sale,
      CASE WHEN {IS_SALE} THEN order_date END AS day
    FROM {FACTS.name} AS f JOIN {CUSTOMERS.name} AS d ON d.customer_id = f.customer_id
    WHERE f.customer_id NOT LIKE '{UNKNOWN}%' AND kind = 'product' AND NOT is_voided
  ) AS lines
  GROUP BY person, currency
) AS {MARK}customers"""


def cost_rows(state: Snapshot) -> dict[str, pl.DataFrame]:
    """The rows of each of `COST_TABLES`, by its name."""
    of_units = costs.unit_costs(state)
    found = (of_units.with_columns(c("currency").fill_null("")), costs.of_returns(state, of_units))
    return {
        table.name: _as_rows_of(table, rows) for table, rows in zip(COST_TABLES, found, strict=True)
    }


def _as_rows_of(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    named = rows.rename(dict(zip(rows.columns, table.names, strict=True)))
    return named.with_columns(pl.selectors.decimal().cast(MONEY, strict=False)).drop_nulls()


def scan(state: Snapshot, name: str) -> pl.LazyFrame:
    tables = {table.name: state.scan(table) for table in (FACTS, *_DIMENSIONS)}
    if name == "sales":
        tables |= {table: rows.lazy() for table, rows in cost_rows(state).items()}
    rows = pl.SQLContext(tables).execute(definition(name, state))
    return rows.with_columns(pl.selectors.unsigned_integer().cast(pl.Int64))
