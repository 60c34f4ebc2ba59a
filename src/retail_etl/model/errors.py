"""The errors a user can meet. Each message names the cause and the way out."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retail_etl.model.results import Question


class RetailEtlError(Exception):
    """Base of every expected failure. Anything else is a bug."""


class UsageError(RetailEtlError):
    """A setting, path, query or run id is wrong. Nothing was changed."""


class ChangedError(UsageError):
    """The warehouse is no longer the one that a preview was made on. Nothing was changed."""


class RefusedError(RetailEtlError):
    """An input cannot be loaded as it is. `load` turns this into a result with status `refused`."""

    code = "refused"  # of the result's error


class NoExportError(RefusedError):
    """It is a letter, a list of staff or the like, so no question about its columns would help."""

    code = "no_export"


class AmbiguousError(RefusedError):
    """Two readings of a file give different numbers. An answer to `question` settles it."""

    def __init__(self, message: str, question: "Question | None" = None) -> None:
        super().__init__(message)
        self.question = question

    @property
    def setting(self) -> str | None:
        return self.question.setting if self.question else None


class StorageError(RetailEtlError):
    """The disk or bucket failed. Running the command again is safe, and may help."""


class WarehouseError(RetailEtlError):
    """The stored files do not add up, or this release cannot read them. A retry will not help."""
