"""A line's numbers: read from their cells, given their sign, and held against each other."""

import polars as pl

from retail_etl.checks import cells, formula, signs
from retail_etl.checks.formula import ZERO, cell, is_blank
from retail_etl.checks.reasons import faults, flag
from retail_etl.checks.shares import of_orders
from retail_etl.contract.model import Field
from retail_etl.infer import figures, kinds
from retail_etl.infer.plan import NUMBER_FIELDS, Plan
from retail_etl.model.columns import Checked
from retail_etl.model.faults import FRACTION, Fault
from retail_etl.model.tables import UNKNOWN

IS_SUMMARY = "_is_summary"  # the row only sums up its order's other lines

c = pl.col


def read_amounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add the numeric columns of a fact, `currency`, `kind` and `is_return`, with their faults.

    The rows must have `order_id`, `product_id`, `currency` and the columns of `statuses.read`.
    """
    used = [field for field in NUMBER_FIELDS if field in plan.columns]
    if plan.formula.discount is None and "discount" in used:
        used.remove("discount")
    known = faults(rows)
    rows = cells.parse(rows.with_columns(kinds.read(rows, plan)), plan, used)
    rows = signs.mark_returns(cells.with_bare_refunds(rows, plan), plan, used)
    rows = rows.with_columns(cell(field).abs() for field in used)
    rows = cells.with_the_shippings_discount(cells.for_the_whole_line(rows, plan, used), plan)
    rows = flag(_zero_where_unsold(formula.complete(rows, plan)), _faults(plan, used))
    rows = _mark_summaries(_with_tax_lines(signs.restore(rows), plan))
    is_no_line = c(Checked.NO_SALE) | c(IS_SUMMARY)
    if not rows.select(is_no_line.any()).item():
        return rows
    # Such a row changes no revenue, whatever its numbers are.
    return rows.with_columns(
        *(c(fault.column) & ~is_no_line for fault in faults(rows) if fault not in known),
        kind=pl.when(is_no_line).then(pl.lit("other")).otherwise("kind"),
    )


def _with_tax_lines(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A line called Sales Tax is all tax. One that is a part of its order's subtotal keeps its amount."""
    is_tax = rows["kind"] == kinds.TAX
    if not is_tax.any():
        return rows
    moves = pl.lit(is_tax) & c("amount").is_not_null() & ("order_subtotal" not in plan.columns)
    return rows.with_columns(
        tax=pl.when(moves).then("amount").otherwise("tax"),
        amount=pl.when(moves).then(ZERO).otherwise("amount"),
        kind=c("kind").replace(kinds.TAX, "fee"),
    )


def _mark_summaries(rows: pl.DataFrame) -> pl.DataFrame:
    """A row that names no product, and has the sum of its order's two or more that do."""
    is_bare = c("product_id") == UNKNOWN
    if not 0 < rows.select(is_bare.sum()).item() < rows.height:
        return rows.with_columns(pl.lit(False).alias(IS_SUMMARY))
    items = pl.when(~is_bare).then("amount")
    rows = of_orders(rows, _items=pl.when(items.count() > 1).then(items.sum()))
    has_the_sum = (c("amount") == c("_items")) | (cell("unit_price") == c("_items"))
    rows = rows.with_columns(
        (is_bare & has_the_sum & (c("_items") > 0)).fill_null(False).alias(IS_SUMMARY)
    )
    # It goes under its first item, so that no list of products has an unknown one for it.
    described = ("product_id", "product_name", "category") if rows[IS_SUMMARY].any() else ()
    return rows.with_columns(
        *(
            pl.when(IS_SUMMARY)
            .then(c(name).filter(~is_bare).first().over(Checked.ORDER))
            .otherwise(name)
            .alias(name)
            for name in described
        ),
        *(
            pl.when(IS_SUMMARY).then(ZERO).otherwise(name).alias(name)
            for name in ("quantity", "amount", "discount")
        ),
    )


def _is_unsold() -> pl.Expr:
    return c(Checked.VOID) | c(Checked.REFUNDED) | c(Checked.NO_SALE)


def _zero_where_unsold(rows: pl.DataFrame) -> pl.DataFrame:
    """A cancelled line may have no quantity or price."""
    if not rows.select(_is_unsold().any()).item():
        return rows
    return rows.with_columns(
        pl.when(_is_unsold() & c(name).is_null()).then(ZERO).otherwise(name).alias(name)
        for name in ("quantity", "unit_price", "amount", "discount")
    )


def _faults(plan: Plan, used: list[Field]) -> dict[Fault, pl.Expr]:
    quantity, price, amount, is_void = c("quantity"), c("unit_price"), c("amount"), _is_unsold()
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
        allowed = figures.tolerance(quantity, price, cell("amount"), plan.formula)
        return ((stated - expected).abs().cast(pl.Float64) >= allowed) & ~(is_void & (stated == 0))

    if plan.formula.checked:
        found[Fault("amount_mismatch", "amount")] = disagree(c(Checked.STATED), c(Checked.EXPECTED))
    if "gross_amount" in used and "unit_price" in used:
        found[Fault("amount_mismatch", "gross_amount")] = disagree(
            cell("gross_amount"), quantity * price
        )
    return found
