"""On a quiet day each order has one line, and no total repeats to show that it is the order's."""

import json
import random
from decimal import Decimal

import pytest


def sales(most_lines, tax, has_subtotal):
    """Some orders, and their revenue, tax and shipping."""
    dice, orders, sums = random.Random(1), [], []
    for number in range(6):
        items = [
            {"name": f"Mug {line}", "price": 11 * dice.randint(1, 9), "qty": dice.randint(1, 3)}
            for line in range(dice.randint(1, most_lines))
        ]
        goods = sum(item["price"] * item["qty"] for item in items)
        discount, shipping = dice.choice([0, Decimal("2.2")]), Decimal(dice.choice(["4.9", "7.5"]))
        charged = Decimal(goods - discount)
        levied = {"none": 0, "on top": charged / 10, "inside": charged / 11}[tax]
        revenue = charged - levied * (tax == "inside")
        order = {"order_id": 100 + number, "date": f"2026-03-{13 + number}", "items": items}
        order |= {"subtotal": goods} if has_subtotal else {}
        order |= {"discount": discount, "tax": levied, "shipping_cost": shipping}
        orders.append(order | {"total_amount": revenue + levied + shipping})
        sums.append((revenue, levied, shipping))
    return orders, tuple(map(sum, zip(*sums, strict=True)))


@pytest.mark.parametrize("has_subtotal", [False, True])
@pytest.mark.parametrize("tax", ["none", "on top", "inside"])
@pytest.mark.parametrize("most_lines", [1, 3])
def test_an_orders_total_has_its_tax_and_shipping(shop, most_lines, tax, has_subtotal):
    orders, sums = sales(most_lines, tax, has_subtotal)
    result = shop.load(shop.file(json.dumps(orders, default=float), "orders.json"))
    assert result.question is None
    assert shop.rows("select sum(revenue), sum(tax), sum(shipping) from fact_orders") == [sums]
    assert result.files[0].bridge[0].total == sum(sums)


def test_so_has_that_of_a_flat_file(shop):
    shop.load(
        "Order,Date,Item,Qty,Price,Order Shipping,Total\n"
        "1,2026-03-13,Mug,2,10,4.90,24.90\n"
        "2,2026-03-14,Pan,1,30,7.50,37.50\n"
    )
    assert shop.rows("select sum(revenue), sum(shipping) from fact_orders") == [
        (50, Decimal("12.4"))
    ]
