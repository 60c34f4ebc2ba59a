"""After any sequence of commands, the tables follow from the files and decisions in force.

They are held against a model in plain Python, against a new warehouse that is given only what is
in force, and against their own rebuild. All loads use the default settings for corrections.
"""

import itertools
import random

import pytest

import retail_etl
from history.model import File, Model, Row
from support import seeds

STEPS = {"load": 4, "overlap": 6, "load_again": 1, "read_again": 1, "fix": 3, "dismiss": 2}
STEPS |= {"settle": 4, "undo_load": 2, "undo_decision": 2, "compact": 0.5, "rebuild": 0.5}


class Warehouse:
    """A real one, which knows which of the model's files each of its readings is."""

    def __init__(self, shop):
        self.shop, self.files = shop, {}
        self.options = {"warehouse": shop.warehouse, "dashboard": False}

    def load(self, file, currency):
        result = self.shop.load(file.text, currency=currency)
        self.files[result.files[0].file_id] = file
        return result

    def open_rejects(self, reason):
        """Each one's id, file and row."""
        found = self.shop.rows(
            f"select reject_id, file_id, source_line from rejects "
            f"where state = 'open' and reasons = '{reason}' order by 2, 3"
        )
        return [
            (key, self.files[file], self.files[file].rows[line - 2]) for key, file, line in found
        ]

    def fix(self, reject_id, quantity):
        return retail_etl.fix({reject_id: {"qty": quantity}}, **self.options)

    def dismiss(self, reject_id):
        return retail_etl.dismiss(reject_ids=[reject_id], **self.options)

    def settle(self, reject_id, choice):
        return retail_etl.replay(reject_ids=[reject_id], corrections=choice, **self.options)


class Machine:
    """Does the same to a warehouse and to the model."""

    def __init__(self, shop, seed):
        self.real, self.model, self.dice = Warehouse(shop), Model(), random.Random(seed)
        self.undoable = {}  # by run, how to take its decision out of the model
        self.new_orders = itertools.count(100)

    def order(self, number):
        dice = self.dice
        segment, status = (
            dice.choice(["", "home", "trade"]),
            dice.choice(["paid"] * 5 + ["refunded"]),
        )
        skus = sorted(dice.sample("abc", dice.randint(1, 2)))
        return [Row(number, segment, sku, dice.choice("x1112"), status) for sku in skus]

    def load(self, rows=None):
        """An order of its own keeps the file from being refused."""
        numbers = self.dice.sample("123", self.dice.randint(1, 2))
        rows = rows or [row for number in numbers for row in self.order(number)]
        file = File([*rows, Row(str(next(self.new_orders)), "", "d", "1", "paid")])
        result = self.real.load(file, "EUR")
        assert result.status == "loaded"
        file.readings.append((result.run_id, "EUR"))
        self.model.files.append(file)

    def overlap(self):
        earlier = self.dice.choice(list(self.real.files.values()))
        self.load([row for row in earlier.rows[:-1] if self.dice.random() < 0.85])

    def load_again(self):
        for file in self.dice.sample(self.model.files, min(1, len(self.model.files))):
            assert self.real.shop.load(file.text).status == "unchanged"

    def read_again(self):
        if files := [file for file in self.model.files if len(file.readings) == 1]:
            file = self.dice.choice(files)
            currency = "USD" if file.readings[0][1] == "EUR" else "EUR"
            file.readings.append((self.real.load(file, currency).run_id, currency))

    def any_open(self, reason):
        found = self.real.open_rejects(reason)
        return self.dice.sample(found, min(1, len(found)))

    def fix(self):
        for reject_id, _, row in self.any_open("invalid_quantity"):
            self.model.fixes[row] = self.dice.choice("13")
            run_id = self.real.fix(reject_id, self.model.fixes[row]).run_id
            self.undoable[run_id] = (self.model.fixes.pop, row)

    def dismiss(self):
        for reject_id, _, row in self.any_open("invalid_quantity"):
            self.model.dismissed.add(row)
            self.undoable[self.real.dismiss(reject_id).run_id] = (self.model.dismissed.remove, row)

    def settle(self):
        for reject_id, file, row in self.any_open("order_conflict"):
            choice = self.model.settled[file, row.order] = self.dice.choice(["add", "replace"])
            result = self.real.settle(reject_id, choice)
            assert result.status == "loaded"
            self.undoable[result.run_id] = (self.model.settled.pop, (file, row.order))

    def undo_load(self):
        if self.model.files:
            file = self.dice.choice(self.model.files)
            run_id, currency = file.readings.pop(self.dice.randrange(len(file.readings)))
            retail_etl.undo(run_id, **self.real.options)
            self.model.freeze(file, currency)
            if not file.readings:
                self.model.files.remove(file)

    def undo_decision(self):
        if self.undoable:
            run_id = self.dice.choice(list(self.undoable))
            retail_etl.undo(run_id, **self.real.options)
            take_out, key = self.undoable.pop(run_id)
            take_out(key)

    def compact(self):
        retail_etl.compact(warehouse=self.real.shop.warehouse, keep_versions_days=0)

    def rebuild(self):
        result = retail_etl.rebuild(**self.real.options)
        assert (result.files, result.revenue) == ([], [])
        assert [name for name, table in result.tables.items() if table.rewritten] == []

    def compare_with_the_model(self):
        folded = [self.model.fold(order) for order in self.model.orders()]
        for table, side in (("fact_orders", 0), ("fact_orders_history", 1)):
            lines = (row for sides in folded for row, _ in sides[side])
            assert sorted(
                self.real.shop.rows(f"select order_id, product_id, quantity from {table}")
            ) == sorted((row.order, row.sku, int(row.quantity)) for row in lines), table

    def new_warehouse(self):
        """It gets each file in force, and each decision as soon as a reject calls for it."""
        new, model = Warehouse(self.real.shop.beside("new")), self.model
        for file in model.files:
            new.load(file, file.readings[-1][1])
            for reject_id, _, row in new.open_rejects("invalid_quantity"):
                if row in model.fixes:
                    new.fix(reject_id, model.fixes[row])
                elif row in model.dismissed:
                    new.dismiss(reject_id)
            conflicts = {
                row.order: key
                for key, own, row in new.open_rejects("order_conflict")
                if own is file
            }
            for order, reject_id in conflicts.items():
                if choice := model.fold(order)[2].get(file):
                    new.settle(reject_id, choice)
        return new.shop


def in_force(shop):
    """The tables, without the rejects of readings that are out of force."""
    rejects = shop.rows(
        "select source_line, order_id, reasons, state, amount, raw from rejects "
        "where file_id in (select file_id from files where in_force)"
    )
    counts = shop.rows(
        "select rows_read, rows_accepted, rows_rejected, balances from files "
        "where in_force and replay_of is null order by position"
    )
    return shop.tables() | {"rejects": sorted(rejects, key=repr), "files": counts}


@pytest.mark.parametrize("seed", seeds(1))
def test_any_sequence_of_commands_gives_the_models_tables(shop, seed):
    machine = Machine(shop, seed)
    for step in ["load", *machine.dice.choices(list(STEPS), list(STEPS.values()), k=24)]:
        getattr(machine, step)()
        machine.compare_with_the_model()
    if machine.model.files:
        assert in_force(shop) == in_force(machine.new_warehouse())
    machine.rebuild()
    assert not shop.failed_checks()
    assert shop.delta_tables() == shop.tables()
