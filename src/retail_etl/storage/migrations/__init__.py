"""Bringing a warehouse of an earlier format up to this release's, in one transaction.

A step keeps every row, id and figure, and needs no archive, since those may be pruned. A column
that is new to a table needs no step: a file that lacks it is read as null there.
"""

from collections.abc import Callable

from retail_etl.storage.migrations import format_2
from retail_etl.storage.record import FORMAT
from retail_etl.storage.transaction import Transaction

# By the format that each leads to.
_STEPS: dict[int, Callable[[Transaction], None]] = {2: format_2.upgrade}


def upgrade(transaction: Transaction) -> None:
    for target in range(transaction.base.format + 1, FORMAT + 1):
        _STEPS[target](transaction)
