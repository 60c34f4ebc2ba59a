"""What one status or type means, by the vocabulary."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from retail_etl.contract.model import Meaning
from retail_etl.contract.vocabulary import plain, vocabulary

_A_DATE = re.compile(r"(?=.*[1-9])\d{1,4}[-/. ]\w{1,9}[-/. ]+\d{1,4}|[a-zA-Z]{3,9} \d\d?,? \d{4}")


class Sense(NamedTuple):
    """A status, understood.

    Attributes:
        meaning: For a line with a positive value. None if the words are unknown.
        explains_minus: A negative line with this status is a return.
        has_failed: Such a return did not go through.
    """

    meaning: Meaning | None
    explains_minus: bool = False
    has_failed: bool = False


@lru_cache(maxsize=8192)
def sense(status: str, *, is_type: bool = False, pays_by_transfer: bool = False) -> Sense:
    """The first rule that fits decides.

    status                 meaning
    Cancelled, not paid    void
    Partially refunded     sale: the amount tells how much came back
    Refund failed          sale
    Payment failed         void
    Deposit paid           sale, but as a type of transaction it is other
    Order rescinded        unknown
    """
    words = vocabulary("statuses")

    def has(name: str) -> bool:
        return words[name].among(status)

    if not plain(status):
        return Sense("sale" if re.fullmatch(r"[-_./ ]*", status) else None)
    is_other = has("other") or (has("transfer") and not pays_by_transfer)
    if is_other and is_type:
        return Sense("other")
    gives_back = has("return") or "chargeback" in plain(status).replace(" ", "")
    found = Sense("sale", gives_back, has("failed"))
    if has("failed"):
        is_a_step = has("return") or has("delivery") or plain(status).startswith("cancel")
        is_void = not is_a_step or has("cancelled")
        return found._replace(meaning="void" if is_void else "sale")
    if has("cancelled") or has("void") or has("return"):
        return found._replace(meaning=_of_an_undoing(status))
    if has("negation") and has("decisive"):
        return Sense(None)
    if has("sale") or (has("tender") and not is_other):
        return found
    if is_other:
        return Sense("other")
    rest = words["transfer"].removed_from(words["plain"].removed_from(status))
    return found if not rest or (has("transfer") and pays_by_transfer) else Sense(None)


def _of_an_undoing(status: str) -> Meaning:
    """For a status that speaks of a cancellation or a return."""
    words = vocabulary("statuses")
    if words["partly"].among(status):
        return "sale"
    first_word = plain(status).partition(" ")[0]
    is_final = words["cancelled"].is_all_of(first_word) and not words["not_yet"].among(first_word)
    is_done = plain(status).endswith(" and refunded")
    if (
        words["not_yet"].among(status)
        and not is_done
        and not (is_final and first_word.endswith(("d", "t")))
    ):
        return "sale"
    if words["return"].among(status) and words["cancelled"].among(status):
        # It is the return that was cancelled, unless the status starts by saying that the order was.
        return "void" if is_final else "sale"
    return "return" if words["return"].among(status) else "void"


def in_a_ledger(types: Collection[str]) -> dict[str, Meaning]:
    """Beside `Invoice`, a `Payment` only settles one. Beside `Sale`, a `Purchase` is the shop's own."""
    words = vocabulary("statuses")
    rules: list[tuple[str, str, Meaning]] = [
        ("invoice", "return_beside_invoice", "return"),
        ("invoice", "other_beside_invoice", "other"),
        ("selling", "other_beside_selling", "other"),
    ]
    return {
        plain(word): meaning
        for context, listed, meaning in rules
        if any(map(words[context].is_all_of, types))
        for word in types
        if words[listed].is_all_of(word)
    } | {plain(word): "sale" for word in types if words["invoice"].is_all_of(word)}


def says_something(cell: str) -> bool:
    """In a column such as `Cancelled By` or `Return Reason`."""
    words = vocabulary("statuses")
    is_denied = words["no"].is_all_of(cell) or words["plain"].is_all_of(cell)
    is_denied = is_denied or (words["negation"].among(cell) and bool(sense(cell).meaning))
    return bool(plain(cell)) and not is_denied and plain(cell) != "not applicable"


def is_yes(cell: str) -> bool:
    """In a column such as `Returned`, a date says yes too."""
    return vocabulary("statuses")["yes"].is_all_of(cell) or bool(_A_DATE.match(cell))


def flag_meaning(header: str) -> Meaning | None:
    """What a yes means in a column such as `is_test` or `Returned?`."""
    rest = vocabulary("columns")["around_a_flag"].removed_from(header)
    words = vocabulary("statuses")
    if words["return"].is_all_of(rest):
        return "return"
    return "void" if words["cancelled"].is_all_of(rest) or words["void"].is_all_of(rest) else None


def is_type_column(header: str) -> bool:
    """In a status, Refund says what became of a sale. In a type, it says that the line is none."""
    words = vocabulary("columns")
    is_type = words["type"].among(header) or words["type_compounds"].among(header)
    return is_type or header.lower().endswith("type")


def may_hold_statuses(header: str) -> bool:
    """`Order Type` and `Delivery Status` may. `Product Type` and `Marital Status` do not."""
    words = vocabulary("columns")
    rest = words["of_the_sale"].removed_from(header)
    if words["type"].is_all_of(rest) or words["type_compounds"].is_all_of(rest):
        return True
    rest = words["of_a_step"].removed_from(rest)
    return words["status"].is_all_of(rest) or words["status_compounds"].is_all_of(rest)
