"""A fix, a dismissal or a settled conflict is about a row or an order, and not about a file."""

import csv
import datetime as dt
from decimal import Decimal

import polars as pl
import pytest
import xlsxwriter

import retail_etl
from support import export

GOOD, NO_PRICE = "1,2026-08-01,ann,mug,1,80.00,paid", "2,2026-08-02,bo,lamp,1,,paid"
LATER = "3,2026-08-03,cy,cap,1,7.00,paid"
MUG, PAN = "5,2026-08-01,ann,mug,1,10,paid", "5,2026-08-01,ann,pan,1,20,paid"
LAMP = "5,2026-08-01,ann,lamp,1,45,paid"


def test_undoing_a_load_lets_in_the_order_that_it_kept_out(shop):
    first = shop.load(export(MUG))
    shop.load(export(LAMP, LATER))
    shop.undo(first.run_id)
    assert (shop.revenue(), shop.rows("select * from rejects")) == (52, [])
    assert shop.rows("select rows_accepted, rows_rejected from files where in_force") == [(2, 0)]
    assert shop.column("select product_id from dim_products order by 1") == ["cap", "lamp"]
    assert not shop.failed_checks()


def test_a_line_that_an_undo_puts_in_conflict_can_be_exported_with_its_cells(shop):
    shop.load(export(MUG))
    step = shop.load(export(MUG, LAMP))
    shop.load(export(LAMP.replace(",1,45", ",2,45")))
    shop.undo(step.run_id)
    [reject] = retail_etl.open_rejects(warehouse=shop.warehouse)
    assert (reject.reasons, reject.cells["sku"], shop.revenue()) == (["order_conflict"], "lamp", 10)
    assert shop.column("select product_id from dim_products") == ["mug"]


@pytest.mark.parametrize(("choice", "revenue"), [("add", 62), ("replace", 52)])
@pytest.mark.parametrize("overlap_first", [True, False])
def test_a_settled_conflict_stays_settled(shop, choice, revenue, overlap_first):
    shop.load(export(MUG))
    shop.load(export(LAMP, LATER))
    steps = [lambda: shop.load(export(MUG, LATER)), lambda: shop.replay(corrections=choice)]
    for step in steps if overlap_first else reversed(steps):
        step()
    shop.load(export(LATER, LAMP))
    assert (shop.revenue(), shop.rejects()) == (revenue, [])


@pytest.mark.parametrize(
    "overlap",
    [
        export(GOOD, NO_PRICE, LATER),
        "row,status,unit_price,quantity,sku,customer_id,order_date,order_id\n"
        "17,paid,,1,lamp,bo,2026-08-02,2\n18,paid,7.00,1,cap,cy,2026-08-03,3\n",
    ],
    ids=["same layout", "other columns"],
)
def test_a_fix_holds_for_the_same_row_in_a_later_export(shop, overlap):
    first = shop.load(export(GOOD, NO_PRICE))
    shop.fix({"R1-3": {"unit_price": "500.00"}})
    assert "1 row took a fix that was made earlier" in shop.load(overlap).files[0].notes
    assert (shop.revenue(), shop.rejects()) == (587, [])
    shop.undo(first.run_id)
    assert shop.column("select revenue from fact_orders where order_id = '2'") == [500]


def test_a_fix_ends_when_the_shops_own_row_changes(shop):
    shop.load(export(GOOD, NO_PRICE))
    shop.fix({"R1-3": {"unit_price": "500.00"}})
    shop.load(export("2,2026-08-02,bo,lamp,3,,paid", LATER))
    assert (shop.revenue(), shop.rejects()) == (587, [(2, "missing_value")])
    shop.load(export("2,2026-08-02,bo,lamp,3,40.00,paid"))
    assert (shop.revenue(), shop.rejects()) == (207, [])


def test_a_fix_is_for_its_own_source(shop):
    shop.load(export(GOOD, NO_PRICE))
    shop.fix({"R1-3": {"unit_price": "500.00"}})
    assert shop.load(export(NO_PRICE, LATER), source="stall").rows.rejected == 1


@pytest.mark.parametrize(
    "settings", [{"currency": "EUR"}, {"source": "stall"}, {"columns": {"customer_id": ""}}]
)
def test_a_fix_holds_when_the_file_is_read_under_other_settings(shop, settings):
    shop.load(file := shop.file(export(GOOD, NO_PRICE)))
    shop.fix({"R1-3": {"unit_price": "500.00"}})
    shop.load(file, **settings)
    shop.load(export(GOOD, NO_PRICE, LATER), **settings)
    assert (shop.revenue(), shop.rejects()) == (587, [])


def test_a_fixed_number_means_the_same_under_the_other_decimal_mark(shop):
    shop.load(
        file := shop.file("order_id;date;amount\n1;2026-08-01;1.200\n2;2026-08-01;\n"), decimal="."
    )
    shop.fix({"R1-3": {"amount": "12,50"}})
    shop.load(file, decimal=",")
    assert shop.revenue() == Decimal("1212.5")


def test_edits_to_an_export_of_rejects_follow_their_rows_into_an_overlapping_one(shop):
    shop.load(export(GOOD, NO_PRICE))
    edited = shop.exported().replace("lamp,1,,", "lamp,1,500.00,")
    shop.load(export(LATER, GOOD, NO_PRICE))
    assert shop.replay(shop.file(edited)).rows.accepted == 1
    assert (shop.revenue(), shop.rejects()) == (587, [])


def test_fixes_to_one_row_add_up(shop):
    shop.load(export(GOOD, "2,soon,bo,lamp,1,,paid"))
    first = shop.fix({"R1-3": {"unit_price": "500"}})
    assert (first.status, shop.rejects()) == ("loaded", [(3, "invalid_date")])
    shop.fix({"R1-3": {"order_date": "2026-08-02"}})
    assert shop.revenue() == 580
    shop.undo(first.run_id)
    assert (shop.revenue(), shop.rejects()) == (80, [(3, "missing_value")])


def test_two_copies_of_one_export_of_rejects_add_up(shop):
    shop.load(export(GOOD, "2,soon,bo,lamp,1,,paid"))
    exported = shop.exported()
    shop.replay(shop.file(exported.replace("lamp,1,,", "lamp,1,500,")))
    shop.replay(shop.file(exported.replace("2,soon", "2,2026-08-02")))
    assert shop.revenue() == 580


def test_a_setting_and_a_cell_add_up(shop):
    shop.load(export(GOOD, "2,soon,bo,lamp,-1,5,"))
    shop.replay(negatives="returns")
    shop.fix({"R1-3": {"order_date": "2026-08-02"}})
    assert shop.revenue() == 75


def test_a_setting_that_mends_nothing_changes_nothing(shop):
    shop.load(
        export("1,14/08/2026,ann,mug,1,1,", "2,03/08/2026,bo,mug,1,1,", "2,03/08/2026,bo,pan,x,1,")
    )
    before = shop.tables()
    assert shop.replay(date_order="mdy").status == "unchanged"
    assert (shop.tables(), retail_etl.decisions(warehouse=shop.warehouse)) == (before, [])


def test_of_two_equal_bad_rows_each_has_its_own_fix(shop):
    rows = (GOOD, "2,2026-08-02,bo,mug,1,1,", NO_PRICE, NO_PRICE)
    shop.load(export(*rows))
    shop.fix({"R1-5": {"unit_price": "300"}})
    shop.load(export(LATER, *rows))
    assert (shop.revenue(), shop.rejects()) == (388, [(5, "missing_value")])


def test_a_fix_that_makes_a_copy_of_the_order_does_not_count_twice(shop):
    shop.load(export(MUG, MUG.replace(",10,", ",ten,")))
    shop.fix({"R1-3": {"unit_price": "10"}})
    assert (shop.revenue(), shop.rejects()) == (10, [(3, "duplicate_row")])


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_row_that_a_fix_moves_joins_its_order_in_every_export(shop, request, in_parts):
    if in_parts:
        request.getfixturevalue("small_parts")
    others = [f"{n},2026-08-01,ann,cup,1,1,paid" for n in range(10, 90)]
    rows = (MUG, *others, PAN.removeprefix("5"))
    shop.load(export(*rows))
    fixed = shop.fix({"R1-83": {"order_id": "5"}})
    assert shop.load(export(*rows, "99,2026-08-01,ann,cup,1,1,")).orders.identical == 81
    assert shop.rows("select line_no, amount from fact_orders where order_id = '5' order by 1") == [
        (1, 10),
        (2, 20),
    ]
    shop.undo(fixed.run_id)
    assert (shop.revenue(), shop.rejects()) == (91, [(83, "missing_value")])
    assert not shop.failed_checks()


@pytest.mark.parametrize(
    ("typed", "day"), [("14/08/2026", dt.date(2026, 8, 14)), ("03/08/2026", dt.date(2026, 8, 3))]
)
def test_a_typed_date_is_read_in_its_files_order(shop, typed, day):
    shop.load(
        export("1,25/08/2026,ann,mug,1,1,", "2,14//08/2026,bo,mug,1,1,", "3,soon,bo,mug,1,1,")
    )
    shop.fix({"R1-3": {"order_date": typed}, "R1-4": {"order_date": "08/25/2026"}})
    assert shop.column("select order_date from fact_orders where order_id = '2'") == [day]
    assert shop.rejects() == [(4, "invalid_date")]


def test_a_dismissal_holds_for_the_same_row_and_keeps_no_file_out(shop):
    shop.load(export(GOOD, NO_PRICE))
    dismissal = shop.dismiss()
    assert (
        shop.load(export(NO_PRICE), strict=True).message
        == "Loaded 0 of 1 row, with 1 dismissed before."
    )
    assert shop.rejects() == []
    shop.undo(dismissal.run_id)
    assert shop.rejects() == [(2, "missing_value")]


def test_a_dismissed_row_stays_out_where_other_settings_would_let_it_in(shop):
    rows = (GOOD, "2,2026-08-02,bo,mug,-1,50,", "3,2026-08-02,bo,mug,-1,5,")
    shop.load(export(*rows))
    dismissal = shop.dismiss(reject_ids=["R1-3"])
    shop.replay(negatives="returns")
    shop.load(export(*rows, "4,2026-08-02,bo,mug,1,1,"))
    assert (shop.revenue(), shop.rejects()) == (76, [])
    shop.undo(dismissal.run_id)
    assert shop.revenue() == 26


def test_a_dismissed_conflict_stays_dismissed_and_takes_no_good_line_with_it(shop):
    shop.load(export(MUG, PAN))
    shop.load(export(MUG, LATER))
    shop.dismiss()
    shop.load(export(LATER, MUG))
    shop.load(export(MUG, PAN, LAMP))
    assert (shop.revenue(), shop.rejects()) == (82, [])


def test_good_lines_stop_waiting_for_a_dismissed_one(shop):
    shop.load(export(MUG))
    shop.load(export(MUG.replace(",1,10", ",5,10"), PAN.replace(",1,20", ",x,20"), LATER))
    dismissal = shop.dismiss(reason="invalid_quantity")
    assert (shop.revenue(), shop.rejects()) == (57, [])
    assert [(one.month, one.before, one.after) for one in dismissal.revenue] == [
        ("2026-08", 17, 57)
    ]


def test_lines_that_share_a_discount_count_with_their_part_once_the_bad_one_is_dismissed(shop):
    rows = "1,2026-08-01,a,1,30,36,4\n1,2026-08-01,b,x,10,,\n2,2026-08-01,a,1,1,1,0\n"
    mapped = {"order_subtotal": "sub", "order_discount": "off"}
    shop.load("order_id,date,sku,qty,price,sub,off\n" + rows, columns=mapped)
    assert shop.rejects() == [(2, "held_back"), (3, "invalid_quantity")]
    shop.dismiss(reject_ids=["R1-3"])
    assert (shop.revenue(), shop.rejects()) == (28, [])


def test_settings_for_the_rejects_of_several_sources_are_asked_about(shop):
    for source in ("north", "south"):
        rows = (MUG, MUG, f"6,2026-08-01,{source},{source}-cup,1,1,")
        shop.load(shop.file(export(*rows)), source=source)
    question = shop.replay(repeats="keep").question
    assert sorted(answer.flags[1] for answer in question.answers) == ["north", "south"]
    assert question.answers[0].effect.endswith("revenue rises by 10.00")
    shop.replay(repeats="keep", source="South")
    assert shop.rows("select source from rejects where state = 'open'") == [("north",)]


def test_each_decision_is_listed_and_can_be_undone_by_itself(shop):
    shop.load(export(GOOD, NO_PRICE, "4,2026-08-02,bo,cup,x,3,paid"))
    shop.replay(
        pl.DataFrame(
            {"Reject_ID": ["R1-3", "R1-4"], "quantity": ["1", "2"], "unit_price": ["500", "3"]}
        )
    )
    listed = shop.json("decisions")
    assert [(one["id"], one["order_id"], one["cells"]) for one in listed] == [
        ("D1", "2", {"unit_price": "500"}),
        ("D2", "4", {"quantity": "2"}),
    ]
    assert shop.run("undo", "D1").returncode == 0
    assert shop.revenue() == 86
    assert [one.id for one in retail_etl.decisions(warehouse=shop.warehouse)] == ["D2"]
    with pytest.raises(retail_etl.UsageError, match="already undone"):
        shop.undo("D1")


@pytest.mark.parametrize(
    "name", ["position", "in_force", "c0", "state_of", "raw", "day", "sale", "name"]
)
def test_a_carried_column_of_any_name_meets_no_working_one(shop, name):
    contract = retail_etl.Contract(extra={name: "sku"})
    shop.load(export(MUG, NO_PRICE), contract=contract)
    second = shop.load(export(MUG, PAN), contract=contract)
    shop.fix({"R1-3": {"unit_price": "1"}})
    assert shop.column(f'select "{name}" from fact_orders order by 1') == ["lamp", "mug", "pan"]
    retail_etl.undo(second.run_id, warehouse=shop.warehouse)
    assert shop.revenue() == 11
    assert shop.delta_tables() == shop.tables()


def test_a_source_is_the_same_in_any_case(shop):
    shop.load(export(GOOD), source="South")
    shop.load(export(GOOD, LATER), source="south")
    assert shop.rows("select source, sum(revenue) from fact_orders group by 1") == [("South", 87)]


def test_a_fix_holds_under_other_column_names(shop):
    rows = "1,2026-03-14,ann,a,1,10\n2,2026-03-14,ann,a,two,10\n"
    shop.load("order_id,order_date,customer_id,sku,quantity,unit_price\n" + rows)
    shop.fix({"R1-3": {"quantity": "2"}})
    shop.load("Order No,Date,Client ID,SKU,Qty,Price\n" + rows)
    assert (shop.revenue(), shop.rejects()) == (30, [])


def test_a_number_typed_into_a_workbook_of_rejects_may_be_in_its_files_spelling(shop):
    shop.load("Bestellnummer;Datum;Menge;Preis\n1;14.03.2026;1;1.200,50\n2;15.03.2026;1;??\n")
    header, row = csv.reader(shop.exported().replace("??", "1.200").splitlines())
    with xlsxwriter.Workbook(shop.folder / "fixes.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, header)
        sheet.write_row(1, 0, row)
    assert shop.replay(shop.folder / "fixes.xlsx").question.setting == "decimal"
    shop.replay(shop.folder / "fixes.xlsx", decimal=",")
    assert shop.revenue() == 2400.5
