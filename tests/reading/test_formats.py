"""The same orders give the same facts in every format, however the file was saved."""

import datetime as dt
import gzip
import io
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

SAMPLES = Path(__file__).parent.parent / "samples"
HEADER = ["Order ID", "Date", "Customer", "Product", "Qty", "Price"]
ORDERS = [
    ["0042", "2026-03-01", "Zoë Müller", 'Pan, 12"', 2, 1200.5],
    ["42", "2026-03-14", "José Núñez", "Café crème", 1, 0.1],
]
FACTS = [
    ("0042", dt.date(2026, 3, 1), "Zoë Müller", 'Pan, 12"', Decimal(2401)),
    ("42", dt.date(2026, 3, 14), "José Núñez", "Café crème", Decimal("0.1")),
]
FRAME = pl.DataFrame(ORDERS, schema=HEADER, orient="row")
CSV = FRAME.write_csv()


def facts(shop):
    return shop.rows(
        "select order_id, order_date, customer_name, product_name, amount from fact_orders "
        "join dim_customers using (customer_id) join dim_products using (product_id) order by 1"
    )


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(
        buffer, {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


TYPED = [[row[0], dt.date.fromisoformat(row[1]), *row[2:]] for row in ORDERS]
SAVED = {
    "csv": CSV,
    "tabs": FRAME.write_csv(separator="\t"),
    "bars": FRAME.write_csv(separator="|"),
    "semicolons and decimal commas": FRAME.write_csv(separator=";", decimal_comma=True),
    "all quoted": FRAME.write_csv(quote_style="always"),
    "separator line": "sep=;\n" + FRAME.write_csv(separator=";"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 big-endian": CSV.encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "titles and a total": f"Sales report\nMarch, 2026\n\n{CSV}\nTotal,,,,3,\nPrinted by the till\n",
    "padded cells": FRAME.select(
        (" " + pl.all().cast(pl.String) + "\u00a0").name.keep()
    ).write_csv(),
    "json array": FRAME.write_json(),
    "indented json": json.dumps(FRAME.to_dicts(), indent=2),
    "json under orders": json.dumps({"orders": FRAME.to_dicts()}),
    "json under another key": json.dumps({"page": 1, "data": FRAME.to_dicts()}),
    "json lines": FRAME.write_ndjson(),
    "json lines with blank ones": FRAME.write_ndjson().replace("\n", "\r\n\r\n"),
    "json in utf-16": FRAME.write_json().encode("utf-16"),
    "workbook": workbook(Orders=[HEADER, *TYPED]),
    "workbook off its corner": workbook(
        Orders=[["Report"], [], *([None, *row] for row in (HEADER, *TYPED))]
    ),
    "old workbook": (SAMPLES / "orders.xls").read_bytes(),
    "parquet": parquet(pl.DataFrame(TYPED, schema=HEADER, orient="row")),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(**{"orders.csv": CSV, "__MACOSX/._orders.csv": "x", "logo.png": b"\x89PNG"}),
}


@pytest.mark.parametrize("saved", SAVED)
def test_the_content_tells_the_format(shop, saved):
    result = shop.load(shop.file(SAVED[saved], "export.dat"))
    assert (result.status, result.rows.rejected) == ("loaded", 0), result.message
    assert facts(shop) == FACTS


def test_another_encoding_can_be_named(shop):
    shop.load(CSV.encode("cp850"), encoding="cp850")
    assert facts(shop) == FACTS


def test_every_sheet_with_orders_is_read_and_the_others_are_listed(shop):
    result = shop.load(
        workbook(Notes=[["Made by", "the till"]], A=[HEADER, TYPED[0]], B=[[], HEADER, TYPED[1]])
    )
    assert facts(shop) == FACTS
    assert shop.column("select source_line from fact_orders order by 1") == [2, 3]
    assert len(result.not_read) == 1
    assert "[Notes]" in result.not_read[0]


def test_one_sheet_chosen_does_not_keep_the_others_out(shop):
    file = shop.file(workbook(A=[HEADER, TYPED[0]], B=[HEADER, TYPED[1]]))
    assert shop.load(file, sheet="b").rows.read == 1
    shop.load(file)
    assert facts(shop) == FACTS


def test_a_sheet_never_replaces_an_order_of_another(shop):
    other = [*TYPED[0][:4], 1, 4]
    result = shop.load(workbook(Sales=[HEADER, *TYPED], More=[HEADER, other, TYPED[1]]))
    assert (result.reasons, facts(shop)) == ({"order_conflict": 1}, FACTS)


@pytest.mark.parametrize(
    ("rows", "says"),
    [
        ([[1, dt.date(2026, 4, 3), 5], [2, "03/14/2026", 5]], "swapped"),
        ([[1, dt.date(2026, 4, 3), "1.234 €"]], "--decimal"),
    ],
)
def test_text_cells_in_a_workbook_can_be_ambiguous(shop, rows, says):
    assert says in shop.load(workbook(Orders=[["order", "date", "amount"], *rows])).message


def test_a_folder_and_a_pattern_load_by_name_without_litter(shop):
    (shop.folder / "in").mkdir()
    for name, quantity in (
        ("b.csv", 3),
        ("a.csv", 1),
        ("~$a.csv", 9),
        (".c.csv", 9),
        ("c.csv.part", 9),
    ):
        shop.file(
            f"order,date,client,sku,qty,price\n1,2026-03-01,Ann,mug,{quantity},10\n", f"in/{name}"
        )
    shop.file("Thank you for your business.", "in/readme.txt")
    by_pattern = shop.beside("pattern")
    shop.load(shop.folder / "in")
    by_pattern.load(shop.folder / "in/*.csv")
    assert shop.revenue() == by_pattern.revenue() == 30


def test_stdin_is_read(shop):
    assert shop.run("load", "-", input=CSV, encoding="utf-8").returncode == 0
    assert facts(shop) == FACTS


def test_json_numbers_do_not_pass_through_floats(shop):
    shop.load(
        '[{"order_id": 12345678901234567891, "date": "2026-03-01", "amount": 999999999999.000001}]'
    )
    assert shop.rows("select order_id, amount from fact_orders") == [
        ("12345678901234567891", Decimal("999999999999.000001"))
    ]


def test_a_broken_json_line_costs_only_itself(shop):
    good = '{"order_id": %d, "date": "2026-03-01", "amount": 5}'
    shop.load("\n".join([good % 1, '{"order_id": 2, "da', "[1]", good % 3]))
    assert shop.rejects() == [(2, "malformed_row"), (3, "malformed_row")]
    assert shop.revenue() == 10


def test_a_workbook_never_merges_ids_that_it_cut_short(shop):
    rows = [
        [number, "2026-03-01", "mug", number % 9]
        for number in (5120000000000001000, 5120000000000010000, 7)
    ]
    shop.load(workbook(Orders=[["order", "date", "sku", "amount"], *rows]))
    assert shop.rejects() == [(2, "damaged_id"), (3, "damaged_id")]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "empty"),
        ("\n\n", "empty"),
        (",".join(HEADER), "no data rows"),
        (f"```json\n{SAVED['indented json']}\n```", "code fence"),
        (b"%PDF-1.7 ...", "a PDF"),
        ("<html><body>Please sign in</body></html>", "web page"),
        (SAVED["json array"][:-9], "not valid JSON"),
        (SAVED["gzip"][:-12], "damaged"),
        (SAVED["workbook"][:-200], "damaged"),
        (SAVED["parquet"][:-20], "damaged"),
        (bytes(range(256)) * 4, "--encoding"),
        ("1,2026-03-01,ann@example.com,5\n", "add a header row"),
        ("Ann Schmidt,A-1,Mar 14 2026,12.50 EUR\n", "add a header row"),
        (f"{CSV}Product,Qty,Price,Order ID,Date,Customer\n", "second header"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 18 else "",
)
def test_what_is_no_export_is_refused_with_the_cause(shop, content, says):
    result = shop.load(content)
    assert result.status == "refused"
    assert says in result.message
    assert "ann@" not in result.message


@pytest.mark.parametrize(
    "row",
    [
        "2026-03-{day},Mug,{units},10,{total}",
        "3/{day}/2026 10:00,Mug,{units},10,{total}",
        "{day} March 2026,Mug,{total} EUR",
        "{day}.03.2026;Mug;{units};10,00;{total},00",
    ],
)
def test_the_first_sale_of_a_file_without_a_header_is_not_taken_for_one(shop, row):
    rows = (row.format(day=12 + units, units=units, total=10 * units) for units in (2, 5, 3, 4))
    result = shop.load("\n".join(rows))
    assert (result.status, result.question) == ("refused", None)
    assert "add a header row" in result.message


@pytest.mark.parametrize("header", ["0,1,2,3,4", "Date (UTC+05:30),Item,Qty,Price,Total"])
def test_a_header_may_have_numbers(shop, header):
    rows = [f"2026-03-1{units},Mug,{units},10,{units}0" for units in (2, 5, 3, 4)]
    shop.load("\n".join([header, *rows]))
    assert shop.revenue() == 140
