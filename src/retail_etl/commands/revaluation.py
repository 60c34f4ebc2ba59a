"""Taking back what a rebuild did to lines that an earlier release had valued.

Folding values a line by today's rules, so the old figures can come only from the state before the rebuild.
"""

import polars as pl

from retail_etl.execution.run import Run
from retail_etl.model.columns import ROW
from retail_etl.model.errors import UsageError
from retail_etl.model.tables import FACTS, RUNS
from retail_etl.storage import record
from retail_etl.storage.ledger import RunEntry
from retail_etl.storage.snapshot import Snapshot

_ORDER = ["source", "order_id"]
_LINE = [*FACTS.key, *ROW]
_VALUES = ["written_off", "revenue", "tax", "shipping"]

c = pl.col


def take_back(run: Run, rebuild: RunEntry) -> int:
    """Call it once the rebuild's readings are out of force. Returns how many lines it changes.

    An order whose lines have changed since then is valued anew, as it would be without the rebuild.
    """
    if not _followed_an_upgrade(run, rebuild):
        return 0
    if rebuild.version - 1 < run.transaction.oldest:
        raise UsageError(
            f"Run {rebuild.run_id} cannot be undone: it valued an earlier release's order lines "
            "anew, and a later `forget` or `compact` has removed their old figures."
        )
    transaction, stage = run.transaction, run.transaction.stage
    old, rebuilt = (_facts_of(run, rebuild.version + step) for step in (-1, 0))
    now = stage.scan(FACTS).select(*_LINE, *_VALUES)

    def unlike(lines: pl.LazyFrame, others: pl.LazyFrame) -> pl.LazyFrame:
        return lines.join(others, on=[*_LINE, *_VALUES], how="anti", nulls_equal=True)

    moved = pl.concat([old.join(now, on=_LINE, how="anti"), now.join(old, on=_LINE, how="anti")])
    lost = (
        unlike(unlike(old, rebuilt), now)
        .join(moved, on=_ORDER, how="anti")
        .collect(engine="streaming")
    )
    for file in stage.holding(FACTS, lost["order_id"]):
        lines = stage.open(FACTS, file).collect().update(lost, on=_LINE, include_nulls=True)
        transaction.swap(FACTS, [file], stage.write(FACTS, lines))
    return lost.height


def _followed_an_upgrade(run: Run, rebuild: RunEntry) -> bool:
    """Whether it changed facts, and was the first rebuild in force since another release wrote any."""
    runs = run.baseline.scan(RUNS).filter(c("version") < rebuild.version)
    is_rebuild = (c("command") == "rebuild") & (c("code_version") == rebuild.code_version)
    last = c("version").filter(is_rebuild, c("undone_by").is_null()).max().fill_null(0)
    is_upgrade = (c("command") == "migrate") | (c("code_version") != rebuild.code_version)
    facts = rebuild.result().tables.get(FACTS.name)
    return (
        bool(facts and facts.rewritten)
        and runs.filter(is_upgrade, c("version") > last).collect().height > 0
    )


def _facts_of(run: Run, version: int) -> pl.LazyFrame:
    """Without the damaged files, whose repair stays."""
    state = Snapshot(run.transaction.store, record.read(run.transaction.store, version))
    intact = [file for file in state.files(FACTS) if state.is_intact(file.key, file)]
    return state.scan(FACTS, intact).select(*_LINE, *_VALUES)
