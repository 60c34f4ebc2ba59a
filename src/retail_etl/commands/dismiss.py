"""Closing rejects that nobody will fix."""

import polars as pl

from retail_etl.commands import deciding
from retail_etl.execution.commit import run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import UsageError
from retail_etl.model.results import RunResult
from retail_etl.model.wording import plural


def dismiss(job: Job, chosen: pl.Expr) -> RunResult:
    def work(run: Run) -> RunResult:
        rejects = deciding.open_rejects(run, chosen)
        if rejects.is_empty():
            raise UsageError(
                "No open reject matches, so nothing was dismissed. See `retail-etl rejects`."
            )
        dismissals = deciding.about(run, rejects).with_columns(kind=pl.lit("dismissal"))
        deciding.carry_out(run, run.decisions.add(dismissals))
        count = plural(rejects.height, "reject")
        message = f"Dismissed {count}. To reopen: retail-etl undo {job.run_id}"
        if job.dry_run:
            message = f"Would dismiss {count}."
        return RunResult(run_id=job.run_id, command="dismiss", status="done", message=message)

    return run_with_retry(job, work)
