"""Infer a contract from a file, as commented TOML to edit and keep."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from retail_etl.assemble.extract import assemble
from retail_etl.commands import describe, settings
from retail_etl.contract.given import SETTINGS, layer
from retail_etl.contract.headers import header_score
from retail_etl.contract.mapping import UnmappedError
from retail_etl.contract.model import FIELDS
from retail_etl.infer import decide
from retail_etl.infer.clutter import drop_clutter
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Evidence
from retail_etl.model.errors import RefusedError
from retail_etl.readers.formats import open_sheets
from retail_etl.sources.inputs import Input

_EXAMPLES = """\
# Columns to carry onto fact_orders, as text.
# [extra]
# channel = "Sales Channel"

# Your own checks: SQL conditions on one row. The action is "reject" or "warn".
# [[rules]]
# name = "plausible_quantity"
# check = "quantity <= 500"
# action = "reject"
"""


def infer(file: Input, given: dict[str, Any], workdir: Path) -> str:
    """Open questions become comments at the top, to be answered by editing."""
    contract = layer(given)
    sheets = assemble(
        open_sheets(file.path, contract, workdir), file.name, contract, workdir
    ).sheets
    if not sheets:
        raise RefusedError("it holds no orders.")
    sheet = max(sheets, key=lambda sheet: header_score(sheet.header, contract))
    resolved = settings.resolve(sheet, contract.given(), None)
    values, notes = (
        resolved.contract.given(),
        [f"Contract for files like {file.name}. Use it with --contract."],
    )
    try:
        inference = Inference(settings.draft_plan(sheet, resolved))
    except UnmappedError as unmapped:
        notes.append(f"TO DO, under [columns]: {unmapped}")
    else:
        evidence = Evidence()
        for part in sheet.parts:
            text = drop_clutter(part.read(), inference.plan, is_last=part is sheet.parts[-1])[0]
            evidence += decide.profile(
                text, decide.guess(text, inference.plan, resolved.hints).plan
            )
        inference = decide.decide(inference.plan, evidence, resolved.hints)
        plan = inference.plan
        # Naming a total makes it final, and would switch off the arithmetic that chose it.
        is_worked_out = plan.formula.checked or plan.formula.tax_inside or plan.has_order_money
        by_name = is_worked_out or inference.doubts or "total" in plan.mapped
        unmapped_on_purpose = {
            field: "" for field, name in resolved.contract.columns.items() if not name
        }
        columns = {**unmapped_on_purpose, **(plan.mapped if by_name else plan.columns)}
        values = inference.hinted | inference.proved | values | {"columns": columns}
        notes += [
            f"amount = {describe.formula_text(plan)}",
            *(f"TO DO: {doubt}" for doubt in inference.doubts),
        ]
        if unused := [name for name in plan.header if name not in plan.columns.values()]:
            notes.append(f"Columns not used: {', '.join(unused)}")
    return "\n".join(_lines(values, notes))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{ "
            + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items())
            + " }"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _lines(values: dict[str, Any], notes: list[str]) -> Iterator[str]:
    yield from (
        "# " + "".join(letter if letter.isprintable() else " " for letter in note) for note in notes
    )
    values = {
        name: value for name, value in values.items() if value is not None and name != "recognise"
    }
    columns = values.pop("columns", {})
    for name, setting in SETTINGS.items():
        if setting.example is None:
            continue
        choices = f" One of: {' '.join(setting.choices)}" if setting.choices else ""
        yield f"\n# {setting.meaning}{choices}"
        if name in values:
            yield f"{name} = {_toml(values.pop(name))}"
        else:
            yield f"# {name} = {_toml(setting.example)}"
    yield from ("", *(f"{name} = {_toml(value)}" for name, value in values.items()))
    yield '\n# Field = the header of its column. "" leaves a field unmapped.\n[columns]'
    yield from (f"{field} = {_toml(columns[field])}" for field in FIELDS if field in columns)
    yield f"# Other fields: {', '.join(field for field in FIELDS if field not in columns)}\n"
    yield _EXAMPLES
