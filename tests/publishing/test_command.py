"""The command, and the targets that a contract names."""

import pytest

from publishing.databases import FEBRUARY, JANUARY, Sqlite
from retail_etl import Contract, UsageError
from retail_etl.api.publishing import ddl, publish


def test_the_command_reports_in_words_and_as_json(shop, sqlite):
    run = shop.load(JANUARY)
    assert (
        f"Published run {run.run_id} to {sqlite.target}"
        in shop.run("publish", "shop.sqlite").stdout
    )
    again = shop.json("publish", "shop.sqlite")
    assert (again["status"], again["tables"]["fact_orders"]) == (
        "unchanged",
        {"rows": 3, "written": 0, "removed": 0},
    )
    assert shop.run("publish", "out", "--format", "jsonl").returncode == 0
    assert len((shop.folder / "out/fact_orders/data.jsonl").read_text().splitlines()) == 3


def test_ddl_is_printed_without_a_warehouse_or_a_database(shop):
    assert shop.run("publish", "--ddl").stdout.strip() == ddl(warehouse=shop.warehouse).strip()
    assert "revenue_micros" in shop.json("publish", "shop.sqlite", "--ddl")["ddl"]
    assert list(shop.folder.iterdir()) == []


def test_wrong_usage_names_the_way_out_and_writes_nothing(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    with pytest.raises(UsageError, match="no warehouse"):
        publish("shop.sqlite", warehouse=shop.warehouse)
    shop.load(shop.file(JANUARY, "a.csv"))
    for target, form, advice in [
        ("out", None, "--format jsonl"),
        ("", "csv", "A target is"),
        ("out?format=xml", None, "A target is"),
        ("shop.sqlite", "csv", "Leave it out"),
        ("a.csv", "csv", "Name a folder"),
    ]:
        with pytest.raises(UsageError, match=advice):
            publish(target, warehouse=shop.warehouse, format=form)
    assert sorted(path.name for path in shop.folder.iterdir()) == ["a.csv", "warehouse"]


def test_keys_in_a_buckets_address_are_refused_unseen(shop):
    with pytest.raises(UsageError, match="A target is") as refusal:
        ddl("s3://key:hunter/2@bucket", warehouse=shop.warehouse)
    assert "hunter" not in str(refusal.value)


def test_a_contract_publishes_after_each_load_but_not_after_a_dry_run(shop, database):
    contract = Contract(publish=[str(database.target), f"{shop.folder}/out?format=parquet"])
    assert len(shop.load(JANUARY, contract=contract).published) == 2
    assert shop.load(FEBRUARY, contract=contract, dry_run=True).published == []
    shop.load(FEBRUARY, contract=contract)
    database.assert_level()
    assert (shop.folder / "out/fact_orders/data.parquet").exists()


def test_a_target_that_is_down_never_costs_the_load_and_catches_up(shop):
    share = Sqlite(shop, shop.folder / "share/shop.sqlite")
    down = [f"postgresql:///shop?host={shop.folder}", "nonsense", str(share.target)]
    contract = Contract(publish=[*down, f"{shop.folder}/out?format=csv"])
    first = shop.load(JANUARY, contract=contract)
    assert (first.status, first.published) == ("loaded", [str(shop.folder / "out")])
    assert sum("a target is behind" in warning for warning in first.warnings) == 3
    share.target.parent.mkdir()
    assert shop.load(JANUARY, contract=contract).status == "unchanged"
    share.assert_level()
