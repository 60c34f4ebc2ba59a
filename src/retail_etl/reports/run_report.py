"""One run's report as an offline page."""

from retail_etl.model.results import Balance, Rows, RunResult, bridge_rows
from retail_etl.reports import pages
from retail_etl.storage.ledger import RunEntry


def run_report(run: RunResult, entry: RunEntry | None = None) -> str:
    """The page's HTML. `entry`, the run's row in `runs`, adds its time, its commit and whether it was undone."""
    sides: list[Rows | Balance] = [run.rows, *run.money]
    return pages.render(
        "run.html",
        ["base.css"],
        ["tables.js"],
        run=run,
        entry=entry,
        bridge=bridge_rows(run.bridge),
        balances=all(one.read == one.accepted + one.rejected for one in sides),
        untouched=not any(table.rewritten for table in run.tables.values()),
    )
