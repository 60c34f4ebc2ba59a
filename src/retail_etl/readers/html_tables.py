"""The tables of a web page, which is what many systems save under the name `.xls`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl
from selectolax.lexbor import LexborHTMLParser, LexborNode

from retail_etl.contract.model import Contract
from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers import grid, sheet
from retail_etl.readers.sheet import Merged, Sheet

_MOST_ROWS_SPANNED = 65_534  # as in a browser


def open_html(path: Path, contract: Contract) -> Iterator[Sheet]:
    if path.stat().st_size > limits.HTML_BYTES:
        raise sheet.too_large("as a web page, it is", limits.HTML_BYTES)
    page = LexborHTMLParser(path.read_text("utf-8-sig", errors="replace"))
    # One that holds others only lays out the page.
    tables = [one for one in page.css("table:not(:has(table))") if len(one.css("tr")) > 1]
    if not tables:
        raise RefusedError(
            "it is a web page or XML, not a table. Export the orders as CSV, JSON, Excel or Parquet."
        )
    for number, table in enumerate(tables, 1):
        cells, merged = _grid(table)
        name = f"table {number}" if len(tables) > 1 else None
        yield replace(grid.as_sheet("HTML table", name, cells, contract), merged=merged)


def _grid(table: LexborNode) -> tuple[pl.DataFrame, list[Merged]]:
    rows, merged = list[list[str | None]](), list[Merged]()
    covered: dict[int, int] = {}  # by column, the last line that a cell above reaches down to
    for line, row in enumerate(table.css("tr"), 1):
        rows.append(cells := list[str | None]())
        for node in (one for one in row.iter() if one.tag in ("td", "th")):
            while covered.get(len(cells), 0) >= line:
                cells.append(None)
            across, down = (
                _span(node, "colspan", limits.COLUMNS),
                _span(node, "rowspan", _MOST_ROWS_SPANNED),
            )
            if down > 1:
                merged.append(Merged(len(cells), line, line + down - 1))
                covered |= dict.fromkeys(range(len(cells), len(cells) + across), line + down - 1)
            cells += [" ".join(node.text().split()) or None, *[None] * (across - 1)]
            sheet.check_width(len(cells))
    width = max(map(len, rows))
    if width * len(rows) > limits.WORKBOOK_CELLS_AT_ANY_SIZE:
        raise RefusedError(
            f"its table spans over the limit of {limits.WORKBOOK_CELLS_AT_ANY_SIZE:,} cells. Save it as CSV."
        )
    padded = [row + [None] * (width - len(row)) for row in rows]
    return pl.DataFrame(padded, dict.fromkeys(sheet.cells(width), pl.String), orient="row"), merged


def _span(node: LexborNode, name: str, most: int) -> int:
    given = node.attrs.get(name) or ""
    return min(max(int(given), 1), most) if given.isdecimal() and len(given) < 10 else 1
