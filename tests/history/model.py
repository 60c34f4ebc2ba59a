"""What the tables should hold, in plain Python, from the files and decisions in force."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

HEADER = "order_id,date,customer_id,segment,sku,qty,price,status\n"


class Row(NamedTuple):
    order: str
    segment: str
    sku: str
    quantity: str  # "x" is bad
    status: str

    @property
    def text(self):
        day = dt.date(2026, 3, 1) + dt.timedelta(int(self.order) % 28)
        price = 10 + len(self.segment)
        return f"{self.order},{day},7,{self.segment},{self.sku},{self.quantity},{price},{self.status}\n"


@dataclass(eq=False)
class File:
    rows: list[Row]
    # The run and the currency of each reading that is not undone. The last is in force.
    readings: list[tuple[str, str | None]] = field(default_factory=list)

    @property
    def text(self):
        return HEADER + "".join(row.text for row in self.rows)


@dataclass
class Model:
    files: list[File] = field(default_factory=list)
    fixes: dict[Row, str] = field(default_factory=dict)  # each row's new quantity
    dismissed: set[Row] = field(default_factory=set)
    # By file and order: what was chosen, and the contents that the version has been read with.
    settled: dict[tuple[File, str], str] = field(default_factory=dict)
    frozen: dict[File, list] = field(default_factory=dict)

    def version(self, file, order, currency):
        """Its good lines, and whether it has an open bad row and a dismissed one."""
        rows = [row for row in file.rows if row.order == order]
        lines = [row._replace(quantity=self.fixes.get(row, row.quantity)) for row in rows]
        bad = [row for row, line in zip(rows, lines, strict=True) if line.quantity == "x"]
        good = sorted((line, currency or "") for line in lines if line.quantity != "x")
        return good, any(row not in self.dismissed for row in bad), bool(set(bad) & self.dismissed)

    def freeze(self, file, currency):
        """A reading that is undone keeps its lines, and settlements still go by them."""
        self.frozen.setdefault(file, []).append(
            {row.order: self.version(file, row.order, currency)[0] for row in file.rows}
        )

    def choice_for(self, order, lines):
        chosen = None
        for (file, own), choice in self.settled.items():
            contents = [self.version(file, own, currency)[0] for _, currency in file.readings]
            contents += [versions[own] for versions in self.frozen.get(file, [])]
            if own == order and says(lines) in map(says, contents):
                chosen = choice
        return chosen

    def fold(self, order):
        """The order's facts and history, and how each conflict is settled or None."""
        pieces, history, conflicts, overruled, spent = [], [], {}, [], []
        for file in self.files:
            lines, has_bad, has_dismissed = self.version(file, order, file.readings[-1][1])
            if not lines:
                continue
            if not pieces:
                pieces = [(lines, lines)]
                continue
            rivals = [one for one in pieces if skus(one[1]) & skus(lines)] or pieces
            old = together(rivals)
            same = [together(pieces), old, *(offered for offered, _ in pieces)]
            if says(lines) in map(says, same):
                continue
            is_here = (file, order) in self.settled
            if says(lines) in overruled and not is_here:
                continue
            cause = conflict(lines, old)
            choice = (
                cause and (is_here or says(lines) not in spent) and self.choice_for(order, lines)
            )
            if choice == "add":
                pieces.append((lines, without(lines, together(pieces))))
            elif has_bad:
                continue
            elif choice:
                overruled += [says(together(pieces)), *(says(offered) for offered, _ in pieces)]
                history, pieces = history + together(pieces), [(lines, lines)]
            elif cause == "fewer lines" and has_dismissed:
                continue
            elif not cause:
                history, overruled = history + old, []
                pieces = [one for one in pieces if one not in rivals] + [(lines, lines)]
            if cause:
                conflicts[file] = choice or None
                spent += [says(lines)] * bool(choice)
        return together(pieces), history, conflicts

    def orders(self):
        return sorted({row.order for file in self.files for row in file.rows})


def says(lines):
    """A line's segment is no part of a fact, but sets its price here."""
    return sorted(
        (row.sku, row.quantity, len(row.segment), row.status, unit) for row, unit in lines
    )


def skus(lines):
    return {row.sku for row, _ in lines}


def together(pieces):
    return [line for _, accepted in pieces for line in accepted]


def without(lines, others):
    return [line for line in lines if says([line])[0] not in says(others)]


def conflict(new, old):
    def refunded(lines):
        return any(row.status == "refunded" for row, _ in lines)

    if not {unit for _, unit in new} & {unit for _, unit in old}:
        return "other currency"
    if not skus(new) & skus(old):
        return "other products"
    if len(new) < len(old) and not Counter(says(new)) - Counter(says(old)):
        return "fewer lines"
    return "refund taken back" if refunded(old) and not refunded(new) else None
