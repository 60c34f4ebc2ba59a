"""The gate's reports in `quarantine/`. They repeat what `runs` holds, for other programs to read."""

from collections.abc import Iterator

import polars as pl
from pydantic import ValidationError

from retail_etl.model.results import RunResult, Validation
from retail_etl.model.tables import RUNS
from retail_etl.storage.snapshot import Snapshot

LATEST = "quarantine/rejected-orders.json"


def key_for(attempt: str) -> str:
    return f"quarantine/{attempt}/report.json"


def encoded(result: RunResult) -> bytes:
    return Validation.of(result).model_dump_json(indent=2).encode()


def _refusals(state: Snapshot) -> dict[str, RunResult]:
    """By the key of their report, oldest first."""
    refused = state.scan(RUNS).filter(pl.col("status") == "refused").sort("version").collect()
    reports = (key for key in state.store.keys("quarantine") if key.endswith("/report.json"))
    keys = {key.split("/")[1].rpartition("-")[0]: key for key in reports}
    return {
        keys.get(run_id, key_for(f"{run_id}-000000")): RunResult.model_validate_json(report)
        for run_id, report in refused.select("run_id", "report").rows()
    }


def _says(data: bytes | None) -> Validation | None:
    try:
        return Validation.model_validate_json(data or b"")
    except ValidationError:
        return None


def differing(state: Snapshot) -> Iterator[tuple[str, RunResult]]:
    """Those that are missing, or say something else than their run."""
    refusals = _refusals(state)
    for key, result in refusals.items():
        if _says(state.store.find(key)) != Validation.of(result):
            yield key, result
    # It is written after the commit, so a crash or a race may have left none, or an earlier one.
    if refusals and (latest := state.store.find(LATEST)) is not None:
        said = _says(latest)
        if not any(said == Validation.of(result) for result in refusals.values()):
            yield LATEST, [*refusals.values()][-1]


def write_again(state: Snapshot) -> int:
    """Returns how many had to be."""
    wrong = list(differing(state))
    for key, result in wrong:
        state.store.put(key, encoded(result))
    return len(wrong)
