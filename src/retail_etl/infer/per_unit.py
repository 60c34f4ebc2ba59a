"""A discount or tax that is given for one unit, and not for the line. Lines of several units show it.

quantity  price  discount  total
3         10.00  2.00      24.00     3 * (10 - 2), and not 3 * 10 - 2
"""

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer.figures import TIMES, Figures, counted
from retail_etl.infer.plan import Evidence, Plan
from retail_etl.infer.taxes import gap_to_a_step, gap_to_vat

_FIELDS: tuple[Field, ...] = ("discount", "tax")
_A_CENT = 0.0066
_HIGHEST_RATE = 0.3

c = pl.col


def _columns(plan: Plan) -> dict[Field, str]:
    is_counted = plan.mapped.keys() >= {"quantity", "unit_price"} and not plan.contract.recognise
    return {field: plan.mapped[field] for field in _FIELDS if is_counted and field in plan.mapped}


def _is_a_rate(base: pl.Expr) -> pl.Expr:
    tax = c("own")
    gap = pl.min_horizontal(gap_to_vat(tax, base - tax), gap_to_a_step(tax, base, 0.25))
    return (gap < _A_CENT) & (tax <= _HIGHEST_RATE * base)


def _is_the_lines_tax(line: pl.Expr) -> pl.Expr:
    """It is charged after any discount, whose kind is not known yet. A total that adds it is proof."""
    off = c("off")
    bases = (line, line - off, line * (1 - off), line * (1 - off / 100))
    return pl.any_horizontal(
        _is_a_rate(base) | ((base + c("own") - c("total")).abs() < _A_CENT) for base in bases
    ).fill_null(False)


def profile(figures: Figures) -> Evidence:
    plan, evidence = figures.plan, Evidence()
    for field, column in _columns(plan).items():
        quantity, price = (figures.of(plan.mapped[name]) for name in ("quantity", "unit_price"))
        rows = pl.DataFrame(
            {"own": figures.as_written(column).abs(), "quantity": quantity, "price": price}
        )
        line = c("quantity") * c("price")
        if field == "tax":
            total = figures.of(next(iter(plan.totals), None))
            rows = rows.with_columns(off=figures.of(plan.mapped.get("discount"), 0), total=total)
            of_one, of_all = _is_a_rate(c("price")), _is_the_lines_tax(line)
        elif plan.totals:
            rows = rows.with_columns(total=figures.of(plan.totals[0]))
            of_one = (line - c("quantity") * c("own") - c("total")).abs() < _A_CENT * c("quantity")
            of_all = (line * (1 - c("own") / 100) - c("total")).abs() < _A_CENT * c("quantity")
        else:
            continue
        conditions = {"rows": c("own") > 0, "of one": of_one, "of all": of_all}
        several = rows.filter(c("quantity") > 1, c("own") > 0, c("own") < c("price"))
        several = several.group_by(pl.all()).len(TIMES)
        evidence += counted(
            several, {("per unit", column, what): one for what, one in conditions.items()}
        )
        evidence += counted(rows, {("per unit", column, "above the price"): c("own") >= c("price")})
    return evidence


def decide(plan: Plan, evidence: Evidence) -> list[str]:
    """The columns that their header or their values show to be so."""

    def is_shown(column: str) -> bool:
        rows, of_one, of_all = (
            evidence["per unit", column, what] for what in ("rows", "of one", "of all")
        )
        is_possible = rows > 1 and not evidence["per unit", column, "above the price"]
        return is_possible and of_one >= 0.9 * rows and of_all < 0.75 * rows

    by_header = vocabulary("columns")["per_unit"]
    return [
        column for column in _columns(plan).values() if by_header.among(column) or is_shown(column)
    ]
