"""Commands that look at a warehouse."""

from typing import Annotated

import typer
from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, AsOf, Json, Warehouse, app
from retail_etl.cli.output import console, json_rows, print_json, say, table
from retail_etl.model.wording import plural

_ROWS_SHOWN = 200


@app.command(rich_help_panel="Look")
def sql(
    query: Annotated[
        str, Argument(help="SQL, a .sql file, or a shipped query such as summary-by-status.")
    ],
    as_of: AsOf = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Save the rows as .csv, .xlsx or .parquet."),
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Query the tables."""
    from retail_etl.api.queries import sql

    rows = sql(query, warehouse=warehouse, as_of=as_of, output=output)
    if output and as_json:
        print_json({"output": output, "rows": rows.height})
        return
    if output:
        say(f"Wrote {plural(rows.height, 'row')} to {output}.")
        return
    if as_json:
        print_json(json_rows(rows.to_dicts()))
        return
    console().print(table(rows.columns, rows.head(_ROWS_SHOWN).rows()))
    if rows.height > _ROWS_SHOWN:
        say(f"The first {_ROWS_SHOWN} of {rows.height:,} rows. --output saves them all.", "yellow")


@app.command(rich_help_panel="Look")
def trace(
    order_id: Annotated[str, Argument(help="As in the export.")],
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Show every version of an order, with its run, file, line and original text."""
    from retail_etl.api.queries import trace

    found = trace(order_id, warehouse=warehouse)
    if as_json:
        print_json(found)
        return
    for version in found.versions:
        replaced = f" by run {version.replaced_by}" if version.replaced_by else ""
        say(
            f"Order {version.order_id} of source {version.source}: {version.state}{replaced}",
            "bold",
        )
        say(f"Run {version.run_id}, file {version.file}, SHA-256 {version.sha256}")
        rows = [[line.source_line, *line.values.values()] for line in version.lines]
        console().print(table(["line", *version.lines[0].values], rows))
        for line in version.lines:
            cells = ", ".join(
                f"{name}={value}" for name, value in (line.original or {}).items() if value
            )
            say(f"line {line.source_line}: {cells or '(the original was not kept)'}", "dim")
        say()


@app.command(rich_help_panel="Look")
def decisions(
    run_id: Annotated[
        str | None, Option("--run", metavar="RUN", help="Only those of this run.")
    ] = None,
    undone: Annotated[bool, Option("--undone", help="Also those that were undone.")] = False,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """List the fixes, dismissals and settled conflicts. `undo` takes the id of each."""
    from retail_etl.api.queries import decisions

    found = decisions(warehouse=warehouse, run_id=run_id, undone=undone)
    if as_json:
        print_json([decision.model_dump(mode="json") for decision in found])
        return
    rows = [
        (
            one.id,
            f"{one.kind}, undone" if one.undone_by else one.kind,
            one.source,
            one.order_id,
            one.reject_id,
            ", ".join(one.reasons),
            ", ".join(f"{name}={value}" for name, value in (one.cells | one.settings).items()),
            one.run_id,
        )
        for one in found[-_ROWS_SHOWN:]
    ]
    header = ["Id", "Kind", "Source", "Order", "Reject", "Reasons", "Sets", "Run"]
    console().print(table(header, rows) if rows else "There are no decisions.")
    if len(found) > _ROWS_SHOWN:
        say(f"The last {_ROWS_SHOWN} of {len(found):,}. --json prints them all.", "yellow")


@app.command(rich_help_panel="Look")
def verify(warehouse: Warehouse = DEFAULT_WAREHOUSE, as_json: Json = False) -> None:
    """Recompute counts, sums, keys and checksums from the stored files."""
    from retail_etl.api.queries import verify

    result = verify(warehouse=warehouse)
    if as_json:
        print_json(result)
    else:
        for check in result.checks:
            say(
                f"{'ok    ' if check.ok else 'FAILED'} {check.name}: {check.detail}",
                None if check.ok else "red",
            )
        for step in result.next_steps:
            say(step)
    raise typer.Exit(0 if result.ok else 1)
