"""The table `rejects`: which rows are in it, and the state that each one is in.

A row is there for one of three causes:

- it is bad, and so has no line;
- it is good, but the fold holds its line back;
- it would be one of those but for a decision, and is `resolved`.
"""

import zlib

import polars as pl

from retail_etl.checks import reasons
from retail_etl.checks.row_keys import row_keys
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import ROW, Checked, Decided, Folded, OfReading
from retail_etl.model.faults import DUPLICATES
from retail_etl.model.pooled_lines import own_line
from retail_etl.model.tables import HELD, REJECTS
from retail_etl.readers.sheet import as_json
from retail_etl.star.rulings import Rulings
from retail_etl.star.versions import Outcome, has_outcome

# The columns that an export of rejects adds.
ERROR_REASON, REJECT_ID = "Error_Reason", "Reject_ID"

_OF_LINE = [*ROW, "run_id", "source", "order_id", "is_return", "order_date", "amount", "currency"]
_OF_READING = [OfReading.POSITION, OfReading.IN_FORCE, OfReading.INPUT]

c = pl.col


def from_rows(rows: pl.DataFrame, wanted: pl.Series, plan: Plan) -> pl.DataFrame:
    """The wanted ones of some whole, checked orders, as open rows of `rejects`."""
    if not wanted.any():
        return pl.DataFrame(schema=REJECTS.polars_schema())
    # A row's key counts the equal rows before it, which all have its number.
    may_span_orders = not plan.has_numbers or "platform_id" in plan.columns
    order = rows["order_id" if may_span_orders else Checked.ORDER]
    in_orders = order.is_in(order.filter(wanted).implode(), nulls_equal=True)
    rows, wanted = rows.filter(in_orders), wanted.filter(in_orders)
    key = pl.coalesce(Decided.ROW_KEY, row_keys(rows, plan))
    rows = rows.with_columns(key).filter(wanted)
    rows = rows.with_columns(
        reject_id=_reject_id(),
        faults=pl.coalesce(reasons.as_list(rows), Decided.FIRST_FAULTS),
        raw=as_json(plan.header, rows) if plan.contract.keep_raw else pl.lit(None, pl.String),
        state=pl.lit("open"),
        resolved_by=pl.lit(None, pl.Int64),
        dismissed_by=pl.lit(None, pl.String),
        rejected_at=OfReading.READ_AT,
        store_name="store",
    )
    return rows.hstack(reasons.explain(rows["faults"])).select(REJECTS.names)


def _reject_id() -> pl.Expr:
    return pl.format("R{}-{}", "file_id", own_line())


def fingerprints(rejects: pl.DataFrame) -> pl.Series:
    """Reject ids repeat between warehouses, so an exported one also says which row it was."""
    sums = [f"{zlib.crc32(raw.encode()) % 2**24:06x}" for raw in rejects["raw"]]
    return pl.Series(sums, dtype=pl.String)


def counts_as_rejected() -> pl.Expr:
    """Whether a row of `rejects` is among its file's `rows_rejected`.

    A resolved row counts as its file's line. In format 1 that line was the replay's instead.
    """
    return (c("state") != "resolved") | c("resolved_by").is_not_null()


def is_replayed(readings: pl.DataFrame) -> pl.Expr:
    """Whether a replay of format 1, which is still in force, has the row's line."""
    in_force = readings.filter(OfReading.IN_FORCE)["file_id"]
    return c("resolved_by").is_in(in_force.implode()).fill_null(False)


def bad_rows(
    rejects: pl.DataFrame, lines: pl.DataFrame, readings: pl.DataFrame, rulings: Rulings
) -> pl.DataFrame:
    """Those that the fold must know of: what a version may be lacking. A copy is not."""
    is_copy = c("reasons").is_in(DUPLICATES)
    return (
        rejects.with_columns(rulings.dismissed_by(rejects))
        .join(lines, on=ROW, how="anti")
        .filter(OfReading.IN_FORCE, c("faults").is_not_null(), ~is_copy, ~is_replayed(readings))
    )


def settle(
    rejects: pl.DataFrame, folded: pl.DataFrame, readings: pl.DataFrame, rulings: Rulings
) -> pl.DataFrame:
    """The rejects of some orders, with their reasons and states, once their lines are folded.

    Adds `Folded.TABLE` and `Folded.HOLD` of each row's line, which are null for a bad row.
    """
    unlisted = folded.drop_nulls(Folded.HOLD).join(rejects, on=ROW, how="anti")
    listed = unlisted.select(
        *_OF_LINE, *_OF_READING, reject_id=_reject_id(), rejected_at=OfReading.READ_AT
    )
    rejects = pl.concat([rejects, listed], how="diagonal").join(
        folded.select(*ROW, Folded.TABLE, Folded.HOLD), on=ROW, how="left"
    )
    is_bad, is_held = c(Folded.TABLE).is_null(), c(Folded.TABLE) == HELD.name
    has_a_cause = is_bad | c(Folded.HOLD).is_not_null() | c("faults").is_not_null()
    rejects = rejects.filter(has_a_cause)

    shown = pl.when(is_held).then(Folded.HOLD).otherwise(pl.coalesce("faults", Folded.HOLD))
    explained = reasons.explain(rejects.select(shown).to_series())
    rejects = rejects.with_columns(
        *(column.fill_null(rejects[column.name]) for column in explained),
        rulings.dismissed_by(rejects),
    )
    # The same bad row in overlapping exports is one problem, and its money is in quarantine once.
    last_copy = pl.when(OfReading.IN_FORCE).then(OfReading.POSITION).max().over("source", "row_key")
    comes_again = c("row_key").is_not_null() & (c(OfReading.POSITION) < last_copy)
    state = (
        pl.when(~is_bad & ~is_held)
        .then(pl.lit("resolved"))
        .when(~c(OfReading.IN_FORCE))
        .then(pl.lit("superseded"))
        .when(is_replayed(readings))
        .then(pl.lit("resolved"))
        .when(c("dismissed_by").is_not_null())
        .then(pl.lit("dismissed"))
        .when(comes_again | c("reject_id").is_in(_answered(rejects, folded).implode()))
        .then(pl.lit("superseded"))
        .otherwise(pl.lit("open"))
    )
    return rejects.with_columns(state=state).with_columns(
        pl.when(c("state") == "dismissed").then("dismissed_by")
    )


def _answered(rejects: pl.DataFrame, folded: pl.DataFrame) -> pl.Series:
    """The ids of the rejects for which a later file has said what is right."""
    whole = folded.filter(has_outcome(Outcome.NEW, Outcome.CORRECTED, Outcome.IDENTICAL))
    compared = ["source", "order_id", "is_return", "order_date", "amount", OfReading.POSITION]
    pairs = rejects.select(*compared, "reject_id", "reasons").join(
        whole.select(*compared, Folded.OUTCOME), on=["source", "order_id"], suffix="_later"
    )

    def same(name: str) -> pl.Expr:
        return c(name) == c(f"{name}_later")

    is_own_line = same("order_date") & same("amount")
    answers = (
        # It may be another shop's order, so only its own line settles it.
        pl.when(c("reasons") == "order_conflict")
        .then(is_own_line)
        # It may be a return, of which the same sale again says nothing.
        .when(c("reasons").str.contains("negative_"))
        .then(is_own_line | (same("is_return") & ~has_outcome(Outcome.IDENTICAL)))
        .otherwise(same("is_return") & (~c("is_return") | same("order_date").fill_null(True)))
    )
    is_later = c(f"{OfReading.POSITION}_later") > c(OfReading.POSITION)
    return pairs.filter(is_later, answers)["reject_id"]
