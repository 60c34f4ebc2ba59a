"""Parquet files, and data frames, which arrive as Parquet."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet
from retail_etl.readers.blob import Blob
from retail_etl.readers.sheet import Sheet

_FIRST_ROWS_MEASURED = 256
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
        header = sheet.name_columns(scan.collect_schema().names())
        cuts = _cuts(scan, sheet.rows_per_part(len(header)), path.stat().st_size) if header else []
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise RefusedError(_DAMAGED) from None
    parts = [ParquetPart(blob, offset, rows) for offset, rows in cuts]
    return Sheet("Parquet", header, parts, numbers="exact", blob=blob)


def _cuts(scan: pl.LazyFrame, most_rows: int, file_bytes: int) -> list[tuple[int, int]]:
    """The texts are measured in ever larger slices, for as long as they turn out to be short."""
    measured, step, total = pl.Series(dtype=pl.Int64), _FIRST_ROWS_MEASURED, 0
    while (sizes := sheet.row_bytes(scan.slice(measured.len(), step))).len():
        measured.append(sizes)
        sheet.require_room(total := total + int(sizes.sum()), file_bytes)
        fitting = 4 * sheet.PART_BYTES * sizes.len() // max(int(sizes.sum()), 1)
        step = max(min(16 * step, fitting), 1)
    return sheet.cuts(measured, most_rows)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        wrapped = column.to_frame("value").to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"value":').str.head(-1).replace("null", None)
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Duration):
        return column.dt.to_string()
    return column.cast(pl.String, strict=False)
