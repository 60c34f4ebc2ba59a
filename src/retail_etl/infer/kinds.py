"""Which lines are no product: gift cards, tips, postage, fees and coupons."""

import re
from functools import cache, lru_cache

import polars as pl

from retail_etl.contract.model import Field
from retail_etl.contract.vocabulary import plain, vocabulary, without_accents
from retail_etl.infer import words
from retail_etl.infer.plan import Plan, by_distinct

TAX = "tax"  # such a line becomes a `fee` that is all tax
DISCOUNT = "discount"  # and such a one is shared between its order's lines
_NAMED = ("gift_card", "tip", "shipping", "fee", TAX, DISCOUNT)
_NAMES: tuple[Field, ...] = ("product_name", "sku", "product_id")
# As in `Gift Card - $50.00`, `50 EUR Gutschein` and `Tip (15%)`.
_VALUE = r"[-–:/ ()\[\]0-9.,%$€£¥₹@]|usd|eur|euro|gbp|cad|aud|chf|kr"


def _any_of(*lists: str) -> str:
    entries = (entry for name in lists for entry in vocabulary("kinds")[name].entries)
    spellings = sorted(
        {spelled for entry in entries for spelled in (entry, without_accents(entry))}
    )
    return "|".join(re.sub(r"[ -]", "[ _-]?", spelled) for spelled in spellings)


@cache
def _pattern(*kinds: str) -> str:
    qualifier = _any_of("qualifier")
    before, after = f"(?:{_VALUE}|(?:{qualifier})[ -])*", f"(?:{_VALUE}|[ (](?:{qualifier}))*"
    return f"(?i)^{before}(?:{_any_of(*kinds)}){after}$"


def _by_name(names: pl.Series) -> pl.DataFrame:
    kinds = _NAMED if names.str.contains(_pattern(*_NAMED)).any() else ()
    found = (pl.when(names.str.contains(_pattern(kind))).then(pl.lit(kind)) for kind in kinds)
    return pl.select(kind=pl.coalesce(pl.repeat(None, names.len(), dtype=pl.String), *found))


def _by_flag(header: str, cells: pl.Series) -> pl.DataFrame:
    """The platform's own column: a word such as `Gift Card`, or a yes under such a header."""
    of_header = _by_name(pl.Series([plain(header).removeprefix("is ")])).item()
    said_yes = pl.Series([bool(cell) and words.is_yes(cell) for cell in cells], dtype=pl.Boolean)
    of_yes = pl.when(said_yes).then(pl.lit(of_header, pl.String))
    return _by_name(cells).with_columns(kind=pl.coalesce("kind", of_yes))


def _by_category(text: pl.DataFrame, plan: Plan) -> list[pl.Series]:
    """Under `Gift Cards`, a line with no name, or with a value for one. A `Holder` stays a product.

    No other kind goes by its category, since `Delivery` is often a way of selling.
    """
    category, pattern = plan.text("category"), _pattern("gift_card")
    if not text.select(category.str.contains(pattern).any()).item():
        return []
    is_bare = plan.text("product_name").fill_null("").str.contains(f"(?i)^(?:{_VALUE})*$")
    kind = pl.when(category.str.contains(pattern) & is_bare).then(pl.lit("gift_card"))
    return [text.select(kind).to_series()]


def read(text: pl.DataFrame, plan: Plan) -> pl.Expr:
    """Each line's kind: by the contract, else by the platform's flag, else by its name or category."""

    def cells(field: Field) -> pl.Series:
        return text.select(plan.text(field)).to_series()

    names = [field for field in _NAMES if field in plan.columns]
    flag: list[Field] = ["line_kind"] if "line_kind" in plan.columns else []
    found = [
        cells(field).str.to_lowercase().replace_strict(plan.contract.kinds, default=None)
        for field in (*names, *flag)
        if plan.contract.kinds
    ]
    for field in flag:
        header = plan.columns[field]
        found.append(by_distinct(cells(field), lambda own: _by_flag(header, own))["kind"])  # noqa: B023
    if names:
        label = text.select(pl.coalesce(map(plan.text, names))).to_series()
        special = label.filter(label.str.contains(_pattern(*_NAMED))).unique()
        if special.len():
            found.append(label.replace_strict(special, _by_name(special)["kind"], default=None))
    if "category" in plan.columns:
        found += _by_category(text, plan)
    product = pl.lit("product")
    return (pl.coalesce(*found, product) if found else product).alias("kind")


def names_a_coupon(names: pl.Series) -> pl.Series:
    found = list(filter(_names_a_coupon, names.drop_nulls().unique()))
    return names.is_in(found).fill_null(False)


@lru_cache(maxsize=1 << 16)
def _names_a_coupon(name: str) -> bool:
    return vocabulary("kinds")["coupon"].among(name)
