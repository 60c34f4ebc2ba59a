"""Which column is which, proved by the file's own arithmetic."""

from decimal import Decimal
from pathlib import Path

import pytest

import retail_etl
from retail_etl.contract.header_words import in_english

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.mark.parametrize(
    "header",
    [
        "InvoiceNo;InvoiceDate;StockCode;Quantity;UnitPrice",
        "ORDER #; Sale date ;SKU;Qty.;Price (USD)",
        "Bestell-Nr.;Bestelldatum;Artikelnummer;Menge;Einzelpreis",
        "N° de commande;Date de commande;Code produit;Quantité;Prix unitaire",
        "Nº de pedido;Fecha;Código de producto;Cantidad;Precio unitario",
    ],
)
def test_synonyms_map_the_columns(shop, header):
    shop.load(f"{header}\n7;2026-03-01;MUG;2;4.50\n")
    assert shop.rows("select order_id, product_id, amount from fact_orders") == [("7", "MUG", 9)]


@pytest.mark.parametrize(
    "header",
    [
        "Numero ordine,Data dell'ordine,Nome prodotto,Quantità,Prezzo unitario",
        "Bestelnummer,Besteldatum,Artikelnaam,Aantal,Stukprijs",
        "siparis_no,siparis_tarihi,urun_adi,adet,birim_fiyat",
        "Nr zamówienia,Data sprzedaży,Nazwa produktu,Ilość,Cena jednostkowa",
        "Номер заказа,Дата,Товар,Кол-во,Цена за единицу",
        "注文番号,注文日,商品名,数量,単価",
        "주문번호,주문일자,상품명,수량,단가",
    ],
)
def test_a_header_is_known_by_its_words(shop, header):
    [report] = shop.load(f"{header}\n7,2026-03-14,mug,3,5.00\n").files
    assert set(report.columns) == {
        "order_id",
        "order_date",
        "product_name",
        "quantity",
        "unit_price",
    }
    assert shop.revenue() == 15


@pytest.mark.parametrize("header", ["harga_beli", "Data di spedizione", "Preço de custo", "Notes"])
def test_but_not_if_it_has_any_other(header):
    assert in_english(header) is None


def test_an_unmapped_file_gets_a_command_that_works_and_is_remembered(shop):
    file = shop.file("Date,Takins,Colour\n2026-03-01,9.00,red\n")
    refusal = shop.json("load", file)
    assert "The columns found are: Date, Takins, Colour" in refusal["message"]
    flags = refusal["question"]["answers"][0]["flags"]
    assert shop.json("load", file, *flags)["files"][0]["unmapped"] == ["Colour"]
    shop.load("Date,Takins,Colour\n2026-03-02,1.00,red\n")
    assert shop.revenue() == 10


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("total", "20.00", (20, 0, None, None)),
        ("discount,total", "2.50,17.50", (Decimal("17.5"), Decimal("2.5"), None, None)),
        ("discount,total", "0.2,16.00", (16, 4, None, None)),
        ("discount,total", "25,15.00", (15, 5, None, None)),
        ("tax,shipping,total", "1.60,5.00,26.60", (20, 0, Decimal("1.6"), 5)),
        ("discount,tax,total", "10%,1.80,19.80", (18, 2, Decimal("1.8"), None)),
        ("vat rate,total", "19,23.80", (20, 0, Decimal("3.8"), None)),
        ("tax,total", "1.60,20.00", (20, 0, Decimal("1.6"), None)),
    ],
)
def test_the_formula_that_explains_the_total_gives_the_amount(shop, columns, cells, expected):
    shop.load(f"order_id,date,qty,price,{columns}\n1,2026-03-01,2,10.00,{cells}\n")
    assert shop.rows("select amount, discount, tax, shipping from fact_orders") == [expected]


def totals(wrong, of):
    return "order_id,date,qty,price,total\n" + "".join(
        f"{n},2026-03-01,2,10.00,{25 if n < wrong else 20}.00\n" for n in range(of)
    )


def test_a_few_rows_that_disagree_are_rejected(shop):
    assert shop.load(totals(5, of=100)).reasons == {"amount_mismatch": 5}


def test_many_rows_that_disagree_refuse_the_file_until_the_total_is_named(shop):
    message = shop.load(totals(6, of=100)).message
    assert "2,030.00" in message
    assert "2,000.00" in message
    shop.load(totals(6, of=100), columns={"amount": "total"})
    assert shop.revenue() == 2030


def test_an_orders_total_on_each_line_is_never_a_line_amount(shop):
    shop.load(
        "order_id,date,sku,qty,price,order total\n1,2026-03-01,a,1,10,35\n1,2026-03-01,b,1,20,35\n"
    )
    assert shop.revenue() == 30
    alone = "order_id,date,sku,order total\n2,2026-03-01,a,35\n2,2026-03-01,b,35\n"
    shop.load(alone)
    assert shop.revenue() == 65


def one_day(columns, *rows):
    return f"date,order_id,{columns}\n" + "".join(f"2026-03-01,{row}\n" for row in rows)


@pytest.mark.parametrize(
    ("columns", "rows", "revenue"),
    [
        ("Subtotal,Order Discount,Net Sales", ["1,50,5,45"], 45),
        ("Gross Sales,Discounts", ["1,$10.00,-$1.00"], 9),
        ("price,Order Discount (%)", ["1,200,10"], 180),
        ("price,Discount Value (%)", ["1,200,10"], 180),
        ("Amount (incl. VAT),VAT", ["1,12,2"], 10),
        ("price,MwSt,Gesamt", ["1,11.90,1.90,11.90", "2,119.00,19.00,119.00"], 110),
        ("price,VAT,Total", ["1,10.00,1.90,10.00", "2,100.00,19.00,100.00"], 110),
        ("sku,price,Discount Amount,Order Total", ["1,a,20,5,45", "1,b,30,5,45"], 45),
        ("amount,Estado", ["1,10,Jalisco", "2,20,Sonora"], 30),
        ("Amount (cents)", ["1,1050"], Decimal("10.5")),
        ("Amount,Fee,Net", ["1,10.00,0.59,9.41"], 10),
        ("amount,Order Status,Payment Status", ["1,10,Closed,Paid", "2,20,Closed,Refunded"], 10),
        ("amount,State", ["1,10,complete", "2,20,canceled"], 10),
        ("amount,Cancelled", ["1,10,No", "2,20,Yes"], 10),
        ("sku,amount,Type", ["1,a,40,Sale", "1,b,15,Refund"], 25),
        ("qty,price,status", ["1,1,20,Completed", "C2,-1,20,Cancelled", "C3,-1,5,failed"], 0),
        ("item,amount", ["1,A,10", "1,B,20", "1,TOTAL,30"], 30),
    ],
)
def test_what_a_header_says_of_the_money_counts(shop, columns, rows, revenue):
    result = shop.load(one_day(columns, *rows))
    assert (result.rows.rejected, shop.revenue()) == (0, revenue)


@pytest.mark.parametrize(
    ("columns", "rows", "revenue"),
    [
        ("sku,price,Discount Amount,Order Total", ["1,a,20,5,49", "1,b,30,5,49"], 45),
        ("sku,price,Refunded Amount", ["1,a,20,5", "1,b,30,5"], 45),
        ("sku,Subtotal", ["1,a,30", "1,b,30"], 30),
        ("Subtotal,Discount Amount", ["1,10,1"], 9),
        ("Total Sales,Taxes,Shipping", ["1,38,3,5"], 30),
        ("Unit Price,Sale Price", ["1,10,8"], 10),
    ],
)
def test_money_that_reads_two_ways_is_asked_about_and_the_first_answer_works(
    shop, columns, rows, revenue
):
    question = shop.load(one_day(columns, *rows)).question
    shop.load(
        one_day(columns, *rows),
        columns={question.setting.removeprefix("columns."): question.choices[0]},
    )
    assert shop.revenue() == revenue


def test_money_among_percents_is_no_percent(shop):
    assert shop.load(one_day("price,discount", "1,100,10%", "2,200,$26.00")).reasons == {
        "invalid_amount": 1
    }


def test_a_discount_of_unknown_kind_is_asked_about(shop):
    file = "order_id,date,qty,price,discount\n1,2026-03-01,2,10,5\n"
    assert shop.load(file).question.choices == ["money", "fraction", "percent"]
    shop.load(file, discount="percent")
    assert shop.revenue() == 19


def test_one_missing_value_of_three_is_derived_and_marked(shop):
    rows = ["2,5.00,10.00", ",5.00,10.00", "2,,10.00", "2,5.00,", ",,10.00"]
    shop.load(
        "order_id,date,qty,price,total\n"
        + "".join(f"{n},2026-03-01,{r}\n" for n, r in enumerate(rows))
    )
    assert shop.rows(
        "select derived, quantity, unit_price, amount from fact_orders order by order_id"
    ) == [(mark, 2, 5, 10) for mark in (None, "quantity", "unit_price", "amount")]
    assert shop.rejects() == [(6, "missing_value")]


def test_a_file_without_dates_takes_one(shop):
    assert "--date YYYY-MM-DD" in shop.load("order_id,amount\n1,5\n").message
    assert (
        shop.load(
            "order_id,amount\n1,5\nTotal 1 receipt,5\nAverage,5\n", date="2026-03-01"
        ).rows.read
        == 1
    )


PLATFORMS = {
    "shopify.csv": [("USD", 65)],
    "etsy.csv": [("USD", 21)],
    "square.csv": [("$", 1219)],
    "amazon.txt": [("CAD", 14), ("USD", 35)],
    "woocommerce.csv": [("EUR", 37)],
}
REVENUE = "select currency, sum(revenue) from fact_orders where revenue <> 0 group by 1 order by 1"


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_platform_is_recognised_from_its_header(shop, name):
    [report] = shop.load(SAMPLES / name).files
    assert report.preset == report.source == name.split(".")[0]
    assert report.rows.rejected == 0
    assert shop.rows(REVENUE) == PLATFORMS[name]


def test_an_orders_discount_is_shared_to_the_cent(shop):
    shop.load(SAMPLES / "shopify.csv")
    amounts = shop.column("select amount from fact_orders where order_id = '#1001' order by 1")
    assert amounts == [Decimal("6.66"), Decimal("6.67"), Decimal("6.67")]


@pytest.mark.parametrize("name", [*PLATFORMS, "discounts"])
def test_the_contract_that_init_writes_reads_the_file_the_same(shop, name):
    discounts = "Order;Date;Qty;Price;Discount;Total\n1;13/03/26;2;10,00;10;18,00\n2;01/03/26;2;10,00;0;99,00\n"
    file = SAMPLES / name if name in PLATFORMS else shop.file(discounts)
    contract, other = retail_etl.init(file, shop.folder / "contract.toml"), shop.beside("contract")
    shop.load(file)
    other.load(file, contract=contract)
    assert other.tables() == shop.tables()
    with pytest.raises(retail_etl.UsageError, match="--output"):
        retail_etl.init(file, contract)


@pytest.mark.parametrize(
    ("paid", "revenue"), [((190, 210), 400), ((200, 0), 430), ((50, 230), 430)]
)
def test_what_was_paid_is_the_amount_only_if_it_is_the_total_less_the_discount(shop, paid, revenue):
    header = "Order,Date,Discount,Total,Paid\n"
    shop.load(header + "1,2026-03-14,10,200,{}\n2,2026-03-15,20,230,{}\n".format(*paid))
    assert shop.revenue() == revenue


def test_a_padded_code_is_no_money_though_its_letter_is_a_currency(shop):
    shop.load("Zeichen,date,amount\nR0001,2026-03-14,820\nR0002,2026-03-15,370\n")
    assert shop.revenue() == 1190
