"""Pages for people: the dashboard, and a run's report."""

import os
from pathlib import Path

from retail_etl.api.queries import open_warehouse
from retail_etl.model.errors import UsageError
from retail_etl.reports.dashboard import KEY, build, views, write
from retail_etl.reports.dashboard.model import Dashboard
from retail_etl.storage.ledger import find_run
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store


def dashboard(
    *,
    warehouse: Location = None,
    period: str = "all",
    source: str | None = None,
    currency: str | None = None,
    names: bool = False,
    output: str | os.PathLike[str] | None = None,
) -> Dashboard:
    """Write the page, into the warehouse or to `output`, and return the figures of one choice of its filters.

    `period` is `all`, `7d`, `30d`, `90d`, a year or a month such as `2026-08`. `names` adds the top customers.
    """
    state = open_warehouse(warehouse)
    edition = build(state, names=names)
    chosen = views.choose(edition.figures, period, source, currency)
    return Dashboard(
        views=chosen,
        address=_save(edition.html, output) if output else write(state.store, edition),
        run_id=edition.state.record.run_id,
        period=period,
        source=source,
        periods=[one.key for one in edition.figures.periods],
        sources=views.sources_of(edition.figures),
        place=edition.figures.place,
        quality=edition.quality,
    )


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
    state.store.put(key, html.encode())
    return state.store.address(key)


def dashboard_page(warehouse: Location = None) -> str:
    """The HTML of the newest state: the stored page, unless a run has left it behind."""
    state = Snapshot.newest(Store(warehouse))
    stored = (state.store.find(KEY) or b"").decode(errors="replace")
    return stored if state.record.run_id in stored else build(state).html


def report_page(run_id: str, warehouse: Location = None) -> str:
    """The HTML of a run's report, without the commands that a terminal would suggest."""
    from retail_etl.reports.run_report import run_report

    entry = find_run(Snapshot.newest(Store(warehouse)), run_id)
    return run_report(entry.result().model_copy(update={"next_steps": []}), entry)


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
