"""Columns of numbers that no field has. One that could change revenue is asked about."""

from collections.abc import Callable
from typing import Any

import polars as pl

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import find_column, is_rate
from retail_etl.contract.mapping import map_flag
from retail_etl.contract.model import Field
from retail_etl.contract.owners import is_looked_up
from retail_etl.contract.questions import about_columns, answer
from retail_etl.contract.vocabulary import plain, vocabulary
from retail_etl.infer import numbers
from retail_etl.infer.figures import Columns, Figures
from retail_etl.infer.plan import Evidence, Formula, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.shape import EXTRAS, PRICE_WITH_EXTRAS

_IN_CENTS = r"[.,]\d\d\)?-?$"
_FINER = r"[.,]\d{4,}|\.\d{3}$"
_FIRST_ROWS = 200
_MOST_UNITS = 999
_NO_QUANTITY = {
    "price",
    "cost",
    "stock",
    "measure",
    "percent",
    "discount",
    "tax",
    "id",
    "year",
    "month",
    "day",
}
_ROLES: dict[Field, str] = {
    "discount": "a discount, still to come off",
    "refund": "money that was paid back",
    "tax": "tax",
}

c = pl.col


def _may_matter(plan: Plan) -> list[str]:
    contract, words = plan.contract, vocabulary("columns")
    taken = {*plan.mapped.values(), *plan.number_columns, *plan.found.ignored}
    taken |= {
        find_column(name, plan.header) or ""
        for name in (*contract.unused, *contract.carried_columns())
    }
    return [
        column
        for column in plan.header
        if contract.synonyms or column in contract.doubtful
        if column not in taken and not column.startswith("(") and not is_looked_up(column)
        if not words["harmless"].among(column) or _is_named_a_deduction(column)
    ]


def _is_named_a_deduction(column: str) -> bool:
    """`Promo Amount` is, and `Promo Code` is not."""
    words = vocabulary("columns")
    rest = words["deduction"].removed_from(column)
    return words["deduction"].among(column) and not words["no_money"].among(rest)


def profile(figures: Figures, values: Callable[[], pl.Series]) -> Evidence:
    """`values` gives each line's, as far as it is known before the formula is."""
    plan, evidence = figures.plan, Evidence()
    for column in _may_matter(plan):
        cells = figures.text.select(plan.column_text(column)).to_series()
        # Most columns show in their first rows that they hold words.
        if _has_words(cells.head(_FIRST_ROWS)) or _has_words(cells := cells.unique()):
            evidence["loose", column, "words"] = 1
            continue
        value = values()
        own = _magnitudes(figures.text.select(plan.column_text(column)).to_series())
        found = {
            "rows": (own > 0).sum(),
            "below the line": ((own > 0) & (own < value.abs() - 0.004)).sum(),
            "the line": ((own > 0) & ((own - value.abs()).abs() <= 0.004)).sum(),
            "zero": (own.fill_null(0) == 0).sum(),
            "over 1": (own > 1).sum(),
            "cents": cells.str.contains(_IN_CENTS).any() or _has_signs(cells),
            "no count": ((own != own.floor()) | (own > _MOST_UNITS)).sum(),
            "finer": cells.str.contains(_FINER).any(),
        }
        evidence.update({("loose", column, what): int(count) for what, count in found.items()})
    return +evidence


def _has_words(cells: pl.Series) -> bool:
    parts = numbers.spelled_as_numbers(cells)
    is_a_code = parts["sign"].is_not_null() & parts["digits"].str.contains(r"^0\d+$")  # R0001
    return ((parts["digits"].is_null() & ~parts["blank"]) | is_a_code).any()


def _has_signs(cells: pl.Series) -> bool:
    return numbers.spelled_as_numbers(cells)["sign"].count() > 0


def _magnitudes(cells: pl.Series) -> pl.Series:
    """Roughly, with either decimal mark."""
    digits = cells.str.replace_all(r"[^\d.,]", "").str.replace(r",(\d\d?)$", ";$1")
    ungrouped = digits.str.replace_all(r",|\.(\d{3};)", "$1").str.replace(";", ".", literal=True)
    return ungrouped.cast(pl.Float64, strict=False)


def require_explained(plan: Plan, columns: Columns, formula: Formula, evidence: Evidence) -> None:
    """Raises `AmbiguousError` for the columns that may be a part of the line's value."""
    _require_no_quantity(plan, columns, evidence)
    _require_no_extras(plan, columns, evidence)
    suspects = [
        column
        for column in _may_matter(plan)
        if column not in (*columns.values(), *plan.flags, EXTRAS)
        and _is_suspect(column, columns, formula, evidence)
    ]
    if not suspects:
        return
    names = {column: column.replace(",", " ") for column in suspects}  # the flag takes a list
    quoted = " and ".join(f"“{column}”" for column in suspects)
    answers = [answer("No part of the revenue", unused=list(names.values()))]
    for column in suspects:
        others = [name for other, name in names.items() if other != column]
        for field, role in _free_roles(column, columns, is_final="total" in plan.mapped):
            settings = _taken_as(field, column, columns, evidence) | (
                {"unused": others} if others else {}
            )
            answers.append(answer(f"“{column}” is {role}", **settings))
    raise AmbiguousError(
        f"nothing shows what the money in {quoted} is. If it changes no revenue, use --unused; "
        "otherwise name it with --map, as a discount, refund or tax.",
        about_columns("discount", f"What is the money in {quoted}?", suspects, *answers),
    )


def _require_no_quantity(plan: Plan, columns: Columns, evidence: Evidence) -> None:
    """Beside nothing but a price, a column of small whole numbers may say how many were sold."""
    is_open = "unit_price" in columns and "quantity" not in plan.contract.columns
    if not is_open or columns.keys() & {"quantity", "amount", "gross_amount"}:
        return
    counts = [
        column
        for column in _may_matter(plan)
        if column not in (*columns.values(), *plan.flags) and evidence["loose", column, "over 1"]
        if not any(evidence["loose", column, what] for what in ("words", "cents", "no count"))
        if classes_in(column).isdisjoint(_NO_QUANTITY)
    ]
    if not counts:
        return
    answers = [answer(f"“{column}”", columns={"quantity": column}) for column in counts[:7]]
    answers.append(answer("None: each row is one", columns={"quantity": ""}))
    raise AmbiguousError(
        f"column {counts[0]!r} may be the quantity. If it is, use {map_flag('quantity', counts[0])}; "
        "if each row is one unit, --map quantity= with no column.",
        about_columns("quantity", "Which column says how many were sold?", counts, *answers),
    )


def _require_no_extras(plan: Plan, columns: Columns, evidence: Evidence) -> None:
    """Where only a price gives the value, nothing shows whether it has the line's modifiers in it."""
    is_open = "unit_price" in columns.keys() - plan.contract.columns
    if not is_open or columns.keys() & {"amount", "gross_amount", "order_total"}:
        return
    if evidence["loose", EXTRAS, "rows"]:
        price = columns["unit_price"]
        answers = (
            answer("No: add them to it", columns={"unit_price": PRICE_WITH_EXTRAS}),
            answer("Yes", columns={"unit_price": price}),
        )
        text = f"Does “{price}” include the prices of the line's extras?"
        raise AmbiguousError(
            f"nothing shows whether {price!r} includes the prices of the line's extras. If not, use "
            f"{map_flag('unit_price', PRICE_WITH_EXTRAS)}; if it does, {map_flag('unit_price', price)}.",
            about_columns("unit_price", text, [PRICE_WITH_EXTRAS, price], *answers),
        )


def _taken_as(field: Field, column: str, columns: Columns, evidence: Evidence) -> dict[str, Any]:
    mapping: Columns = {field: column}
    if "discount" in field and "amount" in columns:
        mapping["amount"] = ""
        if not columns.keys() & {"unit_price", "gross_amount"}:
            mapping["gross_amount"] = columns["amount"]
    if field != "discount":
        return {"columns": mapping}
    as_rate = "percent" if evidence["loose", column, "over 1"] else "fraction"
    return {"columns": mapping, "discount": as_rate if is_rate(column) else "money"}


def _free_roles(column: str, columns: Columns, *, is_final: bool) -> list[tuple[Field, str]]:
    roles = [(field, role) for field, role in _ROLES.items() if field not in columns]
    if not classes_in(column).isdisjoint({"amount", "total", "revenue", "net", "after", "payment"}):
        roles.append(("amount", "what the line was sold for"))
    if "quantity" in columns and plain(column).startswith("return"):
        roles.insert(0, ("returned_quantity", "how many came back"))
    if is_final:
        return [role for role in roles if role[0] != "discount"]
    if "discount" in columns and "order_discount" not in columns and not is_rate(column):
        roles.insert(0, ("order_discount", "the order's discount, still to come off"))
    return roles


def _is_suspect(column: str, columns: Columns, formula: Formula, evidence: Evidence) -> bool:
    def count(what: str) -> int:
        return evidence["loose", column, what]

    if count("words") or not count("rows"):
        return False
    if _is_named_a_deduction(column):
        is_explained = formula.checked and formula.discount and "discount" in columns
        # A discount may be given both as a rate and in money.
        is_explained = is_explained or (
            formula.discount and is_rate(column) != is_rate(columns["discount"])
        )
        is_a_refund = vocabulary("statuses")["return"].among(column)
        is_a_flag = not (count("over 1") or count("cents") or is_rate(column))
        if is_a_refund:
            return not is_a_flag and not columns.keys() & {
                "refund",
                "order_refund",
                "net_refund",
                "returned_quantity",
            }
        return not (is_a_flag or is_explained or _is_stated_as_net(columns))
    # Where the file's own arithmetic gives the total, an unknown column has no part in it.
    if formula.checked or "order_total" in columns or _is_stated_as_net(columns):
        return False
    within = count("below the line") + count("the line") * bool(count("zero"))
    return bool(count("cents")) and not count("finer") and within >= 0.9 * count("rows")


def _is_stated_as_net(columns: Columns) -> bool:
    return vocabulary("columns")["without_tax"].among(columns.get("amount", ""))
