"""Offline HTML pages: one file each, which can run no script but its own and can ask the network for nothing."""

import base64
import hashlib
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from retail_etl import __version__
from retail_etl.contract.decimals import shown
from retail_etl.model.faults import meaning
from retail_etl.model.wording import money


def _money(amount: Decimal, currency: str | None) -> str:
    return money(amount, currency).replace("-", "\N{MINUS SIGN}")


def _rounded_money(amount: Decimal, currency: str | None) -> str:
    return shown(amount, currency).replace("-", "\N{MINUS SIGN}")


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        money=_money,
        rounded_money=_rounded_money,
        meaning=lambda code: meaning(code).capitalize(),
        number="{:,}".format,
    )
    environment.filters.update(
        day="{0:%b} {0.day}, {0:%Y}".format, moment="{0:%b} {0.day}, {0:%Y, %H:%M} UTC".format
    )
    return environment


def render(template: str, styles: list[str], scripts: list[str], **values: Any) -> str:
    style, script = ("\n".join(map(_asset, names)) for names in (styles, scripts))
    policy = f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
    inlined = {
        "style": Markup(style),
        "script": Markup(script),
        "policy": policy,
        "version": __version__,
    }
    return _environment().get_template(template).render(values | inlined)


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
