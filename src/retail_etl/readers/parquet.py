"""Parquet files, and data frames, which arrive as Parquet."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet
from retail_etl.readers.blob import Blob
from retail_etl.readers.sheet import Sheet

_DAMAGED = "the Parquet file is damaged or cut off. Export it again."


@dataclass(frozen=True)
class ParquetPart:
    blob: Blob
    offset: int
    rows: int

    @property
    def first_line(self) -> int:
        return self.offset + 1

    def read(self) -> pl.DataFrame:
        try:
            typed = self.blob.scan_parquet().slice(self.offset, self.rows).collect()
            text = pl.DataFrame(
                {sheet.cell(index): _as_text(column) for index, column in enumerate(typed)}
            )
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise RefusedError(_DAMAGED) from None
        return sheet.tidy(text.with_row_index(LINE, self.offset + 1), text.width)

    def head(self) -> "ParquetPart":
        return ParquetPart(self.blob, self.offset, min(self.rows, sheet.HEAD_ROWS))


def open_parquet(path: Path) -> Sheet:
    blob = Blob(path)
    try:
        scan = blob.scan_parquet()
        header, rows = (
            sheet.name_columns(scan.collect_schema().names()),
            scan.select(pl.len()).collect().item(),
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise RefusedError(_DAMAGED) from None
    step = sheet.rows_per_part(len(header))
    parts = [ParquetPart(blob, offset, min(step, rows - offset)) for offset in range(0, rows, step)]
    return Sheet("Parquet", header, parts, numbers="exact", blob=blob)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        wrapped = column.to_frame("value").to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"value":').str.head(-1).replace("null", None)
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Duration):
        return column.dt.to_string()
    return column.cast(pl.String, strict=False)
