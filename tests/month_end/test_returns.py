import pytest

import retail_etl

COSTS = "sku,cost,since\nMUG,4,2026-01-01\nMUG,9,2026-10-01\nPAN,12,2026-01-01\n"
# The costs of the three sales come to 24.
RETURNS = {
    "goods, at their sale's cost": ("sku,quantity,unit_price", "MUG,1,10", 20),
    "part of a product's money": ("sku,amount", "MUG,3", 24),
    "all of a product's money": ("sku,amount", "MUG,20", 16),
    "part of an order's money": ("amount", "3", 24),
    "all of an order's money": ("amount", "20", 16),
}


def refund(shop, header, cells):
    text = f"order_id,date,{header},currency\n1,2026-10-05,{cells},EUR\n"
    shop.load(shop.file(text, "refunds.csv"), source="web")


@pytest.mark.parametrize(("header", "cells", "cost"), RETURNS.values(), ids=RETURNS)
def test_what_a_return_gives_back(sold, header, cells, cost):
    sold.load(COSTS)
    refund(sold, header, cells)
    made = retail_etl.statement(warehouse=sold.warehouse)
    [total] = made.totals
    assert (total.cost, total.revenue_without_cost, made.notes) == (cost, 0, [])
    assert sold.rows("select sum(cost), sum(margin) from sales") == [(cost, total.margin)]


def test_a_refund_of_goods_without_a_cost_stays_out_of_the_margin(sold):
    sold.load("sku,cost\nPAN,12\n")
    refund(sold, "amount", "3")
    made = retail_etl.statement(warehouse=sold.warehouse)
    assert (made.totals[0].margin, made.totals[0].revenue_without_cost) == (18, 27)
    assert made.notes == ["No list has the cost of 1 product on the day of the sale: MUG."]
