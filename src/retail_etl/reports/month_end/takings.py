"""Gift cards and tips: taken from customers beside the revenue, and perhaps paid back."""

import polars as pl

from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.tables import FACTS
from retail_etl.reports.month_end.pairing import ORDER, related
from retail_etl.storage.snapshot import Snapshot

# Each figure's kind of line and its column, in the order in which a refund reaches them.
_FIGURES = {"gift_cards": ("gift_card", "gift_cards_beside"), "tips": ("tip", "tip_beside")}
NAMES = list(_FIGURES)

c = pl.col


def taken(figure: str) -> pl.Expr:
    """What a line's own row has of it, which on a return is negative."""
    kind, column = _FIGURES[figure]
    own = pl.when(c("kind") == kind).then(c("amount").cast(WIDE_MONEY)).otherwise(0)
    counts = ~c("is_voided") & (c("kind") != "other")
    return pl.when(counts).then(own + c(column).fill_null(0)).otherwise(0)


def paid_back(state: Snapshot) -> pl.DataFrame:
    """What refunds add to the sums of `taken`, each on its own `day`."""
    facts = state.scan(FACTS).select(FACTS.names).filter(c("kind") != "other")
    has_any = pl.any_horizontal(taken(name) != 0 for name in NAMES)
    if facts.filter(has_any).select("line_no").head(1).collect().is_empty():
        facts = facts.clear()
    is_refund = c("refund_given").is_not_null() | (c("is_return") & has_any)
    lines = related(facts, is_refund).sort("order_date", "order_id", "line_no")
    lines = lines.with_columns(_surplus().alias("surplus"))
    for figure in NAMES:
        lines = _with_refunds_of(lines, figure)
    day = pl.coalesce("refund_day", "order_date")
    moves = lines.filter(pl.any_horizontal(c(NAMES) != 0))
    return moves.select("source", "currency", "product_id", c(NAMES).cast(WIDE_MONEY), day=day)


def _surplus() -> pl.Expr:
    """The part of a line's refund that is neither its own amount, nor tax or shipping."""
    charged = pl.sum_horizontal("amount", "tax_charged", "shipping_charged")
    taken_off = -pl.sum_horizontal("revenue", "tax", "shipping")
    own = pl.when(~c("is_return")).then(charged).when(kind="product").then(taken_off)
    return pl.when(~c("is_voided")).then(c("refund_given") - own).fill_null(0).clip(0)


def _with_refunds_of(lines: pl.DataFrame, figure: str) -> pl.DataFrame:
    """Add the figure's column, and take it out of the `surplus`."""
    kind, column = _FIGURES[figure]
    is_sale, own = ~c("is_return"), taken(figure)

    def of_order(money: pl.Expr, where: pl.Expr) -> pl.Expr:
        return pl.when(where).then(money).sum().over(ORDER)

    def so_far(money: pl.Expr, where: pl.Expr) -> pl.Expr:
        return pl.when(where).then(money).otherwise(0).cum_sum().over(ORDER)

    # A return that is one sum gives back what its sale has left of the figure.
    room = of_order(own, pl.lit(True)) - so_far(c("surplus"), ~is_sale) + c("surplus")
    limit = pl.when(is_sale).then(c(column).fill_null(0)).otherwise(room)
    lines = lines.with_columns(part=pl.min_horizontal("surplus", limit).clip(0))
    as_a_line = pl.when(is_sale, ~c("is_voided"), kind=kind).then(
        c("refund_given").clip(upper_bound=c("amount"))
    )
    lines = lines.with_columns(c("surplus") - c("part"), back=c("part") + as_a_line.fill_null(0))
    # What a return takes off does not come off its refunded sale again.
    returned = of_order(c("back") - own, ~is_sale).clip(0)
    still_to_go = (so_far(c("back"), is_sale) - returned).clip(0, c("back").clip(0))
    # A cancelled order never counted, so paying it back takes nothing off.
    is_void = (is_sale.any() & (c("is_voided") | ~is_sale).all()).over(ORDER)
    move = pl.when(is_sale).then(-still_to_go).when(is_void).then(-own).otherwise(-c("back"))
    return lines.with_columns(move.alias(figure))
