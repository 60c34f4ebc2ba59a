"""The dashboard's figures, against the same ones counted line by line."""

import datetime as dt
import random
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal

import pytest

import retail_etl
from retail_etl.api.reporting import dashboard
from retail_etl.reports.dashboard import build, summary, views
from retail_etl.reports.dashboard.figures import Wishes
from retail_etl.reports.dashboard.periods import Reach, offered
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from support import EXAMPLES, seeds

HEADER = (
    "order_id,line_id,order_date,email,segment,sku,category,region,status,currency,"
    "quantity,unit_price,discount_amount"
)
SIMPLE = "order_id,order_date,customer,product,quantity,unit_price,status\n"
day = dt.date.fromisoformat


def newest(shop):
    return Snapshot.newest(Store(shop.warehouse))


def tangled_export(rng):
    """Orders whose lines differ in day, customer, place, status and currency, with returns and guests."""
    rows = [HEADER]
    for order in range(1, 70):

        def details():
            buyer = rng.randrange(14)
            return [
                day("2023-01-01")
                + dt.timedelta(rng.choice([rng.randrange(430), 400 + rng.randrange(30)])),
                f"c{buyer}@example.com,S{buyer % 3}" if buyer else ",",
                rng.choice(["North", "South", ""]),
                rng.choice(["paid", "paid", "pending", "cancelled", "refunded", "returned"]),
                rng.choice(["USD", "USD", "EUR"]),
            ]

        usual = details()
        for line in range(1, rng.randint(2, 5)):
            when, buyer, region, status, currency = (
                own if rng.random() < 0.25 else same
                for own, same in zip(details(), usual, strict=True)
            )
            sku, quantity = (
                rng.randrange(6),
                rng.randint(1, 3) * (-1 if status == "returned" else 1),
            )
            price, discount = f"{rng.randint(5, 90)}.125", rng.choice(["0", "1.50"])
            cells = (
                order,
                line,
                when,
                buyer,
                f"P{sku}",
                f"K{sku % 2}",
                region,
                status,
                currency,
                quantity,
                price,
                discount,
            )
            rows.append(",".join(map(str, cells)))
    return "\n".join(rows)


def is_sale(line):
    return not line["is_return"] and line["status"] != "cancelled"


def orders_of(lines):
    return {(line["source"], line["order_id"]) for line in lines}


def buyers_of(lines):
    return {line["customer_id"] for line in lines if is_sale(line)} - {"(unknown)"}


def total(lines, column="revenue"):
    return sum(line[column] for line in lines)


def grouped(lines, key):
    groups = defaultdict(list)
    for line in lines:
        groups[key(line)].append(line)
    return groups.items()


def check_totals(totals, history):
    lines = [line for line in history if totals.start <= line["order_date"] <= totals.end]
    sales, buyers = list(filter(is_sale, lines)), buyers_of(lines)
    orders = len(orders_of(sales))
    returning = buyers & buyers_of(line for line in history if line["order_date"] < totals.start)
    bought = Counter(
        buyer for buyer, *_ in {(s["customer_id"], s["source"], s["order_id"]) for s in sales}
    )
    assert totals.revenue == total(lines) == totals.gross - totals.discounts - totals.returns
    assert (totals.gross - totals.discounts, totals.discounts) == (
        total(sales, "amount"),
        total(sales, "discount"),
    )
    assert totals.cancelled == total(
        (line for line in lines if line["status"] == "cancelled"), "amount"
    )
    assert (totals.orders, totals.customers, totals.returning_customers) == (
        orders,
        len(buyers),
        len(returning),
    )
    assert totals.new_customers == len(buyers - returning)
    assert totals.new_customers_back == sum(bought[buyer] > 1 for buyer in buyers - returning)
    assert totals.returning_customer_rate == (
        pytest.approx(len(returning) / len(buyers), abs=1e-4) if buyers else None
    )
    average = (
        (total(sales, "amount") / orders).quantize(Decimal("0.01"), ROUND_HALF_UP)
        if orders
        else None
    )
    assert totals.average_order_value == average
    return lines


def check_breakdowns(view, lines, history):
    def by(column):
        groups = dict(grouped(lines, lambda line: line[column] or "(unknown)"))
        return groups.items() if groups.keys() - {"(unknown)"} else []

    assert {p.id: (p.revenue, p.units) for p in view.products} == {
        name: (total(own), total(filter(is_sale, own), "quantity"))
        for name, own in by("product_id")
    }
    assert {one.name: one.revenue for one in view.categories} == {
        name: total(own) for name, own in by("category")
    }
    assert {one.name: one.revenue for one in view.places} == {
        name: total(own) for name, own in by("region")
    }
    assert {one.name: (one.revenue, one.customers) for one in view.segments} == {
        name: (total(own), len(buyers_of(own))) for name, own in by("segment")
    }
    assert {one.name: (one.amount, one.orders) for one in view.statuses} == {
        name: (total(own, "amount"), len(orders_of(own))) for name, own in by("status")
    }
    assert {(one.name, one.month): one.revenue for one in view.place_months} == {
        (name, month): total(part)
        for name, own in by("region")
        for month, part in grouped(own, month_of)
    }
    starts = {
        "day": lambda line: line["order_date"],
        "week": lambda line: max(
            view.start, line["order_date"] - dt.timedelta(line["order_date"].weekday())
        ),
        "month": lambda line: max(view.start, month_of(line)),
    }
    for grain, start in starts.items():
        assert {point.start: (point.revenue, point.orders) for point in view.trend[grain]} == {
            first: (total(own), len(orders_of(filter(is_sale, own))))
            for first, own in grouped(lines, start)
        }
    months = [
        {month_of(s) for s in history if is_sale(s) and s["customer_id"] == one}
        for one in buyers_of(history)
    ]
    assert {(one.cohort, one.month): one.customers for one in view.cohorts} == Counter(
        (min(own), month)
        for own in months
        for month in own
        if view.start.replace(day=1) <= min(own) <= view.end
    )


def month_of(line):
    return line["order_date"].replace(day=1)


@pytest.mark.parametrize("seed", seeds(2))  # one source, and two
def test_every_view_equals_a_count_of_the_lines(shop, seed):
    rng = random.Random(seed)
    for source in ["web", "till"][: 1 + seed]:
        assert shop.load(tangled_export(rng), source=source, discount="money").rows.accepted > 100
    joined = (
        "fact_orders join dim_customers using (customer_id) join dim_products using (product_id)"
    )
    facts = retail_etl.sql(
        f"select * from {joined} join dim_locations using (location_id)", warehouse=shop.warehouse
    )
    edition = build(newest(shop), Wishes(period="2023-11-17..2024-02-09"))
    assert edition.quality.reconciled
    for source in [None, *views.sources_of(edition.figures)]:
        for period in edition.figures.choices:
            found = views.choose(edition.figures, period, source, None)
            assert {view.currency for view in found} == {"USD", "EUR"}
            for view in found:
                history = [
                    f
                    for f in facts.filter(currency=view.currency).to_dicts()
                    if source in (None, f["source"])
                ]
                check_breakdowns(view, check_totals(view, history), history)
                if view.before:
                    check_totals(view.before, history)
                    check_totals(view.compared, history)


def test_the_summary_has_the_pages_definitions(shop):
    shop.load(
        SIMPLE
        + "1,2026-08-01,Ann,Mug,2,10,paid\n1,2026-08-01,Ann,Pen,1,3,paid\n2,2026-08-01,,Mug,1,10,refunded\n"
        + "3,2026-08-02,Bo,Vase,1,50,cancelled\nR4,2026-08-03,Cy,Lamp,-1,5,returned\n"
    )
    four, (view,) = summary(newest(shop)), dashboard(warehouse=shop.warehouse).views
    assert (four.revenue[0].amount, four.orders, four.customers, four.products) == (18, 2, 1, 2)
    assert (view.revenue, view.orders, view.customers) == (18, 2, 1)
    assert (view.gross, view.returns, view.cancelled, view.average_order_value) == (
        33,
        15,
        50,
        Decimal("16.5"),
    )


def test_two_signs_that_name_no_currency_are_not_added(shop):
    shop.load(
        SIMPLE + "1,2026-08-01,Ann,Mug,1,$10,paid\n", SIMPLE + "2,2026-08-01,Bo,Mug,1,¥900,paid\n"
    )
    made = dashboard(warehouse=shop.warehouse)
    assert {view.currency: view.revenue for view in made.views} == {"$": 10, "¥": 900}
    assert {one.currency: one.amount for one in summary(newest(shop)).revenue} == {
        "$": 10,
        "¥": 900,
    }
    assert made.quality.reconciled


def spans(*days, today="2030-01-01"):
    sold = list(map(day, days))
    found = offered(Reach.of(sold, sold, day(today)), [one.replace(day=1) for one in sold])
    return {one.key: " ".join(map(str, (*one.span, *(one.before or ())))) for one in found}


def test_an_unfinished_period_is_held_against_the_same_part_of_the_one_before():
    found = spans("2023-01-03", "2024-01-15", "2024-03-30")
    assert found["2024-03"] == "2024-03-01 2024-03-30 2024-02-01 2024-02-29"
    assert found["2024-01"] == "2024-01-01 2024-01-31 2023-12-01 2023-12-31"
    assert found["2024"] == "2024-01-01 2024-03-30 2023-01-01 2023-03-30"
    assert found["7d"] == "2024-03-24 2024-03-30 2024-03-17 2024-03-23"
    assert "2024-02" not in found


def test_a_period_that_the_data_mostly_lacks_is_not_compared_with():
    found = spans("2024-02-20", "2024-03-31")
    assert (found["2024-03"], found["30d"]) == ("2024-03-01 2024-03-31", "2024-03-02 2024-03-31")


def test_a_mistyped_year_does_not_move_the_last_days(shop):
    shop.load(SIMPLE + "1,2024-08-01,Ann,Mug,1,10,paid\n2,2099-08-01,Bo,Mug,1,7,paid\n")
    made = dashboard(warehouse=shop.warehouse, period="7d")
    assert (made.views[0].revenue, made.quality.newest_order, made.quality.future_lines) == (
        10,
        day("2024-08-01"),
        1,
    )
    assert dashboard(warehouse=shop.warehouse).views[0].revenue == 17


def test_the_account_follows_corrections_repeats_replays_and_undo(shop):
    def account():
        quality = dashboard(warehouse=shop.warehouse).quality
        assert quality.reconciled
        return (
            list(quality.rows.values()),
            list(quality.money[0].amounts.values()),
            quality.quarantine,
        )

    shop.load(
        SIMPLE
        + "1,2026-08-01,Ann,Mug,1,10,paid\n2,2026-08-01,Bo,Mug,1,20,paid\n3,2026-08-01,Cy,Mug,-1,4,paid\n"
    )
    (waiting,) = account()[2]
    assert (waiting.rows, waiting.amount) == (1, 4)
    second = shop.load(SIMPLE + "1,2026-08-01,Ann,Mug,1,10,paid\n2,2026-08-01,Bo,Mug,2,20,paid\n")
    retail_etl.replay(warehouse=shop.warehouse, negatives="returns")
    assert account() == ([5, 1, 1, 1, 1, 3], [76, -4, -4, 20, 10, 46], [])
    retail_etl.undo(second.run_id, warehouse=shop.warehouse)
    assert account() == ([3, 1, 1, 0, 0, 3], [26, -4, -4, 0, 0, 26], [])
    runs = dashboard(warehouse=shop.warehouse).quality.runs
    assert [run.status for run in runs] == ["done", "loaded", "undone", "loaded"]


def test_the_command_prints_the_figures_of_its_filters(shop):
    shop.load(EXAMPLES / "six-orders.json")
    made = shop.json("dashboard", "--period", "2026-08", "--currency", "usd")
    (view,) = made["views"]
    assert (view["revenue"], view["orders"], view["customers"], view["average_order_value"]) == (
        "465.00",
        6,
        3,
        "77.50",
    )
    assert [(p["name"], p["category"], p["revenue"]) for p in view["products"]] == [
        ("Wireless Headphones", "Electronics", "240.00"),
        ("Travel Mug", "Home", "150.00"),
        ("Hardcover Notebook", "Stationery", "75.00"),
    ]
    assert view["statuses"] == view["places"] == view["top_customers"] == []
    assert made["address"] == str(shop.warehouse / "dashboard" / "index.html")
    assert "465.00" in shop.run("dashboard").stdout


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"period": "2019"}, "Choose from all, 7d, 30d, 90d, 2026, 2026-08"),
        ({"source": "etsy"}, "Choose from "),
        ({"currency": "EUR"}, "Choose from USD"),
        ({"output": "orders.csv"}, "an .html file"),
        ({"output": "no/such/folder/page.html"}, "Choose another name"),
    ],
)
def test_a_wrong_choice_names_the_way_out_and_writes_nothing(shop, options, way_out):
    shop.load(EXAMPLES / "six-orders.json")
    with pytest.raises(retail_etl.UsageError, match=way_out):
        dashboard(warehouse=shop.warehouse, **options)
    assert not (shop.warehouse / "dashboard").exists()
