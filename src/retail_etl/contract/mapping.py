"""Which column holds which field, by the contract and by synonyms."""

import difflib
import re
import shlex
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from retail_etl.contract.header_words import in_english
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.questions import about_columns, answer, field_name
from retail_etl.contract.vocabulary import plain, vocabulary
from retail_etl.model.errors import AmbiguousError, RefusedError

LINE_VALUE: tuple[Field, ...] = (
    "amount",
    "unit_price",
    "gross_amount",
    "total",
    "order_subtotal",
    "order_total",
)

# A field that is only looked for when a better one is absent.
_STANDS_IN_FOR: dict[Field, Field] = {
    "sku": "product_id",
    "customer_first_name": "customer_name",
    "customer_last_name": "customer_name",
}
_BY_WORDS: tuple[Field, ...] = ("tax", "shipping", "charges", "discount")
_FEES = {"fee", "fees", "gebuhr", "frais", "comision"}
_NESTED_LINES = {"items", "lineitems", "lines", "orderlines", "orderitems", "products"}
_UNIT = re.compile(
    r"\s*[(\[][^)\]]*[)\]]\s*$|\s+\d+([.,]\d+)?\s*%$|[\s_]+(in )?(usd|eur|gbp|cad|aud|chf|inr|utc|cents|pence)$"
)
_AN_ID = re.compile(r"^(number|ref|reference)$")
_NUMBER = re.compile(r"#|(?<![a-z])(no|nr|num|nbr)(?![a-z])")


class UnmappedError(AmbiguousError):
    """A needed field has no column, so the table may not hold orders at all."""

    def __init__(
        self, message: str, absent: Sequence[Field] = (), free: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.absent = absent
        self.free = free  # the columns that no field has


@dataclass(frozen=True)
class Mapping:
    columns: dict[Field, str]
    # Columns that may be the line's total, best first; empty once the contract names one.
    totals: list[str]
    # Further columns that add to a mapped one, as a second tax does.
    added: dict[str, list[str]]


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
def _known_headers() -> frozenset[str]:
    return frozenset(name for names in synonyms().values() for name in names)


def header_score(cells: Iterable[str | None], contract: Contract) -> int:
    """How many different cells of a row read as column names."""
    named = {simplify(name) for names in contract.columns.values() for name in _as_list(names)} - {
        ""
    }
    names = {simplify(cell): cell for cell in cells if cell}
    known = names.keys() & (_known_headers() | named)
    return len(known) + sum(
        bool(in_english(cell)) for name, cell in names.items() if name not in known
    )


def find_column(name: str, header: Sequence[str]) -> str | None:
    if name in header:
        return name
    return next((column for column in header if simplify(column) == simplify(name) != ""), None)


def map_columns(header: Sequence[str], contract: Contract) -> Mapping:
    """Raises `UnmappedError`, with guesses and the `--map` to type, when a needed field has no column."""
    columns = _named_columns(header, contract)
    key = [_must_find(name, header, "use in the key") for name in contract.key]
    unused = [find_column(name, header) for name in contract.unused]
    totals: list[str] = []
    others: dict[Field, list[str]] = {}
    for field, names in synonyms().items() if contract.synonyms else ():
        if field in contract.columns or _STANDS_IN_FOR.get(field) in columns:
            continue
        known = {column: _known_as(column, field) for column in header}
        free = [
            one for one in header if one not in (*columns.values(), *unused) and known[one] in names
        ]
        # A name that is known only by its words yields to one that is listed.
        free.sort(
            key=lambda one: (
                _rank_by_tax(one, field),
                known[one] != simplify(one),
                names.index(known[one]),
            )
        )
        if field == "amount":
            named = columns.keys() & {"total", "gross_amount", "order_subtotal", "order_total"}
            listed = [one for one in free if meant(one) == simplify(one)]
            totals = [] if named else listed or free
        elif free:
            _refuse_twins(field, free)
            columns[field] = free[0]
            others[field] = free[1:]
    _use_runners_up(columns, others, totals)
    # Then the net is the payout.
    if any(_FEES & set(plain(column).split()) for column in header) and len(totals) > 1:
        totals = [column for column in totals if not simplify(column).startswith("net")] or totals
    # What was paid may be only a part, so it stands for a total only where there is none.
    totals = [column for column in totals if simplify(column) != "amountpaid"] or totals
    if "unit_price" not in columns:
        _refuse_twins("amount", totals)
    if key:
        columns["order_id"] = key[-1]
    elif "order_id" not in columns:
        stand_in = columns.get("line_id") or find_column("id", header)
        if stand_in and "order_id" not in contract.columns:
            columns["order_id"] = stand_in
    free = [column for column in header if column not in (*columns.values(), *totals, *unused)]
    added = _map_by_words(columns, free, contract)
    for field in contract.also.keys() & columns.keys():
        found = dict.fromkeys(find_column(name, header) for name in contract.also[field])
        added[columns[field]] = [column for column in found if column]
    mapping = Mapping(columns, totals, added)
    if absent := _absent_fields(mapping, contract, header):
        raise _unmapped(absent, header, mapping)
    for name in contract.extra.values():
        _must_find(name, header, "carry onto the fact")
    return mapping


def _known_as(column: str, field: Field) -> str:
    """The synonym that a header stands for. `Total excl. VAT` is a total, and `Prezzo` a price."""
    name = simplify(column)
    if name in _known_headers():
        return name
    rest = _UNIT.sub("", column) or column
    if field in ("amount", "unit_price") and any(_says_of_tax(rest)):
        for listed in ("with_tax", "without_tax", "tax"):
            rest = vocabulary("columns")[listed].removed_from(rest)
    return simplify(rest if simplify(rest) in _known_headers() else in_english(rest) or column)


def meant(column: str) -> str:
    """The header as `simplify` gives it, but in English if only its words are known."""
    return _known_as(column, "order_id")


def _says_of_tax(column: str) -> tuple[bool, bool]:
    words = vocabulary("columns")
    return words["with_tax"].among(column), words["without_tax"].among(column)


def _rank_by_tax(column: str, field: Field) -> int:
    """A total without tax is the best. A net price may also be one after its discount."""
    with_tax, without_tax = _says_of_tax(column)
    if plain(column).replace(" ", "") in _known_headers() or not (with_tax or without_tax):
        return 1
    return 0 if without_tax and field == "amount" else 2 + with_tax


def _map_by_words(
    columns: dict[Field, str], free: list[str], contract: Contract
) -> dict[str, list[str]]:
    """Map columns such as `County Tax` and `Shipping & Handling`. Returns those that add to another."""
    words, added = vocabulary("columns"), dict[str, list[str]]()
    for field in _BY_WORDS if contract.synonyms else ():
        found = [
            column
            for column in free
            if words[field].among(column) and not is_rate(column)
            if not re.search(
                r"[^\d ]", words["filler"].removed_from(words[field].removed_from(column))
            )
        ]
        free = [column for column in free if column not in found]
        if found and field not in contract.columns and f"order_{field}" not in columns:
            if field == "shipping":  # beside what was charged, its cost is the shop's own
                charged = [one for one in found if re.search("charge|paid", plain(one))]
                columns[field] = next(iter(charged), columns.get(field, found[0]))
                continue
            first = columns.setdefault(field, found[0])
            # A total is the sum of the others already, and a second discount may be the same one.
            is_whole = field == "discount" or is_rate(first) or "total" in plain(first)
            if parts := [one for one in found if one != first and "total" not in plain(one)]:
                added |= {} if is_whole or _is_their_sum(first, parts) else {first: parts}
    is_tax_refund = (words["tax"].among(one) and "refund" in plain(one) for one in free)
    if "refund" in columns.keys() - contract.columns and any(is_tax_refund):
        columns["net_refund"] = columns.pop("refund")
    return added


def _is_their_sum(first: str, parts: list[str]) -> bool:
    """As `Tax` is beside `State Tax` and `County Tax`, or `GST` beside `CGST` and `SGST`."""
    name = simplify(first).removesuffix("amount")
    is_bare = name in ("tax", "taxes", "gst", "vat") and not re.search(r"\d", first)
    return name == "charges" or (
        is_bare and (name.startswith("tax") or all(name in simplify(part) for part in parts))
    )


def _use_runners_up(
    columns: dict[Field, str], others: dict[Field, list[str]], totals: list[str]
) -> None:
    """A second column for a field can change the money too."""
    if others.get("status") and "line_status" not in columns:
        columns["line_status"] = others["status"][0]
    if (
        "order_discount" in others
        and is_rate(columns["order_discount"])
        and "discount" not in columns
    ):
        # A share of the order is that share of each line.
        columns["discount"] = columns.pop("order_discount")
    reduced = [
        column
        for column in others.get("unit_price", [])
        if re.match("sales?p|selling|pricepaid|discounted|final", simplify(column))
    ]
    if reduced and not totals and "amount" not in columns:
        raise _several("unit_price", [columns["unit_price"], *reduced])


def _several(field: Field, rivals: list[str]) -> AmbiguousError:
    ways = " or ".join(map_flag(field, column) for column in rivals)
    answers = (answer(f"“{column}”", columns={field: column}) for column in rivals)
    question = about_columns(
        field, f"Which column holds the {field_name(field)}?", rivals, *answers
    )
    return AmbiguousError(f"several columns could be {field}. Choose with {ways}.", question)


def _as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _named_columns(header: Sequence[str], contract: Contract) -> dict[Field, str]:
    """A single name must be there. Of a list, the first that is there counts. An empty name maps nothing."""
    columns: dict[Field, str] = {}
    for field, names in contract.columns.items():
        if isinstance(names, str) and names:
            columns[field] = _must_find(names, header, f"use as {field}")
        elif found := next(
            filter(None, (find_column(name, header) for name in _as_list(names))), None
        ):
            columns[field] = found
    return columns


def _must_find(name: str, header: Sequence[str], purpose: str) -> str:
    if column := find_column(name, header):
        return column
    raise UnmappedError(f"there is no column {name!r} to {purpose}. {_found(header)}")


def _refuse_twins(field: Field, ranked: list[str]) -> None:
    """Two columns of the same name would give different numbers, and nothing says which is meant."""
    twins = [column for column in ranked if simplify(column) == simplify(ranked[0])]
    twins = [column for column in twins if _says_of_tax(column) == _says_of_tax(ranked[0])]
    if len(twins) > 1 and field in ("order_id", "order_date", "quantity", "unit_price", "amount"):
        raise _several(field, twins)


def _absent_fields(mapping: Mapping, contract: Contract, header: Sequence[str]) -> list[Field]:
    """A file needs no order id. But one that may be there under another name is asked for."""
    present = {
        *mapping.columns,
        *(["amount"] if mapping.totals else []),
        *(["order_date"] if contract.date else []),
    }
    needed: list[Field] = ["order_date", *contract.require]
    if not present & set(LINE_VALUE):
        needed.append("amount")
    free = [name for name in header if name not in (*mapping.columns.values(), *mapping.totals)]
    may_have_id = _guess("order_id", free) or any(_AN_ID.search(simplify(name)) for name in free)
    may_have_id = may_have_id and not contract.recognise  # a preset knows its platform's names
    if contract.columns.get("order_id") != "" and (may_have_id or not present >= set(needed)):
        needed.insert(0, "order_id")
    return [field for field in dict.fromkeys(needed) if field not in present]


def map_flag(field: str, column: str) -> str:
    return "--map " + shlex.quote(f"{field}={column}")


def _found(header: Sequence[str]) -> str:
    # Without a header row, the first row holds a customer's details, which no message may repeat.
    data = (
        r'@|":|^[-+$€£]?\d[\d.,/: -]*$' if header_score(header, Contract()) else r"@|\d[ .,/:-]\d"
    )
    if any(re.search(rf"{data}|^[-+$€£]?\d+$", cell) for cell in header):
        return "The first row looks like data: add a header row that names the columns."
    return f"The columns found are: {', '.join(name[:40] for name in header[:100])}."


def _unmapped(absent: list[Field], header: Sequence[str], mapping: Mapping) -> RefusedError:
    found = _found(header)
    listed = found.startswith("The columns")
    free = [
        name
        for name in header
        if listed and name not in (*mapping.columns.values(), *mapping.totals)
    ]
    guesses = {field: _guess(field, free) for field in absent}
    flags = " ".join(map_flag(field, guess or "COLUMN") for field, guess in guesses.items())
    advice = f"{'Best guess' if any(guesses.values()) else 'Name them with'}: {flags}"
    if "amount" in absent:
        advice += " (or unit_price, if the column is the price of one)"
    if "amount" in absent and any(simplify(name) in _NESTED_LINES for name in header):
        advice += ". Lines that are nested inside their order are not read: export one record for each line"
    if "order_id" in absent:
        advice += ". If the file has no order numbers, give --map order_id="
    if "order_date" in absent:
        advice += ". If the file has no dates, give --date YYYY-MM-DD"
    return UnmappedError(
        f"no column for {', '.join(absent)}. {found} {advice}.", absent, free[:200]
    )


def likeness(field: Field, column: str) -> float:
    """From 0 to 1, how much a header looks like one of the field's names."""
    bare = simplify(column)
    return max(
        0.8 if len(name) > 3 and name in bare else difflib.SequenceMatcher(None, bare, name).ratio()
        for name in synonyms().get(field, [field])
    )


def _guess(field: Field, free: list[str]) -> str | None:
    best = max(free[:200], key=lambda column: likeness(field, column), default=None)
    return best if best and likeness(field, best) >= 0.7 else None
