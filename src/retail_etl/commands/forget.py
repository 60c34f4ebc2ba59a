"""Forget a person: their details leave every table, version, reject, report and archive, and their orders stay."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from retail_etl.checks import orders, redaction
from retail_etl.checks.redaction import REDACTED
from retail_etl.commands import compact
from retail_etl.contract.headers import simplify, synonyms
from retail_etl.execution import dimension_tables
from retail_etl.execution.job import Job
from retail_etl.execution.run import Run
from retail_etl.infer import identity
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import LINE, OVERFLOW, ROW, WIDTH
from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.model.results import RunResult
from retail_etl.model.tables import (
    CUSTOMER_SIGHTINGS,
    CUSTOMERS,
    DECISIONS,
    FILES,
    FORGOTTEN,
    HELD,
    LINE_TABLES,
    REJECTS,
    TABLES,
    UNKNOWN,
)
from retail_etl.model.wording import plural
from retail_etl.readers.sheet import Sheet, as_json, cell, from_json, name_columns
from retail_etl.star import dimensions
from retail_etl.storage import archive

_FREE_TEXT = {
    "product_name",
    "category",
    "store",
    "name",
    "sheet",
    "report",
    "warnings",
    "plan",
    "contract",
}

c = pl.col


def forget(job: Job, customer_id: str) -> RunResult:
    """`customer_id` may also be the email or name that a derived id was made from."""
    if not customer_id.strip() or customer_id.strip().startswith(UNKNOWN):
        raise UsageError("Name one customer's id, from dim_customers.")
    return compact.fenced(job, lambda run: _Forgetting(run, customer_id.strip()).result())[0]


def _anywhere(secret: str) -> str:
    words = r"[\s_]*".join(map(pl.escape_regex, secret.split()))
    return rf"(?:\b|_){words}(?:\b|_)" if secret[0].isalnum() and secret[-1].isalnum() else words


def _fitting(plan: Plan | None, sheet: Sheet) -> Plan | None:
    return plan if plan and plan.header == sheet.header else None


@dataclass
class _Forgetting:
    run: Run
    asked: str
    ids: pl.Series = field(init=False)
    # Their names and emails, as the files spell them.
    secrets: set[str] = field(default_factory=set)

    def result(self) -> RunResult:
        run, transaction = self.run, self.run.transaction
        # What was typed may itself be an email or a name, which must not be stored.
        self.ids = pl.Series([self.asked, identity.derive("C", self.asked)])
        found = self._collect_secrets()
        if not found and not self.ids.is_in(run.forgotten.implode()).any():
            raise UsageError(
                "There is no such customer. Find their id with `retail-etl sql` in dim_customers."
            )
        # Once forgotten, nothing else spells it.
        if self.asked not in found and re.search(r"[\s@]", self.asked):
            self.secrets.add(self.asked)
        self.ids = pl.Series(
            sorted({*found, *(identity.derive("C", secret) for secret in self.secrets)}),
            dtype=pl.String,
        )
        redacted = self._from_archives()
        run.decisions.add(pl.DataFrame({"kind": ["forget"]}))
        # From here on the ledger's tables are edited like any others.
        run.ledger.write()
        run.decisions.write()
        self._from_fixes()
        self._from_rejects()
        self._from_tables()
        self._from_reports()
        transaction.append(
            FORGOTTEN,
            self.ids.filter(~self.ids.is_in(run.forgotten.implode())).to_frame("customer_id"),
        )
        transaction.oldest = transaction.version
        message = f"Forgot the customer, kept their orders, and redacted {plural(redacted, 'archived file')}."
        result = RunResult(run_id=run.job.run_id, command="forget", status="done", message=message)
        namesakes = (
            transaction.stage.scan(CUSTOMERS)
            .filter(self._mentions(c("customer_name")))
            .collect()["customer_id"]
        )
        result.warnings = [
            f"Customer {other} has the same name, and was kept." for other in namesakes.head(10)
        ]
        return result

    def _archives(self) -> Iterator[tuple[list[int], str, list[tuple[Sheet, Plan | None]] | None]]:
        """Each archive's readings, key and sheets. One that is no table has None."""
        ledger, job = self.run.ledger, self.run.job
        archives = ledger.files.drop_nulls("archive").group_by("archive").agg("file_id")
        for key, file_ids in archives.iter_rows():
            readings = ledger.get_all(file_ids)
            exports = (one for one in readings if one.plan and not one.replay_of)
            plans = {reading.sheet: reading.frozen_plan() for reading in exports}
            try:
                sheets = archive.open_archived(job.store, readings[0], job.workdir)
                sheets = archive.as_read(sheets, plans, job.workdir)
            except RefusedError:
                yield file_ids, key, None
            else:
                yield file_ids, key, [(one, _fitting(plans.get(one.name), one)) for one in sheets]

    def _reject_texts(
        self, rows: pl.DataFrame
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame, Plan]]:
        """Each reading's rejects that have cells, with those as a table of text, and its plan."""
        for own in rows.drop_nulls("raw").sort(LINE).partition_by("file_id"):
            plan = self.run.ledger.get(own["file_id"][0]).frozen_plan()
            is_open = c("state") != "resolved"
            width = pl.when(is_open & (c("reasons") == "malformed_row")).then(0).alias(WIDTH)
            yield own, from_json(plan.header, own["raw"]).hstack(own.select(width, LINE)), plan

    def _collect_secrets(self) -> set[str]:
        """Returns the ids under which the person was found."""
        stage, found = self.run.transaction.stage, set[str]()

        def look(text: pl.DataFrame, plan: Plan) -> None:
            rows = orders.identified(text, plan)
            rows = rows.filter(redaction.is_forgotten(rows, plan, self.ids), c(OVERFLOW).is_null())
            found.update(one for one in rows["customer_id"] if not one.startswith(UNKNOWN))
            email = pl.when(plan.text("customer_id").str.contains("@")).then(
                plan.text("customer_id")
            )
            for told in (identity.customer_name(plan), plan.text("customer_email"), email):
                self.secrets.update(rows.with_columns(_told=told)["_told"].drop_nulls())

        seen = (
            stage.scan(CUSTOMER_SIGHTINGS)
            .filter(c("customer_id").is_in(self.ids.implode()))
            .collect()
        )
        held = stage.scan(HELD).filter(c("customer_id").is_in(self.ids.implode())).collect()
        seen = pl.concat([rows.select("customer_id", "customer_name") for rows in (seen, held)])
        found.update(seen["customer_id"])
        self.secrets.update(seen["customer_name"].drop_nulls())
        for file in stage.files(REJECTS):
            for _, text, plan in self._reject_texts(stage.read(REJECTS, [file])):
                look(text, plan)
        for _, _, sheets in self._archives():
            for sheet, sheet_plan in sheets or ():
                if sheet_plan:
                    for part in sheet.parts:
                        with suppress(RefusedError):
                            look(part.read(), sheet_plan)
        self.secrets = {secret for secret in self.secrets if not re.match(identity.DERIVED, secret)}
        return found

    @property
    def _pattern(self) -> str:
        """Full names and emails, anywhere in a text. One word could be anything, so it counts only as a whole cell."""
        return "(?i)" + (
            "|".join(_anywhere(one) for one in self.secrets if re.search(r"[\s@]", one))
            or r"[^\s\S]"
        )

    def _mentions(self, text: pl.Expr) -> pl.Expr:
        whole = text.str.to_lowercase().is_in([secret.lower() for secret in self.secrets])
        return (whole | text.str.contains(self._pattern)).fill_null(False)

    def _scrubbed(self, text: pl.Expr) -> pl.Expr:
        return text.str.replace_all(self._pattern, REDACTED)

    def _edit(
        self, text: pl.DataFrame, plan: Plan | None, header: Sequence[str] = ()
    ) -> pl.DataFrame:
        cells = [name for name in text.columns if name not in (LINE, WIDTH)]
        if plan is None:  # nothing says which cells are harmless
            whole_row = pl.concat_str(cells, separator=" ", ignore_nulls=True)
            # As an export has them, without their source.
            numbers = [own.rpartition(":")[2] for own in self.ids]
            by_id = (
                c(cell(index)).is_in(numbers)
                for index, name in enumerate(header)
                if simplify(name) in self._id_headers
            )
            theirs = pl.any_horizontal(
                *(self._mentions(one) for one in (*(c(name) for name in cells), whole_row)), *by_id
            )
            return text.with_columns(
                pl.when(~theirs.fill_null(False)).then(name).alias(name) for name in cells
            )
        redacted = archive.without_forgotten(self.ids)(text, plan, header)
        scrubbed = {name: self._scrubbed(c(name)) for name in cells}
        # Beside an id or email of its own, it is a namesake's.
        if name := plan.columns.get("customer_name"):
            other = pl.coalesce(plan.text("customer_id"), plan.text("customer_email")).is_not_null()
            own = plan.cell_of(name)
            scrubbed[own] = (
                pl.when(other & c(OVERFLOW).is_null()).then(own).otherwise(scrubbed[own])
            )
        return redacted.with_columns(**scrubbed).select(text.columns)

    @cached_property
    def _id_headers(self) -> set[str]:
        plans = self.run.transaction.stage.read(FILES, columns=["plan"]).to_series().drop_nulls()
        mapped = plans.str.json_path_match("$.columns.customer_id").drop_nulls().unique()
        return {*synonyms()["customer_id"], *map(simplify, mapped)}

    def _from_fixes(self) -> None:
        """A fix holds some of its row's cells. It is redacted as a part of that row."""
        transaction, edited = self.run.transaction, {}
        stage, fixes = transaction.stage, self.run.decisions.all.drop_nulls("cells")
        rows = stage.scan(REJECTS).select(*ROW, "raw").join(fixes.lazy(), on=ROW, how="right")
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
            redacted = self._edit(text, plan)
            after = map(json.loads, redacted.select(as_json(plan.header, redacted)).to_series())
            for number, patch, old, new in zip(
                own["decision_id"], patches, whole, after, strict=True
            ):
                # Where the fix said who the customer is, their id now does, in its own column.
                names = [
                    *patch,
                    *(name for name in new if new[name] and new[name] != old.get(name)),
                ]
                if (cleaned := {name: new.get(name) or "" for name in names}) != patch:
                    edited[number] = json.dumps(cleaned, ensure_ascii=False)
        if edited:
            cells = c("decision_id").replace_strict(edited, default=None).alias("cells")
            transaction.update(DECISIONS, c("decision_id").is_in(list(edited)), cells)

    def _from_rejects(self) -> None:
        transaction = self.run.transaction
        stage = transaction.stage
        for file in stage.files(REJECTS):
            rows, changed = stage.read(REJECTS, [file]), []
            for own, text, plan in self._reject_texts(rows):
                if not (edited := self._edit(text, plan)).equals(text):
                    changed.append(
                        own.select(
                            "reject_id",
                            edited.select(raw=as_json(plan.header, edited)).to_series(),
                        )
                    )
            if changed:
                transaction.swap(
                    REJECTS,
                    [file],
                    stage.write(REJECTS, rows.update(pl.concat(changed), on="reject_id")),
                )

    def _from_tables(self) -> None:
        transaction, theirs = self.run.transaction, c("customer_id").is_in(self.ids.implode())
        nothing = pl.lit(None, pl.String)
        transaction.update(
            CUSTOMER_SIGHTINGS, theirs, nothing.alias("customer_name"), nothing.alias("same_as")
        )
        dimension_tables.refold(transaction, dimensions.CUSTOMERS, self.ids, self.run.in_force())
        transaction.update(HELD, theirs, nothing.alias("customer_name"))
        carried = transaction.stage.carried
        for table in LINE_TABLES if carried else ():
            transaction.update(
                table, theirs, *(pl.when(False).then(name).alias(name) for name in carried)
            )
        kinds = transaction.extras.values()
        texts = [name for name, kind in zip(carried, kinds, strict=True) if kind == "text"]
        for table in TABLES.values():
            names = sorted(_FREE_TEXT & set(table.names)) + (texts if table.holds_lines else [])
            if names:
                mentioned = pl.any_horizontal(c(name).str.contains(self._pattern) for name in names)
                transaction.update(table, mentioned, *(self._scrubbed(c(name)) for name in names))

    def _holds_them(self, sheets: list[tuple[Sheet, Plan | None]]) -> bool:
        for sheet, plan in sheets:
            around = pl.Series(
                "text", [*sheet.titles, *sheet.header, sheet.name], pl.String
            ).to_frame()
            if sheet.format == "other" or around.select(self._mentions(c("text")).any()).item():
                return True  # what cannot be read cannot be shown to be free of them
            try:
                if any(
                    not self._edit(text := part.read(), plan, sheet.header).equals(text)
                    for part in sheet.parts
                ):
                    return True
            except RefusedError:
                return True
        return False

    def _from_archives(self) -> int:
        transaction, count = self.run.transaction, 0
        for file_ids, _, sheets in self._archives():
            if sheets is None or self._holds_them(sheets):
                for sheet, _ in sheets or ():
                    names = pl.select(
                        self._scrubbed(
                            pl.lit(pl.Series([sheet.name, *sheet.header], dtype=pl.String))
                        )
                    ).to_series()
                    sheet.name, sheet.header = names[0], name_columns(names[1:].to_list())
                key, checksum = archive.write_redacted(
                    transaction.store,
                    archive.key_for(transaction.attempt, ""),
                    sheets or [],
                    self._edit,
                )
                transaction.attachments.add(key)
                self.run.ledger.edit(file_ids, archive=key, archive_sha256=checksum)
                count += 1
        return count

    def _from_reports(self) -> None:
        """A report holds no cell, but a file can be named after a person."""
        store = self.run.job.store
        for key in store.keys("quarantine"):
            if key.endswith(("/report.json", "/rejected-orders.json")) and (
                data := store.find(key)
            ):
                scrubbed = (
                    pl.select(self._scrubbed(pl.lit(data.decode(errors="replace")))).item().encode()
                )
                if scrubbed != data:
                    store.put(key, scrubbed)
