"""What a header is called in English, by its words in any of many languages."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

from retail_etl.contract.vocabulary import Words, plain

_JOINING = "joining"
_SHORTEST_PART = 3  # of a word that is joined to another, as in `Bestelldatum`
# Only these are known at the end of an unknown word: `update` is no date.
_COMPOUND_ENDINGS = {
    *("price", "amount", "total", "quantity", "name", "cost"),
    *("datum", "preis", "betrag", "summe", "menge", "nummer", "prijs", "bedrag", "pris", "belopp"),
}


@cache
def _lists() -> tuple[dict[str, str], list[tuple[str, str]], dict[frozenset[str], str]]:
    """The class of each word, that of each stem, and the synonym for each set of classes."""
    text = files(__package__).joinpath("words", "headers.toml").read_text("utf-8")
    data = tomllib.loads(text)
    entries = [
        (plain(entry), name)
        for name, listed in data["words"].items()
        for entry in Words.listed_in(listed).entries
    ]
    whole = {entry.removesuffix("*"): name for entry, name in reversed(entries)}
    stems = [(entry[:-1], name) for entry, name in entries if entry.endswith("*")]
    synonyms = {
        frozenset(classes.split()): synonym
        for synonym, ways in data["headers"].items()
        for classes in ways
    }
    return whole, stems, synonyms


@lru_cache(maxsize=8192)
def in_english(header: str) -> str | None:
    """The synonym that the header's words make up, or None if it has any other word.

    Example:
        >>> in_english("Prezzo_unitario"), in_english("Bestelldatum"), in_english("harga_beli")
        ('unit price', 'order date', None)
    """
    classes = _classes(plain(header))
    return _lists()[2].get(frozenset(classes) - {_JOINING}) if classes else None


@lru_cache(maxsize=8192)
def classes_in(header: str) -> frozenset[str]:
    """What the known words of a header are about, whatever others it has.

    Example:
        >>> sorted(classes_in("order_line/price_subtotal"))
        ['order', 'price', 'total']
    """
    words, found = (
        plain(re.sub(r"(?<=[A-Z])(?=[A-Z][a-z])|\d+", " ", header[:200])).split(),
        list[str](),
    )
    while words:
        phrases = ((count, _classes(" ".join(words[:count]))) for count in (3, 2, 1))
        count, classes = next((one for one in phrases if one[1]), (1, None))
        found += classes or _within(words[0])
        del words[:count]
    return frozenset(found) - {_JOINING}


def _within(word: str) -> list[str]:
    """The known parts of a compound, or of a phrase in a script that has no spaces."""
    if word[-1] > "\u0dff":
        ends = (end for end in range(min(len(word), 12), 0, -1) if word[:end] in _lists()[0])
        end = next(ends, 0)
        rest = word[end or 1 :]
        return ([_lists()[0][word[:end]]] if end else []) + (_within(rest) if rest else [])
    endings = (word[start:] for start in range(3, len(word) - 3))
    return next(([_lists()[0][one]] for one in endings if one in _COMPOUND_ENDINGS), [])


@lru_cache(maxsize=8192)
def _classes(text: str) -> tuple[str, ...] | None:
    """Of the known words that the text is made of. The longest word is tried first."""
    whole, stems, _ = _lists()
    if not text:
        return ()
    for end in range(len(text), 0, -1):
        word, rest = text[:end], text[end:]
        is_word = word in whole and _may_part(word, rest)
        if is_word and (others := _classes(rest.strip())) is not None:
            return (whole[word], *others)
    word, _, rest = text.partition(" ")
    found = next((name for stem, name in stems if word.startswith(stem)), None)
    # A stem takes an ending, but not a further word.
    is_ending = any(word.startswith(stem) and len(word) - len(stem) <= 3 for stem, _ in stems)
    others = _classes(rest) if found and is_ending else None
    return None if found is None or others is None else (found, *others)


def _may_part(word: str, rest: str) -> bool:
    """Short words of an alphabet would be found within any longer one."""
    if not rest or rest.startswith(" ") or word[-1] > "\u0dff":
        return True
    following = rest.partition(" ")[0]
    return len(word) >= _SHORTEST_PART and (
        len(following) >= _SHORTEST_PART or following in ("id", "nr", "no")
    )
