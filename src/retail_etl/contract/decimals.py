"""Money with as many decimals as its currency has."""

from decimal import ROUND_HALF_UP, Decimal, localcontext

from retail_etl.contract import currencies
from retail_etl.model.wording import affixes

_PLACES = dict.fromkeys(currencies.WITHOUT_MINOR_UNITS, 0)
_PLACES |= dict.fromkeys(currencies.WITH_THOUSANDTHS, 3)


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
