"""Which settings apply to a sheet: those given, over what is remembered, over its preset."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Any

from retail_etl.checks import doubts
from retail_etl.contract.files import ORDER_EVENT, presets, recognise
from retail_etl.contract.given import SETTINGS, lasting, layer
from retail_etl.contract.headers import find_column, simplify
from retail_etl.contract.mapping import Found, UnmappedError
from retail_etl.contract.model import Contract, Field
from retail_etl.contract.owners import is_looked_up
from retail_etl.contract.setting import Lifetime
from retail_etl.infer import candidates, find_columns
from retail_etl.infer.decide import Inference, draft, guess
from retail_etl.infer.finding import Finding
from retail_etl.infer.plan import Plan
from retail_etl.infer.values import Sample
from retail_etl.model.errors import RefusedError
from retail_etl.readers.sheet import FORMAT_COLUMN, Sheet
from retail_etl.storage.ledger import Ledger, Reading


@dataclass(frozen=True)
class Resolved:
    """The settings of one sheet.

    Attributes:
        hints: What counts only where the file itself shows nothing.
        inherited: The remembered settings that nothing given overrides.
        as_stored: What its plan must keep of an earlier release's rules, until a rebuild.
        found_before: What the values of the source's last file with this header showed.
    """

    contract: Contract
    hints: Contract
    given: dict[str, Any]
    preset: str | None
    layout: str
    inherited: dict[str, Any]
    names_its_source: bool = False
    as_stored: dict[str, Any] = field(default_factory=dict)
    found_before: Found | None = None

    def to_remember(self, inference: Inference) -> dict[str, Any]:
        return inference.proved | memorable(self.given)


def inherited_from(earlier: Reading | None) -> dict[str, Any]:
    """The settings that the same bytes were given before, less those meant for that once."""
    given = earlier.given if earlier else {}
    return lasting(given, Lifetime.FILE, Lifetime.LAYOUT, Lifetime.HINT)


def memorable(given: dict[str, Any]) -> dict[str, Any]:
    """Some kinds of corrections tell what sort of file it is, and so hold for later ones too."""
    found = lasting(given, Lifetime.LAYOUT, Lifetime.HINT)
    if given.get("corrections") in ("lines", "period", "partial"):
        found["corrections"] = given["corrections"]
    return found


def resolve(sheet: Sheet, given: dict[str, Any], ledger: Ledger | None) -> Resolved:
    preset = recognise(sheet.header, enveloped=sheet.enveloped)
    defaults = presets()[preset] if preset else {}
    own = (one for one in sheet.header if not (one.startswith(FORMAT_COLUMN) or is_looked_up(one)))
    names = "\n".join(sorted(map(simplify, own)))
    layout = hashlib.sha256(names.encode()).hexdigest()[:16]

    source, remembered, is_named = layer(defaults, given).source, {}, "source" in given
    keys: dict[str, Any] = {}
    if ledger:
        users = [] if is_named else ledger.sources_of(layout)
        if (stored := users[0] if len(users) == 1 else ledger.source_named(source)) != source:
            given = given | {"source": stored}
        remembered = ledger.remembered(stored, layout)
        keys = _as_keyed_before(ledger.earlier_plan(stored, layout)) if preset else {}
        # Or else a load without the contract would blank what the source's orders carry.
        if carried := to_be_had(ledger.carried_by(stored), sheet.header):
            given = given | {"extra": carried | given.get("extra", {})}
    below = layer(defaults, keys, remembered).given()
    hinted = lasting(below, Lifetime.HINT)
    below = {name: value for name, value in below.items() if name not in hinted}
    # A platform's discounts are what they are, even in a file that has none.
    if "discount" in defaults:
        below["discount"] = defaults["discount"]
    contract = layer(below, given)

    effective, plain = contract.given(), Contract().model_dump(mode="json") | defaults
    inherited = {
        name: value
        for name, value in remembered.items()
        if name not in (*given, *hinted) and effective[name] != plain[name]
    }
    if not is_named and contract.source != source:
        inherited["source"] = contract.source
    as_stored: dict[str, Any] = {}
    if ledger:
        as_stored["counted_words"] = ledger.words_counted(contract.source)
        as_stored["keeps_return_ids"] = ledger.has_earlier_readings(contract.source)
    last = ledger.last_plan(contract.source, layout) if ledger else None
    found = last.found if last and set(last.header) <= set(sheet.header) else None
    return Resolved(
        contract, layer(hinted), given, preset, layout, inherited, is_named, as_stored, found
    )


def to_be_had(extra: dict[str, Any], header: list[str]) -> dict[str, Any]:
    """Those of some extra columns that a file with this header can give."""
    extras = layer({"extra": extra}).extras()
    absent = [
        name for name, one in extras.items() if one.column and not find_column(one.column, header)
    ]
    for name, one in extras.items():
        if one.sql and not set(absent).isdisjoint(re.findall(r"\w+", one.sql)):
            absent.append(name)
    return {name: extra[name] for name in extras if name not in absent}


def _as_keyed_before(plan: Plan | None) -> dict[str, Any]:
    """A new preset may key orders by another column, which would count the stored ones twice."""
    if plan is None or plan.contract.recognise:
        return {}
    fields: tuple[Field, ...] = ("order_id", "line_id")
    return {"columns": {one: [plan.columns[one]] if one in plan.columns else [] for one in fields}}


def unless_disproved(sheet: Sheet, given: dict[str, Any], ledger: Ledger) -> dict[str, Any]:
    """Among several files, `--date-order` is meant for those whose dates do not prove another."""
    if "date_order" not in given or not sheet.parts:
        return given
    without = {name: value for name, value in given.items() if name != "date_order"}
    plan = draft_plan(sheet, resolve(sheet, without, ledger))
    proved = guess(sheet.parts[0].read(), plan, Contract()).proved.get("date_order")
    return given if proved in (None, given["date_order"]) else without


def draft_plan(sheet: Sheet, resolved: Resolved) -> Plan:
    """Raises `UnmappedError` for a sheet without the needed columns."""
    # A field that every order lacks is still each order's own fault.
    if resolved.preset == ORDER_EVENT:
        sheet.add_columns([name for name in resolved.contract.require if name not in sheet.header])
    if not sheet.header:
        raise UnmappedError("it holds no table.")
    found = find_columns.find(sheet, resolved.contract, resolved.found_before)
    try:
        plan = draft(sheet, resolved.contract, found)
    except UnmappedError as unmapped:
        finding = Finding(Sample.of_first_rows(sheet), resolved.contract, found)
        unmapped.question = candidates.question(unmapped, finding) if sheet.parts else None
        raise
    if sheet.fault:
        raise RefusedError(sheet.fault)
    return plan.model_copy(update=resolved.as_stored)


def reads_alike(given: dict[str, Any], earlier: Reading) -> bool:
    """Whether these settings would read a file as it was read, and answer nothing new."""
    plan = earlier.frozen_plan()
    if plan.role:
        told = given.keys() & {"source", "currency", "date_order", "decimal"}
        return all(given[name] == getattr(plan.contract, name) for name in told)
    newly_given = given.keys() - plan.contract.model_fields_set
    # Even as its default, such a setting answers a question: "they are mistakes".
    if earlier.rows.rejected and newly_given & set(doubts.SETTINGS):
        return False
    asked = layer(plan.contract.given(), given)
    spellings = set(plan.date_spellings.values()) & {"dmy", "mdy", "ymd"}

    def is_mapped_so(field: Any, column: object) -> bool:
        # Naming a total makes it final, which is not the same as holding it against the formula.
        was_checked = field == "amount" and plan.formula.checked
        is_found = plan.columns.get(field) == column and not was_checked
        return is_found or plan.contract.columns.get(field) == column

    as_inferred = {
        "date_order": spellings <= {asked.date_order},
        "decimal": set(plan.decimal_marks.values()) <= {asked.decimal},
        "discount": plan.formula.discount == asked.discount or "discount" not in plan.columns,
        "currency": plan.currency == asked.currency,
        "date": "order_date" in plan.columns,
        "columns": all(is_mapped_so(field, column) for field, column in asked.columns.items()),
    }
    return all(
        SETTINGS[name].lifetime is Lifetime.RUN
        or getattr(asked, name) == getattr(plan.contract, name)
        or as_inferred.get(name, False)
        for name in given
    )
