"""A list of products or customers as a reading of a load."""

import json
import re
from typing import Any

import polars as pl

from retail_etl.assemble.extract import Listing
from retail_etl.commands.arrival import Arrival
from retail_etl.contract import currencies
from retail_etl.contract.given import layer
from retail_etl.execution.listing import take_list
from retail_etl.infer import price_lists
from retail_etl.infer.plan import PLAN_VERSION, Plan
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import Sheet

_APPLY_TO_A_LIST = (
    "source",
    "encoding",
    "missing",
    "keep_raw",
    "currency",
    "date_order",
    "decimal",
)
_OF_UNITS = r"(?i)(.*_)?(units?|per|amount|quantity|nominal|multiplier|factor|scale)"


def take(arrival: Arrival, listing: Listing, given: dict[str, Any], position: int) -> list[str]:
    """Returns its warnings."""
    run, sheet = arrival.run, listing.sheet
    before = _given_before(arrival, position)
    own = before | {name: given[name] for name in _APPLY_TO_A_LIST if name in given}
    contract = layer({"source": _likely_source(arrival)}, own)
    plan = Plan(
        version=PLAN_VERSION,
        contract=contract,
        header=sheet.header,
        numbers=sheet.numbers,
        shape=sheet.shape,
        role=listing.role,
        listed=listing.priced,
        titled_units=sorted(currencies.named_in(" ".join(sheet.titles))),
        mapped=listing.columns,
        columns=listing.columns,
    )
    texts = [part.read() for part in sheet.parts] if plan.listed else []
    plan = price_lists.spelled(plan, texts, _said_of(sheet, arrival.file.name))
    reading = arrival.enter(
        sheet.name, contract.source, position, in_force=True, settings=json.dumps(own)
    )
    arrival.taken[reading.file_id] = sheet
    run.update_in_force()
    members, warnings = take_list(run, reading, sheet, plan)
    if "unit_cost" in plan.listed and before.get("source") not in (None, own.get("source")):
        warnings.append(
            f"its costs are no longer those of {before['source']}, since a file is loaded only once. "
            "For all sources, undo both loads and load it without --source."
        )
    run.update_dimensions()
    report = arrival.reports[-1]
    report.format, report.columns = (
        sheet.format,
        {str(f): one for f, one in listing.columns.items()}
        | {f: one for f, one in plan.listed.items() if f.islower()},
    )
    report.role, report.notes = (
        listing.role,
        [
            f"a list of {plural(members, listing.role)}"
            + " with costs" * ("unit_cost" in plan.listed)
        ],
    )
    return [f"{reading.label}: {warning}" for warning in warnings]


def _said_of(sheet: Sheet, file: str) -> list[str]:
    """What may tell for how many units its rates are. Other numbers in names and keys count pages."""
    around = " ".join([file, sheet.name or "", *sheet.remarks.values()])
    units = (f"{key}: {one}" for key, one in sheet.remarks.items() if re.fullmatch(_OF_UNITS, key))
    return [*sheet.titles, *re.findall(r"(?i)per[ _-]?10+", around), *units]


def _given_before(arrival: Arrival, position: int) -> dict[str, Any]:
    """A list that is read again, say with its currency, is still that of its source."""
    ledger = arrival.run.ledger
    earlier = ledger.files.filter("in_force", pl.col("role").is_not_null(), position=position)
    return ledger.get(earlier["file_id"][0]).given if earlier.height else {}


def _likely_source(arrival: Arrival) -> str:
    """Ids belong to a source: that of the sales that it comes with, or the only one there is."""
    beside = (report.source for report in arrival.reports)
    sales = arrival.run.ledger.files.filter("in_force", pl.col("role").is_null())
    stored = sales["source"].unique()
    return next(beside, None) or (stored[0] if stored.len() == 1 else "default")
