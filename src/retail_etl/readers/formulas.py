"""Formulas that were saved without their values, as programs other than Excel save them.

Arithmetic on the cells of a formula's own row is worked out. A column's sum is a total, and stays blank.
"""

import ast
import operator
import re
from collections.abc import Callable

import polars as pl

from retail_etl.model.columns import LINE
from retail_etl.readers.cell_formats import index_of
from retail_etl.readers.sheet import cell

_A_COLUMNS_SUM = r"^(SUM|SUBTOTAL|AVERAGE|COUNTA?)\((\d+,)?\$?[A-Z]+\$?\d*:\$?[A-Z]+\$?\d*\)$"
_OWN_ROW = "_"
_LONGEST, _MOST_KINDS = 200, 200
_OPERATORS: dict[type, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}

c = pl.col


class _NotArithmeticError(Exception):
    pass


def calculated(
    grid: pl.DataFrame, formulas: pl.DataFrame, left: int
) -> tuple[pl.DataFrame, str | None]:
    """The grid with the formulas' values, and why not if there is one that cannot be worked out.

    Args:
        left: The index of the grid's first column in its sheet.
    """
    kinds = (
        formulas.with_columns(_as_template())
        .filter(c(LINE) <= grid.height, ~c("formula").str.contains(_A_COLUMNS_SUM))
        .group_by("letters", "formula", maintain_order=True)
        .agg(LINE)
    )
    waiting = kinds.rows()
    while waiting:
        # A formula waits for those of the cells that it uses.
        ready = [
            one for one in waiting if not any(_uses(one, other) for other in waiting[:_MOST_KINDS])
        ]
        for letters, formula, lines in ready or waiting:
            try:
                if not ready or kinds.height > _MOST_KINDS:
                    raise _NotArithmeticError
                grid = _with_values(grid, index_of(letters) - left, _parsed(formula, left), lines)
            except (_NotArithmeticError, SyntaxError, pl.exceptions.ColumnNotFoundError):
                return grid, (
                    f"cell {letters}{lines[0]} has a formula that was never calculated. "
                    "Open the workbook in a spreadsheet program, and save it again."
                )
        waiting = [one for one in waiting if one not in ready]
    return grid, None


def _as_template() -> pl.Expr:
    """`D2*E2` in row 2 is `D_*E_`, as `D3*E3` is in row 3."""
    marked = c("formula").str.replace_all(r"\$?\b([A-Z]{1,3})(\d+)\b", "${1}<${2}>")
    own = marked.str.split(pl.format("<{}>", LINE)).list.join(_OWN_ROW)
    return own.str.replace_all(r"<(\d+)>", "$1")


def _uses(one: tuple[str, str, list[int]], other: tuple[str, str, list[int]]) -> bool:
    return other[0] in _columns_in(one[1]) and not set(one[2]).isdisjoint(other[2])


def _columns_in(formula: str) -> list[str]:
    return re.findall(rf"([A-Z]+){_OWN_ROW}", _spelled_out(formula))


def _spelled_out(formula: str) -> str:
    """With each cell of a range such as `D_:F_`, and with `20%` as a quotient."""

    def cells(span: re.Match[str]) -> str:
        return ",".join(f"{chr(one)}{_OWN_ROW}" for one in range(ord(span[1]), ord(span[2]) + 1))

    ranged = re.sub(rf"\b([A-Z]){_OWN_ROW}:([A-Z]){_OWN_ROW}", cells, formula[: _LONGEST + 1])
    return re.sub(r"([\d.]+)%", r"(\1/100)", ranged)


def _parsed(formula: str, left: int) -> pl.Expr:
    def value(node: ast.expr) -> pl.Expr:
        match node:
            case ast.Constant(int() | float() as number):
                return pl.lit(float(number))
            case ast.Name(name) if re.fullmatch(f"[A-Z]+{_OWN_ROW}", name):
                return (
                    c(cell(index_of(name[:-1]) - left))
                    .fill_null("0")
                    .cast(pl.Float64, strict=False)
                )
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(first, sign, second) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(first), value(second))
            case ast.Call(ast.Name("SUM"), [_, *_] as terms):
                return pl.sum_horizontal(map(value, terms))
            case ast.Call(ast.Name("ROUND"), [operand, ast.Constant(int() as places)]) if (
                places < 10
            ):
                return (
                    value(operand)
                    .round_sig_figs(15)
                    .cast(pl.String)
                    .cast(pl.Decimal(38, 18), strict=False)
                    .round(places, "half_away_from_zero")
                    .cast(pl.Float64)
                )
        raise _NotArithmeticError

    if len(formula) > _LONGEST:
        raise _NotArithmeticError
    return value(ast.parse(_spelled_out(formula).strip(), mode="eval").body)


def _with_values(grid: pl.DataFrame, index: int, value: pl.Expr, lines: list[int]) -> pl.DataFrame:
    if not 0 <= index < grid.width:  # it has not even a header
        return grid
    is_own = pl.int_range(1, pl.len() + 1).is_in(lines)
    text = value.round_sig_figs(15).cast(pl.String).str.strip_suffix(".0").fill_null("#VALUE!")
    return grid.with_columns(pl.when(is_own).then(text).otherwise(cell(index)).alias(cell(index)))
