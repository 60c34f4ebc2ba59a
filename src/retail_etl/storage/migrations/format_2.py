"""From format 1, whose replays and dismissals were marks on one file's rejects, to `decisions`.

A reject of format 1 has no `row_key`, so the first run that
touches its order checks it again from the archive, which is also how an old conflict gets its line.
"""

import json
from collections.abc import Iterator

import polars as pl

from retail_etl.checks.row_keys import key_columns, keys_of_text
from retail_etl.infer.retry import Remapping, Retry
from retail_etl.model.columns import LINE, WIDTH
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.tables import (
    ACCEPTED_TABLES,
    DECISIONS,
    FILES,
    FORGOTTEN,
    REJECTS,
    RUNS,
    Table,
)
from retail_etl.readers.sheet import from_json
from retail_etl.star.dimensions import DIMENSIONS
from retail_etl.storage.ledger import Reading
from retail_etl.storage.migrations import money_columns
from retail_etl.storage.migrations.typed_cells import cells_that_were_fixed
from retail_etl.storage.snapshot import Stage
from retail_etl.storage.transaction import Transaction

# With an edited file, these described that file and not the rows' own.
_OF_THE_EDITED_FILE = ("date_order", "decimal", "encoding", "sheet")
_NOT_OF_ROWS = ("source", "corrections", "strict", "expect_rows", "expect_amount")

c = pl.col


def upgrade(transaction: Transaction) -> None:
    stage = transaction.stage
    runs = stage.read(RUNS)
    files = _with_new_columns(stage.read(FILES), runs)
    # Written again, these get their spare copies.
    for table, rows in ((FILES, files), (RUNS, runs), (FORGOTTEN, stage.read(FORGOTTEN))):
        transaction.swap(table, stage.files(table), stage.write(table, rows))

    readings = {row["file_id"]: Reading.from_row(row) for row in files.iter_rows(named=True)}
    is_decided = c("dismissed_by").is_not_null() | c("resolved_by").is_not_null()
    rejects = _readable(stage, REJECTS, is_decided)
    found = [*_dismissals(rejects, readings), *_replays(stage, rejects, readings)]
    if found:
        decisions = pl.concat([stage.read(DECISIONS), *found], how="diagonal_relaxed")
        decisions = decisions.join(runs.select("run_id", "version"), on="run_id")
        numbered = decisions.sort("version", "file_id", LINE, "kind").with_columns(
            decision_id=pl.int_range(1, pl.len() + 1), last_file_id=files.height
        )
        transaction.append(DECISIONS, numbered)
    money_columns.upgrade(transaction)


def _with_new_columns(files: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    def planned(path: str) -> pl.Expr:
        return c("plan").str.json_path_match(path)

    has_plan = pl.when(c("plan").is_not_null())
    is_worksheet = (planned("$.numbers") == "binary") & c("replay_of").is_null()
    zip_member = c("sheet").str.extract(r"^(.*)/")
    started = runs.select("run_id", "started_at")
    return files.join(started, on="run_id", maintain_order="left").with_columns(
        read_at="started_at",
        reader=has_plan.then(1),
        corrections=has_plan.then(planned("$.contract.corrections").fill_null("auto")),
        repeats=has_plan.then(planned("$.contract.repeats").fill_null("auto")),
        workbook=pl.when(is_worksheet).then(c("position").min().over("sha256", zip_member)),
    )


def _readable(
    stage: Stage, table: Table, chosen: pl.Expr, file_id: int | None = None
) -> pl.DataFrame:
    """A damaged file must not stop the migration, or `rebuild` could never repair it."""
    files = (file for file in stage.files(table) if file_id is None or file.may_hold([file_id]))
    intact = [file for file in files if stage.is_intact(file.key, file)]
    return stage.scan(table, intact).filter(chosen).collect()


def _text(rejects: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    text = from_json(reading.frozen_plan().header, rejects["raw"])
    return text.with_columns(rejects[LINE], pl.lit(None, pl.Int32).alias(WIDTH))


def _about(rejects: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The columns of `decisions` that say which row it is, for rejects in the order of their lines."""
    plan = reading.frozen_plan()
    columns = key_columns(plan)
    keys = keys_of_text(_text(rejects, reading), plan, columns)["row_key"]
    # A copy comes after the accepted row that it repeats, which is not among the rejects.
    parts = keys.str.split_exact("-", 1).struct.unnest()
    later = pl.format("{}-{}", parts[:, 0], parts[:, 1].cast(pl.Int64) + 1)
    key = pl.when(c("reasons") == "duplicate_row").then(later).otherwise(keys)
    return rejects.select(
        "order_id",
        LINE,
        source=pl.lit(reading.source),
        file_id=reading.file_id,
        faults=c("reasons").str.replace_all(SEPARATOR, f":{SEPARATOR}") + ":",
        row_key=pl.when(c("raw").is_not_null()).then(key),
        key_columns=pl.lit(json.dumps(columns)),
    )


def _dismissals(rejects: pl.DataFrame, readings: dict[int, Reading]) -> Iterator[pl.DataFrame]:
    for own in rejects.drop_nulls("dismissed_by").sort(LINE).partition_by("file_id"):
        about = _about(own, readings[own["file_id"][0]])
        yield about.with_columns(run_id=own["dismissed_by"], kind=pl.lit("dismissal"))


def _replays(
    stage: Stage, rejects: pl.DataFrame, readings: dict[int, Reading]
) -> Iterator[pl.DataFrame]:
    """A fix for each line that a replay took in, and a settlement if it was told what to do."""
    for replay in readings.values():
        parent = readings.get(replay.replay_of or 0)
        # Without an archive the file is never read again, so its replays' lines simply stay.
        if not (parent and parent.archive and replay.status == "loaded" and not replay.undone_by):
            continue
        is_own = c("file_id") == replay.file_id
        tables = (_readable(stage, table, is_own, replay.file_id) for table in ACCEPTED_TABLES)
        lines = pl.concat(tables, how="diagonal").sort(LINE)
        if lines.is_empty():
            continue
        resolved = lines.select(LINE, _now="order_id").join(
            rejects.filter(file_id=parent.file_id), on=LINE, how="left", maintain_order="left"
        )
        # If the reject itself is lost, its line is all there is to go by.
        resolved = resolved.with_columns(
            order_id=pl.when(c("reasons").is_null()).then("_now").otherwise("order_id"),
            reasons=c("reasons").fill_null("malformed_row"),
        )
        is_moved = lines["order_id"].ne_missing(resolved["order_id"])
        about = _about(resolved, parent).with_columns(
            run_id=pl.lit(replay.run_id), moved_to=pl.when(is_moved).then(lines["order_id"])
        )
        cells = cells_that_were_fixed(
            _text(resolved, parent),
            _described(stage, lines, replay.file_id),
            replay.frozen_plan(),
            has_slipped=resolved["reasons"] == "malformed_row",
        )
        fixes = about.with_columns(
            kind=pl.lit("fix"), cells=cells, settings=pl.lit(_retry(replay, parent), pl.String)
        )
        yield fixes.filter(c("cells").is_not_null() | c("settings").is_not_null())
        if chosen := {k: v for k, v in replay.given.items() if k in ("corrections", "repeats")}:
            yield about.with_columns(kind=pl.lit("settlement"), settings=pl.lit(json.dumps(chosen)))


def _described(stage: Stage, lines: pl.DataFrame, file_id: int) -> pl.DataFrame:
    """The lines, with what their replay said of their customers, products and places."""
    for dimension in DIMENSIONS:
        seen = _readable(stage, dimension.sightings, c("file_id") == file_id, file_id)
        said = seen.select(dimension.table.names).drop("unit_price", strict=False)
        one_each = said.unique(dimension.key, keep="first")
        lines = lines.join(one_each, on=dimension.key, how="left", maintain_order="left")
    return lines


def _retry(replay: Reading, parent: Reading) -> str | None:
    had_a_file = replay.sha256 != parent.sha256
    left_out = (*_NOT_OF_ROWS, *(_OF_THE_EDITED_FILE if had_a_file else ()))
    given = {name: value for name, value in replay.given.items() if name not in left_out}
    if not given:
        return None
    plan, remapping = replay.frozen_plan(), None
    if given.keys() & {"columns", "discount"}:
        remapping = Remapping(**{name: getattr(plan, name) for name in Remapping.model_fields})
    return Retry(given=given, remapping=remapping).model_dump_json(exclude_none=True)
