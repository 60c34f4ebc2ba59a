"""Taking a list into a run. What it says of products or customers is kept as sightings without days."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from retail_etl.checks import redaction
from retail_etl.contract.model import Field
from retail_etl.execution.changes import Changes
from retail_etl.execution.run import Run
from retail_etl.infer import identity, numbers, price_lists
from retail_etl.infer.plan import READER_VERSION, Plan, by_distinct
from retail_etl.model.columns import LINE, MONEY, OVERFLOW, is_unknown
from retail_etl.model.errors import RefusedError
from retail_etl.model.results import Rows
from retail_etl.model.tables import COSTS, LISTED_COSTS, LISTED_RATES, RATES, Table
from retail_etl.readers.sheet import Sheet
from retail_etl.star.dimensions import CUSTOMERS, LISTED_FROM, PRODUCTS
from retail_etl.storage.ledger import Reading
from retail_etl.storage.transaction import Transaction

# A line may name a member by any of these. The first that the list has makes it a member.
_IDS: dict[str, tuple[Field, ...]] = {
    "product": ("product_id", "sku", "product_name"),
    "customer": ("customer_id", "customer_email"),
}

c = pl.col


def take_list(run: Run, reading: Reading, sheet: Sheet, plan: Plan) -> int:
    """Returns how many members or rates it has. Its rows count as skipped: none is an order line."""
    changes, members, rows = Changes(), 0, 0
    for part in sheet.parts:
        text = part.read()
        rows += text.height
        if plan.listed and text[OVERFLOW].count():
            raise RefusedError(
                f"line {text.drop_nulls(OVERFLOW)[LINE][0]} has too many cells. Correct it."
            )
        for table, said in _said(text.filter(c(OVERFLOW).is_null()), plan, run.forgotten):
            changes.write(run.transaction.stage, table, said.with_columns(file_id=reading.file_id))
            is_a_member = (
                c("days").is_null() if "days" in said.columns else pl.lit(table is LISTED_RATES)
            )
            members += said.filter(is_a_member).height
    frozen = plan.model_dump_json(exclude_unset=True)
    run.ledger.put(
        replace(
            reading, rows=Rows(skipped=rows), role=plan.role, reader=READER_VERSION, plan=frozen
        )
    )
    run.apply(changes, reading=reading.file_id)
    run.backlog.has_new_prices = True
    return members


def _said(
    text: pl.DataFrame, plan: Plan, forgotten: pl.Series
) -> Iterator[tuple[Table, pl.DataFrame]]:
    """What some rows of the list give, by the table that keeps it. Of two that collide, the later holds."""
    if text.is_empty():
        return
    if plan.role == "rate":
        yield LISTED_RATES, price_lists.rates(text, plan).unique(RATES.key, keep="last")
        return
    dimension = PRODUCTS if plan.role == "product" else CUSTOMERS
    described = (
        _products(text, plan) if dimension is PRODUCTS else _customers(text, plan, forgotten)
    )
    costs = price_lists.costs(text, plan) if plan.listed else None
    for rank, ids in enumerate(_ids(text, plan)):
        days = pl.lit([] if rank else None, pl.List(pl.Date))
        seen = described.with_columns(ids.alias(dimension.key), days=days, first_day=LISTED_FROM)
        yield (
            dimension.sightings,
            seen.filter(~is_unknown(dimension.key)).unique(dimension.key, keep="last"),
        )
        if costs is not None:
            own = costs.with_columns(c("valid_from").fill_null(LISTED_FROM), product_id=ids)
            own = own.filter(~is_unknown("product_id"), c("unit_cost").is_not_null())
            yield LISTED_COSTS, own.unique(COSTS.key, keep="last")


def settle_prices(transaction: Transaction, in_force: pl.Series) -> None:
    """Make the tables of costs and rates from the lists in force. A newer list outranks an older one."""
    for table, listed in ((COSTS, LISTED_COSTS), (RATES, LISTED_RATES)):
        said = transaction.stage.read(listed).filter(c("file_id").is_in(in_force.implode()))
        rows = (
            said.sort("file_id", maintain_order=True).unique(table.key, keep="last").sort(table.key)
        )
        if not rows.equals(transaction.stage.read(table).sort(table.key)):
            transaction.swap(
                table, transaction.stage.files(table), transaction.stage.write(table, rows)
            )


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
