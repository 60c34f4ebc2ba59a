"""A grid of cells, from a worksheet or a page, as a sheet: find its header, and cut it into parts."""

import polars as pl

from retail_etl.contract.model import Contract
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.readers import sheet
from retail_etl.readers.sheet import FramePart, Sheet


def as_sheet(
    kind: str,
    name: str | None,
    grid: pl.DataFrame,
    contract: Contract,
    signs: pl.DataFrame | None = None,
) -> Sheet:
    """`signs` gives the `column`, line and `unit` of the cells whose format has a currency."""
    is_used = pl.any_horizontal(pl.lit(False), pl.all().is_not_null())
    first_used = grid.select(is_used.arg_true().first()).item()
    if first_used is None:
        return Sheet(kind, [], [], name)
    head = grid.head(first_used + sheet.HEADER_SEARCH_ROWS).rows()
    try:
        top = sheet.find_header(head, contract)
    except RefusedError:
        return Sheet(kind, [], [], name)
    header = sheet.name_columns(head[top])
    body = grid.slice(top + 1).with_row_index(LINE, top + 2)
    for (index,), own in (
        sorted(signs.partition_by("column", as_dict=True).items()) if signs is not None else ()
    ):
        if 0 <= index < grid.width:
            body = body.with_columns(_units(own, index).alias(sheet.cell(len(header))))
            header.append(sheet.format_column(header[index]))
    body = sheet.tidy(body, len(header))
    parts = [FramePart(part) for part in body.iter_slices(sheet.PART_CELLS // grid.width)]
    return Sheet(kind, header, parts, name, [" ".join(filter(None, row)) for row in head[:top]])


def _units(signs: pl.DataFrame, index: int) -> pl.Expr:
    own = signs.unique(LINE)
    units = pl.col(LINE).cast(pl.Int64).replace_strict(own[LINE], own["unit"], default=None)
    return pl.when(pl.col(sheet.cell(index)).is_not_null()).then(units)
