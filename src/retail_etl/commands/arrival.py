"""One input on its way into a run: its readings in the ledger, and its archive."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from typing import Any

from retail_etl.assemble.extract import Extract
from retail_etl.commands import keeping
from retail_etl.commands.settings import Resolved
from retail_etl.execution.run import Run
from retail_etl.infer.plan import Plan
from retail_etl.model.results import FileReport
from retail_etl.model.wording import label_of
from retail_etl.readers.sheet import Sheet, name_columns
from retail_etl.sources.inputs import Input
from retail_etl.storage.ledger import Reading
from retail_etl.storage.redacted import Original


@dataclass
class Arrival:
    """What is known of the input so far.

    Attributes:
        is_kept: False in a dry run, and under `keep_raw = false`.
        extract: What its sheets have turned out to be.
        resolved: The settings of each sheet that was tried, by its name.
        plans: Likewise, as far as they have got.
        standing: Likewise, the earlier readings that it leaves as they are.
        taken: The sheets whose rows were read, by their reading's id.
        reports: One for each of its readings.
    """

    run: Run
    file: Input
    is_kept: bool
    sheets: list[Sheet] = field(default_factory=list)
    extract: Extract = field(default_factory=Extract)
    resolved: dict[str | None, Resolved] = field(default_factory=dict)
    plans: dict[str | None, Plan] = field(default_factory=dict)
    standing: dict[str | None, Reading] = field(default_factory=dict)
    taken: dict[int, Sheet] = field(default_factory=dict)
    reports: list[FileReport] = field(default_factory=list)
    _has_forgotten_names: bool = False
    _copy: Future[str] | None = None

    def enter(self, sheet: str | None, source: str, position: int, **more: Any) -> Reading:
        """Add a reading of this input to the ledger, and start its report."""
        ledger, job, file = self.run.ledger, self.run.job, self.file
        reading = Reading(
            ledger.next_id(),
            job.run_id,
            source,
            file.name,
            file.size,
            position,
            sheet,
            sha256=file.sha256 if file.is_hashed else "",
            read_at=job.started_at,
            **more,
        )
        self.reports.append(report_on(reading))
        return ledger.put(reading)

    @property
    def file_ids(self) -> list[int]:
        return [report.file_id for report in self.reports if report.file_id]

    def scope_of(self, sheet: Sheet | None) -> str:
        """Whom to give a sheet's settings to: the whole file, unless its sheets have other headers."""
        headers = {tuple(one.header) for one in self.extract.sheets if one.header}
        return label_of(self.file.name, sheet.name if sheet and len(headers) > 1 else None)

    def drop_forgotten_names(self) -> None:
        """From the names of its sheets and columns."""
        forgotten = self.run.forgotten
        for sheet in self.sheets if forgotten else ():
            name, *header = forgotten.without_mentions([sheet.name or "", *sheet.header])
            if [name, *header] != [sheet.name or "", *sheet.header]:
                sheet.name, sheet.header = name or None, name_columns(header)
                self._has_forgotten_names = True

    def start_archiving(self, background: Executor) -> None:
        """The checksum and the copy run beside the parsing, unless it must first be searched."""
        if self._copy or self.run.forgotten:
            return
        if not self.run.job.is_trial:
            background.submit(lambda: self.file.sha256)
        if self.is_kept:
            self._copy = background.submit(keeping.keep_whole, self.run, self.file)

    def start_over(self) -> None:
        """Its readings were taken back."""
        self.reports, self.taken, self.resolved, self.plans = [], {}, {}, {}

    def note_checksum(self) -> None:
        if all(report.sha256 for report in self.reports):
            return
        self.run.ledger.edit(self.file_ids, sha256=self.file.sha256)
        for report in self.reports:
            report.sha256 = self.file.sha256

    def close(self, *, refused: bool) -> None:
        """Finish the archive, and enter it and the checksum in the ledger."""
        transaction, ledger = self.run.transaction, self.run.ledger
        key, checksum = self._archive() or (None, None)
        if key and not self.reports:
            transaction.store.delete([key])
            return
        if key and refused:
            transaction.store.move(key, key := key.replace("raw/", "quarantine/", 1))
        transaction.attachments.update([key] if key else [])
        self.note_checksum()
        read = [one.file_id for one in ledger.get_all(self.file_ids) if one.status != "unchanged"]
        ledger.edit(read, archive=key, archive_sha256=checksum)

    def _archive(self) -> tuple[str, str] | None:
        if self._copy:
            return self._copy.result(), self.file.sha256
        readings = self.run.ledger.get_all(self.file_ids)
        if not self.is_kept or all(reading.status == "unchanged" for reading in readings):
            return None
        taken = {sheet.name: sheet for sheet in self.taken.values()}
        sheets = [taken.get(sheet.name, sheet) for sheet in self.sheets]
        plans = {
            one.sheet: one.frozen_plan() for one in (*self.standing.values(), *readings) if one.plan
        }
        original = Original(self.file.path, sheets, plans, readings[0].source)
        return keeping.keep(self.run, self.file, original, is_theirs=self._has_forgotten_names)


def report_on(reading: Reading) -> FileReport:
    shown = ("name", "sheet", "file_id", "sha256", "bytes", "status", "source")
    return FileReport(**{name: getattr(reading, name) for name in shown})
