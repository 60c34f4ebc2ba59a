"""The three functions that need Polars. A refusal is an outcome to branch on, not an error."""

import time
from dataclasses import asdict
from typing import Any

from retail_etl.api.hosting import new_run_id
from retail_etl.aws.functions import runtime
from retail_etl.aws.functions.runtime import Event, logged
from retail_etl.aws.inbox import Outcome, Upload
from retail_etl.aws.intake import Intake
from retail_etl.aws.layout import FILE_BYTES
from retail_etl.model.limits import MIB
from retail_etl.reports.dashboard import summary, write_dashboard
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store

_PATIENCE_SECONDS = 600  # for the rest of a file that was sent while it was being written


@logged
def validate(event: Event, context: Any) -> Event:
    """The whole load as a dry run, under a role that can write nothing."""
    state: Event = event["state"]
    upload = Upload(**state["upload"])
    if upload.bytes > FILE_BYTES:
        message = (
            f"The file is over {FILE_BYTES // MIB} MiB. Delete it from incoming/, then send it in parts "
            f"or run: retail-etl load FILE --warehouse {runtime.warehouse()}"
        )
        return state | {
            "status": "failed",
            "outcome": asdict(Outcome("failed", upload.version, message)),
        }
    intake = Intake(runtime.inbox(), upload)
    if intake.breaks_off():
        if intake.is_continued():
            outcome = Outcome("unchanged", upload.version, "It was the start of a later upload.")
            return state | {"status": "unchanged", "outcome": asdict(outcome)}
        if time.time() < upload.second + _PATIENCE_SECONDS:
            return state | {"status": "arriving"}
    result = intake.load(new_run_id(), dry_run=True)
    return state | {
        "run_id": result.run_id,
        "status": "invalid" if result.status == "refused" else "valid",
    }


@logged
def transform(event: Event, context: Any) -> Event:
    """Commit the load or its refusal. The file is judged afresh, since another may have been committed meanwhile."""
    state: Event = event["state"]
    intake = Intake(runtime.inbox(), Upload(**state["upload"]))
    if not event["retries"]:
        result = intake.load(state["run_id"])
    else:  # the first try may have been committed, or may even be running still, so its id is not used again
        result = intake.committed(state["run_id"]) or intake.load(new_run_id())
    return state | {
        "run_id": result.run_id,
        "status": result.status,
        "outcome": asdict(intake.conclude(result)),
    }


@logged
def dashboard(event: Event, context: Any) -> Event:
    state: Event = event["state"]
    store = Store(runtime.warehouse())
    write_dashboard(store)
    return state | {
        "outcome": state["outcome"]
        | {"summary": summary(Snapshot.newest(store)).model_dump(mode="json")}
    }
