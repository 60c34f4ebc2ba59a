"""Which column holds which field, by the contract and by synonyms."""

import difflib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import (
    as_list,
    find_column,
    header_score,
    is_rate,
    known_as,
    known_headers,
    meant,
    says_of_tax,
    simplify,
    synonyms,
)
from retail_etl.contract.in_words import field_name
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import distance, is_looked_up, owner_of
from retail_etl.contract.questions import about_columns, answer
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
WHOLE_ORDER = re.compile(r"order|invoice|grand")
_A_FIGURE = re.compile(r"\W*\d[\W\d]*")
_ADD_A_HEADER = "The first row looks like data: add a header row that names the columns."
_FEES = {"fee", "fees", "gebuhr", "frais", "comision"}
_OF_THE_ORDER: dict[Field, Field] = {
    "tax": "order_tax",
    "shipping": "order_shipping",
    "discount": "order_discount",
    "refund": "order_refund",
}


class UnmappedError(AmbiguousError):
    """A needed field has no column, so the table may not hold orders at all."""

    def __init__(
        self,
        message: str,
        absent: Sequence[Field] = (),
        free: Sequence[str] = (),
        mapped: dict[Field, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.absent = absent
        self.mapped = mapped or {}
        self.free = free  # the columns that no field has


class Found(BaseModel):
    """What a file's values add to the names of its columns.

    Attributes:
        ignored: Columns that do not hold what their names say, or that a better one replaces.
        totals: Further columns that may be the line's total.
        has_lines: An order has several rows, though no product tells them apart.
        subtotal_mark: A column that is blank just on the rows that sum up a group.
    """

    model_config = ConfigDict(frozen=True)

    ignored: list[str] = []
    columns: dict[Field, str] = {}
    totals: list[str] = []
    has_lines: bool = False
    subtotal_mark: str | None = None


@dataclass(frozen=True)
class Mapping:
    """A header's columns, by their fields.

    Attributes:
        totals: Columns that may be the line's total, best first; empty once the contract names one.
        added: Further columns that add to a mapped one, as a second tax does.
        others: For each field, the columns that have its name too.
    """

    columns: dict[Field, str]
    totals: list[str]
    added: dict[str, list[str]]
    others: dict[Field, list[str]]

    @property
    def taken(self) -> set[str]:
        more = (column for columns in self.added.values() for column in columns)
        return {*self.columns.values(), *self.totals, *more}

    @property
    def has_value(self) -> bool:
        return bool(self.totals or self.columns.keys() & set(LINE_VALUE))


def map_columns(header: Sequence[str], contract: Contract, found: Found) -> Mapping:
    """The whole mapping.

    Raises:
        UnmappedError: If a needed field has no column. It says which `--map` to type.
        AmbiguousError: If two columns have an equal claim to a field.
    """
    mapping = propose(header, contract, found)
    _require_a_header(header, mapping, contract)
    _refuse_rivals(mapping)
    if absent := absent_fields(mapping, contract):
        raise _unmapped(absent, header, mapping)
    for name in contract.carried_columns():
        _must_find(name, header, "carry onto the fact")
    return mapping


def propose(header: Sequence[str], contract: Contract, found: Found) -> Mapping:
    """As much of the mapping as the contract, the values and the names give, in that order."""
    columns = _named_columns(header, contract)
    key = [_must_find(name, header, "use in the key") for name in contract.key]
    unused = {find_column(name, header) for name in contract.unused}
    spoken_for = {*columns.values(), *unused}
    columns |= {
        field: column
        for field, column in found.columns.items()
        if field not in contract.columns and column not in spoken_for and column in header
    }
    unused |= {*found.ignored, *found.totals}
    totals: list[str] = []
    others: dict[Field, list[str]] = {}
    for field in synonyms() if contract.synonyms else ():
        if field in (*contract.columns, *columns) or _STANDS_IN_FOR.get(field) in columns:
            continue
        free = _named_like(
            field, [one for one in header if one not in {*columns.values(), *unused}]
        )
        if field == "amount":
            if not columns.keys() & {"total", "gross_amount", "order_subtotal", "order_total"}:
                more = (one for one in found.totals if one not in spoken_for and one in header)
                totals = [*_best_totals(free, header), *more]
        elif free:
            columns[field], others[field] = free[0], free[1:]
    _use_runners_up(columns, others)
    if key:
        columns["order_id"] = key[-1]
    elif "order_id" not in (*columns, *contract.columns):
        stand_in = columns.get("line_id") or find_column("id", header)
        if stand_in and stand_in not in found.ignored:
            columns["order_id"] = stand_in
    free = [one for one in header if one not in {*columns.values(), *totals, *unused}]
    added = _map_by_words(columns, [one for one in free if not is_looked_up(one)], contract)
    for field in contract.also.keys() & columns.keys():
        more_columns = dict.fromkeys(find_column(name, header) for name in contract.also[field])
        added[columns[field]] = [column for column in more_columns if column]
    _respect_owners(columns, totals, {*contract.columns, *found.columns})
    return Mapping(columns, totals, added, others)


def _named_like(field: Field, free: list[str]) -> list[str]:
    """The best first. A name that is known only by its words yields to one that is listed."""
    names = synonyms()[field]

    def rank(column: str) -> tuple[int, int, bool, int]:
        known = known_as(column, field)
        # An order changes when any of its lines does.
        nearness = -distance(column) if field == "updated_at" else distance(column)
        is_by_words = known != simplify(column) and not owner_of(column)[0]
        return nearness, _rank_by_tax(column, field), is_by_words, names.index(known)

    return sorted((one for one in free if known_as(one, field) in names), key=rank)


def _best_totals(named: list[str], header: Sequence[str]) -> list[str]:
    listed = [one for one in named if meant(one) == simplify(one) or owner_of(one)[0]]
    has_the_lines = any(not WHOLE_ORDER.search(meant(one)) for one in listed)
    totals = listed if has_the_lines else named
    # Beside a fee, the net is the payout.
    if any(_FEES & set(plain(column).split()) for column in header) and len(totals) > 1:
        totals = [column for column in totals if not simplify(column).startswith("net")] or totals
    # What was paid may be only a part, so it stands for a total only where there is none.
    return [column for column in totals if simplify(column) != "amountpaid"] or totals


def _respect_owners(columns: dict[Field, str], totals: list[str], settled: set[Field]) -> None:
    """An order's money is counted once, and a list's price only where the lines have no value."""
    for field, of_the_order in _OF_THE_ORDER.items():
        column = columns.get(field, "")
        is_the_orders = owner_of(column)[0] in ("order", "refund") and not is_rate(column)
        if is_the_orders and field not in settled and of_the_order not in columns:
            columns[of_the_order] = columns.pop(field)
    has_own_value = any(not owner_of(total)[0] for total in totals) or "amount" in columns
    is_listed = is_looked_up(columns.get("unit_price", "")) and "unit_price" not in settled
    if has_own_value and is_listed:
        del columns["unit_price"]


def _rank_by_tax(column: str, field: Field) -> int:
    """A total without tax is the best. A net price may also be one after its discount."""
    with_tax, without_tax = says_of_tax(column)
    if plain(column).replace(" ", "") in known_headers() or not (with_tax or without_tax):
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
                r"[^\d ]",
                words["filler"].removed_from(words[field].removed_from(owner_of(column)[1])),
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


def _use_runners_up(columns: dict[Field, str], others: dict[Field, list[str]]) -> None:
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


def _refuse_rivals(mapping: Mapping) -> None:
    columns = mapping.columns
    for field, others in mapping.others.items():
        if field in columns:
            _refuse_twins(field, [columns[field], *others])
    reduced = [
        column
        for column in mapping.others.get("unit_price", [])
        if re.match("sales?p|selling|pricepaid|discounted|final", simplify(column))
    ]
    if reduced and not mapping.totals and "amount" not in columns:
        raise _several("unit_price", [columns["unit_price"], *reduced])
    if "unit_price" not in columns:
        _refuse_twins("amount", mapping.totals)


def _several(field: Field, rivals: list[str]) -> AmbiguousError:
    ways = " or ".join(map_flag(field, column) for column in rivals)
    answers = (answer(f"“{column}”", columns={field: column}) for column in rivals)
    question = about_columns(
        field, f"Which column holds the {field_name(field)}?", rivals, *answers
    )
    return AmbiguousError(f"several columns could be {field}. Choose with {ways}.", question)


def _named_columns(header: Sequence[str], contract: Contract) -> dict[Field, str]:
    """A single name must be there. Of a list, the first that is there counts. An empty name maps nothing."""
    columns: dict[Field, str] = {}
    for field, names in contract.columns.items():
        if isinstance(names, str) and names:
            columns[field] = _must_find(names, header, f"use as {field}")
        elif found := next(
            filter(None, (find_column(name, header) for name in as_list(names))), None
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
    twins = [column for column in twins if says_of_tax(column) == says_of_tax(ranked[0])]
    if len(twins) > 1 and field in ("order_id", "order_date", "quantity", "unit_price", "amount"):
        raise _several(field, twins)


def absent_fields(mapping: Mapping, contract: Contract) -> list[Field]:
    present = {
        *mapping.columns,
        *(["amount"] if mapping.totals else []),
        *(["order_date"] if contract.date else []),
    }
    needed: list[Field] = ["order_date", *contract.require]
    if not mapping.has_value:
        needed.append("amount")
    return [field for field in dict.fromkeys(needed) if field not in present]


def map_flag(field: str, column: str) -> str:
    return "--map " + shlex.quote(f"{field}={column}")


def looks_like_data(header: Sequence[str]) -> bool:
    data = (
        r'@|":|^[-+$€£]?\d[\d.,/: -]*$' if header_score(header, Contract()) else r"@|\d[ .,/:-]\d"
    )
    return any(re.search(rf"{data}|^[-+$€£]?\d+$", cell) for cell in header)


def _require_a_header(header: Sequence[str], mapping: Mapping, contract: Contract) -> None:
    """Values can tell the columns of a file that has no header, and its first sale would be lost.

    A number may still name a column, as in `--map amount=2026`, and pandas counts them: 0, 1, 2.
    """
    figures: tuple[Field, ...] = ("quantity", *LINE_VALUE)
    told = ["order_date", *(field for field in figures if field not in contract.columns)]
    names = [*mapping.totals, *(name for field, name in mapping.columns.items() if field in told)]
    day = mapping.columns.get("order_date", "")
    has_a_day = re.search(r"\d\D+\d", day) and classes_in(day).isdisjoint({"date", "time", "day"})
    is_counted = all(name == str(number) for number, name in enumerate(header))
    if (has_a_day or any(map(_A_FIGURE.fullmatch, names))) and not is_counted:
        raise UnmappedError(f"it has no header. {_ADD_A_HEADER}")


def _found(header: Sequence[str]) -> str:
    # Without a header row, the first row holds a customer's details, which no message may repeat.
    if looks_like_data(header):
        return _ADD_A_HEADER
    return f"The columns found are: {', '.join(name[:40] for name in header[:100])}."


def _unmapped(absent: list[Field], header: Sequence[str], mapping: Mapping) -> RefusedError:
    found = _found(header)
    listed = found.startswith("The columns")
    free = [
        name
        for name in header
        if listed and name not in (*mapping.columns.values(), *mapping.totals)
    ]
    advice = "Name them with: " + " ".join(map_flag(field, "COLUMN") for field in absent)
    if "amount" in absent:
        advice += " (or unit_price, if the column is the price of one)"
    if "order_date" in absent:
        advice += ". If the file has no dates, give --date YYYY-MM-DD"
    return UnmappedError(
        f"no column for {', '.join(absent)}. {found} {advice}.", absent, free[:200], mapping.columns
    )


def likeness(field: Field, column: str) -> float:
    """From 0 to 1, how much a header looks like one of the field's names."""
    bare = simplify(column)
    return max(
        0.8 if len(name) > 3 and name in bare else difflib.SequenceMatcher(None, bare, name).ratio()
        for name in synonyms().get(field, [field])
    )
