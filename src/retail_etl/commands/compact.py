"""Compaction: merge small files, and let go of old versions and archives. `sweeping` deletes them."""

import datetime as dt

import polars as pl

from retail_etl.commands import sweeping
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.model.results import RunResult
from retail_etl.model.tables import LINE_TABLES, REJECTS, RUNS, TABLES, Table
from retail_etl.model.wording import plural
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import FULL_FILE_ROWS

c = pl.col


def compact(
    job: Job, *, keep_versions_days: int | None, keep_archives_days: int | None
) -> RunResult:
    def work(run: Run) -> RunResult:
        transaction = run.transaction
        runs = transaction.stage.read(RUNS, columns=["run_id", "version", "started_at"])

        def older(days: int) -> pl.DataFrame:
            return runs.filter(c("started_at") <= job.started_at - dt.timedelta(min(days, 36_500)))

        if keep_versions_days is not None and (
            old := older(keep_versions_days)["version"].to_list()
        ):
            transaction.oldest = max(transaction.oldest, max(old) + 1)
        if keep_archives_days is not None:
            _prune(run, older(keep_archives_days)["run_id"])
        before = sum(map(len, transaction.stage.record.tables.values()))
        for table in TABLES.values():
            _merge_small_files(run, table)
        after = sum(map(len, transaction.stage.record.tables.values()))
        message = f"The tables are in {plural(after, 'file')}, from {before:,}."
        return RunResult(run_id=job.run_id, command="compact", status="done", message=message)

    return sweeping.fenced(job, work)


def _merge_small_files(run: Run, table: Table) -> None:
    small = [file for file in run.transaction.stage.files(table) if file.rows < FULL_FILE_ROWS]
    group: list[DataFile] = []
    for file in sorted(small, key=lambda file: file.orders or ()):
        group.append(file)
        if sum(member.rows for member in group) >= 2 * FULL_FILE_ROWS:
            run.transaction.merge_files(table, group)
            group = []
    run.transaction.merge_files(table, group)


def _prune(run: Run, run_ids: pl.Series) -> None:
    """Drop these runs' archives, the cells of their rejects, and the rejects that cannot matter."""
    transaction, files = run.transaction, run.ledger.files
    first_ids = files.filter(c("run_id").is_in(run_ids.implode()))["file_id"]
    is_old = pl.coalesce("rebuilt_from", "file_id").is_in(first_ids.implode())
    old = files.filter(is_old, ~c("rejects_pruned"))
    if old.is_empty():
        return
    theirs = c("file_id").is_in(old["file_id"].implode())
    needless = theirs & _cannot_matter(run, old)
    dropped = transaction.stage.scan(REJECTS).filter(needless).select(pl.len(), c("amount").sum())
    count, amount = dropped.collect().row(0)
    run.expected.count(REJECTS, -count, -amount)
    transaction.update(REJECTS, needless)
    transaction.update(REJECTS, theirs, pl.lit(None, pl.String).alias("raw"))
    run.ledger.edit(old["file_id"], archive=None, archive_sha256=None, rejects_pruned=True)
    transaction.oldest = transaction.version  # earlier versions hold the same cells


def _cannot_matter(run: Run, readings: pl.DataFrame) -> pl.Expr:
    """The rejects that no undo can open again, and that the fold of no line looks at."""
    stage = run.transaction.stage
    gone = readings.filter((c("status") == "refused") | c("undone_by").is_not_null())["file_id"]
    is_closed = c("file_id").is_in(gone.implode()) | (c("state") == "dismissed")
    closed = stage.scan(REJECTS).filter(is_closed).select("reject_id", "file_id", "order_id")
    printed = identity.number(c("order_id"))
    lines = pl.concat(stage.scan(table).select("file_id", printed) for table in LINE_TABLES)
    with_lines = lines.join(closed, on=["file_id", "order_id"]).select("reject_id").unique()
    beside_a_line = with_lines.collect(engine="streaming").to_series()
    return is_closed & ~c("reject_id").is_in(beside_a_line.implode())
