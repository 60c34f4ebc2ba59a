"""Which of a load's next files look like the one that was just loaded, before their rows are read."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from retail_etl.assemble.extract import Extract
from retail_etl.assemble.tables import Table
from retail_etl.commands.arrival import Arrival
from retail_etl.contract import currencies
from retail_etl.contract.given import layer
from retail_etl.contract.header_words import classes_in
from retail_etl.execution.pools import PooledPart
from retail_etl.execution.run import Run
from retail_etl.model.errors import RefusedError
from retail_etl.model.limits import MIB
from retail_etl.model.shape import Shape
from retail_etl.readers import sheet as sheets
from retail_etl.readers.delimited import DelimitedPart
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.sheet import FramePart, Part, Sheet
from retail_etl.sources.inputs import Input

GivenTo = Callable[[Input, str | None], dict[str, Any]]

_HEAVIEST = 0.5  # of a part; a larger file gains little from a pool
_LARGEST_HELD = MIB  # a file that is no CSV is read before its weight is known

c = pl.col


@dataclass(frozen=True)
class Follower:
    """A small file of one sheet. `weight` is the share of a part that it takes."""

    arrival: Arrival
    sheet: Sheet
    rows: Part
    weight: float
    looks: Hashable


@dataclass
class Followers:
    """Opens the inputs ahead of the load, each once."""

    run: Run
    inputs: list[Input]
    given_to: GivenTo
    arrive: Callable[[Input], Arrival]
    opened: dict[int, Follower | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._by_size: dict[int, list[int]] = defaultdict(list)
        for index, file in enumerate(self.inputs):
            self._by_size[file.size].append(index)
        stored = self.run.ledger.files
        self._stored_sizes, self._stored_sums = set(stored["bytes"]), set(stored["sha256"])
        self._shortest: dict[str, int] = dict(stored.group_by("name").agg(c("bytes").min()).rows())
        self._first_with: dict[str, int] = {}

    def at(self, index: int) -> Follower | None:
        if index not in self.opened:
            self.opened[index] = None
            with suppress(RefusedError):  # loaded by itself, it says why
                self.opened[index] = self._open(index) if self._is_new(index) else None
        return self.opened[index]

    def looks(self, file: Input, sheet: Sheet) -> Hashable:
        """All that is known of a sheet without its rows, and that bears on how they are read."""
        table = Table.of(sheet, file.name)
        by_title = (
            table.is_titled_returns,
            table.is_titled("other_books"),
            table.is_titled("of_goods"),
        )
        units = frozenset(unit for title in sheet.titles for unit in currencies.named_in(title))
        own = (tuple(sheet.header), sheet.numbers, sheet.enveloped, bool(sheet.merged), sheet.fault)
        return (
            *own,
            units,
            classes_in(table.title),
            by_title,
            repr(self.given_to(file, sheet.name)),
        )

    def _is_new(self, index: int) -> bool:
        """Whether neither its bytes nor their start can have come before."""
        file = self.inputs[index]
        if file.size in self._stored_sizes and file.sha256 in self._stored_sums:
            return False
        if len(self._by_size[file.size]) > 1:
            if file.sha256 not in self._first_with:
                alike = reversed(self._by_size[file.size])
                self._first_with |= {self.inputs[other].sha256: other for other in alike}
            if self._first_with[file.sha256] != index:
                return False
        return file.size <= self._shortest.get(file.name, math.inf)

    def _open(self, index: int) -> Follower | None:
        file = self.inputs[index]
        if file.size > _HEAVIEST * sheets.PART_BYTES:
            return None
        arrival, contract = self.arrive(file), layer(self.given_to(file, None))
        arrival.sheets = open_sheets(file.path, contract, self.run.job.workdir)
        arrival.drop_forgotten_names()
        if len(arrival.sheets) != 1 or len(arrival.sheets[0].parts) != 1:
            return None
        sheet = arrival.sheets[0]
        arrival.extract, rows = Extract([sheet]), sheet.parts[0]
        if isinstance(rows, DelimitedPart):
            lines, size = rows.span.lines, rows.span.end - rows.span.start
        elif file.size <= _LARGEST_HELD:
            rows = FramePart(rows.read())
            lines, size = rows.text.height, 2 * int(rows.text.estimated_size())
        else:
            return None
        weight = max(size / sheets.PART_BYTES, lines / sheets.rows_per_part(len(sheet.header)))
        if weight > _HEAVIEST:
            return None
        return Follower(arrival, sheet, rows, weight, self.looks(file, sheet))


def sheet_to_follow(arrival: Arrival) -> Sheet | None:
    """The input's sheet, if it has just one, which was loaded as it stands."""
    if len(arrival.sheets) != 1 or len(arrival.taken) != 1 or arrival.reports[0].status != "loaded":
        return None
    (sheet,) = arrival.taken.values()
    plan = arrival.plans.get(sheet.name)
    if not plan or plan.role or plan.shape.model_dump() != Shape().model_dump():
        return None
    # These go by each file as a whole.
    is_whole = plan.contract.corrections == "period" or plan.contract.impute_price != "never"
    return None if is_whole else sheet


def in_parts(followers: list[Follower]) -> list[PooledPart]:
    """Of about equal weight."""
    total = sum(one.weight for one in followers)
    share, so_far = total / math.ceil(total), 0.0
    groups: dict[int, list[int]] = defaultdict(list)
    for place, follower in enumerate(followers):
        groups[int((so_far + follower.weight / 2) / share)].append(place)
        so_far += follower.weight
    return [
        PooledPart([followers[place].rows for place in places], places[0])
        for places in groups.values()
    ]
