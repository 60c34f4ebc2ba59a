"""Money in another currency, at the latest rate of the seven days up to its day."""

import datetime as dt

import polars as pl

from retail_etl.contract import currencies
from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.errors import UsageError
from retail_etl.model.tables import RATES, SCALE
from retail_etl.storage.snapshot import Snapshot

_OLDEST = dt.timedelta(days=6)  # before the day itself
_PAIR = ["from_currency", "to_currency"]

c = pl.col


def code_of(typed: str) -> str:
    """`eur` and `€` are EUR."""
    if not currencies.is_a_unit(typed):
        raise UsageError(f"--in takes a currency's code, such as EUR, not {typed!r}.")
    return currencies.unit(typed)


def factors(state: Snapshot, wanted: pl.DataFrame) -> pl.DataFrame:
    """Add the `factor` for each `day`, `from_currency` and `to_currency`. It is null without a rate.

    Of one day's rates, the one that is given beats its inverse, and that one through a third currency.
    """
    given = state.read(RATES).select("date", *_PAIR, factor=c("rate").cast(pl.Float64))
    inverse = given.select(
        "date", from_currency="to_currency", to_currency="from_currency", factor=1 / c("factor")
    )
    both, pairs = pl.concat([given, inverse]), wanted.select(_PAIR).unique()
    first = both.join(pairs, on="from_currency", how="semi").rename({"to_currency": "through"})
    second = both.join(pairs, on="to_currency", how="semi").rename({"from_currency": "through"})
    crossed = first.join(second, on=["date", "through"]).sort("through")
    crossed = crossed.select("date", *_PAIR, c("factor") * c("factor_right"))
    rates = pl.concat([both, crossed]).unique(["date", *_PAIR], keep="first").sort("date")
    found = wanted.sort("day").join_asof(
        rates, left_on="day", right_on="date", by=_PAIR, tolerance=_OLDEST, check_sortedness=False
    )
    is_same = c("from_currency").eq_missing(c("to_currency"))
    return found.with_columns(factor=pl.when(is_same).then(1.0).otherwise("factor")).drop("date")


def times_factor(money: str | pl.Expr) -> pl.Expr:
    """To a millionth, so that no sum depends on how its lines are rounded."""
    amount = (c(money) if isinstance(money, str) else money).cast(WIDE_MONEY)
    converted = (amount.cast(pl.Float64) * c("factor")).round(SCALE).cast(WIDE_MONEY, strict=False)
    return pl.when(c("factor") == 1).then(amount).otherwise(converted).name.keep()
