"""What follows a committed run. The run stands even if this fails."""

from collections.abc import Sequence

from retail_etl.model.errors import RetailEtlError, StorageError
from retail_etl.model.results import RunResult
from retail_etl.storage.store import Location, Store


def follow_up(
    warehouse: Location, result: RunResult, *, dashboard: bool, publish: Sequence[str] = ()
) -> RunResult:
    store = Store(warehouse)
    if dashboard and not result.dry_run:
        from retail_etl.reports.dashboard import write_dashboard

        try:
            # A page that is in use tells of the refusal.
            if result.status != "refused" or store.keys("dashboard"):
                result.dashboard = write_dashboard(store)
        except StorageError as error:
            result.warnings.append(
                f"The run is committed, but the dashboard is not up to date. {error}"
            )
    if publish and not result.dry_run:  # a refused or unchanged run adds to the ledger, too
        from retail_etl.api import publishing

        for target in publish:
            try:
                result.published.append(publishing.publish(target, warehouse=store.root).target)
            except RetailEtlError as error:
                result.warnings.append(
                    f"The run is committed, but a target is behind until a later run. {error}"
                )
    if result.command == "forget":
        result.next_steps.append(
            "Copies made with `publish` keep these details until you publish to them again."
        )
    return result
