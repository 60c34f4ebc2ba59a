"""A load in the making: some files, what has been said of them, and its latest preview."""

from collections.abc import Container, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from retail_etl.api import answering, loading, queries
from retail_etl.contract.given import layer
from retail_etl.contract.model import Contract
from retail_etl.model.errors import ChangedError, UsageError
from retail_etl.model.previews import Preview
from retail_etl.model.results import RunResult
from retail_etl.sources.inputs import Input
from retail_etl.sources.names import by_name

Said = dict[str, dict[str, Any]]  # settings, by a file's name or a sheet's label


@dataclass
class Draft:
    """What `save` loads is what `preview` showed last, or nothing.

    Attributes:
        number: Of the latest preview.
    """

    warehouse: str
    contract: Contract
    files: dict[str, Path] = field(default_factory=dict)
    said: Said = field(default_factory=dict)
    number: int = 0
    saved: RunResult | None = None
    _shown: Preview | None = None

    def add(self, name: str, path: Path) -> None:
        self._require_unsaved()
        self.files[name], self._shown = path, None

    def add_answered(self, run_id: str, number: int, folder: Path) -> None:
        """Take up the files of a question that waits, with one of its answers."""
        request = answering.answered(run_id, number, self.warehouse, folder)
        for file in request.inputs:
            self.add(file.name, file.path)
            self.said[file.name] = request.given
        self.said |= {label: dict(own) for label, own in (request.per_file or {}).items()}

    def leave_out(self, names: Iterable[str]) -> None:
        """What was said of related tables goes too, since they may now belong together otherwise."""
        self._require_unsaved()
        kept = {name: path for name, path in self.files.items() if name not in set(names)}
        if not kept:
            raise UsageError("That would leave no file to load.")
        self.files, self._shown = kept, None
        self.said = {label: own for label, own in self.said.items() if _is_of(label, kept)}

    def tell(self, labels: Iterable[str], settings: Mapping[str, Any]) -> None:
        """A null takes a setting back. One for a whole file overrules those of its sheets."""
        given = {name: value for name, value in settings.items() if value is not None}
        said = deepcopy(self.said)
        for label in labels:
            own = said.pop(label, {})
            for sheet in (other for other in said if _is_of(other, [label])):
                said[sheet] = _without(said[sheet], settings)
            said[label] = layer(_without(own, settings.keys() - given.keys()), given).given()
        self._try(said)

    def give_column(self, label: str, column: str, field: str | None) -> None:
        """Give a column a field, or none, in all files with that header.

        The field's old column, and the column's old field, are left without.
        """
        layout = next((one for one in self.preview().layouts if label in one.scopes), None)
        if not layout or column not in (one.name for one in layout.columns):
            raise UsageError(f"{label} has no column “{column}”.")
        mapping = layout.mapping
        columns = {old: "" for old, own in mapping.items() if own == column}
        columns |= {field: column} if field else {}
        freed = mapping.get(field) if field else column
        idle = [freed] if freed and freed not in (mapping | columns).values() else []
        said = deepcopy(self.said)
        for scope in layout.scopes:
            own = said.get(scope, {})
            own["unused"] = [name for name in own.get("unused", []) if name != column]
            said[scope] = layer(own, {"columns": columns, "unused": idle}).given()
        self._try(said)

    def start_over(self) -> None:
        self._try({})

    def preview(self) -> Preview:
        """The latest, which is made anew if another run has come since."""
        if not self._shown or self._shown.result.based_on != queries.version(self.warehouse):
            self._try(self.said)
        assert self._shown
        return self._shown

    def save(self, number: int) -> RunResult:
        """Load what the preview with this number showed. Asked again, it gives the same answer.

        Raises:
            ChangedError: If the draft or the warehouse has changed since that preview.
        """
        if self.saved:
            return self.saved
        if not self._shown or number != self.number:
            raise ChangedError("The preview has changed since, so nothing was saved.")
        if self._shown.result.status == "refused":
            raise UsageError("These files cannot be loaded as they are. See their preview.")
        self.saved = loading.load(
            *self._inputs(),
            warehouse=self.warehouse,
            contract=self.contract,
            per_file=self.said,
            if_version=self._shown.result.based_on,
        )
        return self.saved

    def _try(self, said: Said) -> None:
        """Settings that cannot be used raise an error, and are not kept."""
        self._require_unsaved()
        self._shown = loading.preview(
            *self._inputs(), warehouse=self.warehouse, contract=self.contract, per_file=said
        )
        self.said, self.number = said, self.number + 1

    def _inputs(self) -> list[Input]:
        return [Input(name, self.files[name]) for name in sorted(self.files, key=by_name)]

    def _require_unsaved(self) -> None:
        if self.saved:
            raise UsageError(
                "These files are loaded. To read them in another way, send them again."
            )


def _is_of(label: str, names: Iterable[str]) -> bool:
    return any(label == name or label.startswith(f"{name} [") for name in names)


def _without(settings: dict[str, Any], names: Container[str]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in names}
