"""The tables again, from the archives, the settings and the decisions."""

import pytest

import retail_etl
from retail_etl.commands import rebuild as rebuilding
from retail_etl.execution import intake
from retail_etl.infer import words
from retail_etl.model.tables import TABLES
from retail_etl.storage import ledger
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from support import Shop, export

FIRST = export(
    "1,2026-07-01,ann,mug,1,80,paid", "2,2026-08-02,bo,lamp,1,,paid", "3,soon,bo,cup,1,1,paid"
)
SECOND = export(
    "1,2026-07-01,ann,mug,2,80,paid",
    "2,2026-08-02,bo,vase,1,9,paid",
    "4,2026-08-03,cy,cap,1,7,packed",
)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A fix, a dismissal, a correction, a conflict, an overlap, a refusal and an undone load."""
    shop = Shop(tmp_path_factory.mktemp("history"))
    shop.load(shop.file(FIRST, "first.csv"))
    shop.fix({"R1-3": {"unit_price": "500"}})
    shop.dismiss()
    shop.load(shop.file(SECOND, "second.csv"))
    shop.load(export("4,2026-08-03,cy,cap,1,7,packed"))
    shop.load(export("9,2026-13-45,cy,cap,1,7,paid"))
    shop.undo(shop.load(export("8,2026-08-03,di@example.org,cap,1,7,paid")).run_id)
    retail_etl.forget("di@example.org", warehouse=shop.warehouse)
    return shop


@pytest.fixture
def shop(history, tmp_path):
    return history.copy(tmp_path.name)


def rebuild(shop, *originals, **options):
    return retail_etl.rebuild(*originals, warehouse=shop.warehouse, dashboard=False, **options)


def lose(shop, table, how="deleted"):
    state = Snapshot.newest(Store(shop.warehouse))
    key = state.files(TABLES[table])[0].key
    if how == "deleted":
        state.store.delete([key])
    else:
        state.store.put(key, state.store.get(key)[:-9])


def test_it_changes_nothing_in_a_sound_warehouse(shop):
    before = shop.tables()
    result = rebuild(shop)
    assert result.message == "Rebuilt the tables from 3 files. Each gives the same rows as before."
    assert not any(table.rewritten for table in result.tables.values())
    shop.undo("last")
    assert shop.tables() == before


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.thorough
@pytest.mark.sampled(every=3)
def test_it_repairs_a_file_of_any_table(shop, table):
    if table.endswith(("costs", "rates")):
        shop.load("sku,cost\nmug,30\n", "date,from,to,rate\n2026-07-01,USD,EUR,0.9\n")
    before = shop.tables()
    lose(shop, table, "cut" if len(table) % 2 else "deleted")
    assert shop.failed_checks()
    result = rebuild(shop)
    assert "repaired 1 damaged" in result.message
    assert not shop.failed_checks()
    if table == "rejects":  # those of the refused file, which is not read again
        assert "lost for good" in result.warnings[0]
        before[table] = [row for row in before[table] if "refused" not in row]
    assert shop.tables() == shop.delta_tables() == before


def test_verify_and_loading_the_original_both_point_to_it(shop):
    lose(shop, "fact_orders")
    assert "retail-etl rebuild" in shop.run("verify").stdout
    with pytest.raises(retail_etl.WarehouseError, match="`rebuild` repairs"):
        shop.load(shop.folder / "second.csv")
    assert "Would rebuild" in shop.run("rebuild", "--dry-run").stdout
    assert shop.failed_checks()


def test_it_writes_a_damaged_delta_log_again(shop):
    for path in (Store(shop.warehouse).folder / "curated/rejects/_delta_log").iterdir():
        path.write_text("damaged")
    assert "Delta log of rejects" in rebuild(shop).message
    assert not shop.failed_checks()


def test_what_has_no_archive_is_kept_and_named(shop):
    retail_etl.compact(warehouse=shop.warehouse, keep_archives_days=0)
    shop.load(export("1,2026-07-01,ann,mug,3,80,paid"))
    before = shop.tables()
    result = rebuild(shop)
    assert [text.split()[0] for text in result.not_read[:2]] == ["first.csv", "second.csv"]
    assert shop.tables() == before
    assert not shop.failed_checks()


def test_rows_that_are_lost_with_their_archive_come_back_from_the_original(shop):
    before = shop.tables()
    retail_etl.compact(warehouse=shop.warehouse, keep_archives_days=0)
    lose(shop, "fact_orders")
    with pytest.raises(retail_etl.WarehouseError, match=r"first\.csv are lost.*rebuild FILE"):
        rebuild(shop)
    with pytest.raises(retail_etl.UsageError, match="never loaded"):
        rebuild(shop, shop.file(export("7,2026-07-01,ann,mug,3,80,paid")))
    rebuild(shop, shop.folder / "first.csv", shop.folder / "second.csv")
    assert shop.tables()["fact_orders"] == before["fact_orders"]
    assert not shop.failed_checks()


def test_it_fills_a_new_carried_column_and_can_be_undone(shop):
    carried = "select said from fact_orders order by order_id"
    filled = rebuild(shop, contract=retail_etl.Contract(extra={"said": "status"}))
    assert shop.column(carried) == ["paid", "paid", "packed"]
    assert rebuild(shop).files == []
    shop.undo(filled.run_id)
    assert shop.column(carried) == [None] * 3
    assert shop.delta_tables() == shop.tables()
    assert not shop.failed_checks()


@pytest.fixture
def later_release(monkeypatch):
    """It takes the status `packed` for a cancellation."""
    sense = words.sense
    monkeypatch.setattr(
        words, "sense", lambda word, **how: sense(word.replace("packed", "void"), **how)
    )
    for module in (rebuilding, intake, ledger):
        monkeypatch.setattr(module, "READER_VERSION", 99)


@pytest.mark.usefixtures("later_release")
def test_files_that_a_later_release_reads_differently_are_shown_and_then_corrected(shop):
    before = shop.tables()
    assert "rebuild --dry-run" in retail_etl.verify(warehouse=shop.warehouse).next_steps[0]
    preview = rebuild(shop, dry_run=True)
    assert preview.files[0].name == "second.csv"
    assert [(one.month, one.before, one.after) for one in preview.revenue] == [
        ("2026-08", 507, 500)
    ]
    assert shop.tables() == before

    rebuilt = rebuild(shop)
    assert (shop.revenue(), rebuilt.revenue) == (660, preview.revenue)
    assert retail_etl.verify(warehouse=shop.warehouse).next_steps == []
    shop.undo(rebuilt.run_id)
    assert shop.tables()["fact_orders"] == before["fact_orders"]
    assert not shop.failed_checks()


@pytest.mark.usefixtures("later_release")
def test_a_load_can_still_be_undone_after_a_rebuild_has_read_its_file_anew(shop):
    rebuild(shop)
    shop.undo(shop.column("select run_id from files where name = 'second.csv' order by file_id")[0])
    assert shop.revenue() == 580
