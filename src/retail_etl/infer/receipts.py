"""A till's line under a receipt's items, which is called Total. So are some products."""

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.infer.figures import Figures
from retail_etl.infer.plan import Evidence, Plan

_LABELS = [
    spelled
    for word in (
        "total",
        "subtotal",
        "sub total",
        "grand total",
        "order total",
        "receipt total",
        "day total",
        "daily total",
        "summe",
        "gesamt",
        "totale",
        "totaal",
    )
    for spelled in (word, word.upper(), word.title())
]
_OF_GOODS: tuple[Field, ...] = ("quantity", "unit_price", "sku", "product_id")
_MOST_ON_TOP = 1.3  # of the items, for tax or a tip that has no line

c = pl.col


def is_labelled(plan: Plan) -> pl.Expr:
    """It has such a name, and no quantity, price or code."""
    if "product_name" not in plan.mapped:
        return pl.repeat(False, pl.len())
    is_the_value = not plan.totals and "amount" not in plan.mapped
    fields = [f for f in _OF_GOODS if f in plan.mapped and not (f == "unit_price" and is_the_value)]
    blank = (c(plan.cell_of(plan.mapped[field])).is_null() for field in fields)
    label = c(plan.cell_of(plan.mapped["product_name"]))
    return pl.all_horizontal(label.is_in(_LABELS), *blank).fill_null(False)


def _against_their_items(text: pl.DataFrame, plan: Plan) -> pl.DataFrame | None:
    """For each row, whether it is such a line that `equals` its order's items, or is `near` them."""
    labelled = text.select(is_labelled(plan)).to_series()
    if "order_id" not in plan.mapped or not labelled.any():
        return None
    figures = Figures(text, plan)
    quantity = (
        figures.signed(plan.mapped["quantity"]).fill_null(1) if "quantity" in plan.mapped else 1
    )
    equals, near, is_blank = [], [], []
    for column in plan.number_columns:
        own = figures.signed(column)
        items = own * quantity if column == plan.mapped.get("unit_price") else own
        rows = figures.orders.with_columns(own=own, items=items.set(labelled, None))
        total = pl.when(c("order").is_not_null()).then(c("items").sum().over("order"))
        ratio = rows.select(c("own") / total).to_series()
        equals.append(rows.select((c("own") != 0) & ((c("own") - total).abs() < 0.011)).to_series())
        near.append(ratio.is_between(1, _MOST_ON_TOP))
        is_blank.append(own.is_null())
    return pl.select(
        equals=labelled
        & (pl.any_horizontal(equals) | pl.all_horizontal(is_blank)).fill_null(False),
        near=labelled & pl.any_horizontal(near).fill_null(False),
        labelled=labelled,
    )


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    found = _against_their_items(text, plan)
    if found is None:
        return Evidence()
    return +Evidence({("receipt totals", one.name): int(one.sum()) for one in found})


def decide(evidence: Evidence) -> bool:
    """Whether the file's lines of that name are totals: one is its order's sum, or several are near."""
    equal, near, all_ = (
        evidence["receipt totals", what] for what in ("equals", "near", "labelled")
    )
    return not all_ or equal > 0 or (near > 1 and near * 2 > all_)


def without_totals(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """For whole orders. A total that does not fit its items stays, to be rejected."""
    found = _against_their_items(text, plan) if plan.has_receipt_totals else None
    return text if found is None else text.filter(~(found["equals"] | found["near"]))
