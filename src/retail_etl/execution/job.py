"""A job: how one command is to be carried out. It stays the same when the work is done again."""

import datetime as dt
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from retail_etl.execution.engine import Engine, Threads
from retail_etl.model.errors import StorageError
from retail_etl.readers.sheet import Sheet
from retail_etl.storage.store import Store


def new_run_id() -> str:
    return f"{dt.datetime.now(dt.UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"


def no_progress(label: str, done: int, total: int) -> None:
    """For a job that nobody watches."""


@dataclass
class Job:
    """Where a command works, and how.

    Attributes:
        workdir: A private temporary folder.
        progress: Is told a file's name, the steps done and their number.
        if_version: Change nothing unless the warehouse still has this version.
        is_trial: A dry run that only tries an answer out, and so skips what cannot move revenue.
        syncs_delta_logs: False where deltalake is not installed, and another step does it.
        archives: The sheets of the archive that was opened last, by its key.
    """

    store: Store
    workdir: Path
    engine: Engine = field(default_factory=Threads)
    progress: Callable[[str, int, int], None] = no_progress
    dry_run: bool = False
    if_version: int | None = None
    is_trial: bool = False
    syncs_delta_logs: bool = True
    archives: dict[str, list[Sheet]] = field(default_factory=dict)
    run_id: str = field(default_factory=new_run_id)
    started_at: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))


@contextmanager
def start_job(store: Store) -> Iterator[Job]:
    """A job with a private temporary folder. Failures of the local disk become `StorageError`."""
    try:
        with tempfile.TemporaryDirectory(
            prefix="retail-etl-", ignore_cleanup_errors=True
        ) as workdir:
            yield Job(store, Path(workdir))
    except OSError as error:
        place, cause = error.filename or "the disk", error.strerror or error
        raise StorageError(f"Cannot use {place}: {cause}.") from error
