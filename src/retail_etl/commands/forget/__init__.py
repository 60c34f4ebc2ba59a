"""Forget a person: their details leave every table, version, reject, report and archive, and their orders stay."""

import polars as pl

from retail_etl.commands import sweeping
from retail_etl.commands.forget import archives, person, tables
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError, WarehouseError
from retail_etl.model.results import RunResult
from retail_etl.model.tables import FORGOTTEN, FORGOTTEN_MARKS, UNKNOWN
from retail_etl.model.wording import plural

_ARCHIVES = "archived files"
_IDS_SHOWN = 10


def forget(job: Job, asked: str) -> RunResult:
    """`asked` is an id, an email address or a name. The old files are left to `sweeping`."""
    if not asked.strip() or asked.strip().startswith(UNKNOWN):
        raise UsageError("Name one customer's id, from dim_customers.")
    return sweeping.fenced(job, lambda run: _forget(run, asked.strip()))


def _forget(run: Run, asked: str) -> RunResult:
    before, transaction = run.forgotten, run.transaction
    found = person.find(run, asked)
    run.forgotten = found.added_to(before)
    redacted = archives.redact(run)
    erased = tables.redact(run, found.others, redacted.row_keys) | {
        _ARCHIVES: len(redacted.file_ids)
    }
    erased = {place: count for place, count in erased.items() if count}
    if not (erased or found.is_known):
        raise UsageError(
            "There is no such customer. Find their id with `retail-etl sql` in dim_customers, "
            "or give their email address or full name."
        )
    if not run.job.dry_run:
        _require_gone(run, found, redacted.file_ids)

    new_ids = run.forgotten.ids.slice(before.ids.len())
    transaction.append(FORGOTTEN, new_ids.to_frame("customer_id"))
    transaction.append(
        FORGOTTEN_MARKS, run.forgotten.mentions.marks[before.mentions.marks.height :]
    )
    run.decisions.add(pl.DataFrame({"kind": ["forget"]}))
    transaction.oldest = transaction.version

    result = RunResult(run_id=run.job.run_id, command="forget", status="done", message="")
    result.message, result.erased = _message(found, len(redacted.file_ids), run.job.dry_run), erased
    result.warnings = [
        *(
            f"Customer {other} has a like name, and was kept."
            for other in list(found.others)[:_IDS_SHOWN]
        ),
        *redacted.warnings,
    ]
    return result


def _require_gone(run: Run, found: person.Person, redacted: list[int]) -> None:
    """Search what was written, as it is stored."""
    left = [name for name, count in tables.redact(run, found.others, {}).items() if count]
    if any(original.holds(run.forgotten) for _, original in archives.readable(run, redacted)):
        left.append(_ARCHIVES)
    if left:
        raise WarehouseError(f"The customer could not be taken out of {', '.join(left)}.")


def _message(found: person.Person, redacted: int, is_dry: bool) -> str:
    who = f"customer {', '.join(found.ids[:_IDS_SHOWN])}" if found.ids else "the person"
    files = plural(redacted, "archived file")
    if is_dry:
        return f"Would forget {who}, keep their orders, and redact {files}."
    return f"Forgot {who}, kept their orders, and redacted {files}."
