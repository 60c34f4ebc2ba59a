"""What some checked rows add up to. The tallies of a file's parts add up to the file's."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl

from retail_etl.checks import reasons
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, Checked, Decided
from retail_etl.model.faults import Fault
from retail_etl.model.results import ERRORS_SHOWN, Balance, Bridge, RowError, Rows
from retail_etl.model.tables import OF_THE_ORDER

c = pl.col


def _amounts() -> dict[Any, Decimal]:
    return defaultdict(Decimal)


@dataclass
class Tally:
    """Counts and sums of rows. `reasons` and `errors` leave out the dismissed ones.

    Attributes:
        rows: By side: read, accepted, rejected and skipped.
        money: By currency and side.
        sums: Both sides of the formula, where some row disagrees with it.
        orders: By what became of them.
        remarks: Accepted rows, by what is worth saying of them.
        bridge: By currency and step.
        unknown_words: The money behind each status that has no meaning, by word and currency.
        dismissed: Rejected rows that the user had dismissed before.
    """

    rows: Counter[str] = field(default_factory=Counter)
    money: dict[tuple[str | None, str], Decimal] = field(default_factory=_amounts)
    sums: dict[str, Decimal] = field(default_factory=_amounts)
    reasons: Counter[str] = field(default_factory=Counter)
    orders: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    bridge: dict[tuple[str | None, str], Decimal] = field(default_factory=_amounts)
    unknown_words: dict[tuple[str, str | None], Decimal] = field(default_factory=_amounts)
    dismissed: int = 0
    errors: list[RowError] = field(default_factory=list)
    days: list[dt.date] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        for name in (
            "rows",
            "money",
            "sums",
            "reasons",
            "orders",
            "remarks",
            "bridge",
            "unknown_words",
        ):
            for key, value in getattr(other, name).items():
                getattr(self, name)[key] += value
        errors = sorted(self.errors + other.errors, key=lambda error: error.line or 0)
        self.errors = errors[:ERRORS_SHOWN]
        self.dismissed += other.dismissed
        self.days += other.days

    def counts(self) -> Rows:
        return Rows(**self.rows)

    def commonest_reasons(self) -> dict[str, int]:
        return dict(sorted(self.reasons.items(), key=lambda counted: (-counted[1], counted[0])))

    def balances(self) -> list[Balance]:
        sides: dict[str | None, dict[str, Decimal]] = defaultdict(dict)
        for (currency, side), amount in self.money.items():
            sides[currency][side] = amount
        currencies = sorted(sides, key=lambda currency: currency or "~")
        return [Balance(currency=currency, **sides[currency]) for currency in currencies]

    def bridges(self) -> list[Bridge]:
        steps: dict[str | None, dict[str, Decimal]] = defaultdict(dict)
        for (currency, step), amount in self.bridge.items():
            if amount:
                steps[currency][step] = amount
        currencies = sorted(steps, key=lambda currency: currency or "~")
        return [Bridge(currency=currency, **steps[currency]) for currency in currencies]


def count(rows: pl.DataFrame, accepted: pl.DataFrame, rejected: pl.DataFrame, plan: Plan) -> Tally:
    """Each side is summed by itself, so that their balance is a check and not a definition.

    Args:
        rows: All that were read.
        accepted: Those that are stored as order lines.
        rejected: The others, with `state` and with all that keeps them out in `faults`.
    """
    tally = Tally()
    for side, frame in (("read", rows), ("accepted", accepted), ("rejected", rejected)):
        tally.rows[side] = frame.height
        for currency, amount in by_currency(frame):
            tally.money[currency, side] += amount

    waiting = rejected.filter(c("state") != "dismissed")
    tally.dismissed = rejected.height - waiting.height
    for listed, times in waiting["faults"].value_counts().iter_rows():
        tally.reasons.update({fault.code: times for fault in Fault.listed_in(listed)})
    first = waiting.select(LINE, "faults").bottom_k(ERRORS_SHOWN, by=LINE).sort(LINE)
    errors = (error for line, listed in first.iter_rows() for error in _errors(line, listed, plan))
    tally.errors = list(errors)[:ERRORS_SHOWN]
    if accepted.height:
        day = c("order_date")
        tally.days = list(accepted.select(first=day.min(), last=day.max()).row(0))
    return tally


def examine(rows: pl.DataFrame, accepted: pl.DataFrame, plan: Plan) -> Tally:
    """The `sums` and `remarks`, which only rows that come straight from the checks can give."""
    tally = Tally(remarks=_remarks(accepted))
    if plan.formula.checked and any(f.code == "amount_mismatch" for f in reasons.faults(rows)):
        both = rows.select(Checked.STATED, Checked.EXPECTED).drop_nulls()
        tally.sums |= both.sum().row(0, named=True)
    if rows[Checked.UNKNOWN_WORD].count():
        counting = rows.filter(~c("is_voided"), c("kind") == "product", c("amount") != 0)
        sums = counting.drop_nulls(Checked.UNKNOWN_WORD).group_by(Checked.UNKNOWN_WORD, "currency")
        for word, currency, amount in sums.agg(c("amount").sum()).iter_rows():
            tally.unknown_words[word, currency] += amount
    return tally


def remarked_on(rows: pl.DataFrame) -> list[str]:
    """The columns that `examine` needs of the accepted rows, beside those of a fact."""
    marks = (name for name in rows.columns if name.startswith(reasons.REMARK))
    return [Checked.REFUNDED, Decided.BY, *marks]


def _remarks(accepted: pl.DataFrame) -> Counter[str]:
    remarks = Counter(
        returns=int(accepted["is_return"].sum()),
        void=accepted.select(
            ((c("is_voided") | c(Checked.REFUNDED)) & ~c("is_return")).sum()
        ).item(),
        fixed=accepted[Decided.BY].count(),
    )
    if accepted["derived"].count():
        for name, times in accepted["derived"].drop_nulls().value_counts().iter_rows():
            remarks[f"derived {name}"] = times
    remarks["coupons"] = remarks.pop(f"derived {OF_THE_ORDER}", 0)
    for name in accepted.columns:
        if name.startswith(reasons.REMARK):
            remarks[name.removeprefix(reasons.REMARK)] = int(accepted[name].sum())
    return remarks


def by_currency(frame: pl.DataFrame) -> list[tuple[str | None, Decimal]]:
    if not frame["amount"].count():
        return []
    if not frame["currency"].count():
        return [(None, frame.select(c("amount").sum()).item())]
    amounts = frame.select("currency", "amount").drop_nulls("amount")
    return amounts.group_by("currency").agg(c("amount").sum()).rows()


def _errors(line: int, listed: str, plan: Plan) -> list[RowError]:
    """One row's faults in words: the contract's own, where it has some for the code."""
    found = Fault.listed_in(listed)
    worded: dict[str, RowError] = {}
    for fault in found:
        message = f"line {line}: {fault.wording()}"
        if template := plan.contract.messages.get(fault.code):
            fields = {other.field or "" for other in found if other.code == fault.code}
            values = {"index": line - 1, "line": line, "fields": ", ".join(sorted(fields))}
            for key, value in values.items():
                template = template.replace(f"{{{key}}}", str(value))
            message = template
        error = RowError(file="", line=line, field=fault.field, code=fault.code, message=message)
        worded.setdefault(message, error)
    return list(worded.values())
