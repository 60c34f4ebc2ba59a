"""Arithmetic as evidence: which column is a line's total, and which formula explains it."""

import re
from collections.abc import Iterator
from itertools import product

import polars as pl

from retail_etl.contract.headers import meant
from retail_etl.contract.mapping import WHOLE_ORDER
from retail_etl.contract.model import DiscountKind, Field
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer import loose_money, order_sums, per_unit, taxes
from retail_etl.infer.figures import (
    TIMES,
    Columns,
    Figures,
    counted,
    in_money,
    tolerance,
)
from retail_etl.infer.plan import Evidence, Formula, Plan

_KINDS: tuple[DiscountKind, ...] = ("money", "fraction", "percent")
NET = re.compile(r"^net|net(to|o)?$|ht$")
GROSS = re.compile(r"^grosssales$|subtotal|zwischensumme|soustotal")
LINES = "(lines)"  # the name of the evidence on tax beside quantity times price

c = pl.col


def is_net(column: str) -> bool:
    return bool(NET.search(meant(column))) or vocabulary("columns")["without_tax"].among(column)


def of_lines(discount: DiscountKind | None) -> str:
    """The name of the evidence on tax beside quantity times price, less this kind of discount."""
    return f"{LINES} {discount}"


def is_priced(columns: Columns) -> bool:
    return bool(columns.keys() & {"unit_price", "gross_amount"})


def candidates(plan: Plan) -> tuple[Columns, list[str]]:
    """The columns that give a line's gross value, and the totals to hold against it."""
    columns, totals = dict(plan.mapped), list(plan.totals)
    if not is_priced(columns) and totals:
        others = [one for one in totals if not is_net(one)] or totals
        own = (one for one in others if not WHOLE_ORDER.search(meant(one)))
        gross = next((one for one in own if GROSS.search(meant(one))), others[0])
        # An order's total is no line's value, but a net one is.
        if WHOLE_ORDER.search(meant(gross)):
            gross = totals[0]
        has_discount = bool(columns.keys() & {"discount", "order_discount"})
        if len(totals) > 1 or (meant(gross) == "grosssales" and has_discount):
            columns["gross_amount"] = totals.pop(totals.index(gross))
    # A total can show whether it is off the lines already, so it is tried like any discount.
    is_by_name = "order_discount" in columns.keys() - plan.contract.columns
    if is_by_name and totals and is_priced(columns) and "discount" not in columns:
        columns["discount"] = columns.pop("order_discount")
    named = columns.get("amount") or columns.get("total")
    return columns, [named] if named else totals


def formulas(columns: Columns, given: DiscountKind | None) -> Iterator[Formula]:
    """Those that use more of the file's columns come first."""
    given = "money" if "discount_type" in columns else given
    discounts = [*([given] if given else _KINDS), None] if "discount" in columns else [None]
    taxes: list[DiscountKind | None] = (
        ["money", None, "fraction", "percent"] if "tax" in columns else [None]
    )
    switches = (
        [True, False] if columns.keys() & fields else [False]
        for fields in ({"shipping"}, {"tip", "charges"})
    )
    refunds = [False, True] if "refund" in columns else [False]
    for refund, discount, tax, shipping, beside in product(refunds, discounts, taxes, *switches):
        terms = {"discount": discount, "tax": tax, "shipping": shipping}
        yield Formula.model_validate(terms | {"beside": beside, "refund": refund, "checked": True})


def key(total: str, formula: Formula) -> tuple[str, ...]:
    terms = (formula.discount, formula.tax, formula.shipping, formula.beside, formula.refund)
    return ("fits", total, *map(str, terms))


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    """For the rows of some whole orders."""
    columns, totals = candidates(plan)
    figures = Figures(text, plan)
    if "order_subtotal" in columns and "order_tax" in columns:
        return order_sums.profile_stated(figures, columns)
    columns = as_of_lines(columns)
    if not totals and not columns.keys() & {"discount", "refund", "tax", "shipping"}:
        return loose_money.profile(figures, lambda: _values(figures, columns, totals))
    lines, value = figures.lines(columns), _values(figures, columns, totals)
    bounds = {str(bound): pl.lit(bound) for bound in (0.04, 0.9, 1, 100)}
    bounds |= {"its line": c("gross"), "a trifle": c("gross") / 50}
    evidence = counted(
        lines, {("discount over", n): c("discount") > one for n, one in bounds.items()}
    )
    evidence += per_unit.profile(figures)
    if "tax" in columns:
        distinct = lines.select("discount", "tax", "shipping", own=value.abs())
        distinct = distinct.filter(c("tax") > 0).group_by(pl.all()).len(TIMES)
        for kind in (None, *(_KINDS if "discount" in columns else ())):
            net = c("own") - in_money(c("discount"), kind, c("own"))
            taxed = distinct.with_columns(value=net, rounding=taxes.rounding())
            evidence += taxes.profile(of_lines(kind), taxed)
    for total in totals:
        evidence += _profile_total(figures, lines, total, columns)
    if "gross_amount" in columns.keys() - plan.mapped:
        evidence += figures.repeats(columns["gross_amount"], lines["gross"])
    evidence += order_sums.profile(figures, columns, totals if is_priced(columns) else [], value)
    return +(evidence + loose_money.profile(figures, lambda: value))


def as_of_lines(columns: Columns) -> Columns:
    """To be profiled, tax and shipping go by one name, whoever's they are."""
    names: dict[Field, Field] = {"order_tax": "tax", "order_shipping": "shipping"}
    return {names.get(field, field): column for field, column in columns.items()}


def _values(figures: Figures, columns: Columns, totals: list[str]) -> pl.Series:
    """Each line's value with its sign, as far as it is known before the formula is."""
    if "unit_price" not in columns or "gross_amount" in columns:
        column = columns.get("gross_amount") or next(iter(totals), None)
        column = column or columns.get("order_total")
        return figures.signed(column) if column else figures.of(None)
    price = figures.signed(columns["unit_price"])
    return price * figures.signed(columns["quantity"]) if "quantity" in columns else price


def _profile_total(figures: Figures, lines: pl.DataFrame, name: str, columns: Columns) -> Evidence:
    lines, gross = lines.with_columns(total=figures.of(name)), c("gross")
    fits = {}
    for formula in formulas(columns, figures.plan.contract.discount):
        net = gross - in_money(c("discount"), formula.discount, gross)
        taxed = net + in_money(c("tax"), formula.tax, net)
        more = {"shipping": formula.shipping, "beside": formula.beside, "refund": -formula.refund}
        more["shipping_tax"] = formula.shipping and formula.tax is not None
        gap = (
            sum((c(term) * sign for term, sign in more.items() if sign), taxed) - c("total")
        ).abs()
        allowed = tolerance(c("quantity"), c("unit_price"), c("total"), formula)
        fits[key(name, formula)] = gap < allowed
    found = lines.select(fit.alias(str(n)) for n, fit in enumerate(fits.values()))
    evidence = counted(found, {one: c(str(n)) for n, one in enumerate(fits)})
    is_below = c("total") < gross - c("discount") - c("refund") - 0.011
    evidence += counted(
        lines, {("rows", name): c("total").is_not_null(), ("below", name): is_below}
    )
    if "tax" in columns:
        evidence += taxes.profile(
            name, lines.with_columns(value="total", rounding=taxes.rounding())
        )
    explained = found.select(pl.any_horizontal(pl.all()).fill_null(False)).to_series()
    return evidence + figures.repeats(name, lines["total"], explained)
