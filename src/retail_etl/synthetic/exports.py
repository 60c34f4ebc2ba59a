"""The invented shop's two exports, with the faults that real ones have, and what a right load makes of them."""

import datetime as dt
from collections import Counter
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path

import polars as pl

from retail_etl.model.results import Money, Result
from retail_etl.synthetic import month_end
from retail_etl.synthetic.month_end import SampleMonth
from retail_etl.synthetic.shop import LINES_PER_ORDER, Shop, in_units

NAMES = ("orders-1.csv", "orders-2.csv")
TRUTH = "truth.json"
_ORDERS_PER_BATCH = 100_000
# In days before the last one: the first export was taken a year earlier, and the second overlaps it.
_FIRST_TAKEN, _SECOND_STARTS, _STILL_CHANGING = 365, 368, 400
_QUARANTINED = ["no price", "no such day", "stray minus"]
_FAULTS = [*_QUARANTINED, "twice", "blank price"]  # each is on one line in 500

c = pl.col


class Sample(Result):
    """The files, and the true totals once both are loaded. They come from the orders, not from reading the files."""

    files: list[str]
    seed: int
    rows: int
    rows_quarantined: int
    late_orders: int
    corrected_orders: int
    currency: str = "USD"
    revenue: Money
    returns: Money
    orders: int
    customers: int
    products: int
    month_end: SampleMonth


def write(folder: Path, rows: int, seed: int, last_day: dt.date) -> Sample:
    # Returns and copies add 4%.
    shop = Shop(seed, max(round(rows / LINES_PER_ORDER / 1.04), 2), last_day)
    totals, members = Counter[str](), []
    with ExitStack() as stack:
        targets = [stack.enter_context((folder / name).open("xb")) for name in NAMES]
        for first in range(0, shop.orders, _ORDERS_PER_BATCH):
            lines = _with_mishaps(
                shop, shop.lines(first, min(first + _ORDERS_PER_BATCH, shop.orders))
            )
            for target, exported in zip(targets, _exports(lines), strict=True):
                _as_text(shop, exported).write_csv(target, include_header=not first)
                totals["rows"] += exported.height
            loaded = lines.filter(~c("fault").is_in(_QUARANTINED))
            totals.update(_totals(loaded), rows_quarantined=lines.height - loaded.height)
            last_month = loaded.filter(c("day") >= last_day.replace(day=1))
            totals["last_month"] += _totals(last_month)["revenue"]
            sold = loaded.filter(c("quantity") > 0, c("status") != "cancelled")
            members.append(sold.select(c("customer", "sku").drop_nulls().unique().implode()))
    customers, products = (
        pl.concat(members).select(pl.all().explode().drop_nulls().n_unique()).row(0)
    )
    money = {name: Decimal(totals.pop(name)).scaleb(-2) for name in ("revenue", "returns")}
    closed = month_end.write(folder, seed, last_day, totals.pop("last_month"))
    counts = {"customers": customers, "products": products, **totals}
    sample = Sample.model_validate(
        {"files": list(NAMES), "seed": seed, "month_end": closed, **counts, **money}
    )
    (folder / TRUTH).write_bytes(sample.model_dump_json(indent=2).encode() + b"\n")
    return sample


def _with_mishaps(shop: Shop, sales: pl.DataFrame) -> pl.DataFrame:
    """Add the returns, which exports each line is in, and its fault."""
    order, age, is_sale = c("order"), c("age"), c("quantity") > 0
    # However few the orders, each export has one.
    in_first = (order == 0) & is_sale | (age >= _FIRST_TAKEN) & (order < shop.orders - 1)
    changing = (
        is_sale & age.is_between(_SECOND_STARTS + 1, _STILL_CHANGING) & in_first & (order > 0)
    )
    luck = shop.draw("mishap", order, 100)
    lines = pl.concat([sales, shop.returns(sales)], how="vertical_relaxed").with_columns(
        late=changing & (luck < 4), corrected=changing & luck.is_between(4, 9)
    )
    lines = lines.with_columns(
        in_first=in_first & ~c("late"),
        in_second=~in_first | (age <= _SECOND_STARTS) | c("late") | c("corrected"),
    )
    fault = shop.draw("fault", c("key"), 500).replace_strict(dict(enumerate(_FAULTS)), default="")
    may_be_faulty = is_sale & (c("in_first") != c("in_second")) & (c("status") == "delivered")
    may_be_faulty &= order.is_between(1, shop.orders - 2)
    return lines.with_columns(fault=pl.when(may_be_faulty).then(fault).otherwise(pl.lit("")))


def _exports(lines: pl.DataFrame) -> list[pl.DataFrame]:
    # A corrected order was first exported as pending, with one too many of its first product.
    first = lines.filter("in_first").with_columns(
        quantity=c("quantity") + (c("corrected") & (c("line") == 1)),
        status=pl.when("corrected").then(pl.lit("pending")).otherwise("status"),
    )
    return [
        pl.concat([rows, rows.filter(fault="twice")]).sort(
            "day", "order", "line", maintain_order=True
        )
        for rows in (first, lines.filter("in_second"))
    ]


def _discount() -> pl.Expr:
    return c("quantity").sign() * (c("quantity").abs() * c("cents") * c("percent_off") // 100)


def _amount() -> pl.Expr:
    return c("quantity") * c("cents") - _discount()


def _totals(loaded: pl.DataFrame) -> dict[str, int]:
    status = c("status")
    return loaded.select(
        revenue=_amount().filter(~status.is_in(["cancelled", "refunded"])).sum(),
        returns=_amount().abs().filter(status.is_in(["returned", "refunded"])).sum(),
        orders=c("order").filter(~status.is_in(["cancelled", "returned"])).n_unique(),
        late_orders=c("order").filter("late").n_unique(),
        corrected_orders=c("order").filter("corrected").n_unique(),
        rows_quarantined=(c("fault") == "twice").sum(),
    ).row(0, named=True)


def _as_text(shop: Shop, lines: pl.DataFrame) -> pl.DataFrame:
    fault, name = c("fault"), c("name")
    day = (
        pl.when(fault == "no such day")
        .then(c("day").dt.strftime("%Y-%m-00"))
        .otherwise(c("day").cast(pl.String))
    )
    columns = {
        "Order ID": pl.format(
            "{}{}",
            pl.when(c("quantity") < 0).then(pl.lit("R")).otherwise(pl.lit("")),
            c("order") + 1001,
        ),
        "Line": c("line"),
        "Order Date": day,
        "Status": c("status").str.to_titlecase(),
        "Customer ID": pl.format("C{}", c("customer") + 101),
        "Customer": pl.when(shop.draw("shouts", c("order"), 20) == 0)
        .then(name.str.to_uppercase())
        .otherwise(name),
        "Segment": c("segment"),
        "Region": c("region"),
        "SKU": c("sku"),
        "Product": c("product"),
        "Category": c("category"),
        "Qty": pl.when(fault == "stray minus").then(-c("quantity")).otherwise("quantity"),
        "Unit Price": pl.when(~fault.is_in(["no price", "blank price"])).then(in_units(c("cents"))),
        "Discount Amount": in_units(_discount()),
        "Line Total": pl.when(fault != "no price").then(in_units(_amount())),
        "Currency": pl.lit("USD"),
    }
    return lines.select(**columns)
