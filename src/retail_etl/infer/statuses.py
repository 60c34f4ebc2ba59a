"""Which columns say what became of a sale, and what they say of each row."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Field
from retail_etl.contract.owners import is_looked_up
from retail_etl.contract.vocabulary import plain, vocabulary
from retail_etl.infer import words
from retail_etl.infer.plan import Evidence, Plan, by_distinct
from retail_etl.infer.words import Sense
from retail_etl.model.columns import Checked

ANY_OTHER = "*"  # in `--status`, stands for the words that nothing else knows

_FIELDS: tuple[Field, ...] = ("status", "line_status", "line_type")
_VOIDING: tuple[Field, ...] = ("cancelled_at", "is_test")
_NUMBER = r"^[^\pL]{0,4}\d[\d.,' ]*[^\pL]{0,4}$"
_MOST_WORDS, _MOST_UNDER_ANY_NAME = 2_000, 15  # a column with more holds something else
_SAID = pl.Schema(
    {
        "status": pl.String(),
        "meaning": pl.String(),
        "explains_minus": pl.Boolean(),
        "has_failed": pl.Boolean(),
    }
)

c = pl.col


def _candidates(plan: Plan) -> list[str]:
    """The columns that no field has, and that the contract has not ruled out."""
    contract = plan.contract
    if not contract.synonyms:
        return []
    is_open = {"state"} - contract.columns.keys()
    taken = {*(one for field, one in plan.mapped.items() if field not in is_open), *plan.totals}
    taken |= {find_column(name, plan.header) or "" for name in contract.unused}
    return [column for column in plan.header if column not in taken and not is_looked_up(column)]


def _hidden(plan: Plan) -> list[str]:
    """A column of any name may hold statuses, but its words must show that."""
    is_ruled_out = any(plan.contract.columns.get(field) == "" for field in _FIELDS)
    not_of_the_sale = vocabulary("columns")["not_of_the_sale"]
    taken = {*plan.number_columns, *plan.contract.carried_columns(), *plan.contract.key}
    others = (column for column in _candidates(plan) if column not in taken)
    return [] if is_ruled_out else [one for one in others if not not_of_the_sale.among(one)]


def _possible_flags(plan: Plan) -> list[str]:
    refund = (
        [plan.mapped["refund"]] if "refund" in plan.mapped.keys() - plan.contract.columns else []
    )
    free = (column for column in _candidates(plan) if column not in plan.number_columns)
    return [column for column in (*free, *refund) if words.flag_meaning(column)]


def _named(columns: dict[Field, str]) -> list[str]:
    return [columns[field] for field in _FIELDS if field in columns]


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    evidence = Evidence()
    for column in (*_named(plan.mapped), *_hidden(plan)):
        cells = text.select(plan.column_text(column)).to_series()
        is_named = column in _named(plan.mapped) or words.may_hold_statuses(column)
        most = _MOST_WORDS if is_named else _MOST_UNDER_ANY_NAME
        # Most columns show in their first rows that they have too many values.
        counted = (
            None
            if cells.head(20 * most).n_unique() > most + 1
            else cells.drop_nulls().value_counts()
        )
        if counted is None or counted.height > most:
            evidence["too many words", column] = 1
        if is_named or not evidence["too many words", column]:
            found = cells.drop_nulls().value_counts() if counted is None else counted
            evidence.update(
                {("status", column, word): rows for word, rows in found.head(most).rows()}
            )
    for column in _possible_flags(plan):
        cells = text[plan.cell_of(column)].unique().drop_nulls()
        numbers = cells.filter(cells.str.contains(_NUMBER) & ~cells.is_in(["0", "1"]))
        evidence["no flag", column] += sum(not words.is_yes(one) for one in numbers.head(100))
    return +evidence


def decide(plan: Plan, evidence: Evidence) -> dict[str, Any]:
    """The parts of a plan that the statuses give."""
    seen = {
        column: _words_of(column, evidence) for column in (*_named(plan.mapped), *_hidden(plan))
    }
    known = vocabulary("statuses")
    vague = [column for column in _hidden(plan) if not words.may_hold_statuses(column)]
    by_words = [column for column in vague if _is_all_statuses(column, seen[column], evidence)]
    seen = {
        column: own for column, own in seen.items() if column in by_words or column not in vague
    }
    type_columns = [
        column for column in by_words if any(map(known["nouns"].is_all_of, seen[column]))
    ]
    plan = plan.model_copy(update={"type_columns": type_columns})
    types = [word for column, own in seen.items() if _is_type(plan, column) for word in own]
    in_context = {
        "type_columns": type_columns,
        "pays_by_transfer": any(map(known["tender"].is_all_of, chain(*seen.values()))),
        "meanings": words.in_a_ledger(types),
    }
    plan = plan.model_copy(update=in_context)
    hidden = (column for column in _hidden(plan) if column in seen)
    more = [one for one in hidden if one in by_words or _holds_statuses(plan, one, seen[one])]

    def meaning(wanted: str) -> dict[str, list[str]]:
        found = {
            column: sorted(w for w in seen[column] if _sense(plan, column, w).meaning == wanted)
            for column in (*_named(plan.mapped), *more)
        }
        return {column: own for column, own in found.items() if own}

    flags = (column for column in _possible_flags(plan) if not evidence["no flag", column])
    return in_context | {
        "more_statuses": more,
        "flags": {column: words.flag_meaning(column) for column in flags},
        "no_sale_words": meaning("other"),
        "return_words": meaning("return") if "refund_of" in plan.mapped else {},
    }


def settled(columns: dict[Field, str], plan: Plan, evidence: Evidence) -> dict[Field, str]:
    """The mapping, now that words have shown what `State`, `Estado` and `Refund` hold."""
    of_statuses = {*plan.flags, *plan.more_statuses}
    columns = {field: column for field, column in columns.items() if column not in of_statuses}
    for field in set(_FIELDS) & columns.keys() - plan.contract.columns.keys():
        may_be_a_place = plain(columns[field]) in ("estado", "etat")
        if may_be_a_place and not any(
            words.sense(w).meaning for w in _words_of(columns[field], evidence)
        ):
            columns.setdefault("state", columns.pop(field))
    return columns


def _words_of(column: str, evidence: Evidence) -> dict[str, int]:
    return {key[2]: rows for key, rows in evidence.items() if key[:2] == ("status", column)}


def _is_all_statuses(column: str, counts: dict[str, int], evidence: Evidence) -> bool:
    """As `Outcome` is with Paid and Cancelled."""
    known = vocabulary("statuses")
    if evidence["too many words", column] or len(counts) > _MOST_UNDER_ANY_NAME:
        return False
    undoings = (
        known[name].is_all_of(w) for w in counts for name in ("return", "cancelled", "failed")
    )
    understood = (rows for word, rows in counts.items() if words.sense(word).meaning)
    return any(undoings) and sum(understood) >= 0.9 * sum(counts.values())


def _holds_statuses(plan: Plan, column: str, counts: dict[str, int]) -> bool:
    """`Refund` shows it by itself. `Draft` and `Deposit` may be beer, so they need words of sales."""
    known = vocabulary("statuses")
    if any(known[name].is_all_of(word) for word in counts for name in ("return", "cancelled")):
        return True
    is_type = _is_type(plan, column)
    meanings = {
        word: plan.meanings.get(plain(word))
        or words.sense(word, is_type=is_type, pays_by_transfer=plan.pays_by_transfer).meaning
        for word in counts
    }
    understood = sum(rows for word, rows in counts.items() if meanings[word])
    found = set(meanings.values()) - {None}
    return "sale" in found and len(found) > 1 and 2 * understood >= sum(counts.values())


def _is_type(plan: Plan, column: str) -> bool:
    return column in (plan.mapped.get("line_type"), *plan.type_columns) or words.is_type_column(
        column
    )


def _spelling(status: str) -> str:
    """The same for `readyToShip` and `ready to ship`. A sign such as ✗ is its own."""
    return plain(status).replace(" ", "") or status.strip()


def _sense(plan: Plan, column: str, status: str) -> Sense:
    """By the contract, else as the warehouse counts it already, else by the vocabulary."""
    contract, word = plan.contract, _spelling(status)
    given = {_spelling(name): meaning for name, meaning in contract.status.items()}
    is_type = _is_type(plan, column)
    is_counted = word in map(_spelling, plan.counted_words)
    in_context = plan.meanings.get(plain(status)) if is_type and not is_counted else None
    if meaning := given.get(word) or in_context:
        return Sense(meaning, explains_minus=meaning == "return")
    found = words.sense(status, is_type=is_type, pays_by_transfer=plan.pays_by_transfer)
    if is_counted:
        return found._replace(meaning="sale")
    is_only_a_noun = vocabulary("statuses")["plain"].is_all_of(status)
    if (
        is_type
        and given.get(ANY_OTHER) == "other"
        and found.meaning == "sale"
        and not is_only_a_noun
    ):
        return Sense("other")  # as `Shipping Services` is, where only orders are sales
    # Under `statuses`, a word that is not listed is rejected, and so needs no meaning.
    is_asked_about = not contract.statuses and (is_type or column in _named(plan.columns))
    if found.meaning or (is_asked_about and ANY_OTHER not in given):
        return found
    return Sense(given.get(ANY_OTHER, "sale"))


def tidied(statuses: pl.Series) -> pl.Series:
    plain_text = statuses.str.normalize("NFKC").str.to_lowercase()
    return plain_text.str.replace_all(r"\s+", " ").str.strip_suffix(".")


def _said_by_statuses(plan: Plan, column: str, cells: pl.Series) -> pl.DataFrame:
    senses = (_sense(plan, column, cell) if cell else Sense("sale") for cell in cells)
    rows = [(status, *one) for status, one in zip(tidied(cells), senses, strict=True)]
    return pl.DataFrame(rows, _SAID, orient="row")


def _said_by_a_flag(column: str, meaning: str, cells: pl.Series) -> pl.DataFrame:
    is_return = meaning == "return"
    is_yes = (
        words.says_something if vocabulary("columns")["of_any_text"].among(column) else words.is_yes
    )
    yes = ("refunded" if is_return else "cancelled", meaning, is_return, False)
    rows = [yes if cell and is_yes(cell) else (None, "sale", False, False) for cell in cells]
    return pl.DataFrame(rows, _SAID, orient="row")


def _sayings(text: pl.DataFrame, plan: Plan) -> Iterator[tuple[pl.DataFrame, bool]]:
    """What each column says of the rows, and whether it is a type."""
    for column in (*_named(plan.columns), *plan.more_statuses):
        cells = text.select(plan.column_text(column)).to_series()
        yield by_distinct(cells, partial(_said_by_statuses, plan, column)), _is_type(plan, column)
    flags = plan.flags | {
        plan.columns[field]: "void" for field in _VOIDING if field in plan.columns
    }
    for column, meaning in flags.items():
        cells = text.select(plan.column_text(column)).to_series()
        # A time says yes, and times are all different.
        cells = cells.str.replace(r"^.*[1-9].*\d.*$", "yes")
        yield by_distinct(cells, partial(_said_by_a_flag, column, meaning)), False


def read(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The column `status`, and those of `Checked` that say what became of each row."""
    sayings = list(_sayings(text, plan))
    never, nothing = pl.repeat(False, text.height), pl.repeat(None, text.height, dtype=pl.String)

    def any_means(meaning: str, *, in_types: bool | None = None) -> pl.Expr:
        chosen = (said for said, is_type in sayings if in_types in (None, is_type))
        return pl.any_horizontal(never, *(said["meaning"].eq_missing(meaning) for said in chosen))

    def first_status(is_wanted: pl.Expr) -> pl.Expr:
        found = (said.select(pl.when(is_wanted).then("status")).to_series() for said, _ in sayings)
        return pl.coalesce(nothing, *found)

    def any_says(name: str) -> pl.Expr:
        return pl.any_horizontal(never, *(said[name] for said, _ in sayings))

    shown = pl.coalesce(first_status(c("meaning") != "sale"), first_status(pl.lit(True)))
    return pl.select(
        shown.alias("status"),
        any_means("void").alias(Checked.VOID),
        any_means("return", in_types=False).alias(Checked.REFUNDED),
        any_means("return", in_types=True).alias(Checked.TYPED_RETURN),
        any_means("other").alias(Checked.NO_SALE),
        any_says("explains_minus").alias(Checked.SAYS_RETURN),
        any_says("has_failed").alias(Checked.FAILED),
        first_status(c("meaning").is_null()).alias(Checked.UNKNOWN_WORD),
    )
