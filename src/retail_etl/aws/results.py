"""What the `aws` commands return, beside an upload's `Outcome`."""

import datetime as dt

from retail_etl.aws.inbox import Outcome
from retail_etl.model.results import Result, WaitingQuestion


class Execution(Result):
    name: str
    status: str
    started_at: dt.datetime


class StackStatus(Result):
    name: str
    region: str
    state: str  # CloudFormation's
    paused: bool
    warehouse: str
    api: str
    state_machine: str
    database: str
    table: str | None
    inbox: list[Outcome]  # what waits, runs, has failed or is ignored
    questions: list[WaitingQuestion]
    executions: list[Execution]  # the latest, newest first


class StackChange(Result):
    message: str
    warehouse: str | None = None
    api: str | None = None
    started: int = 0  # uploads that were waiting
