"""The currencies in an xlsx workbook's cell formats, which its library does not give."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from retail_etl.contract import currencies
from retail_etl.model import limits
from retail_etl.model.columns import LINE

_CELL = r'<c [^>]*?r="[A-Z]{1,3}\d{1,9}"[^>]*>'
_SIGNS = pl.Schema({"column": pl.Int64(), LINE: pl.Int64(), "unit": pl.String()})


def unit_of(code: str) -> str | None:
    """`[$€-407]#,##0.00` and `#,##0.00\\ "€"` are EUR. `[$-409]` only names a language."""
    shown = re.findall(r'\[\$([^\]-]+)|"([^"]*)"', code)
    bare = re.sub(r'\[[^\]]*\]|"[^"]*"|_.', "", code).replace("\\", "")
    for text in (
        *("".join(parts).strip() for parts in shown),
        *re.findall(r"[^\x00-\x7f\s]|R?\$", bare),
    ):
        if text.upper() in currencies.UNITS:
            return currencies.unit(text)
    return None


def signs(path: Path, sheet: str) -> pl.DataFrame:
    """The `column`, line and `unit` of each cell whose format has one."""
    nothing = pl.DataFrame(schema=_SIGNS)
    if not zipfile.is_zipfile(path):
        return nothing
    with zipfile.ZipFile(path) as book:
        try:
            units = _units_by_style(book)
            member = member_of(book, sheet) if units else None
        except (KeyError, ValueError, ElementTree.ParseError):  # xlsb and ods have other parts
            return nothing
        if member is None:
            return nothing
        return pl.concat([nothing, *(_signs_in(xml, units) for xml in blocks_of(book, member))])


def blocks_of(book: zipfile.ZipFile, member: str) -> Iterator[str]:
    """A worksheet's XML, cut only where a row ends."""
    rest = b""
    with book.open(member) as xml:
        while block := xml.read(4 * limits.MIB):
            whole, end, rest = (rest[-limits.LINE_BYTES :] + block).rpartition(b"</row>")
            yield (whole + end).decode(errors="replace")
    yield rest.decode(errors="replace")


def _part(book: zipfile.ZipFile, name: str) -> ElementTree.Element:
    return ElementTree.fromstring(book.read(name))


def _units_by_style(book: zipfile.ZipFile) -> dict[str, str]:
    styles = _part(book, "xl/styles.xml")
    formats = styles.iterfind("{*}numFmts/{*}numFmt")
    units = {one.get("numFmtId"): unit_of(one.get("formatCode", "")) for one in formats}
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): unit for index, one in used if (unit := units.get(one.get("numFmtId")))}


def member_of(book: zipfile.ZipFile, sheet: str) -> str | None:
    listed = _part(book, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
    ids = {
        v for one in listed if one.get("name") == sheet for k, v in one.items() if k.endswith("}id")
    }
    targets = (
        one.get("Target", "")
        for one in _part(book, "xl/_rels/workbook.xml.rels")
        if one.get("Id") in ids
    )
    members = (posixpath.normpath(posixpath.join("/xl", target))[1:] for target in targets)
    return next((member for member in members if member in book.namelist()), None)


def _signs_in(xml: str, units: dict[str, str]) -> pl.DataFrame:
    cells = pl.Series("cell", [xml]).str.extract_all(_CELL).explode().drop_nulls()
    styled = pl.DataFrame({"cell": cells, "style": cells.str.extract(r' s="(\d+)"')})
    styled = styled.filter(pl.col("style").is_in(list(units)))
    letters = styled["cell"].str.extract(r' r="([A-Z]+)')
    return styled.select(
        letters.replace_strict(
            {one: index_of(one) for one in letters.unique()}, return_dtype=pl.Int64
        ).alias("column"),
        pl.col("cell").str.extract(r' r="[A-Z]+(\d+)').alias(LINE),
        unit=pl.col("style").replace(units),
    ).cast(_SIGNS)


def index_of(letters: str) -> int:
    """Column A is 0, and AA is 26."""
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1
