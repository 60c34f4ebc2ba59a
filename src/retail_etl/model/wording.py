"""Counts, money and days in words, the same on every page and terminal."""

import datetime as dt
from decimal import ROUND_HALF_UP, Decimal, localcontext

_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label_of(file: str, sheet: str | None) -> str:
    return f"{file} [{sheet}]" if sheet else file


def plain_money(amount: Decimal, grouping: str = "") -> str:
    """Every significant place, and at least two: 465.00, 1.305."""
    whole, _, places = f"{amount + 0:{grouping}f}".partition(".")
    return f"{whole}.{places.rstrip('0'):0<2}"


def cents(amount: Decimal) -> Decimal:
    with localcontext(rounding=ROUND_HALF_UP):
        return Decimal(f"{amount:.2f}")


def affixes(currency: str | None) -> tuple[str, str]:
    """What stands before and after an amount."""
    unit = _SIGNS.get(currency or "", currency or "")
    return ("", f"\N{NO-BREAK SPACE}{unit}") if unit.isalpha() else (unit, "")


def money(amount: Decimal, currency: str | None) -> str:
    """With every significant place, so that a balance can be checked by eye."""
    before, after = affixes(currency)
    return f"{'-' if amount < 0 else ''}{before}{plain_money(abs(amount), ',')}{after}"


def day(date: dt.date) -> str:
    """With the month's name, so that a wrong answer about dates shows."""
    return f"{date.day} {date:%B %Y}"


def days(first: dt.date, last: dt.date) -> str:
    """A span, as in `1 to 3 April 2026`."""
    if first == last:
        return day(last)
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day} to {day(last)}"
    return f"{day(first)} to {day(last)}"
