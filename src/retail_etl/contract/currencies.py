"""Currency codes, the signs that name one, and the signs that several share."""

import re

from retail_etl.contract.vocabulary import locale_data

_CODES = (
    "USD EUR GBP CAD AUD NZD CHF JPY CNY HKD SGD INR SEK NOK DKK PLN CZK HUF RON MXN BRL ZAR AED "
    "SAR TRY KRW ILS THB IDR MYR PHP VND PKR NGN UAH ARS CLP COP RUB TWD"
)
# By the sign in capitals.
_SIGNS = (
    "€=EUR EURO=EUR £=GBP ₹=INR ₩=KRW ₺=TRY ₪=ILS ฿=THB ₱=PHP ₫=VND ₽=RUB ₴=UAH ₦=NGN RP=IDR "
    "US$=USD CA$=CAD AU$=AUD A$=AUD NZ$=NZD HK$=HKD R$=BRL ZŁ=PLN KČ=CZK "
    "EUROS=EUR E£=EGP S$=SGD S/.=PEN TL=TRY ZL=PLN LEI=RON FR.=CHF SFR.=CHF RMB=CNY 円=JPY 원=KRW "
    "РУБ=RUB Р=RUB Р.=RUB ГРН=UAH ТГ=KZT Đ=VND VNĐ=VND บาท=THB TK=BDT"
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
    "元": "CNY TWD",
}
# A lone letter is more often a size or a unit, as in 5K and 2 L.
_OF_LOCALES = {
    sign.upper(): codes
    for sign, codes in locale_data()["signs"].items()
    if " " not in codes and (sign == "R" or not re.fullmatch("[A-Z\u200b]", sign))
}
SHARED["$"] = " ".join(dict.fromkeys(f"{SHARED['$']} {locale_data()['signs']['$']}".split()))
_KNOWN = _OF_LOCALES | NAMED | {sign.upper(): sign for sign in SHARED} | {"￥": "¥"}
# What the column `currency` holds for a sign in capitals. One that is a word may have a full stop.
UNITS = {
    sign.rstrip(".") + dot: unit
    for sign, unit in _KNOWN.items()
    for dot in ("", ".")
    if not dot or sign.rstrip(".")[-1].isalpha()
} | _KNOWN
_IN_WORDS = {
    **dict.fromkeys(("pound", "sterling", "pound sterling", "pounds sterling"), "GBP"),
    "british pound": "GBP",
    "dollar": "$",
    "us dollar": "USD",
    "canadian dollar": "CAD",
    "australian dollar": "AUD",
    "swiss franc": "CHF",
    "yen": "JPY",
    "yuan": "CNY",
    "rupee": "Rs",
    "indian rupee": "INR",
    "rupiah": "IDR",
    "zloty": "PLN",
    "won": "KRW",
}
# What stands beside a number's digits, and may be one of the `UNITS`.
BESIDE_DIGITS = r"([^\d\s.,'()+%-]([^\d()+%-]*[^\d\s.,'()+%-])?(\.\s|\.$)?)"

# In minor units, as payment services count them. Other currencies have hundredths.
WITHOUT_MINOR_UNITS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF".split()  # noqa: SIM905
WITH_THOUSANDTHS = ["BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND"]


def unit(text: str) -> str:
    """What the column `currency` holds for a code or sign."""
    return UNITS.get(text.upper(), text.upper())


def as_typed(text: str) -> str:
    """A setting may also name its currency in words, as in `Pounds`."""
    text = " ".join(text.split())
    return _IN_WORDS.get(text.casefold().removesuffix("s"), text)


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
