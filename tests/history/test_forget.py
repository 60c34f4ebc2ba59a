"""After `forget`, a person's details are in no file of the warehouse, and the totals stand."""

import gzip
import io
import zipfile

import polars as pl
import pytest

import retail_etl
from support import export

HEADER = "order_id,date,customer_id,customer,email,phone,sku,qty,price,note\n"
HER = "7,Zelda Quixote,zq@example.org,555-0199"
OTHER = "8,Bob Stone,bob@example.org,555-0100"
SECRETS = [b"zelda", b"quixote", b"zq@example", b"555-0199"]


def plain(data):
    """A file's content, unpacked."""
    if data.startswith(b"PAR1"):
        return data + repr(pl.read_parquet(data).rows()).encode()
    if data.startswith(b"\x1f\x8b"):
        return plain(gzip.decompress(data))
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return b"".join(plain(archive.read(name)) for name in archive.namelist())
    return data + data.replace(b"\0", b"")


def leaks(shop):
    files = {
        path: plain(path.read_bytes()).lower()
        for path in shop.warehouse.rglob("*")
        if path.is_file()
    }
    return [(path, secret) for path, data in files.items() for secret in SECRETS if secret in data]


def rows(*lines):
    return HEADER + "".join(f"{line}\n" for line in lines)


@pytest.fixture
def busy_shop(shop):
    """Her details in facts' files, a correction, rejects, a replay, a refusal, an undone load and a note."""
    extra = retail_etl.Contract(extra={"note": "note"})
    first = rows(
        f"1,2026-03-01,{HER},mug,1,10,", f"2,2026-03-01,{OTHER},mug,1,10,gift for Zelda Quixote"
    )
    shop.load(first, contract=extra, dashboard=True)
    second = rows(
        f"1,2026-03-01,{HER},mug,2,10,", f"3,soon,{HER},mug,1,5,", f"4,2026-03-01,{HER},mug,x,5,"
    )
    shop.load(gzip.compress((second + f"5,2026-03-01,,{HER},mug,1,5,slipped\n").encode("utf-16")))
    retail_etl.rejects(warehouse=shop.warehouse, export=shop.folder / "fixes.csv")
    fixes = shop.file((shop.folder / "fixes.csv").read_bytes().replace(b"soon", b"2026-03-02"))
    retail_etl.replay(fixes, warehouse=shop.warehouse)
    book = io.BytesIO()
    pl.read_csv(rows(f"6,2026-03-03,{HER},mug,1,1,").encode(), infer_schema=False).write_excel(book)
    retail_etl.undo(shop.load(book.getvalue()).run_id, warehouse=shop.warehouse)
    shop.load(shop.file("who,what\nZelda Quixote,rang\n", "Zelda Quixote.csv"))
    shop.load(rows(f"9,never,{HER},mug,1,1,"))
    return shop


@pytest.mark.parametrize("known_by", ["7", "ZQ@example.org"])
def test_a_forgotten_person_is_in_no_file(busy_shop, known_by):
    shop = busy_shop
    revenue, first_run = shop.revenue(), shop.column("select run_id from runs order by version")[0]
    assert leaks(shop)
    retail_etl.forget(known_by, warehouse=shop.warehouse)
    assert not leaks(shop)
    assert not shop.failed_checks()
    assert shop.revenue() == revenue
    assert shop.rows("select customer_id, customer_name from dim_customers order by 1") == [
        ("7", None),
        ("8", "Bob Stone"),
    ]
    assert (
        retail_etl.trace("2", warehouse=shop.warehouse).versions[0].lines[0].original["phone"]
        == "555-0100"
    )
    with pytest.raises(retail_etl.UsageError, match="is gone"):
        shop.rows("select 1", as_of=first_run)


def test_the_details_stay_out_of_later_loads_undos_and_replays(busy_shop):
    shop = busy_shop
    retail_etl.forget("7", warehouse=shop.warehouse)
    before = shop.revenue()
    shop.load(
        rows(
            f"20,2026-04-01,{HER},mug,1,100,",
            f"21,soon,{HER},mug,1,1,",
            f"22,2026-04-01,{OTHER},mug,1,1,",
        )
    )
    shop.load(rows(f"23,never,{HER},mug,1,1,"))
    shop.load("who,what\nZelda Quixote,rang again\n")
    retail_etl.replay(pl.DataFrame({"Reject_ID": ["R2-4"], "qty": ["2"]}), warehouse=shop.warehouse)
    assert shop.revenue() == before + 111
    retail_etl.undo(
        shop.column("select run_id from runs order by version")[1], warehouse=shop.warehouse
    )
    assert not leaks(shop)
    assert not shop.failed_checks()


def test_a_person_known_only_by_name_can_be_forgotten(shop):
    shop.load(
        "order_id,date,customer,amount\n1,2026-03-01,zelda quixote,5\n2,soon,ZELDA  QUIXOTE,5\n"
    )
    retail_etl.forget(
        shop.column("select customer_id from dim_customers")[0], warehouse=shop.warehouse
    )
    shop.load("order_id,date,customer,amount\n3,2026-03-01,Zelda Quixote,5\n")
    assert not leaks(shop)
    assert shop.column("select count(distinct customer_id) from fact_orders") == [1]


def test_a_person_is_found_by_id_in_a_file_that_was_never_read(shop):
    file = shop.file(
        "order_id,date,customer_id,first name,last name,amount\n1,02/03/2026,7,Zelda,Quixote,5\n"
    )
    shop.load(file)
    shop.load("customer_id,phone\n7,555-0199\n8,555-0100\n")
    shop.load(file, date_order="dmy")
    retail_etl.forget("7", warehouse=shop.warehouse)
    assert not leaks(shop)


def test_forgetting_again_by_name_removes_a_later_mention(shop):
    shop.load(rows(f"1,2026-03-01,{HER},mug,1,1,"))
    retail_etl.forget("7", warehouse=shop.warehouse)
    shop.load(rows(f"2,2026-03-01,{OTHER},mug,1,1,gift for Zelda Quixote"))
    retail_etl.forget("Zelda Quixote", warehouse=shop.warehouse)
    assert not leaks(shop)


def test_other_customers_keep_their_details(shop):
    namesake = "9,Zelda Quixote,other@example.org,555-0111"
    shop.load(
        rows(
            f"1,2026-03-01,{HER},mug,1,1,",
            f"2,soon,{namesake},mug,1,1,",
            f"3,2026-03-01,{OTHER},mug,7,1,a,b",
        )
    )
    before = shop.column("select raw from rejects order by 1")
    retail_etl.forget("7", warehouse=shop.warehouse)
    assert shop.column("select raw from rejects order by 1") == before


def test_the_command_asks_first(shop):
    shop.load(export("1,2026-03-01,ann,mug,1,1,"))
    assert "--yes" in shop.run("forget", "ann", input="").stderr
    assert shop.column("select count(*) from runs") == [1]
    assert shop.json("forget", "ann", "--yes")["status"] == "done"


def test_a_person_leaves_the_fixes_and_the_held_lines_and_the_totals_can_be_rebuilt(shop):
    slipped = f"3,2026-03-01,,{HER},mug,1,5,slipped"
    shop.load(rows(f"1,2026-03-01,{OTHER},mug,1,10,", "2,2026-03-01,7,,,,mug,x,1,", slipped))
    shop.load(rows(f"1,2026-03-01,{HER},lamp,1,45,", f"4,2026-03-01,{OTHER},mug,1,100,"))
    whole = dict(
        zip(HEADER.strip().split(",")[2:], [*HER.split(","), "mug", "1", "5", ""], strict=True)
    )
    named = {"qty": "2", "customer": "Zelda Quixote", "phone": "555-0199"}
    shop.fix({"R1-3": named, "R1-4": whole | {"Extra_Cells": None}})
    assert shop.revenue() == 117
    retail_etl.forget("7", warehouse=shop.warehouse)
    assert not leaks(shop)
    assert retail_etl.rebuild(warehouse=shop.warehouse).revenue == []
    shop.replay(corrections="add")
    assert shop.revenue() == 162
    assert not leaks(shop)
    assert not shop.failed_checks()
