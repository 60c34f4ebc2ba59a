"""What goes into the dashboard's file, and which run's page stays."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import retail_etl
from retail_etl.api.reporting import dashboard
from retail_etl.reports.dashboard import KEY, build, write, write_dashboard
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from support import EXAMPLES

HEADER = "order_id,order_date,customer_id,customer_name,email,amount\n"
PRIVATE = (
    HEADER
    + "ORD-771,2026-08-01,CU-553,Ines Costa,ines@example.com,10\nORD-772,soon,CU-554,Omar Aziz,,5\n"
)


def page_of(shop):
    return (shop.warehouse / KEY).read_text("utf-8")


def test_no_customer_or_order_is_in_the_file_unless_asked_for(shop):
    shop.load(PRIVATE)
    assert shop.load("Lena Vogt,lena@example.com\nTom Reed,tom@example.com\n").status == "refused"
    made = dashboard(warehouse=shop.warehouse)
    for detail in ("Costa", "Aziz", "Vogt", "example.com", "CU-55", "ORD-77"):
        assert detail not in page_of(shop) + made.model_dump_json()
    named = Path(dashboard(warehouse=shop.warehouse, names=True).address)
    assert "Ines Costa" in named.read_text("utf-8")
    assert "Costa" not in page_of(shop)
    retail_etl.forget("CU-553", warehouse=shop.warehouse)
    assert not named.exists()


def test_an_older_edition_is_not_written_over_a_newer_one(shop, monkeypatch):
    shop.load(PRIVATE)
    store, written = Store(shop.warehouse), []
    older = build(Snapshot.newest(store))
    newer = shop.load(HEADER + "9,2026-08-02,,,,7\n", dashboard=True)
    monkeypatch.setattr(store, "put", lambda key, data: written.append(data.decode()))
    write(store, older)
    assert [f"after run {newer.run_id}" in page for page in written] == [True]


def test_a_run_that_commits_during_the_write_keeps_its_page(shop, monkeypatch):
    shop.load(PRIVATE)
    store, overtakers = Store(shop.warehouse), []

    def overtaken_put(key, data):
        if not overtakers:
            overtakers.append(shop.load(HEADER + "9,2026-08-02,,,,7\n", dashboard=True))
        Store.put(store, key, data)

    monkeypatch.setattr(store, "put", overtaken_put)
    write_dashboard(store)
    assert f"after run {overtakers[0].run_id}" in page_of(shop)


def test_facts_that_differ_from_the_ledger_do_not_reconcile(shop, monkeypatch):
    shop.load(EXAMPLES / "six-orders.json")
    monkeypatch.setattr(Snapshot, "require_intact", lambda *_: None)  # as if written so
    (facts,) = (shop.warehouse / "curated/fact_orders").glob("*.parquet")
    rows = pl.read_parquet(facts.read_bytes())
    rows.with_columns((pl.col("amount") + 1).cast(rows.schema["amount"])).write_parquet(facts)
    assert not dashboard(warehouse=shop.warehouse).quality.reconciled
    assert "These figures do not reconcile" in page_of(shop)


@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(b"not Parquet at all")]
)
def test_a_damaged_file_is_an_error_and_the_last_page_stays(shop, damage):
    shop.load(EXAMPLES / "six-orders.json", dashboard=True)
    before = page_of(shop)
    damage(next((shop.warehouse / "curated/fact_orders").glob("*.parquet")))
    with pytest.raises(retail_etl.WarehouseError, match="retail-etl verify"):
        dashboard(warehouse=shop.warehouse)
    assert page_of(shop) == before


def test_the_page_is_built_without_deltalake_or_the_command_line(shop):
    shop.load(EXAMPLES / "six-orders.json")
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['deltalake', 'typer', 'rich', 'numpy']));"
        "from retail_etl.reports.dashboard import Store, write_dashboard; write_dashboard(Store(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, shop.warehouse], check=True)
    assert "$465.00" in page_of(shop)
