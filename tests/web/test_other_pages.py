"""Runs and month end, and what holds for every page."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from web.clicks import (
    DESK,
    HEADER,
    PHONE,
    TILL,
    choose,
    follow,
    go,
    press,
    save,
    shows,
    sums,
)

SOLD = "order_id,order_date,customer,product,amount\n"


def test_an_empty_warehouse_invites_a_file(page):
    for tab, text in (
        ("Dashboard", "No sales yet"),
        ("Month end", "No sales yet"),
        ("Rejects", "Nothing to fix"),
        ("Runs", "No runs yet"),
    ):
        go(page, tab)
        shows(page, text)


def test_runs_show_the_shop_the_effect_and_the_reading_in_force(shop, page):
    export = shop.file("Order,Date,Qty,Price\n1,2026-08-01,2,20\n2,2026-08-01,3,15\n", "week.csv")
    shop.load(export, source="Market")
    shop.load(export, columns={"amount": "Price"})
    go(page, "Runs")
    second, first = page.get_by_role("listitem").all()
    expect(first).to_contain_text(re.compile(r"Read again.*Market.*\+85.00", re.S))
    expect(second).to_contain_text(re.compile(r"In force.*Market.*-50.00", re.S))
    press(page, "Undo", second)
    assert sums(page, "Your revenue") == {
        "Before": "35.00",
        "2 orders replaced: what goes": "-35.00",
        "What comes back": "+85.00",
        "After": "85.00",
    }
    save(page, "Undo it")
    expect(page.get_by_role("listitem").last).to_contain_text("In force")
    assert shop.revenue() == 85


def test_month_end_has_the_statement_its_download_and_what_changed(shop, page, tmp_path):
    shop.load(SOLD + "1,2026-07-03,Ann,Mug,10\n2,2026-08-01,Bob,Pan,20\n3,2026-08-02,Cy,Rug,\n")
    shop.load(shop.file(SOLD + "2,2026-08-01,Bob,Pan,25\n", "corrected.csv"))
    go(page, "Month end")
    shows(page, "Statement: August 2026")
    statement = page.get_by_role("group", name="Statement")
    expect(statement.get_by_role("row", name=re.compile(r"^Revenue \d"))).to_contain_text("25.00")
    expect(page.get_by_role("group", name="Left out")).to_contain_text("In quarantine")
    moved = page.get_by_role("group", name="Orders that moved")
    expect(moved).to_contain_text(re.compile(r"2\s+20.00\s*25.00.*corrected.csv", re.S))

    with page.expect_navigation():
        page.get_by_label("Since").select_option(label="The period ended")
    expect(moved).to_contain_text(re.compile(r"2\s+0.00\s*25.00"))
    with page.expect_navigation():
        page.get_by_label("Period").first.select_option("2026-Q3")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download for Excel").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    cells = pl.read_excel(path, has_header=False, infer_schema_length=0).rows()
    assert path.name == "statement-2026-Q3.xlsx"
    assert ("Revenue", "35") in [row[:2] for row in cells]


@pytest.mark.parametrize(
    ("screen", "scheme"), [(DESK, "light"), (PHONE, "dark")], ids=["desk", "dark phone"]
)
def test_every_screen_is_plain_and_axe_finds_nothing_serious(shop, page, barriers, screen, scheme):
    def look(text):
        shows(page, text)
        assert barriers(page) == []

    page.set_viewport_size(screen)
    page.emulate_media(color_scheme=scheme)
    shop.load(SOLD + "1,2026-08-01,Ann,Mug,10\n2,soon,Bob,Pan,20\n3,2026-08-01,Cy,Rug,-1\n")
    shop.fix({"R1-3": {"order_date": "2026-08-02"}})
    shop.load(SOLD + "1,2026-08-09,Dee,Lamp,30\n4,2026-08-09,Dee,Bag,1\n")
    shop.load(shop.file(HEADER + "9,03/04/2026,5\n", "unclear.csv"))
    go(page, "Load")
    choose(page, till=TILL, web=HEADER + "7,2026-08-01,5\n")
    page.get_by_text("More settings").click()
    look("Questions that wait")
    follow(page, "Remembered answers")
    look("Forgetting an answer")
    go(page, "Rejects")
    look("Stored")
    press(page, "Replace with the new")
    look("What comes instead")
    press(page, "Cancel")
    follow(page, "Fixed")
    look("set to 2026-08-02")
    go(page, "Month end")
    look("What changed")
    go(page, "Runs")
    look("In force")
    follow(page, "unclear.csv")
    look("Refused")
    follow(page, "Report for the books")
    shows(page, "Load report")
    page.go_back()
    go(page, "Dashboard")
    shows(page, "in quarantine")
