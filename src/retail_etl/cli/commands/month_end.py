"""Commands that close a period."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated

from typer import Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, AsOf, Into, Json, Warehouse, app
from retail_etl.cli.output import console, print_json, say, table
from retail_etl.contract.decimals import shown
from retail_etl.model import wording
from retail_etl.model.month_end import TITLES, WHY_LEFT_OUT, Statement, Sums
from retail_etl.model.wording import money, plural

Period = Annotated[
    str, Option(metavar="P", help="2026-09, 2026-Q3, 2026, 2026-07..2026-09 or all.")
]

_ROWS_SHOWN = 24


@app.command(rich_help_panel="Look")
def statement(
    period: Period = "all",
    source: Annotated[str | None, Option(metavar="NAME", help="One shop or channel.")] = None,
    into: Into = None,
    as_of: AsOf = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE.xlsx", help="Also write this workbook.")
    ] = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Show a period's revenue, tax and margin, and what is left out."""
    from retail_etl.api.month_end import statement

    made = statement(
        warehouse=warehouse, period=period, source=source, into=into, as_of=as_of, output=output
    )
    if as_json:
        print_json(made)
        return
    if made.first_day and made.last_day:
        say(
            f"Statement for {wording.days(made.first_day, made.last_day)}, {made.source or 'all sources'}\n",
            "bold",
        )
        _show_totals(made)
        _show_by("month", made.by_month)
        _show_by("source", made.by_source)
        _show_by("category", made.by_category)
    else:
        when = "" if made.period == "all" else f" in {made.period}"
        say(f"There are no sales{when}.", "bold")
    _show_left_out(made)
    for note in made.notes:
        say(f"\n{note}", "yellow")
    if made.output:
        say(f"\nWorkbook: {made.output}")


def _shown(amount: Decimal | None, currency: str | None) -> str:
    return "unknown" if amount is None else shown(amount, currency)


def _show_totals(made: Statement) -> None:
    has_costs = any(one.cost is not None for one in made.totals)
    names = [
        name
        for name in TITLES
        if name == "revenue" or any(getattr(one, name) for one in made.totals)
    ]
    names = [name for name in names if has_costs or name != "revenue_without_cost"]
    units = [
        (one.currency or "Amount") + ", no rate" * made.lacks_a_rate(one) for one in made.totals
    ]
    header = ["", *units]
    rows = [
        [TITLES[name], *(_shown(getattr(one, name), one.currency) for one in made.totals)]
        for name in names
    ]
    console().print(table(header, rows, header[1:]))


def _show_by(key: str, sums: Sequence[Sums]) -> None:
    sums = [one for one in sums if one.gross or one.revenue or one.tax]
    if len({getattr(one, key) for one in sums}) < 2:
        return
    names = [
        "revenue",
        *(name for name in ("tax", "margin") if any(getattr(one, name) for one in sums)),
    ]
    header = [name.capitalize() for name in (key, *names)]
    shown = sums[-_ROWS_SHOWN:] if key == "month" else sums[:_ROWS_SHOWN]
    rows = [
        [getattr(one, key), *(_shown(getattr(one, name), one.currency) for name in names)]
        for one in shown
    ]
    say()
    console().print(table(header, rows, header[1:]))
    if len(sums) > _ROWS_SHOWN:
        say(f"{_ROWS_SHOWN} of {len(sums):,}. --output and --json have them all.", "yellow")


def _show_left_out(made: Statement) -> None:
    if made.left_out or made.refused_files:
        say("\nLeft out", "bold")
    for one in made.left_out:
        say(
            f"  {WHY_LEFT_OUT[one.what]}, {one.source}: {plural(one.rows, 'row')}, {_shown(one.amount, one.currency)}"
        )
    for name in made.refused_files:
        say(f"  Refused, and not loaded since: {name}", "yellow")


@app.command(rich_help_panel="Look")
def changes(
    since: Annotated[
        str,
        Option(
            metavar="RUN|DAY",
            help="What came after this run, or from this day on. `previous`: what the last run did.",
        ),
    ],
    period: Period = "all",
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """List the orders whose revenue has moved, each with the file that moved it."""
    from retail_etl.api.month_end import changes

    found = changes(since, warehouse=warehouse, period=period)
    if as_json:
        print_json(found)
        return
    if not found.orders:
        say("No order's revenue has moved.", "bold")
        return
    moved = {one.currency for one in found.orders}
    for total in (one for one in found.totals if one.currency in moved):
        before, after, change = (
            money(one, total.currency) for one in (total.before, total.after, total.change)
        )
        say(f"Revenue: {before} → {after}, a change of {change}", "bold")
    header = ["Order", "Source", "Before", "After", "Change", "File"]
    rows = [
        [
            one.order_id,
            one.source,
            *(money(amount, one.currency) for amount in (one.before, one.after, one.change)),
            one.file,
        ]
        for one in found.orders[:_ROWS_SHOWN]
    ]
    say()
    console().print(table(header, rows, header[2:5]))
    if len(found.orders) > _ROWS_SHOWN:
        say(
            f"The {_ROWS_SHOWN} largest of {len(found.orders):,}. --json prints them all.", "yellow"
        )
