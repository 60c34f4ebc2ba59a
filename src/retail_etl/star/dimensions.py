"""Dimensions, as a fold over sightings: what each file said of a customer, product or place, and on which days.

Versions follow order dates, not arrival, so the same files in any order give the same dimensions.
"""

import datetime as dt
from collections import Counter
from dataclasses import dataclass

import polars as pl

from retail_etl.model import tables
from retail_etl.model.columns import is_unknown
from retail_etl.model.tables import UNKNOWN, Table

# The `first_day` of what a list says, and so the `valid_from` of a member that is not yet sold.
LISTED_FROM = dt.date(1970, 1, 1)

c = pl.col


@dataclass(frozen=True)
class Dimension:
    table: Table
    sightings: Table
    history: Table | None = None
    name: str | None = None

    @property
    def key(self) -> str:
        return self.table.key[0]

    @property
    def attributes(self) -> list[str]:
        return self.table.names[1:]


CUSTOMERS = Dimension(
    tables.CUSTOMERS, tables.CUSTOMER_SIGHTINGS, tables.CUSTOMER_HISTORY, "customer_name"
)
PRODUCTS = Dimension(
    tables.PRODUCTS, tables.PRODUCT_SIGHTINGS, tables.PRODUCT_HISTORY, "product_name"
)
LOCATIONS = Dimension(tables.LOCATIONS, tables.LOCATION_SIGHTINGS)
DIMENSIONS = (CUSTOMERS, PRODUCTS, LOCATIONS)


def sight(lines: pl.DataFrame, dimension: Dimension) -> pl.DataFrame:
    """One row for each member and each description of it, in each file of these lines."""
    seen = lines.with_columns(same_as=None).select(*dimension.table.names, "file_id", "order_date")
    # A return, a cancelled line or a filled-in median is no news of today's price.
    if dimension is PRODUCTS:
        sold = (lines["quantity"] > 0) & lines["derived"].ne_missing("unit_price:median")
        seen = seen if sold.all() else seen.with_columns(pl.when(sold).then("unit_price"))
    absent = [name for name in dimension.attributes if not seen[name].count()]
    seen = seen.drop(absent)
    repeated = pl.all_horizontal(c(name).eq_missing(c(name).shift(1)) for name in seen.columns)
    seen = seen if dimension is PRODUCTS else seen.filter(~repeated)
    said = seen.drop("order_date")
    sightings = (
        seen.group_by(said.hash_rows())  # twice as fast as grouping by the texts
        .agg(c(said.columns).first(), first_day=c("order_date").min(), days=c("order_date"))
        .with_columns(pl.lit(None).alias(name) for name in absent)
    )
    return sightings.with_columns(
        pl.when(c(dimension.key) != UNKNOWN).then(name).alias(name) for name in dimension.attributes
    )


def _shown(variants: pl.DataFrame, dimension: Dimension) -> pl.DataFrame:
    """Add `shown`: the name as it is displayed. Of one name in several cases, a mixed case is what its owner typed."""
    if dimension.name is None:
        return variants
    name, key = c("shown"), c(dimension.key)
    variants = variants.with_columns(shown=c(dimension.name).str.replace_all(r"\s{2,}|[^\S ]", " "))
    one_case = ~name.str.contains(r"\p{Ll}") | ~name.str.contains(r"\p{Lu}")
    # Product names hold codes such as USB-C and XL, so they stay as typed unless they are all there is to go by.
    is_name = name.str.contains(r"^[\pL\pM .,'’&-]+$") & (
        key.str.contains("^P-[0-9a-f]{20}$") | (dimension is CUSTOMERS)
    )
    variants = variants.with_columns(_one_case=one_case)
    mixed = variants.filter(~c("_one_case"), key.is_duplicated())
    best = mixed.group_by(key, _lower=name.str.to_lowercase()).agg(_best=name.min())
    variants = variants.with_columns(_lower=name.str.to_lowercase()).join(
        best, on=[dimension.key, "_lower"], how="left"
    )
    titled = pl.when(c("_one_case") & is_name).then(name.str.to_titlecase()).otherwise(name)
    shown = (
        pl.when(is_unknown(dimension.key))
        .then(pl.lit(UNKNOWN))
        .otherwise(pl.coalesce("_best", titled))
    )
    return variants.with_columns(shown=shown).drop("_one_case", "_lower", "_best")


def _variants(sightings: pl.LazyFrame, dimension: Dimension) -> pl.DataFrame:
    variants = sightings.group_by(dimension.table.names).agg(valid_from=c("first_day").min())
    return _shown(variants.collect(engine="streaming"), dimension)


def _as_shown(frame: pl.DataFrame, dimension: Dimension) -> pl.DataFrame:
    return (
        frame.with_columns(c("shown").alias(dimension.name)).drop("shown")
        if dimension.name
        else frame
    )


def unsettled(sightings: pl.LazyFrame, current: pl.DataFrame, dimension: Dimension) -> pl.Series:
    """The members of which these sightings may change a version. Agreeing with the current one changes nothing."""
    seen = _as_shown(_variants(sightings, dimension), dimension).join(
        current, on=dimension.key, how="left", suffix="_now", coalesce=False
    )
    differs = [
        c(name).is_not_null() & c(name).ne_missing(c(f"{name}_now"))
        for name in dimension.attributes
    ]
    if dimension.history:
        differs.append(
            (c("valid_from") < c("valid_from_now")) | (c("valid_from_now") == LISTED_FROM)
        )
    return seen.filter(pl.any_horizontal(c(f"{dimension.key}_now").is_null(), *differs))[
        dimension.key
    ].unique()


def _under_the_lists(sightings: pl.LazyFrame, dimension: Dimension) -> pl.LazyFrame:
    """The sightings of sales as the newest lists correct them, and one for each member that is unsold."""
    is_listed, key = c("first_day") == LISTED_FROM, dimension.key
    is_listed &= c("days").list.len().fill_null(0) == 0
    listed = sightings.filter(is_listed).collect()
    if listed.is_empty():
        return sightings
    said = (
        listed.sort("file_id")
        .group_by(key)
        .agg(
            c(dimension.attributes).drop_nulls().last(),
            c("first_day", "days", "file_id").last(),
            _is_member=c("days").is_null().any(),
        )
    )
    sold, names = sightings.filter(~is_listed), sightings.collect_schema().names()
    corrected = sold.join(
        said.lazy().select(key, *dimension.attributes), on=key, how="left", suffix="_listed"
    ).with_columns(
        # A product's price is the one that it sold at.
        pl.coalesce(*(name, f"{name}_listed")[:: 1 if name == "unit_price" else -1]).alias(name)
        for name in dimension.attributes
    )
    unsold = said.lazy().filter("_is_member").join(sold.select(key), on=key, how="anti")
    return pl.concat([corrected.select(names), unsold.select(names)])


def _days_with_news(
    sightings: pl.LazyFrame, variants: pl.DataFrame, dimension: Dimension
) -> pl.DataFrame:
    """The variants with each `day` of theirs, but for those that only repeat the member's last.

    There is a day for every order line, so until then the texts are held as numbers.
    """
    variants = variants.sort(dimension.key).drop("valid_from")
    numbered = variants.with_row_index("variant").with_columns(member=c(dimension.key).rle_id())
    moment = c("member").cast(pl.Int64) * 2**20 + c("day").cast(pl.Int64)
    seen = (
        sightings.join(numbered.lazy(), on=dimension.table.names, nulls_equal=True)
        .select("member", "variant", "file_id", day="days")
        .explode("day")
        .select("variant", "file_id", "day", moment=moment)
        .collect(engine="streaming")
        .sort("moment")
    )
    is_new_day = c("moment").ne_missing(c("moment").shift(1))
    is_other = c("variant").ne_missing(c("variant").shift(1))
    seen = seen.with_columns(nth=is_new_day.cum_sum(), is_other=is_other)
    # A day with several variants may leave any of them standing, so the next one counts too.
    mixed = seen.filter(is_other & ~is_new_day)["nth"]
    wanted = pl.concat([seen.filter("is_other")["nth"], mixed + 1])
    seen = seen.filter(c("nth").is_in(wanted.implode()))
    return variants[seen["variant"]].with_columns(seen["file_id"], seen["day"])


def versions(sightings: pl.LazyFrame, dimension: Dimension) -> tuple[pl.DataFrame, Counter[int]]:
    """Every version of the sighted members, and on how many days each file met a disagreement.

    A blank never erases a known value. Within a day, the first text in alphabetical order and the highest price win.
    """
    key, names = dimension.key, dimension.table.names
    sightings = _under_the_lists(sightings, dimension)
    variants = _variants(sightings, dimension)
    varied = variants.filter(c(key).is_duplicated())
    steady = _as_shown(variants.filter(~c(key).is_in(varied[key].implode())), dimension)
    steady = steady.with_columns(valid_to=pl.lit(None, pl.Date))
    if varied.is_empty():
        return steady, Counter()
    seen = _days_with_news(sightings, varied, dimension)
    winner = {
        name: c(name).max() if name == "unit_price" else c(name).min()
        for name in dimension.attributes
    }
    disputed = pl.any_horizontal(c(name).min() != c(name).max() for name in dimension.attributes)
    days = (
        _as_shown(seen, dimension)
        .group_by(key, valid_from="day")
        .agg(**winner, disputed_by=pl.when(disputed).then(c("file_id").max()))
        .sort(key, "valid_from")
    )
    gaps = [name for name in dimension.attributes if 0 < days[name].null_count() < days.height]
    changed = pl.any_horizontal(c(name).ne_missing(c(name).shift(1)) for name in names)
    history = (
        days.with_columns(c(gaps).forward_fill().over(key))
        .filter(changed)
        .select(
            *names,
            "valid_from",
            valid_to=pl.when(c(key) == c(key).shift(-1)).then(c("valid_from").shift(-1)),
        )
    )
    disputes = days["disputed_by"].drop_nulls().value_counts().rows()
    return pl.concat([steady, history]), Counter(dict(disputes))


def calendar(first: dt.date, last: dt.date) -> pl.DataFrame:
    day = c("date").dt
    return (
        pl.date_range(first, last, eager=True)
        .to_frame("date")
        .with_columns(
            year=day.year(),
            quarter=day.quarter(),
            month=day.month(),
            week=day.week(),
            weekday=day.weekday(),
        )
    )
