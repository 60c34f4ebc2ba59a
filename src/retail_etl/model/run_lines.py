"""The ledger as a list to read, and what a page must know of the warehouse to offer choices."""

import datetime as dt
from typing import Literal

from retail_etl.model.results import Money, Result, Status

Standing = Literal["in_force", "partly", "replaced", "undone"]


class Change(Result):
    currency: str | None
    amount: Money


class RunLine(Result):
    """One run.

    Attributes:
        standing: Of a load, whether its readings still count. Any run may be `undone`.
        replaced_by: The run whose reading of the same bytes counts instead.
        revenue: By how much it moved revenue at the time.
    """

    run_id: str
    started_at: dt.datetime
    command: str
    status: Status
    undone_by: str | None
    files: list[str] | None
    rows_read: int
    rows_accepted: int
    rows_rejected: int
    amount_accepted: Money | None
    sources: list[str]
    standing: Standing | None
    replaced_by: str | None
    revenue: list[Change]
    can_be_undone: bool


class Overview(Result):
    """`months` run from the first sale's to the last one's. `into` are the currencies that have rates."""

    runs: int
    sources: list[str]
    months: list[str]
    into: list[str]

    @property
    def periods(self) -> list[str]:
        """Newest first: the months, then their quarters and years, and `all`."""
        months = self.months[::-1]
        quarters = (f"{month[:4]}-Q{(int(month[5:]) + 2) // 3}" for month in months)
        return list(dict.fromkeys([*months, *quarters, *(month[:4] for month in months), "all"]))

    def month_to_close(self, today: dt.date) -> str:
        """The last that is over or, while none is, the first."""
        return max((one for one in self.months if one < f"{today:%Y-%m}"), default=self.months[0])
