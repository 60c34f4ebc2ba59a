"""A period's statement, and why it has moved."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Response

from retail_etl.api import month_end
from retail_etl.api.hosting import temporary_folder
from retail_etl.model.month_end import Changes, Statement
from retail_etl.web.context import Context
from retail_etl.web.parameters import Period, Since
from retail_etl.web.responses import DOWNLOAD, download

router = APIRouter()


@router.get("/statement")
def statement(given: Annotated[Period, Query()], context: Context) -> Statement:
    """A period's revenue, tax and margin, and what is left out."""
    return month_end.statement(warehouse=context.warehouse, **given.options())


@router.get("/statement.xlsx", **DOWNLOAD)
def statement_workbook(given: Annotated[Period, Query()], context: Context) -> Response:
    """The same as a workbook."""
    period = re.sub(r"[^0-9a-zA-Z-]+", "_", given.period)[:40]
    with temporary_folder(context.warehouse) as folder:
        path = folder / f"statement-{period}.xlsx"
        month_end.statement(warehouse=context.warehouse, output=path, **given.options())
        return download(path)


@router.get("/changes")
def changes(given: Annotated[Since, Query()], context: Context) -> Changes:
    """The orders whose revenue has moved, each with the file that moved it."""
    return month_end.changes(warehouse=context.warehouse, **given.options())
