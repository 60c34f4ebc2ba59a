"""Putting an input into the archive: whole, unless it holds a forgotten customer."""

from collections.abc import Mapping
from contextlib import suppress

from retail_etl.contract.model import Contract
from retail_etl.execution.run import Run
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import RefusedError
from retail_etl.readers.formats import open_sheets
from retail_etl.sources.inputs import Input
from retail_etl.storage import archive
from retail_etl.storage.redacted import Original


def keep_whole(run: Run, file: Input) -> str:
    """Returns its key."""
    transaction = run.transaction
    key = archive.key_for(transaction.attempt, file.name)
    transaction.store.adopt(key, file.path)
    transaction.store.sync([key])
    return key


def keep(run: Run, file: Input, original: Original, *, is_theirs: bool = False) -> tuple[str, str]:
    """Returns its key and checksum. `is_theirs` says that it need not be searched."""
    if run.forgotten and (is_theirs or original.holds(run.forgotten)):
        key = archive.key_for(run.transaction.attempt, "")
        return original.write_without(run.forgotten, run.transaction.store, key)
    return keep_whole(run, file), file.sha256


def opened(run: Run, file: Input, plans: Mapping[str | None, Plan], source: str) -> Original:
    """For a file that no load has just opened. While nobody is forgotten, its sheets are not needed."""
    contract = next((plan.contract for plan in plans.values()), Contract())
    sheets, workdir = [], run.job.workdir
    with suppress(RefusedError):
        if run.forgotten:
            sheets = open_sheets(file.path, contract.model_copy(update={"sheet": None}), workdir)
            for sheet in sheets:
                sheet.name = sheet.name and run.forgotten.mentions.scrubbed_text(sheet.name)
            sheets = archive.as_read(sheets, plans, workdir)
    return Original(file.path, sheets, plans, source)
