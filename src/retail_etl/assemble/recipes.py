"""The platforms' own ways of nesting lines and refunds, from the files in `contract/recipes/`.

A recipe has the `order`'s cells, and some `rows`, each for the objects of one list. A cell is a path,
or several of which the first that has a value counts:

    customer.email                     a key of the object
    ../created_at                      a key of the object whose list it is in
    tax_lines[].price                  the sum over a list
    adjustments[kind=shipping].amount  the same, for some of its objects
    +total, -total                     the value if it is above zero, or its size if it is below
    'refund'                           that very text
"""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from retail_etl.assemble.nested import Records, with_their_orders
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.readers.spool import named

Cell = str | list[str]

_SUM_OVER = re.compile(r"(.+?)\[(?:(\w+)=(\w+))?\]\.(.+)")

c = pl.col


@cache
def recipes() -> dict[str, dict[str, Any]]:
    found = files("retail_etl.contract").joinpath("recipes").iterdir()
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in sorted(found, key=lambda file: file.name)
    }


def recognise(header: list[str]) -> str | None:
    """A mark lists its alternatives, with bars between them."""
    for name, recipe in recipes().items():
        if all(set(mark.split("|")) & set(header) for mark in recipe["recognise"]):
            return name
    return None


def unnest(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    recipe, orders = recipes()[name], Records.of_orders(rows)
    for key in recipe.get("incomplete_if", ()):
        if (is_cut := orders.get(key) == "true").any():
            raise RefusedError(
                f"order {rows[LINE].filter(is_cut)[0]} lacks some of its lines ({key} is true). "
                "Fetch all of their pages."
            )
    blocks = [_rows(orders, block) for block in recipe["rows"]]
    lines = _with_what_was_sold(pl.concat(blocks, how="diagonal"), recipe)
    cells = {named(column): _cell(path, orders) for column, path in recipe["order"].items()}
    for column, paths in recipe.get("unless_filled", {}).items():
        cells[named(column)] = cells[named(column)].set(_cell(paths, orders).is_not_null(), None)
    joined = with_their_orders(lines, rows.select(LINE, WIDTH, OVERFLOW).with_columns(**cells))
    # A row's own cell, such as a refund's day, stands before its order's.
    both = [column for column in cells if column in lines.columns]
    joined = joined.with_columns(pl.coalesce(f"{one}_own", one).alias(one) for one in both)
    once = (named(column) for column in recipe.get("once", ()))
    return joined.drop(f"{one}_own" for one in both).with_columns(
        pl.when(c(LINE).is_first_distinct()).then(column) for column in once
    )


def _rows(orders: Records, block: dict[str, Any]) -> pl.DataFrame:
    records, above = orders, (orders, orders.orders)
    for key in block["each"].split("[]."):
        inner, owners = records.within(key)
        records, above = inner, (records, owners)
    cells = {named(column): _cell(path, records, above) for column, path in block["cells"].items()}
    rows = pl.DataFrame({"_order": records.orders} | cells).with_columns(
        _what=pl.lit(block["called"])
    )
    if "needs" not in block:
        return rows
    is_filled = pl.any_horizontal(c(named(column)).is_not_null() for column in block["needs"])
    return rows.filter(is_filled, ~_has(records, block.get("unless")))


def _has(records: Records, key: str | None) -> pl.Series:
    """Whether each record has objects in this list."""
    index = pl.int_range(records.orders.len(), dtype=pl.UInt32, eager=True)
    return index.is_in((records.within(key)[1] if key else index.clear()).implode())


def _cell(
    paths: Cell, records: Records, above: tuple[Records, pl.Series] | None = None
) -> pl.Series:
    if isinstance(paths, list):
        return pl.select(pl.coalesce(_cell(one, records, above) for one in paths)).to_series()
    if paths.startswith("'"):
        return records.blank().fill_null(paths.strip("'"))
    if paths.startswith("../") and above:
        return _cell(paths[3:], above[0]).gather(above[1])
    if paths[0] in "+-":
        values = _cell(paths[1:], records, above)
        has_the_sign = values.str.starts_with("-") == (paths[0] == "-")
        is_wanted = (has_the_sign & values.str.contains("[1-9]")).fill_null(False)
        return values.str.strip_prefix("-").set(~is_wanted, None)
    if not (over := _SUM_OVER.fullmatch(paths)):
        return records.get(paths).str.strip_chars().replace("", None)
    inner, owners = records.within(over[1])
    values = _cell(over[4], inner)
    is_chosen = inner.get(over[2]).eq_missing(over[3]) if over[2] else values.is_not_null()
    return records.summed(owners.filter(is_chosen), values.filter(is_chosen))


def _with_what_was_sold(lines: pl.DataFrame, recipe: dict[str, Any]) -> pl.DataFrame:
    """A refund may name its line only by its id. It takes that line's description."""
    if "described_by" not in recipe:
        return lines
    key, *columns = map(named, recipe["described_by"])
    is_sold = c("_what") == recipe["rows"][0]["called"]
    sold = (
        lines.filter(is_sold).select("_order", key, *columns).unique(["_order", key], keep="first")
    )
    rows = lines.join(sold, on=["_order", key], how="left", maintain_order="left", suffix="_sold")
    return rows.with_columns(
        *(pl.coalesce(one, f"{one}_sold") for one in columns), pl.when(is_sold).then(key)
    ).select(lines.columns)
