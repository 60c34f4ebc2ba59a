"""From an input to the draft plan of each of its sheets."""

from typing import Any

from retail_etl.commands import by_title, relating, settings
from retail_etl.commands.arrival import Arrival
from retail_etl.commands.settings import Resolved
from retail_etl.contract.given import layer
from retail_etl.contract.mapping import UnmappedError
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import Sheet
from retail_etl.star.rejects import ERROR_REASON, REJECT_ID
from retail_etl.storage.ledger import Reading


def draft(
    arrival: Arrival, sheet: Sheet, own: dict[str, Any], earlier: Reading | None, *, is_alone: bool
) -> tuple[Resolved, Plan]:
    """The sheet's settings, and its columns as their names and first values tell them.

    Args:
        own: The settings that it is given now.
        is_alone: Its file is the only one of the load.
    """
    run = arrival.run
    if {ERROR_REASON, REJECT_ID} <= set(sheet.header):
        raise RefusedError(
            "it is an export of rejects, not of whole orders. Give it to `retail-etl replay`."
        )
    given = layer(settings.inherited_from(earlier), own).given()
    if not is_alone:
        given = settings.unless_disproved(sheet, given, run.ledger)
    resolved = settings.resolve(sheet, given, run.ledger)
    if sheet.shape.as_returns is not None:
        given = by_title.with_the_source_of_its_sales(run, given, resolved.layout)
        resolved = settings.resolve(sheet, given, run.ledger)
        resolved = by_title.in_the_currency_of_its_sales(run, resolved)
    arrival.resolved[sheet.name] = resolved
    plan = arrival.plans[sheet.name] = settings.draft_plan(sheet, resolved)
    if sheet.parts and not earlier:
        by_title.require_sales(run, sheet, arrival.file.name, plan)
        relating.require_a_source(run, resolved)
    if not sheet.parts and len(arrival.sheets) > 1:
        raise UnmappedError("it has a header but no data rows.")
    return resolved, plan
