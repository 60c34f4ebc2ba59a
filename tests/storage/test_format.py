"""A warehouse that a release wrote opens in every later one. Never make its fixture again."""

import json
import shutil
from pathlib import Path

import pytest

import retail_etl
from retail_etl.storage import record
from support import Shop, export

FIXTURES = Path(__file__).parent / "warehouses"


@pytest.fixture
def old_shop(tmp_path):
    """Its runs: a load with a carried column, a correction, a replay, a refusal, a Shopify load, an undo, a forget."""
    shutil.unpack_archive(FIXTURES / "format-1.zip", tmp_path)
    return Shop(tmp_path)


def test_a_warehouse_of_format_1_opens_whole(old_shop):
    for name, written in json.loads((old_shop.folder / "tables.json").read_text("utf-8")).items():
        rows = old_shop.rows(f"select {', '.join(written['columns'])} from {name}")
        assert sorted([str(value) for value in row] for row in rows) == written["rows"], name
    assert not old_shop.failed_checks()
    assert old_shop.delta_tables() == old_shop.tables()


def test_a_warehouse_of_format_1_can_be_changed(old_shop):
    options = {"warehouse": old_shop.warehouse}
    run_ids = retail_etl.runs(**options)["run_id"]
    assert [retail_etl.run(run_id, **options).run_id for run_id in run_ids] == run_ids.to_list()
    assert old_shop.revenue() == 80
    retail_etl.undo(run_ids[1], **options)
    assert old_shop.revenue() == 60
    retail_etl.replay(negatives="returns", **options)
    old_shop.load(export("2,2026-03-02,bob,pan,2,20,paid"))
    assert old_shop.revenue() == 75
    assert retail_etl.trace("1", **options).versions[0].lines[0].original["sku"] == "mug"
    assert not old_shop.failed_checks()


def test_a_newer_format_is_refused(old_shop):
    newest = max((old_shop.warehouse / "_commits").glob("*.json"))
    newest.write_text(json.dumps({"format": record.FORMAT + 1}))
    files = set(old_shop.warehouse.rglob("*"))
    for command in (
        ["sql", "select 1"],
        ["load", old_shop.file(export("7,2026-03-01,ann,mug,1,1,"))],
    ):
        done = old_shop.run(*command)
        assert done.returncode == 1
        assert "Upgrade retail-etl" in done.stderr
    assert set(old_shop.warehouse.rglob("*")) == files
