"""What holds for PostgreSQL and SQLite alike."""

import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import retail_etl
from publishing.databases import FEBRUARY, HEADER, JANUARY, Postgres, many_orders
from retail_etl import Contract, RefusedError, StorageError
from retail_etl.api.publishing import ddl
from retail_etl.storage.snapshot import Snapshot
from retail_etl.targets import postgres, sqlite
from support import Shop, seeds

KILLED_AFTER_THE_FACTS = """
import os, signal, sys
from retail_etl.api.publishing import publish
from retail_etl.targets import database, sqlite

sqlite._CACHE_KIB = 1  # so that unfinished work reaches the file
database._Copy.reconcile = lambda copy: os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
publish(sys.argv[1], warehouse=sys.argv[2])
"""


def moved(result):
    return {
        name: (t.written, t.removed) for name, t in result.tables.items() if t.written or t.removed
    }


def test_the_star_the_ledger_and_the_rejects_arrive(shop, database):
    run = shop.load(JANUARY)
    result = database.publish()
    assert (result.status, result.run_id, result.tables["fact_orders"].rows) == (
        "published",
        run.run_id,
        3,
    )
    database.assert_level()
    [(order_id, raw, reasons, when)] = database.sql(
        "select order_id, raw, reasons, rejected_at from rejects"
    )
    assert (order_id, reasons) == ("3", "invalid_quantity")
    assert '"many"' in raw
    assert when


def test_publishing_twice_changes_nothing(shop, database):
    shop.load(JANUARY)
    database.publish()
    before = database.footprint()
    assert database.publish().status == "unchanged"
    assert database.footprint() == before


def test_only_the_change_is_sent(shop, database):
    shop.load(many_orders(1, 150))
    database.publish()
    shop.load(
        HEADER + "7,2026-01-05,K7,Person 7,MUG,2,9.50\n900,2026-01-05,K7,Person 7,MUG,1,9.50\n"
    )
    assert moved(database.publish()) == {
        "fact_orders": (2, 0),
        "fact_orders_history": (1, 0),
        "files": (1, 0),
        "runs": (1, 0),
    }
    database.assert_level()


def test_it_follows_a_correction_and_its_undoing(shop, database):
    shop.load(JANUARY)
    database.publish()
    february = shop.load(FEBRUARY)
    database.publish()
    assert database.revenue() == Decimal("80.25")
    retail_etl.undo(february.run_id, warehouse=shop.warehouse, dashboard=False)
    assert moved(database.publish())["dim_customers"] == (0, 1)
    assert database.revenue() == Decimal("58.50")
    database.assert_level()


def test_it_follows_forget(shop, database):
    shop.load(JANUARY)
    database.publish()
    assert "Zebedee" in str(database.contents())
    assert "publish" in retail_etl.forget("C2", warehouse=shop.warehouse).next_steps[-1]
    assert "fact_orders" not in moved(database.publish())
    assert "Zebedee" not in str(database.contents())
    database.assert_level()


@pytest.mark.parametrize("seed", seeds(2))  # no rows wait, and some do
@pytest.mark.thorough
def test_any_history_ends_level(shop, database, seed, monkeypatch):
    monkeypatch.setattr("retail_etl.targets.changes._ROWS_WAITING", 10 * seed)
    chance, loads = random.Random(seed), []
    for _ in range(9):
        step = chance.choice(["load"] * 4 + ["undo", "compact", "dismiss"]) if loads else "load"
        if step == "load":
            rows = (
                f"{order},2026-01-{order + 12},C{order % 4},Name {chance.randrange(3)},P{product},"
                f"{chance.choice([1, 2, 3, 3, 'x'])},{chance.randrange(1, 9)}\n"
                for order in chance.sample(range(1, 12), 4)
                for product in range(chance.randint(1, 3))
            )
            result = shop.load(HEADER + "".join(rows), corrections="replace")
            loads += [result.run_id] * (result.status == "loaded")
        elif step == "undo":
            retail_etl.undo(
                loads.pop(chance.randrange(len(loads))), warehouse=shop.warehouse, dashboard=False
            )
        elif step == "compact":
            retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=0)
        elif shop.column("select reject_id from rejects where state = 'open'"):
            retail_etl.dismiss(warehouse=shop.warehouse, dashboard=False)
        if chance.random() < 0.5:
            database.publish()
    database.publish()
    database.assert_level()


def test_sums_match_to_the_last_decimal(shop, database):
    prices = ["799999999999.999999", "0.000001", "123456789012.345678", *["0.1"] * 10]
    shop.load(
        HEADER
        + "".join(f"{n},2026-01-05,C1,Ann Lee,P{n},1,{price}\n" for n, price in enumerate(prices))
    )
    database.publish()
    assert database.revenue() == sum(map(Decimal, prices)) == shop.revenue()


def test_a_refund_given_twice_passes_the_checks(shop, database):
    shop.load("order_id,order_date,product,quantity,price,status\n1,2026-01-05,Mug,1,5,refunded\n")
    shop.load("order_id,order_date,product,quantity,price,status\n1,2026-01-09,Mug,-1,5,return\n")
    assert shop.column("select revenue from fact_orders order by order_date") == [5, -5]
    database.publish()
    database.assert_level()


@pytest.mark.parametrize(
    "statement",
    [
        "update fact_orders set customer_id = 'nobody' where order_id = '2'",
        "update fact_orders set product_id = 'nothing' where order_id = '2'",
        "update fact_orders set location_id = 'nowhere' where order_id = '2'",
        "update fact_orders set order_date = '1999-01-01' where order_id = '2'",
        "delete from dim_customers",
        "insert into fact_orders select * from fact_orders",
        "update fact_orders set amount = null",
        "update runs set rows_read = rows_read + 1",
        "update rejects set state = 'lost'",
    ],
)
def test_the_database_refuses_an_orphan_and_other_nonsense(shop, database, statement):
    shop.load(JANUARY)
    database.publish()
    with pytest.raises(database.refusal):
        database.sql(statement)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_kill_in_the_middle_leaves_the_old_state(shop, database, is_first):
    shop.load(JANUARY)
    if not is_first:
        database.publish()
    before = database.contents()
    shop.load(FEBRUARY, many_orders(10, 2000))
    command = [sys.executable, "-c", KILLED_AFTER_THE_FACTS, database.target, shop.warehouse]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode
    assert not killed.stderr
    assert database.contents() == before
    database.publish()
    database.assert_level()


@pytest.mark.thorough
def test_a_warehouse_that_fails_at_any_read_leaves_the_old_state(shop, database, monkeypatch):
    shop.load(JANUARY)
    database.publish()
    shop.load(FEBRUARY)
    before, real, failures = database.contents(), Snapshot.open, 0

    def failing(*arguments):
        if next(reads) == failures:
            raise StorageError("The disk is gone.")
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Snapshot, "open", failing)
        while True:
            reads = iter(range(1000))
            try:
                database.publish()
                break
            except StorageError:
                failures += 1
                assert database.contents() == before
    assert failures > 10
    database.assert_level()


def test_rows_lost_on_the_way_stop_the_commit(shop, database, monkeypatch):
    shop.load(JANUARY)
    for kind in (postgres.Postgres, sqlite.Sqlite):

        def lossy(self, table, rows, real=kind.copy):
            real(self, table, rows[1:] if table == "fact_orders" else rows)

        monkeypatch.setattr(kind, "copy", lossy)
    with pytest.raises(RefusedError, match=r"fact_orders does not add up \(rows: 2, against 3"):
        database.publish()
    assert database.tables() == []


def test_an_edited_target_is_noticed_and_replace_mends_it(shop, database):
    shop.load(JANUARY)
    database.publish()
    database.sql(
        f"update rejects set amount{'_micros' * str(database.target).endswith('.sqlite')} = 1"
    )
    with pytest.raises(RefusedError, match=r"rejects does not add up \(amount.*--replace"):
        database.publish()
    assert moved(database.publish(replace=True)) == {"rejects": (1, 0)}
    database.assert_level()


def test_a_dropped_table_comes_back(shop, database):
    shop.load(JANUARY)
    database.publish()
    with_its_views = " cascade" * isinstance(database, Postgres)
    database.sql(f"drop table fact_orders{with_its_views}")
    assert moved(database.publish()) == {"fact_orders": (3, 0)}
    database.sql(f"drop table retail_etl_unit_costs{with_its_views}")
    database.publish()
    assert database.sql("select count(*) from sales") == [(3,)]


def test_publishes_at_once_take_turns(shop, database):
    for export in (JANUARY, FEBRUARY):
        shop.load(export)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda _: database.publish().status, range(4)))
        assert sorted(results) == ["published", *["unchanged"] * 3]
    database.assert_level()


@pytest.mark.parametrize("theirs", ["table Rejects (note text)", "view runs as select 1 as one"])
def test_a_users_own_table_of_our_name_is_not_touched(shop, database, theirs):
    shop.load(JANUARY)
    database.sql(f"create {theirs}")
    before = database.contents()
    for replace in (False, True):
        with pytest.raises(
            RefusedError, match=f"{theirs.split()[1].lower()}, which retail-etl did not create"
        ):
            database.publish(replace=replace)
    assert database.contents() == before


def test_a_table_that_took_the_place_of_ours_is_not_touched(shop, database):
    shop.load(JANUARY)
    database.publish()
    database.script(
        "create table kept as select * from rejects; drop table rejects; alter table kept rename to rejects"
    )
    with pytest.raises(RefusedError, match="rejects, which retail-etl did not create"):
        database.publish()


def test_a_users_other_tables_and_views_go_on_working(shop, database):
    shop.load(JANUARY)
    database.publish()
    database.script(
        "create table notes (note text); insert into notes values ('mine');"
        "create view lines as select count(*) as n from fact_orders"
    )
    shop.load(FEBRUARY)
    retail_etl.forget("C2", warehouse=shop.warehouse)
    database.publish(replace=True)
    assert database.sql("select * from notes, lines") == [("mine", 4)]


def test_another_warehouse_needs_replace(shop, database, tmp_path):
    other = Shop(tmp_path, tmp_path / "other")
    other.load(JANUARY, contract=Contract(extra={"who": "customer_name"}))
    database.publish(warehouse=other.warehouse)
    shop.load(FEBRUARY)
    with pytest.raises(RefusedError, match=r"another warehouse.*--replace"):
        database.publish()
    database.publish(replace=True)
    database.assert_level()
    assert "Zebedee" not in str(database.contents())
    assert "Ann Lee" not in str(database.contents()["fact_orders"])


def test_a_restored_backup_does_not_turn_the_target_back(shop, database, tmp_path):
    shop.load(JANUARY)
    backup = shutil.copytree(shop.warehouse, tmp_path / "backup")
    shop.load(FEBRUARY)
    database.publish()
    with pytest.raises(RefusedError, match="backup"):
        database.publish(warehouse=backup)
    database.assert_level()


def test_a_column_that_a_contract_adds_later_is_added(shop, database):
    shop.load(JANUARY)
    database.publish()
    shop.load(
        HEADER.strip() + ",Team\n9,2026-01-05,C1,Ann Lee,MUG,1,2,Red\n",
        contract=Contract(extra={"group": "Team"}),
    )
    database.publish()
    assert database.sql('select order_id, "group" from fact_orders where "group" is not null') == [
        ("9", "Red")
    ]
    database.assert_level()


def test_odd_text_stays_text(shop, database):
    texts = [
        "\\.",
        "\\N",
        'a "b", c',
        "two\r\n\\.\nlines",
        "'); drop table runs; --",
        "%s ? {0}",
        "0042",
        "1e3",
        "😀",
    ]
    cells = ['"' + text.replace('"', '""') + '"' for text in texts]
    shop.load(JANUARY)
    odd = shop.load(
        HEADER + "".join(f"{cell},2026-01-05,{cell},{cell},{cell},1,2\n" for cell in cells)
    )
    assert odd.rows.accepted == len(texts)
    database.publish()
    database.assert_level()
    retail_etl.undo(odd.run_id, warehouse=shop.warehouse, dashboard=False)
    database.publish()
    database.assert_level()


def test_the_printed_ddl_makes_tables_that_publish_fills(shop, database):
    database.script(ddl(database.target, warehouse=shop.warehouse))
    shop.load(JANUARY)
    database.publish()
    database.assert_level()
    with pytest.raises(database.refusal):
        database.sql("delete from dim_products")
