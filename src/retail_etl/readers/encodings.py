"""A text's encoding, as charset-normalizer tells it. Where it has no sure answer, that is a question."""

import re

import charset_normalizer
from charset_normalizer import CharsetMatch

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.questions import answer
from retail_etl.model.errors import AmbiguousError, RefusedError
from retail_etl.model.results import Question

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"]
_WESTERN = "cp1252"
CODE_PAGES = {
    _WESTERN: "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "cp1253": "Greek",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp850": "Western European, from DOS",
}
# What other scripts look like in Windows-1252. The library ranks a few short words by chance.
_NOT_WESTERN = re.compile(r"[\xa1-\xff]{4}|[a-z][³¹¿ýþð]\w")
_MOST_ANSWERS = 8


def of(sample: bytes) -> str:
    """Raises `AmbiguousError` if several fit, and the header's words do not tell."""
    found = charset_normalizer.from_bytes(
        sample, threshold=1, cp_isolation=[*_UNICODE, *CODE_PAGES], preemptive_behaviour=False
    )
    fitting = {name: one for one in found for name in one.could_be_from_charset}
    if "utf_8" in fitting:
        return "utf_8"
    if b"\0" in sample or not fitting:
        if not (wide := [name for name in fitting if name in _UNICODE]):
            raise RefusedError(
                "it is not text in a usual encoding. Export it as CSV, or name that with --encoding."
            )
        return wide[0]
    pages = {name: match for name, match in fitting.items() if name in CODE_PAGES}
    known = {name: _known_words(match) for name, match in pages.items()}
    best = [name for name in pages if known[name] == max(known.values())]
    if _WESTERN in best and not _NOT_WESTERN.search(str(pages[_WESTERN])):
        return _WESTERN
    if len({str(pages[name]) for name in best}) == 1:
        return best[0]
    raise _unsure({name: pages[name] for name in best})


def _known_words(match: CharsetMatch) -> int:
    headers = re.split(r"[,;\t|]", str(match).partition("\n")[0][:2000])
    return sum(bool(classes_in(one)) for one in headers if not one.isascii())


def _unsure(pages: dict[str, CharsetMatch]) -> AmbiguousError:
    """No answer shows a cell, since that may be a customer's name."""
    names = list(pages)[:_MOST_ANSWERS]
    answers = [answer(f"{CODE_PAGES[name]} ({name})", encoding=name) for name in names]
    text = "It is not UTF-8. Which alphabet is its text in?"
    return AmbiguousError(
        "its encoding is not clear. Name it with --encoding, or save it as UTF-8.",
        Question(setting="encoding", choices=names, text=text, answers=answers),
    )
