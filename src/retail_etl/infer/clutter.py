"""Rows that are no orders: blank rows, repeated headers, titles and totals. They are counted as skipped."""

import polars as pl

from retail_etl.infer import numbers
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, OVERFLOW
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import cells

_TOTAL = (
    r"(grand |sub[ -]?|net |running )?totals?|sum|summe|gesamt(summe|betrag|ergebnis)?"
    r"|zwischensumme|sous-total|suma"
)
_QUALIFIER = r"sales|amount|revenue|orders|rows|général|general|ht|ttc|for .*|\(.*\)|\w+ [0-9]{4}"
_TOTAL_LABEL = rf"(?i)^({_TOTAL})( ({_QUALIFIER}))? ?[:.]?$|^.{{1,40}} (total|ergebnis)$"
_FOOTER = r"^(totals?|average|count|mean)(:| |$)"  # in place of an order id
_NOTE = r"^[#*]|^\pL[^;\t|]*\s[^;\t|]*$|^[-=_`]{3,}\w*$|^\x1a$"


def drop_clutter(text: pl.DataFrame, plan: Plan, *, is_last: bool) -> pl.DataFrame:
    # Without numbers, the date is what every order has.
    leading = plan.mapped.get("order_id") or plan.mapped.get("order_date") or plan.header[0]
    order_id = pl.col(plan.cell_of(leading))
    names = [
        *plan.header,
        *(name.upper() for name in plan.header),
        *(name.lower() for name in plan.header),
    ]
    # Whatever is clutter lacks an id or a date, or has a label there. Few rows do, so the rest is cheap.
    suspect = order_id.is_null() | order_id.is_in([*names, f"\ufeff{plan.header[0]}"])
    if "order_date" in plan.mapped:
        day = pl.col(plan.cell_of(plan.mapped["order_date"]))
        suspect |= day.is_null()
        undated = ~day.str.contains("[0-9]").fill_null(False)
        if "order_id" not in plan.mapped:
            suspect |= undated
    else:
        suspect |= order_id.str.contains("^[^0-9]*$| ")
        undated = pl.lit(True)
    receipt_total = _is_receipt_total(plan)
    rows = (
        text.with_row_index("_index")
        .with_columns(receipt_total=receipt_total)
        .filter(suspect | pl.col("receipt_total"))
    )
    if rows.is_empty():
        return text
    columns = cells(len(plan.header))
    first = pl.coalesce(columns)
    labelled = (
        pl.when(order_id.is_null())
        .then(first.str.contains(_TOTAL_LABEL))
        .otherwise((order_id == first) & first.str.contains(f"{_TOTAL_LABEL}|{_FOOTER}"))
    )
    kinds = rows.with_columns(
        filled=pl.sum_horizontal(pl.col(*columns, OVERFLOW).is_not_null())
    ).with_columns(
        blank=pl.col("filled") == 0,
        header=_is_header(rows, plan),
        total=(labelled & undated).fill_null(False) | pl.col("receipt_total"),
        note=(pl.col("filled") == 1) & pl.col(columns[0]).str.contains(_NOTE).fill_null(False),
    )
    clutter = pl.any_horizontal("blank", "header", "total") | (
        pl.col("note") & _outside_the_table(text.height, is_last)
    )
    lines = kinds.filter(clutter)[LINE]
    text = text.filter(~pl.col(LINE).is_in(lines.implode())) if lines.len() else text
    return text.head(-1) if is_last and _ends_in_bare_total(text, plan) else text


def _is_receipt_total(plan: Plan) -> pl.Expr:
    """A till's line under a receipt's items, which has the receipt's id and date but no quantity, price or code."""
    if "product_name" not in plan.mapped:
        return pl.lit(False)
    label = pl.col(plan.cell_of(plan.mapped["product_name"]))
    of_goods = (
        plan.cell_of(name)
        for f, name in plan.mapped.items()
        if f in ("quantity", "unit_price", "sku", "product_id")
    )
    is_label = label.is_in(["TOTAL", "Total", "SUBTOTAL", "Subtotal", "SUMME", "Summe"])
    return pl.all_horizontal(*(pl.col(name).is_null() for name in of_goods), is_label).fill_null(
        False
    )


def _outside_the_table(height: int, is_last: bool) -> pl.Expr:
    """A lone remark is a title or footer only if no order stands between it and a header or the end."""
    index = pl.col("_index")
    quiet = pl.any_horizontal("blank", "header", "total", "note")
    stretch = (
        ~quiet | ~quiet.shift(1, fill_value=False) | (index.diff() != 1).fill_null(True)
    ).cum_sum()
    return (pl.col("header") | ((index == height - 1) & is_last)).any().over(stretch)


def _is_header(rows: pl.DataFrame, plan: Plan) -> pl.Series:
    named = {
        plan.cell_of(name): name.casefold()
        for name in plan.header
        if not name.startswith("(column ")
    }
    plain = {cell: pl.col(cell).str.strip_prefix("\ufeff").str.to_lowercase() for cell in named}
    mapped = [plan.cell_of(name) for name in (*plan.mapped.values(), *plan.totals)]
    found = rows.select(
        LINE,
        same=pl.all_horizontal(
            pl.lit(True), *(plain[cell].eq_missing(named[cell]) for cell in mapped if cell in named)
        ),
        names=pl.sum_horizontal(
            pl.lit(0), *(text.is_in(list(named.values())) for text in plain.values())
        ),
    )
    moved = found.filter(~pl.col("same"), pl.col("names") >= max(3, len(named) / 2))
    if moved.height:
        raise RefusedError(
            f"line {moved[LINE][0]} is a second header with other columns, so the rows below it would be misread. "
            "Save each table as a file of its own."
        )
    return found["same"] & (found["names"] > 1)


def _ends_in_bare_total(text: pl.DataFrame, plan: Plan) -> bool:
    """Whether the last row has nothing but numbers, one of which is the sum of its column."""
    number_cells = {plan.cell_of(column) for column in plan.number_columns}
    filled = {
        cell for cell in cells(len(plan.header)) if text.height > 1 and text[cell][-1] is not None
    }
    if not filled or not filled <= number_cells:
        return False
    parsed = (
        numbers.parse(text[cell], mark, plan.numbers)["value"]
        for cell in filled
        for mark in (".", ",")
    )
    return any(values[-1] and values[-1] == values.head(-1).sum() for values in parsed)
