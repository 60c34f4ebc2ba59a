"""Taking a list into a run. What it says of products or customers is kept as sightings without days."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from retail_etl.checks.redaction import Forgotten
from retail_etl.contract.model import Field
from retail_etl.execution import prices
from retail_etl.execution.changes import Changes
from retail_etl.execution.run import Run
from retail_etl.infer import identity, numbers
from retail_etl.infer.plan import READER_VERSION, Plan
from retail_etl.model.columns import LINE, MONEY, OVERFLOW, is_unknown
from retail_etl.model.errors import RefusedError
from retail_etl.model.results import Rows
from retail_etl.model.tables import LISTED_COSTS, LISTED_RATES, Table
from retail_etl.readers.sheet import Sheet
from retail_etl.star.dimensions import CUSTOMERS, LISTED_FROM, PRODUCTS
from retail_etl.storage.ledger import Reading

# A line may name a member by any of these. The first that the list has makes it a member.
_IDS: dict[str, tuple[Field, ...]] = {
    "product": ("product_id", "sku", "product_name"),
    "customer": ("customer_id", "customer_email"),
}

c = pl.col


def take_list(run: Run, reading: Reading, sheet: Sheet, plan: Plan) -> tuple[int, list[str]]:
    """Returns how many members or rates it has, and any warnings.

    Its rows count as skipped: none is an order line.
    """
    texts = [part.read() for part in sheet.parts] or [sheet.first_rows]
    text = pl.concat(texts, how="vertical_relaxed")
    text = run.forgotten.before_the_checks(text, plan) if run.forgotten else text
    rows = Rows(skipped=text.height)
    if plan.listed and text[OVERFLOW].count():
        line = text.drop_nulls(OVERFLOW)[LINE][0]
        raise RefusedError(f"line {line} has too many cells. Correct it.")
    text, changes = text.filter(c(OVERFLOW).is_null()), Changes()

    def write(table: Table, said: pl.DataFrame) -> None:
        changes.write(run.transaction.stage, table, said.with_columns(file_id=reading.file_id))

    members, warnings = 0, list[str]()
    if plan.role == "rate":
        rates = prices.rates_of(text, plan)
        write(LISTED_RATES, rates)
        members = rates.height
    elif text.height:
        ids = _ids(text, plan)
        for table, seen in _sightings(text, plan, ids, run.forgotten):
            write(table, seen)
            members += seen["days"].null_count()
        if plan.listed:
            costs, warnings = prices.costs_of(text, plan, ids, reading.given.get("source"))
            write(LISTED_COSTS, costs)
    frozen = plan.model_dump_json(exclude_unset=True)
    run.ledger.put(replace(reading, rows=rows, role=plan.role, reader=READER_VERSION, plan=frozen))
    run.apply(changes, readings=[reading.file_id])
    run.backlog.has_new_prices = True
    if plan.role == "rate":
        prices.require_rates_to_agree(run.transaction.stage, run.ledger.files, reading.file_id)
    elif plan.listed:
        warnings += prices.warnings_on_costs(
            run.transaction.stage, run.ledger.files, reading.file_id
        )
    return members, warnings


def _sightings(
    text: pl.DataFrame, plan: Plan, ids: list[pl.Series], forgotten: Forgotten
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """The members under each of their ids. Of two that collide, the later holds."""
    dimension = PRODUCTS if plan.role == "product" else CUSTOMERS
    described = (
        _products(text, plan) if dimension is PRODUCTS else _customers(text, plan, forgotten)
    )
    for rank, own in enumerate(ids):
        days = pl.lit([] if rank else None, pl.List(pl.Date))
        seen = described.with_columns(own.alias(dimension.key), days=days, first_day=LISTED_FROM)
        seen = seen.filter(~is_unknown(dimension.key))
        yield dimension.sightings, seen.unique(dimension.key, keep="last")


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


def _customers(text: pl.DataFrame, plan: Plan, forgotten: Forgotten) -> pl.DataFrame:
    rows = text.with_columns(
        plan.text("segment"),
        plan.text("customer_email"),
        customer_id=identity.customer_ids(text, plan),
        customer_name=identity.customer_name(plan),
    )
    is_kept = ~forgotten.rows_of(rows, plan) if forgotten else pl.lit(True)
    same_as = identity.derived("C", rows["customer_email"]).alias("same_as")
    return rows.select(
        pl.when(is_kept).then("customer_name"), "segment", pl.when(is_kept).then(same_as)
    )
