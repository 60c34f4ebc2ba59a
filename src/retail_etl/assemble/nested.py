"""Lines that are nested inside their order become a row each."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from retail_etl.assemble.joins import is_turned_down
from retail_etl.assemble.refunded_goods import itemised
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import header_score
from retail_etl.contract.model import Contract
from retail_etl.contract.owners import owned
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.model.shape import EXTRAS, POSITION, PRICE_WITH_EXTRAS, REFUNDED_SUM, ROW_TYPE
from retail_etl.readers import json_values
from retail_etl.readers.json_values import Columns
from retail_etl.readers.sheet import Sheet, cell
from retail_etl.readers.spool import header_of, named

_LIST_OF_OBJECTS = r'^\[\s*\{\s*"'
_SUMMED = ("discount", "tax", "shipping", "refund")
_MONEY_KEYS = ("amount", "total", "price", "value", "subtotal", "amount.amount")
_OF_A_VALUE = ("price", "amount", "total", "cost")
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
        keys = _keys(lists)
        classes = frozenset().union(*map(classes_in, keys))
        is_named = not classes_in(name).isdisjoint({"lines", "product"})
        has_value = not classes.isdisjoint(_OF_A_VALUE)
        if (is_named and (has_value or "quantity" in classes)) or (
            has_value and "quantity" in classes
        ):
            scores[name] = is_named, header_score(keys, Contract())
    return max(scores, key=scores.__getitem__, default=None)


def columns_of_extras(sheet: Sheet, lines: str) -> list[str]:
    """Lists such as `services`, whose objects have a value under the same key as the lines'."""
    keys = {name: set(_keys(lists)) for name, lists in _lists(sheet)}
    values = {one for one in keys.pop(lines) if not classes_in(one).isdisjoint(_OF_A_VALUE)}
    extras = vocabulary("columns")["extras"]
    return [name for name, own in keys.items() if extras.is_all_of(name) and own & values]


def _keys(lists: pl.Series) -> list[str]:
    return list(json_values.columns(json_values.elements(lists)[0]))


def column_of_refunds(sheet: Sheet) -> str | None:
    """Even if the first orders have none: their lists are empty."""
    for index, name in enumerate(sheet.header):
        if (
            "refund" in classes_in(name)
            and sheet.first_rows[cell(index)].str.starts_with("[").any()
        ):
            return name
    return None


def unnest(rows: pl.DataFrame, columns: list[str], refunds: str | None) -> pl.DataFrame:
    """A row for each line, with its order's cells as `order:…`. An order without lines keeps a row."""
    orders = Records.of_orders(rows)
    blocks = [_lines(orders, one, one if one != columns[0] else "item") for one in columns]
    if refunds:
        # What came back is told only under the lines' own keys.
        paid_back = _refunds(orders, refunds, columns[0])
        others = [one for one in header_of(paid_back) if one not in (REFUNDED_SUM, ROW_TYPE)]
        blocks.append(paid_back.drop(set(map(named, others)) - set(blocks[0].columns)))
    for column in (*columns, refunds):
        orders.columns.pop(column or "", None)
    own = _flat(orders)
    of_orders = {named(owned("order", name)): cells for name, cells in own.items()}
    lines = with_their_orders(
        pl.concat(blocks, how="diagonal"),
        rows.select(LINE, WIDTH, OVERFLOW).with_columns(**of_orders),
    )
    return _on_their_own_days(lines, list(own)) if refunds else lines


def _refunds(orders: Records, column: str, of_lines: str) -> pl.DataFrame:
    refunds, _ = orders.within(column)
    days = (refunds.get(one) for one in refunds.columns if _is_a_day(one))
    sums = (one for one in refunds.columns if classes_in(one) - {"amount", "total"} == {"refund"})
    sums = (one for one in sums if classes_in(one) != {"refund"})
    rows = pl.DataFrame({"_order": refunds.orders}).with_columns(
        pl.coalesce(map(refunds.get, (*_MONEY_KEYS, *sums))).alias(named(REFUNDED_SUM)),
        pl.lit("Refund").alias(named(ROW_TYPE)),
        *(refunds.get(one).alias(named(one)) for one in refunds.columns if _names_goods(one)),
        _day=pl.coalesce(*days, refunds.blank()),
        _what=pl.lit("refund"),
        _failed=is_turned_down(refunds.get("status")),
    )
    rows = itemised(rows, refunds, orders.within(of_lines)[0])
    return rows.filter(~c("_failed")).drop("_failed")


def _names_goods(key: str) -> bool:
    return key.lower() == "sku" or classes_in(key) - {"id", "name"} in ({"product"}, {"quantity"})


def _on_their_own_days(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """A refund's row has its own day for its order's, and none of its order's money."""
    is_a_sale, changes = c(named(ROW_TYPE)).ne_missing("Refund"), []
    for key in keys:
        name, classes = named(owned("order", key)), classes_in(key)
        if _is_a_day(key) and classes.isdisjoint({"other_day", "refund"}):
            changes.append(pl.coalesce("_day", name).alias(name))
        elif not classes.isdisjoint({*_SUMMED, *_OF_A_VALUE}) and "currency" not in classes:
            changes.append(pl.when(is_a_sale).then(name))
    return rows.with_columns(changes).drop("_day")


def _lines(orders: Records, column: str, called: str) -> pl.DataFrame:
    lines, _ = orders.within(column)
    cells = {
        named(name): cells.str.strip_chars().replace("", None)
        for name, cells in (_flat(lines) | _extras(lines)).items()
    }
    return pl.DataFrame({"_order": lines.orders} | cells).with_columns(_what=pl.lit(called))


def _extras(lines: Records) -> Columns:
    """The prices in each line's lists of modifiers. Whether its own has them is settled later."""
    words = vocabulary("columns")["extras"]
    lists = (
        key
        for key, cells in lines.columns.items()
        if words.is_all_of(key) and cells.str.starts_with("[").any()
    )
    inner = [lines.within(key) for key in lists]
    price = next((one for one in lines.columns if classes_in(one) - {"unit"} == {"price"}), None)
    if not (inner and price):
        return {}
    money = [pl.select(pl.coalesce(map(one.get, _MONEY_KEYS))).to_series() for one, _ in inner]
    owners = [owners for _, owners in inner]
    each = pl.int_range(lines.orders.len(), dtype=pl.UInt32, eager=True)
    return {
        EXTRAS: lines.summed(pl.concat(owners), pl.concat(money)),
        PRICE_WITH_EXTRAS: lines.summed(
            pl.concat([*owners, each]), pl.concat([*money, lines.get(price)])
        ),
    }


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
