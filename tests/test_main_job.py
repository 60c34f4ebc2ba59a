"""From a file to numbers, as a user meets it."""

import json
import shutil
from decimal import Decimal

import polars as pl
import pytest

import retail_etl
from retail_etl.reports.query import shipped
from support import EXAMPLES, export

SIX_ORDERS, INVALID, CHECKOUT = (
    EXAMPLES / name for name in ("six-orders.json", "invalid-orders.json", "checkout.csv")
)


def test_one_command_gives_a_star_and_a_dashboard(shop):
    done = shop.run("load", SIX_ORDERS)
    assert done.returncode == 0
    assert "Loaded 6 of 6 rows" in done.stdout
    assert "$465.00" in done.stdout
    assert (shop.warehouse / "dashboard/index.html").is_file()
    totals = shop.json(
        "sql", "select sum(revenue) as revenue, count(distinct customer_id) as n from fact_orders"
    )
    assert totals == [{"revenue": "465.000000", "n": 3}]


def test_every_row_and_cent_is_accounted_for(shop):
    result = shop.load(CHECKOUT)
    assert (result.rows.read, result.rows.accepted, result.rows.rejected) == (9, 5, 4)
    [money] = result.money
    assert (money.read, money.accepted, money.rejected) == (
        Decimal("604.25"),
        Decimal("435.25"),
        Decimal("169.00"),
    )
    assert shop.rejects() == [
        (5, "missing_value"),
        (6, "negative_amount"),
        (9, "invalid_date"),
        (10, "duplicate_key"),
    ]
    assert shop.revenue() == 390
    names = shop.column("select customer_name from dim_customers order by 1")
    assert names == ["Ines Costa", "Sara McDonald", "Tom Reed"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_summary_holds_no_customer_details(shop, flags):
    printed = [
        shop.run(*command, *flags)
        for command in (["load", CHECKOUT], ["rejects"], ["runs", "last"])
    ]
    for done in printed:
        assert "invalid_date" in done.stdout
        assert not any(
            name in (done.stdout + done.stderr).lower() for name in ("costa", "vogt", "aziz")
        )


def test_other_tools_read_the_same_tables_also_after_a_move(shop):
    shop.load(CHECKOUT)
    shop.load(SIX_ORDERS)
    tables, moved = shop.tables(), shop.beside("moved here")
    shutil.move(shop.warehouse, moved.warehouse)
    assert moved.delta_tables() == moved.tables() == tables
    assert pl.read_delta(f"{moved.warehouse}/curated/runs").height == 2
    assert not moved.failed_checks()


def test_the_same_bytes_change_nothing_under_any_name(shop):
    shop.load(CHECKOUT)
    before = shop.tables()
    again = shop.load(shop.file(CHECKOUT.read_bytes(), "renamed.txt"))
    assert again.status == "unchanged"
    assert not any(table.rewritten for table in again.tables.values())
    assert shop.tables() == before


def test_the_input_is_archived_whole(shop):
    shop.load(CHECKOUT)
    [key] = shop.column("select archive from files")
    assert (shop.warehouse / key).read_bytes() == CHECKOUT.read_bytes()


def test_a_dry_run_writes_nothing(shop):
    assert shop.load(CHECKOUT, dry_run=True).tables["fact_orders"].after == 5
    assert not shop.warehouse.exists()
    shop.load(export("1,2026-03-01,ann,mug,1,10,paid"))
    files = set(shop.warehouse.rglob("*"))
    assert shop.load(export("1,2026-03-01,ann,mug,2,10,paid"), dry_run=True).orders.corrected == 1
    assert set(shop.warehouse.rglob("*")) == files


def test_a_refused_batch_leaves_its_report_and_no_facts(shop):
    messages = [
        "orders[1].order_date must use YYYY-MM-DD",
        "orders[1].quantity must be a positive integer",
    ]
    report = retail_etl.validate(INVALID)
    assert (report.valid, report.record_count, report.errors) == (False, 2, messages)
    assert shop.run("load", INVALID).returncode == 1
    assert (
        json.loads((shop.warehouse / "quarantine/rejected-orders.json").read_text())["errors"]
        == messages
    )
    shop.load('{"orders": []}')
    assert "non-empty list" in (shop.warehouse / "quarantine/rejected-orders.json").read_text()
    assert len(list(shop.warehouse.glob("quarantine/*/report.json"))) == 2
    assert shop.rejects("refused") == [(2, "invalid_date, invalid_quantity")]
    assert shop.tables()["fact_orders"] == shop.tables()["dim_customers"] == []
    assert not shop.failed_checks()


def test_one_refused_file_refuses_its_whole_run(shop):
    result = shop.load(CHECKOUT, shop.file(export("1,never,ann,mug,1,10,paid"), "broken.csv"))
    assert result.status == "refused"
    assert "broken.csv" in result.message
    assert shop.revenue() == 0
    assert shop.load(CHECKOUT).status == "loaded"
    assert not shop.failed_checks()


def test_a_data_frame_loads_like_a_file(shop):
    frame = pl.DataFrame(
        {"order_id": [1, 2], "order_date": ["2026-03-01"] * 2, "amount": [0.1 + 0.2, 19.99]}
    )
    assert retail_etl.load(frame, warehouse=shop.warehouse).status == "loaded"
    assert shop.revenue() == Decimal("20.29")


@pytest.mark.parametrize("name", shipped())
def test_each_shipped_query_runs_and_says_what_it_includes(shop, name):
    shop.load(CHECKOUT, SIX_ORDERS)
    assert shipped()[name].startswith("--")
    rows = retail_etl.sql(name, warehouse=shop.warehouse)
    assert rows.height
    if name.startswith("reconcile"):
        assert rows["balanced"].all()
    else:
        assert rows["revenue"].sum() == 855


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["load", "absent.csv"], "There is no file absent.csv"),
        (["load", CHECKOUT, "--map", "amount"], "FIELD=COLUMN"),
        (["load", CHECKOUT, "--timezone", "Mars"], "Europe/Berlin"),
        (["load", CHECKOUT, "--contract", "absent.toml"], "The presets are"),
        (["sql", "select 1"], "Load a file first"),
    ],
)
def test_wrong_usage_names_the_way_out(shop, arguments, says):
    done = shop.run(*arguments)
    assert done.returncode == 2
    assert says in done.stderr


@pytest.mark.parametrize(
    "query", ["delete from fact_orders", "select nothing from fact_orders", "select * from x"]
)
def test_a_bad_query_is_a_usage_error(shop, query):
    shop.load(CHECKOUT)
    with pytest.raises(retail_etl.UsageError):
        shop.rows(query)


def test_terminal_codes_in_a_file_are_not_printed(shop):
    shop.load("order_id,date,product,amount\n1,2026-03-01,\x1b[2J[red]Mug,5\n")
    printed = shop.run("sql", "select product_name from dim_products").stdout
    assert "\x1b" not in printed
    assert "[red]Mug" in printed


def test_help_prints_in_a_legacy_code_page(shop, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp437")
    assert "--warehouse" in shop.run("load", "--help", encoding="cp437").stdout
