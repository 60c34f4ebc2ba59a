"""What a request can say. A parameter that is not known is an error, so that a mistyped one cannot load a file."""

from typing import Annotated, Any, get_type_hints

from fastapi import Body, Path
from pydantic import BaseModel, ConfigDict, Field, create_model

from retail_etl.api.reporting import Selection
from retail_etl.contract.model import FIELDS, FLAGGED, PAIRED, Contract, pairs
from retail_etl.model import limits

Name = Annotated[
    str,
    Path(
        max_length=255,
        pattern=r"^[^/\\\x00-\x1f\x7f]+$",
        description="What the ledger will call the file.",
    ),
]
RunId = Annotated[str, Path(description="A run's id, an end of it, or `last`.", examples=["last"])]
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


class Matching(Parameters):
    run_id: str | None = Field(None, min_length=1, description="Only the rejects of this run.")
    reason: str | None = Field(
        None, min_length=1, description="Only the rejects with this reason code."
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


# The contract's settings that have a flag, under the names that a result's `question` uses.
_TYPES = get_type_hints(Contract, include_extras=True)
_SETTINGS: dict[str, Any] = {
    name: (
        (list[str] if name in PAIRED else _TYPES[name]) | None,
        Field(None, description=setting.meaning),
    )
    for name, setting in FLAGGED.items()
    if name not in ("columns", "query", "tables")  # a server runs nobody's SQL
} | {f"columns.{field}": (str | None, None) for field in FIELDS}
_WithSettings: Any = create_model("WithSettings", __base__=Parameters, **_SETTINGS)


class HowToRead(_WithSettings, Trial):
    pass


class Retry(HowToRead, Chosen):
    pass
