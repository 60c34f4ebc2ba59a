"""What `publish` returns."""

from collections.abc import Mapping
from typing import Literal

from retail_etl.model.results import Result


class PublishedTable(Result):
    """The rows that the target now holds, and how many were written and removed to get there."""

    rows: int
    written: int = 0
    removed: int = 0


class Publication(Result):
    """`target` never holds a password. `run_id` is the run whose tables the target now holds."""

    target: str
    status: Literal["published", "unchanged"]
    run_id: str
    message: str
    tables: dict[str, PublishedTable]

    @classmethod
    def of(cls, target: str, run_id: str, tables: Mapping[str, PublishedTable]) -> "Publication":
        changed = any(table.written or table.removed for table in tables.values())
        return cls(
            target=target,
            status="published" if changed else "unchanged",
            run_id=run_id,
            message=f"Published run {run_id} to {target}."
            if changed
            else f"{target} already holds run {run_id}.",
            tables=dict(tables),
        )
