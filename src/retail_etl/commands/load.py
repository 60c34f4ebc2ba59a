"""The main job: load some files as one run, and try out the answers to any question that is left."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from retail_etl.assemble import bundles
from retail_etl.checks import rules
from retail_etl.checks.doubts import SETTINGS as ROW_SETTINGS
from retail_etl.commands import describe, extracts, previews, questions
from retail_etl.commands.batch import Batch, OpenQuestion
from retail_etl.commands.questions import Trial
from retail_etl.commands.request import Request
from retail_etl.contract.given import layer
from retail_etl.execution.commit import dry_run_beside, run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError
from retail_etl.model.limits import MIB
from retail_etl.model.previews import Preview
from retail_etl.model.results import Question, RunResult
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import FramePart

# Up to these, a question's answers are tried on everything, and beyond them on the first rows.
_BYTES_TRIED_WHOLE, _FILES_TRIED_WHOLE = MIB, 4
_FEWEST_FILES_TRIED = 12
_OF_THE_GATE = ("strict", "max_quarantined", "expect_rows", "expect_amount")


def load(job: Job, request: Request) -> RunResult:
    request = _checked(request)
    return run_with_retry(job, lambda run: _load(Batch(run, _gathered(run, request))))


def preview(job: Job, request: Request) -> Preview:
    """A dry run, with the first rows of each file and the fields that its columns are given."""
    request, batches = _checked(request), []

    def work(run: Run) -> RunResult:
        batches.append(Batch(run, _gathered(run, request)))
        return _load(batches[-1])

    result = run_with_retry(replace(job, dry_run=True), work)
    return previews.of(batches[-1], result)


def _checked(request: Request) -> Request:
    contract = layer(request.given)
    rules.require_usable(contract)
    # Targets can hold passwords, and so are not among the settings that are stored.
    given = {name: value for name, value in contract.given().items() if name != "publish"}
    return replace(request, given=given)


def _gathered(run: Run, request: Request) -> Request:
    """With each database as an extract, and with files that belong together as one input."""
    contract, workdir = layer(request.given), run.job.workdir
    inputs, not_read = [], list(request.passed_over)
    for file in request.inputs:
        taken, left = extracts.of_database(run, file, contract) if file.is_database else (file, [])
        inputs.append(taken)
        not_read += left
    inputs, left = bundles.bundled(inputs, contract, workdir)
    names = {file.name for file in (*request.inputs, *inputs)}
    for label in request.per_file or ():
        if not any(label == name or label.startswith(f"{name} [") for name in names):
            raise UsageError(f"There are settings for {label}, which is not among the files.")
    return replace(request, inputs=inputs, passed_over=(*not_read, *left))


def _load(loading: Batch) -> RunResult:
    run, request, result = loading.run, loading.request, loading.result()
    if result.status == "refused" and result.question and loading.cause:
        doubt = replace(loading.cause, question=result.question)
        result.question = _tried_on_the_file(run, request, doubt)
    elif result.question:
        result.question = _tried_on_what_was_loaded(run, request, result, loading.open_doubts())
    describe.drop_advice_that_is_asked(result)
    return result


def _is_small(request: Request) -> bool:
    size = sum(file.size for file in request.inputs)
    return size <= _BYTES_TRIED_WHOLE and len(request.inputs) <= _FILES_TRIED_WHOLE


def _attempt(run: Run, request: Request, question: Question, answer: dict[str, Any]) -> Trial:
    given = {name: value for name, value in request.given.items() if name not in _OF_THE_GATE}
    trial = dry_run_beside(run)
    answered = replace(request, given=given).answered(answer, question.files)
    return Trial.of(Batch(trial, answered).result(), trial)


def _tried_on_the_file(run: Run, request: Request, doubt: OpenQuestion) -> Question | None:
    """For a refused load. Each answer gets a dry run of all of it, or else of the first rows."""
    sample = ""
    if request.per_file is not None:  # later files have their own answers, or may be left out
        request = replace(request, inputs=request.inputs[: request.inputs.index(doubt.file) + 1])
    # The first rows say nothing of how the file relates to the stored ones.
    is_of_the_rows = doubt.question.setting not in ("source", "corrections")
    if doubt.sheet and is_of_the_rows and not _is_small(request):
        first_rows = doubt.sheet.parts[0].head().read()
        sheet = replace(doubt.sheet, parts=[FramePart(first_rows)], blob=None)
        request = replace(request, inputs=[doubt.file], sample=sheet)
        sample = f"in the first {plural(first_rows.height, 'row')}"
    return questions.tried(doubt.question, partial(_attempt, run, request, doubt.question), sample)


def _tried_on_what_was_loaded(
    run: Run, request: Request, result: RunResult, doubts: list[OpenQuestion]
) -> Question | None:
    """An answer that concerns only the rows in doubt is tried on their orders, and any other on all."""
    rows = [(one.reading, one.rows) for one in doubts if one.reading and one.rows]
    question = result.question
    assert question
    # In a long folder, the files up to the first few in doubt show what an answer does.
    reach = max(_FEWEST_FILES_TRIED, request.inputs.index(doubts[:_FILES_TRIED_WHOLE][-1].file) + 1)
    is_whole = reach >= len(request.inputs) or request.per_file is not None
    tried_on = request if is_whole else replace(request, inputs=request.inputs[:reach])
    so_far = cache(
        lambda: Trial.of(result, run) if is_whole else _attempt(run, tried_on, question, {})
    )

    def effect(answer: dict[str, Any]) -> str | None:
        # A conflict may be with another file of this very load.
        is_of_rows = answer.keys() <= set(ROW_SETTINGS) and bool(rows)
        if is_of_rows and ("conflicts" not in answer or len(result.files) == 1):
            return questions.effect_on_rows(run, answer, rows)
        found = questions.effect_beside(so_far(), _attempt(run, tried_on, question, answer))
        return found if is_whole or not found else f"in the first {reach:,} files: {found}"

    return questions.with_effects(question, effect)
