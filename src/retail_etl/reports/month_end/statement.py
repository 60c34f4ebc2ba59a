"""A period's totals, the same by month, source and category, and what they leave out."""

from typing import Any

import polars as pl

from retail_etl.model.columns import WIDE_MONEY
from retail_etl.model.errors import UsageError
from retail_etl.model.month_end import Statement
from retail_etl.model.tables import EXCLUDED, FILES, PRODUCTS, REJECTS, UNKNOWN
from retail_etl.reports.month_end import advice, takings
from retail_etl.reports.month_end import lines as counted
from retail_etl.reports.month_end.conversion import factors, times_factor
from retail_etl.reports.month_end.rounding import to_minor_units
from retail_etl.reports.month_end.spans import span_of
from retail_etl.reports.refusals import still_refused
from retail_etl.star.valuing import is_a_row
from retail_etl.storage.snapshot import Snapshot

c = pl.col


def draw_up(state: Snapshot, period: str, source: str | None, into: str | None) -> Statement:
    source = source and stored_source(state, source)
    is_wanted = c("day").is_between(*span_of(period)) & (c("source") == source if source else True)
    own = counted.in_own_currency(state).filter(is_wanted)
    sides, unrated = [own], own.clear()
    if into:
        rated, unrated = (lines.filter(is_wanted) for lines in counted.converted(state, into))
        sides = [rated, unrated]
    refunds = _cube_of_refunds(state, takings.paid_back(state).filter(is_wanted), into)
    cubes = [*(_cube(state, lines, counted.measures()) for lines in sides), refunds]
    cube = pl.concat(cubes, how="diagonal_relaxed")
    totals = _sums(cube, into)
    return Statement.model_validate(
        {
            "run_id": state.record.run_id,
            "period": period,
            "first_day": cube["first_day"].min(),
            "last_day": cube["last_day"].max(),
            "source": source,
            "into": into,
            "totals": totals,
            **{f"by_{key}": _sums(cube, into, key) for key in ("month", "source", "category")},
            "left_out": _left_out(state, own, unrated, is_wanted),
            "refused_files": still_refused(state),
            "notes": [*advice.on_rates(unrated, into), *advice.on_costs(state, own, totals)],
        }
    )


def stored_source(state: Snapshot, typed: str) -> str:
    """Its name as the warehouse spells it."""
    sales = state.scan(FILES).filter("in_force", c("role").is_null())
    known: list[str] = sales.select("source").unique().collect()["source"].sort().to_list()
    found = [one for one in known if one == typed] or [
        one for one in known if one.casefold() == typed.casefold()
    ]
    if not found:
        raise UsageError(
            f"There is no source {typed!r}. The sources are: {', '.join(known) or 'none yet'}."
        )
    return found[0]


def _cube(state: Snapshot, lines: pl.LazyFrame, sums: dict[str, pl.Expr]) -> pl.DataFrame:
    by_product = lines.group_by(
        "currency", "source", "product_id", month=c("day").dt.month_start()
    ).agg(**sums, lines=pl.len(), first_day=c("day").min(), last_day=c("day").max())
    categories = state.scan(PRODUCTS).select("product_id", c("category").fill_null(UNKNOWN))
    cube = by_product.join(categories, on="product_id")
    return cube.with_columns(c("month").dt.to_string("%Y-%m")).collect(engine="streaming")


def _cube_of_refunds(state: Snapshot, refunds: pl.DataFrame, into: str | None) -> pl.DataFrame:
    """Those of gift cards and tips. One without a rate keeps its own currency."""
    if into:
        wanted = refunds.with_columns(from_currency="currency", to_currency=pl.lit(into))
        refunds = factors(state, wanted).with_columns(
            c("factor").fill_null(1),
            currency=pl.when(c("factor").is_null()).then("currency").otherwise("to_currency"),
        )
        refunds = refunds.with_columns(map(times_factor, takings.NAMES))
    others = counted.measures().keys() - {"cost", "margin"}
    sums = dict.fromkeys(others, pl.lit(0, WIDE_MONEY)) | {
        one: c(one).sum() for one in takings.NAMES
    }
    return _cube(state, refunds.lazy(), sums)


def _sums(cube: pl.DataFrame, into: str | None, *keys: str) -> list[dict[str, Any]]:
    """The busiest currency comes first. Converted money is rounded once it is summed."""
    names = list(counted.measures())
    sums = (
        cube.with_columns(c("lines").sum().over("currency"))
        .group_by("currency", *keys)
        .agg(
            *(pl.when(c(name).count() > 0).then(c(name).sum()) for name in names),
            c("lines").first(),
        )
    )
    is_converted = c("currency").eq_missing(into) & bool(into)
    sums = sums.with_columns(gross=c("revenue") + c("discounts") + c("returns"))
    sums = sums.with_columns(margin=c("revenue") - c("revenue_without_cost") - c("cost"))
    sums = pl.concat([to_minor_units(sums.filter(is_converted), into), sums.filter(~is_converted)])
    order = [-c("revenue"), *keys] if keys and keys != ("month",) else [*keys]
    return (
        sums.sort(~is_converted, -c("lines").cast(pl.Int64), "currency", *order)
        .drop("lines")
        .to_dicts()
    )


def _left_out(
    state: Snapshot, lines: pl.LazyFrame, unrated: pl.LazyFrame, is_wanted: pl.Expr
) -> list[dict[str, Any]]:
    """A bad row without a date may be of any period, and so is shown with each."""
    rejects = state.scan(REJECTS).filter(c("state").is_in(["open", "dismissed"]))
    rejects = rejects.rename({"order_date": "day"}).filter(is_wanted.fill_null(True))
    why = (
        pl.when(c("status") == EXCLUDED)
        .then(pl.lit("excluded"))
        .when(c("kind") == "other")
        .then(pl.lit("not_sales"))
        .when("is_voided")
        .then(pl.lit("void"))
        .when(c("kind") == "fee")
        .then(pl.lit("fees"))
    )
    set_aside = (
        pl.when(c("day").is_null())
        .then(pl.lit("undated"))
        .otherwise(c("state").replace("open", "quarantined"))
    )
    parts = [
        rejects.with_columns(what=set_aside),
        lines.filter(is_a_row()).with_columns(what=why),
        unrated.filter(c("revenue") != 0).with_columns(what=pl.lit("no_rate"), amount="revenue"),
    ]
    rows = pl.concat(
        part.select("what", "source", "currency", "amount").drop_nulls("what") for part in parts
    )
    sums = rows.group_by("what", "source", "currency").agg(c("amount").abs().sum(), rows=pl.len())
    return sums.sort("what", "source", "currency").collect(engine="streaming").to_dicts()
