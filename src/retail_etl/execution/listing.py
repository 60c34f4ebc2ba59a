"""Taking a list of products or customers into a run. What it says is kept as sightings without days."""

from dataclasses import replace

import polars as pl

from retail_etl.checks import redaction
from retail_etl.contract.model import Field
from retail_etl.execution.changes import Changes
from retail_etl.execution.run import Run
from retail_etl.infer import identity, numbers
from retail_etl.infer.plan import READER_VERSION, Plan, by_distinct
from retail_etl.model.columns import MONEY, OVERFLOW, is_unknown
from retail_etl.model.results import Rows
from retail_etl.readers.sheet import Sheet
from retail_etl.star.dimensions import CUSTOMERS, LISTED_FROM, PRODUCTS
from retail_etl.storage.ledger import Reading

# A line may name a member by any of these. The first that the list has makes it a member.
_IDS: dict[str, tuple[Field, ...]] = {
    "product": ("product_id", "sku", "product_name"),
    "customer": ("customer_id", "customer_email"),
}

c = pl.col


def take_list(run: Run, reading: Reading, sheet: Sheet, plan: Plan) -> int:
    """Returns how many members it has. Its rows count as skipped, since none is an order line."""
    dimension = PRODUCTS if plan.role == "product" else CUSTOMERS
    changes, members, rows = Changes(), 0, 0
    for part in sheet.parts:
        text = part.read()
        rows += text.height
        if (text := text.filter(c(OVERFLOW).is_null())).is_empty():
            continue
        said = (
            _products(text, plan)
            if dimension is PRODUCTS
            else _customers(text, plan, run.forgotten)
        )
        for rank, ids in enumerate(_ids(text, plan)):
            days = pl.lit([] if rank else None, pl.List(pl.Date))
            seen = said.with_columns(
                ids.alias(dimension.key), days=days, first_day=LISTED_FROM, file_id=reading.file_id
            )
            seen = seen.filter(~is_unknown(dimension.key)).unique(dimension.key, keep="last")
            members += 0 if rank else seen.height
            changes.write(run.transaction.stage, dimension.sightings, seen)
    run.ledger.put(
        replace(
            reading,
            rows=Rows(skipped=rows),
            role=plan.role,
            reader=READER_VERSION,
            plan=plan.model_dump_json(exclude_unset=True),
        )
    )
    run.apply(changes, reading=reading.file_id)
    return members


def _ids(text: pl.DataFrame, plan: Plan) -> list[pl.Series]:
    """The id that a line gets if it names the member by one field alone, for each that the list has."""
    of_lines = identity.product_ids if plan.role == "product" else identity.customer_ids
    fields = (field for field in _IDS[str(plan.role)] if field in plan.columns)
    return [
        of_lines(text, plan.model_copy(update={"columns": {one: plan.columns[one]}}))
        for one in fields
    ]


def _products(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    said = text.with_columns(
        plan.text("product_name"), plan.text("category"), plan.text("unit_price")
    )
    read = (numbers.parse(said["unit_price"], mark, plan.numbers)["value"] for mark in (".", ","))
    point, comma = read
    # A price that can be read two ways is left to the sales.
    price = (
        max(point, comma, key=pl.Series.count)
        if point.count() != comma.count()
        else point.set(point.ne_missing(comma), None)
    )
    return said.select("product_name", "category", unit_price=price.cast(MONEY))


def _customers(text: pl.DataFrame, plan: Plan, forgotten: pl.Series) -> pl.DataFrame:
    def derived(emails: pl.Series) -> pl.DataFrame:
        ids = [email and identity.derive("C", email) for email in emails]
        return pl.Series("same_as", ids, pl.String).to_frame()

    rows = text.with_columns(
        plan.text("segment"),
        plan.text("customer_email"),
        customer_id=identity.customer_ids(text, plan),
        customer_name=identity.customer_name(plan),
    )
    is_kept = ~redaction.is_forgotten(rows, plan, forgotten) if forgotten.len() else pl.lit(True)
    same_as = by_distinct(rows["customer_email"], derived).to_series()
    return rows.select(
        pl.when(is_kept).then("customer_name"), "segment", pl.when(is_kept).then(same_as)
    )
