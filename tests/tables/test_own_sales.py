"""A second export shares products, customers or numbers with the first, and is still no list."""

import pytest

from tables.shops import CONTAINERS

MARCH = (
    "Order,Date,Customer,Item,Qty,Price\n"
    "1,2026-03-01,Ann,Mug,2,20\n1,2026-03-01,Ann,Pan,1,5\n2,2026-03-02,Bob,Pan,1,5\n"
)


def load_beside_march(shop, other):
    return shop.load(shop.file(MARCH, "north.csv"), shop.file(other, "south.csv"))


@pytest.mark.parametrize(
    "april",
    [
        "Receipt,Day,Product,Total\n11,2026-04-01,Mug,100\n12,2026-04-02,Pan,7\n",
        "Receipt,Day,Item,Price\n11,2026-04-01,Mug,100\n12,2026-04-02,Pan,7\n",
        "Customer,Invoice,Date,Total\nAnn,11,2026-04-01,100\nBob,12,2026-04-02,7\n",
        "Order,Date,Total\n2,2026-03-02,5\n3,2026-04-02,107\n",
    ],
)
def test_both_exports_count(shop, april):
    load_beside_march(shop, april)
    assert shop.revenue() == 157


@pytest.mark.parametrize("name", ["store", "Leeds shop", "trade customers"])
def test_a_name_does_not_make_a_list_of_receipts(shop, name):
    april = "Receipt,Day,Product,Total\n11,2026-04-01,Mug,100\n12,2026-04-02,Pan,7\n"
    shop.load(shop.file(MARCH, "web.csv"), shop.file(april, f"{name}.csv"))
    assert shop.revenue() == 157


@pytest.mark.parametrize("container", CONTAINERS)
def test_both_count_in_any_container(shop, container):
    april = "Receipt,Day,Product,Total\n11,2026-04-01,Mug,100\n12,2026-04-02,Pan,7\n"
    texts = {"march": MARCH, "april": april}
    tables = {name: [row.split(",") for row in text.splitlines()] for name, text in texts.items()}
    shop.load(container(tables, shop.folder / "shop"))
    assert shop.revenue() == 157


@pytest.mark.parametrize(
    "other",
    [
        "Order,Date,Total\n1,2026-04-01,100\n2,2026-04-02,7\n",
        "Order,Date,Product,Total\n1,2026-03-01,Rug,100\n2,2026-03-02,Lamp,7\n",
    ],
)
def test_other_sales_under_the_same_numbers_are_asked_about(shop, other):
    result = load_beside_march(shop, other)
    assert result.status == "refused"
    assert result.question


@pytest.mark.parametrize(
    "other",
    [
        "Date,Item,Price\n2026-04-01,Mug,100\n2026-04-02,Pan,7\n",
        "Customer,Date,Amount\nAnn,2026-04-01,100\nBob,2026-04-02,7\n",
        "Item ID,Date,Amount\nMug,2026-04-01,100\nPan,2026-04-02,7\n",
    ],
)
def test_sales_without_numbers_are_not_dropped(shop, other):
    result = load_beside_march(shop, other)
    assert result.status == "refused"
    assert "south.csv has no order numbers" in result.message


@pytest.mark.parametrize(
    "other",
    [
        "Order,Date,Total\n1,2026-03-01,45\n2,2026-03-02,5\n",
        'Order,Date,Items,Total\n1,01/03/2026,"Mug, Pan",45\n2,02/03/2026,Pan,5\n',
        "Item,Category,Price,Date\nMug,Kitchen,20,2026-01-01\nPan,Kitchen,5,2026-01-01\n",
        "Customer,City,Created at,Total spent\nAnn,Leeds,2026-01-01,45\nBob,York,2026-01-02,5\n",
    ],
)
def test_their_own_orders_and_lists_are_still_joined(shop, other):
    result = load_beside_march(shop, other)
    assert any("joined to" in step for file in result.files for step in file.reading)
    assert shop.revenue() == 50


def test_invoices_of_later_days_still_count_once(shop):
    orders = "order_id,date,total\n1,2026-03-01,45\n2,2026-03-02,5\n"
    lines = "order_id,product,qty,price\n1,Mug,2,20\n1,Pan,1,5\n2,Pan,1,5\n"
    invoices = "invoice_id,order_id,date,total\n71,1,2026-04-01,45\n72,2,2026-04-02,5\n"
    files = {"orders.csv": orders, "order_items.csv": lines, "invoices.csv": invoices}
    shop.load(*(shop.file(text, name) for name, text in files.items()))
    assert shop.revenue() == 50
