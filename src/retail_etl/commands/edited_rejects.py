"""An export of rejects as a spreadsheet saved it: a person's edits, told from the spreadsheet's own."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path

import polars as pl

from retail_etl.contract.given import layer
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Contract, DateOrder, DecimalMark
from retail_etl.infer import dates, numbers
from retail_etl.infer.plan import DATE_FIELDS, DateSpelling, Plan
from retail_etl.model.columns import LINE, OVERFLOW
from retail_etl.model.errors import RefusedError
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.formula_guard import unguard
from retail_etl.readers.sheet import EXTRA_CELLS, Numbers, cell
from retail_etl.star.rejects import ERROR_REASON, REJECT_ID, fingerprints

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
# The row was exported before an earlier fix to it, and so still shows what that has mended.
_IS_OUTDATED = "_is_outdated"
_GROUPED = r"^-?[1-9]\d{0,2}\.\d{3}$"

c = pl.col


@dataclass(frozen=True)
class EditedRejects:
    """The rows of an edited export.

    Attributes:
        rows: `reject_id`, `fingerprint`, and a cell for each name of `header`.
        contract: How the edited file itself is spelled.
        literal: No spreadsheet has touched the cells.
    """

    rows: pl.DataFrame
    header: list[str]
    numbers: Numbers
    contract: Contract
    literal: bool

    def checked_against(self, rejects: pl.DataFrame) -> "EditedRejects":
        """Raises `RefusedError` if one of its ids is another row in this warehouse."""
        listed = self.rows.drop_nulls("fingerprint").join(rejects.drop_nulls("raw"), on="reject_id")
        differing = listed.filter(c("fingerprint") != fingerprints(listed))
        if (other := differing.filter(c("decided_by").is_null(), state="open")).height:
            raise RefusedError(
                f"its {other['reject_id'][0]} is another row in this warehouse, or `forget` has "
                "changed it since. Check --warehouse, or export again."
            )
        is_outdated = c("reject_id").is_in(differing["reject_id"].implode()).alias(_IS_OUTDATED)
        return replace(self, rows=self.rows.with_columns(is_outdated))

    def redirected(self, successors: Mapping[str, str]) -> "EditedRejects":
        rows = self.rows.with_columns(c("reject_id").replace(dict(successors)))
        return replace(self, rows=rows.unique("reject_id", keep="last", maintain_order=True))

    def apply(
        self, text: pl.DataFrame, plan: Plan, original: Callable[[pl.Series], pl.DataFrame]
    ) -> pl.DataFrame:
        """The rejects' cells with the edits in place, each edited date and number as `canonical`.

        Args:
            text: The rejects' cells as they are now, with their `reject_id`.
            original: Gives some lines of their file, from before any fix.
        """
        edited = text.select("reject_id").join(
            self.rows, on="reject_id", how="left", maintain_order="left"
        )
        is_listed = edited[_IS_OUTDATED].is_not_null()
        exported = text
        if (outdated := text[LINE].filter(edited[_IS_OUTDATED])).len():
            exported = text.update(original(outdated), on=LINE, include_nulls=True)
        fixed = []
        for name in (*plan.header, EXTRA_CELLS):
            target = plan.cell_of(name) if name in plan.header else OVERFLOW
            before = exported[target]
            if column := name if name in self.header else find_column(name, self.header):
                after = edited[cell(self.header.index(column))].zip_with(is_listed, before)
            else:  # deleting the column of surplus cells is an edit; any other keeps its values
                after = before.set(is_listed, None) if target == OVERFLOW else before
            after = self._without_noise(name, before, after, plan)
            fixed.append(after.zip_with(after.ne_missing(before), text[target]).alias(target))
        return text.with_columns(fixed)

    def _without_noise(self, name: str, old: pl.Series, new: pl.Series, plan: Plan) -> pl.Series:
        """The new cells, but the old ones where only the spreadsheet has changed them."""
        changed = new.ne_missing(old) & new.is_not_null()
        if not changed.any():
            return new
        before, after = old.filter(changed), new.filter(changed)
        if _holds_dates(name, plan):
            meant = self._dates(name, before, after, plan)
        elif name in plan.decimal_marks:
            meant = self._numbers(name, before, after, plan)
        elif self.literal:
            meant = after
        else:
            pairs = zip(before, after, strict=True)
            meant = pl.Series([was if was and _is_mangled(was, now) else now for was, now in pairs])
        return new.clone().scatter(changed.arg_true(), meant)

    def _dates(self, name: str, before: pl.Series, after: pl.Series, plan: Plan) -> pl.Series:
        own = plan.date_spellings.get(name, "iso")
        was = _days(before, own, plan.contract.date_format)
        # 03/04/2026 comes back as 3/4/2026, whichever of the two the spreadsheet took for the day.
        only_padding = (_unpadded(before) == _unpadded(after)).fill_null(False)
        order = self._order_of_edits(name, own, was, after, only_padding)
        days = _days(after, order)
        # Excel of another country turns 03/04 into a date cell with day and month swapped.
        is_swapped = days.dt.to_string("%Y-%d-%m") == was.dt.to_string("%Y-%m-%d")
        is_swapped &= after.str.ends_with(" 00:00:00") & (own in _ORDERS)
        typed = _as_iso(after, days)
        is_same = (days == was) & (
            (name == plan.columns.get("order_date")) | (_clock(before) == _clock(after))
        )
        return before.zip_with(only_padding | (is_same | is_swapped).fill_null(False), typed)

    def _order_of_edits(
        self,
        name: str,
        own: DateSpelling,
        was: pl.Series,
        after: pl.Series,
        only_padding: pl.Series,
    ) -> DateSpelling:
        """A typed date is in its file's order, unless the spreadsheet has respelled the others."""
        if self.contract.date_order:
            return self.contract.date_order
        kept = {order: int((_days(after, order) == was).sum()) for order in _ORDERS}
        proved = [order for order in _ORDERS if kept[order] == max(kept.values()) > 0]
        if len(proved) == 1:
            return proved[0]
        if own in _ORDERS:
            return own
        return dates.decide(name, dates.profile(name, after.filter(~only_padding)), None, None)

    def _numbers(self, name: str, before: pl.Series, after: pl.Series, plan: Plan) -> pl.Series:
        kind = self.numbers
        # The cells of an exported workbook are text, so 1.200 in one may be typed as the file does.
        if (
            kind == "binary"
            and plan.decimal_marks[name] == ","
            and after.str.contains(_GROUPED).any()
        ):
            kind = "text"
        mark = self.contract.decimal or numbers.decide(
            name, [], numbers.profile(name, after, kind), None
        )
        typed = _as_plain_number(after, mark, kind)
        is_same = (typed == canonical(before, name, plan)).fill_null(False)
        return before.zip_with(is_same, typed)


def canonical(values: pl.Series, column: str, plan: Plan) -> pl.Series:
    """Cells of the file's own spelling, with dates as `2026-03-14` and numbers as `1200.5`.

    A fix is kept so, as it must mean the same in another export and under other settings.
    """
    if _holds_dates(column, plan):
        spelling = plan.date_spellings.get(column, "iso")
        return _as_iso(values, _days(values, spelling, plan.contract.date_format))
    if mark := plan.decimal_marks.get(column):
        return _as_plain_number(values, mark, plan.numbers)
    return values


def _holds_dates(column: str, plan: Plan) -> bool:
    return column in map(plan.columns.get, DATE_FIELDS)


def _days(values: pl.Series, spelling: DateSpelling, date_format: str | None = None) -> pl.Series:
    return dates.parse_days(values, spelling, Contract(date_format=date_format))["value"]


def _clock(values: pl.Series) -> pl.Series:
    """The time of day. A spreadsheet adds midnight to a date by itself."""
    return dates.time_of_day(values).replace(" 00:00:00", "")


def _as_iso(values: pl.Series, days: pl.Series) -> pl.Series:
    return (days.cast(pl.String) + _clock(values)).fill_null(values)


def _unpadded(values: pl.Series) -> pl.Series:
    return values.str.replace_all(r"\b0+(\d)", "$1")


def _as_plain_number(values: pl.Series, mark: DecimalMark, kind: Numbers) -> pl.Series:
    """It keeps its currency or percent sign, so that one in the wrong column is still a fault."""
    parsed = numbers.parse(values, mark, kind, percent=None)
    digits = parsed["value"].cast(pl.String).str.replace(r"\.?0+$", "")
    unit = parsed["currency"].fill_null(values.str.extract("(%)$")).fill_null("")
    return (digits + unit).fill_null(values)


def _is_mangled(old: str, new: str) -> bool:
    """Whether a spreadsheet makes the one of the other by itself: 0042 to 42, a long id to 5.12E+12, 3-4 to 04-Mar."""
    if new in ("TRUE", "FALSE"):
        return old.upper() == new
    if re.fullmatch(r"(?i)(\d\d?|[a-z]{3,4})[-/.](\d\d?|[a-z]{3})", old):
        return bool(
            re.fullmatch(r"(?i)\d\d?[-. ]+[a-z]{3}|[a-z]{3}[- ]\d\d|\d{4}-\d\d-\d\d 00:00:00", new)
        )
    with suppress(InvalidOperation):
        was, now = Decimal(old), Decimal(new.replace(",", "."))
        if (
            was.is_finite()
            and now.is_finite()
            and "E+" not in old.upper()
            and abs(was.adjusted()) < 400
        ):
            exponent = int(now.as_tuple().exponent) if "E" in new.upper() else was.adjusted() - 14
            return was == now or abs(was - now) < Decimal(10) ** exponent
    return False


def read_edited(path: Path, contract: Contract, workdir: Path, *, literal: bool) -> EditedRejects:
    finder = layer(
        {
            "encoding": contract.encoding,
            "sheet": contract.sheet,
            "columns": {"line_id": REJECT_ID, "status": ERROR_REASON},
        }
    )
    for sheet in open_sheets(path, finder, workdir):
        if not (id_column := find_column(REJECT_ID, sheet.header)):
            continue
        empty = pl.DataFrame(
            schema={
                **{cell(i): pl.String for i in range(len(sheet.header))},
                OVERFLOW: pl.String,
                LINE: pl.Int64,
            }
        )
        rows = pl.concat([empty, *(part.read() for part in sheet.parts)], how="diagonal")
        label = pl.col(cell(sheet.header.index(id_column))).str.splitn("~", 2).struct
        rows = rows.with_columns(reject_id=label[0], fingerprint=label[1])
        filled = pl.any_horizontal(
            pl.col(cell(index)).is_not_null() for index in range(len(sheet.header))
        )
        rows = rows.filter(filled)
        astray = pl.col(OVERFLOW).is_not_null() | ~pl.col("reject_id").str.contains(
            r"^R\d+-\d+$"
        ).fill_null(False)
        if (bad := rows.filter(astray | pl.col("reject_id").is_duplicated())).height:
            raise RefusedError(
                f"line {bad[LINE][-1]} has no {REJECT_ID} of its own in that column. Keep one row for each reject."
            )
        if sheet.numbers == "text":
            rows = rows.with_columns(
                unguard(rows[cell(index)]) for index in range(len(sheet.header))
            )
        return EditedRejects(
            rows,
            unguard(pl.Series(sheet.header)).to_list(),
            sheet.numbers,
            contract,
            literal or sheet.numbers == "exact",
        )
    raise RefusedError(
        f"it has no {REJECT_ID} column. Replay a file made by `rejects --export`, or `load` this one."
    )
