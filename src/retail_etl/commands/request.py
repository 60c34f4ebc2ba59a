"""What a load is asked to do, and which of its settings are for which file."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from retail_etl.contract.given import layer, overlaid
from retail_etl.model.wording import label_of
from retail_etl.readers.sheet import Sheet
from retail_etl.sources.inputs import Input

PerFile = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Request:
    """The inputs, in order, and their settings.

    Attributes:
        received_at: Places the files among the stored ones by that time, rather than last.
        passed_over: What a folder or pattern held beside the inputs.
        sample: For a trial: read this in place of the one input's sheets.
        per_file: Further settings, by a file's name or a sheet's label. Unless it is None, an
            answer too is only for the files that raised its question.
    """

    inputs: list[Input]
    given: dict[str, Any]
    received_at: dt.datetime | None = None
    passed_over: tuple[str, ...] = ()
    sample: Sheet | None = None
    per_file: PerFile | None = None

    def given_to(self, file: Input, sheet: str | None = None) -> dict[str, Any]:
        names = dict.fromkeys([*reversed(file.members), file.name, label_of(file.name, sheet)])
        own = [settings for name in names if (settings := (self.per_file or {}).get(name))]
        return layer(self.given, *own).given() if own else dict(self.given)

    def answered(self, settings: Mapping[str, Any], files: Iterable[str]) -> "Request":
        if self.per_file is None:
            return replace(self, given=layer(self.given, settings).given())
        own = {name: overlaid(self.per_file.get(name, {}), settings) for name in files}
        return replace(self, per_file={**self.per_file, **own})
