"""After a rebuild: what differs between the tables that it has made and the old ones."""

from dataclasses import dataclass

import polars as pl

from retail_etl.execution import dimension_tables
from retail_etl.execution.run import Run
from retail_etl.model.columns import LINE
from retail_etl.model.tables import ACCEPTED_TABLES, REJECTS, TABLES, Table
from retail_etl.star.valuing import is_a_row
from retail_etl.storage.record import DataFile
from retail_etl.storage.snapshot import Stage

# These say where a line stands and who brought it, and not how its row was read.
_OF_ITS_PLACE = (
    "line_no",
    "revenue",
    "written_off",
    "tax",
    "shipping",
    "is_addition",
    "replaced_by",
    "run_id",
    "file_id",
)

c = pl.col


@dataclass(frozen=True)
class Differences:
    readings: set[int]  # those that now give other lines, or other reasons for their rejects
    tables: set[str]


def compare(run: Run, file_ids: list[int]) -> Differences:
    """Hold the staged tables against the run's baseline. Only these readings are looked for."""
    dimension_tables.span_dates(run.transaction, run.baseline)
    stage, tables, sides = run.transaction.stage, set(), []
    for table in TABLES.values():
        if table.is_irreplaceable:
            continue
        old, new = (_digests(stage, table, state.files(table)) for state in (run.baseline, stage))
        if any(old[name].sum() != new[name].sum() for name in ("whole", "rows")):
            tables.add(table.name)
        sides += [old.select("file_id", c("read") * -1), new.select("file_id", "read")]

    # The lines of a replay of format 1 count as its parent's.
    owners = run.ledger.files.filter(c("undone_by").is_null()).select(
        "file_id", owner=pl.coalesce("replay_of", "file_id")
    )
    sums = pl.concat(sides).join(owners, on="file_id").group_by("owner").agg(c("read").sum())
    return Differences(set(sums.filter(c("read") != 0)["owner"]) & set(file_ids), tables)


def _digests(stage: Stage, table: Table, files: list[DataFile]) -> pl.DataFrame:
    """For each reading, sums of hashes: of all that its rows hold, and of how they were read."""
    rows = stage.scan(table, files)
    names = rows.collect_schema().names()
    read = pl.lit(0, pl.UInt64)
    if table in ACCEPTED_TABLES:
        said = pl.struct(name for name in names if name not in _OF_ITS_PLACE).hash()
        read = pl.when(is_a_row()).then(said)
        names = ["_read", *(name for name in names if name in _OF_ITS_PLACE)]
    elif table is REJECTS:
        read = pl.when(c("state") != "resolved").then(pl.struct(LINE, "reasons").hash())
    rows = rows.with_columns(_read=read)
    hashes = rows.select(
        file_id=c("file_id") if "file_id" in table.names else pl.lit(0, pl.Int64),
        read=c("_read").cast(pl.Int128),
        whole=pl.struct(names).hash().cast(pl.Int128),
    )
    sums = hashes.group_by("file_id").agg(c("read", "whole").sum(), rows=pl.len())
    return sums.collect(engine="streaming")


def keep_unchanged_files(run: Run, differences: Differences, damaged: set[str]) -> None:
    """A table that came out the same keeps its old files, so that nothing has to follow it."""
    transaction = run.transaction
    for table in TABLES.values():
        if not (table.is_irreplaceable or table.name in differences.tables | damaged):
            transaction.swap(table, transaction.stage.files(table), run.baseline.files(table))
