"""The dashboard in a real Chromium. `visit` blocks the network, and fails on any request or console message."""

from decimal import ROUND_HALF_UP, Decimal

import pytest

import retail_etl
from reports.reading_pages import downloaded, headline, names, section, titles
from retail_etl.api.reporting import dashboard
from retail_etl.api.sampling import sample
from support import EXAMPLES, Shop

HEADER = "order_id,order_date,customer,product,quantity,unit_price,status,currency\n"
PHONE = {"width": 360, "height": 740}
SALE = "not is_return and status <> 'cancelled'"


@pytest.fixture(scope="module")
def busy_shop(tmp_path_factory):
    """Two years of one source in dollars, and a second source with euros too."""
    shop = Shop(tmp_path_factory.mktemp("busy"))
    retail_etl.load(sample(shop.folder, rows=3000).files, warehouse=shop.warehouse, dashboard=False)
    market = HEADER + "1,2026-08-30,Ann,Jam,2,4.5,paid,EUR\n2,2026-08-31,Ann,Jam,1,5,paid,USD\n"
    shop.page = shop.load(market, source="market", dashboard=True).dashboard
    return shop


def test_the_six_orders(shop, visit):
    page = visit(shop.load(EXAMPLES / "six-orders.json", dashboard=True).dashboard)
    assert headline(page) == ["$465.00", "6", "3"]
    assert section(page, "Products").locator("tbody tr").first.inner_text().split() == [
        *("Wireless", "Headphones", "Electronics", "3", "$240.00")
    ]
    assert titles(page) == [
        *(
            "Revenue by day",
            "Gross to net",
            "Products",
            "Categories",
            "Segments",
            "New and returning customers",
            "Customer groups",
        )
    ]


def test_a_preview_without_scripts_has_the_headline_and_the_products(shop, visit):
    page = visit(
        shop.load(EXAMPLES / "six-orders.json", dashboard=True).dashboard, java_script_enabled=False
    )
    assert page.locator(".figure").all_inner_texts() == ["$465.00", "6", "3", "$77.50", "$0.00"]
    assert page.get_by_text("Wireless Headphones").is_visible()


def test_figures_equal_sql_before_and_after_filtering(busy_shop, visit):
    page, usd = visit(busy_shop.page), "currency = 'USD'"
    steps = [
        ("period", "all", usd),
        ("period", "2025", f"{usd} and extract(year from order_date) = 2025"),
        ("period", "2026-02", f"{usd} and order_date between '2026-02-01' and '2026-02-28'"),
        ("period", "90d", f"{usd} and order_date >= '2026-06-03'"),
        ("source", "default", f"{usd} and order_date >= '2026-06-03' and source = 'default'"),
        ("period", "7d", f"{usd} and order_date >= '2026-08-25' and source = 'default'"),
        ("source", "market", f"{usd} and source = 'market'"),
        ("currency", "EUR", "currency = 'EUR'"),
        # It has no euros.
        (
            "source",
            "default",
            f"{usd} and order_date >= '2026-08-25' and source = 'default'",
        ),
    ]
    for name, value, where in steps:
        page.select_option(f"#{name}", value)
        lines = f"from fact_orders where {where}"
        (revenue,) = busy_shop.column(f"select sum(revenue) {lines}")
        (orders,) = busy_shop.column(
            f"select count(distinct source || order_id) {lines} and {SALE}"
        )
        (buyers,) = busy_shop.column(
            f"select count(distinct customer_id) {lines} and {SALE} and customer_id <> '(unknown)'"
        )
        assert headline(page) == [
            f"{'€' if value == 'EUR' else '$'}{revenue:,.2f}",
            f"{orders:,}",
            f"{buyers:,}",
        ]
        for title in ("Products", titles(page)[0]):
            assert sum(Decimal(row[-1]) for row in downloaded(page, title)[1:]) == revenue


def test_a_bookmark_keeps_the_filters_and_the_cards_compare(busy_shop, visit):
    page = visit(busy_shop.page)
    page.select_option("#period", "2026-07")
    page = visit(busy_shop.page, "#" + page.url.split("#")[1])
    (view,) = dashboard(warehouse=busy_shop.warehouse, period="2026-07", currency="USD").views
    growth = (100 * abs(view.revenue / view.before.revenue - 1)).quantize(
        Decimal("0.1"), ROUND_HALF_UP
    )
    arrow = "↑" if view.revenue > view.before.revenue else "↓"
    assert page.inner_text("#revenue + dd") == f"{arrow} {growth}% from ${view.before.revenue:,.2f}"
    page.select_option("#source", "market")
    assert titles(page) == ["No orders in this period"]


def test_each_step_of_the_trend_and_month_by_region_add_up(busy_shop, visit):
    page = visit(busy_shop.page, "#period=2025")
    (revenue,) = busy_shop.column(
        "select sum(revenue) from fact_orders where extract(year from order_date) = 2025"
    )
    for step, points in (("Day", 365), ("Week", 53), ("Month", 12)):
        section(page, titles(page)[0]).get_by_role("button", name=step, exact=True).click()
        rows = downloaded(page, f"Revenue by {step.lower()}")[1:]
        assert (len(rows), sum(Decimal(row[-1]) for row in rows)) == (points, revenue)
    assert (
        sum(Decimal(cell) for row in downloaded(page, "Month by region")[1:] for cell in row[1:])
        == revenue
    )
    (view,) = dashboard(warehouse=busy_shop.warehouse, period="2025", currency="USD").views
    size, next_month = (one.customers for one in view.cohorts[:2])
    assert downloaded(page, "Cohorts")[-1][:3] == ["2025-01", str(size), f"{next_month / size:.4f}"]


def test_the_keyboard_sorts_tables_and_reads_the_chart(shop, visit):
    page = visit(shop.load(EXAMPLES / "six-orders.json", dashboard=True).dashboard)
    units = section(page, "Products").get_by_role("button", name="Units")
    units.press("Enter")
    assert names(page, "Products") == ["Travel Mug", "Hardcover Notebook", "Wireless Headphones"]
    units.press("Space")
    assert names(page, "Products") == ["Wireless Headphones", "Hardcover Notebook", "Travel Mug"]
    page.get_by_role("button", name="CSV of Revenue by day").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert page.locator(".tip p").all_inner_texts() == ["Aug 22, 2026", "$260.00 from 2 orders"]


def test_users_text_stays_text_on_the_page_and_in_a_spreadsheet(shop, visit):
    attack, formula = "</script><img src=x onerror=alert(1)>", '=HYPERLINK("x","y")'
    rows = f"1,2026-08-01,Ann,{attack},1,9,<!--<script>,USD\n"
    rows += '2,2026-08-02,Bo,"=HYPERLINK(""x"",""y"")",-1,5,returned,USD\n'
    file = shop.file(HEADER + rows, "a&amp;{{ b }}.csv")
    address = shop.load(file, status={"*": "sale"}, dashboard=True).dashboard
    for page in visit(address, java_script_enabled=False), visit(address):
        assert page.get_by_role("rowheader", name=attack).is_visible()
        assert page.get_by_text("a&amp;{{ b }}.csv").is_visible()
        assert page.locator("img").count() == 0
    assert downloaded(page, "Products")[1:] == [[attack, "1", "9"], [f"'{formula}", "0", "-5"]]


def test_products_beyond_the_pages_room_are_summed_in_one_row(shop, visit):
    rows = "".join(f"{n},2026-08-01,Ann,Item {n},1,{n},paid,USD\n" for n in range(1, 2101))
    page = visit(shop.load(HEADER + rows, dashboard=True).dashboard)
    assert names(page, "Products")[0] == "Item 2100"
    assert downloaded(page, "Products")[-1] == ["100 more, together", "100", "5050"]
    page.get_by_role("button", name="Show the largest 2,000").click()
    assert page.get_by_text("100 more, together").is_visible()
    assert len(dashboard(warehouse=shop.warehouse).views[0].products) == 2100


@pytest.mark.parametrize(
    ("rows", "figures", "first_title"),
    [
        (
            "1,2026-08-01,Ann,Pin,1,0,paid,USD\n2,2026-08-03,Bo,Pin,1,0,paid,USD\n",
            ["$0.00", "2", "2"],
            "Orders by day",
        ),
        (
            "1,2026-08-01,,Pin,1,5,paid,SEK\n2,2026-08-03,,Bed,-1,90,returned,SEK\n",
            ["−85.00\xa0SEK", "1", "–"],
            "Revenue by day",
        ),
        ("R1,2026-08-01,Ann,Bed,-1,90,returned,GBP\n", ["−£90.00", "0", "–"], "Products"),
        ("1,2026-08-01,Ann,Bed,1,90,cancelled,USD\n", ["$0.00", "0", "–"], "Products"),
        (
            "1,1970-01-01,Ann,Gem,1,999999999999.005,paid,USD\n2,2100-12-31,Ann,Gem,1,0,paid,USD\n",
            ["$999,999,999,999.01", "2", "1"],
            "Products",
        ),
    ],
    ids=["all free", "a net loss", "only a return", "only cancelled", "extremes"],
)
def test_odd_shops_get_a_whole_page(shop, visit, rows, figures, first_title):
    page = visit(shop.load(HEADER + rows, decimal=".", dashboard=True).dashboard, viewport=PHONE)
    assert (headline(page), titles(page)[0]) == (figures, first_title)
    assert not any(
        word in page.inner_html("main") for word in ("NaN", "Infinity", "undefined", "null")
    )
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_no_orders(shop, visit, barriers):
    run = shop.load(EXAMPLES / "six-orders.json")
    page = visit(retail_etl.undo(run.run_id, warehouse=shop.warehouse).dashboard)
    assert page.get_by_role("heading", name="No orders yet").is_visible()
    assert barriers(page) == []
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert [rule for rule, *_ in barriers(page)] == ["button-name"]  # so axe does look


def test_quarantine_shows_beside_the_headline(shop, visit):
    page = visit(shop.load(EXAMPLES / "checkout.csv", dashboard=True).dashboard)
    (rows, amount) = shop.rows(
        "select count(*), sum(abs(amount)) from rejects where state = 'open'"
    )[0]
    trust = section(page, "How far to trust these figures").inner_text()
    assert f"{rows} rows are in quarantine\n{amount:.2f} left out" in trust
    assert "Every row is accounted for" in trust
    assert {row[0] for row in downloaded(page, "Quarantine")[1:]} == set(
        shop.column("select reasons from rejects")
    )


@pytest.mark.parametrize(
    "options", [{}, {"color_scheme": "dark"}, {"viewport": PHONE}], ids=["light", "dark", "phone"]
)
def test_axe_finds_nothing_serious(busy_shop, visit, barriers, options):
    page = visit(
        dashboard(warehouse=busy_shop.warehouse, names=True).address, "#period=2026", **options
    )
    assert {"Cohorts", "Month by region", "Statuses", "Top customers"} <= set(titles(page))
    assert barriers(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_print_is_light_and_says_what_is_shown(busy_shop, visit):
    page = visit(busy_shop.page, "#period=2025&source=default", color_scheme="dark")
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert not page.is_visible("#period")
    assert page.inner_text("#subtitle").endswith("Dec 31, 2025 · default · USD")


def test_a_run_of_months_added_up_in_the_page_equals_one_counted_from_the_lines(busy_shop, visit):
    def everything(page):
        tables = ["Products", "Categories", "Segments", "Statuses", "Regions", "Cohorts"]
        cards = ["Gross to net", "New and returning customers"]
        page.click("#choose-month")
        return [
            page.inner_text("#headline"),
            *(sorted(downloaded(page, title)) for title in [*tables, "Revenue by month"]),
            *(section(page, title).inner_text() for title in cards),
        ]

    page = visit(busy_shop.page)
    page.select_option("#period", label="A run of months…")
    page.select_option("#from", "2025-11")
    page.select_option("#to", "2026-03")
    page.reload()
    page.locator(".filters").wait_for()
    counted = dashboard(
        warehouse=busy_shop.warehouse,
        period="2025-11..2026-03",
        output=busy_shop.folder / "run.html",
    )
    (revenue,) = busy_shop.column(
        "select sum(revenue) from fact_orders where order_date between '2025-11-01' and '2026-03-31'"
    )
    assert headline(page)[0] == f"${revenue:,.2f}"
    assert everything(page) == everything(visit(counted.address))
