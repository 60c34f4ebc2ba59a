"""The answers that later files take, and forgetting one."""

import json

import polars as pl

from retail_etl.contract.in_words import in_words
from retail_etl.execution.commit import run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError
from retail_etl.model.results import Remembered, RunResult
from retail_etl.model.wording import label_of
from retail_etl.storage.ledger import Ledger, Reading

c = pl.col


def listed(ledger: Ledger) -> list[Remembered]:
    """By source, and then by when each header was first seen. An id has that first reading's."""
    exports = ledger.files.filter(c("layout").is_not_null(), c("replay_of").is_null())
    layouts = (
        exports.filter(status="loaded")
        .group_by("source", "layout")
        .agg(c("file_id").min(), c("name", "sheet").last())
        .sort("source", "file_id")
    )
    return [
        Remembered(
            id=f"A{file_id}-{setting}",
            source=source,
            file=label_of(name, sheet),
            setting=setting,
            value=value,
            meaning=in_words(setting, value),
        )
        for source, layout, file_id, name, sheet in layouts.iter_rows()
        for setting, value in ledger.remembered(source, layout).items()
    ]


def forget(job: Job, answer_id: str) -> RunResult:
    """Stored files keep the settings that they were read with. Only later ones go without."""

    def work(run: Run) -> RunResult:
        found = next((one for one in listed(run.ledger) if one.id == answer_id), None)
        if not found:
            raise UsageError(
                "That answer is not remembered. `retail-etl remembered` lists those that are."
            )
        first = run.ledger.get(int(answer_id[1:].partition("-")[0]))
        # As a replay's, this reading has no rows and only passes something on: here, a null.
        reading = Reading(
            run.ledger.next_id(),
            job.run_id,
            first.source,
            first.name,
            first.bytes,
            first.position,
            sheet=first.sheet,
            sha256=first.sha256,
            in_force=first.in_force,
            replay_of=first.file_id,
            layout=first.layout,
            remembered=json.dumps({found.setting: None}),
            read_at=job.started_at,
        )
        run.ledger.put(reading)
        message = f"Files like {found.file} no longer take this answer. {found.meaning}."
        return RunResult(run_id=job.run_id, command="unlearn", status="done", message=message)

    return run_with_retry(job, work)
