"""Lists of words in many languages, from the files in `words/`, and finding them in a text."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

# Thai, Chinese, Japanese and Korean need not put spaces between their words.
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_BETWEEN_WORDS = re.compile(r"[^\w*\u0e00-\u0e7f\u3099\u309a]+|_")
_LONGEST = 200


def without_accents(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("ı", "i")
    return unicodedata.normalize("NFC", bare)


@lru_cache(maxsize=8192)
def plain(text: str) -> str:
    """The words of a text with single spaces: `IS_Refunded?` and `isRefunded` are `is refunded`."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:_LONGEST])
    return " ".join(_BETWEEN_WORDS.sub(" ", without_accents(apart.casefold())).split())


@dataclass(frozen=True)
class Words:
    """One list. An entry may have several words, and end in `*`."""

    entries: tuple[str, ...]

    @classmethod
    def listed_in(cls, text: str) -> "Words":
        return cls(tuple(entry.strip() for entry in re.split(r"[,\n]", text) if entry.strip()))

    def among(self, text: str) -> bool:
        """Whether the text has one of the words."""
        spaced = f" {plain(text)} "
        return any(needle in spaced for needle, _ in _needles(self.entries))

    def is_all_of(self, text: str) -> bool:
        """Whether the text has words, and no others than these."""
        return bool(plain(text)) and not self.removed_from(text)

    def removed_from(self, text: str) -> str:
        """The text's other words."""
        rest = f" {plain(text)} "
        for needle, is_stem in _needles(self.entries):
            while (start := rest.find(needle)) >= 0:
                end = start + len(needle)
                rest = f"{rest[:start]} {rest[rest.index(' ', end) if is_stem else end :]} "
        return " ".join(rest.split())


@cache
def _needles(entries: tuple[str, ...]) -> list[tuple[str, bool]]:
    """What to search for, the longest first, and whether the rest of its word goes with it."""
    found = []
    for entry in map(plain, entries):
        stem = entry.removesuffix("*")
        if _UNSPACED.search(stem):
            found.append((stem, False))
        else:
            found.append((f" {stem}", True) if entry != stem else (f" {stem} ", False))
    return sorted(found, key=lambda needle: -len(needle[0]))


@cache
def vocabulary(name: str) -> dict[str, Words]:
    """The lists of `words/<name>.toml`."""
    text = files(__package__).joinpath("words", f"{name}.toml").read_text("utf-8")
    return {key: Words.listed_in(listed) for key, listed in tomllib.loads(text).items()}


@cache
def locale_data() -> dict[str, Any]:
    """The `months`, `weekdays` and currency `signs` of every country's languages."""
    return tomllib.loads(files(__package__).joinpath("words", "locales.toml").read_text("utf-8"))
