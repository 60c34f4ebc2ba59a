"""A warehouse that a release wrote opens in every later one. Never make a fixture again."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import retail_etl
from retail_etl.model import tables
from retail_etl.storage import record
from retail_etl.storage.store import Store
from storage.test_faults import KILLER
from support import Shop, export

FIXTURES = Path(__file__).parent / "warehouses"


def unpacked(name, folder):
    shutil.unpack_archive(FIXTURES / f"{name}.zip", folder)
    return Shop(folder)


@pytest.fixture
def old_shop(tmp_path):
    """A load with a carried column, a correction, a replay, a refusal, a Shopify load, an undo, a forget."""
    return unpacked("format-1", tmp_path)


@pytest.fixture
def busy_shop(tmp_path):
    """Revenue of 976 in format 1. `runs.json` names its runs, and `exports/` holds their files.

    January has a fix and a dismissal, and is pruned. February has a forget, then fixes to a price,
    a slipped row and an order id, a dismissal and a return. Later files correct two orders and
    bring two conflicts, of which one is settled. An undo has left order 30 out. `South` and `south`
    are two sources. The same release published it to `published.sqlite` and `published/`.
    """
    shop = unpacked("format-1-with-decisions", tmp_path)
    shop.runs = json.loads((tmp_path / "runs.json").read_text("utf-8"))
    return shop


def format_of(shop):
    return record.newest(Store(shop.warehouse)).format


def assert_holds_what_was_written(shop):
    """Every row and figure. Only the ledger may have grown."""
    for name, written in json.loads((shop.folder / "tables.json").read_text("utf-8")).items():
        columns = ", ".join(written["columns"])
        rows = sorted(
            [str(value) for value in row] for row in shop.rows(f"select {columns} from {name}")
        )
        if name in ("runs", "files"):
            rows = [row for row in rows if row in written["rows"]]
        assert rows == written["rows"], name
        if name not in ("runs", "files"):
            logged = pl.read_delta(f"{shop.warehouse}/curated/{name}").select(
                one.strip('"') for one in written["columns"]
            )
            assert sorted([str(value) for value in row] for row in logged.rows()) == rows, name
    assert not shop.failed_checks()


def migrate(shop):
    """Any command that writes does it."""
    retail_etl.compact(warehouse=shop.warehouse)


@pytest.mark.parametrize("name", [path.stem for path in sorted(FIXTURES.iterdir())])
def test_a_warehouse_of_each_format_opens_whole(tmp_path, name):
    shop = unpacked(name, tmp_path)
    assert_holds_what_was_written(shop)
    migrate(shop)
    assert format_of(shop) == record.FORMAT
    assert_holds_what_was_written(shop)
    assert shop.delta_tables() == shop.tables()


def test_reading_commands_and_dry_runs_leave_format_1_as_it_is(busy_shop):
    options = {"warehouse": busy_shop.warehouse}
    assert retail_etl.dashboard(**options).quality.reconciled
    assert retail_etl.rejects(export=busy_shop.folder / "open.csv", **options).states["open"] == 4
    assert len(retail_etl.open_rejects(**options)) == 4
    assert retail_etl.trace("13", **options).versions
    for name in ("reconcile-counts", "reconcile-amounts"):
        assert retail_etl.sql(name, **options)["balanced"].all()
    assert busy_shop.load(export("50,2026-04-01,5,mug,1,1,"), dry_run=True).status == "loaded"
    assert "rebuild --dry-run" in retail_etl.verify(**options).next_steps[0]
    assert format_of(busy_shop) == 1


def test_a_warehouse_of_format_1_can_be_changed(old_shop):
    options = {"warehouse": old_shop.warehouse}
    run_ids = retail_etl.runs(**options)["run_id"]
    assert [retail_etl.run(run_id, **options).run_id for run_id in run_ids] == run_ids.to_list()
    assert old_shop.revenue() == 80
    old_shop.undo(run_ids[1])
    assert old_shop.revenue() == 60
    old_shop.replay(negatives="returns")
    old_shop.load(export("2,2026-03-02,bob,pan,2,20,paid"))
    assert old_shop.revenue() == 75
    assert retail_etl.trace("1", **options).versions[0].lines[0].original["sku"] == "mug"
    assert retail_etl.rebuild(**options).revenue == []
    assert not old_shop.failed_checks()


def test_an_overlapping_export_counts_once_and_brings_back_nothing_that_was_decided(busy_shop):
    february = (busy_shop.folder / "exports/february.csv").read_text().splitlines(keepends=True)
    overlap = "".join(line for line in february if not line.startswith("11,"))
    result = busy_shop.load(overlap)
    assert "now has format 2" in result.next_steps[-1]
    assert busy_shop.revenue() == 976
    own = f"select order_id from rejects where state = 'open' and run_id = '{result.run_id}'"
    assert busy_shop.column(own) == ["19"]
    assert not busy_shop.failed_checks()
    assert retail_etl.dashboard(warehouse=busy_shop.warehouse).quality.reconciled


@pytest.mark.parametrize(
    ("run", "revenue", "reopened"),
    [
        ("corrections.csv", 946, []),
        ("february fix", 463, ["R3-4", "R3-8", "R3-9"]),
        ("february dismissal", 976, ["R3-6"]),
        ("returns", 986, ["R3-7"]),
        ("settlement", 969, ["R7-2"]),
    ],
)
def test_a_run_of_format_1_can_be_undone(busy_shop, run, revenue, reopened):
    waiting = "select reject_id from rejects where state = 'open'"
    before = set(busy_shop.column(waiting))
    busy_shop.undo(busy_shop.runs[run])
    assert (busy_shop.revenue(), sorted(set(busy_shop.column(waiting)) - before)) == (
        revenue,
        reopened,
    )
    assert not busy_shop.failed_checks()


def test_the_rejects_of_format_1_can_be_settled_from_an_export_made_before_the_migration(busy_shop):
    edited = busy_shop.exported().replace("cup,x,", "cup,2,")
    busy_shop.replay(busy_shop.file(edited))
    busy_shop.replay(corrections="replace", reject_ids=["R7-3"])
    # The fix adds 6, the undo's order 30 comes in with 6, and order 18 loses its pan of 20.
    assert busy_shop.revenue() == 968
    assert not busy_shop.failed_checks()


def test_last_is_not_the_migration_and_as_of_reads_runs_of_format_1(busy_shop):
    busy_shop.undo("last")
    assert busy_shop.revenue() == 776
    total = "select sum(revenue) from fact_orders"
    assert busy_shop.rows(total, as_of=busy_shop.runs["february fix"]) == [(633,)]


def test_sources_that_differ_only_in_case_stay_apart(busy_shop):
    again = (
        busy_shop.folder / "exports/south-2.csv"
    ).read_text() + "2,2026-03-05,5,,mug,1,1,paid\n"
    busy_shop.load(again, source="south")
    assert busy_shop.rows(
        "select source, sum(revenue) from fact_orders where source <> 'default' group by 1 order by 1"
    ) == [("South", 100), ("south", 201)]
    with pytest.raises(retail_etl.UsageError, match="South and south"):
        busy_shop.load(again, source="SOUTH")


def test_rebuild_keeps_the_old_decisions_and_lets_in_what_an_old_undo_had_left_out(busy_shop):
    result = retail_etl.rebuild(warehouse=busy_shop.warehouse)
    assert [file.name for file in result.files] == ["march.csv"]
    assert (busy_shop.revenue(), result.not_read[0].split()[0]) == (982, "january.csv")
    assert not busy_shop.failed_checks()
    busy_shop.undo("last")
    assert busy_shop.revenue() == 976


def test_rebuild_repairs_a_warehouse_of_format_1(busy_shop):
    state = record.newest(store := Store(busy_shop.warehouse))
    store.delete(file.key for file in state.tables["dim_products"])
    retail_etl.rebuild(warehouse=busy_shop.warehouse)
    assert busy_shop.revenue() == 982
    assert not busy_shop.failed_checks()


def test_publish_brings_what_format_1_filled_up_to_date(busy_shop):
    options, database = {"warehouse": busy_shop.warehouse}, busy_shop.folder / "published.sqlite"
    busy_shop.undo(busy_shop.runs["returns"])
    retail_etl.publish(database, **options)
    retail_etl.publish(busy_shop.folder / "published", format="csv", **options)
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("select sum(revenue) from fact_orders").fetchone() == (986,)
        assert connection.execute("select count(*) from decisions").fetchone() == (6,)
        assert connection.execute("select count(row_key) from rejects").fetchone() == (1,)
    assert pl.read_csv(busy_shop.folder / "published/files/data.csv").columns == tables.FILES.names


@pytest.mark.parametrize(
    ("module", "function", "nth", "reached"),
    [
        ("retail_etl.storage.snapshot", "Stage.write", 2, 1),
        ("retail_etl.execution.commit", "require_reconciled", 1, 1),
        ("retail_etl.storage.store", "Store.create", 1, 1),
        ("retail_etl.storage.delta", "_commit", 9, 2),
        ("retail_etl.storage.store", "Store.create", 2, 2),
    ],
)
@pytest.mark.thorough
def test_a_kill_in_the_migration_leaves_format_1_or_2(busy_shop, module, function, nth, reached):
    file = busy_shop.file(export("50,2026-04-01,5,mug,1,1,"))
    killer = [sys.executable, "-c", KILLER, module, function, str(nth), file, busy_shop.warehouse]
    assert subprocess.run(killer).returncode == 9
    assert format_of(busy_shop) == reached
    assert_holds_what_was_written(busy_shop)
    busy_shop.load(file)
    assert (busy_shop.revenue(), len(retail_etl.decisions(warehouse=busy_shop.warehouse))) == (
        977,
        6,
    )


def test_a_race_migrates_once(busy_shop):
    files = [busy_shop.file(export(f"5{n},2026-04-01,5,mug,1,1,")) for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(busy_shop.load, files))
    assert busy_shop.column("select count(*) from runs where command = 'migrate'") == [1]
    assert busy_shop.revenue() == 979


def test_a_column_that_a_release_adds_reaches_the_delta_log_behind_the_carried_ones(
    shop, monkeypatch
):
    shop.load(
        export("1,2026-03-01,ann,mug,1,1,"), contract=retail_etl.Contract(extra={"via": "sku"})
    )
    with_extras = tables.Table.with_extras

    def with_one_more(table, extras):
        return with_extras(table, {"shade": "text", **extras})

    monkeypatch.setattr(tables.Table, "with_extras", with_one_more)
    retail_etl.compact(warehouse=shop.warehouse)
    logged = pl.read_delta(f"{shop.warehouse}/curated/fact_orders")
    assert logged.select("via", "shade").rows() == [("mug", None)]


def test_a_record_with_one_digit_changed_is_damaged(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,1,"))
    path = shop.warehouse / record.key(1)
    path.write_text(path.read_text().replace('"oldest":0', '"oldest":1'))
    with pytest.raises(retail_etl.WarehouseError, match="is damaged"):
        shop.revenue()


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


def test_the_decisions_of_format_1_are_listed_before_the_migration(busy_shop):
    before = retail_etl.decisions(warehouse=busy_shop.warehouse)
    assert format_of(busy_shop) == 1
    migrate(busy_shop)
    assert before == retail_etl.decisions(warehouse=busy_shop.warehouse) != []
