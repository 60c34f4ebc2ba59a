"""The Typer app, and the options that commands share."""

import inspect
from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import Parameter
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer import Option

from retail_etl import __version__
from retail_etl.contract.given import FLAGGED, PAIRED, as_flags, pairs
from retail_etl.contract.model import Contract
from retail_etl.model.errors import UsageError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Warehouse = Annotated[
    str,
    Option(
        "--warehouse",
        "-w",
        envvar="RETAIL_ETL_WAREHOUSE",
        metavar="PATH",
        help="A folder, or s3://bucket/prefix.",
    ),
]
AsOf = Annotated[
    str | None,
    Option(metavar="RUN|DAY", help="The tables as that run left them, or at that day's end."),
]
Into = Annotated[
    str | None,
    Option("--in", metavar="CODE", help="Convert to this currency, at the loaded rates."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value on stdout.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and write nothing.")]
Dashboard = Annotated[bool, Option(help="Write dashboard/index.html afterwards.")]
ContractFile = Annotated[
    str | None, Option(metavar="FILE|PRESET", help="A TOML contract, or a preset's name.")
]
DEFAULT_WAREHOUSE = "./warehouse"
_OPPOSITE = "no_"


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of the contract's settings. Those used reach its `**settings`."""

    @wraps(command)
    def flagged(**arguments: Any) -> None:
        typed = {name: arguments.pop(name) for name in _options()}
        given = (_parsed(name, value) for name, value in typed.items() if value is not None)
        command(**arguments, **dict(given))

    parameters = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.kind is not Parameter.VAR_KEYWORD
    ]
    parameters += [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)
        for name, option in _options().items()
    ]
    flagged.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flagged.__annotations__ = command.__annotations__ | _options()
    return flagged


@cache
def _options() -> dict[str, Any]:
    """The annotations from which Typer makes the flags. A switch that is asked about has two."""
    option = partial(Option, rich_help_panel="How to read the file")
    options: dict[str, Any] = {}
    for name, setting in FLAGGED.items():
        kind = _typed_as(name)
        flag = option(setting.flag, metavar=setting.value, help=setting.meaning)
        options[name] = Annotated[kind | None, flag]
        if kind is bool and setting.choices:
            opposite = option(*as_flags({name: False}), help=f"The opposite of {setting.flag}.")
            options[_OPPOSITE + name] = Annotated[bool | None, opposite]
    return options


def _typed_as(name: str) -> Any:
    """Typer checks choices, switches and counts. The rest is text, which the contract checks."""
    declared = Contract.model_fields[name].annotation
    if get_origin(declared) in (list, dict):
        return list[str]
    for kind in (declared, *get_args(declared)):
        if kind in (bool, int) or get_origin(kind) is Literal:
            return kind
    return str


def _parsed(name: str, value: Any) -> tuple[str, Any]:
    if name.startswith(_OPPOSITE):
        return name.removeprefix(_OPPOSITE), False
    if name == "columns":
        return name, dict(map(_field_and_column, value))
    if name in PAIRED:
        return name, pairs(name, value)
    if isinstance(value, list):
        return name, [item.strip() for items in value for item in items.split(",")]
    return name, value


def _field_and_column(pair: str) -> tuple[str, str]:
    field, equals, column = pair.partition("=")
    if not equals:
        raise UsageError(f"--map takes FIELD=COLUMN, as in --map order_id=Number, not {pair!r}.")
    return field.strip().lower(), column.strip()


def _show_version(asked: bool) -> None:
    if asked:
        print(f"retail-etl {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turn a shop's order exports into a reconciled star schema and a dashboard. Start with `load FILE`."""
