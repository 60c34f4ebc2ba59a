"""Commands for the questions that wait in the warehouse, and the answers that it remembers."""

from typing import Annotated

from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, Dashboard, DryRun, Json, Warehouse, app
from retail_etl.cli.output import console, print_json, say, table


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


@app.command(rich_help_panel="Load")
def remembered(
    forget: Annotated[
        str | None, Option(metavar="ID", help="Let later files go without this answer.")
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """List the answers that later files of the same source and header take."""
    from retail_etl.api.answering import forget_answer, remembered
    from retail_etl.cli.summary import finish

    if forget:
        finish(forget_answer(forget, warehouse=warehouse), as_json)
        return
    found = remembered(warehouse=warehouse)
    if as_json:
        print_json([one.model_dump(mode="json") for one in found])
    elif found:
        rows = [(one.id, one.source, one.file, one.meaning) for one in found]
        console().print(table(["Id", "Source", "Files like", "Answer"], rows))
    else:
        say("No answer is remembered.")
