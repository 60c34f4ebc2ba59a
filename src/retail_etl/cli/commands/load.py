"""Commands that read exports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
from retail_etl.cli.output import print_json, progress_bar, say, show_page

if TYPE_CHECKING:
    from retail_etl.model.results import RunResult


@app.command(rich_help_panel="Load")
@with_settings
def load(
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE…", help="Files, folders, patterns, s3://…, postgresql://…; - is stdin."
        ),
    ],
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    contract: ContractFile = None,
    dry_run: DryRun = False,
    dashboard: Dashboard = True,
    open_page: Annotated[bool, Option("--open", help="Open the dashboard in a browser.")] = False,
    engine: Annotated[Literal["local", "spark"], Option(help="Where the work is done.")] = "local",
    master: Annotated[
        str | None, Option(metavar="URL", help="Spark's master, unless spark-submit gives it.")
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Load order exports: quarantine bad rows, reconcile, and commit all or nothing."""
    from retail_etl.api.loading import load
    from retail_etl.cli.asking import run_and_ask

    def run(answered: dict[str, Any]) -> "RunResult":
        with progress_bar() as progress:
            return load(
                *files,
                warehouse=warehouse,
                contract=contract,
                dry_run=dry_run,
                dashboard=dashboard,
                engine=engine,
                master=master,
                progress=progress,
                **answered,
            )

    is_stream = any(file == "-" or Path(file).is_fifo() for file in files if len(file) < 255)
    result = run_and_ask(run, settings, as_json=as_json, can_repeat=not is_stream)
    if open_page and result.dashboard:
        show_page(result.dashboard)


@app.command(rich_help_panel="Load")
@with_settings
def init(
    file: Annotated[str, Argument(help="A typical export.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write it.")
    ] = "contract.toml",
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    contract: ContractFile = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Write the contract that a file suggests, to edit and keep."""
    from retail_etl.api.loading import init

    path = init(file, output, contract=contract, **settings)
    open_questions = [
        line.removeprefix("# ")
        for line in path.read_text("utf-8").splitlines()
        if line.startswith("# TO DO")
    ]
    if as_json:
        print_json({"contract": str(path), "open_questions": open_questions})
    else:
        say(
            "\n".join(
                [
                    f"Wrote {path}. Edit it, then: retail-etl load {file} --contract {path}",
                    *open_questions,
                ]
            )
        )
