"""What one of several tables is for, by its name and its columns."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from retail_etl.contract.files import recognise
from retail_etl.contract.header_words import classes_in
from retail_etl.contract.headers import simplify
from retail_etl.contract.mapping import Found, Mapping, propose
from retail_etl.contract.model import Contract
from retail_etl.contract.owners import Owner
from retail_etl.contract.vocabulary import plain, vocabulary
from retail_etl.infer import month_names
from retail_etl.infer.values import Sample, Values
from retail_etl.readers.sheet import Sheet, cell

_NO_SALES = {"payment", "shipping", "stock", "staff", "refund", "cost", "measure"}
_OWNERS: dict[str, Owner] = {
    "status": "status",
    "category": "category",
    "product": "product",
    "customer": "customer",
    "store": "store",
    "order": "order",
    "sale": "order",
    "revenue": "order",
}
_OF_A_CALENDAR = ({"date", "id"}, {"time", "id"}, {"day", "id"})
_NO_NAME = ("dim", "tbl", "fk", "pk", "entity")
_SUFFIXES = re.compile(r"(?i)\.(csv|tsv|txt|json|jsonl|xlsx?|ods|parquet|gz)\b")


def owner_by_words(text: str) -> Owner | None:
    classes = classes_in(text)
    if "type" in classes and "product" in classes:
        return "category"
    return next((owner for name, owner in _OWNERS.items() if name in classes), None)


def says_only(words: str, name: str) -> bool:
    """Whether a name has a word of this list and nothing else that tells, as `Expenses March 2026`."""
    known, title = vocabulary("columns"), re.sub(r"\d+", " ", _SUFFIXES.sub("", name))
    rest = known["around_a_title"].removed_from(known[words].removed_from(title))
    return known[words].among(title) and all(map(month_names.month_in, rest.split()))


def stem(name: str) -> str:
    """A column's or table's name without the word for its id, and without a plural ending."""
    words = [one for one in plain(_SUFFIXES.sub("", name)).split() if classes_in(one) != {"id"}]
    bare = re.sub(r"(?<=...)id$", "", "".join(one for one in words if one not in _NO_NAME))
    return re.sub(r"(ies|y|e?s|[aeio])$", "", bare) if len(bare) > 3 else bare


@dataclass(eq=False)
class Table:
    """A sheet among others. `label` is the name of its file, member or worksheet."""

    sheet: Sheet
    label: str

    @classmethod
    def of(cls, sheet: Sheet, file_name: str) -> "Table":
        names = (file_name, sheet.name, "orders" if sheet.enveloped else None)
        return cls(sheet, "/".join(filter(None, names)))

    @cached_property
    def title(self) -> str:
        """The last part of its name that says something: `Sheet1` does not."""
        parts = [_SUFFIXES.sub("", part) for part in self.label.split("/")]
        telling = (
            one
            for one in reversed(parts)
            if not re.fullmatch(r"(?i)(sheet|hoja|tabelle|feuil|planilha|лист)\w?\W?\d*", one)
        )
        return next(telling, "")

    @cached_property
    def sample(self) -> Sample:
        return Sample.of_first_rows(self.sheet)

    @cached_property
    def mapping(self) -> Mapping:
        return propose(self.sheet.header, Contract(), Found())

    @cached_property
    def is_of_a_platform(self) -> bool:
        return recognise(self.sheet.header, enveloped=self.sheet.enveloped) is not None

    @property
    def is_named_otherwise(self) -> bool:
        """As payments, shipments, stock and staff are."""
        return not classes_in(self.title).isdisjoint(_NO_SALES) or self.is_titled_returns

    def is_titled(self, words: str) -> bool:
        return says_only(words, self.title)

    @property
    def is_titled_returns(self) -> bool:
        """`Web refunds March` is, and `Sales and returns` is not."""
        known = vocabulary("columns")
        has_sales = known["with_the_sales"].among(self.title)
        # `Sales returns` are returns, but `Sales_2026_returns` may be an export that has them.
        is_plain = re.fullmatch(r"(sales|order) (returns|refunds)[\d ]*", plain(self.title))
        has_sales |= self.is_named_sales and not is_plain
        return known["of_returns"].among(self.title) and not has_sales

    @property
    def is_named_sales(self) -> bool:
        is_so = not classes_in(self.title).isdisjoint({"order", "sale", "revenue"})
        return is_so and not self.is_titled("other_books")

    @property
    def is_named_a_list(self) -> bool:
        """`shops` is, but not `Leeds shop` with its receipts."""
        of_orders = not classes_in(self.title).isdisjoint({"order", "sale", "revenue"})
        if of_orders or not (owner_by_words(self.title) or self.is_titled("of_goods")):
            return False
        number = self.sample.get(self.mapping.columns.get("order_id", ""))
        return not (number and number.is_named("order") and self.has_dates)

    @cached_property
    def has_quantities(self) -> bool:
        """Of what was sold. A product list may have one too, of its stock."""
        counts = (one for one in self.sample.values() if one.is_named("quantity"))
        has_one = any(
            not one.is_named("stock", "unit", "total") and one.is_numeric for one in counts
        )
        return has_one and not self.is_named_a_list

    @cached_property
    def names_products(self) -> bool:
        by_words = any(
            one.is_named("product") and not one.is_named("quantity", "total")
            for one in self.sample.values()
        )
        return by_words or "sku" in self.mapping.columns

    @cached_property
    def days(self) -> Values | None:
        named = self.mapping.columns.get("order_date")
        if named and self.sample[named].may_be_date:
            return self.sample[named]
        dated = (one for one in self.sample.values() if one.is_date)
        return next((one for one in dated if not one.is_named("other_day")), None)

    @property
    def has_dates(self) -> bool:
        return self.days is not None

    @property
    def has_money(self) -> bool:
        columns = self.sample.values()
        return any(one.is_named("price", "amount", "total", "revenue") for one in columns)

    @property
    def stands_alone(self) -> bool:
        """It has all that sales need."""
        return self.has_dates and (self.has_money or self.mapping.has_value)

    @property
    def is_named_refunds(self) -> bool:
        return "refund" in classes_in(self.title) or self.is_titled_returns

    @cached_property
    def refund_columns(self) -> dict[str, str]:
        """In a table of refunds that says how much: its `amount`, and any `date` and `status`."""
        return refund_columns(self.sample) if self.is_named_refunds else {}

    @property
    def is_of_undated_refunds(self) -> bool:
        """Sums that are not rows of their own, and so come off their order."""
        is_whole = "date" in self.refund_columns and self.is_titled_returns
        return bool(self.refund_columns) and (
            not is_whole or self.has_quantities or self.names_products
        )

    @property
    def describes(self) -> bool:
        """Whether it has a category for each row, and nothing of a person."""
        classes = frozenset().union(*(one.classes for one in self.sample.values()))
        return "category" in classes and classes.isdisjoint({"email", "customer", "staff"})

    @property
    def is_named_lines(self) -> bool:
        """`order_items` is, but `items` may be the products."""
        classes = classes_in(self.title)
        of_orders = not classes.isdisjoint({"order", "sale", "revenue"})
        return (of_orders and not classes.isdisjoint({"lines", "product"})) or (
            "lines" in classes and self.has_quantities
        )

    @cached_property
    def keys(self) -> list[Values]:
        """The columns that another table could name its rows by, the likeliest first."""
        if self.is_named_lines or self.is_named_otherwise or self.is_of_a_platform:
            return []
        columns = [one for one in self.sample.values() if one.raw.count() or not self.sample.rows]
        bare = [one for one in columns if one.classes == {"id"} and not stem(one.name)]
        by_title = [one for one in columns if self._is_its_id(one)]
        listed = (
            self.mapping.columns.get(field)
            for field in (
                "sku",
                "product_id",
                "product_name",
                "customer_id",
                "customer_email",
                "order_id",
            )
        )
        others = [*columns[:1], *(self.sample[name] for name in listed if name)]
        distinct = [
            one for one in others if one.distinct >= 0.9 * one.cells.count() and not one.is_date
        ]
        if self.has_quantities and self.names_products:
            return []
        return list(dict.fromkeys([*by_title, *bare, *distinct]))

    def _is_its_id(self, column: Values) -> bool:
        owner = owner_by_words(self.title)
        is_alike = stem(column.name) == stem(self.title) or (
            owner and owner_by_words(column.name) == owner
        )
        return column.is_named("id") and bool(stem(column.name)) and bool(is_alike)

    def owner(self, key: Values) -> Owner | None:
        """What it lists: by its key's name, by its own, or by its columns."""
        if key.classes in _OF_A_CALENDAR and any(one.is_date for one in self.sample.values()):
            return "calendar"
        by_title = owner_by_words(self.title)
        if by_title == "order" and key not in self.keys[:1]:
            by_title = None
        if found := (owner_by_words(key.name) if stem(key.name) else None) or by_title:
            return found if found != "order" or self.has_dates or not self.sample.rows else None
        if key.name == self.mapping.columns.get("sku") or any(
            one.is_named("price") for one in self.sample.values()
        ):
            return "product"
        return "order" if self.has_dates and "order_date" in self.mapping.columns else None

    def is_called(self, column: str, key: Values) -> bool:
        """Whether another table's column is named as this one's key would be."""
        if not stem(column):
            return not stem(key.name) and simplify(column) == simplify(key.name) != "id"
        if stem(key.name):
            is_alike = classes_in(column) == classes_in(key.name) and owner_by_words(column)
            return stem(column) == stem(key.name) or bool(is_alike and "id" in classes_in(column))
        owner = owner_by_words(column)
        is_of_its_kind = (
            owner and owner == owner_by_words(self.title) and classes_in(column) <= {*_OWNERS, "id"}
        )
        return stem(column) == stem(self.title) or bool(is_of_its_kind)

    def all_of(self, column: str) -> pl.Series:
        """Every value of a column, as it is compared."""
        if column not in self._whole:
            name = cell(self.sheet.header.index(column))
            parts = [part.read()[name] for part in self.sheet.parts]
            self._whole[column] = as_key(pl.concat(parts) if parts else pl.Series(dtype=pl.String))
        return self._whole[column]

    @cached_property
    def _whole(self) -> dict[str, pl.Series]:
        return {}


def refund_columns(sample: Sample) -> dict[str, str]:
    columns = list(sample.values())
    sums = (
        one
        for one in columns
        if one.is_named("amount", "total")
        and not one.is_named("tax", "shipping", "quantity", "cost")
    )
    found = {
        "amount": next(sums, None),
        "date": next(
            (one for one in columns if one.is_date and not one.is_named("order", "other_day")), None
        ),
        "status": next((one for one in columns if one.is_named("status")), None),
    }
    return {role: one.name for role, one in found.items() if one} if found["amount"] else {}


def as_key(ids: pl.Series) -> pl.Series:
    """A data frame's `7.0` is the list's `7`."""
    return ids.str.strip_suffix(".0")
