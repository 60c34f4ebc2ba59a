"""A run that is refused: what is kept of it, and what it says."""

from decimal import Decimal
from functools import partial

import polars as pl

from retail_etl.execution.run import Run
from retail_etl.model.errors import RefusedError
from retail_etl.model.results import RowError, RunResult
from retail_etl.model.tables import REJECTS
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Stage

c = pl.col


def keep_only_the_rejects(run: Run) -> None:
    """Take back everything but the run's own rejects, its inputs and the account of them."""
    file_ids, stage = [reading.file_id for reading in run.ledger.added], run.transaction.stage
    holding = [file for file in stage.files(REJECTS) if file.may_hold(file_ids)]
    run.reset_tables()
    run.ledger.refuse()
    for files in run.job.engine.map(partial(_as_refused, stage, file_ids), holding):
        run.transaction.swap(REJECTS, [], files)
    for reading in run.ledger.added:
        amount = sum((balance.rejected for balance in reading.money), Decimal(0))
        run.expected.count(REJECTS, reading.rows.rejected, amount)


def _as_refused(stage: Stage, file_ids: list[int], file: DataFile) -> list[DataFile]:
    own = stage.open(REJECTS, file).filter(c("file_id").is_in(file_ids), c("state") != "resolved")
    return stage.write(REJECTS, own.with_columns(state=pl.lit("refused")).collect())


def describe(result: RunResult, name: str, refusal: RefusedError, consequence: str) -> None:
    cause = str(refusal).removesuffix(".")
    result.status, result.message = "refused", f"Refused {name}: {cause}. {consequence}"
    if not result.errors:
        result.errors = [RowError(file=name, code=refusal.code, message=str(refusal))]
