"""The archive: each input kept whole or, where it holds a forgotten customer, as a redacted table."""

import hashlib
import io
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from retail_etl.assemble.shaping import shaped
from retail_etl.checks import orders, redaction
from retail_etl.contract.model import Contract
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, WIDTH
from retail_etl.model.errors import AmbiguousError, RefusedError, WarehouseError
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.sheet import HEAD_ROWS, Sheet, as_json, from_json, rows_per_part
from retail_etl.storage.ledger import Reading
from retail_etl.storage.store import MissingFileError, Store

REDACTED_SUFFIX = ".redacted.parquet"
_REDACTED_FORMAT = "redacted table"
_REDACTED_TABLE = pl.Schema(
    {
        "sheet": pl.String(),
        "header": pl.List(pl.String),
        LINE: pl.Int64(),
        "raw": pl.String(),
        WIDTH: pl.Int32(),
    }
)

# Takes rows, their plan and their header.
Edit = Callable[[pl.DataFrame, Plan | None, Sequence[str]], pl.DataFrame]


def key_for(attempt: str, name: str) -> str:
    """The file's own name stays out of the key, since it may be a person's."""
    suffix = re.search(r"(\.[A-Za-z0-9]{1,7})?$", name)
    return f"raw/{attempt}/{uuid.uuid4().hex[:8]}{suffix[0].lower() if suffix else ''}"


def fetch(store: Store, key: str, workdir: Path) -> Path:
    if store.folder and (store.folder / key).is_file():
        return store.folder / key
    path = workdir / uuid.uuid4().hex
    with path.open("wb") as file:
        file.writelines(store.stream(key))
    return path


def fetch_intact(store: Store, reading: Reading, workdir: Path) -> Path:
    """The reading's archive as a local file.

    Raises:
        WarehouseError: If it is missing or has another checksum.
    """
    key = str(reading.archive)
    try:
        path = fetch(store, key, workdir)
    except MissingFileError:
        fault = "is missing"
    else:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == reading.archive_sha256:
                return path
        fault = "does not match its checksum"
    raise WarehouseError(
        f"The archive of {reading.name}, {store.address(key)}, {fault}. "
        "Give the original file to `retail-etl rebuild`."
    )


def open_archived(store: Store, reading: Reading, workdir: Path) -> list[Sheet]:
    """The sheets of a reading's archive. Raises `RefusedError` if it never was a table."""
    return sheets_at(fetch(store, str(reading.archive), workdir), reading, workdir)


def sheets_at(path: Path, reading: Reading, workdir: Path) -> list[Sheet]:
    """The sheets of a reading's archive, which is at this path."""
    if str(reading.archive).endswith(REDACTED_SUFFIX):
        return _redacted_sheets(path)
    is_export = reading.plan and not reading.replay_of
    contract = reading.frozen_plan().contract if is_export else Contract()
    try:
        return open_sheets(path, contract.model_copy(update={"sheet": None}), workdir)
    except AmbiguousError:  # format 1 took it for Windows-1252
        return open_sheets(path, Contract(encoding="cp1252"), workdir)


def own_sheet(sheets: list[Sheet], reading: Reading, workdir: Path) -> Sheet:
    """The one that the reading read, as it was then."""
    plan = reading.frozen_plan()
    if not any(sheet.name == reading.sheet for sheet in sheets):
        raise WarehouseError(f"The archive of {reading.name} lacks the table {reading.label}.")
    shaped = as_read(sheets, {reading.sheet: plan}, workdir)
    sheet = replace(next(one for one in shaped if one.name == reading.sheet), numbers=plan.numbers)
    sheet.add_columns(plan.header[len(sheet.header) :])
    return sheet


def as_read(sheets: list[Sheet], plans: Mapping[str | None, Plan], workdir: Path) -> list[Sheet]:
    """The sheets, with those that have a plan in its shape. A redacted one was stored so."""
    return [
        shaped(sheet, plans[sheet.name].shape, sheets, workdir)
        if sheet.name in plans and sheet.format != _REDACTED_FORMAT
        else sheet
        for sheet in sheets
    ]


def _redacted_sheets(path: Path) -> list[Sheet]:
    stored = _scan_redacted(path).select("sheet", "header").with_row_index("row")
    found = stored.group_by("sheet", maintain_order=True).agg(
        pl.col("header", "row").first(), pl.len()
    )
    sheets = []
    for name, header, start, rows in found.collect(engine="streaming").iter_rows():
        step = rows_per_part(len(header))
        parts = [
            _RedactedPart(path, header, at, min(step, start + rows - at))
            for at in range(start, start + rows, step)
        ]
        sheets.append(Sheet(_REDACTED_FORMAT, header, parts, name))
    return sheets


def _scan_redacted(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, schema=_REDACTED_TABLE, missing_columns="insert")


@dataclass(frozen=True)
class _RedactedPart:
    path: Path
    header: list[str]
    offset: int
    rows: int

    def _stored(self) -> pl.LazyFrame:
        return _scan_redacted(self.path).slice(self.offset, self.rows)

    @property
    def first_line(self) -> int:
        return int(self._stored().select(LINE).head(1).collect().item())

    def read(self) -> pl.DataFrame:
        rows = self._stored().select(LINE, WIDTH, "raw").collect()
        return from_json(self.header, rows["raw"]).hstack(rows.drop("raw"))

    def head(self) -> "_RedactedPart":
        return replace(self, rows=min(self.rows, HEAD_ROWS))


def without_forgotten(forgotten: pl.Series) -> Edit:
    def edit(text: pl.DataFrame, plan: Plan | None, header: Sequence[str]) -> pl.DataFrame:
        if plan is None:
            return text
        rows = orders.identified(text, plan)
        theirs = redaction.is_forgotten(rows, plan, forgotten)
        return redaction.redact(text.with_columns(rows["customer_id"]), plan, theirs)

    return edit


def write_redacted(
    store: Store, key: str, sheets: Sequence[tuple[Sheet, Plan | None]], edit: Edit
) -> tuple[str, str]:
    """Keep the sheets as one table of edited rows, and return its key and checksum."""

    def tables() -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=_REDACTED_TABLE)
        for sheet, plan in sheets:
            for part in sheet.parts if sheet.header else ():
                try:
                    text = edit(part.read(), plan, sheet.header)
                except RefusedError:
                    continue  # what cannot be read cannot be shown to be free of the person
                yield text.with_columns(
                    sheet=pl.lit(sheet.name, pl.String),
                    header=pl.lit(sheet.header, pl.List(pl.String)),
                    raw=as_json(sheet.header, text),
                ).select(_REDACTED_TABLE.names())

    def packed(table: pl.LazyFrame) -> bytes:
        table.sink_parquet(buffer := io.BytesIO())
        return buffer.getvalue()

    # Only one part is ever unpacked.
    data = packed(pl.scan_parquet([packed(table.lazy()) for table in tables()]))
    store.put(key + REDACTED_SUFFIX, data)
    return key + REDACTED_SUFFIX, hashlib.sha256(data).hexdigest()
