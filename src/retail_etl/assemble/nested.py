"""Lines that are nested inside their order become a row each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import header_score
from retail_etl.contract.model import Contract
from retail_etl.contract.owners import owned
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.shape import POSITION
from retail_etl.readers import json_values
from retail_etl.readers.json_values import Columns
from retail_etl.readers.sheet import Sheet, cell
from retail_etl.readers.spool import header_of, named

_LIST_OF_OBJECTS = r'^\[\s*\{\s*"'
_SUMMED = ("discount", "tax", "shipping", "refund")
_MONEY_KEYS = ("amount", "total", "price", "value", "subtotal", "amount.amount")
_SUM = pl.Decimal(38, 10)

c = pl.col


@dataclass
class Records:
    """Some JSON objects as columns, and for each the index of the order that it belongs to."""

    columns: Columns
    orders: pl.Series
    _lists: dict[str, tuple["Records", pl.Series]] = field(default_factory=dict)

    @classmethod
    def of_orders(cls, rows: pl.DataFrame) -> "Records":
        own = {name: rows[named(name)] for name in header_of(rows)}
        return cls(own, pl.int_range(rows.height, dtype=pl.UInt32, eager=True))

    def blank(self) -> pl.Series:
        return pl.repeat(None, self.orders.len(), dtype=pl.String, eager=True)

    def get(self, key: str) -> pl.Series:
        return self.columns[key] if key in self.columns else self.blank()

    def within(self, key: str) -> tuple["Records", pl.Series]:
        """The objects in each record's list, and for each the index of its record.

        GraphQL's `edges[].node` and `nodes[]` count as the list itself.
        """
        if key not in self._lists:
            lists = pl.select(pl.coalesce(self.get(key + end) for end in (".edges", ".nodes", "")))
            objects, owners = json_values.elements(lists.to_series())
            found = json_values.columns(objects).items()
            columns = {name.removeprefix("node."): cells for name, cells in found}
            self._lists[key] = Records(columns, self.orders.gather(owners)), owners
        return self._lists[key]

    def summed(self, owners: pl.Series, values: pl.Series) -> pl.Series:
        """For each record, the sum of the values that it owns. One that is no number stands for it."""
        number = c("value").cast(_SUM, strict=False)
        sums = (
            pl.DataFrame({"owner": owners, "value": values})
            .drop_nulls()
            .group_by("owner")
            .agg(total=number.sum(), odd=c("value").filter(number.is_null()).first())
        )
        plain = c("total").cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
        return self.blank().scatter(
            sums["owner"], sums.select(pl.coalesce("odd", plain)).to_series()
        )


def _lists(sheet: Sheet) -> Iterator[tuple[str, pl.Series]]:
    for index, name in enumerate(sheet.header):
        cells = sheet.first_rows[cell(index)].drop_nulls().head(50)
        lists = cells.filter(cells.str.contains(_LIST_OF_OBJECTS) & cells.str.ends_with("]"))
        if lists.len():
            yield name, lists


def column_of_lines(sheet: Sheet) -> str | None:
    """The column whose lists hold products with a quantity or a value."""
    scores: dict[str, tuple[bool, int]] = {}
    for name, lists in _lists(sheet):
        if not classes_in(name).isdisjoint({*_SUMMED, "payment", "cost"}):
            continue
        keys = list(json_values.columns(json_values.elements(lists)[0]))
        classes = frozenset().union(*map(classes_in, keys))
        is_named = not classes_in(name).isdisjoint({"lines", "product"})
        has_value = not classes.isdisjoint({"price", "amount", "total", "cost"})
        if (is_named and (has_value or "quantity" in classes)) or (
            has_value and "quantity" in classes
        ):
            scores[name] = is_named, header_score(keys, Contract())
    return max(scores, key=scores.__getitem__, default=None)


def unnest(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """A row for each line, with its order's cells as `order:…`. An order without lines keeps a row."""
    orders = Records.of_orders(rows)
    lines, _ = orders.within(column)
    orders.columns.pop(column)
    of_orders = {named(owned("order", name)): cells for name, cells in _flat(orders).items()}
    of_lines = {
        named(name): cells.str.strip_chars().replace("", None)
        for name, cells in _flat(lines).items()
    }
    own = pl.DataFrame({"_order": lines.orders, "_what": "item"} | of_lines)
    return with_their_orders(own, rows.select(LINE, WIDTH, OVERFLOW).with_columns(**of_orders))


def _flat(records: Records) -> Columns:
    """The records' cells, with the sum of each list of discounts, taxes, shipping or refunds."""
    found = dict(records.columns)
    for key, cells in records.columns.items():
        what = next((one for one in _SUMMED if one in classes_in(key.rpartition(".")[2])), None)
        if not what or not cells.str.starts_with("[").any():
            continue
        inner, owners = records.within(key)
        money = pl.select(pl.coalesce(map(inner.get, _MONEY_KEYS))).to_series()
        del found[key]
        # A sum that the record states itself is as good, and would be counted twice.
        if not any(classes_in(other) - {"total", "amount"} == {what} for other in found):
            found[f"{what} amount"] = records.summed(owners, money)
        if what == "refund" and (
            day := next((one for one in inner.columns if _is_a_day(one)), None)
        ):
            found["refunded at"] = records.blank().scatter(owners, inner.columns[day])
    return found


def _is_a_day(key: str) -> bool:
    return "date" in classes_in(key) or key.endswith(("_at", "At"))


def with_their_orders(lines: pl.DataFrame, orders: pl.DataFrame) -> pl.DataFrame:
    """Join by the index in `_order`, and say where each line stood. `_what` is its word for that."""
    number = pl.int_range(1, pl.len() + 1)
    first = pl.when(pl.struct("_order", "_what").is_first_distinct()).then(number).forward_fill()
    lines = lines.with_columns(_what=pl.format("{} {}", "_what", number - first + 1))
    rows = orders.with_row_index("_order").join(
        lines, on="_order", how="left", maintain_order="left_right", suffix="_own"
    )
    position = pl.concat_str(
        pl.format("order {}", LINE), "_what", separator=", ", ignore_nulls=True
    )
    return rows.with_columns(position.alias(named(POSITION))).drop("_order", "_what")
