"""What makes a row bad, and what a good one is worth."""

from decimal import Decimal

import pytest

from support import export

GOOD = "1,2026-03-01,ann,mug,1,10.00,paid"
REVENUE = "select order_id, amount, revenue from fact_orders order by order_id, line_no"


@pytest.mark.parametrize(
    ("row", "reasons"),
    [
        (",2026-03-01,ann,mug,1,10.00,paid", "missing_value"),
        ("2,N/A,ann,mug,1,10.00,paid", "missing_value"),
        ("2,2026-03-01,ann,mug,,10.00,paid", "missing_value"),
        ("2,2026-03-01,ann,mug,0,10.00,paid", "invalid_quantity"),
        ("2,2026-03-01,ann,mug,1.5,10.00,paid", "invalid_quantity"),
        ("2,2026-03-01,ann,mug,true,10.00,paid", "invalid_quantity"),
        ("2,2026-03-01,ann,mug,-1,10.00,paid", "negative_quantity"),
        ("2,2026-03-01,ann,mug,1,-10.00,paid", "negative_amount"),
        ("2,2026-03-01,ann,mug,999999999999,999999999999,paid", "invalid_amount"),
        ("1,2026-03-01,bob,pan,1,10.00,paid", "order_conflict"),
        (GOOD, "duplicate_row"),
        (",soon,ann,mug,x,y,paid", "missing_value, invalid_date, invalid_quantity, invalid_amount"),
    ],
)
def test_a_bad_row_gets_all_its_reasons(shop, row, reasons):
    shop.load(export(GOOD, row))
    assert shop.rejects() == [(3, reasons)]
    assert shop.revenue() == 10


def test_a_bad_row_does_not_take_the_key_from_a_good_one(shop):
    shop.load(
        "order_id,line_no,date,amount\n1,1,soon,5\n1,1,2026-03-01,6\n1,1,2026-03-01,7\n1,2,2026-03-01,8\n"
    )
    assert shop.rejects() == [(2, "invalid_date"), (4, "duplicate_key")]


@pytest.mark.parametrize(("repeats", "revenue"), [("auto", 45), ("keep", 60), ("reject", 35)])
def test_a_copied_order_is_told_from_a_second_scan(shop, repeats, revenue):
    copied = [GOOD, "1,2026-03-01,ann,cup,1,5.00,paid"] * 2
    scanned = ["2,2026-03-01,bob,mug,1,10.00,paid"] * 2 + ["2,2026-03-01,bob,jug,1,10.00,paid"]
    result = shop.load(export(*copied, *scanned), repeats=repeats)
    assert shop.revenue() == revenue
    assert ("1 repeated line kept" in " ".join(result.files[0].notes)) == (repeats == "auto")


def test_only_sales_that_stand_are_revenue(shop):
    statuses = ["Pending", "CANCELLED", "failed", "voided", "refunded", "partially_refunded"]
    shop.load(
        export(
            *(f"{n},2026-03-01,ann,mug,1,10,{s}" for n, s in enumerate(statuses)),
            "9,2026-03-01,,,,,canceled",
        )
    )
    assert [revenue for *_, revenue in shop.rows(REVENUE)] == [10, 0, 0, 0, 0, 10, 0]
    assert shop.column("select status from fact_orders where order_id = '1'") == ["cancelled"]


def test_a_status_is_understood_in_other_words(shop):
    void = [
        "Zurückerstattet",
        "Rembourse",
        "Full refund",
        "Cancelled - out of stock",
        "CANCELLED_BY_BUYER",
        "wc-failed",
    ]
    standing = [
        "Refund requested",
        "refund failed",
        "Teilweise erstattet",
        "not returned",
        "Delivery failed",
        "unpaid",
    ]
    shop.load(
        export(
            *(f"{n},2026-03-01,ann,mug,1,1,{status}" for n, status in enumerate(void + standing))
        )
    )
    assert shop.column("select revenue from fact_orders order by source_line") == [0] * 6 + [1] * 6


def test_a_negative_line_is_a_return_only_if_the_file_says_so(shop):
    returns = [
        "C7,2026-03-02,ann,mug,-1,3,",
        "8,2026-03-02,ann,mug,-1,2,returned",
        "9,2026-03-02,ann,mug,-1,1,",
    ]
    result = shop.load(export(GOOD, *returns))
    assert shop.revenue() == 5
    assert result.money[0].rejected == -1


def test_a_prefix_that_sales_have_too_marks_no_return(shop):
    shop.load(export("A" + GOOD, "A2,2026-03-02,ann,mug,-1,3,"))
    assert shop.rejects() == [(3, "negative_quantity")]


def test_a_refund_as_status_and_as_line_comes_off_once(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,10,refunded", "1,2026-03-05,ann,mug,-1,10,refunded"))
    assert shop.rows(REVENUE) == [("1", 10, 10), ("1", -10, -10)]


def test_blank_cells_are_filled_from_the_same_order_only(shop):
    shop.load(export(GOOD, "2,2026-03-02,,cup,1,5,", "1,,,pan,1,5,", "3,,bob,pan,1,5,"))
    assert shop.rows("select order_id, customer_id, status from fact_orders order by 1") == [
        ("1", "ann", "paid"),
        ("1", "ann", "paid"),
        ("2", "(unknown)", None),
    ]
    assert shop.rejects() == [(5, "missing_value")]


def test_the_unknown_member_exists_only_once_it_is_used(shop):
    shop.load(export(GOOD))
    assert shop.column("select customer_id from dim_customers") == ["ann"]
    shop.load(export("2,2026-03-01,,mug,1,10,paid"))
    assert shop.column("select customer_id from dim_customers order by 1") == ["(unknown)", "ann"]


def test_a_derived_id_ignores_case_and_spells_nothing_out(shop):
    shop.load(
        "order_id,date,email,amount\n1,2026-03-01,Ann@Example.com,1\n2,2026-03-01,ann@example.com ,1\n"
    )
    [customer] = shop.column("select customer_id from dim_customers")
    assert "ann" not in customer.lower()


def test_two_shops_numbers_stay_apart_and_skus_are_shared(shop):
    shop.load(export(GOOD))
    shop.load(export(GOOD.replace("10.00", "11.00")), source="market")
    assert shop.rows("select source, customer_id, product_id from fact_orders order by 1") == [
        ("default", "ann", "mug"),
        ("market", "market:ann", "mug"),
    ]


def test_money_is_exact(shop):
    shop.load(
        export("1,2026-03-01,ann,mug,3,0.435,", "2,2026-03-01,ann,mug,0.5,0.1,"),
        fractional_quantities=True,
    )
    assert shop.revenue() == Decimal("1.355")


def test_a_total_may_pass_a_trillion(shop):
    result = shop.load(
        export(*(f"{n},2026-03-01,ann,mug,1,900000000000," for n in range(3))), dashboard=True
    )
    assert result.money[0].read == shop.revenue() == 27 * 10**11
    assert not shop.failed_checks()


def mixed(good, bad):
    return export(
        *(f"{n},{'soon' if n < bad else '2026-03-01'},ann,mug,1,10,paid" for n in range(good + bad))
    )


@pytest.mark.parametrize(
    ("good", "bad", "settings", "status"),
    [
        (0, 1, {}, "refused"),
        (1, 98, {}, "loaded"),
        (50, 50, {}, "loaded"),
        (49, 51, {}, "refused"),
        (9, 1, {"strict": True}, "refused"),
        (9, 1, {"expect_rows": 10, "expect_amount": "100.00"}, "loaded"),
        (9, 1, {"expect_rows": 9}, "refused"),
        (9, 1, {"expect_amount": "100.01"}, "refused"),
    ],
)
def test_the_gate(shop, good, bad, settings, status):
    assert shop.load(mixed(good, bad), **settings).status == status
    assert shop.revenue() == (10 * good if status == "loaded" else 0)
    assert not shop.failed_checks()
