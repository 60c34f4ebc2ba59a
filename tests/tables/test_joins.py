"""Orders, lines, products and customers in tables of their own."""

import random
from decimal import Decimal

import pytest

import retail_etl
from history.leaks import decoded
from tables.shops import CONTAINERS, NAMINGS, Books, in_a_folder, in_a_zip, revenue_by_product


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("naming", NAMINGS)
def test_any_naming_in_any_container_gives_the_shops_own_totals(shop, naming, container):
    dice = random.Random(f"{naming}{container.__name__}")
    books = Books(dice.random())
    tables = books.tables(naming, priced=dice.random() < 0.5)
    for rows in tables.values():
        rows[1:] = dice.sample(rows[1:], len(rows) - 1)
    result = shop.load(container(tables, shop.folder / "shop"))
    assert (result.status, result.question, result.rows.rejected) == ("loaded", None, 0)
    assert revenue_by_product(shop) == books.by_product()
    assert shop.column("select sum(shipping) from fact_orders") == [books.shipping()]
    # Those that never bought or sold are members too.
    assert len(shop.column("select customer_name from dim_customers")) == len(books.customers)
    assert len(shop.column("select category from dim_products")) == len(books.products)


@pytest.mark.parametrize("container", CONTAINERS)
def test_related_tables_are_traced_rebuilt_forgotten_and_undone(shop, container):
    books = Books(1, orders=8)
    source = container(books.tables(), shop.folder / "shop")
    loaded, before = shop.load(source), shop.tables()
    assert any("joined to" in step for step in loaded.files[0].reading)
    assert shop.load(source).status == "unchanged"
    traced = retail_etl.trace("1", warehouse=shop.warehouse).versions[0].lines[0].original
    assert traced["order:ordered_at"] == books.orders[0][2]

    buyer = books.customers[books.orders[0][1] - 1]
    retail_etl.forget(str(buyer[0]), warehouse=shop.warehouse)
    stored = "".join(
        decoded(one.read_bytes()) for one in shop.warehouse.rglob("*") if one.is_file()
    )
    assert buyer[1] not in stored
    assert buyer[2] not in stored
    forgotten = shop.tables()
    assert forgotten["fact_orders"] == before["fact_orders"]
    assert "the same rows as before" in shop.rebuild().message
    assert shop.tables() == forgotten
    assert not shop.failed_checks()
    shop.undo(loaded.run_id)
    assert (shop.revenue(), shop.column("select product_id from dim_products")) == (0, [])


def test_large_tables_are_joined_in_parts(shop, small_parts):
    books = Books(2, orders=60)
    shop.load(in_a_folder(books.tables(priced=False), shop.folder / "shop"))
    assert revenue_by_product(shop) == books.by_product()


def test_a_line_without_its_order_waits_until_a_fix_dates_it(shop):
    tables = Books(3).tables()
    tables["order_items"].append([999, 777, 1, 2, 5])
    result = shop.load(in_a_zip(tables, shop.folder / "shop"))
    assert (result.reasons, result.money[0].rejected) == ({"missing_order": 1}, 10)
    before = shop.revenue()
    shop.fix({shop.column("select reject_id from rejects")[0]: {"order:ordered_at": "2026-03-05"}})
    assert shop.revenue() == before + 10


def test_a_join_that_would_multiply_rows_is_refused_by_its_key(shop):
    tables = Books(4).tables("camel")
    tables["Products"].append([*tables["Products"][1]])  # an exact copy changes nothing
    assert shop.load(in_a_folder(tables, shop.folder / "shop"), dry_run=True).status == "loaded"
    tables["Products"].append([1, "Another", "Home", 1])
    result = shop.load(in_a_folder(tables, shop.folder / "shop"))
    assert result.status == "refused"
    assert "lines 2 and 11 of Products.csv have the same ProductID" in result.message


def test_other_tables_are_named_and_add_nothing(shop):
    books = Books(5)
    tables = books.tables() | {
        "payments": [["id", "order_id", "date", "amount"], [1, 1, "2026-03-03", 500]],
        "order_notes": [["order_id", "date", "note"], [1, "2026-03-03", "ring twice"]],
        "returns": [["order_id", "reason"], [1, "too small"]],
    }
    result = shop.load(in_a_folder(tables, shop.folder / "shop"))
    assert revenue_by_product(shop) == books.by_product()
    assert [one.split(".")[0] for one in result.not_read] == ["order_notes", "payments", "returns"]
    assert "not taken off" in result.not_read[-1]


SMALL = {
    "orders": [["order_id", "date"], [1, "2026-03-01"], [2, "2026-03-02"], [3, "2026-03-03"]],
    "lines": [
        ["order_id", "product", "qty", "price"],
        [1, "Mug", 2, 10],
        [1, "Pot", 1, 30],
        [2, "Mug", 1, 10],
    ],
}


def test_refunds_come_off_on_their_day_and_an_order_without_lines_is_noted(shop):
    refunds = [
        ["refund_id", "order_id", "refund_date", "amount", "status"],
        [1, 1, "2026-04-02", "4.50", "done"],
        [2, 1, "2026-04-03", "5.50", "done"],
        [3, 2, "2026-04-03", "10.00", "rejected"],
    ]
    result = shop.load(in_a_folder(SMALL | {"refunds": refunds}, shop.folder / "shop"))
    by_month = "select month, sum(revenue) from fact_orders join dim_dates on order_date = date group by 1 order by 1"
    assert shop.rows(by_month) == [(3, 60), (4, -10)]
    assert "1 order in orders had no lines" in " ".join(result.files[0].notes)


@pytest.mark.parametrize(
    ("column", "values", "revenue"),
    [("discount_amount", ["5.00", "0", "0"], 55), ("discount_rate", ["0.1", "0.2", "0"], 53)],
)
def test_an_orders_discount_comes_off_once(shop, column, values, revenue):
    orders = [[*row, value] for row, value in zip(SMALL["orders"], [column, *values], strict=True)]
    shop.load(in_a_folder(SMALL | {"orders": orders}, shop.folder / "shop"))
    assert shop.revenue() == revenue


def test_each_months_lines_find_their_own_orders(shop):
    april = {
        "orders april": [["order_id", "date"], [4, "2026-04-01"]],
        "lines april": [SMALL["lines"][0], [4, "Mug", 1, 7]],
    }
    result = shop.load(in_a_folder(SMALL | april, shop.folder / "shop"))
    assert (shop.revenue(), result.rows.rejected, result.not_read) == (67, 0, [])


def test_a_contract_names_a_join_that_nothing_shows(shop):
    tables = {
        "kopf": [["K", "date"], [1, "2026-03-01"]],
        "rumpf": [["Z", "product", "amount"], [1, "Mug", "2.50"], [1, "Pot", 4]],
    }
    folder = in_a_folder(tables, shop.folder / "shop")
    assert shop.json("load", folder)["status"] == "refused"
    assert shop.json("load", folder, "--join", "rumpf.Z=kopf.K")["status"] == "loaded"
    assert shop.rows("select order_id, sum(revenue) from fact_orders group by 1") == [
        ("1", Decimal("6.5"))
    ]


def test_an_items_own_id_is_no_product(shop):
    lines = [
        ["item_id", "order_id", "sku", "qty", "row_total"],
        [1, 1, "M", 2, 20],
        [2, 2, "M", 1, 10],
    ]
    shop.load(in_a_folder(SMALL | {"lines": lines}, shop.folder / "shop"))
    assert shop.rows("select product_id, sum(revenue) from fact_orders group by 1") == [("M", 30)]


def test_a_table_of_days_dates_the_lines_that_have_only_its_key(shop):
    tables = {
        "fact_sales": [
            ["date_key", "product", "units", "amount"],
            [1, "Mug", 2, 20],
            [2, "Pot", 1, 30],
        ],
        "dim_date": [
            ["date_key", "full_date", "year"],
            [1, "2026-03-13", 2026],
            [2, "2026-04-01", 2026],
        ],
    }
    shop.load(in_a_folder(tables, shop.folder / "shop"))
    found = shop.rows("select order_date, revenue from fact_orders order by 1")
    assert [(str(day), revenue) for day, revenue in found] == [
        ("2026-03-13", 20),
        ("2026-04-01", 30),
    ]


@pytest.mark.parametrize(("key", "column"), [("id", "parent_id"), ("entity_id", "order_id")])
def test_lines_find_their_order_by_a_key_that_does_not_name_it(shop, key, column):
    orders = [[key, "date"], *SMALL["orders"][1:]]
    lines = [[column, "product", "qty", "price"], *SMALL["lines"][1:]]
    shop.load(in_a_folder({"sales_order": orders, "sales_order_item": lines}, shop.folder / "shop"))
    assert revenue_by_product(shop) == {"Mug": 30, "Pot": 30}
