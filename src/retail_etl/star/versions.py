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
from retail_etl.star.conflicts import Stores
from retail_etl.star.rulings import Rulings

KEY, VERSION, CONTENT = Keyed.KEY, Keyed.VERSION, Keyed.CONTENT
OUTCOME, HOLD = Folded.OUTCOME, Folded.HOLD

# What is needed of a line to judge its version.
_JUDGED_BY = [
    *(*ROW, KEY, VERSION, CONTENT, OfReading.WORKBOOK),
    *("line_id", "order_date", "customer_id", "product_id", "location_id", "store"),
    *("status", "written_off"),
]
# Two versions that agree in these, one right after the other, need only one verdict.
_ALIKE = [
    *(KEY, CONTENT, "updated_at", OfReading.WORKBOOK, Version.POLICY, Version.KEEPS_REPEATS),
    *(Version.SETTLED_AS, Version.IS_SETTLED_HERE, Version.IS_STRAY),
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


def fold(
    lines: pl.DataFrame, bad_rows: pl.DataFrame, rulings: Rulings, stores: Stores
) -> pl.DataFrame:
    """Add the columns of `Folded`, `replaced_by` and `is_addition` to every line of some orders.

    Args:
        lines: With the columns of `Keyed` and `OfReading`, and `store` and `is_moved`, which may
            be null. `Folded.HOLD` says what holds a line so far; only one out of force keeps it.
        bad_rows: The rejects of these orders that are in force and have a fault of their own.
    """
    left_out = rulings.left_out(lines)
    offered = lines.filter(OfReading.IN_FORCE).join(left_out, on=ROW, how="anti")
    versions = summarise(offered, bad_rows, left_out, rulings.settled(lines))
    judged = take_turns(versions, offered.select(_JUDGED_BY), stores)

    single_holds = pl.concat([left_out.select(*ROW, HOLD), judged.repeated])
    lines = (
        lines.join(judged.verdicts, on=VERSION, how="left", suffix="_of_version")
        .join(single_holds, on=ROW, how="left", suffix="_of_line")
        .join(judged.replaced, on=ROW, how="left")
    )
    is_held = has_outcome(Outcome.HELD) | c(f"{HOLD}_of_line").is_not_null()
    table = (
        pl.when(~c(OfReading.IN_FORCE))
        .then(pl.when(c(HOLD).is_null()).then(pl.lit(DORMANT.name)).otherwise(pl.lit(HELD.name)))
        .when(is_held)
        .then(pl.lit(HELD.name))
        .when(has_outcome(Outcome.IDENTICAL, Outcome.STALE))
        .then(pl.lit(DORMANT.name))
        .when(c("replaced_by").is_not_null())
        .then(pl.lit(FACT_HISTORY.name))
        .otherwise(pl.lit(FACTS.name))
    )
    hold = pl.coalesce(f"{HOLD}_of_line", f"{HOLD}_of_version")
    return lines.with_columns(
        table.alias(Folded.TABLE),
        pl.when(OfReading.IN_FORCE).then(hold).otherwise(HOLD).alias(HOLD),
        is_addition=has_outcome(Outcome.ADDED) & ~is_held,
    ).drop(f"{HOLD}_of_line", f"{HOLD}_of_version")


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
        c(KEY, *of_file, OfReading.WORKBOOK).first(),
        c(CONTENT).sum(),
        c("updated_at").max(),
        c("run_id").min_by("file_id"),
        c(OfReading.CORRECTIONS).max_by("file_id").alias(Version.POLICY),
        (c(OfReading.REPEATS) == "keep").any().alias("_file_keeps_repeats"),
        c(Decided.IS_MOVED).fill_null(False).all().alias(Version.IS_STRAY),
    )
    return (
        versions.join(troubles, on=of_file, how="left")
        .join(settled, on=VERSION, how="left")
        .with_columns(c(pl.Boolean).fill_null(False))
        .with_columns(
            c(Version.KEEPS_REPEATS) | c("_file_keeps_repeats"),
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

    @classmethod
    def at_start(cls, versions: pl.DataFrame, lines: pl.DataFrame) -> "Standing":
        none = versions.clear()
        contents = none.select(KEY, CONTENT)
        newest = none.select(KEY, c("updated_at").alias(Version.NEWEST))
        return cls(lines.clear(), none.select(KEY, VERSION, CONTENT), newest, contents, contents)


def take_turns(versions: pl.DataFrame, lines: pl.DataFrame, stores: Stores) -> Judged:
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
        rivals = _rivals(new, standing.lines)
        turn = _judge(turn, new, rivals, standing, stores)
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


def _rivals(new: pl.DataFrame, standing: pl.DataFrame) -> pl.DataFrame:
    """The standing lines that the new ones are about.

    An order that was put together from several files goes on coming in pieces. So where a version
    shares a product with only some of those pieces, the others are none of its business.
    """
    standing = standing.join(new, on=KEY, how="semi")
    sharing = standing.join(new, on=[KEY, "product_id"], how="semi")
    is_met = c(VERSION).is_in(sharing[VERSION].implode())
    return standing.filter(is_met | ~c(KEY).is_in(sharing[KEY].implode()))


def _contents(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.group_by(KEY).agg(c(CONTENT).sum())


def _matching(versions: pl.DataFrame, contents: pl.DataFrame) -> pl.Expr:
    """Whether a version has one of these keys and contents."""
    found = versions.join(contents, on=[KEY, CONTENT], how="semi")
    return c(VERSION).is_in(found[VERSION].implode())


def _judge(
    turn: pl.DataFrame, new: pl.DataFrame, rivals: pl.DataFrame, standing: Standing, stores: Stores
) -> pl.DataFrame:
    """Add the outcome and the hold to one version of each order. The first rule that fits decides."""
    turn = turn.join(standing.newest, on=KEY, how="left")
    said = [_contents(standing.lines), _contents(rivals), standing.versions.select(KEY, CONTENT)]
    is_first = ~c(KEY).is_in(rivals[KEY].implode())
    is_older = (c("updated_at") < c(Version.NEWEST)).fill_null(False)
    is_newer = (c("updated_at") > c(Version.NEWEST)).fill_null(False)
    is_identical = _matching(turn, pl.concat(said))
    is_overruled = _matching(turn, standing.overruled) & (c(Version.POLICY) == "auto") & ~is_newer

    changed = turn.filter(~is_first, ~is_older, ~is_identical)
    turn = turn.join(conflicts.find(changed, new, rivals, stores), on=KEY, how="left")
    in_conflict = c(HOLD).is_not_null()
    # A settlement holds for the same content in other files, but is carried out only once.
    may_settle = c(Version.IS_SETTLED_HERE) | ~_matching(turn, standing.spent)
    is_settled = in_conflict & may_settle & c(Version.SETTLED_AS).is_in(["replace", "add"])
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
        (policy == "add", Outcome.ADDED, c(HOLD)),
        (c(Version.HAS_BAD_ROW), Outcome.HELD, waits),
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
    )
