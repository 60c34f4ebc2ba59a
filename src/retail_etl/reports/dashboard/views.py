"""One choice of filters as typed results: what `dashboard --json` prints."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from retail_etl.model.errors import UsageError
from retail_etl.model.tables import UNKNOWN
from retail_etl.reports.dashboard.figures import BEFORE, COMPARED, Figures
from retail_etl.reports.dashboard.model import View
from retail_etl.reports.month_end.rounding import to_minor_units
from retail_etl.reports.month_end.spans import ALL, Span

_BREAKDOWNS = (
    "products",
    "categories",
    "segments",
    "statuses",
    "sources",
    "customer_groups",
    "places",
    "place_months",
    "top_customers",
)

c = pl.col


def sources_of(figures: Figures) -> list[str]:
    return figures.scopes["sources"].explode().drop_nulls().unique().sort().to_list()


def choose(figures: Figures, period: str, source: str | None, currency: str | None) -> list[View]:
    """A view for each currency that the source has, or for the one that is named."""
    _require("period", period, figures.choices or [ALL])
    scopes = figures.scopes.filter(c("source").is_null())
    if source is not None:
        _require("source", source, sources_of(figures))
        scopes = figures.scopes.filter(
            c("sources").list.len() == 1, c("sources").list.first() == source
        )
    if currency is not None:
        _require("currency", currency.upper(), scopes["currency"].drop_nulls())
        scopes = scopes.filter(currency=currency.upper())
    return [_view(figures, scope, period) for scope in scopes["scope"]]


def rows_of(figures: Figures, table: str, scope: int, period: str) -> pl.DataFrame:
    """A view's part of a table. Some tables are the same in every period."""
    rows = figures.tables[table].filter(scope=scope)
    if "period" in rows.columns:
        rows = rows.filter(c("period").cast(pl.String) == period)
    is_converted = figures.into and figures.scopes["currency"][scope] == figures.into
    return to_minor_units(rows, figures.into) if is_converted else rows


def _require(what: str, choice: str, choices: Iterable[str]) -> None:
    if choice not in (known := list(choices)):
        others = f"Choose from {', '.join(known)}." if known else f"Leave --{what} out."
        raise UsageError(f"There are no orders for the {what} {choice!r}. {others}")


def _view(figures: Figures, scope: int, key: str) -> View:
    period = next(one for one in figures.periods[scope] if one.key == key)

    def rows(table: str, key: str = key) -> pl.DataFrame:
        return rows_of(figures, table, scope, key)

    def totals(key: str, span: Span) -> dict[str, Any]:
        return {"start": span[0], "end": span[1], **next(iter(rows("totals", key).to_dicts()), {})}

    view: dict[str, Any] = totals(period.key, period.span) | {table: [] for table in _BREAKDOWNS}
    view["before"] = period.before and totals(BEFORE + period.key, period.before)
    is_cut = period.compared != period.span
    view["compared"] = period.compared and totals(COMPARED * is_cut + key, period.compared)
    view["taxes"] = rows("taxes").sort("month").to_dicts()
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
    return View(
        currency=figures.scopes["currency"][scope],
        newest_order=figures.reaches[scope].newest_sale,
        place=figures.places.get(scope),
        **view,
    )
