"""For testing a rule with a frame in and a frame out, and no warehouse."""

import io

import polars as pl

from retail_etl.checks import reasons
from retail_etl.checks.rows import check
from retail_etl.contract.mapping import Found
from retail_etl.contract.model import Contract
from retail_etl.infer import decide
from retail_etl.model.columns import LINE
from retail_etl.readers import sheet


def text_and_plan(csv, **settings):
    """A small CSV as a table of text, with the plan that its rows give."""
    table = pl.read_csv(io.StringIO(csv), infer_schema=False)
    draft = decide.draft(sheet.Sheet("test", table.columns, []), Contract(**settings), Found())
    table.columns = sheet.cells(table.width)
    text = sheet.tidy(table.with_row_index(LINE, 2), table.width)
    inference = decide.guess(text, draft, Contract())
    assert not inference.doubts
    return text, inference.plan


def with_faults(rows):
    return rows.with_columns(faults=reasons.as_list(rows)).sort(LINE)


def checked(csv, **settings):
    """The checked rows in the file's order, with their `faults`."""
    return with_faults(check(*text_and_plan(csv, **settings)))


def values(rows, *names):
    """Decimals as floats, which are easier to write down."""
    return rows.select(names).with_columns(pl.col(pl.Decimal).cast(pl.Float64)).rows()
