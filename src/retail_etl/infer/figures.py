"""A file's numbers as floats, to try formulas on. Nothing that is stored comes from them."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from retail_etl.contract.headers import in_cents
from retail_etl.contract.model import DiscountKind, Field
from retail_etl.infer import identity, numbers
from retail_etl.infer.plan import Evidence, Formula, Plan
from retail_etl.model.pooled_lines import place

Columns = dict[Field, str]
TIMES = "times"

_OF_A_LINE: tuple[Field, ...] = ("line_id", "product_id", "sku", "product_name", "quantity")

c = pl.col


@dataclass
class Figures:
    """The rows of some whole orders. Each column is parsed when it is first asked for."""

    text: pl.DataFrame
    plan: Plan
    _parsed: dict[str, pl.Series] = field(default_factory=dict)

    def signed(self, column: str) -> pl.Series:
        """With the columns that add to it, and for all units if it is for one."""
        values = self.as_written(column)
        if more := self.plan.added.get(column):
            values = pl.select(
                pl.sum_horizontal(self.as_written(one) for one in (column, *more))
            ).to_series()
        if column in self.plan.per_unit:
            return values * self.of(self.plan.mapped["quantity"])
        return values

    def as_written(self, column: str) -> pl.Series:
        if column not in self._parsed:
            parsed = numbers.of_column(self.text, self.plan, column, percent=None)
            values = parsed["value"].cast(pl.Float64)
            self._parsed[column] = values / 100 if in_cents(column) else values
        return self._parsed[column]

    def of(self, column: str | None, absent: float | None = None) -> pl.Series:
        """Without their signs. `absent` stands for a blank cell, and for no column."""
        if column is None:
            return pl.repeat(absent, self.text.height, dtype=pl.Float64, eager=True)
        values = self.signed(column).abs()
        return values if absent is None else values.fill_null(absent)

    def lines(self, columns: Columns) -> pl.DataFrame:
        """`quantity`, `unit_price`, `gross`, `discount`, `tax`, `shipping`, `refund` and `beside`."""
        quantity = self.of(columns["quantity"]) if "quantity" in columns else self.of(None, 1)
        price = self.of(columns.get("unit_price"))
        gross = self.of(columns.get("gross_amount")).fill_null(quantity * price)
        extras: tuple[Field, ...] = ("discount", "tax", "shipping", "refund")
        named = {str(name): self.of(columns.get(name), 0) for name in extras}
        named["beside"] = self.of(columns.get("tip"), 0) + self.of(columns.get("charges"), 0)
        named["shipping"] -= self.of(columns.get("shipping_discount"), 0)
        named["shipping_tax"] = self.of(columns.get("shipping_tax"), 0)
        if "discount_type" in columns:
            is_percent = self.text.select(self.plan.is_percent_off()).to_series()
            named["discount"] = (named["discount"] * gross / 100).zip_with(
                is_percent, named["discount"]
            )
        return pl.DataFrame({"quantity": quantity, "unit_price": price, "gross": gross} | named)

    @cached_property
    def orders(self) -> pl.DataFrame:
        """For each row, its `order` and which `line` of it it is. The order is null where it has one."""
        plan = self.plan
        number = identity.clean(plan, "order_id")
        if (nested := identity.nested_order(plan)) is not None:
            number = number.fill_null(nested) if plan.has_numbers else nested
        elif "order_id" not in plan.mapped:
            return pl.select(order=pl.repeat(None, self.text.height, dtype=pl.UInt64), line=0)
        keys = self.text.select(number, *_marks_of_twins(plan))
        gaps = (one.name for one in keys.drop("order_id") if 0 < one.null_count() < keys.height)
        twins = (c(name).fill_null(c(name).max().over("order_id")) for name in gaps)
        order = keys.with_columns(*twins, self.text.select(place()).to_series()).hash_rows()
        has_several = order.is_duplicated() & keys["order_id"].is_not_null()
        line = pl.struct(plan.text(field) for field in _OF_A_LINE).hash()
        return self.text.select(order=pl.when(has_several).then(order), line=line)

    def repeats(self, name: str, values: pl.Series, explained: pl.Series | None = None) -> Evidence:
        """Whether an order's different lines have one value, which their own cells do not explain."""
        rows = self.orders.with_columns(
            value=values, explained=False if explained is None else explained
        )
        orders = (
            rows.drop_nulls("order")
            .group_by("order")
            .agg(
                c("explained").all(),
                is_several=c("line").min() != c("line").max(),
                is_one=c("value").min() == c("value").max(),
                filled=c("value").count(),
                lines=pl.len(),
                value=c("value").max(),
            )
            .filter("is_several", c("value") > 0)
        )
        repeated = orders.filter("is_one", ~c("explained"))
        ends = {repeated["value"].min(), repeated["value"].max()} - {None}
        evidence = Evidence(("repeated value", name, str(value)) for value in ends)
        return evidence + Evidence(
            {
                ("repeated", name): repeated.height,
                ("on every line", name): repeated.filter(c("filled") > 1).height,
                ("on some lines", name): repeated.filter(
                    c("filled") > 1, c("filled") < c("lines")
                ).height,
                ("varies", name): orders.filter(~c("is_one")).height,
                ("equal by right", name): orders.filter("is_one", "explained").height,
            }
        )


def _marks_of_twins(plan: Plan) -> list[pl.Expr]:
    fields: tuple[Field, ...] = ("store", "till", "updated_at")
    marks = [plan.text(field) for field in fields if field in plan.mapped]
    return marks + [identity.order_day(plan).alias("day")] * plan.contract.restarts


def is_the_orders(column: str, evidence: Evidence, times: int = 10) -> bool:
    """Whether the column holds one value for each order, whatever its lines."""
    against = evidence["varies", column] + evidence["equal by right", column]
    return evidence["repeated", column] > times * against


def repeats_several_values(column: str, evidence: Evidence) -> bool:
    """One value on all lines of all orders may just be a shop's only price."""
    return sum(key[:2] == ("repeated value", column) for key in evidence) > 1


def share(value: pl.Expr, kind: DiscountKind | None) -> pl.Expr:
    """A rate as a fraction."""
    return value / 100 if kind == "percent" else value


def in_money(value: pl.Expr, kind: DiscountKind | None, base: pl.Expr) -> pl.Expr:
    return pl.lit(0) if kind is None else value if kind == "money" else base * share(value, kind)


def tolerance(quantity: pl.Expr, price: pl.Expr, total: pl.Expr, formula: Formula) -> pl.Expr:
    """How far a total may lie from its formula: half a cent for each unit and for each rounded term."""
    rates = {formula.discount, formula.tax} - {None, "money"}
    terms = 1 + (formula.discount is not None) + (formula.tax is not None)
    cents = (quantity.cast(pl.Float64).fill_null(1) + terms) * 0.005 - 1e-7
    # Currencies without cents, whose prices are large, round a share to whole units.
    centless = (price >= 100) & (price == price.floor()) & (total == total.floor())
    return pl.when(centless).then(0.5001).otherwise(cents) if rates else cents


def counted(rows: pl.DataFrame, conditions: dict[tuple[str, ...], pl.Expr]) -> Evidence:
    """In how many rows each condition holds. Prices repeat, so a row may stand for `TIMES` equal ones."""
    if rows.is_empty() or not conditions:
        return Evidence()
    weight = c(TIMES) if TIMES in rows.columns else 1
    sums = (
        (one.cast(pl.UInt32) * weight).sum().alias(str(n))
        for n, one in enumerate(conditions.values())
    )
    found = rows.lazy().select(sums).collect()  # the conditions have much in common
    return +Evidence(dict(zip(conditions, found.row(0), strict=True)))
