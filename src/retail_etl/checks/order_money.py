"""Money that is given once for a whole order, shared between its lines to the cent."""

import polars as pl

from retail_etl.checks import inside_tax
from retail_etl.checks.amounts import IS_SUMMARY
from retail_etl.checks.formula import ZERO, cell, divide
from retail_etl.checks.inside_tax import IS_INSIDE, IS_TAXABLE, TAX_ON_SHIPPING
from retail_etl.checks.reasons import REMARK, faults, flag, has_any, is_bad, mark
from retail_etl.checks.shares import first_with_any, of_orders, spread
from retail_etl.checks.signs import IS_COUPON
from retail_etl.contract.model import Field
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked
from retail_etl.model.faults import DUPLICATES, Fault

SHORTFALL = "orders whose total is below their lines"
# Of a row: it is a sale and no copy, so it takes a share.
SHARES = "_shares"
ORDER_REFUND = "_order_refund"

_IS_BAD = "_is_bad"
# Of its order: what the cells say, and what its lines are worth.
_SUBTOTAL, _DISCOUNT, _TOTAL = "_order_subtotal", "_order_discount", "_order_total"
_TAX, _SHIPPING, _COUPONS = "_order_tax", "_order_shipping", "_order_coupons"
_COUPONS_TAX, _LINES_TAX, _LINES_SHIPPING = "_coupons_tax", "_lines_tax", "_lines_shipping"
_LINES, _TIPS, _GOODS, _BESIDE = "_order_lines", "_order_tips", "_order_goods", "_order_beside"
_ALL_VALUED, _HAS_BAD, _LEEWAY = "_order_all_valued", "_order_has_bad", "_order_leeway"
# The discount to share, and by how much the order's total exceeds all that is known to be in it.
_OWED, _BEYOND = "_order_owed", "_order_beyond"

c = pl.col


def share_order_money(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Give each line its part of the order's discount, tax and shipping, by its value.

        order  amount  Discount  Tax    ->  amount  discount  tax
        1      30.00   10.00     6.00       22.50   7.50      4.50
        1      10.00                         7.50   2.50      1.50

    Where the lines have no value of their own, the order's subtotal is shared by quantity.
    A bad line leaves the shares in doubt, so it is marked as holding its order back. The other
    lines still get the likeliest share, which is what they count with if it is dismissed.
    """
    rows = rows.with_columns(pl.lit(False).alias(Checked.HOLDS_ORDER))
    if not (plan.has_order_money or rows[IS_COUPON].any()):
        return rows
    rows = _with_order_sums(rows, plan)
    if plan.columns.keys() & {"amount", "gross_amount", "unit_price"}:
        rows = _share_discount(_read_total(_with_discount(rows, plan), plan), plan)
        has_shares = (c(_OWED) > 0) | (c(_DISCOUNT) > 0) | (c(_LINES) > c(_SUBTOTAL))
    else:
        rows = _share_subtotal(rows, plan)
        has_shares = c(_SUBTOTAL) > 0
    rows = _share_tax_and_shipping(rows, plan)
    has_shares |= (c(ORDER_REFUND) > 0) | (c(IS_INSIDE) & (c(_TAX) > 0))
    holds_order = c(SHARES) & c(_IS_BAD) & has_shares
    return rows.with_columns(
        holds_order.fill_null(False).alias(Checked.HOLDS_ORDER),
        c("amount", "discount", "unit_price", "tax", "shipping").cast(MONEY, strict=False),
    )


def _of_sharing(value: pl.Expr | str) -> pl.Expr:
    return pl.when(SHARES).then(value)


def _opens_its_order() -> pl.Expr:
    return c(SHARES) & _of_sharing(Checked.ORDER).is_first_distinct()


def _value(kind: str | None = None) -> pl.Expr:
    """What the sharing lines are worth, or those of one kind. A gift card that is spent is a payment."""
    is_spent = (c("kind") == "gift_card") & (c("amount") < 0)
    return _of_sharing(pl.when(c("kind") == kind if kind else ~is_spent).then("amount"))


def _with_order_sums(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    is_copy = has_any(fault for fault in faults(rows) if fault.code in DUPLICATES)
    shares = ~c("is_return") & c("order_id").is_not_null() & ~is_copy & ~c(Checked.NO_SALE)
    rows = rows.with_columns(shares.alias(SHARES), is_bad(rows).alias(_IS_BAD))

    def stated(field: Field) -> pl.Expr:
        if field not in plan.columns:
            return pl.lit(None, MONEY)
        return _of_sharing(cell(field)).max()

    def once(field: Field) -> pl.Expr:
        """Where the lines differ in it after all, it is each one's own."""
        own = _of_sharing(pl.when(cell(field) != 0).then(cell(field)))
        if field not in plan.columns:
            return stated(field)
        return pl.when(own.min() < own.max()).then(own.sum()).otherwise(stated(field))

    has_line_refunds = pl.sum_horizontal(cell("refund"), cell("net_refund")).sum() > 0
    sums = {
        _SUBTOTAL: stated("order_subtotal"),
        _TOTAL: stated("order_total"),
        _DISCOUNT: stated("order_discount").fill_null(0),
        _TAX: once("order_tax"),
        _SHIPPING: once("order_shipping"),
        ORDER_REFUND: pl.when(~has_line_refunds).then(stated("order_refund")).fill_null(0),
        _LINES: pl.when(~c(IS_COUPON)).then(_value()).sum(),
        _GOODS: pl.when(~c(IS_COUPON)).then(_value("product")).sum(),
        _TIPS: _value("tip").sum(),
        _COUPONS: -pl.when(IS_COUPON).then("amount").sum(),
        _LINES_TAX: _of_sharing(pl.sum_horizontal("tax", TAX_ON_SHIPPING)).sum(),
        _LINES_SHIPPING: _of_sharing("shipping").sum(),
        _BESIDE: _of_sharing(pl.sum_horizontal(Checked.TIP, Checked.CHARGES)).max(),
        _COUPONS_TAX: pl.when(IS_COUPON).then("tax").sum(),
        _LEEWAY: (pl.len() + 1) * 0.0101,
        _ALL_VALUED: (~c(SHARES) | c("amount").is_not_null()).all(),
        _HAS_BAD: (c(SHARES) & c(_IS_BAD)).any(),
    }
    return of_orders(rows, **sums)


def _with_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The subtotal tells the discount best. Without one, the discount's own cell does."""
    # Shopify leaves a tip out of the subtotal.
    has_tips = (c(_LINES) - c(_DISCOUNT) == c(_SUBTOTAL)) | (c(_LINES) - c(_TIPS) < c(_SUBTOTAL))
    surplus = c(_LINES) - c(_SUBTOTAL) - pl.when(has_tips).then(0).otherwise(_TIPS)
    stated = (
        pl.when(c(_DISCOUNT) == c(_COUPONS)).then(_DISCOUNT).otherwise(c(_DISCOUNT) + c(_COUPONS))
    )
    return rows.with_columns(
        pl.max_horizontal(
            pl.coalesce(surplus, stated), pl.when(c(_COUPONS) > 0).then(_COUPONS)
        ).alias(_OWED)
    )


def _size(value: pl.Expr) -> pl.Expr:
    return value.abs().cast(pl.Float64)


def _read_total(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """What an order's own total proves: whether its tax is inside, and any further discount."""
    if "order_total" not in plan.columns:
        return rows
    formula = plan.formula
    tax = (c(_TAX).fill_null(0) + c(_LINES_TAX)) * int(formula.order_total_has_tax)
    shipping = (c(_SHIPPING).fill_null(0) + c(_LINES_SHIPPING)) * int(
        formula.order_total_has_shipping
    )
    beyond = c(_TOTAL) - (c(_LINES) - c(_OWED) + shipping + c(_BESIDE))
    rows = rows.with_columns(beyond.alias(_BEYOND), _all_tax=tax)
    tax, beyond = c("_all_tax"), c(_BEYOND)

    def misfit(rest: pl.Expr) -> pl.Expr:
        return pl.min_horizontal(_size(rest), _size(rest - tax))

    if "order_shipping" in plan.columns and "order_subtotal" in plan.columns:
        # What is left of the discount once the goods have had theirs is the shipping's.
        free = (c(_DISCOUNT) - c(_OWED)).clip(ZERO, c(_SHIPPING).fill_null(0))
        free = pl.when(misfit(beyond + free) < misfit(beyond)).then(free).otherwise(0)
        rows = rows.with_columns(
            (c(_SHIPPING) - free).alias(_SHIPPING), (beyond + free).alias(_BEYOND)
        )

    is_proved = c(SHARES) & (tax > 0) & (misfit(beyond) < c(_LEEWAY)) & c(_ALL_VALUED)
    is_inside = pl.when(is_proved & (formula.tax is None)).then(_size(beyond) < _size(beyond - tax))
    rows = rows.with_columns(is_inside.otherwise(IS_INSIDE).alias(IS_INSIDE))
    rows = rows.with_columns((beyond - pl.when(IS_INSIDE).then(0).otherwise(tax)).alias(_BEYOND))
    if "order_subtotal" in plan.columns:
        return rows
    counts = c(SHARES) & ~c(_HAS_BAD) & ~c(Checked.VOID) & ~c(Checked.REFUNDED)
    is_short = counts & (beyond < 0) & (_size(beyond) > c(_LEEWAY)) & (c(ORDER_REFUND) == 0)
    if plan.contract.shortfall != "discount":
        return mark(rows, {f"{REMARK}{SHORTFALL}": is_short & _opens_its_order()})
    further = pl.when(is_short).then(pl.min_horizontal(-beyond, c(_LINES) - c(_OWED))).otherwise(0)
    return rows.with_columns((c(_OWED) + further).alias(_OWED), (beyond + further).alias(_BEYOND))


def _share_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    owed = c(_OWED)
    is_possible = (owed >= 0) & (owed <= c(_LINES))
    field = "order_subtotal" if "order_subtotal" in plan.columns else "order_discount"
    rows = flag(rows, {Fault("amount_mismatch", field): c(SHARES) & ~c(_HAS_BAD) & ~is_possible})

    # With a line's value unknown, the others bear the part of the discount that is theirs.
    their_part = divide(c(_DISCOUNT).cast(WIDE_MONEY) * c(_LINES), c(_SUBTOTAL) + c(_DISCOUNT))
    likeliest = pl.min_horizontal(their_part.round(2), c(_DISCOUNT) + c(_COUPONS), _LINES)
    total = pl.when(is_possible & c(_ALL_VALUED)).then(owed).when(_HAS_BAD).then(likeliest)
    # Gift cards and tips bear a discount only if the goods cannot.
    bearers = pl.when(owed <= c(_GOODS)).then(_value("product")).otherwise(_value())
    shares = spread(rows, total, bearers.clip(0))
    is_taken = c(IS_COUPON) & ~c(_IS_BAD) & total.is_not_null()
    # A day's returns give their own discount once.
    of_returns = pl.struct(Checked.ORDER, "order_date", "is_return").is_first_distinct()
    is_given = of_returns if rows["is_return"].any() else pl.lit(False)
    kept = pl.when(is_given).then(-cell("order_discount")).fill_null(0)
    share = pl.when(_IS_BAD).then(0).when("is_return").then(kept).otherwise(shares)
    its_tax = spread(rows, c(_COUPONS_TAX), bearers.clip(0))
    return rows.with_columns(
        tax=pl.when(is_taken).then(c("tax") * 0).otherwise(c("tax") + its_tax),
        amount=pl.when(is_taken).then(0).otherwise(c("amount") - share),
        discount=pl.when(is_taken).then(0).otherwise(c("discount") + share),
        kind=pl.when(is_taken).then(pl.lit("other")).otherwise("kind"),
    )


def _share_subtotal(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    field: Field = "order_subtotal" if "order_subtotal" in plan.columns else "order_total"
    own = cell(field)
    if field == "order_total":
        extras = c(_TAX).fill_null(0) + c(_SHIPPING).fill_null(0)
        rows = rows.with_columns((c(_TOTAL) - extras).alias(_SUBTOTAL))
        own -= cell("order_tax").fill_null(0) + cell("order_shipping").fill_null(0)
    returned = pl.when("is_return").then(-c("quantity"))
    amount = (
        pl.when(SHARES)
        .then(spread(rows, c(_SUBTOTAL), _of_sharing(c("quantity").abs())))
        .when("is_return")
        .then(spread(rows, -pl.when("is_return").then(own).max().over(Checked.ORDER), returned))
        .when(Checked.NO_SALE)
        .then(cell(field))
    )
    rows = rows.with_columns(amount=amount)
    rows = rows.with_columns(unit_price=divide(c("amount"), c("quantity")).fill_null(0))
    stated = _of_sharing(pl.when(cell(field) != 0).then(cell(field)))
    differs = (stated.min() < stated.max()).over(Checked.ORDER).fill_null(False)
    found = {
        Fault("missing_value", field): c(SHARES) & c(_SUBTOTAL).is_null(),
        Fault("amount_mismatch", field): c(SHARES) & (differs | (c(_SUBTOTAL) < 0)),
    }
    return flag(rows, found)


def _share_tax_and_shipping(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    if _BEYOND in rows.columns:
        # What the order's total holds beside its lines counts once, however often it is repeated.
        once = pl.when(_opens_its_order())
        beside = (Checked.TIP, Checked.CHARGES)
        rows = rows.with_columns(
            once.then(pl.when(_ALL_VALUED).then(_BEYOND))
            .cast(WIDE_MONEY)
            .alias(Checked.UNEXPLAINED),
            *(
                once.then(c(name).max().over(Checked.ORDER))
                for name in beside
                if rows[name].count()
            ),
        )
    if not plan.columns.keys() & {"order_tax", "order_shipping"}:
        return rows
    is_good = c(SHARES) & ~c(_IS_BAD) & ~c(IS_SUMMARY)
    goods = pl.when(is_good).then(_value("product").clip(0))
    sold = pl.when(~c("is_voided")).then(goods)
    by_goods = first_with_any(rows, sold, goods, is_good.cast(pl.Int8))
    if "order_shipping" in plan.columns:
        shipping = spread(rows, c(_SHIPPING), by_goods)
        rows = rows.with_columns(shipping=_plus(rows, "shipping", shipping, "order_shipping"))
    if "order_tax" not in plan.columns:
        return rows
    is_taxed = is_good & c(IS_TAXABLE) & ~c("kind").is_in(["gift_card", "tip"])
    taxed = pl.when(is_taxed).then(c("amount").clip(0))
    rows = of_orders(rows, _order_taxed=taxed.sum())
    on_shipping = inside_tax.part_on_shipping(c(_TAX), c("_order_taxed"), c(_SHIPPING), plan)
    has_both = rows.select(((c(_TAX) > 0) & (c(_SHIPPING) > 0)).any()).item()
    rows = rows.with_columns(_order_on_shipping=on_shipping if has_both else ZERO)
    of_shipping = spread(rows, c("_order_on_shipping"), by_goods)
    by_taxed = first_with_any(rows, taxed, by_goods)
    of_goods = spread(rows, c(_TAX) - c("_order_on_shipping"), by_taxed)
    return rows.with_columns(
        _plus(rows, "tax", of_goods + of_shipping, "order_tax").alias("tax"),
        pl.when(SHARES).then(of_shipping).alias(TAX_ON_SHIPPING),
    )


def _plus(rows: pl.DataFrame, name: str, share: pl.Series, field: Field) -> pl.Expr:
    """A line's own tax or shipping, with its share. A day's returns give theirs once."""
    returns = pl.struct(Checked.ORDER, "order_date", "is_return", cell(field).alias("value"))
    given_back = pl.when(returns.is_first_distinct()).then(-cell(field))
    stated = c(_TAX if name == "tax" else _SHIPPING).is_not_null()
    more: pl.Expr = pl.when(stated).then(share)
    if rows["is_return"].any():
        more = pl.when("is_return").then(given_back).otherwise(more)
    return pl.coalesce(c(name) + more, more, name)
