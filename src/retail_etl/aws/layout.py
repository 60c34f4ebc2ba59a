"""What a stack's resources are called, and where things lie in its bucket beside the warehouse."""

import re
from dataclasses import dataclass

from retail_etl.model.errors import UsageError
from retail_etl.model.limits import MIB

DEFAULT_NAME = "retail-etl"

INCOMING = "incoming/"
INVALID_DATA = "invalid_data/"
DASHBOARD = "dashboard/index.html"
# Orders given as an execution's input; under incoming/ they would start a second one.
BY_HAND = "_pipeline/by-hand/"
OUTCOMES = "_pipeline/outcomes/"
SETTINGS = "_pipeline/settings.json"
CODE = "_pipeline/code/"
DYNAMODB_PROGRESS = "_pipeline/dynamodb/"
INBOXES = (INCOMING, BY_HAND)
# Where a load or a report writes, and so wherever a customer's details can be.
WRITTEN = ("curated/", "internal/", "raw/", "quarantine/", "staging/", "dashboard/", INVALID_DATA)

PARTITION_KEY, SORT_KEY = "TransactionID", "SourceAndLine"

FILE_BYTES = 512 * MIB
PUT_BYTES = 4 * MIB  # in Base64, this just fits a Lambda function's input

_NAME = r"[a-z](?:-?[a-z0-9])*"


@dataclass(frozen=True)
class Names:
    """The default stack's resources have plain names. Another stack's start with its own."""

    stack: str = DEFAULT_NAME

    def __post_init__(self) -> None:
        if not re.fullmatch(_NAME, self.stack) or len(self.stack) > 30:
            raise UsageError(
                "--name takes up to 30 lower-case letters, digits and single hyphens, as in shop-2."
            )

    def own(self, plain: str) -> str:
        return plain if self.stack == DEFAULT_NAME else f"{self.stack}-{plain}"

    def bucket(self, account: str, region: str) -> str:
        return f"{self.stack}-{account}-{region}"

    @property
    def pipeline(self) -> str:
        return f"{self.stack}-pipeline"

    @property
    def copier(self) -> str:
        return f"{self.stack}-dynamodb"

    @property
    def upload_rule(self) -> str:
        return f"{self.stack}-uploads"

    @property
    def database(self) -> str:
        return self.stack.replace("-", "_")

    @property
    def table(self) -> str:
        return self.own("ValidSalesData")


def stack_of(warehouse: str) -> tuple[str, str]:
    """The name and region of the stack whose bucket this is."""
    if not (found := re.fullmatch(rf"s3://({_NAME})-\d{{12}}-([a-z0-9-]+)/?", warehouse)):
        raise UsageError(
            f"{warehouse} is not a stack's warehouse. A stack has a bucket of its own; choose it by --name."
        )
    return found[1], found[2]
