"""The inbox: uploads that wait, and what became of the others.

An upload is one version of an object, so a file that is overwritten before its turn is still loaded. It leaves the
inbox only once the warehouse has it and its outcome is written. Whatever fails, therefore, is still there to be seen.
"""

import datetime as dt
import hashlib
import itertools
import json
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from retail_etl.aws.bucket import Bucket, Entry
from retail_etl.aws.layout import INBOXES, INCOMING, OUTCOMES
from retail_etl.model.errors import UsageError
from retail_etl.sources.names import is_export
from retail_etl.storage.s3 import ClientError, error_code

Status = Literal["waiting", "running", "loaded", "unchanged", "refused", "failed", "ignored"]
IN_THE_WAREHOUSE = ("loaded", "unchanged", "refused")

_OF_A_REFUSAL = ("message", "errors", "question")
_SENT_AT = "sent-at"
_CLOCK_SKEW_SECONDS = 900  # S3 refuses a request from a clock that is further off
_KEY_BYTES = 1024


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def is_order_file(key: str) -> bool:
    return not key.endswith("/") and is_export(key)


def key_for(name: str) -> str:
    key = INCOMING + name
    if (
        not name.isprintable()
        or len(key.encode()) > _KEY_BYTES
        or {"", ".", ".."} & set(name.split("/"))
    ):
        raise UsageError(
            "That name is too long, or has an empty part or a control character. Choose another."
        )
    if not is_order_file(key):
        raise UsageError(
            "That is not named like an export, so it would be ignored. Use a name such as orders.csv."
        )
    return key


def stamp() -> dict[str, str]:
    """Metadata that puts uploads of the same second in order, which S3's own time cannot."""
    return {_SENT_AT: f"{time.time():.6f}"}


@dataclass(frozen=True)
class Upload:
    key: str
    version: str
    second: int  # when S3 took it
    bytes: int

    @property
    def name(self) -> str:
        return self.key.removeprefix(INCOMING)

    @property
    def id(self) -> str:
        """Fit to name an execution. The file's name stays out, since it may be a person's."""
        return f"{digest(self.key)}-{digest(self.version)}"

    @property
    def outcome_key(self) -> str:
        return f"{OUTCOMES}{digest(self.key)}/{self.second}-{digest(self.version)}.json"


@dataclass
class Outcome:
    """What became of an upload. `name` and a refusal's words are added on reading, so `forget` has none to find."""

    status: Status
    version: str
    message: str
    name: str = ""
    run_id: str | None = None
    rows: dict[str, int] | None = None
    errors: list[str] = field(default_factory=list)
    report: str | None = None  # a refusal's, under quarantine/
    question: dict[str, Any] | None = None  # as in a run's result
    invalid_data: str | None = None
    summary: dict[str, Any] | None = None  # of the whole warehouse


@dataclass(frozen=True)
class Inbox:
    bucket: Bucket

    def contents(self, *prefixes: str) -> list[Upload]:
        """Oldest first. Deleting a file from the inbox withdraws its uploads so far."""
        history = [entry for prefix in prefixes or INBOXES for entry in self.bucket.history(prefix)]
        markers = sorted(
            (entry for entry in history if "Size" not in entry),
            key=lambda entry: entry["LastModified"],
        )
        deleted = {marker["Key"]: marker for marker in markers}

        def stands(version: Entry) -> bool:
            marker = deleted.get(version["Key"])
            return not marker or (
                not marker["IsLatest"] and version["LastModified"] >= marker["LastModified"]
            )

        uploads = [
            Upload(
                entry["Key"],
                entry["VersionId"],
                int(entry["LastModified"].timestamp()),
                entry["Size"],
            )
            for entry in reversed(history)
            if "Size" in entry and stands(entry) and not entry["Key"].endswith("/")
        ]
        return sorted(uploads, key=lambda upload: upload.second)

    def uploads_of(self, key: str) -> list[Upload]:
        return [upload for upload in self.contents(key) if upload.key == key]

    def received_at(self, upload: Upload) -> dt.datetime:
        """The second is S3's. Within it, the sender's clock decides."""
        head = self.bucket.s3.head_object(
            Bucket=self.bucket.name, Key=upload.key, VersionId=upload.version
        )
        sent = head["Metadata"].get(_SENT_AT, "")
        ahead = float(sent) - upload.second if sent.replace(".", "", 1).isdecimal() else 0
        fraction = min(max(0.5 + ahead / (2 * _CLOCK_SKEW_SECONDS), 0), 0.999)
        return dt.datetime.fromtimestamp(upload.second + fraction, dt.UTC)

    def record(self, upload: Upload, outcome: Outcome) -> None:
        self.bucket.put(upload.outcome_key, asdict(outcome))
        if outcome.status in IN_THE_WAREHOUSE:
            self.bucket.erase([{"Key": upload.key, "VersionId": upload.version}])

    def outcome_of(self, upload: Upload) -> Outcome:
        if not is_order_file(upload.key):
            return Outcome(
                "ignored", upload.version, "It is not named like an export.", upload.name
            )
        waiting = Outcome("waiting", upload.version, "It has not been started yet.")
        return replace(self._stored(upload.outcome_key) or waiting, name=upload.name)

    def look_up(self, key: str, version: str | None = None) -> Outcome | None:
        """The outcome of this version of a file, or of its latest."""
        # In this order: an upload that leaves the inbox between the two listings is in the second.
        inside = [upload for upload in self.uploads_of(key) if version in (None, upload.version)]
        ending = f"-{digest(version)}.json" if version else ""
        done = max(
            (one for one in self.bucket.keys(f"{OUTCOMES}{digest(key)}/") if one.endswith(ending)),
            default="",
        )
        if inside and inside[-1].outcome_key.rpartition("-")[0] >= done.rpartition("-")[0]:
            return self.outcome_of(inside[-1])
        outcome = self._stored(done) if done else None
        return outcome and replace(outcome, name=key.removeprefix(INCOMING))

    def _stored(self, key: str) -> Outcome | None:
        if not (fields := self.bucket.find(key)):
            return None
        report = self.bucket.find(fields["report"]) if fields["report"] else None
        words = {name: report[name] for name in _OF_A_REFUSAL if name in report} if report else {}
        return Outcome(**fields | words)


def start(states: Any, machine: str, upload: Upload, *, again: bool = False) -> bool:
    """Start the upload's execution, and say whether that was done. Its name makes a repeated event start nothing.

    `again` starts another if the earlier ones have ended.
    """
    for attempt in itertools.count(1):
        name = f"{upload.id}-{attempt}"
        # Starting one that is running, with the same input, succeeds and starts nothing.
        if again and (status := _status(states, machine, name)):
            if status == "RUNNING":
                return False
            continue
        try:
            states.start_execution(
                stateMachineArn=machine, name=name, input=json.dumps({"upload": asdict(upload)})
            )
            break
        except ClientError as error:
            if error_code(error) != "ExecutionAlreadyExists":
                raise
        if not again:
            return False
    return True


def _status(states: Any, machine: str, name: str) -> str | None:
    execution = f"{machine.replace(':stateMachine:', ':execution:')}:{name}"
    try:
        return str(states.describe_execution(executionArn=execution)["status"])
    except ClientError as error:
        if error_code(error) == "ExecutionDoesNotExist":
            return None
        raise
