"""What a list gives of costs and exchange rates, and which of several lists holds."""

import polars as pl

from retail_etl.infer import price_lists
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, is_unknown
from retail_etl.model.errors import RefusedError
from retail_etl.model.tables import COSTS, LISTED_COSTS, LISTED_RATES, RATES
from retail_etl.model.wording import plural
from retail_etl.star.dimensions import LISTED_FROM
from retail_etl.storage.transaction import Transaction

c = pl.col


def rates_of(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    rates = price_lists.rates(text, plan)
    twice = rates.filter(c("rate").n_unique().over(RATES.key) > 1).sort(*RATES.key, "rate", LINE)
    if twice.height:
        first, second = twice.unique([*RATES.key, "rate"], maintain_order=True)[LINE][:2].sort()
        raise RefusedError(
            f"lines {first} and {second} give different rates for one day. Leave one out."
        )
    return rates.unique(RATES.key)


def costs_of(
    text: pl.DataFrame, plan: Plan, ids: list[pl.Series]
) -> tuple[pl.DataFrame, list[str]]:
    """The costs under each of their products' ids, and a warning of those that stay unknown.

    A doubtful cost does not refuse the list, which may have come with the sales.
    """
    given = price_lists.costs(text, plan).with_columns(
        text[LINE], c("valid_from").fill_null(LISTED_FROM)
    )
    under_each = [_under(given, own) for own in ids]
    # Three sizes may share one name. Only the list's first id has to tell its rows apart.
    lines = under_each[0].filter(c("unit_cost").is_null())[LINE]
    warning = (
        f"the cost is unknown on {plural(lines.len(), 'line')}, from line {lines.min()!s}. It is "
        "no number, is negative, or differs from another for the same product and day."
    )
    starts = pl.concat(under_each)
    ends = starts.drop_nulls("valid_to").with_columns(
        valid_from=c("valid_to") + pl.duration(days=1), unit_cost=None
    )
    costs = pl.concat([starts, ends], how="vertical_relaxed").unique(COSTS.key, keep="first")
    return costs, [warning] if lines.len() else []


def _under(costs: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    own = costs.with_columns(product_id=ids).filter("is_given", ~is_unknown("product_id"))
    agree = pl.struct("unit_cost", "currency").n_unique().over(COSTS.key) == 1
    return own.with_columns(pl.when(agree).then("unit_cost"))


def settle(transaction: Transaction, in_force: pl.Series) -> None:
    """Make the tables of costs and rates from the lists in force. A newer list outranks an older one."""
    stage = transaction.stage
    for table, listed in ((COSTS, LISTED_COSTS), (RATES, LISTED_RATES)):
        said = stage.read(listed).filter(c("file_id").is_in(in_force.implode()))
        if table is COSTS:
            said = said.filter(~_is_overruled())
        rows = said.sort("file_id").unique(table.key, keep="last").sort(table.key)
        if not rows.equals(stage.read(table).sort(table.key)):
            transaction.swap(table, stage.files(table), stage.write(table, rows))


def _is_overruled() -> pl.Expr:
    """A cost without a date holds for every day, and so replaces the dated ones of older lists."""
    undated = c("file_id").filter(c("valid_from") == LISTED_FROM).max().over("product_id")
    return c("file_id") < undated.fill_null(0)
