"""Load the files that are dropped into a folder. The ledger is its only memory, so a restart loses nothing."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, Unpack

import polars as pl

from retail_etl.api.loading import checked_contract, load
from retail_etl.contract.files import ContractSource
from retail_etl.contract.given import Settings
from retail_etl.contract.model import Contract
from retail_etl.execution.job import start_job
from retail_etl.model.errors import StorageError, UsageError, WarehouseError
from retail_etl.model.results import Question, Result, RunResult
from retail_etl.model.tables import FILES
from retail_etl.sources.drop_folder import Delay, DropFolder
from retail_etl.sources.inputs import Input
from retail_etl.sources.names import may_be_notes
from retail_etl.storage import record
from retail_etl.storage.ledger import find_run
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Location, Store

_LOOKS_PER_SETTLE = 5
_LONGEST_PAUSE_SECONDS = 60

c = pl.col


class WatchedFile(Result):
    """What became of one file. `run_id` is its run, new or earlier."""

    name: str
    status: Literal["loaded", "unchanged", "refused", "skipped", "waiting", "failed"]
    message: str
    run_id: str | None = None
    warnings: list[str] = []  # noqa: RUF012
    question: Question | None = None

    @classmethod
    def of(cls, name: str, result: RunResult) -> "WatchedFile":
        return cls(
            name=name,
            **result.model_dump(include={"status", "message", "run_id", "warnings", "question"}),
        )


class Watched(Result):
    """The files that were handled, in order. One that is loaded already under its own name is left out."""

    files: list[WatchedFile]


def watch(
    folder: str | os.PathLike[str],
    *,
    warehouse: Location = None,
    contract: ContractSource = None,
    settle: float = 5,
    once: bool = False,
    dashboard: bool = True,
    on_file: Callable[[WatchedFile], None] = lambda file: None,
    stop: threading.Event | None = None,
    **settings: Unpack[Settings],
) -> Watched:
    """Load each export in the folder as a run of its own, once it has not changed for `settle` seconds.

    Returns when `stop` is set or on Ctrl+C or, with `once`, after the files that are there now.
    """
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        raise UsageError(f"There is no folder {path}. Create it, or check the name.")
    if not 0 < settle <= 86_400:
        raise UsageError("--settle must be above 0 seconds, and at most a day.")
    watcher = _Watcher(
        DropFolder(path, settle), Store(warehouse), checked_contract(contract, settings), dashboard
    )
    handled = []
    # A load that it interrupts is not committed, and is made at the next start.
    with suppress(KeyboardInterrupt):
        for file in watcher.files(stop or threading.Event(), once=once):
            handled.append(file)
            on_file(file)
    return Watched(files=handled)


@dataclass
class _Watcher:
    folder: DropFolder
    store: Store
    contract: Contract
    dashboard: bool
    troubles: set[str] = field(default_factory=set)  # by name, so that a lasting one is told once
    awaited: set[Path] = field(default_factory=set)  # likewise
    short_delay: float = 0  # at which the last look stopped
    failures: int = 0  # of the storage, in a row
    last_read: tuple[int, pl.DataFrame] | None = None

    def files(self, stop: threading.Event, *, once: bool) -> Iterator[WatchedFile]:
        yield from self._look(stop)
        if once:
            stop.wait(self.folder.settle * (1 + 1 / _LOOKS_PER_SETTLE))
            yield from self._look(stop)
            while self.short_delay and not stop.wait(self.short_delay):
                yield from self._look(stop)
            return
        pause = self.folder.settle / _LOOKS_PER_SETTLE
        while not stop.wait(min(pause * 2 ** min(self.failures, 20), _LONGEST_PAUSE_SECONDS)):
            yield from self._look(stop)

    def _look(self, stop: threading.Event) -> Iterator[WatchedFile]:
        self.short_delay = 0
        try:
            settled = self.folder.settled()
        except OSError as error:
            yield from self._trouble(
                str(self.folder.path), f"Cannot read the folder: {error.strerror}."
            )
            return
        self.troubles.discard(str(self.folder.path))
        for path in settled:
            if stop.is_set():
                return
            if delay := self._delay(path):
                if not delay.cause:
                    self.short_delay = delay.seconds
                    return  # the later files wait, so that they still apply in order
                if path not in self.awaited:
                    self.awaited.add(path)
                    message = f"{delay.cause} It waits for the rest. If it is whole, `load` it."
                    yield WatchedFile(name=_text(path.name), status="waiting", message=message)
                continue
            try:
                outcome = self._take(path)
            except StorageError as error:
                self.failures += 1
                yield from self._trouble(path.name, str(error))
                return  # the later files wait, so that they still apply in order
            except _UnreadableError as error:
                yield from self._trouble(path.name, str(error))
                continue
            self.troubles.discard(path.name)
            self.awaited.discard(path)
            self.folder.mark_done(path)
            yield from [outcome] if outcome else []
        self.failures = 0

    def _delay(self, path: Path) -> Delay | None:
        with suppress(OSError):  # taking it will say why it cannot be read
            return self.folder.delay(path)
        return None

    def _trouble(self, name: str, cause: str) -> Iterator[WatchedFile]:
        if name not in self.troubles:
            self.troubles.add(name)
            yield WatchedFile(
                name=_text(name), status="failed", message=f"{_text(cause)} It will be tried again."
            )

    def _take(self, path: Path) -> WatchedFile | None:
        try:
            file = Input(path.name, path)
            checksum = file.sha256
        except (UsageError, OSError) as error:  # Windows locks a file while it is copied
            raise _UnreadableError(error) from error
        ledger = self._ledger()
        same = ledger.filter(sha256=checksum)
        if (loaded := same.filter(status="loaded")).height:
            return _known(file.name, loaded)
        # A private copy cannot change under the load, which would put a refusal of half a file into the ledger.
        with start_job(self.store) as job:
            with suppress(FileNotFoundError):
                shutil.copyfile(path, job.workdir / "copy")
            if self.folder.has_changed(path):
                return None
            copy = Input(path.name, job.workdir / "copy", optional=may_be_notes(path.name))
            try:
                return self._load(copy, refusals=same)
            except (StorageError, WarehouseError):
                raise
            except (
                Exception
            ) as error:  # one odd file must not stop the others, now or after each restart
                cause = (
                    error
                    if isinstance(error, UsageError)
                    else f"{type(error).__name__}: `load` it to see more."
                )
                return WatchedFile(name=file.name, status="failed", message=str(cause))

    def _ledger(self) -> pl.DataFrame:
        columns = ("file_id", "run_id", "name", "sha256", "status", "in_force")
        state = Snapshot(self.store, record.newest(self.store))
        # A restart asks once for every file.
        if not self.last_read or self.last_read[0] != state.record.version:
            self.last_read = (
                state.record.version,
                state.read(FILES, columns=columns).sort("file_id"),
            )
        return self.last_read[1]

    def _load(self, file: Input, refusals: pl.DataFrame) -> WatchedFile | None:
        attempt = partial(
            load, file, warehouse=self.store.root, contract=self.contract, dashboard=self.dashboard
        )
        if refusals.height or file.optional:
            trial = attempt(dry_run=True)
            if trial.status == "refused" and refusals.height and self._asked(trial, refusals):
                return WatchedFile.of(
                    file.name, trial.model_copy(update={"run_id": refusals["run_id"][-1]})
                )
            if trial.status == "refused" and trial.not_read and not trial.rows.read:
                return None  # notes, or this command's own log
        return WatchedFile.of(file.name, attempt())

    def _asked(self, trial: RunResult, refusals: pl.DataFrame) -> bool:
        """Whether the last refusal holds the same answers, so that their numbers can be used."""
        last = find_run(Snapshot.newest(self.store), refusals["run_id"][-1]).result()
        offered = [
            [one.flags for one in run.question.answers] for run in (trial, last) if run.question
        ]
        return not trial.question or (len(offered) == 2 and offered[0] == offered[1])


class _UnreadableError(Exception):
    """This file cannot be read for now, but others may be."""


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()


def _known(name: str, readings: pl.DataFrame) -> WatchedFile | None:
    standing = readings.filter("in_force")
    last = (standing if standing.height else readings).row(-1, named=True)
    if not standing.height:
        message = f"Run {last['run_id']} loaded these bytes, and was undone. To bring them back, use `load`."
        return WatchedFile(name=name, status="skipped", message=message, run_id=last["run_id"])
    if name in standing["name"]:
        return None
    message = f"The same bytes are loaded already, as {last['name']}."
    return WatchedFile(name=name, status="unchanged", message=message, run_id=last["run_id"])
