"""Following a reject until it is fixed."""

import datetime as dt
import io
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

import retail_etl
from support import export

FILE = export("0041,2026-03-14,007,mug,1,10.00,paid", "0042,2026-03-04,007,=A1+B1,two,2.50,@home")


def exported(shop, name):
    retail_etl.rejects(warehouse=shop.warehouse, export=shop.folder / name)
    return shop.folder / name


def replay(shop, fixes=None, **settings):
    return retail_etl.replay(fixes, warehouse=shop.warehouse, dashboard=False, **settings)


def assert_fixed(shop):
    assert shop.rows(
        "select order_id, order_date, customer_id, product_id, status, amount from fact_orders where source_line = 3"
    ) == [("0042", dt.date(2026, 3, 4), "007", "=A1+B1", "@home", 5)]
    assert shop.rejects("resolved") == [(3, "invalid_quantity")]
    assert not shop.failed_checks()


def test_cells_that_look_like_formulas_stay_text_and_come_back_unchanged(shop):
    shop.load(FILE)
    text = exported(shop, "fixes.csv").read_text("utf-8-sig")
    assert text.splitlines()[0].endswith("status,Error_Reason,Reject_ID")
    assert "'=A1+B1,two,2.50,'@home" in text
    fixes = shop.file(text.replace("two", "2"))
    replay(shop, fixes)
    assert_fixed(shop)
    assert replay(shop, fixes).status == "unchanged"


@pytest.mark.parametrize(
    "row",
    [
        "42,3/4/2026,7,'=A1+B1,2,2.5,'@home,why,R1-3",
        "42;04.03.2026;7;'=A1+B1;2;2,5;'@home;why;R1-3",
    ],
)
def test_what_excel_changes_by_itself_is_no_fix(shop, row):
    shop.load(FILE)
    header = exported(shop, "fixes.csv").read_text("utf-8-sig").splitlines()[0]
    replay(shop, shop.file(f"{header.replace(',', row[2])}\r\n{row}\r\n".encode("cp1252")))
    assert_fixed(shop)


def test_a_workbook_goes_round(shop):
    shop.load(FILE)
    table = pl.read_excel(exported(shop, "fixes.xlsx"), infer_schema_length=0)
    assert table["sku"].item() == "=A1+B1"
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, {"strings_to_formulas": False}) as book:
        table.with_columns(quantity=2).write_excel(book)
    replay(shop, shop.file(saved.getvalue()))
    assert_fixed(shop)


@pytest.mark.parametrize("as_frame", [False, True])
def test_fixes_that_no_spreadsheet_touched_are_taken_as_they_are(shop, as_frame):
    shop.load(FILE)
    cells = {"order_id": "42", "quantity": "2"}
    if as_frame:
        replay(shop, pl.DataFrame([{"Reject_ID": "R1-3", **cells}]))
    else:
        retail_etl.fix({"R1-3": cells}, warehouse=shop.warehouse)
    assert shop.column("select order_id from fact_orders order by 1") == ["0041", "42"]


def test_an_export_of_rejects_is_not_loaded_as_orders(shop):
    shop.load(FILE)
    fixes = shop.file(exported(shop, "fixes.csv").read_bytes().replace(b"two", b"2"))
    assert "retail-etl replay" in shop.load(fixes).message
    assert shop.revenue() == 10


def test_a_row_that_is_still_bad_stays_open(shop):
    shop.load(FILE)
    result = replay(shop, exported(shop, "fixes.csv"))
    assert (result.status, result.reasons) == ("unchanged", {"invalid_quantity": 1})
    assert shop.rejects() == [(3, "invalid_quantity")]
    with pytest.raises(retail_etl.UsageError, match="another name"):
        exported(shop, "fixes.csv")


def test_a_later_export_closes_the_reject_and_a_replay_then_counts_nothing_twice(shop):
    shop.load(FILE)
    fixes = shop.file(exported(shop, "fixes.csv").read_bytes().replace(b"two", b"2"))
    later = shop.load(export("0042,2026-03-04,007,=A1+B1,3,2.50,paid"))
    assert shop.rejects("superseded") == [(3, "invalid_quantity")]
    assert replay(shop, fixes).not_read == ["1 row already superseded"]
    assert shop.revenue() == Decimal("17.5")
    retail_etl.undo(later.run_id, warehouse=shop.warehouse)
    assert shop.rejects() == [(3, "invalid_quantity")]


@pytest.mark.parametrize(
    "row", ["1,2026-03-05,ann,mug,-1,10,", "1,2026-04-01,bob,jug,1,500,"], ids=["return", "other"]
)
def test_the_same_order_again_closes_no_reject_that_it_does_not_answer(shop, row):
    sale, other = "1,2026-03-01,ann,mug,1,10,", "{},2026-03-01,ann,mug,1,1,".format
    for file in (export(sale), export(row, other(2)), export(sale, other(3))):
        shop.load(file)
    assert len(shop.rejects()) == 1


def test_a_date_that_a_foreign_excel_swapped_is_no_fix(shop):
    shop.load(export("1,14/03/2026,ann,mug,1,10,", "2,03/04/2026,ann,mug,x,10,"))
    saved = io.BytesIO()
    pl.DataFrame(
        {"order_date": [dt.date(2026, 3, 4)], "quantity": [1], "Reject_ID": ["R1-3"]}
    ).write_excel(saved)
    replay(shop, shop.file(saved.getvalue()))
    assert shop.column("select order_date from fact_orders where order_id = '2'") == [
        dt.date(2026, 4, 3)
    ]


def test_a_line_that_was_added_meanwhile_is_not_replayed_too(shop):
    lines = "order_id,line_id,date,sku,amount\n1,{},2026-03-01,mug,{}\n".format
    shop.load(lines(1, 10) + "1,2,2026-03-01,mug,x\n")
    shop.load(lines(2, 20), corrections="add")
    shop.fix({"R1-3": {"amount": "20"}})
    assert (shop.revenue(), shop.rejects()) == (30, [(2, "duplicate_key")])


@pytest.mark.parametrize("order_id", ["1", "3"], ids=["earlier", "later"])
def test_a_row_given_another_files_order_id_is_a_conflict(shop, order_id):
    shop.load(export("1,2026-03-01,ann,mug,1,10,", "1,2026-03-01,ann,pan,1,20,"))
    shop.load(export("2,2026-03-01,ann,mug,1,1,", ",2026-03-01,ann,mug,2,10,"))
    shop.load(export("3,2026-03-09,bob,jug,1,100,"))
    result = retail_etl.fix({"R2-3": {"order_id": order_id}}, warehouse=shop.warehouse)
    assert (result.reasons, shop.revenue()) == ({"order_conflict": 1}, 131)


def test_a_replay_keeps_to_strict_and_to_control_totals(shop):
    shop.load(FILE)
    assert replay(shop, strict=True).status == replay(shop, expect_rows=2).status == "refused"


def test_fixes_for_another_warehouse_are_refused(shop):
    shop.load(FILE)
    other = shop.beside("rebuilt")
    other.load(export("7,2026-03-01,ann,mug,1,1,", "8,soon,ann,mug,1,1,"))
    assert "another row" in replay(other, exported(shop, "fixes.csv")).message


def test_a_held_back_correction_goes_in_whole_once_its_bad_line_is_fixed(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,10,", "1,2026-03-01,ann,pan,1,20,"))
    shop.load(
        export("1,2026-03-01,ann,mug,5,10,", "1,2026-03-01,ann,pan,x,20,", "2,2026-03-01,,mug,1,1,")
    )
    replay(shop, pl.DataFrame({"Reject_ID": ["R2-3"], "quantity": ["2"]}))
    assert shop.revenue() == 91
    assert not shop.rejects()


def test_a_row_with_a_surplus_cell_can_be_mended(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,10,", "2,2026-03-01,ann,mug, big,1,20,paid"))
    text = exported(shop, "fixes.csv").read_text("utf-8-sig")
    replay(shop, shop.file(text.replace("mug,big,1,20,paid", "big mug,1,20,paid,")))
    assert shop.revenue() == 30


def test_rejects_can_be_retried_under_other_settings_which_undo_takes_back(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,10,", "2,2026-03-01,ann,mug,-1,4,"))
    retried = replay(shop, negatives="returns")
    assert shop.revenue() == 6
    assert shop.load(export("3,2026-03-02,ann,mug,-1,1,"), dry_run=True).status == "loaded"
    retail_etl.undo(retried.run_id, warehouse=shop.warehouse)
    assert (shop.revenue(), shop.rejects()) == (10, [(3, "negative_quantity")])
    assert shop.load(export("3,2026-03-02,ann,mug,-1,1,"), dry_run=True).status == "refused"


def test_a_dismissal_can_be_undone(shop):
    shop.load(FILE)
    dismissal = shop.json("rejects", "--dismiss", "--reason", "invalid_quantity")
    assert shop.json("rejects")["states"] == {"dismissed": 1}
    shop.run("undo", dismissal["run_id"])
    assert shop.json("rejects")["states"] == {"open": 1}


def test_trace_shows_each_version_with_its_original_text(shop):
    first = shop.load(
        shop.file(
            export("1,2026-03-01,ann,mug,1, $10 ,", "1,2026-03-01,ann,pan,x,1,"), "monday.csv"
        )
    )
    shop.load(
        shop.file(export("2,2026-03-01,bob,mug,1,1,", "1,2026-03-01,ann,mug,2,10,"), "tuesday.csv")
    )
    versions = retail_etl.trace("1", warehouse=shop.warehouse).versions
    assert [
        (v.file, v.state, v.lines[0].source_line, v.lines[0].original["unit_price"])
        for v in versions
    ] == [
        ("monday.csv", "replaced", 2, "$10"),
        ("monday.csv", "rejected, superseded", 3, "1"),
        ("tuesday.csv", "current", 3, "10"),
    ]
    assert (versions[0].run_id, versions[0].sha256) == (first.run_id, first.files[0].sha256)
    assert "unit_price=$10" in shop.run("trace", "1").stdout
