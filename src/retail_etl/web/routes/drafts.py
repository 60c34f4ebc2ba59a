"""Files that wait on the server while their preview is looked at and changed."""

import uuid
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from retail_etl.api.drafts import Draft
from retail_etl.model.limits import MIB
from retail_etl.model.previews import Preview
from retail_etl.model.results import Result, RunResult
from retail_etl.web.context import Context, ServerContext
from retail_etl.web.drafts import MOST_FILES
from retail_etl.web.parameters import Change, DraftId, Name, RunId, Saving
from retail_etl.web.responses import RUN, UPLOAD, outcome, page, wants_html

router = APIRouter(prefix="/drafts/{draft_id}")


class Shown(Result):
    """A draft's preview, with the `number` to load it by and the `settings` that its files have."""

    number: int
    settings: dict[str, dict[str, Any]]
    preview: Preview


async def _shown(
    request: Request, context: ServerContext, draft_id: str, change: Callable[[Draft], object]
) -> Response:
    def work() -> Shown:
        change(draft := context.drafts.get(draft_id).draft)
        preview = draft.preview()
        return Shown(number=draft.number, settings=draft.said, preview=preview)

    shown = await context.queued(work)
    if wants_html(request):
        return page(request, "draft.html", draft_id=draft_id, **dict(shown))
    return JSONResponse(shown.model_dump(mode="json"))


@router.put("/files/{name}", status_code=204, **UPLOAD)
async def add_file(draft_id: DraftId, name: Name, request: Request, context: Context) -> None:
    """Add the body to the draft. Its first file starts it, under any id."""
    async with context.received(request, name) as file:

        def add() -> None:
            held = context.drafts.get_or_start(draft_id)
            if len(held.draft.files) >= MOST_FILES:
                raise HTTPException(413, f"One load takes {MOST_FILES:,} files at most. Zip them.")
            replaced, kept = held.draft.files.get(name), held.folder / uuid.uuid4().hex
            held.draft.add(name, kept)
            file.path.rename(kept)
            if replaced:
                replaced.unlink()

        await context.queued(add)


@router.put("/questions/{run_id}/answers/{number}", status_code=204)
async def add_answered(
    draft_id: DraftId, run_id: RunId, number: Annotated[int, Path(ge=1, le=8)], context: Context
) -> None:
    """Start the draft with the files of a question that waits, and one of its answers."""

    def add() -> None:
        held = context.drafts.get_or_start(draft_id)
        held.draft.add_answered(run_id, number, held.folder)

    await context.queued(add)


@router.get("", response_model=Shown)
async def preview(draft_id: DraftId, request: Request, context: Context) -> Response:
    """What loading the draft's files together would do."""
    return await _shown(request, context, draft_id, Draft.preview)


@router.patch("", response_model=Shown, max_body_size=MIB)
async def change(draft_id: DraftId, change: Change, request: Request, context: Context) -> Response:
    """Change how some of its files are read, and preview it again."""
    return await _shown(request, context, draft_id, change.apply_to)


@router.post("/load", **RUN)
async def save(
    draft_id: DraftId, given: Annotated[Saving, Query()], request: Request, context: Context
) -> Response:
    """Load what the preview showed. Sent again, it gives the same answer."""

    def work() -> RunResult:
        held = context.drafts.get(draft_id)
        result = held.draft.save(given.preview)
        held.delete_files()
        return result

    return outcome(request, await context.queued(work))


@router.delete("", status_code=204)
async def discard(draft_id: DraftId, context: Context) -> None:
    """Delete the draft and its files."""
    await context.queued(lambda: context.drafts.discard(draft_id))
