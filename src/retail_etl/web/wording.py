"""The pages' own words. The command line's messages name flags instead."""

import datetime as dt
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from retail_etl.contract import currencies
from retail_etl.contract.given import FLAGGED
from retail_etl.contract.in_words import FIELD_GROUPS, field_name, in_words
from retail_etl.contract.setting import Lifetime
from retail_etl.model.faults import Fault
from retail_etl.model.month_end import TITLES, WHY_LEFT_OUT
from retail_etl.model.results import Answer, RowError, RunResult, bridge_rows
from retail_etl.model.run_lines import RunLine
from retail_etl.model.wording import money, plural

__all__ = ["FIELD_GROUPS", "TITLES", "WHY_LEFT_OUT", "bridge_rows", "field_name", "in_words"]

# Those under "More settings", with the ones that have a few values first.
SETTINGS = dict(
    sorted(
        (
            (name, setting)
            for name, setting in FLAGGED.items()
            if setting.label and name not in ("source", "currency")
        ),
        key=lambda named: not named[1].choices,
    )
)
CURRENCIES = sorted(set(currencies.NAMED.values()))
REASONS = {
    "missing_value": "Something is blank",
    "missing_order": "Line without its order",
    "invalid_date": "Not a date",
    "invalid_quantity": "Not a quantity",
    "invalid_amount": "Not an amount",
    "invalid_value": "Not of the right type",
    "invalid_status": "Unknown status",
    "negative_amount": "Negative amount",
    "negative_quantity": "Negative quantity",
    "amount_mismatch": "Does not add up",
    "damaged_id": "Number cut short",
    "malformed_row": "Wrong number of cells",
    "duplicate_key": "Repeated order number",
    "duplicate_row": "Copy of another row",
    "order_conflict": "Order number in use",
    "held_back": "Waits for another row",
    "dismissed": "Dismissed before",
}
TABS = {
    "Load": "/",
    "Dashboard": "/app/dashboard",
    "Month end": "/app/month-end",
    "Rejects": "/app/rejects",
    "Runs": "/app/runs",
}
STANDINGS = {
    "in_force": ("In force", "good"),
    "partly": ("Partly in force", "warn"),
    "replaced": ("Read again", "plain"),
    "undone": ("Undone", "plain"),
    "refused": ("Refused", "bad"),
    "unchanged": ("Nothing new", "plain"),
}
_COMMANDS = {
    "load": "An empty folder",
    "replay": "Fixed or settled rejects",
    "dismiss": "Dismissed rejects",
    "undo": "Undid a change",
    "unlearn": "Forgot an answer",
    "rebuild": "Rebuilt the tables",
    "migrate": "Upgraded the stored files",
    "forget": "Forgot a customer",
    "compact": "Tidied the stored files",
}


def reason(code: str) -> str:
    return REASONS.get(code) or code.replace("_", " ").capitalize()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def shop(source: str) -> str:
    return "Default shop" if source == "default" else source


def names(files: list[str]) -> str:
    return ", ".join(files[:2]) + (f" and {len(files) - 2:,} more" if files[2:] else "")


def title(run: RunLine) -> str:
    is_of_files = run.command == "load" and run.files
    return names(run.files or []) if is_of_files else _COMMANDS.get(run.command, run.command)


def signed(amount: Decimal, currency: str | None) -> str:
    return "+" * (amount > 0) + money(amount, currency)


def count(quantity: Decimal | None) -> str:
    return "" if quantity is None else f"{quantity.normalize():,f}"


def period(name: str) -> str:
    """A month by its name, and any other period as it is written."""
    try:
        return f"{dt.date.fromisoformat(f'{name}-01'):%B %Y}"
    except ValueError:
        return (
            "All time" if name == "all" else name.replace("..", " to ").replace("-Q", ", quarter ")
        )


def day_after(last: dt.date | None) -> str:
    """Empty unless that day has come."""
    return str(last + dt.timedelta(1)) if last and last < dt.date.today() else ""


def as_typed(value: Any) -> str:
    """A setting's value, as a control or an address holds it."""
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def parameters(chosen: Answer) -> list[tuple[str, str]]:
    """An answer's settings as the query parameters of a request."""
    found = []
    for name, value in chosen.settings.items():
        if name == "columns":
            found += [(f"columns.{field}", column) for field, column in value.items()]
        elif isinstance(value, dict):
            found += [(name, f"{word}={meaning}") for word, meaning in value.items()]
        else:
            found += [
                (name, as_typed(one)) for one in (value if isinstance(value, list) else [value])
            ]
    return found


def shared(settings: dict[str, dict[str, Any]], files: list[str], name: str) -> str:
    """What a control shows for a setting of some files: its value, if all have the same."""
    values = {as_typed(settings.get(file, {}).get(name)) for file in files}
    return values.pop() if len(values) == 1 else ""


def said(settings: dict[str, dict[str, Any]]) -> list[str]:
    """What has been said of a draft's files, but for what their own controls show."""
    return list(
        dict.fromkeys(
            in_words(name, value)
            for own in settings.values()
            for name, value in own.items()
            if name not in ("source", "currency") and value not in ([], {})
        )
    )


def decided(kind: str, name: str, value: Any) -> str:
    """A settlement keeps its answer under `corrections`, whichever of the two settings gave it."""
    is_of_a_conflict = kind == "settlement" and value in FLAGGED["conflicts"].choices
    is_of_a_conflict &= name == "corrections"
    return FLAGGED["conflicts"].choices[value] if is_of_a_conflict else in_words(name, value)


def is_remembered(given: Iterable[str]) -> bool:
    return any(FLAGGED[name].lifetime is Lifetime.LAYOUT for name in given if name in FLAGGED)


def explain(error: RowError, result: RunResult) -> str:
    """With the field under the name that its column has in the file."""
    columns = next((one.columns for one in result.files if one.label == error.file), {})
    fault, text = Fault(error.code, error.field or ""), sentence(error.message)
    if error.field in columns and error.message.endswith(fault.wording()):
        text = f"Line {error.line}: {fault.wording({error.field: f'“{columns[error.field]}”'})}"
    return f"{error.file}, {text[0].lower()}{text[1:]}" if result.files[1:] else text


def headline(result: RunResult) -> str:
    """Of a run that was not refused."""
    rows, is_dry = result.rows, result.dry_run
    if result.command == "undo":
        return "This is what undoing it does." if is_dry else "Undone."
    if result.command == "dismiss" and result.open_rejects:
        dismissed = result.open_rejects.before - result.open_rejects.after
        return f"Leave {plural(dismissed, 'row')} out of your totals for good?"
    if result.command == "replay":
        return _of_a_replay(result)
    if result.command != "load" or not rows.read:
        return result.message.replace("Would load", "Ready to load")
    if result.status == "unchanged":
        return "This is loaded already, so nothing is counted twice."
    return "Ready to load." if is_dry else f"Loaded {plural(rows.accepted, 'row')}."


def _of_a_replay(result: RunResult) -> str:
    rows = result.rows
    if not rows.read:
        return "These rows are not waiting any more."
    still = f" {rows.rejected:,} still to fix." * bool(rows.rejected)
    if not rows.accepted:
        return (
            "Nothing changes." if result.status == "unchanged" else "No row is good yet."
        ) + still
    return (
        f"{'This settles' if result.dry_run else 'Settled'} {plural(rows.accepted, 'row')}.{still}"
    )
