"""What `forget` and `compact` owe a bucket beyond the warehouse's own files."""

from retail_etl.api.hosting import new_run_id, sync_delta_logs
from retail_etl.aws import invalid_data
from retail_etl.aws.bucket import Bucket
from retail_etl.aws.inbox import Inbox, is_order_file
from retail_etl.aws.intake import Intake
from retail_etl.aws.layout import INBOXES, INVALID_DATA, SETTINGS, WRITTEN
from retail_etl.model.errors import StorageError
from retail_etl.model.results import RunResult
from retail_etl.model.wording import plural
from retail_etl.storage import record
from retail_etl.storage.s3 import bucket_client, calling_aws
from retail_etl.storage.store import Store


def _bucket(store: Store) -> Bucket:
    return Bucket(store.bucket, bucket_client(store.bucket))


def _belongs_to_stack(store: Store) -> bool:
    """In any other bucket, folders of the same names are the user's own."""
    return not store.prefix and store.find(SETTINGS) is not None


def follow_compact(store: Store) -> None:
    if _belongs_to_stack(store):
        invalid_data.rewrite_all(store, store.keys(INVALID_DATA))


def follow_forget(store: Store, result: RunResult) -> None:
    """Reach the stack's folders, and the old versions that a bucket may keep of whatever was deleted."""
    of_stack = _belongs_to_stack(store)
    try:
        with calling_aws("finish forgetting in the bucket"):
            if of_stack:
                result.warnings += _empty_inbox(store)
                invalid_data.rewrite_all(store, store.keys(INVALID_DATA))
            for folder in (*WRITTEN, "_commits/0"):
                if of_stack or folder != INVALID_DATA:
                    _bucket(store).erase_superseded(f"{store.prefix}/{folder}".lstrip("/"))
    except StorageError as error:
        if of_stack:
            raise
        # Not every role may list versions, and not every store that speaks S3 has them.
        result.warnings.append(
            f"If this bucket keeps old versions, they still hold the customer's details. {error}"
        )


def _empty_inbox(store: Store) -> list[str]:
    """An upload can be neither kept whole nor dropped, so it is loaded now, which archives it without the customer."""
    inbox = Inbox(_bucket(store))
    history = [entry for prefix in INBOXES for entry in inbox.bucket.history(prefix)]
    contents = inbox.contents()
    uploads = [upload for upload in contents if is_order_file(upload.key)]
    notes = []
    for upload in uploads:
        intake = Intake(inbox, upload)
        inbox.record(upload, outcome := intake.conclude(intake.load(new_run_id())))
        notes.append(
            f"An upload was still in incoming/, so run {outcome.run_id} took it in. {outcome.message}"
        )
    sync_delta_logs(store, record.newest(store))
    # As with an archive, what cannot be read cannot be shown to be free of the person.
    inbox.bucket.erase(entry for entry in history if not entry["Key"].endswith("/"))
    if ignored := len(contents) - len(uploads):
        notes.append(
            f"Deleted {plural(ignored, 'file')} in incoming/ that the pipeline had ignored."
        )
    return notes
