"""What the commit assumes of a store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from retail_etl import WarehouseError
from retail_etl.storage import record
from retail_etl.storage.record import Record
from retail_etl.storage.store import MissingFileError
from support import export


def test_only_one_of_many_writers_creates_a_file(store):
    with ThreadPoolExecutor(8) as pool:
        created = list(pool.map(lambda writer: store.create("a/record", b"%d" % writer), range(8)))
    assert created.count(True) == 1
    assert store.get("a/record") == b"%d" % created.index(True)
    assert store.keys("a") == ["a/record"]


def test_a_missing_file_is_told_from_a_failure(store):
    store.put("there", b"1")
    assert store.find("absent") is None
    with pytest.raises(MissingFileError):
        store.get("absent")


@pytest.mark.parametrize("lost", [[2], [1, 2, "hint"]])
def test_a_warehouse_that_lacks_records_is_neither_read_nor_written(shop, store, lost):
    for order in (1, 2):
        shop.load(export(f"{order},2026-03-01,ann,mug,1,1,"))
    store.delete(
        "_commits/levelled" if version == "hint" else record.key(version) for version in lost
    )
    for attempt in (shop.revenue, lambda: shop.load(export("3,2026-03-01,ann,mug,1,1,"))):
        with pytest.raises(WarehouseError, match="records are missing"):
            attempt()


def test_files_are_written_listed_moved_and_deleted(store, shop):
    store.put("raw/one", shop.file(b"x" * 100))
    store.put("rawer/two", b"2")
    store.move("raw/one", "raw/inner/one")
    assert store.keys("raw") == ["raw/inner/one"]
    assert b"".join(store.stream("raw/inner/one")) == b"x" * 100
    store.delete(["raw/inner/one", "raw/never"])
    assert store.keys("raw") == []


@pytest.mark.parametrize("hint", [b"", b"5", b"13", b"torn"])
def test_the_newest_record_is_found_whatever_the_hint_says(store, hint):
    for version in range(1, 14):
        store.create(record.key(version), Record(version).encode())
    store.put("_commits/levelled", hint)
    assert record.newest(store).version == 13
