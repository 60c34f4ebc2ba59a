"""CSV, TSV and their kin.

Polars' parser is fast but trusting: it joins rows at a stray quote, pads short ones and drops inner quotes.
So its result is checked against counts taken from the bytes, and a part that does not add up has its odd
lines repaired and is parsed again.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from retail_etl.contract.headers import best_header
from retail_etl.contract.model import Contract
from retail_etl.model import limits
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.readers import sheet, text
from retail_etl.readers.blob import Blob
from retail_etl.readers.quoting import Dialect
from retail_etl.readers.sheet import Sheet

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SPARE_CELLS = (
    4  # beyond this many extra cells, a row is split in Python rather than widening the whole part
)


def open_delimited(path: Path, encoding: str, contract: Contract) -> Sheet:
    head = text.first_lines(path, sheet.HEADER_SEARCH_ROWS)
    lines = [line for line, _ in head]
    separator = max(SEPARATORS, key=lambda separator: _plausibility(lines, separator, contract))
    dialect = Dialect(separator)
    records = [dialect.record_at(lines, index) for index in range(len(lines))]
    top = sheet.find_header([cells for cells, _ in records], contract)
    cells, below = records[top]
    header = sheet.name_columns(cells)
    blob = Blob(path)
    spans = text.split(
        blob,
        head[below - 1][1],
        below + 1,
        len(header),
        Dialect(separator, len(header)).starts_record,
    )
    parts = [DelimitedPart(span, separator, len(header)) for span in spans]
    return Sheet(
        f"{encoding} text separated by {SEPARATORS[separator]}",
        header,
        parts,
        titles=lines[:top],
        blob=blob,
    )


def _plausibility(lines: list[str], separator: str, contract: Contract) -> tuple[int, int]:
    """Known column names weigh most; failing those, the lines that share a number of cells."""
    sheet.check_width(
        max((line.count(separator) + 1 for line in lines[:1] if '"' not in line), default=0)
    )
    dialect = Dialect(separator)
    rows = [dialect.split(line[: limits.CELL_BYTES // 4]) for line in lines]
    widths = [len(row) for row in rows if len(row) > 1]
    names = best_header([row[: limits.COLUMNS] for row in rows if len(row) > 1], contract)[0]
    return names * (names > 1), max((widths.count(width) * width for width in widths), default=0)


@dataclass(frozen=True)
class DelimitedPart:
    span: text.Span
    separator: str
    width: int

    @property
    def first_line(self) -> int:
        return self.span.first_line

    def read(self) -> pl.DataFrame:
        data = self.span.read()
        rows = self.read_trusting(data, self.span.lines)
        return sheet.tidy(self.read_carefully(data) if rows is None else rows, self.width)

    def head(self) -> "DelimitedPart":
        return replace(self, span=self.span.head())

    def _parse(self, data: bytes, width: int) -> pl.DataFrame:
        schema = dict.fromkeys(sheet.cells(width), pl.String)
        return pl.read_csv(data, has_header=False, separator=self.separator, schema=schema)

    def read_trusting(self, data: bytes, lines: int) -> pl.DataFrame | None:
        """The rows, if every line turns out to be exactly one whole row."""
        if text.looks_packed(data):
            return None
        dialect = Dialect(self.separator)
        quoted = b'"' in data
        try:
            inside = f'[^{dialect.escaped}\\n"]'
            if (
                quoted
                and pl.Series([data]).cast(pl.String).str.contains(f'{inside}"{inside}').item()
            ):
                return None
            rows = self._parse(data, self.width)
        except pl.exceptions.PolarsError:
            return None
        last_line = data[data.rfind(b"\n", 0, -1) + 1 : -1].decode()
        if rows.height != lines or not re.match(dialect.well_formed, last_line):
            return None
        # A short row is padded with nulls, so only then can there be one.
        if rows[:, -1].has_nulls():
            filled = (column for column in rows if quoted and column.count())
            in_cells = (one.str.count_matches(self.separator, literal=True).sum() for one in filled)
            expected = rows.height * (self.width - 1) + sum(in_cells)
            if data.count(self.separator.encode()) != expected:
                return None
        return rows.with_row_index(LINE, self.span.first_line)

    def read_carefully(self, data: bytes) -> pl.DataFrame:
        records = self._records(self.span.lines_of(data))
        widest = max(self.width, records.select(pl.col(WIDTH).max()).item())
        # The parser takes the width from the first line, so a full one leads.
        padded = pl.concat([pl.Series([self.separator * (widest - 1) + '""']), records["record"]])
        rows = self._parse((padded.str.join("\n").item() + "\n").encode(), widest).slice(1)
        beyond = pl.concat_str(
            pl.lit(None, pl.String),
            *sheet.cells(widest)[self.width :],
            separator=self.separator,
            ignore_nulls=True,
        )
        return rows.with_columns(
            beyond.str.strip_chars(f"{self.separator} \t").replace("", None).alias(OVERFLOW),
            records[LINE].cast(pl.Int64) + self.span.first_line,
            records.select(pl.when(pl.col(WIDTH) < self.width).then(WIDTH)).to_series(),
        )

    def _records(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Well-formed records with their cell counts. Only lines with an odd quote are handled in Python."""
        dialect, record = Dialect(self.separator, self.width), pl.col("record")
        quoted = lines.filter(record.str.contains('"', literal=True))
        outside_quotes = record.str.replace_all('"[^"]*"', "")
        sound = record.str.contains(dialect.well_formed)
        only_inch_marks = ~record.str.contains(f'(^|{dialect.escaped}) *"')
        all_quoted = pl.format(
            '"{}"',
            record.str.replace_all('"', '""', literal=True).str.replace_all(
                self.separator, f'"{self.separator}"', literal=True
            ),
        )
        separators = record.str.count_matches(self.separator, literal=True) + 1
        unsound = quoted.filter(~sound)
        records = _overlay(
            lines.with_columns(separators.alias(WIDTH)),
            quoted.filter(sound).with_columns(
                (outside_quotes.str.count_matches(self.separator, literal=True) + 1).alias(WIDTH)
            ),
            unsound.filter(only_inch_marks).with_columns(
                all_quoted.alias("record"), separators.alias(WIDTH)
            ),
        )
        too_wide = records.filter(pl.col(WIDTH) > self.width + _SPARE_CELLS)
        odd = pl.concat([unsound.filter(~only_inch_marks)[LINE], too_wide[LINE]]).unique().sort()
        if odd.is_empty():
            return records
        repaired, swallowed = _repair(lines["record"].to_list(), odd.to_list(), dialect)
        repairs = pl.DataFrame(repaired, schema=records.schema, orient="row")
        return _overlay(records, repairs).filter(~pl.col(LINE).is_in(swallowed))


def read_together(parts: Sequence[DelimitedPart]) -> pl.DataFrame | None:
    """The rows of many small parts in one parse, if each of their lines is exactly one row."""
    first = parts[0]
    if any((part.separator, part.width) != (first.separator, first.width) for part in parts):
        return None
    data = b"".join(part.span.read() for part in parts)
    rows = first.read_trusting(data, sum(part.span.lines for part in parts))
    if rows is None:
        return None
    spans = pl.DataFrame(
        [(one.first_line, one.span.lines) for one in parts], ["first", "lines"], orient="row"
    )
    lines = spans.select(
        pl.int_ranges("first", pl.col("first") + pl.col("lines")).explode().alias(LINE)
    )
    return sheet.tidy(rows.with_columns(lines), first.width)


def _overlay(records: pl.DataFrame, *changes: pl.DataFrame) -> pl.DataFrame:
    changed = pl.concat(changes)
    return records.with_columns(
        records[name].scatter(changed[LINE], changed[name]) for name in ("record", WIDTH)
    )


def _repair(
    lines: list[str], odd: list[int], dialect: Dialect
) -> tuple[list[tuple[int, str, int]], list[int]]:
    """Each odd line as a well-formed record, and the lines that turned out to continue one."""
    repaired, swallowed, following = [], list[int](), 0
    for index in odd:
        if index >= following:
            cells, following = dialect.record_at(lines, index)
            if len(cells) > dialect.width:
                cells[dialect.width :] = [dialect.separator.join(cells[dialect.width :])]
            repaired.append((index, dialect.join(cells), len(cells)))
            swallowed += range(index + 1, following)
    return repaired, swallowed
