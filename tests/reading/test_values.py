"""Columns that are known by their words, their values and their arithmetic."""

import datetime as dt
import random
from decimal import Decimal

import pytest

import retail_etl

# A date, a product, a quantity, a price and a total.
HEADERS = [
    "Data vendita;Prodotto;Quantità venduta;Prezzo unitario;Importo totale",
    "Verkoopdatum;Artikel;Aantal;Stukprijs;Totaalbedrag",
    "Data sprzedaży;Towar;Ilość;Cena;Wartość",
    "Satış Tarihi;Ürün Adı;Adet;Birim Fiyat;Toplam Tutar",
    "Tanggal;Nama Barang;Qty;Harga;Jumlah",
    "Дата продажи;Товар;Кол-во;Цена за ед.;Сумма",
    "Ngày bán;Tên sản phẩm;Số lượng;Đơn giá;Thành tiền",
    "销售日期;商品名称;销售数量;单价(元);销售金额",
    "売上日;商品名;数量;単価;金額",
    "판매일;상품명;수량;단가;금액",
    "*InvoiceDate;*Description;*Quantity;*UnitAmount;LineAmount",
    "order_line/create_date;order_line/product;order_line/qty;order_line/price_unit;order_line/price_subtotal",
    "Date;Product;Amount;Price;Total",
    "A;B;C;D;E",
]


@pytest.mark.parametrize("header", HEADERS)
def test_any_language_in_any_order_beside_other_numbers(shop, header):
    dice = random.Random(header)
    prices = {
        name: Decimal(dice.randint(150, 9000)) / 100 for name in ("Mug", "Pot", "Tray", "Fan")
    }
    rows, total = [[*header.split(";"), "unit_cost", "total_cost", "age"]], 0
    for _ in range(30):
        (name, price), quantity = dice.choice(list(prices.items())), dice.randint(1, 6)
        day, cost = dt.date(2026, 3, dice.randint(1, 28)), round(price / 2, 2)
        rows.append(
            [
                day,
                name,
                quantity,
                price,
                quantity * price,
                cost,
                quantity * cost,
                dice.randint(18, 80),
            ]
        )
        total += quantity * price
    order = dice.sample(range(8), 8)
    result = shop.load("".join(";".join(str(row[index]) for index in order) + "\n" for row in rows))
    assert (result.question, shop.revenue()) == (None, total)
    assert shop.column("select sum(quantity) from fact_orders") == [sum(row[2] for row in rows[1:])]
    assert set(shop.column("select product_name from dim_products")) == set(prices)


def lines(header, *rows):
    return f"date,{header}\n" + "".join(
        f"2026-03-{day:02},{row}\n" for day, row in enumerate(rows, 1)
    )


SETTLED = {
    "a blank total beside a full one": (lines("Net Amount,Total", ",10", ",20"), 30),
    "a part-blank total": (lines("Net Amount,Total", "10,10", ",20", ",30"), 60),
    "a blank price": (lines("qty,Unit Price,Price", "2,,10", "1,,5"), 25),
    "a fee that is no date": ("Transaction Fee,Posted,amount\n0.30,2026-03-01,10\n", 10),
    "the sale before its delivery": ("Arrived,Placed,amount\n2026-04-02,2026-03-01,10\n", 10),
    "an amount that counts": (lines("product,Amount,Price", "Mug,2,12.50", "Pot,3,20"), 85),
    "a price that is the line's": (
        lines("product,qty,Price", "a,1,10", "a,2,20", "a,3,30", "b,1,4", "b,5,20"),
        84,
    ),
    "a price that is one's": (lines("product,qty,Price", "a,1,10", "a,2,10", "b,1,4", "b,5,4"), 54),
    "a price after its discount": (
        lines("qty,list price,discount %,sold price", "1,10,0,10", "3,20,10,18"),
        64,
    ),
    "discounts that are fractions": (
        lines("qty,price,discount", *(f"1,{n}00,0.1" for n in range(1, 6))),
        1350,
    ),
    "thousands beside hundreds": (lines("amount", '"5,320"', '"1,010"', '"2,500"', "455"), 9285),
    "both decimal marks": (lines("amount", "1.50", "2.25", '"3,5"', '"4,75"'), 12),
    "two series of numbers": (
        lines(
            "Invoice No,Receipt No,amount",
            *(f"I{n},,1" for n in range(6)),
            *(f",R{n},1" for n in range(5)),
        ),
        11,
    ),
    "lines without products": (
        "order,date,amount\n" + "".join(f"{n // 2},2026-03-01,{n + 1}\n" for n in range(8)),
        36,
    ),
    "a few dates in another spelling": (
        "date,amount\n2026-03-01,1\n2026-03-02,2\n2026-03-09,3\n05/03/2026,4\n",
        10,
    ),
}


@pytest.mark.parametrize("case", SETTLED)
def test_the_values_settle_what_the_names_leave_open(shop, case):
    content, revenue = SETTLED[case]
    result = shop.load(content)
    assert (result.question, result.rows.rejected, shop.revenue()) == (None, 0, revenue)
    assert shop.column("select distinct month from dim_dates") == [3]


def test_what_only_the_last_rows_show_counts_too(shop):
    ones = [f"a{number % 7},1,10" for number in range(30_000)]
    content = "date,product,qty,Price\n" + "".join(
        f"2026-03-01,{row}\n"
        for row in [*ones, *(f"a{n},{q},{q}0" for n in range(7) for q in (2, 3, 4))]
    )
    shop.load(content)
    assert shop.revenue() == 300_000 + 7 * 90


def test_what_one_file_showed_holds_for_the_next(shop):
    shop.load(SETTLED["a price that is the line's"][0])
    shop.load("date,product,qty,Price\n2026-04-01,c,2,7\n")
    assert shop.revenue() == 84 + 7


def test_each_answer_is_a_whole_reading(shop):
    question = shop.load(lines("Foo,Bar", "2,12.50", "3,4.25")).question
    assert question.answers[1].settings == {"columns": {"quantity": "Foo", "unit_price": "Bar"}}
    assert question.answers[1].effect.endswith("revenue 37.75")


def test_a_segment_without_a_customer_is_no_customer(shop):
    shop.load(lines("Customer type,Product line,Total", "Member,Food,10", "Member,Food,5"))
    joined = (
        "fact_orders join dim_products using (product_id) join dim_customers using (customer_id)"
    )
    assert shop.rows(f"select distinct category, segment from {joined}") == [("Food", "Member")]
    assert retail_etl.dashboard(warehouse=shop.warehouse).views[0].customers == 0


@pytest.mark.parametrize(
    ("encoding", "text", "asks"),
    [
        ("cp932", "日付,商品名,売上\n2026-03-01,コーヒー,500\n", False),
        ("cp1251", "Дата,Товар,Сумма\n2026-03-01,Кружка,500\n", False),
        ("cp1252", "date,product,amount\n2026-03-01,Crème brûlée,500\n", False),
        ("cp1251", "date,product,amount\n2026-03-01,Кружка,500\n", True),
        ("cp1254", "date,product,amount\n2026-03-01,Kaşık,500\n", True),
    ],
)
def test_an_encoding_is_told_by_the_headers_words_or_asked_about(shop, encoding, text, asks):
    result = shop.load(file := shop.file(text.encode(encoding)))
    assert bool(result.question) == asks
    if asks:
        assert encoding in result.question.choices
        shop.load(file, encoding=encoding)
    assert shop.column("select product_name from dim_products") == [text.split(",")[-2]]
