"""Taking the tax out of prices that include it."""

import polars as pl

from retail_etl.checks.formula import cell, divide
from retail_etl.checks.reasons import flag
from retail_etl.checks.shares import is_first
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.infer import words
from retail_etl.infer.plan import Plan, by_distinct
from retail_etl.infer.taxes import gap_to_a_step, gap_to_vat
from retail_etl.model.columns import MONEY, WIDE_MONEY
from retail_etl.model.faults import Fault

# Of a row: its amount and shipping include its tax; it can bear any; how much is the shipping's.
IS_INSIDE, IS_TAXABLE, TAX_ON_SHIPPING = "_tax_is_inside", "_is_taxable", "tax_on_shipping"
_ROUNDING, _EXACT = 0.0081, 1e-6

c = pl.col


def presume(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add the three columns as the file has it. An order's own total may still show otherwise."""
    by_currency = c("currency").is_in(plan.contract.tax_included_in).fill_null(False)
    is_open = plan.contract.tax_included_in and plan.contract.tax_included is None
    is_inside = (
        by_currency | plan.formula.tax_inside if is_open else pl.lit(plan.formula.tax_inside)
    )
    if "includes_tax" in plan.columns:
        cells = rows.select(plan.text("includes_tax")).to_series()
        is_inside = pl.lit(by_distinct(cells, _yes_or_no).to_series()).fill_null(is_inside)
    is_taxable: pl.Expr | pl.Series = pl.lit(True)
    if "taxable" in plan.columns:
        is_taxable = (
            by_distinct(rows.select(plan.text("taxable")).to_series(), _yes_or_no)
            .to_series()
            .fill_null(True)
        )
    # Like the shipping itself, its tax may be the order's. The order's whole tax has it already.
    is_counted = is_first() if "order_shipping" in plan.columns else pl.lit(True)
    on_shipping = pl.when(is_counted, "order_tax" not in plan.columns).then(cell("shipping_tax"))
    return rows.with_columns(
        is_inside.alias(IS_INSIDE),
        is_taxable.alias(IS_TAXABLE),
        on_shipping.alias(TAX_ON_SHIPPING),
    )


def _yes_or_no(cells: pl.Series) -> pl.DataFrame:
    no = vocabulary("statuses")["no"]
    said = [
        words.is_yes(one or "") or (False if no.is_all_of(one or "") else None) for one in cells
    ]
    return pl.Series(said, dtype=pl.Boolean).to_frame()


def _portion(money: pl.Expr, part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    return divide(money.cast(WIDE_MONEY) * part, whole).round(2, "half_away_from_zero")


def _is_rather_on(tax: pl.Expr, one: pl.Expr, other: pl.Expr) -> pl.Expr:
    """Whether the tax is a round rate of the one value and not of the other. Null if that cannot be told."""
    tax = tax.abs().cast(pl.Float64)

    def gap(value: pl.Expr) -> pl.Expr:
        value = value.abs().cast(pl.Float64)
        inside, on_top = gap_to_vat(tax, value - tax), gap_to_a_step(tax, value, 0.125)
        return pl.when(IS_INSIDE).then(inside).otherwise(on_top)

    nearest = pl.min_horizontal(gap(one), gap(other))
    is_clear = (nearest < _ROUNDING) & (pl.max_horizontal(gap(one), gap(other)) >= _ROUNDING)
    is_exact = (nearest < _EXACT) & ((gap(one) - gap(other)).abs() >= _EXACT)
    return pl.when(is_clear | is_exact).then(gap(one) == nearest)


def part_on_shipping(tax: pl.Expr, goods: pl.Expr, shipping: pl.Expr, plan: Plan) -> pl.Expr:
    """How much of a tax is the shipping's. Only one way gives a round rate, or else the file's holds.

    goods  shipping  tax inside   with shipping  without  ->  on shipping
    24.00  6.00      5.00         20%            26.3%        1.00
    24.00  6.00      4.00         15.4%          20%          0.00
    """
    is_taxed = _is_rather_on(tax, goods + shipping, goods).fill_null(plan.formula.shipping_is_taxed)
    return pl.when(is_taxed).then(_portion(tax, shipping, goods + shipping)).fill_null(0)


def take_out(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Leave `amount`, `discount` and `shipping` without tax, and `tax` with all of it."""
    if "shipping_tax" in plan.columns and "order_tax" not in plan.columns:
        rows = _with_the_shippings_own_tax(rows)
    if plan.contract.tax_rate is not None:
        rows = _at_the_given_rate(rows, plan)
    amount, shipping, tax = c("amount"), c("shipping"), c("tax").fill_null(0)
    if "tax" in plan.columns and rows["shipping"].count() and "shipping_tax" not in plan.columns:
        # A line's tax may cover its own shipping, but hardly a share of its order's.
        own = shipping.fill_null(0) * int("shipping" in plan.columns)
        rows = rows.with_columns(
            c(TAX_ON_SHIPPING).fill_null(part_on_shipping(tax, amount, own, plan))
        )
    if not rows[IS_INSIDE].any():
        return rows
    in_shipping = pl.when(IS_INSIDE).then(TAX_ON_SHIPPING).fill_null(0)
    on_goods = pl.when(IS_INSIDE).then(tax - in_shipping).otherwise(0)
    if "tax" in plan.columns and plan.formula.discount:
        rows = rows.with_columns(_after_the_discount(on_goods))
    rows = flag(rows, {Fault("negative_amount", "amount"): on_goods.abs() > amount.abs()})
    net = amount - on_goods
    return rows.with_columns(
        amount=net.cast(MONEY),
        discount=pl.when(on_goods != 0)
        .then(_portion(c("discount"), net, amount))
        .fill_null(c("discount")),
        shipping=(shipping - in_shipping).cast(MONEY),
    )


def _with_the_shippings_own_tax(rows: pl.DataFrame) -> pl.DataFrame:
    """Shipping that was discounted away has no tax left in it."""
    is_gone = c(IS_INSIDE) & (c("shipping").abs() < c(TAX_ON_SHIPPING).abs())
    own = pl.when(is_gone).then(0).otherwise(TAX_ON_SHIPPING)
    return rows.with_columns(
        own.alias(TAX_ON_SHIPPING), tax=pl.coalesce(c("tax") + own, "tax", own).cast(MONEY)
    )


def _after_the_discount(on_goods: pl.Expr) -> pl.Expr:
    """Some reports give the tax of the price before its discount, which the rate shows."""
    gross = c("amount") + c("discount")
    is_of_gross = _is_rather_on(on_goods, gross, c("amount"))
    surplus = pl.when(is_of_gross).then(_portion(on_goods, c("discount"), gross)).fill_null(0)
    return (c("tax") - surplus).cast(MONEY)


def _at_the_given_rate(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """For the rows that give no tax, unless the file says that their prices have none."""
    rate = pl.lit(plan.contract.tax_rate, MONEY)
    is_inside = plan.contract.tax_included is not False
    whole = rate + 100 if is_inside else pl.lit(100, MONEY)
    is_exempt = c("kind").is_in(["gift_card", "tip", "other"]) | ~c(IS_TAXABLE)
    applies = c("tax").is_null() & ~is_exempt
    on_shipping = _portion(c("shipping").fill_null(0), rate, whole)
    tax = _portion(c("amount"), rate, whole) + on_shipping
    return rows.with_columns(
        pl.when(applies).then(tax).otherwise("tax").cast(MONEY).alias("tax"),
        pl.when(applies).then(on_shipping).otherwise(TAX_ON_SHIPPING).alias(TAX_ON_SHIPPING),
        pl.when(applies).then(is_inside).otherwise(IS_INSIDE).alias(IS_INSIDE),
    )
