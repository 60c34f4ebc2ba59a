"""Pages for people: the dashboard, and a run's report."""

import datetime as dt
import os
from collections.abc import Callable
from pathlib import Path

from retail_etl.api.queries import open_warehouse, state_as_of
from retail_etl.api.reading import on_the_newest_state
from retail_etl.model.errors import UsageError
from retail_etl.model.results import RunResult
from retail_etl.reports.dashboard import KEY, build, orders, views, write
from retail_etl.reports.dashboard.figures import Wishes
from retail_etl.reports.dashboard.model import Dashboard, Orders, Selection
from retail_etl.reports.month_end.conversion import code_of
from retail_etl.reports.query import in_this_format
from retail_etl.storage import pages
from retail_etl.storage.ledger import find_run
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store

__all__ = ["Selection", "dashboard", "dashboard_page", "orders_behind", "report", "report_page"]

_TABS = "<!--tabs-->"  # where the dashboard's template leaves room for the web app's


@on_the_newest_state
def dashboard(
    *,
    warehouse: Location = None,
    period: str = "all",
    source: str | None = None,
    currency: str | None = None,
    into: str | None = None,
    as_of: str | dt.date | None = None,
    names: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> Dashboard:
    """Write the page, into the warehouse or to `output`, and return the figures of one choice of its filters.

    Args:
        period: `7d`, `30d`, `90d`, or as for `statement`, such as `2026-08` or `2026-07..2026-09`.
        into: Convert to this currency, at the loaded exchange rates.
        as_of: A run or a day: the figures as they were then.
        names: Add the top customers.
    """
    state = state_as_of(warehouse, as_of)
    wishes = Wishes(
        names=names,
        into=code_of(into) if into else None,
        period=period,
        as_of=str(as_of) if as_of else None,
        links_reports=not output,
    )
    edition = build(state, wishes)
    chosen = views.choose(edition.figures, period, source, currency)
    if wishes.links_reports:
        for run in edition.quality.runs:
            report(run.run_id, warehouse=warehouse)
    return Dashboard(
        views=chosen,
        address=_save(edition.html, output) if output else write(state.store, edition),
        run_id=edition.state.record.run_id,
        period=period,
        source=source,
        into=wishes.into,
        periods=list(edition.figures.choices),
        sources=views.sources_of(edition.figures),
        place=chosen[0].place if chosen else None,
        quality=edition.quality,
    )


@on_the_newest_state
def report(
    run_id: str, *, warehouse: Location = None, output: str | os.PathLike[str] | None = None
) -> str:
    """Write one run's report as a page, into the warehouse or to `output`, and return its address."""
    from retail_etl.reports.run_report import run_report

    state = open_warehouse(warehouse)
    entry = find_run(state, run_id)
    html = run_report(entry.result(), entry)
    if output:
        return _save(html, output)
    key = f"dashboard/runs/{entry.run_id}.html"
    pages.write(state.store, key, html)
    return state.store.address(key)


@on_the_newest_state
def dashboard_page(
    warehouse: Location = None, *, tabs: str = "", period: str = "all", into: str | None = None
) -> str:
    """The HTML of the newest state: the stored page, if that will do. `tabs` is the web app's markup."""
    state = Snapshot.newest(Store(warehouse))
    wishes = Wishes(period=period, into=code_of(into) if into else None)
    html = pages.read(state.store, KEY) or ""
    if wishes != Wishes() or state.record.run_id not in html or _TABS not in html:
        html = build(state, wishes).html
    return html.replace(_TABS, tabs, 1)


@on_the_newest_state
def orders_behind(chosen: Selection, offset: int, limit: int, warehouse: Location = None) -> Orders:
    """The orders that make up one of the dashboard's figures."""
    with in_this_format(open_warehouse(warehouse)) as state:
        return orders.behind(state, chosen, offset, limit)


@on_the_newest_state
def report_page(run_id: str, reword: Callable[[RunResult], RunResult], warehouse: Location) -> str:
    """The HTML of a run's report."""
    from retail_etl.reports.run_report import run_report

    entry = find_run(Snapshot.newest(Store(warehouse)), run_id)
    return run_report(reword(entry.result()), entry)


def _save(html: str, output: str | os.PathLike[str]) -> str:
    path = Path(output).expanduser().resolve()
    if path.suffix.lower() not in (".html", ".htm"):  # a slip must not overwrite an export
        raise UsageError(f"--output takes the name of an .html file, not {os.fspath(output)}.")
    try:
        path.write_bytes(html.encode())
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Choose another name with --output."
        ) from None
    return str(path)
