import pytest

import retail_etl
from retail_etl.storage.snapshot import Snapshot
from support import export


def day(number):
    return export(f"{number},2026-03-01,c{number},mug,1,10,", f"b{number},soon,ann,mug,1,1,")


def test_many_small_loads_leave_few_files_without_it(shop, store):
    for number in range(12):
        shop.load(day(number))
    assert max(map(len, Snapshot.newest(store).record.tables.values())) <= 2


def test_by_default_it_removes_only_what_nothing_names(shop, store):
    first = shop.load(day(1))
    shop.load(day(2))
    before = shop.tables()
    store.put(
        stray := "curated/fact_orders/20260101-000000-00000000-000000-0.parquet", b"left by a crash"
    )
    store.put(users := "curated/fact_orders/notes.txt", b"mine")
    retail_etl.compact(warehouse=shop.warehouse)
    assert (store.find(stray), store.find(users)) == (None, b"mine")
    assert shop.tables() == before
    assert shop.rows("select count(*) from fact_orders", as_of=first.run_id) == [(1,)]


def test_old_versions_go_on_request_and_undo_still_works(shop, store):
    first = shop.load(day(1))
    shop.load(day(2))
    retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=1)
    assert shop.rows("select count(*) from fact_orders", as_of=first.run_id) == [(1,)]
    retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=0)
    assert len([key for key in store.keys("curated/fact_orders") if "_delta_log" not in key]) == 1
    with pytest.raises(retail_etl.UsageError, match="is gone"):
        shop.rows("select 1", as_of=first.run_id)
    retail_etl.undo(first.run_id, warehouse=shop.warehouse)
    assert shop.revenue() == 10
    assert shop.delta_tables() == shop.tables()


def test_old_archives_and_rejects_go_together(shop, store):
    shop.load(day(1), day(2))
    retail_etl.dismiss(warehouse=shop.warehouse, reject_ids=["R1-3"])
    retail_etl.compact(warehouse=shop.warehouse, keep_archives_days=0)
    assert store.keys("raw") == []
    assert shop.rows("select reject_id, raw, amount from rejects") == [("R2-3", None, 1)]
    assert not shop.failed_checks()
    assert shop.load(day(1)).status == "unchanged"


def test_a_pruned_reject_opens_again_when_the_file_that_answered_it_is_undone(shop):
    shop.load(export("1,2026-03-01,ann,mug,x,10,", "2,2026-03-01,ann,mug,1,1,"))
    later = shop.load(export("1,2026-03-01,ann,mug,2,10,"))
    retail_etl.compact(warehouse=shop.warehouse, keep_archives_days=0)
    shop.undo(later.run_id)
    assert shop.rejects() == [(2, "invalid_quantity")]


def test_after_pruning_a_conflict_can_be_settled_and_a_fix_holds_but_cannot_be_undone(shop):
    rows = ("1,2026-03-01,ann,mug,1,10,", "2,2026-03-01,ann,mug,x,1,")
    shop.load(export(*rows))
    fixed = shop.fix({"R1-3": {"quantity": "3"}})
    shop.load(export("1,2026-03-01,ann,lamp,1,45,", "3,2026-03-01,ann,mug,1,100,"))
    retail_etl.compact(warehouse=shop.warehouse, keep_archives_days=0)
    shop.replay(corrections="add")
    shop.load(export(*reversed(rows)))
    assert (shop.revenue(), shop.rejects()) == (158, [])
    with pytest.raises(retail_etl.UsageError, match="original text"):
        shop.undo(fixed.run_id)
    assert not shop.failed_checks()
