"""Whether prices include their tax. Where no total proves it, a round rate does.

price    tax     as inside   as on top   so
120.00   20.00   20%         16.67%      inside
100.00   19.00   23.46%      19%         on top
100.00   20.00   25%         20%         either
"""

import re
from dataclasses import dataclass

import polars as pl

from retail_etl.contract.mapping import is_rate
from retail_etl.contract.model import DiscountKind
from retail_etl.contract.questions import choice
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer.figures import counted
from retail_etl.infer.plan import Evidence, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import Question

# In percent: every whole and half one up to Hungary's 27, and those of France and Switzerland.
_VAT_RATES = sorted({*(half / 2 for half in range(4, 57)), 2.1, 2.6, 3.7, 3.8, 4.8, 7.7, 8.1})
_ROUNDING = 0.0051
_NEARLY_ALL = 0.75

c = pl.col


def at_a_vat_rate(tax: pl.Expr, base: pl.Expr, rounding: pl.Expr | float = _ROUNDING) -> pl.Expr:
    """Whether the tax is a rate of VAT on the base, as floats."""
    tenths = (tax / base * 1000).round()
    nearest = pl.when(tenths.is_in([round(rate * 10.0) * 1.0 for rate in _VAT_RATES])).then(tenths)
    halves = (tax / base * 200).round().clip(4, 56) * 5
    fits = ((rate / 1000 * base - tax).abs() < rounding for rate in (nearest, halves))
    return (tax > 0) & pl.any_horizontal(fit.fill_null(False) for fit in fits)


def _at_a_step(tax: pl.Expr, base: pl.Expr, percent: float, rounding: pl.Expr) -> pl.Expr:
    step = percent / 100
    return ((tax / base / step).round() * step * base - tax).abs() < rounding


def profile(name: str, rows: pl.DataFrame) -> Evidence:
    """`rows` has a `value`, with its `tax` and `shipping`, and the `rounding` that the tax may have."""
    rows = rows.filter(c("tax") > 0, c("value") > 0).select("value", "tax", "shipping", "rounding")
    tax, value, rounding = c("tax"), c("value"), c("rounding")
    # Within a price, the tax's own rounding also moves the base.
    inside = at_a_vat_rate(tax, value - tax, rounding * 1.28)
    with_shipping = at_a_vat_rate(tax, value + c("shipping") - tax, rounding * 1.28)

    def on_top(percent: float) -> pl.Expr:
        return pl.any_horizontal(
            _at_a_step(tax, base, percent, rounding) | at_a_vat_rate(tax, base, rounding)
            for base in (value, value + c("shipping"))
        )

    conditions = {
        "rows": tax > 0,
        "inside": inside | with_shipping,
        "inside, by any rate": _at_a_step(tax, value - tax, 0.125, rounding * 1.28) | inside,
        "on top": on_top(0.25),
        "on top, by any rate": on_top(0.125) | on_top(0.1),
        "shipping is taxed": with_shipping & ~inside,
        "shipping is free of tax": inside & ~with_shipping,
        "is a percent": tax.is_in(_VAT_RATES),
        "is a fraction": (tax * 100).round(4).is_in(_VAT_RATES),
        "over 1": tax > 1,
    }
    return counted(rows, {("tax", name, what): one for what, one in conditions.items()})


@dataclass(frozen=True)
class Tax:
    """A column of tax, held against the values in the evidence of this `name`.

    Attributes:
        beside: The header of those values.
    """

    plan: Plan
    evidence: Evidence
    column: str
    name: str
    beside: str

    def _count(self, what: str) -> int:
        return self.evidence["tax", self.name, what]

    def _mostly(self, what: str) -> bool:
        return self._count(what) >= _NEARLY_ALL * self._count("rows") > 0

    def kind(self) -> DiscountKind:
        """Money or a rate: by the header, or because it has the values of rates and fits no price."""
        if self.evidence["number", self.column, "percent"]:
            return "percent"
        if is_rate(self.column):
            return "percent" if self._count("over 1") else "fraction"
        is_round = self._mostly("inside") or self._mostly("on top, by any rate")
        rows = self._count("rows")
        if rows >= 3 and not is_round and not re.search(r"(?i)amount|value|total", self.column):
            if self._count("is a percent") == rows:
                return "percent"
            if self._count("is a fraction") == rows:
                return "fraction"
        return "money"

    def shipping_is_taxed(self) -> bool:
        return self._count("shipping is taxed") >= self._count("shipping is free of tax")

    def stated(self) -> bool | None:
        """Whether it is inside, by the settings or the header."""
        words = vocabulary("columns")
        if self.plan.contract.tax_included is not None:
            return self.plan.contract.tax_included
        if self.plan.contract.tax_included_in or words["without_tax"].among(self.beside):
            return False
        if words["with_tax"].among(self.beside) or words["with_tax"].among(self.column):
            return True
        return None if self._count("rows") else False

    def within_a_total(self) -> bool | None:
        """For a total that may well have had it added. None if the rates do not tell."""
        inside, on_top = self._mostly("inside, by any rate"), self._mostly("on top")
        if (stated := self.stated()) is not None:
            return stated
        return inside if inside != on_top and self.kind() == "money" else None

    def is_inside(self, *, beside_a_total: bool, total_is_final: bool = False) -> bool:
        """Raises `AmbiguousError` if it may be either.

        Args:
            beside_a_total: The file has a total that does not add the tax.
            total_is_final: By its name, that total is what the customer paid.
        """
        if (stated := self.stated()) is not None:
            return stated
        if self.kind() != "money":
            return total_is_final or self._ask()
        inside, on_top = self._count("inside"), self._count("on top")
        if total_is_final:
            return not self._mostly("on top") or self._mostly("inside")
        if not self._mostly("inside") or inside < on_top:
            return False
        is_vat = vocabulary("columns")["vat"].among(self.column)
        if inside > (on_top if is_vat else self._count("on top, by any rate")):
            return True
        return self._ask() if inside > on_top or (beside_a_total and is_vat) else False

    def _ask(self) -> bool:
        answers = [choice("tax_included", True), choice("tax_included", False)]
        text = f"Is “{self.column}” included in “{self.beside}”?"
        raise AmbiguousError(
            f"nothing shows whether {self.beside!r} includes {self.column!r}. If it does, use "
            "--tax-included; if the tax comes on top, --no-tax-included.",
            Question(setting="tax_included", choices=["true", "false"], text=text, answers=answers),
        )


def rounding(lines: pl.Expr | int = 1) -> pl.Expr:
    return pl.lit(_ROUNDING) * lines
