"""Replay: turn an edited export of rejects, or other settings for them, into decisions.

The decisions are then carried out like any others: each file that has the row is checked again,
and the row's order is folded again. So a row cannot be counted twice, whatever was loaded since.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from retail_etl.checks import gate, tally
from retail_etl.checks.tally import Tally
from retail_etl.commands import (
    deciding,
    describe,
    fixed_rows,
    keeping,
    proposals,
    questions,
    refusal,
    settings,
)
from retail_etl.commands.arrival import report_on
from retail_etl.commands.edited_rejects import EditedRejects, read_edited
from retail_etl.commands.questions import Trial
from retail_etl.contract.given import layer
from retail_etl.contract.questions import answer
from retail_etl.execution import intake, stored
from retail_etl.execution.commit import dry_run_beside, run_with_retry
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.infer.decide import Inference
from retail_etl.model.columns import ROW
from retail_etl.model.errors import AmbiguousError, RefusedError, UsageError
from retail_etl.model.results import FileReport, FixedRow, Question, RunResult
from retail_etl.model.tables import REJECTS
from retail_etl.model.wording import plural
from retail_etl.sources.inputs import Input
from retail_etl.storage.ledger import Reading

_TAKES_SETTINGS = "_takes_settings"

c = pl.col


@dataclass(frozen=True)
class Request:
    """What a replay is asked to do.

    Attributes:
        chosen: Which rows of `rejects`.
        file: An edited export of them.
        literal: No spreadsheet has touched that file's cells.
        is_beside: The chosen rejects come beside the file's, and the settings are for them alone.
            Otherwise they narrow the file's down.
    """

    chosen: pl.Expr
    given: dict[str, Any]
    file: Input | None = None
    literal: bool = False
    is_beside: bool = False


class _UncommittedError(RefusedError):
    """Carries a finished result out of a run that is not to be committed."""

    def __init__(self, result: RunResult) -> None:
        self.result = result


def replay(job: Job, request: Request) -> RunResult:
    given = {name: value for name, value in request.given.items() if name != "publish"}
    request = replace(request, given=layer(given).given())
    if "order_id" in given.get("columns", {}) or given.keys() & {"key", "restarts"}:
        raise UsageError("Another order id regroups the whole file. Load it again with that flag.")
    if given.get("corrections") in ("lines", "period", "partial"):
        raise UsageError(
            "That --corrections is about the whole file. Load it again with that flag."
        )

    def work(run: Run) -> RunResult:
        def attempt(answered: dict[str, Any]) -> Trial:
            other = replace(request, given=layer(request.given, answered).given())
            trial = dry_run_beside(run)
            return Trial.of(_Replay(trial, other).result(), trial)

        result = _Replay(run, request).result()
        if result.status != "refused":
            return result
        if result.question:
            result.question = questions.tried(result.question, attempt)
        raise _UncommittedError(result)

    try:
        return run_with_retry(job, work)
    except _UncommittedError as refused:
        return refused.result


def _with_their_orders(chosen: pl.Expr) -> pl.Expr:
    return (chosen.any().over("file_id", "order_id") & c("order_id").is_not_null()) | chosen


@dataclass
class _Replay:
    run: Run
    request: Request
    edited: EditedRejects | None = None
    not_read: list[str] = field(default_factory=list)
    fixed: list[FixedRow] = field(default_factory=list)

    def result(self) -> RunResult:
        result = RunResult(
            run_id=self.run.job.run_id, command="replay", status="loaded", message=""
        )
        try:
            self._replay(result)
        except RefusedError as refused:
            result = RunResult(run_id=result.run_id, command="replay", status="refused", message="")
            name = self.request.file.name if self.request.file else "the replay"
            refusal.describe(result, name, refused, "Nothing was changed.")
            result.question = refused.question if isinstance(refused, AmbiguousError) else None
        return result

    def _replay(self, result: RunResult) -> None:
        run, request, contract = self.run, self.request, layer(self.request.given)
        if request.file:
            path, workdir = request.file.path, run.job.workdir
            self.edited = read_edited(path, contract, workdir, literal=request.literal)
        waiting = self._waiting()
        proposed = pl.concat(
            proposals.propose(run, waiting.filter(c(_TAKES_SETTINGS) == takes), self.edited, given)
            for takes, given in ((True, request.given), (False, {}))
        )
        self._require_one_source(proposed)
        decided = self._decide(waiting, proposed)

        tallies = [self._account(rejects, decided) for rejects in waiting.partition_by("file_id")]
        describe.summarise(result, tallies)
        result.fixed = self.fixed
        result.files, result.not_read = [report for report, _ in tallies], self.not_read
        rows = result.rows
        gate.require_strictly_good(rows, contract)
        gate.require_control_totals(rows, result.money, contract)
        result.message = f"Resolved {rows.accepted:,} of {plural(rows.read, 'reject')}."
        if rows.rejected:
            kept = ", with what was changed in them" if decided.height > rows.accepted else ""
            result.message += f" {rows.rejected:,} still in quarantine{kept}."
        if not rows.read:
            result.message = "Nothing changed: there is no open reject to replay."
        if not (rows.accepted or decided.height):
            result.status = "unchanged"
        self._archive()

    def _waiting(self) -> pl.DataFrame:
        """The open rejects to replay. An order's go together, since some wait for others."""
        chosen = self.request.chosen
        if source := self.request.given.get("source"):
            chosen &= c("source") == self.run.ledger.source_named(source)
        wanted = chosen
        if self.edited:
            self.edited = self._redirected(self.edited)
            is_edited = c("reject_id").is_in(self.edited.rows["reject_id"].implode())
            wanted = chosen | is_edited if self.request.is_beside else chosen & is_edited
        waiting = deciding.open_rejects(self.run, _with_their_orders(wanted))
        takes_settings = _with_their_orders(chosen) if self.request.is_beside else pl.lit(True)
        waiting = waiting.with_columns(takes_settings.alias(_TAKES_SETTINGS))

        # A conflict is settled without its cells.
        needs_cells = ~(
            c(deciding.IS_HELD) & bool(self.request.given.keys() & {"corrections", "conflicts"})
        )
        lacking = waiting.filter(c("raw").is_null(), needs_cells)
        advice = "Load the original file again, fixed or with other settings"
        if lacking.height and lacking.height == waiting.height:
            raise UsageError(
                f"The cells of these rejects were not kept, so they cannot be replayed. {advice}."
            )
        if lacking.height:
            self.not_read.append(
                f"{plural(lacking.height, 'reject')} whose cells were not kept. {advice}"
            )
        return waiting.join(lacking, on=ROW, how="anti", maintain_order="left")

    def _redirected(self, edited: EditedRejects) -> EditedRejects:
        """Where an overlapping export has brought a listed row again, the edit goes to that one."""
        rejects = self.run.transaction.stage.scan(REJECTS)
        listed = rejects.filter(c("reject_id").is_in(edited.rows["reject_id"].implode())).collect()
        if listed.height < edited.rows.height and not self._may_have_lost_rejects(edited):
            raise RefusedError(
                "it names rejects that this warehouse does not have. Check --warehouse."
            )
        edited = edited.checked_against(listed)
        same_rows = (
            rejects.filter(state="open")
            .select("source", "row_key", open_id="reject_id")
            .join(listed.lazy().filter(state="superseded"), on=["source", "row_key"])
            .collect()
        )
        successors = dict(same_rows.select("reject_id", "open_id").rows())
        closed = listed.filter(c("state") != "open", ~c("reject_id").is_in(list(successors)))
        for state, count in closed.group_by("state").len().sort("state").iter_rows():
            way_back = ". `decisions` lists what can be undone" * (state != "superseded")
            self.not_read.append(f"{plural(count, 'row')} already {state}{way_back}")
        if gone := edited.rows.height - listed.height:
            self.not_read.append(f"{plural(gone, 'row')} no longer in quarantine")
        return edited.redirected(successors)

    def _may_have_lost_rejects(self, edited: EditedRejects) -> bool:
        """A row leaves `rejects` when `compact` removes it, or when nothing holds it any more."""
        file_ids = edited.rows["reject_id"].str.extract(r"^R(\d{1,15})-").cast(pl.Int64)
        return bool(file_ids.is_in(self.run.ledger.files["file_id"].implode()).all())

    def _require_one_source(self, proposed: pl.DataFrame) -> None:
        """What is true of one shop's rows need not be of another's."""
        sources = proposed.filter(c("cells").is_null())["source"].value_counts(sort=True)
        if sources.height < 2 or (self.request.file and not self.request.is_beside):
            return
        names = sources["source"].to_list()
        question = Question(
            setting="source",
            choices=names,
            text="Several shops have such rejects. Whose are meant?",
            answers=[answer(name, source=name) for name in names],
        )
        raise AmbiguousError(
            f"the sources {', '.join(names)} all have such rejects. Name one with --source.",
            question,
        )

    def _decide(self, waiting: pl.DataFrame, proposed: pl.DataFrame) -> pl.DataFrame:
        """Make the decisions, and return them. Settings that change nothing of a row are dropped."""
        run = self.run
        decided = run.decisions.add(proposed)
        deciding.carry_out(run, decided)
        intake.catch_up(run)
        as_before = self._still_out(waiting).join(waiting, on=[*ROW, "faults"], how="semi")
        idle = proposed.filter(c("cells").is_null()).join(as_before, on=ROW, how="semi")
        if idle.is_empty():
            return decided
        run.start_over()
        useful = proposed.join(idle, on=[*ROW, "kind"], how="anti", maintain_order="left")
        decided = run.decisions.add(useful)
        deciding.carry_out(run, decided)
        intake.catch_up(run)
        return decided

    def _still_out(self, waiting: pl.DataFrame) -> pl.DataFrame:
        """Those of the rejects that are not resolved, as they are now."""
        stage, file_ids = self.run.transaction.stage, waiting["file_id"].unique().to_list()
        files = [file for file in stage.files(REJECTS) if file.may_hold(file_ids)]
        now = stage.scan(REJECTS, files).join(waiting.lazy().select(ROW), on=ROW, how="semi")
        return deciding.with_all_faults(self.run, now.filter(c("state") != "resolved").collect())

    def _account(self, waiting: pl.DataFrame, decided: pl.DataFrame) -> tuple[FileReport, Tally]:
        """Enter the replay of one reading's rejects in the ledger, and report on it."""
        run, parent = self.run, self.run.ledger.get(waiting["file_id"][0])
        own, rejected = decided.filter(file_id=parent.file_id), self._still_out(waiting)
        order_ids = pl.concat([waiting["order_id"], own["moved_to"]]).drop_nulls()
        lines = stored.everything(run.transaction.stage, order_ids).lines
        accepted = lines.join(waiting, on=ROW, how="semi").join(rejected, on=ROW, how="anti")
        read = pl.concat(
            [rows.select("file_id", "currency", "amount") for rows in (accepted, rejected)]
        )
        plan = parent.frozen_plan()
        counted = tally.count(read, accepted, rejected, plan)[parent.file_id]

        if run.job.dry_run and self.edited:
            typed = waiting.join(self.edited.rows.select("reject_id"), on="reject_id", how="semi")
            self.fixed += fixed_rows.as_read(typed, accepted, rejected, plan)

        given = self.request.given if waiting[_TAKES_SETTINGS].any() else {}
        reading = self._enter(parent, given, is_idle=own.is_empty() and accepted.is_empty())
        report = report_on(reading).model_copy(update={"format": f"rejects of {parent.name}"})
        describe.fill_report(report, Inference(plan), counted, {})
        return report, counted

    def _enter(self, parent: Reading, given: dict[str, Any], *, is_idle: bool) -> Reading:
        """It has no rows of its own. It keeps the edited file, and what is to be remembered."""
        ledger, job, file = self.run.ledger, self.run.job, self.request.file
        remembered = settings.memorable(proposals.for_the_rows(given, self.edited))
        reading = Reading(
            ledger.next_id(),
            job.run_id,
            parent.source,
            file.name if file else parent.name,
            file.size if file else parent.bytes,
            parent.position,
            sheet=None if file else parent.sheet,
            sha256=file.sha256 if file else parent.sha256,
            status="unchanged" if is_idle else "loaded",
            in_force=not is_idle,
            replay_of=parent.file_id,
            layout=parent.layout,
            settings=json.dumps(given),
            remembered=json.dumps(remembered),
            read_at=job.started_at,
        )
        return ledger.put(reading)

    def _archive(self) -> None:
        run, file, added = self.run, self.request.file, self.run.ledger.added
        if file and added and not run.job.dry_run:
            key, checksum = keeping.keep(run, file, keeping.opened(run, file, {}, added[0].source))
            run.transaction.attachments.add(key)
            run.ledger.edit([one.file_id for one in added], archive=key, archive_sha256=checksum)
