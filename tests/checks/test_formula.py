"""A line's money, from its cells and its file's formula."""

import polars as pl
import pytest

from frames import checked, text_and_plan, values
from retail_etl.checks import formula
from retail_etl.checks.rows import check
from retail_etl.infer.plan import Formula
from retail_etl.model.columns import MONEY, Checked, Text

LINE = ("quantity", "unit_price", "discount", "amount", "tax", "derived")


def one_order_each(columns, *rows, **settings):
    lines = "".join(f"{n},2026-03-01,{row}\n" for n, row in enumerate(rows))
    return checked(f"order_id,date,{columns}\n{lines}", **settings)


def evaluate(expression, **cells):
    numbers = {formula.cell_name(field): [value] for field, value in cells.items()}
    return float(pl.DataFrame(numbers).cast(MONEY).select(expression).item())


@pytest.mark.parametrize(
    ("kind", "discount", "after"),
    [(None, 5, 40), ("money", 5, 35), ("fraction", 0.25, 30), ("percent", 25, 30)],
)
def test_a_discount_comes_off_and_goes_back_on(kind, discount, after):
    own = Formula(discount=kind)
    assert evaluate(formula.after_discount(pl.lit(40, MONEY), own), discount=discount) == after
    assert evaluate(formula.before_discount(pl.lit(after, MONEY), own), discount=discount) == 40


@pytest.mark.parametrize(
    ("own", "tax", "net"),
    [
        (Formula(), 4, 29),
        (Formula(tax="money"), 4, 25),
        (Formula(tax="money", shipping=True), 4, 20),
        (Formula(tax="percent", shipping=True), 20, 20),
    ],
)
def test_the_stated_net_is_the_total_less_what_the_formula_adds(own, tax, net):
    assert evaluate(formula.stated_net(own), amount=29, tax=tax, shipping=5, shipping_tax=0) == net


def test_a_blank_one_of_quantity_price_and_total_is_worked_out():
    rows = one_order_each("qty,price,total", "2,5.00,10.00", ",5.00,10.00", "2,,10.00", "2,5.00,")
    assert values(rows, *LINE) == [
        (2, 5, 0, 10, None, derived) for derived in (None, "quantity", "unit_price", "amount")
    ]


def test_a_quantity_that_is_worked_out_is_whole_if_only_rounding_says_otherwise():
    rows = one_order_each("qty,price,total", "1,1.00,1.00", ",3.33,10.00", ",4.00,10.00")
    assert values(rows, "quantity", "faults")[1:] == [(3, None), (2.5, "invalid_quantity:fraction")]


def test_rates_become_money():
    rows = one_order_each("qty,price,discount,vat rate,total", "2,10.00,10%,20,21.60")
    assert values(rows, *LINE) == [(2, 10, 2, 18, 3.6, None)]


def test_a_price_follows_from_a_total_before_its_discount():
    rows = one_order_each("qty,discount amount,net sales", "4,2.00,18.00")
    assert values(rows, *LINE) == [(4, 5, 2, 18, None, None)]


def test_the_checks_give_the_columns_that_they_declare():
    text, plan = text_and_plan("order_id,date,qty,price,total\n1,2026-03-01,2,5,10\n")
    assert Text.schema().items() <= text.schema.items()
    found = check(text, plan).schema
    assert {name: found[name].base_type() for name in Checked.schema()} == {
        name: kind.base_type() for name, kind in Checked.schema().items()
    }
