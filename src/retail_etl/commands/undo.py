"""Taking a run, or one decision, out of force."""

import re

import polars as pl

from retail_etl.commands import deciding, revaluation
from retail_etl.execution import intake, stored
from retail_etl.execution.commit import run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError
from retail_etl.model.results import RunResult
from retail_etl.model.tables import RUNS
from retail_etl.model.wording import plural
from retail_etl.storage.ledger import RunEntry, find_run

c = pl.col


def undo(job: Job, target: str) -> RunResult:
    """`target` is a run, or a decision as in `D12`."""

    def work(run: Run) -> RunResult:
        result = RunResult(run_id=job.run_id, command="undo", status="done", message="")
        if match := re.fullmatch(r"D(\d{1,15})", target):
            _undo_decision(run, int(match[1]), result)
        else:
            _undo_run(run, find_run(run.transaction.stage, target), result)
        return result

    return run_with_retry(job, work)


def _undo_decision(run: Run, number: int, result: RunResult) -> None:
    chosen = c("decision_id") == number
    found = run.decisions.all.filter(chosen)
    if found.is_empty():
        raise UsageError(f"There is no decision D{number}. `retail-etl decisions` lists them.")
    if found["kind"][0] == "forget":
        raise UsageError(f"Decision D{number} is a forget, which cannot be undone.")
    if by := found["undone_by"][0]:
        raise UsageError(f"Decision D{number} was already undone, by run {by}.")
    _take_back(run, run.decisions.undo(chosen), f"Decision D{number}")
    result.message = f"Undid the {found['kind'][0]} D{number}."


def _undo_run(run: Run, target: RunEntry, result: RunResult) -> None:
    _require_undoable(target)
    by = pl.lit(run.job.run_id).alias("undone_by")
    run.transaction.update(RUNS, c("run_id") == target.run_id, by)
    decisions = run.decisions.undo(c("run_id") == target.run_id)
    own = _take_readings_out(run, target, result)
    _take_back(run, decisions, f"Run {target.run_id}")
    revalued = 0
    if target.command == "rebuild":
        intake.catch_up(run)
        revalued = revaluation.take_back(run, target)
    if target.status == "refused":
        undone = "its question no longer waits"
    elif target.command == "dismiss":
        undone = f"{plural(decisions.height, 'reject')} no longer dismissed"
    elif revalued and own.is_empty():
        undone = f"{plural(revalued, 'order line')} valued as before"
    else:
        undone = ", ".join(own["name"].unique(maintain_order=True)) or "it had read no file anew"
    result.message = f"Undid run {target.run_id}: {undone}."


def _take_readings_out(run: Run, target: RunEntry, result: RunResult) -> pl.DataFrame:
    """Returns the run's own rows of `files`."""
    ledger = run.ledger
    own = ledger.files.filter(run_id=target.run_id, status="loaded")
    parents = ledger.files.filter(c("file_id").is_in(own["replay_of"].implode()))
    if own["rows_accepted"].sum() and parents["rejects_pruned"].any():
        raise _too_late(f"Run {target.run_id}")
    is_own = pl.coalesce("rebuilt_from", "file_id").is_in(own["file_id"].implode())
    standing = ledger.files.filter(is_own | (c("run_id") == target.run_id), status="loaded")
    ledger.edit(standing.filter(c("undone_by").is_null())["file_id"], undone_by=run.job.run_id)
    changed = run.update_in_force()
    if target.command == "rebuild":  # the earlier readings come back just as they were
        run.backlog.to_check_again.clear()

    in_their_place = ledger.files.filter(
        "in_force", c("position").is_in(own["position"].implode()), c("replay_of").is_null()
    )
    if in_their_place.filter("rows_lost", c("file_id").is_in(changed)).height:
        raise UsageError(
            f"Run {target.run_id} cannot be undone: damage has taken rows of the reading that would "
            "come back. Load the file again with the settings that you want."
        )
    if target.command == "load":
        others = in_their_place["run_id"].unique(maintain_order=True)
        result.warnings += [f"The same bytes stay loaded as run {one} read them." for one in others]
    return own


def _take_back(run: Run, decisions: pl.DataFrame, name: str) -> None:
    """Carry out that the decisions are out of force. `name` is for the message if that cannot be."""
    if decisions.is_empty():
        return
    files = run.ledger.files
    without_text = files.filter("in_force", c("archive").is_null())["file_id"]
    concerned = deciding.concerned_by_fixes(run, decisions.filter(kind="fix"))
    rejects = stored.rejects(run.transaction.stage, concerned["order_id"])
    stuck = rejects.filter(
        c("file_id").is_in(without_text.implode()),
        c("decided_by").is_not_null(),
        c("row_key").is_in(decisions["row_key"].implode()),
    )
    pruned = files.filter("in_force", "rejects_pruned")["file_id"]
    on_pruned = decisions.filter(c("kind") != "settlement", c("file_id").is_in(pruned.implode()))
    still_there = stored.rejects(run.transaction.stage, on_pruned["order_id"])
    if (
        stuck.height
        or on_pruned.join(still_there, on=["file_id", "source_line"], how="anti").height
    ):
        raise _too_late(name)
    deciding.carry_out(run, decisions)
    # A fix may have changed what a line says of its customer or product, and nothing else.
    run.backlog.outdated_sightings.update(concerned["file_id"])


def _too_late(name: str) -> UsageError:
    return UsageError(f"{name} cannot be undone: `compact` has removed the rows' original text.")


def _require_undoable(target: RunEntry) -> None:
    name = f"Run {target.run_id}"
    if target.undone_by:
        raise UsageError(f"{name} was already undone, by run {target.undone_by}.")
    if target.command == "undo":
        raise UsageError(f"{name} is itself an undo. To bring a file back, load it again.")
    if target.command in ("forget", "compact", "migrate"):
        raise UsageError(f"{name} is a {target.command}, which cannot be undone.")
    asks = target.status == "refused" and target.result().question
    if target.status in ("unchanged", "refused") and not asks:
        raise UsageError(
            f"{name} was {target.status}, so there is nothing to undo. See `retail-etl runs`."
        )
