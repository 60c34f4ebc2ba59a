import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from queue import Queue

import pytest

import retail_etl
from retail_etl.api import watching
from retail_etl.api.watching import watch
from retail_etl.sources import drop_folder
from retail_etl.sources.drop_folder import DropFolder
from retail_etl.sources.unfinished import Ending
from support import COMMAND

HEADER = "order_id,order_date,amount\n"
AMBIGUOUS = HEADER + "7,03/04/2026,70.00\n"


def order_at_ten(amount):
    """Its time shows a later one to be the same order."""
    return f"{HEADER}1,2026-03-01 10:00,{amount}\n"


def orders(*amounts, first=1):
    return HEADER + "".join(
        f"{first + n},2026-08-01,{amount}\n" for n, amount in enumerate(amounts)
    )


@pytest.fixture
def inbox(shop):
    (folder := shop.folder / "inbox").mkdir()
    return folder


def once(shop, inbox, **options):
    """A new watcher each time, as after a restart."""
    watched = watch(
        inbox, warehouse=shop.warehouse, settle=0.01, once=True, dashboard=False, **options
    )
    return [(file.name, file.status) for file in watched.files]


@contextmanager
def running(shop, inbox):
    """Gives a function that waits for the next file to be handled."""
    told, stop = Queue(), threading.Event()
    options = {
        "warehouse": shop.warehouse,
        "settle": 0.05,
        "dashboard": False,
        "on_file": told.put,
        "stop": stop,
    }
    (thread := threading.Thread(target=watch, args=[inbox], kwargs=options)).start()
    try:
        yield lambda: told.get(timeout=60)
    finally:
        stop.set()
        thread.join()
    assert told.empty()


def statuses(shop):
    return shop.column("select status from runs order by version")


def test_a_file_is_not_taken_until_it_stands_still(inbox, monkeypatch):
    clock = [0]
    monkeypatch.setattr(drop_folder, "monotonic", lambda: clock[0])
    folder, path = DropFolder(inbox, settle=5), inbox / "a.csv"
    for size in range(1, 10):
        path.write_text("x" * size)
        os.utime(path, (0, 0))  # as `cp -p` leaves it
        assert folder.settled() == []
        clock[0] += 4
        assert folder.settled() == []
    clock[0] += 1
    assert folder.settled() == [path]
    folder.mark_done(path)
    assert folder.settled() == []


def test_only_exports_are_loaded(shop, inbox):
    for name in (
        "~$a.xlsx",
        ".~lock.a.csv#",
        ".a.csv.X1",
        "a.csv.part",
        "a.crdownload",
        "a.pdf",
        "Thumbs.db",
    ):
        (inbox / name).write_text(orders(1, first=100))
    (inbox / "notes.txt").write_text("Put the exports here.\n")
    (inbox / "empty.csv").touch()
    (inbox / "old.csv").mkdir()
    (inbox / "b.txt").write_text(orders(20, first=2))
    (inbox / "a.csv").write_text(orders(10))
    assert once(shop, inbox) == [("a.csv", "loaded"), ("b.txt", "loaded")]
    assert (shop.revenue(), statuses(shop)) == (30, ["loaded", "loaded"])


def test_it_goes_on_after_a_refusal_and_takes_an_overwritten_file(shop, inbox):
    with running(shop, inbox) as handled:
        (inbox / "a.csv").write_text(AMBIGUOUS)
        assert "--date-order" in handled().message
        (inbox / "b.csv").write_text(order_at_ten(10))
        assert handled().status == "loaded"
        before = (inbox / "b.csv").stat()
        (inbox / "b.csv").write_text(order_at_ten(15))
        os.utime(inbox / "b.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert handled().status == "loaded"
    assert (shop.revenue(), statuses(shop)) == (15, ["refused", "loaded", "loaded"])


def test_a_restart_adds_no_run_and_brings_nothing_back(shop, inbox):
    (inbox / "a.csv").write_text(orders(10))
    (inbox / "b.csv").write_text(AMBIGUOUS)
    (inbox / "c.csv").write_text(orders(20, first=2))
    once(shop, inbox)
    retail_etl.undo("last", warehouse=shop.warehouse, dashboard=False)
    shutil.copy(inbox / "a.csv", inbox / "d.csv")
    shutil.copy(inbox / "c.csv", inbox / "e.csv")
    told = once(shop, inbox)
    assert told == [
        ("b.csv", "refused"),
        ("c.csv", "skipped"),
        ("d.csv", "unchanged"),
        ("e.csv", "skipped"),
    ]
    assert (shop.revenue(), statuses(shop)) == (10, ["loaded", "refused", "loaded", "done"])


def test_a_refused_file_loads_in_its_first_place_once_a_flag_settles_it(shop, inbox):
    (inbox / "a.csv").write_text(AMBIGUOUS + "8,03/04/2026,5.00\n")
    (inbox / "b.csv").write_text(HEADER + "7,2026-04-03,75.00\n")
    once(shop, inbox)
    assert once(shop, inbox, date_order="dmy") == [("a.csv", "loaded")]
    assert shop.revenue() == 80
    assert once(shop, inbox, date_order="dmy") == []


def test_a_copy_that_stalled_unnoticed_is_replaced_by_the_whole_file(shop, inbox):
    whole = "amount,order_date,order_id\n10,2026-08-01,1041\n20,2026-08-01,1042\n"
    (inbox / "a.csv").write_text(whole[:-3])
    once(shop, inbox)
    assert shop.column("select order_id from fact_orders order by 1") == ["10", "1041"]
    (inbox / "a.csv").write_text(whole)
    once(shop, inbox)
    assert shop.column("select order_id from fact_orders order by 1") == ["1041", "1042"]
    assert not shop.failed_checks()
    assert shop.rebuild().files == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("missing", [2, 4, 5, 6, 7, 12])
def test_a_file_that_breaks_off_within_a_row_waits(shop, inbox, missing, encoding, monkeypatch):
    monkeypatch.setitem(drop_folder._PATIENCE, Ending.BROKEN_OFF, 10_000)
    (inbox / "a.csv").write_text(orders("10.00", "7.50", "24.99")[:-missing], encoding)
    assert once(shop, inbox) == [("a.csv", "waiting")]
    assert not shop.warehouse.exists()


def test_one_that_stays_so_is_taken_for_whole_at_last(shop, inbox):
    (inbox / "a.csv").write_text(orders("10.00", "7.50", "24").rstrip())
    with running(shop, inbox) as told:
        assert [told().status, told().status] == ["waiting", "loaded"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows other programs' files")
def test_a_file_that_is_open_for_writing_waits(shop, inbox):
    with running(shop, inbox) as told:
        with (inbox / "a.csv").open("w") as sender:
            print(orders(10), end="", file=sender, flush=True)
            assert told().status == "waiting"
            sender.write("2,2026-08-01,20\n")
        assert told().status == "loaded"
    assert (shop.revenue(), statuses(shop)) == (30, ["loaded"])


def test_a_question_waits_in_view_and_its_answer_loads_the_file_in_its_place(shop, inbox):
    (inbox / "a.csv").write_text(HEADER + "7,03/04/2026 10:00,70.00\n8,03/04/2026 11:00,5.00\n")
    once(shop, inbox, source="till")
    (inbox / "a.csv").write_text(HEADER + "7,2026-04-03 10:00,60.00\n")
    once(shop, inbox, source="till")
    [waiting] = shop.json("questions")
    assert (waiting["files"], waiting["is_refused"]) == (["a.csv"], True)
    assert f"retail-etl answer {waiting['run_id']} 1" in shop.run("questions").stdout

    assert shop.json("answer", waiting["run_id"], 1)["status"] == "loaded"
    assert shop.rows("select source, sum(revenue) from fact_orders group by 1") == [("till", 65)]
    assert retail_etl.questions(warehouse=shop.warehouse) == []
    with pytest.raises(retail_etl.UsageError, match="No question"):
        retail_etl.answer(waiting["run_id"], 2, warehouse=shop.warehouse)


def test_a_question_about_rows_waits_too_and_one_can_be_withdrawn(shop):
    refused, loaded = shop.load(AMBIGUOUS), shop.load(orders(10, 20, -5))
    waiting = partial(retail_etl.questions, warehouse=shop.warehouse)
    assert [one.run_id for one in waiting()] == [refused.run_id, loaded.run_id]
    shop.undo(refused.run_id)
    retail_etl.answer(loaded.run_id, 1, warehouse=shop.warehouse, dashboard=False)
    assert (waiting(), shop.revenue(), shop.failed_checks()) == ([], 25, {})


def test_an_answer_does_not_load_a_run_without_its_later_files(shop):
    shop.load(AMBIGUOUS, "id,date,amount\n9,2026-08-01,1\n")
    with pytest.raises(retail_etl.UsageError, match="again, with --date-order dmy"):
        retail_etl.answer("last", 1, warehouse=shop.warehouse)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_file_that_grows_by_whole_rows_is_not_undone(shop, inbox, end, encoding):
    (inbox / "a.csv").write_text(orders(10).rstrip() + end, encoding)
    once(shop, inbox)
    (inbox / "a.csv").write_text(orders(10, 20), encoding)
    once(shop, inbox)
    assert (shop.revenue(), statuses(shop)) == (30, ["loaded", "loaded"])


def test_a_file_that_changes_while_it_is_taken_leaves_no_trace(shop, inbox, monkeypatch):
    (path := inbox / "a.csv").write_text(orders(1))
    copy = shutil.copyfile

    def copy_then_change(source, target):
        copy(source, target)
        monkeypatch.undo()
        path.write_text(orders(10, 20))

    monkeypatch.setattr(shutil, "copyfile", copy_then_change)
    with running(shop, inbox) as handled:
        handled()
    assert (shop.revenue(), statuses(shop)) == (30, ["loaded"])


def test_files_wait_in_order_while_the_storage_is_down(shop, inbox):
    shop.warehouse.mkdir()
    (obstacle := shop.warehouse / "raw").touch()
    (inbox / "a.csv").write_text(order_at_ten(10))
    (inbox / "b.csv").write_text(order_at_ten(15))
    with running(shop, inbox) as handled:
        failure = handled()
        assert (failure.name, failure.status) == ("a.csv", "failed")
        obstacle.unlink()
        assert [handled().name, handled().name] == ["a.csv", "b.csv"]
    assert (shop.revenue(), statuses(shop)) == (15, ["loaded", "loaded"])


def test_a_folder_that_goes_away_is_waited_for(shop, inbox):
    with running(shop, inbox) as handled:
        (inbox / "a.csv").write_text(orders(10))
        handled()
        away = inbox.rename(shop.folder / "away")
        assert "Cannot read the folder" in handled().message
        (away / "b.csv").write_text(orders(20, first=2))
        away.rename(inbox)
        assert handled().name == "b.csv"


def test_a_file_that_breaks_the_load_does_not_stop_the_others(shop, inbox, monkeypatch):
    def load(file, **options):
        if file.name == "a.csv":
            raise KeyError("Ines Costa")
        return retail_etl.load(file, **options)

    monkeypatch.setattr(watching, "load", load)
    (inbox / "a.csv").write_text(orders(10))
    (inbox / "b.csv").write_text(orders(20, first=2))
    failed, loaded = watch(
        inbox, warehouse=shop.warehouse, settle=0.01, once=True, dashboard=False
    ).files
    assert (failed.status, loaded.status) == ("failed", "loaded")
    assert "Ines" not in failed.message


@pytest.mark.parametrize("place", ["warehouse", "."])
def test_a_warehouse_inside_the_folder_is_not_loaded_into_itself(shop, inbox, place):
    shop.warehouse = inbox / place
    (inbox / "a.csv").write_text(orders(10))
    (inbox / "b.csv").write_text(AMBIGUOUS)
    for _ in range(2):
        watch(inbox, warehouse=shop.warehouse, settle=0.01, once=True)
    assert statuses(shop) == ["loaded", "refused"]


def test_the_command_takes_flags_and_exits_by_what_happened(shop, inbox):
    (inbox / "a.csv").write_text(AMBIGUOUS)
    refused = shop.run("watch", inbox, "--once", "--settle", "0.01")
    assert refused.returncode == 1
    assert "Refused a.csv" in refused.stdout
    loaded = shop.json("watch", inbox, "--once", "--settle", "0.01", "--date-order", "mdy")
    assert [file["status"] for file in loaded["files"]] == ["loaded"]
    assert shop.run("watch", inbox / "absent").returncode == 2


def test_a_fault_in_the_contract_shows_at_the_start(shop, inbox):
    contract = retail_etl.Contract(rules=[retail_etl.Rule(name="odd", check="no_such_field > 1")])
    with pytest.raises(retail_etl.UsageError, match="odd"):
        watch(inbox, warehouse=shop.warehouse, contract=contract, once=True)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_the_command_stops_cleanly(shop, inbox):
    command = [
        *COMMAND,
        "watch",
        inbox,
        "--warehouse",
        shop.warehouse,
        "--settle",
        "0.05",
        "--json",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        (inbox / "a.csv").write_text(orders("10.50"))
        next(line for line in process.stderr if "a.csv" in line)
        process.terminate()
        printed, _ = process.communicate(timeout=60)
    assert (process.returncode, json.loads(printed)["files"][0]["status"]) == (0, "loaded")
    assert shop.revenue() == Decimal("10.50")
