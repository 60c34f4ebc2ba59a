"""Commands that keep running, and load the files that reach them."""

import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from retail_etl.cli.app import (
    DEFAULT_WAREHOUSE,
    ContractFile,
    Dashboard,
    Json,
    Warehouse,
    app,
    with_settings,
)
from retail_etl.cli.output import print_json, say

if TYPE_CHECKING:
    from retail_etl.api.watching import WatchedFile

_COLOURS = {"loaded": "green", "waiting": "yellow", "refused": "red", "failed": "red"}


def _stop_cleanly_when_terminated() -> None:
    """A service manager's stop is taken as Ctrl+C. This also replaces Polars' handler, which stops all threads."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)


@app.command(rich_help_panel="Load")
@with_settings
def serve(
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    contract: ContractFile = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = 8765,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name that clients reach it by. Repeatable."),
    ] = None,
    max_upload: Annotated[
        int, Option(min=1, metavar="MB", help="The largest file that it takes.")
    ] = 2000,
    open_page: Annotated[bool, Option("--open", help="Open the app in a browser.")] = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run the web app and the HTTP API. RETAIL_ETL_TOKEN sets the token, which is otherwise new at each start."""
    from retail_etl.web.serving import serve

    _stop_cleanly_when_terminated()
    place: dict[str, Any] = {"host": host, "port": port, "allow_hosts": allow_host or ()}
    with (
        suppress(KeyboardInterrupt),
        serve(
            warehouse=warehouse, contract=contract, max_upload_mb=max_upload, **place, **settings
        ) as server,
    ):
        if as_json:
            print_json({"link": server.link, "url": server.url, "token": server.token})
        else:
            say(f"Open {server.link}", "bold")
            say("Whoever has this link can see and change the orders. Ctrl+C stops the server.")
        sys.stdout.flush()
        if not server.is_local:
            say(
                "Other machines can connect, and plain HTTP is not encrypted.", "yellow", error=True
            )
        if open_page:
            import webbrowser

            webbrowser.open(server.link)
        server.wait()


@app.command(rich_help_panel="Load")
@with_settings
def watch(
    folder: Annotated[
        str, Argument(metavar="DIR", help="The folder that exports are dropped into.")
    ],
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    contract: ContractFile = None,
    settle: Annotated[
        float, Option(metavar="SECONDS", help="How long a file must stand still.")
    ] = 5,
    once: Annotated[
        bool, Option("--once", help="Handle the files that are there now, and exit.")
    ] = False,
    dashboard: Dashboard = True,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Load each export that is dropped into a folder, once it is completely written."""
    from retail_etl.api.watching import watch

    def tell(file: "WatchedFile") -> None:
        from datetime import datetime

        run = f" Run {file.run_id}" if file.status in ("loaded", "refused") else ""
        name = "" if file.status == "refused" else f"{file.name}: "  # a refusal names its file
        line = f"{datetime.now():%Y-%m-%d %H:%M:%S}  {name}{file.message}{run}"
        say(line, _COLOURS.get(file.status), error=as_json)
        for warning in file.warnings:
            say(f"  {warning}", "yellow", error=as_json)
        if file.question and file.run_id and not as_json:
            from retail_etl.cli.summary import answering, show_question

            show_question(file.question, answering(file.run_id, warehouse))

    _stop_cleanly_when_terminated()
    if not once:
        say(f"Watching {folder}. Ctrl+C stops.", "dim", error=True)
    options: dict[str, Any] = {
        "settle": settle,
        "once": once,
        "dashboard": dashboard,
        "on_file": tell,
    }
    watched = watch(folder, warehouse=warehouse, contract=contract, **options, **settings)
    if as_json:
        print_json(watched)
    elif once and not watched.files:
        say("No new export has finished arriving.")
    if once and any(file.status in ("refused", "failed") for file in watched.files):
        raise typer.Exit(1)
