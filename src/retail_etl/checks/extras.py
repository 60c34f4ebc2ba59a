"""The further columns that a contract carries onto the facts, in their types."""

import polars as pl

from retail_etl.checks import rules
from retail_etl.checks.reasons import flag
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Extra
from retail_etl.infer import dates, numbers, words
from retail_etl.infer.plan import Plan, by_distinct
from retail_etl.model.columns import carried
from retail_etl.model.faults import Fault
from retail_etl.model.tables import FACTS


def read(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Those that are the export's. One that is to be worked out is null for now."""
    kinds = FACTS.with_extras(plan.contract.extra_kinds()).polars_schema()
    for name, extra in plan.contract.extras().items():
        if not extra.column:
            rows = rows.with_columns(pl.lit(None, kinds[name]).alias(carried(name)))
            continue
        column = find_column(extra.column, plan.header) or extra.column
        cells = rows.select(
            plan.column_text(column, not_available=extra.type != "text")
        ).to_series()
        values = _typed(cells, extra, column, plan).cast(kinds[name])
        rows = rows.with_columns(values.alias(carried(name)))
        if extra.type != "text":
            rows = flag(
                rows, {Fault("invalid_value", name): pl.lit(values.is_null() & cells.is_not_null())}
            )
    return rows


def _typed(cells: pl.Series, extra: Extra, column: str, plan: Plan) -> pl.Series:
    """Null where a cell is not of the type."""
    if extra.type == "text":
        return cells
    if extra.type == "boolean":
        return by_distinct(cells, _yes_or_no).to_series()
    if extra.type == "date":
        spelling = plan.date_spellings.get(plan.columns.get("order_date", ""), "iso")
        return dates.parse_days(cells, spelling, plan.contract)["value"]
    mark = plan.decimal_marks.get(column, plan.usual_mark)
    values = numbers.parse(cells, mark, plan.numbers)["value"]
    return (
        values if extra.type == "decimal" else values.set(values.ne_missing(values.round()), None)
    )


def _yes_or_no(cells: pl.Series) -> pl.DataFrame:
    return pl.Series(
        [words.is_yes(one) if one else None for one in cells], dtype=pl.Boolean
    ).to_frame()


def work_out(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """In their order, so that one may use those before it."""
    for name, extra in plan.contract.extras().items():
        if extra.sql:
            values = rules.evaluated(rows, rules.Formula(f"extra column {name}", extra.sql), plan)
            rows = rows.with_columns(
                values.cast(rows.schema[carried(name)], strict=False).alias(carried(name))
            )
    return rows
