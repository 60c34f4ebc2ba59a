"""Money to its currency's smallest unit. `money.js` does the same for the months that a page adds up."""

from decimal import ROUND_HALF_UP, Decimal, localcontext

import polars as pl

from retail_etl.contract import currencies
from retail_etl.model.wording import affixes

_PLACES = dict.fromkeys(currencies.WITHOUT_MINOR_UNITS, 0)
_PLACES |= dict.fromkeys(currencies.WITH_THOUSANDTHS, 3)

c = pl.col


def places(currency: str | None) -> int:
    """The yen has no decimals, and the Kuwaiti dinar has three."""
    return _PLACES.get(currency or "", 2)


def in_digits(amount: Decimal, currency: str | None) -> str:
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{amount:z,.{places(currency)}f}"


def shown(amount: Decimal, currency: str | None) -> str:
    """As in `-€1,200.50` and `1,615 JPY`."""
    digits, (before, after) = in_digits(amount, currency), affixes(currency)
    return f"{'-' * digits.startswith('-')}{before}{digits.removeprefix('-')}{after}"


def rounded(money: pl.Expr, currency: str | None) -> pl.Expr:
    return money.round(places(currency), "half_away_from_zero")


def to_minor_units(sums: pl.DataFrame, currency: str | None) -> pl.DataFrame:
    """Round each sum, and then work out the gross and the margin again, so that the figures still add up."""
    money = pl.selectors.decimal() - pl.selectors.by_name("units", require_all=False)
    found = sums.with_columns(rounded(money.as_expr(), currency))
    if "gross" in sums.columns:
        found = found.with_columns(gross=c("revenue") + c("discounts") + c("returns"))
    if "margin" in sums.columns:
        found = found.with_columns(margin=c("revenue") - c("revenue_without_cost") - c("cost"))
    return found
