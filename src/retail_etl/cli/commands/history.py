"""Commands that change what is stored."""

from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from retail_etl.cli.app import (
    DEFAULT_WAREHOUSE,
    ContractFile,
    Dashboard,
    DryRun,
    Json,
    Warehouse,
    app,
    with_settings,
)
from retail_etl.cli.output import confirm, console, print_json, say, table

OfRun = Annotated[str | None, Option("--run", metavar="RUN", help="Only the rejects of this run.")]
WithReason = Annotated[
    str | None, Option("--reason", metavar="CODE", help="Only the rejects with this reason.")
]


@app.command(rich_help_panel="Change")
def rejects(
    reject_ids: Annotated[
        list[str] | None, Argument(metavar="[REJECT_ID…]", help="Only these rejects.")
    ] = None,
    export: Annotated[
        str | None, Option(metavar="F.csv|F.xlsx", help="Write the open ones, to fix and replay.")
    ] = None,
    dismiss: Annotated[
        bool, Option("--dismiss", help="Close the open ones, as not to be fixed.")
    ] = False,
    run_id: OfRun = None,
    reason: WithReason = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Summarise the quarantined rows by reason, export them, or dismiss them."""
    from retail_etl.api import history, queries
    from retail_etl.cli.summary import finish
    from retail_etl.model.wording import money

    chosen: dict[str, Any] = {
        "warehouse": warehouse,
        "run_id": run_id,
        "reason": reason,
        "reject_ids": reject_ids or (),
    }
    summary = queries.rejects(export=export, **chosen)
    if dismiss:
        finish(history.dismiss(**chosen), as_json)
    elif as_json:
        print_json(summary)
    else:
        say(
            "Rejects: "
            + (", ".join(f"{count:,} {state}" for state, count in summary.states.items()) or "none")
            + ".",
            "bold",
        )
        if summary.reasons:
            rows = [
                (one.reason, f"{one.rows:,}", money(one.amount, one.currency))
                for one in summary.reasons
            ]
            console().print(table(["Open, by reason", "Rows", "Amount"], rows, ["Rows", "Amount"]))
        if export:
            say(f"Wrote {export}. Fix its rows, then: retail-etl replay {export}")
        elif summary.reasons:
            say("To fix them in a spreadsheet: retail-etl rejects --export rejects.xlsx")


@app.command(rich_help_panel="Change")
@with_settings
def replay(
    file: Annotated[str | None, Argument(help="An edited rejects export.")] = None,
    run_id: OfRun = None,
    reason: WithReason = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    contract: ContractFile = None,
    dry_run: DryRun = False,
    dashboard: Dashboard = True,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Load a corrected rejects export, or retry the open rejects under other settings."""
    from retail_etl.api.history import replay
    from retail_etl.cli.asking import run_and_ask

    options: dict[str, Any] = {
        "run_id": run_id,
        "reason": reason,
        "dry_run": dry_run,
        "dashboard": dashboard,
    }
    run_and_ask(
        lambda answered: replay(
            file, warehouse=warehouse, contract=contract, **options, **answered
        ),
        settings,
        as_json=as_json,
        can_repeat=file != "-",
    )


@app.command(rich_help_panel="Change")
def undo(
    run_id: Annotated[
        str,
        Argument(
            metavar="RUN", help="A run's id, an end of it, `last`, or a decision such as D12."
        ),
    ],
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    dry_run: DryRun = False,
    dashboard: Dashboard = True,
    as_json: Json = False,
) -> None:
    """Take one earlier load, replay, dismissal, rebuild or decision out of force."""
    from retail_etl.api.history import undo
    from retail_etl.cli.summary import finish

    finish(undo(run_id, warehouse=warehouse, dry_run=dry_run, dashboard=dashboard), as_json)


@app.command(rich_help_panel="Change")
def rebuild(
    originals: Annotated[
        list[str] | None,
        Argument(metavar="FILE", help="Files loaded before, to stand in for lost archives."),
    ] = None,
    contract: Annotated[
        str | None, Option(metavar="FILE", help="Also carry this contract's extra columns.")
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    dry_run: DryRun = False,
    dashboard: Dashboard = True,
    as_json: Json = False,
) -> None:
    """Make the tables again from the archives, settings and decisions. It can be undone."""
    from retail_etl.api.history import rebuild
    from retail_etl.cli.summary import finish

    result = rebuild(
        *originals or (),
        warehouse=warehouse,
        contract=contract,
        dry_run=dry_run,
        dashboard=dashboard,
    )
    finish(result, as_json)


@app.command(rich_help_panel="Change")
def forget(
    customer_id: Annotated[
        str, Argument(help="From dim_customers, or the customer's email or full name.")
    ],
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
    contract: Annotated[
        str | None, Option(metavar="FILE", help="Also publish to this contract's targets.")
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Remove a customer's details from the whole warehouse for good, and keep the totals."""
    from retail_etl.api.history import forget
    from retail_etl.cli.summary import finish, show_erased

    forgetting = partial(forget, customer_id, warehouse=warehouse, contract=contract)
    previewed = None
    if not (yes or dry_run):
        preview = forgetting(dry_run=True)
        show_erased(preview, error=True)
        question = "Forget them? This cannot be undone, and --as-of will reach back no further."
        confirm("`forget`", question)
        previewed = preview.based_on
    finish(forgetting(dry_run=dry_run, if_version=previewed), as_json)


@app.command(rich_help_panel="Change")
def compact(
    keep_versions: Annotated[
        int | None, Option(min=0, metavar="DAYS", help="Also drop older versions.")
    ] = None,
    keep_archives: Annotated[
        int | None, Option(min=0, metavar="DAYS", help="Also drop older archives and rejects.")
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Merge small files and delete those that nothing needs. Safe beside running loads."""
    from retail_etl.api.history import compact
    from retail_etl.cli.summary import finish

    finish(
        compact(
            warehouse=warehouse, keep_versions_days=keep_versions, keep_archives_days=keep_archives
        ),
        as_json,
    )
