"""The names that `import retail_etl` offers: the verbs of the command line, with typed results."""

from retail_etl.api.answering import answer, forget_answer, questions, remembered
from retail_etl.api.fixing import fix, open_rejects
from retail_etl.api.history import compact, dismiss, forget, rebuild, replay, undo
from retail_etl.api.loading import init, load, preview, validate
from retail_etl.api.month_end import changes, statement
from retail_etl.api.publishing import ddl, publish
from retail_etl.api.queries import decisions, rejects, run, runs, sql, trace, verify
from retail_etl.api.reporting import dashboard, report
from retail_etl.api.sampling import sample
from retail_etl.api.watching import Watched, WatchedFile, watch
from retail_etl.contract.given import Settings
from retail_etl.contract.model import Contract, Rule
from retail_etl.model.errors import (
    ChangedError,
    RefusedError,
    RetailEtlError,
    StorageError,
    UsageError,
    WarehouseError,
)
from retail_etl.model.month_end import Changes, Statement
from retail_etl.model.previews import OpenReject, Preview
from retail_etl.model.results import (
    Answer,
    Decision,
    Question,
    RejectSummary,
    Remembered,
    RunResult,
    Trace,
    Validation,
    Verification,
    WaitingQuestion,
)
from retail_etl.reports.dashboard.model import Dashboard
from retail_etl.synthetic.exports import Sample
from retail_etl.targets.publication import Publication
from retail_etl.web.serving import serve

__all__ = [
    "Answer",
    "ChangedError",
    "Changes",
    "Contract",
    "Dashboard",
    "Decision",
    "OpenReject",
    "Preview",
    "Publication",
    "Question",
    "RefusedError",
    "RejectSummary",
    "Remembered",
    "RetailEtlError",
    "Rule",
    "RunResult",
    "Sample",
    "Settings",
    "Statement",
    "StorageError",
    "Trace",
    "UsageError",
    "Validation",
    "Verification",
    "WaitingQuestion",
    "WarehouseError",
    "Watched",
    "WatchedFile",
    "answer",
    "changes",
    "compact",
    "dashboard",
    "ddl",
    "decisions",
    "dismiss",
    "fix",
    "forget",
    "forget_answer",
    "init",
    "load",
    "open_rejects",
    "preview",
    "publish",
    "questions",
    "rebuild",
    "rejects",
    "remembered",
    "replay",
    "report",
    "run",
    "runs",
    "sample",
    "serve",
    "sql",
    "statement",
    "trace",
    "undo",
    "validate",
    "verify",
    "watch",
]
