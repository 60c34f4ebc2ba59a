"""The ledger, and one run's report."""

from typing import Annotated

from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, Json, Warehouse, app
from retail_etl.cli.commands.dashboard import Open, Output
from retail_etl.cli.output import console, print_json, say, show_page, table
from retail_etl.model.errors import UsageError

_RUNS_SHOWN = 50


@app.command(rich_help_panel="Look")
def runs(
    run_id: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run's id, an end of it, or `last`.")
    ] = None,
    html: Annotated[
        bool, Option("--html", help="Write the run's report as an offline page.")
    ] = False,
    output: Output = None,
    open_page: Open = False,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """List the runs, or show one run's report."""
    from retail_etl.api import queries
    from retail_etl.cli.summary import show

    if html or output or open_page:
        from retail_etl.api.reporting import report

        if not run_id:
            raise UsageError("Name the run to report on, as in: retail-etl runs last --html")
        address = report(run_id, warehouse=warehouse, output=output)
        if as_json:
            print_json({"report": address})
        else:
            say(f"Report: {address}")
        if open_page:
            show_page(address)
        return
    if run_id:
        (print_json if as_json else show)(queries.run(run_id, warehouse=warehouse))
        return
    ledger = queries.runs(warehouse=warehouse)
    if as_json:
        print_json(ledger.to_dicts())
        return
    rows = [
        (
            run["run_id"],
            run["command"],
            "undone" if run["undone_by"] else run["status"],
            *(
                (run["rows_accepted"], run["rows_rejected"], run["amount_accepted"])
                if run["rows_read"]
                else [None] * 3
            ),
            ", ".join((run["files"] or [])[:3]) + ("…" if len(run["files"] or []) > 3 else ""),
        )
        for run in ledger.tail(_RUNS_SHOWN).to_dicts()
    ]
    console().print(table(["Run", "Command", "Status", "Good", "Bad", "Amount", "Files"], rows))
    if ledger.height > _RUNS_SHOWN:
        say(f"The last {_RUNS_SHOWN} of {ledger.height:,} runs. --json prints them all.", "dim")
