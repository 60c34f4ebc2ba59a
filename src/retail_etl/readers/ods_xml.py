"""What an ods workbook's library does not give: its merged cells."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from xml.parsers import expat

from retail_etl.model import limits
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import Merged

CONTENT = "content.xml"

_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0 "
_SPANS_ROWS = re.compile(rb"number-rows-spanned=.(?:[2-9]|1\d)")


def merged_cells(path: Path) -> dict[str, list[Merged]]:
    """By sheet. Empty for an xlsx file."""
    with zipfile.ZipFile(path) as book:
        if CONTENT not in book.namelist() or not _has_any(book):
            return {}
        walk, parser = _Walk(), expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = walk.enter
        try:
            with book.open(CONTENT) as xml:
                parser.ParseFile(xml)
        except (expat.ExpatError, ValueError):
            raise RefusedError("the workbook is damaged. Open it and save it again.") from None
    return walk.merged


def _has_any(book: zipfile.ZipFile) -> bool:
    """Searching is far quicker than parsing."""
    block = b""
    with book.open(CONTENT) as xml:
        while fresh := xml.read(4 * limits.MIB):
            if _SPANS_ROWS.search(block := block[-40:] + fresh):
                return True
    return False


class _Walk:
    """A cell has no address, so those before it are counted. One element may stand for many."""

    def __init__(self) -> None:
        self.merged: dict[str, list[Merged]] = defaultdict(list)
        self.sheet, self.line, self.next_line, self.column = "", 0, 1, 0

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        def number(name: str) -> int:
            return int(attributes.get(f"{_TABLE}number-{name}", 1))

        match tag.removeprefix(_TABLE):
            case "table":
                self.sheet, self.next_line = attributes.get(f"{_TABLE}name", ""), 1
            case "table-row":
                self.line, self.column = self.next_line, 0
                self.next_line += number("rows-repeated")
            case "table-cell" | "covered-table-cell":
                first, self.column = self.column, self.column + number("columns-repeated")
                if (rows := number("rows-spanned")) > 1:
                    self.merged[self.sheet] += (
                        Merged(column, self.line, self.line + rows - 1)
                        for column in range(first, min(self.column, limits.COLUMNS))
                    )
