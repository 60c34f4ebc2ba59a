"""Printing. Whatever came from a user's file is shown as text, never as markup or terminal codes."""

import datetime as dt
import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from retail_etl.model.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import Console, RenderableType

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def console(*, error: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if error else sys.stdout
    return Console(
        file=stream,
        markup=False,
        highlight=False,
        emoji=False,
        width=None if stream.isatty() else 10_000,
    )


def safe(text: str) -> str:
    return _CONTROL.sub(" ", text)


def say(text: str = "", style: str | None = None, *, error: bool = False) -> None:
    console(error=error).print(safe(text), style=style, soft_wrap=True)


def confirm(action: str, question: str) -> None:
    """Ask before an action that cannot be undone."""
    if not sys.stdin.isatty():
        raise UsageError(
            f"{action} cannot be undone, and there is no terminal to ask in. Add --yes."
        )
    typer.confirm(question, abort=True, err=True)


def show_page(address: str) -> None:
    if Path(address).is_file():
        import webbrowser

        webbrowser.open(Path(address).as_uri())
    else:
        say(
            "Only a local page can be opened. Write one with --output FILE.html.",
            "yellow",
            error=True,
        )


def _jsonable(value: object) -> str:
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def print_json(value: "BaseModel | dict[str, Any] | list[dict[str, Any]]") -> None:
    print(
        json.dumps(
            value if isinstance(value, dict | list) else value.model_dump(mode="json"),
            default=_jsonable,
        )
    )


def json_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """JSON has no NaN or infinity."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in rows
    ]


def table(
    header: Sequence[str], rows: Sequence[Sequence[object]], numeric: Sequence[str] = ()
) -> "RenderableType":
    from rich import box
    from rich.table import Table

    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    for name, values in zip(header, columns, strict=True):
        right = name in numeric or any(isinstance(value, int | float | Decimal) for value in values)
        result.add_column(safe(name), justify="right" if right else "left", overflow="fold")
    for row in zip(*map(_texts, columns), strict=True):
        result.add_row(*row)
    return result


def _texts(values: Sequence[object]) -> list[str]:
    """A column's decimals share as many places as any of them needs."""
    places = max(
        (
            -int(value.normalize().as_tuple().exponent)
            for value in values
            if isinstance(value, Decimal)
        ),
        default=0,
    )
    places = max(places, 2) if places > 0 else 0
    return [
        "" if v is None else f"{v:,.{places}f}" if isinstance(v, Decimal) else safe(str(v))
        for v in values
    ]


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """A bar on stderr. Only a file of several parts reports progress, so a short load shows none."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=console(error=True), transient=True)
    task = bar.add_task("")

    def show(name: str, done: int, total: int) -> None:
        # The last step is the commit.
        bar.update(task, description=safe(name), completed=done, total=total + 1)
        bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
