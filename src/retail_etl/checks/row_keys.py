"""Which row of a shop's a row is, in whichever export it comes.

A key is a hash of the cells that the row's values rest on, and the row's number among those of
its order that are equal in them. It is stored, so changing it changes the warehouse format.
Unmapped columns are left out, so that an export's own row number or timestamp does not count.
So are a customer's details: the customer counts by id, which `forget` leaves as it is.
"""

from collections.abc import Mapping

import polars as pl
import polars_hash

from retail_etl.checks import orders
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Field
from retail_etl.infer.plan import CUSTOMER_FIELDS, IMPERSONAL_FIELDS, Plan
from retail_etl.model.columns import LINE, OVERFLOW, Decided
from retail_etl.model.pooled_lines import place

_BETWEEN = "\x1f"
_GROUPING = ("order_id", "order_date", "platform_id")


def key_columns(plan: Plan) -> dict[Field, str]:
    """The part of the plan's mapping that its rows' keys rest on."""
    fields = (*IMPERSONAL_FIELDS, *CUSTOMER_FIELDS)
    return {field: plan.columns[field] for field in fields if field in plan.columns}


def row_keys(rows: pl.DataFrame, plan: Plan) -> pl.Series:
    """The key of each row, for whole orders in the file's order, as the checks leave them."""
    said = (
        pl.format(f"{field}={{}}", plan.cell_of(plan.columns[field]))
        for field in sorted(IMPERSONAL_FIELDS)
        if field in plan.columns
    )
    customer = pl.col("customer_id").str.strip_prefix(f"{plan.contract.source}:")
    text = pl.concat_str(*said, customer, OVERFLOW, separator=_BETWEEN, ignore_nulls=True)
    hashes = rows.select(place(), text=text).select(
        "place", hash=polars_hash.col("text").nchash.xxh3_64()
    )
    occurrence = pl.int_range(1, pl.len() + 1).over("place", "hash")
    key = pl.format("{}-{}", "hash", pl.lit(1) if hashes.n_unique() == rows.height else occurrence)
    return hashes.select(key.alias(Decided.ROW_KEY)).to_series()


def same_columns(columns: Mapping[Field, str], plan: Plan) -> dict[Field, str]:
    """Another file's mapping, in this one's columns: those of the same name, or else the same field."""
    found = {
        field: find_column(name, plan.header) or plan.columns.get(field)
        for field, name in columns.items()
    }
    return {field: name for field, name in found.items() if name}


def keys_of_text(text: pl.DataFrame, plan: Plan, columns: Mapping[Field, str]) -> pl.DataFrame:
    """The line and key of each row of some whole orders, under the mapping that a decision had.

    A column that this file lacks counts as blank.
    """
    grouping = {field: name for field, name in plan.columns.items() if field in _GROUPING}
    as_then = plan.model_copy(update={"columns": grouping | same_columns(columns, plan)})
    rows = orders.identified(text, as_then)
    return rows.select(LINE, row_keys(rows, as_then))
