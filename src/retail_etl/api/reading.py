"""How every verb that only reads meets a file that is gone or damaged."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import polars as pl

from retail_etl.model.errors import WarehouseError
from retail_etl.storage import record
from retail_etl.storage.store import MissingFileError, Store

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")

_UNREADABLE = (WarehouseError, MissingFileError, OSError, pl.exceptions.ComputeError)
_WAY_OUT = "`retail-etl verify` finds damage, and `retail-etl rebuild` repairs it."


def on_the_newest_state(verb: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    """A `forget` or `compact` may take files from under a reader, which then starts again.

    The verb must have the argument `warehouse`.
    """

    @wraps(verb)
    def patient(*arguments: Arguments.args, **options: Arguments.kwargs) -> Found:
        failed_on = None
        while True:
            try:
                return verb(*arguments, **options)
            except _UNREADABLE as error:
                given = inspect.signature(verb).bind(*arguments, **options).arguments
                version = record.newest(Store(given.get("warehouse"))).version
                if version == failed_on:
                    raise _explained(error) from error
                failed_on = version

    return patient


def _explained(error: Exception) -> WarehouseError:
    cause = str(error).split("\n")[0].rstrip(".")
    if not isinstance(error, WarehouseError | MissingFileError):
        cause = f"A file cannot be read: {cause}"
    return WarehouseError(f"{cause}." if "retail-etl" in cause else f"{cause}. {_WAY_OUT}")
