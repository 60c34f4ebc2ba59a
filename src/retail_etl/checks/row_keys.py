"""Which row of a shop's a row is, in whichever export it comes.

A key is a hash of the cells that the row's values rest on, and the row's number among those of
its order that are equal in them. It is stored, so changing it changes the warehouse format.
Unmapped columns are left out, so that an export's own row number or timestamp does not count.
So are a customer's details: the customer counts by id, which `forget` leaves as it is.
"""

from collections.abc import Sequence

import polars as pl
import polars_hash

from retail_etl.contract.mapping import find_column, simplify
from retail_etl.infer.plan import IMPERSONAL_FIELDS, Plan
from retail_etl.model.columns import OVERFLOW, Decided

_BETWEEN = "\x1f"


def key_columns(plan: Plan) -> list[str]:
    """The columns that tell this file's rows apart, in an order that is the same for any file."""
    names = {plan.columns[field] for field in IMPERSONAL_FIELDS if field in plan.columns}
    return sorted(names, key=lambda name: (simplify(name), name))


def row_keys(rows: pl.DataFrame, plan: Plan, columns: Sequence[str]) -> pl.Series:
    """The key of each row.

    Args:
        rows: Whole orders in the file's order, filled down, with their `customer_id`.
        columns: What `key_columns` gave, for this file or another. One that is absent is blank.
    """
    found = (find_column(name, plan.header) for name in columns)
    cells = [pl.col(plan.cell_of(name)) if name else pl.lit("") for name in found]
    customer = pl.col("customer_id").str.strip_prefix(f"{plan.contract.source}:")
    parts = (part.fill_null("") for part in (*cells, customer, pl.col(OVERFLOW)))
    texts = rows.select(text=pl.concat_str(parts, separator=_BETWEEN))
    hashes = texts.select(hash=polars_hash.col("text").nchash.xxh3_64())
    occurrence = pl.int_range(1, pl.len() + 1).over("hash")
    key = pl.format("{}-{}", "hash", pl.lit(1) if hashes.n_unique() == rows.height else occurrence)
    return hashes.select(key.alias(Decided.ROW_KEY)).to_series()
