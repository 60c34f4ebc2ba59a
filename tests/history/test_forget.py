"""After `forget`, a person's details are in no file of the warehouse, and the totals stand."""

import gzip
import io
import sqlite3
import zipfile
import zlib
from contextlib import closing

import polars as pl
import pytest

import retail_etl
from history.leaks import found
from support import export

HEADER = "order_id,date,customer_id,customer,email,phone,sku,qty,price,note\n"
HER = "7,Zelda Quixote,zq@example.org,555-0199"
OTHER = "8,Bob Stone,bob@example.org,555-0100"


def leaks(shop):
    return found(shop.warehouse, "zelda", "quixote", "zq@example", "555-0199")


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


def test_later_mentions_and_other_sources_do_not_bring_the_name_back(shop):
    first = shop.file("order_id,date,customer_id,customer,amount\n1,2026-03-01,7,Zelda Quixote,5\n")
    shop.load(first)
    retail_etl.forget("7", warehouse=shop.warehouse)
    shop.load(first, source="south")
    later = rows(
        f"2,2026-03-01,{OTHER},Zelda Quixote's mug,1,1,gift for QUIXOTE ZELDA", "By Zelda Quixote"
    )
    shop.load(shop.file(later, "zelda_quixote.csv"), dashboard=True)
    assert not leaks(shop)
    assert shop.revenue() == 6
    assert "same rows as before" in shop.rebuild().message


def pdf(text):
    """With its text packed, as real ones have it."""
    stream = zlib.compress(f"BT /F 12 Tf ({text}) Tj ET".encode())
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources%s>>" % font,
        b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % one for one in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\nstartxref\n0\n%%EOF\n"


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return data.getvalue()


def test_of_a_zip_only_what_names_the_person_goes(shop, store):
    hers, terms = pdf("Invoice for Zelda Quixote"), pdf("Our terms")
    shop.load(rows(f"1,2026-03-01,{HER},mug,1,1,"))
    unrelated = zipped(a_csv=rows(f"2,2026-03-01,{OTHER},mug,1,1,"), terms_pdf=terms)
    shop.load(unrelated)
    shop.load(zipped(b_csv=rows(f"3,2026-03-01,{OTHER},mug,1,1,"), terms_pdf=terms, bill_pdf=hers))
    assert retail_etl.forget("7", warehouse=shop.warehouse).erased["archived files"] == 2
    shop.load(letter := b"Dear shop,\nthank you.\n")
    _, whole, redacted, refused = map(
        store.get, shop.column("select archive from files order by file_id")
    )
    assert (whole, refused) == (unrelated, letter)
    assert pl.read_parquet(redacted)["content"].drop_nulls().str.decode("base64").to_list() == [
        terms
    ]


@pytest.mark.parametrize(
    ("content", "known_by"),
    [
        ("who,what\nZelda Quixote,rang\n", "zelda quixote"),
        (rows(f"1,01/02/2026,{HER},mug,1,1,"), "7"),
        (
            rows(f"1,2026-03-01,{OTHER},mug,1,1,", f"2,2026-03-01,,,{HER},mug,1,1,x"),
            "zq@example.org",
        ),
        ("Dear shop, please write to zq@example.org.".encode("utf-16"), "zq@example.org"),
    ],
    ids=["no export", "a question", "a malformed row", "a letter"],
)
def test_a_person_who_never_became_a_customer_is_forgotten(shop, content, known_by):
    shop.load(content)
    assert leaks(shop)
    retail_etl.forget(known_by, warehouse=shop.warehouse)
    assert not leaks(shop)
    with pytest.raises(retail_etl.UsageError, match="no such customer"):
        retail_etl.forget("nobody@example.org", warehouse=shop.warehouse)


def test_the_redacted_archive_gives_the_same_figures(shop):
    lines = [f"1,2026-03-01,7,Zelda Quixote,mug,10,{serial},no,shop" for serial in "AB"]
    lines += [
        "2,2026-03-01,7,Zelda Quixote,mug,200,C,yes,shop",
        "3,2026-03-01,7,Zelda Quixote,mug,400,D,no,staff",
    ]
    header = "order_id,date,customer_id,customer,sku,amount,serial,cancelled,channel"
    contract = {
        "extra": {"via": "channel"},
        "exclude": "via = 'staff'",
        "require": ["customer_name"],
    }
    shop.load("\n".join([header, *lines]), contract=retail_etl.Contract(**contract))
    assert shop.revenue() == 20
    retail_etl.forget("7", warehouse=shop.warehouse)
    assert "same rows as before" in shop.rebuild().message
    assert (shop.revenue(), leaks(shop)) == (20, [])


def test_a_fix_still_finds_its_row_whose_product_named_the_person(shop):
    lines = [f"1,2026-03-01,{HER},mug,1,1,", f"2,2026-03-01,{OTHER},for Zelda Quixote,x,10,"]
    shop.load(rows(*lines))
    shop.fix({"R1-3": {"qty": "2"}})
    retail_etl.forget("7", warehouse=shop.warehouse)
    shop.load(rows(*lines, f"3,2026-03-01,{OTHER},mug,1,100,"))
    assert (shop.revenue(), shop.rejects(), leaks(shop)) == (121, [], [])


def test_a_lost_archive_does_not_stop_it(shop, store):
    shop.load(original := shop.file(rows(f"1,2026-03-01,{HER},mug,1,1,")))
    store.delete(store.keys("raw"))
    assert "was damaged or lost" in retail_etl.forget("7", warehouse=shop.warehouse).warnings[0]
    shop.rebuild(original)
    assert (leaks(shop), shop.failed_checks()) == ([], {})


def test_a_name_that_two_customers_have_is_asked_back(shop):
    shop.load(rows(f"1,2026-03-01,{HER},mug,1,1,", "2,2026-03-01,9,Zelda Quixote,,,mug,1,1,"))
    with pytest.raises(retail_etl.UsageError, match="have that name: 7, 9"):
        retail_etl.forget("Zelda Quixote", warehouse=shop.warehouse)


def test_the_targets_of_a_contract_follow_at_once(shop):
    (copies := shop.folder / "copies").mkdir()
    targets = [str(copies / "shop.sqlite"), f"{copies}?format=csv"]
    shop.load(rows(f"1,2026-03-01,{HER},mug,1,1,"), contract=retail_etl.Contract(publish=targets))
    assert not retail_etl.forget("7", warehouse=shop.copy("other").warehouse).published
    assert found(copies, "quixote")
    assert len(retail_etl.forget("7", warehouse=shop.warehouse).published) == 2
    assert not found(copies, "quixote")
    with closing(sqlite3.connect(targets[0])) as database:
        assert database.execute("select count(*) from fact_orders").fetchall() == [(1,)]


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
    shown = shop.run("forget", "ann", input="").stderr
    assert all(words in shown for words in ("Would forget customer ann", "--yes"))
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
