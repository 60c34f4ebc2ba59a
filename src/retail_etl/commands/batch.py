"""Taking some files into a run, in order: all of them, or none."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from retail_etl.assemble.extract import Extract, assemble
from retail_etl.checks import gate
from retail_etl.checks.doubts import RowsInDoubt
from retail_etl.checks.tally import Tally
from retail_etl.commands import (
    describe,
    drafting,
    drift,
    lists,
    placing,
    refusal,
    row_questions,
    settings,
    summaries,
)
from retail_etl.commands.arrival import Arrival
from retail_etl.commands.followers import Follower, Followers
from retail_etl.commands.pooling import Pool, Pooling
from retail_etl.commands.relating import Relation
from retail_etl.commands.request import Request
from retail_etl.commands.settings import Resolved
from retail_etl.commands.sheet_merge import SheetMerge
from retail_etl.contract.given import layer
from retail_etl.contract.mapping import UnmappedError
from retail_etl.execution.run import Run
from retail_etl.infer import other_business
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import AmbiguousError, RefusedError, WarehouseError
from retail_etl.model.results import FileReport, Question, RunResult
from retail_etl.model.tables import FILES, TABLES
from retail_etl.model.wording import plural
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.inputs import Input
from retail_etl.star.findings import Numbering
from retail_etl.storage.ledger import Reading
from retail_etl.storage.store import MissingFileError

# Or else each file would reopen the small files of all that came before it.
_FILES_BETWEEN_MERGES = 8

c = pl.col


@dataclass(frozen=True)
class OpenQuestion:
    """A question, and the sheet that raised it. One about rows also has their reading, and them."""

    question: Question
    file: Input
    sheet: Sheet | None
    reading: Reading | None = None
    rows: RowsInDoubt | None = None


@dataclass
class Batch:
    """The inputs of one run, and what has become of them so far."""

    run: Run
    request: Request
    arrivals: list[Arrival] = field(default_factory=list)
    tallies: list[tuple[FileReport, Tally]] = field(default_factory=list)
    not_read: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_quiet: bool = False  # an export had no orders
    cause: OpenQuestion | None = None  # of the refusal
    doubts: list[OpenQuestion] = field(default_factory=list)  # that let the rest load

    def __post_init__(self) -> None:
        self.not_read = list(self.request.passed_over)
        self._opened_ahead: dict[int, Follower | None] = {}

    def given_to(self, file: Input, sheet: str | None = None) -> dict[str, Any]:
        given = self.request.given_to(file, sheet)
        if self.run.forgotten:  # its words must be those of the redacted rows
            spelled = self.run.forgotten.mentions.scrubbed_text(json.dumps(given))
            given = json.loads(spelled)
        if "source" in given:
            given["source"] = self.run.ledger.source_named(given["source"])
        return given

    def result(self) -> RunResult:
        result = RunResult(run_id=self.run.job.run_id, status="loaded", message="")
        with ThreadPoolExecutor(1) as background:
            try:
                self._take_all(background)
            except RefusedError as refused:
                describe.summarise(result, self.tallies)
                self._refuse(result, refused)
                result.question = self.cause.question if self.cause else None
            else:
                describe.summarise(result, self.tallies)
                self._accept(result)
                result.question = self._question()
            ahead = self._opened_ahead.items()
            not_reached = [
                one.arrival for index, one in ahead if one and index >= len(self.arrivals)
            ]
            for arrival in (*self.arrivals, *not_reached) if not self.run.job.is_trial else ():
                arrival.close(refused=result.status == "refused")
        result.files = [report for arrival in self.arrivals for report in arrival.reports]
        result.not_read = self.not_read
        if result.question and self.request.per_file is not None:
            result.question = result.question.model_copy(update={"files": self._asking()})
        return result

    def open_doubts(self) -> list[OpenQuestion]:
        """Those that one answer settles, since its flags apply to every file."""
        return [
            one for one in self.doubts if one.question.setting == self.doubts[0].question.setting
        ]

    def _asking(self) -> list[str]:
        """The files, or sheets, whose question it is."""
        doubts = [self.cause] if self.cause else self.open_doubts()
        arrivals = {id(arrival.file): arrival for arrival in self.arrivals}
        return list(dict.fromkeys(arrivals[id(one.file)].scope_of(one.sheet) for one in doubts))

    def _question(self) -> Question | None:
        doubts = self.open_doubts()
        faults = sum((one.rows.faults for one in doubts if one.rows), Counter[str]())
        if len(doubts) < 2 or not faults:
            return doubts[0].question if doubts else None
        return row_questions.recounted(doubts[0].question, faults)

    def _take_all(self, background: Executor) -> None:
        inputs, ledger = self.request.inputs, self.run.ledger
        # A folder that is loaded again has many of them, which are cheaper to fetch at once.
        ledger.get_all(
            ledger.standing.filter(c("bytes").is_in([one.size for one in inputs]))["file_id"]
        )
        followers = Followers(self.run, inputs, self.given_to, self._arrive)
        pooling, self._opened_ahead = Pooling(followers, background), followers.opened
        while (index := len(self.arrivals)) < len(inputs):
            may_follow = index and not self.request.received_at
            if pool := pooling.take(self.arrivals[-1], index) if may_follow else None:
                self._account_for_pool(pool)
            else:
                opened = followers.opened.get(index)
                self.arrivals.append(opened.arrival if opened else self._arrive(inputs[index]))
                self._take_input(self.arrivals[-1], background)
            if index % _FILES_BETWEEN_MERGES == _FILES_BETWEEN_MERGES - 1:
                self.run.merge_small_files()
        if self.request.inputs and not self.run.ledger.added:
            raise RefusedError("no file holds orders. " + " ".join(self.not_read))
        self._require_numbers_in_all_or_none()
        self._require_control_totals()

    def _arrive(self, file: Input) -> Arrival:
        is_kept = self.given_to(file).get("keep_raw", True) and not self.run.job.dry_run
        return Arrival(self.run, file, is_kept)

    def _take_input(self, arrival: Arrival, background: Executor) -> None:
        file, earlier = arrival.file, self._earlier_readings(arrival.file)
        if None in earlier and self._is_loaded_already(arrival, earlier[None]):
            return
        if not earlier:
            arrival.start_archiving(background)
        earlier = earlier or placing.its_own_start(arrival)
        try:
            extract = self.open(arrival, next(iter(earlier.values()), None))
            self._take_sheets(arrival, extract, earlier)
        except RefusedError as refused:
            if arrival.reports or not file.optional:
                raise
            self.cause = None
            self.not_read.append(f"{file.name}: {refused}")
        file.require_unchanged()

    def _earlier_readings(self, file: Input) -> dict[str | None, Reading]:
        """The readings in force of the same bytes, by sheet.

        Unless a file of the same size is known, the checksum can be taken while the file is read.
        """
        ledger = self.run.ledger
        if file.size not in ledger.standing["bytes"]:
            return {}
        for arrival in self.arrivals[:-1]:
            if arrival.file.size == file.size:
                arrival.note_checksum()
        same = ledger.standing.filter(sha256=file.sha256)
        return {reading.sheet: reading for reading in ledger.get_all(same["file_id"])}

    def open(self, arrival: Arrival, earlier: Reading | None) -> Extract:
        file, workdir = arrival.file, self.run.job.workdir
        if self.request.sample:
            arrival.sheets = [self.request.sample]
            arrival.extract = Extract(arrival.sheets)
            return arrival.extract
        contract = layer(settings.inherited_from(earlier), self.given_to(file))
        with self._noting_a_question(file):
            arrival.sheets = open_sheets(file.path, contract, workdir)
        arrival.drop_forgotten_names()
        arrival.extract = assemble(arrival.sheets, file.name, contract, workdir)
        return arrival.extract

    def _take_sheets(
        self, arrival: Arrival, extract: Extract, earlier: dict[str | None, Reading]
    ) -> None:
        """Load each sheet that holds orders, and each list. The others are named, unless there are no such."""
        passed_over: list[tuple[Sheet, UnmappedError]] = []
        given_to = partial(self.given_to, arrival.file)
        causes = summaries.among(extract.sheets, given_to, self.run.ledger)
        for sheet, cause in zip(extract.sheets, causes, strict=True):
            try:
                if cause:
                    self._draft(arrival, sheet, None)
                    raise UnmappedError(cause)
                self._take_sheet(arrival, sheet, earlier.get(sheet.name))
                arrival.reports[-1].notes += extract.notes.get(sheet.name, [])
            except UnmappedError as unmapped:
                passed_over.append((sheet, unmapped))
                if len(arrival.sheets) > 1:
                    self._name_as_not_read(arrival, sheet, str(unmapped).split(". ")[0].rstrip("."))
        for table, cause in extract.not_read.items():
            self._name_as_not_read(arrival, table.sheet, cause)
        # A table that was joined, or that an answer could load, is meant to be the sales.
        is_meant = any(one.shape.joins or error.question for one, error in passed_over)
        if not arrival.reports and (is_meant or not extract.listings):
            self._refuse_as_unmapped(arrival, passed_over)
        for listing in extract.listings:
            before = earlier.get(listing.sheet.name)
            if not (before and self._is_loaded_already(arrival, before)):
                position = before.position if before else self._position(arrival)
                with self._noting_a_question(arrival.file):
                    given = given_to(listing.sheet.name)
                    self.warnings += lists.take(arrival, listing, given, position)

    @contextmanager
    def _noting_a_question(self, file: Input) -> Iterator[None]:
        """For one that is not about order lines, so that its answers are tried on the whole input."""
        try:
            yield
        except AmbiguousError as ambiguous:
            if ambiguous.question:
                self.cause = OpenQuestion(ambiguous.question, file, None)
            raise

    def _name_as_not_read(self, arrival: Arrival, sheet: Sheet, cause: str) -> None:
        self.not_read.append(f"{arrival.file.name} [{sheet.name or 'orders'}]: {cause}")

    def _refuse_as_unmapped(
        self, arrival: Arrival, passed_over: list[tuple[Sheet, UnmappedError]]
    ) -> None:
        """For the sheet that comes nearest to holding orders."""
        tables = [one for one in passed_over if one[0].header]
        if not tables:
            raise RefusedError("it is empty: there are no rows to load.")
        sheet, error = min(tables, key=lambda one: (not one[0].shape.joins, not one[1].question))
        other_business.require_an_export(sheet.header, error)
        if error.question:
            self.cause = OpenQuestion(error.question, arrival.file, sheet)
        raise error

    def _take_sheet(self, arrival: Arrival, sheet: Sheet, earlier: Reading | None) -> None:
        """Load one sheet, in the place of any earlier reading of it.

        Raises:
            UnmappedError: If it holds no orders.
            RefusedError: If it cannot be loaded as it is.
        """
        if earlier and self._is_loaded_already(arrival, earlier):
            return
        try:
            resolved, draft = self._draft(arrival, sheet, earlier)
            is_known = bool(self.run.ledger.sources_of(resolved.layout))
            position = earlier.position if earlier else self._position(arrival)
            is_sample = self.request.sample is not None
            reading = placing.enter(
                arrival, sheet, resolved, position, earlier, is_sample=is_sample
            )
            later_inputs = self.request.inputs[len(self.arrivals) :]
            merge = SheetMerge(arrival, sheet, resolved, later_inputs)
            inference, relation = merge.until_settled(reading, draft)
            if is_known and not earlier and not relation.tally.rows["read"]:
                self._note_quiet_day(arrival, reading)
                return
            self._account(arrival, inference, relation)
        except AmbiguousError as ambiguous:
            if ambiguous.question and sheet.parts and not isinstance(ambiguous, UnmappedError):
                self.cause = OpenQuestion(ambiguous.question, arrival.file, sheet)
            raise
        report = arrival.reports[-1]
        if earlier:
            was_cut = earlier.bytes != arrival.file.size
            cause = ", which had only its start" if was_cut else ""
            report.notes.append(f"it replaces the reading by run {earlier.run_id}{cause}")
        elif sheet.shape.as_returns is None:
            self._note_drift(report)

    def _is_loaded_already(self, arrival: Arrival, earlier: Reading) -> bool:
        """If so, it is entered as `unchanged`."""
        given = self.given_to(arrival.file, earlier.sheet)
        if earlier.bytes != arrival.file.size or not settings.reads_alike(given, earlier):
            return False
        arrival.standing[earlier.sheet] = earlier
        self._require_intact(earlier)
        arrival.enter(earlier.sheet, earlier.source, earlier.position, status="unchanged")
        report = arrival.reports[-1]
        report.rows, report.money = earlier.rows, earlier.money
        report.notes = [f"the same bytes were loaded as {earlier.name} by run {earlier.run_id}"]
        is_later = c("position") > earlier.position
        if earlier.role and self.run.ledger.standing.filter(is_later, role=earlier.role).height:
            report.notes.append("a later list outranks it. To go back to this one, undo that")
        gate.require_strictly_good(report.rows, layer(given))
        return True

    def _require_intact(self, reading: Reading) -> None:
        """Whoever loads a file again may have missed its rows, and must not hear that all is well."""
        state = self.run.baseline
        files = (file for table in TABLES.values() for file in state.files(table))
        try:
            state.require_intact(
                [one for one in files if one.may_hold([reading.file_id]) or not one.file_ids]
            )
        except (WarehouseError, MissingFileError) as damage:
            raise WarehouseError(f"{reading.label} is loaded already. {damage}") from None

    def _draft(
        self, arrival: Arrival, sheet: Sheet, earlier: Reading | None
    ) -> tuple[Resolved, Plan]:
        own, is_alone = self.given_to(arrival.file, sheet.name), len(self.request.inputs) == 1
        return drafting.draft(arrival, sheet, own, earlier, is_alone=is_alone)

    def _position(self, arrival: Arrival) -> int:
        is_alone = len(self.request.inputs) == 1
        return placing.position(arrival, self.request.received_at, is_alone=is_alone)

    def _note_quiet_day(self, arrival: Arrival, reading: Reading) -> None:
        self.run.ledger.edit([reading.file_id], status="unchanged", in_force=False)
        arrival.reports[-1].status = "unchanged"
        arrival.reports[-1].notes = ["it has the usual header, and no orders"]
        self.is_quiet = True

    def _account(self, arrival: Arrival, inference: Inference, relation: Relation) -> None:
        """Hold the sheet against the stored files and the gate, and report on it."""
        remembered = json.dumps(relation.resolved.to_remember(inference))
        self.run.ledger.edit([relation.reading.file_id], remembered=remembered)
        doubt = self._doubt(arrival, relation)
        try:
            relation.require_acceptable()
        except RefusedError:
            self.cause = doubt if doubt and doubt.rows else None
            raise
        else:
            self.doubts += [doubt] if doubt else []
            relation.tally.remarks["disputes"] = self.run.update_dimensions()[
                relation.reading.file_id
            ]
        finally:
            self._report(arrival, inference, relation)

    def _account_for_pool(self, pool: Pool) -> None:
        disputes = self.run.update_dimensions()
        for arrival, relation in pool.members:
            self.arrivals.append(arrival)
            self.doubts += filter(None, [self._doubt(arrival, relation)])
            relation.tally.remarks["disputes"] = disputes[relation.reading.file_id]
            self._report(arrival, pool.inference, relation)
            self._note_drift(arrival.reports[-1])

    def _doubt(self, arrival: Arrival, relation: Relation) -> OpenQuestion | None:
        if not (question := row_questions.left_open(relation)):
            return None
        reading, rows = relation.reading, relation.in_doubt.get(question.setting)
        return OpenQuestion(question, arrival.file, arrival.taken[reading.file_id], reading, rows)

    def _report(self, arrival: Arrival, inference: Inference, relation: Relation) -> None:
        report = arrival.reports[-1]
        arrival.plans[relation.reading.sheet] = inference.plan
        self.tallies.append((report, relation.tally))
        describe.fill_report(report, inference, relation.tally, relation.resolved.inherited)

    def _note_drift(self, report: FileReport) -> None:
        if not self.run.job.is_trial and self.run.baseline.files(FILES):
            is_of_another_run = c("run_id") != self.run.job.run_id
            others = self.run.ledger.files.filter(is_of_another_run, c("role").is_null())
            self.warnings += drift.compare(report, others)

    def _require_numbers_in_all_or_none(self) -> None:
        """Beside exports with order numbers, a file without may be a price list or a summary."""
        loaded = [
            reading
            for reading in self.run.ledger.added
            if reading.status == "loaded" and not reading.role
        ]
        without = [reading.label for reading in loaded if reading.numbering == Numbering.NONE]
        if 0 < len(without) < len(loaded) and len(self.arrivals) > 1:
            raise RefusedError(
                f"{without[0]} has no order numbers, unlike other files of this load. "
                "If it holds sales, load it by itself."
            )

    def _require_control_totals(self) -> None:
        whole = Tally()
        for report in (report for arrival in self.arrivals for report in arrival.reports):
            whole.rows["read"] += report.rows.read
            for balance in report.money:
                whole.money[balance.currency, "read"] += balance.read
        gate.require_control_totals(whole.counts(), whole.balances(), layer(self.request.given))

    def _accept(self, result: RunResult) -> None:
        result.warnings = self.warnings
        listed = [one for arrival in self.arrivals for one in arrival.reports if one.role]
        if listed and not self.tallies:
            verb = "Would load" if self.run.job.dry_run else "Loaded"
            result.message = f"{verb} {' and '.join(report.notes[0] for report in listed)}."
            return
        if not self.tallies:
            result.status = "unchanged"
            is_quiet = self.is_quiet or not self.arrivals
            cause = "there are no new orders" if is_quiet else "the same bytes are loaded already"
            result.message = f"Nothing changed: {cause}."
            return
        rows, is_dry = result.rows, self.run.job.dry_run
        dismissed = sum(tally.dismissed for _, tally in self.tallies)
        waiting = rows.rejected - dismissed
        aside = [
            f"{count:,} {where}"
            for count, where in ((waiting, "in quarantine"), (dismissed, "dismissed before"))
            if count
        ]
        verb, rest = "Would load" if is_dry else "Loaded", " and ".join(aside)
        result.message = f"{verb} {rows.accepted:,} of {plural(rows.read, 'row')}"
        result.message += f", with {rest}." if rest else "."
        moves = self.run.impact.revenue
        if rows.accepted and not (moves or waiting):
            result.message += " It adds nothing: all of its orders are stored already."
        if waiting and not is_dry and self.request.given.get("keep_raw", True):
            result.next_steps.append(
                "To fix rows by hand: retail-etl rejects --export fixes.xlsx, edit it, "
                "retail-etl replay fixes.xlsx"
            )

    def _refuse(self, result: RunResult, refused: RefusedError) -> None:
        if not self.arrivals:
            raise refused
        arrival = self.arrivals[-1]
        if not arrival.reports:
            given = self.given_to(arrival.file)
            source, position = given.get("source", "default"), self._position(arrival)
            arrival.enter(None, source, position, settings=json.dumps(given))
        result.not_reached = [file.name for file in self.request.inputs[len(self.arrivals) :]]
        refusal.keep_only_the_rejects(self.run)
        for report in (report for each in self.arrivals for report in each.reports):
            report.status = "refused"
        refusal.describe(result, arrival.reports[-1].label, refused, "Nothing was loaded.")
