"""Runs side by side: none is lost, none counts twice, and a reader sees only whole states."""

import json
import subprocess

import pytest

import retail_etl
from retail_etl.storage.transaction import Transaction
from support import COMMAND, export

WHOLE = """select
    (select count(*) from fact_orders) as facts,
    (select sum(rows_accepted) from files where in_force) as accepted,
    (select count(*) from rejects) as rejects,
    (select count(*) from dim_customers) as customers"""


def batch(number):
    good = (
        f"{number}-{line},2026-03-0{number + 1},c{number},mug,1,{number + 1}.00,paid"
        for line in range(10)
    )
    return export(*good, f"{number}-bad,never,c{number},mug,1,1.00,paid")


def test_eight_processes_load_different_and_identical_files_at_once(shop):
    shop.load(batch(0))
    files = [shop.file(batch(number)) for number in (1, 2, 3, 4, 5, 5, 5, 1)]
    options = ["--warehouse", shop.warehouse, "--no-dashboard", "--json"]
    loads = [
        subprocess.Popen([*COMMAND, "load", file, *options], stdout=subprocess.PIPE)
        for file in files
    ]
    while any(load.poll() is None for load in loads):
        [(facts, accepted, rejects, customers)] = shop.rows(WHOLE)
        assert facts == accepted == 10 * rejects == 10 * customers
    statuses = sorted(json.loads(load.communicate()[0])["status"] for load in loads)
    assert statuses == ["loaded"] * 5 + ["unchanged"] * 3
    assert shop.revenue() == 210
    assert shop.column("select count(*) from runs") == [9]
    assert shop.delta_tables() == shop.tables()
    assert not shop.failed_checks()


@pytest.mark.parametrize("step", ["absorb_small_files", "commit"])
def test_compact_never_harms_a_running_load(shop, monkeypatch, step):
    shop.load(batch(0))
    real = getattr(Transaction, step)

    def overtaken(transaction):
        monkeypatch.setattr(Transaction, step, real)
        deleted = retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=0).message
        assert "Deleted 0" not in deleted
        return real(transaction)

    monkeypatch.setattr(Transaction, step, overtaken)
    assert shop.load(batch(1)).status == "loaded"
    assert shop.revenue() == 30
    assert not shop.failed_checks()
