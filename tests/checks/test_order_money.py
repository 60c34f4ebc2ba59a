"""An order's own discount, refund and subtotal, shared between its lines."""

import random
from decimal import Decimal

import polars as pl
import pytest

from frames import checked, values
from retail_etl.checks.shares import spread
from retail_etl.model.columns import MONEY, Checked
from support import seeds

SHARED = ("amount", "discount", "refund_given")


def order(*rows):
    """Each row is a quantity, a price, and the order's subtotal, discount and refund."""
    fields = ("quantity", "unit_price", "order_subtotal", "order_discount", "order_refund")
    lines = "".join(f"1,2026-03-01,p{n},{row}\n" for n, row in enumerate(rows))
    csv = f"order_id,date,sku,{','.join(fields)}\n{lines}"
    return checked(csv, columns={field: field for field in fields})


@pytest.mark.parametrize("seed", seeds(2))
def test_shares_add_up_exactly_and_none_is_a_cent_out(seed):
    dice = random.Random(seed)
    lines = [
        (n, Decimal(dice.randint(1, 9999)) / 100)
        for n in range(50)
        for _ in range(dice.randint(1, 6))
    ]
    rows = pl.DataFrame(lines, schema={Checked.ORDER: pl.UInt32, "weight": MONEY}, orient="row")
    rows = rows.with_columns(share=spread(rows, pl.lit(10, MONEY), pl.col("weight")))
    for own in rows.partition_by(Checked.ORDER):
        assert own["share"].sum() == 10
        for weight, share in own.select("weight", "share").rows():
            assert abs(share - 10 * weight / own["weight"].sum()) <= Decimal("0.01")


def test_a_discount_and_a_refund_go_by_the_value_of_the_lines():
    rows = order("1,30,,10,20", "1,10,,,")
    assert values(rows, *SHARED) == [(22.5, 7.5, 15), (7.5, 2.5, 5)]


def test_the_subtotal_tells_the_discount_better_than_its_own_cell():
    assert values(order("1,30,36,9,", "1,10,,,"), "amount") == [(27,), (9,)]


def test_no_more_is_refunded_than_the_lines_are_worth():
    assert values(order("1,30,,,55", "1,10,,,"), "refund_given") == [(30,), (10,)]


@pytest.mark.parametrize(
    "sums", ["50,,", ",41,"], ids=["subtotal above the lines", "discount above them"]
)
def test_sums_that_cannot_be_are_a_fault_of_every_line(sums):
    rows = order(f"1,30,{sums}", "1,10,,,")
    assert rows["faults"].to_list() == ["amount_mismatch:order_subtotal"] * 2


def test_a_bad_line_holds_its_order_and_the_others_get_their_likeliest_share():
    rows = order("1,30,36,4,", "x,10,,,")
    assert values(rows, "amount", Checked.HOLDS_ORDER) == [(27, False), (None, True)]


def test_a_bad_line_holds_nothing_where_nothing_is_shared():
    assert not order("1,30,40,0,", "x,10,,,")[Checked.HOLDS_ORDER].any()


def test_lines_without_a_price_share_the_subtotal_by_quantity():
    csv = "order_id,date,sku,qty,sum\n1,2026-03-01,a,3,20\n1,2026-03-01,b,1,20\n"
    rows = checked(csv, columns={"order_subtotal": "sum"})
    assert values(rows, "amount", "unit_price") == [(15, 5), (5, 5)]
