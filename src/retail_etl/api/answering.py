"""Questions that wait in the warehouse, answering them without the file, and remembered answers."""

import shlex
from pathlib import Path

from retail_etl.api.history import on_existing
from retail_etl.api.loading import load
from retail_etl.api.queries import open_warehouse
from retail_etl.api.reading import on_the_newest_state
from retail_etl.commands import remembered as remembering
from retail_etl.commands.request import Request
from retail_etl.contract.given import layer
from retail_etl.execution.job import start_job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError
from retail_etl.model.results import Remembered, RunResult, WaitingQuestion
from retail_etl.model.tables import FILES
from retail_etl.reports.questions import waiting
from retail_etl.sources.inputs import Input
from retail_etl.storage import archive
from retail_etl.storage.ledger import Reading, find_run, readings_of
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store


@on_the_newest_state
def questions(*, warehouse: Location = None) -> list[WaitingQuestion]:
    """The questions that loads have asked and nobody has answered, oldest first."""
    return waiting(open_warehouse(warehouse))


def answer(
    run_id: str,
    number: int,
    *,
    warehouse: Location = None,
    dry_run: bool = False,
    dashboard: bool = True,
) -> RunResult:
    """Load a run's files from the archive with one of its answers, in the place where they arrived.

    Args:
        number: Of the answer, from 1.

    Example:
        >>> [waiting] = retail_etl.questions()
        >>> retail_etl.answer(waiting.run_id, 1).status
        'loaded'
    """
    with start_job(Store(warehouse)) as job:
        request = answered(run_id, number, warehouse, job.workdir)
        return load(
            *request.inputs,
            warehouse=warehouse,
            contract=layer(request.given),
            per_file=request.per_file,
            dry_run=dry_run,
            dashboard=dashboard,
        )


@on_the_newest_state
def answered(run_id: str, number: int, warehouse: Location, workdir: Path) -> Request:
    """The run's files, fetched from the archive, with the settings that they had and the answer's."""
    state = open_warehouse(warehouse)
    run = find_run(state, run_id)
    run_id = run.run_id
    question = next((one.question for one in waiting(state) if one.run_id == run_id), None)
    if not question:
        raise UsageError(f"No question of run {run_id} waits. See `retail-etl questions`.")
    if not 0 < number <= len(question.answers):
        raise UsageError(f"That question has the answers 1 to {len(question.answers)}.")
    chosen = question.answers[number - 1]
    if not_reached := run.result().not_reached:
        raise UsageError(
            f"That run stopped before {not_reached[0]}, which is not in the archive. "
            f"Give its files to `retail-etl load` again, with {shlex.join(chosen.flags)}"
        )

    own = state.read(FILES, columns=["file_id", "run_id"]).filter(run_id=run_id)
    readings = [one for one in readings_of(state, own["file_id"]) if one.status != "unchanged"]
    by_bytes = {reading.sha256: reading for reading in readings}
    files = [_archived(state, reading, workdir) for reading in by_bytes.values()]
    request = Request(files, _shared_settings(readings))
    if question.files:
        request = Request(files, {}, per_file={one.label: one.given for one in readings})
    return request.answered(chosen.settings, question.files)


@on_the_newest_state
def remembered(*, warehouse: Location = None) -> list[Remembered]:
    """The answers that later files of the same source and header take."""
    state = open_warehouse(warehouse)
    with start_job(state.store) as job:
        return remembering.listed(Run(job, state.store, state.record).ledger)


def forget_answer(answer_id: str, *, warehouse: Location = None) -> RunResult:
    """Let later files go without a remembered answer. What is loaded stays as it is.

    Example:
        >>> retail_etl.forget_answer("A1-date_order").status
        'done'
    """
    with on_existing(warehouse) as (job, _):
        return remembering.forget(job, answer_id)


def _shared_settings(readings: list[Reading]) -> dict[str, object]:
    """What the run was given. A setting that only some of its files have, they found themselves."""
    first, *others = (reading.given for reading in readings)
    return {
        name: value
        for name, value in first.items()
        if all(other.get(name) == value for other in others)
    }


def _archived(state: Snapshot, reading: Reading, workdir: Path) -> Input:
    if reading.archive is None or reading.archive_sha256 != reading.sha256:
        raise UsageError(
            f"The archive does not hold {reading.name} as it came. "
            "Give the file to `retail-etl load`, with the answer's flags."
        )
    return Input(reading.name, archive.fetch_intact(state.store, reading, workdir))
