"""Views in which a dashboard easily misleads, in a real Chromium."""

import datetime as dt
from pathlib import Path

import pytest

import retail_etl
from reports.reading_pages import downloaded, headline, names, section, titles, trust
from retail_etl.reports.dashboard import page as rendering
from retail_etl.reports.dashboard import trimming
from support import Shop

HEADER = "order_id,order_date,amount,status,currency,{place}\n"
day = dt.date.fromisoformat


def flat(prefix, first, last, place="store", places=("Quay", "Mall")):
    """An order of 10 on every day."""
    days = [day(first) + dt.timedelta(n) for n in range((day(last) - day(first)).days + 1)]
    rows = (f"{prefix}{one:%m%d},{one},10,paid,USD,{places[one.day % 2]}\n" for one in days)
    return HEADER.format(place=place) + "".join(rows)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """Sources that begin and end on different days, with bad rows and a refused file."""
    shop = Shop(tmp_path_factory.mktemp("chain"))
    web = flat("W", "2025-09-01", "2025-12-31", place="region", places=("North", "South"))
    web += ",2025-10-05,500,paid,USD,North\n,2025-10-06,-500,paid,USD,North\n"
    web += ",2025-11-06,70,paid,EUR,North\nD,2025-11-07,5,paid,EUR,North\n"
    shop.load(web + ",2025-09-07,33,paid,USD,North\n", source="web")
    shop.dismiss(reject_ids=shop.column("select reject_id from rejects where amount = 33"))
    shop.load(flat("T", "2025-09-01", "2025-11-15"), source="till")
    shop.load(flat("S", "2025-11-28", "2025-12-31"), source="stall")
    assert shop.load(shop.file("Lena,Vogt\nTom,Reed\n", "broken.csv")).status == "refused"
    shop.load(
        flat("K", "2025-09-01", "2025-12-15") + "R1,2025-12-30,-10,returned,USD,Quay\n",
        source="kiosk",
    )
    shop.load(
        flat("Y", "2025-12-01", "2025-12-31")
        + "X,2062-12-01,7,paid,USD,Quay\nW,2002-12-01,3,paid,USD,Quay\n",
        source="typo",
    )
    shop.page = retail_etl.dashboard(warehouse=shop.warehouse).address
    return shop


def comparison(page):
    return page.inner_text("#revenue + dd")


def test_a_source_that_ends_early_says_so(chain, visit):
    page = visit(chain.page, "#source=till")
    assert "Orders up to Nov 15, 2025" in page.locator(".signal.warn").last.inner_text()
    assert "Other sources go on to Dec 31, 2025" in trust(page)
    assert comparison(page) == "no change last 30 days"
    page.select_option("#source", "")
    assert "kiosk ends on Dec 15, 2025, till ends on Nov 15, 2025" in trust(page)
    page.select_option("#period", "2025-10")
    assert "ends on" not in trust(page)


def test_a_source_that_began_late_is_held_against_nothing(chain, visit):
    page = visit(chain.page, "#source=stall&period=2025-12")
    assert (headline(page)[0], comparison(page)) == ("$310.00", "after discounts and returns")


def test_a_late_return_counts_but_does_not_lengthen_the_comparison(chain, visit):
    page = visit(chain.page, "#source=kiosk")
    assert "Orders up to Dec 15, 2025" in trust(page)
    assert comparison(page) == "no change last 30 days"
    page.select_option("#period", "2025-12")
    assert (headline(page)[0], comparison(page)) == (
        "$140.00",
        "no change from $150.00 up to Dec 15",
    )


def test_the_quarantined_money_is_that_of_the_view(chain, visit):
    page = visit(chain.page, "#period=2025-10")
    assert "2 rows are in quarantine\n$1,000.00 left out" in trust(page)
    page.select_option("#period", "2025-11")
    assert "Nothing of this view is in quarantine\n3 rows are waiting in others" in trust(page)
    page.select_option("#currency", "EUR")
    assert "1 row is in quarantine\n€70.00 left out" in trust(page)
    page.select_option("#period", "all")
    page.select_option("#source", "till")
    assert "Nothing of this view is in quarantine" in trust(page)
    assert [row[1:] for row in downloaded(page, "Quarantine")] == [
        ["Currency", "Rows", "Amount"],
        ["USD", "2", "1000.000000"],
        ["EUR", "1", "70.000000"],
        ["USD", "1", "500.000000"],  # the negative one has a second reason
    ]


def test_a_refused_file_and_dismissed_rows_stay_in_the_trust_line(chain, visit):
    for page in visit(chain.page), visit(chain.page, java_script_enabled=False):
        assert "1 file was refused\nbroken.csv" in trust(page)
        assert "1 row is dismissed\n$33.00 left out" in trust(page)


def test_each_source_has_its_own_kind_of_place(chain, visit):
    page = visit(chain.page, "#source=till")
    assert sorted(names(page, "Stores")) == ["Mall", "Quay"]
    page.select_option("#source", "web")
    assert sorted(names(page, "Regions")) == ["North", "South"]


def test_a_mistyped_year_does_not_stretch_the_trend(chain, visit):
    page = visit(chain.page, "#source=typo")
    assert headline(page)[0] == "$320.00"
    assert len(downloaded(page, "Revenue by day")[1:]) == 31
    assert (
        "$3.00 dated years earlier, and $7.00 dated in the future"
        in section(page, "Revenue by day").inner_text()
    )


def test_details_and_a_reload_keep_the_filters(chain, visit):
    page = visit(chain.page)
    page.select_option("#period", "2025-11")
    page.select_option("#source", "till")
    page.click("#choose-orders")
    page.get_by_role("link", name="Details").click()
    assert page.evaluate("scrollY") > 0
    page.reload()
    assert (headline(page)[0], titles(page)[0]) == ("$150.00", "Orders by day")


def test_the_last_runs_link_to_their_reports(chain, visit):
    link = visit(chain.page).get_by_role("link", name="broken.csv")
    report = Path(chain.page).parent / link.get_attribute("href")
    assert "broken.csv" in visit(report).inner_text("main")


def test_print_is_large_enough_to_read_and_fits_the_sheet(chain, visit):
    page = visit(chain.page, viewport={"width": 703, "height": 1000})  # A4, less its margins
    page.emulate_media(media="print")
    zoom = float(page.evaluate("getComputedStyle(document.body).zoom"))
    pixels = page.locator("td").first.evaluate(
        "(cell) => parseFloat(getComputedStyle(cell).fontSize)"
    )
    assert pixels * zoom * 72 / 96 >= 9
    assert page.evaluate("document.documentElement.scrollWidth") == 703
    overflowing = "(cards) => cards.filter((card) => card.scrollWidth > card.clientWidth).length"
    assert page.locator(".card").evaluate_all(overflowing) == 0


def test_bare_amounts_are_not_added_to_dollars(shop, visit):
    shop.load("order_id,order_date,amount\n1,2025-08-01,$10\n2,2025-08-01,$20\n", source="web")
    bare = "order_id,order_date,amount\n1,2025-08-01,7\n"
    page = visit(shop.load(bare, source="till", dashboard=True).dashboard)
    assert headline(page)[0] == "$30.00"
    page.select_option("#currency", label="No currency given")
    assert headline(page)[0] == "7.00"


def test_products_are_found_by_units_and_told_apart(shop, visit):
    long_name = "Hand-thrown stoneware mug " * 8
    rows = [f"S{n},Item {n},{1 + n % 8},{100 + n}" for n in range(3000)]
    rows += ["PIN,Pin,90,0.01", *(f"T-{size},T-Shirt,1,90000" for size in "SML")]
    rows += [f"M-{colour},{long_name}{colour},1,80000" for colour in ("red", "blue")]
    export = "order_id,order_date,category,sku,product_name,quantity,unit_price\n"
    export += "".join(f"{n},2025-08-01,Goods,{row}\n" for n, row in enumerate(rows))
    page = visit(shop.load(export, dashboard=True).dashboard)
    saved = downloaded(page, "Products")
    assert {row[1] for row in saved if row[0] == "T-Shirt"} == {"T-S", "T-M", "T-L"}
    assert {long_name + "red", long_name + "blue"} <= {row[0] for row in saved}
    section(page, "Products").locator("thead button", has_text="Units").click()
    assert names(page, "Products")[0] == "Pin"


def test_a_run_of_months_has_whole_sums_where_the_months_are_cut_down(shop, visit, monkeypatch):
    monkeypatch.setattr(trimming, "_ROWS_PER_TABLE", 0)  # so ten rows a view
    rows = [f"2025-07-01,P{n},{100 + n}" for n in range(12)] + [
        "2025-08-01,P0,50",
        "2025-08-01,P1,1",
    ]
    export = "order_id,order_date,sku,amount\n" + "".join(
        f"{n},{row}\n" for n, row in enumerate(rows)
    )
    page = visit(shop.load(export, dashboard=True).dashboard, "#period=2025-07..2025-08")
    revenue = {row[0]: row[-1] for row in downloaded(page, "Products")}
    # P0 and P1 are not among July's ten largest, but lead over all time. Only P2 never does.
    assert [revenue[name] for name in ("P0", "P1", "All others, together")] == ["150", "102", "102"]


def test_a_page_that_is_too_large_keeps_fewer_rows_and_the_same_total(shop, visit, monkeypatch):
    monkeypatch.setattr(rendering, "_LARGEST_DATA", 0)
    rows = "".join(f"{n},2025-07-01,P{n},{n}\n" for n in range(1, 301))
    page = visit(shop.load("order_id,order_date,sku,amount\n" + rows, dashboard=True).dashboard)
    saved = downloaded(page, "Products")[1:]
    assert (len(saved), sum(int(row[-1]) for row in saved)) == (201, 45_150)
