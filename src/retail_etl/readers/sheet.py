"""What every reader yields: a header, and parts that can each be read apart from the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import polars as pl

from retail_etl.contract.headers import best_header
from retail_etl.contract.model import Contract
from retail_etl.model import limits
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.model.shape import Shape
from retail_etl.readers.blob import Blob

# The name under which a row's overflow stands among its cells.
EXTRA_CELLS = "Extra_Cells"
FORMAT_COLUMN = "(currency of "

PART_BYTES = 30 * limits.MIB
PART_CELLS = 6_000_000
HEADER_SEARCH_ROWS = 50
HEAD_ROWS = 2_000

# As a person spells them, as JSON does, or from a workbook's floats.
Numbers = Literal["text", "exact", "binary"]


class Part(Protocol):
    """A run of whole records. Small enough to send to another process, which can then read it."""

    @property
    def first_line(self) -> int: ...

    def read(self) -> pl.DataFrame: ...

    def head(self) -> "Part":
        """The first few records, for a first guess. The last may be cut short."""


class Merged(NamedTuple):
    """Cells of one column that a sheet shows as one."""

    column: int
    first_line: int
    last_line: int


@dataclass(frozen=True, eq=False)
class FramePart:
    text: pl.DataFrame

    @property
    def first_line(self) -> int:
        return int(self.text[LINE][0])

    def read(self) -> pl.DataFrame:
        return self.text

    def head(self) -> "FramePart":
        return FramePart(self.text.head(HEAD_ROWS)) if self.text.height > HEAD_ROWS else self


@dataclass(frozen=True)
class ChosenRows:
    """Some rows of a part, by their lines."""

    part: Part
    lines: pl.Series

    @property
    def first_line(self) -> int:
        return self.part.first_line

    def read(self) -> pl.DataFrame:
        return self.part.read().filter(pl.col(LINE).is_in(self.lines.implode()))

    def head(self) -> Part:
        return FramePart(self.read()).head()


@dataclass
class Sheet:
    """One table: a delimited or JSON file, a worksheet, or a member of a zip."""

    format: str
    header: list[str]
    parts: Sequence[Part]
    name: str | None = None
    titles: list[str] = field(default_factory=list)  # a text for each row above the header
    remarks: dict[str, str] = field(default_factory=dict)  # short values beside a JSON list
    numbers: Numbers = "text"
    enveloped: bool = False  # the rows came as {"orders": […]}
    workbook: Path | None = None
    blob: Blob | None = None  # the file that the parts read, unless they hold their rows
    shape: Shape = field(default_factory=Shape)  # how it was put together
    merged: Sequence[Merged] = ()
    fault: str | None = None  # why it cannot be loaded, should it hold sales
    _first: tuple[Sequence[Part], pl.DataFrame] | None = field(default=None, repr=False)

    @property
    def first_rows(self) -> pl.DataFrame:
        """For a first guess. They are read only once."""
        if self._first is None or self._first[0] is not self.parts:
            self._first = (
                self.parts,
                self.parts[0].head().read() if self.parts else no_rows(len(self.header)),
            )
        return self._first[1]

    @property
    def is_small(self) -> bool:
        """Whether `first_rows` are all that it has."""
        return len(self.parts) < 2 and all(part.head() == part for part in self.parts)

    def parts_with(self, lines: pl.Series) -> list[Part]:
        """The parts that hold these lines, each cut down to them."""
        starts = pl.Series([part.first_line for part in self.parts], dtype=pl.Int64)
        indexes = starts.search_sorted(lines, "right").cast(pl.Int64) - 1
        return [
            ChosenRows(self.parts[index], lines.filter(indexes == index))
            for index in indexes.unique().sort()
            if index >= 0
        ]

    def add_columns(self, names: list[str]) -> None:
        """Add columns that are blank in every row."""
        if names:
            blank = cells(len(self.header) + len(names))[len(self.header) :]
            self.header, self.parts = (
                self.header + names,
                [_WidenedPart(part, blank) for part in self.parts],
            )


@dataclass(frozen=True)
class _WidenedPart:
    part: Part
    blank: list[str]

    @property
    def first_line(self) -> int:
        return self.part.first_line

    def read(self) -> pl.DataFrame:
        return self.part.read().with_columns(
            pl.lit(None, pl.String).alias(name) for name in self.blank
        )

    def head(self) -> Part:
        return _WidenedPart(self.part.head(), self.blank)


def rows_per_part(width: int) -> int:
    return PART_CELLS // max(16, width)


def text_bytes(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    """How long each value is as text, found without spelling it out. A number counts as nothing."""
    if isinstance(kind, pl.Struct):
        fields = (text_bytes(column.struct[i], one.dtype) for i, one in enumerate(kind.fields))  # type: ignore[arg-type]
        return pl.sum_horizontal(pl.lit(0, pl.Int64), *fields)
    if isinstance(kind, pl.List | pl.Array):
        items = column if isinstance(kind, pl.List) else column.arr.to_list()
        return items.list.eval(text_bytes(pl.element(), kind.inner) + 1).list.sum()  # type: ignore[arg-type]
    if kind in (pl.String, pl.Binary):
        return (column.str.len_bytes() if kind == pl.String else column.bin.size()).cast(pl.Int64)
    if isinstance(kind, pl.Categorical | pl.Enum):
        return column.cat.len_bytes().cast(pl.Int64)
    return column.is_null().cast(pl.Int64)


def row_bytes(rows: pl.LazyFrame) -> pl.Series:
    """For formats that store a repeated text once, and so hold far more than their size."""
    schema = rows.collect_schema()
    texts = [(i, kind) for i, kind in enumerate(schema.dtypes()) if not kind.is_numeric()]
    sizes = (text_bytes(pl.nth(i), kind) for i, kind in texts or [(0, pl.Int64())])
    return rows.select(pl.sum_horizontal(sizes)).collect(engine="streaming").to_series()


def cuts(sizes: pl.Series, most_rows: int) -> list[tuple[int, int]]:
    """The offset and length of each part, which is bounded in rows and in bytes."""
    ends, found, start = sizes.fill_null(0).cum_sum(), [], 0
    while start < sizes.len():
        room = (ends[start - 1] if start else 0) + 2 * PART_BYTES
        end = min(start + most_rows, max(start + 1, int(ends.search_sorted(room, "right"))))
        found.append((start, end - start))
        start = end
    return found


def format_column(column: str) -> str:
    """The column in which a workbook's reader gives the currency of another's cell formats."""
    return f"{FORMAT_COLUMN}{column})"


def cell(index: int) -> str:
    return f"c{index}"


def cells(width: int) -> list[str]:
    return [cell(index) for index in range(width)]


def tidy(text: pl.DataFrame, width: int) -> pl.DataFrame:
    """Trim every cell, make blank ones null, and add the columns that the reader had no use for."""
    filled = [name for name in cells(width) if text[name].count()]
    trimmed = text.with_columns(pl.col(filled).str.strip_chars()).rechunk()
    lengths = trimmed.select(pl.col(filled).str.len_bytes())
    if any(
        (length or 0) > limits.CELL_BYTES for length in (lengths.max().row(0) if filled else ())
    ):
        line = text[LINE].filter(lengths.max_horizontal() > limits.CELL_BYTES)[0]
        raise too_large(f"line {line} has a cell", limits.CELL_BYTES)
    blank = [name for name in lengths.columns if lengths[name].min() == 0]
    return trimmed.with_columns(pl.col(blank).replace("", None)).select(
        *cells(width),
        pl.col(LINE).cast(pl.Int64),
        pl.col(WIDTH).cast(pl.Int32)
        if WIDTH in text.columns
        else pl.lit(None, pl.Int32).alias(WIDTH),
        pl.col(OVERFLOW) if OVERFLOW in text.columns else pl.lit(None, pl.String).alias(OVERFLOW),
    )


def no_rows(width: int) -> pl.DataFrame:
    return tidy(pl.DataFrame(schema=dict.fromkeys([*cells(width), LINE], pl.String)), width)


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy of a few rows that does not keep their whole part's text in memory."""
    return pl.read_ipc(rows.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())


def too_large(what: str, limit: int) -> RefusedError:
    return RefusedError(
        f"{what} over the limit of {limit // limits.MIB:,} MiB. Check that this is an order export."
    )


def require_room(text_bytes: int, file_bytes: int) -> None:
    if text_bytes > (
        limit := max(limits.TEXT_BYTES_AT_ANY_RATIO, limits.unpacked_bytes(file_bytes))
    ):
        raise too_large("its texts add up to a size", limit)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise RefusedError(
            f"it has {columns:,} columns, over the limit of {limits.COLUMNS:,}. Export fewer columns."
        )


def find_header(rows: Sequence[Sequence[str | None]], contract: Contract) -> int:
    """The row that names the columns, among the first rows of a table. Titles may stand above it."""
    filled = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise RefusedError("it is empty: there are no rows to load. Export the orders again.")
    score, top = best_header([row[: limits.COLUMNS] for row in rows], contract)
    if score > 1:
        return top
    return next(index for index, count in enumerate(filled) if count > max(filled) / 2)


def name_columns(row: Sequence[str | None]) -> list[str]:
    """Distinct, non-empty names for the cells of a header row."""
    check_width(len(row))
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for number, text in enumerate(row, 1):
        name = base = " ".join((text or "").replace("\ufeff", "").split()) or f"(column {number})"
        while name in names:
            repeats[base] += 1
            name = f"{base} ({repeats[base] + 1})"
        names[name] = None
    return list(names)


def as_json(header: Sequence[str], text: pl.DataFrame) -> pl.Expr:
    """Each row of the text as one JSON object, under the file's own column names."""
    own = pl.struct(cells(len(header))).struct.rename_fields(list(header)).struct.json_encode()
    if not text[OVERFLOW].count():
        return own
    beyond = pl.struct(pl.col(OVERFLOW).alias(EXTRA_CELLS)).struct.json_encode().str.slice(1)
    joined = pl.concat_str(own.str.head(-1), beyond, separator="," if header else "")
    return pl.when(pl.col(OVERFLOW).is_null()).then(own).otherwise(joined)


def from_json(header: Sequence[str], objects: pl.Series) -> pl.DataFrame:
    """The cells and the overflow again, from what `as_json` gave."""
    names = header if EXTRA_CELLS in header else [*header, EXTRA_CELLS]
    text = objects.str.json_decode(pl.Struct(dict.fromkeys(names, pl.String))).struct.unnest()
    text.columns = [*cells(len(header)), OVERFLOW][: text.width]
    if OVERFLOW in text.columns:
        return text
    return text.with_columns(pl.lit(None, pl.String).alias(OVERFLOW))
