"""Every way to a simulated quarter's totals gives the true ones, to the cent."""

import polars as pl
import pytest

import retail_etl
from month_end.quarter import CHANNELS, Quarter, to_cents
from publishing.databases import Sqlite
from support import Shop

pytestmark = pytest.mark.xdist_group("quarter")

QUARTER = Quarter(seed=1)
BY_MONTH = """
    select substr(cast(order_date as text), 1, 7) as month, currency,
        sum(revenue) as revenue, sum(tax) as tax, sum(cost) as cost
    from sales group by 1, 2
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """`earlier` is the warehouse before the late refunds and the costs."""
    shop = Shop(tmp_path_factory.mktemp("quarter"))
    for channel in CHANNELS:
        shop.load(QUARTER.export(channel, is_late=False), source=channel)
    shop.closed_by = shop.load(QUARTER.rate_list()).run_id
    shop.earlier = shop.copy("earlier")
    for channel in CHANNELS:
        late = shop.file(QUARTER.export(channel, is_late=True), f"{channel}-late.csv")
        assert shop.load(late, source=channel).rows.rejected == 0
    shop.load(QUARTER.cost_list())
    return shop


def rounded(rows):
    return {(month, currency): tuple(map(to_cents, sums)) for month, currency, *sums in rows}


@pytest.mark.parametrize("into", [None, "EUR"])
def test_the_statement(shop, into):
    made = retail_etl.statement(warehouse=shop.warehouse, period="2026-Q3", into=into)
    rows = [(one.month, one.currency, one.revenue, one.tax, one.cost) for one in made.by_month]
    assert rounded(rows) == QUARTER.totals(in_euros=bool(into))


@pytest.mark.parametrize("into", [None, "EUR"])
def test_the_dashboard(shop, into):
    rows = []
    for month in ("2026-07", "2026-08", "2026-09"):
        views = retail_etl.dashboard(warehouse=shop.warehouse, period=month, into=into).views
        rows += [(month, one.currency, one.revenue, one.tax, one.cost) for one in views]
    assert rounded(rows) == QUARTER.totals(in_euros=bool(into))


def test_the_sales_view(shop):
    assert rounded(shop.rows(BY_MONTH)) == QUARTER.totals()


def test_a_published_database(shop, database):
    database.publish(warehouse=shop.earlier.warehouse)
    database.publish()
    assert rounded(database.sql(BY_MONTH)) == QUARTER.totals()
    groups = "select customer_id, currency, orders, customer_group from customers"
    assert sorted(database.sql(groups)) == sorted(shop.rows(groups))


def test_a_databases_own_table_of_customers_is_left_alone(shop, tmp_path):
    database = Sqlite(shop, tmp_path / "own.sqlite")
    database.sql("create table customers as select 'mine' as name")
    assert "It has its own customers" in database.publish().message
    assert database.sql("select * from customers") == [("mine",)]


def test_published_files(shop, tmp_path):
    for warehouse in (shop.earlier.warehouse, shop.warehouse):
        retail_etl.publish(tmp_path / "star", warehouse=warehouse, format="parquet")
    sales = pl.read_parquet(tmp_path / "star/sales/data.parquet")
    assert (
        rounded(pl.SQLContext(sales=sales).execute(BY_MONTH).collect().rows()) == QUARTER.totals()
    )


@pytest.mark.parametrize("month", ["2026-07", "2026-08", "2026-09"])
def test_changes_add_up_to_the_move(shop, month):
    found = retail_etl.changes(shop.closed_by, warehouse=shop.warehouse, period=month)
    before, after = QUARTER.totals(is_late=False), QUARTER.totals()
    for currency in ("EUR", "GBP"):
        move = sum(one.change for one in found.orders if one.currency == currency)
        assert move == after[month, currency][0] - before[month, currency][0] != 0
    assert all(one.file == f"{one.source}-late.csv" for one in found.orders)
