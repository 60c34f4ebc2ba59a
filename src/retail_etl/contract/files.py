"""Contracts as TOML files. A preset is one that ships with the product."""

import os
import tomllib
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from retail_etl.contract.given import layer
from retail_etl.contract.headers import simplify
from retail_etl.contract.model import Contract
from retail_etl.model.errors import UsageError

ORDER_EVENT = "order-event"

ContractSource = Contract | str | os.PathLike[str] | None


@cache
def presets() -> dict[str, dict[str, Any]]:
    found = sorted(files(__package__).joinpath("presets").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found
    }


def read_contract(source: ContractSource) -> dict[str, Any]:
    """The settings that a contract object, a preset's name or a TOML file gives."""
    if source is None or isinstance(source, Contract):
        return source.given() if source else {}
    if isinstance(source, str) and source in presets():
        return presets()[source]
    try:
        settings = tomllib.loads(Path(source).read_text("utf-8-sig"), parse_float=Decimal)
    except OSError as error:
        known = ", ".join(presets())
        raise UsageError(
            f"Cannot open the contract {source}: {error.strerror}. The presets are {known}."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"The contract {source} is not TOML saved as UTF-8: {error}.") from None
    return layer(settings, origin=f"The contract {source}").given()


def recognise(header: Sequence[str], *, enveloped: bool) -> str | None:
    """The preset whose header this is. `enveloped` says that the rows came as `{"orders": […]}`."""
    if enveloped:
        fields, keys = set(presets()[ORDER_EVENT]["require"]), set(header)
        loadable = {"order_id", "order_date", "unit_price"} <= keys
        # A few of the ten that load by themselves are an ordinary export, not a broken event.
        if fields <= keys or (
            keys <= fields and (len(keys) > len(fields) // 2 + 1 or not loadable)
        ):
            return ORDER_EVENT
    plain = {simplify(name) for name in header}
    for name, preset in presets().items():
        # A mark lists its translations, with bars between them.
        marks = (mark.split("|") for mark in preset.get("recognise", ["|"]))
        if all(plain.intersection(filter(None, map(simplify, names))) for names in marks):
            return name
    return None
