"""Taking a forgotten customer's details out of a table of text, while its orders stay readable."""

import polars as pl

from retail_etl.checks import orders
from retail_etl.contract.headers import find_column
from retail_etl.contract.model import Field
from retail_etl.infer import identity
from retail_etl.infer.plan import FRAGILE_FIELDS, IMPERSONAL_FIELDS, Plan
from retail_etl.model.columns import OVERFLOW, carried
from retail_etl.readers.sheet import cells

REDACTED = "(forgotten)"
IDENTIFYING: tuple[Field, ...] = (
    "customer_id",
    "customer_email",
    "customer_name",
    "customer_first_name",
)


def impersonal_cells(plan: Plan) -> set[str]:
    fields = plan.columns.keys() & {*IMPERSONAL_FIELDS, *FRAGILE_FIELDS}
    return {plan.cell_of(plan.columns[field]) for field in fields} | _key_cells(plan)


def _key_cells(plan: Plan) -> set[str]:
    columns = [find_column(name, plan.header) for name in plan.contract.key]
    return {plan.cell_of(name) for name in (*columns, plan.columns.get("order_id")) if name}


def is_forgotten(rows: pl.DataFrame, plan: Plan, forgotten: pl.Series) -> pl.Series:
    """The rows of forgotten customers: by `customer_id`, by email, or by any cell of a row whose cells have slipped."""

    def known(texts: pl.Series) -> pl.Series:
        ids = set(forgotten)
        hits = [
            text for text in texts.drop_nulls().unique() if {text, identity.derive("C", text)} & ids
        ]
        return texts.is_in(hits).fill_null(False)

    found = rows["customer_id"].is_in(forgotten.implode())
    if "customer_email" in plan.columns:
        found |= known(rows[plan.cell_of(plan.columns["customer_email"])])
    slipped = rows.select(orders.is_malformed(plan)).to_series()
    if slipped.any():
        for name in (*cells(len(plan.header)), OVERFLOW):
            # Out of its column, a short number is more likely a quantity than a customer.
            found |= known(
                rows[name].set(
                    ~slipped | rows[name].str.contains(r"^[0-9]{1,3}$").fill_null(True), None
                )
            )
    return found


def redact(rows: pl.DataFrame, plan: Plan, theirs: pl.Series) -> pl.DataFrame:
    """Blank those rows' other cells. The cell that told who they were now holds their id, so a replay still knows."""
    own = rows.with_columns(_theirs=theirs, _slipped=theirs & orders.is_malformed(plan))
    kept, order = impersonal_cells(plan), _key_cells(plan)
    changes: dict[str, pl.Expr] = {
        name: pl.when(~pl.col("_slipped" if name in kept else "_theirs")).then(name)
        for name in cells(len(plan.header))
        if name not in order
    }
    if field := next((field for field in IDENTIFYING if field in plan.columns), None):
        name = plan.cell_of(plan.columns[field])
        derived = pl.col("customer_id").str.contains(identity.DERIVED)
        token = pl.when(derived).then("customer_id").when(field == "customer_id").then(name)
        changes[name] = pl.when(~pl.col("_theirs")).then(name).when(~pl.col("_slipped")).then(token)
    changes[OVERFLOW] = (
        pl.when(pl.col("_theirs") & pl.col(OVERFLOW).is_not_null())
        .then(pl.lit(REDACTED))
        .otherwise(OVERFLOW)
    )
    for name in ("customer_name", *map(carried, plan.contract.extras())):
        if name in rows.columns:
            changes[name] = pl.when(~pl.col("_theirs")).then(name)
    return own.with_columns(**changes).drop("_theirs", "_slipped")
