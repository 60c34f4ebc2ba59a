"""Behind PgBouncer in transaction mode, whatever a session keeps goes to the next client."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import psycopg
import pytest

import retail_etl
from publishing.databases import FEBRUARY, JANUARY, Postgres, many_orders
from support import require

_PORT = 6432  # only names the socket
_SESSION = """
    select name, setting from pg_settings where source = 'session' and name <> 'TimeZone'
    union all select relname, 'temporary' from pg_class where relnamespace = pg_my_temp_schema()
    union all select locktype, mode from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()
    union all select name, statement from pg_prepared_statements
"""


class Pooled(Postgres):
    def connect(self):
        return psycopg.connect(self.target, autocommit=True, prepare_threshold=None)

    def session(self):
        return [row for row in self.sql(_SESSION) if row[0] != "application_name"]


@pytest.fixture(scope="module")
def pgbouncer(socket_folder):
    """With one connection to each database, so that every client gets the same."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    program = require(shutil.which("pgbouncer", path=path), "PgBouncer")
    folder = Path(socket_folder)
    (folder / "users").write_text('"shop" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder} port=5432\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = {_PORT}\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n"
    )
    command = [program, "--quiet", "pgbouncer.ini"]
    with subprocess.Popen(command, cwd=folder, user=folder.stat().st_uid) as process:
        try:
            while not (folder / f".s.PGSQL.{_PORT}").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield
        finally:
            process.kill()
            (folder / f".s.PGSQL.{_PORT}").unlink(missing_ok=True)


@pytest.fixture
def pooled(shop, postgres, pgbouncer):
    server, _, name = postgres.target.rpartition("/")
    return Pooled(shop, f"{server}:{_PORT}/{name}")


def test_any_number_of_publishes_go_through(shop, pooled):
    for export in (JANUARY, FEBRUARY, many_orders(10, 3)):
        shop.load(export)
        pooled.publish()
    pooled.assert_level()
    assert pooled.session() == []


def test_other_clients_find_the_session_as_it_was(shop, pooled):
    pooled.sql("create table mine as select 1")
    retail = Postgres(shop, f"{pooled.target}?schema=retail")
    shop.load(JANUARY)
    retail.publish()
    assert pooled.sql("select * from mine") == [(1,)]

    retail_etl.forget("C2", warehouse=shop.warehouse)
    retail.publish()  # which goes on after its transaction
    assert pooled.sql("select wiped > 0 from retail.retail_etl_published") == [(True,)]
    assert pooled.session() == []


def test_temporary_tables_that_others_left_are_not_taken_for_ours(shop, pooled, postgres):
    shop.load(JANUARY)
    pooled.publish()
    pooled.sql("create temporary table fact_orders (mine text)")
    pooled.sql("create temporary table retail_etl_new_runs (as_an_older_release_left_it text)")
    shop.load(FEBRUARY)
    pooled.publish()
    postgres.assert_level()


def test_a_database_is_read_through_it_too(shop, pooled):
    pooled.sql(
        "create schema till; create table till.orders as select 1 as order_id, "
        "date '2026-03-04' as order_date, 'mug' as product, 2 as quantity, 9.50 as unit_price"
    )
    retail_etl.load(f"{pooled.target}?schema=till", warehouse=shop.warehouse, dashboard=False)
    assert shop.revenue() == 19
    assert pooled.session() == []
