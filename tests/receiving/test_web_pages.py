"""The pages, in a real Chromium."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from retail_etl.web.serving import serve

HEADER = "order_id,order_date,amount\n"
TILL = "Receipt No,Date,Item,Qty,Unit Price\n1,03/04/2026,Mug,2,£12.50\n2,05/04/2026,Teapot,one,£39.00\n"
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


@pytest.fixture
def page(shop, browser):
    """It fails the test if a script does, or if anything is asked of another host."""
    with (
        serve(warehouse=shop.warehouse, port=0, max_upload_mb=1) as server,
        browser.new_context() as context,
    ):
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        )
        page.on(
            "request",
            lambda request: request.url.startswith(server.url) or faults.append(request.url),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.link)
        yield page
    assert not faults


def choose(page, content, name="till.csv"):
    page.set_input_files(
        "[type=file]", {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    )


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def go(page, tab):
    with page.expect_navigation():
        page.get_by_role("navigation").get_by_role("link", name=tab).click()


def shows(page, text):
    expect(page.get_by_text(text).last).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def revenue(page):
    go(page, "Dashboard")
    return page.locator(".figure").first


@pytest.mark.parametrize("screen", [{"width": 1280, "height": 800}, PHONE], ids=["desk", "phone"])
def test_load_answer_fix_and_undo(shop, page, screen):
    page.set_viewport_size(screen)
    choose(page, TILL)
    press(page, "Day first")
    shows(page, "3 April 2026")
    assert not shop.warehouse.exists()
    press(page, "Load 1 row")
    shows(page, "Loaded 1 row.")
    expect(revenue(page)).to_have_text("£25.00")

    go(page, "Rejects")
    page.locator("[aria-invalid]").fill("1")
    press(page, "Load 1 corrected row")
    press(page, "Done")
    shows(page, "Nothing to fix")
    expect(revenue(page)).to_have_text("£64.00")
    page.get_by_label("Period").first.select_option("7d")

    go(page, "Runs")
    page.get_by_role("button", name="Undo").first.click()
    shows(page, "Order lines: 2 → 1")
    press(page, "Undo it")
    press(page, "Done")
    page.get_by_role("link", name="till.csv").click()
    expect(page.frame_locator("iframe").get_by_text("Loaded 1 of 2 rows")).to_be_visible()
    expect(revenue(page)).to_have_text("£25.00")


def test_an_empty_warehouse_invites_a_file(page):
    for tab, text in (
        ("Dashboard", "No sales yet"),
        ("Rejects", "Nothing to fix"),
        ("Runs", "No runs yet"),
    ):
        go(page, tab)
        shows(page, text)


def test_a_dropped_file_has_its_columns_chosen_by_clicks(shop, page):
    export = "Bon,order_date,qty,Zahl,Wer\n1,2026-08-01,3,2.50,Ines Costa\n"
    files = page.evaluate_handle(
        "text => { const drag = new DataTransfer(); drag.items.add(new File([text], 'a #1?.csv')); return drag }",
        export,
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    shows(page, "1 August 2026; revenue 7.50")
    press(page, "“Zahl” is the price of one")
    shows(page, "Ready to load")
    page.get_by_text("Change how it is read").click()
    page.get_by_label("Wer").select_option(label="Customer name")
    page.get_by_label("Currency, such as").fill("coins")
    expect(page.get_by_role("button", name="Load 1 row")).to_be_disabled()
    press(page, "Check again")
    expect(page.get_by_role("alert")).to_contain_text("currency")
    page.get_by_label("Currency, such as").fill("eur")
    press(page, "Check again")
    press(page, "Load 1 row")
    shows(page, "Loaded 1 row.")
    stored = "select amount, currency, customer_name from fact_orders join dim_customers using (customer_id)"
    assert shop.rows(stored) == [(Decimal("7.50"), "EUR", "Ines Costa")]
    assert shop.column("select name from files") == ["a #1?.csv"]


@pytest.mark.parametrize(
    ("export", "answer", "amount"),
    [
        ("order_id,order_date,amount\n1,2026-08-01,1.200\n", "decimal comma", 1200),
        ("order_id,order_date,price,discount\n1,2026-08-01,50,10\n", "A percent", 45),
        (
            "order_id,order_date,total,tax\n1,2026-08-01,120,21.37\n",
            "Yes, take them off",
            Decimal("98.63"),
        ),
        ("order_id,order_date,total,tax\n1,2026-08-01,120,21.37\n", re.compile("^No$"), 120),
        (
            "order_id,order_date,amount,status\n1,2026-08-01,5,ZA\n2,2026-08-01,7,ZX\n",
            "“ZX” does",
            5,
        ),
        ("order_id,order_date,price,Knocked\n1,2026-08-01,20.00,2.50\n", "No part of", 20),
        ("order_id,order_date,qty,price,amount\n1,2026-08-01,2,5,77\n", "Use quantity × price", 10),
        (
            "order_id,order_date,item,total\n1,2026-08-01,a,30\n1,2026-08-01,b,30\n",
            "count it once",
            30,
        ),
    ],
)
def test_each_kind_of_question_has_a_button(shop, page, export, answer, amount):
    choose(page, export)
    press(page, answer)
    press(page, re.compile(r"Load \d"))
    shows(page, "See the dashboard")
    assert shop.revenue() == amount


def test_files_that_cannot_be_loaded_say_why(page):
    choose(page, HEADER)
    shows(page, "no data rows")
    choose(page, HEADER.ljust(1_000_001))
    shows(page, "limit of 1 MB")
    expect(page.locator("[data-commit]")).to_have_count(0)


def test_rejects_keep_what_was_typed_and_can_be_settled_at_once(shop, page):
    shop.load(
        HEADER + "1,2026-08-01,10\n2,soon,20\n3,2026-08-01,\n4,2026-08-01,-4\n5,2026-08-01,-5\n"
    )
    expect(revenue(page)).to_have_text("10.00")  # that load wrote no dashboard
    go(page, "Rejects")
    page.locator("[aria-invalid]").first.fill("later")
    page.locator("[data-reject=R1-4]").get_by_role("button", name="Dismiss").click()
    press(page, "Undo")
    shows(page, "Undone.")
    press(page, "Done")
    page.locator("[aria-invalid]").nth(1).fill("30")
    press(page, "Load 2 corrected rows")
    shows(page, "1 still to fix")
    press(page, "Done")
    expect(page.locator("[aria-invalid]").first).to_have_value("later")
    page.get_by_role("link", name="Negative amount").click()
    press(page, "These are all returns")
    press(page, "Load 2 rows")
    shows(page, "Loaded 2 rows.")
    assert shop.revenue() == 31


def test_rejects_go_through_a_spreadsheet_and_are_paged(shop, page):
    shop.load(HEADER + "1,2026-08-01,10\n" + "".join(f"{n},soon,1\n" for n in range(2, 27)))
    go(page, "Rejects")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("[data-reject]")).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download for Excel").click()
    page.set_input_files("[type=file]", download.value.path())
    shows(page, "25 still to fix")


def test_a_files_text_stays_text(shop, page):
    page.set_viewport_size(PHONE)
    markup = "'><img src=x onerror=boom()>" + "x" * 60
    choose(
        page,
        f"order_id,order_date,amount,{markup}\n1,2026-08-01,10,a\n2,2026-08-01,{markup},b\n",
        f"{markup}.csv",
    )
    shows(page, f"Not used: {markup}")
    assert not page.locator("img").count()
    press(page, "Load 1 row")
    shows(page, "Loaded 1 row.")
    for tab in ("Runs", "Rejects"):
        go(page, tab)
        shows(page, f"{markup}.csv")
        assert not page.locator("img").count()
    expect(page.locator("[aria-invalid]")).to_have_value(markup)
