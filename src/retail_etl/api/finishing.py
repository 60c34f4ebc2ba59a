"""What `forget` and `compact` do after their commit. If they are cut short, the next command does it."""

from contextlib import suppress

from retail_etl.model.errors import RetailEtlError
from retail_etl.model.results import RunResult
from retail_etl.storage import record
from retail_etl.storage.record import Record
from retail_etl.storage.store import Store


def finish(store: Store, result: RunResult) -> int:
    """Returns how many files were deleted. Anything else of note is added to the result."""
    from retail_etl.commands import sweeping  # seldom needed

    deleted = 0
    for sweep in sweeping.pending(store):
        deleted += sweep.delete()
        if sweep.command == "forget":
            _follow_in_copies(store, result)
        sweep.close()
    return deleted


def _follow_in_copies(store: Store, result: RunResult) -> None:
    from retail_etl.api import publishing

    if store.bucket:
        from retail_etl.aws.erasure import follow_forget

        follow_forget(store, result)
    for target in publishing.named_by_contracts(store):
        try:
            result.published.append(publishing.publish_now(target, store.root).target)
        except RetailEtlError as error:
            result.warnings.append(f"A target keeps the details until you publish to it. {error}")


def finish_what_was_cut_short(store: Store, newest: Record | None = None) -> None:
    """Where the storage allows. Otherwise `verify` tells of it."""
    with suppress(RetailEtlError):
        if (newest or record.newest(store)).oldest:
            finish(store, RunResult(run_id="", status="done", message=""))
