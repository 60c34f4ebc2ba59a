"""`track-retail-uploads`: starts an upload's execution, and keeps the account of it at both ends."""

import json
import os
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote, unquote_plus

from retail_etl.aws.functions import runtime
from retail_etl.aws.functions.runtime import Event, logged
from retail_etl.aws.inbox import (
    IN_THE_WAREHOUSE,
    Outcome,
    Upload,
    digest,
    is_order_file,
    stamp,
    start,
)
from retail_etl.aws.layout import BY_HAND
from retail_etl.storage.s3 import client

_MOST_TURNS = 100  # an execution that was stopped by hand must not hold up the next for ever


def handler(event: Event, context: Any) -> Event:
    return {"store_raw": store_raw, "finish": finish, None: trigger}[event.get("step")](
        event, context
    )


@logged
def trigger(event: Event, context: Any) -> Event:
    """The event only says where to look, so it may come late, twice or out of turn. Its key may be URL-encoded."""
    given = event["detail"]["object"]["key"]
    if not (
        keys := [key for key in {given, unquote_plus(given), unquote(given)} if is_order_file(key)]
    ):
        return {"status": "ignored"}
    states, inbox = client("stepfunctions"), runtime.inbox()
    uploads = (upload for key in keys for upload in inbox.uploads_of(key))
    started = [start(states, os.environ["PIPELINE"], upload) for upload in uploads]
    return {"status": "started" if any(started) else "repeated"}


@logged
def store_raw(event: Event, context: Any) -> Event:
    """Pin the input to one version of one object, which is all that later states pass on."""
    inbox, given = runtime.inbox(), event["state"]
    upload = (
        Upload(**given["upload"]) if isinstance(given, dict) and "upload" in given else _keep(event)
    )
    state = {"upload": asdict(upload), "status": "running"}
    if upload not in (waiting := inbox.uploads_of(upload.key)):
        return state | {"status": "gone"}
    # Versions of one second share a place in the warehouse, where the first to come takes the lower.
    # And one that broke off must still find its continuation in the inbox.
    rivals = waiting[: waiting.index(upload)]
    if (
        any(inbox.outcome_of(other).status != "failed" for other in rivals)
        and given.get("turns", 0) < _MOST_TURNS
    ):
        return state | {"status": "behind", "turns": given.get("turns", 0) + 1}
    inbox.record(upload, Outcome("running", upload.version, "It is being loaded."))
    return state


def _keep(event: Event) -> Upload:
    inbox, key = runtime.inbox(), f"{BY_HAND}{digest(event['execution'])}/orders.json"
    if not inbox.uploads_of(key):
        body = json.dumps(event["state"], ensure_ascii=False).encode(errors="backslashreplace")
        inbox.bucket.s3.put_object(Bucket=inbox.bucket.name, Key=key, Body=body, Metadata=stamp())
    return inbox.uploads_of(key)[-1]


@logged
def finish(event: Event, context: Any) -> Event:
    inbox, state = runtime.inbox(), event["state"]
    if "upload" not in state:  # orders that were given by hand, and could not be stored
        return {
            "status": "failed",
            "cause": f"The orders could not be stored ({state['error']['Error']}).",
        }
    upload, run_id = Upload(**state["upload"]), state.get("run_id")
    if "error" in state:
        advice = f"The file is kept. Search the logs for {event['execution']}, then run `retail-etl aws resume`."
        outcome = Outcome(
            "failed", upload.version, f"A step failed ({state['error']['Error']}). {advice}"
        )
        outcome.run_id = run_id
    else:
        outcome = Outcome(**state["outcome"])
    if "no_page" in state:
        outcome.message += (
            f" The dashboard is not up to date ({state['no_page']['Error']}). "
            f"Run: retail-etl dashboard --warehouse {runtime.warehouse()}"
        )
    # `forget` took it in.
    if inbox.outcome_of(upload).status not in IN_THE_WAREHOUSE or outcome.status != "failed":
        inbox.record(upload, outcome)
    rows = outcome.rows or {}
    metrics = {"RowsAccepted": rows.get("accepted", 0) * (outcome.status == "loaded")}
    runtime.count(
        run_id,
        **metrics,
        RowsRejected=rows.get("rejected", 0),
        **{f"Files{outcome.status.title()}": 1},
    )
    output = (outcome.summary or {}) | {
        "run_id": run_id,
        "status": outcome.status,
        "rows": outcome.rows,
    }
    return {"run_id": run_id, "status": outcome.status, "cause": outcome.message, "output": output}
