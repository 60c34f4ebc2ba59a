"""One choice of filters as typed results: what `dashboard --json` prints."""

import datetime as dt
from collections.abc import Iterable
from typing import Any

import polars as pl

from retail_etl.model.errors import UsageError
from retail_etl.model.tables import UNKNOWN
from retail_etl.reports.dashboard.figures import BEFORE, Figures
from retail_etl.reports.dashboard.model import View
from retail_etl.reports.dashboard.periods import ALL, Period

_BREAKDOWNS = (
    "products",
    "categories",
    "segments",
    "statuses",
    "places",
    "place_months",
    "top_customers",
)

c = pl.col


def sources_of(figures: Figures) -> list[str]:
    return figures.scopes["sources"].explode().drop_nulls().unique().sort().to_list()


def choose(figures: Figures, period: str, source: str | None, currency: str | None) -> list[View]:
    """A view for each currency that the source has, or for the one that is named."""
    periods = {one.key: one for one in figures.periods}
    _require("period", period, periods or [ALL])
    scopes = figures.scopes.filter(c("source").is_null())
    if source is not None:
        _require("source", source, sources_of(figures))
        scopes = figures.scopes.filter(
            c("sources").list.len() == 1, c("sources").list.first() == source
        )
    if currency is not None:
        _require("currency", currency.upper(), scopes["currency"].drop_nulls())
        scopes = scopes.filter(currency=currency.upper())
    return [
        _view(figures, scope, unit, periods[period])
        for scope, unit in scopes.select("scope", "currency").rows()
    ]


def _require(what: str, choice: str, choices: Iterable[str]) -> None:
    if choice not in (known := list(choices)):
        others = f"Choose from {', '.join(known)}." if known else f"Leave --{what} out."
        raise UsageError(f"There are no orders for the {what} {choice!r}. {others}")


def _view(figures: Figures, scope: int, currency: str | None, period: Period) -> View:
    def rows(table: str, key: str = period.key) -> pl.DataFrame:
        return figures.tables[table].filter(scope=scope, period=key)

    def totals(key: str, span: tuple[dt.date, dt.date]) -> dict[str, Any]:
        return {"start": span[0], "end": span[1], **next(iter(rows("totals", key).to_dicts()), {})}

    view: dict[str, Any] = totals(period.key, period.span) | {table: [] for table in _BREAKDOWNS}
    view["before"] = period.before and totals(BEFORE + period.key, period.before)
    for table in figures.tables.keys() & _BREAKDOWNS:
        if ((found := rows(table))["name"] != UNKNOWN).any():
            ranked = found.sort(
                -c("revenue"), "name", pl.selectors.by_name("id", "month", require_all=False)
            )
            view[table] = ranked.to_dicts()
    trend = rows("trend").sort("start")
    view["trend"] = {
        grain: trend.filter(grain=grain).to_dicts() for grain in ("day", "week", "month")
    }
    began = c("cohort").is_between(period.first_cohort, period.span[1])
    view["cohorts"] = (
        figures.tables["cohorts"].filter(began, scope=scope).sort("cohort", "month").to_dicts()
    )
    return View(currency=currency, **view)
