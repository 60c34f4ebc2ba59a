"""The `retail-etl` command. It only parses, calls the API and prints."""

import json
import os
import signal
import sys
from importlib import import_module

from retail_etl.cli.app import app
from retail_etl.model.errors import RetailEtlError, UsageError

# As in --help.
_COMMANDS = (
    "load",
    "receive",
    "questions",
    "sample",
    "dashboard",
    "queries",
    "month_end",
    "runs",
    "history",
    "publish",
    "aws",
)


def _stop(number: int, frame: object) -> None:
    """Unlike the default, this removes the temporary folder, which holds the exports."""
    sys.exit(128 + number)


def main() -> None:
    """The one place where an expected error becomes a message and an exit code."""
    # Polars' allocator would hand each part's memory back to the system, only to ask for it again for the next.
    os.environ["_RJEM_MALLOC_CONF"] = "oversize_threshold:0,dirty_decay_ms:1200"
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")  # a legacy Windows code page lacks €, … and →
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _stop)
    for name in _COMMANDS:
        import_module(f"{__name__}.commands.{name}")
    try:
        app(prog_name="retail-etl")
    except RetailEtlError as error:
        if "--json" in sys.argv:
            print(json.dumps({"status": "error", "message": str(error)}))
        from retail_etl.cli.output import say

        say(str(error), "red", error=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)
