"""Taking forgotten customers out of a table of text, while their orders give the same figures.

Their own rows lose every cell that no figure rests on. In any other cell, only their names and
addresses go.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import polars as pl

from retail_etl.checks import orders
from retail_etl.checks.mentions import Mentions
from retail_etl.contract.headers import find_column, known_as, synonyms
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import owned
from retail_etl.infer import identity
from retail_etl.infer.plan import CUSTOMER_FIELDS, Plan
from retail_etl.model.columns import LINE, OVERFLOW, carried
from retail_etl.model.shape import POSITION, ROW_TYPE
from retail_etl.readers.sheet import FORMAT_COLUMN, cells

REDACTED = "(forgotten)"
_IDENTIFYING = CUSTOMER_FIELDS[:-1]

c = pl.col


def plan_by_names(header: list[str], source: str) -> Plan:
    """For a table that was not loaded: only the customer's columns, as far as their names tell."""
    named = {
        field: column
        for field in CUSTOMER_FIELDS
        for column in reversed(header)
        if known_as(column, field) in synonyms()[field]
    }
    return Plan(contract=Contract(source=source), header=header, mapped={}, columns=named)


def _extras_in_use(contract: Contract) -> list[str]:
    """Those that decide which rows count."""
    formulas = [contract.exclude or "", *(rule.check for rule in contract.rules)]
    formulas += [one.sql for one in contract.extras().values() if one.sql and any(formulas)]
    words = set(re.findall(r"\w+", " ".join(formulas)))
    return [name for name in contract.extras() if name in words]


def _key_cells(plan: Plan) -> set[str]:
    columns = [find_column(name, plan.header) for name in plan.contract.key]
    return {plan.cell_of(name) for name in (*columns, plan.columns.get("order_id")) if name}


def _customer_cells(plan: Plan) -> dict[Field, str]:
    fields = (field for field in CUSTOMER_FIELDS if field in plan.columns)
    return {field: plan.cell_of(plan.columns[field]) for field in fields}


def cells_of_the_sale(plan: Plan) -> set[str]:
    """The cells that a row's figures, product and place rest on."""
    extras = plan.contract.extras()
    columns = {
        *chain(plan.columns.values(), plan.number_columns, plan.listed.values()),
        *chain(plan.more_statuses, plan.flags, plan.type_columns),
        *chain(plan.no_sale_words, plan.return_words),
        *(POSITION, ROW_TYPE, owned("order", "id")),
        *(one for one in plan.header if one.startswith(FORMAT_COLUMN)),
        *(
            find_column(extras[name].column or "", plan.header)
            for name in _extras_in_use(plan.contract)
        ),
    }
    used = {plan.cell_of(column) for column in plan.header if column in columns}
    return used - set(_customer_cells(plan).values()) | _key_cells(plan)


def _is_loose(rows: pl.DataFrame, plan: Plan) -> pl.Series:
    """Whether a row's cells may mean anything: they have slipped, or the table was not loaded."""
    return rows.select(orders.is_malformed(plan) | (not plan.mapped)).to_series()


def _text(rows: pl.DataFrame, cell: pl.Expr) -> pl.Series:
    return rows.with_columns(_cell=cell)["_cell"]


@dataclass(frozen=True)
class Forgotten:
    """Who is to be kept out. It is false while nobody is."""

    ids: pl.Series
    mentions: Mentions

    def __bool__(self) -> bool:
        return self.ids.len() > 0

    def _are_theirs(self, texts: pl.Series) -> pl.Series:
        """Which texts are an address or a full name of theirs."""
        telling = texts.filter(texts.str.contains(r"[ @]")).unique()
        if telling.is_empty():
            return self.mentions.are_whole(texts)
        by_id = telling.filter(identity.derived("C", telling).is_in(self.ids.implode()))
        return texts.is_in(by_id.implode()).fill_null(False) | self.mentions.are_whole(texts)

    def rows_of(self, rows: pl.DataFrame, plan: Plan) -> pl.Series:
        """Which of some rows with a `customer_id` are theirs.

        The id tells, or the address, or the name where it stands alone or beside their number.
        """
        names, ids = _text(rows, identity.customer_name(plan)), rows["customer_id"]
        emails = _text(rows, plan.text("customer_email"))
        by_email = self._are_theirs(emails)
        by_email &= ~self.mentions.are_spared(names.set(~by_email, None))
        is_their_number = _number(ids).is_in(_number(self.ids).implode())
        is_name_alone = _text(rows, identity.own_mark_of_customer(plan)).is_null()
        by_name = self._are_theirs(names.set(~(is_their_number | is_name_alone), None))
        found = ids.is_in(self.ids.implode()) | by_email | by_name
        if (is_loose := _is_loose(rows, plan)).any():
            found.scatter(
                is_loose.arg_true(),
                found.filter(is_loose) | self._in_any_cell(rows.filter(is_loose), plan),
            )
        return found

    def _in_any_cell(self, rows: pl.DataFrame, plan: Plan) -> pl.Series:
        """Their address or id decides. Their name does so unless the row has another person's."""
        # All cells as one column, in which a cell's right neighbour is `rows.height` further on.
        texts = pl.concat(rows.select(*cells(len(plan.header)), OVERFLOW).get_columns())
        is_theirs, is_address = self._are_theirs(texts), _has(texts, r"^\S+@\S+$")
        # Out of its column, a short number is more likely a quantity than a customer.
        is_id = texts.is_in(_number(self.ids).implode()) & ~_has(texts, "^[0-9]{1,3}$")
        found = pl.DataFrame(
            {
                "by_mark": (is_theirs & is_address) | (is_id & bool(plan.mapped)),
                "by_name": is_theirs | self._make_a_name(texts, texts.shift(-rows.height)),
                "has_other": ~is_theirs & is_address,
            }
        )
        row = (pl.int_range(pl.len()) % rows.height).alias("row")
        by_mark, by_name, has_other = (
            found.group_by(row).agg(pl.all().any()).sort("row").drop("row")
        )
        names = _text(rows, identity.customer_name(plan))
        has_other |= _has(names, r"^\p{Lu}\S* \p{Lu}") & ~self._are_theirs(names)
        if not plan.mapped:  # beside an id of its own, it is a namesake's
            has_other |= _text(rows, plan.text("customer_id")).is_not_null()
        return by_mark | (by_name & ~has_other)

    def _make_a_name(self, first: pl.Series, last: pl.Series) -> pl.Series:
        are_words = _has(first, r"^\D{1,40}$") & _has(last, r"^\D{1,40}$")
        if not are_words.any():
            return are_words
        return self.mentions.are_whole((first + " " + last).set(~are_words, None))

    def before_the_checks(self, text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
        """Without mentions in the cells that ids are made from, so that an archive gives the same ids."""
        cleaned = self.mentions.scrubbed_rows(text, cells_of_the_sale(plan))
        if name := _customer_cells(plan).get("customer_name"):
            cleaned = self.mentions.scrubbed_rows(cleaned, [name], owners=text[name])
        if not (is_loose := _is_loose(text, plan)).any():
            return cleaned
        return pl.DataFrame(text[one.name].zip_with(is_loose, one) for one in cleaned)

    def after_the_checks(self, rows: pl.DataFrame, plan: Plan, theirs: pl.Series) -> pl.DataFrame:
        """Without their rows' other cells, and without mentions in anybody else's."""
        if theirs.any():
            rows = _blanked(rows, plan, theirs)
        owners = _text(rows, identity.customer_name(plan))
        texts = [*cells(len(plan.header)), OVERFLOW, *map(carried, plan.contract.extras())]
        if _is_loose(rows, plan).any():
            texts.append("order_id")
        else:
            texts = list(set(texts) - cells_of_the_sale(plan))
        return self._without_parted_names(self.mentions.scrubbed_rows(rows, texts, owners), plan)

    def _without_parted_names(self, rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
        """A first and a last name may have a column each, such as those of a gift's receiver."""
        taken = {*cells_of_the_sale(plan), *_customer_cells(plan).values()}
        for left, right in pairwise(cells(len(plan.header))):
            if (
                not {left, right} & taken
                and (found := self._make_a_name(rows[left], rows[right])).any()
            ):
                found &= ~self.mentions.are_whole(_text(rows, identity.customer_name(plan)))
                rows = rows.with_columns(rows[name].set(found, REDACTED) for name in (left, right))
        return rows

    def redacted(self, text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
        """Both steps at once, for text that is only kept."""
        text = self.before_the_checks(text, plan)
        rows = orders.identified(text, plan)
        theirs = self.rows_of(rows, plan)
        rows = self.after_the_checks(text.with_columns(rows["customer_id"]), plan, theirs)
        return rows.select(text.columns)

    def without_mentions(self, texts: Sequence[str]) -> list[str]:
        return self.mentions.scrubbed(pl.Series(texts, dtype=pl.String)).to_list()


def _number(customer_ids: pl.Series) -> pl.Series:
    """As an export has it, without its source."""
    return customer_ids.str.replace("^[^:]*:", "")


def _has(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.contains(pattern).fill_null(False)


def _blanked(rows: pl.DataFrame, plan: Plan, theirs: pl.Series) -> pl.DataFrame:
    """The cell that told who they were now holds their id, so that the row is known again."""
    is_theirs, has_slipped = c("_theirs"), c("_theirs") & orders.is_malformed(plan)
    kept, keys, of_customer = cells_of_the_sale(plan), _key_cells(plan), _customer_cells(plan)
    changes: dict[str, pl.Expr] = {
        name: pl.when(~(has_slipped if name in kept else is_theirs)).then(name)
        for name in cells(len(plan.header))
        if name not in keys
    }
    for field in of_customer.keys() & set(plan.contract.require):
        name = of_customer[field]
        changes[name] = (
            pl.when(is_theirs & c(name).is_not_null()).then(pl.lit(REDACTED)).otherwise(name)
        )
    if telling := next((field for field in _IDENTIFYING if field in of_customer), None):
        name = of_customer[telling]
        is_derived = c("customer_id").str.contains(identity.DERIVED)
        token = pl.when(is_derived).then("customer_id").when(telling == "customer_id").then(name)
        changes[name] = pl.when(~is_theirs).then(name).when(~has_slipped).then(token)
    extras = (find_column(one.column or "", plan.header) for one in plan.contract.extras().values())
    taken = {*kept, *of_customer.values(), *map(plan.cell_of, filter(None, extras))}
    if unused := [name for name in cells(len(plan.header)) if name not in taken]:
        told_apart = _told_apart(kept, [name for name in changes if name not in kept])
        changes[unused[0]] = pl.when(is_theirs).then(told_apart).otherwise(unused[0])
    is_cut = is_theirs & c(OVERFLOW).is_not_null()
    changes[OVERFLOW] = pl.when(is_cut).then(pl.lit(REDACTED)).otherwise(OVERFLOW)
    for name in ("customer_name", *personal_extras(plan.contract)):
        if name in rows.columns:
            changes[name] = pl.when(~is_theirs).then(name)
    return rows.with_columns(_theirs=theirs).with_columns(**changes).drop("_theirs")


def personal_extras(contract: Contract) -> list[str]:
    return [carried(name) for name in contract.extras() if name not in _extras_in_use(contract)]


def _told_apart(kept: set[str], blanked: list[str]) -> pl.Expr:
    """Two lines that differ only in a serial number, say, must not become copies of each other."""
    if not kept:
        return pl.lit(None, pl.String)
    variant = c(LINE).min().over(*kept, *blanked).rank("dense").over(*kept)
    return pl.when(variant > 1).then(pl.format("(forgotten {})", variant))
