"""A file gives the same tables whether it is taken whole or in parts."""

import random
from dataclasses import replace

import polars as pl
import pytest

import retail_etl
from retail_etl.execution import reconcile, spills
from retail_etl.model.tables import FACTS
from retail_etl.readers import sheet
from retail_etl.reports.dashboard import cubes
from retail_etl.storage import order_index
from retail_etl.storage.snapshot import Snapshot
from support import export, varied_orders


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


def with_random_ids(orders):
    """Two lines each, worth 3.00 together."""
    ids = {order: f"{random.Random(order).randrange(10**12)}-x" for order in orders}
    return [
        f"{ids[order]},2026-03-{order // 30 + 1:02},c1,p{n},{n},1.00,paid"
        for order in orders
        for n in (1, 2)
    ]


@pytest.fixture
def spilled(monkeypatch):
    """How many rows each spill took."""
    rows, spill = [], spills.spill
    monkeypatch.setattr(
        spills,
        "spill",
        lambda store, key, text, *more: rows.append(text.height) or spill(store, key, text, *more),
    )
    return rows


@pytest.fixture
def indexes(monkeypatch):
    monkeypatch.setattr(sheet, "PART_BYTES", 2000)
    monkeypatch.setattr(order_index, "FEWEST_ROWS", 10)
    monkeypatch.setattr("retail_etl.storage.transaction.FULL_FILE_ROWS", 10)


@pytest.mark.usefixtures("indexes")
@pytest.mark.parametrize("straggles", [False, True])
def test_of_random_ids_only_the_orders_that_span_parts_are_spilled(shop, spilled, straggles):
    lines = with_random_ids(range(120))
    if straggles:
        lines.insert(200, lines.pop(21))
    result = shop.load(export(*lines))

    assert (result.orders.new, shop.revenue()) == (120, 360)
    assert set(shop.column("select max(line_no) from fact_orders group by order_id")) == {2}
    assert 0 < sum(spilled) < 20 if straggles else not spilled


@pytest.mark.usefixtures("indexes")
def test_an_overlap_of_random_ids_opens_only_their_files_and_raises_no_question(shop, store):
    shop.load(export(*with_random_ids(range(120))))
    state = Snapshot.newest(store)
    order_id = shop.column("select order_id from fact_orders where source_line = 100")
    holding = state.holding(FACTS, pl.Series(order_id))
    assert sum(bool(file.index_sha256) for file in holding) == 1 < len(state.files(FACTS)) - 2

    result = shop.load(export(*with_random_ids(range(105, 130))))
    assert (result.orders.identical, result.orders.new, result.question) == (15, 10, None)
    assert (shop.revenue(), shop.failed_checks()) == (390, {})

    without_one = with_random_ids([*range(120, 125), *range(126, 130)])
    assert shop.load(export(*without_one)).question.setting == "corrections"


@pytest.mark.usefixtures("indexes")
def test_a_key_in_two_indexed_files_is_found_and_a_damaged_index_hides_no_order(shop, store):
    shop.load(export(*with_random_ids(range(120))))
    state = Snapshot.newest(store)
    file = next(file for file in state.files(FACTS) if file.index_sha256)
    store.put(f"{file.key}.copy", store.get(file.key))
    copy = replace(file, key=f"{file.key}.copy")
    doubled = Snapshot(
        store, replace(state.record, tables={FACTS.name: [*state.files(FACTS), copy]})
    )
    assert not list(reconcile.keys_shared_by_indexes(state, state.files(FACTS)))
    assert list(reconcile.keys_shared_by_indexes(doubled, [copy]))

    data = bytearray(store.get(file.key))
    data[data.index(b"retail_etl.orders") + 400] ^= 1
    store.put(file.key, bytes(data))
    order_index._fetch.cache_clear()
    with pytest.raises(retail_etl.WarehouseError, match="does not match its checksum"):
        shop.load(export(*with_random_ids(range(121))))


def test_the_dashboard_is_the_same_from_small_batches(shop, monkeypatch):
    shop.load(varied_orders("ascending"))
    whole = retail_etl.dashboard(warehouse=shop.warehouse, names=True)
    monkeypatch.setattr(cubes, "_LINES_AT_ONCE", 37)
    monkeypatch.setattr(cubes, "_BASKETS_AT_ONCE", 50)
    assert retail_etl.dashboard(warehouse=shop.warehouse, names=True).views == whole.views
