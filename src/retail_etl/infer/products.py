"""Which columns multiply to which: a quantity, a price and a total."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import polars as pl

from retail_etl.infer.values import Values

_ROWS_TRIED = 60


@dataclass(frozen=True)
class Arithmetic:
    """A sample's discount and tax, which a total may or may not take into account."""

    discount: Values | None
    tax: Values | None

    def fit(self, quantity: Values | None, price: Values, total: Values) -> float:
        """The share of rows in which the total follows from the others, under the best formula."""
        rows = self._rows(quantity, price, total)
        if rows.is_empty() or not self._may_fit(rows.head(_ROWS_TRIED)):
            return 0
        gross, allowed = pl.col("quantity") * pl.col("price"), 0.011 + pl.col("quantity") * 0.005
        fits = (
            ((value - pl.col("total")).abs() <= allowed + pl.col("total") * 1e-5).mean()
            for value in self._values(gross)
        )
        return float(rows.select(pl.max_horizontal(fits)).item())

    @staticmethod
    def _may_fit(rows: pl.DataFrame) -> bool:
        ratio = rows["total"] / (rows["quantity"] * rows["price"])
        return 2 * ratio.is_between(0.1, 1.5).sum() > rows.height

    def is_near(self, quantity: Values | None, price: Values, total: Values) -> bool:
        """Whether an unknown discount or tax would explain the total."""
        rows = self._rows(quantity, price, total)
        ratio = rows["total"] / (rows["quantity"] * rows["price"])
        return ratio.is_between(0.3, 1.35).sum() >= 0.9 * rows.height > 0

    def _rows(self, quantity: Values | None, price: Values, total: Values) -> pl.DataFrame:
        rows = pl.DataFrame({"price": price.numbers.abs(), "total": total.numbers.abs()})
        rows = rows.with_columns(
            quantity=quantity.numbers.abs() if quantity else 1.0, **self._terms
        ).drop_nulls()
        return rows.filter(pl.col("total") > 0)

    @cached_property
    def _terms(self) -> dict[str, pl.Series]:
        given = {"discount": self.discount, "tax": self.tax}
        return {name: one.numbers.abs().fill_null(0) for name, one in given.items() if one}

    def _values(self, gross: pl.Expr) -> Iterator[pl.Expr]:
        def ways(name: str, base: pl.Expr) -> list[pl.Expr]:
            term = pl.col(name)
            in_money = [term, term * pl.col("quantity"), base * term, base * term / 100]
            return [pl.lit(0), *(in_money if name in self._terms else ())]

        nets = (gross - discount for discount in ways("discount", gross))
        values = (net + tax for net in nets for tax in ways("tax", net))
        return (value.alias(str(number)) for number, value in enumerate(values))


@dataclass(frozen=True)
class Triple:
    quantity: Values
    price: Values
    total: Values
    fit: float


def triples(
    arithmetic: Arithmetic, quantities: list[Values], prices: list[Values], totals: list[Values]
) -> Iterator[Triple]:
    """Those that hold in most rows. A column of ones multiplies anything, and so proves nothing."""
    for quantity, price, total in product(quantities, prices, totals):
        if len({quantity, price, total}) < 3 or not _is_of_the_size(quantity, price, total):
            continue
        is_telling = all((one.numbers.abs() != 1).any() for one in (quantity, price))
        if is_telling and (fit := arithmetic.fit(quantity, price, total)) >= 0.8:
            yield Triple(quantity, price, total, fit)


def _is_of_the_size(quantity: Values, price: Values, total: Values) -> bool:
    return total.typical / 8 <= quantity.typical * price.typical <= total.typical * 8


def price_is_the_total(quantity: Values, price: Values, product: Values) -> tuple[int, int]:
    """How many prices fit their product's others as a line's total, and how many as the price of one."""
    rows = pl.DataFrame(
        {"product": product.cells, "quantity": quantity.numbers, "price": price.numbers}
    )
    rows = rows.drop_nulls().filter(pl.col("quantity") > 0, pl.col("price") > 0).unique()

    def agreeing(each: pl.Expr) -> int:
        quantities = rows.group_by("product", each.round(2)).agg(pl.col("quantity").n_unique())
        return int((quantities["quantity"] - 1).sum())

    return agreeing((pl.col("price") / pl.col("quantity")).alias("price")), agreeing(
        pl.col("price")
    )
