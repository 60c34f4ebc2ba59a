"""The fold, with lines in and lines out."""

import datetime as dt
import json

import polars as pl
import pytest

from retail_etl.model.columns import LINE, Folded, OfReading
from retail_etl.model.tables import DECISIONS, HELD
from retail_etl.star import versions
from retail_etl.star.lines import keyed
from retail_etl.star.rulings import Rulings

FACT, HISTORY, DORMANT, HOLD = "fact_orders", "fact_orders_history", "dormant_lines", "held_lines"
LINES = {**HELD.polars_schema(), **OfReading.schema(), "is_moved": pl.Boolean}
USUAL = {
    "source": "default",
    "order_id": "7",
    "order_date": dt.date(2026, 3, 1),
    "customer_id": "ann",
    "location_id": "here",
    "is_return": False,
    "quantity": 1,
    "amount": 10,
    "kind": "product",
    "is_voided": False,
    OfReading.IN_FORCE: True,
    OfReading.CORRECTIONS: "auto",
}


def version(*products, **values):
    return [USUAL | {"product_id": product} | values for product in products]


def decision(kind, file, line=2, faults="order_conflict:product_id", **settings):
    place = {OfReading.INPUT: file, LINE: line, "order_id": "7", "decision_id": file}
    return place | {"kind": kind, "faults": faults, "settings": json.dumps(settings)}


def bad_row(file, **values):
    place = {"source": "default", "order_id": "7", "is_return": False, OfReading.POSITION: file}
    return place | {"dismissed_by": None, "holds_order": False} | values


def fold(*files, decisions=(), bad=()):
    """Each file is one version of order 7, and is known by its number from 1."""
    rows = [
        line
        | dict.fromkeys(("file_id", OfReading.POSITION, OfReading.INPUT), number)
        | {LINE: at, "run_id": f"run {number}"}
        for number, file in enumerate(files, 1)
        for at, line in enumerate(file, 2)
    ]
    lines = keyed(pl.DataFrame(rows, schema=LINES), [])
    rulings = pl.DataFrame(
        list(decisions), schema={**DECISIONS.polars_schema(), OfReading.INPUT: pl.Int64}
    )
    bad_rows = pl.DataFrame(
        list(bad),
        schema={
            **{n: LINES[n] for n in list(bad_row(0))[:4]},
            "dismissed_by": pl.String,
            "holds_order": pl.Boolean,
        },
    )
    return versions.fold(lines, bad_rows, Rulings.among(rulings)).sort("file_id", LINE)


def tables(*files, **more):
    return fold(*files, **more)[Folded.TABLE].to_list()


def holds(*files, **more):
    return fold(*files, **more)[Folded.HOLD].to_list()


MUG, TWO_MUGS, LAMP = version("mug"), version("mug", quantity=2), version("lamp")


def test_the_example_of_the_module():
    folded = fold(MUG, MUG, TWO_MUGS, LAMP, TWO_MUGS)
    assert folded.select(Folded.OUTCOME, Folded.TABLE, "replaced_by").rows() == [
        ("new", HISTORY, "run 3"),
        ("identical", DORMANT, None),
        ("corrected", FACT, None),
        ("held", HOLD, None),
        ("identical", DORMANT, None),
    ]
    assert Folded.schema().items() <= folded.schema.items()


@pytest.mark.parametrize(
    ("stands", "offered", "cause"),
    [
        (MUG, LAMP, "product_id"),
        (MUG, version("mug", order_date=dt.date(2026, 4, 9)), "order_date"),
        (MUG, version("mug", customer_id="bob"), "customer"),
        (version("mug", currency="EUR"), version("mug", currency="USD"), "currency"),
        (version("mug", order_minute=600), version("mug", order_minute=611), "order_minute"),
        (version("mug", line_id="1"), version("mug", line_id="2", quantity=2), "line_id"),
        (MUG, version("mug", quantity=2, _doubt="older"), "older"),
        (MUG, version("mug", quantity=2, customer_id="(unknown)", _doubt="unrelated"), "unrelated"),
        (version("mug", "pan"), MUG, "line_no"),
        (version("mug", refund_given=10), version("mug", status="paid"), "status"),
        (
            version("mug", store="North"),
            version("mug", store="South", location_id="there"),
            "store",
        ),
        (version("mug", _workbook=1), version("mug", quantity=2, _workbook=1), "sheet"),
        (MUG, version("mug", quantity=2, _corrections="reject"), "order_id"),
        (MUG, version("mug", quantity=2, is_moved=True), "file_id"),
    ],
)
def test_what_speaks_against_a_version_holds_it(stands, offered, cause):
    assert holds(stands, offered)[-1] == f"order_conflict:{cause}"
    assert tables(stands, offered) == [FACT] * len(stands) + [HOLD]


def test_updated_at_shows_that_only_the_day_was_corrected():
    first, later = (dt.datetime(2026, 5, day, tzinfo=dt.UTC) for day in (1, 2))
    moved = version("mug", order_date=dt.date(2026, 4, 9), updated_at=later)
    assert tables(version("mug", updated_at=first), moved) == [HISTORY, FACT]


def test_the_same_order_in_another_time_zone_is_identical():
    assert tables(version("mug", order_minute=611), version("mug", order_minute=671)) == [
        FACT,
        DORMANT,
    ]


def test_a_held_version_comes_in_once_the_one_before_it_is_out_of_force():
    assert tables(version("mug", _in_force=False), LAMP, LAMP) == [DORMANT, FACT, DORMANT]


def test_a_correction_is_held_once_the_step_that_led_to_it_is_out_of_force():
    both = version("mug", "lamp", _in_force=False)
    assert tables(MUG, both, version("lamp", quantity=2)) == [FACT, DORMANT, DORMANT, HOLD]


def test_an_older_version_is_stale_and_a_held_one_makes_none_so():
    def at(day):
        return {"updated_at": dt.datetime(2026, 3, day, tzinfo=dt.UTC)}

    files = version("mug", **at(2)), version("mug", quantity=3, **at(1)), version("lamp", **at(9))
    assert tables(*files, version("mug", quantity=2, **at(3))) == [HISTORY, DORMANT, HOLD, FACT]


def test_added_lines_stay_whichever_piece_comes_again():
    add = [decision("settlement", 2, corrections="add")]
    again = (MUG, LAMP, version("mug", "lamp"))
    assert tables(MUG, LAMP, *again, decisions=add) == [FACT, FACT] + [DORMANT] * 4
    assert tables(MUG, LAMP, TWO_MUGS, decisions=add) == [HISTORY, FACT, FACT]


def test_a_line_that_the_order_has_is_not_added_again():
    files = MUG, version("mug", "pan", _corrections="add")
    assert holds(*files) == [None, "duplicate_row:", None]
    assert tables(*files, decisions=[decision("settlement", 2, repeats="keep")]) == [FACT] * 3


def test_what_was_overruled_stays_so_until_the_order_changes():
    replace = [decision("settlement", 2, corrections="replace")]
    assert tables(MUG, LAMP, MUG, decisions=replace) == [HISTORY, FACT, DORMANT]
    changed = version("lamp", quantity=2)
    assert tables(MUG, LAMP, changed, MUG, decisions=replace) == [HISTORY, HISTORY, FACT, HOLD]


def test_a_settlement_holds_for_the_same_version_in_another_file():
    undone = version("lamp", _in_force=False)
    add = [decision("settlement", 2, corrections="add")]
    assert tables(MUG, undone, LAMP, decisions=add) == [FACT, DORMANT, FACT]


def test_a_correction_waits_for_a_bad_row_until_that_is_dismissed():
    assert holds(MUG, TWO_MUGS, bad=[bad_row(2)]) == [None, "held_back:"]
    assert tables(MUG, TWO_MUGS, bad=[bad_row(2, dismissed_by="a run")]) == [HISTORY, FACT]


def test_a_first_version_waits_only_for_a_row_that_holds_its_order():
    assert tables(MUG, bad=[bad_row(1)]) == [FACT]
    assert tables(MUG, bad=[bad_row(1, holds_order=True)]) == [HOLD]


def test_a_dismissed_row_alone_takes_no_stored_line_away():
    dismissed = [bad_row(2, dismissed_by="a run")]
    assert tables(version("mug", "pan"), MUG, bad=dismissed) == [FACT, FACT, DORMANT]


def test_a_line_that_was_dismissed_stays_out_when_the_rest_is_added():
    decisions = [
        decision("dismissal", 2, line=2),
        decision("settlement", 2, line=3, corrections="add"),
    ]
    twice = [version("lamp", "cap")] * 2
    assert tables(MUG, *twice, decisions=decisions) == [FACT, HOLD, FACT, HOLD, DORMANT]


def test_a_return_is_no_version_of_its_sale():
    assert tables(MUG, version("mug", quantity=-1, is_return=True)) == [FACT, FACT]
