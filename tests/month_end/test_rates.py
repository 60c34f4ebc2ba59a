import datetime as dt
from decimal import Decimal

import pytest

import retail_etl

SHAPES = {
    "to before from": "date,to,from,rate\n2026-09-18,USD,EUR,1.25\n",
    "a base": "Date,Quote,Base,Rate\n2026-09-18,USD,EUR,1.25\n",
    "a pair": "Date,Pair,Rate\n2026-09-18,EUR/USD,1.25\n",
    "a pair's column": "Date,EURUSD\n2026-09-18,1.25\n",
    "German": "Datum;Von;Nach;Kurs\n18.09.2026;EUR;USD;1,25\n",
    "per": "Date,USD per EUR\n2026-09-18,1.25\n",
    "a day's close": "date,pair,open,close\n2026-09-18,EURUSD,1.2,1.25\n",
    "for one": "id,date,from,to,unit,rate\n7,2026-09-18,EUR,USD,1.00,1.25\n",
    "the central bank's": (
        "Date,USD,JPY,CYP,CZK,DKK,GBP,HUF,PLN,CHF,\n"
        "2026-09-18,1.25,160.12,N/A,25.1,7.46,0.85123,390.5,4.3,0.94,\n"
    ),
}
FAULTY = {
    "Date,Currency,Rate\n2026-09-18,USD,1.25\n": "does not say both currencies",
    "date,from,to,rate\n2026-09-18,EUR,USD,0\n": "line 2 has no rate above zero",
    "date,from,to,rate\n2026-09-18,EUR,USD,1.2\n2026-09-19,EUR,,1.3\n": "line 3 has no currency",
    "date,from,to,rate\n2026-09-18,EUR,USD,1.2\n2026-09-18,EUR,USD,1.3\n": "lines 2 and 3",
    "date,from,to,rate\n2026-09-18,EUR,GBP,0.8\n2026-09-18,GBP,EUR,0.8\n": "lines 2 and 3",
    "Date,USD,JPY,GBP\n2026-09-18,1.35,175,0.87\n": "does not say both currencies",
    "date,currency,base_currency,rate\n2026-09-18,GBP,EUR,1.25\n": "which way round",
    "date,from,to,units,rate\n2026-09-18,GBP,EUR,100,125\n": "for how many",
    "date,amount,from,to,rate\n2026-09-18,100,GBP,EUR,125\n": "for how many",
    "date,from,to,rate per 100\n2026-09-18,JPY,EUR,0.62\n": "for several units",
    "Rates for 1000 units,\n,\ndate,KRW/EUR\n2026-09-18,0.62\n": "for several units",
    "date,from,to,rate\n2026-09-18,100 JPY,EUR,0.62\n": "'100 JPY' may mean",
    "date,pair,Einheit,close\n2026-09-18,JPY/EUR,100,0.62\n": "'Einheit' may say",
    '{"unit": 100, "rates": [{"date": "2026-09-18", "pair": "JPYEUR", "rate": 0.62}]}': "unit: 100",
    "Date,CAD,GBP,JPY\n2026-09-18,1.3,0.8,150\n": "does not say both currencies",
}


def revenue_in(shop, into):
    made = retail_etl.statement(warehouse=shop.warehouse, into=into)
    return [(one.currency, one.revenue) for one in made.totals]


@pytest.mark.parametrize("listed", SHAPES.values(), ids=SHAPES)
def test_a_list_of_rates_is_read_the_right_way_round(shop, listed):
    shop.load(listed)
    query = "select date, from_currency, rate from exchange_rates where to_currency = 'USD'"
    assert shop.rows(query) == [(dt.date(2026, 9, 18), "EUR", Decimal("1.25"))]


@pytest.mark.parametrize(("listed", "cause"), FAULTY.items())
def test_doubtful_rates_are_refused(shop, listed, cause):
    run = shop.load(shop.file(listed, "rates.csv"))
    assert run.status == "refused"
    assert cause in run.message


def test_sales_with_a_column_called_rate_are_sales(shop):
    shop.load("date,sku,currency,rate\n2026-09-18,MUG,EUR,10.00\n2026-09-19,PAN,EUR,30.00\n")
    assert shop.revenue() == 40


def test_a_rate_holds_for_a_week_and_the_rest_is_shown_apart(sold):
    sold.load("date,from,to,rate\n2026-07-27,EUR,USD,2\n2026-09-14,USD,EUR,0.8\n")
    made = retail_etl.statement(warehouse=sold.warehouse, into="usd")
    assert [(one.currency, one.revenue) for one in made.totals] == [("USD", 50), ("EUR", 20)]
    assert [(one.what, one.amount) for one in made.left_out] == [("no_rate", 20)]
    assert "from EUR to USD for 1 day, the first being 2026-08-03" in made.notes[0]


def test_two_rates_of_a_day_give_a_third(shop):
    shop.load("order_id,date,amount\n1,2026-09-18,£8.00\n2,2026-09-18,$5.00\n")
    shop.load("date,from,to,rate\n2026-09-18,EUR,GBP,0.8\n2026-09-18,EUR,USD,1.25\n")
    assert revenue_in(shop, "USD") == [("USD", Decimal("12.50")), ("$", 5)]


def test_rounding_makes_no_cent_of_returns(shop):
    shop.load("order_id,date,quantity,unit_price,discount,total\n1,2026-09-18,1,€20,€4,€16\n")
    shop.load("date,from,to,rate\n2026-09-18,EUR,USD,1.0003\n")
    [total] = retail_etl.statement(warehouse=shop.warehouse, into="USD").totals
    assert (total.gross, total.discounts, total.returns, total.revenue) == (20, 4, 0, 16)


def test_converted_money_has_its_currencys_decimals(shop):
    shop.load("order_id,date,amount\n1,2026-09-18,€10.01\n")
    shop.load("date,from,to,rate\n2026-09-18,EUR,JPY,161.37\n2026-09-18,EUR,KWD,0.3342\n")
    # 1,615.3137 yen and 3.345342 dinars
    for into, text in (("JPY", "1,615"), ("KWD", "3.345")):
        amount, page = Decimal(text.replace(",", "")), shop.folder / f"{into}.html"
        assert revenue_in(shop, into) == [(into, amount)]
        [view] = retail_etl.dashboard(warehouse=shop.warehouse, into=into, output=page).views
        assert (view.revenue, view.average_order_value) == (amount, amount)
        assert f">{text}\N{NO-BREAK SPACE}{into}<" in page.read_text("utf-8")


def test_a_newer_rate_outranks_an_older_one_written_the_other_way_round(sold):
    sold.load("date,from,to,rate\n2026-09-18,EUR,USD,9\n")
    sold.load("date,from,to,rate\n2026-09-18,USD,EUR,0.8\n")
    sold.rebuild()
    assert revenue_in(sold, "USD") == [("USD", 50), ("EUR", 20)]


def test_lists_of_one_load_must_agree(shop):
    one = shop.file("date,from,to,rate\n2026-09-18,EUR,USD,9\n", "one.csv")
    other = shop.file("date,from,to,rate\n2026-09-18,USD,EUR,0.8\n", "other.csv")
    run = retail_etl.load(one, other, warehouse=shop.warehouse, dashboard=False)
    assert run.status == "refused"
    assert "one by one" in run.message


@pytest.mark.parametrize(
    "listed",
    [
        "month,from,to,rate\n2026-09,EUR,USD,1.25\n",
        "valid_to,valid_from,from,to,rate\n2026-09-30,2026-09-01,EUR,USD,1.25\n",
    ],
)
def test_a_rate_may_be_for_a_period(sold, listed):
    sold.load(listed)
    assert revenue_in(sold, "USD") == [("USD", 50), ("EUR", 20)]
