"""The same orders in the shapes that shops' files have. Each takes the plain lines and gives its own."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import polars as pl
from orders import Shape, pick

c = pl.col

_SHOPIFY_SAMPLE = Path(__file__).parent.parent / "tests/samples/shopify.csv"
_MONEY = pl.Decimal(18, 2)
_NUMBER = c("order_id").str.slice(1).cast(pl.Int64)
_PRICE = c("unit_price").cast(_MONEY)
_SOME = _NUMBER.hash(3)  # for what only some orders have


def plain(rows: pl.DataFrame) -> pl.DataFrame:
    return rows


def returns(rows: pl.DataFrame) -> pl.DataFrame:
    """One order in 25 is the return of one from some weeks before, with an id such as `R1018`."""
    is_return = (_SOME % 25 == 0) & (c("quantity") > 0)
    earlier = pl.format("R{}", _NUMBER - _NUMBER.hash(1).mod(50_000).cast(pl.Int64) * 25)
    return rows.with_columns(
        order_id=pl.when(is_return).then(earlier).otherwise("order_id"),
        quantity=pl.when(is_return).then(-c("quantity")).otherwise("quantity"),
    )


def random_ids(rows: pl.DataFrame) -> pl.DataFrame:
    order_id = c("order_id")
    return rows.with_columns(
        order_id=pl.format("{}-{}", order_id.hash(1), order_id.hash(2) % 10**7)
    )


def stores(rows: pl.DataFrame) -> pl.DataFrame:
    """Forty stores, each with its own run of numbers."""
    return rows.with_columns(order_id=pl.format("S{}-{}", _NUMBER % 40 + 10, _NUMBER // 40))


def by_product(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("product_id", maintain_order=True)


def till(rows: pl.DataFrame) -> pl.DataFrame:
    """No ids for lines, customers or products; times, places, statuses, discounts, tax and signs."""
    discount = pl.when(_SOME % 7 == 0).then(_PRICE * c("quantity").abs() / 10).otherwise(0).round(2)
    net = _PRICE * c("quantity") - discount
    tax = (net / 5).round(2)
    day = c("order_date").str.to_date(strict=False).dt.strftime("%m/%d/%Y")
    money = {"Price": _PRICE, "Discount": discount, "Tax": tax, "Total": net + tax}
    return rows.select(
        c("order_id").alias("Receipt No"),
        Date=pl.format("{} {}:{}", day, _SOME % 12 + 10, _SOME % 49 + 10),
        Status=pick(_SOME, ["Paid"] * 48 + ["Voided", "Refunded"]),
        Store=pl.format("Store {}", _SOME % 40),
        City=pl.format("Town {}", _SOME % 13),
        Customer="customer_name",
        Email=pl.format("{}@example.com", "customer_id"),
        Item="product_name",
        Category="category",
        Qty="quantity",
        **{name: pl.format("${}", value.cast(_MONEY)) for name, value in money.items()},
    )


def shopify(rows: pl.DataFrame) -> pl.DataFrame:
    """Newest first, with the order's own cells on its first line only."""
    rows = _good(rows).sort(_NUMBER, descending=True, maintain_order=True)
    lines = (_PRICE * c("quantity")).sum().over("order_id")
    discount = pl.when(_SOME % 7 == 0).then((lines / 10).round(2)).otherwise(0)
    once = {
        "Financial Status": pl.lit("paid"),
        "Currency": pl.lit("USD"),
        "Subtotal": lines - discount,
        "Shipping": pl.lit("5.00"),
        "Taxes": pl.lit("0.00"),
        "Total": lines - discount + 5,
        "Discount Amount": discount,
        "Refunded Amount": pl.lit("0.00"),
        "Billing Name": c("customer_name"),
        "Billing Street": pl.format("{} Example Street, Flat 2", "customer_id"),
        "Shipping City": pl.format("Town {}", c("customer_id").hash(1) % 3000),
        "Shipping Country": pl.lit("US"),
        "Id": _NUMBER + 6 * 10**12,
    }
    is_first = c("order_id").is_first_distinct()
    cells = {name: pl.when(is_first).then(value) for name, value in once.items()} | {
        "Name": pl.format("#{}", _NUMBER),
        "Email": pl.format("{}@example.com", "customer_id"),
        "Created at": pl.format(
            "{} 12:{}:{} -0700", "order_date", _SOME % 50 + 10, _SOME % 47 + 10
        ),
        "Lineitem quantity": c("quantity"),
        "Lineitem name": c("product_name"),
        "Lineitem price": c("unit_price"),
        "Lineitem sku": c("product_id"),
    }
    header = pl.read_csv(_SHOPIFY_SAMPLE, n_rows=0, infer_schema=False).columns
    return rows.select(cells.get(name, pl.lit(None, pl.String)).alias(name) for name in header)


def _good(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(c("quantity") > 0, c("order_date") != "not-a-date")


SHAPES: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (plain, returns, random_ids, stores, by_product, till, shopify)
}


def as_files(rows: pl.DataFrame, folder: Path, files: int) -> Path:
    """A folder of so many files, cut between orders."""
    folder.mkdir()
    order = c(rows.columns[0])
    for (number,), own in rows.group_by(order.rle_id().cast(pl.Int64) * files // order.n_unique()):
        own.write_csv(folder / f"{number:04}.csv")
    return folder


def _tables(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    rows = _good(rows)
    return {
        "order_items": rows.select("order_id", "line_id", "product_id", "quantity", "unit_price"),
        "orders": rows.select("order_id", "order_date", "customer_id").unique(
            "order_id", maintain_order=True
        ),
        "customers": rows.select("customer_id", "customer_name", "segment").unique("customer_id"),
        "products": rows.select("product_id", "product_name", "category").unique(),
    }


def flat_csv(rows: pl.DataFrame, path: Path) -> None:
    _good(rows).write_csv(path)


def four_tables(rows: pl.DataFrame, path: Path) -> None:
    path.mkdir()
    for name, table in _tables(rows).items():
        table.write_csv(path / f"{name}.csv")


def nested_json(rows: pl.DataFrame, path: Path) -> None:
    line = pl.struct("line_id", "product_id", "product_name", "category", "quantity", "unit_price")
    of_order = c("order_date", "customer_id", "customer_name", "segment").first()
    _good(rows).group_by("order_id", maintain_order=True).agg(of_order, items=line).write_json(path)


def sqlite(rows: pl.DataFrame, path: Path) -> None:
    rows = _good(rows)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE sales ({', '.join(rows.columns)})")
        marks = ", ".join("?" * rows.width)
        database.executemany(f"INSERT INTO sales VALUES ({marks})", rows.iter_rows())


SOURCES: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    source.__name__: source for source in (flat_csv, four_tables, nested_json, sqlite)
}
