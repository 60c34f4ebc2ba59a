"""For the interfaces that take files in themselves: the web app and the Lambda functions."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from retail_etl.commands import load as loading
from retail_etl.commands.request import Request
from retail_etl.execution.commit import sync_delta_logs
from retail_etl.execution.job import new_run_id, start_job
from retail_etl.model.results import RunResult
from retail_etl.sources.inputs import Input
from retail_etl.storage.store import Location, Store

__all__ = ["address_of", "load_as_run", "new_run_id", "sync_delta_logs", "temporary_folder"]


def address_of(warehouse: Location) -> str:
    """Its absolute path or s3:// address. Raises `UsageError` if it can be neither."""
    return Store(warehouse).root


@contextmanager
def temporary_folder(warehouse: Location) -> Iterator[Path]:
    """Failures of the local disk within it become `StorageError`."""
    with start_job(Store(warehouse)) as job:
        yield job.workdir


def load_as_run(
    run_id: str,
    file: Input,
    given: dict[str, Any],
    *,
    warehouse: Location,
    received_at: dt.datetime,
    dry_run: bool,
) -> RunResult:
    """Only the load and its commit. The Delta logs and the dashboard are left to the caller."""
    with start_job(Store(warehouse)) as job:
        job.run_id, job.dry_run, job.syncs_delta_logs = run_id, dry_run, False
        return loading.load(job, Request([file], given, received_at))
