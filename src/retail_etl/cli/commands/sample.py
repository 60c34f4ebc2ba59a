"""Invented exports to try things on."""

import datetime as dt
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, Json, Warehouse, app
from retail_etl.cli.output import print_json, say


@app.command(rich_help_panel="Load")
def sample(
    folder: Annotated[str, Argument(help="Where to write them.")] = "sample",
    rows: Annotated[int, Option(metavar="N", help="About how many rows, in all.")] = 20_000,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same files.")] = 1,
    end: Annotated[
        dt.datetime,
        Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="The last day.",
            show_default="2026-08-31",
        ),
    ] = dt.datetime(2026, 8, 31),
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Write two years of an invented shop's messy exports, and their true totals."""
    from retail_etl.api.sampling import sample
    from retail_etl.model.wording import money

    made = sample(folder, rows=rows, seed=seed, end=end.date())
    if as_json:
        print_json(made)
        return
    say(f"Wrote {made.rows:,} rows to {' and '.join(made.files)}.", "bold green")
    say("\nOnce both are loaded, as truth.json also says", "bold")
    for name, value in (
        ("Revenue", money(made.revenue, made.currency)),
        (
            "Orders",
            f"{made.orders:,}, of which {made.late_orders:,} came late and {made.corrected_orders:,} were corrected",
        ),
        ("Customers", f"{made.customers:,}"),
        ("Bad rows", f"{made.rows_quarantined:,}"),
    ):
        say(f"  {name:<11}{value}")
    closing = Path(made.month_end.files[0]).parent
    say(f"\n{closing} has a second channel, costs and exchange rates, for closing a month.")
    say(f"\nNext: retail-etl load {' '.join(made.files)} --open")
