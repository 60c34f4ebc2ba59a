"""The Load page, in a real Chromium."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect

import retail_etl
from web.clicks import (
    DESK,
    HEADER,
    PHONE,
    TILL,
    choose,
    follow,
    go,
    load,
    press,
    revenue,
    save,
    settled,
    shows,
    sums,
)

PRICED = "Order,Date,Item,Qty,Price\n1,2026-08-01,Mug,2,20\n2,2026-08-01,Pan,3,15\n3,2026-08-02,Lamp,1,30\n"
NORTH = "Receipt,Date,Item,Total\n1,2026-08-01,Mug,10\n2,2026-08-01,Pan,20\n3,2026-08-01,Lamp,30\n"
SOUTH = "Receipt,Date,Item,Total\n" + "".join(
    f"{n},2026-08-01,{item},{100 * n}\n" for n, item in enumerate(["Mug", "Pan", "Lamp", "Rug"], 1)
)


def menu(page, column):
    return page.get_by_label(f"Use “{column}” as")


def name_the_shop(place, name):
    place.get_by_label("Shop", exact=False).first.select_option(label="New shop…")
    place.get_by_label("Name of the new shop").first.fill(name)


def by_source(shop):
    return dict(shop.rows("select source, sum(revenue) from fact_orders group by 1"))


@pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])
def test_load_answer_fix_and_undo(shop, page, screen):
    page.set_viewport_size(screen)
    choose(page, TILL)
    press(page, "Day first")
    shows(page, "3 April 2026")
    assert not shop.warehouse.exists()
    load(page)
    expect(revenue(page)).to_have_text("£25.00")

    go(page, "Rejects")
    page.locator("[aria-invalid]").fill("1")
    press(page, "Check 1 corrected row")
    save(page)
    shows(page, "Nothing to fix")
    expect(revenue(page)).to_have_text("£64.00")

    go(page, "Runs")
    page.get_by_role("button", name="Undo").first.click()
    shows(page, "Back among the rejects: 1 row.")
    save(page, "Undo it")
    follow(page, "till.csv")
    shows(page, "Loaded 1 of 2 rows")
    expect(revenue(page)).to_have_text("£25.00")


def test_a_price_that_holds_the_lines_total_is_changed_in_its_menu(shop, page):
    choose(page, PRICED)
    expect(page.get_by_role("cell", name="Lamp")).to_be_visible()
    expect(menu(page, "Price")).to_have_value("unit_price")
    assert sums(page, "From the file to revenue")["Revenue"] == "115.00"
    menu(page, "Price").select_option(label="Line amount")
    assert sums(page, "Your revenue") == {
        "Before": "0.00",
        "3 orders added": "+65.00",
        "After": "65.00",
    }
    load(page)
    assert shop.revenue() == 65

    choose(page, PRICED)  # the same file, to be read in another way
    shows(page, "loaded already")
    expect(menu(page, "Price")).to_have_value("amount")
    menu(page, "Price").select_option(label="Price of one")
    menu(page, "Item").select_option(label="Not used")
    load(page)
    assert shop.rows("select sum(revenue), count(distinct product_id) from fact_orders") == [
        (115, 1)
    ]


def test_a_field_that_is_given_to_another_column_leaves_the_first(shop, page):
    choose(page, "order_id,order_date,Dispatch,amount\n1,2026-08-31,2026-09-02,10\n")
    menu(page, "Dispatch").select_option(label="Order date")
    shows(page, "2 September 2026")
    expect(menu(page, "order_date")).to_have_value("")
    press(page, "Start over")
    shows(page, "31 August 2026")
    expect(menu(page, "Dispatch")).to_have_value("")


def test_two_shops_files_with_the_same_numbers_are_asked_about(shop, page):
    choose(page, north=NORTH, south=SOUTH)
    press(page, "another shop's file")
    assert sums(page, "Your revenue")["After"] == "1,060.00"
    for name in ("north", "south"):
        name_the_shop(
            page.get_by_role("group", name=f"{name}.csv", exact=True), f"Tom's #1 ({name})"
        )
        page.keyboard.press("Tab")
    load(page)
    assert by_source(shop) == {"Tom's #1 (north)": 60, "Tom's #1 (south)": 1000}

    choose(page, NORTH.replace("08-01", "08-02").replace("\n", "\n1", 3))
    shows(page, "Whose file is it?")
    page.get_by_role("combobox", name="Shop").select_option("Tom's #1 (north)")
    load(page)
    assert by_source(shop)["Tom's #1 (north)"] == 120


def test_files_dropped_together_are_related_and_each_has_its_own_answers(shop, page):
    choose(
        page,
        orders="order_id,order_date,customer\n1,2026-08-01,Ann\n2,2026-08-02,Bob\n",
        items="order_id,product,quantity,price\n1,Mug,2,5\n1,Pan,1,20\n2,Mug,1,5\n",
    )
    shows(page, "joined to orders")
    load(page)
    assert shop.revenue() == 35

    choose(
        page,
        a="Bon,order_date,qty,Zahl\n11,2026-08-03,3,2.50\n",
        b=HEADER + "12,2026-08-04,100\n",
        c=HEADER + "12,2026-08-04,100\n",
        staff="Name,Role\nAnn,Manager\n",
    )
    press(page, "“Zahl” is the price of one")
    shows(page, "staff.csv holds the load up")
    press(page, "Leave it out")
    load(page)
    assert shop.revenue() == Decimal("142.50")


@pytest.mark.parametrize(
    ("export", "answers"),
    [
        ("order_id,order_date,amount\n1,2026-08-01,1.200\n", {"decimal comma": 1200}),
        ("order_id,order_date,price,discount\n1,2026-08-01,50,10\n", {"A percent": 45}),
        (
            "order_id,order_date,subtotal,discount\n1,2026-08-01,100,$10\n2,2026-08-01,50,$5\n",
            {"Yes, take it off": 135, "No, it is off already": 150},
        ),
        (
            "order_id,order_date,net sales,refund\n1,2026-08-01,100,10\n2,2026-08-01,50,5\n",
            {"Yes, take it off": 135, "No, it is off already": 150},
        ),
        (
            "order_id,order_date,item,total\n1,2026-08-01,a,30\n1,2026-08-01,b,30\n",
            {"count it once": 30, "Each line's": 60},
        ),
        (
            "order_id,order_date,amount,status\n1,2026-08-01,5,ZA\n2,2026-08-01,7,ZX\n",
            {"“ZX” does": 5},
        ),
        ("order_id,order_date,price,Knocked\n1,2026-08-01,20.00,2.50\n", {"No part of": 20}),
        ("order_id,order_date,qty,price,amount\n1,2026-08-01,2,5,77\n", {"quantity × price": 10}),
    ],
)
@pytest.mark.sampled(every=2)
def test_a_question_has_a_button_for_each_answer(shop, page, export, answers):
    choose(page, export)
    for number, (answer, amount) in enumerate(answers.items()):
        if number:
            press(page, "Start over")
        press(page, answer)
        assert sums(page, "Your revenue")["After"].lstrip("$") == f"{amount:,.2f}"
    load(page)
    assert shop.revenue() == amount


@pytest.mark.parametrize("typed", ["€", "Euro"])
def test_a_typed_shop_and_currency_outlast_an_answer(shop, page, typed):
    choose(page, TILL.replace("£", "").replace("one", "1"))
    name_the_shop(page, "Café Nord/Süd")
    page.get_by_role("combobox", name="Currency", exact=True).fill(typed)
    page.get_by_role("button", name="Day first").click()
    load(page)
    stored = "select source, currency, min(order_date)::text from fact_orders group by 1, 2"
    assert shop.rows(stored) == [("Café Nord/Süd", "EUR", "2026-04-03")]


def test_a_value_that_is_refused_holds_the_load_back(shop, page):
    choose(page, PRICED)
    currency = page.get_by_role("combobox", name="Currency", exact=True)
    currency.fill("coins")
    page.get_by_role("button", name="Load 3 rows").click()
    shows(page, "“Currency” is no currency")
    assert not shop.warehouse.exists()
    currency.fill("pounds")
    page.get_by_role("button", name="Load 3 rows").click()  # which was previewed without it
    shows(page, "nothing was saved")
    assert not shop.warehouse.exists()
    load(page)
    assert shop.column("select distinct currency from fact_orders") == ["GBP"]


def test_a_preview_that_arrives_disturbs_no_typing(shop, page):
    choose(page, PRICED)
    settled(page)
    held = []
    page.route(re.compile(r"/drafts/[\d-]+$"), lambda route: held.append(route))
    choose(page, NORTH, "north.csv")
    first = page.locator(".task").first
    menu(first, "Price").select_option(label="Line amount")
    name_the_shop(first, "High")
    while len(held) < 2:
        page.wait_for_timeout(20)
    for route in held:
        route.continue_()
    settled(page)
    page.keyboard.type(" Street ")
    expect(first.get_by_label("Name of the new shop")).to_have_value("High Street ")
    assert not shop.warehouse.exists()


def test_the_preview_gives_revenue_and_not_the_files_total(page):
    rows = "1,2026-08-01,20,paid\n2,2026-08-01,30,cancelled\n3,2026-08-01,50,refunded\n"
    choose(page, "order_id,order_date,amount,status\n" + rows)
    assert sums(page, "From the file to revenue") == {
        "The file's own total": "100.00",
        "Cancelled or void": "-30.00",
        "Refunded": "-50.00",
        "Revenue": "20.00",
    }


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (
            "Dear Sir,\nour invoice 12 of 2026-03-01, for 120.00, is due.\nThank you.\n",
            "This is no export",
        ),
        ("Name,Role,Start date,Salary\nAnn,Manager,2021-03-01,42000\n", "This is no export"),
        ("1,2026-08-01,Mug,2,20.00\n2,2026-08-01,Pan,3,15.00\n", "add a header row"),
        (HEADER, "no data rows"),
        (HEADER + ",2026-08-01,10\n2,2026-08-32,5\n", "(not a date 1, something is blank 1)"),
        (HEADER.ljust(1_000_001), "limit of 1 MB"),
    ],
    ids=["letter", "staff", "headless", "empty", "bad", "large"],
)
def test_a_file_that_cannot_be_loaded_says_why(page, content, says):
    choose(page, content)
    shows(page, says)
    expect(page.locator("[data-save], .answers")).to_have_count(0)


def test_a_dropped_file_without_dates_is_given_its_day(shop, page):
    files = page.evaluate_handle(
        "text => { const drag = new DataTransfer(); drag.items.add(new File([text], 'a #1?.csv')); return drag }",
        "order_id,item,amount\n1,Mug,10\n",
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})
    shows(page, "No column is the order date")
    page.get_by_label("Day of every sale").last.fill("2026-08-05")
    load(page)
    stored = "select name, order_date::text from fact_orders join files using (file_id)"
    assert shop.rows(stored) == [("a #1?.csv", "2026-08-05")]


def test_nothing_covers_the_settings(page):
    choose(page, PRICED)
    page.get_by_text("More settings").click()
    controls = page.locator("details", has_text="More settings").locator("input, select")
    assert controls.count() > 10
    is_on_top = """control => {
        control.scrollIntoView({block: "nearest"});
        const {x, y, width, height} = control.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height - 2) === control;
    }"""
    assert all(control.evaluate(is_on_top) for control in controls.all())


def test_cards_wait_while_other_pages_are_looked_at(shop, page):
    choose(page, TILL)
    press(page, "Day first")
    choose(page, NORTH.replace("\n", "\n1", 3), "north.csv")
    load(page)
    follow(page, "See the dashboard")
    go(page, "Load")
    shows(page, "3 April 2026")
    expect(page.locator(".task")).to_have_count(1)
    press(page, "Cancel")
    settled(page)
    page.wait_for_load_state("networkidle")
    go(page, "Load")
    expect(page.locator(".task")).to_have_count(0)
    assert shop.revenue() == 60


def test_a_warehouse_that_has_changed_is_previewed_again(shop, page):
    choose(page, HEADER + "1,2026-08-01,10\n2,2026-08-01,20\n")
    assert sums(page, "Your revenue")["2 orders added"] == "+30.00"
    shop.load(HEADER + "1,2026-08-01,10\n")
    press(page, "Load 2 rows")
    shows(page, "nothing was saved")
    assert (sums(page, "Your revenue")["1 order added"], shop.revenue()) == ("+20.00", 10)
    load(page)
    assert shop.revenue() == 30


def test_a_save_whose_answer_is_lost_can_be_sent_again(shop, page):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    choose(page, PRICED)
    page.route(re.compile(r"/load\?"), lose_the_answer, times=1)
    press(page, "Load 3 rows")
    shows(page, "No answer came")
    load(page)
    shows(page, "Loaded 3 rows.")
    assert (shop.revenue(), retail_etl.runs(warehouse=shop.warehouse).height) == (115, 1)


def test_a_question_that_waits_is_taken_up(shop, page):
    shop.load(TILL)
    go(page, "Load")
    press(page, "Month first")
    load(page)
    expect(page.get_by_text("Questions that wait")).to_have_count(0)
    assert shop.column("select order_date::text from fact_orders") == ["2026-03-04"]


def test_a_remembered_answer_is_seen_and_forgotten(shop, page):
    shop.load(TILL, date_order="dmy", columns={"amount": "Unit Price"})
    later = TILL.replace("\n1,", "\n3,").replace("\n2,", "\n4,")
    choose(page, later)
    shows(page, "3 April 2026")
    follow(page, "Remembered answers")
    shows(page, "“Unit Price” is the line amount")
    save(page, re.compile("Forget.*Day first"))
    expect(page.get_by_role("listitem").filter(has_text="Day first")).to_have_count(0)
    go(page, "Load")
    expect(page.get_by_role("button", name="Month first")).to_be_visible()


def test_a_files_text_stays_text(shop, page):
    page.set_viewport_size(PHONE)
    markup = "'\"><img src=x onerror=boom()>" + "x" * 60
    cell = '"' + markup.replace('"', '""') + '"'
    export = f"order_id,order_date,amount,{cell}\n1,2026-08-01,10,{cell}\n2,2026-08-01,{cell},b\n"
    choose(page, export, f"{markup}.csv")
    name_the_shop(page, markup)
    page.keyboard.press("Enter")
    menu(page, markup).select_option(label="Product name")
    shows(page, "You have said")
    assert not page.locator("img").count()
    load(page)
    for tab in ("Month end", "Runs", "Rejects"):
        go(page, tab)
        assert not page.locator("img").count()
    shows(page, f"{markup}.csv")
    expect(page.locator("[aria-invalid]")).to_have_value(markup)
    assert shop.rows("select source, product_name from sales") == [(markup, markup)]
