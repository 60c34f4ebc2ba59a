import datetime as dt
import json
from pathlib import Path

import pytest

import retail_etl
from retail_etl.api.reporting import dashboard
from retail_etl.api.sampling import sample
from retail_etl.reports.dashboard import summary
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from retail_etl.synthetic import exports


def contents(made):
    return [Path(name).read_bytes() for name in made.files]


@pytest.mark.parametrize(("rows", "seed"), [(1, 1), (9, 2), (60, 3), (700, 4), (8000, 5)])
def test_loading_gives_the_true_totals(shop, rows, seed):
    truth = sample(shop.folder, rows=rows, seed=seed)
    run = shop.load(*map(Path, truth.files))
    made, four = (
        dashboard(warehouse=shop.warehouse),
        summary(Snapshot.newest(Store(shop.warehouse))),
    )
    assert (run.rows.read, run.orders.corrected) == (truth.rows, truth.corrected_orders)
    assert sum(one.rows for one in made.quality.quarantine) == truth.rows_quarantined
    assert (shop.revenue(), made.views[0].returns) == (truth.revenue, truth.returns)
    assert (four.orders, four.customers, four.products) == (
        truth.orders,
        truth.customers,
        truth.products,
    )


def test_the_last_month_closes_at_its_true_revenue(shop):
    truth = sample(shop.folder, rows=700, seed=4, end=dt.date(2026, 3, 1))
    first, second, *lists = map(Path, truth.month_end.files)
    shop.load(*map(Path, truth.files), *lists)
    shop.load(first, second, source="berlin")
    made = retail_etl.statement(warehouse=shop.warehouse, period=truth.month_end.month, into="USD")
    assert [one.revenue for one in made.totals] == [truth.month_end.revenue]


def test_the_default_sample_has_seasons_and_every_kind_of_mess(shop):
    truth = shop.json("sample")
    assert truth["rows"] == pytest.approx(20_000, rel=0.02)
    assert (
        json.loads((shop.folder / "sample/truth.json").read_bytes())["revenue"] == truth["revenue"]
    )
    first, second = (shop.load(shop.folder / name) for name in truth["files"])
    assert first.reasons.keys() == {
        "missing_value",
        "invalid_date",
        "negative_quantity",
        "duplicate_key",
    }
    assert min(second.orders.corrected, second.orders.identical, truth["late_orders"]) > 0
    assert second.files[0].first_day < first.files[0].last_day
    assert second.warnings == []
    months = dict(
        shop.rows("select strftime(order_date, '%Y-%m'), sum(revenue) from fact_orders group by 1")
    )
    assert months["2025-12"] * 2 > months["2026-02"] * 3
    assert shop.column("select count(*) from fact_orders where is_return")[0] > 100


def test_the_seed_alone_decides_the_files(tmp_path, monkeypatch):
    one, again, other = (
        sample(tmp_path / name, rows=2000, seed=seed)
        for name, seed in zip("abc", (7, 7, 8), strict=True)
    )
    assert contents(one) == contents(again) != contents(other)
    monkeypatch.setattr(exports, "_ORDERS_PER_BATCH", 300)
    batched = sample(tmp_path / "d", rows=2000, seed=7)
    assert [sorted(text.splitlines()) for text in contents(batched)] == [
        sorted(t.splitlines()) for t in contents(one)
    ]
    paths = {"files": True, "month_end": {"files"}}
    assert batched.model_dump(exclude=paths) == one.model_dump(exclude=paths)


def test_an_existing_file_is_never_overwritten(shop):
    mine = shop.file("my own orders", "orders-2.csv")
    with pytest.raises(retail_etl.UsageError, match="exists already"):
        sample(shop.folder)
    assert (list(shop.folder.iterdir()), mine.read_text()) == ([mine], "my own orders")


@pytest.mark.parametrize(
    "flags", [("--rows", "0"), ("--rows", "9" * 12), ("--end", "1950-01-01"), ("--end", "soon")]
)
def test_wrong_usage(shop, flags):
    done = shop.run("sample", *flags)
    assert (done.returncode, flags[0] in done.stderr, list(shop.folder.iterdir())) == (2, True, [])
