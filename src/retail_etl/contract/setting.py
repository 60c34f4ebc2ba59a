"""What is said once about each setting, for the command line, the HTTP API, the pages and `init`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class Lifetime(Enum):
    """For how long a setting holds once it is given."""

    RUN = auto()  # for this command only; it changes no row
    FILE = auto()  # for these bytes, also when they are read again
    LAYOUT = auto()  # also for later files of this source and header
    HINT = auto()  # the same, but a later file's own proof wins


@dataclass(frozen=True, eq=False)
class Setting:
    """The description that a field of `Contract` carries in its annotation.

    Attributes:
        meaning: One sentence, for `--help`, the HTTP API and the contract that `init` writes.
        flag: Its flag on the command line, if it has one.
        value: A word for the flag's value, in `--help`.
        example: A value for `init` to show. Without one, `init` does not offer the setting.
        label: Its name on a page. Without one, the pages do not offer the setting.
        choices: What each value means, in the words of a shop.
    """

    meaning: str
    lifetime: Lifetime = Lifetime.FILE
    flag: str | None = None
    value: str | None = None
    example: object = None
    label: str | None = None
    choices: Mapping[str, str] = field(default_factory=dict)
