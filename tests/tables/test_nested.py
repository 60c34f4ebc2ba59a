"""JSON whose lines stand inside their orders."""

import json
from decimal import Decimal

import polars as pl
import pytest

import retail_etl

BY_MONTH = (
    "select month, sum(revenue), sum(tax), sum(shipping) from fact_orders "
    "join dim_dates on order_date = date group by 1 order by 1"
)
ORDERS = [
    {
        "id": 1,
        "date": "2026-03-01",
        "customer": {"name": "Ann Stone"},
        "shipping": 5,
        "items": [
            {
                "name": "Mug",
                "qty": 2,
                "price": 10.10,
                "discounts": [{"amount": 0.1}, {"amount": "0.10"}],
            },
            {"name": 'Pot "XL"', "qty": 1, "price": 30},
        ],
        "refunds": [{"amount": 10, "created_at": "2026-04-02"}],
    },
    {
        "id": 2,
        "date": "2026-03-02",
        "shipping": 0,
        "items": [{"name": "Mug", "qty": 1, "price": 10}] * 2,
    },
]
WRAPPED = {
    "a list": json.dumps(ORDERS, indent=2),
    "lines": "\n".join(map(json.dumps, ORDERS)),
    "in a page": json.dumps({"meta": {"page": 1}, "data": {"results": ORDERS}}),
    "by id": json.dumps({f"o{order['id']}": order for order in ORDERS}),
    "in pages": json.dumps([{"page": 1, "orders": ORDERS[:1]}, {"page": 2, "orders": ORDERS[1:]}]),
    "lines by id": json.dumps(
        [one | {"items": {f"k{n}": line for n, line in enumerate(one["items"])}} for one in ORDERS]
    ),
    "in a cell": pl.DataFrame(
        [
            {
                key: json.dumps(order.get(key, [])) if key in ("items", "refunds") else order[key]
                for key in ("id", "date", "shipping", "items", "refunds")
            }
            for order in ORDERS
        ]
    ).write_csv(),
}


@pytest.mark.parametrize("way", WRAPPED)
def test_each_line_is_a_row_and_its_orders_money_counts_once(shop, way):
    result = shop.load(WRAPPED[way])
    assert (result.rows.accepted, result.question) == (5, None)
    assert [(month, revenue) for month, revenue, *_ in shop.rows(BY_MONTH)] == [(3, 70), (4, -10)]
    assert shop.column("select sum(shipping) from fact_orders") == [5]
    assert 'Pot "XL"' in shop.column("select product_name from dim_products")
    line = retail_etl.trace("1", warehouse=shop.warehouse).versions[0].lines
    assert any(one.original["(place in the file)"].endswith(", item 2") for one in line)


MUG = {"name": "Mug", "quantity": 2, "price": 10}


def orders_with(*parts):
    return json.dumps([{"id": n, "date": "2026-03-01"} | one for n, one in enumerate(parts, 1)])


def test_each_refund_falls_on_its_own_day_and_one_that_failed_on_none(shop):
    refunds = [
        {"amount": 5.5, "date": "2026-04-02"},
        {"refund_amount": 11, "date": "2026-05-02"},
        {"amount": 1, "date": "2026-05-03", "status": "failed"},
    ]
    order = {"items": [MUG | {"tax": 2}], "total": 22}
    shop.load(orders_with(order | {"refunds": refunds[:1]}))
    result = shop.load(orders_with(order | {"refunds": refunds}))
    assert (result.reasons, result.question) == ({}, None)
    assert [row[:3] for row in shop.rows(BY_MONTH)] == [(3, 20, 2), (4, -5, -0.5), (5, -10, -1)]


@pytest.mark.parametrize(
    ("second", "revenue"),
    [
        ({"items": MUG}, 40),
        ({"items": [MUG], "services": [{"name": "Engraving", "quantity": 1, "price": 6}]}, 46),
        ({"items": [MUG], "suggested": [MUG]}, 40),
        ({"items": [MUG | {"price": {"$numberDecimal": "10.50"}}]}, 41),
        ({"items": [MUG | {"price": {"amount": 1050, "divisor": 100}}]}, 41),
    ],
)
def test_other_ways_of_writing_lines(shop, second, revenue):
    result = shop.load(orders_with({"items": [MUG]}, second))
    assert (result.reasons, result.question, shop.revenue()) == ({}, None, revenue)


@pytest.mark.parametrize(("answer", "revenue"), [(0, 43), (1, 40)])
def test_modifiers_that_no_total_explains_are_asked_about(shop, answer, revenue):
    wrapped = MUG | {"modifiers": [{"name": "Wrap", "price": 1.5}]}
    file = shop.file(orders_with({"items": [MUG]}, {"items": [wrapped]}))
    shop.load(file, **shop.load(file).question.answers[answer].settings)
    assert shop.revenue() == revenue


def test_a_lines_own_id_is_not_its_orders(shop):
    lines = [MUG | {"transaction_id": number} for number in (71, 72)]
    shop.load(json.dumps([{"receipt_id": 5, "date": "2026-03-01", "transactions": lines}]))
    assert shop.column("select order_id from fact_orders") == ["5", "5"]


def test_an_order_that_two_pages_repeat_is_not_counted_twice(shop):
    result = shop.load(json.dumps([ORDERS[0], ORDERS[1], ORDERS[1]]))
    assert (shop.revenue(), result.reasons) == (60, {"duplicate_row": 2})


def test_orders_are_unnested_in_parts(shop, small_parts):
    shop.load(json.dumps([ORDERS[1] | {"id": number} for number in range(1, 80)]))
    assert shop.revenue() == 79 * 20
    assert "the same rows as before" in shop.rebuild().message


def shopify(**more):
    """Two mugs at 30.00 with 6.00 off and a fifth of VAT in them, and 6.00 of taxed shipping."""
    line = {
        "id": 12,
        "name": "Mug",
        "sku": "M",
        "quantity": 2,
        "price": "30.00",
        "gift_card": False,
        "discount_allocations": [{"amount": "6.00"}],
        "tax_lines": [{"price": "9.00"}],
    }
    order = {
        "id": 5,
        "name": "#1001",
        "created_at": "2026-09-28T10:00:00+01:00",
        "currency": "GBP",
        "financial_status": "paid",
        "taxes_included": True,
        "test": False,
        "total_discounts": "6.00",
        "line_items": [line],
        "shipping_lines": [{"price": "6.00", "tax_lines": [{"price": "1.00"}]}],
    }
    return json.dumps({"order": order | more})


def refund(**parts):
    return [{"created_at": "2026-10-05T09:00:00+01:00", **parts}]


def back(units):
    return [
        {"line_item_id": 12, "quantity": units, "subtotal": 27.0 * units, "total_tax": 4.5 * units}
    ]


SOLD = (9, 45, 10, 5)
SHIPPING_BACK = [{"kind": "shipping_refund", "amount": "-6.00", "tax_amount": "-1.00"}]
SHOPIFY = {
    "paid": ({}, [SOLD]),
    "a test": ({"test": True}, [(9, 0, 0, 0)]),
    "tax on top": ({"taxes_included": False}, [(9, 54, 10, 6)]),
    "one mug back": ({"refunds": refund(refund_line_items=back(1))}, [SOLD, (10, -22.5, -4.5, 0)]),
    "all back": (
        {
            "financial_status": "refunded",
            "refunds": refund(refund_line_items=back(2), order_adjustments=SHIPPING_BACK),
        },
        [SOLD, (10, -45, -10, -5)],
    ),
    "a sum back": (
        {"refunds": refund(order_adjustments=[{"kind": "refund_discrepancy", "amount": "-12.00"}])},
        [SOLD, (10, -10, -2, 0)],
    ),
    "cancelled and paid back": (
        {
            "cancelled_at": "2026-10-05T09:00:00+01:00",
            "financial_status": "refunded",
            "refunds": refund(refund_line_items=back(2)),
        },
        None,
    ),
}


def figures(shop):
    return [tuple(float(one or 0) for one in row) for row in shop.rows(BY_MONTH)]


@pytest.mark.parametrize("case", SHOPIFY)
def test_shopifys_rest_orders(shop, case):
    more, months = SHOPIFY[case]
    result = shop.load(shopify(**more))
    assert (result.files[0].preset, result.rows.rejected) == ("shopify-api", 0)
    assert figures(shop) == months if months else shop.revenue() == 0


def graphql(has_next_page):
    def money(amount):
        return {"shopMoney": {"amount": amount}}

    line = {
        "id": "gid://shopify/LineItem/12",
        "name": "Mug",
        "quantity": 2,
        "originalUnitPriceSet": money("30.0"),
        "discountAllocations": [{"allocatedAmountSet": money("6.0")}],
        "taxLines": [{"priceSet": money("9.0")}],
    }
    returned = {
        "lineItem": {"id": line["id"]},
        "quantity": 1,
        "subtotalSet": money("27.0"),
        "totalTaxSet": money("4.5"),
    }
    order = {
        "name": "#1001",
        "createdAt": "2026-09-28T10:00:00Z",
        "taxesIncluded": True,
        "displayFinancialStatus": "PARTIALLY_REFUNDED",
        "lineItems": {"edges": [{"node": line}], "pageInfo": {"hasNextPage": has_next_page}},
        "refunds": [
            {"createdAt": "2026-10-05T09:00:00Z", "refundLineItems": {"nodes": [returned]}}
        ],
    }
    return json.dumps({"data": {"orders": {"edges": [{"cursor": "x", "node": order}]}}})


def test_shopifys_graphql_orders_must_have_all_their_lines(shop):
    assert "lacks some of its lines" in shop.load(graphql(True)).message
    shop.load(graphql(False))
    assert figures(shop) == [(9, 45, 9, 0), (10, -22.5, -4.5, 0)]
    assert shop.column("select product_name from dim_products") == ["Mug"]


def test_woocommerces_orders_with_fees_and_a_refund(shop):
    order = {
        "id": 7,
        "status": "completed",
        "date_created": "2026-03-01T10:00:00",
        "currency": "EUR",
        "total": "48.00",
        "shipping_total": "5.00",
        "shipping_tax": "0.00",
        "line_items": [
            {
                "id": 1,
                "name": "Mug",
                "quantity": 2,
                "subtotal": "50.00",
                "total": "45.00",
                "total_tax": "0.00",
            }
        ],
        "fee_lines": [
            {"id": 2, "name": "Wrapping", "total": "3.00"},
            {"id": 3, "name": "Loyalty", "total": "-5.00"},
        ],
        "refunds": [{"id": 9, "total": "-10.00"}],
    }
    assert shop.load(json.dumps([order])).rows.rejected == 0
    assert shop.revenue() == 30
    assert shop.column("select amount from fact_orders where kind = 'fee'") == [3]


def test_squares_orders_are_in_cents_and_a_return_is_an_order_of_its_own(shop):
    def item(total, tax):
        money = {"total_money": total, "total_tax_money": tax}
        return {"name": "Latte", "quantity": "1"} | {
            key: {"amount": cents, "currency": "USD"} for key, cents in money.items()
        }

    common = {"location_id": "L1", "state": "COMPLETED", "total_money": {"amount": 0}}
    orders = [
        common
        | {"id": "a", "created_at": "2026-03-01T10:00:00Z", "line_items": [item(550, 50)] * 2},
        common
        | {
            "id": "b",
            "created_at": "2026-04-01T10:00:00Z",
            "returns": [{"source_order_id": "a", "return_line_items": [item(550, 50)]}],
        },
    ]
    shop.load(json.dumps({"orders": orders}))
    assert figures(shop) == [(3, 10, 1, 0), (4, -5, -0.5, 0)]


def test_no_number_passes_through_a_float(shop):
    shop.load(
        '[{"id": 12345678901234567891, "date": "2026-03-01", "items": [{"qty": 1, "price": 123456789012.123456}]}]'
    )
    assert shop.rows("select order_id, amount from fact_orders") == [
        ("12345678901234567891", Decimal("123456789012.123456"))
    ]


@pytest.mark.parametrize(("amount", "units"), [(20, -2), (19.99, -2)])
def test_a_refund_may_say_what_came_back(shop, amount, units):
    line = {"sku": "M", "quantity": 3, "price": 10}
    refund = {"sku": "M", "quantity": 2, "amount": amount, "date": "2026-04-02"}
    shop.load(orders_with({"items": [line], "refunds": [refund]}))
    back = shop.rows("select product_id, quantity, revenue from fact_orders where is_return")
    assert [(sku, count, float(money)) for sku, count, money in back] == [("M", units, -amount)]


SOLD_GOODS = [
    {"id": 71, "sku": "M", "name": "Mug", "quantity": 3, "price": 10, "tax": 3},
    {"id": 72, "sku": "P", "name": "Pot", "quantity": 1, "price": 30, "tax": 3},
]
BOTH_BACK = [("M", -2, -20, -8), ("P", -1, -30, -12)]
ITEMISED = {
    "by code": (
        {"amount": 55, "items": [{"sku": "M", "qty": 2}, {"sku": "P", "qty": 1}]},
        BOTH_BACK,
    ),
    "by line and by name": (
        {"amount": 55, "lines": [{"line_id": 71, "quantity": 2}, {"name": "Pot", "quantity": 1}]},
        BOTH_BACK,
    ),
    "with their own money": (
        {"items": [{"sku": "M", "qty": 2, "amount": 22}, {"sku": "P", "qty": 1, "price": 30}]},
        BOTH_BACK,
    ),
    "without units": ({"amount": 11, "items": [{"sku": "M"}]}, [("(unknown)", -1, -10, 0)]),
}


@pytest.mark.parametrize(("refund", "back"), ITEMISED.values(), ids=ITEMISED)
def test_the_goods_that_a_refund_lists_come_back_with_their_cost(shop, refund, back):
    order = {"items": SOLD_GOODS, "refunds": [refund | {"date": "2026-04-02"}]}
    result = shop.load(orders_with(order), "sku,cost\nM,4\nP,12\n")
    assert (result.reasons, result.question) == ({}, None)
    query = "select product_id, quantity, revenue, cost from sales where is_return order by 1"
    assert shop.rows(query) == back


def bills(*, has_prices=True, **sums):
    """Three orders without ids, whose lines come to 445."""
    baskets = [[("Fan", 1, 200)], [("Plug", 2, 15), ("Fan", 1, 200)], [("Plug", 1, 15)]]
    keys = ["name", "quantity", "price"][: 2 + has_prices]
    return [
        {"items": [dict(zip(keys, line, strict=False)) for line in basket]}
        | {name: values[index] for name, values in sums.items()}
        for index, basket in enumerate(baskets)
    ]


DAYS, TOTALS, DISCOUNTS = ["2026-03-14", "2026-03-14", "2026-03-15"], [200, 230, 15], [10, 20, 0]


@pytest.mark.parametrize("ids", [{}, {"id": [None] * 3}, {"id": [1, 2, 3]}], ids=str)
@pytest.mark.parametrize(
    ("sums", "revenue"),
    [
        ({"total": TOTALS}, 445),
        ({"total": TOTALS, "has_prices": False}, 445),
        ({"discount_amount": DISCOUNTS}, 415),
        ({"total": TOTALS, "discount": DISCOUNTS, "final": [190, 210, 15]}, 415),
        ({"total": [205, 235, 20], "shipping": [5, 5, 5]}, 445),
    ],
)
def test_an_orders_money_counts_once_with_or_without_an_id(shop, ids, sums, revenue):
    result = shop.load(json.dumps(bills(date=DAYS, **ids, **sums)))
    assert (result.rows.rejected, result.question, shop.revenue()) == (0, None, revenue)
    assert not shop.failed_checks()


@pytest.mark.parametrize(("answer", "revenue"), [("No", 445), ("Yes", 415)])
def test_a_total_that_lacks_the_discount_beside_it_is_asked_about(shop, answer, revenue):
    file = shop.file(json.dumps(bills(date=DAYS, id=[1, 2, 3], total=TOTALS, discount=DISCOUNTS)))
    [chosen] = [one for one in shop.load(file).question.answers if one.label.startswith(answer)]
    shop.load(file, **chosen.settings)
    assert shop.revenue() == revenue


def test_orders_that_are_listed_under_their_day_take_it(shop):
    first, second, third = bills(total=TOTALS)
    days = {"2026-03-14": [first, second], "2026-03-15": [], "2026-03-16": [third]}
    shop.load(json.dumps(days))
    by_day = shop.rows("select order_date, sum(revenue) from fact_orders group by 1 order by 1")
    assert [(day.day, revenue) for day, revenue in by_day] == [(14, 430), (16, 15)]
