"""Dates, numbers and ids: decided once for a column, or asked about."""

import datetime as dt
import random
import re
import runpy
from decimal import Decimal

import polars as pl
import pytest

from retail_etl.infer import numbers
from support import ROOT


def dated(*days):
    return "order_id;date;amount\n" + "".join(
        f"{index};{day};1\n" for index, day in enumerate(days)
    )


def priced(*amounts):
    return "order_id;date;amount\n" + "".join(
        f"{index};2026-03-01;{text}\n" for index, text in enumerate(amounts)
    )


@pytest.mark.parametrize(
    "spelled",
    [
        *(
            "2026-03-14",
            "2026/3/14",
            "20260314",
            "14/03/2026",
            "3/14/2026",
            "14.03.26",
            "03/14/26",
            "46095",
        ),
        *(
            "14 March 2026",
            "Mar 14, 2026",
            "14-Mar-26",
            "14. März 2026",
            "14 de marzo de 2026",
            "14th March 2026",
        ),
        *(
            "Saturday, March 14, 2026",
            "2026-03-14T23:59:59-08:00",
            "3/14/2026 11:05 PM",
            "46095.75",
            "1773489600",
        ),
        *(
            "Samstag, 14. März 2026",
            "14 mars 2026 10h30",
            "14/03/2026 - 10:30",
            "14.03.2026 10:30 Uhr",
            "08:08:54 14/3/2026",
            "11:05 PM, March 14, 2026",
        ),
    ],
)
def test_a_date_is_read_in_its_spelling(shop, spelled):
    shop.load(dated(spelled))
    assert shop.column("select order_date from fact_orders") == [dt.date(2026, 3, 14)]


def test_one_telling_date_decides_the_column_and_later_files(shop):
    shop.load(dated("02/03/2026", "13/03/2026"))
    later = shop.load("order_id;date;amount\n9;04/03/2026;1\n")
    assert shop.column("select distinct extract(month from order_date) from fact_orders") == [3]
    assert "Dates such as 03/04/26: Day first" in " ".join(later.files[0].reading)


def test_a_files_own_proof_beats_what_is_remembered(shop):
    shop.load(dated("13/03/2026"))
    shop.load("order_id;date;amount\n8;03/14/2026;1\n9;03/04/2026;1\n")
    assert shop.column("select distinct extract(month from order_date) from fact_orders") == [3]


@pytest.mark.parametrize(
    "days", [("02/03/2026", "04/03/2026"), ("13/03/2026", "03/14/2026", "02/03/2026")]
)
def test_dates_that_fit_two_orders_are_asked_about(shop, days):
    result = shop.load(dated(*days))
    assert result.status == "refused"
    assert "--date-order" in result.message
    assert (result.question.setting, sorted(result.question.choices)) == (
        "date_order",
        ["dmy", "mdy"],
    )


@pytest.mark.parametrize(
    "day", ["2026-02-30", "1969-12-31", "2101-01-01", "26-08-01", "2026-03-14 25:00", "14"]
)
def test_an_unreal_date_is_rejected(shop, day):
    shop.load(dated("2026-03-14", "2026-03-15", day))
    assert shop.rejects() == [(4, "invalid_date")]


def test_a_timestamp_keeps_its_day_unless_a_zone_is_given(shop):
    shop.load(dated("2026-03-14T23:30:00-08:00", "2026-03-14 23:30"), timezone="Europe/Berlin")
    assert shop.column(
        "select extract(day from order_date) from fact_orders order by order_id"
    ) == [15, 14]


@pytest.mark.parametrize(
    ("spelled", "currency"),
    [
        *(
            (text, None)
            for text in (
                "1234.5",
                "1,234.50",
                "1.234,50",
                "1 234,50",
                "1'234.50",
                "+1234.5",
            )
        ),
        ("1.2345E+03", None),
        ("$1,234.50", "$"),
        *(
            ("1.234,50 €", "EUR"),
            ("£1,234.50", "GBP"),
            ("1\u202f234,50\u00a0€", "EUR"),
            ("CHF 1234.50", "CHF"),
        ),
    ],
)
def test_money_is_read_in_its_spelling(shop, spelled, currency):
    shop.load(priced(spelled))
    assert shop.rows("select amount, currency from fact_orders") == [(Decimal("1234.5"), currency)]


@pytest.mark.parametrize(
    "spelled", ["-5.00", "(5.00)", "5.00-", "−5.00", "-$5.00", "$-5.00", "($5.00)", "'-5.00"]
)
def test_a_negative_amount_is_read_in_its_spelling(shop, spelled):
    shop.load(priced(spelled), negatives="returns")
    assert shop.revenue() == -5


@pytest.mark.parametrize(
    "text",
    [
        "1e3",
        "5.12E+11",
        "inf",
        "five",
        "1.2.3",
        "12,34.5",
        "0.1234567",
        "1" * 14,
        "5%",
        "--5",
    ],
)
def test_money_that_cannot_be_held_exactly_is_rejected(shop, text):
    shop.load(priced("1.50", "2.50", text))
    assert shop.rejects() == [(4, "invalid_amount")]


def test_a_number_that_reads_two_ways_is_asked_about(shop):
    assert "--decimal" in shop.load(priced("1.200", "3")).message
    shop.load(priced("1.200", "3"), decimal=",")
    assert shop.revenue() == 1203


def test_currencies_are_never_added(shop):
    result = shop.load(priced("€5.00", "£7.00"))
    assert [(one.currency, one.read) for one in result.money] == [("EUR", 5), ("GBP", 7)]
    assert shop.column("select amount_read from runs") == [None]


def test_ids_are_text_and_a_point_zero_on_all_is_dropped(shop):
    shop.load(
        "order_id,date,customer_id,sku,amount\n1,2026-03-01,17850.0,NA,1\n2,2026-03-01,NA,B,1\n"
    )
    assert shop.rows("select customer_id, product_id from fact_orders order by order_id") == [
        ("17850", "NA"),
        ("(unknown)", "B"),
    ]


def test_a_destroyed_id_never_merges_orders_or_customers(shop):
    rows = ["5.12E+12,7,Ann", "5.12E+12,8,Bob", "1,4.1E+11,Cy", "2,4.1E+11,Di"]
    result = shop.load(
        "order_id,customer_id,customer,date,amount\n" + "".join(f"{r},2026-03-01,1\n" for r in rows)
    )
    assert shop.column("select count(*) from dim_customers") == [2]
    assert [line for line, reasons in shop.rejects() if "damaged_id" in reasons] == [2, 3]
    assert "2 rows had a customer or product id cut short" in " ".join(result.files[0].notes)


def test_the_locale_data_is_what_its_library_gives():
    written = runpy.run_path(str(ROOT / "tools" / "locale_data.py"))["text"]()
    assert written == (ROOT / "src/retail_etl/contract/words/locales.toml").read_text("utf-8")


@pytest.mark.parametrize(
    ("day", "amount", "value"),
    [
        ("14 марта 2026", '"₦25,000"', 25000),
        ("2026年3月14日", "Rp 1.500.000", 1500000),
        ("14 de março de 2026", '"12,50 zł"', 12.5),
        ("Sat Mar 14 2026 10:00:00 GMT+0100 (Central European Time)", " $ -   ", 0),
        ("14 Mart 2026", "5.00 CR", -5),
    ],
)
def test_any_countrys_months_and_signs(shop, day, amount, value):
    shop.load(f"date,product,amount\n{day},UNKNOWN,{amount}\n", negatives="returns")
    found = shop.rows("select cast(order_date as varchar), amount, product_id from fact_orders")
    assert found == [("2026-03-14", value, "(unknown)")]


# All that ISO 4217 gives three decimals.
@pytest.mark.parametrize("currency", ["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"])
def test_thousandths_of_a_currency_are_not_taken_for_thousands(shop, currency):
    export = f"date,product,amount\n2026-03-14,Tea,{currency} 25.500\n"
    assert shop.load(export).question.text == "How is 25.500 to be read?"
    shop.load(export, decimal=".")
    assert shop.revenue() == Decimal("25.5")


@pytest.mark.parametrize("mark", [".", ","])
@pytest.mark.parametrize("kind", ["text", "binary"])
def test_many_numbers_read_by_their_shapes_are_as_each_by_itself(monkeypatch, mark, kind):
    dice = random.Random(1)
    forms = [
        "#",
        "##.##",
        "#,###.##",
        "#.###,##",
        "$##.#",
        "(##,##)",
        "##,## €",
        "Rs.###",
        "##%",
        "-0.0#",
    ]
    forms += [
        "#.#######",
        "##.###############",
        "#############",
        "###,-",
        "１#.５",
        "# ###",
        "## CR",
        "x#",
        "-",
    ]
    texts = [re.sub("#", lambda _: dice.choice("0123456789"), one) for one in forms * 60]
    values = pl.Series([*texts, None])

    def read():
        evidence = numbers.profile("Total", values, kind)
        return numbers.parse(values, mark, kind, percent=None), evidence

    monkeypatch.setattr(numbers, "_MANY_VALUES", 10**6)
    each, its_evidence = read()
    monkeypatch.setattr(numbers, "_MANY_VALUES", 10)
    by_shape, evidence = read()
    assert each["value"].count() > 400
    assert (by_shape.to_dicts(), evidence) == (each.to_dicts(), its_evidence)
