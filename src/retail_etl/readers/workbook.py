"""Excel workbooks, xlsx, xls and ods: a sheet for each worksheet."""

import re
import zipfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import IO

import fastexcel
import polars as pl

from retail_etl.contract.model import Contract
from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers import (
    cell_formats,
    formulas,
    grid,
    ods_xml,
    sheet,
    worksheet_xml,
    xls_markup,
)
from retail_etl.readers.sheet import Merged, Sheet

_SHARED_TEXTS = "xl/sharedStrings.xml"
_USE = r't="s"[^>]*><v>\d{1,9}'
_LONG_TEXT = 1000


def open_workbook(path: Path, contract: Contract) -> Iterator[Sheet]:
    is_xls = not zipfile.is_zipfile(path)
    is_plain = is_xls or _check_size(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())  # from bytes, the format is told by content
        names = [
            name
            for name in book.sheet_names
            if (contract.sheet or name).casefold() == name.casefold()
        ]
        if not names:
            raise RefusedError(
                f"there is no sheet {contract.sheet!r}. Its sheets are: {', '.join(book.sheet_names)}."
            )
        merged = (xls_markup if is_xls else ods_xml).merged_cells(path)
        for name in names:
            loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            yield _sheet(path, loaded, contract, merged.get(name, []), is_plain=is_plain)
    except fastexcel.FastExcelError:
        raise RefusedError(
            "the workbook is damaged or has a password. Open it and save it again as .xlsx."
        ) from None


def _sheet(
    path: Path,
    loaded: fastexcel.ExcelSheet,
    contract: Contract,
    merged: list[Merged],
    *,
    is_plain: bool,
) -> Sheet:
    """`is_plain` says that there is no formula and no merged cell of xlsx to look for."""
    name, cells = loaded.name, loaded.to_polars()
    cells.columns = sheet.cells(cells.width)
    # The library leaves out the empty columns on the left.
    left = loaded.available_columns()[0].absolute_index if cells.width else 0
    signs = cell_formats.signs(path, name).with_columns(pl.col("column") - left)
    fault = None
    if not is_plain:
        markup = worksheet_xml.read(path, name)
        merged = markup.merged
        cells, fault = formulas.calculated(cells, markup.uncalculated, left)
    merged = [one._replace(column=one.column - left) for one in merged if one.column >= left]
    cells = cells.with_columns(_mark_lost_digits(column) for column in cells)
    found = grid.as_sheet("workbook", name, cells, contract, signs)
    return replace(found, numbers="binary", workbook=path, merged=merged, fault=fault)


def _check_size(path: Path) -> bool:
    """The library holds a sheet as a full grid, so one far-off cell could take all memory.

    Returns whether the workbook has no formula and no merged cell.
    """
    is_plain = True
    with zipfile.ZipFile(path) as book:
        limit = min(limits.WORKBOOK_BYTES, limits.unpacked_bytes(path.stat().st_size))
        unpacked = sum(member.file_size for member in book.infolist())
        if unpacked > limit or unpacked + _repeated_texts(book) > limit:
            raise sheet.too_large("the workbook unpacks to a size", limit)
        for member in book.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                with book.open(member) as xml:
                    cells, has_markup = _span(xml)
                is_plain &= not has_markup
                if cells > max(
                    limits.WORKBOOK_CELLS_AT_ANY_SIZE,
                    member.file_size // limits.WORKBOOK_BYTES_A_CELL,
                ):
                    raise RefusedError(
                        f"a mostly empty sheet spans {cells:,} cells, over the limit of "
                        f"{limits.WORKBOOK_CELLS_AT_ANY_SIZE:,}. Delete what lies beyond the orders, or save it as CSV."
                    )
    return is_plain


def _repeated_texts(book: zipfile.ZipFile) -> int:
    """A text is stored once, but the library spells it out in each of its cells. Only long ones matter."""
    if _SHARED_TEXTS not in book.namelist():
        return 0
    shared = pl.Series([book.read(_SHARED_TEXTS).decode(errors="replace")])
    lengths = shared.str.split("</si>").explode().str.len_bytes().cast(pl.Int64)
    total = 0
    for name in book.namelist() if (lengths > _LONG_TEXT).any() else ():
        with book.open(name) as xml:
            while name.startswith("xl/worksheets/") and (block := xml.read(4 * limits.MIB)):
                cells = pl.Series([block.decode(errors="replace")]).str.extract_all(_USE).explode()
                used = cells.str.extract(r"(\d+)$").cast(pl.Int64)
                total += int(lengths.gather(used.filter(used < lengths.len())).sum())
    return total


def _span(xml: IO[bytes]) -> tuple[int, bool]:
    """Rows times columns, and whether it has a formula or a merged cell.

    The size that a sheet declares may be absent or wrong, so the cells themselves are looked at.
    """
    has_markup = False
    corners, block = list[Future[tuple[int, int]]](), b""
    with ThreadPoolExecutor(1) as searching:  # while the next block is unpacked
        while fresh := xml.read(4 * limits.MIB):
            wait(corners[-1:])
            corners.append(searching.submit(_corner, block := block[-40:] + fresh))
            has_markup = has_markup or b"</f>" in block or b"<mergeCell " in block
    rows, columns = zip((0, 0), *(corner.result() for corner in corners), strict=True)
    return int(max(rows) * max(columns)), has_markup


def _corner(block: bytes) -> tuple[int, int]:
    """The last row and column. Columns up to N count as N: so few are within the limit on a sheet's every row."""
    last_row = re.compile(rb'[^>]*?r="(\d{1,9})"').match(block, max(0, block.rfind(b"<row ")))
    text = pl.Series([block.decode(errors="replace")])
    far = (
        text.str.extract_all(r' r="(?:(?:[O-Z]|[A-Z]{2,3})\d+|[A-Z]\d{8,})"').explode().drop_nulls()
    )
    deepest = far.str.extract(r"(\d{1,18})").cast(pl.Int64).top_k(1)
    columns = (cell_formats.index_of(one) + 1 for one in far.str.extract("([A-Z]+)").unique())
    return max([int(last_row[1]) if last_row else 0, *deepest]), max([14, *columns])


def _mark_lost_digits(column: pl.Series) -> pl.Series:
    """Excel keeps 15 digits of a number. Spell longer ones as it shows them, so that none passes for an id."""
    long = column.filter(column.str.len_bytes() > 15)
    numbers = long.filter(long.str.contains(r"^[1-9][0-9]{15,30}$")).unique()
    if numbers.is_empty() or not all(map(_was_a_number, numbers)):
        return column  # some have more digits than a number could, so they were stored as text
    return column.replace(numbers, [f"{int(digits):.14E}" for digits in numbers])


def _was_a_number(digits: str) -> bool:
    """Excel cuts a number to 15 digits. Other programs keep what a float holds, which is exact up to 2**53."""
    number = int(digits)
    return len(digits.rstrip("0")) <= 15 or (number > 2**53 and int(float(number)) == number)
