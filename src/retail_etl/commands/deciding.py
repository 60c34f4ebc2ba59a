"""Making a decision about a reject, and carrying out decisions that come into or go out of force."""

import json

import polars as pl

from retail_etl.checks.row_keys import key_columns
from retail_etl.execution import intake, stored
from retail_etl.execution.run import Run
from retail_etl.model.columns import LINE, ROW, Decided, Folded, OfReading
from retail_etl.model.faults import SEPARATOR
from retail_etl.model.tables import HELD, REJECTS

IS_HELD = "_is_held"

c = pl.col


def open_rejects(run: Run, chosen: pl.Expr) -> pl.DataFrame:
    """The chosen ones, each with its `row_key` if its file's text can give one."""
    is_open = c("state") == "open"
    found = run.transaction.stage.scan(REJECTS).filter(is_open).filter(chosen).collect()
    if (keyless := found.filter(c("row_key").is_null(), c("raw").is_not_null())).height:
        intake.check_again(run, keyless.select("file_id", "order_id"))
        found = run.transaction.stage.scan(REJECTS).filter(is_open).filter(chosen).collect()
    return with_all_faults(run, found.sort(ROW))


def with_all_faults(run: Run, rejects: pl.DataFrame) -> pl.DataFrame:
    """Add `IS_HELD`. For a good row, put what holds it back into `faults`."""
    stage = run.transaction.stage
    held = stage.scan(HELD, stage.holding(HELD, rejects["order_id"])).select(*ROW, Folded.HOLD)
    rejects = rejects.join(held.collect(), on=ROW, how="left", maintain_order="left")
    # A reject of format 1 has only its codes.
    codes = c("reasons").str.replace_all(SEPARATOR, f":{SEPARATOR}") + ":"
    return rejects.with_columns(
        c(Folded.HOLD).is_not_null().alias(IS_HELD),
        faults=pl.coalesce(Folded.HOLD, "faults", codes),
    ).drop(Folded.HOLD)


def about(run: Run, rejects: pl.DataFrame) -> pl.DataFrame:
    """For each of these open rejects, the columns of `decisions` that say which row it is."""
    readings = run.ledger.get_all(rejects["file_id"].unique())
    columns = {one.file_id: json.dumps(key_columns(one.frozen_plan())) for one in readings}
    moves = run.decisions.all.drop_nulls("moved_to").unique("row_key", keep="first")
    rejects = rejects.join(
        moves.select("row_key", _first_id="order_id"),
        on="row_key",
        how="left",
        maintain_order="left",
    )
    is_moved = c(Decided.IS_MOVED).fill_null(False)
    return rejects.select(
        *ROW,
        "source",
        "faults",
        "row_key",
        order_id=pl.when(is_moved).then("_first_id").otherwise("order_id"),
        moved_to=pl.when(is_moved).then("order_id"),
        key_columns=c("file_id").replace_strict(columns).cast(pl.String),
    )


def carry_out(run: Run, decisions: pl.DataFrame) -> None:
    """Bring the tables in line with decisions that have just been made or undone."""
    order_ids = _order_ids(decisions)
    to_check = concerned_by_fixes(run, decisions.filter(kind="fix"))
    # A dismissal that kept a good row out did so in the checks.
    kept_out = stored.rejects(run.transaction.stage, order_ids).filter(reasons="dismissed")
    to_check = pl.concat([to_check, kept_out.select(to_check.columns)])
    intake.check_again(run, to_check)
    if (others := decisions.filter(c("kind") != "fix")).height:
        run.refold(_order_ids(others))


def concerned_by_fixes(run: Run, fixes: pl.DataFrame) -> pl.DataFrame:
    """The `file_id` and `order_id` of each stored order that may hold a row which they fix."""
    stage, order_ids = run.transaction.stage, _order_ids(fixes)
    readings = run.ledger.for_the_fold().join(
        run.ledger.files.select("file_id", "source"), on="file_id"
    )
    inputs = readings.filter(c("file_id").is_in(fixes["file_id"].implode()))[OfReading.INPUT]
    of_own_bytes = readings.filter(c(OfReading.INPUT).is_in(inputs.implode()))
    of_source = readings.filter(c("source").is_in(of_own_bytes["source"].implode()))["file_id"]

    places = stored.places(stage, order_ids).filter(c("file_id").is_in(of_source.implode()))
    # Many files have rows without an order id. Only those with one of these rows are concerned.
    same_rows = stored.rejects(stage, order_ids).filter(
        c("row_key").is_in(fixes["row_key"].implode())
    )
    having_them = pl.concat([same_rows["file_id"], of_own_bytes["file_id"]])
    is_concerned = c("order_id").is_not_null() | c("file_id").is_in(having_them.implode())
    return places.filter(is_concerned).drop(LINE).unique()


def _order_ids(decisions: pl.DataFrame) -> pl.Series:
    return pl.concat([decisions["order_id"], decisions["moved_to"].drop_nulls()]).unique()
