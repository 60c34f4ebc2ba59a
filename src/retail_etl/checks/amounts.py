"""A line's numbers: read from their cells, given their sign, and held against each other."""

import polars as pl

from retail_etl.checks import formula
from retail_etl.checks.formula import ZERO, blank_name, cell, cell_name, is_blank
from retail_etl.checks.reasons import flag
from retail_etl.contract.mapping import in_cents
from retail_etl.contract.model import Field
from retail_etl.infer import arithmetic, numbers, statuses
from retail_etl.infer.plan import NUMBER_FIELDS, Plan
from retail_etl.model.columns import MONEY, Checked
from retail_etl.model.faults import FRACTION, Fault

# A minus sign in one of these makes the line negative. Elsewhere it is only a way of writing.
_SIGNED: tuple[Field, ...] = ("quantity", "unit_price", "gross_amount", "amount", "order_subtotal")
_IS_NEGATIVE = "_is_negative"

c = pl.col


def read_amounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add the numeric columns of a fact, `currency` and `is_return`, with their faults.

    The rows must have `order_id`, `product_id`, `currency` and the columns of `statuses.read`.
    """
    used = [field for field in NUMBER_FIELDS if field in plan.columns]
    if plan.formula.discount is None and "discount" in used:
        used.remove("discount")
    rows = _mark_returns(_parse(rows, plan, used), plan, used)
    rows = formula.complete(rows.with_columns(cell(field).abs() for field in used), plan)
    rows = flag(_zero_where_void(rows), _faults(plan, used))
    return _write_off(_restore_signs(rows), used)


def _parse(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """Add what `cell` and `is_blank` read. Without a quantity column, each line is one unit."""
    columns: list[pl.Series | pl.Expr] = []
    signs, unreadable = [], {}
    for field in NUMBER_FIELDS:
        if field not in used:
            absent = pl.lit(1 if field == "quantity" else None, MONEY)
            columns += [absent.alias(cell_name(field)), pl.lit(False).alias(blank_name(field))]
            continue
        column = plan.columns[field]
        kind = {"discount": plan.formula.discount, "tax": plan.formula.tax}.get(field)
        cells = rows.select(plan.text(field)).to_series()
        mark = plan.decimal_marks[column]
        parsed = numbers.parse(cells, mark, plan.numbers, percent=kind == "percent")
        value = (parsed["value"] / 100).cast(MONEY) if in_cents(column) else parsed["value"]
        columns += [value.alias(cell_name(field)), parsed["blank"].alias(blank_name(field))]
        if parsed["currency"].count():
            signs.append(parsed["currency"])
        code = "invalid_quantity" if field == "quantity" else "invalid_amount"
        unreadable[Fault(code, field)] = cell(field).is_null() & ~is_blank(field)
    currency = pl.coalesce(c("currency"), *signs, pl.lit(plan.currency, pl.String))
    return flag(rows.with_columns(*columns, currency), unreadable)


def _has_minus(field: Field) -> pl.Expr:
    return (cell(field) < 0).fill_null(False)


def _mark_returns(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """A negative line is a return if something says so, and otherwise a fault."""
    signed = [field for field in _SIGNED if field in used]
    has_minus = pl.any_horizontal(map(_has_minus, signed))
    is_typed = c(Checked.TYPED_RETURN) & (plan.contract.negatives != "reject")
    rows = rows.with_columns(is_return=(has_minus & _is_explained(has_minus, plan)) | is_typed)

    # A rejected row's money is shown with the sign that its own total has.
    shown = has_minus
    if total := next((field for field in reversed(signed) if field.endswith("amount")), None):
        shown = pl.when(cell(total).is_null()).then(has_minus).otherwise(_has_minus(total))
    rows = rows.with_columns((c("is_return") | shown).alias(_IS_NEGATIVE))

    unexplained = {}
    for field in signed:
        code = "negative_quantity" if field == "quantity" else "negative_amount"
        unexplained[Fault(code, field)] = _has_minus(field) & ~c("is_return")
    return flag(rows, unexplained)


def _is_explained(has_minus: pl.Expr, plan: Plan) -> pl.Expr:
    """Whether a minus sign would mean a return: by a setting, the status or the id's prefix."""
    if plan.contract.negatives != "auto":
        return pl.lit(plan.contract.negatives == "returns")
    if not plan.return_prefixes:
        return c(Checked.SAYS_RETURN)
    prefix = statuses.prefix(pl.when(has_minus).then("order_id"))
    is_prefixed = prefix.is_in(plan.return_prefixes).fill_null(False)
    if "quantity" in plan.columns:
        is_prefixed &= _has_minus("quantity")
    return c(Checked.SAYS_RETURN) | is_prefixed


def _zero_where_void(rows: pl.DataFrame) -> pl.DataFrame:
    """A cancelled line may have no quantity or price."""
    if not rows[Checked.VOID].any():
        return rows
    return rows.with_columns(
        pl.when(c(Checked.VOID) & c(name).is_null()).then(ZERO).otherwise(name).alias(name)
        for name in ("quantity", "unit_price", "amount")
    )


def _faults(plan: Plan, used: list[Field]) -> dict[Fault, pl.Expr]:
    quantity, price, amount, is_void = c("quantity"), c("unit_price"), c("amount"), c(Checked.VOID)
    found = {}
    if "quantity" in used:
        found[Fault("missing_value", "quantity")] = is_blank("quantity") & quantity.is_null()
        found[Fault("invalid_quantity", "quantity")] = (quantity == 0) & ~is_void
        if not plan.contract.fractional_quantities:
            found[FRACTION] = quantity != quantity.floor()
    if values := [field for field in ("amount", "gross_amount", "unit_price") if field in used]:
        all_blank = pl.all_horizontal(map(is_blank, values))
        found[Fault("missing_value", values[0])] = all_blank & amount.is_null()
    for field in used:
        if field in plan.contract.require:
            found[Fault("missing_value", field)] = is_blank(field)

    amount_overflows = c(formula.HAS_AMOUNT) & amount.is_null()
    price_overflows = amount.is_not_null() & (quantity != 0) & price.is_null()
    found[Fault("invalid_amount", "amount")] = amount_overflows | price_overflows
    # The discount or the tax exceeds the line.
    found[Fault("negative_amount", "amount")] = amount < 0

    def disagree(stated: pl.Expr, expected: pl.Expr) -> pl.Expr:
        allowed = arithmetic.tolerance(quantity, price, cell("amount"), plan.formula)
        return ((stated - expected).abs().cast(pl.Float64) >= allowed) & ~(is_void & (stated == 0))

    if plan.formula.checked:
        found[Fault("amount_mismatch", "amount")] = disagree(c(Checked.STATED), c(Checked.EXPECTED))
    if "gross_amount" in used and "unit_price" in used:
        found[Fault("amount_mismatch", "gross_amount")] = disagree(
            cell("gross_amount"), quantity * price
        )
    return found


def _restore_signs(rows: pl.DataFrame) -> pl.DataFrame:
    if not rows[_IS_NEGATIVE].any():
        return rows
    return rows.with_columns(
        pl.when(_IS_NEGATIVE).then(-c(name)).otherwise(name).alias(name)
        for name in ("quantity", "amount", "discount", "tax", "shipping")
    )


def _write_off(rows: pl.DataFrame, used: list[Field]) -> pl.DataFrame:
    """Add `written_off`: all of a void sale or a failed return, or else a sale's own refund."""
    if not (rows[Checked.VOID].any() or rows["is_return"].any() or "refund" in used):
        return rows.with_columns(written_off=ZERO)
    of_return = pl.when(statuses.has_failed(c("status"))).then("amount").otherwise(ZERO)
    refund = pl.min_horizontal(cell("refund").fill_null(0), "amount")
    of_sale = pl.when(Checked.VOID).then("amount").otherwise(refund)
    written_off = pl.when("is_return").then(of_return).otherwise(of_sale)
    return rows.with_columns(written_off=written_off.cast(MONEY))
