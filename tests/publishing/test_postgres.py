import json
import random
import sys
from urllib.parse import quote

import polars as pl
import pytest

import retail_etl
from publishing.databases import FEBRUARY, HEADER, JANUARY
from retail_etl import RefusedError, StorageError, UsageError, targets
from retail_etl.api.publishing import publish

SECRET = "hunter2"


def test_a_schema_keeps_the_tables_apart(shop, postgres):
    shop.load(JANUARY)
    postgres.sql("create table runs (mine text)")
    for export in (JANUARY, FEBRUARY):
        shop.load(export)
        publish(
            postgres.target + "?schema=My%20Shop%25&application_name=test", warehouse=shop.warehouse
        )
    assert postgres.sql('select count(*) from "My Shop%".fact_orders') == [(4,)]
    assert postgres.contents() == {"runs": []}


def test_cells_that_postgresql_cannot_hold_do_not_block_the_rest(shop, postgres):
    long = random.Random(0).randbytes(4000).hex()
    shop.load(JANUARY)
    rows = [
        f"{long}a,2026-01-05,{long},Di Long,{long},1,2",
        f"{long}b,2026-01-05,N\0L,Nu\0ll Byte,MUG,1,2",
    ]
    frame = pl.DataFrame([row.split(",") for row in rows], HEADER.strip().split(","), orient="row")
    odd = shop.load(frame)
    postgres.publish()
    assert postgres.revenue() == shop.revenue()
    assert postgres.sql(
        "select customer_id from dim_customers where customer_name = 'Nu␀ll Byte'"
    ) == [("N␀L",)]
    retail_etl.undo(odd.run_id, warehouse=shop.warehouse, dashboard=False)
    assert postgres.publish().tables["fact_orders"].removed == 2


def test_a_refusal_by_the_database_quotes_no_row(shop, postgres):
    shop.load(JANUARY)
    postgres.publish()
    postgres.sql("alter table dim_customers add constraint mine check (customer_id <> 'C3')")
    shop.load(FEBRUARY)
    with pytest.raises(StorageError, match='violates check constraint "mine"') as refusal:
        postgres.publish()
    assert "Cy Ode" not in str(refusal.value)


def test_the_planners_statistics_forget_too(shop, postgres):
    shop.load(JANUARY)
    postgres.publish()
    postgres.sql("analyze")
    statistics = "select histogram_bounds::text, most_common_vals::text from pg_stats where schemaname = 'public'"
    assert "Zebedee" in str(postgres.sql(statistics))
    retail_etl.forget("C2", warehouse=shop.warehouse)
    postgres.publish()
    assert "Zebedee" not in str(postgres.sql(statistics))


def test_a_password_is_used_and_neither_shown_nor_stored(shop, postgres):
    role = postgres.target.rpartition("/")[2]
    postgres.sql(
        f"create role {role} login password '{SECRET}@/'; grant create on schema public to {role}"
    )
    right, wrong = (
        postgres.target.replace("//shop@", f"//{role}:{SECRET}{end}@") for end in ("%40%2F", "x")
    )
    contract = shop.file(f"publish = {json.dumps([wrong, right])}", "shop.toml")
    load = shop.run("load", shop.file(JANUARY), "--contract", contract, "--no-dashboard")
    refused = shop.run("publish", wrong, "--json")
    assert (load.returncode, refused.returncode) == (0, 1)
    assert f"Published to postgresql://{role}@" in load.stdout
    assert "password authentication failed" in refused.stderr
    postgres.assert_level()
    assert SECRET not in load.stdout + load.stderr + refused.stdout + refused.stderr + str(
        postgres.contents()
    )
    assert not [
        path
        for path in shop.warehouse.rglob("*.*")
        if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:a@{secret}@/shop?host={host}",
        "postgresql://me:a/{secret}@/shop?host={host}",
        "postgresql://me:{secret}?a@/shop?host={host}",
        "postgresql://me:{secret}%zz@/shop?host={host}",
        "postgresql://me:{secret}%ff@/shop?host={host}",
        "postgresql://me:{secret}/shop?host={host}",
        "postgresql://?host={host}&password=a@{secret}",
        "postgresql:///shop?host={host}&password=a&{secret}",
        "postgresql+psycopg://me:{secret}@{host}/shop",
        "postgresql:/me:{secret}@{host}/shop.db",
        "me:{secret}@{host}/shop.db",
        "host={host} password={secret}",
    ],
)
def test_a_mistyped_address_is_refused_without_quoting_it(shop, address, monkeypatch):
    monkeypatch.chdir(shop.folder)
    shop.load(JANUARY)
    target = address.format(secret=SECRET, host=quote(str(shop.folder), safe=""))
    for form in (None, "csv"):
        with pytest.raises(UsageError) as refusal:
            publish(target, warehouse=shop.warehouse, format=form)
        assert SECRET not in str(refusal.value)


def test_without_the_extra_it_says_what_to_install(shop, monkeypatch):
    shop.load(JANUARY)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "retail_etl.targets.postgres", raising=False)
    monkeypatch.delattr(targets, "postgres", raising=False)
    with pytest.raises(RefusedError, match=r"pip install \"\.\[postgres\]\""):
        publish("postgresql:///shop", warehouse=shop.warehouse)
