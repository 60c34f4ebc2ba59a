"""Commands for the questions that wait in the warehouse."""

from typing import Annotated

from typer import Argument

from retail_etl.cli.app import DEFAULT_WAREHOUSE, Dashboard, DryRun, Json, Warehouse, app
from retail_etl.cli.output import print_json, say


@app.command(rich_help_panel="Load")
def questions(warehouse: Warehouse = DEFAULT_WAREHOUSE, as_json: Json = False) -> None:
    """List the questions that loads have asked and nobody has answered."""
    from retail_etl.api.answering import questions
    from retail_etl.cli.summary import show_waiting

    found = questions(warehouse=warehouse)
    if as_json:
        print_json([one.model_dump(mode="json") for one in found])
    elif found:
        show_waiting(found, warehouse)
    else:
        say("No question waits.")


@app.command(rich_help_panel="Load")
def answer(
    run_id: Annotated[str, Argument(metavar="RUN", help="The run that asked, or `last`.")],
    number: Annotated[int, Argument(metavar="NUMBER", help="The answer, from 1.")],
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    dry_run: DryRun = False,
    dashboard: Dashboard = True,
    as_json: Json = False,
) -> None:
    """Answer a waiting question. Its file is loaded from the archive, in the place where it arrived."""
    from retail_etl.api.answering import answer
    from retail_etl.cli.summary import answering, finish

    result = answer(run_id, number, warehouse=warehouse, dry_run=dry_run, dashboard=dashboard)
    finish(result, as_json, None if dry_run else answering(result.run_id, warehouse))
