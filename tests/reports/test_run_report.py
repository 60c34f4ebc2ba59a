import hashlib
from pathlib import Path

import retail_etl
from retail_etl.api.reporting import report
from retail_etl.reports.run_report import run_report
from support import EXAMPLES

CHECKOUT = EXAMPLES / "checkout.csv"


def rows(page):
    return [" ".join(row.split()) for row in page.locator("tbody tr").all_inner_texts()]


def test_a_load_is_reported_whole(shop, visit, barriers):
    run = shop.load(CHECKOUT)
    page = visit(shop.json("runs", "last", "--html")["report"])
    (money,) = run.money
    assert {
        f"Read 9 {money.read:.2f}",
        f"Accepted 5 {money.accepted:.2f}",
        f"Rejected 4 {money.rejected:.2f}",
        "fact_orders 0 5 changed",
        "A value is blank missing_value 1",
        "customer_name customer_name",
    } <= set(rows(page))
    assert page.get_by_text(hashlib.sha256(CHECKOUT.read_bytes()).hexdigest()).is_visible()
    assert "Nothing changed" not in page.content()
    assert "costa" not in page.content().lower()
    assert barriers(page) == []


def test_a_rerun_proves_that_nothing_changed(shop, visit):
    first = shop.load(CHECKOUT)
    shop.load(shop.file(CHECKOUT.read_bytes(), "renamed.csv"))
    page = visit(report("last", warehouse=shop.warehouse, output=shop.folder / "rerun.html"))
    assert page.get_by_text("Nothing changed", exact=True).is_visible()
    assert "fact_orders 5 5 same" in rows(page)
    assert f"the same bytes were loaded as checkout.csv by run {first.run_id}" in page.inner_text(
        "main"
    )


def test_every_kind_of_run_has_a_report_that_fits_a_phone(shop, visit):
    loaded = shop.load("order_id,order_date,amount,<img src=x>\n1,2026-08-01,5,a\n")
    runs = [
        loaded,
        shop.load(EXAMPLES / "invalid-orders.json"),
        retail_etl.undo(loaded.run_id, warehouse=shop.warehouse, dashboard=False),
        retail_etl.compact(warehouse=shop.warehouse),
    ]
    pages = [
        visit(report(run.run_id, warehouse=shop.warehouse), viewport={"width": 360, "height": 700})
        for run in runs
    ]
    assert [page.inner_text("header .pill") for page in pages] == [
        "undone",
        "refused",
        "done",
        "done",
    ]
    assert [page.evaluate("document.documentElement.scrollWidth") for page in pages] == [360] * 4
    assert pages[0].get_by_text("<img src=x>").is_visible()
    assert "orders[1].order_date must use YYYY-MM-DD" in rows(pages[1])


def test_a_result_that_does_not_balance_says_so(shop):
    run = shop.load(CHECKOUT, dry_run=True)
    assert "Does not balance" not in run_report(run)
    run.money[0].accepted += 1
    assert "Does not balance" in run_report(run)


def test_html_needs_a_run(shop):
    shop.load(CHECKOUT)
    done = shop.run("runs", "--html")
    assert (done.returncode, "runs last --html" in done.stderr) == (2, True)
    assert not Path(shop.warehouse, "dashboard").exists()
