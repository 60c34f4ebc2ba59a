"""The numbers in a row's cells, each for the whole line and in whole units, and their currency."""

import polars as pl

from retail_etl.checks.formula import blank_name, cell, cell_name, divide, is_blank
from retail_etl.checks.reasons import flag
from retail_etl.contract import currencies
from retail_etl.contract.headers import in_cents
from retail_etl.contract.model import Field
from retail_etl.infer import currency, numbers
from retail_etl.infer.plan import NUMBER_FIELDS, Plan
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked
from retail_etl.model.faults import Fault

IS_ONE_SUM = "_is_one_sum"  # the row has only a `refund_total`

_FREE = ["Free", "FREE", "free", "Gratis", "gratis", "kostenlos", "Gratuit", "Offert"]

c = pl.col


def parse(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
    """Add what `cell` and `is_blank` read. Without a quantity column, each line is one unit."""
    columns: list[pl.Series | pl.Expr] = []
    signs, unreadable, money = [], {}, []
    for field in NUMBER_FIELDS:
        if field not in used:
            absent = pl.lit(1 if field == "quantity" else None, MONEY)
            columns += [absent.alias(cell_name(field)), pl.lit(False).alias(blank_name(field))]
            continue
        column, kind = plan.columns[field], _holds(plan, field)
        parsed = _numbers(rows, plan, field, is_percent=kind == "percent")
        value = (parsed["value"] / 100).cast(MONEY) if in_cents(column) else parsed["value"]
        columns += [value.alias(cell_name(field)), parsed["blank"].alias(blank_name(field))]
        if kind and parsed["currency"].count():
            signs.append(parsed["currency"])
        if kind == "money" and not in_cents(column):
            money.append(field)
        code = "invalid_quantity" if field == "quantity" else "invalid_amount"
        unreadable[Fault(code, field)] = cell(field).is_null() & ~is_blank(field)
    signs += [rows[plan.cell_of(name)] for name in currency.format_columns(plan)]
    rows = flag(rows.with_columns(*columns, currency=_currency(rows, signs, plan)), unreadable)
    if plan.contract.minor_units:
        rows = rows.with_columns((cell(field) / _minor_units()).cast(MONEY) for field in money)
    return rows


def _holds(plan: Plan, field: Field) -> str | None:
    """`money`, a kind of rate, or None for a quantity."""
    if field.endswith("quantity"):
        return None
    kinds = {"discount": plan.formula.discount, "tax": plan.formula.tax or plan.formula.tax_column}
    return kinds.get(field, "money")


def _numbers(rows: pl.DataFrame, plan: Plan, field: Field, *, is_percent: bool) -> pl.DataFrame:
    """As `numbers.parse` gives them, for the field's column and any that add to it."""

    def parsed(column: str) -> pl.DataFrame:
        cells = rows.select(plan.cell_of(column))
        if "shipping" in field:
            cells = cells.select(pl.all().replace(_FREE, "0"))
        percent = None if field == "discount" and "discount_type" in plan.columns else is_percent
        return numbers.of_column(cells, plan, column, percent=percent)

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


def _currency(rows: pl.DataFrame, signs: list[pl.Series], plan: Plan) -> pl.Expr:
    """A row's own code or sign. The file's currency stands for none, and for a sign that may mean it."""
    of_file = pl.lit(plan.currency, pl.String)
    is_overruled = plan.contract.overrule_signs and plan.currency
    if is_overruled or not (signs or "currency" in plan.columns):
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


def _as_units(total: pl.Expr) -> dict[Field, tuple[pl.Expr, pl.Expr]]:
    """The sum's quantity and price. It is the line's value too, since its units may not divide it."""
    units = pl.when(cell("quantity") != 0).then(cell("quantity")).otherwise(pl.lit(1, MONEY))
    return {
        "quantity": (c(IS_ONE_SUM), units),
        "unit_price": (c(IS_ONE_SUM), divide(total, units)),
        "gross_amount": (c(IS_ONE_SUM), total.abs()),
    }


def with_bare_refunds(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A refund or payout may give only one sum, and no quantity."""
    are_sums = "amount" in (plan.shape.as_returns or {}) and "tax" not in plan.columns
    rows = rows.with_columns(pl.lit(are_sums).alias(IS_ONE_SUM))
    if not (rows[Checked.TYPED_RETURN].any() or rows[Checked.NO_SALE].any()):
        return rows
    values: tuple[Field, ...] = ("gross_amount", "amount", "unit_price")
    value = next((one for one in values if one in plan.columns), values[1])
    takes_total = c(Checked.NO_SALE) | (c(Checked.TYPED_RETURN) & (cell(value).fill_null(0) == 0))
    is_one = c(Checked.TYPED_RETURN) & is_blank("quantity") & cell("unit_price").is_null()
    changes: dict[Field, tuple[pl.Expr, pl.Expr]] = {"quantity": (is_one, pl.lit(1, MONEY))}
    if "refund_total" in plan.columns:
        rows = rows.with_columns((takes_total & ~is_blank("refund_total")).alias(IS_ONE_SUM))
        changes[value] = (c(IS_ONE_SUM), cell("refund_total"))
        if value == "unit_price":
            changes |= _as_units(cell("refund_total"))
    return rows.with_columns(
        column
        for field, (applies, number) in changes.items()
        for column in (
            pl.when(applies).then(number).otherwise(cell(field)).alias(cell_name(field)),
            is_blank(field) & ~applies,
        )
    )


def for_the_whole_line(rows: pl.DataFrame, plan: Plan, used: list[Field]) -> pl.DataFrame:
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


def with_the_shippings_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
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
