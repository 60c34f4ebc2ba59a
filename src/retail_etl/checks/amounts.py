"""A line's numbers: read from their cells, given their sign, and held against each other."""

import polars as pl

from retail_etl.checks import formula
from retail_etl.checks.formula import ZERO, blank_name, cell, cell_name, is_blank
from retail_etl.checks.reasons import faults, flag
from retail_etl.checks.shares import of_orders
from retail_etl.contract import currencies
from retail_etl.contract.mapping import in_cents
from retail_etl.contract.model import Field
from retail_etl.infer import currency, figures, identity, kinds, numbers, prefixes
from retail_etl.infer.plan import NUMBER_FIELDS, Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked
from retail_etl.model.faults import FRACTION, Fault
from retail_etl.model.tables import UNKNOWN

# The line is its order's discount; it only sums up its order's other lines.
IS_COUPON, IS_SUMMARY = "_is_coupon", "_is_summary"
IS_ONE_SUM = "_is_one_sum"  # it has only a `refund_total`

# A minus sign in one of these makes the line negative. Elsewhere it is only a way of writing.
_SIGNED: tuple[Field, ...] = (
    *("quantity", "unit_price", "gross_amount", "amount", "order_subtotal", "order_total"),
)
_IS_NEGATIVE, _IS_KEPT = "_is_negative", "_is_kept"
_FREE = ["Free", "FREE", "free", "Gratis", "gratis", "kostenlos", "Gratuit", "Offert"]

c = pl.col


def read_amounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Add the numeric columns of a fact, `currency`, `kind` and `is_return`, with their faults.

    The rows must have `order_id`, `product_id`, `currency` and the columns of `statuses.read`.
    """
    used = [field for field in NUMBER_FIELDS if field in plan.columns]
    if plan.formula.discount is None and "discount" in used:
        used.remove("discount")
    known = faults(rows)
    rows = _parse(rows.with_columns(kinds.read(rows, plan)), plan, used)
    rows = _mark_returns(_with_bare_refunds(rows, plan), plan, used)
    rows = _for_the_whole_line(rows.with_columns(cell(field).abs() for field in used), plan, used)
    rows = formula.complete(_with_the_shippings_discount(rows, plan), plan)
    rows = flag(_zero_where_unsold(rows), _faults(plan, used))
    rows = _mark_summaries(_with_tax_lines(_restore_signs(rows)), plan)
    is_no_line = c(Checked.NO_SALE) | c(IS_SUMMARY)
    if not rows.select(is_no_line.any()).item():
        return rows
    # Such a row changes no revenue, whatever its numbers are.
    return rows.with_columns(
        *(c(fault.column) & ~is_no_line for fault in faults(rows) if fault not in known),
        kind=pl.when(is_no_line).then(pl.lit("other")).otherwise("kind"),
    )


def _parse(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """Add what `cell` and `is_blank` read. Without a quantity column, each line is one unit."""
    columns: list[pl.Series | pl.Expr] = []
    signs, unreadable, money = [], {}, []
    for field in NUMBER_FIELDS:
        if field not in used:
            absent = pl.lit(1 if field == "quantity" else None, MONEY)
            columns += [absent.alias(cell_name(field)), pl.lit(False).alias(blank_name(field))]
            continue
        column, formula_ = plan.columns[field], plan.formula
        kind = {"discount": formula_.discount, "tax": formula_.tax or formula_.tax_column}.get(
            field
        )
        parsed = _numbers(rows, plan, field, is_percent=kind == "percent")
        value = (parsed["value"] / 100).cast(MONEY) if in_cents(column) else parsed["value"]
        columns += [value.alias(cell_name(field)), parsed["blank"].alias(blank_name(field))]
        if parsed["currency"].count():
            signs.append(parsed["currency"])
        is_count = field.endswith("quantity")
        money += [field] * (not is_count and kind in (None, "money") and not in_cents(column))
        code = "invalid_quantity" if field == "quantity" else "invalid_amount"
        unreadable[Fault(code, field)] = cell(field).is_null() & ~is_blank(field)
    signs += [rows[plan.cell_of(name)] for name in currency.format_columns(plan)]
    rows = flag(rows.with_columns(*columns, currency=_currency(rows, signs, plan)), unreadable)
    if plan.contract.minor_units:
        rows = rows.with_columns((cell(field) / _minor_units()).cast(MONEY) for field in money)
    return rows


def _numbers(rows: pl.DataFrame, plan: Plan, field: Field, *, is_percent: bool) -> pl.DataFrame:
    """As `numbers.parse` gives them, for the field's column and any that add to it."""

    def parsed(column: str) -> pl.DataFrame:
        cells = rows.select(plan.column_text(column)).to_series()
        if "shipping" in field:
            cells = cells.replace(_FREE, "0")
        percent = None if field == "discount" and "discount_type" in plan.columns else is_percent
        return numbers.parse(cells, plan.decimal_marks[column], plan.numbers, percent=percent)

    parts = [
        parsed(column) for column in (plan.columns[field], *plan.added.get(plan.columns[field], ()))
    ]
    if len(parts) == 1:
        return parts[0]
    is_readable = pl.all_horizontal(one["value"].is_not_null() | one["blank"] for one in parts)
    is_blank_in_all = pl.all_horizontal(one["blank"] for one in parts)
    total = pl.sum_horizontal(one["value"] for one in parts).cast(MONEY)
    return parts[0].with_columns(
        value=pl.when(is_readable & ~is_blank_in_all).then(total), blank=is_blank_in_all
    )


def _for_the_whole_line(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """A discount or tax may be given for one unit, and a row may say that its discount is a percent."""
    per_unit = [field for field in used if plan.columns[field] in plan.per_unit]
    rows = rows.with_columns(
        (cell(field) * cell("quantity")).cast(MONEY, strict=False) for field in per_unit
    )
    if "discount_type" not in plan.columns or "discount" not in used:
        return rows
    gross = pl.coalesce(cell("gross_amount"), cell("quantity") * cell("unit_price"))
    in_money = (gross.cast(WIDE_MONEY) * cell("discount") / 100).round(2, "half_away_from_zero")
    discount = pl.when(plan.is_percent_off()).then(in_money).otherwise(cell("discount"))
    return rows.with_columns(discount.cast(MONEY, strict=False).alias(cell_name("discount")))


def _currency(rows: pl.DataFrame, signs: list[pl.Series], plan: Plan) -> pl.Expr:
    """A row's own code or sign. The file's currency stands for none, and for a sign that may mean it."""
    of_file = pl.lit(plan.currency, pl.String)
    if (plan.contract.overrule_signs and plan.currency) or not (
        signs or "currency" in plan.columns
    ):
        return of_file
    own = rows.select(pl.coalesce("currency", *signs)).to_series()
    meant = {
        sign: plan.currency
        for sign in currencies.SHARED
        if plan.currency and currencies.may_mean(sign, plan.currency)
    }
    return pl.lit(own.replace(meant) if meant else own).fill_null(of_file)


def _minor_units() -> pl.Expr:
    per_unit = dict.fromkeys(currencies.WITHOUT_MINOR_UNITS, 1)
    per_unit |= dict.fromkeys(currencies.WITH_THOUSANDTHS, 1000)
    return c("currency").replace_strict(per_unit, default=100).fill_null(100)


def _with_bare_refunds(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A refund or payout may give only one sum, and no quantity."""
    rows = rows.with_columns(pl.lit(False).alias(IS_ONE_SUM))
    if not (rows[Checked.TYPED_RETURN].any() or rows[Checked.NO_SALE].any()):
        return rows
    value: Field = "gross_amount" if "gross_amount" in plan.columns else "amount"
    takes_total = c(Checked.NO_SALE) | (c(Checked.TYPED_RETURN) & (cell(value).fill_null(0) == 0))
    is_one = c(Checked.TYPED_RETURN) & is_blank("quantity") & cell("unit_price").is_null()
    changes: dict[Field, tuple[pl.Expr, pl.Expr]] = {"quantity": (is_one, pl.lit(1, MONEY))}
    if "refund_total" in plan.columns:
        rows = rows.with_columns((takes_total & ~is_blank("refund_total")).alias(IS_ONE_SUM))
        changes[value] = (c(IS_ONE_SUM), cell("refund_total"))
    return rows.with_columns(
        column
        for field, (applies, number) in changes.items()
        for column in (
            pl.when(applies).then(number).otherwise(cell(field)).alias(cell_name(field)),
            is_blank(field) & ~applies,
        )
    )


def _with_the_shippings_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Where one column holds both discounts, one that just cancels the shipping is the shipping's."""
    if "shipping_discount" not in plan.columns:
        return rows
    field: Field = "shipping" if "shipping" in plan.columns else "order_shipping"
    shipping, off = cell(field), cell("shipping_discount").fill_null(0)
    changes = []
    if plan.columns["shipping_discount"] == plan.columns.get("discount"):
        off = pl.when(off == shipping).then(shipping).otherwise(0)
        changes.append((cell("discount") - off).cast(MONEY))
    return rows.with_columns(*changes, (shipping - off).clip(0).cast(MONEY))


def _has_minus(field: Field) -> pl.Expr:
    return (cell(field) < 0).fill_null(False)


def _mark_returns(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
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


def _with_tax_lines(rows: pl.DataFrame) -> pl.DataFrame:
    is_tax = rows["kind"] == kinds.TAX
    if not is_tax.any():
        return rows
    return rows.with_columns(
        tax=pl.when(is_tax).then("amount").otherwise("tax"),
        amount=pl.when(is_tax & c("amount").is_not_null()).then(ZERO).otherwise("amount"),
        kind=c("kind").replace(kinds.TAX, "fee"),
    )


def _mark_summaries(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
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
    return rows.with_columns(
        *(
            pl.when(IS_SUMMARY).then(ZERO).otherwise(name).alias(name)
            for name in ("quantity", "amount", "discount")
        ),
    )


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


def _restore_signs(rows: pl.DataFrame) -> pl.DataFrame:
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
