"""Ids: cleaning the export's own, and deriving one where a customer, product or place has none."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from typing import cast

import polars as pl
import polars_hash

from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Field
from retail_etl.infer import dates, prefixes
from retail_etl.infer.plan import NOT_AVAILABLE, PLACE_FIELDS, Evidence, Plan, by_distinct
from retail_etl.model.shape import POSITION
from retail_etl.model.tables import LOCATIONS, UNKNOWN

DERIVED = r"^[CPL]-[0-9a-f]{20}$"
_DERIVED_LENGTH = 22
_DAMAGED = r"^[0-9]([.,][0-9]+)?[Ee]\+[0-9]+$"
_HEAD = 1000
_NOBODY = (
    *("guest", "anonymous", "unknown", "customer", "none", "n/a", "-", "cash", "cash customer"),
    *("cash sale", "walk-in", "walk in", "walkin", "walk-in customer", "walk in customer"),
    *("gast", "laufkunde", "laufkundschaft", "barverkauf", "client de passage", "cliente general"),
)
_GUARDED = r'^="(.*)"$'

# Comes between an order's printed number and what tells it from others of that number.
APART = " · "


def number(order_ids: pl.Expr) -> pl.Expr:
    """The printed numbers of some stored order ids."""
    return order_ids.str.replace(f"(?s){APART}.*", "")


def derive(letter: str, text: str) -> str:
    """A stable id that ignores case and spacing and does not spell the text out. Such an id derives itself."""
    if re.match(DERIVED, text):
        return text
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return f"{letter}-{hashlib.sha256(plain.encode()).hexdigest()[:20]}"


def derived(letter: str, texts: pl.Series) -> pl.Series:
    """`derive` for each text. Only the few that are not plain already take Python."""
    lower = polars_hash.col("text").str.to_lowercase()
    digests = cast(polars_hash.HExpr, lower).chash.sha2_256().str.head(20)
    ids = texts.to_frame("text").select(f"{letter}-" + digests).to_series()
    is_plain = texts.str.contains(r"^[!-~]+( [!-~]+)*$") & ~texts.str.contains(DERIVED)
    if (others := (~is_plain).arg_true()).len():
        ids.scatter(others, [derive(letter, text) for text in texts.gather(others)])
    return ids.rename(texts.name)


def is_somebody(customer_ids: pl.Expr) -> pl.Expr:
    """Whether an id is one customer's. A till's word for no customer shows no two sales to be one."""
    is_nobody = customer_ids.is_in([derive("C", name) for name in _NOBODY])
    return ~(is_nobody | customer_ids.str.starts_with(UNKNOWN))


def profile(field: Field, values: pl.Series) -> Evidence:
    def kinds(ids: pl.Series) -> Evidence:
        if _together(ids).str.contains("^[0-9]+$").item():
            return Evidence([("id", field, "whole")])
        ids = ids.filter(~ids.is_in(NOT_AVAILABLE))
        whole, dotted = ids.str.contains(r"^[0-9]+$"), ids.str.contains(r"^[0-9]+\.0$")
        text = ~(whole | dotted | ids.str.contains(_DAMAGED))
        found = {"whole": whole.any(), "dotted": dotted.any(), "text": text.any()}
        return Evidence(("id", field, kind) for kind, seen in found.items() if seen)

    if _together(values).str.contains_any(['="', APART]).item():
        return Evidence([("id", field, "guarded")]) + kinds(values.str.replace(_GUARDED, "$1"))
    early = kinds(values.head(_HEAD))
    return (
        early if early["id", field, "text"] and not early["id", field, "dotted"] else kinds(values)
    )


def _together(ids: pl.Series) -> pl.Series:
    """One search in all ids at once is several times as fast as one in each."""
    return ids.str.join("")


def is_damaged(ids: pl.Series) -> pl.Series:
    """Whether a spreadsheet has cut an id down to a few digits, as in 5.12E+12."""
    if "+" not in _together(ids).item():
        return pl.repeat(False, ids.len(), eager=True)
    return ids.str.contains(_DAMAGED).fill_null(False)


def has_damaged_member(text: pl.DataFrame, plan: Plan) -> pl.Expr:
    fields: tuple[Field, ...] = ("customer_id", "product_id", "sku")
    damaged = (
        is_damaged(text[plan.cell_of(plan.columns[field])])
        for field in fields
        if field in plan.columns
    )
    return pl.any_horizontal(pl.lit(False), *damaged)


def clean(plan: Plan, field: Field) -> pl.Expr:
    text = _printed_number(plan) if field == "order_id" else plan.text(field)
    if field in plan.guarded_ids:
        text = text.str.replace(_GUARDED, "$1").str.replace_all(APART, " - ").replace("", None)
    return text.str.replace(r"^([0-9]+)\.0$", "$1") if field in plan.float_ids else text


def _printed_number(plan: Plan) -> pl.Expr:
    """In a file without numbers the day stands in, so that a day's rows are worked on together."""
    if not plan.has_numbers:
        return order_day(plan).cast(pl.String).alias("order_id")
    columns = (str(find_column(name, plan.header)) for name in plan.contract.key[:-1])
    number = plan.text("order_id")
    if parts := [plan.column_text(column) for column in columns]:
        number = pl.concat_str(*parts, number, separator="/")
    # A return that names its sale takes that number, so that the fold sees both.
    if plan.has_return_suffixes:
        bare = number.str.replace(prefixes.RETURN_SUFFIX, "$1")
        number = pl.when(prefixes.has_suffix(plan)).then(bare).otherwise(number)
    if "refund_of" in plan.columns and not plan.keeps_return_ids:
        number = pl.coalesce(pl.when(names_its_sale(plan)).then(plan.text("refund_of")), number)
    if plan.no_sale_words:
        number = pl.coalesce(number, pl.when(plan.says(plan.no_sale_words)).then(_stand_in(plan)))
    return number.alias("order_id")


def nested_order(plan: Plan) -> pl.Expr | None:
    """The place of the order that a nested line stood in. It holds lines together that have no number."""
    if POSITION not in plan.header:
        return None
    return plan.column_text(POSITION).str.extract(r"^order (\d+)").alias("order_id")


def names_its_sale(plan: Plan) -> pl.Expr:
    """Where a minus sign may be a purchase, only the type makes a row a return."""
    is_return = plan.says(plan.return_words)
    if plan.contract.negatives != "purchases":
        is_return |= plan.has_minus()
    return is_return & plan.text("refund_of").is_not_null()


def _stand_in(plan: Plan) -> pl.Expr:
    """A payout has no order number. It goes by what it says, so that it is one in every export."""
    columns = [plan.columns.get("order_date"), *plan.no_sale_words, *plan.number_columns]
    said = (plan.column_text(column).fill_null("") for column in columns if column)
    digest = cast(polars_hash.HExpr, pl.concat_str(said, separator="|")).nchash.xxh3_64()
    return pl.format("no sale {}", digest % 10**12)


def order_day(plan: Plan) -> pl.Expr:
    if not (column := plan.columns.get("order_date")):
        return pl.repeat(plan.contract.date, pl.len(), dtype=pl.Date)
    spelling = plan.date_spellings.get(column, "iso")
    return plan.text("order_date").map_batches(
        lambda cells: dates.parse_days(cells, spelling, plan.contract)["value"], pl.Date
    )


def platform_id(plan: Plan) -> pl.Expr:
    """Null where a spreadsheet has rounded it, to 5.12E+12 or on to 5120000000000."""
    text = plan.text("platform_id").str.replace(_GUARDED, "$1").str.strip_suffix(".0")
    return pl.when(~text.str.contains(f"{_DAMAGED}|0{{6}}$")).then(text)


def _own_id(text: pl.DataFrame, plan: Plan, field: Field) -> pl.Series:
    """A damaged id counts as none, since it would merge different customers or products."""
    ids = text.with_columns(clean(plan, field))[field]
    unusable = is_damaged(ids)
    if field == "customer_id" and plan.contract.guest_ids:
        unusable |= ids.is_in(plan.contract.guest_ids).fill_null(False)
    return ids.set(unusable, None) if unusable.any() else ids


def _prefixed(ids: pl.Series, plan: Plan) -> pl.Series:
    return ids if plan.contract.source == "default" else f"{plan.contract.source}:" + ids


def _or_derived(ids: pl.Series, letter: str, texts: pl.Series) -> pl.Series:
    def of_texts(distinct: pl.Series) -> pl.DataFrame:
        return derived(letter, distinct.replace("", None)).fill_null(UNKNOWN).to_frame("id")

    if not ids.has_nulls():
        return ids
    return ids.fill_null(by_distinct(texts.set(ids.is_not_null(), None), of_texts).to_series())


def _with_its_group(ids: pl.Series, text: pl.DataFrame, plan: Plan, group: Field) -> pl.Series:
    """`(unknown) Food` keeps the category of a line that names no product."""
    if group not in plan.columns or plan.version == 1 or plan.keeps_return_ids:
        return ids
    if not (is_unknown := ids == UNKNOWN).any():
        return ids
    grouped = f"{UNKNOWN} " + text.select(plan.text(group)).to_series()
    return grouped.zip_with(is_unknown & grouped.is_not_null(), ids).rename(ids.name)


def customer_name(plan: Plan) -> pl.Expr:
    if not plan.columns.keys() & {"customer_first_name", "customer_last_name"}:
        return plan.text("customer_name")
    parts = plan.text("customer_first_name"), plan.text("customer_last_name")
    joined = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return pl.coalesce(plan.text("customer_name"), joined)


def own_mark_of_customer(plan: Plan) -> pl.Expr:
    """What tells a customer from another of the same name."""
    return pl.coalesce(plan.text("customer_id"), plan.text("customer_email"))


def customer_ids(text: pl.DataFrame, plan: Plan) -> pl.Series:
    own = _own_id(text, plan, "customer_id")
    known_by = pl.coalesce(own, plan.text("customer_email"), customer_name(plan))
    # An email that serves as the id is still a personal detail.
    personal = own.str.contains("@", literal=True)
    # In a redacted archive, a derived id stands where the email stood.
    if (own.str.len_bytes() == _DERIVED_LENGTH).any():
        personal |= own.str.contains(DERIVED)
    ids = _prefixed(own.set(personal.fill_null(False), None) if personal.any() else own, plan)
    if not ids.has_nulls():
        return ids
    ids = _or_derived(ids, "C", text.with_columns(known_by=known_by)["known_by"])
    return _with_its_group(ids, text, plan, "segment")


def product_ids(text: pl.DataFrame, plan: Plan) -> pl.Series:
    ids = _prefixed(_own_id(text, plan, "product_id"), plan)
    if "sku" in plan.columns:
        ids = _own_id(text, plan, "sku").fill_null(ids)
    ids = _or_derived(ids, "P", text.with_columns(plan.text("product_name"))["product_name"])
    return _with_its_group(ids, text, plan, "category").rename("product_id")


def location_ids(text: pl.DataFrame, plan: Plan) -> pl.Series | pl.Expr:
    if not plan.columns.keys() & set(PLACE_FIELDS):
        return pl.lit(UNKNOWN).alias(LOCATIONS.key[0])
    places = text.select(place(map(plan.text, PLACE_FIELDS))).to_series()
    return _or_derived(places.clear(places.len()), "L", places).rename(LOCATIONS.key[0])


def place(parts: Iterable[pl.Expr]) -> pl.Expr:
    """What a location's id is derived from, given its `PLACE_FIELDS`."""
    joined = pl.concat_str([part.fill_null("") for part in parts], separator="|")
    return joined.replace("|" * (len(PLACE_FIELDS) - 1), None)
