"""Loading an upload, with the steps of `retail-etl load` and the stack's contract."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from retail_etl.api.hosting import load_as_run, temporary_folder
from retail_etl.aws import invalid_data
from retail_etl.aws.inbox import Inbox, Outcome, Upload
from retail_etl.aws.layout import FILE_BYTES, SETTINGS
from retail_etl.model.errors import StorageError
from retail_etl.model.results import RunResult
from retail_etl.model.tables import FILES, RUNS
from retail_etl.sources.inputs import Input
from retail_etl.sources.unfinished import TAIL_BYTES, Ending, ending, was_cut_short
from retail_etl.storage import record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store


@dataclass(frozen=True)
class Intake:
    inbox: Inbox
    upload: Upload

    @property
    def store(self) -> Store:
        return Store(f"s3://{self.inbox.bucket.name}")

    def load(self, run_id: str, *, dry_run: bool = False) -> RunResult:
        """Leaves the Delta logs to the caller."""
        bucket, upload = self.inbox.bucket, self.upload
        if (settings := bucket.find(SETTINGS)) is None:
            raise StorageError(
                "The stack's settings are missing. Run `retail-etl aws deploy` again."
            )
        with temporary_folder(self.store.root) as folder:
            path = self._download(upload, folder / "upload")
            return load_as_run(
                run_id,
                Input(PurePosixPath(upload.key).name, path),
                settings["contract"],
                warehouse=self.store.root,
                received_at=self.inbox.received_at(upload),
                dry_run=dry_run,
            )

    def _download(self, upload: Upload, path: Path) -> Path:
        bucket, version = self.inbox.bucket, {"VersionId": upload.version}
        bucket.s3.download_file(bucket.name, upload.key, str(path), ExtraArgs=version)
        return path

    def breaks_off(self) -> bool:
        """S3 shows no part of an object, but a sender may copy a file that is still being written."""
        bucket, upload = self.inbox.bucket, self.upload
        if not upload.bytes:
            return False
        tail = bucket.s3.get_object(
            Bucket=bucket.name,
            Key=upload.key,
            VersionId=upload.version,
            Range=f"bytes={max(upload.bytes - TAIL_BYTES, 0)}-",
        )
        return ending(upload.key, upload.bytes, tail["Body"].read()) is Ending.BROKEN_OFF

    def is_continued(self) -> bool:
        """Whether the newest upload of its name that waits starts with all of its bytes."""
        upload = self.upload
        newest = [upload, *self.inbox.uploads_of(upload.key)][-1]
        with temporary_folder(self.store.root) as folder:
            start = Input("start", self._download(upload, folder / "start"))
            if upload.bytes < newest.bytes <= FILE_BYTES:
                whole = self._download(newest, folder / "whole")
                return was_cut_short(whole, start.size, start.sha256)
        return False

    def committed(self, run_id: str) -> RunResult | None:
        """The run's report, if it got as far as its commit."""
        runs = Snapshot(self.store, record.newest(self.store)).scan(RUNS)
        reports = runs.filter(run_id=run_id).select("report").collect().to_series()
        return RunResult.model_validate_json(reports[0]) if reports.len() else None

    def conclude(self, result: RunResult) -> Outcome:
        """Write the invalid rows, and say what became of the upload without naming it."""
        assert result.status != "done"
        outcome = Outcome(result.status, self.upload.version, result.message, run_id=result.run_id)
        outcome.rows = result.rows.model_dump()
        if result.status == "refused":
            kept = self.inbox.bucket.keys(f"quarantine/{result.run_id}-")
            outcome.report = next(key for key in kept if key.endswith("/report.json"))
            outcome.message = f"The file was refused. See {outcome.report}."
        elif result.question:
            outcome.question = result.question.model_dump(mode="json")
        outcome.invalid_data = invalid_data.write(
            self.store, self.inbox.bucket, self._run_with_rejects(result)
        )
        return outcome

    def _run_with_rejects(self, result: RunResult) -> str:
        """For bytes that were loaded before, the run that loaded them: it may have failed right after its commit."""
        if result.status != "unchanged":
            return result.run_id
        readings = (
            Snapshot.newest(self.store)
            .scan(FILES)
            .filter("in_force", pl.col("replay_of").is_null())
        )
        earlier = (
            readings.filter(sha256=result.files[0].sha256).select("run_id").collect().to_series()
        )
        return str(earlier[0]) if earlier.len() else result.run_id
