"""The checks that need whole orders: filling cells down, and finding duplicates."""

import polars as pl

from retail_etl.checks.reasons import REMARK, flag, is_bad, mark
from retail_etl.contract.model import Field
from retail_etl.contract.owners import owner_of
from retail_etl.infer import identity
from retail_etl.infer.plan import CUSTOMER_FIELDS, PLACE_FIELDS, Plan
from retail_etl.model import pooled_lines
from retail_etl.model.columns import LINE, OVERFLOW, WIDTH, Checked, is_unknown
from retail_etl.model.faults import Fault
from retail_etl.model.shape import DATE_FROM_PARTS, POSITION
from retail_etl.model.tables import OF_THE_ORDER
from retail_etl.readers.sheet import cells

ORDER = Checked.ORDER

_CUSTOMER: tuple[Field, ...] = (*CUSTOMER_FIELDS, "segment")
_ORDER_LEVEL: tuple[Field, ...] = (
    "order_date",
    "updated_at",
    "status",
    "cancelled_at",
    "refunded_at",
    "currency",
    *("platform_id", "order_time", "till"),
    *PLACE_FIELDS,
)
_PRODUCT = {"product_id", "sku", "product_name", "category"}

c = pl.col


def group(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Bring each order's lines together, in their own sequence. Exports mostly have them so already."""
    if not plan.has_numbers:
        nested = identity.nested_order(plan)
        each_row = pl.int_range(pl.len(), dtype=pl.UInt32)
        return rows.with_columns((each_row if nested is None else nested.rle_id()).alias(ORDER))
    order = rows["order_id"].rle_id()
    if not rows["order_id"].is_sorted() and order[-1] + 1 != rows["order_id"].n_unique():
        rows = rows.sort("order_id", maintain_order=True)
        order = rows["order_id"].rle_id()
    if pooled_lines.are_pooled(rows):  # each file has its own version of an order
        order = rows.select(pl.struct(order, pooled_lines.place()).rle_id()).to_series()
    rows = rows.with_columns(order.set_sorted().alias(ORDER))
    if marks := _marks_of_twins(rows, plan):
        twin = rows.select(pl.struct(marks).hash()).to_series()
        if ((twin != twin.shift(1)) & (order == order.shift(1))).any():
            rows = rows.with_columns(_twin=twin).sort(ORDER, "_twin", maintain_order=True)
            rows = rows.with_columns(pl.struct(ORDER, "_twin").rle_id().alias(ORDER)).drop("_twin")
    return rows


def _marks_of_twins(rows: pl.DataFrame, plan: Plan) -> list[pl.Expr]:
    """What differs between two orders of one number. A blank cell goes by the line above."""
    # With money for the whole order, a place may be each line's own, and an update is a whole copy.
    fields: list[Field] = ["updated_at"] if plan.has_order_money else ["store", "till"]
    if plan.has_order_money and not plan.columns.keys() & {
        "order_subtotal",
        "order_discount",
        "order_refund",
    }:
        fields += ["store", "till"]
    marks = [plan.text(field) for field in fields if field in plan.columns]
    if "platform_id" in plan.columns:
        marks.append(identity.platform_id(plan).alias("platform_id"))
    is_dated = plan.text("order_date").is_not_null() | ("order_date" not in plan.columns)
    values = rows.select(pl.when(is_dated).then(mark) for mark in marks)
    varying = (one for one in values if _varies_within_an_order(one, rows[ORDER]))
    marks = [_carried_down(pl.lit(one), c(ORDER)) for one in varying]
    if plan.contract.restarts:
        # The line above with this number may be another day's, unless it is right above.
        stretch = ((c(LINE).diff() != 1) | (c(ORDER).diff() != 0)).fill_null(True).cum_sum()
        marks.append(_carried_down(identity.order_day(plan), stretch).alias("day"))
    return marks


def _varies_within_an_order(values: pl.Series, order: pl.Series) -> bool:
    order, values = order.filter(values.is_not_null()), values.drop_nulls()
    return ((order == order.shift(1)) & (values != values.shift(1))).any()


def _carried_down(values: pl.Expr, within: pl.Expr) -> pl.Expr:
    source = pl.when(values.is_not_null()).then(within)
    return pl.coalesce(
        values,
        pl.when(source.forward_fill() == within).then(values.forward_fill()),
        pl.when(source.backward_fill() == within).then(values.backward_fill()),
    )


def fill_down(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Fill blank order-level cells from the same order, and a customer's details from the same customer."""

    def blank_somewhere(fields: tuple[Field, ...]) -> list[str]:
        names = [plan.cell_of(plan.columns[field]) for field in fields if field in plan.columns]
        return [name for name in dict.fromkeys(names) if 0 < text[name].null_count() < text.height]

    sound = c("order_id").is_not_null() & c(OVERFLOW).is_null()

    def filled(name: str, within: pl.Expr) -> pl.Expr:
        value, source = (
            pl.when(sound).then(name),
            pl.when(sound & c(name).is_not_null()).then(within),
        )
        above = pl.when(source.forward_fill() == within).then(value.forward_fill())
        if not plan.has_order_money:
            return pl.coalesce(name, above)
        # Such exports give the order's cells once, and sorting the sheet may have moved that line down.
        return pl.coalesce(
            name, above, pl.when(source.backward_fill() == within).then(value.backward_fill())
        )

    # Unless the refund is the whole order's, a blank day says that this line had none.
    of_orders = tuple(
        field for field in _ORDER_LEVEL if field != "refunded_at" or "order_refund" in plan.columns
    )
    changes = [filled(name, c(ORDER)) for name in blank_somewhere(of_orders)]
    if "status" in plan.columns:
        # Another status may be each line's own, unless the line leaves the order's cells blank.
        goes_on = c(plan.cell_of(plan.columns["status"])).is_null()
        others = {*plan.more_statuses, *plan.flags, plan.columns.get("line_status")}
        names = (name for name in map(plan.cell_of, filter(None, others)) if text[name].has_nulls())
        changes += [
            pl.when(goes_on).then(filled(name, c(ORDER))).otherwise(name).alias(name)
            for name in names
        ]
    if details := blank_somewhere(_CUSTOMER):
        who = [plan.text(field) for field in _CUSTOMER[:3] if field in plan.columns]
        first = c(ORDER) != c(ORDER).shift(1)
        another = (
            one != pl.when(first).then(one.fill_null("")).otherwise(one).forward_fill().shift(1)
            for one in who
        )
        customer = pl.any_horizontal(first, *(() if "order_subtotal" in plan.columns else another))
        changes += [filled(name, customer.fill_null(False).cum_sum()) for name in details]
    return text.with_columns(changes)


def identified(text: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The text filled down, with `order_id` and `customer_id` as a load gives them."""
    rows = fill_down(group(text.with_columns(identity.clean(plan, "order_id")), plan), plan)
    return rows.with_columns(customer_id=identity.customer_ids(rows, plan)).sort(LINE)


def _repeated(rows: pl.DataFrame, *key: str | pl.Expr) -> pl.DataFrame:
    """The rows that may share their key with another. Comparing hashes first leaves few to compare in full."""
    hashes = rows.select(pl.struct(*key).hash()).to_series()
    ranked = hashes.sort()
    shared = ranked.filter(ranked == ranked.shift(1))
    return rows.filter(hashes.is_in(shared.implode())) if shared.len() else rows.clear()


def _among(found: pl.DataFrame) -> pl.Expr:
    return c(LINE).is_in(found[LINE].implode())


def line_key(plan: Plan) -> list[str] | None:
    """What, beside the order, two accepted rows may not share. None where lines may repeat."""
    if "line_id" in plan.columns:
        return ["line_id"]
    are_lines = plan.columns.keys() & _PRODUCT or plan.shape.has_orders or plan.found.has_lines
    return None if are_lines or plan.contract.repeats == "keep" else []


def return_day() -> pl.Expr:
    """Returns are keyed by their day, apart from the sale. So are an order's fees and holds."""
    return pl.when(is_apart()).then("order_date").alias("_return_day")


def is_apart() -> pl.Expr:
    is_no_sale = (c("kind") == "other") & c("derived").ne_missing(OF_THE_ORDER)
    return c("is_return") | is_no_sale


def flag_duplicates(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    if not plan.has_numbers:
        return rows
    # Two versions of one line are no duplicates. The fold takes the newer.
    key, version = line_key(plan), ["updated_at"] * ("updated_at" in plan.columns)
    light = rows.select(
        *version,
        ORDER,
        LINE,
        "line_id",
        "customer_id",
        return_day(),
        _good=~is_bad(rows),
        # Two equal fees are as likely as one, and change no revenue.
        _known=c("order_id").is_not_null() & ~c(Checked.NO_SALE),
    )
    light = light if light["_known"].all() else light.filter("_known")
    found, repeats = {}, light.clear()
    if key is not None:
        keyed = light.drop_nulls(key) if key else light
        sharing = _repeated(
            keyed, ORDER, *key, *version, *(["_return_day"] if rows["is_return"].any() else [])
        )
        first_good = pl.when("_good").then(LINE).min().over(ORDER, "_return_day", *key, *version)
        repeated = Fault("duplicate_key", "line_id" if key else "order_id")
        found[repeated] = _among(sharing.filter(c(LINE) > first_good))
    if "line_id" not in plan.columns or rows["line_id"].has_nulls():
        others = _other_customers(light.filter(c("line_id").is_null()))
        found[Fault("order_conflict", "customer_id")] = _among(others)
        if key != [] and plan.contract.repeats != "keep":
            repeats = _repeated_lines(rows, plan)
            found[Fault("duplicate_row")] = _among(repeats.filter("is_copy"))
    return mark(flag(rows, found), {f"{REMARK}second scans": _among(repeats)})


def _other_customers(rows: pl.DataFrame) -> pl.DataFrame:
    customer = c("customer_id")
    known = rows.filter(~is_unknown("customer_id"))
    mixed = known.filter((c(ORDER) == c(ORDER).shift(1)) & (customer != customer.shift(1)))[ORDER]
    owner = customer.filter("_good").first().over(ORDER)
    return known.filter(c(ORDER).is_in(mixed.implode())).filter(customer != owner)


def _repeated_lines(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Later occurrences of a line. One is a copy if every line of its order occurs equally often."""
    line = [ORDER, *cells(len(plan.header)), OVERFLOW]
    suspects = _repeated(rows.select(ORDER, "product_id", "amount"), ORDER, "product_id", "amount")[
        ORDER
    ]
    rows = rows.filter(
        c(ORDER).is_in(suspects.implode()),
        c("order_id").is_not_null(),
        c("line_id").is_null(),
        ~c(Checked.NO_SALE),
    )
    if POSITION in plan.header:  # item 2 is no copy of item 1, but an order may be there twice
        rows = rows.with_columns(c(plan.cell_of(POSITION)).str.replace(r"^order \d+", ""))
    counted = rows.select(
        ORDER, LINE, times=pl.len().over(line), later=~pl.struct(line).is_first_distinct()
    )
    evenly = (c("times").min() == c("times").max()).over(ORDER)
    return counted.with_columns(is_copy=evenly | (plan.contract.repeats == "reject")).filter(
        "later"
    )


def is_malformed(plan: Plan) -> pl.Expr:
    """Too many cells, or too few to reach every column that the row's money, date or key depends on."""
    needed: list[Field] = [
        "order_id",
        "order_date",
        "quantity",
        "unit_price",
        "gross_amount",
        "amount",
    ]
    columns = (
        plan.columns[one] for one in (*needed, *plan.contract.require) if one in plan.columns
    )
    # A column that was joined or worked out has no place in the row as it was written.
    own = (one for one in columns if not owner_of(one)[0] and one != DATE_FROM_PARTS)
    reach = max(map(plan.header.index, own), default=0)
    return c(OVERFLOW).is_not_null() | (c(WIDTH) <= reach).fill_null(False)
