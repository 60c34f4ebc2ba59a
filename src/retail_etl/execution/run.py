"""A run: one command's work on one state of the warehouse, before it is committed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial

import polars as pl

from retail_etl.checks.mentions import Mentions
from retail_etl.checks.redaction import Forgotten
from retail_etl.execution import changes as changing
from retail_etl.execution import dimension_tables, stored
from retail_etl.execution.changes import Changes, Impact, Movements
from retail_etl.execution.job import Job
from retail_etl.execution.merge import Merger
from retail_etl.execution.reconcile import Expected
from retail_etl.model.errors import WarehouseError
from retail_etl.model.results import Balance, Rows
from retail_etl.model.tables import (
    FACT_HISTORY,
    FACTS,
    FORGOTTEN,
    FORGOTTEN_MARKS,
    LINE_TABLES,
    REJECTS,
    TABLES,
)
from retail_etl.star import keys
from retail_etl.star.dimensions import DIMENSIONS
from retail_etl.star.rulings import Rulings
from retail_etl.storage.decisions import Decisions
from retail_etl.storage.ledger import Ledger, Reading
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.store import Store
from retail_etl.storage.transaction import Transaction

_ORDERS_PER_TASK = 120_000

c = pl.col


@dataclass
class Backlog:
    """What the changes so far leave to do before the commit. See `Changes` for two of these."""

    # The files of sightings that the dimensions have not taken in, by table.
    sightings: dict[str, list[DataFile]] = field(default_factory=lambda: defaultdict(list))
    to_check_again: list[pl.DataFrame] = field(default_factory=list)
    outdated_sightings: set[int] = field(default_factory=set)
    has_new_prices: bool = False  # a list has come, or gone


class Run:
    """Holds the staged tables, the ledger and the decisions, and keeps them in step.

    Attributes:
        baseline: The state that the run's effect on revenue is measured from.
        expected: By how much the stored lines and rejects are meant to change.
        adds_only: No sighting has gone, so no older fact can have lost its dimension.
    """

    def __init__(self, job: Job, store: Store, base: Record) -> None:
        self.job = job
        self.transaction = Transaction(store, base, job.run_id)
        self.baseline = Snapshot(store, base)
        self.expected = Expected()
        self.backlog = Backlog()
        self.impact = Impact()
        self.adds_only = True
        # A task that dies half-way leaves files that nobody has heard of.
        if not job.engine.shares_memory:
            self.transaction.note_strays()

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.transaction)

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.transaction, self.ledger)

    @cached_property
    def forgotten(self) -> Forgotten:
        ids, marks = self.baseline.read(FORGOTTEN), self.baseline.read(FORGOTTEN_MARKS)
        return Forgotten(ids.to_series(), Mentions(marks))

    @property
    def scratch(self) -> Store:
        return Store(self.job.workdir) if self.job.engine.shares_memory else self.transaction.store

    def reset_tables(self) -> None:
        """Take back what was staged. The ledger and the decisions stay as they are."""
        self.transaction.reset_tables()
        self.expected, self.backlog, self.impact = Expected(), Backlog(), Impact()

    def savepoint(self) -> Callable[[], None]:
        """What takes back all that is staged from now on, for work that has to be done again."""
        restore_tables, restore_ledger = self.transaction.savepoint(), self.ledger.savepoint()
        sums = deepcopy((self.expected, self.backlog, self.impact))

        def restore() -> None:
            restore_tables()
            restore_ledger()
            self.expected, self.backlog, self.impact = deepcopy(sums)

        return restore

    def start_over(self) -> None:
        """Take back everything."""
        self.reset_tables()
        self.read_the_ledger_again()

    def read_the_ledger_again(self) -> None:
        """And the decisions, as they are staged."""
        self.ledger = Ledger(self.transaction)
        self.decisions = Decisions(self.transaction, self.ledger)

    def merger(self) -> Merger:
        rulings = Rulings.among(self.decisions.in_force())
        readings, sights = self.ledger.for_the_fold(), not self.job.is_trial
        stage, periods = self.transaction.stage, self.ledger.periods()
        return Merger(stage, readings, periods, rulings, self.forgotten, sights)

    def in_force(self) -> pl.Series:
        return self.ledger.files.filter("in_force")["file_id"]

    def apply(self, changes: Changes, *, readings: Container[int] = ()) -> None:
        """Stage what tasks have written, and book it. Only `readings` may gain or lose rows."""
        stage = self.transaction.stage
        files = {file.key: file for table in stage.record.tables.values() for file in table}
        thinned = [
            (TABLES[table], files[key], pl.concat(gone))
            for (table, key), gone in changes.removed.items()
        ]
        remainders = self.job.engine.map(partial(changing.without, stage), thinned)
        for (table, file, _), rest in zip(thinned, remainders, strict=True):
            self.transaction.swap(table, [file], rest)
        for name, added in changes.added.items():
            self.transaction.swap(TABLES[name], [], added)
        self._book(changes.movements, readings)
        self.impact.add(changes.impact)
        for dimension in DIMENSIONS:
            name = dimension.sightings.name
            self.backlog.sightings[name] += changes.added.get(name, [])
        self.backlog.to_check_again += changes.to_check_again
        self.backlog.outdated_sightings |= changes.outdated_sightings

    def _book(self, movements: Movements, growing: Container[int]) -> None:
        self.expected.add(movements)
        for before in self.ledger.get_all(movements.file_ids()):
            after = self.ledger.put(_after(before, movements))
            may_change = before.file_id in growing or before.replay_of
            if after.rows.read != before.rows.read and not may_change:
                raise WarehouseError(f"Folding would change the number of rows of {before.label}.")

    def refold(self, order_ids: pl.Series) -> None:
        order_ids = keys.numbers(order_ids).unique()
        # `1` and `R1` have one rank, and must go to one task.
        task = (keys.rank(order_ids).rank("min") - 1) // _ORDERS_PER_TASK
        tasks = pl.DataFrame({"order_id": order_ids, "task": task}).partition_by("task")
        ranges = (part["order_id"] for part in tasks)
        changes = Changes()
        for found in self.job.engine.map(self.merger().refold, ranges):
            changes.add(found)
        self.apply(changes)

    def orders_of(self, file_ids: list[int]) -> pl.Series:
        stage, found = self.transaction.stage, []
        for table in (*LINE_TABLES, REJECTS):
            files = [file for file in stage.files(table) if file.may_hold(file_ids)]
            own = stage.scan(table, files).filter(c("file_id").is_in(file_ids))
            found.append(own.select("order_id"))
        # Those that a file has removed by lacking them are its business too.
        periods = self.ledger.files.filter(c("file_id").is_in(file_ids), corrections="period")
        for source, first, last in periods.select("source", "first_day", "last_day").iter_rows():
            removed = stored.on_days(stage, FACT_HISTORY, first, last).filter(source=source)
            found.append(removed.select("order_id"))
        return pl.concat(found).unique().collect(engine="streaming").to_series()

    def remove_what_is_lacking(self, reading: Reading) -> None:
        """Under `--corrections period`, fold the earlier orders of its days that still stand."""
        earlier = self.ledger.files.filter(c("position") < reading.position, layout=reading.layout)
        facts = stored.on_days(self.transaction.stage, FACTS, reading.first_day, reading.last_day)
        theirs = facts.filter(
            c("file_id").is_in(earlier["file_id"].implode()), source=reading.source
        )
        self.refold(theirs.select("order_id").unique().collect().to_series())

    def update_in_force(self) -> list[int]:
        """Refold whatever a reading that has just gone into or out of force has touched."""
        if file_ids := self.ledger.update_in_force():
            self.adds_only = False
            self.refold(self.orders_of(file_ids))
            for reading in self.ledger.get_all(file_ids):
                self.backlog.has_new_prices |= bool(reading.role)
                if reading.in_force and reading.corrections == "period":
                    self.remove_what_is_lacking(reading)
            if not self.job.is_trial:
                dimension_tables.refold_sighted(self.transaction, file_ids, self.in_force())
        return file_ids

    def merge_small_files(self) -> None:
        self.update_dimensions()  # the backlog names files of sightings
        self.transaction.absorb_small_files()

    def update_dimensions(self) -> Counter[int]:
        """Take in the new sightings. Returns on how many days each reading met a disagreement."""
        fresh, self.backlog.sightings = self.backlog.sightings, defaultdict(list)
        if self.job.is_trial or not any(fresh.values()):
            return Counter()
        has_lists = self.ledger.files["role"].count() > 0
        return dimension_tables.absorb_sightings(
            self.transaction, fresh, self.in_force(), has_lists=has_lists
        )


def _after(reading: Reading, movements: Movements) -> Reading:
    """The reading with its counts and balances as the movements leave them."""
    accepted = reading.rows.accepted + movements.rows[reading.file_id, "accepted"]
    rejected = reading.rows.rejected + movements.rows[reading.file_id, "rejected"]
    rows = Rows(
        read=accepted + rejected, accepted=accepted, rejected=rejected, skipped=reading.rows.skipped
    )
    before = {balance.currency: balance for balance in reading.money}
    currencies = {*before, *(key[2] for key in movements.money if key[0] == reading.file_id)}
    money = []
    for currency in sorted(currencies, key=lambda currency: currency or "~"):
        old = before.get(currency, Balance())
        good = old.accepted + movements.money.get(
            (reading.file_id, "accepted", currency), Decimal(0)
        )
        bad = old.rejected + movements.money.get(
            (reading.file_id, "rejected", currency), Decimal(0)
        )
        if good or bad:
            money.append(Balance(currency=currency, read=good + bad, accepted=good, rejected=bad))
    return replace(reading, rows=rows, money=money)
