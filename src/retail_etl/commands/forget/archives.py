"""Forgetting in the archive. A file that does not hold the person stays as it is, byte for byte."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from retail_etl.checks.row_keys import key_columns, keys_of_text
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.model.columns import Decided
from retail_etl.model.errors import RefusedError, WarehouseError
from retail_etl.storage import archive, redacted
from retail_etl.storage.ledger import Reading
from retail_etl.storage.redacted import Original

c = pl.col


@dataclass
class Redacted:
    """What was done.

    Attributes:
        file_ids: One reading of each archive that was redacted.
        row_keys: The new key of each row whose key rested on a mention, by its old one.
    """

    file_ids: list[int] = field(default_factory=list)
    row_keys: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def _by_archive(run: Run) -> Iterator[list[Reading]]:
    archives = run.ledger.files.drop_nulls("archive").group_by("archive", maintain_order=True)
    return map(run.ledger.get_all, archives.agg("file_id")["file_id"].to_list())


def _opened(run: Run, readings: list[Reading]) -> Original:
    """Raises `WarehouseError` if it is missing or damaged."""
    workdir, exports = run.job.workdir, [one for one in readings if one.plan and not one.replay_of]
    plans, first = {one.sheet: one.frozen_plan() for one in exports}, [*exports, *readings][0]
    path, sheets = archive.fetch_intact(run.transaction.store, first, workdir), []
    with suppress(RefusedError):
        sheets = archive.as_read(archive.sheets_at(path, first, workdir), plans, workdir)
    return Original(path, sheets, plans, first.source, str(first.archive).endswith(redacted.SUFFIX))


def readable(run: Run, only: list[int] | None = None) -> Iterator[tuple[list[Reading], Original]]:
    """The archives that are intact, or `only` those of some readings, with all of their readings."""
    for readings in _by_archive(run):
        if only is None or readings[0].file_id in only:
            with suppress(WarehouseError):
                yield readings, _opened(run, readings)


def redact(run: Run) -> Redacted:
    transaction, done = run.transaction, Redacted()
    for readings in _by_archive(run):
        file_ids, key = [one.file_id for one in readings], archive.key_for(transaction.attempt, "")
        try:
            original = _opened(run, readings)
        except WarehouseError:
            # What is left of it cannot be searched. Under a new key, it is swept away.
            run.ledger.edit(file_ids, archive=key)
            done.warnings.append(
                f"The archive of {readings[0].name} was damaged or lost, and is given up. "
                "`retail-etl rebuild FILE` takes the original, without the customer."
            )
            continue
        if original.holds(run.forgotten):
            key, checksum = original.write_without(run.forgotten, transaction.store, key)
            transaction.attachments.add(key)
            run.ledger.edit(file_ids, archive=key, archive_sha256=checksum)
            done.file_ids.append(file_ids[0])
            done.row_keys |= _changed_keys(run, original)
    return done


def _changed_keys(run: Run, original: Original) -> dict[str, str]:
    """A fix finds its row in later exports by its key, and those come without the mention."""
    changed: dict[str, str] = {}
    for _, plan, text in original.tables():
        if plan.role or not plan.mapped:
            continue
        cleaned = run.forgotten.before_the_checks(text, plan)
        order_ids = text.select(identity.clean(plan, "order_id")).to_series()
        touched = order_ids.filter(cleaned.hash_rows() != text.hash_rows())
        if touched.len():
            is_touched = order_ids.is_in(touched.implode(), nulls_equal=True)
            old, new = (
                keys_of_text(rows.filter(is_touched), plan, key_columns(plan))[Decided.ROW_KEY]
                for rows in (text, cleaned)
            )
            changed |= dict(zip(old, new, strict=True))
    return changed
