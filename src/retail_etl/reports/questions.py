"""The questions that wait in a warehouse, whichever way their files came in."""

from collections.abc import Iterator

import polars as pl

from retail_etl.model.results import RunResult, WaitingQuestion
from retail_etl.model.tables import FILES, REJECTS, RUNS
from retail_etl.storage.snapshot import Snapshot

c = pl.col


def waiting(state: Snapshot) -> list[WaitingQuestion]:
    """Oldest first."""
    return [
        WaitingQuestion(
            run_id=result.run_id,
            files=list(dict.fromkeys(report.name for report in result.files)),
            is_refused=result.status == "refused",
            question=result.question,
        )
        for result in _unanswered(state)
        if result.question
    ]


def _unanswered(state: Snapshot) -> Iterator[RunResult]:
    runs = state.scan(RUNS).filter(c("undone_by").is_null(), command="load")
    asking = runs.filter(c("report").str.json_path_match("$.question.text").is_not_null())
    files = state.scan(FILES).drop("plan", "settings", "balances").collect()
    for report in asking.sort("version").select("report").collect().to_series():
        result = RunResult.model_validate_json(report)
        own = files.filter(run_id=result.run_id)
        later = files.filter(c("file_id") > own["file_id"].max())
        if result.status == "refused":
            is_open = not later.join(own.tail(1), on="sha256").height
        elif result.rows.rejected:
            is_open = _has_open_rejects(state, own.filter("in_force")["file_id"])
        else:  # it was about what the file lacks, which the next of its kind shows anew
            newer = later.filter("in_force").join(own, on=["source", "layout"])
            is_open = own["in_force"].any() and newer.is_empty()
        if is_open:
            yield result


def _has_open_rejects(state: Snapshot, file_ids: pl.Series) -> bool:
    files = [file for file in state.files(REJECTS) if file.may_hold(file_ids.to_list())]
    rejects = state.scan(REJECTS, files).filter(c("file_id").is_in(file_ids.implode()))
    return bool(rejects.filter(state="open").select("file_id").head(1).collect().height)
