"""Splitting lines whose quotes break the CSV rules: inch marks, stray quotes and line breaks in cells."""

import re
from collections.abc import Sequence
from functools import cached_property

from retail_etl.model import limits


class Dialect:
    """A separator, and the number of cells that a whole row has."""

    def __init__(self, separator: str, width: int = 0) -> None:
        self.separator = separator
        self.width = width
        self.escaped = (
            f"\\x{ord(separator):02x}"  # the same to Python's and Polars' regular expressions
        )

    @property
    def well_formed(self) -> str:
        """A pattern for a line that any CSV parser reads right."""
        cell = f'(?:"(?:[^"]|"")*"|[^"{self.escaped}]*)'
        return f"^{cell}(?:{self.escaped}{cell})*$"

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        return re.compile(f' *+"((?:[^"]|"")*+)" *+(?={self.escaped}|\\Z)|([^{self.escaped}]*)')

    @cached_property
    def _cell_with_inner_quotes(self) -> re.Pattern[str]:
        end = f'" *+(?={self.escaped}|\\Z)'
        return re.compile(f' *+"((?:[^"]|"")*+(?={end})|.{{0,1000}}?){end}|([^{self.escaped}]*)')

    @cached_property
    def _ends_inside_quotes(self) -> re.Pattern[str]:
        cell = f'(?: *+"(?:[^"]|"")*+" *+|(?! *+")[^{self.escaped}]*+)'
        return re.compile(f'(?:{cell}{self.escaped})*+ *+"(?:[^"]|"")*+\\Z')

    def split(self, record: str) -> list[str]:
        """The cells of one record, under the first view of its quotes that makes a whole row."""
        plain = record.split(self.separator)
        if '"' not in record:
            return plain
        loose = self._tokens(record, self._cell_with_inner_quotes)
        if len(loose) == self.width:
            return loose
        strict = self._tokens(record, self._cell)
        return (
            plain
            if len(strict) != self.width == len(plain) and not re.match(self.well_formed, record)
            else strict
        )

    def _tokens(self, record: str, pattern: re.Pattern[str]) -> list[str]:
        cells, position = [], 0
        while position <= len(record) and (match := pattern.match(record, position)):
            cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
            position = match.end() + 1
        return cells

    def is_whole(self, line: str) -> bool:
        """Whether a line is a row by itself. Every order has a digit somewhere, which most prose lacks."""
        if line.count(self.separator) < self.width - 1 or not re.search(r"\d", line):
            return False
        return self._fits(self.split(line))

    def starts_record(self, line: str) -> bool:
        return self.is_whole(line) and bool(re.match(self.well_formed, line))

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self.width and not "".join(cells[self.width :]).strip()

    def record_at(self, lines: Sequence[str], first: int) -> tuple[list[str], int]:
        """The cells of the record that starts at a line, and the index of the line after it.

        A quote that would swallow lines which are whole rows by themselves is an ordinary character.
        """
        alone = self.split(lines[first]), first + 1
        if not self._ends_inside_quotes.match(lines[first]):
            return alone
        size = 0
        for last in range(first + 1, len(lines)):
            continued = '"' + lines[last]
            size += len(continued)
            if self._ends_inside_quotes.match(continued):
                if size > limits.LINE_BYTES or (self.width and self.is_whole(lines[last])):
                    break
                continue
            closing = self._cell.match(continued)
            if not closing or closing[1] is None:
                break
            cells = self._tokens("\n".join(lines[first : last + 1]), self._cell)
            wholes = [self.width and self.is_whole(lines[index]) for index in (first, last)]
            if all(wholes) or (any(wholes) and not self._fits(cells)):
                break
            return cells, last + 1
        return alone

    def join(self, cells: Sequence[str]) -> str:
        """The cells as one well-formed record."""
        return self.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells)
