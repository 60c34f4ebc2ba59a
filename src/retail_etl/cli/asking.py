"""Questions on the command line: asked on a terminal, and elsewhere printed as commands."""

import sys
from collections.abc import Callable
from typing import Any

from retail_etl.cli.output import say
from retail_etl.cli.summary import finish, repeating, show
from retail_etl.contract.given import overlaid
from retail_etl.model.results import Answer, Question, RunResult
from retail_etl.sources.names import without_password

Settings = dict[str, Any]


def run_and_ask(
    run: Callable[[Settings], RunResult],
    settings: Settings,
    *,
    as_json: bool,
    can_repeat: bool = True,
) -> RunResult:
    """Run the command and show its result. On a terminal, put its question and go on.

    Args:
        can_repeat: False if the input is a stream, which cannot be read a second time.
    """
    may_ask = can_repeat and not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    result = run(settings)
    while may_ask and result.question:
        is_refused = result.status == "refused"
        if not is_refused:
            show(result)
        if not (answer := _ask(result.question)):
            if is_refused:
                break
            return result
        settings = overlaid(settings, answer.settings)
        say()
        result = run(settings)
    finish(result, as_json, repeating(["retail-etl", *map(without_password, sys.argv[1:])]))
    return result


def _ask(question: Question) -> Answer | None:
    say(f"\n{question.text}", "bold")
    for number, answer in enumerate(question.answers, 1):
        say(f"  {number}. {answer.label}")
        say(f"     {answer.effect}", "dim")
    numbers = {str(number): answer for number, answer in enumerate(question.answers, 1)}
    while True:
        try:
            typed = input("Type its number, or only Enter to decide later: ").strip()
        except (EOFError, KeyboardInterrupt):
            say()
            return None
        if not typed or typed in numbers:
            return numbers.get(typed)
