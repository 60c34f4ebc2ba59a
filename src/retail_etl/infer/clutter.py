"""Rows that are no orders: blank rows, repeated headers, titles and totals. They are counted as skipped."""

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.infer import numbers, receipts
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, OVERFLOW, WIDE_MONEY, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.model.pooled_lines import place
from retail_etl.readers.sheet import cells

_TOTAL = (
    r"(grand |sub[ -]?|net |running )?totals?|sum|summe|gesamt(summe|betrag|ergebnis)?"
    r"|zwischensumme|sous-total|suma|totaal|totale|subtotaal|totalt|summa|razem|celkem"
    r"|(genel )?toplam|jumlah|итого|всего|разом|tổng( cộng)?|รวม|المجموع|الإجمالي|[合总總総小][计計]|합계|소계|총계"
)
_QUALIFIER = r"sales|amount|revenue|orders|rows|général|general|geral|generale|ht|ttc|for .*|\(.*\)|\w+ [0-9]{4}"
_TOTAL_LABEL = rf"(?i)^({_TOTAL})( ({_QUALIFIER}))? ?[:.]?$|^.{{1,40}} (total|ergebnis)$"
_A_PERIOD = (
    r"day|daily|week|weekly|month|monthly|tages|wochen|monats"
    r"|(du |del |do )?(jour|día|dia|mois|mes|mês)|[0-9./-]+"
)
_TAKEN = rf"{_TOTAL}|(total )?(takings|sales|revenue|turnover)|umsatz|einnahmen|recette|ventas?|vendas|incasso"
_OF_A_PERIOD = (
    rf"(?i)^(({_A_PERIOD})('?s)? ?({_TAKEN})|({_TAKEN}) (for |of )?(the )?({_A_PERIOD})"
    r"|takings|end of (the )?day|sub[ -]?total.*) ?:?$"
)
_FOOTER = r"^(totals?|average|count|mean)(:| |$)"  # in place of an order id
_NAMES: tuple[Field, ...] = ("product_name", "customer_name")
_PRODUCT: tuple[Field, ...] = ("product_name", "product_id", "sku")
_COUNT_OF_ROWS = r"(?i)^(\d+ )?(records?|rows?|orders?)(\(s\))? (downloaded|exported|selected)"
_A_FIGURE = r"^[^\pL]*\d[^\pL]*$"
_NOTE = r"^[#*]|^\pL[^;\t|]*\s[^;\t|]*$|^[-=_`]{3,}\w*$|^\x1a$"


def drop_clutter(
    text: pl.DataFrame, plan: Plan, *, is_last: bool, is_first: bool = True
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that are orders, and those that are totals only if `among_totals` finds them so."""
    text = _without_group_totals(text, plan)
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
    is_footer = pl.lit(False)
    if "order_date" in plan.mapped:
        day = pl.col(plan.cell_of(plan.mapped["order_date"]))
        suspect |= day.is_null()
        undated = ~day.str.contains("[0-9]").fill_null(False)
        if "order_id" not in plan.mapped:
            suspect |= undated
        else:  # as in `2,record(s) downloaded`
            is_footer = order_id.str.contains(_COUNT_OF_ROWS) & day.is_null()
    else:
        suspect |= order_id.str.contains("^[^0-9]*$| ")
        undated = pl.lit(True)
    # Where rows have no order, a total may carry a date.
    is_called_total = receipts.is_labelled(plan) & (
        "order_id" not in plan.mapped or order_id.is_null()
    )
    is_called_total |= _sums_a_period(plan)
    suspect |= is_called_total if "order_id" not in plan.mapped else _sums_a_period(plan)
    if mark := plan.found.subtotal_mark:
        is_called_total |= pl.col(plan.cell_of(mark)).is_null()
        suspect |= pl.col(plan.cell_of(mark)).is_null()
    rows = _with_places(text, is_first=is_first, is_last=is_last).filter(
        suspect | pl.col("_starts")
    )
    if rows.is_empty():
        return text, text.clear()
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
        header=_is_header(rows, plan) | (undated & _describes_columns(plan)),
        total=((labelled & undated) | is_footer).fill_null(False),
        note=(pl.col("filled") == 1) & pl.col(columns[0]).str.contains(_NOTE).fill_null(False),
    )
    clutter = pl.any_horizontal("blank", "header", "total") | (
        pl.col("note") & _outside_the_table()
    )
    unsure = kinds.filter(
        _needs_its_sum(plan) | (is_called_total & ~pl.any_horizontal("total", "blank", "header"))
    )[LINE].implode()
    gone = pl.col(LINE).is_in(kinds.filter(clutter)[LINE].implode()) | pl.col(LINE).is_in(unsure)
    if not text.select(gone.any()).item():
        return text, text.clear()
    return text.filter(~gone), text.filter(pl.col(LINE).is_in(unsure))


def _with_places(text: pl.DataFrame, *, is_first: bool, is_last: bool) -> pl.DataFrame:
    """Add an `_index` that leaves a gap between pooled files, and which rows start and end one."""
    return (
        text.with_columns(_place=place())
        .with_columns(
            _index=pl.int_range(pl.len()) + pl.col("_place"),
            _starts=(pl.col("_place") != pl.col("_place").shift(1)).fill_null(is_first),
            _ends=(pl.col("_place") != pl.col("_place").shift(-1)).fill_null(is_last),
        )
        .drop("_place")
    )


def _without_group_totals(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Such as a pivot table's `Acme Total`: it has no product, and is the sum of some rows right above."""
    products = [plan.cell_of(plan.mapped[one]) for one in _PRODUCT if one in plan.mapped]
    total = plan.mapped.get("amount") or next(iter(plan.totals), None)
    if not (total and products and all(text[one].has_nulls() for one in products)):
        return text
    has_no_product = pl.all_horizontal(pl.col(products).is_null())
    has_label = pl.any_horizontal(
        pl.when(has_no_product).then(one).str.contains(_TOTAL_LABEL)
        for one in cells(len(plan.header))
    )
    labelled = text.select(has_label.fill_null(False)).to_series()
    if not labelled.any():
        return text
    values = _numbers(text, plan).select(f"{plan.cell_of(total)}{mark}" for mark in ".,")
    is_a_sum = pl.repeat(False, text.height, eager=True)
    for own in values:
        running = own.set(labelled, None).fill_null(0).cum_sum()
        starts = running.shift(1, fill_value=0).cast(WIDE_MONEY)
        is_a_sum |= (
            (running - own).cast(WIDE_MONEY).is_in(starts.implode()) & (own != 0)
        ).fill_null(False)
    return text.filter(~(labelled & is_a_sum))


def _sums_a_period(plan: Plan) -> pl.Expr:
    """A row such as `Day total`, which has no price of its own. It may even have a number and a date."""
    if "product_name" not in plan.mapped or not (plan.totals or "amount" in plan.mapped):
        return pl.repeat(False, pl.len())
    label = pl.col(plan.cell_of(plan.mapped["product_name"]))
    if price := plan.mapped.get("unit_price"):
        label = pl.when(pl.col(plan.cell_of(price)).is_null()).then(label)
    return label.str.contains(_OF_A_PERIOD).fill_null(False)


def _describes_columns(plan: Plan) -> pl.Expr:
    """A second header, with a sentence or a unit such as `EUR` where the numbers belong."""
    texts = [pl.col(plan.cell_of(name)) for name in plan.number_columns]
    sentences = pl.all_horizontal(
        len(texts) > 1, *(one.str.contains(r"\pL+ \pL+") for one in texts)
    )
    units = pl.any_horizontal(one.is_not_null() for one in texts)
    units &= ~pl.any_horizontal(
        pl.col(cells(len(plan.header))).str.contains(r"\d").fill_null(False)
    )
    return (pl.col("_starts") & (sentences.fill_null(False) | units)).fill_null(False)


def _needs_its_sum(plan: Plan) -> pl.Expr:
    """A row of nothing but numbers, or one whose label may be a name, as in `Colgate Total`."""
    numbers_filled = pl.sum_horizontal(
        pl.col(plan.cell_of(column)).is_not_null() for column in plan.number_columns
    )
    figures = (pl.col(cell).str.contains(_A_FIGURE) for cell in cells(len(plan.header)))
    is_bare = pl.col("filled") == pl.max_horizontal(numbers_filled, pl.sum_horizontal(figures))
    keys = (plan.text(field).is_null() for field in ("order_id", "order_date"))
    is_bare &= pl.all_horizontal(keys) & ~pl.any_horizontal("total", "note", "header")
    names = [plan.cell_of(plan.mapped[field]) for field in _NAMES if field in plan.mapped]
    first = pl.coalesce(cells(len(plan.header)))
    may_be_a_name = pl.any_horizontal(pl.lit(False), *(pl.col(name) == first for name in names))
    may_be_a_sale = pl.col("total") & may_be_a_name.fill_null(False) & pl.col(WIDTH).is_null()
    return (numbers_filled > 0) & (is_bare | may_be_a_sale)


def _outside_the_table() -> pl.Expr:
    """A lone remark is a title or footer only if no order stands between it and a header or the end."""
    index = pl.col("_index")
    quiet = pl.any_horizontal("blank", "header", "total", "note")
    stretch = (
        ~quiet | ~quiet.shift(1, fill_value=False) | (index.diff() != 1).fill_null(True)
    ).cum_sum()
    return (pl.col("header") | pl.col("_ends")).any().over(stretch)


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


def sums_between(text: pl.DataFrame, plan: Plan, lines: pl.Series) -> pl.DataFrame:
    """The sums of the number columns, for each `stretch` of rows that one of these lines ends."""
    values = _numbers(text, plan).with_columns(stretch=lines.search_sorted(text[LINE]))
    return values.group_by("stretch").sum()


def _numbers(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Under each decimal mark, since the file's own is not known yet."""
    return pl.DataFrame(
        numbers.parse(text[cell], mark, plan.numbers)["value"].cast(WIDE_MONEY).alias(cell + mark)
        for cell in map(plan.cell_of, plan.number_columns)
        for mark in (".", ",")
    )


def among_totals(unsure: pl.DataFrame, sums: list[pl.DataFrame], plan: Plan) -> pl.Series:
    """Which of the rows hold the sum of a column: of all rows or, with a label, of some above.

    Args:
        unsure: In the order of their lines.
        sums: From `sums_between`, for every part.
    """
    stretches = pl.select(stretch=pl.int_range(unsure.height + 1, dtype=pl.UInt32))
    summed = pl.concat(sums).group_by("stretch").sum()
    summed = stretches.join(summed, on="stretch", how="left", maintain_order="left")
    own, found = _numbers(unsure, plan), []
    words = set(cells(len(plan.header))) - set(map(plan.cell_of, plan.number_columns))
    is_word = ~pl.col(*words, OVERFLOW).str.contains(_A_FIGURE).fill_null(True)
    has_label = unsure.select(pl.any_horizontal(is_word)).to_series()
    for values in own:
        running = summed[values.name].fill_null(0).cum_sum()
        so_far = running.head(-1)
        starts = pl.concat([so_far.head(1) * 0, so_far]).cast(WIDE_MONEY)
        is_a_subtotal = (so_far - values).cast(WIDE_MONEY).is_in(starts.implode()) & has_label
        if plan.found.subtotal_mark:
            sides = (summed[values.name].head(-1), summed[values.name].tail(-1))
            is_a_subtotal |= pl.select(
                pl.any_horizontal((one - values).cast(pl.Float64).abs() < 0.011 for one in sides)
            ).to_series()
        found.append((values != 0) & ((values == running[-1]) | is_a_subtotal))
    is_proved = pl.select(pl.any_horizontal(found).fill_null(False)).to_series()
    # Where most are right, one that was not kept up to date is still no sale.
    of_periods = unsure.select(_sums_a_period(plan)).to_series()
    return is_proved | (
        of_periods & (2 * int((of_periods & is_proved).sum()) >= int(of_periods.sum()))
    )
