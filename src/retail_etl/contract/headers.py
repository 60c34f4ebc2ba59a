"""What one header means, whatever its spelling or language."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from retail_etl.contract.header_words import in_english
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import may_hold, owner_of
from retail_etl.contract.vocabulary import vocabulary

_DIGIT = re.compile("[0-9]")

_UNIT = re.compile(
    r"\s*[(\[][^)\]]*[)\]]\s*$|\s+\d+([.,]\d+)?\s*%$|[\s_]+(in )?(usd|eur|gbp|cad|aud|chf|inr|utc|cents|pence)$"
)
_NUMBER = re.compile(r"#|(?<![a-z])(no|nr|num|nbr)(?![a-z])")


@lru_cache(maxsize=8192)
def simplify(header: str) -> str:
    """A header without case, accents, spacing or unit: `Order No.`, `OrderNo` and `order_number` are one."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).casefold().replace("º", "°").strip()
    words = unicodedata.normalize("NFKD", _UNIT.sub("", words) or words)
    return re.sub(r"[\W_]+", "", _NUMBER.sub("number", words))


def in_cents(header: str) -> bool:
    return bool(re.search(r"(?i)(?<![a-z])(cents|pence)\W*$", header))


def is_rate(header: str) -> bool:
    """`Tax 5%` names the rate of a column of money."""
    return bool(re.search(r"(?<!\d)(?<!\d )%", header)) or vocabulary("columns")["rate"].among(
        header
    )


@cache
def synonyms() -> dict[Field, list[str]]:
    listed = tomllib.loads(files(__package__).joinpath("synonyms.toml").read_text("utf-8"))
    known: dict[Field, list[str]] = {}
    for field, names in listed.items():
        bare = [name.replace(" ", "") for name in names]
        known[field] = bare + [name[:-6] + "no" for name in bare if name.endswith("number")]  # type: ignore[index]
    return known


@cache
def known_headers() -> frozenset[str]:
    return frozenset(name for names in synonyms().values() for name in names)


def header_score(cells: Iterable[str | None], contract: Contract) -> int:
    """How many different cells of a row read as column names."""
    named = {simplify(name) for names in contract.columns.values() for name in as_list(names)} - {
        ""
    }
    names = {simplify(cell): cell for cell in cells if cell}
    known = names.keys() & (known_headers() | named)
    return len(known) + sum(
        bool(in_english(cell)) for name, cell in names.items() if name not in known
    )


def best_header(rows: Sequence[Sequence[str | None]], contract: Contract) -> tuple[int, int]:
    """The highest score of any row, and the first row that has it."""
    best, top = 0, 0
    for index, row in enumerate(rows):
        # Scoring is dear, and a row of orders has too few cells without digits to beat a header.
        may_beat = best < 2 or sum(not _DIGIT.search(cell) for cell in row if cell) > best
        if may_beat and (score := header_score(row, contract)) > best:
            best, top = score, index
    return best, top


def find_column(name: str, header: Sequence[str]) -> str | None:
    if name in header:
        return name
    return next((column for column in header if simplify(column) == simplify(name) != ""), None)


def as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


@lru_cache(maxsize=65536)
def known_as(column: str, field: Field) -> str:
    """The synonym that a header stands for. `Total excl. VAT` is a total, and `Prezzo` a price."""
    owner, own = owner_of(column)
    if owner:
        names = (known_as(one, field) for one in (f"{owner} {own}", own))
        return next(
            (one for one in names if may_hold(owner, field) and one in synonyms()[field]), ""
        )
    name = simplify(column)
    if name in known_headers():
        return name
    rest = _UNIT.sub("", column) or column
    if field in ("amount", "unit_price") and any(says_of_tax(rest)):
        for listed in ("with_tax", "without_tax", "tax"):
            rest = vocabulary("columns")[listed].removed_from(rest)
    return simplify(rest if simplify(rest) in known_headers() else in_english(rest) or column)


def meant(column: str) -> str:
    """The header as `simplify` gives it, but in English if only its words are known."""
    owner, own = owner_of(column)
    name = known_as(own, "order_id")
    return f"{owner}{name.removeprefix(owner)}" if owner else name


def says_of_tax(column: str) -> tuple[bool, bool]:
    words = vocabulary("columns")
    return words["with_tax"].among(column), words["without_tax"].among(column)
