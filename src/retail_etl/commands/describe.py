"""Put a run into words and numbers: how each file was read, and what to do next."""

from collections.abc import Iterator
from typing import Any

from retail_etl.checks.order_money import SHORTFALL
from retail_etl.checks.tally import Tally
from retail_etl.contract.given import FLAGGED
from retail_etl.contract.in_words import in_words
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Plan
from retail_etl.model.results import ERRORS_SHOWN, FileReport, OrderChanges, RunResult
from retail_etl.model.shape import POSITION, Shape
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import FORMAT_COLUMN

_SPELLINGS = {
    "iso": "year first, or with the month's name",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "compact": "as YYYYMMDD",
    "serial": "as spreadsheet day numbers",
    "epoch": "as Unix time",
    "month": "as months, so each is taken as the 1st",
    "croatian": "with the month's name in Croatian",
}

_RETURNS = "If negative lines are returns, use --negatives returns."
_WAYS_OUT = {
    "negative_quantity": _RETURNS,
    "negative_amount": _RETURNS,
    "duplicate_row": "If repeated orders are real sales, use --repeats keep.",
    "order_conflict": "For order_conflict: if this is another shop's file, use --source NAME; "
    "otherwise say what the orders are with --conflicts replace, add, separate or keep.",
    "damaged_id": "Export the file again without saving it from a spreadsheet, which cuts long "
    "ids short.",
}


def fill_report(
    report: FileReport, inference: Inference, tally: Tally, inherited: dict[str, Any]
) -> None:
    plan = inference.plan
    used = used_columns(plan)
    report.source = plan.contract.source
    report.columns = {str(field): column for field, column in plan.columns.items()}
    report.unmapped = [
        name
        for name in plan.header
        if name not in used and not name.startswith(("(column ", FORMAT_COLUMN, POSITION))
    ]
    has_rows = tally.rows["read"] > 0
    report.reading = list(_reading(plan, inherited | inference.hinted)) if has_rows else []
    report.notes = list(_notes(plan, tally))
    report.rows, report.money = tally.counts(), tally.balances()
    report.bridge = tally.bridges()
    report.currency_sign = plan.currency_sign
    report.reasons = tally.commonest_reasons()
    report.orders = OrderChanges(**tally.orders)
    report.first_day, report.last_day = min(tally.days, default=None), max(tally.days, default=None)


def used_columns(plan: Plan) -> set[str]:
    used = {*plan.columns.values(), *plan.contract.carried_columns()}
    used |= {more for column in used for more in plan.added.get(column, ())}
    return used | {*plan.contract.key, *plan.more_statuses, *plan.flags}


def _assembly(shape: Shape) -> Iterator[str]:
    if shape.recipe or shape.nested_in:
        yield f"a row for each line {f'in {shape.nested_in}' if shape.nested_in else 'and refund'}"
    for join in shape.joins:
        tables = " and ".join(name or "orders" for name in join.tables)
        yield f"joined to {tables} by {join.column} = {join.key}"
    if filled := [*shape.merged, *shape.ditto, *shape.written_once]:
        yield f"{', '.join(filled)} filled down"
    if shape.as_returns is not None:
        yield "each row is a return, by the table's name"
    if shape.date_parts:
        yield f"dates from {', '.join(shape.date_parts)}"


def _reading(plan: Plan, inherited: dict[str, Any]) -> Iterator[str]:
    yield from _assembly(plan.shape)
    if column := plan.columns.get("order_date"):
        yield f"dates {plan.contract.date_format or _SPELLINGS[plan.date_spellings.get(column, 'iso')]}"
    else:
        yield f"every row dated {plan.contract.date}"
    yield "decimal comma" if "," in plan.decimal_marks.values() else "decimal point"
    yield f"amounts from {formula_text(plan)}"
    if more := [*plan.more_statuses, *plan.flags]:
        yield f"what counts also from {', '.join(more)}"
    if not plan.has_numbers:
        yield "no order numbers, so each row is an order"
    elif plan.contract.restarts:
        yield "order numbers start again, so each day's are its own"
    if inherited:
        taken = (in_words(name, value) for name, value in inherited.items())
        yield f"taken from earlier files or the preset ({'; '.join(taken)})"


def formula_text(plan: Plan) -> str:
    text, tax = _before_tax_inside(plan), plan.columns.get("tax") or plan.columns.get("order_tax")
    if plan.formula.tax_inside:
        text += f", less the {tax} in it"
    if plan.contract.tax_rate is not None and plan.contract.tax_included is not False:
        text += f", less {plan.contract.tax_rate}% tax where none is given"
    return text + ", in cents" * bool(plan.contract.minor_units)


def _before_tax_inside(plan: Plan) -> str:
    columns, formula = plan.columns, plan.formula
    gross = columns.get("gross_amount") or " × ".join(
        columns[f] for f in ("quantity", "unit_price") if f in columns
    )
    if formula.discount:
        gross += f" − {columns['discount']} ({formula.discount})"
    if "amount" in columns:
        beside = [columns["tax"]] * bool(formula.tax) if "tax" in columns else []
        stated = " − ".join(
            [columns["amount"], *beside, *([columns["shipping"]] if formula.shipping else [])]
        )
        return f"{stated}, checked against {gross}" if formula.checked else stated
    if not columns.keys() & {"unit_price", "gross_amount"}:
        total = columns.get("order_subtotal") or columns.get("order_total")
        return f"{total}, shared between the order's lines by quantity"
    return gross + (
        " − a share of the order's discount"
        if columns.keys() & {"order_subtotal", "order_discount"}
        else ""
    )


def _notes(plan: Plan, tally: Tally) -> Iterator[str]:
    for remark, count in sorted((+tally.remarks).items()):
        rows = plural(count, "row")
        if remark.startswith("rule "):
            yield f"{rows} broke the warning {remark}"
        elif remark == "derived unit_price:median":
            yield f"{rows} without a price took their product's median price"
        elif remark.startswith("derived"):
            yield f"{rows} had a blank {remark.split()[1]}, worked out from the other values"
        else:
            yield {
                "void": f"{plural(count, 'line')} cancelled, failed or refunded, with no revenue",
                "coupons": f"{plural(count, 'coupon or summary row')} shared between an order's lines",
                SHORTFALL: f"{plural(count, 'order')} had a total below the lines, which count",
                "returns": f"{plural(count, 'line')} counted as returns",
                "fixed": f"{rows} took a fix that was made earlier",
                "forgotten": f"{rows} of forgotten customers lost their details",
                "disputes": f"{plural(count, 'time')}, a product, customer or place had two descriptions on one day",
                "second scans": f"{plural(count, 'repeated line')} kept, as further scans within an order",
                "damaged ids": f"{rows} had a customer or product id cut short by a spreadsheet, and went by name",
            }[remark]
    if "discount" in plan.columns and not plan.formula.discount and "amount" in plan.columns:
        yield f"{plan.columns['discount']} was not taken off: {plan.columns['amount']} is final"


def drop_advice_that_is_asked(result: RunResult) -> None:
    """The question's answers say the same as the advice on its setting, and more."""
    if result.question and result.question.setting in FLAGGED:
        flag = str(FLAGGED[result.question.setting].flag)
        result.next_steps = [step for step in result.next_steps if flag not in step]


def summarise(result: RunResult, tallies: list[tuple[FileReport, Tally]]) -> None:
    """Add the files' tallies up into the run's result."""
    total = Tally()
    for report, tally in tallies:
        total.add(tally)
        result.errors += [error.model_copy(update={"file": report.label}) for error in tally.errors]
    result.rows, result.money, result.errors = (
        total.counts(),
        total.balances(),
        result.errors[:ERRORS_SHOWN],
    )
    result.bridge = total.bridges()
    result.reasons = total.commonest_reasons()
    result.orders = OrderChanges(**total.orders)
    result.next_steps = list(
        dict.fromkeys(_WAYS_OUT[code] for code in result.reasons if code in _WAYS_OUT)
    )
