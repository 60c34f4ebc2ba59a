"""Which order is which: tills, shops, extracts, sheets kept by hand and files without numbers."""

import pytest

import retail_etl
from support import export

RECEIPTS = "Receipt No,Date,Item,Qty,Price"
UNNUMBERED = "Date,Item,Qty,Price"
EXTRACT = "order_id,line_id,order_date,updated_at,sku,quantity,unit_price"
SHOPIFY = "Name,Id,Created at,Lineitem quantity,Lineitem name,Lineitem price,Subtotal"


def csv(*lines):
    return "\n".join([*lines, ""])


def orders(shop):
    return dict(shop.rows("select order_id, sum(revenue) from fact_orders group by 1"))


def answered(shop, file, result, **settings):
    """Give one of the answers that a load has offered."""
    assert settings in [answer.settings for answer in result.question.answers]
    return shop.load(file, **settings)


@pytest.fixture(autouse=True)
def _ends_sound(shop, pytestconfig):
    yield
    assert not shop.failed_checks()
    if pytestconfig.getoption("--thorough"):
        result = shop.rebuild(dry_run=True)
        assert (result.files, result.revenue) == ([], [])


def till(name, *quantities, day=14, column="Till"):
    rows = (f"{name},{n},2026-09-{day},Tea,{q},1.00" for n, q in enumerate(quantities, 1))
    return csv(f"{column},{RECEIPTS}", *rows)


@pytest.mark.parametrize("column", ["Till", "Store"])
def test_two_tills_with_the_same_numbers_both_count(shop, column):
    first = shop.load(till("A", 1, 2, column=column))
    assert not shop.load(till("B", 1, 5, column=column)).question
    assert orders(shop) == {"1": 1, "2": 2, "1 · b": 1, "2 · b": 5}
    shop.load(till("B", 1, 6, 7, column=column))
    assert orders(shop) == {"1": 1, "2": 2, "1 · b": 1, "2 · b": 6, "3": 7}
    traced = retail_etl.trace("1", warehouse=shop.warehouse).versions
    assert {version.order_id for version in traced} == {"1", "1 · b"}
    shop.undo(first.run_id)
    assert orders(shop) == {"1": 1, "2": 6, "3": 7}


def test_an_export_that_now_names_the_tills_repeats_one_that_did_not(shop):
    text = till("A", 1, 2) + till("B", 3, 4).split("\n", 1)[1]
    shop.load(text, columns={"till": ""})
    shop.load(text.replace("Till", "Register"))
    assert (shop.revenue(), shop.rejects()) == (10, [])


@pytest.mark.parametrize(("customer", "is_asked"), [("Walk-in", False), ("Ann", True)])
def test_the_same_sale_to_the_same_name_at_another_till_is_not_lost(shop, customer, is_asked):
    header, sale = f"Till,Customer,{RECEIPTS}", f"{customer},1,2026-09-14,Mug,1,10"
    shop.load(csv(header, f"A,{sale}", "A,Bo,2,2026-09-14,Tea,1,5"))
    file = shop.file(csv(header, f"B,{sale}", "B,Cy,2,2026-09-14,Cup,1,7"))
    result = shop.load(file)
    assert bool(result.question) == is_asked
    if is_asked:
        answered(shop, file, result, conflicts="separate")
    assert shop.revenue() == 32


def test_one_tills_whole_sheet_removes_nothing_of_another_till(shop):
    shop.load(till("A", 1, 20, 300) + till("B", 4000, 50000).split("\n", 1)[1])
    file = shop.file(till("A", 1, 20, 300).replace("A,2,2026-09-14,Tea,20,1.00\n", ""))
    result = shop.load(file)
    assert "lacks 1 stored order" in result.question.text
    answered(shop, file, result, corrections="period")
    assert shop.revenue() == 54301


def test_another_key_does_not_double_what_is_stored(shop):
    shop.load(till("A", 10, 5))
    file, key = shop.file(till("A", 10, 5, 30)), ["Till", "Receipt No"]
    assert shop.load(file, key=key).status == "refused"
    shop.load(file, key=key, corrections="period")
    assert orders(shop) == {"A/1": 10, "A/2": 5, "A/3": 30}


@pytest.mark.parametrize("settings", [{}, {"corrections": "period"}])
def test_a_sheet_that_gains_numbers_is_not_doubled(shop, settings):
    first = shop.load(csv(UNNUMBERED, "2026-09-14,Tea,1,1.00"))
    result = shop.load(csv(RECEIPTS, *receipts(14, 1, 2)), **settings)
    assert (result.status, shop.revenue()) == ("refused", 1)
    assert f"undo run {first.run_id}" in result.question.text


def test_a_header_that_several_sources_have_used_is_asked_about(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 1)), source="north")
    shop.load(csv(RECEIPTS, *receipts(15, 2)), source="south")
    question = shop.load(csv(RECEIPTS, "3,2026-09-16,Pen,1,2")).question
    assert (question.setting, question.choices[:2]) == ("source", ["north", "south"])


def test_too_few_receipts_to_prove_a_restart_can_be_said_to(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 10, 5)))
    shop.load(csv(RECEIPTS, *receipts(15, 10, 7)), conflicts="separate")
    file = shop.file(csv(RECEIPTS, *receipts(14, 10, 5), *receipts(15, 10, 7, 2)))
    answered(shop, file, shop.load(file), restarts=True)
    assert (shop.revenue(), shop.rejects()) == (34, [])


def test_one_tills_receipt_does_not_answer_for_anothers_bad_row(shop):
    shop.load(till("A", "x", 2))
    shop.load(till("B", 4, 5))
    assert shop.rejects() == [(2, "invalid_quantity")]
    shop.fix({"R1-2": {"Qty": "3"}})
    assert shop.revenue() == 14


def test_a_new_store_that_repeats_another_may_be_a_new_name(shop):
    shop.load(till("High St", 1, 2, 3, column="Store"))
    file = shop.file(till("High Street", 1, 2, 3, 4, column="Store"))
    result = shop.load(file)
    assert shop.revenue() == 10
    other = shop.copy("other")
    answered(other, file, result, conflicts="separate")
    assert other.revenue() == 16
    answered(shop, file, result, conflicts="replace")
    shop.load(till("High Street", 1, 2, 3, 4, 5, column="Store"))
    assert (shop.revenue(), shop.rejects()) == (15, [])


def test_a_platforms_own_id_tells_two_shops_apart(shop):
    shop.load(csv(SHOPIFY, "#1001,5501234,2026-09-14,1,Mug,33,33"))
    shop.load(csv(SHOPIFY, "#1001,7709876,2026-09-14,1,Mug,16,16"))
    shop.load(csv(SHOPIFY, "#1001,5501234,2026-09-15,2,Mug,33,66"))
    assert orders(shop) == {"#1001": 66, "#1001 · 7709876": 16}
    shop.load(csv(SHOPIFY, "#1001,5.5E+06,2026-09-15,2,Mug,33,66"))
    assert (shop.revenue(), shop.rejects()) == (82, [])


def receipts(day, *quantities):
    return [f"{n},2026-09-{day},Tea,{q},1.00" for n, q in enumerate(quantities, 1)]


@pytest.mark.parametrize("in_parts", [False, True])
def test_numbers_that_start_again_within_a_file(shop, request, in_parts):
    if in_parts:
        request.getfixturevalue("small_parts")
    days = [receipts(day, *range(1, 21)) for day in range(10, 16)]
    shop.load(csv(RECEIPTS, *(row for day in days[:5] for row in day)))
    result = shop.load(csv(RECEIPTS, *days[4], *days[5]))
    assert (result.orders.new, result.orders.identical, result.question) == (20, 20, None)
    assert (len(orders(shop)), shop.revenue()) == (120, 6 * 210)


def test_numbers_that_start_again_with_each_file(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 1, 2, 3)))
    assert not shop.load(csv(RECEIPTS, *receipts(15, 4, 5, 6))).question
    assert not shop.load(csv(RECEIPTS, *receipts(16, 1))).question
    result = shop.load(csv(RECEIPTS, *receipts(14, 1, 2, 3), *receipts(17, 9)))
    assert (shop.revenue(), result.effect[0].removed.orders) == (31, 0)


def test_the_same_receipts_on_another_day_are_no_proof_of_that(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 1, 2, 3)))
    file = shop.file(csv(RECEIPTS, *receipts(15, 1, 2, 3)))
    result = shop.load(file)
    assert shop.revenue() == 6
    answered(shop, file, result, restarts=True)
    assert shop.revenue() == 12


@pytest.mark.parametrize(
    "other",
    [
        "1,2026-09-14 10:00,bo,EUR,2",
        "1,2026-09-14 10:00,ann,USD,2",
        "1,2026-09-14 16:21,ann,EUR,2",
        "1,2026-09-15 10:00,ann,EUR,2",
    ],
)
@pytest.mark.parametrize(("choice", "revenue"), [("separate", 7), ("replace", 2), ("keep", 5)])
@pytest.mark.sampled(every=2)
def test_what_may_be_another_order_is_asked_about(shop, other, choice, revenue):
    header = "order_id,date,customer_id,currency,amount"
    shop.load(csv(header, "1,2026-09-14 10:00,ann,EUR,5"))
    file = shop.file(csv(header, other))
    result = shop.load(file)
    assert shop.revenue() == 5
    answered(shop, file, result, conflicts=choice)
    assert (shop.revenue(), shop.rejects()) == (revenue, [])


def test_an_order_that_was_called_another_stays_so_and_can_be_corrected(shop):
    shop.load(export("1,2026-09-14,ann,mug,5,10,paid"))
    shop.load(export("1,2026-09-14,cy,mug,2,10,paid", "9,2026-09-14,cy,mug,1,0,paid"))
    shop.replay(conflicts="separate")
    shop.load(export("1,2026-09-14,cy,mug,2,10,paid", "2,2026-09-15,cy,mug,1,10,paid"))
    shop.load(export("1,2026-09-14,cy,mug,3,10,paid"))
    shop.load(export("1,2026-09-14,ann,mug,4,10,paid"))
    assert (orders(shop), shop.rejects()) == ({"1": 40, "1 · 2": 30, "2": 10, "9": 0}, [])


def test_an_answer_settles_only_the_orders_in_conflict_and_its_effect_is_true(shop):
    unchanged = "3,2026-03-14,cy,a,1,1000,paid"
    shop.load(export("1,2026-03-14,ann,a,1,10,paid", "2,2026-03-14,bo,a,1,100,paid", unchanged))
    file = shop.file(
        export("1,2026-03-14,ann,b,1,20,paid", "2,2026-03-14,bo,a,2,100,paid", unchanged)
    )
    effects = {}
    for number, answer in enumerate(shop.load(file).question.answers):
        trial = shop.copy(number)
        trial.load(file, **answer.settings)
        effects[answer.flags[1]] = (answer.effect.split(";")[0], trial.revenue())
    assert effects == {
        "add": ("revenue rises by 20.00", 1230),
        "keep": ("revenue stays as it is", 1210),
        "replace": ("revenue rises by 10.00", 1220),
        "separate": ("revenue rises by 20.00", 1230),
        "shop-2": ("revenue rises by 1,120.00", 2330),
    }


def test_a_change_needs_some_sign_that_it_is_the_same_order(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 1, 2, 3)))
    assert not shop.load(csv(RECEIPTS, *receipts(14, 1, 2, 4))).question
    result = shop.load(csv(RECEIPTS, *receipts(14, 10, 20, 4)))
    assert (result.question.answers[0].settings, shop.revenue()) == ({"source": "shop-2"}, 7)


def test_an_export_that_ends_earlier_may_be_the_older_one(shop):
    same = ["2,2026-09-02,bo,tray,1,4,paid", "3,2026-09-03,cy,tray,1,4,paid"]
    shop.load(export("1,2026-09-01,ann,mug,3,10,paid", *same, "4,2026-09-10,bo,mug,1,10,paid"))
    result = shop.load(export("1,2026-09-01,ann,mug,1,10,paid", *same))
    assert (result.question.answers[0].settings, shop.revenue()) == ({"conflicts": "keep"}, 48)
    assert not shop.load(export("1,2026-09-01,ann,mug,3,10,refunded", *same)).question
    assert shop.revenue() == 18


def test_a_header_that_one_source_has_used_goes_to_it(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 80, 20)), source="Till")
    result = shop.load(csv(RECEIPTS, *receipts(14, 80, 20, 20)))
    assert "Shop: Till" in result.files[0].reading[-1]
    assert shop.rows("select source, sum(revenue) from fact_orders group by 1") == [("Till", 120)]


def test_a_file_that_repeats_another_sources_orders_is_asked_about(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 80, 20)), source="Till")
    file = shop.file(csv(RECEIPTS, *receipts(14, 80, 20, 20)))
    result = shop.load(file, source="Tll")
    assert (result.status, shop.revenue()) == ("refused", 100)
    answered(shop, file, result, source="Till")
    assert shop.revenue() == 120


def test_of_several_versions_in_one_file_the_newest_counts(shop):
    rows = [f"1,1,2026-09-14,2026-09-14 {hour}:00,A,{hour},1" for hour in (10, 12, 11)]
    result = shop.load(csv(EXTRACT, *rows, "1,2,2026-09-14,2026-09-14 10:00,B,1,100"))
    assert (result.rows.rejected, shop.revenue()) == (0, 112)


def test_an_extract_of_changed_lines(shop):
    def line(number, day, quantity):
        return f"1,{number},2026-09-14,2026-09-{day} 10:00,P{number},{quantity},1"

    shop.load(csv(EXTRACT, line(1, 14, 80), line(2, 14, 20)))
    file = shop.file(csv(EXTRACT, line(2, 17, 40)))
    result = shop.load(file)
    assert (result.question.answers[0].settings, shop.revenue()) == ({"corrections": "lines"}, 100)
    answered(shop, file, result, corrections="lines")
    shop.load(csv(EXTRACT, line(3, 18, 5)))
    shop.load(csv(EXTRACT, line(1, 16, 70)))
    shop.load(csv(EXTRACT, line(2, 15, 30)))
    assert shop.column("select revenue from fact_orders order by line_id") == [70, 40, 5]


def sheet(*rows):
    return csv(RECEIPTS, *(f"{n},2026-09-{10 + n},Mug,{quantity},1" for n, quantity in rows))


def test_a_sheet_kept_by_hand(shop):
    shop.load(sheet((1, 12), (2, 600), (3, 9), (4, 12)))
    file = shop.file(sheet((1, 12), (3, 9), (4, 12), (5, 6)))
    result = answered(shop, file, shop.load(file), corrections="period")
    assert (shop.revenue(), result.effect[0].after) == (39, 39)
    assert shop.column("select order_id from fact_orders_history") == ["2"]
    result = shop.load(sheet((1, 12), (3, "x"), (5, 7)))
    effect = result.effect[0]
    assert (effect.before, effect.after, effect.replaced.revenue) == (39, 28, 1)
    assert (effect.removed.orders, effect.removed.revenue) == (1, -12)
    shop.load(sheet((1, 12), (2, 60), (3, 9), (5, 7)))
    assert orders(shop) == {"1": 12, "2": 60, "3": 9, "5": 7}
    shop.undo(result.run_id)
    assert orders(shop) == {"1": 12, "2": 60, "3": 9, "5": 7}


def test_undoing_a_sheet_brings_back_what_it_had_removed(shop):
    shop.load(sheet((1, 1), (2, 20), (3, 300)))
    shop.load(sheet((1, 1), (3, 300)), corrections="period")
    shop.undo("last")
    assert shop.revenue() == 321


def test_it_asks_again_before_it_removes_more_than_it_repeats(shop):
    shop.load(sheet(*((n, 1) for n in range(1, 8))), corrections="period")
    result = shop.load(sheet((1, 1), (7, 1)))
    assert (result.status, shop.revenue()) == ("refused", 7)
    assert [one.effect for one in result.question.answers] == [
        "11 to 17 September 2026; revenue stays as it is",
        "11 to 17 September 2026; revenue falls by 5.00",
    ]


def test_a_filtered_export_is_asked_about_once(shop):
    shop.load(sheet(*((n, 1) for n in range(1, 8))))
    file = shop.file(sheet((1, 1), (3, 1)))
    answered(shop, file, shop.load(file), corrections="partial")
    assert not shop.load(sheet((1, 1), (5, 1))).question
    assert shop.revenue() == 7


def unnumbered(*rows):
    return csv(UNNUMBERED, *(f"2026-09-{day},{item},1,{price}" for day, item, price in rows))


COFFEE, TEA = (15, "Coffee", "3.00"), (15, "Tea", "2.00")


def test_without_numbers_overlaps_count_once_and_equal_sales_twice(shop):
    shop.load(unnumbered((14, "Coffee", 3), (14, "Coffee", 3), TEA, COFFEE))
    result = shop.load(unnumbered(COFFEE, TEA, (15, "Coffee", 3), (16, "Cake", 4)))
    assert (result.orders.new, result.orders.identical, shop.revenue()) == (2, 2, 18)
    assert "adds nothing" in shop.load(unnumbered(COFFEE, TEA)).message


@pytest.mark.parametrize(("choice", "revenue"), [("period", 7), ("add", 12)])
def test_without_numbers_a_day_that_differs_both_ways_is_asked_about(shop, choice, revenue):
    shop.load(unnumbered(COFFEE, TEA))
    file = shop.file(unnumbered(COFFEE, (15, "Cake", 4)))
    result = shop.load(file)
    assert (result.status, shop.revenue()) == ("refused", 5)
    answered(shop, file, result, corrections=choice)
    assert shop.revenue() == revenue


def test_without_numbers_a_fix_holds_too(shop):
    rows = [COFFEE, (15, "Tea", "two"), (15, "Tea", "two"), (99, "Cake", 4)]
    shop.load(unnumbered(*rows))
    shop.fix({"R1-4": {"Price": "2"}, "R1-5": {"Date": "2026-09-15"}})
    shop.load(unnumbered(*rows, (16, "Cake", 4)))
    assert (shop.revenue(), shop.rejects()) == (13, [(3, "invalid_amount")])


def test_daily_totals_do_not_count_beside_their_orders(shop):
    shop.load(csv(RECEIPTS, *receipts(14, 1, 2)))
    assert shop.load("Date,Total\n2026-09-14,3\n").status == "refused"
    prices = "Item,Created,Price\nTea,2020-01-01,1\n"
    assert "by itself" in shop.load(prices, csv(RECEIPTS, "9,2026-09-20,Tea,1,1")).message


@pytest.mark.parametrize("cell", ["", "5.12E+12"])
def test_a_blank_or_ruined_id_column_is_none(shop, cell):
    shop.load(csv(RECEIPTS, *[f"{cell},2026-09-14,Tea,1,2.00"] * 2))
    assert (len(orders(shop)), shop.revenue()) == (2, 4)


def test_a_key_of_several_columns(shop):
    text = csv(f"Series,{RECEIPTS}", "A,1,2026-09-14,Tea,1,2", "B,1,2026-09-14,Tea,1,2")
    shop.load(text, key=["Series", "Receipt No"])
    assert orders(shop) == {"A/1": 2, "B/1": 2}


def test_an_id_that_is_guarded_for_spreadsheets(shop):
    shop.load(
        csv(RECEIPTS, '="00123",2026-09-14,Tea,1,2'), csv(RECEIPTS, "00123,2026-09-14,Tea,1,2")
    )
    assert orders(shop) == {"00123": 2}


@pytest.mark.parametrize("step", [1, -1])
def test_items_and_their_summary_count_once_as_items(shop, step):
    items = csv(RECEIPTS, "1,2026-09-14,Tea,1,2", "1,2026-09-14,Mug,1,8")
    for text in [items, "Receipt No,Date,Total\n1,2026-09-14,10\n"][::step]:
        assert not shop.load(text).question
    assert sorted(shop.column("select revenue from fact_orders")) == [2, 8]


def test_a_copy_in_a_folder_comes_after_its_original(shop, tmp_path):
    (tmp_path / "in").mkdir()
    for name, quantity in (("orders", 1), ("orders (2)", 2), ("orders (10)", 3)):
        shop.file(export(f"1,2026-09-14,ann,mug,{quantity},1,paid"), f"in/{name}.csv")
    shop.load(tmp_path / "in")
    assert shop.revenue() == 3


def test_a_quiet_day_is_no_failure(shop, tmp_path):
    assert shop.load(csv(RECEIPTS)).status == "refused"
    shop.load(csv(RECEIPTS, *receipts(14, 1)))
    (tmp_path / "empty").mkdir()
    for quiet in (csv(RECEIPTS), csv(RECEIPTS, "Total,,,0,0.00"), tmp_path / "empty"):
        assert shop.load(quiet).status == "unchanged"


def test_a_file_whose_question_is_answered_later_loads_in_its_place(shop):
    waiting = shop.file(export("1,03/04/2026,ann,mug,1,10,paid"))
    assert shop.load(waiting).status == "refused"
    shop.load(export("1,2026-04-03,ann,mug,2,10,paid"))
    shop.load(waiting, date_order="dmy")
    assert shop.revenue() == 20


def test_a_piece_of_an_order_is_never_taken_for_the_whole(shop):
    piece = "1,2026-03-14,ann,b,1,20,paid"
    shop.load(export("1,2026-03-14,ann,a,1,10,paid"), export(piece, "2,2026-03-14,ann,a,1,7,paid"))
    shop.replay(corrections="add")
    shop.load(export("1,2026-03-14,ann,a,2,10,paid", "1,2026-03-14,ann,b,2,20,paid"))
    shop.load(export(piece, "3,2026-03-14,ann,a,1,7,paid"))
    assert orders(shop) == {"1": 60, "2": 7, "3": 7}
