"""What a person looks at before deciding. Unlike a run's result, it holds customers' details."""

import datetime as dt
from decimal import Decimal

from retail_etl.model.results import Decision, Money, Result, RunResult


class Column(Result):
    """One that has no `field` may still be used, as a second tax is."""

    name: str
    field: str | None
    is_used: bool
    cells: list[str | None]


class Layout(Result):
    """The files and sheets that share a header, with the first rows of the first of them.

    Attributes:
        scopes: Under which names `per_file` takes their settings.
        lacks: The fields that are needed, and that no column has.
        is_read: False for a sheet that is passed over.
    """

    labels: list[str]
    scopes: list[str]
    columns: list[Column]
    mapping: dict[str, str]
    lacks: list[str]
    is_read: bool


class FilePreview(Result):
    """An input. Files whose tables belong together are one, with their names as its `members`."""

    name: str
    members: list[str]
    source: str | None
    currencies: list[str]


class Preview(Result):
    """A load that has not been saved.

    Attributes:
        sources: Those that the warehouse has already.
        refused: The file that keeps the load out, if one does.
    """

    result: RunResult
    files: list[FilePreview]
    layouts: list[Layout]
    sources: list[str]
    refused: str | None


class OpenReject(Result):
    """A quarantined row. Its `cells`, which are null if the contract keeps none, may hold a customer's details."""

    reject_id: str
    run_id: str
    file: str
    source_line: int
    order_id: str | None
    reasons: list[str]
    details: str
    explanation: str  # `details`, with the file's own names for its columns
    amount: Money | None
    currency: str | None
    cells: dict[str, str | None] | None
    columns: dict[str, str]  # field to column
    suspects: list[str]  # the columns that `details` is about


class OrderLine(Result):
    product: str | None
    quantity: Decimal | None
    amount: Money | None


class OrderSide(Result):
    """An order as one file has it."""

    file: str
    order_date: dt.date | None
    customer: str | None
    place: str | None
    status: str | None
    currency: str | None
    revenue: Money
    lines: list[OrderLine]


class Conflict(Result):
    """An order that waits in quarantine, beside the `stored` ones that have its number."""

    source: str
    order_id: str
    explanation: str
    new: OrderSide
    stored: list[OrderSide]


class Case(Result):
    """A row that waits, or the rows of an order that is in conflict."""

    rejects: list[OpenReject]
    conflict: Conflict | None


class Waiting(Result):
    """Some of the `count` cases that match."""

    count: int
    cases: list[Case]


class Decided(Result):
    """Some of the `count` decisions that match."""

    count: int
    decisions: list[Decision]
