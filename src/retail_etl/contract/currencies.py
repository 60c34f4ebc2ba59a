"""Currency codes, the signs that name one, and the signs that several share."""

import re

_CODES = (
    "USD EUR GBP CAD AUD NZD CHF JPY CNY HKD SGD INR SEK NOK DKK PLN CZK HUF RON MXN BRL ZAR AED "
    "SAR TRY KRW ILS THB IDR MYR PHP VND PKR NGN UAH ARS CLP COP RUB TWD"
)
# By the sign in capitals.
_SIGNS = (
    "€=EUR EURO=EUR £=GBP ₹=INR ₩=KRW ₺=TRY ₪=ILS ฿=THB ₱=PHP ₫=VND ₽=RUB ₴=UAH ₦=NGN RP=IDR "
    "US$=USD CA$=CAD AU$=AUD A$=AUD NZ$=NZD HK$=HKD R$=BRL ZŁ=PLN KČ=CZK"
)
NAMED = {code: code for code in _CODES.split()} | {"US $": "USD", "AU $": "AUD"}
NAMED |= dict(pair.split("=") for pair in _SIGNS.split())
# The currencies that each of the other signs may mean, the likeliest first.
SHARED = {
    "$": "USD CAD AUD NZD MXN SGD HKD TWD ARS CLP COP BRL UYU DOP JMD TTD BBD BSD BZD FJD XCD NAD",
    "C$": "CAD NIO",
    "¥": "JPY CNY",
    "kr": "SEK NOK DKK ISK",
    "Rs": "INR PKR LKR NPR MUR",
}
_SPELLINGS = {sign.upper() + dot: sign for sign in SHARED for dot in {"", "." * sign.isalpha()}}
# What the column `currency` holds for a sign in capitals.
UNITS = NAMED | _SPELLINGS
SIGN = "(?i)(" + "|".join(map(re.escape, sorted(UNITS, key=len, reverse=True))) + ")"

# In minor units, as payment services count them. Other currencies have hundredths.
WITHOUT_MINOR_UNITS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split()  # noqa: SIM905
WITH_THOUSANDTHS = ["BHD", "JOD", "KWD", "OMR", "TND"]


def unit(text: str) -> str:
    """What the column `currency` holds for a code or sign."""
    return UNITS.get(text.upper(), text.upper())


def is_a_unit(text: str) -> bool:
    return text.upper() in UNITS or bool(re.fullmatch("[A-Za-z]{3}", text))


def may_mean(sign: str, currency: str) -> bool:
    return sign == currency or currency in SHARED.get(sign, "").split()


def named_in(text: str) -> set[str]:
    """The units that a header or a title names, as in `Total (€)` or `All amounts in USD`."""
    signs = r"(?:US|CA|AU|NZ|HK|[ACR])?\$|[€£¥₹₩₺₪฿₱₫₽]"
    # In lower case, `try` and `cop` are words.
    codes = "|".join([*_CODES.split(), "(?i:usd|eur|euro|gbp|cad|aud|chf|inr|jpy)"])
    return set(map(unit, re.findall(rf"{signs}|(?<![A-Za-z])(?:{codes})(?![A-Za-z])", text)))
