"""The ledger for people: whose files each run read, what it did to revenue, and whether it still counts."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

import polars as pl

from retail_etl.model.results import RunResult
from retail_etl.model.run_lines import Change, Overview, RunLine, Standing
from retail_etl.model.tables import DATES, DECISIONS, FILES, RATES, RUNS
from retail_etl.storage.ledger import sources_in_force
from retail_etl.storage.snapshot import Snapshot

_OF_A_READING = ["file_id", "run_id", "name", "source", "status", "in_force", "position"]

c = pl.col


def newest(state: Snapshot, chosen: pl.Expr, offset: int, limit: int) -> list[RunLine]:
    first = state.scan(RUNS).filter(chosen).sort("version", descending=True).select("run_id")
    runs = state.scan(RUNS).join(first.slice(offset, limit), on="run_id", how="semi").collect()
    files = _readings(state).filter(c("run_id").is_in(runs["run_id"].implode()))
    decided = state.scan(DECISIONS).select("run_id", "source").unique().drop_nulls().collect()
    return [
        _line(run, files.filter(run_id=run["run_id"]), decided.filter(run_id=run["run_id"]))
        for run in runs.sort("version", descending=True).iter_rows(named=True)
    ]


def _readings(state: Snapshot) -> pl.DataFrame:
    """`counts` is also true of one that a rebuild has read again, under the same settings."""
    files = state.read(FILES, columns=[*_OF_A_READING, "replay_of", "rebuilt_from"]).sort("file_id")
    in_force = files.filter("in_force", c("replay_of").is_null())
    origins = in_force.select(pl.coalesce("rebuilt_from", "file_id")).to_series()
    runs = files.filter(c("file_id").is_in(origins.implode())).select("position", now="run_id")
    return files.join(runs, on="position", how="left", maintain_order="left").with_columns(
        counts=c("in_force") | c("file_id").is_in(origins.implode())
    )


def _line(run: dict[str, Any], files: pl.DataFrame, decided: pl.DataFrame) -> RunLine:
    read = files.filter(status="loaded")
    is_load = run["command"] == "load" and run["status"] == "loaded" and not run["undone_by"]
    outdated = read.filter(~c("counts"), is_load)
    standing: Standing | None = "undone" if run["undone_by"] else None
    if is_load:
        is_whole = outdated.height == read.height
        standing = "in_force" if outdated.is_empty() else "replaced" if is_whole else "partly"
    is_a_decision = run["status"] == "done" and run["command"] in ("dismiss", "unlearn")
    return RunLine(
        **run,
        files=files["name"].unique(maintain_order=True).to_list() or None,
        sources=sorted({*files.filter(c("status") != "refused")["source"], *decided["source"]}),
        standing=standing,
        replaced_by=next(iter(outdated["now"].drop_nulls()), None),
        revenue=_changes(RunResult.model_validate_json(run["report"])),
        can_be_undone=not run["undone_by"] and (run["status"] == "loaded" or is_a_decision),
    )


def _changes(result: RunResult) -> list[Change]:
    """A load has its effect on each currency, and any other run that on each month."""
    changes = defaultdict[str | None, Decimal](Decimal)
    for one in result.effect or result.revenue:
        changes[one.currency] += one.after - one.before
    return [Change(currency=unit, amount=change) for unit, change in changes.items() if change]


def overview(state: Snapshot) -> Overview:
    months = state.scan(DATES).select(c("date").dt.to_string("%Y-%m")).unique().collect()
    rates = state.scan(RATES).select("from_currency", "to_currency").unique().collect()
    return Overview(
        runs=state.rows(RUNS),
        sources=sources_in_force(state),
        months=sorted(months["date"]),
        into=sorted({*rates["from_currency"], *rates["to_currency"]}),
    )
