"""The checks, with the user's decisions about rows applied first.

A fix is a patch to a row's text: other cells, or other settings for its order. It finds its row
by the line in the same bytes, and by the row's key in any other export.
"""

import json
from collections.abc import Iterator

import polars as pl

from retail_etl.checks import orders
from retail_etl.checks.reasons import flag, is_bad
from retail_etl.checks.row_keys import key_columns, keys_of_text, same_columns
from retail_etl.checks.rows import check
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Field
from retail_etl.infer import identity
from retail_etl.infer.plan import DATE_FIELDS, Plan
from retail_etl.infer.retry import Retry
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH, Checked, Decided
from retail_etl.model.faults import Fault
from retail_etl.readers.sheet import EXTRA_CELLS
from retail_etl.readers.sheet import cells as cell_names

_ISO_DAY = r"^\d{4}-\d\d-\d\d$"
_PLAIN_NUMBER = r"^(-?\d+)\.(\d+[A-Z%]*)$"

c = pl.col


def check_as_decided(text: pl.DataFrame, plan: Plan, decisions: pl.DataFrame) -> pl.DataFrame:
    """Check whole orders as the user has fixed them, and add the columns of `Decided`.

        line  order  price          line  order  price   decided_by
        2     1      80.00    ->    2     1      80.00
        3     2                     3     2      500.00  the run that fixed it

    Args:
        decisions: The rows of `decisions` that may concern this file, oldest first. `source_line`
            is null in those that were made on other bytes.
    """
    keys, found = _find_rows(text, plan, decisions)
    if found.is_empty():
        undecided = (pl.lit(None, kind).alias(name) for name, kind in Decided.schema().items())
        return check(text, plan).with_columns(undecided)
    fixes = found.filter(kind="fix")
    groups = _by_settings(patch(text, plan, fixes), plan, fixes)
    rows = _joined([check(own_text, own_plan) for own_text, own_plan in groups], plan)
    moved_to = c("moved_to").drop_nulls().last()
    fixed = fixes.group_by(LINE).agg(
        c("run_id").last().alias(Decided.BY),
        c("faults").first().alias(Decided.FIRST_FAULTS),
        (moved_to.is_not_null() & moved_to.ne_missing(c("order_id").first())).alias(
            Decided.IS_MOVED
        ),
    )
    for more in (keys, fixed):
        rows = rows.join(more, on=LINE, how="left", maintain_order="left")
    is_dismissed = c(LINE).is_in(found.filter(kind="dismissal")[LINE].implode())
    return flag(rows, {Fault("dismissed"): is_dismissed & ~is_bad(rows)})


def _find_rows(
    text: pl.DataFrame, plan: Plan, decisions: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The keys of the rows that decisions may concern, and each decision with its row's line."""
    if decisions.is_empty():
        return decisions, decisions
    order_ids = text.select(identity.clean(plan, "order_id")).to_series()
    by_line = decisions.filter(c(LINE).is_in(text[LINE].implode()))
    concerned = pl.concat(
        [
            decisions["order_id"],
            decisions["moved_to"].drop_nulls(),
            order_ids.filter(text[LINE].is_in(by_line[LINE].implode())),
        ]
    )
    candidates = text.filter(order_ids.is_in(concerned.implode(), nulls_equal=True))
    if candidates.is_empty():
        return by_line, by_line
    found = [by_line]
    by_key = decisions.filter(c(LINE).is_null()).drop_nulls("row_key").drop(LINE)
    for (columns,), alike in by_key.group_by("key_columns"):
        keys = keys_of_text(candidates, plan, json.loads(str(columns)))
        found.append(_renamed(alike.join(keys, on="row_key"), json.loads(str(columns)), plan))
    own_keys = keys_of_text(candidates, plan, key_columns(plan))
    return own_keys, pl.concat(found, how="diagonal").sort("decision_id")


def _renamed(fixes: pl.DataFrame, mapping: dict[Field, str], plan: Plan) -> pl.DataFrame:
    """Fixes that were made under other column names, with their cells under this file's."""
    names = {mapping[field]: column for field, column in same_columns(mapping, plan).items()}
    renamed = {
        cells: json.dumps({names.get(name, name): new for name, new in json.loads(cells).items()})
        for cells in fixes["cells"].drop_nulls().unique()
    }
    return fixes.with_columns(c("cells").replace(renamed))


def patch(text: pl.DataFrame, plan: Plan, fixes: pl.DataFrame) -> pl.DataFrame:
    """Put in the cells of the fixes, in their order. An empty text blanks its cell."""
    fixes = fixes.drop_nulls("cells")
    if fixes.is_empty():
        return text
    cells = fixes["cells"].str.json_decode(infer_schema_length=None).struct.unnest()
    names, cells.columns = cells.columns, cell_names(cells.width)
    latest = cells.group_by(fixes[LINE]).agg(pl.all().drop_nulls().last())
    typed = text.select(LINE).join(latest, on=LINE, how="left", maintain_order="left")
    # A row that was short has all of its cells once a person has set them right.
    changes = [pl.when(~c(LINE).is_in(fixes[LINE].implode())).then(WIDTH).alias(WIDTH)]
    for name, given in zip(names, typed.drop(LINE), strict=True):
        if column := find_column(name, plan.header):
            target, values = plan.cell_of(column), _respelled(given, column, plan)
        elif name == EXTRA_CELLS:
            target, values = OVERFLOW, given
        else:
            continue
        patched = pl.when(values.is_null()).then(target).otherwise(values.replace("", None))
        changes.append(patched.alias(target))
    # Two exports may spell one column's name in two ways, so one change follows the other.
    for change in changes:
        text = text.with_columns(change)
    return text


def _respelled(values: pl.Series, column: str, plan: Plan) -> pl.Series:
    """A fix keeps `2026-03-14` and `12.50`. This spells them as the file does."""
    if plan.decimal_marks.get(column) == ",":
        return values.str.replace(_PLAIN_NUMBER, "$1,$2")
    if plan.contract.date_format and column in map(plan.columns.get, DATE_FIELDS):
        days = values.str.extract(_ISO_DAY, 0).str.to_datetime("%Y-%m-%d", strict=False)
        return days.dt.to_string(plan.contract.date_format).fill_null(values)
    return values


def _by_settings(
    text: pl.DataFrame, plan: Plan, fixes: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, Plan]]:
    """The orders that are read alike, with their plan. A row without an order id is by itself."""
    retried = fixes.drop_nulls("settings").select(LINE, "decision_id", "settings")
    if retried.is_empty():
        yield text, plan
        return
    order = pl.coalesce(identity.clean(plan, "order_id"), pl.format("\0{}", LINE))
    lines = text.select(LINE, order=order)
    of_orders = (
        lines.join(retried, on=LINE)
        .sort("decision_id")
        .group_by("order")
        .agg(c("settings").unique(maintain_order=True).str.join("\n"))
    )
    settings = lines.join(of_orders, on="order", how="left", maintain_order="left")["settings"]
    for retries in settings.unique():
        own_plan = plan
        for stored in retries.split("\n") if retries else ():
            own_plan = Retry.model_validate_json(stored).applied_to(own_plan)
        yield text.filter(settings.eq_missing(retries)), own_plan


def _joined(groups: list[pl.DataFrame], plan: Plan) -> pl.DataFrame:
    """One frame of checked rows from several, each of which has only the faults that it met."""
    if len(groups) == 1:
        return groups[0]
    rows = pl.concat(groups, how="diagonal_relaxed").with_columns(c(pl.Boolean).fill_null(False))
    return orders.group(rows.drop(Checked.ORDER).sort(LINE), plan)
