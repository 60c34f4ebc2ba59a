"""Small files of one header, merged as the parts of one pass, and what marks one as unlike the others.

Each result is a set of places in the pool. `commands/pooling.py` decides what follows from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from retail_etl.assemble.hand_kept import DITTO
from retail_etl.execution.stored import StoredOrders
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.model import pooled_lines
from retail_etl.model.columns import Checked
from retail_etl.readers.delimited import DelimitedPart, read_together
from retail_etl.readers.sheet import HEAD_ROWS, FramePart, Part, cells

_FEW_BLANKS = 0.01  # of a column's cells

c = pl.col


@dataclass(frozen=True)
class PooledPart:
    """Some whole files. `first` is the first one's place in the pool."""

    files: Sequence[Part]
    first: int

    @property
    def first_line(self) -> int:
        return self.files[0].first_line

    def read(self) -> pl.DataFrame:
        delimited = [file for file in self.files if isinstance(file, DelimitedPart)]
        if len(delimited) == len(self.files) > 1 and (rows := read_together(delimited)) is not None:
            ends = pl.Series([file.span.lines for file in delimited]).cum_sum()
            places = ends.search_sorted(pl.int_range(rows.height, eager=True), "right")
            return rows.with_columns(pooled_lines.at_place(places.cast(pl.Int64) + self.first))
        texts = (
            file.read().with_columns(pooled_lines.at_place(place))
            for place, file in enumerate(self.files, self.first)
        )
        return pl.concat(texts, rechunk=True)

    def head(self) -> Part:
        texts: list[pl.DataFrame] = []
        for place, file in enumerate(self.files, self.first):
            texts.append(PooledPart([file.head()], place).read())
            if sum(map(len, texts)) >= HEAD_ROWS or len(texts) == 50:
                break
        return FramePart(pl.concat(texts))


def with_other_habits(usual: pl.DataFrame, plan: Plan, text: pl.DataFrame) -> set[int]:
    """The files with what `usual` rows lack: ditto marks, blanks, or cells in an ignored column."""
    if plan.contract.recognise:  # a platform has no habits
        return set()
    signs = [c(name).is_in(DITTO).any() for name in cells(len(plan.header))]
    for name in cells(len(plan.header)):
        blanks, share = c(name).null_count(), usual[name].null_count() / usual.height
        signs.append((blanks >= 2) & (blanks > pl.len() * max(_FEW_BLANKS, 2 * share)))
    for name in map(plan.cell_of, plan.found.ignored):
        if not usual[name].count():
            signs.append(c(name).count() > 0)
    if plan.mapped.keys() >= {"order_id", "order_date"}:
        keys = (
            c(plan.cell_of(plan.mapped[field])).is_null() for field in ("order_id", "order_date")
        )
        signs.append(pl.all_horizontal(keys).sum() >= 2)
    files = text.lazy().group_by(pooled_lines.place()).agg(is_other=pl.any_horizontal(signs))
    return set(files.filter("is_other").collect()["place"])


def in_several_files(rows: pl.DataFrame) -> pl.Series:
    """The order ids that several files have."""
    firsts = rows.select("order_id", "file_id", Checked.ORDER)
    firsts = firsts.filter(c(Checked.ORDER).ne_missing(c(Checked.ORDER).shift(1)))
    repeated = firsts.filter(c("order_id").is_duplicated()).unique(["order_id", "file_id"])
    return repeated["order_id"].filter(repeated["order_id"].is_duplicated())


def overlapping(
    rows: pl.DataFrame, before: StoredOrders, shared: pl.Series, plan: Plan
) -> set[int]:
    """The files with an order that an earlier file has too. A return of it is no such order."""
    numbers = pl.concat([shared, before.order_ids()]).drop_nulls()
    if numbers.is_empty():
        return set()
    day = pl.when(c("is_return") | plan.contract.restarts).then("order_date")
    key = [identity.number(c("order_id")), day]
    own = rows.select(*key, "file_id", pooled_lines.place())
    stored = (one.select(*key, "file_id") for one in (before.lines, before.rejects))
    every = pl.concat([own, *stored], how="diagonal").filter(c("order_id").is_in(numbers.implode()))
    later = every.filter(c("file_id") > c("file_id").min().over("order_id", "order_date"))
    return set(later["place"].drop_nulls())


def perhaps_restarting(rows: pl.DataFrame, plan: Plan) -> set[int]:
    """The files that have sales with one number on several days."""
    if not plan.may_restart:
        return set()
    sales = rows.select("order_id", "file_id", "order_date", "is_return", pooled_lines.place())
    is_the_same = (c("order_id") == c("order_id").shift(1)) & (
        c("file_id") == c("file_id").shift(1)
    )
    sales = sales.filter(~c("is_return"), c("order_date").is_not_null())
    return set(sales.filter(is_the_same, c("order_date") != c("order_date").shift(1))["place"])
