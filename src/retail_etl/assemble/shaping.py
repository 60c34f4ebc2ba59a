"""Finding a sheet's shape, and giving it that shape."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from retail_etl.assemble import hand_kept, joins, nested, recipes
from retail_etl.contract.files import recognise
from retail_etl.contract.mapping import Found
from retail_etl.contract.model import Contract
from retail_etl.infer.finding import Finding
from retail_etl.infer.values import Sample
from retail_etl.model.columns import LINE
from retail_etl.model.errors import RefusedError
from retail_etl.model.shape import ROW_TYPE, Shape
from retail_etl.readers.sheet import Sheet
from retail_etl.readers.spool import by_header, in_parallel, named, spool


def nesting_of(sheet: Sheet) -> Shape:
    """A platform's flat export may have a column of JSON too, which is left alone."""
    if recipe := recipes.recognise(sheet.header):
        return Shape(recipe=recipe)
    if recognise(sheet.header, enveloped=sheet.enveloped):
        return Shape()
    if not (lines := nested.column_of_lines(sheet)):
        return Shape()
    extras, refunds = nested.columns_of_extras(sheet, lines), nested.column_of_refunds(sheet)
    return Shape(nested_in=lines, extras_in=extras, refunds_in=refunds)


def habits_of(sheet: Sheet, contract: Contract) -> Shape:
    """What a person has left out, or spread over several columns."""
    if recognise(sheet.header, enveloped=sheet.enveloped) or not contract.synonyms:
        return Shape()
    # The contract may name columns that only a join will bring.
    own = {field: name for field, name in contract.columns.items() if name in (*sheet.header, "")}
    plain = Contract(columns=own, date=contract.date)
    finding = Finding(Sample.of_first_rows(sheet), plain, Found())
    merged = hand_kept.merged_columns(sheet, finding)
    return Shape(
        merged=merged,
        ditto=hand_kept.with_ditto_marks(finding),
        written_once=[one for one in hand_kept.written_once(finding) if one not in merged],
        date_parts=hand_kept.date_parts(finding),
    )


def shaped(sheet: Sheet, shape: Shape, others: list[Sheet], workdir: Path) -> Sheet:
    """The sheet after the steps of the shape that it has not had yet. `others` are there to be joined."""
    steps = Shape.model_validate(
        {name: step for name, step in shape if step != getattr(sheet.shape, name)}
    )
    if steps.model_dump() == Shape().model_dump():
        return sheet
    written = spool(_batches(sheet, steps, others), workdir)
    numbers = [
        one.numbers for one in (sheet, *(other for other in others if _is_joined(other, steps)))
    ]
    return replace(
        sheet,
        header=written.header,
        parts=written.parts,
        blob=written.blob,
        shape=shape,
        numbers="binary" if "binary" in numbers else sheet.numbers,
    )


def _is_joined(sheet: Sheet, shape: Shape) -> bool:
    return any(sheet.name in join.tables for join in shape.joins)


def _batches(sheet: Sheet, shape: Shape, others: list[Sheet]) -> Iterable[pl.DataFrame]:
    texts = (part.read() for part in sheet.parts) if sheet.parts else [sheet.first_rows]
    batches: Iterable[pl.DataFrame] = (by_header(text, sheet.header) for text in texts)
    if shape.recipe:
        batches = _renumbered(in_parallel(partial(recipes.unnest, name=shape.recipe), batches))
    elif shape.nested_in:
        unnest = partial(
            nested.unnest, columns=[shape.nested_in, *shape.extras_in], refunds=shape.refunds_in
        )
        batches = _renumbered(in_parallel(unnest, batches))
    if shape.merged:  # only a workbook or a page has any, and it is in memory anyway
        batches = [pl.concat(batches)]
    for column in shape.merged:
        batches = map(partial(hand_kept.unmerge, sheet=sheet, column=column), batches)
    for column in shape.ditto:
        batches = hand_kept.as_above(batches, column)
    for column in shape.written_once:
        batches = hand_kept.fill_down(batches, column)
    by_name = {other.name: other for other in others}
    for join in shape.joins:
        if absent := [name for name in join.tables if name not in by_name]:
            raise RefusedError(f"it lacks the table {absent[0]}.")
        other = joins.lookup(join, [by_name[name] for name in join.tables])
        batches = map(partial(joins.joined, join=join, other=other), batches)
    if shape.date_parts:
        batches = map(partial(hand_kept.with_date, parts=shape.date_parts), batches)
    if shape.as_returns is not None:
        batches = (rows.with_columns(pl.lit("Return").alias(named(ROW_TYPE))) for rows in batches)
    return batches


def _renumbered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each nested line needs a number of its own."""
    first = 1
    for rows in batches:
        yield rows.with_columns(pl.int_range(first, first + rows.height).alias(LINE))
        first += rows.height
