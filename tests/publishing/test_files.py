import csv
import json

import polars as pl
import pytest

import retail_etl
from publishing.databases import FEBRUARY, HEADER, JANUARY
from retail_etl import Contract, RefusedError, UsageError, WarehouseError
from retail_etl.api.publishing import publish
from retail_etl.model.tables import PUBLIC_TABLES
from retail_etl.storage.store import Store
from support import Shop

FORMATS = ["jsonl", "csv", "parquet"]


@pytest.fixture
def out(shop):
    return shop.folder / "out"


def export(shop, form="csv", **options):
    return publish(shop.folder / "out", warehouse=shop.warehouse, format=form, **options)


def assert_level(shop, form):
    for table in PUBLIC_TABLES:
        ours = retail_etl.sql(f"select * from {table.name}", warehouse=shop.warehouse)
        path = shop.folder / "out" / table.name / f"data.{form}"
        if form == "jsonl":
            theirs = pl.from_dicts(
                list(map(json.loads, path.read_bytes().splitlines())), ours.columns
            )
            theirs = theirs.with_columns(
                pl.col(name).cast(pl.String).str.strptime(kind)
                for name, kind in ours.schema.items()
                if kind.is_temporal()
            ).cast(ours.schema)
        else:
            theirs = (
                pl.read_csv(path, schema=ours.schema) if form == "csv" else pl.read_parquet(path)
            )
        assert theirs.sort(table.key).rows() == ours.sort(table.key).rows(), table.name


@pytest.mark.parametrize("form", FORMATS)
def test_each_table_is_one_file_that_follows_the_warehouse(shop, out, form):
    shop.load(JANUARY)
    export(shop, form)
    assert_level(shop, form)
    assert export(shop, form).status == "unchanged"
    shop.load(FEBRUARY, contract=Contract(extra={"item": "product_id"}))
    export(shop, form)
    assert_level(shop, form)
    (out / "rejects" / f"data.{form}#1").write_text("Zebedee, from a write that was killed")
    retail_etl.forget("C2", warehouse=shop.warehouse)
    assert export(shop, form).tables["dim_products"].written == 0
    assert_level(shop, form)
    assert not [path for path in out.rglob("data.*") if b"Zebedee" in path.read_bytes()]


def test_json_keeps_decimals_as_exact_text(shop, out):
    shop.load(HEADER + "1,2026-01-05,C1,Ann Lee,MUG,1,123456789012.345678\n")
    export(shop, "jsonl")
    assert (
        json.loads((out / "fact_orders/data.jsonl").read_text())["revenue"] == "123456789012.345678"
    )


def test_no_csv_cell_runs_as_a_formula_and_negative_money_stays_a_number(shop, out):
    shop.load(HEADER + "1,2026-01-05,C1,=1+1,-MUG,-1,2\n", negatives="returns")
    export(shop)

    def row(table):
        return next(csv.DictReader((out / table / "data.csv").read_text("utf-8-sig").splitlines()))

    assert row("dim_customers")["customer_name"] == "'=1+1"
    assert row("fact_orders")["product_id"] == row("dim_products")["product_id"] == "'-MUG"
    assert row("fact_orders")["amount"] == "-2.000000"


def test_a_deleted_or_edited_file_is_written_again(shop, out):
    shop.load(JANUARY)
    export(shop)
    (out / "rejects/data.csv").unlink()
    (out / "fact_orders/data.csv").write_text("edited")
    assert {name for name, table in export(shop).tables.items() if table.written} == {
        "rejects",
        "fact_orders",
    }
    assert_level(shop, "csv")


def test_a_users_own_file_is_not_overwritten(shop, out):
    shop.load(JANUARY)
    (out / "runs").mkdir(parents=True)
    (out / "runs/data.csv").write_text("mine")
    with pytest.raises(RefusedError, match=r"runs/data\.csv, which retail-etl did not write"):
        export(shop, replace=True)
    assert [path.read_text() for path in out.rglob("*.*")] == ["mine"]


def test_another_warehouse_needs_replace(shop, tmp_path):
    other = Shop(tmp_path, tmp_path / "other")
    other.load(FEBRUARY)
    export(other)
    shop.load(JANUARY)
    with pytest.raises(RefusedError, match=r"another warehouse.*--replace"):
        export(shop)
    export(shop, replace=True)
    assert_level(shop, "csv")


def test_a_slow_publish_does_not_leave_older_files_over_newer_ones(shop, monkeypatch):
    shop.load(JANUARY)
    real = Store.put

    def overtaken(store, key, data):
        if key == "fact_orders/data.csv":
            monkeypatch.setattr(Store, "put", real)
            shop.load(FEBRUARY)
            export(shop)
        real(store, key, data)

    monkeypatch.setattr(Store, "put", overtaken)
    export(shop)
    assert shop.column("select count(*) from runs") == [2]
    assert_level(shop, "csv")


@pytest.mark.parametrize("form", FORMATS)
def test_a_damaged_warehouse_file_is_not_passed_on(shop, out, form):
    shop.load(JANUARY)
    [path] = (shop.warehouse / "curated/fact_orders").glob("*.parquet")
    pl.read_parquet(path).head(1).write_parquet(path)
    with pytest.raises(WarehouseError, match="checksum"):
        export(shop, form)
    assert not (out / "fact_orders").exists()


def test_the_warehouses_own_tables_are_no_target(shop):
    shop.load(JANUARY)
    with pytest.raises(UsageError, match="its own tables"):
        publish(shop.warehouse / "curated", warehouse=shop.warehouse, format="parquet")
