"""A file gives the same tables whether it is taken whole or in parts."""

import pytest

from retail_etl.readers import sheet
from support import varied_orders


@pytest.mark.parametrize("arrangement", ["ascending", "descending", "shuffled", "late stragglers"])
def test_parts_give_the_same_tables_as_the_whole(shop, monkeypatch, arrangement):
    files = [shop.file(varied_orders(arrangement, corrected)) for corrected in (False, True)]
    whole = [shop.load(file) for file in files]
    monkeypatch.setattr(sheet, "PART_BYTES", 3000)
    parted = shop.beside("parts")
    for file, expected in zip(files, whole, strict=True):
        result = parted.load(file)
        assert (result.rows, result.orders, result.errors) == (
            expected.rows,
            expected.orders,
            expected.errors,
        )
    assert whole[1].orders.corrected
    assert parted.tables() == shop.tables()
    assert not parted.failed_checks()


@pytest.mark.usefixtures("small_parts")
def test_the_last_part_can_overturn_what_the_first_suggested(shop):
    lines = [f"{n};02/03/2026;1.200" for n in range(150)]
    shop.load("\n".join(["order_id;date;amount", *lines, "999;02/13/2026;0,50"]))
    assert shop.column("select distinct extract(month from order_date) from fact_orders") == [2]
    assert shop.revenue() * 2 == 150 * 2400 + 1
