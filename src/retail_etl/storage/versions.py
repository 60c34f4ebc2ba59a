"""The earlier versions of a warehouse, which only `--as-of` and `publish` read."""

from collections.abc import Iterator

from retail_etl.model.errors import WarehouseError
from retail_etl.model.tables import RUNS
from retail_etl.storage import record
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import MissingFileError


def _run_ids(state: Snapshot) -> dict[int, str]:
    return dict(state.read(RUNS, columns=["version", "run_id"]).rows())


def _read(state: Snapshot, version: int, run_id: str | None) -> Record | None:
    try:
        found = record.read(state.store, version)
    except (MissingFileError, WarehouseError):
        return None
    return found if (found.version, found.run_id) == (version, run_id) else None


def damaged(state: Snapshot) -> Iterator[tuple[int, str]]:
    """Each damaged or lost record, and file that only earlier versions have, with the last to need it."""
    run_ids, seen = _run_ids(state), set[DataFile]()
    seen.update(file for files in state.record.tables.values() for file in files)
    for version in range(state.record.version - 1, 0, -1):
        if not (earlier := _read(state, version, run_ids.get(version))):
            yield version, record.key(version)
        elif version >= state.record.oldest:
            own = {file for files in earlier.tables.values() for file in files} - seen
            seen |= own
            keys = ((key, file) for file in own for key in file.copies)
            yield from ((version, key) for key, file in keys if not state.is_intact(key, file))


def write_records_again(state: Snapshot) -> None:
    """For the lost ones of versions that are given up. They say no more than whose they were."""
    run_ids = _run_ids(state)
    for version in range(1, state.record.oldest):
        if not _read(state, version, run_ids.get(version)):
            record.replace(state.store, Record(version, run_ids[version], oldest=version + 1))
