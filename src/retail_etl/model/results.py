"""What the commands return. `--json` prints these; none holds a customer's details, except where it says so."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, computed_field

from retail_etl.model.wording import label_of, plain_money

ERRORS_SHOWN = 100
_BRIDGE_STEPS = {
    "total": "The file's own total",
    "quarantined": "Quarantined",
    "older_versions": "Older versions",
    "excluded": "Left out by the contract",
    "not_sales": "Not sales",
    "void": "Cancelled or void",
    "refunds": "Refunded",
    "tax": "Tax",
    "shipping": "Shipping",
    "gift_cards": "Gift cards",
    "tips": "Tips",
    "fees": "Fees charged",
    "other": "Otherwise in the orders' totals",
    "revenue": "Revenue",
}

Money = Annotated[
    Decimal, PlainSerializer(lambda amount: plain_money(amount), return_type=str, when_used="json")
]
Status = Literal["loaded", "unchanged", "refused", "done"]


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Rows(Result):
    read: int = 0
    accepted: int = 0
    rejected: int = 0
    skipped: int = 0


class Balance(Result):
    """Readable money in one currency: read = accepted + rejected."""

    currency: str | None = None
    read: Money = Decimal(0)
    accepted: Money = Decimal(0)
    rejected: Money = Decimal(0)


class Bridge(Result):
    """From the files' own total to their revenue, in one currency. The steps add up exactly.

    Attributes:
        refunds: Those that a sale's own row gives. A return is a negative row, and in the total.
        other: What an order's total holds beyond all of these, such as a marketplace's own tax.
    """

    currency: str | None = None
    total: Money = Decimal(0)
    quarantined: Money = Decimal(0)
    older_versions: Money = Decimal(0)
    excluded: Money = Decimal(0)
    not_sales: Money = Decimal(0)
    void: Money = Decimal(0)
    refunds: Money = Decimal(0)
    tax: Money = Decimal(0)
    shipping: Money = Decimal(0)
    gift_cards: Money = Decimal(0)
    tips: Money = Decimal(0)
    fees: Money = Decimal(0)
    other: Money = Decimal(0)
    revenue: Money = Decimal(0)


def bridge_rows(bridges: list[Bridge]) -> list[tuple[str, list[Decimal]]]:
    """The bridges as a table: each step that any has, in words, with what it adds in each."""
    rows = []
    for step, label in _BRIDGE_STEPS.items():
        is_an_end = step in ("total", "revenue")
        amounts = [getattr(bridge, step) * (1 if is_an_end else -1) for bridge in bridges]
        if bridges and (is_an_end or any(amounts)):
            rows.append((label, amounts))
    return rows


class RowError(Result):
    file: str
    line: int | None = None
    field: str | None = None
    code: str
    message: str


class OrderChanges(Result):
    """What became of the accepted orders. A return counts apart from its sale."""

    new: int = 0
    corrected: int = 0
    identical: int = 0
    stale: int = 0


class TableChange(Result):
    """A table's row count around a run, and whether any of its files changed."""

    before: int
    after: int
    rewritten: bool


class RevenueChange(Result):
    """How a run moves one month's revenue in one currency."""

    month: str
    currency: str | None
    before: Money
    after: Money


class Moved(Result):
    """Some orders, by how much they move revenue, and what theirs `was` before."""

    orders: int = 0
    revenue: Money = Decimal(0)
    was: Money = Decimal(0)


class Count(Result):
    before: int
    after: int


class FixedRow(Result):
    """How a row with typed corrections is read. `faults` is what is still wrong with it."""

    reject_id: str
    source_line: int
    order_id: str | None
    order_date: date | None
    quantity: Decimal | None
    amount: Money | None
    currency: str | None
    faults: str | None


class Effect(Result):
    """What a run does in one currency: `after` is `before` plus the three movements."""

    currency: str | None = None
    before: Money = Decimal(0)
    after: Money = Decimal(0)
    added: Moved = Moved()
    replaced: Moved = Moved()
    removed: Moved = Moved()


class Answer(Result):
    """One way to answer a question.

    Attributes:
        flags: What to add to the command.
        settings: The same, as keyword arguments of the Python API.
        effect: What a dry run with this answer gave.
    """

    label: str
    flags: list[str]
    settings: dict[str, Any]
    effect: str = ""


class Question(Result):
    """What the file leaves open. `setting` is a contract key or `columns.<field>`.

    Attributes:
        files: In a load with `per_file` settings, the files or sheets that an answer is to be given to.
    """

    setting: str
    choices: list[str]
    text: str = ""
    answers: list[Answer] = []
    files: list[str] = []


class WaitingQuestion(Result):
    """A run's question that nobody has answered. If it `is_refused`, none of its files count yet."""

    run_id: str
    files: list[str]
    is_refused: bool
    question: Question


class FileReport(Result):
    """How one file, sheet or zip member was read."""

    name: str
    sheet: str | None = None
    file_id: int | None = None
    sha256: str = ""
    bytes: int = 0
    status: Status = "loaded"
    source: str = "default"
    format: str = ""
    preset: str | None = None
    role: str | None = None  # what it lists, if it holds no sales
    columns: dict[str, str] = {}
    unmapped: list[str] = []
    reading: list[str] = []
    notes: list[str] = []
    rows: Rows = Rows()
    money: list[Balance] = []
    bridge: list[Bridge] = []
    currency_sign: str | None = None
    reasons: dict[str, int] = {}
    orders: OrderChanges = OrderChanges()
    first_day: date | None = None
    last_day: date | None = None

    @property
    def label(self) -> str:
        return label_of(self.name, self.sheet)


class RunResult(Result):
    """The outcome of a command that can change the warehouse. It is also the run's report in the ledger."""

    run_id: str
    command: str = "load"
    status: Status
    message: str
    dry_run: bool = False
    based_on: int | None = None  # of a dry run: the version to give as `if_version`
    rows: Rows = Rows()
    money: list[Balance] = []
    bridge: list[Bridge] = []
    reasons: dict[str, int] = {}
    errors: list[RowError] = []
    orders: OrderChanges = OrderChanges()
    files: list[FileReport] = []
    not_read: list[str] = []
    not_reached: list[str] = []  # the files after the one that was refused
    warnings: list[str] = []
    next_steps: list[str] = []
    question: Question | None = None
    effect: list[Effect] = []
    revenue: list[RevenueChange] = []
    open_rejects: Count | None = None
    fixed: list[FixedRow] = []
    tables: dict[str, TableChange] = {}
    erased: dict[
        str, int
    ] = {}  # of a forget: the rows that change, by table, and the archived files
    dashboard: str | None = None
    published: list[str] = []


class Validation(Result):
    """The gate's report: whether the batch would load, and what is wrong with it."""

    run_id: str
    valid: bool
    record_count: int
    errors: list[str]
    message: str
    question: Question | None = None

    @classmethod
    def of(cls, result: RunResult) -> "Validation":
        return cls(
            run_id=result.run_id,
            valid=result.status != "refused",
            record_count=result.rows.read,
            errors=[error.message for error in result.errors],
            message=result.message,
            question=result.question,
        )


class Decision(Result):
    """Something that a user decided. `undo` takes its `id`.

    Attributes:
        reject_id: The row that it was made on. It holds for the same row in any other file.
        cells: What a fix puts into the row, which may be a customer's details.
    """

    id: str
    kind: Literal["fix", "dismissal", "settlement", "forget"]
    run_id: str
    undone_by: str | None
    source: str | None
    order_id: str | None
    file: str | None
    source_line: int | None
    reject_id: str | None
    reasons: list[str]
    cells: dict[str, str]
    settings: dict[str, Any]


class Remembered(Result):
    """An answer that later files of one source and header take. `forget_answer` takes its `id`.

    Attributes:
        file: The last one that had this header.
        meaning: The setting and its value, in the words of a shop.
    """

    id: str
    source: str
    file: str
    setting: str
    value: Any
    meaning: str


class Check(Result):
    name: str
    ok: bool
    detail: str


class Verification(Result):
    checks: list[Check]
    next_steps: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)


class ReasonCount(Result):
    reason: str
    currency: str | None
    rows: int
    amount: Money


class RejectSummary(Result):
    """Rejects by state, and the open ones by reason. A row with two reasons counts under both."""

    states: dict[str, int]
    reasons: list[ReasonCount]
    exported_to: str | None = None


class TracedLine(Result):
    source_line: int
    values: dict[str, Any]
    original: dict[str, str | None] | None


class OrderVersion(Result):
    order_id: str
    source: str
    state: str
    run_id: str
    file: str
    sha256: str
    replaced_by: str | None = None
    lines: list[TracedLine]


class Trace(Result):
    """An order's versions, with their original cells, and so with the customer's details."""

    order_id: str
    versions: list[OrderVersion]
