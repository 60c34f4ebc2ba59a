"""Format 1 kept the line that a fix gave, and not the fix. This works the fix out again."""

import json

import polars as pl

from retail_etl.checks import reasons
from retail_etl.checks.rows import check
from retail_etl.contract.headers import in_cents
from retail_etl.contract.model import Field
from retail_etl.infer.plan import NUMBER_FIELDS, PLACE_FIELDS, Plan
from retail_etl.model.columns import LINE, OVERFLOW, WIDE_MONEY
from retail_etl.model.tables import UNKNOWN
from retail_etl.readers.sheet import EXTRA_CELLS

_NUMBERS = ["quantity", "unit_price", "discount", "amount", "tax", "shipping"]
# The id that each description belongs to.
_DESCRIBES: dict[Field, str] = {
    **dict.fromkeys(("customer_name", "segment"), "customer_id"),
    **dict.fromkeys(("product_name", "category"), "product_id"),
    **dict.fromkeys(PLACE_FIELDS, "location_id"),
}
_OF_ORDER = {"order_subtotal", "order_discount", "order_refund"}

c = pl.col


def cells_that_were_fixed(
    text: pl.DataFrame, lines: pl.DataFrame, plan: Plan, *, has_slipped: pl.Series
) -> pl.Series:
    """For each rejected row, the cells that make it give its line, as `decisions` holds them.

    Args:
        text: The rows as they were rejected, in the order of their lines.
        lines: The line that each became, with its descriptions.
        has_slipped: The rows of which no cell can be trusted.
    """
    was = check(text.with_columns(pl.lit(None, pl.String).alias(OVERFLOW)), plan).sort(LINE)
    at_fault = {fault.field: was[fault.column] for fault in reasons.faults(was) if fault.field}

    def differs(*names: str) -> pl.Series:
        changed = (was[name].ne_missing(lines[name]) for name in names)
        return pl.select(pl.any_horizontal(has_slipped, *changed)).to_series()

    bad_numbers = (flags for field, flags in at_fault.items() if field in NUMBER_FIELDS)
    new_numbers = pl.any_horizontal(differs(*_NUMBERS), *bad_numbers)
    wanted: dict[Field, tuple[pl.Expr | pl.Series, pl.Expr]] = {}
    for field, (value, compared) in _texts(plan).items():
        wanted[field] = (differs(compared) | at_fault.get(field, False), value)
    for field, value in _numbers(plan).items():
        is_wanted = has_slipped | at_fault.get(field, False) if field in _OF_ORDER else new_numbers
        wanted[field] = (is_wanted, _spelled(value, field, plan))

    # Whatever is not set below is blanked in a row whose cells had slipped.
    cells = {name: pl.when(has_slipped).then(pl.lit("")) for name in (*plan.header, EXTRA_CELLS)}
    for field, (is_wanted_here, value) in wanted.items():
        if column := plan.columns.get(field):
            cells[column] = pl.when(is_wanted_here).then(value.fill_null(""))
    patches = (
        {name: value for name, value in row.items() if value is not None}
        for row in lines.select(**cells).iter_rows(named=True)
    )
    return pl.Series([json.dumps(patch) if patch else None for patch in patches], dtype=pl.String)


def _texts(plan: Plan) -> dict[Field, tuple[pl.Expr, str]]:
    """Each field's text, and the column of a line that shows whether it was changed."""

    def own(name: str) -> pl.Expr:
        return c(name).replace(UNKNOWN, None).str.strip_prefix(f"{plan.contract.source}:")

    is_derived = c("product_id").str.contains(r"^P-[0-9a-f]{20}$")
    product = pl.when(~is_derived).then(own("product_id"))
    texts: dict[Field, tuple[pl.Expr, str]] = {
        "order_id": (c("order_id"), "order_id"),
        "line_id": (c("line_id"), "line_id"),
        "order_date": (c("order_date").cast(pl.String), "order_date"),
        "updated_at": (c("updated_at").dt.to_string("%Y-%m-%d %H:%M:%S%.6fZ"), "updated_at"),
        "status": (c("status"), "status"),
        "currency": (c("currency"), "currency"),
        "sku" if "sku" in plan.columns else "product_id": (product, "product_id"),
        # A derived id gives itself, so it can stand for the email that it came from.
        "customer_id" if "customer_id" in plan.columns else "customer_email": (
            own("customer_id"),
            "customer_id",
        ),
    }
    return texts | {field: (c(field), key) for field, key in _DESCRIBES.items()}


def _numbers(plan: Plan) -> dict[Field, pl.Expr]:
    """What each cell of numbers must hold for the formula to give the line."""
    formula = plan.formula
    tax, shipping = c("tax").fill_null(0), c("shipping").fill_null(0)
    gross = c("amount") + c("discount") + (tax if formula.tax_inside else 0)
    has_shares = bool(plan.columns.keys() & _OF_ORDER) and not formula.discount
    net = gross if has_shares else gross - c("discount")

    def as_kind(money: pl.Expr, base: pl.Expr, kind: str | None) -> pl.Expr:
        share = money.cast(WIDE_MONEY) / pl.when(base != 0).then(base)
        return {"fraction": share, "percent": share * 100}.get(kind or "", money)

    numbers: dict[Field, pl.Expr] = {
        "quantity": c("quantity"),
        "unit_price": c("unit_price"),
        "gross_amount": gross,
        "amount": net + (tax if formula.tax else 0) + (shipping if formula.shipping else 0),
        "tax": as_kind(c("tax"), net, formula.tax),
        "shipping": c("shipping"),
        "refund": c("written_off"),
        "order_subtotal": c("amount").sum().over("order_id"),
        "order_discount": c("discount").sum().over("order_id"),
        "order_refund": c("written_off").sum().over("order_id"),
    }
    if formula.discount:
        numbers["discount"] = as_kind(c("discount"), gross, formula.discount)
    return numbers


def _spelled(value: pl.Expr, field: Field, plan: Plan) -> pl.Expr:
    """A cell that was worked out stays blank."""
    if in_cents(plan.columns.get(field, "")):
        value *= 100
    text = value.cast(WIDE_MONEY).cast(pl.String).str.replace(r"\.?0+$", "")
    return pl.when(~c("derived").str.starts_with(field).fill_null(False)).then(text)
