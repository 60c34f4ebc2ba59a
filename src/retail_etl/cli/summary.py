"""A run's result, as a shop owner reads it."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial

import typer

from retail_etl.cli.output import console, print_json, say, table
from retail_etl.model.faults import meaning
from retail_etl.model.results import (
    Answer,
    FileReport,
    Question,
    RevenueChange,
    RunResult,
    WaitingQuestion,
    bridge_rows,
)
from retail_etl.model.wording import money, plural

_FILES_IN_FULL = 3
_ERRORS_LISTED = 5
_SIDES = {"read": "Read", "accepted": "Loaded", "rejected": "Quarantined"}

# The command that gives an answer, from its number and the answer itself.
Command = Callable[[int, Answer], list[str]]


def finish(result: RunResult, as_json: bool, command: Command | None = None) -> None:
    """Print the result, and exit with 1 if it is a refusal."""
    if as_json:
        print_json(result)
    else:
        show(result)
        if result.question:
            show_question(result.question, command)
    if result.status == "refused":
        raise typer.Exit(1)


def show(result: RunResult) -> None:
    say(result.message, "bold red" if result.status == "refused" else "bold green")
    _show_places(result)
    for report in result.files[:_FILES_IN_FULL]:
        _show_file(report)
    if len(result.files) > _FILES_IN_FULL:
        say()
        rows = [
            (f.label, f.status, f.rows.read, f.rows.rejected) for f in result.files[_FILES_IN_FULL:]
        ]
        console().print(table(["Other files", "Status", "Rows", "Quarantined"], rows))
    _section("Not read", result.not_read)
    if result.rows.read:
        _show_balance(result)
    _show_bridge(result)
    _show_effect(result)
    _show_reasons(result)
    if result.dry_run or result.command != "load":
        changed = [
            (name, f"{t.before:,}", f"{t.after:,}")
            for name, t in result.tables.items()
            if t.before != t.after
        ]
        if changed:
            say()
            console().print(
                table(
                    ["Table", "Rows before", "Rows after"], changed, ["Rows before", "Rows after"]
                )
            )
    if result.revenue and result.command == "load":
        command = "retail-etl changes --since previous"
        say(f"\nThis moves finished months. `{command}` lists the orders.", "yellow")
    _show_revenue(result.revenue)
    _section("Check this", result.warnings, "yellow")
    _section("Next", result.next_steps)
    say()
    if result.dashboard:
        say(f"Dashboard: {result.dashboard}")
    for target in result.published:
        say(f"Published to {target}")
    say("Dry run: nothing was written." if result.dry_run else f"Run {result.run_id}", "dim")


def show_erased(preview: RunResult, *, error: bool) -> None:
    """What a `forget` would do."""
    say(preview.message, "bold", error=error)
    _show_places(preview, error=error)
    for warning in preview.warnings:
        say(warning, "yellow", error=error)


def _show_places(result: RunResult, *, error: bool = False) -> None:
    if result.erased:
        console(error=error).print(
            table(["Their details are in", "Count"], [*result.erased.items()])
        )


def repeating(command: Sequence[str]) -> Command:
    return lambda _, answer: [*command, *answer.flags]


def answering(run_id: str, warehouse: str) -> Command:
    return lambda number, _: ["retail-etl", "answer", run_id, str(number), "--warehouse", warehouse]


def show_question(question: Question, command: Command | None = None) -> None:
    """Each answer as a command to run or, without a `command`, as the flags to add."""
    say(f"\n{question.text}", "bold")
    for number, answer in enumerate(question.answers, 1):
        say(f"  {answer.label}: {answer.effect}")
        say(f"    {shlex.join(command(number, answer) if command else answer.flags)}")


def show_waiting(questions: list[WaitingQuestion], warehouse: str) -> None:
    for one in questions:
        state = "not loaded until this is answered" if one.is_refused else "loaded, with a question"
        say(f"{', '.join(one.files)}: {state}", "yellow")
        show_question(one.question, answering(one.run_id, warehouse))
        say()


def _show_bridge(result: RunResult) -> None:
    """Where the total is the revenue, it has nothing to add."""
    steps = bridge_rows(result.bridge)
    if len(steps) < 3 or result.status != "loaded":
        return
    units = [bridge.currency for bridge in result.bridge]
    header = ["", *(f"Amount {unit or ''}" if len(units) > 1 else "Amount" for unit in units)]
    rows = [[label, *map(money, amounts, units)] for label, amounts in steps]
    say()
    console().print(table(header, rows, header[1:]))


def _show_effect(result: RunResult) -> None:
    for effect in result.effect:
        amount = partial(money, currency=effect.currency)
        moves = {"added": effect.added, "replaced": effect.replaced, "removed": effect.removed}
        told = [
            f"{plural(moved.orders, 'order')} {kind} ({'+' * (moved.revenue > 0)}{amount(moved.revenue)})"
            for kind, moved in moves.items()
            if moved.orders or moved.revenue
        ]
        if told:
            say(
                f"Revenue: {amount(effect.before)} → {amount(effect.after)}, with {', '.join(told)}"
            )


def _show_revenue(changes: list[RevenueChange]) -> None:
    header = ["Month", "Revenue before", "After", "Change"]
    rows = [
        [
            one.month,
            *(money(x, one.currency) for x in (one.before, one.after, one.after - one.before)),
        ]
        for one in changes
    ]
    if rows:
        say()
        console().print(table(header, rows, header[1:]))


def _section(title: str, lines: list[str], style: str | None = None) -> None:
    if lines:
        say(f"\n{title}", "bold")
        for line in lines:
            say(f"  {line}", style)


def _show_file(report: FileReport) -> None:
    preset = f", in the {report.preset} layout" if report.preset else ""
    columns = ", ".join(
        field if field == column else f"{column} → {field}"
        for field, column in report.columns.items()
    )
    lines = {
        "Read as": report.format and f"{report.format}{preset}; source {report.source}",
        "Columns": columns,
        "Not used": ", ".join(report.unmapped[:12])
        + (f" and {len(report.unmapped) - 12} more" * (len(report.unmapped) > 12)),
        "Values": "; ".join(report.reading),
    }
    listed = [
        (label, text)
        for label, text in (*lines.items(), *(("Note", note) for note in report.notes))
        if text
    ]
    _section(report.label, [f"{label:<9}{text}" for label, text in listed])


def _show_balance(result: RunResult) -> None:
    sides = _SIDES | (
        {"accepted": "Good", "rejected": "Bad"}
        if result.status == "refused" or result.dry_run
        else {}
    )
    header = [
        "",
        "Rows",
        *(
            f"Amount {one.currency or ''}" if len(result.money) > 1 else "Amount"
            for one in result.money
        ),
    ]
    rows = [
        [
            label,
            f"{getattr(result.rows, side):,}",
            *(money(getattr(one, side), one.currency) for one in result.money),
        ]
        for side, label in sides.items()
    ]
    say()
    console().print(table(header, rows, header[1:]))
    if result.rows.skipped:
        say(f"Skipped, as blank, title, header or total: {result.rows.skipped:,}")
    orders = ", ".join(f"{count:,} {kind}" for kind, count in result.orders if count)
    if result.status == "loaded" and orders:
        say(f"Orders: {orders}")


def _show_reasons(result: RunResult) -> None:
    width = max((len(f"{count:,}") for count in result.reasons.values()), default=0)
    lines = [
        f"{count:>{width},}  {code}: {meaning(code)}" for code, count in result.reasons.items()
    ]
    _section("Why rows were set aside", lines)
    errors = [error for error in result.errors if error.line is not None]
    several = len(result.files) > 1
    _section(
        "The first of them",
        [f"{e.file}, {e.message}" if several else e.message for e in errors[:_ERRORS_LISTED]],
    )
