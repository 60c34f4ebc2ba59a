"""What a sale's own row says was paid back. `star.valuing` takes it off."""

import polars as pl

from retail_etl.checks.cells import IS_ONE_SUM
from retail_etl.checks.formula import cell, divide
from retail_etl.checks.inside_tax import TAX_ON_SHIPPING
from retail_etl.checks.order_money import ORDER_REFUND, SHARES
from retail_etl.checks.shares import of_orders, spread
from retail_etl.contract.model import Field
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked

_GIVEN = "_refund_in_cells"
_AMOUNTS: tuple[Field, ...] = (
    "refund",
    "net_refund",
    "returned_quantity",
    "adjusted_total",
    "order_refund",
)
_FIELDS = {*_AMOUNTS, "refunded_at"}

c = pl.col


def _with_tax() -> pl.Expr:
    return c("amount") + c("tax").fill_null(0) - c(TAX_ON_SHIPPING).fill_null(0)


def _shipping_with_tax() -> pl.Expr:
    return c("shipping").fill_null(0) + c(TAX_ON_SHIPPING).fill_null(0)


def _paid() -> pl.Expr:
    return _with_tax() + _shipping_with_tax()


def _beside() -> pl.Expr:
    return pl.sum_horizontal(Checked.TIP, Checked.GIFT_CARDS).clip(0)


def _everything() -> pl.Expr:
    return _paid() + _beside()


def read_refunds(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add `refund_given` and `refund_day`. An amount says more than a status, which means all.

    amount  tax    shipping  tip   status    refund  ->  refund_given
    100.00  10.00  5.00            paid      22.00       22.00
    100.00  10.00  5.00      2.00  refunded              117.00
    100.00  10.00  5.00            paid      200.00      115.00
    """
    nothing = {"refund_given": pl.lit(None, MONEY), "refund_day": pl.lit(None, pl.Date)}
    is_bare = _is_a_bare_refund(plan)
    if not (
        plan.columns.keys() & _FIELDS
        or rows.select(c(Checked.REFUNDED) | is_bare).to_series().any()
    ):
        return rows.with_columns(**nothing)
    rows = rows.with_columns(_of_the_line(plan).fill_null(0).alias(_GIVEN))
    if "order_refund" in plan.columns:
        rows = _with_the_orders_refund(rows)
    elif rows.select((c(_GIVEN) > _everything()).any()).item():
        rows = _with_the_surplus_shared(rows)
    # Where a refund of one line is given, the order's status does not speak for its others.
    rows = of_orders(rows, _has_amounts=(c(_GIVEN) > 0).any())
    day = c("refunded_at").cast(pl.Date) if "refunded_at" in plan.columns else nothing["refund_day"]
    amounts = (cell(field) for field in _AMOUNTS)
    is_dated_only = day.is_not_null() & pl.all_horizontal(one.is_null() for one in amounts)
    says_all = c(Checked.REFUNDED) | (is_dated_only & ~c(Checked.SAYS_RETURN))
    given = (
        pl.when(says_all & ~c("_has_amounts"))
        .then(_everything())
        .otherwise(_GIVEN)
        .clip(0, _everything().clip(0))
    )
    is_sale = ~(c("is_return") | c(Checked.VOID) | c(Checked.NO_SALE))
    given = pl.when(is_sale & (given > 0)).then(given).when(is_bare).then(-c("amount"))
    rows = rows.with_columns(refund_given=given.cast(MONEY, strict=False))
    return rows.with_columns(refund_day=pl.when(is_sale & (c("refund_given") > 0)).then(day))


def _is_a_bare_refund(plan: Plan) -> pl.Expr:
    """A return that is one sum, in a file that gives a sale's tax and shipping apart."""
    if not plan.mapped.keys() >= {"refund_of", "total"}:
        return c("is_return") & c(IS_ONE_SUM)
    return c("is_return") & (c("tax").fill_null(0) == 0) & (c("shipping").fill_null(0) == 0)


def _of_the_line(plan: Plan) -> pl.Expr:
    def taxed_too(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return divide(_with_tax().cast(WIDE_MONEY) * part, whole).round(2, "half_away_from_zero")

    # Just the line's value is all of the goods, and so their tax goes back too.
    refund = pl.when(cell("refund") == c("amount")).then(_with_tax()).otherwise(cell("refund"))
    # On a marketplace, an order's voucher stays spent when some of its goods come back.
    has_voucher = bool(plan.contract.recognise) and not plan.formula.discount
    kept_voucher = divide(c("discount") * cell("returned_quantity"), c("quantity")).round(2) * int(
        has_voucher
    )
    given = {
        "refund": refund,
        "adjusted_total": pl.when(cell("adjusted_total") > 0).then(
            cell("order_total") - cell("adjusted_total")
        ),
        "net_refund": taxed_too(cell("net_refund"), c("amount")),
        "returned_quantity": taxed_too(cell("returned_quantity"), c("quantity")) + kept_voucher,
    }
    found = (pl.when(one > 0).then(one) for field, one in given.items() if field in plan.columns)
    return pl.coalesce(*found, pl.lit(None, MONEY))


def _with_the_surplus_shared(rows: pl.DataFrame) -> pl.DataFrame:
    """A refund that is more than its line is the order's, written on one of its lines."""
    is_sale = ~(c("is_return") | c(Checked.VOID) | c(Checked.NO_SALE))
    surplus = pl.when(is_sale, c(_GIVEN) > _everything()).then(c(_GIVEN) - _paid())
    rows = rows.with_columns(_surplus=surplus.fill_null(0))
    rows = of_orders(rows.with_columns(c(_GIVEN) - c("_surplus")), _left=c("_surplus").sum())
    rooms = (_paid() - c(_GIVEN), pl.min_horizontal(_beside(), _everything() - c(_GIVEN)))
    return _with_what_is_left(rows, is_sale, *rooms)


def _with_the_orders_refund(rows: pl.DataFrame) -> pl.DataFrame:
    """It goes to the goods with their tax, then to the shipping, and then to whatever else there is."""
    is_product = c("kind") == "product"
    rows = rows.with_columns(_left=pl.when(c(_GIVEN) == 0).then(ORDER_REFUND).otherwise(0))
    return _with_what_is_left(
        of_orders(rows, _left=c("_left").min()),
        c(SHARES),
        pl.when(is_product).then(_with_tax()),
        _shipping_with_tax(),
        pl.when(~is_product).then(_with_tax()),
        _beside(),
    )


def _with_what_is_left(rows: pl.DataFrame, shares: pl.Expr, *bearers: pl.Expr) -> pl.DataFrame:
    """Spread each order's `_left` over its lines, using up one of the bearers after the other."""
    weights = {f"_bears{n}": pl.when(shares).then(one.clip(0)) for n, one in enumerate(bearers)}
    rows = of_orders(
        rows.with_columns(**weights), **{f"{name}_all": c(name).sum() for name in weights}
    )
    for name in weights:
        taken = pl.min_horizontal("_left", f"{name}_all")
        rows = rows.with_columns(
            (c(_GIVEN) + spread(rows, taken, c(name))).alias(_GIVEN), _left=c("_left") - taken
        )
    return rows
