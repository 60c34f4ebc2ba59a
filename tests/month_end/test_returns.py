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


def test_a_return_with_its_own_number_gives_back_its_sales_cost(shop):
    shop.load(
        "order_id,date,customer_id,sku,quantity,price\n"
        "1,2026-09-01,,MUG,2,10\nR1,2026-10-05,,MUG,-2,10\n"
        "2,2026-09-01,ann,MUG,1,10\nR70,2026-10-05,ann,MUG,-1,10\n"
        "R71,2026-10-05,bob,MUG,-1,10\n",
        COSTS,
    )
    back = "select order_id, cost from sales where is_return order by 1"
    assert shop.rows(back) == [("R1", -8), ("R70", -4), ("R71", -9)]


TILL = "Receipt,Date,Subtotal,Tip,Total"
SALE, KEPT = "1,2026-09-01,10.00,1.50,11.50", "2,2026-09-02,8.00,1.00,9.00"
NOTE = "R1,2026-10-03,-10.00,-1.50,-11.50,refunded"
CARD = "order,date,item,qty,price,status\n1,2026-09-01,Gift card,1,25,"
AT_ONCE, LATER = [(8, 1, 0)], [(18, 2.5, 0), (-10, -1.5, 0)]
# For each month: revenue, tips and gift cards.
PAID_BACK = {
    "a status": ([f"{TILL},Status\n{SALE},refunded\n{KEPT},paid\n"], AT_ONCE),
    "only the goods": ([f"{TILL},Refund\n{SALE},10\n{KEPT},0\n"], [(8, 2.5, 0)]),
    "on a later day": ([f"{TILL},Refunded at\n{SALE},2026-10-03\n{KEPT},\n"], LATER),
    "given twice": ([f"{TILL},Status\n{SALE},refunded\n{KEPT},paid\n{NOTE}\n"], LATER),
    "cancelled": (
        [f"{TILL},Status\n{SALE},cancelled\n{KEPT},paid\n{NOTE}\n"],
        [*AT_ONCE, (0, 0, 0)],
    ),
    "one sum": ([f"{TILL}\n{SALE}\n{KEPT}\n", "Receipt,Date,Amount\n1,2026-10-03,11.50\n"], LATER),
    "the order's refund": (
        [
            "order,date,item,price,tip,order total,order refund\n1,2026-09-01,Tea,4,2,12,12\n"
            "1,2026-09-01,Bun,6,2,12,12\n2,2026-09-01,Pie,8,1,9,0\n"
        ],
        AT_ONCE,
    ),
    "a card, given twice": (
        [f"{CARD}refunded\nR1,2026-10-03,Gift card,-1,25,refunded\n"],
        [(0, 0, 25), (0, 0, -25)],
    ),
    "a card, in one sum": (
        [f"{CARD}paid\n1,2026-09-01,Mug,1,8,paid\n", "order,date,amount\n1,2026-10-03,33\n"],
        [(8, 0, 25), (-8, 0, -25)],
    ),
}


@pytest.mark.parametrize(("files", "months"), PAID_BACK.values(), ids=PAID_BACK)
def test_tips_and_gift_cards_are_paid_back_once(shop, files, months):
    for text, name in zip(files, ("till.csv", "refunds.csv"), strict=False):
        shop.load(shop.file(text, name))
    made = retail_etl.statement(warehouse=shop.warehouse)
    assert [(one.revenue, one.tips, one.gift_cards) for one in made.by_month] == months


def test_a_column_of_gift_cards_is_paid_back_at_the_rate_of_its_day(shop):
    sales = "Receipt,Date,Amount,Cards,Refunded at\n1,2026-09-01,€0.00,€25.00,2026-10-03\n"
    shop.load(sales, columns={"gift_cards": "Cards"})
    shop.load("date,from,to,rate\n2026-09-01,EUR,USD,2\n2026-10-03,EUR,USD,3\n")
    made = retail_etl.statement(warehouse=shop.warehouse, into="USD")
    assert [one.gift_cards for one in made.by_month] == [50, -75]
