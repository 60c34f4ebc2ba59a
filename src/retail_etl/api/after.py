"""What follows a committed run. The run stands even if this fails."""

from collections.abc import Sequence

from retail_etl.api.reading import on_the_newest_state
from retail_etl.model.errors import RetailEtlError, StorageError, WarehouseError
from retail_etl.model.results import RunResult
from retail_etl.storage.store import Location, Store


@on_the_newest_state
def _write_dashboard(warehouse: Location) -> str:
    from retail_etl.reports.dashboard import write_dashboard

    return write_dashboard(Store(warehouse))


def follow_up(
    warehouse: Location, result: RunResult, *, dashboard: bool, publish: Sequence[str] = ()
) -> RunResult:
    store = Store(warehouse)
    if dashboard and not result.dry_run:
        try:
            # A page that is in use tells of the refusal.
            if result.status != "refused" or store.keys("dashboard"):
                result.dashboard = _write_dashboard(store.root)
        except (StorageError, WarehouseError) as error:
            result.warnings.append(
                f"The run is committed, but the dashboard is not up to date. {error}"
            )
    if publish and not result.dry_run:  # a refused or unchanged run adds to the ledger, too
        from retail_etl.api import publishing

        for target in publish:
            try:
                publishing.note_named(store, target)
                result.published.append(publishing.publish_now(target, store.root).target)
            except RetailEtlError as error:
                result.warnings.append(
                    f"The run is committed, but a target is behind until a later run. {error}"
                )
    return result
