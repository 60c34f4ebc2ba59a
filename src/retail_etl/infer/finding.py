"""Finding columns by their values, where their names say too little or the wrong thing.

Each step looks at the mapping so far and adds what it is sure of. What stays open becomes a question.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from retail_etl.contract.headers import find_column
from retail_etl.contract.mapping import Found, Mapping, propose
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import is_looked_up
from retail_etl.infer.values import Sample, Values
from retail_etl.readers.sheet import FORMAT_COLUMN


@dataclass
class Finding:
    """A sample, and what has been found in it so far.

    Attributes:
        wants_more: The first rows leave something open that others may show.
    """

    sample: Sample
    contract: Contract
    found: Found
    wants_more: bool = False

    @cached_property
    def mapping(self) -> Mapping:
        return propose(list(self.sample), self.contract, self.found)

    def _change(self, **parts: object) -> None:
        self.found = self.found.model_copy(update=parts)
        vars(self).pop("mapping", None)

    def take(self, field: Field, column: Values) -> None:
        ignored = [name for name in self.found.ignored if name != column.name]
        self._change(columns=self.found.columns | {field: column.name}, ignored=ignored)

    def take_as_total(self, column: Values) -> None:
        if column.name not in self.mapping.totals:
            self._let_go(column, totals=[*self.found.totals, column.name])

    def ignore(self, column: Values) -> None:
        totals = [name for name in self.found.totals if name != column.name]
        self._let_go(column, ignored=[*self.found.ignored, column.name], totals=totals)

    def note_lines(self) -> None:
        self._change(has_lines=True)

    def mark_subtotals(self, column: Values) -> None:
        self._change(subtotal_mark=column.name)

    def _let_go(self, column: Values, **parts: object) -> None:
        kept = {field: name for field, name in self.found.columns.items() if name != column.name}
        self._change(columns=kept, **parts)

    def of(self, field: Field) -> Values | None:
        name = self.mapping.columns.get(field)
        return self.sample[name] if name else None

    @property
    def totals(self) -> list[Values]:
        return [self.sample[name] for name in self.mapping.totals]

    @property
    def product(self) -> Values | None:
        return self.of("sku") or self.of("product_id") or self.of("product_name")

    def is_open(self, *fields: Field) -> bool:
        """Whether the user has said nothing of these fields."""
        return self.contract.columns.keys().isdisjoint(fields)

    def lacks(self, field: Field) -> bool:
        return self.is_open(field) and field not in self.mapping.columns

    def free(self, *, looked_up: bool = False) -> list[Values]:
        """The columns that nothing has claimed, and that are not blank."""
        header = list(self.sample)
        named = (*self.contract.unused, *self.contract.key)
        taken = {
            *self.mapping.taken,
            *self.found.ignored,
            *(find_column(one, header) for one in named),
        }
        return [
            one
            for name, one in self.sample.items()
            if name not in taken and not name.startswith(FORMAT_COLUMN) and one.raw.count()
            if looked_up or not is_looked_up(name)
        ]

    def fullness(self, column: Values) -> float:
        """The share of orders that have a value, since an order's cells may stand on one line only."""
        number = self.of("order_id")
        if column.filled > 0.99 or not number or number is column or number.filled < 0.9:
            return column.filled
        rows = pl.DataFrame({"order": number.cells, "has": column.cells.is_not_null()})
        return float(rows.group_by("order").agg(pl.col("has").any())["has"].mean() or 0)  # type: ignore[arg-type]


def follows(given: Values, other: Values) -> bool | None:
    """Whether rows that agree in the one column agree in the other. None if no two agree."""
    rows = pl.DataFrame({"given": given.cells, "other": other.cells}).drop_nulls()
    repeats = rows.height - rows["given"].n_unique()
    commonest = rows.group_by("given", "other").len().group_by("given").agg(pl.col("len").max())
    exceptions = rows.height - int(commonest["len"].sum())
    return exceptions <= 0.1 * repeats if repeats else None
