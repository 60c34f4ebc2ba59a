"""`invalid_data/`: each run's rejected rows as a CSV with `Error_Reason`. It only repeats the `rejects` table."""

from collections.abc import Iterable

import polars as pl

from retail_etl.aws.bucket import Bucket
from retail_etl.aws.layout import INVALID_DATA
from retail_etl.model.tables import FILES, REJECTS
from retail_etl.reports.rejects import as_csv, original_rows
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store

_PREFIX, _SUFFIX = f"{INVALID_DATA}invalid_", ".csv"


def write(store: Store, bucket: Bucket, run_id: str) -> str | None:
    """Write the run's file and return its key, if it has rejects. A run's id starts with its time."""
    while True:
        state = Snapshot.newest(store)
        key = _write(state, run_id)
        if record.newest(store).oldest == state.record.oldest:
            return key
        # A `forget` came meanwhile, and may have swept this folder already.
        bucket.erase(bucket.history(_key(run_id)))


def rewrite_all(store: Store, keys: Iterable[str]) -> None:
    """Follow a `forget` or `compact`, which change or drop the rejects' cells."""
    state = Snapshot.newest(store)
    for key in keys:
        if key.startswith(_PREFIX) and not _write(
            state, key.removeprefix(_PREFIX).removesuffix(_SUFFIX)
        ):
            store.delete([key])


def _key(run_id: str) -> str:
    return f"{_PREFIX}{run_id}{_SUFFIX}"


def _write(state: Snapshot, run_id: str) -> str | None:
    file_ids = (
        state.read(FILES, columns=["run_id", "file_id"]).filter(run_id=run_id)["file_id"].to_list()
    )
    holding = [file for file in state.files(REJECTS) if file.may_hold(file_ids)]
    rejects = (
        state.read(REJECTS, holding).filter(pl.col("file_id").is_in(file_ids)).drop_nulls("raw")
    )
    if rejects.is_empty():
        return None
    state.store.put(_key(run_id), as_csv(original_rows(rejects)))
    return _key(run_id)
