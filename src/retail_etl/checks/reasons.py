"""A row's faults as boolean columns, and as the lists and words that are stored."""

from collections.abc import Iterable, Mapping

import polars as pl

from retail_etl.model.faults import COLUMN_PREFIX, SEPARATOR, Fault

# Starts the name of a column that marks rows worth a word in the summary.
REMARK = "?"


def faults(rows: pl.DataFrame) -> list[Fault]:
    """The faults that the frame has a column for."""
    names = (
        name.removeprefix(COLUMN_PREFIX) for name in rows.columns if name.startswith(COLUMN_PREFIX)
    )
    return Fault.listed_in(SEPARATOR.join(names))


def has_any(found: Iterable[Fault]) -> pl.Expr:
    return pl.any_horizontal(pl.repeat(False, pl.len()), *(fault.column for fault in found))


def is_bad(rows: pl.DataFrame) -> pl.Expr:
    return has_any(faults(rows))


def flag(rows: pl.DataFrame, found: Mapping[Fault, pl.Expr]) -> pl.DataFrame:
    """Add the faults that some row has. Leaving out the others keeps every later step narrow."""
    return mark(rows, {fault.column: condition for fault, condition in found.items()})


def mark(rows: pl.DataFrame, conditions: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """Set each boolean column where its condition holds, and add it only if that is somewhere."""
    tried = rows.with_columns(
        condition.fill_null(False).alias(f"_{name}") for name, condition in conditions.items()
    )
    raised = {name: tried[f"_{name}"] for name in conditions if tried[f"_{name}"].any()}
    return rows.with_columns(
        (flags | rows[name] if name in rows.columns else flags).alias(name)
        for name, flags in raised.items()
    )


def as_list(rows: pl.DataFrame) -> pl.Expr:
    """Each row's faults as they are stored, or null for a good row."""
    listed = (pl.when(fault.column).then(pl.lit(str(fault))) for fault in faults(rows))
    nothing = pl.repeat(None, pl.len(), dtype=pl.String)
    return pl.concat_str(nothing, *listed, separator=SEPARATOR, ignore_nulls=True).replace("", None)


def explain(lists: pl.Series) -> pl.DataFrame:
    """The columns `reasons` and `details` for stored lists of faults, each worded once."""
    found = {text: Fault.listed_in(text) for text in lists.drop_nulls().unique()}
    codes = {
        text: SEPARATOR.join(dict.fromkeys(fault.code for fault in own))
        for text, own in found.items()
    }
    details = {text: "; ".join(fault.wording() for fault in own) for text, own in found.items()}
    return pl.DataFrame({"reasons": lists.replace(codes), "details": lists.replace(details)})
