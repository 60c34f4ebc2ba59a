"""When a later file may replace a stored order."""

import datetime as dt
import itertools

import pytest

import retail_etl
from support import export

MUG, PAN = "1,2026-03-01,ann,mug,1,10,paid", "1,2026-03-01,ann,pan,1,20,paid"


def test_a_re_exported_order_replaces_the_stored_one_whole(shop):
    first = shop.load(export(MUG, PAN, "2,2026-03-01,bob,mug,1,10,paid"))
    second = shop.load(
        export("1,2026-03-01,ann,mug,5,10,paid", "2,2026-03-01,bob,mug,1,10.00,Paid")
    )
    assert dict(second.orders) == {"new": 0, "corrected": 1, "identical": 1, "stale": 0}
    assert shop.rows("select order_id, amount, run_id from fact_orders order by 1") == [
        ("1", 50, second.run_id),
        ("2", 10, first.run_id),
    ]
    history = shop.rows("select amount, replaced_by from fact_orders_history order by 1")
    assert history == [(10, second.run_id), (20, second.run_id)]
    assert shop.rows("select sum(revenue) from fact_orders", as_of=first.run_id) == [(40,)]


@pytest.mark.parametrize(
    ("stored", "offered", "cause"),
    [
        ([MUG], ["1,2026-03-01,ann,jug,1,7,paid"], "for other products"),
        ([MUG], ["1,2026-04-09,ann,mug,1,7,paid"], "on another day"),
        ([MUG, PAN], [MUG], "with more lines"),
        ([MUG.replace("paid", "refunded")], [MUG], "cancelled or refunded since"),
    ],
)
def test_a_doubtful_replacement_is_a_conflict_until_it_is_settled(shop, stored, offered, cause):
    shop.load(export(*stored))
    before = shop.revenue()
    shop.load(export(*offered, "9,2026-03-01,cy,mug,1,100,paid"))
    assert shop.revenue() == before + 100
    assert cause in shop.column("select details from rejects where reasons = 'order_conflict'")[0]
    retail_etl.replay(warehouse=shop.warehouse, corrections="replace")
    assert shop.revenue() == int(offered[0].split(",")[5]) + 100
    assert not shop.rejects()


def test_a_customers_order_at_another_store_is_a_conflict(shop):
    at = "order_id,date,customer,sku,amount,store\n1,2026-03-01,Ann,mug,{},{}\n".format
    shop.load(at(10, "North"))
    assert shop.load(at(11, "South")).reasons == {"order_conflict": 1}


def test_the_rest_of_a_split_order_can_be_added(shop):
    shop.load(export(MUG))
    shop.load(export(MUG, PAN), corrections="add")
    assert shop.rows("select line_no, amount from fact_orders order by 1") == [(1, 10), (2, 20)]


def test_a_correction_with_a_bad_line_is_held_back(shop):
    shop.load(export(MUG, PAN))
    shop.load(
        export(
            "1,2026-03-01,ann,mug,5,10,paid",
            "1,2026-03-01,ann,pan,x,20,paid",
            "2,2026-03-01,,mug,1,1,",
        )
    )
    assert shop.rejects() == [(2, "held_back"), (3, "invalid_quantity")]
    assert shop.revenue() == 31


def test_an_older_version_never_wins(shop):
    version = "order_id,date,sku,amount,updated_at\n1,2026-03-01,mug,{},{}\n".format
    newer = shop.load(version(12, "2026-03-02T09:00:00Z"))
    assert shop.load(version(10, "2026-03-02T10:00:00+02:00")).orders.stale == 1
    assert shop.revenue() == 12
    retail_etl.undo(newer.run_id, warehouse=shop.warehouse)
    assert shop.revenue() == 10


def test_a_return_and_its_sale_never_replace_each_other(shop):
    shop.load(export("1,2026-03-01,ann,mug,3,10,paid"))
    shop.load(export("1,2026-03-05,ann,mug,-1,10,return"))
    shop.load(export("1,2026-03-09,ann,mug,-1,10,return"))
    shop.load(export("1,2026-03-01,ann,mug,4,10,paid"))
    assert shop.column("select amount from fact_orders order by line_no") == [40, -10, -10]


def test_a_new_reading_takes_the_old_ones_place(shop):
    file = shop.file(export("1,02/03/2026,ann,mug,1,10,paid", "2,02/03/2026,ann,mug,1,10,paid"))
    shop.load(file, date_order="mdy")
    shop.load(export("1,2026-03-02,ann,mug,7,10,paid"), conflicts="replace")
    assert shop.load(file, date_order="mdy").status == "unchanged"
    again = shop.load(file, date_order="dmy")
    march = dt.date(2026, 3, 2)
    assert shop.rows("select order_date, amount from fact_orders order by order_id") == [
        (march, 70),
        (march, 10),
    ]
    retail_etl.undo(again.run_id, warehouse=shop.warehouse)
    assert shop.column("select order_date from fact_orders where order_id = '2'") == [
        dt.date(2026, 2, 3)
    ]
    assert not shop.failed_checks()


def test_a_file_received_earlier_loses_even_if_it_is_loaded_later(shop):
    now = dt.datetime.now(dt.UTC)
    shop.load(export("1,2026-03-01,ann,mug,2,10,paid"), received_at=now)
    shop.load(export(MUG), received_at=now - dt.timedelta(seconds=1))
    assert shop.revenue() == 20


def test_another_shops_order_is_a_conflict_whichever_file_is_loaded_first(shop):
    now = dt.datetime.now(dt.UTC)
    shop.load(export(MUG), received_at=now)
    shop.load(
        export("1,2026-03-09,bob,pan,1,5,", "2,2026-03-09,bob,pan,1,5,"),
        received_at=now - dt.timedelta(1),
    )
    assert shop.rejects() == [(2, "order_conflict")]


def test_a_load_in_another_unnamed_currency_is_pointed_out(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,$10,"))
    assert "is in ¥" in shop.load(export("2,2026-03-01,ann,mug,1,¥10,")).warnings[0]


def test_dimension_history_follows_order_dates_not_arrival(shop):
    row = "order_id,date,customer_id,segment,sku,category,price\n{},2026-{},7,{},mug,{},{}\n".format
    files = [
        row(1, "01-05", "Home", "Cups", 9),
        row(2, "02-05", "", "", 9),
        row(3, "03-05", "Trade", "Gifts", 11),
    ]
    results = []
    for index, arrival in enumerate(itertools.permutations(files)):
        other = shop.beside(index)
        for file in arrival:
            other.load(file)
        results.append(
            {name: rows for name, rows in other.tables().items() if name.startswith("dim")}
        )
    assert all(result == results[0] for result in results)
    assert other.rows(
        "select segment, valid_from, valid_to from dim_customers_history order by 2"
    ) == [
        ("Home", dt.date(2026, 1, 5), dt.date(2026, 3, 5)),
        ("Trade", dt.date(2026, 3, 5), None),
    ]
    assert other.rows("select category, unit_price from dim_products") == [("Gifts", 11)]
    assert other.rows("sales-as-they-were") == [
        (None, "Home", "Cups", 18),
        (None, "Trade", "Gifts", 11),
    ]


def day_of(day, rows=40, price=10, bad=0):
    return export(
        *(
            f"{day}-{n},2026-03-{day:02},ann,mug,{'x' if n < bad else 1},{price},paid"
            for n in range(rows)
        )
    )


@pytest.mark.parametrize(
    ("file", "warning"),
    [
        (day_of(3), None),
        (day_of(3, price=1000), "prices in cents"),
        (day_of(3, rows=19), "whole export"),
        (day_of(3, bad=10), "25% bad rows"),
        (day_of(12), "9 days without orders"),
    ],
    ids=["usual", "cents", "half", "bad", "gap"],
)
def test_a_load_unlike_its_sources_earlier_ones_is_pointed_out(shop, file, warning):
    shop.load(day_of(1), day_of(2))
    warnings = shop.load(file).warnings
    assert [warning in text for text in warnings] == [True] * bool(warning)
    assert shop.column("select warnings from runs order by version")[-1] == next(
        iter(warnings), None
    )
