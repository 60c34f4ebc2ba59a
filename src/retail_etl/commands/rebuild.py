"""Rebuild: the tables again, from the archives, the settings and the decisions.

Each reading in force is read again by the same steps as a load. One that gives the same rows as
before keeps its id. One that gives others becomes a new reading in the same place, and the old one
stays out of force beside it, so that the rebuild can be undone like any load.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from retail_etl.commands import comparison, damage, settings
from retail_etl.commands.arrival import report_on
from retail_etl.contract import currencies
from retail_etl.contract.files import presets, recognise
from retail_etl.contract.given import lasting, layer
from retail_etl.contract.model import Contract
from retail_etl.contract.setting import Lifetime
from retail_etl.execution import dimension_tables, intake, listing
from retail_etl.execution.commit import run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.infer import decide, find_columns, words
from retail_etl.infer.plan import READER_VERSION, Plan
from retail_etl.model.errors import AmbiguousError
from retail_etl.model.results import FileReport, Rows, RunResult
from retail_etl.model.tables import FACTS, LINE_TABLES, LISTED_COSTS, LISTED_RATES, REJECTS, TABLES
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.inputs import Input
from retail_etl.star.dimensions import DIMENSIONS
from retail_etl.star.findings import Doubt
from retail_etl.storage import archive
from retail_etl.storage.ledger import Reading

# Those whose rows each belong to one reading.
_OF_READINGS = (
    *LINE_TABLES,
    REJECTS,
    LISTED_COSTS,
    LISTED_RATES,
    *(dimension.sightings for dimension in DIMENSIONS),
)

c = pl.col


def rebuild(job: Job, originals: list[Input], extra: dict[str, Any]) -> RunResult:
    """`originals` stand in for lost archives. `extra` are further columns to carry."""
    return run_with_retry(job, lambda run: _Rebuild(run, originals, extra).result())


@dataclass
class _Rebuild:
    run: Run
    originals: list[Input]
    extra: dict[str, Any]
    # The readings to read again, in their order, with where their text is.
    to_read: list[tuple[Reading, Path]] = field(default_factory=list)
    doubts: dict[int, str] = field(default_factory=dict)  # by position

    def result(self) -> RunResult:
        run = self.run
        found = damage.survey(run)
        run.baseline, run.adds_only = found.sound, False
        texts = damage.find_texts(run, found, self.originals)
        self.to_read = texts.readable
        self._carry_known_columns()

        renewed = {one.file_id for one, _ in self.to_read if self._gains_columns(one)}
        renewed -= found.touched
        differences = self._build(renewed, texts)
        # Of a reading that damage has touched, there is nothing whole to go back to.
        if more := differences.readings - renewed - found.touched:
            run.start_over()
            renewed |= more
            differences = self._build(renewed, texts)
        comparison.keep_unchanged_files(run, differences, found.tables)

        result = RunResult(run_id=run.job.run_id, command="rebuild", status="done", message="")
        result.files = [self._report(reading) for reading in run.ledger.added]
        result.not_read = [
            f"{reading.label} (run {reading.run_id}) has no archive, so its rows were kept as they are"
            for reading in texts.kept
        ]
        result.warnings = [*texts.warnings, *self.doubts.values()]
        result.warnings += damage.give_up_damaged_versions(run, found)
        result.message = self._message(len(renewed), found.files)
        if FACTS.name in differences.tables and not (renewed or found.files):
            result.message += " Their refunds are valued by today's rules."
        return result

    def _carry_known_columns(self) -> None:
        """A column that one of a source's files carries is carried from its others too."""
        self.extras: dict[str, dict[str, Any]] = {}
        for reading, _ in self.to_read:
            self.extras.setdefault(reading.source, {}).update(_own_extra(reading))

    def _extra_for(self, reading: Reading) -> dict[str, Any]:
        own = _own_extra(reading)
        wanted = self.extras[reading.source] | own | self.extra
        return own | settings.to_be_had(wanted, reading.frozen_plan().header)

    def _gains_columns(self, reading: Reading) -> bool:
        is_of_sales = reading.in_force and not reading.role
        return is_of_sales and self._extra_for(reading) != _own_extra(reading)

    def _build(self, renewed: set[int], texts: damage.Texts) -> comparison.Differences:
        """Stage all tables anew, and compare them with the old ones."""
        run, ledger = self.run, self.run.ledger
        texts.enter(run)
        in_place = [one.file_id for one, _ in self.to_read if one.file_id not in renewed]
        self._start_with_all_but(
            [one for file_id in in_place for one in ledger.with_replays(file_id)]
        )
        readings = [
            (self._successor(old) if old.file_id in renewed else ledger.get(old.file_id), path)
            for old, path in self.to_read
        ]
        run.update_in_force()
        kept = [reading.file_id for reading in texts.kept]
        for reading, path in readings:
            self._read(ledger.get(reading.file_id), path, is_last=reading.in_force and not kept)
        if kept:
            run.refold(run.orders_of(kept))
        run.backlog.sightings.clear()
        run.backlog.has_new_prices = True
        dimension_tables.refold_all(run.transaction, run.in_force())
        intake.catch_up(run)
        return comparison.compare(run, [one.file_id for one, _ in self.to_read if one.in_force])

    def _start_with_all_but(self, file_ids: list[int]) -> None:
        """Empty every table that can be made again, but for the rows of the other readings."""
        run, transaction = self.run, self.run.transaction
        for table in TABLES.values():
            if not table.is_irreplaceable:
                run.expected.count_files(table, transaction.stage.files(table), -1)
                transaction.swap(table, transaction.stage.files(table), [])
        replays = run.ledger.files.filter(
            c("file_id").is_in(file_ids), c("replay_of").is_not_null()
        )
        run.ledger.edit(replays.filter(c("rows_read") > 0)["file_id"], rows=Rows(), money=[])
        has_rows = (c("rows_read") > 0) | c("role").is_not_null()
        others = run.ledger.files.filter(~c("file_id").is_in(file_ids), has_rows)
        stage, kept_ids = transaction.stage, others["file_id"].to_list()
        for table in _OF_READINGS:
            for file in run.baseline.files(table):
                if file.may_hold(kept_ids):
                    rows = stage.open(table, file).filter(c("file_id").is_in(kept_ids)).collect()
                    written = stage.write(table, rows)
                    transaction.swap(table, [], written)
                    run.expected.count_files(table, written)

    def _successor(self, old: Reading) -> Reading:
        ledger, job = self.run.ledger, self.run.job
        old = ledger.get(old.file_id)
        return ledger.put(
            replace(
                old,
                file_id=ledger.next_id(),
                run_id=job.run_id,
                read_at=job.started_at,
                rebuilt_from=old.rebuilt_from or old.file_id,
                settings=json.dumps(
                    old.given | ({"extra": e} if (e := self._extra_for(old)) else {})
                ),
                rows=Rows(skipped=old.rows.skipped),
                money=[],
            )
        )

    def _read(self, reading: Reading, path: Path, *, is_last: bool) -> None:
        """Only what an earlier release has read is inferred again. A doubt leaves the old plan."""
        run, sheet = self.run, self._sheet(reading, path)
        frozen = reading.frozen_plan()
        if frozen.role:
            listing.take_list(run, reading, sheet, frozen)
            return
        if extra := self._extra_for(reading):
            contract = layer(frozen.contract.given(), {"extra": extra})
            frozen = frozen.model_copy(update={"contract": contract})
        is_as_then = frozen.keeps_return_ids or frozen.counted_words != _unknown(
            frozen.counted_words
        )
        if reading.reader == READER_VERSION and not is_as_then:
            intake.take_sheet(run, reading, sheet, frozen, None, is_last=is_last)
        else:
            self._read_anew(reading, sheet, frozen, is_last=is_last)
        # These say what was found when it was first read, and a redacted archive has no titles.
        rows = run.ledger.get(reading.file_id).rows.model_copy(
            update={"skipped": reading.rows.skipped}
        )
        days = {} if reading.run_id == run.job.run_id else _days(reading)
        run.ledger.edit([reading.file_id], rows=rows, rejects_pruned=False, rows_lost=None, **days)

    def _read_anew(self, reading: Reading, sheet: Sheet, frozen: Plan, *, is_last: bool) -> None:
        """By this release's rules and presets. A word that it does not know goes on counting."""
        counted = _unknown(frozen.counted_words)
        anew = replace(reading, counted_words=json.dumps(counted) if counted else None)
        if reading.reader != READER_VERSION:
            anew = replace(anew, doubt=self._doubt_of_format_1(reading))
        try:
            contract = _with_todays_preset(frozen)
            draft = decide.draft(sheet, contract, find_columns.find(sheet, contract, frozen.found))
            kept = {"fitted_prices": frozen.fitted_prices, "counted_words": counted}
            draft = draft.model_copy(update=kept)
            intake.take_sheet(self.run, anew, sheet, draft, _hints(frozen), is_last=is_last)
        except AmbiguousError as doubt:
            self.doubts[reading.position] = (
                f"{reading.label} is read as before, since {doubt} Load it again to say so."
            )
            intake.take_sheet(self.run, reading, sheet, frozen, None, is_last=is_last)

    def _doubt_of_format_1(self, reading: Reading) -> str | None:
        """Where the user has called another store's order the same one, it stays so."""
        settled = self.run.decisions.in_force().filter(
            kind="settlement", file_id=reading.rebuilt_from or reading.file_id
        )
        was_told = reading.corrections in ("replace", "add") or settled.height > 0
        return Doubt.RENAMED.value if was_told else reading.doubt

    def _sheet(self, reading: Reading, path: Path) -> Sheet:
        archives, workdir = self.run.job.archives, self.run.job.workdir
        key = reading.archive or str(path)
        if key not in archives:
            archives.clear()
            archives[key] = archive.sheets_at(path, reading, workdir)
        return archive.own_sheet(archives[key], reading, workdir)

    def _report(self, reading: Reading) -> FileReport:
        before = next(
            one for one, _ in self.to_read if one.position == reading.position and one.in_force
        )
        report = report_on(reading)
        report.rows, report.money = reading.rows, reading.money
        report.notes = [
            f"it is read differently: {plural(reading.rows.accepted, 'row')} accepted and "
            f"{reading.rows.rejected:,} rejected, where there were {before.rows.accepted:,} and "
            f"{before.rows.rejected:,}"
        ]
        if gained := self._extra_for(before).keys() - before.frozen_plan().contract.extra.keys():
            report.notes = [f"it now carries {', '.join(sorted(gained))}"]
        return report

    def _message(self, renewed: int, damaged: int) -> str:
        is_dry = self.run.job.dry_run
        files = plural(sum(reading.in_force for reading, _ in self.to_read), "file")
        message = f"{'Would rebuild' if is_dry else 'Rebuilt'} the tables from {files}"
        if damaged:
            message += (
                f", and {'repair' if is_dry else 'repaired'} {plural(damaged, 'damaged one')}"
            )
        if renewed:
            return f"{message}. {renewed:,} of them {'is' if renewed == 1 else 'are'} read differently."
        return (
            f"{message}."
            if damaged or not self.to_read
            else f"{message}. Each gives the same rows as before."
        )


def _own_extra(reading: Reading) -> dict[str, Any]:
    return dict(reading.frozen_plan().contract.given().get("extra", {}))


def _days(reading: Reading) -> dict[str, Any]:
    return {"first_day": reading.first_day, "last_day": reading.last_day}


def _unknown(statuses: list[str]) -> list[str]:
    return [status for status in statuses if not words.sense(status).meaning]


def _with_todays_preset(plan: Plan) -> Contract:
    """The plan's contract, with the columns that the user named over those of today's preset."""
    given = plan.contract.given()
    preset = recognise(plan.header, enveloped=False)
    if not preset:
        return plan.contract
    named = {field: one for field, one in given.get("columns", {}).items() if isinstance(one, str)}
    own = lasting(presets()[preset], Lifetime.RUN, Lifetime.LAYOUT)
    discount = {"discount": kind} if (kind := presets()[preset].get("discount")) else {}
    return layer(own, discount, given | {"columns": named})


def _hints(plan: Plan) -> Contract:
    """What the plan had settled, for where the rows themselves show nothing."""
    orders = (one for one in plan.date_spellings.values() if one in ("dmy", "mdy", "ymd"))
    marks = plan.decimal_marks.values()
    return layer(
        {
            "date_order": next(orders, None),
            "decimal": "," if "," in marks else ".",
            "discount": plan.formula.discount,
            "currency": plan.currency if currencies.is_a_unit(plan.currency or "") else None,
        }
    )
