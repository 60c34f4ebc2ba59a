"""Rejects for people: a summary without cell values, and a file to fix in a spreadsheet."""

import io
import json
from pathlib import Path

import polars as pl

from retail_etl.model.errors import UsageError
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.results import ReasonCount, RejectSummary
from retail_etl.model.tables import FILES, REJECTS
from retail_etl.readers.formula_guard import guard
from retail_etl.readers.sheet import EXTRA_CELLS
from retail_etl.star.rejects import ERROR_REASON, REJECT_ID, fingerprints
from retail_etl.storage.snapshot import Snapshot

_SHEET_ROWS, _SHEET_CELL_CHARACTERS = 1_048_575, 32_767
_JSON_KEY = r'"(?:[^"\\]|\\.)*":'

c = pl.col


def mentioning(state: Snapshot, text: str, cells: str = "raw") -> pl.Expr:
    """Whether a row has the text in its order's number, its file's name or its JSON `cells`."""
    text = " ".join(text.split()).lower()

    def has(where: pl.Expr, wanted: str = text) -> pl.Expr:
        return where.str.to_lowercase().str.contains(wanted, literal=True).fill_null(False)

    files = state.read(FILES, columns=["file_id", "name"]).filter(has(c("name")))["file_id"]
    values = c(cells).str.replace_all(_JSON_KEY, "")
    escaped = json.dumps(text, ensure_ascii=False)[1:-1]
    return has(c("order_id")) | has(values, escaped) | c("file_id").is_in(files.implode())


def summarise(state: Snapshot, chosen: pl.Expr) -> RejectSummary:
    rejects = state.scan(REJECTS).filter(chosen)
    states = rejects.group_by("state").len().sort("state").collect()
    reasons = (
        rejects.filter(state="open")
        .select("currency", "amount", reason=c("reasons").str.split(SEPARATOR))
        .explode("reason")
        .group_by("reason", "currency")
        .agg(c("amount").sum(), rows=pl.len())
        .sort("rows", "reason", "currency", descending=[True, False, False])
        .collect()
    )
    return RejectSummary(
        states=dict(states.rows()), reasons=[ReasonCount(**row) for row in reasons.to_dicts()]
    )


def original_rows(rejects: pl.DataFrame) -> pl.DataFrame:
    """Rows of `rejects` under their files' own columns, with the reason and the id that `replay` goes by."""
    tables = []
    for rows in (
        rejects.drop_nulls("raw")
        .sort("file_id", "source_line")
        .partition_by("file_id", maintain_order=True)
    ):
        names = [
            *json.loads(rows["raw"][0]),
            *[EXTRA_CELLS] * rows["raw"].str.contains(f'"{EXTRA_CELLS}":').any(),
        ]
        cells = (
            rows["raw"].str.json_decode(pl.Struct(dict.fromkeys(names, pl.String))).struct.unnest()
        )
        tables.append(cells.with_columns(_labels(rows)))
    table = pl.concat(tables or [_labels(rejects.clear())], how="diagonal")
    names = [name for name in table.columns if name not in (EXTRA_CELLS, ERROR_REASON, REJECT_ID)]
    return table[
        [
            *names,
            *(name for name in (EXTRA_CELLS, ERROR_REASON, REJECT_ID) if name in table.columns),
        ]
    ]


def _labels(rejects: pl.DataFrame) -> pl.DataFrame:
    return rejects.select(
        pl.format("{}: {}", "reasons", "details").alias(ERROR_REASON),
        pl.format("{}~{}", "reject_id", fingerprints(rejects)).alias(REJECT_ID),
    )


def as_csv(table: pl.DataFrame) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    names = guard(pl.Series(table.columns))
    guarded = pl.DataFrame(
        [guard(column).alias(name) for column, name in zip(table, names, strict=True)]
    )
    buffer = io.BytesIO()
    guarded.write_csv(buffer, include_bom=True, line_terminator="\r\n")
    return buffer.getvalue()


def as_workbook(table: pl.DataFrame) -> bytes:
    """Every cell is text, so that Excel changes none and runs none."""
    import xlsxwriter

    if table.height > _SHEET_ROWS or any(
        (column.str.len_chars() > _SHEET_CELL_CHARACTERS).any() for column in table
    ):
        raise UsageError(
            "These rejects have more rows, or a longer cell, than a worksheet holds. Export them as .csv."
        )
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet, text, bold = (
            book.add_worksheet("Rejects"),
            book.add_format({"num_format": "@"}),
            book.add_format({"bold": True}),
        )
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(table):
            longest = column.to_frame("cell").select(c("cell").str.len_chars().max()).item() or 0
            sheet.set_column(index, index, min(60, max(longest, len(column.name)) + 2), text)
            sheet.write_string(0, index, column.name, bold)
            for row, value in enumerate(column, 1):
                if value is not None:
                    sheet.write_string(row, index, value, text)
    return buffer.getvalue()


def export(state: Snapshot, chosen: pl.Expr, path: Path) -> None:
    writers = {".csv": as_csv, ".xlsx": as_workbook}
    if path.suffix.lower() not in writers:
        raise UsageError(f"Cannot export to {path.name}: the name must end in .csv or .xlsx.")
    rejects = state.scan(REJECTS).filter(chosen, state="open").collect()
    if rejects.height and not rejects["raw"].count():
        raise UsageError(
            "The cells of these rejects were not kept. Fix the original file and load it again."
        )
    data = writers[path.suffix.lower()](original_rows(rejects))
    try:
        with path.open("xb") as file:  # an earlier export may hold an afternoon's fixes
            file.write(data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another name.") from None
