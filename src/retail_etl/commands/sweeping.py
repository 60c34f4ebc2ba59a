"""The only safe way to delete: list, commit, sync the Delta logs, then delete.

The commit is a fence. A load that staged files before it loses its own commit and stages them again,
under names that the listing cannot have seen. The listing is stored with the commit, so that any
later command can finish a sweep that was cut short.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from retail_etl.checks.mentions import Mentions
from retail_etl.execution import refusal_reports
from retail_etl.execution.commit import Work, run_with_retry, sync_delta_logs
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.model.errors import StorageError, WarehouseError
from retail_etl.model.results import RunResult
from retail_etl.model.tables import FILES, FORGOTTEN_MARKS, RUNS
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import MissingFileError, Store

_LISTINGS = "internal/sweeps"
_FOLDERS = ("curated", "internal", "raw", "quarantine", "staging")
# Whatever else a user keeps here is left alone.
_OURS = re.compile(r"/(\d{8}-\d{6}-[0-9a-f]{8})-[0-9a-f]{6}[-/]")


def _our_files(store: Store) -> list[str]:
    return [key for folder in _FOLDERS for key in store.keys(folder) if _OURS.search(key)]


def fenced(job: Job, work: Work) -> RunResult:
    """Carry out the work, and leave a sweep of every file that is there now."""

    def listed_first(run: Run) -> RunResult:
        transaction, keys = run.transaction, _our_files(job.store)
        result = work(run)
        listing = {"version": transaction.version, "run_id": job.run_id, "command": result.command}
        transaction.attachments.add(key := f"{_LISTINGS}/{transaction.attempt}.json")
        transaction.store.put(key, json.dumps(listing | {"keys": keys}).encode())
        return result

    return run_with_retry(job, listed_first)


@dataclass(frozen=True)
class Sweep:
    """The deleting that a committed run has left to do. Each step is safe to repeat."""

    key: str
    fence: Snapshot
    command: str
    listed: set[str]

    def delete(self) -> int:
        """Delete the listed files that no kept version needs, and say how many they were."""
        store = self.fence.store
        newest = Snapshot.newest(store)
        sync_delta_logs(store, newest.record)
        unneeded = self.listed - self._needed(newest)
        store.delete(unneeded)
        if self.command == "forget":
            store.delete(store.keys("dashboard"))
            refusal_reports.write_again(newest)
            self._drop_names_from_records(Mentions(newest.read(FORGOTTEN_MARKS)))
        if left := unneeded.intersection(_our_files(store)):
            raise StorageError(f"{store.address(min(left))} was deleted, but is still there.")
        return len(unneeded)

    def close(self) -> None:
        self.fence.store.delete([self.key])

    def _needed(self, newest: Snapshot) -> set[str]:
        """A later run has only new files and those of the fence, so the newest ledger will do."""
        needed = set(newest.read(FILES, columns=["archive"]).to_series())
        oldest = max(newest.record.oldest, 1)
        for version in range(oldest, max(oldest, self.fence.record.version) + 1):
            needed.update(record.read(newest.store, version).keys())
        run_ids = set(newest.read(RUNS, columns=["run_id"]).to_series())
        reports = (key for key in self.listed if key.endswith("/report.json"))
        needed.update(key for key in reports if _OURS.findall(key)[0] in run_ids)
        return needed

    def _drop_names_from_records(self, mentions: Mentions) -> None:
        """A record has each file's first and last order id, and in a slipped row that may be a name."""
        store = self.fence.store
        for version in range(1, self.fence.record.version):
            with suppress(MissingFileError, WarehouseError):  # for `verify` to find
                old = record.read(store, version)
                files = (file for files in old.tables.values() for file in files)
                ends = [rank[3:] for file in files for rank in file.orders or ()]
                # A rank lacks its id's first letters, so what is left of a name cannot be told.
                is_plain = all(re.fullmatch(r"[\w#/.:-]*", end, re.ASCII) for end in ends)
                if not is_plain or mentions.among(pl.Series(ends, dtype=pl.String)):
                    tables = {
                        name: [replace(file, orders=None) for file in files]
                        for name, files in old.tables.items()
                    }
                    record.replace(store, replace(old, tables=tables))


def pending(store: Store) -> Iterator[Sweep]:
    """Oldest first. The listing of a run that has not committed yet is left alone."""
    for key in sorted(store.keys(_LISTINGS)):
        try:
            listing = json.loads(store.get(key))
            fence = record.read(store, listing["version"])
        except (MissingFileError, ValueError):  # another command is at work on it
            continue
        if fence.run_id == listing["run_id"]:
            yield Sweep(key, Snapshot(store, fence), listing["command"], set(listing["keys"]))
        else:
            store.delete([key])
