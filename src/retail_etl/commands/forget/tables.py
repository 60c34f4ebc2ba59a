"""Forgetting in the tables: every column of text of every one, so that they follow the redacted archives."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from retail_etl.checks.mentions import Mentions
from retail_etl.checks.redaction import personal_extras
from retail_etl.execution import dimension_tables
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.plan import PLACE_FIELDS, Plan
from retail_etl.model.columns import LINE, ROW, WIDTH
from retail_etl.model.tables import DECISIONS, FILES, HELD, REJECTS, RUNS, TABLES, Table
from retail_etl.readers.sheet import as_json, from_json, name_columns
from retail_etl.star.dimensions import CUSTOMERS, DIMENSIONS, LOCATIONS, PRODUCTS

_DERIVED_FROM = (
    (CUSTOMERS, "C", pl.col("customer_name")),
    (PRODUCTS, "P", pl.col("product_name")),
    (LOCATIONS, "L", identity.place(map(pl.col, PLACE_FIELDS))),
)
_FOLDED = {table.name for one in DIMENSIONS for table in (one.table, one.history) if table}

c = pl.col


def redact(run: Run, others: dict[str, str], row_keys: dict[str, str]) -> dict[str, int]:
    """Returns how many rows have changed, by table.

    Args:
        others: The names of the customers whose own are like a forgotten one, by id.
        row_keys: New keys for old ones.
    """
    transaction, changed = run.transaction, Counter[str]()
    editor = _Editor(run, others, {"row_key": row_keys})
    editor.renamed.update(editor.new_ids())
    fixes = editor.fixes()
    run.ledger.write(Mentions(run.forgotten.mentions.marks.clear()))  # to be edited with the rest
    # The ledger comes last, since the others need its plans as they were.
    for table in sorted(TABLES.values(), key=lambda table: table in (FILES, RUNS)):
        for file in transaction.stage.files(table) if table.name not in _FOLDED else ():
            rows = transaction.stage.read(table, [file])
            edited = editor.edited(table, rows, fixes)
            if count := (edited.hash_rows() != rows.hash_rows()).sum():
                transaction.swap(table, [file], transaction.stage.write(table, edited))
                changed[table.name] += int(count)
    run.read_the_ledger_again()
    touched = [one for one in DIMENSIONS if changed[one.sightings.name]]
    dimension_tables.refold_all(transaction, run.in_force(), touched)
    return changed


def cells_of_rejects(
    run: Run, rows: pl.DataFrame
) -> Iterator[tuple[pl.DataFrame, Plan, pl.DataFrame]]:
    """Each reading's rejects that have cells, with its plan, and with those as a table of text."""
    for own in rows.drop_nulls("raw").sort(LINE).partition_by("file_id"):
        plan = run.ledger.get(own["file_id"][0]).frozen_plan()
        is_malformed = (c("state") != "resolved") & (c("reasons") == "malformed_row")
        width = pl.when(is_malformed).then(0).alias(WIDTH)
        yield own, plan, from_json(plan.header, own["raw"]).hstack(own.select(width, LINE))


@dataclass
class _Editor:
    run: Run
    others: dict[str, str]
    renamed: dict[str, dict[str, str]]  # by column, new values for old ones

    def edited(self, table: Table, rows: pl.DataFrame, fixes: dict[int, str]) -> pl.DataFrame:
        rows = self._without_details(rows)
        if table is REJECTS:
            rows = self._with_redacted_cells(rows)
        if table is DECISIONS:
            rows = rows.with_columns(
                cells=c("decision_id").replace_strict(
                    fixes, default=c("cells"), return_dtype=pl.String
                )
            )
        renamed = (name for name in rows.columns if self.renamed.get(name))
        return rows.with_columns(c(name).replace(self.renamed[name]) for name in renamed)

    def _without_details(self, rows: pl.DataFrame) -> pl.DataFrame:
        forgotten, carried = self.run.forgotten, self.run.transaction.stage.carried
        of_customer = [one for one in ("customer_name", "same_as", *carried) if one in rows.columns]
        apart = {"raw", "cells", *of_customer}
        rows = forgotten.mentions.scrubbed_rows(
            rows, [one for one in rows.columns if one not in apart]
        )
        if not of_customer:
            return rows
        owners = rows["customer_id"].replace_strict(
            self.others, default=None, return_dtype=pl.String
        )
        owners = owners.fill_null(rows.get_column("customer_name", default=owners))
        rows = forgotten.mentions.scrubbed_rows(rows, of_customer, owners)
        is_theirs = c("customer_id").is_in(forgotten.ids.implode())
        return rows.with_columns(
            pl.when(~(is_theirs & self._is_personal(name, rows))).then(name) for name in of_customer
        )

    def _is_personal(self, column: str, rows: pl.DataFrame) -> pl.Expr:
        """A carried column that decides whether a row counts stays, as it does in the archive."""
        if column in ("customer_name", "same_as"):
            return pl.lit(True)
        theirs = rows.filter(c("customer_id").is_in(self.run.forgotten.ids.implode()))
        readings = self.run.ledger.get_all(theirs["file_id"].unique())
        keeping = [
            one.file_id
            for one in readings
            if one.plan and column not in personal_extras(one.frozen_plan().contract)
        ]
        return ~c("file_id").is_in(keeping)

    def new_ids(self) -> dict[str, dict[str, str]]:
        """An id that was derived from a mention becomes the one that the redacted text derives."""
        stage, found = self.run.transaction.stage, {}
        for dimension, letter, text in _DERIVED_FROM:
            names = [name for name in dimension.table.names if name in HELD.names]
            tables = (dimension.sightings, HELD)
            before = pl.concat(stage.scan(one).select(names) for one in tables).unique().collect()
            old, new = (
                identity.derived(letter, rows.select(text).to_series())
                for rows in (before, self._without_details(before))
            )
            moves = (before[dimension.key] == old) & (old != new)
            found[dimension.key] = dict(zip(old.filter(moves), new.filter(moves), strict=True))
        return found

    def _with_redacted_cells(self, rejects: pl.DataFrame) -> pl.DataFrame:
        forgotten = self.run.forgotten
        for own, plan, text in cells_of_rejects(self.run, rejects):
            header = name_columns(forgotten.without_mentions(plan.header))
            edited = forgotten.redacted(text, plan)
            if header != plan.header or not edited.equals(text):
                raw = edited.select(raw=as_json(header, edited)).to_series()
                rejects = rejects.update(own.select("reject_id", raw), on="reject_id")
        return rejects

    def fixes(self) -> dict[int, str]:
        """The new cells of each fix that changes. It is redacted as a part of its row."""
        stage, found = self.run.transaction.stage, {}
        fixes = stage.scan(DECISIONS).drop_nulls("cells")
        rows = stage.scan(REJECTS).select(*ROW, "raw").join(fixes, on=ROW, how="right")
        for own in rows.collect().partition_by("file_id"):
            plan = self.run.ledger.get(own["file_id"][0]).frozen_plan()
            patches = [json.loads(cells) for cells in own["cells"]]
            whole = [
                json.loads(raw or "{}") | {name: value or None for name, value in patch.items()}
                for raw, patch in zip(own["raw"], patches, strict=True)
            ]
            text = from_json(plan.header, pl.Series(map(json.dumps, whole))).with_columns(
                pl.int_range(pl.len()).alias(LINE), pl.lit(None, pl.Int32).alias(WIDTH)
            )
            text = self.run.forgotten.redacted(text, plan)
            after = map(json.loads, text.select(as_json(plan.header, text)).to_series())
            for number, patch, old, new in zip(
                own["decision_id"], patches, whole, after, strict=True
            ):
                if (cleaned := self._patch(patch, old, new)) != patch:
                    found[number] = json.dumps(cleaned, ensure_ascii=False)
        return found

    def _patch(
        self, patch: dict[str, str], old: dict[str, str], new: dict[str, str]
    ) -> dict[str, str]:
        """Where the fix said who the customer is, their id now does, in its own column."""
        ids = (
            name
            for name in new
            if new[name] in self.run.forgotten.ids and new[name] != old.get(name)
        )
        names = list(dict.fromkeys([*patch, *ids]))
        values = (new.get(name) or "" for name in names)
        return dict(zip(self.run.forgotten.without_mentions(names), values, strict=True))
