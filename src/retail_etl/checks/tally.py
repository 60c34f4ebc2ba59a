"""What some checked rows add up to. The tallies of a file's parts add up to the file's."""

import datetime as dt
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl

from retail_etl.checks import reasons
from retail_etl.checks.sums import sums_by
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, Checked, Decided
from retail_etl.model.faults import Fault
from retail_etl.model.pooled_lines import own_line
from retail_etl.model.results import ERRORS_SHOWN, Balance, Bridge, RowError, Rows
from retail_etl.model.tables import OF_THE_ORDER

_FILE, _BOOK = ["file_id"], ["file_id", "currency"]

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


# By `file_id`.
Tallies = defaultdict[int, Tally]


def count(
    rows: pl.DataFrame, accepted: pl.DataFrame, rejected: pl.DataFrame, plan: Plan
) -> Tallies:
    """Each side is summed by itself, so that their balance is a check and not a definition.

    Args:
        rows: All that were read.
        accepted: Those that are stored as order lines.
        rejected: The others, with `state` and with all that keeps them out in `faults`.
    """
    tallies = Tallies(Tally)
    sums = (pl.len(), c("amount").sum(), c("amount").count().alias("valued"))
    for side, frame in (("read", rows), ("accepted", accepted), ("rejected", rejected)):
        for file_id, currency, lines, amount, valued in sums_by(frame, _BOOK, *sums).iter_rows():
            tallies[file_id].rows[side] += lines
            if valued:
                tallies[file_id].money[currency, side] += amount
    days = (c("order_date").min().alias("first"), c("order_date").max())
    for file_id, first, last in sums_by(accepted, _FILE, *days).iter_rows():
        tallies[file_id].days = [first, last]
    if rejected.height:
        _count_faults(tallies, rejected, plan)
    return tallies


def _count_faults(tallies: Tallies, rejected: pl.DataFrame, plan: Plan) -> None:
    is_dismissed = c("state") == "dismissed"
    counted = rejected.group_by("file_id", "faults", is_dismissed).len()
    for file_id, listed, was_dismissed, times in counted.iter_rows():
        if was_dismissed:
            tallies[file_id].dismissed += times
        else:
            tallies[file_id].reasons.update({one.code: times for one in Fault.listed_in(listed)})
    waiting = rejected.select("file_id", LINE, "faults", "state").filter(~is_dismissed)
    first = waiting.bottom_k(ERRORS_SHOWN, by=LINE).sort(LINE)
    for file_id, line, listed in first.select("file_id", own_line(), "faults").iter_rows():
        errors = tallies[file_id].errors + _errors(line, listed, plan)
        tallies[file_id].errors = errors[:ERRORS_SHOWN]


def examine(rows: pl.DataFrame, accepted: pl.DataFrame, plan: Plan) -> Tallies:
    """The `sums` and `remarks`, which only rows that come straight from the checks can give."""
    tallies = Tallies(Tally)
    _remark(tallies, accepted)
    if plan.formula.checked and any(f.code == "amount_mismatch" for f in reasons.faults(rows)):
        both = rows.select("file_id", Checked.STATED, Checked.EXPECTED).drop_nulls()
        for sums in both.group_by("file_id").sum().iter_rows(named=True):
            tallies[sums.pop("file_id")].sums.update(sums)
    if rows[Checked.UNKNOWN_WORD].count():
        counting = rows.filter(~c("is_voided"), c("kind") == "product", c("amount") != 0)
        words = counting.drop_nulls(Checked.UNKNOWN_WORD).group_by(*_BOOK, Checked.UNKNOWN_WORD)
        for file_id, currency, word, amount in words.agg(c("amount").sum()).iter_rows():
            tallies[file_id].unknown_words[word, currency] += amount
    return tallies


def remarked_on(rows: pl.DataFrame) -> list[str]:
    """The columns that `examine` needs of the accepted rows, beside those of a fact."""
    marks = (name for name in rows.columns if name.startswith(reasons.REMARK))
    return [Checked.REFUNDED, Decided.BY, *marks]


def _remark(tallies: Tallies, accepted: pl.DataFrame) -> None:
    marks = (name for name in accepted.columns if name.startswith(reasons.REMARK))
    counts = (
        c("is_return").sum().alias("returns"),
        ((c("is_voided") | c(Checked.REFUNDED)) & ~c("is_return")).sum().alias("void"),
        c(Decided.BY).count().alias("fixed"),
        *(c(name).sum().alias(name.removeprefix(reasons.REMARK)) for name in marks),
    )
    for counted in sums_by(accepted, _FILE, *counts).iter_rows(named=True):
        tallies[counted.pop("file_id")].remarks.update(counted)
    if accepted["derived"].count():
        derived = accepted.select("file_id", "derived").drop_nulls().group_by(pl.all()).len()
        for file_id, name, times in derived.iter_rows():
            remark = "coupons" if name == OF_THE_ORDER else f"derived {name}"
            tallies[file_id].remarks[remark] = times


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
