"""Saving a query's rows, or a statement, to a new file."""

import io
import os
from pathlib import Path
from typing import Any

import polars as pl

from retail_etl.model.errors import UsageError
from retail_etl.readers.formula_guard import guard

_SHEET_ROWS = 1_048_575


def save_new(data: bytes, output: str | os.PathLike[str]) -> str:
    """A slip must not overwrite an export, or last month's figures."""
    path = Path(output).expanduser()
    try:
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Choose another name with --output."
        ) from None
    return str(path)


def as_file(rows: pl.DataFrame, output: str | os.PathLike[str]) -> bytes:
    """In the format that the name ends in. No text can run as a formula."""
    suffix, saved = Path(output).suffix.lower(), io.BytesIO()
    if suffix not in (".csv", ".xlsx", ".parquet"):
        raise UsageError("--output takes a name that ends in .csv, .xlsx or .parquet.")
    if suffix == ".parquet":
        rows.write_parquet(saved)
    elif any(kind.is_nested() or kind in (pl.Binary, pl.Duration) for kind in rows.dtypes):
        raise UsageError("Lists, bytes and intervals cannot go into a sheet. Save as .parquet.")
    elif suffix == ".csv":
        guarded = rows.with_columns(guard(column) for column in rows.select(pl.col(pl.String)))
        guarded.write_csv(saved, include_bom=True)
    else:
        _write_sheet(rows, saved)
    return saved.getvalue()


def add_sheet(book: Any, title: str | None = None) -> Any:
    """A worksheet whose `write` keeps text as text. Left alone, it makes `{=1+1}` a formula."""
    sheet = book.add_worksheet(title)
    sheet.add_write_handler(str, type(sheet).write_string)
    return sheet


def _write_sheet(rows: pl.DataFrame, target: io.BytesIO) -> None:
    import xlsxwriter  # slow to import

    if rows.height > _SHEET_ROWS:
        raise UsageError(
            f"A sheet holds {_SHEET_ROWS:,} rows, not {rows.height:,}. Save them as .csv or .parquet."
        )
    options = dict.fromkeys(("remove_timezone", "nan_inf_to_errors", "constant_memory"), True)
    spellings = {
        pl.Decimal: "#,##0.00####",
        pl.Date: "yyyy-mm-dd",
        pl.Datetime: "yyyy-mm-dd hh:mm:ss",
        pl.Time: "hh:mm:ss",
    }
    with xlsxwriter.Workbook(target, options) as book:
        sheet = add_sheet(book)
        looks = [
            book.add_format({"num_format": spellings.get(type(kind), "General")})
            for kind in rows.dtypes
        ]
        sheet.set_column(0, max(0, rows.width - 1), 18)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, rows.columns, book.add_format({"bold": True}))
        for number, row in enumerate(rows.iter_rows(), 1):
            for index, value in enumerate(row):
                sheet.write(number, index, value, looks[index])
