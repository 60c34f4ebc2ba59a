"""Loading from a database: one snapshot, only what changed, and no secrets."""

import pytest

import retail_etl
from history.leaks import decoded

SCHEMA = """
create table customers (id integer primary key, name text, email text, password_hash text);
create table orders (id integer primary key, customer_id integer, ordered_at timestamp,
  status text, updated_at timestamp);
create table order_items (id integer primary key, order_id integer, product text,
  quantity integer, price numeric(8, 2));
create table sessions (id integer primary key, cookie text);
insert into customers values (1, 'Ann Stone', 'ann@example.com', 'hunter2hash');
insert into sessions values (1, 'chocolatechip');
insert into orders values
  (1, 1, '2026-01-05 10:00', 'paid', '2026-01-05 10:00'), (2, 1, '2026-02-05 10:00', 'paid', '2026-02-05 10:00'),
  (3, 1, '2026-02-06 10:00', 'paid', '2026-02-06 10:00'), (4, 1, '2026-03-05 10:00', 'paid', '2026-03-05 10:00');
insert into order_items values
  (1, 1, 'Mug', 2, 10.10), (2, 1, 'Pot, "XL"', 1, 30), (3, 2, 'Mug', 1, 9.80),
  (4, 3, 'Mug', 1, 10), (5, 4, 'Mug', 3, 10);
"""


@pytest.fixture
def source(database):
    database.script(SCHEMA)
    return database


def load(shop, source, **settings):
    return retail_etl.load(source.target, warehouse=shop.warehouse, dashboard=False, **settings)


def test_related_tables_are_read_and_archived_without_the_rest(shop, source):
    result = load(shop, source)
    assert shop.revenue() == 100
    assert "[sessions]" in result.not_read[0]
    stored = "".join(
        decoded(one.read_bytes()) for one in shop.warehouse.rglob("*") if one.is_file()
    )
    assert "Ann Stone" in stored
    assert "hunter2hash" not in stored
    assert "chocolatechip" not in stored
    source.script("delete from order_items")
    assert "the same rows as before" in shop.rebuild().message


def test_only_the_orders_that_changed_are_read_again_and_each_whole(shop, source):
    load(shop, source)
    source.script("""
        update orders set status = 'cancelled', updated_at = '2026-04-01 09:00' where id = 1;
        insert into orders values (5, 1, '2026-04-01 10:00', 'paid', '2026-04-01 10:00');
        insert into order_items values (6, 5, 'Mug', 1, 7);
    """)
    changed = load(shop, source)
    # The last order before them is within the overlap.
    assert (changed.rows.read, changed.question) == (4, None)
    assert float(shop.revenue()) == 56.8
    shop.undo(changed.run_id)
    assert (load(shop, source).rows.read, float(shop.revenue())) == (4, 56.8)
    assert (load(shop, source, all_rows=True).rows.read, float(shop.revenue())) == (6, 56.8)
    assert not shop.failed_checks()


def test_an_old_order_that_the_warehouse_lacks_is_read_again(shop, source):
    first = load(shop, source)
    source.script("""
        insert into orders values (5, 1, '2025-06-01 10:00', 'paid', '2025-06-01 10:00');
        insert into order_items values (6, 5, 'Mug', 1, 7);
    """)
    assert (load(shop, source).rows.read, shop.revenue()) == (2, 107)
    shop.undo(first.run_id)
    load(shop, source)
    assert shop.revenue() == 107


def test_a_query_gives_the_rows_and_can_change_nothing(shop, source):
    query = "select order_id, ordered_at, product, quantity, price from order_items "
    query += "join orders on orders.id = order_id where order_id > 2;"
    load(shop, source, query=query)
    assert shop.revenue() == 40
    for harmful in ("delete from orders", "select 1) as x; delete from orders; select (1"):
        with pytest.raises(retail_etl.RetailEtlError):
            load(shop, source, query=harmful)
    assert source.sql("select count(*) from orders") == [(4,)]


def test_named_tables_and_views_are_all_that_is_read(shop, source):
    source.script(
        "create view sold as select order_id, ordered_at, quantity, price, product "
        "from order_items join orders on orders.id = order_id"
    )
    result = load(shop, source, tables=["sold"])
    assert (shop.revenue(), len(result.files), result.not_read) == (100, 1, [])


def test_a_password_is_never_shown_or_stored(shop, postgres):
    postgres.script(
        "create table sales (day text, amount text); insert into sales values ('03/04/2026', '5')"
    )
    address = postgres.target.replace("shop@", "shop:sesame@")
    asked = shop.run("load", address)
    loaded = shop.run("load", address, "--date-order", "dmy")
    failed = shop.run("load", address.replace("shop:", "nobody:"))
    assert (asked.returncode, loaded.returncode, shop.revenue()) == (1, 0, 5)
    assert "--date-order dmy" in asked.stdout
    assert "password authentication failed" in failed.stderr
    stored = "".join(
        decoded(one.read_bytes()) for one in shop.warehouse.rglob("*") if one.is_file()
    )
    assert "sesame" not in stored
    assert all("sesame" not in done.stdout + done.stderr for done in (asked, loaded, failed))
