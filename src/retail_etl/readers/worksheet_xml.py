"""What an xlsx worksheet's library does not give: its merged cells, and the formulas that have no value."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from retail_etl.model.columns import LINE
from retail_etl.readers.cell_formats import blocks_of, index_of, member_of
from retail_etl.readers.sheet import Merged

_MERGED = re.compile(r'<mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')
_WITH_FORMULA = r"<c [^>]*><f[^>]*>[^<]*(?:</f>)?(?:<v[^>]*>[^<]*)?"
_FORMULAS = pl.Schema(
    {"letters": pl.String(), LINE: pl.Int64(), "formula": pl.String(), "value": pl.String()}
)

c = pl.col


@dataclass(frozen=True)
class Markup:
    """`uncalculated` has the `letters`, line and `formula` of each cell."""

    merged: list[Merged]
    uncalculated: pl.DataFrame


def read(path: Path, sheet: str) -> Markup:
    merged, found = list[Merged](), [pl.DataFrame(schema=_FORMULAS)]
    with zipfile.ZipFile(path) as book:
        try:
            member = member_of(book, sheet)
            is_left_to_excel = b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
        except (KeyError, ElementTree.ParseError):
            member, is_left_to_excel = None, False
        for xml in blocks_of(book, member) if member else ():
            spans = _MERGED.findall(xml) if "<mergeCell " in xml else []
            merged += [
                Merged(index_of(one), int(top), int(end)) for one, top, end in spans if top != end
            ]
            found.append(_formulas_in(xml))
    cells = pl.concat(found)
    # Some libraries store a zero for every formula, and ask Excel to work them out.
    are_stand_ins = is_left_to_excel and (cells["value"] == "0").all()
    return Markup(merged, cells if are_stand_ins else cells.filter(c("value").is_null()))


def _formulas_in(xml: str) -> pl.DataFrame:
    cells = pl.Series("cell", [xml]).str.extract_all(_WITH_FORMULA).explode().drop_nulls()
    cell = c("cell")
    return (
        cells.to_frame()
        .select(
            letters=cell.str.extract(r' r="([A-Z]{1,3})\d'),
            **{LINE: cell.str.extract(r' r="[A-Z]+(\d{1,9})"').cast(pl.Int64)},
            formula=cell.str.extract(r"<f[^>]*>([^<]*)"),
            value=pl.coalesce(
                cell.str.extract(r"<v[^>]*>([^<]+)"), cell.str.extract(r' t="(str)"')
            ),
        )
        .drop_nulls(["letters", LINE])
    )
