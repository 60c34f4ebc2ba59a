"""What a load has found out about a whole file. It is frozen in the ledger, and the fold goes by it."""

from enum import StrEnum

from retail_etl.infer.plan import Plan


class Numbering(StrEnum):
    """How a file's orders are numbered, if not with one number for each."""

    DAILY = "daily"  # the numbers start again, so the day is part of the key
    NONE = "none"  # each row is an order, and its day stands in for its number


def numbering(plan: Plan) -> str | None:
    if not plan.has_numbers:
        return Numbering.NONE.value
    return Numbering.DAILY.value if plan.contract.restarts else None


class Doubt(StrEnum):
    """Why a file's changes to stored orders are not simply taken for corrections."""

    UNRELATED = "unrelated"  # it disagrees with most of the stored orders that it repeats
    OLDER = "older"  # it agrees with most, and ends before the file that it would overrule
    RENAMED = "renamed"  # its new store or till repeats another's orders
    RELISTED = "relisted"  # its prices are a product list's, which may have changed since the sale
