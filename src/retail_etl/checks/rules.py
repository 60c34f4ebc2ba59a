"""A contract's own SQL: rules, the rows to exclude and computed columns. Each looks at one row only."""

import re
from dataclasses import dataclass

import polars as pl

from retail_etl.contract.model import Contract, DecimalMark, Rule
from retail_etl.infer import numbers
from retail_etl.infer.plan import Plan
from retail_etl.model.columns import MONEY, carried
from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.model.faults import MEANINGS
from retail_etl.model.tables import CUSTOMERS, FACTS, LOCATIONS, PRODUCTS

_NOT_YET_KNOWN = {
    "line_no",
    *("same_as", "tip_beside", "gift_cards_beside"),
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


@dataclass(frozen=True)
class Formula:
    """Some SQL of a contract. `label` says which, as in `rule plausible_quantity`."""

    label: str
    sql: str

    @property
    def code(self) -> str:
        """Without what its strings hold."""
        return re.sub(r"'(?:[^']|'')*'", "''", self.sql)

    def unusable(self, why: str) -> UsageError:
        return UsageError(f"The contract's {self.label} cannot be used: {why}.")


def of_rule(rule: Rule) -> Formula:
    return Formula(f"rule {rule.name}", rule.check)


def require_usable(contract: Contract) -> None:
    """Raises `UsageError` for faulty SQL, before any file is read."""
    conditions = [*map(of_rule, contract.rules)]
    conditions += [Formula("exclude", contract.exclude)] if contract.exclude else []
    for rule in contract.rules:
        if rule.name in MEANINGS:
            raise of_rule(rule).unusable("its name is a built-in reason; choose another")
    for condition in conditions:
        if _type_of(condition, contract) != pl.Boolean:
            raise condition.unusable("it must be true or false, as in `quantity <= 500`")
    for name, extra in contract.extras().items():
        if extra.sql:
            _type_of(Formula(f"extra column {name}", extra.sql), contract)


def _columns(contract: Contract) -> pl.Schema:
    """What SQL can see: the line, and what the row says of its customer, product and place."""
    tables = (CUSTOMERS, PRODUCTS, LOCATIONS, FACTS.with_extras(contract.extra_kinds()))
    seen = {name: kind for table in tables for name, kind in table.polars_schema().items()}
    return pl.Schema({name: kind for name, kind in seen.items() if name not in _NOT_YET_KNOWN})


def _used_as_numbers(formula: Formula, contract: Contract) -> list[str]:
    """The columns without a type that it compares with a number. As text, 20.00 is less than 7.00."""
    numeric = [name for name, kind in _columns(contract).items() if kind.is_numeric()]
    number = rf"(?:-?\d[\d.]*|\b(?:{'|'.join(numeric)})\b)"
    untyped = [name for name, one in contract.extra.items() if one and isinstance(one, str)]
    if (
        re.search(rf"\b({'|'.join(untyped)})\s*[<>]=?\s*({'|'.join(untyped)})\b", formula.code)
        and untyped
    ):
        raise formula.unusable("it compares two extra columns as text. Give each a type")
    compared = r"\s*(?:[<>=!]+|between)\s*"
    uses = (
        r"\b{0}\s*[-+*/]|[-+*/]\s*{0}\b",
        rf"\b{{0}}{compared}{number}|{number}{compared}{{0}}\b",
    )
    return [one for one in untyped if re.search("(?i)" + "|".join(uses).format(one), formula.code)]


def _type_of(formula: Formula, contract: Contract) -> pl.DataType:
    """Raises `UsageError` for SQL that is not row-local and repeatable."""
    code, known = formula.code, {*_FUNCTIONS.split(), *_WORDS.split()}
    calls = {name.lower() for name in re.findall(r"(\w+)[\"`]?\s*\(", code)} - known
    if calls or _BEYOND_THE_ROW.search(code) or "\\" in code or "$" in code:
        raise formula.unusable(
            f"it may look only at its own row, with these functions: {', '.join(_FUNCTIONS.split())}"
        )
    schema = {**_columns(contract), **dict.fromkeys(_used_as_numbers(formula, contract), MONEY)}
    try:
        kinds = pl.DataFrame(schema=schema).select(pl.sql_expr(formula.sql)).dtypes
    except pl.exceptions.ColumnNotFoundError:
        raise formula.unusable(
            f"it names an unknown column (the columns are {', '.join(schema)})"
        ) from None
    except pl.exceptions.PolarsError as error:
        raise formula.unusable(str(error).splitlines()[0]) from None
    return kinds[0] if len(kinds) == 1 else pl.Null()


def evaluated(rows: pl.DataFrame, formula: Formula, plan: Plan) -> pl.Series:
    """Its value for each row."""
    contract, extras = plan.contract, plan.contract.extras()
    seen = rows.select(
        pl.col(carried(name) if name in extras else name).alias(name) for name in _columns(contract)
    )
    for name in _used_as_numbers(formula, contract):
        seen = seen.with_columns(_as_numbers(seen[name], plan))
    try:
        return seen.with_columns(_value=pl.sql_expr(formula.sql))["_value"]
    except pl.exceptions.PolarsError:  # its text would quote cell values
        raise RefusedError(
            f"the contract's {formula.label} fails on some row's values. Use try_cast, and do not divide by zero."
        ) from None


def _as_numbers(cells: pl.Series, plan: Plan) -> pl.Series:
    marks: tuple[DecimalMark, ...] = (plan.usual_mark, ",", ".")
    values = (numbers.parse(cells, mark, plan.numbers)["value"] for mark in marks)
    return pl.select(pl.coalesce(values).alias(cells.name)).to_series()
