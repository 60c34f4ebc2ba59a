"""Previewing, saving just what was previewed, settings for single files, and remembered answers."""

import pytest

import retail_etl
from retail_etl.contract.in_words import FIELD_NAMES
from retail_etl.contract.model import FIELDS

HEADER = "order_id,order_date,amount\n"


def remembered(shop):
    return {one.setting: one for one in retail_etl.remembered(warehouse=shop.warehouse)}


def test_every_field_has_a_name_for_the_menus():
    assert set(FIELD_NAMES) == set(FIELDS)


def test_each_change_can_require_the_state_that_was_previewed(shop):
    first = shop.load(HEADER + "1,2026-08-01,10\n2,2026-08-01,\n")
    later = shop.file(HEADER + "3,2026-08-02,5\n")
    version = retail_etl.preview(later, warehouse=shop.warehouse).result.based_on
    shop.load(HEADER + "4,2026-08-02,1\n")
    for change, arguments in [
        (shop.load, [later]),
        (shop.fix, [{"R1-3": {"amount": "2"}}]),
        (shop.replay, []),
        (shop.dismiss, []),
        (shop.undo, [first.run_id]),
    ]:
        with pytest.raises(retail_etl.ChangedError):
            change(*arguments, if_version=version)
    assert shop.load(later, if_version=version + 1).status == "loaded"
    assert shop.revenue() == 16


def test_files_of_one_load_can_have_their_own_settings(shop):
    north, south = (shop.file(HEADER + f"1,2026-08-01,{n}\n", f"{n}.csv") for n in (10, 20))
    own = {"10.csv": {"source": "North"}, "20.csv": {"source": "South", "currency": "GBP"}}
    with pytest.raises(retail_etl.UsageError, match=r"20\.csv"):
        shop.load(north, per_file=own)
    shop.load(north, south, per_file=own, currency="EUR")
    expected = [("North", "EUR", 10), ("South", "GBP", 20)]
    stored = "select source, currency, revenue from fact_orders order by 1"
    assert shop.rows(stored) == expected
    shop.rebuild()
    assert shop.rows(stored) == expected


def test_an_answer_given_later_leaves_each_file_its_own_settings(shop):
    files = [
        shop.file(HEADER + f"1,2026-08-01,10\n2,2026-08-01,-{n}\n", f"{n}.csv") for n in (1, 2)
    ]
    own = {"1.csv": {"source": "a"}, "2.csv": {"source": "b", "conflicts": "separate"}}
    asked = shop.load(*files, per_file=own)
    retail_etl.answer(asked.run_id, 1, warehouse=shop.warehouse, dashboard=False)
    assert shop.rows("select source, sum(revenue) from fact_orders group by 1 order by 1") == [
        ("a", 9),
        ("b", 8),
    ]


def test_a_forgotten_answer_stays_forgotten_and_changes_nothing_stored(shop):
    shop.load(HEADER + "1,03/04/2026,10\n", date_order="dmy")
    shop.load(HEADER + "2,04/04/2026,10\n3,05/04/2026,10\n")
    before, later = shop.tables(), shop.file(HEADER + "4,06/04/2026,10\n")
    forgot = shop.json("remembered", "--forget", remembered(shop)["date_order"].id)
    shop.rebuild()
    assert (shop.tables(), shop.failed_checks()) == (before, {})
    assert "date_order" not in remembered(shop)
    assert shop.load(later, dry_run=True).question.setting == "date_order"
    shop.undo(forgot["run_id"])
    assert "Day first" in shop.run("remembered").stdout
    assert shop.load(later).status == "loaded"


def test_settings_beside_typed_corrections_are_for_the_chosen_rejects_alone(shop):
    shop.load(HEADER + "1,2026-08-01,10\n2,2026-08-01,-1\n", source="a")
    shop.load(HEADER + "7,2026-08-01,20\n8,2026-08-01,\n", source="b")
    shop.fix({"R2-3": {"amount": "-5"}}, reject_ids=["R1-3"], negatives="returns")
    assert (shop.revenue(), shop.rejects()) == (29, [(3, "negative_amount")])
    assert remembered(shop)["negatives"].source == "a"


@pytest.mark.parametrize(
    ("export", "typed", "currency"),
    [
        (HEADER + "1,2026-08-01,£10\n2,2026-08-01,\n", "£5", "GBP"),
        (HEADER + "1,2026-08-01,£10\n2,2026-08-01,\n", "5 EUR", "refused"),
        (HEADER + "1,2026-08-01,10\n2,2026-08-01,\n", "$5", "refused"),
        (HEADER[:-1] + ",currency\n1,2026-08-01,10,GBP\n2,2026-08-01,,USD\n", "$5", "USD"),
        (HEADER[:-1] + ",currency\n1,2026-08-01,10,GBP\n2,2026-08-01,,USD\n", "£5", "refused"),
    ],
)
def test_a_typed_sign_must_fit_the_rows_currency(shop, export, typed, currency):
    shop.load(export)
    result = shop.fix({"R1-3": {"amount": typed}}, dry_run=True)
    assert (result.fixed[0].currency if result.fixed else result.status) == currency


def test_a_source_is_the_same_however_its_name_was_typed(shop):
    shop.load(HEADER + "1,2026-08-01,10\n", source="Café  (Nord) / 東京 ")
    shop.load(HEADER + "2,2026-08-01,10\n", source="cafe\u0301 (nord) / 東京")
    assert shop.column("select distinct source from fact_orders") == ["Café (Nord) / 東京"]
