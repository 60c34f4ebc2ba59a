import pytest

from publishing.databases import HEADER, many_orders
from retail_etl.model.tables import FACTS
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from retail_etl.targets.changes import changes_since


@pytest.mark.parametrize(
    ("stored", "files_read"), [(5000, 1), (100, 2)], ids=["left alone", "merged"]
)
def test_only_differing_files_are_read_and_moved_rows_are_no_change(
    shop, monkeypatch, stored, files_read
):
    shop.load(many_orders(1, stored))
    held = Snapshot.newest(Store(shop.warehouse)).record
    shop.load(HEADER + "9000,2026-01-05,K1,Person 1,MUG,1,9.50\n")
    real, read = Snapshot.open, set()
    monkeypatch.setattr(
        Snapshot, "open", lambda state, table, file: read.add(file) or real(state, table, file)
    )
    changes = changes_since(Snapshot.newest(Store(shop.warehouse)), held, FACTS)
    assert [rows["order_id"].to_list() for rows in changes.written()] == [["9000"]]
    assert (changes.whole, changes.removed.height, len(read)) == (False, 0, files_read)
