"""Where a list's other columns leave open what one unit costs."""

import polars as pl

from retail_etl.infer.plan import Plan

OTHER_COST = "other_cost_"


def is_a_doubt(role: str) -> bool:
    return role in ("not_plain", "pack_size") or role.startswith(OTHER_COST)


def of_each_row(plan: Plan) -> pl.Expr:
    """The cause and the way out, or null."""
    doubts = (_doubt(plan, role) for role in plan.listed if is_a_doubt(role))
    return pl.coalesce(*doubts, pl.lit(None, pl.String))


def _doubt(plan: Plan, role: str) -> pl.Expr:
    cost, column = plan.listed["unit_cost"], plan.listed[role]
    cells = plan.column_text(column, not_available=True)
    if role == "not_plain":
        holds = cells.is_not_null()
        why = (
            f"{cost!r} is a percentage, is for several units or has tax in it. "
            "Give the cost of one unit as money, without tax."
        )
    elif role == "pack_size":
        holds = ~cells.str.contains(r"^1([.,]0*)?$")
        why = f"Beside {column!r}, {cost!r} may be a pack's. If it is a unit's, name it Unit cost."
    else:
        holds = cells != plan.column_text(cost, not_available=True)
        why = (
            f"{cost!r} and {column!r} differ. Keep one of them or, for costs that "
            "change, give each a row with its valid_from."
        )
    return pl.when(holds).then(pl.lit(why))
