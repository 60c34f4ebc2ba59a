"""Taking a reading's rows into a run: all of them, or again those of some orders."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from retail_etl.contract.model import Contract
from retail_etl.execution import dimension_tables, pools, prices, stored
from retail_etl.execution.engine import Threads
from retail_etl.execution.merge import Intake, Merged
from retail_etl.execution.parts import SheetPass, Tasks, Work
from retail_etl.execution.run import Run
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import READER_VERSION, Plan
from retail_etl.model.columns import LINE, ROW
from retail_etl.model.errors import RefusedError, WarehouseError
from retail_etl.model.results import Rows
from retail_etl.model.tables import HELD
from retail_etl.readers.sheet import FramePart, Part, Sheet, rows_per_part
from retail_etl.star import keys
from retail_etl.star.findings import numbering
from retail_etl.storage import archive
from retail_etl.storage.ledger import Reading

c = pl.col


def take_sheet(
    run: Run, reading: Reading, sheet: Sheet, plan: Plan, hints: Contract | None, *, is_last: bool
) -> tuple[Inference, Merged]:
    """Check and merge a whole sheet as a reading that has no rows yet.

    Args:
        plan: A draft or, without `hints`, the final plan.
        is_last: No reading in force that has rows stored comes after this one.
    """
    reading = _begin(run, reading, plan.contract)
    if sheet.blob and len(sheet.parts) > 1 and not run.job.engine.shares_memory:
        sheet.blob.share(run.scratch, f"staging/{run.transaction.attempt}-input-{reading.file_id}")
    intake = Intake(reading.file_id, reading.run_id, run.decisions.for_checking(reading), is_last)
    work = partial(run.merger().merge, intake)
    inference, merged = _sheet_pass(run, reading, sheet.parts, work, plan, hints).run()
    _book(run, {reading.file_id: sheet}, inference.plan, merged)
    if plan.contract.corrections == "period":
        run.remove_what_is_lacking(run.ledger.get(reading.file_id))
    return inference, merged


def take_pool(
    run: Run,
    sheets: dict[int, Sheet],
    parts: Sequence[Part],
    plan: Plan,
    hints: Contract,
    usual: pl.DataFrame,
) -> tuple[Inference, Merged]:
    """Check and merge the last readings in one pass. Nothing is booked if any is `unpoolable`.

    Args:
        sheets: By `file_id`.
        parts: Their rows, pooled.
        usual: Some rows of a file that was kept as they are thought to be.
    """
    first, *_ = (_begin(run, reading, plan.contract) for reading in run.ledger.get_all(sheets))
    decisions = run.decisions.for_checking(first)
    intake = Intake(first.file_id, first.run_id, decisions, is_last=True, readings=len(sheets))
    single = _sheet_pass(run, first, parts, partial(run.merger().merge, intake), plan, hints)
    tasks = replace(single.tasks, unusual=partial(pools.with_other_habits, usual, plan))
    # The files are on this machine only.
    inference, merged = replace(single, tasks=tasks, engine=Threads()).run()
    if not merged.unpoolable:
        _book(run, sheets, inference.plan, merged)
    return inference, merged


def _begin(run: Run, reading: Reading, contract: Contract) -> Reading:
    for name, kind in contract.extra_kinds().items():
        if (stored_as := run.transaction.extras.setdefault(name, kind)) != kind:
            raise RefusedError(
                f"the warehouse has {name} as {stored_as}, and the contract as {kind}. "
                "Give it that type, or another name."
            )
    return run.ledger.put(
        replace(
            reading,
            rows=Rows(),
            money=[],
            source=contract.source,
            corrections=contract.corrections,
            conflicts=None if contract.conflicts == "ask" else contract.conflicts,
            repeats=contract.repeats,
            reader=READER_VERSION,
        )
    )


def _book(run: Run, sheets: dict[int, Sheet], plan: Plan, merged: Merged) -> None:
    """Stage what was merged, and hold what was read of each sheet against what is stored of it."""
    run.apply(merged.changes, readings=sheets)
    contract, frozen = plan.contract, plan.model_dump_json(exclude_unset=True)
    for file_id, sheet in sheets.items():
        tally, booked = merged.tallies[file_id], run.ledger.get(file_id)
        tally.rows["skipped"] += len(sheet.titles)
        rows = booked.rows.model_copy(update={"skipped": tally.rows["skipped"]})
        money = [one for one in tally.balances() if one.read or one.accepted or one.rejected]
        if (rows, booked.money) != (tally.counts(), money):
            raise WarehouseError(
                f"What was read from {booked.name} is not what was accepted plus what was rejected."
            )
        run.ledger.edit(
            [file_id],
            rows=rows,
            currency_sign=plan.currency_sign,
            first_day=min(tally.days, default=None),
            last_day=max(tally.days, default=None),
            plan=frozen,
            numbering=numbering(plan),
            order_key=", ".join(contract.key) or None,
            places=json.dumps(sorted(merged.places)) if contract.corrections == "period" else None,
        )


def _sheet_pass(
    run: Run,
    reading: Reading,
    parts: Sequence[Part],
    work: Work,
    plan: Plan,
    hints: Contract | None = None,
    *,
    has_clutter: bool = True,
) -> SheetPass:
    tasks = Tasks(
        work,
        plan,
        hints,
        entangled=run.decisions.entangled_orders(),
        forgotten=run.forgotten,
        scratch=run.scratch,
        spill_prefix=f"staging/{run.transaction.attempt}",
        parts=len(parts),
        file_id=reading.file_id,
        has_clutter=has_clutter,
    )
    progress = partial(run.job.progress, reading.name)
    return SheetPass(tasks, parts, run.job.engine, progress, run.transaction.note_strays)


def archived_sheet(run: Run, reading: Reading) -> Sheet:
    """The sheet that a reading read. An archive is fetched and opened once for the job."""
    job, key = run.job, str(reading.archive)
    if key not in job.archives:
        path = archive.fetch_intact(run.transaction.store, reading, job.workdir)
        job.archives.clear()  # a workbook's sheets are held in memory
        job.archives[key] = archive.sheets_at(path, reading, job.workdir)
    return archive.own_sheet(job.archives[key], reading, job.workdir)


def _with_archive(run: Run, file_ids: Sequence[int]) -> list[Reading]:
    """Those that are in force or may come into it again, and whose text is there to be read."""
    files = run.ledger.files
    parents = files.filter(c("file_id").is_in(file_ids)).select(pl.coalesce("replay_of", "file_id"))
    readable = files.filter(
        c("file_id").is_in(parents.to_series().implode()),
        c("status") == "loaded",
        c("undone_by").is_null(),
        c("archive").is_not_null(),
    )
    return run.ledger.get_all(readable["file_id"])


def check_again(run: Run, wanted: pl.DataFrame) -> None:
    """Check some orders again from their files' text, under the decisions that are in force now.

    Args:
        wanted: A `file_id` and an `order_id` in each row. A file without an archive is passed over.
    """
    entangled = run.decisions.entangled_orders()
    for reading in _with_archive(run, wanted["file_id"].unique().to_list()):
        is_own = c("file_id").is_in(run.ledger.with_replays(reading.file_id))
        order_ids = keys.numbers(wanted.filter(is_own)["order_id"]).unique()
        if order_ids.is_in(entangled.implode(), nulls_equal=True).any():
            order_ids = pl.concat([order_ids, entangled])
        rows = stored.places(run.transaction.stage, order_ids).filter(is_own)
        if rows.is_empty():
            continue
        parts = archived_sheet(run, reading).parts_with(rows[LINE].unique())
        plan = reading.frozen_plan()
        if rows.height <= rows_per_part(len(plan.header)):
            parts = [FramePart(pl.concat(run.job.engine.map(_read, parts)))]
        decisions = run.decisions.for_checking(reading)
        intake = Intake(reading.file_id, reading.run_id, decisions, replaces=rows)
        work = partial(run.merger().merge, intake)
        _, merged = _sheet_pass(run, reading, parts, work, plan, has_clutter=False).run()
        run.apply(merged.changes)


def _read(part: Part) -> pl.DataFrame:
    return part.read()


def catch_up(run: Run) -> None:
    """Work off the run's backlog: the cells of rejects that lack them, and the dimensions."""
    done = pl.DataFrame(schema={"file_id": pl.Int64, "order_id": pl.String})
    while run.backlog.to_check_again:
        wanted = pl.concat(run.backlog.to_check_again).unique()
        wanted = wanted.join(done, on=done.columns, how="anti", nulls_equal=True)
        run.backlog.to_check_again, done = [], pl.concat([done, wanted])
        if wanted.height:
            check_again(run, wanted)
    run.update_dimensions()
    if run.backlog.has_new_prices:
        prices.settle(run.transaction, run.ledger.files)
    outdated, run.backlog.outdated_sightings = run.backlog.outdated_sightings, set()
    if outdated and not run.job.is_trial:
        for reading in _with_archive(run, sorted(outdated)):
            _sight_again(run, reading)


def _sight_again(run: Run, reading: Reading) -> None:
    """A sighting does not say which lines it came from. So when one goes, all are made again."""
    stage, file_ids = run.transaction.stage, run.ledger.with_replays(reading.file_id)
    held = stage.scan(HELD).select(ROW).filter(c("file_id").is_in(file_ids)).collect()[LINE]
    intake = Intake(reading.file_id, reading.run_id, run.decisions.for_checking(reading))
    work = partial(run.merger().sight_again, intake, held)
    parts = archived_sheet(run, reading).parts
    _, merged = _sheet_pass(run, reading, parts, work, reading.frozen_plan()).run()
    run.adds_only = False
    dimension_tables.replace_sightings(
        run.transaction, file_ids, merged.changes.added, run.in_force()
    )
