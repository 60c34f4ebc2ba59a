"""Whether prices include their tax. Where no total proves it, a round rate does.

price    tax     as inside   as on top   so
120.00   20.00   20%         16.67%      inside
100.00   19.00   23.46%      19%         on top
100.00   20.00   25%         20%         either
"""

import re
from dataclasses import dataclass
from functools import cache

import polars as pl

from retail_etl.contract.headers import is_rate
from retail_etl.contract.model import DiscountKind
from retail_etl.contract.questions import choice
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer.figures import TIMES, counted
from retail_etl.infer.plan import Evidence, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import Question

# In percent, as countries have or had them.
_VAT_RATES = sorted(
    [
        *map(float, range(3, 28)),
        2.1,
        2.5,
        2.6,
        3.7,
        3.8,
        4.8,
        5.5,
        7.5,
        7.7,
        8.1,
        12.5,
        13.5,
        17.5,
        25.5,
    ]
)
_ROUNDING = 0.0051
_NEARLY_ALL = 0.75

c = pl.col


@cache
def _nearest_rates() -> pl.Series:
    """For each tenth of a percent."""
    tenths = range(10 * int(_VAT_RATES[-1]) + 1)
    return pl.Series([min(_VAT_RATES, key=lambda rate: abs(10 * rate - n)) / 100 for n in tenths])


def gap_to_vat(tax: pl.Expr, base: pl.Expr) -> pl.Expr:
    """How far the tax is from the nearest rate of VAT on the base, as floats."""
    rates = _nearest_rates()
    tenths = (tax / base * 1000).round().fill_nan(0).clip(0, rates.len() - 1).cast(pl.Int64)
    return (pl.lit(rates).gather(tenths) * base - tax).abs()


def gap_to_a_step(tax: pl.Expr, base: pl.Expr, percent: float) -> pl.Expr:
    """Sales taxes have many rates, in quarters or eighths of a percent."""
    return pl.min_horizontal(_gap_to_a_multiple(tax, base, percent), gap_to_vat(tax, base))


def _gap_to_a_multiple(tax: pl.Expr, base: pl.Expr, percent: float) -> pl.Expr:
    step = percent / 100
    return ((tax / base / step).round() * step * base - tax).abs()


def profile(name: str, rows: pl.DataFrame) -> Evidence:
    """`rows` has a `value`, with its `tax` and `shipping`, and the `rounding` that the tax may have."""
    rows = rows.filter(c("tax") > 0, c("value") > 0)
    times = c(TIMES).sum() if TIMES in rows.columns else pl.len()
    rows = rows.group_by("value", "tax", "shipping", "rounding").agg(times.alias(TIMES))
    tax, rounding = c("tax"), c("rounding")
    bases = {"goods": c("value"), "both": c("value") + c("shipping")}
    # Each gap is worked out once, since on few rows the size of an expression is its cost.
    gaps = {f"{name} on top": gap_to_vat(tax, base) for name, base in bases.items()}
    gaps |= {f"{name} inside": gap_to_vat(tax, base - tax) for name, base in bases.items()}
    rows = rows.with_columns(**gaps)

    def on_top(percent: float) -> list[pl.Expr]:
        return [
            (c(f"{name} on top") < rounding) | (_gap_to_a_multiple(tax, base, percent) < rounding)
            for name, base in bases.items()
        ]

    # Within a price, the tax's own rounding also moves the base.
    inside, inside_both = (c(f"{name} inside") < rounding * 1.28 for name in bases)
    by_any_rate = _gap_to_a_multiple(tax, c("value") - tax, 0.125) < rounding * 1.28
    rows = rows.with_columns(
        one.alias(name) for name, one in zip(bases, on_top(0.125), strict=True)
    )
    of_goods, of_both = map(c, bases)
    conditions = {
        "rows": tax > 0,
        "inside": inside | inside_both,
        "inside, by any rate": inside | by_any_rate,
        "on top": pl.any_horizontal(on_top(0.25)),
        "on top, by any rate": pl.any_horizontal(of_goods, of_both, *on_top(0.1)),
        "inside, with shipping": inside_both & ~inside,
        "inside, without shipping": inside & ~inside_both,
        "on top, with shipping": of_both & ~of_goods,
        "on top, without shipping": of_goods & ~of_both,
        "is a percent": tax.is_in(_VAT_RATES),
        "is a fraction": (tax * 100).round(4).is_in(_VAT_RATES),
        "over 1": tax > 1,
    }
    values = rows.filter(conditions["is a percent"] | conditions["is a fraction"])["tax"].unique()
    evidence = Evidence(("tax value", name, str(value)) for value in values)
    return evidence + counted(rows, {("tax", name, what): one for what, one in conditions.items()})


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

    def is_at_a_round_rate(self) -> bool:
        return self._mostly("inside") or self._mostly("on top, by any rate")

    def kind(self) -> DiscountKind:
        """Money or a rate: by the header, or because it has the values of rates and fits no price."""
        if self.evidence["number", self.column, "percent"]:
            return "percent"
        if is_rate(self.column):
            return "percent" if self._count("over 1") else "fraction"
        is_round = self.is_at_a_round_rate()
        rows = self._count("rows")
        rates = sum(key[:2] == ("tax value", self.name) for key in self.evidence)
        if (
            rows >= max(2, 2 * rates)
            and not is_round
            and not re.search(r"(?i)amount|value|total", self.column)
        ):
            if self._count("is a percent") == rows:
                return "percent"
            if self._count("is a fraction") == rows:
                return "fraction"
        return "money"

    def shipping_is_taxed(self, *, is_inside: bool) -> bool:
        """By most orders. If none tells, prices with VAT have it in the shipping too."""
        way = "inside" if is_inside else "on top"
        taxed, free = (self._count(f"{way}, {how} shipping") for how in ("with", "without"))
        return taxed > free if taxed != free else is_inside

    def stated(self) -> bool | None:
        """Whether it is inside, by the settings or the header."""
        words = vocabulary("columns")
        if self.plan.contract.tax_included is not None:
            return self.plan.contract.tax_included
        is_by_row = self.plan.contract.tax_included_in or "includes_tax" in self.plan.mapped
        if is_by_row or words["without_tax"].among(self.beside):
            return False
        if words["with_tax"].among(self.beside) or words["with_tax"].among(self.column):
            return True
        return None if self._count("rows") else False

    def within_a_total(self, *, is_final: bool) -> bool | None:
        """For a total that may well have had it added. None if the rates do not tell."""
        inside, on_top = self._mostly("inside, by any rate"), self._mostly("on top")
        if (stated := self.stated()) is not None:
            return stated
        is_clear = inside != on_top or (inside and is_final)
        return inside if is_clear and self.kind() == "money" else None

    def is_inside(self, *, beside_a_total: bool, total_is_final: bool = False) -> bool:
        """Raises `AmbiguousError` if it may be either.

        Args:
            beside_a_total: The file has a total that does not add the tax, though its name may mean that.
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
        # A fifth on top is always a quarter inside, so only the tax's own name tells them apart.
        is_a_quarter = vocabulary("columns")["vat_of_a_quarter"].among(self.column)
        if is_a_quarter or inside > (on_top if is_vat else self._count("on top, by any rate")):
            return True
        return self._ask() if inside > on_top or beside_a_total else False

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
