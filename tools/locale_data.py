"""Write the month names, weekdays and currency signs of Babel's locales to `words/locales.toml`.

Opening them all takes longer than a small load, and Babel does not fit a Lambda package beside
Polars. So they are taken once, here: python tools/locale_data.py
"""

import datetime as dt
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.core import get_cldr_version, get_global
from babel.numbers import get_territory_currencies

from retail_etl.contract.vocabulary import plain

TARGET = Path(__file__).parent.parent / "src/retail_etl/contract/words/locales.toml"
# So that a currency which has ended since, and is in older exports, stays known.
IN_USE_BETWEEN = dt.date(2010, 1, 1), dt.date(2026, 1, 1)


def official_locales():
    """The locale of each official language of each country, the most widely official first."""
    pairs = [
        (language, territory)
        for territory, languages in sorted(get_global("territory_languages").items())
        for language, facts in sorted(languages.items())
        if facts["official_status"] in ("official", "de_facto_official")
    ]
    countries = Counter(language for language, _ in pairs)
    for language, territory in sorted(pairs, key=lambda pair: -countries[pair[0]]):
        try:
            yield Locale.parse(f"{language}_{territory}"), territory
        except (UnknownLocaleError, ValueError):
            continue


def names(calendar):
    for context in ("format", "stand-alone"):
        for width in ("wide", "abbreviated"):
            for number, name in calendar[context][width].items():
                if len(word := plain(name).removeprefix("de ")) > 1 and not re.search(r"\d", word):
                    yield number, word


def months(locales):
    """By language, each month's names with bars between them."""
    found = defaultdict(lambda: defaultdict(set))
    for locale, _ in locales:
        for number, word in names(locale.months):
            found[locale.language][number].add(word)
    return {
        language: ",".join("|".join(sorted(own[number])) for number in range(1, 13))
        for language, own in found.items()
        if len(own) == 12
    }


def signs(locales):
    """The currencies that each sign stands for in their own countries."""
    english, found = Locale("en"), defaultdict(dict)
    for locale, territory in locales:
        for code in get_territory_currencies(territory, *IN_USE_BETWEEN):
            for symbols in (locale.currency_symbols, english.currency_symbols):
                sign = re.sub("[\u200e\u200f]", "", symbols.get(code, code)).replace("\u202f", " ")
                found[sign.replace("\xa0", " ")][code] = None
                found[code][code] = None
    return {sign: " ".join(codes) for sign, codes in sorted(found.items())}


def text():
    locales = list(official_locales())
    weekdays = sorted({word for locale, _ in locales for _, word in names(locale.days)})
    lines = [
        f"# From the Unicode CLDR {get_cldr_version()} (Unicode licence), through Babel.",
        "# Written by tools/locale_data.py. Do not edit.",
        f"weekdays = {json.dumps(','.join(weekdays), ensure_ascii=False)}",
    ]
    for title, table in (("months", months(locales)), ("signs", signs(locales))):
        lines.append(f"\n[{title}]")
        lines += [
            " = ".join(json.dumps(one, ensure_ascii=False) for one in item)
            for item in table.items()
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(text(), "utf-8")
