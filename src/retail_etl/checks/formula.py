"""A line's money under its file's formula: one function for each quantity.

    total = (quantity * unit price - discount) + tax + shipping
             └─────── gross ─────┘
            └────────────── net ─────────────┘

The functions read the numbers that the cells hold, all positive, through `cell` and `is_blank`.
"""

from collections.abc import Collection

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.infer import figures
from retail_etl.infer.plan import Formula, Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked

ZERO = pl.lit(0, MONEY)
# The amount could be worked out, though perhaps not held.
HAS_AMOUNT = "_has_amount"

_RATES = ("fraction", "percent")
_STATED_GROSS, _PRICE, _GROSS, _NET = "_stated_gross", "_price", "_gross", "_net"

c = pl.col


def cell_name(field: Field) -> str:
    return f"_cell_{field}"


def blank_name(field: Field) -> str:
    return f"_blank_{field}"


def cell(field: Field) -> pl.Expr:
    """The number in the field's cell: null if it is blank or unreadable, or has no column."""
    return c(cell_name(field))


def is_blank(field: Field) -> pl.Expr:
    """Whether the field has a column, and nothing in it."""
    return c(blank_name(field))


def complete(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add `quantity`, `unit_price`, `discount`, `amount`, `tax`, `shipping` and `derived`.

    Of quantity, price and total, a blank one is worked out from the other two:

        quantity  price  total   ->  quantity  unit_price  amount  derived
        2         5.00   10.00       2         5.00        10.00
                  5.00   10.00       2         5.00        10.00   quantity
        2                10.00       2         5.00        10.00   unit_price
        2         5.00               2         5.00        10.00   amount
    """
    formula = plan.formula
    gaps = [
        field
        for field in ("quantity", "unit_price", "amount")
        if rows[blank_name(field)].any()  # working out what is never blank would only cost time
    ]
    return (
        rows.with_columns(stated_net(formula).alias(Checked.STATED))
        .with_columns(stated_gross(formula).alias(_STATED_GROSS))
        .with_columns(quantity(formula, gaps).alias("quantity"), known_price(plan).alias(_PRICE))
        .with_columns(gross(plan).alias(_GROSS))
        .with_columns(after_discount(c(_GROSS), formula).alias(Checked.EXPECTED))
        .with_columns(net(plan, gaps).alias(_NET), unit_price=unit_price(plan, gaps))
        .with_columns(
            discount=discount(plan).cast(MONEY, strict=False),
            tax=tax(formula).cast(MONEY, strict=False),
            shipping=cell("shipping"),
            derived=derived(gaps),
        )
        .with_columns(
            c(_NET).is_not_null().alias(HAS_AMOUNT),
            amount=c(_NET).cast(MONEY, strict=False),
        )
        .drop(_STATED_GROSS, _PRICE, _GROSS, _NET)
    )


def divide(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    """Null where the result cannot be held, or the divisor is zero."""
    return (top / pl.when(bottom != 0).then(bottom)).cast(MONEY, strict=False)


def _rate(field: Field, formula: Formula) -> pl.Expr:
    kind = formula.discount if field == "discount" else formula.tax or formula.tax_column
    return figures.share(cell(field).fill_null(0).cast(WIDE_MONEY), kind)


def _without_shipping(formula: Formula) -> pl.Expr:
    """The line's total as it would be with only its tax."""
    total = cell("amount")
    if formula.shipping:
        total -= cell("shipping").fill_null(0)
    if formula.shipping and formula.tax:
        total -= cell("shipping_tax").fill_null(0)
    if formula.beside:
        total -= cell("tip").fill_null(0) + cell("charges").fill_null(0)
    return total + cell("refund").fill_null(0) if formula.refund else total


def stated_net(formula: Formula) -> pl.Expr:
    """The line's total, less the tax and shipping that the formula adds to it."""
    total = _without_shipping(formula)
    if formula.tax == "money":
        return total - cell("tax").fill_null(0)
    if formula.tax in _RATES:
        return divide(total, 1 + _rate("tax", formula)).round(2)
    return total


def after_discount(value: pl.Expr, formula: Formula) -> pl.Expr:
    if formula.discount == "money":
        return value - cell("discount").fill_null(0)
    if formula.discount in _RATES:
        return value * (1 - _rate("discount", formula))
    return value


def before_discount(value: pl.Expr, formula: Formula) -> pl.Expr:
    if formula.discount == "money":
        return value + cell("discount").fill_null(0)
    if formula.discount in _RATES:
        return divide(value, 1 - _rate("discount", formula))
    return value


def stated_gross(formula: Formula) -> pl.Expr:
    """The line's value before discount, as far as its totals tell without quantity and price."""
    return pl.coalesce(cell("gross_amount"), before_discount(c(Checked.STATED), formula))


def quantity(formula: Formula, gaps: Collection[str]) -> pl.Expr:
    """A blank quantity is the gross value over the price, and whole if rounding explains the rest."""
    if "quantity" not in gaps:
        return cell("quantity")
    price, value = cell("unit_price"), c(_STATED_GROSS)
    exact = divide(value, price)
    gap = (exact.round() * price - value).abs().cast(pl.Float64)
    is_close = gap < figures.tolerance(exact, price, value, formula)
    worked_out = pl.when(is_close).then(exact.round()).otherwise(exact)
    return pl.when(is_blank("quantity")).then(worked_out).otherwise(cell("quantity"))


def known_price(plan: Plan) -> pl.Expr:
    """The price in the cell or, where nothing in the row tells it, the product's fitted one."""
    if not plan.fitted_prices:
        return cell("unit_price")
    median = c("product_id").replace_strict(plan.fitted_prices, default=None, return_dtype=MONEY)
    is_untold = is_blank("unit_price") & c(_STATED_GROSS).is_null()
    return pl.when(is_untold).then(median).otherwise(cell("unit_price"))


def gross(plan: Plan) -> pl.Expr:
    """The line's value before discount, without regard to its total."""
    product = c("quantity") * c(_PRICE)
    is_stated = plan.columns.keys() & {"gross_amount", "refund_total"}
    return pl.coalesce(cell("gross_amount"), product) if is_stated else product


def unit_price(plan: Plan, gaps: Collection[str]) -> pl.Expr:
    worked_out = divide(c(_STATED_GROSS), c("quantity"))
    if "unit_price" not in plan.columns:
        return worked_out
    if "unit_price" not in gaps:
        return c(_PRICE)
    return pl.coalesce(_PRICE, pl.when(is_blank("unit_price")).then(worked_out))


def net(plan: Plan, gaps: Collection[str]) -> pl.Expr:
    """The line's value after discount: as its total states it, else as the formula expects it."""
    stated, expected = c(Checked.STATED), c(Checked.EXPECTED)
    if "amount" not in plan.columns:
        return expected
    if plan.formula.tax in _RATES and plan.formula.checked:
        # Taking a rate off a rounded total can be a cent out, which the product never is.
        return pl.coalesce(expected, stated)
    if "amount" not in gaps:
        return stated
    return pl.when(is_blank("amount")).then(expected).otherwise(stated)


def discount(plan: Plan) -> pl.Expr:
    """In money, whatever its column holds."""
    formula = plan.formula
    if formula.discount == "money":
        return cell("discount").fill_null(0)
    if formula.discount in _RATES or "gross_amount" in plan.columns:
        before = pl.coalesce(_GROSS, before_discount(c(_NET), formula))
        return pl.max_horizontal(before - c(_NET), ZERO)
    return ZERO


def tax(formula: Formula) -> pl.Expr:
    """In money, whatever its column holds."""
    if formula.tax in _RATES:
        return _without_shipping(formula) - c(_NET)
    if formula.tax or formula.tax_column == "money":
        return cell("tax")
    rate = _rate("tax", formula)
    money = divide(c(_NET) * rate, 1 + rate) if formula.tax_inside else c(_NET) * rate
    return pl.when(cell("tax").is_not_null()).then(money.round(2, "half_away_from_zero"))


def derived(gaps: Collection[str]) -> pl.Expr:
    """The first of the blank fields that was worked out."""
    marks = []
    if "quantity" in gaps:
        marks.append((is_blank("quantity") & c("quantity").is_not_null(), "quantity"))
    if "unit_price" in gaps:
        marks.append((is_blank("unit_price") & c(_PRICE).is_not_null(), "unit_price:median"))
        marks.append((is_blank("unit_price") & c("unit_price").is_not_null(), "unit_price"))
    if "amount" in gaps:
        marks.append((is_blank("amount") & c(_NET).is_not_null(), "amount"))
    named = (pl.when(condition).then(pl.lit(name)) for condition, name in marks)
    return pl.coalesce(*named, pl.lit(None, pl.String))
