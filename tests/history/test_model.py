"""Any sequence of loads, corrections, replays, undos and compactions gives the tables of a plain-Python model."""

import datetime as dt
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl
import pytest

import retail_etl


class Line(NamedTuple):
    order: str
    sku: str
    quantity: int  # 0 is bad
    segment: str

    @property
    def day(self):
        return dt.date(2026, 3, int(self.order))


@dataclass
class File:
    run_id: str
    lines: list[Line]
    accepted: set[int]
    # By run: the rows that it took in.
    replays: dict[str, dict[int, Line]] = field(default_factory=dict)

    def rows(self):
        rows = {index: self.lines[index] for index in self.accepted}
        return rows | {
            index: line for replayed in self.replays.values() for index, line in replayed.items()
        }


def by_order(lines):
    lines = list(lines)
    return {line.order: [other for other in lines if other.order == line.order] for line in lines}


def content(lines):
    return sorted(line[:3] for line in lines)


class Model:
    """The tables are what results from applying the files in force, in their order."""

    def __init__(self):
        self.files = []

    def fold(self, files):
        facts, history = {}, []
        for file in files:
            for order, lines in by_order(file.rows().values()).items():
                if content(lines) != content(facts.get(order, [])):
                    history += facts.get(order, [])
                    facts[order] = lines
        return facts, history

    def admitted(self, offered, earlier):
        """Of some rows, those that load: the good ones, unless they correct an order and a bad one is beside them."""
        facts, orders = self.fold(earlier)[0], by_order(offered.values())

        def held_back(order):
            good = [line for line in orders[order] if line.quantity]
            return (
                order in facts and good != orders[order] and content(good) != content(facts[order])
            )

        return {
            index: line
            for index, line in offered.items()
            if line.quantity and not held_back(line.order)
        }

    def open_rejects(self, file):
        later = self.files[self.files.index(file) + 1 :]
        replaced = {line.order for other in later for line in other.rows().values()}
        again = {
            line for other in later for i, line in enumerate(other.lines) if i not in other.accepted
        }
        return {
            index: line
            for index, line in enumerate(file.lines)
            if index not in file.rows() and line.order not in replaced and line not in again
        }

    def segments(self):
        """The one customer's history: by order date, the first in the alphabet on each day, blanks left out."""
        seen = sorted(
            (line.day, line.segment) for file in self.files for line in file.rows().values()
        )
        versions = []
        for day in sorted({day for day, _ in seen}):
            said = min((segment for when, segment in seen if when == day and segment), default=None)
            if not versions or said not in (None, versions[-1][1]):
                versions.append((day, said))
        return versions


class Machine:
    def __init__(self, shop, seed):
        self.shop, self.dice, self.model, self.file_ids = shop, random.Random(seed), Model(), {}
        self.options = {"warehouse": shop.warehouse, "dashboard": False}

    def load(self, lines=None):
        dice = self.dice
        lines = lines or [
            Line(order, sku, dice.choice([0, 1, 1, 1, 2]), segment)
            for order in dice.sample("1234", dice.randint(1, 3))
            for segment in [dice.choice(["", "home", "trade"])]
            for sku in dice.sample("abc", dice.randint(1, 2))
        ]
        text = "".join(
            f"{line.order},{line.day},7,{line.segment},{line.sku},{line.quantity},10\n"
            for line in lines
        )
        result = self.shop.load(
            "order_id,date,customer_id,segment,sku,qty,price\n" + text, corrections="replace"
        )
        accepted = self.model.admitted(dict(enumerate(lines)), self.model.files)
        if any(file.lines == lines for file in self.model.files):
            assert result.status == "unchanged"
        elif accepted:
            self.model.files.append(File(result.run_id, lines, set(accepted)))
            self.file_ids[result.run_id] = result.files[0].file_id
        else:
            assert result.status == "refused"

    def load_again(self):
        if self.model.files:
            self.load(self.dice.choice(self.model.files).lines)

    def replay(self):
        for file in self.dice.sample(self.model.files, len(self.model.files)):
            if waiting := self.model.open_rejects(file):
                order = self.dice.choice(list(waiting.values())).order
                fixed = {
                    i: line._replace(quantity=line.quantity or 3)
                    for i, line in waiting.items()
                    if line.order == order
                }
                ids = [f"R{self.file_ids[file.run_id]}-{index + 2}" for index in fixed]
                frame = pl.DataFrame(
                    {"Reject_ID": ids, "qty": [str(line.quantity) for line in fixed.values()]}
                )
                file.replays[retail_etl.replay(frame, **self.options).run_id] = fixed
                return

    def undo(self):
        if self.model.files:
            file = self.dice.choice(self.model.files)
            run_id = self.dice.choice([file.run_id, *file.replays])
            retail_etl.undo(run_id, **self.options)
            if file.replays.pop(run_id, None) is None:
                self.model.files.remove(file)

    def compact(self):
        retail_etl.compact(
            warehouse=self.shop.warehouse, keep_versions_days=self.dice.choice([None, 0])
        )

    def compare(self):
        shop, model = self.shop, self.model
        facts, history = model.fold(model.files)
        lines = "select order_id, product_id, quantity from {} order by 1, 2, 3".format
        assert shop.rows(lines("fact_orders")) == content(
            line for order in facts.values() for line in order
        )
        assert shop.rows(lines("fact_orders_history")) == content(history)
        assert Counter(
            shop.rows("select run_id, source_line - 2 from rejects where state = 'open'")
        ) == Counter(
            (file.run_id, index) for file in model.files for index in model.open_rejects(file)
        )
        assert (
            shop.rows("select valid_from, segment from dim_customers_history order by 1")
            == model.segments()
        )
        products = {line.sku for file in model.files for line in file.rows().values()}
        assert shop.column("select product_id from dim_products order by 1") == sorted(products)


@pytest.mark.parametrize("seed", range(8))
def test_any_sequence_of_commands_gives_the_models_tables(shop, seed):
    machine = Machine(shop, seed)
    steps = [machine.load, machine.load_again, machine.replay, machine.undo, machine.compact]
    for step in [machine.load, *machine.dice.choices(steps, [8, 1, 4, 4, 1], k=25)]:
        step()
        machine.compare()
    assert not shop.failed_checks()
    assert shop.delta_tables() == shop.tables()
