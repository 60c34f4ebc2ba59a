"""What a list gives of costs and exchange rates, and which of several lists holds."""

from collections.abc import Iterator

import polars as pl

from retail_etl.infer import price_lists
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, is_unknown
from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import ALL_SOURCES, COSTS, LISTED_COSTS, LISTED_RATES, RATES, Table
from retail_etl.model.wording import plural
from retail_etl.star.dimensions import LISTED_FROM
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.transaction import Transaction

_SPREAD = 0.02  # by which a rate and its inverse may differ, through rounding or a bank's margin

c = pl.col


def rates_of(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    rates = price_lists.rates(text, plan)
    if lines := _clash(rates, LINE):
        raise RefusedError(
            f"lines {lines[0]} and {lines[1]} give different rates for one day. Leave one out."
        )
    days = rates.sort("date").with_columns(
        date=pl.date_ranges("date", pl.max_horizontal("date", "valid_to"))
    )
    return days.explode("date").unique(RATES.key, keep="last").drop("valid_to")


def _clash(rates: pl.DataFrame, place: str) -> tuple[int, ...] | None:
    """The `place` of the first two rates that contradict each other, either way round."""
    distinct = rates.unique([*RATES.key, "rate"], keep="first", maintain_order=True)
    same = distinct.join(distinct, on=RATES.key)
    inverse = distinct.join(
        distinct, left_on=RATES.key, right_on=["date", "to_currency", "from_currency"]
    )
    there_and_back = c("rate").cast(pl.Float64) * c("rate_right").cast(pl.Float64)
    clashes = [
        same.filter(c("rate") != c("rate_right")),
        inverse.filter((there_and_back - 1).abs() > _SPREAD),
    ]
    places = pl.concat(one.select(first=place, second=f"{place}_right") for one in clashes)
    return places.sort("first", "second").row(0) if places.height else None


def require_rates_to_agree(stage: Snapshot, files: pl.DataFrame, file_id: int) -> None:
    """With those of the same load, none of which is the newer."""
    if _clash(_in_force(stage, LISTED_RATES, files).filter(load=file_id), "file_id"):
        raise RefusedError(
            "another list of this load gives a different rate for the same day. "
            "Load them one by one: the later outranks the earlier."
        )


def costs_of(
    text: pl.DataFrame, plan: Plan, ids: list[pl.Series], source: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """The costs under each of their products' ids, and a warning of those that stay unknown.

    They are of the channel that their row names, or else of the `source` that the list was given.
    A doubtful cost does not refuse the list, which may have come with the sales.
    """
    given = price_lists.costs(text, plan).with_columns(
        text[LINE],
        c("valid_from").fill_null(LISTED_FROM),
        c("source").fill_null(source or ALL_SOURCES).str.to_lowercase(),
        has_ended=False,
    )
    under_each = [_under(given, own) for own in ids]
    # Three sizes may share one name. Only the list's first id has to tell its rows apart.
    unknown = under_each[0].filter(c("unit_cost").is_null())
    unread = "It is no number, is negative, or differs from another for the same product and day."
    causes = unknown.group_by(c("doubt").fill_null(unread)).agg(pl.len(), c(LINE).min())
    warnings = [
        f"the cost is unknown on {plural(lines, 'line')}, from line {first}. {why}"
        for why, lines, first in causes.sort(LINE).rows()
    ]
    starts = pl.concat(under_each)
    ends = starts.drop_nulls("valid_to").with_columns(
        valid_from=c("valid_to") + pl.duration(days=1), unit_cost=None, has_ended=True
    )
    costs = pl.concat([starts, ends], how="vertical_relaxed").unique(COSTS.key, keep="first")
    return costs, warnings


def _under(costs: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    own = costs.with_columns(product_id=ids).filter("is_given", ~is_unknown("product_id"))
    agree = pl.struct("unit_cost", "currency").n_unique().over(COSTS.key) == 1
    return own.with_columns(pl.when(agree).then("unit_cost"))


def settle(transaction: Transaction, files: pl.DataFrame) -> None:
    """Make the tables of costs and rates from the lists in force.

    A newer list outranks an older one, though its costs only those of the same source.
    """
    stage = transaction.stage
    costs = _with_disputes(_in_force(stage, LISTED_COSTS, files))
    costs = costs.with_columns(pl.when(~c("is_disputed")).then("unit_cost"))
    costs = costs.filter(~_is_overruled())
    sides = ("from_currency", "to_currency")
    either_way = pl.min_horizontal(sides) + pl.max_horizontal(sides)
    rates = _in_force(stage, LISTED_RATES, files).with_columns(pair=either_way)
    rates = rates.filter(c("file_id") == c("file_id").max().over("date", "pair"))
    for table, said in ((COSTS, costs), (RATES, rates)):
        rows = said.sort("file_id").unique(table.key, keep="last").sort(table.key)
        rows = rows.select(table.names)
        if not rows.equals(stage.read(table).sort(table.key)):
            transaction.swap(table, stage.files(table), stage.write(table, rows))


def warnings_on_costs(stage: Snapshot, files: pl.DataFrame, file_id: int) -> Iterator[str]:
    """If this list and another of its load differ, or if it names a channel that is no source."""
    costs = _with_disputes(_in_force(stage, LISTED_COSTS, files)).filter(file_id=file_id)
    if (products := costs.filter("is_disputed")["product_id"]).len():
        yield (
            "a list of the same load gives other costs, so these are unknown, as that of "
            f"{products.min()!s} is. Undo this load and leave the wrong list out."
        )
    known = {ALL_SOURCES, *files.filter("in_force")["source"].str.to_lowercase()}
    if strangers := sorted(set(costs["source"]) - known):
        yield (
            f"there is no source {strangers[0]!r}, so that channel's costs fit no sale yet. "
            "Load its sales with that --source, or leave out the column if they hold for all."
        )


def _in_force(stage: Snapshot, listed: Table, files: pl.DataFrame) -> pl.DataFrame:
    """With each list's `load`, which is the last id of those that came in one run."""
    first_read = pl.coalesce("rebuilt_from", "file_id")
    came_with = first_read.replace_strict(files["file_id"], files["run_id"])
    lists = files.filter("in_force").select("file_id", load=c("file_id").max().over(came_with))
    return stage.read(listed).join(lists, on="file_id")


def _with_disputes(costs: pl.DataFrame) -> pl.DataFrame:
    """Add `is_disputed`. Neither of one load's lists is the newer."""
    is_newest = c("load") == c("load").max().over(COSTS.key)
    standing = costs.filter(is_newest, c("unit_cost").is_not_null())
    differ = standing.group_by(COSTS.key).agg(
        is_disputed=(c("unit_cost").n_unique() > 1) | (c("currency").drop_nulls().n_unique() > 1)
    )
    found = costs.join(differ, on=COSTS.key, how="left")
    return found.with_columns(c("is_disputed").fill_null(False))


def _is_overruled() -> pl.Expr:
    """A cost without a date holds for every day, and so replaces the dated ones of older lists."""
    undated = c("load").filter(c("valid_from") == LISTED_FROM).max().over("source", "product_id")
    return c("load") < undated.fill_null(0)
