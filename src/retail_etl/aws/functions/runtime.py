"""What every handler shares: the bucket, JSON logs, metrics, and errors that give no customer away."""

import json
import os
import time
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

from retail_etl.aws.bucket import Bucket
from retail_etl.aws.inbox import Inbox
from retail_etl.model.errors import StorageError, UsageError
from retail_etl.storage.s3 import ClientError, bucket_client, error_code

Event = dict[str, Any]
Handler = Callable[[Event, Any], Event]

METRICS_NAMESPACE = "RetailEtl"


class StepFailedError(Exception):
    """Stands in for an error whose own words might quote a cell or a file's name."""


def warehouse() -> str:
    return f"s3://{os.environ['BUCKET']}"


def inbox() -> Inbox:
    return Inbox(Bucket(os.environ["BUCKET"], bucket_client(os.environ["BUCKET"])))


def log(level: str, **fields: Any) -> None:
    print(json.dumps({"level": level, **fields}), flush=True)


def count(run_id: str | None, **metrics: int) -> None:
    """CloudWatch takes metrics from a log line in its embedded format, so no role needs to put any."""
    listed = [{"Name": name, "Unit": "Count"} for name in metrics]
    directive = {"Namespace": METRICS_NAMESPACE, "Dimensions": [["Stack"]], "Metrics": listed}
    header = {"Timestamp": time.time_ns() // 1_000_000, "CloudWatchMetrics": [directive]}
    log("INFO", _aws=header, Stack=os.environ["STACK"], run_id=run_id, **metrics)


def logged(handler: Handler) -> Handler:
    """Log one line for each call. Lambda would log an escaping error's text, so only a harmless one escapes."""

    @wraps(handler)
    def call(event: Event, context: Any) -> Event:
        started, state = time.monotonic(), event.get("state")
        about = {"step": handler.__name__, "execution": event.get("execution")}
        try:
            result = handler(event, context)
        except Exception as error:
            cause = _harmless(error)
            trace = [
                f"{frame.filename}:{frame.lineno}"
                for frame in traceback.extract_tb(error.__traceback__)
            ]
            run_id = state.get("run_id") if isinstance(state, dict) else None
            log("ERROR", **about, run_id=run_id, error=cause, trace=trace)
        else:
            status, seconds = (
                result.get("status") or result.get("statusCode"),
                round(time.monotonic() - started, 3),
            )
            log("INFO", **about, run_id=result.get("run_id"), status=status, seconds=seconds)
            return result
        raise StepFailedError(cause)

    return call


def _harmless(error: Exception) -> str:
    if isinstance(error, ClientError):
        return f"{error.operation_name} answered {error_code(error)}"
    return str(error) if isinstance(error, StorageError | UsageError) else type(error).__name__
