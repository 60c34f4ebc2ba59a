"""Arithmetic as evidence: which column is a line's total, and which formula explains it."""

import re
from collections.abc import Iterator
from itertools import product

import polars as pl

from retail_etl.contract.mapping import in_cents, is_rate, simplify
from retail_etl.contract.model import DiscountKind, Field
from retail_etl.infer import doubts, numbers
from retail_etl.infer.plan import Evidence, Formula, Plan

_SAMPLE_ROWS = 20_000
_KINDS: tuple[DiscountKind, ...] = ("money", "fraction", "percent")
_NET = re.compile(r"net|ht$")
_GROSS = re.compile(r"^grosssales$|subtotal|zwischensumme|soustotal")
_WITH_TAX = re.compile(r"(?i)\b(in[ck]l?|including|inklusive|ttc|brutto|con iva)\b")
_VAT = re.compile(r"(?i)\b(vat|gst|mwst|ust|tva|iva)\b")
_WHOLE_ORDER = re.compile(r"order|invoice|grand")
_MAY_INCLUDE_TAX = re.compile(
    r"^total|grossamount|gesamt(betrag)?$|summe$|brutto|ttc|ttotal|etotal"
)

Columns = dict[Field, str]


def share(value: pl.Expr, kind: DiscountKind | None) -> pl.Expr:
    """A rate as a fraction."""
    return value / 100 if kind == "percent" else value


def _in_money(value: pl.Expr, kind: DiscountKind | None, base: pl.Expr) -> pl.Expr:
    return pl.lit(0) if kind is None else value if kind == "money" else base * share(value, kind)


def tolerance(quantity: pl.Expr, price: pl.Expr, total: pl.Expr, formula: Formula) -> pl.Expr:
    """How far a total may lie from its formula: half a cent for each unit and for each rounded term."""
    rates = {formula.discount, formula.tax} - {None, "money"}
    terms = 1 + (formula.discount is not None) + (formula.tax is not None)
    cents = (quantity.cast(pl.Float64).fill_null(1) + terms) * 0.005 - 1e-7
    # Currencies without cents, whose prices are large, round a share to whole units.
    centless = (price >= 100) & (price == price.floor()) & (total == total.floor())
    return pl.when(centless).then(0.5001).otherwise(cents) if rates else cents


def _candidates(plan: Plan) -> tuple[Columns, list[str]]:
    """The columns that give a line's gross value, and the totals to hold against it."""
    columns, totals = dict(plan.mapped), list(plan.totals)
    if "unit_price" not in columns and totals and not _NET.search(simplify(totals[0])):
        gross = next((total for total in totals if _GROSS.search(simplify(total))), totals[0])
        if len(totals) > 1 or (
            simplify(gross) == "grosssales" and columns.keys() & {"discount", "order_discount"}
        ):
            columns["gross_amount"] = totals.pop(totals.index(gross))
    named = columns.get("amount") or columns.get("total")
    return columns, [named] if named else totals


def _formulas(columns: Columns, given: DiscountKind | None) -> Iterator[Formula]:
    """Those that use more of the file's columns come first."""
    discounts = [*([given] if given else _KINDS), None] if "discount" in columns else [None]
    taxes: list[DiscountKind | None] = (
        ["money", None, "fraction", "percent"] if "tax" in columns else [None]
    )
    for discount, tax, shipping in product(
        discounts, taxes, [True, False] if "shipping" in columns else [False]
    ):
        yield Formula(discount=discount, tax=tax, shipping=shipping, checked=True)


def _key(total: str, formula: Formula) -> tuple[str, ...]:
    return ("fits", total, str(formula.discount), str(formula.tax), str(formula.shipping))


def profile(text: pl.DataFrame, plan: Plan) -> Evidence:
    columns, totals = _candidates(plan)
    if not totals and not columns.keys() & {"discount", "refund"}:
        return Evidence()
    text = text.head(_SAMPLE_ROWS)

    def number(column: str) -> pl.Series:
        mark = plan.decimal_marks.get(column, ".")
        cells = text.select(plan.column_text(column)).to_series()
        values = (
            numbers.parse(cells, mark, plan.numbers, percent=None)["value"].cast(pl.Float64).abs()
        )
        return values / 100 if in_cents(column) else values

    fields: tuple[Field, ...] = (
        "quantity",
        "unit_price",
        "gross_amount",
        "discount",
        "refund",
        "tax",
        "shipping",
    )
    sample = text.select(
        plan.text("order_id"),
        *(
            number(columns[f]).alias(f) if f in columns else pl.lit(None, pl.Float64).alias(f)
            for f in fields
        ),
        line=pl.struct(
            plan.text(field)
            for field in ("line_id", "product_id", "sku", "product_name", "quantity")
        ).hash(),
    ).with_columns(pl.col("discount", "tax", "shipping").fill_null(0))
    if "quantity" not in columns:
        sample = sample.with_columns(quantity=1.0)
    evidence = Evidence(
        {
            ("discount over", str(bound)): int((sample["discount"] > bound).any())
            for bound in (1, 100)
        }
    )
    for total in totals:
        evidence += _profile_total(
            sample.with_columns(total=number(total)), total, columns, plan.contract.discount
        )
    for field in ("discount", "refund"):
        if field in columns:
            evidence += _profile_repeats(
                sample.with_columns(total=field, explained=False), columns[field]
            )
    return +evidence


def _profile_total(
    sample: pl.DataFrame, name: str, columns: Columns, given: DiscountKind | None
) -> Evidence:
    total, discount, tax = pl.col("total"), pl.col("discount"), pl.col("tax")
    gross = pl.coalesce("gross_amount", pl.col("quantity") * pl.col("unit_price"))
    fits = {}
    for formula in _formulas(columns, given):
        net = gross - _in_money(discount, formula.discount, gross)
        taxed = net + _in_money(tax, formula.tax, net)
        gap = (taxed + pl.col("shipping") * formula.shipping - total).abs()
        fits[_key(name, formula)] = gap < tolerance(
            pl.col("quantity"), pl.col("unit_price"), total, formula
        )
    sums = sample.select(
        fit.sum().alias(str(index)) for index, fit in enumerate(fits.values())
    ).row(0)
    evidence = Evidence(dict(zip(fits, sums, strict=True)))
    evidence["taxed rows", name], evidence["tax inside", name], evidence["tax on top", name] = (
        sample.select(
            (tax > 0).sum(),
            inside=_at_a_whole_rate(tax, total - tax).sum(),
            on_top=_at_a_whole_rate(tax, total).sum(),
        ).row(0)
    )
    return evidence + _profile_repeats(
        sample.with_columns(explained=pl.any_horizontal(fits.values())), name
    )


def _at_a_whole_rate(tax: pl.Expr, base: pl.Expr) -> pl.Expr:
    """Whole or half percents, as VAT rates nearly all are."""
    return (tax > 0) & (((tax / base * 200).round() / 200 * base - tax).abs() < 0.0051)


def _profile_repeats(sample: pl.DataFrame, name: str) -> Evidence:
    """Whether `total` has one value on all of an order's different lines, and their own cells do not explain it."""
    total = pl.col("total")
    orders = (
        sample.drop_nulls("order_id")
        .group_by("order_id")
        .agg(
            pl.col("explained").any(),
            lines=pl.col("line").n_unique(),
            totals=total.drop_nulls().n_unique(),
            filled=total.count(),
            total=total.max(),
        )
        .filter(pl.col("lines") > 1, total > 0)
    )
    repeated = orders.filter(pl.col("totals") == 1, ~pl.col("explained"))
    return Evidence(
        {
            ("repeated", name): repeated.height,
            ("on every line", name): repeated.filter(pl.col("filled") > 1).height,
            ("varies", name): orders.height - repeated.height,
            ("repeated values", name): repeated["total"].n_unique() > 1,
        }
    )


def _repeats(total: str, evidence: Evidence) -> bool:
    """Whether the column holds one value for each order, whatever its lines."""
    return evidence["repeated", total] > 10 * evidence["varies", total]


def decide(plan: Plan, evidence: Evidence, hint: DiscountKind | None) -> tuple[Columns, Formula]:
    columns, totals = _candidates(plan)
    if "total" in columns:
        columns["amount"] = columns.pop("total")
        tax = _kind_by_look(columns["tax"], evidence) or "money" if "tax" in columns else None
        formula = Formula(tax=tax, shipping="shipping" in columns)
        return columns, formula.model_copy(
            update={"discount": _shown_discount(plan, columns, evidence, hint)}
        )
    priced = bool(columns.keys() & {"unit_price", "gross_amount"})
    if "amount" in columns or not priced:
        if not totals:
            return columns, Formula()
        columns["amount"], named = totals[0], "amount" in plan.mapped
        inside = not named and "tax" in columns and bool(_WITH_TAX.search(totals[0]))
        _require_line_amount(columns, evidence, named=named, priced=priced or inside)
        if not plan.contract.columns.get("order_discount"):  # a final total has had it taken off
            columns.pop("order_discount", None)
        return columns, Formula(
            discount=_shown_discount(plan, columns, evidence, hint), tax_inside=inside
        )
    if of_lines := [total for total in totals if not _repeats(total, evidence)]:
        options = product(_formulas(columns, plan.contract.discount), of_lines)
        formula, total = max(options, key=lambda option: evidence[_key(option[1], option[0])])
        columns["amount"] = total
        # Nothing explains it: hold it against the plain product.
        if not evidence[_key(total, formula)]:
            return columns, Formula(checked=True)
        inside = (
            "tax" in columns and not formula.tax and _is_tax_inside(columns["tax"], total, evidence)
        )
        return columns, formula.model_copy(update={"tax_inside": inside})
    if totals:  # where the total is the order's, so are its tax and shipping
        kept = [
            field
            for field in columns
            if field not in ("tax", "shipping") or field in plan.contract.columns
        ]
        columns = {field: columns[field] for field in kept}
    kind = _needed_discount(plan, columns, evidence, hint)
    _require_of_the_line(
        plan, columns, evidence, ["refund", "discount"] if kind == "money" else ["refund"], totals
    )
    return columns, Formula(discount=kind)


def _is_tax_inside(tax: str, total: str, evidence: Evidence) -> bool:
    """Whether prices include VAT: by the header, or because only then is it a round rate."""
    inside, rows = evidence["tax inside", total], evidence["taxed rows", total]
    proved = inside >= 0.75 * rows and inside > evidence["tax on top", total]
    return bool(
        rows and _VAT.search(tax) and (proved or (_WITH_TAX.search(total) and inside >= rows / 2))
    )


def _require_of_the_line(
    plan: Plan, columns: Columns, evidence: Evidence, fields: list[Field], totals: list[str]
) -> None:
    """Money that is the same on each line of an order may be the order's, and would come off several times."""
    for field in fields:
        column = columns.get(field)
        if not column or field in plan.contract.columns or not _repeats(column, evidence):
            continue
        orders = evidence["on every line", column]
        if orders and (totals or field == "refund" or evidence["repeated values", column]):
            raise doubts.whose_money(field, column)


def _require_line_amount(
    columns: Columns, evidence: Evidence, *, named: bool, priced: bool
) -> None:
    total = columns["amount"]
    plain = simplify(total)
    sure = _WHOLE_ORDER.search(plain) or (
        evidence["repeated", total] >= 3 and evidence["repeated values", total]
    )
    likely = (
        _MAY_INCLUDE_TAX.search(plain) or _GROSS.search(plain) or evidence["repeated values", total]
    )
    if _repeats(total, evidence) and (sure or (likely and not named)):
        raise doubts.whose_total(total, is_sure=bool(sure))

    def present(*fields: Field) -> list[str]:
        names = (
            columns[f] for f in fields if f in columns and evidence["number", columns[f], "nonzero"]
        )
        return [] if named or priced else list(names)

    if _GROSS.search(plain):
        if discounts := present("discount", "order_discount"):
            raise doubts.before_discount(total, discounts)
    elif (extras := present("tax", "shipping")) and (
        _MAY_INCLUDE_TAX.search(plain) or _WHOLE_ORDER.search(plain)
    ):
        raise doubts.with_extras(total, extras)


def _kind_by_look(column: str, evidence: Evidence) -> DiscountKind | None:
    if evidence["number", column, "percent"]:
        return "percent"
    signed = any(key[:2] == ("sign", column) for key in evidence) or re.search("[$€£]", column)
    return (
        "money"
        if signed or (re.search(r"(?i)amount|value", column) and not is_rate(column))
        else None
    )


def _stated_discount(plan: Plan, column: str, evidence: Evidence) -> DiscountKind | None:
    if kind := plan.contract.discount or _kind_by_look(column, evidence):
        return kind
    if is_rate(column):
        # A spreadsheet keeps 10% as 0.1.
        return "percent" if evidence["discount over", "1"] else None
    return "money" if evidence["discount over", "100"] else None


def _shown_discount(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    """Beside a final total the discount changes no revenue, so one of unknown kind is left out."""
    if "discount" not in columns:
        return None
    total = columns.get("amount", "")
    best = max(
        _formulas(columns, plan.contract.discount),
        key=lambda formula: evidence[_key(total, formula)],
    )
    return (
        best.discount
        if evidence[_key(total, best)]
        else _stated_discount(plan, columns["discount"], evidence) or hint
    )


def _needed_discount(
    plan: Plan, columns: Columns, evidence: Evidence, hint: DiscountKind | None
) -> DiscountKind | None:
    column = columns.get("discount")
    if column is None or not evidence["number", column, "nonzero"]:
        return None
    if kind := _stated_discount(plan, column, evidence) or hint:
        return kind
    raise doubts.kind_of_discount(column)
