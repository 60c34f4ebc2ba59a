"""Small files whose revenue, tax and shipping were worked out apart from the product."""

import io
from decimal import Decimal

import pytest
import xlsxwriter

import retail_etl
from retail_etl.infer.words import sense

PRICED = "product,qty,price"


def export(text):
    """`columns | row | row`, where each row starts with its order's number."""
    header, *rows = (part.strip() for part in text.split("|"))
    return f"date,order_id,{header}\n" + "".join(f"2026-03-14,{row}\n" for row in rows)


def sums(shop):
    [row] = shop.rows(
        "select sum(revenue) as r, sum(tax) as t, sum(shipping) as s from fact_orders"
    )
    return tuple(float(amount or 0) for amount in row)


def by_month(shop):
    query = "select month, sum(revenue) from fact_orders join dim_dates on order_date = date"
    return dict(shop.rows(f"{query} group by 1"))


UNDERSTOOD = {
    "tax inside, by its rate": (f"{PRICED},VAT | 1,mug,1,120,20 | 2,cap,1,36,6", 130, 26, 0),
    "and after a discount": (
        f"{PRICED},Discount Amount,VAT | 1,mug,1,120,12,18 | 2,cap,1,36,6,5",
        115,
        23,
        0,
    ),
    "a sales tax that looks like VAT inside": (
        f"{PRICED},Tax | 1,mug,1,20.00,1.65 | 2,cap,1,40.00,3.30",
        60,
        4.95,
        0,
    ),
    "a quarter inside": (f"{PRICED},Moms | 1,mug,1,125,25", 100, 25, 0),
    "two rates in columns of their own": (
        "Brutto,MwSt 19%,MwSt 7% | 1,119,19,0 | 2,53.50,0,3.50",
        150,
        22.5,
        0,
    ),
    "a row that says so": (
        f"{PRICED},Tax,Tax Included | 1,mug,1,125,25,yes | 2,cap,1,50,10,no",
        150,
        35,
        0,
    ),
    "two taxes": ("CGST,SGST,Invoice Total | 1,9,9,118", 100, 18, 0),
    "tax for one unit": ("product,qty,Price inc VAT,VAT | 1,mug,3,12,2 | 2,cap,2,24,4", 70, 14, 0),
    "a rate under a plain name": (
        f"{PRICED},VAT,Total | 1,mug,1,37.50,20,45 | 2,cap,1,12.50,20,15",
        50,
        10,
        0,
    ),
    "a line of tax": ("product,amount | 1,Mug,100 | 1,Sales Tax,8", 100, 8, 0),
    "none on what was not sold": (
        "amount,tax,shipping,status | 1,20,2,1,paid | 2,50,5,3,refunded | 3,70,7,4,void",
        20,
        2,
        1,
    ),
    "the order's sums on each line": (
        f"{PRICED},shipping,tax,total | 1,a,1,80,5,10,115 | 1,b,1,20,5,10,115",
        100,
        10,
        5,
    ),
    "its shipping without a total": (f"{PRICED},shipping | 1,a,1,80,5 | 1,b,1,20,5", 100, 0, 5),
    "its discount beside line totals": (
        "product,Line Total,Order Discount | 1,a,80,10 | 1,b,20,10",
        90,
        0,
        0,
    ),
    "a discount above its line": (
        f"{PRICED},Discount Amount | 1,pen,1,5,10 | 1,mug,1,80,",
        75,
        0,
        0,
    ),
    "a discount for one unit": (
        f"{PRICED},Discount,Total | 1,mug,3,10,2,24 | 2,cap,2,20,5,30",
        54,
        0,
        0,
    ),
    "a discount of each row's own kind": (
        f"{PRICED},Discount Type,Discount Value | 1,a,1,200,percent,10 | 2,b,1,50,fixed,5",
        225,
        0,
        0,
    ),
    "a tip in the total": ("Subtotal,Tax,Tip,Total | 1,100,8,15,123 | 2,50,4,0,54", 150, 12, 0),
    "a fee": ("Gross,Processing Fee,Net | 1,100,3,97", 100, 0, 0),
    "a net that has had its refund": ("Gross Sales,Refunds,Net Sales | 1,50,20,30", 30, 0, 0),
    "a refund on the first line": (
        "product,amount,Refunded Amount | 1,a,20,90 | 1,b,80,",
        10,
        0,
        0,
    ),
    "a credit note with a suffix": (
        "product,amount,status | 7,a,100,refunded | 7-R,a,-100, | 8,a,5,paid",
        5,
        0,
        0,
    ),
    "one that names its sale": (
        "amount,status,Original Order | 7,100,refunded, | 31,-100,,7",
        0,
        0,
        0,
    ),
    "a coupon and its reversal": (
        f"{PRICED} | 1,mug,1,100 | 1,Discount,1,-10 | R1,mug,-1,100 | R1,Discount,-1,-10",
        0,
        0,
        0,
    ),
    "postage, tips and gift cards": (
        "product,amount | 1,Mug,20 | 1,Shipping - UPS Ground,5 | 1,Tip (10%),2 | 1,E-Gift Voucher,50",
        20,
        0,
        5,
    ),
    "gift cards that only their category names": (
        "category,product,amount | 1,Gift Cards,$25,25 | 1,Gift Cards,Holder,2 | 1,Books,1984,9",
        11,
        0,
        0,
    ),
    "categories without products": (
        "category,amount | 1,Gift Cards,25 | 2,Delivery,12",
        12,
        0,
        0,
    ),
    "products that only sound so": (
        "product,amount | 1,Gift Card Holder,2 | 1,Shipping Box,3 | 1,Tip Jar,4",
        9,
        0,
        0,
    ),
    "a gift card that is spent": (
        "product,amount | 1,Gift Card,50 | 2,Mug,50 | 2,Gift Card,-50",
        50,
        0,
        0,
    ),
    "a status under any name": ("amount,Outcome | 1,10,Paid | 2,20,Cancelled", 10, 0, 0),
    "a ledger's types": (
        "amount,Type | 1,150,Invoice | 2,20,Credit | 3,130,Payment | ,500,Payout",
        130,
        0,
        0,
    ),
    "a transfer among ways to pay": (
        "amount,Transaction Type | 1,10,Cash | 2,20,Transfer",
        30,
        0,
        0,
    ),
    "beer": ("amount,Type | 1,10,Draft | 2,20,Bottle", 30, 0, 0),
    "yes and no": (
        "amount,Returned?,is_test,Cancelled By | 1,1,No,0, | 2,20,Yes,0, | 3,40,No,1, | 4,80,No,0,staff",
        1,
        0,
        0,
    ),
    "numbers that are no money": (
        "amount,Cost,Rating,Weight,Credit Terms | 1,20,7.25,4.50,1.25,30",
        20,
        0,
        0,
    ),
    "shipping in words": ("amount,Shipping | 1,20,Express | 2,5,Standard", 25, 0, 0),
    "a receipt's total": ("product,amount | 1,Mug,20 | 1,Cap,5 | 1,Order Total,25", 25, 0, 0),
    "a product called Total": ("product,amount | 1,Mug,20 | 1,Total,5 | 2,Total,5", 30, 0, 0),
}


@pytest.mark.parametrize("name", UNDERSTOOD)
def test_money_that_the_file_explains_needs_no_question(shop, name):
    text, *expected = UNDERSTOOD[name]
    result = shop.load(export(text))
    assert (result.status, result.question, result.errors) == ("loaded", None, [])
    assert sums(shop) == tuple(expected)
    assert [bridge.revenue for bridge in result.bridge if bridge.revenue] == [
        shop.revenue()
    ] * bool(expected[0])


@pytest.mark.parametrize(
    ("status", "meaning"),
    [
        *[
            (word, "sale")
            for word in ("Not paid", "On hold", "Refund failed", "Partially refunded")
        ],
        *[(word, "sale") for word in ("Return requested", "Delivery failed", "Selesai", "已完成")],
        *[(word, "void") for word in ("Cancelled - not paid", "checkout-draft", "SUSPECTED_FRAUD")],
        *[
            (word, "void")
            for word in ("İptal Edildi", "Отменён", "キャンセル済み", "Payment failed")
        ],
        *[(word, "return") for word in ("Rimborsato", "Zwrócone", "환불완료", "wc-refunded")],
        *[(word, None) for word in ("Order rescinded", "Not completed", "3", "Latest", "✗")],
    ],
)
def test_a_status_is_understood_or_unknown(status, meaning):
    assert sense(status).meaning == meaning


def test_unknown_words_are_asked_about_once_with_their_money(shop):
    first = export("amount,status | 1,10,ZA | 2,20,ZA | 3,400,ZX | 4,1,paid")
    question = shop.load(first).question
    assert "“zx” (400.00), “za” (30.00)" in question.text
    assert shop.json("load", shop.file(first), *question.answers[1].flags)["status"] == "loaded"
    assert shop.load(export("amount,status | 5,5,za | 6,70,ZX")).question is None
    assert shop.revenue() == 36


def test_tax_that_the_file_does_not_give_stays_in_unless_its_rate_is_given(shop):
    shop.load(file := shop.file(export("product,amount,shipping | 1,Mug,120,6 | 2,Gift Card,50,")))
    assert sums(shop) == (120, 0, 6)
    shop.load(file, tax_rate="20%")
    assert sums(shop) == (100, 21, 5)


def test_a_preset_asks_about_money_that_its_platform_leaves_open(shop):
    header = "Order ID,Order Creation Date,Deal Price,Quantity,Seller Bundle Discount\n"
    assert shop.load(header + "A1,2026-03-14,70.00,2,0.00\n").question is None
    question = shop.load(file := shop.file(header + "A2,2026-03-14,70.00,2,14.00\n")).question
    shop.load(file, **next(one.settings for one in question.answers if "discount" in one.settings))
    assert shop.revenue() == 140 + 126


def test_a_contract_says_what_a_line_is(shop):
    kinds = {"Postage": "product", "GC-1": "gift_card"}
    shop.load(export("product,sku,amount | 1,Postage,P,7 | 1,Treat,GC-1,50"), kinds=kinds)
    assert shop.rows("select kind, revenue from fact_orders") == [("product", 7), ("gift_card", 0)]


def test_a_dated_refund_comes_and_goes_with_its_sale(shop):
    header = "order_id,date,customer,amount,tax,refund_amount,refund_date\n"
    shop.load(header + "1,2026-03-14,ann,100,10,,\n")
    refund = shop.load(header + "1,2026-03-14,ann,100,10,22,2026-04-09\n")
    assert (by_month(shop), sums(shop)) == ({3: 100, 4: -20}, (80, 8, 0))
    assert (refund.effect[0].replaced.revenue, shop.failed_checks()) == (-20, {})
    assert retail_etl.sql("reconcile-counts", warehouse=shop.warehouse)["balanced"].all()
    assert retail_etl.dashboard(warehouse=shop.warehouse).quality.reconciled
    again = shop.load(header + "1,2026-03-14,ann,100,10,22,2026-04-09\n2,2026-03-15,bo,1,0,,\n")
    assert (again.orders.identical, shop.rebuild().files) == (1, [])
    shop.undo(again.run_id)
    shop.undo(refund.run_id)
    assert (by_month(shop), shop.failed_checks()) == ({3: 100}, {})


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_refund_by_status_and_by_credit_note_comes_off_once_in_either_order(shop, order):
    header = "order_id,date,product,qty,price,status\n"
    sale, note = "1,2026-03-14,pot,1,50,refunded\n", "R1,2026-04-09,pot,-1,50,\n"
    runs = {row: shop.load(header + row).run_id for row in [sale, note][order]}
    assert by_month(shop) == {3: 50, 4: -50}
    shop.undo(runs[note])
    assert (by_month(shop), shop.failed_checks()) == ({3: 0}, {})


def test_signs_stay_apart_and_a_currency_is_remembered_for_those_that_fit(shop):
    result = shop.load(export("amount | 1,$150.00"), export("amount | 2,¥15000"))
    assert [(one.currency, one.read) for one in result.money] == [("$", 150), ("¥", 15000)]
    shop.load(export("amount | 3,$1.00"), currency="CAD")
    shop.load(export("amount | 4,$2.00 | 5,4.00"), export("amount | 6,¥8"))
    totals = dict(shop.rows("select currency, sum(revenue) from fact_orders group by 1"))
    assert totals == {"$": 150, "CAD": 7, "¥": 15008}


def test_a_currency_that_contradicts_the_file_is_asked_about(shop):
    question = shop.load(file := shop.file(export("amount | 1,€5.00")), currency="USD").question
    assert [answer.effect[-5:] for answer in question.answers] == ["€5.00", "$5.00"]
    shop.load(file, **question.answers[1].settings)
    assert shop.column("select currency from fact_orders") == ["USD"]


def test_a_workbooks_cell_formats_count_as_signs(shop):
    formats = ['#,##0.00\\ "€"', "[$£-809]#,##0.00", '_("$"* #,##0.00_)', "[$-409]0.00"]
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["order_id", "date", "amount"])
        for number, code in enumerate(formats, 1):
            sheet.write_row(number, 0, [number, "2026-03-14"])
            sheet.write(number, 2, 1.125, book.add_format({"num_format": code}))
    shop.load(saved.getvalue())
    found = shop.rows("select currency, amount from fact_orders order by order_id")
    assert found == [(unit, Decimal("1.125")) for unit in ("EUR", "GBP", "$", None)]
    assert shop.rebuild().files == []


@pytest.mark.usefixtures("small_parts")
def test_evidence_comes_from_every_row_in_any_order(shop):
    single = [f"{n},2026-03-14,a,10\n" for n in range(1, 120)]
    double = [f"{n},2026-03-14,{sku},30\n" for n in range(120, 130) for sku in "ab"]
    for name, rows in (("forward", single + double), ("reversed", (single + double)[::-1])):
        (own := shop.beside(name)).load("order_id,date,sku,Order Total\n" + "".join(rows))
        assert own.revenue() == 1490


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize(
    ("last", "skipped"),
    [(",,,1000", 1), (",,,999", 0), ("Total,,,1000", 1), ("Colgate Total,,,3", 0)],
)
def test_a_row_is_skipped_as_a_total_only_if_it_is_one(shop, last, skipped):
    rows = "".join(f"mug,{n},2026-03-14,10\n" for n in range(100))
    result = shop.load(f"product,order_id,date,amount\n{rows}{last}\n")
    assert (result.rows.skipped, result.rows.rejected) == (skipped, 1 - skipped)


@pytest.mark.parametrize("number", ["1", "R1"])
@pytest.mark.parametrize("order", ["together", "sale first", "refund first"])
def test_paying_back_a_cancelled_order_takes_nothing_off(shop, number, order):
    header = "order_id,date,product,qty,price,status\n"
    sales = "1,2026-03-01,mug,1,10,cancelled\n2,2026-03-01,mug,1,7,paid\n"
    refund = f"{number},2026-03-05,mug,-1,10,refunded\n"
    files = {
        "together": [sales + refund],
        "sale first": [sales, refund],
        "refund first": [refund, sales],
    }
    for rows in files[order]:
        assert shop.load(header + rows).rows.rejected == 0
    assert shop.revenue() == 7
    assert not shop.failed_checks()
