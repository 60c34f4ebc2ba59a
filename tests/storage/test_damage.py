"""Damage to any one file is found, gives no wrong number, and is repaired."""

import os
import random
import re
import shutil

import pytest

import retail_etl
from retail_etl.api.reporting import dashboard_page
from retail_etl.commands import keeping
from retail_etl.commands.batch import Batch
from retail_etl.storage.snapshot import Snapshot
from support import export

FIRST = export("1,2026-03-01,ann,mug,1,10.00,paid", "2,never,bob,pan,1,20.00,paid")
SECOND = export("1,2026-03-01,ann,mug,3,11.00,paid", "4,2026-03-04,cy,cup,x,5,paid")
EVERY_FILE = bool(os.environ.get("RETAIL_ETL_EVERY_FILE"))


def flip(path, dice):
    data = bytearray(path.read_bytes())
    data[dice.randrange(len(data))] ^= 1 << dice.randrange(8)
    path.write_bytes(data)


HARMS = {
    "deleted": lambda path, dice: path.unlink(),
    "truncated": lambda path, dice: os.truncate(path, path.stat().st_size // 2),
    "flipped": flip,
}


def answers(shop, first_run):
    """What each command says. One that fails with the product's own error is left out."""
    at = {"warehouse": shop.warehouse}
    asked = {
        "sql": lambda: shop.rows("select * from sales order by order_id"),
        "as of": lambda: shop.rows("select sum(revenue) from fact_orders", as_of=first_run),
        "runs": lambda: retail_etl.runs(**at).rows(),
        "rejects": lambda: retail_etl.rejects(**at),
        "trace": lambda: retail_etl.trace("1", **at),
        "statement": lambda: retail_etl.statement(**at).totals,
        "changes": lambda: retail_etl.changes(first_run, **at).orders,
        "page": lambda: retail_etl.dashboard(**at, output=shop.folder / "page.html").views,
    }
    said = {}
    for name, ask in asked.items():
        try:
            said[name] = ask()
        except retail_etl.RetailEtlError as error:
            assert re.search("retail-etl|backup|restore", str(error)), error  # noqa: PT017
    return said


def kind_of(key):
    return re.sub(r"^(curated|internal)/(?!fact_orders/|runs/|spares/)\w+|[0-9a-f-]{6,}", "", key)


@pytest.mark.thorough
@pytest.mark.parametrize("harm", HARMS)
def test_damage_to_any_file_is_found_gives_no_wrong_number_and_is_repaired(shop, store, harm):
    """Each harm strikes another third of the kinds of file, unless RETAIL_ETL_EVERY_FILE is set."""
    originals, dice = [shop.file(FIRST), shop.file(SECOND)], random.Random(harm)
    first_run = shop.load(originals[0]).run_id
    shop.load(originals[1])
    shop.dismiss(reason="invalid_date")
    shop.load(refused := shop.file("who,what\nann,rang\n"))
    retail_etl.dashboard(warehouse=shop.warehouse)
    truth, tables, newest = answers(shop, first_run), shop.tables(), "_commits/000000000004.json"
    keys = sorted(store.keys(""), key=lambda key: (kind_of(key), key))
    if not EVERY_FILE:
        keys = list({kind_of(key): key for key in keys if key != newest}.values())
        keys = keys[list(HARMS).index(harm) :: len(HARMS)]

    for key in keys:
        trial = shop.beside("trial")
        shutil.rmtree(trial.warehouse, ignore_errors=True)
        HARMS[harm](shutil.copytree(shop.warehouse, shop.folder / "warehouse-trial") / key, dice)
        if key == newest:  # only a backup has it
            with pytest.raises(retail_etl.WarehouseError, match="estore"):
                trial.failed_checks()
            continue
        failed, said = trial.failed_checks(), answers(trial, first_run)
        assert said == {name: truth[name] for name in said}, key
        # These only repeat the tables. Without them, or with a remark in a log changed, nothing is wrong.
        is_a_copy = harm == "deleted" and re.match("dashboard|quarantine/rejected", key)
        if not failed and (is_a_copy or re.search("_delta_log|levelled", key)):
            assert trial.delta_tables() == tables, key
            continue
        assert failed, key
        trial.rebuild(*originals, refused)
        assert (trial.failed_checks(), trial.tables()) == ({}, tables), key


def test_a_damaged_page_is_not_served(shop, store):
    shop.load(FIRST, dashboard=True)
    store.put("dashboard/index.html", store.get("dashboard/index.html").replace(b"<body", b"<bodx"))
    assert "<bodx" not in dashboard_page(shop.warehouse)


@pytest.mark.parametrize(
    "reader",
    [
        lambda shop: not shop.failed_checks(),
        lambda shop: shop.revenue() == 33,
        lambda shop: retail_etl.dashboard(warehouse=shop.warehouse).views,
        lambda shop: retail_etl.publish(shop.folder / "shop.sqlite", warehouse=shop.warehouse),
    ],
    ids=["verify", "sql", "dashboard", "publish"],
)
def test_a_reader_goes_on_from_the_newer_state_if_its_files_are_swept_away(
    shop, reader, monkeypatch
):
    shop.load(FIRST)
    files, second = Snapshot.files, shop.file(SECOND)

    def overtaken(state, table):
        monkeypatch.setattr(Snapshot, "files", files)
        shop.load(second)
        retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=0)
        return files(state, table)

    monkeypatch.setattr(Snapshot, "files", overtaken)
    assert reader(shop)


def test_a_file_that_grows_while_it_is_read_is_refused_and_archived_as_it_was(shop, monkeypatch):
    file, take = shop.file(FIRST), Batch._take_sheets

    def growing(*arguments):
        file.write_text(FIRST + "9,2026-03-01,ann,mug,1,1.00,paid\n")
        take(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Batch, "_take_sheets", growing)
        assert "changed while it was being read" in shop.load(file).message
    assert not shop.failed_checks()
    shop.load(file)
    assert shop.revenue() == 11


def test_the_bytes_that_were_read_are_the_ones_that_are_archived(shop, store, monkeypatch):
    old = export("1,2026-03-01,ann,mug,1,10,paid")
    file, keep = shop.file(old), keeping.keep_whole

    def overwritten_first(*arguments):
        times = file.stat()
        file.write_text(old.replace(",10,", ",99,"))
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        return keep(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(keeping, "keep_whole", overwritten_first)
        shop.load(file)
    assert (shop.revenue(), store.get(store.keys("raw")[0])) == (10, old.encode())
    assert (shop.load(file).status, shop.failed_checks()) == ("loaded", {})
