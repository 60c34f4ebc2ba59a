from contextlib import closing

import pytest

import retail_etl
from publishing.databases import HEADER, JANUARY, many_orders
from retail_etl import StorageError
from retail_etl.targets.sqlite import Sqlite


def traces(sqlite):
    return [
        path.name
        for path in sqlite.target.parent.glob("shop.sqlite*")
        if b"Zebedee" in path.read_bytes()
    ]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_forgotten_details_leave_the_bytes_of_the_file(shop, sqlite, journal):
    shop.load(JANUARY, many_orders(10, 600, customers=600))
    with closing(sqlite.connect()) as reader:
        reader.execute(f"pragma journal_mode = {journal}")
        sqlite.publish()
        # Another program's dropped copy lingers in free pages.
        reader.executescript(
            "pragma secure_delete = off; create table t as select * from dim_customers; drop table t"
        )
        assert traces(sqlite)
        retail_etl.forget("C2", warehouse=shop.warehouse)
        sqlite.publish()
        assert traces(sqlite) == []


def test_a_wipe_that_was_cut_short_is_made_up_for_once(shop, sqlite, monkeypatch):
    shop.load(JANUARY)
    sqlite.publish()
    retail_etl.forget("C2", warehouse=shop.warehouse)
    wipes = []

    def wipe(self, tables):
        wipes.append(tables)
        if len(wipes) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Sqlite, "wipe", wipe)
    with pytest.raises(KeyboardInterrupt):
        sqlite.publish()
    sqlite.publish()
    sqlite.publish()
    assert len(wipes) == 2


def test_money_compares_as_a_number_and_reads_as_it_was_written(shop, sqlite):
    prices = [f"{cents / 100:.2f}" for cents in range(1, 200_000, 97)]
    shop.load(
        HEADER
        + "".join(f"{n},2026-01-05,C1,Ann Lee,P,1,{price}\n" for n, price in enumerate(prices))
    )
    sqlite.publish()
    found = sqlite.sql("select revenue from fact_orders where revenue > 0 order by revenue")
    assert [revenue for (revenue,) in found] == list(map(float, prices))
    assert sqlite.sql("select distinct strftime('%m', order_date) from fact_orders") == [("01",)]
    assert sqlite.sql("select datetime(started_at) is not null from runs") == [(1,)]


def test_totals_past_64_bits_still_reconcile(shop, sqlite):
    for order in range(11):
        shop.load(HEADER + f"{order},2026-01-05,C1,Ann Lee,P,1,900000000000.5\n")
    assert sqlite.publish().tables["fact_orders"].rows == 11


def test_a_file_that_is_no_database_is_left_as_it_is(shop, sqlite):
    shop.load(JANUARY)
    sqlite.target.write_text(JANUARY)
    with pytest.raises(StorageError, match="not a database"):
        sqlite.publish()
    assert sqlite.target.read_text() == JANUARY
