"""`copy-retail-orders`: keeps the DynamoDB table equal to `fact_orders`, whoever made the commit.

A batch write takes no conditions, so order comes from there being one writer. It holds a lease that outlasts its
own Lambda timeout, and only ever moves the table forward. It saves its place, so a long copy spans several calls.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import boto3
import polars as pl

from retail_etl.aws.bucket import Bucket
from retail_etl.aws.functions import runtime
from retail_etl.aws.functions.runtime import Event, logged
from retail_etl.aws.layout import DYNAMODB_PROGRESS, PARTITION_KEY, SORT_KEY
from retail_etl.model.tables import FACTS
from retail_etl.storage import record
from retail_etl.storage.record import Record
from retail_etl.storage.s3 import ClientError, error_code
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from retail_etl.targets.changes import Changes, changes_since

VERSION = "WarehouseVersion"

_ROWS_PER_STEP = 5_000
_SPARE_SECONDS = 120
_KEY_BYTES, _ITEM_TEXT_BYTES = 2048, 380_000  # DynamoDB takes 400 KB with the names and numbers

c = pl.col


@dataclass
class Progress:
    held: int = 0  # the version that the table equalled last; 0 for none
    target: int = 0  # the version that it is on its way to, if any
    oldest: int = 0  # the warehouse's oldest version when it set out
    rows_done: int = 0
    swept_to: dict[str, str] | None = None
    leased_until: float = 0


@logged
def copy(event: Event, context: Any) -> Event:
    table = boto3.resource("dynamodb").Table(os.environ["TABLE"])
    deadline = time.time() + context.get_remaining_time_in_millis() / 1000
    store, bucket = Store(runtime.warehouse()), runtime.inbox().bucket
    return advance(store, bucket, table, deadline, lambda: time.time() < deadline - _SPARE_SECONDS)


def advance(
    store: Store, bucket: Bucket, table: Any, deadline: float, has_time: Callable[[], bool]
) -> Event:
    """Returns the status `level`, `behind` (call again) or `busy` (call again later)."""
    # A table that was made anew starts from nothing.
    key = f"{DYNAMODB_PROGRESS}{table.table_id}.json"
    progress, unchanged = _read(bucket, key)
    newest = record.newest(store)
    answer = {"run_id": newest.run_id}
    if progress.held >= newest.version:
        return answer | {"status": "level"}
    if progress.leased_until > time.time():
        return answer | {"status": "busy"}
    # The files that it was copying from may be gone.
    if progress.target and progress.oldest != newest.oldest:
        progress = Progress()
    if not progress.target:
        progress = Progress(progress.held, newest.version, newest.oldest)
    try:
        lease = bucket.put(
            key, asdict(replace(progress, leased_until=deadline + _SPARE_SECONDS / 4)), **unchanged
        )
    except ClientError as error:
        if error_code(error) in ("PreconditionFailed", "ConditionalRequestConflict"):
            return answer | {"status": "busy"}
        raise
    try:
        if all(has_time() for _ in _steps(_changes(store, progress, newest), progress, table)):
            progress = Progress(held=progress.target)
    finally:
        bucket.put(key, asdict(replace(progress, leased_until=0)), IfMatch=lease["ETag"])
    return answer | {
        "status": "level" if progress.held >= record.newest(store).version else "behind"
    }


def _read(bucket: Bucket, key: str) -> tuple[Progress, dict[str, str]]:
    """The progress, and the condition under which a write replaces just that."""
    try:
        found = bucket.s3.get_object(Bucket=bucket.name, Key=key)
    except bucket.s3.exceptions.NoSuchKey:
        return Progress(), {"IfNoneMatch": "*"}
    return Progress(**json.load(found["Body"])), {"IfMatch": found["ETag"]}


def _changes(store: Store, progress: Progress, newest: Record) -> Changes:
    target = Snapshot(store, replace(record.read(store, progress.target), oldest=newest.oldest))
    return changes_since(
        target, record.read(store, progress.held) if progress.held else None, FACTS
    )


def _steps(changes: Changes, progress: Progress, table: Any) -> Iterator[None]:
    """Do the work that is left, noting it in `progress` and pausing after each step."""
    passed = 0
    for removing, rows in _work(changes):
        for step in rows.slice(max(progress.rows_done - passed, 0)).iter_slices(_ROWS_PER_STEP):
            # Sends 25 at a time, and again those left unprocessed.
            with table.batch_writer() as batch:
                for item in _items(step, changes.state.record):
                    if removing:
                        batch.delete_item({name: item[name] for name in (PARTITION_KEY, SORT_KEY)})
                    else:
                        batch.put_item(item)
            progress.rows_done += step.height
            yield
        passed += rows.height
    while changes.whole:  # whatever was not just written is no longer a fact
        page = table.scan(
            ProjectionExpression=f"{PARTITION_KEY}, {SORT_KEY}",
            FilterExpression=f"{VERSION} <> :target",
            ExpressionAttributeValues={":target": progress.target},
            ConsistentRead=True,
            **({"ExclusiveStartKey": progress.swept_to} if progress.swept_to else {}),
        )
        with table.batch_writer() as batch:
            for stale in page["Items"]:
                batch.delete_item(stale)
        if "LastEvaluatedKey" not in page:
            return
        progress.swept_to = page["LastEvaluatedKey"]
        yield


def _work(changes: Changes) -> Iterator[tuple[bool, pl.DataFrame]]:
    """In the same order on every call, so that a count of rows says how far it got."""
    yield True, changes.removed.sort(FACTS.key)
    for rows in changes.written():
        yield False, rows


def _items(rows: pl.DataFrame, state: Record) -> Iterator[dict[str, Any]]:
    """Money stays decimal. A line that DynamoDB cannot hold must not hold up the rest, so it is counted and cut."""
    fitting = rows.filter(c("order_id").str.len_bytes() <= _KEY_BYTES)
    too_large = fitting.select(
        pl.sum_horizontal(c(pl.String).str.len_bytes()) > _ITEM_TEXT_BYTES
    ).to_series()
    if unfit := rows.height - fitting.height + int(too_large.sum()):
        runtime.count(state.run_id, LinesTooLargeForDynamoDB=unfit)
    texts = [
        name for name, kind in rows.schema.items() if kind == pl.String and name not in FACTS.key
    ]
    items = fitting.with_columns(
        c("order_id").alias(PARTITION_KEY),
        pl.format("{}#{}", "source", c("line_no").cast(pl.String).str.zfill(7)).alias(SORT_KEY),
        pl.lit(state.version).alias(VERSION),
        pl.selectors.temporal().dt.to_string("iso:strict"),
        *(pl.when(~too_large).then(name).alias(name) for name in texts),
    )
    for item in items.drop("order_id").iter_rows(named=True):
        yield {name: value for name, value in item.items() if value is not None}
