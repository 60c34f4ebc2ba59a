"""Whether a column of tax is the line's or one unit's."""

import random
from decimal import Decimal

import pytest

CENT = Decimal("0.01")


@pytest.mark.parametrize("has_a_total", [False, True])
@pytest.mark.parametrize("percent", [5, 7, 20])
def test_the_tax_of_a_discounted_line_is_not_multiplied_by_its_units(shop, percent, has_a_total):
    dice, rows, taxes = random.Random(percent), [], Decimal(0)
    for number in range(1, 120):
        units, price = dice.randint(1, 4), Decimal(dice.choice(["9.99", "17.25", "4.50"]))
        discount = Decimal(dice.choice(["0.00", "1.50"]))
        net = units * price - discount
        taxes += (tax := (net * percent / 100).quantize(CENT))
        rows.append([number, "2026-07-02", "Mug", units, price, discount, tax, net + tax])
    header = ["order", "date", "product", "quantity", "unit_price", "discount", "tax", "total"]
    text = "\n".join(",".join(map(str, row[: 7 + has_a_total])) for row in (header, *rows))
    shop.load(text + "\n", discount="money", tax_included=False)
    assert shop.column("select sum(tax) from fact_orders") == [taxes]
