"""Messages for people who have no terminal.

A message names its cause and then, in sentences of their own, the ways out. Those that need a flag
or a command are of no use on a page, which has its own controls. Stored runs hold such messages too.
"""

import re

from retail_etl.contract.given import SETTINGS
from retail_etl.contract.in_words import FIELD_NAMES
from retail_etl.model.results import RunResult
from retail_etl.web.wording import REASONS

_FLAG = re.compile(r"(?<![^\s(`])--([a-z]+(?:-[a-z]+)*)\b")
_COMMAND = re.compile(
    r"retail-etl [a-z]|`(load|replay|rejects|decisions|undo|rebuild|verify|publish)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z`])")
_SETTING = re.compile(r"(?:The settings cannot be used: )?`(\w+)[^`]*`")
_WORDS = {code: reason.lower() for code, reason in REASONS.items()} | FIELD_NAMES
# In quotes, such a word is the file's own.
_CODE = re.compile(r"(?<![\w“'])[a-z]+(?:_[a-z]+)+(?![\w”'.])|(?<= )[a-z]+(?:_[a-z]+)+(?=\.( |$))")


def plain(message: str) -> str:
    """The message without flags, commands and codes.

    Example:
        >>> plain("Its encoding is not clear. Name it with --encoding.")
        'Its encoding is not clear.'
    """
    cause, *ways_out = _SENTENCE_END.split(message)
    kept = [one for one in ways_out if not (_FLAG.search(one) or _COMMAND.search(one))]
    text = " ".join([_FLAG.sub(lambda flag: f"“{flag[1].replace('-', ' ')}”", cause), *kept])
    text = _SETTING.sub(lambda name: _setting(name[1]), text)
    return _CODE.sub(lambda code: _WORDS.get(code[0], code[0]), text)


def _setting(name: str) -> str:
    label = SETTINGS[name].label if name in SETTINGS else None
    return f"“{label or name.replace('_', ' ')}”"


def plain_result(result: RunResult) -> RunResult:
    errors = [one.model_copy(update={"message": plain(one.message)}) for one in result.errors]
    return result.model_copy(
        update={
            "message": plain(result.message),
            "warnings": [plain(one) for one in result.warnings],
            "not_read": [plain(one) for one in result.not_read],
            "errors": errors,
            "next_steps": [],
        }
    )
