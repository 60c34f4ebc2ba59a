"""A contract's own rules: SQL conditions that look at one row and nothing else."""

import re

import polars as pl

from retail_etl.contract.model import Contract, Rule
from retail_etl.model.columns import carried
from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.model.faults import MEANINGS
from retail_etl.model.tables import CUSTOMERS, FACTS, LOCATIONS, PRODUCTS

_NOT_YET_KNOWN = {
    "line_no",
    "same_as",
    "revenue",
    "written_off",
    "is_addition",
    "run_id",
    "file_id",
    *("tax_charged", "tax_on_shipping", "shipping_charged", "refund_given", "refund_day"),
}
_FUNCTIONS = """abs ceil ceiling floor round mod sign pow power least greatest coalesce nullif ifnull if cast try_cast
    length char_length lower upper trim ltrim rtrim left right substr substring replace concat starts_with ends_with
    strpos position regexp_like split_part date date_part extract strftime"""
_WORDS = "and or not in is between like ilike when then else case decimal numeric varchar"
_BEYOND_THE_ROW = re.compile(
    r"(?i)\b(select|over|table|values|current_\w+|local(time|timestamp))\b|;|--|/\*"
)


def columns(contract: Contract) -> pl.Schema:
    """What a rule can see: the line, and what the row says of its customer, product and place."""
    tables = (CUSTOMERS, PRODUCTS, LOCATIONS, FACTS.with_extras(contract.extra))
    seen = {name: kind for table in tables for name, kind in table.polars_schema().items()}
    return pl.Schema({name: kind for name, kind in seen.items() if name not in _NOT_YET_KNOWN})


def require_usable(contract: Contract) -> None:
    """Raises `UsageError` for a faulty rule, before any file is read."""
    for rule in contract.rules:
        condition(rule, contract)


def condition(rule: Rule, contract: Contract) -> pl.Expr:
    """Raises `UsageError` for a rule that is no row-local, repeatable condition."""

    def unusable(why: str) -> UsageError:
        return UsageError(f"The contract's rule {rule.name} cannot be used: {why}.")

    if rule.name in MEANINGS:
        raise unusable("its name is a built-in reason; choose another")
    code = re.sub(r"'(?:[^']|'')*'", "''", rule.check)
    calls = {name.lower() for name in re.findall(r"(\w+)[\"`]?\s*\(", code)} - {
        *_FUNCTIONS.split(),
        *_WORDS.split(),
    }
    if calls or _BEYOND_THE_ROW.search(code) or "\\" in code or "$" in code:
        raise unusable(
            f"it may look only at its own row, with these functions: {', '.join(_FUNCTIONS.split())}"
        )
    schema = columns(contract)
    try:
        expression = pl.sql_expr(rule.check)
        kind = pl.DataFrame(schema=schema).select(expression).dtypes
    except pl.exceptions.ColumnNotFoundError:
        raise unusable(
            f"it names an unknown column (the columns are {', '.join(schema)})"
        ) from None
    except pl.exceptions.PolarsError as error:
        raise unusable(str(error).splitlines()[0]) from None
    if kind != [pl.Boolean]:
        raise unusable("it must be true or false, as in `quantity <= 500`")
    return expression


def broken(rows: pl.DataFrame, rule: Rule, contract: Contract) -> pl.Series:
    """The rows for which the condition is false. Null passes."""
    seen = rows.select(
        pl.col(carried(name) if name in contract.extra else name).alias(name)
        for name in columns(contract)
    )
    try:
        return seen.with_columns(_ok=condition(rule, contract))["_ok"].eq_missing(False)
    except pl.exceptions.PolarsError:  # its text would quote cell values
        raise RefusedError(
            f"the contract's rule {rule.name} fails on some row's values. Use try_cast, and do not divide by zero."
        ) from None
