"""The figures of every view, cut down to what a file that gets mailed can hold."""

import math

import polars as pl

from retail_etl.model.tables import UNKNOWN
from retail_etl.reports.dashboard.figures import COMPARED, MARGIN, VIEW, Figures
from retail_etl.reports.dashboard.periods import MONTH
from retail_etl.reports.month_end.spans import ALL

COHORT_MONTHS = 12
_RANKED = ("products", "categories", "segments", "statuses", "places", "sources")
# Shared between the views, with a third as many again for those of all time.
_ROWS_PER_TABLE = 15_000
_ROWS_PER_VIEW = (10, 2_000)
_PLACES_BY_MONTH = 6
_LABEL = ["id", "name", "category"]

c = pl.col
_KEY = c("period").cast(pl.String)
_IS_ALL_TIME = _KEY == ALL
_IS_MONTH = _KEY.str.contains(MONTH)


def trimmed(figures: Figures, share: float) -> dict[str, pl.DataFrame]:
    """`share` is the part of the usual number of rows that the tables keep."""
    whole = figures.tables
    tables = {name: table.lazy() for name, table in whole.items()}
    per_view = _rows_kept(figures, len(figures.choices), share)
    limit = pl.when(_IS_ALL_TIME).then(_rows_kept(figures, 3, share)).otherwise(per_view)
    for name in _RANKED:
        ranked = whole[name].with_columns(rank=_rank(whole[name])).lazy()
        tables[name] = _with_rest(ranked, c("rank") <= limit)
        tables[f"monthly {name}"] = _monthly(ranked, per_view)
    tables["place_months"] = _place_months(whole["places"], tables["place_months"])
    tables["trend"] = _drawn(tables["trend"])
    tables["taxes"] = tables["taxes"].filter(
        ((c("tax") != 0) | (c("shipping") != 0)).any().over("scope")
    )
    cohorts = tables["cohorts"]
    tables["customer_months"] = cohorts.group_by("scope", "month").agg(
        new=(c("customers") * (c("cohort") == c("month"))).sum(),
        returning=(c("customers") * (c("cohort") < c("month"))).sum(),
    )
    tables["cohorts"] = cohorts.filter(c("month") <= c("cohort").dt.offset_by(f"{COHORT_MONTHS}mo"))
    collected = dict(zip(tables, pl.collect_all(tables.values()), strict=True))
    # The page works the margin out from the cost.
    spare = ["margin"] if whole["totals"]["cost"].count() else MARGIN
    return _with_labels_apart(
        {name: one.drop(spare, strict=False) for name, one in collected.items()}
    )


def _rows_kept(figures: Figures, views: int, share: float) -> pl.Expr:
    """For each of a scope's `views`. All sources together are read most, so they give up their rows last."""

    def rows(sharing: int, part: float) -> int:
        fewest, most = _ROWS_PER_VIEW
        return math.ceil(part * max(fewest, min(_ROWS_PER_TABLE // (sharing * views), most)))

    scopes, wholes = figures.scopes.height, figures.scopes.filter(c("source").is_null())["scope"]
    of_a_whole = rows(min(scopes, 3 * len(wholes)), math.sqrt(share))
    is_whole = c("scope").is_in(wholes.implode())
    return pl.when(is_whole).then(of_a_whole).otherwise(rows(scopes, share))


def _rank(table: pl.DataFrame) -> pl.Expr:
    """A row's best place in its view by any column that it can be sorted by, gain or loss.

    Ties fall the same way every time.
    """

    def size(name: str) -> pl.Expr:
        return -c(name).abs().cast(pl.Float64).fill_null(0)

    tie = c("id" if "id" in table.columns else "name").hash()
    measures = [
        one for one in ("revenue", "units", "margin") if one in table and table[one].count()
    ]
    return pl.min_horizontal(
        pl.struct(size=size(one), revenue=size("revenue"), tie=tie).rank("ordinal").over(VIEW)
        for one in measures
    )


def _with_rest(ranked: pl.LazyFrame, leads: pl.Expr) -> pl.LazyFrame:
    """The leading rows, and one for the `others`. An order can have several statuses, so their orders have no sum."""
    summable = ("revenue", "amount", "units", "customers", *MARGIN)
    names = [name for name in ranked.collect_schema() if name in summable]
    sums = (pl.when(c(name).count() > 0).then(c(name).sum()) for name in names)
    named = ranked.filter((c("name") != UNKNOWN).any().over("scope")).with_columns(leads=leads)
    rest = named.filter(~c("leads")).group_by(VIEW).agg(*sums, others=pl.len())
    leading = named.filter("leads").drop("leads", "rank")
    return pl.concat([leading, rest], how="diagonal_relaxed")


def _monthly(ranked: pl.LazyFrame, limit: pl.Expr) -> pl.LazyFrame:
    """What runs of months are added up from: the same names in every month, so that each one's sum is whole.

    A scope whose months lose no row needs no such table.
    """
    ranked = ranked.filter((_IS_MONTH & (c("rank") > limit)).any().over("scope"))
    key = ["scope", "id" if "id" in ranked.collect_schema() else "name"]
    leaders = ranked.filter(_IS_ALL_TIME, c("rank") <= limit).select(*key, "rank")
    months = ranked.filter(_IS_MONTH).drop("rank", "orders", "customers", strict=False)
    return _with_rest(months.join(leaders, on=key, how="left"), c("rank").is_not_null())


def _place_months(places: pl.DataFrame, months: pl.LazyFrame) -> pl.LazyFrame:
    leaders = places.filter(_rank(places) <= _PLACES_BY_MONTH).select(*VIEW, "name", leader="name")
    return (
        months.filter((c("month").min() < c("month").max()).over(VIEW))
        .join(leaders.lazy(), on=[*VIEW, "name"], how="left")
        .group_by(*VIEW, "month", name="leader")
        .agg(c("revenue").sum())
    )


def _drawn(trend: pl.LazyFrame) -> pl.LazyFrame:
    """A day, week or month is the same in every period, unless the period cuts it short.

    So a period keeps only its first and last week and month, and the page finds the others under all time.
    """
    trend = trend.filter(~_KEY.str.starts_with(COMPARED))
    is_at_an_end = (c("start") == c("start").min()) | (c("start") == c("start").max())
    return trend.filter(_IS_ALL_TIME | ((c("grain") != "day") & is_at_an_end.over(*VIEW, "grain")))


def _with_labels_apart(tables: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """A product's id, name and category are held once, and its rows have the number of that `label`."""
    lists = {name: tables[name] for name in ("products", "monthly products")}
    labels = (
        pl.concat(one.select(_LABEL) for one in lists.values()).drop_nulls().unique().sort("id")
    )
    numbers = labels.select("id").with_row_index("label")
    numbered = {
        name: one.join(numbers, on="id", how="left").drop(_LABEL) for name, one in lists.items()
    }
    return tables | numbered | {"labels": labels}
