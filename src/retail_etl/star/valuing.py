"""What lines count for: `written_off`, `revenue`, `tax` and `shipping`, from what their rows said.

Like the rest of the fold, it is worked out anew whenever one of an order's lines comes or goes.
"""

import polars as pl

from retail_etl.infer import identity
from retail_etl.model.columns import MONEY, WIDE_MONEY, Checked
from retail_etl.model.tables import REFUND_LINE, UNKNOWN
from retail_etl.star import keys

ZERO = pl.lit(0, MONEY)
# What goes back of a line, for each of the three columns that it was charged in.
_BACK = {"amount": "_goods_back", "tax_charged": "_tax_back", "shipping_charged": "_shipping_back"}
_GOODS, _TAX, _SHIPPING = _BACK.values()
_ORDER = ["source", "order_id"]
NO_PRODUCT = [
    UNKNOWN,
    *(identity.derive("P", name) for name in ("refund", "return", "credit note")),
]
_OF_THE_ROW = (
    *("tax_charged", "shipping_charged", "tax_on_shipping"),
    *("refund_given", "tip_beside", "gift_cards_beside"),
)
_COMPARED = [
    *("row", *_ORDER, "order_date", "customer_id", "product_id"),
    *("is_return", "kind", "refund_given"),
]

c = pl.col


def _charged(name: str) -> pl.Expr:
    return c(name).fill_null(0)


def is_part_of_a_refund() -> pl.Expr:
    """Such lines are valued together with the others that have their order's number."""
    return c("is_return") | c("is_voided") | c("refund_given").is_not_null()


def value(lines: pl.DataFrame, stands: pl.Expr) -> pl.DataFrame:
    """Add the four columns. A refund with no detail is goods and their tax, and then shipping.

        amount  tax    shipping  refund_given  ->  revenue  tax    shipping
        100.00  10.00  5.00                        100.00   10.00  5.00
        100.00  10.00  5.00      22.00              80.00    8.00  5.00
        100.00  10.00  5.00      112.00              0.00    0.00  3.00

    Args:
        stands: Which of the lines count, and so can be each other's refunds.
    """
    is_product, is_void = c("kind") == "product", c("is_voided")
    is_plain = is_product & ~is_void & c("refund_given").is_null()
    if lines.select(is_plain.all()).item():
        return lines.with_columns(
            written_off=ZERO, revenue="amount", tax="tax_charged", shipping="shipping_charged"
        )
    lines = _with_refunds(lines, stands)
    if lines["is_return"].any() and lines["is_voided"].any():
        is_void |= _refunds_a_void_sale(lines, stands)
    is_nothing = is_void | (c("kind") == "other")
    postage = pl.when(c("kind") == "shipping").then(c("amount") - c(_GOODS))
    # A bare refund has become tax and shipping that its own row did not name.
    tax, shipping = (
        pl.when(c(back) != 0).then(_charged(name) - c(back)).otherwise(name)
        for name, back in list(_BACK.items())[1:]
    )
    shipping = pl.coalesce(shipping + postage, shipping, postage)
    written_off = pl.when(is_void | ~is_product).then("amount").otherwise(_GOODS)
    return lines.with_columns(
        written_off=written_off.cast(MONEY),
        revenue=(c("amount") - written_off).cast(MONEY),
        tax=pl.when(is_nothing).then(tax * 0).otherwise(tax).cast(MONEY),
        shipping=pl.when(is_nothing).then(shipping * 0).otherwise(shipping).cast(MONEY),
    ).drop(*_BACK.values())


def _refunds_a_void_sale(lines: pl.DataFrame, stands: pl.Expr) -> pl.Expr:
    """A cancelled order never counted, so paying it back takes nothing off."""
    own = lines.with_row_index("row").filter(stands, c("kind") != "other")
    concerned = own.filter(is_part_of_a_refund())["order_id"].implode()
    own = own.filter(c("order_id").is_in(concerned)).select(*_COMPARED, "is_voided")
    own = own.with_columns(stem=keys.stem(own["order_id"]))
    sales, returns = own.filter(~c("is_return")), own.filter("is_return")
    is_all_void = c("is_voided").all().over(_ORDER)
    returns = returns.join(sales.filter(~is_all_void), on=_ORDER, how="anti")
    matched = _with_their_sales(returns, sales.filter(is_all_void))
    return pl.int_range(pl.len(), dtype=pl.UInt32).is_in(matched["row"].implode())


def _with_their_sales(returns: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """A return is of the sale with its id. `R1` is also of order `1`, if nothing speaks against that."""

    def may_be_the_same(name: str, is_known: pl.Expr) -> pl.Expr:
        return (c(name) == c(f"{name}_sale")) | ~is_known

    both_known = identity.is_somebody(c("customer_id")) & identity.is_somebody(
        c("customer_id_sale")
    )
    both_named = ~c("product_id").is_in(NO_PRODUCT) & (c("product_id_sale") != UNKNOWN)
    is_own = c("order_id") == c("order_id_sale")
    is_its_note = (
        (identity.number(c("order_id")) != identity.number(c("order_id_sale")))
        & may_be_the_same("customer_id", both_known)
        & may_be_the_same("product_id", both_named)
        & (c("order_date") >= c("order_date_sale"))
    )
    pairs = returns.join(sales, on=["source", "stem"], suffix="_sale")
    return (
        pairs.filter(is_own | is_its_note)
        .sort(~is_own, "order_id_sale")
        .unique("row", keep="first")
    )


def with_sales_ids(lines: pl.DataFrame) -> pl.DataFrame:
    """Add `of_order`: for a return that is of a sale among the lines its id, and else the line's own."""
    numbered = lines.with_row_index("row").with_columns(of_order="order_id")
    own = numbered.select(_COMPARED).with_columns(stem=keys.stem(lines["order_id"]))
    matched = _with_their_sales(own.filter("is_return"), own.filter(~c("is_return")))
    return numbered.update(matched.select("row", of_order="order_id_sale"), on="row").drop("row")


def _split(refund: pl.Expr, *, within: str | None = None) -> list[pl.Expr]:
    """Into goods, tax and shipping, as the line was charged. `within` an order, no cent gets lost."""
    amount, shipping, on_shipping = map(_charged, ("amount", "shipping_charged", "tax_on_shipping"))

    def net(paid: pl.Expr, without_tax: pl.Expr, with_tax: pl.Expr) -> pl.Expr:
        is_exact = (paid == with_tax) | (with_tax == without_tax) | (paid == 0)
        part = paid.cast(WIDE_MONEY) * without_tax / pl.when(with_tax != 0).then(with_tax)
        to_round = pl.when(is_exact).then(0).otherwise(part)
        so_far = to_round.cum_sum().over(within) if within else to_round
        rounded = so_far.round(2) - (so_far - to_round).round(2)
        return pl.when(~is_exact).then(rounded).otherwise(pl.min_horizontal(paid, without_tax))

    goods_with_tax = amount + _charged("tax_charged") - on_shipping
    first = pl.min_horizontal(refund, goods_with_tax).clip(0)
    second = pl.min_horizontal(refund - first, shipping + on_shipping).clip(0)
    goods, postage = (
        net(first, amount, goods_with_tax),
        net(second, shipping, shipping + on_shipping),
    )
    return [goods, first + second - goods - postage, postage]


def _with_refunds(lines: pl.DataFrame, stands: pl.Expr) -> pl.DataFrame:
    """Add the columns of `_BACK`."""
    lines = lines.with_columns(ZERO.alias(name) for name in _BACK.values())
    if not lines["refund_given"].count():
        return lines
    # Few lines have to do with a refund. A bare one needs its order's sales too.
    is_bare = c("is_return") & c("refund_given").is_not_null()
    of_bare = c("order_id").is_in(lines.filter(is_bare)["order_id"].implode())
    own = lines.with_row_index("row").filter(
        c("is_return") | c("refund_given").is_not_null() | of_bare
    )
    of_sale = pl.when(~c("is_return")).then("refund_given")
    parts = _split(of_sale.fill_null(0), within=Checked.ORDER)
    own = own.with_columns(
        pl.when(of_sale > 0).then(part).otherwise(0).cast(MONEY).alias(name)
        for part, name in zip(parts, _BACK.values(), strict=True)
    )
    if own["is_return"].any():
        standing = own.filter(stands, ~c("is_voided"), c("kind") != "other")
        if standing.select(is_bare.any()).item():
            standing = standing.update(_bare_refunds(standing), on="row")
        returns = standing.filter("is_return").select("row", *_BACK.values())
        own = own.update(pl.concat([returns, _given_twice(standing)]), on="row")
    places = lines.with_row_index("row").select("row")
    back = places.join(
        own.select("row", *_BACK.values()), on="row", how="left", maintain_order="left"
    )
    return lines.with_columns(back.drop("row").fill_null(0).cast(MONEY))


def _bare_refunds(lines: pl.DataFrame) -> pl.DataFrame:
    """A return that is one sum is split as its sale was. What goes `back` of it is then no goods.

    Tips, gift cards and fees are paid back last.
    """
    is_goods, is_postage = c("kind") == "product", c("kind") == "shipping"
    sales = (
        lines.filter(~c("is_return"))
        .group_by(_ORDER)
        .agg(
            c("amount").filter(is_goods).sum(),
            c("tax_charged").sum(),
            c("shipping_charged").sum() + c("amount").filter(is_postage).sum(),
            pl.when(is_postage)
            .then("tax_charged")
            .otherwise("tax_on_shipping")
            .sum()
            .alias("tax_on_shipping"),
            no_revenue=c("amount").filter(~is_goods, ~is_postage).sum()
            + pl.sum_horizontal("tip_beside", "gift_cards_beside").sum(),
        )
    )
    bare = lines.filter("is_return", c("refund_given").is_not_null())
    bare = bare.select("row", *_ORDER, "order_date", "refund_given").sort("order_date", "row")
    so_far = c("refund_given").cum_sum().over(_ORDER)

    def parts(refund: pl.Expr) -> list[pl.Expr]:
        goods, tax, shipping = _split(refund)
        return [tax, shipping, (refund - goods - tax - shipping).clip(0, c("no_revenue").clip(0))]

    after, before = parts(so_far), parts(so_far - c("refund_given"))
    tax, shipping, rest = (now - was for now, was in zip(after, before, strict=True))
    found = {_GOODS: -(tax + shipping + rest), _TAX: tax, _SHIPPING: shipping}
    matched = bare.join(sales, on=_ORDER, maintain_order="left")
    return matched.select("row", *(one.cast(MONEY).alias(name) for name, one in found.items()))


def _given_twice(lines: pl.DataFrame) -> pl.DataFrame:
    """The refunded sales, less what their return lines take off already, on their own day."""
    lines = lines.select(*_COMPARED, *_BACK, *_BACK.values(), stem=keys.stem(lines["order_id"]))
    sales = lines.filter(~c("is_return"), c("refund_given").is_not_null())
    returns = _with_their_sales(lines.filter("is_return"), sales)
    # A line that gives postage back is of the sale's shipping, unless that was a line too.
    is_postage = (c("kind") == "shipping") & (_charged("shipping_charged_sale") != 0)
    postage = pl.when(is_postage).then("amount").otherwise(0)
    returns = returns.with_columns(c("amount") - postage, _charged("shipping_charged") + postage)
    returned = returns.group_by("source", order_id="order_id_sale").agg(
        (c(back) - _charged(name)).sum().clip(0).alias(f"{back}_returned")
        for name, back in _BACK.items()
    )

    def still_to_go(back: str) -> pl.Expr:
        so_far, taken = c(back).cum_sum().over(_ORDER), c(f"{back}_returned")
        return (so_far - taken).clip(0, c(back)).cast(MONEY).alias(back)

    sales = sales.join(returned, on=_ORDER, maintain_order="left")
    return sales.select("row", *map(still_to_go, _BACK.values()))


def with_refund_lines(facts: pl.DataFrame) -> pl.DataFrame:
    """Whole orders as they are stored: a refund that has a day is a line of its own on that day.

        day       amount  written_off  revenue  refund_day  ->  day       amount  written_off  revenue
        14 March  50.00   50.00        0.00     9 April         14 March  50.00   0.00         50.00
                                                                9 April   0.00    50.00        -50.00

    Such a line has no `amount`, since the file's money is all in its rows.
    """
    if not facts["refund_day"].count():
        return facts
    is_product = c("kind") == "product"
    postage = pl.when(c("kind") == "shipping").then("amount")
    whole = {
        "revenue": pl.when(is_product).then("amount").otherwise(0),
        "tax": c("tax_charged"),
        "shipping": pl.coalesce(c("shipping_charged") + postage, "shipping_charged", postage),
    }
    moves = pl.any_horizontal(c(name).ne_missing(one) for name, one in whole.items())
    is_split = c("refund_day").is_not_null() & moves
    facts = facts.with_columns(_last=c("line_no").max().over(_ORDER), _is_split=is_split)
    refunds = facts.filter("_is_split").sort("line_no", maintain_order=True)
    refunds = refunds.with_columns(
        *((c(name) - one).cast(MONEY).alias(name) for name, one in whole.items()),
        *(pl.lit(None, MONEY).alias(name) for name in _OF_THE_ROW),
        line_no=c("_last") + pl.int_range(1, pl.len() + 1).over(_ORDER),
        order_date="refund_day",
        order_minute=pl.lit(None, pl.Int64),
        quantity=pl.when(is_product & (c("revenue") == 0)).then(-c("quantity")).otherwise(ZERO),
        amount=ZERO,
        discount=ZERO,
        written_off=pl.when(is_product).then("written_off").otherwise(ZERO),
        is_return=True,
        derived=pl.lit(REFUND_LINE),
    )
    whole["written_off"] = c("amount") - whole["revenue"]
    sales = facts.with_columns(
        pl.when("_is_split").then(one).otherwise(name).cast(MONEY).alias(name)
        for name, one in whole.items()
    )
    both = pl.concat([sales, refunds], how="vertical_relaxed").drop("_last", "_is_split")
    return both.sort(*_ORDER, "line_no")


def is_a_row() -> pl.Expr:
    """Whether a stored line is a row of its file, and not the refund of one."""
    return c("derived").ne_missing(REFUND_LINE)


def without_refund_lines(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(is_a_row()) if lines["refund_day"].count() else lines
