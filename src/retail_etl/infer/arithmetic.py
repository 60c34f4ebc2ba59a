"""Arithmetic as evidence: which column is a line's total, and which formula explains it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product

import polars as pl

from retail_etl.contract.mapping import is_rate, simplify
from retail_etl.contract.model import DiscountKind, Field
from retail_etl.infer import doubts, loose_money, order_sums, taxes
from retail_etl.infer.figures import (
    Columns,
    Figures,
    counted,
    in_money,
    is_the_orders,
    repeats_several_values,
    tolerance,
)
from retail_etl.infer.order_sums import ONCE, ORDERS, Terms
from retail_etl.infer.plan import Evidence, Formula, Plan
from retail_etl.infer.taxes import Tax

_KINDS: tuple[DiscountKind, ...] = ("money", "fraction", "percent")
_NET = re.compile(r"net|ht$")
_GROSS = re.compile(r"^grosssales$|subtotal|zwischensumme|soustotal")
_WHOLE_ORDER = re.compile(r"order|invoice|grand")
_FINAL = re.compile(r"ordertotal|invoicetotal|grand|paid")
_MAY_INCLUDE_TAX = re.compile(
    r"^total|grossamount|gesamt(betrag)?$|summe$|brutto|ttc|ttotal|etotal"
)
_LINES = "(lines)"  # the name of the evidence on tax beside quantity times price
_NEARLY_AS_WELL = 0.9

c = pl.col


def _is_priced(columns: Columns) -> bool:
    return bool(columns.keys() & {"unit_price", "gross_amount"})


def _candidates(plan: Plan) -> tuple[Columns, list[str]]:
    """The columns that give a line's gross value, and the totals to hold against it."""
    columns, totals = dict(plan.mapped), list(plan.totals)
    if not _is_priced(columns) and totals and not _NET.search(simplify(totals[0])):
        of_lines = (one for one in totals if not _WHOLE_ORDER.search(simplify(one)))
        gross = next((one for one in of_lines if _GROSS.search(simplify(one))), totals[0])
        if len(totals) > 1 or (
            simplify(gross) == "grosssales" and columns.keys() & {"discount", "order_discount"}
        ):
            columns["gross_amount"] = totals.pop(totals.index(gross))
    # A total can show whether it is off the lines already, so it is tried like any discount.
    is_by_name = "order_discount" in columns.keys() - plan.contract.columns
    if is_by_name and totals and _is_priced(columns) and "discount" not in columns:
        columns["discount"] = columns.pop("order_discount")
    named = columns.get("amount") or columns.get("total")
    return columns, [named] if named else totals


def _formulas(columns: Columns, given: DiscountKind | None) -> Iterator[Formula]:
    """Those that use more of the file's columns come first."""
    discounts = [*([given] if given else _KINDS), None] if "discount" in columns else [None]
    taxes: list[DiscountKind | None] = (
        ["money", None, "fraction", "percent"] if "tax" in columns else [None]
    )
    for discount, tax, shipping in product(
        discounts, taxes, [True, False] if "shipping" in columns else [False]
    ):
        yield Formula(discount=discount, tax=tax, shipping=shipping, checked=True)


def _key(total: str, formula: Formula) -> tuple[str, ...]:
    return ("fits", total, str(formula.discount), str(formula.tax), str(formula.shipping))


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    """For the rows of some whole orders."""
    columns, totals = _candidates(plan)
    figures, evidence = Figures(text, plan), Evidence()
    if "order_subtotal" in columns and "order_tax" in columns:
        return order_sums.profile_stated(figures, columns)
    columns = _as_of_lines(columns)
    if not totals and not columns.keys() & {"discount", "refund", "tax", "shipping"}:
        return loose_money.profile(figures, lambda: _values(figures, columns, totals))
    lines, value = figures.lines(columns), _values(figures, columns, totals)
    evidence += counted(lines, {("discount over", str(n)): c("discount") > n for n in (1, 100)})
    if "tax" in columns:
        net = value.abs() - lines["discount"] * (plan.contract.discount == "money")
        evidence += taxes.profile(_LINES, lines.with_columns(value=net, rounding=taxes.rounding()))
    for total in totals:
        evidence += _profile_total(figures, lines, total, columns)
    if "gross_amount" in columns.keys() - plan.mapped:
        evidence += figures.repeats(columns["gross_amount"], lines["gross"])
    evidence += order_sums.profile(figures, columns, totals if _is_priced(columns) else [], value)
    return +(evidence + loose_money.profile(figures, lambda: value))


def _as_of_lines(columns: Columns) -> Columns:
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
    for formula in _formulas(columns, figures.plan.contract.discount):
        net = gross - in_money(c("discount"), formula.discount, gross)
        taxed = net + in_money(c("tax"), formula.tax, net)
        gap = (taxed + c("shipping") * formula.shipping - c("total")).abs()
        allowed = tolerance(c("quantity"), c("unit_price"), c("total"), formula)
        fits[_key(name, formula)] = gap < allowed
    found = lines.select(fit.alias(str(n)) for n, fit in enumerate(fits.values()))
    evidence = counted(found, {key: c(str(n)) for n, key in enumerate(fits)})
    if "tax" in columns:
        evidence += taxes.profile(
            name, lines.with_columns(value="total", rounding=taxes.rounding())
        )
    explained = found.select(pl.any_horizontal(pl.all()).fill_null(False)).to_series()
    return evidence + figures.repeats(name, lines["total"], explained)


def decide(plan: Plan, evidence: Evidence, hint: DiscountKind | None) -> tuple[Columns, Formula]:
    """The columns and the formula. Raises `AmbiguousError` for what the evidence leaves open."""
    columns, totals = _candidates(plan)
    reading = _Reading(plan, evidence, hint, columns, totals)
    if "total" in columns:
        formula = reading.with_a_final_total()
    elif "amount" in columns or not _is_priced(columns):
        formula = reading.without_prices()
    else:
        formula = reading.with_prices()
    columns = reading.columns
    if "order_total" in columns and not _is_priced(columns) and "amount" not in columns:
        columns = order_sums.moved_to_the_order(columns, ["tax", "shipping"])
    loose_money.require_explained(plan, columns, formula, evidence)
    return columns, formula


@dataclass
class _Reading:
    """Each way of reading settles `columns`, and gives the formula."""

    plan: Plan
    evidence: Evidence
    hint: DiscountKind | None
    columns: Columns
    totals: list[str]

    def _tax(self, name: str, beside: str) -> Tax:
        column = self.columns.get("tax") or self.columns.get("order_tax", "")
        of_orders = "order_tax" in self.columns and name == _LINES
        return Tax(self.plan, self.evidence, column, ORDERS if of_orders else name, beside)

    def _has(self, *fields: Field) -> list[str]:
        """Those of the fields' columns that are not all zero."""
        names = (self.columns[field] for field in fields if field in self.columns)
        return [name for name in names if self.evidence["number", name, "nonzero"]]

    def _move_repeated_extras(self, but: Collection[str] = ()) -> None:
        """Unless the contract says that they are each line's."""
        repeated = order_sums.repeated_extras(self.columns, self.evidence)
        is_rate = "tax" in repeated and self._tax(_LINES, "").kind() != "money"
        kept = {*but, *self.plan.contract.columns, *["tax"] * is_rate}
        moved = [field for field in repeated if field not in kept]
        self.columns = order_sums.moved_to_the_order(self.columns, moved)

    def _with_tax(self, formula: Formula, tax: Tax, *, is_inside: bool) -> Formula:
        kind = tax.kind() if "tax" in self.columns else "money"
        taxed = tax.shipping_is_taxed(is_inside=is_inside)
        update = {"tax_inside": is_inside, "tax_column": kind, "shipping_is_taxed": taxed}
        return formula.model_copy(update=update)

    def with_a_final_total(self) -> Formula:
        """The contract names a line's total with its tax and shipping."""
        columns = self.columns
        columns["amount"] = total = columns.pop("total")
        tax = self._tax(total, total).kind() if "tax" in columns else None
        discount = _shown_discount(self.plan, columns, self.evidence, self.hint)
        return Formula(discount=discount, tax=tax, shipping="shipping" in columns)

    def without_prices(self) -> Formula:
        """One column gives the value, and nothing can be held against it."""
        plan, columns = self.plan, self.columns
        if not self.totals:
            self.columns = order_sums.moved_to_the_order(columns, ["tax", "shipping"])
            return self._by_the_orders_sums(Formula())
        total, is_named = self.totals[0], "amount" in plan.mapped
        if self._is_an_orders_total(total, is_named=is_named):
            return self._shared_between_lines(total)
        columns["amount"] = total
        if not plan.contract.columns.get("order_discount"):  # a final total has had it taken off
            columns.pop("order_discount", None)
        formula = Formula(discount=_shown_discount(plan, columns, self.evidence, self.hint))
        self._move_repeated_extras()
        _require_of_the_line(plan, self.columns, self.evidence, ["refund"], [])
        tax = self._tax(_LINES if "order_tax" in self.columns else total, total)
        if is_named:
            return self._with_tax(formula, tax, is_inside=bool(plan.contract.tax_included))
        name = simplify(total)
        if _GROSS.search(name) and (discounts := self._has("discount", "order_discount")):
            raise doubts.before_discount(total, discounts)
        if _GROSS.search(name) or not (_MAY_INCLUDE_TAX.search(name) or _WHOLE_ORDER.search(name)):
            return self._with_tax(formula, tax, is_inside=tax.is_inside(beside_a_total=True))
        is_inside = tax.within_a_total()
        if is_inside is None or (self._has("shipping") and not tax.stated()):
            raise doubts.with_extras(total, self._has("tax", "order_tax", "shipping"))
        return self._with_tax(formula, tax, is_inside=is_inside)

    def _is_an_orders_total(self, total: str, *, is_named: bool) -> bool:
        """Raises `AmbiguousError` if it repeats on an order's lines, and may be either."""
        name, evidence = simplify(total), self.evidence
        if not is_the_orders(total, evidence):
            return False
        has_several = repeats_several_values(total, evidence)
        is_sure = _WHOLE_ORDER.search(name) or (evidence["repeated", total] >= 3 and has_several)
        is_likely = _MAY_INCLUDE_TAX.search(name) or _GROSS.search(name) or has_several
        if _WHOLE_ORDER.search(name) and not is_named:
            return True
        if is_sure or (is_likely and not is_named):
            raise doubts.whose_total(
                total, is_sure=bool(is_sure), extras=self._has("tax", "shipping")
            )
        return False

    def _shared_between_lines(self, total: str, *, has_extras: bool | None = None) -> Formula:
        """The lines have no value of their own."""
        extras = self._has("tax", "shipping")
        if has_extras is None and extras and not _GROSS.search(simplify(total)):
            if not _FINAL.search(simplify(total)):
                raise doubts.whose_total(total, is_sure=True, extras=extras)
            has_extras = True
        columns = order_sums.moved_to_the_order(self.columns, ["tax", "shipping"])
        columns["order_total" if has_extras else "order_subtotal"] = total
        unused: tuple[Field, ...] = ("gross_amount", "discount", "order_discount")
        self.columns = {field: name for field, name in columns.items() if field not in unused}
        if "refund" in self.columns:
            self.columns["order_refund"] = self.columns.pop("refund")
        return Formula()

    def _by_the_orders_sums(self, formula: Formula) -> Formula:
        """The contract names them. Each order's own total tells, and the others go by most."""
        if "order_tax" not in self.columns or "order_subtotal" not in self.columns:
            return formula
        inside, on_top = (self.evidence["total has the tax", way] for way in ("inside", "on top"))
        tax = self._tax(ORDERS, self.columns["order_subtotal"])
        is_inside = inside > on_top if inside or on_top else tax.is_inside(beside_a_total=False)
        return self._with_tax(formula, tax, is_inside=is_inside)

    def with_prices(self) -> Formula:
        columns, evidence = self.columns, self.evidence
        of_lines = [total for total in self.totals if not is_the_orders(total, evidence)]
        of_orders = [total for total in self.totals if total not in of_lines]
        formula, total = self._best_formula(of_lines)
        is_found = "gross_amount" in columns.keys() - self.plan.mapped
        if is_found and self._is_an_orders_total(columns["gross_amount"], is_named=False):
            has_extras = bool(formula.tax or formula.shipping) if total else None
            return self._shared_between_lines(total or self.totals[0], has_extras=has_extras)
        terms, order_total = self._best_terms(of_orders)
        if total:
            columns["amount"] = total
            formula = self._with_a_discount_to_come(formula, total)
        if order_total:
            columns["order_total"] = order_total
        if terms:
            formula = self._by_the_terms(formula, terms, has_line_total=bool(total))
        else:
            formula = self._by_what_repeats(formula, has_line_total=bool(total))
        if not self._has("tax", "order_tax"):
            return formula
        if formula.tax:
            return self._with_tax(formula, self._tax(_LINES, ""), is_inside=False)
        if "order_subtotal" in self.columns:
            return self._by_the_orders_sums(formula)
        return self._with_tax_that_no_line_adds(formula, terms)

    def _best_formula(self, totals: list[str]) -> tuple[Formula, str | None]:
        """Of totals that fit about as well, the one that accounts for the discount."""
        evidence, options = self.evidence, []
        for total in totals:
            formulas = _formulas(self.columns, self.plan.contract.discount)
            formula = max(formulas, key=lambda one: evidence[_key(total, one)])
            options.append((evidence[_key(total, formula)], formula, total))
        if not options:
            return Formula(), None
        most = max(fits for fits, *_ in options)
        if not most:  # nothing explains it: hold it against the plain product
            return Formula(checked=True), totals[0]
        good = [option for option in options if option[0] >= _NEARLY_AS_WELL * most]
        has_discount = bool(self._has("discount"))
        _, formula, total = max(
            good,
            key=lambda one: (has_discount and bool(one[1].discount), one[0], bool(one[1].tax)),
        )
        return formula, total

    def _with_a_discount_to_come(self, formula: Formula, total: str) -> Formula:
        """A subtotal that is quantity times price stands before the discount beside it."""
        if formula.discount or not self._has("discount") or not _GROSS.search(simplify(total)):
            return formula
        self.columns["gross_amount"] = self.columns.pop("amount")
        return Formula()

    def _best_terms(self, totals: list[str]) -> tuple[Terms | None, str | None]:
        """The order's total that uses the most columns, and how, if any way fits."""
        evidence = self.evidence

        def fits(option: tuple[Terms, str]) -> tuple[int, int]:
            terms, total = option
            of_one_line = evidence[_key(total, terms.for_one_line())]
            return evidence[order_sums.key(total, terms)] + of_one_line, len(
                list(filter(None, terms))
            )

        options = product(order_sums.ways(self.columns, self.plan.contract.discount), totals)
        best = max(options, key=fits, default=None)
        if best and fits(best)[0]:
            return best
        return None, next(iter(totals), None)

    def _by_the_terms(self, formula: Formula, terms: Terms, *, has_line_total: bool) -> Formula:
        fields: tuple[Field, ...] = ("discount", "tax", "shipping")
        ways = dict(zip(fields, terms, strict=True))
        in_lines = {field for field in fields if has_line_total and getattr(formula, field)}
        once = [field for field, way in ways.items() if way == ONCE and field not in in_lines]
        self.columns = order_sums.moved_to_the_order(self.columns, once)
        self._move_repeated_extras(but=[field for field, way in ways.items() if way])
        _require_of_the_line(self.plan, self.columns, self.evidence, ["refund"], self.totals)
        update: dict[str, object] = {
            "order_total_has_shipping": bool(terms.shipping)
            or not self._has("shipping", "order_shipping"),
        }
        if "amount" not in self.columns:
            own = terms.for_one_line().discount if "discount" in self.columns else None
            if not own and _GROSS.search(simplify(self.columns["order_total"])):
                return self._by_what_repeats(formula, has_line_total=False).model_copy(
                    update=update | {"order_total_has_tax": False}
                )
            update["discount"] = own
        return formula.model_copy(update=update)

    def _by_what_repeats(self, formula: Formula, *, has_line_total: bool) -> Formula:
        plan, evidence = self.plan, self.evidence
        self._move_repeated_extras(but=[f for f in ("tax", "shipping") if getattr(formula, f)])
        columns, asked = self.columns, list[Field](["refund"])
        is_of_orders = columns.get("discount", "") == plan.mapped.get("order_discount")
        if is_of_orders and not (has_line_total and formula.discount):
            columns["order_discount"] = columns.pop("discount")
        if "amount" not in columns:
            formula = Formula(discount=_needed_discount(plan, columns, evidence, self.hint))
            asked += ["discount"] if formula.discount == "money" else []
        _require_of_the_line(plan, columns, evidence, asked, self.totals)
        return formula

    def _with_tax_that_no_line_adds(self, formula: Formula, terms: Terms | None) -> Formula:
        columns = self.columns
        price = columns.get("amount") or columns.get("gross_amount") or columns["unit_price"]
        tax = self._tax(price if "amount" in columns and "tax" in columns else _LINES, price)
        if terms and terms.tax:
            kind = "money" if terms.tax == ONCE else terms.tax
            formula = self._with_tax(formula, tax, is_inside=False)
            return formula.model_copy(update={"tax_column": kind})
        total = simplify(columns.get("order_total") or columns.get("amount", ""))
        is_final = bool(_FINAL.search(total) or (terms and _MAY_INCLUDE_TAX.search(total)))
        is_final = is_final and not _GROSS.search(total) and formula.order_total_has_shipping
        is_proof = bool(terms) or "order_total" not in columns
        is_inside = tax.is_inside(beside_a_total=bool(total), total_is_final=is_final and is_proof)
        if terms and not is_inside:
            formula = formula.model_copy(update={"order_total_has_tax": False})
        return self._with_tax(formula, tax, is_inside=is_inside)


def _require_of_the_line(
    plan: Plan, columns: Columns, evidence: Evidence, fields: list[Field], totals: list[str]
) -> None:
    """Money that is the same on each line of an order may be the order's, and would come off several times."""
    for field in fields:
        column = columns.get(field)
        if not column or field in plan.contract.columns or not is_the_orders(column, evidence):
            continue
        is_likely = totals or field == "refund" or repeats_several_values(column, evidence)
        if evidence["on every line", column] and is_likely:
            raise doubts.whose_money(field, column)


def _kind_by_look(column: str, evidence: Evidence) -> DiscountKind | None:
    if evidence["number", column, "percent"]:
        return "percent"
    signed = any(key[:2] == ("sign", column) for key in evidence) or re.search("[$€£]", column)
    return (
        "money"
        if signed or (re.search(r"(?i)amount|value", column) and not is_rate(column))
        else None
    )


def _stated_discount(plan: Plan, column: str, evidence: Evidence) -> DiscountKind | None:
    if kind := plan.contract.discount or _kind_by_look(column, evidence):
        return kind
    if is_rate(column):
        # A spreadsheet keeps 10% as 0.1.
        return "percent" if evidence["discount over", "1"] else None
    return "money" if evidence["discount over", "100"] else None


def _shown_discount(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    """Beside a final total the discount changes no revenue, so one of unknown kind is left out."""
    if "discount" not in columns:
        return None
    total = columns.get("amount", "")
    best = max(
        _formulas(columns, plan.contract.discount),
        key=lambda formula: evidence[_key(total, formula)],
    )
    return (
        best.discount
        if evidence[_key(total, best)]
        else _stated_discount(plan, columns["discount"], evidence) or hint
    )


def _needed_discount(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    column = columns.get("discount")
    if column is None or not evidence["number", column, "nonzero"]:
        return None
    if kind := _stated_discount(plan, column, evidence) or hint:
        return kind
    raise doubts.kind_of_discount(column)
