"""However a platform writes a shop's sales down, they give the true revenue, tax and shipping."""

import random
from functools import partial

import pytest

from money import true_sales as shop_of
from money.true_sales import as_csv, limited, sales, truth
from support import seeds

NO_EXTRAS = "gift_card tip"
# For each layout: how it writes an order, what it cannot state, and whether its refunds have days.
LAYOUTS = {
    "shopify": (shop_of.shopify, "", False),
    "shopify with VAT": (partial(shop_of.shopify, inside=True), "", False),
    "order sums": (shop_of.sums_on_every_line, "line_discount", False),
    "order sums with VAT": (
        partial(shop_of.sums_on_every_line, inside=True),
        "line_discount",
        False,
    ),
    "order sums without a total": (
        partial(shop_of.sums_on_every_line, with_total=False),
        "line_discount",
        False,
    ),
    "by line": (shop_of.by_line, f"discount shipping {NO_EXTRAS}", True),
    "by line with VAT": (
        partial(shop_of.by_line, inside=True),
        f"discount shipping {NO_EXTRAS}",
        True,
    ),
    "amazon": (shop_of.amazon_orders, f"discount refund {NO_EXTRAS}", False),
    "amazon-transactions": (shop_of.amazon_transactions, f"discount {NO_EXTRAS}", True),
    "ebay-orders": (shop_of.ebay_orders, f"discount line_discount refund {NO_EXTRAS}", False),
    "ebay-transactions": (
        shop_of.ebay_transactions,
        f"discount line_discount shipping_is_taxed {NO_EXTRAS}",
        True,
    ),
    "etsy-orders": (shop_of.etsy_orders, f"refund {NO_EXTRAS}", False),
    "stripe": (shop_of.stripe, f"rate shipping {NO_EXTRAS}", True),
    "paypal": (shop_of.paypal, f"shipping_is_taxed {NO_EXTRAS}", True),
    "square": (shop_of.square, "discount shipping tip", True),
    "shopee": (shop_of.shopee, f"rate line_discount refund {NO_EXTRAS}", False),
    "tiktok": (shop_of.tiktok, f"discount refund {NO_EXTRAS}", False),
    "tiendanube": (shop_of.tiendanube, f"rate line_discount refund {NO_EXTRAS}", False),
    "toast-items": (shop_of.toast, "discount shipping refund tip", False),
}
SEEDS = seeds(1)
STEPS = (
    *("quarantined", "older_versions", "not_sales", "void", "refunds", "tax", "shipping"),
    *("gift_cards", "tips", "fees", "other"),
)


def export_and_truth(layout, seed):
    write, lacks, refunds_are_dated = LAYOUTS[layout]
    orders = limited(sales(f"{layout} {seed}"), lacks.split())
    rows = [row for order in orders for row in write(order)]
    return rows, truth(orders, refunds_are_dated=refunds_are_dated)


def by_month(shop):
    rows = shop.rows(
        "select month, sum(revenue) as r, sum(tax) as t, sum(shipping) as s "
        "from fact_orders join dim_dates on order_date = date group by 1"
    )
    names = ("revenue", "tax", "shipping")
    return {
        (month, name): amount
        for month, *amounts in rows
        for name, amount in zip(names, amounts, strict=True)
        if amount
    }


def assert_true(shop, rows, expected):
    result = shop.load(as_csv(rows))
    assert (result.status, result.question, result.errors) == ("loaded", None, [])
    assert by_month(shop) == expected
    [bridge] = result.bridge
    assert bridge.total - sum(getattr(bridge, step) for step in STEPS) == bridge.revenue
    assert bridge.revenue == shop.revenue()
    return result


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_true_sums(shop, layout, seed):
    rows, expected = export_and_truth(layout, seed)
    [report] = assert_true(shop, rows, expected).files
    assert report.preset == (None if "line" in layout or "sums" in layout else layout.split()[0])


@pytest.mark.thorough
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.sampled(every=3)
def test_so_it_does_in_any_order_and_in_small_parts(shop, small_parts, layout, seed):
    is_shuffled = (list(LAYOUTS).index(layout) + seed) % 2
    rows, expected = export_and_truth(layout, seed)
    header = dict.fromkeys((name for row in rows for name in row), "")
    if is_shuffled:
        random.Random(seed).shuffle(rows)
    assert_true(shop, [header | row for row in rows], expected)
    assert not shop.failed_checks()
    assert shop.rebuild().files == []


def test_the_bridge_starts_from_the_files_own_total(shop):
    orders = sales(7)
    result = shop.load(as_csv([row for order in orders for row in shop_of.shopify(order, True)]))
    [bridge], sold = result.bridge, [order for order in orders if not order.is_cancelled]
    assert bridge.total == sum(order.total for order in orders)
    assert bridge.void == sum(order.total for order in orders if order.is_cancelled)
    assert bridge.refunds == sum(order.paid_back for order in sold)
    assert bridge.gift_cards == sum(order.gift_card for order in sold) > 0
    assert bridge.tips == sum(order.tip for order in sold) > 0
    assert bridge.other == 0
