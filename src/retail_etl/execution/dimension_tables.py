"""Keep the dimension tables in step with the sightings in force and with the facts."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable

import polars as pl

from retail_etl.model.tables import DATES, FACTS, Table
from retail_etl.star import dimensions
from retail_etl.star.dimensions import DIMENSIONS, Dimension
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.transaction import Transaction

c = pl.col


def absorb_sightings(
    transaction: Transaction,
    fresh: dict[str, list[DataFile]],
    in_force: pl.Series,
    *,
    has_lists: bool,
) -> Counter[int]:
    """Take in new sightings, and count the days on which each reading met a disagreement."""
    disputes = Counter[int]()
    for dimension in DIMENSIONS:
        stage, files = transaction.stage, fresh.get(dimension.sightings.name, [])
        seen = stage.scan(dimension.sightings, files).filter(c("file_id").is_in(in_force.implode()))
        if not stage.files(dimension.table):
            disputes += _store(transaction, dimension, seen, None)
            continue
        if 2 * sum(file.rows for file in files) > stage.rows(dimension.sightings):
            # Finding the members that change would cost more than working out all of them.
            all_known = stage.read(dimension.table, columns=[dimension.key]).to_series()
            every = _in_force(transaction, dimension, in_force)
            disputes += _store(transaction, dimension, every, all_known)
            continue
        stored = (
            stage.scan(dimension.history).filter(c("valid_to").is_null())
            if dimension.history
            else stage.scan(dimension.table)
        )
        current = stored.join(seen, on=dimension.key, how="semi").collect()
        members = dimensions.unsettled(seen, current, dimension)
        known = members.filter(members.is_in(current[dimension.key].implode()))
        if members.len():
            has_others = known.len() or has_lists
            sightings = _in_force(transaction, dimension, in_force) if has_others else seen
            disputes += _store(
                transaction,
                dimension,
                sightings.filter(c(dimension.key).is_in(members.implode())),
                known,
            )
    return disputes


def refold_sighted(transaction: Transaction, file_ids: list[int], in_force: pl.Series) -> None:
    """Work out again every member that these readings saw."""
    for dimension in DIMENSIONS:
        refold(transaction, dimension, _seen_by(transaction, dimension, file_ids), in_force)


def replace_sightings(
    transaction: Transaction,
    file_ids: list[int],
    fresh: dict[str, list[DataFile]],
    in_force: pl.Series,
) -> None:
    """Put new sightings in the place of all that these readings had."""
    for dimension in DIMENSIONS:
        table, before = dimension.sightings, _seen_by(transaction, dimension, file_ids)
        files = [file for file in transaction.stage.files(table) if file.may_hold(file_ids)]
        transaction.update(table, c("file_id").is_in(file_ids), files=files)
        transaction.swap(table, [], fresh.get(table.name, []))
        members = pl.concat([before, _seen_by(transaction, dimension, file_ids)]).unique()
        refold(transaction, dimension, members, in_force)


def refold_all(
    transaction: Transaction, in_force: pl.Series, chosen: Iterable[Dimension] = DIMENSIONS
) -> None:
    """Work out the dimensions from nothing but the sightings."""
    for dimension in chosen:
        for table in filter(None, (dimension.table, dimension.history)):
            transaction.swap(table, transaction.stage.files(table), [])
        _store(transaction, dimension, _in_force(transaction, dimension, in_force), None)


def _seen_by(transaction: Transaction, dimension: Dimension, file_ids: list[int]) -> pl.Series:
    stage = transaction.stage
    files = [file for file in stage.files(dimension.sightings) if file.may_hold(file_ids)]
    seen = stage.scan(dimension.sightings, files).filter(c("file_id").is_in(file_ids))
    return seen.select(dimension.key).unique().collect().to_series()


def refold(
    transaction: Transaction, dimension: Dimension, members: pl.Series, in_force: pl.Series
) -> None:
    sightings = _in_force(transaction, dimension, in_force).filter(
        c(dimension.key).is_in(members.implode())
    )
    _store(transaction, dimension, sightings, members)


def _in_force(transaction: Transaction, dimension: Dimension, in_force: pl.Series) -> pl.LazyFrame:
    return transaction.stage.scan(dimension.sightings).filter(
        c("file_id").is_in(in_force.implode())
    )


def _store(
    transaction: Transaction,
    dimension: Dimension,
    sightings: pl.LazyFrame,
    known: pl.Series | None,
) -> Counter[int]:
    """Store the versions that the sightings give, in place of those of the `known` members."""
    versions, disputes = dimensions.versions(sightings, dimension)
    _replace(transaction, dimension.table, versions.filter(c("valid_to").is_null()), known)
    if dimension.history:
        _replace(transaction, dimension.history, versions, known)
    return disputes


def _replace(
    transaction: Transaction, table: Table, rows: pl.DataFrame, known: pl.Series | None
) -> None:
    key, rows = c(table.key[0]), rows.select(table.names)
    if known is not None and known.len():
        old = transaction.stage.scan(table).filter(key.is_in(known.implode())).collect()
        differing = pl.concat([old, rows]).unique(keep="none").select(key).to_series().unique()
        rows = rows.filter(key.is_in(differing.implode()))
        if (outdated := old.filter(key.is_in(differing.implode()))).height:
            transaction.update(table, key.is_in(outdated.select(key).to_series().implode()))
    transaction.append(table, rows)


def span_dates(transaction: Transaction, before: Snapshot) -> None:
    """Make `dim_dates` run from the first order to the last, without gaps, as BI tools want it."""

    def span(files: list[DataFile]) -> list[dt.date]:
        days = sorted(day for file in files for day in file.days or ())
        return [dt.date.fromisoformat(day) for day in days[:1] + days[-1:]]

    stage = transaction.stage
    days = span(stage.files(FACTS))
    if days != span(before.files(FACTS)) or not stage.files(DATES):
        transaction.swap(
            DATES,
            stage.files(DATES),
            stage.write(DATES, dimensions.calendar(*days)) if days else [],
        )
