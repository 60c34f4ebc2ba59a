"""What a request can say. A parameter that is not known is an error, so that a mistyped one cannot load a file."""

from typing import Annotated, Any, get_type_hints

from fastapi import Body, Path
from pydantic import BaseModel, ConfigDict, Field, create_model

from retail_etl.api.drafts import Draft
from retail_etl.api.reporting import Selection
from retail_etl.contract.given import FLAGGED, PAIRED, pairs
from retail_etl.contract.model import FIELDS, Contract
from retail_etl.model import limits
from retail_etl.model.errors import UsageError

Name = Annotated[
    str,
    Path(
        max_length=255,
        pattern=r"^[^/\\\x00-\x1f\x7f]+$",
        description="What the ledger will call the file.",
    ),
]
RunId = Annotated[str, Path(description="A run's id, an end of it, or `last`.", examples=["last"])]
DraftId = Annotated[str, Path(pattern=r"^[0-9A-Za-z-]{1,64}$", description="Any, of your choice.")]
AnswerId = Annotated[str, Path(max_length=100, examples=["A1-date_order"])]
_Text = Annotated[str, Field(max_length=limits.CELL_BYTES)]
Fixes = Annotated[
    dict[_Text, dict[_Text, _Text | None]],
    Body(min_length=1, max_length=1000, examples=[{"R1-5": {"amount": "12.50"}}]),
]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    token: str | None = Field(
        None, exclude=True, description="In place of the Authorization header."
    )

    def options(self) -> dict[str, Any]:
        """As keyword arguments of the Python API."""
        given = self.model_dump(exclude_defaults=True)
        columns = {
            field: given.pop(key) for field in FIELDS if (key := f"columns.{field}") in given
        }
        given |= {name: pairs(name, given[name]) for name in PAIRED if name in given}
        return given | ({"columns": columns} if columns else {})


class Trial(Parameters):
    dry_run: bool = Field(False, description="Show what would change, and write nothing.")
    if_version: int | None = Field(
        None, description="A dry run's `based_on`. If another run has come since, nothing is saved."
    )


class Saving(Parameters):
    preview: int = Field(description="The `number` of the preview that is to be loaded.")


class Period(Parameters):
    period: str = Field("all", description="Such as `2026-09`, `2026-Q3` or `2026-07..2026-09`.")
    source: str | None = None
    into: str | None = Field(None, description="Convert to this currency.")


class Since(Parameters):
    since: str = Field(description="A run, `previous`, or a day.", examples=["previous"])
    period: str = "all"


class Matching(Parameters):
    run_id: str | None = Field(None, min_length=1, description="Only the rejects of this run.")
    reason: str | None = Field(
        None, min_length=1, description="Only the rejects with this reason code."
    )
    search: str | None = Field(
        None,
        min_length=1,
        description="Only those with this text in their order number, cells or file's name.",
    )


class Paged(Parameters):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=2**31)


class MatchingPaged(Matching, Paged):
    pass


class PagedSelection(Selection):
    offset: int = Field(0, ge=0, le=2**31, exclude=True)


class Chosen(Matching):
    reject_ids: list[str] = Field([], description="Only these rejects.")


class Dismissal(Chosen, Trial):
    but: list[str] = Field([], description="Not these rejects.")


# The contract's settings that have a flag, under the names that a result's `question` uses.
_TYPES = get_type_hints(Contract, include_extras=True)
_OFFERED = [name for name in FLAGGED if name not in ("query", "tables")]  # it runs nobody's SQL
_SETTINGS: dict[str, Any] = {
    name: (
        (list[str] if name in PAIRED else _TYPES[name]) | None,
        Field(None, description=FLAGGED[name].meaning),
    )
    for name in _OFFERED
    if name != "columns"
} | {f"columns.{field}": (str | None, None) for field in FIELDS}
_WithSettings: Any = create_model("WithSettings", __base__=Parameters, **_SETTINGS)


class HowToRead(_WithSettings, Trial):
    pass


class Retry(HowToRead, Chosen):
    pass


class Change(BaseModel):
    """One change to a draft. `files` are names, or the `files` of a question or `scopes` of a layout."""

    model_config = ConfigDict(extra="forbid")

    files: list[_Text] = []
    settings: dict[str, Any] = Field({}, description="For those files. A null takes one back.")
    column: _Text | None = Field(None, description="Give this column of theirs the `field`.")
    field: str | None = None
    leave_out: bool = Field(False, description="Take the files out of the draft.")
    start_over: bool = Field(False, description="Take back all settings of all files.")

    def apply_to(self, draft: Draft) -> None:
        if unknown := self.settings.keys() - set(_OFFERED):
            raise UsageError(f"{min(unknown)!r} is no setting. /openapi.json describes the API.")
        if self.start_over:
            draft.start_over()
        elif self.leave_out:
            draft.leave_out(self.files)
        elif self.column is not None and self.files:
            draft.give_column(self.files[0], self.column, self.field)
        else:
            draft.tell(self.files, self.settings)
