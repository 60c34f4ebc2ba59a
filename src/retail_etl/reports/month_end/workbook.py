"""The statement as a workbook that an accountant can use as it is."""

import io
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import xlsxwriter

from retail_etl.contract.decimals import in_digits, places
from retail_etl.model.month_end import TITLES, WHY_LEFT_OUT, Statement, Sums
from retail_etl.reports.saving import add_sheet

_HEADER_ROW = 3
_NO_CURRENCY = "Not given"


class _Money(NamedTuple):
    amount: Decimal | None
    currency: str | None

    def __str__(self) -> str:
        return in_digits(self.amount or Decimal(0), self.currency)

    @property
    def format(self) -> str:
        digits = f"#,##{0:.{places(self.currency)}f}"
        return f"{digits};[Red]-{digits}"


Row = Sequence[str | int | _Money]


def as_workbook(statement: Statement) -> bytes:
    with xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True}) as book:
        note, totals = _note(statement), statement.totals
        header = ["", *(_unit(one, statement) for one in totals)]
        rows: list[Row] = [
            [title, *(_figure(one, name) for one in totals)] for name, title in TITLES.items()
        ]
        sheet = _sheet(book, "Statement", note, header, rows, bold=("Revenue", "Margin"))
        sheet.write_column(_HEADER_ROW + len(rows) + 2, 0, statement.notes)
        breakdowns: dict[str, Sequence[Sums]] = {
            "month": statement.by_month,
            "source": statement.by_source,
            "category": statement.by_category,
        }
        for key, sums in breakdowns.items():
            rows = [
                *(_row(getattr(one, key), one, statement) for one in sums),
                *(_row("Total", one, statement) for one in totals),
            ]
            _sheet(
                book,
                f"By {key}",
                note,
                [key.capitalize(), "Currency", *TITLES.values()],
                rows,
                bold=("Total",),
            )
        _sheet(
            book,
            "Left out",
            note,
            ["What", "Source or file", "Currency", "Rows", "Amount"],
            _left_out(statement),
        )
    return saved.getvalue()


def _note(statement: Statement) -> str:
    days = f"{statement.first_day} to {statement.last_day}" if statement.first_day else "no sales"
    parts = [f"Period {statement.period} ({days})", statement.source or "all sources"]
    parts += [f"converted to {statement.into} at each day's rate"] if statement.into else []
    return f"{', '.join(parts)}. As of run {statement.run_id}."


def _unit(sums: Sums, statement: Statement) -> str:
    return (sums.currency or _NO_CURRENCY) + ", no rate" * statement.lacks_a_rate(sums)


def _figure(sums: Sums, name: str) -> _Money:
    return _Money(getattr(sums, name), sums.currency)


def _row(label: str, sums: Sums, statement: Statement) -> list[Any]:
    return [label, _unit(sums, statement), *(_figure(sums, name) for name in TITLES)]


def _left_out(statement: Statement) -> list[Row]:
    rows: list[Row] = [
        [
            WHY_LEFT_OUT[one.what],
            one.source,
            one.currency or _NO_CURRENCY,
            one.rows,
            _Money(one.amount, one.currency),
        ]
        for one in statement.left_out
    ]
    rows += [["Refused, and not loaded since", name] for name in statement.refused_files]
    return rows or [["Nothing"]]


def _sheet(
    book: Any,
    title: str,
    note: str,
    header: Sequence[str],
    rows: Sequence[Row],
    bold: Sequence[str] = (),
) -> Any:
    sheet = add_sheet(book, title)
    sheet.write_string(0, 0, title, book.add_format({"bold": True, "font_size": 15}))
    sheet.write_string(1, 0, note, book.add_format({"font_color": "#596273"}))
    for index, name in enumerate(header):
        cells = [row[index] for row in rows if index < len(row)]
        is_text = any(isinstance(one, str) for one in cells)
        look = {
            "bold": True,
            "bottom": 1,
            "text_wrap": True,
            "align": "left" if is_text else "right",
        }
        sheet.write_string(_HEADER_ROW, index, name, book.add_format(look))
        widest = max(
            (len(str(one)) for one in cells),
            default=0,
        )
        sheet.set_column(index, index, min(max(widest + 3, 13), 50))
    for number, row in enumerate(rows, _HEADER_ROW + 1):
        stands_out = {"bold": True, "top": 1} if row[0] in bold else {}
        for index, cell in enumerate(row):
            value = cell.amount if isinstance(cell, _Money) else cell
            spelling = {"num_format": cell.format if isinstance(cell, _Money) else "#,##0"}
            sheet.write(number, index, value, book.add_format(stands_out | spelling))
    sheet.freeze_panes(_HEADER_ROW + 1, 1)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(_HEADER_ROW)
    return sheet
