"""The Rejects page, in a real Chromium."""

import re
import shutil
import subprocess
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from support import require
from web.clicks import HEADER, follow, go, press, save, shows, sums

SOLD = "order_id,order_date,customer,product,amount\n"
STORED = (
    SOLD
    + "1,2026-08-01,Ann,Rug,900\n1,2026-08-01,Ann,Mat,30\n2,2026-08-01,Bob,Pan,15\n3,2026-08-01,Cy,Mug,10\n"
)
CLASHING = (
    SOLD
    + "1,2026-08-09,Dee,Lamp,30\n1,2026-08-09,Dee,Bulb,10\n2,2026-08-09,Eve,Vase,30\n4,2026-08-09,Eve,Bag,0\n"
)


def card(page, text):
    return page.locator(".case", has_text=text)


def cell(page, reject, column):
    return page.locator(f"[data-reject={reject}]").get_by_label(column, exact=True)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.fixture
def conflicts(shop, page):
    shop.load(STORED)
    assert shop.load(CLASHING).reasons == {"order_conflict": 3}
    go(page, "Rejects")


@pytest.mark.usefixtures("conflicts")
def test_a_conflict_shows_both_orders_and_is_settled_by_itself(shop, page):
    stored, new = card(page, "Order 1").locator(".order").all()
    expect(stored).to_contain_text(re.compile(r"Stored.*1 August.*Ann.*Rug.*Mat.*930.00", re.S))
    expect(new).to_contain_text(re.compile(r"New.*9 August.*Dee.*Lamp.*Bulb.*40.00", re.S))
    press(page, "Replace with the new", card(page, "Order 1"))
    assert sums(page, "Your revenue") == {
        "Before": "955.00",
        "1 order replaced: what goes": "-930.00",
        "What comes instead": "+40.00",
        "After": "65.00",
    }
    save(page)
    press(page, "Keep the stored", card(page, "Order 2"))
    shows(page, "Your revenue stays as it is.")
    save(page)
    shows(page, "Nothing to fix")
    assert shop.revenue() == 65

    follow(page, "Fixed")
    press(page, "Undo", page.get_by_role("listitem").filter(has_text="Order 1"))
    assert sums(page, "Your revenue")["What comes back"] == "+930.00"
    save(page, "Undo it")
    assert (shop.revenue(), len(shop.rejects())) == (955, 2)


@pytest.mark.usefixtures("conflicts")
def test_conflicts_are_settled_in_bulk_but_none_that_came_after_the_preview(shop, page):
    follow(page, "Order number in use")
    press(page, "Replace with the new", page.get_by_role("group", name="All of these"))
    assert list(sums(page, "Your revenue").values()) == ["955.00", "-945.00", "+70.00", "80.00"]
    shop.load(SOLD + "3,2026-08-20,Fay,Bowl,25\n5,2026-08-20,Fay,Bag,0\n")
    press(page, "Save")
    shows(page, "nothing was saved")
    assert shop.revenue() == 955
    assert sums(page, "Your revenue")["After"] == "95.00"
    save(page)
    assert shop.revenue() == 95


def test_typed_corrections_and_a_bulk_action_apply_together(shop, page):
    rows = (
        "1,2026-08-01,100\n2,2026-08-01,\n3,soon,-3\n4,2026-08-01,-4\n5,2026-08-01,-5\n6,never,6\n"
    )
    shop.load(HEADER + rows)
    go(page, "Rejects")
    cell(page, "R1-3", "amount").fill("20")
    follow(page, "Negative amount")
    cell(page, "R1-4", "order_date").fill("2026-08-02")
    press(page, "These are all returns")
    save(page)
    assert (shop.revenue(), shop.rejects()) == (108, [(7, "invalid_date")])
    assert len(shop.column("select run_id from runs")) == 2
    expect(page.locator("#corrections")).to_be_hidden()


def test_dismissing_all_spares_what_was_typed(shop, page):
    shop.load(HEADER + "1,2026-08-01,10\n2,soon,20\n3,never,30\n")
    go(page, "Rejects")
    follow(page, "Not a date")
    cell(page, "R1-3", "order_date").fill("2026-08-02")
    press(page, "Dismiss all of these")
    shows(page, "Leave 1 row out")
    save(page, re.compile("^Dismiss$"))
    press(page, "Check 1 corrected row")
    save(page)
    assert shop.revenue() == 30
    follow(page, "Dismissed")
    press(page, "Undo", page.get_by_role("listitem").filter(has_text="Order 3"))
    save(page, "Undo it")
    shows(page, "There is none.")
    assert shop.rejects() == [(4, "invalid_date")]


def test_a_fix_shows_how_it_is_read_and_a_row_its_faults_as_they_are_now(shop, page):
    shop.load("order_id,order_date,amount\n1,13/08/2026,10\n2,soon,\n")
    go(page, "Rejects")
    cell(page, "R1-3", "order_date").fill("1/8/2026")
    cell(page, "R1-3", "amount").fill("10%")
    press(page, "Check 1 corrected row")
    shows(page, "Still set aside: “amount” is not a number")
    save(page)
    expect(card(page, "line 3").get_by_role("heading")).to_have_text(
        "“amount” is not a number that can be held exactly"
    )
    expect(page.locator("[aria-invalid]")).to_have_value("10%")

    cell(page, "R1-3", "amount").fill("£12.50")
    press(page, "Check 1 corrected row")
    shows(page, "typed in GBP, but that file names no currency")
    expect(page.locator("[data-save]")).to_have_count(0)
    press(page, "Cancel")

    cell(page, "R1-3", "amount").fill("1.200")
    press(page, "Check 1 corrected row")
    press(page, "decimal comma")
    read = page.get_by_role("table", name="How your corrections are read")
    expect(read).to_contain_text(re.compile(r"1 August 2026, quantity 1\s+1,200.00"))
    save(page)
    assert shop.revenue() == 1210


def test_rejects_are_searched_and_their_pages_counted(shop, page):
    rows = "".join(f"{n},soon,Customer {n},Mug,1\n" for n in range(100, 145))
    shop.load(shop.file(SOLD + "1,2026-08-01,Ann,Mug,10\n" + rows, "august.csv"))
    shop.load(shop.file(SOLD + "2,2026-09-01,Ann,Mug,10\n3,never,Zoë Ünal,Mug,1\n", "later.csv"))
    go(page, "Rejects")
    shows(page, "Page 1 of 3")
    follow(page, "Next")
    shows(page, "Page 2 of 3")
    for text, count in [
        ("144", 1),
        ("zoë ü", 1),
        ("LATER.csv", 1),
        ("customer 10", 10),
        ("amount", 0),
    ]:
        search(page, text)
        expect(page.locator(".case")).to_have_count(count)
    search(page, "customer 10")
    press(page, "Dismiss all of these")
    save(page, re.compile("^Dismiss$"))
    assert len(shop.rejects()) == 36


def test_cells_are_wide_enough_to_read(shop, page):
    name, note = (
        "Maximiliane von Hohenzollern-Sigmaringen",
        "A stoneware teapot, glazed by hand. " * 4,
    )
    shop.load(SOLD + f'1,2026-08-01,Ann,Mug,10\n2,2026-13-01 10:15:00,{name},"{note}",1\n')
    go(page, "Rejects")
    fits = "cell => cell.scrollWidth <= cell.clientWidth && cell.scrollHeight <= cell.clientHeight"
    assert [one.evaluate(fits) for one in page.locator("[data-cell]").all()] == [True] * 5


@pytest.mark.thorough
def test_the_workbook_comes_back_as_libreoffice_saves_it(shop, page, tmp_path):
    office = require(shutil.which("soffice"), "LibreOffice")
    rows = "0041;01.08.2026;007;10,50\n0042;13.08.2026;007;zwölf\n0043;bald;3-4;1.200,25\n"
    shop.load("order_id;order_date;sku;amount\n" + rows)
    go(page, "Rejects")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download for Excel").click()
    download.value.save_as(tmp_path / "rejects.xlsx")

    def convert(name, kind):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = [office, profile, "--headless", "--convert-to", kind, name]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)

    convert("rejects.xlsx", "fods")  # a text, in which the two cells can be typed over
    text = (tmp_path / "rejects.fods").read_text("utf-8")
    edited = text.replace(">zwölf<", ">12,25<").replace(">bald<", ">02.08.2026<")
    (tmp_path / "edited.fods").write_text(edited, "utf-8")
    convert("edited.fods", "xlsx")
    page.set_input_files("[type=file]", tmp_path / "edited.xlsx")
    save(page)
    stored = "select order_id, order_date::text, product_id, amount from fact_orders order by 1"
    assert shop.rows(stored)[1:] == [
        ("0042", "2026-08-13", "007", Decimal("12.25")),
        ("0043", "2026-08-02", "3-4", Decimal("1200.25")),
    ]
