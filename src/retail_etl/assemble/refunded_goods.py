"""The goods that a nested refund lists, as rows under the keys of the order's lines."""

import re
from typing import TYPE_CHECKING

import polars as pl

from retail_etl.contract.header_words import classes_in
from retail_etl.model.shape import REFUNDED_SUM
from retail_etl.readers.spool import named

if TYPE_CHECKING:
    from retail_etl.assemble.nested import Records

_OF_MONEY = {"price", "amount", "total", "discount", "tax"}
_SUM = pl.Decimal(38, 10)

c = pl.col


def itemised(rows: pl.DataFrame, refunds: "Records", lines: "Records") -> pl.DataFrame:
    """Each refund's row, or in its place one for each of its items. They share its sum by value.

    A refund stays one sum unless all of its items say what came back, and how many.
    """
    key = next((one for one in refunds.columns if _lists_goods(refunds, one)), None)
    if key is None:
        return rows
    items, owners = refunds.within(key.removesuffix(".edges").removesuffix(".nodes"))
    described = [one for one in lines.columns if _describes(one)]
    if not (described and owners.len()):
        return rows
    sold, counted = _as_sold(items, lines, described), _key(lines, "quantity")
    count = items.get(_key(items, "quantity"))
    goods = pl.DataFrame({"_refund": owners}).with_columns(
        *(pl.coalesce(sold[one], items.get(one)).alias(named(one)) for one in described),
        _count=count if counted else count.fill_null("1"),
        _sum=rows[named(REFUNDED_SUM)].gather(owners),
        _own=_value(items),
        _each=pl.coalesce(_each(items), sold["_each"]),
    )
    is_told = pl.any_horizontal(c(map(named, described)).is_not_null()) & (_number("_count") != 0)
    is_shareable = c("_sum").is_null() | _number("_sum").is_not_null() | (pl.len() == 1)
    priced = (one for one in lines.columns if one in items.columns and classes_in(one) & _OF_MONEY)
    goods = goods.with_columns(
        *(pl.when(c("_sum").is_null()).then(items.get(one)).alias(named(one)) for one in priced),
        *([c("_count").alias(named(counted))] if counted else []),
    ).filter((is_told.fill_null(False) & is_shareable).all().over("_refund"))
    goods = goods.with_columns(pl.coalesce(_share(), "_sum", "_own").alias(named(REFUNDED_SUM)))
    goods = goods.drop("_count", "_sum", "_own", "_each")

    rows = rows.with_row_index("_refund")
    shared = rows.drop(set(goods.columns) - {"_refund"}, strict=False)
    both = [
        rows.join(goods, on="_refund", how="anti"),
        goods.join(shared, on="_refund", maintain_order="left"),
    ]
    return pl.concat(both, how="diagonal").sort("_refund", maintain_order=True).drop("_refund")


def _lists_goods(refunds: "Records", key: str) -> bool:
    classes, cells = classes_in(key), refunds.columns[key]
    is_named = classes & {"lines", "product"} and not classes & {"shipping", "tax", "discount"}
    return bool(is_named) and cells.str.contains(r"^\[\s*\{").any()


def _describes(key: str) -> bool:
    classes = classes_in(key)
    is_of_goods = (
        bool(classes) and classes != {"id"} and classes <= {"product", "category", "id", "name"}
    )
    return (is_of_goods and "line" not in key.lower()) or key.lower().endswith("sku")


def _is_an_id(key: str) -> bool:
    return "id" in classes_in(key)


def _key(records: "Records", *classes: str) -> str:
    """The first that is named for nothing but one of these, or an empty text."""
    beside = {"unit", "refund", "lines", "product", "amount"}
    return next(
        (
            one
            for one in records.columns
            if classes_in(one) & {*classes} and classes_in(one) <= {*classes, *beside}
        ),
        "",
    )


def _number(cells: str | pl.Series) -> pl.Expr:
    return (
        (c(cells) if isinstance(cells, str) else pl.lit(cells)).cast(pl.Float64, strict=False).abs()
    )


def _value(records: "Records") -> pl.Series:
    return records.get(_key(records, "amount", "total"))


def _each(records: "Records") -> pl.Series:
    """What one unit is worth. It only weighs one item against another."""
    units = _number(records.get(_key(records, "quantity"))).fill_null(1)
    price = _number(records.get(_key(records, "price")))
    return pl.select(pl.coalesce(_number(_value(records)) / units, price)).to_series()


def _as_sold(items: "Records", lines: "Records", described: list[str]) -> pl.DataFrame:
    """For each item, what its order's line says. It may name that by its id, or by its product."""
    said = pl.DataFrame({one: lines.get(one) for one in described} | {"_each": _each(lines)})
    ids = [one for one in lines.columns if _is_an_id(one) and re.match("(?i)(line|id$)", one)]
    pairs = [
        (one, one)
        for one in described
        if one in items.columns and "category" not in classes_in(one)
    ]
    # An item's bare `id` may be its own.
    for key in (one for one in items.columns if _is_an_id(one) and one.lower() != "id"):
        if key in lines.columns:
            pairs.append((key, key))
        elif re.search("(?i)line|item", key):
            pairs += [(key, own) for own in ids]
    places = [pl.repeat(None, items.orders.len(), dtype=pl.UInt32, eager=True)]
    for of_item, of_line in pairs:
        known = said.with_columns(_order=lines.orders, _key=lines.get(of_line)).with_row_index(
            "_line"
        )
        # Two products of one name leave it open.
        known = known.unique(["_order", "_key", *described], keep="first").unique(
            ["_order", "_key"], keep="none"
        )
        wanted = pl.DataFrame({"_order": items.orders, "_key": items.get(of_item)})
        places.append(
            wanted.join(known, on=["_order", "_key"], how="left", maintain_order="left")["_line"]
        )
    return said.select(pl.all().gather(pl.select(pl.coalesce(places)).to_series()))


def _share() -> pl.Expr:
    """An item's part of its refund's sum, with no cent lost. Null for an only item."""
    value = _number("_count") * c("_each")
    weight = pl.when((value > 0).fill_null(False).all()).then(value).otherwise(_number("_count"))
    whole = c("_sum").cast(_SUM, strict=False)
    part = (
        (whole.cast(pl.Float64) * weight.cum_sum() / weight.sum()).round(2).cast(_SUM, strict=False)
    )
    so_far = pl.when(pl.int_range(1, pl.len() + 1) == pl.len()).then(whole).otherwise(part.round(2))
    share = (
        (so_far - so_far.shift(1, fill_value=0))
        .cast(pl.String)
        .str.strip_chars_end("0")
        .str.strip_suffix(".")
    )
    return pl.when(pl.len() > 1).then(share).over("_refund")
