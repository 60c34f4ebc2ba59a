"""A folder's files go through in pools, and give just what they give one by one."""

import datetime as dt
import random
from dataclasses import dataclass, replace
from decimal import Decimal

import polars as pl
import pytest

from retail_etl.commands import followers
from retail_etl.execution import intake
from retail_etl.storage.store import Store
from support import export, seeds

START = dt.date(2026, 3, 13)


@dataclass(frozen=True)
class Line:
    order: str
    day: dt.date
    item: str
    quantity: int
    price: Decimal
    status: str = "paid"

    @property
    def value(self):
        return self.quantity * self.price


def day_of_sales(dice, number, restarts=False):
    day, lines = START + dt.timedelta(number), []
    for order in range(1, 7):
        printed = str(order if restarts else 1030 + 10 * number + order)
        for item in dice.sample(["Mug", "Cap", "Lamp", "Pen", "Rug"], dice.randint(1, 3)):
            price = Decimal(dice.randint(101, 9999)) / 100
            lines.append(Line(printed, day, item, dice.randint(1, 4), price))
    return lines


def fifth(line):
    return (line.value / 5).quantize(Decimal("0.01"))


PLAIN = {
    "Order": lambda line: line.order,
    "Date": lambda line: f"{line.day:%d/%m/%Y}",
    "Item": lambda line: line.item,
    "Qty": lambda line: line.quantity,
    "Price": lambda line: line.price,
    "Status": lambda line: line.status,
}
LAYOUTS = {
    "plain": PLAIN,
    "restarting": PLAIN,
    "no numbers": {name: cell for name, cell in PLAIN.items() if name != "Order"},
    "totals": PLAIN | {"Tax": fifth, "Total": lambda line: line.value + fifth(line)},
    "tax beside": PLAIN | {"VAT": lambda line: (line.value * 19 / 100).quantize(Decimal("0.01"))},
}
# Ways in which one file of a folder was saved, none of which changes what it sold.
SPELLINGS = {
    "month first": {"Date": lambda line: f"{line.day:%m/%d/%Y}"},
    "year first": {"Date": lambda line: line.day},
    "decimal comma": {"Price": lambda line: str(line.price).replace(".", ",")},
    "ids as floats": {"Order": lambda line: f"{line.order}.0"},
    "a sign": {"Price": lambda line: f"€{line.price}"},
    "tax inside": {"VAT": lambda line: (line.value * 19 / 119).quantize(Decimal("0.01"))},
}


def as_rows(lines, layout):
    return [list(layout), *([str(cell(line)) for cell in layout.values()] for line in lines)]


def as_text(rows):
    return "".join(";".join(row) + "\n" for row in rows)


def with_a_quirk(dice, lines, earlier, layout):
    """The file's rows, which now and then are not like the others'."""
    sold = dice.choice(earlier or lines)
    returned = replace(sold, day=lines[0].day, quantity=-1, status="refunded")
    additions = {
        "overlap": [line for line in earlier if line.order == sold.order and line.day == sold.day],
        "return": [returned],
        "credit note": [replace(returned, order=f"R{sold.order}", status="paid")],
        "unmarked minus": [replace(lines[0], item="Bag", quantity=-1)],
        "void": [replace(lines[0], item="Bag", status="cancelled")],
    }
    endings = ["total", "bare total", "note", "no id", "bad cell", "ditto", "written once"]
    quirk = dice.choice([*additions, *additions, *SPELLINGS, *endings, *["none"] * 40])
    own = {name: cell for name, cell in SPELLINGS.get(quirk, {}).items() if name in layout}
    rows = as_rows(lines + additions.get(quirk, []), layout | own)
    blanks, day = [""] * (len(layout) - 1), list(layout).index("Date")
    if quirk == "total":
        rows.append(["Total", *blanks])
    elif quirk == "bare total":
        units = str(sum(line.quantity for line in lines))
        rows.append([units if name == "Qty" else "" for name in layout])
    elif quirk == "note":
        rows.append(["Printed at the front desk", *blanks])
    elif quirk == "no id":
        rows.append(["", *as_rows([Line("1", START, "Pen", 1, Decimal(2))], layout)[1][1:]])
    elif quirk == "bad cell":
        rows[2][list(layout).index("Qty")] = "two"
    elif quirk in ("ditto", "written once"):
        for row in rows[2:]:
            row[day] = "ditto" if quirk == "ditto" else ""
    return rows


@pytest.fixture
def pools(monkeypatch):
    """The sizes of the pools that were tried."""
    sizes, take = [], intake.take_pool
    monkeypatch.setattr(
        intake,
        "take_pool",
        lambda run, sheets, *more: sizes.append(len(sheets)) or take(run, sheets, *more),
    )
    return sizes


def told(result):
    """All that a load says, but for ids, and for remarks that count what other files have said."""
    said = result.model_dump(
        include={"status", "message", "rows", "money", "reasons", "errors", "orders"}
    )
    of_files = {"name", "status", "rows", "money", "reasons", "orders", "first_day", "last_day"}
    return said, [file.model_dump(include=of_files) for file in result.files]


def archives(shop):
    store = Store(shop.warehouse)
    return sorted(store.get(key) for key in store.keys("") if key.endswith(".csv"))


def require_as_one_by_one(shop, monkeypatch, files, **settings):
    pooled, singly = shop.load(*files, **settings), shop.beside("singly")
    with monkeypatch.context() as patch:
        patch.setattr(followers, "sheet_to_follow", lambda _: None)
        expected = singly.load(*files, **settings)
    assert told(pooled) == told(expected)
    assert (pooled.question and pooled.question.text) == (
        expected.question and expected.question.text
    )
    assert shop.tables() == singly.tables()
    assert shop.failed_checks() == {}
    assert archives(shop) == archives(singly)
    return pooled


@pytest.mark.parametrize("seed", seeds(2))
def test_a_folder_with_odd_files_gives_what_they_give_one_by_one(shop, monkeypatch, request, seed):
    dice, name = random.Random(seed), list(LAYOUTS)[seed % len(LAYOUTS)]
    if dice.random() < 0.3:
        request.getfixturevalue("small_parts")
        monkeypatch.setattr(followers, "_HEAVIEST", 1)
    files, earlier = [], []
    for number in range(10):
        lines = day_of_sales(dice, number, restarts=name == "restarting")
        rows = with_a_quirk(dice, lines, earlier, LAYOUTS[name])
        files.append(shop.file(as_text(rows), f"day-{number}.csv"))
        earlier += lines
    require_as_one_by_one(shop, monkeypatch, files)


@pytest.mark.parametrize("name", LAYOUTS)
def test_ordinary_days_are_one_pool_with_the_right_total(shop, pools, name):
    dice = random.Random(1)
    days = [day_of_sales(dice, number, restarts=name == "restarting") for number in range(7)]
    texts = [as_text(as_rows(lines, LAYOUTS[name])) for lines in days]
    result = shop.load(*texts, **({"restarts": True} if name == "restarting" else {}))

    assert pools == [6]
    values = [sum(line.value for line in lines) for lines in days]
    assert [file.money[0].accepted for file in result.files] == values
    assert (
        shop.column("select sum(revenue) from fact_orders group by file_id order by file_id")
        == values
    )
    assert shop.column(
        "select max(source_line) from fact_orders group by file_id order by file_id"
    ) == [len(lines) + 1 for lines in days]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_that_was_saved_in_another_way_is_read_by_its_own_rules(shop, monkeypatch, spelling):
    dice, layout = random.Random(2), LAYOUTS["tax beside" if spelling == "tax inside" else "plain"]
    days = [day_of_sales(dice, number) for number in range(5)]
    layouts = [layout, layout, layout | SPELLINGS[spelling], layout, layout]
    files = [shop.file(as_text(as_rows(*one))) for one in zip(days, layouts, strict=True)]
    assert require_as_one_by_one(shop, monkeypatch, files).rows.rejected == 0


def test_returns_and_bad_rows_stay_in_the_pool_and_keep_their_lines(shop, pools):
    shop.load(
        export("1,2026-03-01,ann,mug,1,10.00,paid"),
        export("2,2026-03-02,bo,mug,2,10.00,paid"),
        export("3,2026-03-03,cy,cap,1,7.00,paid", "2,2026-03-03,bo,mug,-1,10.00,refunded"),
        export("4,2026-03-04,di,cap,1,7.00,paid", "5,2026-03-04,di,cap,x,7.00,paid"),
    )
    assert (pools, shop.revenue()) == ([3], 34)
    assert shop.rows("select reject_id, source_line from rejects") == [("R4-3", 3)]
    assert shop.rebuild().message.endswith("Each gives the same rows as before.")


def test_a_copy_among_the_files_is_unchanged_and_a_refusal_leaves_no_later_archive(
    shop, monkeypatch
):
    days = [export(f"{number},2026-03-0{number},ann,mug,1,10.00,paid") for number in range(1, 7)]
    files = [
        shop.file(text)
        for text in (*days[:3], days[1], export("9,never,ann,mug,1,1,paid"), *days[3:])
    ]
    result = require_as_one_by_one(shop, monkeypatch, files)
    assert (result.status, len(result.not_reached)) == ("refused", 3)
    assert [file.status for file in shop.load(*files[:4], *files[5:]).files].count("unchanged") == 1


def test_other_formats_are_pooled_too(shop, pools):
    for number in range(1, 5):
        text = export(f"{number},2026-03-0{number},ann,mug,{number},10.00,paid")
        pl.read_csv(text.encode()).write_parquet(shop.folder / f"day-{number}.parquet")
    shop.load(shop.folder)
    assert (pools, shop.revenue()) == ([3], 100)
