"""A contract's typed and computed columns, and the rows that it leaves out."""

import datetime as dt
import sqlite3
from contextlib import closing

import pytest

import retail_etl
from retail_etl import Contract

HEADER = "order_id;date;customer;qty;price;Cost;Shipped;Gift\n"
ROWS = "1;2026-03-01;Ann;2;20,00;7,50;2026-03-04;yes\n2;2026-03-02;Staff;1;5,00;7,00;;no\n"
TYPED = {
    "unit_cost": {"column": "Cost", "type": "decimal"},
    "shipped": {"column": "Shipped", "type": "date"},
    "is_gift": {"column": "Gift", "type": "boolean"},
    "profit": {"sql": "amount - quantity * unit_cost", "type": "decimal"},
}
EXTRAS = "select unit_cost, shipped, is_gift, profit from fact_orders order by order_id"


def test_typed_and_computed_columns_reach_every_reader(shop):
    shop.load(HEADER + ROWS + "3;2026-03-02;Bo;1;5,00;much;;\n", contract=Contract(extra=TYPED))
    assert shop.rows(EXTRAS) == [(7.5, dt.date(2026, 3, 4), True, 25), (7, None, False, -2)]
    assert shop.rejects() == [(4, "invalid_value")]
    shop.fix({"R1-4": {"Cost": "1"}})
    assert shop.delta_tables() == shop.tables()
    retail_etl.publish(target := shop.folder / "shop.sqlite", warehouse=shop.warehouse)
    with closing(sqlite3.connect(target)) as database:
        assert database.execute("select sum(profit) from fact_orders").fetchone() == (27,)
    retail_etl.forget("Ann", warehouse=shop.warehouse)
    assert "the same rows as before" in shop.rebuild().message
    assert not shop.failed_checks()


def test_a_load_without_the_contract_carries_the_same_columns(shop):
    shop.load(HEADER + ROWS, contract=Contract(extra=TYPED))
    shop.load(HEADER + ROWS.replace("Ann;2", "Ann;3"))
    assert [row[-1] for row in shop.rows(EXTRAS)] == [37.5, -2]


def test_a_stored_column_keeps_its_type(shop):
    shop.load(HEADER + ROWS, contract=Contract(extra={"unit_cost": "Cost"}))
    result = shop.load(HEADER + ROWS + "\n", contract=Contract(extra=TYPED))
    assert "has unit_cost as text, and the contract as decimal" in result.message


@pytest.mark.parametrize("cost", ["Cost", TYPED["unit_cost"]])
def test_a_rule_compares_numbers_as_numbers(shop, cost):
    rule = {"name": "below_cost", "check": "unit_price > unit_cost"}
    shop.load(HEADER + ROWS, contract=Contract(extra={"unit_cost": cost}, rules=[rule]))
    assert shop.rejects() == [(3, "below_cost")]


def test_excluded_rows_are_in_the_bridge_and_stay_out_of_later_loads(shop):
    result = shop.load(HEADER + ROWS, contract=Contract(exclude="customer_name = 'Staff'"))
    bridge = result.bridge[0]
    assert (bridge.total, bridge.excluded, bridge.revenue, result.rows.rejected) == (45, 5, 40, 0)
    shop.load(HEADER + "3;2026-03-03;Staff;1;5,00;;;\n")
    assert shop.revenue() == 40
