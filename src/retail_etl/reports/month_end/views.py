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
        Column("cost_of", "text", "The product", True),
        Column("cost_on", "date", "The day", True),
        Column("cost_in", "text", "The sale's currency, or an empty text", True),
        Column("cost_of_one", "decimal", "In that currency", True),
    ),
    ("cost_of", "cost_on", "cost_in"),
)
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
    cost = f"ROUND(({costs.UNITS}) * cost_of_one, 6)"
    return f"""SELECT {facts}, {described},
  {cost} AS cost,
  ROUND(revenue - {cost}, 6) AS margin{carried}
FROM (SELECT *, COALESCE(currency, '') AS {MARK}currency FROM {FACTS.name}) AS f
{joins}
LEFT JOIN {UNIT_COSTS.name} AS u
  ON u.cost_of = f.product_id AND u.cost_on = f.order_date AND u.cost_in = f.{MARK}currency"""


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


def unit_costs(state: Snapshot) -> pl.DataFrame:
    """The rows of `UNIT_COSTS`."""
    rows = costs.unit_costs(state).with_columns(
        c("currency").fill_null(""), c("unit_cost").cast(MONEY, strict=False)
    )
    return rows.rename(dict(zip(rows.columns, UNIT_COSTS.names, strict=True))).drop_nulls()


def scan(state: Snapshot, name: str) -> pl.LazyFrame:
    tables = {table.name: state.scan(table) for table in (FACTS, *_DIMENSIONS)}
    if name == "sales":
        tables[UNIT_COSTS.name] = unit_costs(state).lazy()
    rows = pl.SQLContext(tables).execute(definition(name, state))
    return rows.with_columns(pl.selectors.unsigned_integer().cast(pl.Int64))
