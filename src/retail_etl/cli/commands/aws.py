"""`retail-etl aws …`: the pipeline as a serverless stack."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from retail_etl.cli.app import DEFAULT_WAREHOUSE, ContractFile, Json, app
from retail_etl.cli.output import confirm, console, print_json, say, show_page, table
from retail_etl.model.errors import UsageError

if TYPE_CHECKING:
    from retail_etl.aws.inbox import Outcome
    from retail_etl.aws.results import StackChange
    from retail_etl.aws.stack import Stack

aws = typer.Typer(
    no_args_is_help=True, help="Run the pipeline on AWS, at no cost while it is idle."
)
app.add_typer(aws, name="aws", rich_help_panel="Run elsewhere")

_WHERE = "Which stack"
Name = Annotated[
    str | None, Option(help="The stack's name, if not retail-etl.", rich_help_panel=_WHERE)
]
Region = Annotated[str | None, Option(help="If not the profile's own.", rich_help_panel=_WHERE)]
Profile = Annotated[str | None, Option(help="A profile of ~/.aws/config.", rich_help_panel=_WHERE)]
Warehouse = Annotated[
    str,
    Option(
        *("--warehouse", "-w"),
        envvar="RETAIL_ETL_WAREHOUSE",
        metavar="s3://BUCKET",
        help="A stack's bucket, in place of --name and --region.",
        show_default=False,
        rich_help_panel=_WHERE,
    ),
]
DynamoDb = Annotated[
    bool | None, Option(help="Also keep the order lines in DynamoDB, which is most of the cost.")
]
Email = Annotated[str | None, Option(metavar="ADDRESS", help="Who is told of failed runs.")]
Python = Annotated[Literal["3.11", "3.12", "3.13", "3.14"], Option(help="The functions' Python.")]
Architecture = Annotated[Literal["arm64", "x86_64"], Option(help="The functions' processor.")]


def _stack(name: str | None, region: str | None, profile: str | None, warehouse: str) -> "Stack":
    from retail_etl.aws.layout import DEFAULT_NAME, stack_of
    from retail_etl.aws.stack import Stack

    if name is None and warehouse.startswith("s3://"):
        name, its_region = stack_of(warehouse)
        stack = Stack(name, region=region or its_region, profile=profile)
        if stack.warehouse != warehouse.rstrip("/"):
            raise UsageError(
                f"{warehouse} is in another account or region. Check --profile and --region."
            )
        return stack
    return Stack(DEFAULT_NAME if name is None else name, region=region, profile=profile)


def _show(change: "StackChange", as_json: bool) -> None:
    if as_json:
        return print_json(change)
    say(change.message, "bold green")
    _list(
        Warehouse=change.warehouse,
        API=change.api,
        Started=change.started and f"{change.started:,} from incoming/",
    )
    return None


def _list(**lines: object) -> None:
    for label, text in lines.items():
        if text:
            say(f"  {label.replace('_', ' '):<14}{text}")


@aws.command()
def deploy(
    contract: ContractFile = None,
    dynamodb: DynamoDb = None,
    email: Email = None,
    python: Python = "3.14",
    architecture: Architecture = "arm64",
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Create or update the stack. A contract, DynamoDB and an email address stay until you change them."""
    from retail_etl.aws.packages import Runtime

    change = _stack(name, region, profile, warehouse).deploy(
        contract=contract,
        dynamodb=dynamodb,
        email=email,
        runtime=Runtime(python, architecture),
        progress=lambda step: say(f"{step}…", "dim", error=True),
    )
    _show(change, as_json)
    if not as_json:
        reminder = "Confirm the mail that AWS sends you. " if email else ""
        say(
            f"\n{reminder}To send a file: retail-etl aws upload FILE --wait --warehouse {change.warehouse}"
        )


@aws.command()
def upload(
    file: Annotated[str, Argument(help="An order export.")],
    wait: Annotated[
        bool, Option("--wait", help="Stay until it is loaded, refused or has failed.")
    ] = False,
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Put a file into incoming/, which starts the pipeline."""
    stack = _stack(name, region, profile, warehouse)
    outcome = stack.upload(file, wait=wait)
    failed = outcome.status in ("refused", "failed") or (wait and outcome.status == "waiting")
    if as_json:
        print_json(asdict(outcome))
    else:
        say(
            outcome.message if outcome.report else f"{outcome.name}: {outcome.message}",
            "bold red" if failed else "bold green",
        )
        _show_outcome(outcome, stack.warehouse)
    if failed:
        raise typer.Exit(1)


def _show_outcome(outcome: "Outcome", warehouse: str) -> None:
    from decimal import Decimal

    from retail_etl.model.wording import money

    for error in outcome.errors[:5]:
        say(f"  {error}")
    if outcome.question and outcome.run_id:
        from retail_etl.cli.summary import answering, show_question
        from retail_etl.model.results import Question

        show_question(Question(**outcome.question), answering(outcome.run_id, warehouse))
    if summary := outcome.summary:
        revenue = ", ".join(
            money(Decimal(one["amount"]), one["currency"]) for one in summary["revenue"]
        )
        counts = {
            name.title(): f"{summary[name]:,}" for name in ("orders", "customers", "products")
        }
        say("\nThe warehouse now holds", "bold")
        _list(Revenue=revenue, **counts)
    if outcome.run_id:
        say()
        _list(Run=outcome.run_id, Report=outcome.report, Invalid_rows=outcome.invalid_data)


@aws.command()
def status(
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Show the stack's addresses, what is in incoming/ or waits for an answer, and the latest executions."""
    found = _stack(name, region, profile, warehouse).status()
    if as_json:
        return print_json(found)
    say(
        f"{found.name} in {found.region} is {'paused' if found.paused else 'on'} ({found.state}).",
        "bold",
    )
    _list(
        Warehouse=found.warehouse, API=found.api, Glue_database=found.database, DynamoDB=found.table
    )
    say()
    if found.inbox:
        console().print(
            table(
                ["In incoming/", "Status", ""], [(o.name, o.status, o.message) for o in found.inbox]
            )
        )
    else:
        say("Nothing is waiting in incoming/.")
    if found.questions:
        from retail_etl.cli.summary import show_waiting

        say()
        show_waiting(found.questions, found.warehouse)
    if found.executions:
        rows = [
            (f"{one.started_at:%Y-%m-%d %H:%M:%S %Z}", one.status.lower(), one.name)
            for one in found.executions
        ]
        say()
        console().print(table(["Started", "Status", "Execution"], rows))
    return None


@aws.command()
def dashboard(
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to save it.")
    ] = "dashboard.html",
    open_page: Annotated[bool, Option("--open/--no-open", help="Open it in a browser.")] = True,
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Download the dashboard and open it."""
    page = _stack(name, region, profile, warehouse).dashboard(output)
    if as_json:
        return print_json({"dashboard": str(page)})
    say(f"Dashboard: {page}")
    if open_page:
        show_page(str(page))
    return None


@aws.command()
def pause(
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Let new uploads wait in incoming/."""
    _show(_stack(name, region, profile, warehouse).pause(), as_json)


@aws.command()
def resume(
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Take uploads again, and start those that waited or failed."""
    _show(_stack(name, region, profile, warehouse).resume(), as_json)


@aws.command()
def template(
    contract: ContractFile = None,
    dynamodb: DynamoDb = None,
    email: Email = None,
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Print the CloudFormation template, which is JSON, for review."""
    stack = _stack(name, region, profile, warehouse)
    found = stack.template(contract=contract, dynamodb=bool(dynamodb), email=email or "")
    print(json.dumps(found, indent=None if as_json else 2))


@aws.command()
def destroy(
    delete_data: Annotated[
        bool, Option("--delete-data", help="Also delete the bucket, for good.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask before deleting the data.")] = False,
    name: Name = None,
    region: Region = None,
    profile: Profile = None,
    warehouse: Warehouse = DEFAULT_WAREHOUSE,
    as_json: Json = False,
) -> None:
    """Remove the stack. The bucket and its data stay, unless you say otherwise."""
    stack = _stack(name, region, profile, warehouse)
    if delete_data and not yes:
        confirm(
            "--delete-data",
            f"Delete {stack.warehouse} and everything in it? This cannot be undone.",
        )
    _show(stack.destroy(delete_data=delete_data), as_json)
