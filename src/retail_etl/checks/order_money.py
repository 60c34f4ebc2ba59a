"""Money that is given once for a whole order, shared between its lines to the cent."""

import polars as pl

from retail_etl.checks.formula import cell, divide
from retail_etl.checks.reasons import faults, flag, has_any, is_bad
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked
from retail_etl.model.faults import DUPLICATES, Fault

# Of a row: it is a sale and no copy, so it takes a share; it has a fault.
_SHARES, _IS_BAD = "_shares", "_is_bad"
# Of its order: what the cells say, what its lines are worth, and the discount to share.
_SUBTOTAL, _DISCOUNT, _REFUND = "_order_subtotal", "_order_discount", "_order_refund"
_LINES, _ALL_VALUED, _HAS_BAD = "_order_lines", "_order_all_valued", "_order_has_bad"
_OWED = "_order_owed"

c = pl.col


def share_order_money(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Take an order's discount and refund off its lines, in proportion to their value.

        order  amount  Discount  Refunded   ->  amount  discount  written_off
        1      30.00   10.00     20.00          22.50   7.50      15.00
        1      10.00                             7.50   2.50       5.00

    Where the lines have no value of their own, the order's subtotal is shared by quantity.
    A bad line leaves the shares in doubt, so it is marked as holding its order back. The other
    lines still get the likeliest share, which is what they count with if it is dismissed.
    """
    if not plan.columns.keys() & {"order_subtotal", "order_discount", "order_refund"}:
        return rows.with_columns(pl.lit(False).alias(Checked.HOLDS_ORDER))
    rows = _with_order_sums(rows)
    if plan.columns.keys() & {"amount", "gross_amount", "unit_price"}:
        rows = _share_discount(rows, plan)
        has_shares = (_surplus() > 0) | (c(_DISCOUNT) > 0)
    else:
        rows = _share_subtotal(rows)
        has_shares = c(_SUBTOTAL) > 0
    if "order_refund" in plan.columns:
        rows = _share_refund(rows)
    holds_order = c(_SHARES) & c(_IS_BAD) & (has_shares | (c(_REFUND) > 0))
    return rows.with_columns(
        holds_order.fill_null(False).alias(Checked.HOLDS_ORDER),
        pl.when(c(_SHARES) & c(Checked.VOID))
        .then("amount")
        .otherwise(pl.when(_SHARES).then(_up_to_amount("written_off")).otherwise("written_off"))
        .alias("written_off"),
    ).with_columns(c("amount", "discount", "unit_price", "written_off").cast(MONEY, strict=False))


def spread(total: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """An order's sum, shared between its lines by weight, to the cent, adding up exactly."""
    whole, so_far = weight.sum().over(Checked.ORDER), weight.cum_sum().over(Checked.ORDER)

    def up_to(part: pl.Expr) -> pl.Expr:
        portion = (total.cast(WIDE_MONEY) * part / pl.when(whole != 0).then(whole)).round(2)
        return pl.when(part == whole).then(total).otherwise(portion)

    share = up_to(so_far) - up_to(so_far - weight)
    return pl.when(weight != 0).then(share).fill_null(0).cast(MONEY)


def _weight(name: str) -> pl.Expr:
    return pl.when(_SHARES).then(c(name).abs()).fill_null(0)


def _up_to_amount(name: str) -> pl.Expr:
    return pl.min_horizontal(name, "amount")


def _surplus() -> pl.Expr:
    """By how much the lines exceed the order's subtotal."""
    return c(_LINES) - c(_SUBTOTAL)


def _with_order_sums(rows: pl.DataFrame) -> pl.DataFrame:
    """One aggregate for each order, put beside each of its rows."""
    is_copy = has_any(fault for fault in faults(rows) if fault.code in DUPLICATES)
    shares = ~c("is_return") & c("order_id").is_not_null() & ~is_copy
    rows = rows.with_columns(shares.alias(_SHARES), is_bad(rows).alias(_IS_BAD))

    def of_sharing(value: pl.Expr) -> pl.Expr:
        return pl.when(_SHARES).then(value)

    has_line_refunds = cell("refund").fill_null(0).sum() > 0
    orders = rows.group_by(Checked.ORDER, maintain_order=True).agg(
        of_sharing(cell("order_subtotal")).max().alias(_SUBTOTAL),
        of_sharing(cell("order_discount")).max().fill_null(0).alias(_DISCOUNT),
        pl.when(~has_line_refunds)
        .then(of_sharing(cell("order_refund")).max())
        .fill_null(0)
        .alias(_REFUND),
        _weight("amount").sum().alias(_LINES),
        (~c(_SHARES) | c("amount").is_not_null()).all().alias(_ALL_VALUED),
        (c(_SHARES) & c(_IS_BAD)).any().alias(_HAS_BAD),
    )
    return rows.hstack(orders.drop(Checked.ORDER)[rows[Checked.ORDER]])


def _share_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The subtotal tells the discount best. Without one, the discount's own cell does."""
    owed = pl.coalesce(_surplus(), _DISCOUNT)
    is_possible = (owed >= 0) & (owed <= c(_LINES))
    field = "order_subtotal" if "order_subtotal" in plan.columns else "order_discount"
    rows = flag(rows, {Fault("amount_mismatch", field): c(_SHARES) & ~c(_HAS_BAD) & ~is_possible})

    # With a line's value unknown, the others bear the part of the discount that is theirs.
    their_part = divide(c(_DISCOUNT).cast(WIDE_MONEY) * c(_LINES), c(_SUBTOTAL) + c(_DISCOUNT))
    likeliest = pl.min_horizontal(their_part.round(2), _DISCOUNT, _LINES)
    rows = rows.with_columns(
        pl.when(is_possible & c(_ALL_VALUED))
        .then(owed)
        .when(_HAS_BAD)
        .then(likeliest)
        .otherwise(0)
        .alias(_OWED)
    )
    share = pl.when(_IS_BAD).then(0).otherwise(spread(c(_OWED), _weight("amount")))
    shares = rows.select(share).to_series()
    return rows.with_columns(amount=c("amount") - shares, discount=c("discount") + shares)


def _share_subtotal(rows: pl.DataFrame) -> pl.DataFrame:
    returned = pl.when("is_return").then(-c("quantity")).fill_null(0)
    amount = (
        pl.when(_SHARES)
        .then(spread(c(_SUBTOTAL), _weight("quantity")))
        .when("is_return")
        .then(spread(-cell("order_subtotal"), returned))
    )
    rows = rows.with_columns(amount=amount)
    rows = rows.with_columns(unit_price=divide(c("amount"), c("quantity")).fill_null(0))
    lacks_subtotal = c(_SHARES) & c(_SUBTOTAL).is_null()
    return flag(rows, {Fault("missing_value", "order_subtotal"): lacks_subtotal})


def _share_refund(rows: pl.DataFrame) -> pl.DataFrame:
    """A refund may include tax and shipping, so no more than the lines' value comes off."""
    value = _weight("amount").sum().over(Checked.ORDER)
    rows = rows.with_columns(pl.min_horizontal(_REFUND, value).alias(_REFUND))
    return rows.with_columns(written_off=c("written_off") + spread(c(_REFUND), _weight("amount")))
