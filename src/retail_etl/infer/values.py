"""What some rows show of each column: how full it is, and whether it holds dates, money or counts."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.model import Contract
from retail_etl.contract.owners import owner_of
from retail_etl.infer import dates, numbers
from retail_etl.infer.plan import NOT_AVAILABLE, DateSpelling
from retail_etl.model.columns import OVERFLOW
from retail_etl.readers.sheet import Numbers, Sheet, cell, cells

_MOST = 0.6  # of a column's filled cells: dirty exports have many that are unreadable
_LOOKED_AT = 60
# Two numbers with a word or a third number, or else a year and a month.
_DATE_SHAPE = r"\d\D+\d+\D+\d|\pL.*\d\D+\d|\d.*\pL.*\d|^\D{3,}\W\d{4}$|^\d{4}[-/]\d\d$"
_SAMPLE_ROWS = 20_000
_LARGEST_USUAL_COUNT = 10_000


@dataclass(eq=False)
class Values:
    """One column of a sample. Each property is worked out when it is first asked for."""

    name: str
    raw: pl.Series
    kind: Numbers

    @cached_property
    def cells(self) -> pl.Series:
        return self.raw.set(self.raw.is_in(NOT_AVAILABLE).fill_null(False), None)

    @property
    def classes(self) -> frozenset[str]:
        return classes_in(owner_of(self.name)[1])

    def is_named(self, *classes: str) -> bool:
        return not self.classes.isdisjoint(classes)

    @cached_property
    def filled(self) -> float:
        return self.cells.count() / max(1, self.cells.len())

    @cached_property
    def distinct(self) -> int:
        return self.cells.drop_nulls().n_unique()

    @property
    def is_unique(self) -> bool:
        return self.distinct == self.cells.count()

    @cached_property
    def _some(self) -> pl.Series:
        filled = self.cells.drop_nulls()
        return filled.gather_every(filled.len() // _LOOKED_AT + 1)

    def _mostly(self, holds: pl.Series) -> bool:
        return holds.sum() > _MOST * self._some.len()

    @cached_property
    def _spelled(self) -> pl.DataFrame:
        return numbers.spelled_as_numbers(self._some)

    @cached_property
    def is_numeric(self) -> bool:
        has_digits = self._spelled["digits"].is_not_null()
        return self._mostly(has_digits | self._spelled["blank"]) and not self.is_date

    @property
    def has_signs(self) -> bool:
        return self._spelled["sign"].count() > 0

    @property
    def has_digits(self) -> bool:
        return self._some.str.contains(r"\d").any()

    def _is_spelled_as_dates(self, shape: str, *kinds: str) -> bool:
        """The `shape` spares most columns the work of reading them as dates."""
        fitting = self._some.filter(self._some.str.contains(shape))
        if not self._mostly(fitting.is_not_null()):
            return False
        return self._mostly(dates.spelled_as_dates(fitting).is_in(kinds).fill_null(False))

    @cached_property
    def is_date(self) -> bool:
        return self._is_spelled_as_dates(_DATE_SHAPE, "surely")

    @cached_property
    def may_be_date(self) -> bool:
        """Numbers such as 20260314 are dates only if the name says so."""
        return self._is_spelled_as_dates(r"\d", "surely", "perhaps")

    def precedes(self, other: "Values") -> bool:
        """Whether its dates are never after the other's, in the spelling that reads the most."""
        days = pl.DataFrame({"own": self._days, "other": other._days}).drop_nulls()
        return (days["own"] <= days["other"]).sum() >= 0.98 * days.height

    @property
    def is_sorted(self) -> bool:
        """Whether its dates run one way, in some spelling."""
        days = (one.drop_nulls() for one in self.likely_days)
        return any(one.is_sorted() or one.is_sorted(descending=True) for one in days)

    @cached_property
    def _readings(self) -> list[pl.Series]:
        spellings: tuple[DateSpelling, ...] = ("iso", "dmy", "mdy")
        return [dates.parse_days(self.cells, one, Contract())["value"] for one in spellings]

    @property
    def likely_days(self) -> list[pl.Series]:
        """Its dates, in each of the spellings that read the most."""
        return [one for one in self._readings if one.count() == self._days.count()]

    @property
    def _days(self) -> pl.Series:
        return max(self._readings, key=pl.Series.count)

    @property
    def is_text(self) -> bool:
        if self._mostly(~self._some.str.contains(r"\d") & self._some.str.contains(r"\pL")):
            return True
        return self._mostly(self._some.str.contains(r"\pL")) and not (
            self.is_numeric or self.is_date
        )

    @cached_property
    def numbers(self) -> pl.Series:
        """As floats, under the decimal mark that reads the most."""
        read = (numbers.parse(self.cells, mark, self.kind, percent=None) for mark in (".", ","))
        return max((one["value"] for one in read), key=pl.Series.count).cast(pl.Float64)

    @cached_property
    def typical(self) -> float:
        return float(self.numbers.abs().median() or 0)  # type: ignore[arg-type]

    @cached_property
    def is_whole(self) -> bool:
        return (self.numbers == self.numbers.floor()).all()

    @property
    def is_count(self) -> bool:
        """It could say how many were sold."""
        is_bare = self.is_numeric and not self.has_signs
        return is_bare and self.is_whole and 0 < self.typical <= _LARGEST_USUAL_COUNT

    @property
    def is_row_number(self) -> bool:
        return self.cells.len() > 3 and self.is_numeric and (self.numbers.diff() == 1).all()


class Sample(dict[str, Values]):
    """Some rows of a sheet, by column. `is_whole` says that they stand for all of it."""

    def __init__(self, sheet: Sheet, text: pl.DataFrame, *, is_whole: bool) -> None:
        own = cells(len(sheet.header))
        filled = pl.sum_horizontal(pl.lit(0), *(pl.col(one).is_not_null() for one in own[:100]))
        text = text.filter(filled > 1, pl.col(OVERFLOW).is_null())
        super().__init__(
            (name, Values(name, text[cell(index)], sheet.numbers))
            for index, name in enumerate(sheet.header)
        )
        self.rows, self.is_whole = text.height, is_whole

    @classmethod
    def of_first_rows(cls, sheet: Sheet) -> "Sample":
        return cls(sheet, sheet.first_rows, is_whole=sheet.is_small)

    @classmethod
    def of_all(cls, sheet: Sheet) -> "Sample":
        """Rows from all over the sheet. They are chosen by content, so their order does not matter."""
        chosen, own = sheet.first_rows.clear(), cells(len(sheet.header))
        for part in sheet.parts:
            rows = pl.concat([chosen, part.read()])
            ranks = rows.select(own).hash_rows().rank("ordinal")
            chosen = rows.filter(ranks <= _SAMPLE_ROWS)
        return cls(sheet, chosen, is_whole=True)
