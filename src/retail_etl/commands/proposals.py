"""The decisions that a replay's edits and settings amount to."""

import json
from typing import Any

import polars as pl

from retail_etl.commands import deciding, fixed_rows
from retail_etl.commands.edited_rejects import EditedRejects, canonical
from retail_etl.contract.given import lasting
from retail_etl.contract.setting import Lifetime
from retail_etl.execution import intake
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.infer.retry import Retry
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH
from retail_etl.readers.sheet import EXTRA_CELLS, cells, from_json
from retail_etl.storage.ledger import Reading

# With an edited file, these describe that file and not the rows' first export.
_OF_THE_EDITED_FILE = ("date_order", "decimal", "encoding")
# The only faults that each of these can mend. Any other setting may mend any.
_MENDS = {
    "negatives": "negative_",
    "repeats": "duplicate_",
    "fractional_quantities": "invalid_quantity",
}
_NO_TEXT = pl.lit(None, pl.String)

c = pl.col


def for_the_rows(given: dict[str, Any], edited: EditedRejects | None) -> dict[str, Any]:
    """Those of a replay's settings that the checks go by."""
    given = lasting(given, Lifetime.FILE, Lifetime.LAYOUT, Lifetime.HINT)
    left_out = (
        "source",
        "corrections",
        "conflicts",
        "extra",
        "keep_raw",
        *(_OF_THE_EDITED_FILE if edited else ()),
    )
    return {name: value for name, value in given.items() if name not in left_out}


def propose(
    run: Run, waiting: pl.DataFrame, edited: EditedRejects | None, given: dict[str, Any]
) -> pl.DataFrame:
    """The fixes and settlements for some open rejects, as rows of `decisions` without ids."""
    kinds = ("kind", "cells", "settings")
    proposed = [deciding.about(run, waiting.clear()).with_columns(_NO_TEXT.alias(n) for n in kinds)]
    for rejects in waiting.partition_by("file_id"):
        reading = run.ledger.get(rejects["file_id"][0])
        about = deciding.about(run, rejects).with_columns(rejects[deciding.IS_HELD], cells=_NO_TEXT)
        has_cells = rejects["raw"].is_not_null()
        fixes = _fixes(
            run, reading, rejects.filter(has_cells), about.filter(has_cells), edited, given
        )
        proposed += [fixes, _settlements(about, fixes, given)]
    return pl.concat([rows.select(proposed[0].columns) for rows in proposed])


def _fixes(
    run: Run,
    reading: Reading,
    rejects: pl.DataFrame,
    about: pl.DataFrame,
    edited: EditedRejects | None,
    given: dict[str, Any],
) -> pl.DataFrame:
    plan = reading.frozen_plan()
    text = from_json(plan.header, rejects["raw"]).with_columns(
        *rejects.select(LINE, "reject_id"), pl.lit(None, pl.Int32).alias(WIDTH)
    )
    fixed = text
    if edited:
        fixed = edited.apply(text, plan, lambda lines: _original(run, reading, lines))
        if "currency" not in given:
            fixed_rows.require_known_signs(reading, rejects, text, fixed)
        if run.forgotten:
            fixed = run.forgotten.redacted(fixed, plan)
        new_id = fixed.select(identity.clean(plan, "order_id")).to_series()
        is_moved = new_id.ne_missing(rejects["order_id"])
        about = about.with_columns(
            cells=_patches(text, fixed, plan, rejects["reasons"] == "malformed_row"),
            moved_to=pl.when(is_moved).then(new_id).otherwise("moved_to"),
        )
    stored_settings = _NO_TEXT
    if settings := for_the_rows(given, edited):
        retry = Retry.of(settings, plan, fixed).model_dump_json(exclude_none=True)
        could_mend = "|".join(_MENDS.get(name, "") for name in settings)
        applies = c("faults").str.contains(could_mend) & ~c(deciding.IS_HELD)
        stored_settings = pl.when(applies | c("cells").is_not_null()).then(pl.lit(retry))
    fixes = about.with_columns(kind=pl.lit("fix"), settings=stored_settings)
    return fixes.filter(c("cells").is_not_null() | c("settings").is_not_null())


def _original(run: Run, reading: Reading, lines: pl.Series) -> pl.DataFrame:
    parts = intake.archived_sheet(run, reading).parts_with(lines)
    return pl.concat(part.read() for part in parts)


def _patches(
    text: pl.DataFrame, fixed: pl.DataFrame, plan: Plan, has_slipped: pl.Series
) -> pl.Series:
    """Each row's changed cells as a JSON object. Of a row whose cells had slipped, all are kept."""
    names = dict(
        zip([*plan.header, EXTRA_CELLS], [*cells(len(plan.header)), OVERFLOW], strict=True)
    )
    changed = {name: fixed[cell].ne_missing(text[cell]) for name, cell in names.items()}
    is_whole = has_slipped & pl.select(pl.any_horizontal(changed.values())).to_series()
    patches = [dict[str, str]() for _ in range(text.height)]
    for name, cell in names.items():
        wanted = changed[name] | is_whole
        if wanted.any():
            as_it_was = canonical(text[cell], name, plan)
            values = fixed[cell].zip_with(changed[name], as_it_was).filter(wanted).fill_null("")
            for index, value in zip(wanted.arg_true(), values, strict=True):
                patches[index][name] = value
    listed = [json.dumps(patch, ensure_ascii=False) if patch else None for patch in patches]
    return pl.Series(listed, dtype=pl.String)


def _settlements(about: pl.DataFrame, fixes: pl.DataFrame, given: dict[str, Any]) -> pl.DataFrame:
    """For the rows in conflict, for those that a fix may bring into one, and for repeated lines."""
    chosen = {name: given[name] for name in ("corrections", "repeats") if name in given}
    if "conflicts" in given:
        chosen["corrections"] = given["conflicts"]
    applies = pl.lit(False)
    if "corrections" in chosen:
        is_fixed = c(LINE).is_in(fixes[LINE].implode())
        applies |= c("faults").str.starts_with("order_conflict") | is_fixed
    if "repeats" in chosen:
        applies |= c("faults").str.starts_with("duplicate_") & c(deciding.IS_HELD)
    moves = fixes.select(LINE, "moved_to")
    return (
        about.filter(applies)
        .update(moves, on=LINE)
        .with_columns(kind=pl.lit("settlement"), settings=pl.lit(json.dumps(chosen)))
    )
