"""An input without the forgotten customers: all of its sheets as one Parquet table of edited rows."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from retail_etl.checks.redaction import Forgotten, plan_by_names
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, WIDTH
from retail_etl.model.errors import RefusedError
from retail_etl.readers import all_text
from retail_etl.readers.sheet import (
    HEAD_ROWS,
    Sheet,
    as_json,
    from_json,
    name_columns,
    rows_per_part,
)
from retail_etl.storage.store import Store

SUFFIX = ".redacted.parquet"
FORMAT = "redacted table"
_TABLE = pl.Schema(
    {
        "sheet": pl.String(),
        "header": pl.List(pl.String),
        LINE: pl.Int64(),
        "raw": pl.String(),
        WIDTH: pl.Int32(),
        "content": pl.String(),  # in Base64, of a zip's member that is no table
    }
)

c = pl.col


@dataclass(frozen=True)
class Original:
    """A file that is archived, or is about to be.

    Attributes:
        sheets: As they were read. It has none if it is no table.
        plans: Of the sheets that got as far as their rows, by name.
    """

    path: Path
    sheets: list[Sheet]
    plans: Mapping[str | None, Plan]
    source: str
    is_redacted: bool = False

    def tables(self) -> Iterator[tuple[Sheet, Plan, pl.DataFrame]]:
        """Each part that can be read."""
        for sheet in self.sheets:
            plan = self.plans.get(sheet.name)
            if not plan or len(plan.header) != len(sheet.header):
                plan = plan_by_names(sheet.header, self.source)
            for part in sheet.parts if sheet.header else ():
                with suppress(RefusedError):
                    yield sheet, plan, part.read()

    def holds(self, forgotten: Forgotten) -> bool:
        if any(not forgotten.redacted(text, plan).equals(text) for _, plan, text in self.tables()):
            return True
        # What the cells still mention is a namesake. Elsewhere it may be in a comment or a PDF.
        elsewhere = self._mentioned_anywhere(forgotten)
        for _, _, text in self.tables() if elsewhere else ():
            elsewhere -= forgotten.mentions.among(
                pl.concat(text.select(c(pl.String)).get_columns())
            )
        return bool(elsewhere or forgotten.mentions.among(self._around_the_cells()))

    def _around_the_cells(self) -> pl.Series:
        texts = (text for one in self.sheets for text in (one.name, *one.titles, *one.header))
        return pl.Series(list(texts), dtype=pl.String)

    def _mentioned_anywhere(self, forgotten: Forgotten) -> set[str]:
        if self.is_redacted:
            return set[str]().union(*(_mentioned(one, forgotten) for _, one in self._attachments()))
        is_all_cells = len(self.sheets) == 1 and " text separated by " in self.sheets[0].format
        if is_all_cells and self.plans:
            return set()
        with self.path.open("rb") as file:
            texts = all_text.in_file(file, self.path.stat().st_size)
            return set[str]().union(*map(forgotten.mentions.among, texts))

    def _attachments(self) -> Iterator[tuple[str, bytes]]:
        """The members of a zip that are no tables."""
        if self.is_redacted:
            members = _scan(self.path).select("sheet", c("content").str.decode("base64"))
            yield from members.drop_nulls().collect().rows()
        elif others := {sheet.name for sheet in self.sheets if sheet.format == "other"}:
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(self.path) as archive:
                for name in filter(others.__contains__, archive.namelist()):
                    yield name, archive.read(name)

    def write_without(self, forgotten: Forgotten, store: Store, key: str) -> tuple[str, str]:
        """Returns the key and checksum. What is no readable table and names them is left out."""

        def tables() -> Iterator[pl.DataFrame]:
            yield pl.DataFrame(schema=_TABLE)
            for sheet, plan, text in self.tables():
                header = name_columns(forgotten.without_mentions(sheet.header))
                name = sheet.name and forgotten.mentions.scrubbed_text(sheet.name)
                text = forgotten.redacted(text, plan)
                yield text.with_columns(
                    sheet=pl.lit(name, pl.String),
                    header=pl.lit(header, pl.List(pl.String)),
                    raw=as_json(header, text),
                    content=pl.lit(None, pl.String),
                ).select(_TABLE.names())
            for name, content in self._attachments():
                if not _mentioned(content, forgotten):
                    name = forgotten.mentions.scrubbed_text(name)
                    row = {"sheet": name, "content": base64.b64encode(content).decode()}
                    yield pl.DataFrame([row], schema=_TABLE)

        def packed(table: pl.LazyFrame) -> bytes:
            table.sink_parquet(buffer := io.BytesIO())
            return buffer.getvalue()

        # Only one part is ever unpacked.
        data = packed(pl.scan_parquet([packed(table.lazy()) for table in tables()]))
        store.put(key + SUFFIX, data)
        return key + SUFFIX, hashlib.sha256(data).hexdigest()


def _mentioned(content: bytes, forgotten: Forgotten) -> set[str]:
    texts = all_text.in_file(io.BytesIO(content), len(content))
    return set[str]().union(*map(forgotten.mentions.among, texts))


def open_sheets(path: Path) -> list[Sheet]:
    stored = _scan(path).select("sheet", "header").with_row_index("row").drop_nulls("header")
    found = stored.group_by("sheet", maintain_order=True).agg(c("header", "row").first(), pl.len())
    sheets = []
    for name, header, start, rows in found.collect(engine="streaming").iter_rows():
        step = rows_per_part(len(header))
        parts = [
            _Part(path, header, at, min(step, start + rows - at))
            for at in range(start, start + rows, step)
        ]
        sheets.append(Sheet(FORMAT, header, parts, name))
    return sheets


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, schema=_TABLE, missing_columns="insert")


@dataclass(frozen=True)
class _Part:
    path: Path
    header: list[str]
    offset: int
    rows: int

    def _stored(self) -> pl.LazyFrame:
        return _scan(self.path).slice(self.offset, self.rows)

    @property
    def first_line(self) -> int:
        return int(self._stored().select(LINE).head(1).collect().item())

    def read(self) -> pl.DataFrame:
        rows = self._stored().select(LINE, WIDTH, "raw").collect()
        return from_json(self.header, rows["raw"]).hstack(rows.drop("raw"))

    def head(self) -> "_Part":
        return replace(self, rows=min(self.rows, HEAD_ROWS))
