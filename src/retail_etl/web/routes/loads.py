"""Loading a file in one request, and the questions and answers that loads leave."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from retail_etl.api import answering, loading
from retail_etl.model.results import Remembered, WaitingQuestion
from retail_etl.web.context import Context
from retail_etl.web.parameters import AnswerId, HowToRead, Name
from retail_etl.web.responses import RUN, UPLOAD, outcome

router = APIRouter()


@router.put("/files/{name}", **RUN, **UPLOAD)
async def load(
    name: Name, given: Annotated[HowToRead, Query()], request: Request, context: Context
) -> Response:
    """Load the body as one export. Sending the same bytes again changes nothing, so a retry is safe."""
    async with context.received(request, name) as file:
        options = given.options() | {"contract": context.contract}
        return outcome(request, await context.in_turn(loading.load, file, **options))


@router.get("/questions")
def questions(context: Context) -> list[WaitingQuestion]:
    """The questions that loads have asked and nobody has answered, oldest first."""
    return [] if context.is_empty() else answering.questions(warehouse=context.warehouse)


@router.get("/answers")
def remembered(context: Context) -> list[Remembered]:
    """The answers that later files of the same source and header take."""
    return [] if context.is_empty() else answering.remembered(warehouse=context.warehouse)


@router.delete("/answers/{answer_id}", **RUN)
async def forget_answer(answer_id: AnswerId, request: Request, context: Context) -> Response:
    """Let later files go without this answer."""
    return outcome(request, await context.in_turn_and_publish(answering.forget_answer, answer_id))
