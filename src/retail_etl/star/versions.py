"""The fold: given every version of some orders, which lines are facts, and what the others are.

A version is what one file says of an order's sale, or of its returns of one day. An order's
versions are taken in the order of their files, and each is held against the one that stands:

    file  order 7     outcome     its lines are
    1     mug         new         history, replaced by file 3
    2     mug         identical   dormant
    3     2 mugs      corrected   facts
    4     lamp        held        in `rejects`, as an `order_conflict`
    5     2 mugs      identical   dormant

Nothing here is remembered from one run to the next. Undo file 3, or settle file 4, and the order is
folded again from its versions. Load, replay, re-reading, undo and rebuild all end here.

Polars takes all orders at once, turn by turn: first each order's first version, then its second.
"""

from dataclasses import dataclass
from enum import StrEnum

import polars as pl

from retail_etl.model.columns import ROW, Checked, Decided, Folded, Keyed, OfReading, Version
from retail_etl.model.faults import HELD_BACK
from retail_etl.model.tables import DORMANT, FACT_HISTORY, FACTS, HELD
from retail_etl.star import conflicts
from retail_etl.star.findings import Doubt
from retail_etl.star.rulings import Rulings

KEY, VERSION, CONTENT = Keyed.KEY, Keyed.VERSION, Keyed.CONTENT
OUTCOME, HOLD = Folded.OUTCOME, Folded.HOLD

# What is needed of a line to judge its version.
_JUDGED_BY = [
    *(*ROW, KEY, VERSION, CONTENT, OfReading.WORKBOOK),
    *("line_id", "order_date", "customer_id", "product_id", "location_id", "store"),
    *(
        "kind",
        "is_voided",
        "refund_given",
        "quantity",
        "unit_price",
        "amount",
        "currency",
        "order_minute",
        "updated_at",
    ),
    *("till_id", "platform_order_id", OfReading.LAYOUT),
]
# Two versions that agree in these, one right after the other, need only one verdict.
_ALIKE = [
    *(KEY, CONTENT, "updated_at", OfReading.WORKBOOK, Version.POLICY, Version.KEEPS_REPEATS),
    *(Version.SETTLED_AS, Version.IS_SETTLED_HERE, Version.IS_STRAY),
    *(OfReading.DOUBT, "order_minute", "till_id"),
    *(Version.HAS_BAD_ROW, Version.MUST_WAIT, Version.HAS_DISMISSED_ROW),
]
_TURN, _IS_ECHO, _IS_SETTLED = "_turn", "_is_echo", "_is_settled"

c = pl.col


class Outcome(StrEnum):
    """What becomes of a version when its turn comes."""

    NEW = "new"  # the order had none
    CORRECTED = "corrected"  # it replaces the one that stood
    ADDED = "added"  # its lines join the one that stands
    IDENTICAL = "identical"  # it repeats the one that stands
    STALE = "stale"  # it is older than the one that stands, or the user has overruled it
    HELD = "held"  # it is in conflict, or waits for a bad row


def has_outcome(*outcomes: Outcome) -> pl.Expr:
    return c(OUTCOME).is_in([outcome.value for outcome in outcomes]).fill_null(False)


def fold(lines: pl.DataFrame, bad_rows: pl.DataFrame, rulings: Rulings) -> pl.DataFrame:
    """Add the columns of `Folded`, `replaced_by` and `is_addition` to every line of some orders.

    Args:
        lines: With the columns of `Keyed` and `OfReading`, and `store` and `is_moved`, which may
            be null. `Folded.HOLD` says what holds a line so far; only one out of force keeps it.
        bad_rows: The rejects of these orders that are in force and have a fault of their own.
    """
    left_out = rulings.left_out(lines)
    lines = lines.with_columns(_is_outdated(lines).alias(Folded.IS_OUTDATED))
    offered = lines.filter(OfReading.IN_FORCE, ~c(Folded.IS_OUTDATED)).join(
        left_out, on=ROW, how="anti"
    )
    versions = summarise(offered, bad_rows, left_out, rulings.settled(lines))
    judged = take_turns(versions, offered.select(_JUDGED_BY))

    single_holds = pl.concat([left_out.select(*ROW, HOLD), judged.repeated])
    lines = (
        lines.join(judged.verdicts, on=VERSION, how="left", suffix="_of_version")
        .join(single_holds, on=ROW, how="left", suffix="_of_line")
        .join(judged.replaced, on=ROW, how="left")
    )
    is_held = has_outcome(Outcome.HELD) | c(f"{HOLD}_of_line").is_not_null()
    is_piece = has_outcome(Outcome.ADDED) | (
        has_outcome(Outcome.CORRECTED) & c(OfReading.CORRECTIONS).eq_missing("lines")
    )
    table = (
        pl.when(~c(OfReading.IN_FORCE))
        .then(pl.when(c(HOLD).is_null()).then(pl.lit(DORMANT.name)).otherwise(pl.lit(HELD.name)))
        .when(is_held)
        .then(pl.lit(HELD.name))
        .when(has_outcome(Outcome.IDENTICAL, Outcome.STALE) | c(Folded.IS_OUTDATED))
        .then(pl.lit(DORMANT.name))
        .when(c("replaced_by").is_not_null())
        .then(pl.lit(FACT_HISTORY.name))
        .otherwise(pl.lit(FACTS.name))
    )
    hold = pl.coalesce(f"{HOLD}_of_line", f"{HOLD}_of_version")
    return lines.with_columns(
        table.alias(Folded.TABLE),
        pl.when(OfReading.IN_FORCE).then(hold).otherwise(HOLD).alias(HOLD),
        is_addition=is_piece & ~is_held,
    ).drop(f"{HOLD}_of_line", f"{HOLD}_of_version")


def _same_line() -> pl.Expr:
    return pl.coalesce("line_id", "product_id")


def _is_outdated(lines: pl.DataFrame) -> pl.Expr:
    """Within one file, a row yields to a newer row of the same line id, or else the same product."""
    if not lines["updated_at"].count():
        return pl.lit(False)
    return (c("updated_at") < c("updated_at").max().over(VERSION, _same_line())).fill_null(False)


def called_separate(folded: pl.DataFrame, rulings: Rulings) -> pl.Series:
    """The versions in conflict of which the user has said that they are other orders."""
    in_conflict = folded.filter(
        has_outcome(Outcome.HELD), c(HOLD).str.starts_with("order_conflict")
    )
    if in_conflict.is_empty():
        return in_conflict[VERSION]
    chosen = in_conflict.join(rulings.settled(folded), on=VERSION, how="left")
    is_separate = pl.coalesce(Version.SETTLED_AS, OfReading.CONFLICTS) == "separate"
    return chosen.filter(is_separate)[VERSION].unique()


def summarise(
    lines: pl.DataFrame, bad_rows: pl.DataFrame, left_out: pl.DataFrame, settled: pl.DataFrame
) -> pl.DataFrame:
    """One row for each version, with the columns of `Version`, in the order of their turns."""
    of_file = ["source", "order_id", "is_return", OfReading.POSITION]
    is_open = c("dismissed_by").is_null()
    troubles = bad_rows.group_by(of_file).agg(
        is_open.any().alias(Version.HAS_BAD_ROW),
        (is_open & c(Checked.HOLDS_ORDER)).any().alias(Version.MUST_WAIT),
        (~is_open).any().alias(Version.HAS_DISMISSED_ROW),
    )
    versions = lines.group_by(VERSION).agg(
        c(KEY, *of_file, OfReading.WORKBOOK, OfReading.DOUBT, OfReading.CONFLICTS).first(),
        c("order_minute", "till_id").min(),
        c(CONTENT).sum(),
        c("updated_at").max(),
        c("run_id").min_by("file_id"),
        c(OfReading.CORRECTIONS).max_by("file_id").replace("partial", "auto").alias(Version.POLICY),
        (c(OfReading.REPEATS) == "keep").any().alias("_file_keeps_repeats"),
        c(Decided.IS_MOVED).fill_null(False).all().alias(Version.IS_STRAY),
    )
    return (
        versions.join(troubles, on=of_file, how="left")
        .join(settled, on=VERSION, how="left")
        .with_columns(c(pl.Boolean).fill_null(False))
        .with_columns(
            c(Version.KEEPS_REPEATS) | c("_file_keeps_repeats"),
            c(Version.SETTLED_AS).fill_null(c(OfReading.CONFLICTS)),
            c(Version.IS_SETTLED_HERE) | c(OfReading.CONFLICTS).is_not_null(),
            c(Version.HAS_DISMISSED_ROW) | c(VERSION).is_in(left_out[VERSION].implode()),
        )
        .sort(KEY, Version.IS_STRAY, OfReading.POSITION)
    )


@dataclass(frozen=True)
class Judged:
    """What all the turns have given."""

    verdicts: pl.DataFrame  # each version's outcome and hold
    replaced: pl.DataFrame  # the lines that went to history, with `replaced_by`
    repeated: (
        pl.DataFrame
    )  # the lines that were not added, as their order had them, with their hold


@dataclass(frozen=True)
class Standing:
    """What the earlier turns have left of the orders."""

    lines: pl.DataFrame  # the facts so far
    versions: pl.DataFrame  # the key and content of those that these lines come from
    newest: pl.DataFrame  # each key's latest `updated_at`
    overruled: pl.DataFrame  # the key and content of what a settled conflict has replaced
    spent: pl.DataFrame  # the key and content of each settlement that has been carried out
    pieces: pl.DataFrame  # the key and content of what was ever only a part of its order

    @classmethod
    def at_start(cls, versions: pl.DataFrame, lines: pl.DataFrame) -> "Standing":
        none = versions.clear()
        contents = none.select(KEY, CONTENT)
        newest = none.select(KEY, c("updated_at").alias(Version.NEWEST))
        standing = none.select(KEY, VERSION, CONTENT)
        return cls(lines.clear(), standing, newest, contents, contents, contents)


def take_turns(versions: pl.DataFrame, lines: pl.DataFrame) -> Judged:
    """Judge each order's versions in order. Exports overlap, so most only echo the one before."""
    is_echo = pl.all_horizontal(c(name).eq_missing(c(name).shift(1)) for name in _ALIKE)
    versions = versions.with_columns(is_echo.alias(_IS_ECHO))
    leaders = versions.filter(~c(_IS_ECHO))
    leaders = leaders.with_columns(pl.int_range(pl.len()).over(KEY).alias(_TURN))

    # An order with one version has nothing to be held against.
    is_alone = ~c(KEY).is_duplicated()
    verdicts = [_first_verdicts(leaders.filter(is_alone))]
    replaced = [lines.clear().select(*ROW, replaced_by=pl.lit(None, pl.String))]
    repeated = [lines.clear().select(*ROW, pl.lit(None, pl.String).alias(HOLD))]

    standing = Standing.at_start(versions, lines)
    for turn in leaders.filter(~is_alone).sort(_TURN).partition_by(_TURN):
        new = lines.join(turn, on=VERSION, how="semi")
        rivals = _rivals(turn, new, standing.lines)
        turn = _judge(turn, new, rivals, standing)
        gone = _replaced_lines(turn, rivals, standing)
        again = _repeated_lines(turn, new, standing)
        standing = _after(turn, new.join(again, on=ROW, how="anti"), gone, standing)
        verdicts.append(turn.select(VERSION, OUTCOME, HOLD))
        replaced.append(gone.select(*ROW, "replaced_by"))
        repeated.append(again.select(*ROW, HOLD))
    all_verdicts = _with_echoes(versions, pl.concat(verdicts))
    return Judged(all_verdicts, pl.concat(replaced), pl.concat(repeated))


def _first_verdicts(versions: pl.DataFrame) -> pl.DataFrame:
    must_wait = pl.when(Version.MUST_WAIT)
    return versions.select(
        VERSION,
        must_wait.then(_is(Outcome.HELD)).otherwise(_is(Outcome.NEW)).alias(OUTCOME),
        must_wait.then(pl.lit(str(HELD_BACK))).alias(HOLD),
    )


def _is(outcome: Outcome) -> pl.Expr:
    return pl.lit(outcome.value)


def _with_echoes(versions: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """An echo of a version that was kept out is kept out too. Any other is identical."""
    versions = versions.join(verdicts, on=VERSION, how="left", maintain_order="left")
    leader = pl.when(~c(_IS_ECHO)).then(pl.int_range(pl.len())).forward_fill()
    versions = versions.select(VERSION, _IS_ECHO, c(OUTCOME, HOLD).gather(leader))
    repeats = c(_IS_ECHO) & ~has_outcome(Outcome.HELD, Outcome.STALE)
    return versions.select(
        VERSION,
        pl.when(repeats).then(_is(Outcome.IDENTICAL)).otherwise(OUTCOME).alias(OUTCOME),
        pl.when(~repeats).then(HOLD).alias(HOLD),
    )


def _rivals(turn: pl.DataFrame, new: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    """The standing lines that the new ones are about.

    Under `--corrections lines`, those are the lines with their ids. Otherwise, an order that was put
    together from several files goes on coming in pieces. So where a version shares a product with
    only some of those pieces, the others are none of its business.
    """
    by_line = c(KEY).is_in(turn.filter(c(Version.POLICY) == "lines")[KEY].implode())
    standing = standing.join(new, on=KEY, how="semi")
    same_lines = standing.filter(by_line).join(new, on=[KEY, _same_line()], how="semi")
    standing = standing.filter(~by_line)
    sharing = standing.join(new, on=[KEY, "product_id"], how="semi")
    is_met = c(VERSION).is_in(sharing[VERSION].implode())
    return pl.concat([same_lines, standing.filter(is_met | ~c(KEY).is_in(sharing[KEY].implode()))])


def _has_key_of(keyed: pl.DataFrame) -> pl.Expr:
    return c(KEY).is_in(keyed[KEY].implode())


def _contents(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.group_by(KEY).agg(c(CONTENT).sum())


def _matching(versions: pl.DataFrame, contents: pl.DataFrame) -> pl.Expr:
    """Whether a version has one of these keys and contents."""
    found = versions.join(contents, on=[KEY, CONTENT], how="semi")
    return c(VERSION).is_in(found[VERSION].implode())


def _judge(
    turn: pl.DataFrame, new: pl.DataFrame, rivals: pl.DataFrame, standing: Standing
) -> pl.DataFrame:
    """Add the outcome and the hold to one version of each order. The first rule that fits decides."""
    turn = _with_newest(_own_sheet_wins(turn, new, rivals), rivals, standing)
    said = [_contents(standing.lines), _contents(rivals), standing.versions.select(KEY, CONTENT)]
    is_auto = c(Version.POLICY) == "auto"
    is_first = ~_has_key_of(standing.lines)
    is_older = (c("updated_at") < c(Version.NEWEST)).fill_null(False)
    is_newer = (c("updated_at") > c(Version.NEWEST)).fill_null(False)
    is_identical = _matching(turn, pl.concat(said))
    is_identical &= ~(is_auto & _has_key_of(conflicts.alike_but_apart(new, rivals)))
    is_overruled = _matching(turn, standing.overruled) & is_auto & ~is_newer

    changed = turn.filter(~is_first, ~is_older, ~is_identical)
    was_a_piece = changed.filter(_matching(turn, standing.pieces))
    sums_up = _has_key_of(conflicts.summaries(changed, new, rivals))
    is_itemised = _has_key_of(conflicts.summaries(changed, rivals, new))
    found = conflicts.find(changed.filter(~is_itemised), new, rivals, was_a_piece)
    turn = turn.join(found, on=KEY, how="left")
    in_conflict = c(HOLD).is_not_null()
    # A settlement holds for the same content in other files, but is carried out only once.
    may_settle = c(Version.IS_SETTLED_HERE) | ~_matching(turn, standing.spent)
    is_settled = in_conflict & may_settle & c(Version.SETTLED_AS).is_in(["replace", "add"])
    is_outvoted = in_conflict & c(Version.SETTLED_AS).eq_missing("keep")
    # An older export is known to lack the refunds that have come since.
    is_behind = (c(HOLD) == str(conflicts.REFUND_TAKEN_BACK)) & (c(OfReading.DOUBT) == Doubt.OLDER)
    turn = turn.with_columns(is_settled.fill_null(False).alias(_IS_SETTLED))
    policy = pl.when(_IS_SETTLED).then(Version.SETTLED_AS).otherwise(Version.POLICY)
    lacks_only_dismissed = (c(HOLD) == str(conflicts.FEWER_LINES)) & c(Version.HAS_DISMISSED_ROW)

    waits, none = pl.lit(str(HELD_BACK)), pl.lit(None, pl.String)
    rules = [
        (c(Version.MUST_WAIT), Outcome.HELD, waits),
        (is_first, Outcome.NEW, none),
        (is_older, Outcome.STALE, none),
        (is_identical, Outcome.IDENTICAL, none),
        (is_overruled & ~c(Version.IS_SETTLED_HERE), Outcome.STALE, none),
        (sums_up & (c(Version.POLICY) != "replace"), Outcome.IDENTICAL, none),
        (is_outvoted, Outcome.STALE, c(HOLD)),
        (is_behind & ~c(_IS_SETTLED), Outcome.STALE, none),
        (policy == "add", Outcome.ADDED, c(HOLD)),
        (c(Version.HAS_BAD_ROW) & (policy != "lines"), Outcome.HELD, waits),
        (c(_IS_SETTLED), Outcome.CORRECTED, c(HOLD)),
        (lacks_only_dismissed, Outcome.STALE, none),
        (in_conflict, Outcome.HELD, c(HOLD)),
        (pl.lit(True), Outcome.CORRECTED, none),
    ]
    verdict = pl.coalesce(
        pl.when(applies).then(pl.struct(_is(outcome).alias(OUTCOME), hold.alias(HOLD)))
        for applies, outcome, hold in rules
    )
    return turn.with_columns(policy.alias(Version.POLICY), verdict.struct.unnest())


def _own_sheet_wins(turn: pl.DataFrame, new: pl.DataFrame, rivals: pl.DataFrame) -> pl.DataFrame:
    """Under `--corrections period`, a file replaces its own earlier copies, and only those."""
    is_period = c(Version.POLICY) == "period"
    others = rivals.join(new, on=[KEY, OfReading.LAYOUT], how="anti")
    policy = pl.when(_has_key_of(others)).then(pl.lit("auto")).otherwise(pl.lit("replace"))
    return turn.with_columns(
        pl.when(is_period).then(policy).otherwise(Version.POLICY).alias(Version.POLICY)
    )


def _with_newest(turn: pl.DataFrame, rivals: pl.DataFrame, standing: Standing) -> pl.DataFrame:
    """Changed lines are as new as the lines that they would replace, and an order as the order."""
    by_line = turn.filter(c(Version.POLICY) == "lines")
    of_lines = (
        rivals.filter(_has_key_of(by_line))
        .group_by(KEY)
        .agg(c("updated_at").min().alias(Version.NEWEST))
    )
    newest = pl.concat([standing.newest.filter(~_has_key_of(by_line)), of_lines])
    return turn.join(newest, on=KEY, how="left")


def _replaced_lines(turn: pl.DataFrame, rivals: pl.DataFrame, standing: Standing) -> pl.DataFrame:
    """A correction replaces its rivals. Told to `replace`, it is the whole order."""
    corrections = turn.filter(has_outcome(Outcome.CORRECTED))
    is_whole = c(Version.POLICY) == "replace"
    return pl.concat(
        lines.join(corrections.filter(which).select(KEY, replaced_by="run_id"), on=KEY)
        for lines, which in ((standing.lines, is_whole), (rivals, ~is_whole))
    )


def _repeated_lines(turn: pl.DataFrame, new: pl.DataFrame, standing: Standing) -> pl.DataFrame:
    additions = turn.filter(has_outcome(Outcome.ADDED))
    new, old = (lines.join(additions, on=KEY, how="semi") for lines in (new, standing.lines))
    return conflicts.already_there(new, old, additions)


def _after(
    turn: pl.DataFrame, new: pl.DataFrame, gone: pl.DataFrame, standing: Standing
) -> Standing:
    """What stands once a turn's verdicts are carried out."""
    entering = turn.filter(has_outcome(Outcome.NEW, Outcome.CORRECTED, Outcome.ADDED))
    settled = entering.filter(_IS_SETTLED)
    # Once the shop's own data has moved on, what was overruled may come again as news.
    moved_on = turn.filter(has_outcome(Outcome.CORRECTED))
    overruled_lines = gone.join(settled, on=KEY, how="semi")
    overruled = [
        standing.overruled.join(moved_on.filter(~c(_IS_SETTLED)), on=KEY, how="anti"),
        standing.versions.join(overruled_lines, on=VERSION, how="semi").select(KEY, CONTENT),
        _contents(overruled_lines),
    ]
    additions = turn.filter(has_outcome(Outcome.ADDED))
    pieces = (
        rows.select(KEY, CONTENT)
        for rows in (additions, standing.versions.filter(_has_key_of(additions)))
    )
    dated = turn.filter(~has_outcome(Outcome.HELD)).select(
        KEY, c("updated_at").alias(Version.NEWEST)
    )
    return Standing(
        lines=pl.concat(
            [
                standing.lines.join(gone, on=ROW, how="anti"),
                new.join(entering, on=VERSION, how="semi"),
            ]
        ),
        versions=pl.concat(
            [
                standing.versions.join(gone, on=VERSION, how="anti"),
                entering.select(KEY, VERSION, CONTENT),
            ]
        ),
        newest=pl.concat([standing.newest, dated.drop_nulls()]).group_by(KEY).max(),
        overruled=pl.concat(overruled),
        spent=pl.concat([standing.spent, settled.select(KEY, CONTENT)]),
        pieces=pl.concat([standing.pieces, *pieces]),
    )
