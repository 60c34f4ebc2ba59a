"""One total, margin, tax, customer groups, runs of months and the way to the orders, in a real Chromium."""

from decimal import Decimal
from pathlib import Path

import pytest

import retail_etl
from reports.reading_pages import downloaded, headline, section, titles, trust
from retail_etl.reports.dashboard import page as rendering
from retail_etl.web.serving import serve
from support import Shop

HEADER = "order_id,order_date,customer_id,sku,category,quantity,unit_price,tax,currency\n"
WEB = HEADER + (
    "1,2024-01-10,dee,MUG,Home,1,10.00,2.00,EUR\n"
    "2,2025-03-10,cy,MUG,Home,1,10.00,2.00,EUR\n"
    "3,2025-07-10,ann,MUG,Home,2,10.00,4.00,EUR\n"
    "4,2025-08-10,ann,PEN,Desk,1,5.00,1.00,EUR\n"
    "5,2025-09-30,ann,MUG,Home,1,10.00,2.00,EUR\n"
)
# At 0.9, each of the first three is 9.045: they add up to 27.14, and rounded one by one to 27.15.
MARKET = HEADER + (
    "<b>1</b>,2025-07-01,bo,MUG,Home,1,10.05,0,USD\n"
    "2,2025-07-07,eve,MUG,Home,1,10.05,0,USD\n"
    "3,2025-08-02,bo,MUG,Home,1,10.05,0,USD\n"
    "4,2025-07-08,eve,MUG,Home,1,50.00,0,USD\n"  # a day too late for the rate
)
RATES = "date,from,to,rate\n2025-07-01,USD,EUR,0.9\n2025-08-01,USD,EUR,0.9\n"


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("books"))
    shop.first_run = shop.load(shop.file(WEB, "web.csv"), source="web").run_id
    shop.load(shop.file(MARKET, "market.csv"), source="market")
    shop.load("sku,unit_cost,currency\nMUG,4,EUR\n")
    shop.load(RATES, dashboard=True)
    shop.page = retail_etl.dashboard(warehouse=shop.warehouse, into="eur").address
    return shop


@pytest.fixture(scope="module")
def server(books):
    with serve(warehouse=books.warehouse, port=0) as running:
        yield running


@pytest.fixture
def served(server, browser):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.goto(server.link.replace("/?", "/app/dashboard?"))
        yield page
    assert faults == []


def test_one_total_with_the_money_that_has_no_rate_apart(books, visit):
    page = visit(books.page, "#period=2025-07..2025-09")
    assert headline(page) == ["€62.14", "6", "3"]
    assert "$50.00 without a rate" in trust(page)
    assert "Every row is accounted for" in trust(page)
    page.select_option("#currency", label="USD, without a rate")
    assert headline(page)[0] == "$50.00"


def test_margin_tax_and_customer_groups(books, visit, barriers):
    page = visit(books.page, "#period=2025-07..2025-09")
    assert section(page, "Margin").locator("dd:first-of-type").all_inner_texts() == [
        *("€62.14", "−€5.00", "−€24.00", "€33.14")
    ]
    assert downloaded(page, "Margin by category")[1:] == [
        ["Home", "57.14", "33.14", "0.5800", ""],
        ["Desk", "5", "", "", "5"],
    ]
    assert downloaded(page, "Products")[1] == ["MUG", "Home", "6", "57.14", "33.14", "0.5800", ""]
    assert downloaded(page, "Tax")[1:] == [
        ["2025-09", "10", "2"],
        ["2025-08", "14.05", "1"],
        ["2025-07", "38.09", "4"],
    ]
    assert downloaded(page, "Customer groups")[1:] == [
        ["new", "1", "9.05"],
        ["returning", "1", "18.09"],
        ["loyal", "1", "35"],
        ["lapsing", "1", "10"],
        ["lapsed", "1", "10"],
    ]
    assert barriers(page) == []


@pytest.mark.parametrize("into", [None, "EUR"])
def test_the_figures_equal_the_statements(books, into):
    asked = {"warehouse": books.warehouse, "period": "2025-Q3", "into": into}
    stated = retail_etl.statement(**asked)
    views = retail_etl.dashboard(**asked, output=books.folder / "q3.html").views
    keys = {"currency", "gross", "discounts", "returns", "revenue", "tax", "cost", "margin"}
    assert {view.currency: view.model_dump(include=keys) for view in views} == {
        one.currency: one.model_dump(include=keys) for one in stated.totals
    }
    assert views[0].revenue == Decimal("62.14" if into else "35")


def test_an_earlier_state_gets_a_page_of_its_own(books):
    usual = (books.warehouse / "dashboard/index.html").read_bytes()
    made = books.json("dashboard", "--as-of", books.first_run, "--in", "EUR")
    assert [view["revenue"] for view in made["views"]] == ["55.00"]
    assert f"Sales as of {books.first_run}" in Path(made["address"]).read_text("utf-8")
    before_any_load = retail_etl.dashboard(warehouse=books.warehouse, as_of="2020-01-01")
    assert before_any_load.views == []
    assert (books.warehouse / "dashboard/index.html").read_bytes() == usual


def test_a_packed_page_shows_the_same(books, visit, monkeypatch):
    monkeypatch.setattr(rendering, "_PACKED_FROM", 0)
    address = retail_etl.dashboard(
        warehouse=books.warehouse, output=books.folder / "p.html"
    ).address
    assert '"tables":' not in Path(address).read_text("utf-8")
    assert headline(visit(address)) == ["€55.00", "5", "3"]


def test_from_any_days_in_one_currency_to_the_file_and_line(served):
    served.select_option("#period", label="Any days…")
    served.get_by_label("First day").fill("2025-07-01")
    served.get_by_label("Last day").fill("2025-07-10")
    with served.expect_navigation(url=lambda url: "?period=" in url):
        served.get_by_role("button", name="Show", exact=True).click()
    assert headline(served)[0] == "€20.00"
    with served.expect_navigation(url=lambda url: "into=" in url):
        served.select_option("#currency", label="All in EUR")
    served.reload()
    assert headline(served) == ["€38.09", "3", "3"]
    section(served, "Sources").get_by_role("link", name="€18.09").click()
    assert served.inner_text("main h2") == "2 orders, €18.09 of revenue"
    assert "market.csv, line 2" in served.inner_text("tbody tr:last-child")
    served.get_by_role("link", name="<b>1</b>").click()
    assert served.inner_text("h3") == "Line 2: $10.05 of revenue"
    assert "unit_price\n10.05" in served.inner_text("dl")


def test_every_linked_figure_is_the_sum_of_its_orders(served):
    links = served.locator("#revenue a, #sections a.behind")
    found = links.evaluate_all("(links) => links.map((link) => [link.href, link.textContent])")
    assert len(found) >= 7
    for address, figure in found:
        assert f", {figure} of revenue" in served.request.get(address).text()


def test_a_point_of_the_trend_and_a_run_lead_on(served):
    served.locator(".plot").first.press("Enter")
    assert served.inner_text(".lead").startswith("2025-09-01 to 2025-09-30")
    assert served.inner_text("main h2") == "1 order, €10.00 of revenue"
    served.go_back()
    served.get_by_role("link", name="Load market.csv").click()
    assert "Loaded 4 of 4 rows" in served.inner_text("main")


def test_the_served_page_prints_whole_and_keeps_its_filters(served):
    served.select_option("#period", "2025")
    served.get_by_role("link", name="Details").click()
    served.reload()
    assert (headline(served)[0], titles(served)[0]) == ("€45.00", "Revenue by month")
    assert served.pdf(format="A4").count(b"/Type /Page\n") >= 2


@pytest.mark.parametrize("query", ["period=soon", "by=password", "into=euros!", "figure=x"])
def test_a_wrong_address_is_explained(served, query):
    answer = served.request.get(f"{served.url.replace('/app/dashboard', '/app/orders')}&{query}")
    assert answer.status == 400
