"""What a minus sign means: a return, a coupon, or a fault."""

import polars as pl

from retail_etl.checks.formula import cell, cell_name
from retail_etl.checks.reasons import flag
from retail_etl.checks.shares import of_orders
from retail_etl.contract.model import Field
from retail_etl.infer import identity, kinds, prefixes
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import WIDE_MONEY, Checked
from retail_etl.model.faults import Fault

IS_COUPON = "_is_coupon"  # the line is its order's discount

# A minus sign in one of these makes the line negative. Elsewhere it is only a way of writing.
_SIGNED: tuple[Field, ...] = (
    *("quantity", "unit_price", "gross_amount", "amount", "order_subtotal", "order_total"),
)
_IS_NEGATIVE, _IS_KEPT = "_is_negative", "_is_kept"

c = pl.col


def _has_minus(field: Field) -> pl.Expr:
    return (cell(field) < 0).fill_null(False)


def mark_returns(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """A negative line is a return if something says so, and otherwise a fault."""
    is_valued = plan.columns.keys() & {"unit_price", "gross_amount", "amount"}
    signed = [field for field in _SIGNED if field in used]
    signed = [field for field in signed if field != "order_total" or not is_valued]
    has_minus = pl.any_horizontal(map(_has_minus, signed))
    if plan.contract.negatives == "purchases":
        # The account's own purchases, and what their sellers pay back.
        is_own = (
            pl.when(Checked.TYPED_RETURN)
            .then(~has_minus)
            .otherwise(has_minus & ~c(Checked.SAYS_RETURN))
        )
        rows = rows.with_columns(c(Checked.NO_SALE) | is_own)
    is_typed = c(Checked.TYPED_RETURN) & (plan.contract.negatives != "reject")
    is_return = ((has_minus & _is_explained(has_minus, plan)) | is_typed) & ~c(Checked.NO_SALE)
    rows = _mark_coupons(rows.with_columns(is_return=is_return), plan, has_minus)

    # A rejected row's money is shown with the sign that its own total has.
    shown = has_minus
    if total := next((field for field in reversed(signed) if field.endswith("amount")), None):
        shown = pl.when(cell(total).is_null()).then(has_minus).otherwise(_has_minus(total))
    rows = rows.with_columns(
        ((c("is_return") | shown | c(IS_COUPON)) & ~c(_IS_KEPT)).alias(_IS_NEGATIVE)
    )

    unexplained, needs_a_cause = {}, (c("kind") == "product") & ~c("is_return") & ~c(IS_COUPON)
    for field in signed:
        code = "negative_quantity" if field == "quantity" else "negative_amount"
        unexplained[Fault(code, field)] = _has_minus(field) & needs_a_cause
    return flag(rows, unexplained)


def _is_explained(has_minus: pl.Expr, plan: Plan) -> pl.Expr:
    """Whether a minus sign would mean a return: by a setting, the status or the id's prefix."""
    if plan.contract.negatives in ("returns", "reject"):
        return pl.lit(plan.contract.negatives == "returns")
    says_so = c(Checked.SAYS_RETURN)
    if plan.has_return_suffixes:
        says_so |= prefixes.has_suffix(plan)
    if "refund_of" in plan.columns:
        says_so |= identity.names_its_sale(plan)
    if not plan.return_prefixes:
        return says_so
    prefix = prefixes.prefix(pl.when(has_minus).then("order_id"))
    is_prefixed = prefix.is_in(plan.return_prefixes).fill_null(False)
    if "quantity" in plan.columns:
        is_prefixed &= _has_minus("quantity")
    return says_so | is_prefixed


def _mark_coupons(rows: pl.DataFrame, plan: Plan, has_minus: pl.Expr) -> pl.DataFrame:
    """A negative line that is named like one. Without other lines in its order, it is a return.

    Among its order's returns, such a line is the discount that is not paid back.
    """
    rows = rows.with_columns(pl.lit(False).alias(IS_COUPON), pl.lit(False).alias(_IS_KEPT))
    is_named = rows["kind"] == kinds.DISCOUNT
    if is_named.any():
        rows = rows.with_columns(c("kind").replace(kinds.DISCOUNT, "product"))
    is_open = rows.select((c("kind") == "product") & ~c(Checked.NO_SALE) & has_minus).to_series()
    if is_open.any():
        name = pl.coalesce(plan.text("product_name"), plan.text("sku"), plan.text("product_id"))
        is_named |= kinds.names_a_coupon(rows.select(pl.when(is_open).then(name)).to_series())
    if plan.contract.negatives == "reject" or not is_named.any():
        return rows
    is_goods, is_named = ~c("_is_named"), is_named.alias("_is_named")
    rows = of_orders(
        rows.with_columns(is_named),
        _has_goods=(is_goods & ~has_minus & ~c("is_return")).any(),
        _has_returns=(is_goods & c("is_return")).any(),
    )
    is_positive = ~has_minus | (_has_minus("quantity") & _has_minus("unit_price"))
    is_kept = is_named & c("_has_returns") & is_positive & (c("is_return") | ~c("_has_goods"))
    return rows.with_columns(
        (is_named & c("_has_goods") & ~c("is_return")).alias(IS_COUPON),
        is_kept.alias(_IS_KEPT),
        is_return=c("is_return") | is_kept | (is_named & has_minus & ~c("_has_goods")),
    )


def restore(rows: pl.DataFrame) -> pl.DataFrame:
    beside: dict[str, Field] = {
        Checked.TIP: "tip",
        Checked.CHARGES: "charges",
        Checked.GIFT_CARDS: "gift_cards",
    }
    rows = rows.with_columns(
        *(cell(field).alias(name) for name, field in beside.items()),
        pl.lit(None, WIDE_MONEY).alias(Checked.UNEXPLAINED),
    )
    if not rows[_IS_NEGATIVE].any():
        return rows
    signed = (
        "quantity",
        "amount",
        "discount",
        "tax",
        "shipping",
        cell_name("shipping_tax"),
        *beside,
    )
    return rows.with_columns(
        pl.when(_IS_NEGATIVE).then(-c(name)).otherwise(name).alias(name)
        for name in signed
        if rows[name].count()
    )
