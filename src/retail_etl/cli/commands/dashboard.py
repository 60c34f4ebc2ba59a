"""The dashboard, and its figures."""

from typing import Annotated

from typer import Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, AsOf, Into, Json, Warehouse, app
from retail_etl.cli.output import console, print_json, say, show_page, table

Output = Annotated[
    str | None,
    Option(
        "--output", "-o", metavar="FILE.html", help="Write the page here, not into the warehouse."
    ),
]
Open = Annotated[bool, Option("--open", help="Open the page in a browser.")]
_PRINTED = "Which figures to print (the page has them all)"


@app.command(rich_help_panel="Look")
def dashboard(
    period: Annotated[
        str,
        Option(
            help="all, 7d, 30d, 90d, 2026, 2026-Q3, 2026-08 or 2026-07..2026-09.",
            rich_help_panel=_PRINTED,
        ),
    ] = "all",
    source: Annotated[
        str | None, Option(metavar="NAME", help="One shop or channel.", rich_help_panel=_PRINTED)
    ] = None,
    currency: Annotated[
        str | None, Option(metavar="CODE", help="One currency.", rich_help_panel=_PRINTED)
    ] = None,
    into: Into = None,
    as_of: AsOf = None,
    names: Annotated[
        bool, Option("--names", help="Add the top customers by name, in a file of its own.")
    ] = False,
    output: Output = None,
    open_page: Open = False,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Write the dashboard, one offline HTML file, and print its headline figures."""
    from retail_etl.api.reporting import dashboard
    from retail_etl.contract.decimals import in_digits

    made = dashboard(
        warehouse=warehouse,
        period=period,
        source=source,
        currency=currency,
        into=into,
        as_of=as_of,
        names=names,
        output=output,
    )
    if as_json:
        print_json(made)
    else:
        if made.views:
            start, end = min(one.start for one in made.views), max(one.end for one in made.views)
            say(f"Sales from {start} to {end}\n", "bold")
            header = ["Currency", "Revenue", "Orders", "Customers", "Average order", "Returns"]
            rows = [
                [
                    (view.currency or "not given")
                    + (", no rate" if made.into not in (None, view.currency) else ""),
                    *(
                        None
                        if value is None
                        else f"{value:,}"
                        if isinstance(value, int)
                        else in_digits(value, view.currency)
                        for value in (
                            view.revenue,
                            view.orders,
                            view.customers,
                            view.average_order_value,
                            view.returns,
                        )
                    ),
                ]
                for view in made.views
            ]
            console().print(table(header, rows, header[1:]))
        else:
            say("No orders yet.", "bold")
        if waiting := sum(one.rows for one in made.quality.quarantine):
            say(
                f"Rows in quarantine, and left out: {waiting:,}. See `retail-etl rejects`.",
                "yellow",
            )
        if refused := made.quality.refused_files:
            say(f"Refused, and not loaded since: {', '.join(refused)}.", "yellow")
        if not made.quality.reconciled:
            say(
                "These figures do not reconcile with the ledger. Run `retail-etl verify`.",
                "bold red",
            )
        say(f"\nDashboard: {made.address}")
    if open_page:
        show_page(made.address)
