"""Synthetic exports to time: 2.5 lines an order over three years, about 1% bad rows, in many forms."""

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import polars as pl

NEW, CORRECTED = 9_000, 1_000
_CHUNK = 2_500_000
_FIRST = ["Ava", "Noah", "Mia", "Liam", "Zoë", "José", "Chen", "Omar"]
_LAST = ["Patel", "Kim", "Garcia", "O'Neil", "Müller", "Smith, Jr.", "Okafor"]
_SEGMENTS = ["Consumer", "Small Business", "Corporate"]

c = pl.col


def pick(index: pl.Expr, values: list[str]) -> pl.Expr:
    return pl.lit(pl.Series(values)).gather(index % len(values))


def lines(start: int, stop: int, size: int, seed: int) -> pl.DataFrame:
    """Some lines of a shop that has `size` in all. A line is the same in whichever call it is made."""

    def chance(of: str, draw: int) -> pl.Expr:
        return c(of).hash(seed * 10 + draw) / 2**64

    starts_order = (chance("row", 0) < 0.4) | (c("row") % 500 == 0)
    drawn = (
        pl.select(row=pl.int_range(start - start % 500, stop))
        .with_columns(order=pl.when(starts_order).then("row").forward_fill())
        .filter(c("row") >= start)
        .with_columns(
            customer=(chance("order", 1) * max(size // 20, 10)).cast(pl.Int64),
            day=c("order") * 1095 // max(size, NEW),
            product=(chance("row", 2) ** 2 * min(max(size // 200, 10), 20_000)).cast(pl.Int64),
            fault=chance("row", 3),
        )
    )
    day = (pl.date(2024, 1, 1) + pl.duration(days="day")).cast(pl.String)
    moved = (c("customer") % 20 == 0) & (c("day") > 500)
    return drawn.select(
        order_id=pl.format("O{}", c("order") + 10_000_000),
        line_id=pl.when(c("fault") < 0.003).then(1).otherwise(c("row") - c("order") + 1),
        order_date=pl.when(c("fault").is_between(0.003, 0.006))
        .then(pl.lit("not-a-date"))
        .otherwise(day),
        customer_id=pl.format("C{}", "customer"),
        customer_name=pl.format("{} {}", pick(c("customer"), _FIRST), pick(c("customer"), _LAST)),
        segment=pick(c("customer") + moved, _SEGMENTS),
        product_id=pl.format("P{}", "product"),
        product_name=pl.format("Product number {}", "product"),
        category=pl.format("Category {}", c("product") % 17),
        quantity=pl.when(c("fault").is_between(0.006, 0.01))
        .then(-4)
        .otherwise(chance("row", 4) * 8 + 1)
        .cast(int),
        unit_price=pl.format("{}.{}", c("product") % 300, c("product") % 90 + 10),
    )


Shape = Callable[[pl.DataFrame], pl.DataFrame]


def write(path: Path, size: int, seed: int, shape: Shape = lambda rows: rows) -> Path:
    with path.open("wb") as file:
        for start in range(0, size, _CHUNK):
            shape(lines(start, min(start + _CHUNK, size), size, seed)).write_csv(
                file, include_header=not start
            )
    return path


def next_day(size: int, seed: int) -> pl.DataFrame:
    """New lines, and corrections to the latest stored ones."""
    one_more = pl.when(c("quantity") > 0).then(c("quantity") + 1).otherwise("quantity")
    return lines(size - CORRECTED, size + NEW, size, seed).with_columns(quantity=one_more)


def _european(rows: pl.DataFrame, path: Path) -> None:
    rows.with_columns(
        c("order_date").str.replace(r"(\d+)-(\d+)-(\d+)", "$3.$2.$1"),
        c("unit_price").str.replace(".", ",", literal=True) + " €",
    ).write_csv(path, separator=";")


def _ragged(rows: pl.DataFrame, path: Path) -> None:
    """Every 50,000 lines, an inch mark, a long row and a short one."""
    line, nth = c("line"), pl.int_range(pl.len()) % 50_000
    damaged = (
        pl.when(nth == 100)
        .then(line.str.replace("Product number", 'Pan 12"'))
        .when(nth == 200)
        .then(line + ",surplus")
        .when(nth == 300)
        .then(line.str.replace(",[^,]*$", ""))
        .otherwise(line)
    )
    text = pl.read_lines(rows.write_csv().encode(), name="line").select(damaged)
    text.write_csv(path, include_header=False, quote_style="never")


def _gzipped(rows: pl.DataFrame, path: Path) -> None:
    rows.write_csv(plain := path.with_suffix(".plain"))
    with plain.open("rb") as source, gzip.open(path, "wb", compresslevel=3) as target:
        shutil.copyfileobj(source, target)


FORMS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "clean CSV": lambda rows, path: rows.write_csv(path),
    "inch marks and ragged rows": _ragged,
    "European spelling": _european,
    "every row bad": lambda rows, path: rows.with_columns(quantity=pl.lit("many")).write_csv(path),
    "shuffled rows": lambda rows, path: rows.sample(fraction=1, shuffle=True, seed=1).write_csv(
        path
    ),
    "UTF-16": lambda rows, path: path.write_text(rows.write_csv(), "utf-16"),
    "gzip": _gzipped,
    "JSON Lines": lambda rows, path: rows.write_ndjson(path),
    "JSON array": lambda rows, path: rows.write_json(path),
    "Parquet": lambda rows, path: rows.write_parquet(path),
}
