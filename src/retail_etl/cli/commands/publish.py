"""The command that copies the tables elsewhere."""

from typing import Annotated, Literal

from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, Json, Warehouse, app
from retail_etl.cli.output import console, print_json, say, table


@app.command(rich_help_panel="Share")
def publish(
    target: Annotated[
        str,
        Argument(
            help="postgresql://user@host/database, shop.sqlite, or a folder or s3:// prefix with --format."
        ),
    ] = "",
    form: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        Option("--format", help="Write plain files, one for each table."),
    ] = None,
    replace: Annotated[
        bool,
        Option("--replace", help="Send every row again, even over another warehouse's tables."),
    ] = False,
    show_ddl: Annotated[
        bool, Option("--ddl", help="Only print the SQL that creates the tables.")
    ] = False,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Copy the tables to PostgreSQL, SQLite or plain files. Only what changed is sent."""
    from retail_etl.api.publishing import ddl, publish

    if show_ddl:
        script = ddl(target or "postgresql://", warehouse=warehouse)
        if as_json:
            print_json({"ddl": script})
        else:
            say(script)
        return
    result = publish(target, warehouse=warehouse, format=form, replace=replace)
    if as_json:
        print_json(result)
        return
    say(result.message, "bold green")
    if result.status == "published":
        header = ["Table", "Rows", "Written", "Removed"]
        rows = [
            [name, *(f"{count:,}" for _, count in counts)] for name, counts in result.tables.items()
        ]
        say()
        console().print(table(header, rows, header[1:]))
