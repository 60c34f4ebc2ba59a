"""Lists of products and customers, with or without sales."""

from itertools import permutations

import pytest

import retail_etl

SALES = (
    "order_id,date,customer_id,product_id,product,qty,price\n"
    "1,2026-03-01,7,P1,mug (old name),1,10\n2,2026-03-02,8,P2,Pot,1,20\n"
)
PRODUCTS = "product_id,name,category,price,stock\nP1,Mug,Kitchen,12,40\nP3,Vase,Home,30,2\n"
CUSTOMERS = "id,name,email,segment,created_at\n7,Ann Stone,ann@example.com,Trade,2020-01-01\n"
FILES = {"sales.csv": SALES, "products.csv": PRODUCTS, "customers.csv": CUSTOMERS}


def products(shop):
    return shop.rows(
        "select product_id, product_name, category, unit_price from dim_products order by 1"
    )


def test_lists_outrank_the_lines_in_any_order(shop):
    found = []
    for number, names in enumerate(permutations(FILES)):
        other = shop.beside(number)
        for name in names:
            assert other.load(shop.file(FILES[name], name)).status == "loaded"
        found.append(other.tables())
    assert all(tables == found[0] for tables in found)
    assert products(other) == [
        ("P1", "Mug", "Kitchen", 10),
        ("P2", "Pot", None, 20),
        ("P3", "Vase", "Home", 30),
    ]
    assert other.rows(
        "select customer_name, segment from dim_customers where customer_id = '7'"
    ) == [("Ann Stone", "Trade")]
    assert other.revenue() == 30
    assert not other.failed_checks()


def test_a_list_is_replaced_by_a_newer_one_and_can_be_undone(shop):
    shop.load(SALES, source="till")
    before = shop.tables()
    first = shop.load(shop.file(PRODUCTS, "products.csv"))
    assert first.message == "Loaded a list of 2 products."
    second = shop.load(shop.file(PRODUCTS.replace("Mug,", "Big mug,"), "products.csv"))
    assert products(shop)[0][:2] == ("till:P1", "Big mug")
    shop.undo(second.run_id)
    assert products(shop)[0][:2] == ("till:P1", "Mug")
    assert "the same rows as before" in shop.rebuild().message
    shop.undo(first.run_id)
    assert shop.tables() == before


def test_a_customer_list_joins_a_tills_number_to_an_email(shop):
    shop.load(SALES, source="till")
    shop.load(shop.file(CUSTOMERS, "customers.csv"), source="till")
    shop.load("order_id,date,email,amount\n9,2026-03-05,ANN@example.com,5\n", source="web")
    people = "select coalesce(same_as, customer_id), customer_name from dim_customers where customer_name is not null"
    assert len(shop.rows(people)) == 2
    assert len(set(shop.rows(people))) == 1
    retail_etl.forget("till:7", warehouse=shop.warehouse)
    shop.load(
        shop.file(CUSTOMERS + "8,Bo Reed,bo@example.com,Home,2021-01-01\n", "customers.csv"),
        source="till",
    )
    assert [name for _, name in shop.rows(people)] == ["Bo Reed"]


@pytest.mark.parametrize(
    "content",
    [
        "date,product,price\n2026-03-01,Mug,10\n2026-03-02,Pot,20\n",
        "product,qty,price\nMug,1,10\nPot,1,20\n",
    ],
)
def test_sales_of_a_different_product_each_are_no_list(shop, content):
    assert not shop.load(content).files[0].role
