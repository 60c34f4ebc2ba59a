"""The page: the figures of every view, cut down to what a file that gets mailed can hold."""

import datetime as dt
import json

import polars as pl
from markupsafe import Markup

from retail_etl.model.columns import WIDE_MONEY, is_unknown
from retail_etl.model.tables import UNKNOWN
from retail_etl.model.wording import affixes
from retail_etl.reports import pages
from retail_etl.reports.dashboard import definitions
from retail_etl.reports.dashboard.figures import BEFORE, VIEW, Figures
from retail_etl.reports.dashboard.model import Quality
from retail_etl.reports.dashboard.periods import ALL
from retail_etl.reports.dashboard.views import sources_of

_ROWS_PER_TABLE = (
    15_000  # shared between the views, with a third as many again for those of all time
)
_ROWS_PER_VIEW = (10, 2_000)
_PLACES_BY_MONTH = 6
_COHORT_MONTHS = 12
_NAME_LENGTH = 160
_STATIC_PRODUCTS = 10

c = pl.col


def render(figures: Figures, quality: Quality, run_id: str) -> str:
    tables = _trimmed(figures) if figures.tables else {}
    scopes = figures.scopes.to_dicts()
    data = {
        "before": BEFORE,
        "place": figures.place,
        "cohortMonths": _COHORT_MONTHS,
        "periods": [
            vars(period) | {"firstCohort": period.first_cohort} for period in figures.periods
        ],
        "scopes": [scope | {"affixes": affixes(scope["currency"])} for scope in scopes],
    }
    columns = ",".join(f'"{name}":{_columns(table)}' for name, table in tables.items())
    payload = f'{json.dumps(data, default=str)[:-1]},"tables":{{{columns}}}}}'
    return pages.render(
        "dashboard.html",
        ["base.css", "dashboard.css"],
        ["format.js", "tables.js", "charts.js", "cards.js", "sections.js", "dashboard.js"],
        # So that no text can end the script element.
        payload=Markup(payload.replace("<", "\\u003c")),
        overview=[
            _overview(tables, scope["scope"]) | scope for scope in scopes if scope["source"] is None
        ],
        periods=figures.periods,
        sources=sources_of(figures),
        has_names="top_customers" in tables,
        quality=quality,
        has_write_offs=any(one.revenue != one.amounts["counted"] for one in quality.money),
        definitions=definitions.WORDS,
        run_id=run_id,
        built_at=dt.datetime.now(dt.UTC),
    )


def _trimmed(figures: Figures) -> dict[str, pl.DataFrame]:
    tables = {name: table.lazy() for name, table in figures.tables.items()}
    totals, is_all_time = figures.tables["totals"], c("period") == ALL
    views = totals.filter(~c("period").cast(pl.String).str.starts_with(BEFORE)).height
    limit = (
        pl.when(is_all_time)
        .then(_ROWS_PER_TABLE // 3 // figures.scopes.height)
        .otherwise(_ROWS_PER_TABLE // views)
    )
    limit = limit.clip(*_ROWS_PER_VIEW)
    leaders = (
        tables["places"]
        .filter(_leads(_PLACES_BY_MONTH, "name"))
        .select(*VIEW, "name", leader="name")
    )
    tables["place_months"] = (
        tables["place_months"]
        .filter((c("month").min() < c("month").max()).over(VIEW))
        .join(leaders, on=[*VIEW, "name"], how="left")
        .group_by(*VIEW, "month", name="leader")
        .agg(c("revenue").sum())
    )
    for name in ("products", "categories", "segments", "statuses", "places"):
        ranked = (
            figures.tables[name]
            .with_columns(leads=_leads(limit, "id" if name == "products" else "name"))
            .lazy()
        )
        # An order can have several statuses, so the orders of the rest have no sum.
        sums = pl.selectors.by_name(
            "revenue", "amount", "units", "customers", require_all=False
        ).sum()
        rest = ranked.filter(~c("leads")).group_by(VIEW).agg(sums, others=pl.len())
        leading = ranked.filter("leads", (c("name") != UNKNOWN).any().over(VIEW)).drop("leads")
        tables[name] = pl.concat([leading, rest], how="diagonal_relaxed")
    # A day is the same in every period, and only a year's months are drawn against those of the period before.
    key = c("period").cast(pl.String)
    drawn = {
        "day": is_all_time,
        "week": ~key.str.starts_with(BEFORE),
        "month": ~key.str.contains("-"),
    }
    tables["trend"] = tables["trend"].filter(
        pl.any_horizontal((c("grain") == one) & drawn[one] for one in drawn)
    )
    cohorts = tables["cohorts"]
    tables["customer_months"] = cohorts.group_by("scope", "month").agg(
        new=(c("customers") * (c("cohort") == c("month"))).sum(),
        returning=(c("customers") * (c("cohort") < c("month"))).sum(),
    )
    tables["cohorts"] = cohorts.filter(
        c("month") <= c("cohort").dt.offset_by(f"{_COHORT_MONTHS}mo")
    )
    return dict(zip(tables, pl.collect_all(tables.values()), strict=True))


def _leads(count: int | pl.Expr, key: str) -> pl.Expr:
    """Whether a row is among its view's largest, gain or loss. Ties fall the same way every time."""
    size = pl.struct(size=-c("revenue").abs().cast(pl.Float64), tie=c(key).hash())
    return size.rank("ordinal").over(VIEW) <= count


def _columns(table: pl.DataFrame) -> str:
    """A JSON array with an object for each view, which has an array for each column. Money stays exact, as text."""
    compact = table.with_columns(pl.selectors.string().str.head(_NAME_LENGTH)).with_columns(
        pl.selectors.decimal()
        .cast(WIDE_MONEY)
        .cast(pl.String)
        .str.strip_chars_end("0")
        .str.strip_suffix(".")
    )
    return (
        compact.group_by(pl.selectors.by_name(*VIEW, "grain", require_all=False))
        .agg(pl.all())
        .write_json()
    )


def _overview(tables: dict[str, pl.DataFrame], scope: int) -> dict[str, object]:
    """What shows where scripts do not run, as in a mail program's preview."""
    products = tables["products"].filter(~is_unknown("id"), scope=scope, period=ALL)
    best = products.sort(-c("revenue"), "id").head(_STATIC_PRODUCTS)
    return {
        "totals": tables["totals"].filter(scope=scope, period=ALL).row(0, named=True),
        "products": best.to_dicts(),
    }
