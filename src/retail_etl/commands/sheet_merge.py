"""Merging one sheet of a load, with what only the whole of it, or its neighbours, can prove."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from retail_etl.commands.arrival import Arrival
from retail_etl.commands.relating import Relation
from retail_etl.commands.settings import Resolved
from retail_etl.contract.given import layer
from retail_etl.execution import intake
from retail_etl.execution.merge import Merged
from retail_etl.infer import decide
from retail_etl.infer.decide import Inference
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import AmbiguousError, RefusedError
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.inputs import Input
from retail_etl.storage.ledger import Reading

c = pl.col


@dataclass(frozen=True)
class SheetMerge:
    """One sheet, with the inputs that the run has yet to take."""

    arrival: Arrival
    sheet: Sheet
    resolved: Resolved
    later_inputs: list[Input]

    def until_settled(self, reading: Reading, draft: Plan) -> tuple[Inference, Relation]:
        """Merge it, and again whenever the whole of it shows what its parts could not know."""
        run = self.arrival.run
        before, restore = run.transaction.stage, run.savepoint()
        proved: dict[str, Any] = {}
        while True:
            inference, merged = self._once(reading, draft)
            now = run.ledger.get(reading.file_id)
            relation = Relation(run, before, now, self.resolved, inference.plan, merged)
            if relation.proves_restarts():
                proved = {"restarts": True}
                draft = draft.model_copy(update={"contract": layer(draft.contract.given(), proved)})
            elif not reading.doubt and (doubt := relation.doubt()):
                reading = replace(reading, doubt=doubt.value)
            else:
                inference.proved |= proved
                return inference, relation
            restore()

    def _once(self, reading: Reading, draft: Plan) -> tuple[Inference, Merged]:
        """Infer, check and fold. What the sheet leaves open, a later one of the run may prove."""
        run, hints = self.arrival.run, self.resolved.hints
        is_last = run.ledger.files.filter("in_force", c("position") > reading.position).is_empty()
        take = partial(intake.take_sheet, run, reading, self.sheet, draft, is_last=is_last)
        try:
            return take(hints)
        except AmbiguousError as doubt:
            if not (proof := next(self._proofs(draft, doubt.setting), None)):
                raise
            return take(layer(hints.given(), proof))

    def _proofs(self, plan: Plan, setting: str | None) -> Iterator[dict[str, str]]:
        """What the run's other sheets with the same header prove of a spelling."""
        if setting not in ("date_order", "decimal"):
            return
        for sheet in self._other_sheets(plan):
            for part in sheet.parts if sheet.header == plan.header else ():
                if proved := decide.guess(part.read(), plan, layer()).proved.get(setting):
                    yield {setting: proved}

    def _other_sheets(self, plan: Plan) -> Iterator[Sheet]:
        yield from (sheet for sheet in self.arrival.sheets if sheet is not self.sheet)
        for file in self.later_inputs:
            with suppress(RefusedError):
                yield from open_sheets(file.path, plan.contract, self.arrival.run.job.workdir)
