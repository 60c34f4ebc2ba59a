"""Choosing from the arithmetic's evidence: whose each column of money is, and the formula."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from retail_etl.contract.headers import is_rate, meant
from retail_etl.contract.mapping import WHOLE_ORDER
from retail_etl.contract.model import DiscountKind, Field
from retail_etl.contract.owners import owner_of
from retail_etl.infer import discounts, doubts, loose_money, order_sums, other_business
from retail_etl.infer.arithmetic import (
    GROSS,
    LINES,
    as_of_lines,
    candidates,
    formulas,
    is_net,
    is_priced,
    key,
    of_lines,
)
from retail_etl.infer.figures import (
    Columns,
    is_the_orders,
    repeats_several_values,
)
from retail_etl.infer.order_sums import ONCE, ORDERS, Terms
from retail_etl.infer.plan import Evidence, Formula, Plan
from retail_etl.infer.taxes import Tax

_FINAL = re.compile(r"ordertotal|invoicetotal|grand|paid")
_MAY_INCLUDE_TAX = re.compile(
    r"^total|^gross$|paid|grossamount|gesamt(betrag)?$|summe$|brutto|ttc|ttotal|etotal"
)
_OF_A_LINE = re.compile(r"^(line|item)")
_AFTER_REFUNDS = ("netsales", "netrevenue")
_MAY_BE_WORDS = ("tax", "shipping", "tip", "charges", "discount", "refund")
_NEARLY_AS_WELL = 0.9


def decide(plan: Plan, evidence: Evidence, hint: DiscountKind | None) -> tuple[Columns, Formula]:
    """The columns and the formula. Raises `AmbiguousError` for what the evidence leaves open."""
    other_business.require_sales(plan)
    columns, totals = candidates(plan)
    columns = _without_words(columns, plan, evidence)
    if _explains_nothing(plan, columns, totals, evidence):
        gross = columns.pop("gross_amount")
        totals = [plan.totals[0] if is_net(plan.totals[0]) else gross]
        if columns.get("discount", "") == plan.mapped.get("order_discount"):
            columns["order_discount"] = columns.pop("discount")
    reading = _Reading(plan, evidence, hint, columns, totals)
    if "total" in columns:
        formula = reading.with_a_final_total()
    elif "amount" in columns or not is_priced(columns):
        formula = reading.without_prices()
    else:
        formula = reading.with_prices()
    columns = reading.columns
    if "order_total" in columns and not is_priced(columns) and "amount" not in columns:
        columns = order_sums.moved_to_the_order(columns, ["tax", "shipping"])
    loose_money.require_explained(plan, columns, formula, evidence)
    return columns, formula


def _without_words(columns: Columns, plan: Plan, evidence: Evidence) -> Columns:
    """A column called Shipping may hold `Express`, and one called Tax a code."""
    optional = set(_MAY_BE_WORDS) - plan.contract.columns.keys()

    def holds_words(column: str) -> bool:
        return (
            bool(evidence["number", column, "words"]) and not evidence["number", column, "nonzero"]
        )

    kept = {f: name for f, name in columns.items() if f not in optional or not holds_words(name)}
    # A share of the order is that share of each line.
    if evidence["number", kept.get("order_discount", ""), "percent"] and "discount" not in kept:
        kept["discount"] = kept.pop("order_discount")
    return kept


def _most_explained(plan: Plan, columns: Columns, total: str, evidence: Evidence) -> int:
    """In how many rows the best formula of these columns gives the total."""
    return max(evidence[key(total, one)] for one in formulas(columns, plan.contract.discount))


def _explains_nothing(plan: Plan, columns: Columns, totals: list[str], evidence: Evidence) -> bool:
    """Whether a file's totals cannot be held against each other, so that one must be taken as it is."""
    if "gross_amount" not in columns.keys() - plan.mapped or not totals:
        return False
    gross = columns["gross_amount"]
    has_an_orders_total = any(is_the_orders(total, evidence) for total in totals)
    if has_an_orders_total and not is_the_orders(gross, evidence):
        return False
    for total in totals:
        if 2 * _most_explained(plan, columns, total, evidence) > evidence["rows", total]:
            return False
    # A total that is lower for no known reason is asked about.
    is_only_higher = not any(evidence["below", total] for total in totals)
    return is_net(plan.totals[0]) or is_only_higher


@dataclass
class _Reading:
    """Each way of reading settles `columns`, and gives the formula."""

    plan: Plan
    evidence: Evidence
    hint: DiscountKind | None
    columns: Columns
    totals: list[str]

    def _tax(self, name: str, beside: str, discount: DiscountKind | None = None) -> Tax:
        column = self.columns.get("tax") or self.columns.get("order_tax", "")
        of_orders = "order_tax" in self.columns and name == LINES
        name = ORDERS if of_orders else of_lines(discount) if name == LINES else name
        return Tax(self.plan, self.evidence, column, name, beside)

    def _has(self, *fields: Field) -> list[str]:
        """Those of the fields' columns that are not all zero."""
        names = (self.columns[field] for field in fields if field in self.columns)
        return [name for name in names if self.evidence["number", name, "nonzero"]]

    def _move_repeated_extras(self, but: Collection[str] = ()) -> None:
        """Unless the contract says that they are each line's."""
        repeated = order_sums.repeated_extras(self.columns, self.evidence)
        holds_rates = "tax" in repeated and self._tax(LINES, "").kind() != "money"
        if holds_rates and not is_rate(self.columns["tax"]):
            holds_rates = not self._tax(ORDERS, "").is_at_a_round_rate()
        kept = {*but, *self.plan.contract.columns, *["tax"] * holds_rates}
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
        discount = discounts.beside_a_total(self.plan, columns, self.evidence, self.hint)
        return Formula(
            discount=discount,
            tax=tax,
            shipping="shipping" in columns,
            beside=bool(columns.keys() & {"tip", "charges"}),
        )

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
        if not plan.contract.columns.get("order_discount"):
            self._settle_order_discount(total, is_named=is_named)
        formula = Formula(
            discount=discounts.beside_a_total(plan, columns, self.evidence, self.hint)
        )
        self._move_repeated_extras()
        _require_of_the_line(plan, self.columns, self.evidence, ["refund"])
        tax = self._tax(LINES if "order_tax" in self.columns else total, total)
        if is_named:
            return self._with_tax(formula, tax, is_inside=bool(plan.contract.tax_included))
        name = meant(total)
        if name in _AFTER_REFUNDS and self._has("refund") and "refund" not in plan.contract.columns:
            raise doubts.still_to_come("refund", self.columns["refund"], total)
        if GROSS.search(name) and (to_come := self._has("discount", "order_discount")):
            raise doubts.before_discount(total, to_come)
        if GROSS.search(name) or not (_MAY_INCLUDE_TAX.search(name) or WHOLE_ORDER.search(name)):
            return self._with_tax(formula, tax, is_inside=tax.is_inside(beside_a_total=False))
        is_inside = tax.within_a_total(is_final=bool(_FINAL.search(name)))
        beside = self._has("tip", "charges") if not is_net(total) else []
        if is_inside is None or beside or (self._has("shipping") and not is_net(total)):
            raise doubts.with_extras(total, [*self._has("tax", "order_tax", "shipping"), *beside])
        return self._with_tax(formula, tax, is_inside=is_inside)

    def _settle_order_discount(self, total: str, *, is_named: bool) -> None:
        """A final total has had it taken off, and a line's own has not. Any other is asked about."""
        if is_named or is_net(total) or not self._has("order_discount"):
            self.columns.pop("order_discount", None)
        elif not _OF_A_LINE.search(meant(total)):
            raise doubts.before_discount(total, self._has("order_discount"))

    def _is_an_orders_total(self, total: str, *, is_named: bool) -> bool:
        """Raises `AmbiguousError` if it repeats on an order's lines, and may be either."""
        name, evidence = meant(total), self.evidence
        if not is_the_orders(total, evidence):
            return False
        has_several = repeats_several_values(total, evidence)
        is_sure = WHOLE_ORDER.search(name) or (evidence["repeated", total] >= 3 and has_several)
        is_likely = _MAY_INCLUDE_TAX.search(name) or GROSS.search(name) or has_several
        if WHOLE_ORDER.search(name) and not is_named:
            return True
        if is_sure or (is_likely and not is_named):
            raise doubts.whose_total(
                total, is_sure=bool(is_sure), extras=self._has("tax", "shipping")
            )
        return False

    def _shared_between_lines(self, total: str, *, has_extras: bool | None = None) -> Formula:
        """The lines have no value of their own."""
        extras = self._has("tax", "shipping")
        if has_extras is None and extras and not GROSS.search(meant(total)):
            if not _FINAL.search(meant(total)):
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
        of_orders = [
            total
            for total in self.totals
            if is_the_orders(total, evidence) or self._adds_the_orders_extras(total)
        ]
        formula, total = self._best_formula([one for one in self.totals if one not in of_orders])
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
            return self._with_tax(formula, self._tax(LINES, "", formula.discount), is_inside=False)
        if "order_subtotal" in self.columns:
            return self._by_the_orders_sums(formula)
        return self._with_tax_that_no_line_adds(formula, terms)

    def _adds_the_orders_extras(self, total: str) -> bool:
        """Where each order has one line, no total repeats. The order's tax and shipping tell then."""
        plan, evidence = self.plan, self.evidence
        with_them = _most_explained(plan, as_of_lines(self.columns), total, evidence)
        without = _most_explained(plan, self.columns, total, evidence)
        return not evidence["varies", total] and with_them > without

    def _best_formula(self, totals: list[str]) -> tuple[Formula, str | None]:
        """Of totals that fit about as well, the one that accounts for the discount."""
        evidence, options = self.evidence, []
        for total in totals:
            tried = formulas(self.columns, self.plan.contract.discount)
            formula = max(tried, key=lambda one: evidence[key(total, one)])
            options.append((evidence[key(total, formula)], formula, total))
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
        """A subtotal that is quantity times price stands before the discount beside it. A total may."""
        is_product = self.evidence[key(total, formula)] and not formula.discount
        if not is_product or not self._has("discount") or is_net(total):
            return formula
        if not GROSS.search(meant(total)):
            if formula.tax or formula.shipping or len(self.totals) > 1:
                return formula
            raise doubts.before_discount(total, self._has("discount"))
        self.columns["gross_amount"] = self.columns.pop("amount")
        return Formula()

    def _best_terms(self, totals: list[str]) -> tuple[Terms | None, str | None]:
        """The order's total that uses the most columns, and how, if any way fits."""
        evidence = self.evidence

        def fits(option: tuple[Terms, str]) -> tuple[int, int]:
            terms, total = option
            beside = {"beside": bool(self.columns.keys() & {"tip", "charges"})}
            of_one_line = evidence[key(total, terms.for_one_line().model_copy(update=beside))]
            columns_used = sum(way is not None for way in terms)
            return evidence[order_sums.key(total, terms)] + of_one_line, columns_used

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
        _require_of_the_line(self.plan, self.columns, self.evidence, ["refund"])
        has_shipping = bool(terms.shipping) or not self._has("shipping", "order_shipping")
        update: dict[str, object] = {"order_total_has_shipping": has_shipping}
        if "amount" not in self.columns:
            own = terms.for_one_line().discount if "discount" in self.columns else None
            if not own and self._stands_before_the_discount(terms):
                formula = self._by_what_repeats(formula, has_line_total=False)
                update["order_total_has_tax"] = False
            else:
                update["discount"] = own
        return formula.model_copy(update=update)

    def _stands_before_the_discount(self, terms: Terms) -> bool:
        """For an order's total that takes no discount off its lines. A final one shows that it is off them.

        Raises:
            AmbiguousError: If it is a bare `Total`, which may be either.
        """
        total, discount = self.columns["order_total"], self._has("discount")
        if GROSS.search(meant(total)):
            return True
        is_final = _FINAL.search(meant(owner_of(total)[1])) or is_net(total)
        if not discount or is_final or (terms.tax and self._has("tax", "order_tax")):
            return False
        if terms.shipping and self._has("shipping", "order_shipping"):
            return False
        if "discount" in self.plan.contract.columns:
            return True
        is_of_orders = discount[0] == self.plan.mapped.get("order_discount")
        raise doubts.still_to_come(
            "order_discount" if is_of_orders else "discount", discount[0], total
        )

    def _by_what_repeats(self, formula: Formula, *, has_line_total: bool) -> Formula:
        plan, evidence = self.plan, self.evidence
        self._move_repeated_extras(but=[f for f in ("tax", "shipping") if getattr(formula, f)])
        columns, asked = self.columns, list[Field](["refund"])
        is_of_orders = columns.get("discount", "") == plan.mapped.get("order_discount")
        is_of_orders &= not evidence["number", columns.get("discount", ""), "percent"]
        if is_of_orders and not (has_line_total and formula.discount):
            columns["order_discount"] = columns.pop("discount")
        if "amount" not in columns:
            formula = Formula(discount=discounts.to_take_off(plan, columns, evidence, self.hint))
            if formula.discount == "money" and self._exceeds_its_line(columns["discount"]):
                columns["order_discount"], formula = columns.pop("discount"), Formula()
            asked += ["discount"] if formula.discount == "money" else []
        _require_of_the_line(plan, columns, evidence, asked)
        return formula

    def _exceeds_its_line(self, discount: str) -> bool:
        """Then it is the order's, if each order has but one."""
        is_free = not self.plan.contract.columns.keys() & {"discount", "order_discount"}
        is_over = self.evidence["discount over", "its line"] > 0
        return (
            is_free
            and is_over
            and "order_discount" not in self.columns
            and is_the_orders(discount, self.evidence)
        )

    def _with_tax_that_no_line_adds(self, formula: Formula, terms: Terms | None) -> Formula:
        columns = self.columns
        price = columns.get("amount") or columns.get("gross_amount") or columns["unit_price"]
        tax = self._tax(
            price if "amount" in columns and "tax" in columns else LINES, price, formula.discount
        )
        if terms and terms.tax:
            kind = "money" if terms.tax == ONCE else terms.tax
            formula = self._with_tax(formula, tax, is_inside=False)
            return formula.model_copy(update={"tax_column": kind})
        total = meant(columns.get("order_total") or columns.get("amount", ""))
        is_final = bool(_FINAL.search(total) or (terms and _MAY_INCLUDE_TAX.search(total)))
        is_final = is_final and not GROSS.search(total) and formula.order_total_has_shipping
        is_proof = bool(terms) or "order_total" not in columns
        is_inside = tax.is_inside(
            beside_a_total=bool(_MAY_INCLUDE_TAX.search(total)),
            total_is_final=is_final and is_proof,
        )
        if terms and not is_inside:
            formula = formula.model_copy(update={"order_total_has_tax": False})
        return self._with_tax(formula, tax, is_inside=is_inside)


def _require_of_the_line(
    plan: Plan, columns: Columns, evidence: Evidence, fields: list[Field]
) -> None:
    """Money that is the same on each line of an order may be the order's, and would come off several times."""
    for field in fields:
        column = columns.get(field)
        if not column or field in plan.contract.columns or not is_the_orders(column, evidence):
            continue
        if plan.shape.has_orders and not owner_of(column)[0]:
            continue  # the lines' own table has it
        # An order's own sum stands on one line or on all, and not on two of three.
        if evidence["on every line", column] > 5 * evidence["on some lines", column]:
            raise doubts.whose_money(field, column)
