"""The pages' own words. The command line's messages name flags instead."""

from retail_etl.contract.model import FLAGGED
from retail_etl.contract.questions import FIELD_NAMES, answer
from retail_etl.model.faults import Fault
from retail_etl.model.results import Answer, RowError, RunResult, bridge_rows
from retail_etl.model.wording import money, plural

FIELDS = {field: name.capitalize() for field, name in FIELD_NAMES.items()}
# The settings that the pages offer, those with a few values first.
SETTINGS = dict(
    sorted(
        ((name, setting) for name, setting in FLAGGED.items() if setting.label),
        key=lambda named: not named[1].choices,
    )
)
REASONS = {
    "missing_value": "Something is blank",
    "invalid_date": "Not a date",
    "invalid_quantity": "Not a quantity",
    "invalid_amount": "Not an amount",
    "invalid_status": "Unknown status",
    "amount_mismatch": "Does not add up",
    "damaged_id": "Number cut short",
    "malformed_row": "Wrong number of cells",
    "duplicate_key": "Repeated order number",
    "duplicate_row": "Copy of another row",
    "order_conflict": "Order number in use",
    "held_back": "Waits for another row",
    "dismissed": "Dismissed before",
}
TABS = {"load": "/", "dashboard": "/app/dashboard", "rejects": "/app/rejects", "runs": "/app/runs"}
COMMANDS = {
    "replay": "Fixed rejects",
    "dismiss": "Dismissed rejects",
    "undo": "Undid a run",
    "rebuild": "Rebuilt the tables",
    "migrate": "Upgraded the stored files",
    "forget": "Forgot a customer",
    "compact": "Tidied the stored files",
}
ORDERS = {
    "new": "new",
    "corrected": "corrected",
    "identical": "stored already",
    "stale": "older than the stored ones",
}

# What settles all the rejects of a reason at once.
_RETURNS = [answer("These are all returns", negatives="returns")]
REMEDIES = {
    "negative_quantity": _RETURNS,
    "negative_amount": _RETURNS,
    "duplicate_row": [answer("These are all real sales", repeats="keep")],
    "order_conflict": [
        answer("Replace the stored orders", conflicts="replace"),
        answer("Add to the stored orders", conflicts="add"),
        answer("Count them as other orders", conflicts="separate"),
        answer("Keep the stored orders", conflicts="keep"),
    ],
}


def label(name: str) -> str:
    """Of a field or a reason code."""
    return (FIELDS | REASONS).get(name) or name.replace("_", " ").capitalize()


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def parameters(chosen: Answer) -> dict[str, str | list[str]]:
    """An answer's settings as the query parameters of a request."""
    found: dict[str, str | list[str]] = {}
    for name, value in chosen.settings.items():
        if name == "columns":
            found |= {f"columns.{field}": column for field, column in value.items()}
        elif isinstance(value, dict):
            found[name] = [f"{word}={meaning}" for word, meaning in value.items()]
        elif isinstance(value, list):
            found[name] = value
        else:
            found[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return found


def bridges(result: RunResult) -> list[str]:
    """For each currency, the way from the file's total to its revenue, in one line."""
    return [
        " · ".join(f"{step} {money(amount, one.currency)}" for step, [amount] in bridge_rows([one]))
        for one in result.bridge
    ]


def explain(error: RowError, columns: dict[str, str]) -> str:
    """With the field under the name that its column has in the file."""
    fault = Fault(error.code, error.field or "")
    if error.field in columns and error.message.endswith(fault.wording()):
        return f"Line {error.line}: {fault.wording({error.field: f'“{columns[error.field]}”'})}"
    return sentence(error.message)


def headline(result: RunResult) -> str:
    rows = result.rows
    if result.command == "undo":
        return "Take this run out of your numbers?" if result.dry_run else "Undone."
    if result.command == "dismiss":
        return result.message.partition(". ")[0] + "."
    if result.status == "refused":
        return result.message
    if result.status == "unchanged" and result.command == "load":
        return "This file is loaded already, so nothing is counted twice."
    if result.dry_run and rows.accepted:
        return "Ready to load." + (
            " The rows set aside can be fixed afterwards." if rows.rejected else ""
        )
    if not rows.read:
        return "These rows are not waiting any more."
    still = (
        f" {rows.rejected:,} still to fix." if rows.rejected and result.command == "replay" else ""
    )
    return (
        f"Loaded {plural(rows.accepted, 'row')}." if rows.accepted else "Nothing changed."
    ) + still
