"""Sheets as people keep them."""

import io
import re
import zipfile

import pytest
import xlsxwriter

from support import ROOT

HEADER = ["Date", "Item", "Qty", "Price", "Total"]
BY_DAY = "select date_part('day', order_date), sum(revenue) from fact_orders group by 1 order by 1"


def workbook(rows, merged=(), left=0):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for cells in merged:
            sheet.merge_range(cells, "")
        for index, row in enumerate(rows):
            sheet.write_row(index, left, row)
    return saved.getvalue()


def repacked(book, edit):
    with (
        zipfile.ZipFile(io.BytesIO(book)) as old,
        zipfile.ZipFile(saved := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)))
    return saved.getvalue()


def ods(rows):
    """A pair is a value and the rows that it spans, and None a cell that such a one covers."""

    def cell(value):
        if value is None:
            return "<table:covered-table-cell/>"
        text, down = value if isinstance(value, tuple) else (value, 1)
        attributes = f'table:number-rows-spanned="{down}" office:value-type="string"'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    body = f'<table:table-row table:number-rows-repeated="2">{margin}</table:table-row>'
    body += "".join(
        f"<table:table-row>{margin}{''.join(map(cell, row))}</table:table-row>" for row in rows
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sales">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return saved.getvalue()


PLAIN = [
    HEADER,
    ["2026-03-14", "Mug", 2, 12, 24],
    ["2026-03-14", "Tray", 1, 9, 9],
    ["2026-03-15", "Vase", 1, 45, 45],
    ["2026-03-15", "Bowl", 3, 6, 18],
]
ONCE = [[None, *row[1:]] if index in (2, 4) else row for index, row in enumerate(PLAIN)]


def with_formula(formula, left=0):
    rows = [[*row[:4], formula.format(line)] for line, row in enumerate(PLAIN[1:], 2)]
    return workbook([HEADER, *rows, ["Total", None, None, None, "=SUM(E2:E5)"]], left=left)


KEPT = {
    "merged dates": workbook([*ONCE[:4], PLAIN[4]], merged=["A2:A3"]),
    "dates written once": workbook(ONCE),
    "day totals": workbook(
        [
            *ONCE[:3],
            [None, "Day total", None, None, 33],
            *ONCE[3:],
            [None, "Day total", None, None, 63],
        ]
    ),
    "totals under the dates": workbook(
        [*ONCE[:3], ["Total", None, None, None, 33], *ONCE[3:], ["Total", None, None, None, 63]]
    ),
    "a day total that is out of date": workbook(
        [
            *PLAIN[:3],
            ["2026-03-14", "Day total", None, None, 33],
            *PLAIN[3:],
            ["2026-03-15", "Day total", None, None, 60],
        ]
    ),
    "group rows above": "date,shop,item,amount\n,North,,33\n2026-03-14,North,Mug,24\n2026-03-14,North,Tray,9\n"
    ",South,,63\n2026-03-15,South,Vase,45\n2026-03-15,South,Bowl,18\n",
    "a pivot's subtotal": "order,date,brand,item,amount\n1,2026-03-14,Oak,Mug,24\n1,2026-03-14,Oak,Tray,9\n"
    "1,2026-03-14,Oak Total,,33\n2,2026-03-15,Elm,Vase,63\n",
    "numbers written once": "order,date,item,amount\n1,2026-03-14,Mug,24\n,,Tray,9\n2,2026-03-15,Vase,45\n,,Bowl,18\n",
    "a row of units": workbook([HEADER, [None, None, "pcs", "EUR", "EUR"], *PLAIN[1:]]),
    "formulas with zeros": with_formula("=C{0}*D{0}"),
    "formulas with nothing": repacked(
        with_formula("=ROUND(SUM(C{0}:C{0})*$D{0}*100%,2)"),
        lambda xml: re.sub(rb"</f><v>0</v>", b"</f><v/>", xml),
    ),
    "formulas, from column C": with_formula("=E{0}*F{0}", left=2),
    "a date in three columns": "Jahr;Monat;Tag;Betrag\n2026;März;14;33\n2026;3;15;63\n",
    "ods": ods(PLAIN),
    "merged cells in ods": ods(
        [
            ["Date", "Item", "Amount", "Status"],
            [("2026-03-14", 3), "Mug", 33, "paid"],
            [None, "Tray", 9, ("cancelled", 2)],
            [None, "Bowl", 18, None],
            ["2026-03-15", "Vase", 63, "paid"],
        ]
    ),
    "merged cells in xls": (ROOT / "tests/samples/merged.xls").read_bytes(),
    "a web page": "<html><table><tr><td><table><tr><th colspan=3>Sales<tr><th>Date<th>Item<th>Amount"
    "<tr><td rowspan=2>2026-03-14<td>Mug &amp; lid<td>24<tr><td>Tray<td>&nbsp;9"
    "<tr><td>2026-03-15<td><b>Vase</b><td>63</table></table>",
}


@pytest.mark.parametrize("way", KEPT)
def test_the_sales_are_those_of_a_plain_table(shop, way):
    result = shop.load(KEPT[way])
    assert (result.status, result.rows.rejected, result.question) == ("loaded", 0, None)
    assert shop.rows(BY_DAY) == [(14, 33), (15, 63)]
    assert "the same rows as before" in shop.rebuild().message


def test_one_forgotten_date_is_not_filled_in(shop):
    shop.load(workbook([*ONCE[:4], PLAIN[4]]))
    assert shop.rejects() == [(3, "missing_value")]


def test_an_orders_merged_total_is_not_each_lines(shop):
    rows = [
        ["Order", "Date", "Item", "Order total"],
        [1, "2026-03-14", "Mug", 33],
        [None, None, "Tray", None],
    ]
    shop.load(workbook(rows, merged=["A2:A3", "B2:B3", "D2:D3"]))
    assert (shop.revenue(), shop.rejects()) == (33, [])


def test_a_formula_that_cannot_be_worked_out_refuses_the_sheet(shop):
    result = shop.load(with_formula("=VLOOKUP(B{0},Prices!A:B,2)"))
    assert "cell E2 has a formula that was never calculated" in result.message


def test_a_ditto_mark_is_the_value_above(shop):
    rows = [["Date", "Item", "Amount"], ["2026-03-13", "Mug", 10], ['"', '"', 20], ["〃", "Pot", 5]]
    result = shop.load(workbook(rows))
    assert (result.reasons, shop.revenue()) == ({}, 35)
    assert shop.column("select product_name from dim_products order by 1") == ["Mug", "Pot"]


@pytest.mark.parametrize("label", ["Takings for the day", "Daily sales", "Tagesumsatz"])
def test_a_days_takings_are_no_further_sale(shop, label):
    day = [["Mug", 2, 20], ["Pot", 1, 30], [label, 3, 50]]
    rows = [[date, *row] for date in ("2026-03-13", "2026-03-14") for row in day]
    shop.load(workbook([["Date", "Item", "Qty", "Amount"], *rows]))
    assert shop.revenue() == 100


@pytest.mark.parametrize("before", ["Total", "Total before discount"])
def test_a_total_after_its_discount_is_the_revenue(shop, before):
    header = ["Order", "Date", "Item", "Qty", before, "Total after discount"]
    rows = [[1, "2026-03-13", "Mug", 2, 20.5, 19.5], [2, "2026-03-13", "Pot", 1, 30.5, 30.5]]
    assert shop.load(workbook([header, *rows])).question is None
    assert shop.revenue() == 50
