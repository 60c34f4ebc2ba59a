"""The drafts that a server holds between requests, each with a private folder for its files."""

import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import HTTPException

from retail_etl.api.drafts import Draft
from retail_etl.api.hosting import temporary_folder
from retail_etl.contract.model import Contract

MOST_WAITING, MOST_FILES = 20, 2000
KEPT_SECONDS = 24 * 3600


@dataclass
class Held:
    draft: Draft
    folder: Path
    cleanup: ExitStack
    used_at: float = field(default_factory=time.monotonic)

    def delete_files(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@dataclass
class Drafts:
    """Only the thread that runs the loads changes them."""

    warehouse: str
    contract: Contract
    held: dict[str, Held] = field(default_factory=dict)

    def waiting(self) -> dict[str, list[str]]:
        """The names of the files of each one that is not saved."""
        drafts = {draft_id: held.draft for draft_id, held in list(self.held.items())}
        return {key: list(one.files) for key, one in drafts.items() if one.files and not one.saved}

    def get(self, draft_id: str) -> Held:
        if not (held := self.held.get(draft_id)):
            raise HTTPException(404, "These files are no longer waiting. Choose them again.")
        held.used_at = time.monotonic()
        return held

    def get_or_start(self, draft_id: str) -> Held:
        for other, held in list(self.held.items()):
            if time.monotonic() - held.used_at > KEPT_SECONDS:
                self.discard(other)
        if draft_id not in self.held:
            if len(self.waiting()) >= MOST_WAITING:
                raise HTTPException(
                    429, f"{MOST_WAITING} loads are waiting already. Load or close some of them."
                )
            cleanup = ExitStack()
            folder = cleanup.enter_context(temporary_folder(self.warehouse))
            self.held[draft_id] = Held(Draft(self.warehouse, self.contract), folder, cleanup)
        return self.get(draft_id)

    def discard(self, draft_id: str) -> None:
        if held := self.held.pop(draft_id, None):
            held.cleanup.close()

    def close(self) -> None:
        for draft_id in list(self.held):
            self.discard(draft_id)
