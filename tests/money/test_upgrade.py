"""A warehouse of 0.1.0 keeps its figures until `rebuild` corrects them.

That release loaded the three files of `exports/` in `format-1.zip`, and carried `sort` as `kind`.
`format-1-refunds.zip` has its load of three sales of 10.00 with 2.00 of tax: one is paid, one is
cancelled, and one is refunded and has a credit note too.
"""

import shutil
from pathlib import Path

import pytest

import retail_etl
from support import Shop


@pytest.fixture
def old_shop(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return Shop(tmp_path)


def revenue(shop):
    return dict(shop.rows("select currency, sum(revenue) from fact_orders group by 1"))


def longer(shop, name, *rows):
    return (shop.folder / "exports" / name).read_text() + "".join(f"{row}\n" for row in rows)


def test_it_can_be_read_as_it_is(old_shop):
    options = {"warehouse": old_shop.warehouse}
    assert old_shop.column("select kind from fact_orders where order_id = '2'") == ["cloth"]
    assert retail_etl.trace("2", **options).versions[0].lines[0].original["status"] == "draft"
    views = retail_etl.dashboard(**options).views
    assert {view.currency: view.revenue for view in views} == {"$": 85, "GBP": 144, "EUR": 100}


def test_words_and_ids_stay_as_they_are_until_a_rebuild(old_shop):
    more = "order_id,order_date,product,amount,status,sort\n6,2026-08-09,Hat,$1.00,ZX,\n"
    assert old_shop.load(more + "7,2026-08-09,Hat,$2.00,draft,\n").question is None
    old_shop.load(longer(old_shop, "stripe.csv", "ch_2,2026-08-02 10:00:00,7,0,eur,7,Paid,in_2"))
    old_shop.fix({"R1-6": {"amount": "4.00"}})
    assert revenue(old_shop) == {"$": 92, "GBP": 144, "EUR": 107}
    carried = old_shop.rows("select kind, kind_carried from fact_orders where order_id = '3'")
    assert (carried, old_shop.failed_checks()) == ([("product", "paper")], {})

    rebuilt = old_shop.rebuild()
    assert revenue(old_shop) == {"$": 20, "GBP": 120, "EUR": 107}
    assert old_shop.load(more.replace("6,", "8,", 1)).question is None
    old_shop.undo(rebuilt.run_id)
    assert revenue(old_shop) == {"$": 93, "GBP": 144, "EUR": 107}
    assert not old_shop.failed_checks()


def test_undoing_a_rebuild_brings_back_the_old_values_while_they_are_kept(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-refunds.zip"), tmp_path)
    shop, sums = Shop(tmp_path), "select sum(revenue), sum(tax) from fact_orders"
    assert shop.rows(sums) == [(0, 4)]
    rebuilt = shop.rebuild()
    assert shop.rows(sums) == [(10, 2)]
    shop.load("order_id,order_date,sku,quantity,unit_price\n9,2026-09-09,MUG,1,7\n")
    shop.undo(rebuilt.run_id)
    assert (shop.rows(sums), shop.failed_checks()) == ([(7, 4)], {})

    rebuilt = shop.rebuild()
    retail_etl.forget("ann", warehouse=shop.warehouse)
    with pytest.raises(retail_etl.UsageError, match="removed their old figures"):
        shop.undo(rebuilt.run_id)
