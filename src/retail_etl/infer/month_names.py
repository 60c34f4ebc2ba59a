"""The month that a date names, in any language."""

import re
from collections import Counter, defaultdict
from functools import cache

from retail_etl.contract.vocabulary import locale_data, plain

# As people type them, beside what the locales have.
_MORE = {"sept": 9, "mrz": 3, "maerz": 3, "fev": 2, "фев": 2, "сен": 9, "ноя": 11, "agt": 8}
_FILLER = re.compile(
    r"(?<![^ ])(st|nd|rd|th|er|o|of|de|del|den|d|r|г|года|р|m|tues|thurs?)(?![^ ])"
)


@cache
def _months() -> tuple[dict[str, int], dict[str, int]]:
    """The month of each name in most languages, and in Croatian, whose `listopad` is not November."""
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    croatian = {}
    for language, listed in locale_data()["months"].items():
        for number, names in enumerate(listed.split(","), 1):
            for name in names.split("|"):
                if language == "hr":
                    croatian[name] = number
                else:
                    votes[name][number] += 1
    return {name: own.most_common(1)[0][0] for name, own in votes.items()} | _MORE, croatian


@cache
def _weekdays() -> frozenset[str]:
    return frozenset(locale_data()["weekdays"].split(","))


def month_in(text: str, *, in_croatian: bool = False) -> int | None:
    """Beside the name, the text may have only numbers, a weekday and words such as `of`.

    Example:
        >>> month_in("Sat, 14th of March 2026"), month_in("14 maja 2026 r."), month_in("14 boxes")
        (3, 5, None)
    """
    months, bare = _months()[in_croatian], re.sub(r"\d+", " ", plain(text))
    if found := months.get(" ".join(bare.split())):
        return found
    words = _FILLER.sub(" ", bare).split()
    names = [" ".join(words)]
    for cut in range(1, len(words)):
        ends = " ".join(words[:cut]), " ".join(words[cut:])
        names += [name for name, other in (ends[::-1], ends) if other in _weekdays()]
    return next((months[name] for name in names if name in months), None)
