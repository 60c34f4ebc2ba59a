"""The page: its figures as data for its script, and what shows without a script."""

import base64
import datetime as dt
import json
import re
import zlib
from typing import Any

import polars as pl
from markupsafe import Markup

from retail_etl.contract.decimals import places
from retail_etl.model.columns import WIDE_MONEY, is_unknown
from retail_etl.model.tables import RATES
from retail_etl.model.wording import affixes
from retail_etl.reports import pages
from retail_etl.reports.dashboard import definitions
from retail_etl.reports.dashboard.figures import BEFORE, COMPARED, VIEW, Figures, Wishes
from retail_etl.reports.dashboard.model import Quality
from retail_etl.reports.dashboard.periods import COVERAGE_TO_COMPARE, MONTH, is_free
from retail_etl.reports.dashboard.quality import left_out_by_day
from retail_etl.reports.dashboard.trimming import COHORT_MONTHS, trimmed
from retail_etl.reports.dashboard.views import rows_of, sources_of
from retail_etl.reports.month_end.spans import ALL
from retail_etl.storage.snapshot import Snapshot

_SCRIPTS = (
    *("format.js", "money.js", "tables.js", "charts.js", "cards.js", "views.js", "months.js"),
    *("served.js", "trust.js", "sections.js", "month_end.js", "dashboard.js"),
)
_SHARES = (1, 0.3, 0.1, 0.01)  # of the tables' usual rows, tried until the page is small enough
_LARGEST_DATA = 2_800_000
_PACKED_FROM = 1_000_000
_STATIC_PRODUCTS = 10

c = pl.col


def render(state: Snapshot, figures: Figures, quality: Quality, wishes: Wishes, run_id: str) -> str:
    wholes = figures.scopes.filter(c("source").is_null()).to_dicts()
    return pages.render(
        "dashboard.html",
        ["base.css", "dashboard.css"],
        list(_SCRIPTS),
        payload=Markup(_payload(state, figures, quality)),
        overview=[_overview(figures, scope["scope"]) | scope for scope in wholes],
        periods=figures.choices,
        months=[key for key in figures.choices if re.fullmatch(MONTH, key)],
        opens_on_period=is_free(wishes.period),
        into=figures.into,
        sources=sources_of(figures),
        has_names="top_customers" in figures.tables,
        quality=quality,
        has_write_offs=any(one.revenue != one.amounts["counted"] for one in quality.money),
        definitions=definitions.WORDS,
        run_id=run_id,
        built_at=dt.datetime.now(dt.UTC),
        wishes=wishes,
    )


def _payload(state: Snapshot, figures: Figures, quality: Quality) -> str:
    if not figures.tables:
        return "null"
    left_out = left_out_by_day(state)
    units = {*figures.scopes["currency"], *left_out["currency"]}
    rates = state.read(RATES)
    data = {
        "before": BEFORE,
        "compared": COMPARED,
        "coverage": COVERAGE_TO_COMPARE,
        "cohortMonths": COHORT_MONTHS,
        "newest": quality.newest_order,
        "into": figures.into,
        "convertible": sorted({*rates["from_currency"], *rates["to_currency"]} & units),
        "affixes": {unit or "": affixes(unit) for unit in units},
        "places": {unit or "": places(unit) for unit in units},
        "scopes": [_scope(figures, scope) for scope in figures.scopes.to_dicts()],
    }
    opening = json.dumps(data, default=str).removesuffix("}")
    for share in _SHARES:
        tables = trimmed(figures, share) | {"left_out": left_out}
        columns = ",".join(f'"{name}":{_columns(table)}' for name, table in tables.items())
        payload = _packed(f'{opening},"tables":{{{columns}}}}}')
        if len(payload) <= _LARGEST_DATA:
            break
    return payload


def _scope(figures: Figures, scope: dict[str, Any]) -> dict[str, Any]:
    reach = figures.reaches[scope["scope"]]
    return scope | {
        "place": figures.places.get(scope["scope"]),
        "firstSale": reach.first_sale,
        "newestSale": reach.newest_sale,
        "oldest": reach.oldest,
        "newest": reach.newest,
        "periods": [vars(period) for period in figures.periods[scope["scope"]]],
    }


def _packed(text: str) -> str:
    """JSON in which no text can end the script element. A large one is deflated into a single string."""
    plain = text.replace("<", "\\u003c")
    if len(plain) < _PACKED_FROM:
        return plain
    return f'"{base64.b64encode(zlib.compress(text.encode())).decode()}"'


def _columns(table: pl.DataFrame) -> str:
    """A JSON array with an object for each view, which has an array for each column. Money stays exact, as text."""
    exact = pl.selectors.decimal().cast(WIDE_MONEY).cast(pl.String)
    # Rows in order deflate to a fraction of their size.
    order = [
        name
        for name in ("what", "label", "cohort", "month", "since", "start", "day")
        if name in table
    ]
    ordered = table.sort(order) if order else table
    compact = ordered.with_columns(exact.str.strip_chars_end("0").str.strip_suffix("."))
    if keys := [name for name in (*VIEW, "grain") if name in table]:
        return compact.group_by(keys).agg(pl.all()).sort(keys).write_json()
    return compact.select(pl.all().implode()).write_json()


def _overview(figures: Figures, scope: int) -> dict[str, object]:
    """What shows where scripts do not run, as in a mail program's preview."""
    products = rows_of(figures, "products", scope, ALL).filter(~is_unknown("id"))
    best = products.sort(-c("revenue"), "id").head(_STATIC_PRODUCTS)
    return {
        "totals": rows_of(figures, "totals", scope, ALL).row(0, named=True),
        "products": best.with_columns(repeats=c("name").is_duplicated()).to_dicts(),
    }
