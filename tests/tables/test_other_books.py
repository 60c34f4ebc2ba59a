"""Tables that look like sales, and are something else or the same sales again."""

from decimal import Decimal

import pytest

from tables.shops import as_csv, in_a_folder, in_a_workbook, in_sqlite

LINES = ["order_id", "date", "product", "qty", "price"]
SALES = [LINES, [1, "2026-03-13", "Mug", 2, 10], [1, "2026-03-13", "Pot", 1, 30]]
SALES += [[2, "2026-03-14", "Mug", 1, 10]]
ORDERS = [["order_id", "date"], [1, "2026-03-13"], [2, "2026-03-14"]]
ITEMS = [["order_id", "product", "qty", "price"], *([row[0], *row[2:]] for row in SALES[1:])]
BY_MONTH = "select month, sum(revenue) from fact_orders join dim_dates on order_date = date group by 1 order by 1"


def keyless(rows):
    return [row[1:] for row in rows]


@pytest.mark.parametrize("container", [in_a_folder, in_a_workbook, in_sqlite])
@pytest.mark.parametrize("title", ["Purchases", "purchase_orders", "Ausgaben 2026", "quotes March"])
def test_other_books_beside_the_sales_are_named_and_add_nothing(shop, container, title):
    bought = [LINES, [900, "2026-03-15", "Mug", 50, 4]]
    result = shop.load(container({"sales": SALES, title: bought}, shop.folder / "shop"))
    assert shop.revenue() == 60
    assert "by its name it holds no sales" in result.not_read[0]


@pytest.mark.parametrize("title", ["purchases", "online purchases"])
def test_the_customers_purchases_are_sales(shop, title):
    others = {"shop sales": [LINES, [7, "2026-03-15", "Mug", 1, 10]]} if " " in title else {}
    shop.load(in_a_folder({title: SALES} | others, shop.folder / "shop"))
    assert shop.revenue() == 60 + 10 * len(others)


def test_an_orders_payments_and_invoices_do_not_count_again(shop):
    tables = {
        "orders": ORDERS,
        "order_items": ITEMS,
        "invoices": [["invoice_id", "order_id", "invoice_date"], [401, 1, "2026-03-20"]],
        "invoice_lines": [["invoice_id", "product", "qty", "price"], [401, "Mug", 2, 10]],
    }
    shop.load(in_sqlite(tables, shop.folder / "shop"))
    assert shop.revenue() == 60

    paid = {
        "orders": [["order_id", "date", "total"], [1, "2026-03-13", 50], [2, "2026-03-14", 10]],
        "payments": [["payment_id", "order_id", "paid_at", "amount"], [1, 1, "2026-04-01", 25]],
    }
    other = shop.beside("paid")
    result = other.load(in_a_folder(paid, shop.folder / "paid tables"))
    assert other.revenue() == 60
    assert "count once" in result.not_read[0]


@pytest.mark.parametrize("shape", [list, keyless])
def test_a_sheet_named_returns_comes_off_on_its_own_days(shop, shape):
    returns = [LINES, [1, "2026-04-02", "Mug", 1, 10]]
    shop.load(
        in_a_workbook({"Sales": shape(SALES), "Returns": shape(returns)}, shop.folder / "shop")
    )
    assert shop.rows(BY_MONTH) == [(3, 60), (4, -10)]


def test_refunds_that_come_alone_are_split_as_their_sale_was(shop):
    shop.load("order_id,date,net amount,tax\n1,2026-03-13,100.00,10.00\n")
    refunds = "refund_id,order_id,refund_date,amount\n1,1,2026-04-02,22.00\n2,1,2026-05-02,11.00\n"
    shop.load(shop.file(refunds, "refunds.csv"))
    assert shop.rows(BY_MONTH) == [(3, 100), (4, -20), (5, -10)]
    assert shop.column("select sum(tax) from fact_orders") == [7]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("Amazon returns.csv", "order_id,date,product,qty,price\nR1,2026-04-02,Mug,1,10\n"),
        ("Rückgaben.csv", "order_id,date,amount\n1,2026-04-02,10\n"),
        (
            "returns.csv",
            "order_id,date,product,qty,price,status\n"
            "1,2026-04-02,Mug,1,10,approved\n2,2026-04-02,Mug,1,10,rejected\n",
        ),
        (
            "returns.csv",
            "order_id,return_date,sku,qty returned,refund amount\n1,2026-04-02,M,1,10\n",
        ),
        ("refunds.csv", "refund_id,order_id,date,amount\na,1,2026-04-02,5\nb,1,2026-04-02,5\n"),
    ],
)
@pytest.mark.parametrize("together", [False, True])
def test_returns_take_the_source_and_currency_of_their_sales(shop, name, rows, together):
    in_euros = [[*row, "EUR" if index else "currency"] for index, row in enumerate(SALES)]
    files = [shop.file(as_csv(in_euros), "web.csv"), shop.file(rows, name)]
    if together:
        result = shop.load(*reversed(files), source="web")
    else:
        shop.load(files[0], source="web")
        result = shop.load(files[1])
    assert (result.reasons, result.warnings) == ({}, [])
    totals = "select source, currency, sum(revenue) from fact_orders group by 1, 2"
    assert shop.rows(totals) == [("web", "EUR", 50)]


def test_returns_that_may_be_of_two_sources_or_currencies_are_not_guessed(shop):
    shop.load(
        "order,date,amount,currency\n1,2026-03-13,10,EUR\n2,2026-03-13,10,GBP\n", source="web"
    )
    shop.load("receipt,day,total\n7,2026-03-13,10\n", source="till")
    refunds = shop.file("order_id,date,amount\n1,2026-04-02,5\n", "refunds.csv")
    assert shop.load(refunds).question.choices == ["till", "web"]
    assert "the sales are in EUR and GBP" in shop.load(refunds, source="web").message
    assert shop.load(refunds, source="web", currency="EUR").status == "loaded"


@pytest.mark.parametrize("name", ["returns.csv", "with refunds.csv", "sales_2026_returns.csv"])
def test_sales_stay_sales_under_a_name_that_speaks_of_returns(shop, name):
    status = ",paid" if name == "returns.csv" else ","
    shop.load(shop.file(f"order,date,amount,status\n1,2026-03-13,10{status}\n", name))
    assert shop.revenue() == 10


@pytest.mark.parametrize("name", ["expenses 2026.csv", "purchases.csv"])
def test_other_books_that_come_after_the_sales_are_asked_about(shop, name):
    shop.load(as_csv(SALES))
    file = shop.file("date,description,amount\n2026-05-03,Rent,500\n", name)
    question = shop.load(file).question
    assert shop.revenue() == 60
    shop.load(file, **question.answers[0].settings)
    assert shop.revenue() == 560


def test_a_file_named_returns_that_has_both_signs_is_read_by_them(shop):
    shop.load(shop.file(as_csv([*SALES, ["R1", "2026-04-02", "Mug", -1, 10]]), "returns.csv"))
    assert shop.revenue() == 50


@pytest.mark.parametrize(("day", "revenue"), [("2026-04-20", 90), ("2026-03-13", 60)])
def test_a_sheet_without_numbers_is_a_summary_only_on_the_same_days(shop, day, revenue):
    later = keyless([LINES, [0, day, "Pot", 1, 30]])
    shop.load(in_a_workbook({"First": SALES, "Second": later}, shop.folder / "shop"))
    assert shop.revenue() == revenue


@pytest.mark.parametrize(
    ("what", "rows"),
    [
        ("bank statement", "Date,Description,Amount,Balance\n2026-03-13,Rent,20.00,980.00\n"),
        ("payroll", "Employee,Pay Date,Total\nA,2026-03-13,20.00\n"),
        ("purchases", "PO Number,Date,Supplier,Item,Qty,Total\n7,2026-03-13,A,Mug,5,20.00\n"),
    ],
)
def test_a_file_of_other_business_is_asked_about(shop, what, rows):
    file = shop.file(rows)
    result = shop.load(file)
    assert (result.status, what in result.question.text) == ("refused", True)
    shop.load(file, **result.question.answers[0].settings)
    assert shop.revenue() == 20


def test_sales_may_name_a_supplier_or_a_balance(shop):
    shop.load("Order,Date,Supplier,Item,Qty,Price,Balance\n7,2026-03-13,A,Mug,5,4.00,0\n")
    assert shop.revenue() == 20


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("count.csv", "SKU,Product,Unit Price,Quantity On Hand,Count Date"),
        ("catalogue.csv", "id,name,price,quantity,created_at"),
    ],
)
def test_a_stock_count_or_a_catalogue_is_a_list(shop, name, header):
    shop.load(shop.file(f"{header}\n1,Mug,8.50,40,2026-03-31\n2,Pot,30.00,5,2026-03-31\n", name))
    assert shop.revenue() == 0
    assert shop.column("select product_name from dim_products order by 1") == ["Mug", "Pot"]


def unpriced(*products):
    lines = [["order_id", "product_id", "qty"], [1, 1, 2], [1, 2, 1], [2, 1, 1]]
    return {"orders": ORDERS, "order_items": lines, "products": list(products)}


@pytest.mark.parametrize("not_reduced", ["", "0.00"])
def test_a_lists_sale_price_counts_only_where_it_has_one(shop, not_reduced):
    header = ["product_id", "name", "regular_price", "sale_price"]
    tables = unpriced(header, [1, "Mug", 10, not_reduced], [2, "Pot", 30, "24.50"])
    shop.load(in_a_folder(tables, shop.folder / "shop"))
    assert shop.revenue() == Decimal("54.50")


def test_a_new_list_price_does_not_reprice_a_stored_order_unasked(shop):
    for price in (30, 38):
        tables = unpriced(["product_id", "name", "price"], [1, "Mug", 10], [2, "Pot", price])
        result = shop.load(in_a_folder(tables, shop.folder / f"at {price}"))
    assert (shop.revenue(), list(result.reasons)) == (60, ["order_conflict"])
    assert "the same rows as before" in shop.rebuild().message


def test_a_status_flag_overrules_the_name(shop):
    file = shop.file(as_csv(SALES), "returns.csv")
    assert "each row is a return" in " ".join(shop.load(file).files[0].reading)
    shop.load(file, status={"Return": "sale"})
    assert shop.revenue() == 60
