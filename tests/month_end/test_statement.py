"""The statement, `changes`, the views and saved queries, on one small shop."""

import datetime as dt
import zipfile
from decimal import Decimal

import polars as pl
import pytest

import retail_etl
from retail_etl import UsageError
from storage.test_format import unpacked
from support import Shop, export

FORMULA = "{=1+1}"
ORDERS = f"""\
order_id,order_date,customer_id,sku,product,category,quantity,unit_price,discount,tax,shipping,total,currency,status
1,2026-08-03,ann,MUG,Mug,Kitchen,2,10.00,2.00,3.60,5.00,26.60,EUR,paid
2,2026-09-01,ann,MUG,Mug,Kitchen,1,10.00,0,2.00,0,12.00,EUR,paid
3,2026-09-20,ann,PAN,Pan,{FORMULA},1,30.00,0,6.00,0,36.00,EUR,refunded
4,2026-09-21,bob,PAN,Pan,{FORMULA},1,30.00,0,6.00,0,36.00,EUR,cancelled
5,2026-09-21,bob,GC,Gift card,,1,25.00,0,0,0,25.00,EUR,paid
6,2026-09-22,bob,PAN,Pan,{FORMULA},1,30.00,0,6.00,0,36.00,EUR,paid
7,2026-09-22,cy,PAN,Pan,{FORMULA},x,30.00,0,6.00,0,36.00,EUR,paid
8,someday,cy,MUG,Mug,Kitchen,1,10.00,0,2.00,0,12.00,EUR,paid
9,2026-05-02,dee,MUG,Mug,Kitchen,1,10.00,0,2.00,0,12.00,EUR,paid
10,2025-05-02,eve,MUG,Mug,Kitchen,1,10.00,0,2.00,0,12.00,EUR,paid
"""


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("closed"))
    shop.load(ORDERS, "sku,cost\nMUG,4\n")
    return shop


def statement(shop, **options):
    return retail_etl.statement(warehouse=shop.warehouse, **options)


def moves(shop, since, **options):
    found = retail_etl.changes(since, warehouse=shop.warehouse, **options)
    assert sum(one.change for one in found.orders) == sum(one.change for one in found.totals)
    return [(one.order_id, one.before, one.after, one.file) for one in found.orders]


def has_formulas(workbook):
    with zipfile.ZipFile(workbook) as parts:
        return any(b"<f" in parts.read(one) for one in parts.namelist() if "worksheets/" in one)


def test_a_months_figures_and_what_they_leave_out(closed):
    made = statement(closed, period="2026-09")
    assert dict(made.totals[0]) == {
        "currency": "EUR",
        "gross": 70,
        "discounts": 0,
        "returns": 30,
        "revenue": 40,
        "tax": 8,
        "shipping": 0,
        "gift_cards": 25,
        "tips": 0,
        "cost": 4,
        "margin": 6,
        "revenue_without_cost": 30,
    }
    left_out = {one.what: one.amount for one in made.left_out}
    assert left_out == {"quarantined": 30, "undated": 10, "void": 30}


@pytest.mark.parametrize(
    ("period", "revenue"),
    [("all", 78), ("2026", 68), ("2026-Q3", 58), ("2026-09-22", 30), ("2026-05..2026-08", 28)],
)
def test_periods(closed, period, revenue):
    assert statement(closed, period=period).totals[0].revenue == revenue


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"period": "2026-13"}, "no period"),
        ({"period": "2026-09..2026-08"}, "no period"),
        ({"source": "till"}, "The sources are: default"),
        ({"into": "dollars"}, "a currency's code"),
        ({"as_of": "2026-02-31"}, "no day"),
        ({"output": "september.pdf"}, ".xlsx"),
    ],
)
def test_wrong_usage_says_the_way_out(closed, options, cause):
    with pytest.raises(UsageError, match=cause):
        statement(closed, **options)


def test_the_workbook_has_real_numbers_and_overwrites_nothing(closed, tmp_path):
    path = tmp_path / "september.xlsx"
    statement(closed, period="2026-09", output=path)
    sheets = pl.read_excel(path, sheet_id=0, read_options={"header_row": 3})
    assert list(sheets) == ["Statement", "By month", "By source", "By category", "Left out"]
    assert dict(sheets["Statement"].rows())["Revenue"] == 40
    assert sheets["By category"].select("Category", "Revenue").row(0) == (FORMULA, 30)
    assert sheets["Left out"]["Amount"].to_list() == [30, 10, 30]
    assert not has_formulas(path)
    with pytest.raises(UsageError, match="another name"):
        statement(closed, output=path)


def test_the_terminal_shows_the_statement(closed):
    printed = " ".join(closed.run("statement", "--period", "2026-09").stdout.split())
    assert "Revenue €40.00 Revenue without a cost €30.00 Cost €4.00 Margin €6.00" in printed
    assert "In quarantine, default: 1 row, €30.00" in printed


def test_customers_are_grouped_by_the_newest_sale(closed):
    query = "select customer_id, orders, revenue, customer_group from /* view */ customers"
    assert sorted(closed.rows(query)) == [
        ("ann", 3, 28, "loyal"),
        ("bob", 1, 30, "new"),
        ("dee", 1, 10, "lapsing"),
        ("eve", 1, 10, "lapsed"),
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_query_is_saved_with_its_text_as_text(closed, tmp_path, suffix):
    path = tmp_path / f"rows.{suffix}"
    query = "select category, '=A1' as note, revenue from sales where order_id = '6'"
    closed.rows(query, output=path)
    read = {"csv": pl.read_csv, "xlsx": pl.read_excel, "parquet": pl.read_parquet}[suffix]
    assert read(path).rows() == [(FORMULA, "'=A1" if suffix == "csv" else "=A1", 30)]
    assert suffix != "xlsx" or not has_formulas(path)


def test_a_day_is_its_end_for_as_of_and_its_start_for_since(closed):
    day = retail_etl.runs(warehouse=closed.warehouse)["started_at"][0].date()
    assert statement(closed, as_of=day).totals[0].revenue == 78
    assert statement(closed, as_of=day - dt.timedelta(1)).totals == []
    assert len(moves(closed, day)) == 5
    assert moves(closed, day + dt.timedelta(1)) == []


def test_changes_name_the_file_behind_a_correction_a_fix_and_an_undo(shop):
    rows = ["1,2026-08-03,ann,mug,1,10,paid", "2,2026-08-04,bob,mug,x,10,paid"]
    first = shop.load(shop.file(export(*rows, "3,2026-09-01,cy,mug,1,7,paid"), "first.csv"))
    late = shop.load(shop.file(export("1,2026-08-03,ann,mug,1,10,refunded"), "late.csv"))
    assert [(one.month, one.before, one.after) for one in late.revenue] == [("2026-08", 10, 0)]
    assert moves(shop, "previous") == [("1", 10, 0, "late.csv")]
    assert moves(shop, first.run_id, period="2026-09") == []
    shop.replay(shop.file(shop.exported().replace(",x,", ",3,")))
    assert moves(shop, "previous") == [("2", 0, 30, "first.csv")]
    shop.undo(late.run_id)
    assert moves(shop, "previous") == [("1", 0, 10, "late.csv")]
    assert statement(shop, as_of=late.run_id).totals[0].revenue == 7


def test_tips_in_a_column_of_their_own_are_summed(shop):
    shop.load(
        "Receipt,Date,Subtotal,Tip,Total\n1,2026-09-01,10.00,1.50,11.50\n2,2026-09-02,8.00,1.00,9.00\n"
    )
    [total] = statement(shop).totals
    assert (total.revenue, total.tips) == (18, Decimal("2.50"))


def test_a_load_with_too_many_bad_rows_is_refused(shop):
    rows = shop.file(export("1,2026-08-03,ann,mug,1,10,", "2,2026-08-04,bob,mug,x,10,"))
    assert "more than the 49% of --max-quarantined" in shop.load(rows, max_quarantined=49).message
    assert statement(shop).refused_files == [rows.name]
    assert shop.load(rows, max_quarantined=50).status == "loaded"
    assert statement(shop).refused_files == []


def test_a_warehouse_of_format_1_closes_its_months_as_it_is(tmp_path):
    shop = unpacked("format-1-with-decisions", tmp_path)
    assert sum(one.revenue for one in statement(shop).totals) == 976
    assert shop.column("select sum(revenue) from sales") == [976]
    assert sum(after for _, _, after, _ in moves(shop, "2000-01-01")) == 976
