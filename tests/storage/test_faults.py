"""All or nothing: whatever fails, and whenever, the warehouse is in the old state or the new."""

import errno
import itertools
import os
import subprocess
import sys
from contextlib import suppress

import obstore
import pytest
from obstore.exceptions import GenericError

import retail_etl
from retail_etl.storage import delta, record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from support import export

FIRST = export(
    "1,2026-03-01,ann,mug,1,10.00,paid",
    "2,2026-03-01,bob,pan,1,20.00,paid",
    "3,never,bob,pan,1,5.00,paid",
)
SECOND = export(
    "1,2026-03-01,ann,mug,3,11.00,paid",
    "3,2026-03-04,cy,cup,1,5.00,paid",
    "4,2026-03-04,cy,cup,x,5,paid",
)

WRITES = [
    (obstore, "put"),
    (obstore, "copy"),
    (obstore, "rename"),
    (os, "fsync"),
    (delta, "_commit"),
]
OTHERS = [(obstore, "get"), (obstore, "delete"), (obstore, "list")]


@pytest.fixture
def scene(shop):
    """A second file that corrects an order, closes a reject, adds one, and changes every dimension."""
    shop.load(FIRST)
    clean, second = shop.copy("clean"), shop.file(SECOND)
    clean.load(second)
    return second, shop.tables(), clean.tables()


def assert_recovers(shop, second, old, new):
    assert shop.tables() in (old, new)
    assert shop.load(second).status in ("loaded", "unchanged")
    assert shop.delta_tables() == new
    assert shop.tables() == new
    assert not shop.failed_checks()


class Saboteur:
    def __init__(self, fault, nth):
        self.fault, self.nth, self.calls, self.struck = fault, nth, itertools.count(1), False

    def wrap(self, real, failure):
        def call(*arguments, **options):
            number = next(self.calls)
            if number != self.nth and not (self.fault == "full disk" and number > self.nth):
                return real(*arguments, **options)
            self.struck = True
            if self.fault == "lost reply":
                real(*arguments, **options)
            raise failure

        return call


FAULTS = ["failure", "lost reply", "full disk"]
# Neighbouring calls mostly write the next table, so each fault strikes only some of them.
STRIDE = 1 if os.environ.get("RETAIL_ETL_EVERY_CALL") else 11


@pytest.mark.thorough
@pytest.mark.parametrize("fault", FAULTS)
def test_failing_the_nth_storage_call_leaves_the_old_state_or_the_new(
    shop, scene, fault, monkeypatch
):
    second, old, new = scene
    outcomes = set()
    for nth in itertools.count(1 + FAULTS.index(fault) % STRIDE, STRIDE):
        trial, saboteur, result = shop.copy(nth), Saboteur(fault, nth), None
        with monkeypatch.context() as patch, suppress(retail_etl.StorageError):
            for module, name in WRITES + OTHERS * (fault == "failure"):
                failure = (
                    GenericError("failed")
                    if module is obstore
                    else OSError(errno.ENOSPC, "No space left")
                )
                patch.setattr(module, name, saboteur.wrap(getattr(module, name), failure))
            result = trial.load(second)
        if not saboteur.struck:
            break
        committed = record.newest(Store(trial.warehouse)).version == 2
        assert committed or result is None, (
            f"call {nth} failed, and a load that was not committed said it was"
        )
        outcomes.add(committed)
        assert_recovers(trial, second, old, new)
    assert outcomes == {False, True}


KILLER = """
import importlib, os, sys
import retail_etl

module, path, nth, file, warehouse = sys.argv[1:]
owner, _, name = path.rpartition(".")
target = importlib.import_module(module)
target = getattr(target, owner) if owner else target
real, calls = getattr(target, name), []

def dying(*arguments, **options):
    calls.append(1)
    if len(calls) == int(nth):
        os._exit(9)
    return real(*arguments, **options)

setattr(target, name, dying)
retail_etl.load(file, warehouse=warehouse, dashboard=False)
"""


@pytest.mark.parametrize(
    ("module", "function", "nth", "committed"),
    [
        ("retail_etl.storage.snapshot", "Stage.write", 4, False),
        ("retail_etl.execution.commit", "require_reconciled", 1, False),
        ("retail_etl.storage.transaction", "Transaction.commit", 1, False),
        ("retail_etl.storage.store", "Store.create", 1, False),
        ("retail_etl.storage.delta", "sync_logs", 1, True),
        ("retail_etl.storage.delta", "_commit", 5, True),
        ("retail_etl.storage.record", "mark_logs_synced", 1, True),
    ],
)
@pytest.mark.thorough
def test_a_process_killed_at_each_step_leaves_the_old_state_or_the_new(
    shop, scene, module, function, nth, committed
):
    second, old, new = scene
    killed = subprocess.run(
        [sys.executable, "-c", KILLER, module, function, str(nth), second, shop.warehouse]
    )
    assert killed.returncode == 9
    assert shop.tables() == (new if committed else old)
    assert_recovers(shop, second, old, new)


def test_a_file_damaged_before_the_commit_stops_the_load(shop, monkeypatch):
    shop.load(FIRST)
    before, put = shop.tables(), Store.put

    def damaging(store, key, data):
        put(store, key, data[:-20] + bytes(20) if key.startswith("curated/fact_orders/") else data)

    monkeypatch.setattr(Store, "put", damaging)
    with pytest.raises(retail_etl.WarehouseError, match="Nothing was published"):
        shop.load(export("9,2026-03-09,ann,mug,1,10.00,paid"))
    assert shop.tables() == shop.delta_tables() == before


@pytest.mark.parametrize(
    ("table", "bug", "found"),
    [
        ("fact_orders", lambda rows: rows.head(-1), "order lines worth"),
        (
            "fact_orders",
            lambda rows: rows.with_columns(rows["amount"] * 2, rows["revenue"] * 2),
            "order lines worth",
        ),
        (
            "fact_orders",
            lambda rows: rows.with_columns(rows["revenue"] * 2),
            "revenue that does not follow",
        ),
        (
            "fact_orders",
            lambda rows: rows.with_columns(rows["order_id"].str.slice(0, 0)),
            "repeats the key",
        ),
        ("dim_customers", lambda rows: rows.head(-1), "customer_id that is in no dimension"),
        ("dim_products", lambda rows: rows.vstack(rows), "dim_products repeats a key"),
        ("rejects", lambda rows: rows.clear(), "rejects worth"),
    ],
)
def test_wrong_rows_with_a_right_checksum_stop_the_load(
    shop, store, monkeypatch, table, bug, found
):
    from retail_etl.storage.snapshot import Stage

    write = Stage.write
    monkeypatch.setattr(
        Stage,
        "write",
        lambda stage, to, rows: write(stage, to, bug(rows) if to.name == table else rows),
    )
    with pytest.raises(retail_etl.WarehouseError, match=found):
        shop.load(FIRST)
    assert record.newest(store).version == 0


def test_a_damaged_delta_log_is_written_again_once_it_is_deleted(shop, store):
    shop.load(FIRST, SECOND)
    store.delete([*store.keys("curated/fact_orders/_delta_log"), "_commits/levelled"])
    assert shop.tables() == shop.delta_tables()


@pytest.mark.parametrize(
    "folder", ["curated/fact_orders", "curated/dim_customers", "curated/rejects", "raw"]
)
@pytest.mark.parametrize("damage", ["changed", "deleted"])
def test_verify_finds_a_file_damaged_after_the_commit(shop, store, folder, damage):
    shop.load(FIRST)
    assert not shop.failed_checks()
    named = {file.key for files in Snapshot.newest(store).record.tables.values() for file in files}
    key = next(key for key in store.keys(folder) if key in named or folder == "raw")
    if damage == "changed":
        store.put(key, store.get(key)[:30] + b"damage" + store.get(key)[36:])
    else:
        store.delete([key])
    assert key in " ".join(shop.failed_checks().values())
