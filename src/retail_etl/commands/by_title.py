"""What follows from a sheet's name: returns go with their sales, and expenses are asked about."""

from dataclasses import replace
from typing import Any

import polars as pl

from retail_etl.assemble.tables import Table, says_only
from retail_etl.commands.settings import Resolved
from retail_etl.contract.given import layer
from retail_etl.contract.mapping import map_flag
from retail_etl.contract.model import Field
from retail_etl.contract.questions import about_columns, answer
from retail_etl.contract.vocabulary import vocabulary
from retail_etl.execution.run import Run
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import AmbiguousError, RefusedError
from retail_etl.model.results import Question
from retail_etl.model.tables import FACTS
from retail_etl.readers.sheet import Sheet

_VALUES: tuple[Field, ...] = ("unit_price", "amount", "total")

c = pl.col


def _files_of_sales(run: Run) -> pl.DataFrame:
    return run.ledger.files.filter("in_force", c("role").is_null())


def with_the_source_of_its_sales(run: Run, given: dict[str, Any], layout: str) -> dict[str, Any]:
    """The settings of a table of returns. Raises `AmbiguousError` if it may be of several sources."""
    sources = _files_of_sales(run)["source"].unique().sort().to_list()
    if "source" in given or not sources or len(run.ledger.sources_of(layout)) == 1:
        return given
    if len(sources) == 1:
        return given | {"source": sources[0]}
    answers = [answer(f"They belong to {source}", source=source) for source in sources]
    raise AmbiguousError(
        "it holds returns, and the sales have several sources. Name theirs with --source.",
        Question(
            setting="source", choices=sources, text="Whose returns are they?", answers=answers
        ),
    )


def _currencies(run: Run, source: str) -> list[str]:
    facts = run.transaction.stage.scan(FACTS).filter(~c("is_return"), source=source)
    return facts.select(c("currency").drop_nulls().unique().sort()).collect().to_series().to_list()


def in_the_currency_of_its_sales(run: Run, resolved: Resolved) -> Resolved:
    currencies = _currencies(run, resolved.contract.source)
    if len(currencies) != 1:
        return resolved
    return replace(resolved, hints=layer(resolved.hints.given(), {"currency": currencies[0]}))


def require_a_currency(run: Run, plan: Plan) -> None:
    """Returns without one would be a total of their own, and come off no sale."""
    if plan.shape.as_returns is None or plan.currency or "currency" in plan.columns:
        return
    if len(currencies := _currencies(run, plan.contract.source)) > 1:
        raise RefusedError(
            f"its returns name no currency, and the sales are in {' and '.join(currencies)}. Add a "
            "column for it or, if all are in one, give --currency."
        )


def require_sales(run: Run, sheet: Sheet, file_name: str, plan: Plan) -> None:
    """Raises `AmbiguousError` for `Expenses`. `Purchases` may be the customers', if no sales are stored."""
    title, contract = Table.of(sheet, file_name).title, plan.contract
    is_told = not contract.synonyms or contract.columns.keys() & set(_VALUES)
    if is_told or not says_only("other_books", title):
        return
    buying = vocabulary("columns")["of_buying"]
    names = _files_of_sales(run).select(pl.coalesce("sheet", "name")).to_series()
    if buying.among(title) and (names.is_empty() or any(map(buying.among, names.unique()))):
        return
    field: Field = "amount" if plan.totals else "unit_price"
    if column := next(iter(plan.totals), plan.mapped.get(field)):
        yes = answer("Yes, each row is a sale", columns={field: column})
        raise AmbiguousError(
            f"by its name it holds no sales. If it does, use {map_flag(field, column)}.",
            about_columns(field, f"It is called “{title}”. Does it hold sales?", [column], yes),
        )
