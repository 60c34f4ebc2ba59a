"""Every question: its answers are ready to use, lead somewhere, and have the effect that they say."""

import io
import os
import select
import shlex
import subprocess
import sys
from datetime import date

import pytest
import xlsxwriter

from retail_etl.commands import load as loading
from retail_etl.contract.given import FLAGGED, Settings
from retail_etl.model.wording import plain_money
from support import COMMAND, export


def one_day(columns, *rows):
    return f"date,order_id,{columns}\n" + "".join(f"2026-03-01,{row}\n" for row in rows)


def half_converted():
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        rows = [("order_id", "date", "amount"), (1, date(2026, 3, 4), 5), (2, "25/04/2026", 5)]
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return saved.getvalue()


# For each: the file, and the revenue that each answer leads to.
ABOUT_THE_FILE = {
    "date_order": ("order_id,date,amount\n1,03/04/2026,5\n", [5, 5]),
    "swapped_dates": (half_converted(), [10, 10]),
    "decimal": (one_day("amount", "1,1.200"), [1.2, 1200]),
    "discount": (one_day("qty,price,discount", "1,2,10,5"), [15, 19, 15]),
    "columns.order_discount": (
        one_day("sku,price,Discount Amount", "1,a,20,5", "1,b,30,5", "2,a,20,2", "2,b,30,2"),
        [93, 86],
    ),
    "columns.order_refund": (
        one_day("sku,price,Refunded Amount", "1,a,20,5", "1,b,30,5"),
        [45, 40],
    ),
    "columns.order_subtotal": (one_day("sku,Total", "1,a,30", "1,b,30"), [30, 60]),
    "status": (one_day("amount,status", "1,10,ZA", "2,400,ZX"), [410, 10, 400]),
    "shortfall": (one_day("sku,price,Order Total", "1,a,20,27", "1,b,10,27"), [27, 30]),
    "tax_included": (one_day("price,VAT rate", "1,120,20"), [100, 120]),
    "minor_units": ("id,created,amount,currency\n1,1789380000,2500,\n", [25, 2500]),
    "columns.quantity": (one_day("price,Bottles", "1,20.00,3"), [60, 20]),
    "columns.discount": (one_day("price,Knocked", "1,20.00,2.50"), [20, 17.5, 17.5, 20]),
    "columns.gross_amount": (one_day("Subtotal,Discount Amount", "1,10,1"), [9, 10]),
    "columns.total": (one_day("Total Sales,Taxes,Shipping", "1,38,3,5"), [30, 38]),
    "columns.unit_price": (one_day("Unit Price,Sale Price", "1,10,8"), [10, 8]),
    "columns.amount": (one_day("qty,price,total", "1,2,10,25"), [25, 20]),
    "columns.order_date": (
        "From,To,amount\n2026-03-01,2026-03-02,9\n2026-03-04,2026-03-03,1\n",
        [10, 10],
    ),
    "encoding": (one_day("product,amount", "1,Кружка,5").encode("cp1251"), [5] * 8),
}
GOOD = "1,2026-03-01,ann,mug,1,10,"
ABOUT_SOME_ROWS = {
    "negatives": (export(GOOD, "2,2026-03-01,ann,mug,-1,4,"), [6, 10]),
    "repeats": (export(GOOD, GOOD), [20, 10]),
    "fractional_quantities": (export(GOOD, "2,2026-03-01,ann,tea,0.5,4,"), [12, 10]),
}


@pytest.mark.parametrize("setting", ABOUT_THE_FILE)
@pytest.mark.sampled(every=2)
def test_each_answer_about_a_file_loads_with_the_effect_that_it_names(shop, setting):
    content, revenues = ABOUT_THE_FILE[setting]
    result = shop.load(file := shop.file(content))
    assert (result.status, result.question.setting) == ("refused", setting)
    assert result.question.text.endswith("?")
    reached = []
    for number, answer in enumerate(result.question.answers):
        answered = shop.beside(number)
        assert answered.load(file, **answer.settings).question is None
        assert f"revenue {plain_money(answered.revenue(), ',')}" in answer.effect
        reached.append(float(answered.revenue()))
    assert sorted(reached) == sorted(revenues)


@pytest.mark.parametrize("setting", ABOUT_SOME_ROWS)
def test_rows_in_doubt_wait_while_the_others_load_and_either_answer_is_remembered(shop, setting):
    content, revenues = ABOUT_SOME_ROWS[setting]
    result = shop.load(file := shop.file(content, "doubtful.csv"))
    assert (result.status, shop.revenue(), result.question.setting) == ("loaded", 10, setting)
    assert f"by {abs(revenues[0] - 10)}.00" in result.question.answers[0].effect
    for number, (answer, revenue) in enumerate(zip(result.question.answers, revenues, strict=True)):
        answered = shop.copy(number)
        assert answered.json("load", file, *answer.flags, "--no-dashboard")["question"] is None
        assert answered.revenue() == revenue
        assert (
            answered.load(
                content.replace(",ann,", ",bo,").replace("\n1,", "\n7,").replace("\n2,", "\n8,")
            ).question
            is None
        )


def test_an_effect_covers_every_file_of_the_load(shop):
    files = [
        export(f"{n},2026-03-01,ann,mug,1,99,", f"{n}0,2026-03-01,ann,mug,-1,{n},") for n in (5, 7)
    ]
    question = shop.load(*files).question
    assert question.text.endswith("There are 2.")
    assert question.answers[0].effect == "revenue falls by 12.00; 2 rows taken out of quarantine"


def test_a_conflict_within_one_load_has_true_effects_and_no_answer_that_leads_back(shop):
    files = [
        shop.file(export(GOOD)),
        shop.file(export("1,2026-03-20,bo,jug,1,25,", "2" + GOOD[1:])),
    ]
    answers = shop.load(*files).question.answers
    assert {answer.flags[1]: answer.effect.split(";")[0] for answer in answers} == {
        "separate": "revenue rises by 25.00",
        "add": "revenue rises by 25.00",
        "replace": "revenue rises by 15.00",
        "keep": "revenue stays as it is",
    }


def test_among_several_files_an_answer_on_dates_yields_to_a_files_own_proof(shop):
    proved = "Order,Day,Total\n2,25/03/2026,5\n3,04/05/2026,5\n"
    shop.load("order_id,date,amount\n1,03/04/2026,5\n", proved, date_order="mdy")
    days = shop.column("select order_date from fact_orders order by order_id")
    assert days == [date(2026, 3, 4), date(2026, 3, 25), date(2026, 5, 4)]


@pytest.mark.parametrize("beside", [[], ["2,2026-03-01,bo,cup,1,1,"]], ids=["alone", "with others"])
def test_a_conflict_is_asked_about(shop, beside):
    shop.load(export(GOOD))
    file = shop.file(export("1,2026-03-01,ann,lamp,1,45,", *beside))
    answers = shop.load(file).question.answers
    reached = {}
    for number, answer in enumerate(answers):
        answered = shop.copy(number)
        assert answered.load(file, **answer.settings).question is None
        reached[" ".join(answer.flags)] = answered.revenue() - len(beside)
    assert reached == {
        "--conflicts add": 55,
        "--conflicts keep": 10,
        "--conflicts replace": 45,
        "--conflicts separate": 55,
        "--source shop-2": 55,
    }


def test_the_dates_of_each_answer_show_which_is_right(shop):
    question = shop.load("order_id,date,amount\n1,01/04/2026,100\n2,03/04/2026,26\n").question
    assert question.text == "Is 01/04/2026 1 April 2026 or 4 January 2026?"
    assert question.answers[0].model_dump(exclude={"settings"}) == {
        "label": "Day first",
        "flags": ["--date-order", "dmy"],
        "effect": "1 to 3 April 2026; revenue 126.00",
    }


def test_swapped_dates_can_be_swapped_back(shop):
    shop.load(half_converted(), date_order="dmy", swapped_dates=True)
    assert shop.column("select order_date from fact_orders order by 1") == [
        date(2026, 4, 3),
        date(2026, 4, 25),
    ]


def test_an_answer_may_lead_to_one_more_question(shop):
    answers = shop.load("order_id,date,amount\n1,03/04/2026,1.200\n").question.answers
    assert answers[0].effect == "one more question: How is 1.200 to be read?"


def test_the_effect_for_a_large_file_says_that_it_is_of_the_first_rows(shop, monkeypatch):
    monkeypatch.setattr(loading, "_BYTES_TRIED_WHOLE", 0)
    rows = "".join(f"{n},03/04/2026,{'x' * 200},1\n" for n in range(2000))
    effect = shop.load("order_id,date,note,amount\n" + rows).question.answers[0].effect
    count = effect.split()[3]
    assert effect == f"in the first {count} rows: 3 April 2026; revenue {count}.00"


def test_without_a_terminal_the_answers_are_printed_as_commands(shop):
    file = shop.file(ABOUT_THE_FILE["columns.total"][0], "my sales.csv")
    printed = shop.run("load", file.name, "--no-dashboard").stdout.splitlines()
    first = next(line for line in printed if line.strip().startswith("retail-etl load"))
    assert shop.run(*shlex.split(first)[1:]).returncode == 0
    assert shop.revenue() == 30


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminal of this kind")
def test_on_a_terminal_load_asks_and_goes_on(shop):
    file = shop.file("order_id,date,amount\n1,03/04/2026,1.200\n2,03/04/2026,-5\n")
    ours, theirs = os.openpty()
    command = [*COMMAND, "load", file, "--warehouse", shop.warehouse, "--no-dashboard"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        shown = b""
        for number, typed in enumerate([b"9\n", b"2\n", b"2\n", b"1\n"], 1):
            while shown.count(b"Type its number") < number:
                assert select.select([ours], [], [], 60)[0], shown.decode()
                shown += os.read(ours, 4096)
            os.write(ours, typed)
        while process.poll() is None:
            if select.select([ours], [], [], 0.1)[0]:
                os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert process.returncode == 0
    assert shop.rows("select min(order_date), sum(revenue) from fact_orders") == [
        (date(2026, 3, 4), 1195)
    ]


def test_the_api_takes_exactly_the_settings_that_have_a_flag():
    assert set(Settings.__annotations__) == set(FLAGGED)
