"""Which money is the whole order's, and how an order's total follows from its lines.

order  price  shipping  tax    total
1      80.00  5.00      10.00  115.00     115 = 80 + 20 + 5 + 10, so shipping and tax count once
1      20.00  5.00      10.00  115.00
"""

from itertools import product
from typing import NamedTuple

import polars as pl

from retail_etl.contract.model import DiscountKind, Field
from retail_etl.infer import taxes
from retail_etl.infer.figures import Columns, Figures, counted, in_money
from retail_etl.infer.plan import Evidence, Formula

ORDERS = "(orders)"  # the name of the evidence on tax that is the whole order's
ONCE = "once"

_OF_THE_ORDER: dict[Field, Field] = {
    "discount": "order_discount",
    "tax": "order_tax",
    "shipping": "order_shipping",
}
_KINDS: tuple[DiscountKind, ...] = ("money", "fraction", "percent")
_A_CENT = 0.0101

c = pl.col


class Terms(NamedTuple):
    """How each column goes into an order's total: `once`, as each line's own, or not at all."""

    discount: str | None
    tax: str | None
    shipping: str | None

    def for_one_line(self) -> Formula:
        kinds = {term: "money" if way == ONCE else way for term, way in self._asdict().items()}
        return Formula.model_validate(kinds | {"shipping": bool(self.shipping), "checked": True})


def ways(columns: Columns, given: DiscountKind | None) -> list[Terms]:
    """Those that use more of the file's columns come first."""
    discounts = [given, ONCE] if given == "money" else [given] if given else [*_KINDS, ONCE]

    def if_the_orders(field: Field) -> list[str | None]:
        return [ONCE, None] if field in columns else [None]

    of_tax = ["money", ONCE, None, "percent", "fraction"]
    options: list[list[str | None]] = [
        [*discounts, None] if "discount" in columns else [None],
        of_tax if "tax" in columns else if_the_orders("order_tax"),
        [ONCE, "money", None] if "shipping" in columns else if_the_orders("order_shipping"),
    ]
    return [Terms(*terms) for terms in product(*options)]


def key(total: str, terms: Terms) -> tuple[str, ...]:
    return ("order fits", total, *map(str, terms))


def profile(figures: Figures, columns: Columns, totals: list[str], value: pl.Series) -> Evidence:
    """`value` is each line's, with its sign, as far as it is known before the formula is."""
    evidence, orders = Evidence(), figures.orders
    lines = figures.lines(columns).with_columns(orders["order"], gross=value)
    if "tax" in columns:
        evidence += _profile_tax(lines)
    if not orders["order"].count():
        return evidence
    ends = (c("gross").min() == c("gross").max()).over("order")
    is_alike = lines.select(ends).to_series() if columns.keys() & {"tax", "discount"} else None
    for field in ("discount", "tax", "shipping", "refund"):
        if column := columns.get(field):
            own = figures.of(column).replace(0, None)
            evidence += figures.repeats(
                column, own, is_alike if field in ("tax", "discount") else None
            )
    for total in totals:
        several = lines.with_columns(total=figures.of(total)).drop_nulls("order")
        evidence += _profile_total(several, total, ways(columns, figures.plan.contract.discount))
    return evidence


def _profile_tax(lines: pl.DataFrame) -> Evidence:
    net = c("gross").abs() - c("discount")
    alone = lines.filter(c("order").is_null()).with_columns(value=net, rounding=taxes.rounding())
    several = (
        lines.drop_nulls("order")
        .group_by("order")
        .agg(
            c("tax", "shipping").max(),
            value=c("gross").sum() - c("discount").max(),
            rounding=taxes.rounding(pl.len()),
        )
    )
    return taxes.profile(ORDERS, alone) + taxes.profile(ORDERS, several)


def _profile_total(lines: pl.DataFrame, total: str, options: list[Terms]) -> Evidence:
    """For the orders of several lines that have one total."""
    is_one = c("total").min() == c("total").max()
    chosen = lines.group_by("order").agg(is_one=is_one).filter("is_one")
    lines = lines.join(chosen, on="order", how="semi")
    if lines.is_empty():
        return Evidence()

    def summed(name: str, way: str | None, base: pl.Expr) -> pl.Expr:
        if way is None or way == ONCE:
            return c(name).max() * (way == ONCE)
        return in_money(c(name), way, base).sum()  # type: ignore[arg-type]

    def fits(terms: Terms) -> pl.Expr:
        of_lines = None if terms.discount == ONCE else terms.discount
        net = c("gross") - in_money(c("discount"), of_lines, c("gross"))  # type: ignore[arg-type]
        worth = c("gross").sum() - summed("discount", terms.discount, c("gross"))
        extras = summed("tax", terms.tax, net) + summed("shipping", terms.shipping, net)
        extras += c("beside").max()
        return (worth + extras - c("total").max()).abs() < _A_CENT * (pl.len() + 1)

    found = lines.group_by("order").agg(fits(one).alias(str(n)) for n, one in enumerate(options))
    return counted(found, {key(total, one): c(str(n)) for n, one in enumerate(options)})


def profile_stated(figures: Figures, columns: Columns) -> Evidence:
    """For a file whose contract names the order's own sums, which stand in one row."""
    rows = pl.DataFrame(
        {
            "value": figures.of(columns["order_subtotal"]),
            "tax": figures.of(columns.get("order_tax"), 0),
            "shipping": figures.of(columns.get("order_shipping"), 0),
            "total": figures.of(columns.get("order_total")),
        }
    ).filter(c("tax") > 0)
    beyond = c("total") - c("value") - c("shipping")
    proofs = {"inside": beyond.abs() < _A_CENT, "on top": (beyond - c("tax")).abs() < _A_CENT}
    evidence = counted(rows, {("total has the tax", way): one for way, one in proofs.items()})
    return evidence + taxes.profile(ORDERS, rows.with_columns(rounding=taxes.rounding(2)))


def moved_to_the_order(columns: Columns, fields: list[Field]) -> Columns:
    return {
        _OF_THE_ORDER[field] if field in fields else field: name for field, name in columns.items()
    }


def repeated_extras(columns: Columns, evidence: Evidence) -> list[Field]:
    """Tax and shipping that have one value for each order."""
    extras: tuple[Field, ...] = ("tax", "shipping")
    return [
        field
        for field in extras
        if field in columns
        and _OF_THE_ORDER[field] not in columns
        and evidence["repeated", columns[field]] > 3 * evidence["varies", columns[field]]
    ]
