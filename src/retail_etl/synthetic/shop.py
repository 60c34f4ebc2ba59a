"""What really happened in the invented shop: its order lines, before any export gets them wrong."""

import datetime as dt
import zlib
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files

import polars as pl

DAYS = 730
LINES_PER_ORDER = 2.1
_BY_MONTH = (78, 72, 84, 92, 104, 100, 94, 90, 88, 100, 142, 168)
_BY_WEEKDAY = (108, 100, 98, 96, 92, 100, 116)
_FIRST_NAMES = [
    "Ava",
    "Noah",
    "Mia",
    "Liam",
    "Zoë",
    "José",
    "Chen",
    "Omar",
    "Priya",
    "Ines",
    "Tom",
    "Lena",
    "Kofi",
]
_LAST_NAMES = [
    "Patel",
    "Kim",
    "Garcia",
    "O'Neil",
    "Müller",
    "Okafor",
    "Costa",
    "Reed",
    "Aziz",
    "McDonald",
    "Sato",
]

c = pl.col


def catalogue() -> pl.DataFrame:
    return pl.read_csv(files(__package__).joinpath("catalogue.csv").read_bytes())


def in_units(whole: pl.Expr, digits: int = 2) -> pl.Expr:
    """1250 cents are 12.50."""
    return whole.cast(pl.Decimal(18, digits)) / int(10**digits)


def _deck(**weights: int) -> list[str]:
    return [name.replace("_", " ") for name, weight in weights.items() for _ in range(weight)]


@dataclass(frozen=True)
class Shop:
    seed: int
    orders: int
    last_day: dt.date

    def draw(self, what: str, key: pl.Expr, below: int) -> pl.Expr:
        """A whole number that depends on nothing but its arguments and the seed.

        So orders can be made in any batches, and every release of Polars makes the same ones.
        """
        mixed = key.cast(pl.UInt64) + pl.lit(
            zlib.crc32(f"{self.seed} {what}".encode()) << 32, pl.UInt64
        )
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the products wrap around
            mixed = mixed.xor(mixed // 2**29) * pl.lit(factor, pl.UInt64)
        return (mixed // 2**32 % below).cast(pl.Int64)

    def pick(self, what: str, key: pl.Expr, choices: list[str] | list[int]) -> pl.Expr:
        return pl.lit(pl.Series(choices)).gather(self.draw(what, key, len(choices)))

    @cached_property
    def _calendar(self) -> pl.DataFrame:
        """Each day, with the share of all orders that are placed by its end."""
        days = pl.date_range(
            self.last_day - dt.timedelta(DAYS - 1), self.last_day, eager=True
        ).to_frame("day")
        day, index = c("day").dt, pl.int_range(DAYS)
        sale = ((day.month() == 11) & (day.day() >= 24)) | (
            (day.month() == 7) & day.day().is_between(10, 14)
        )
        busy = (
            pl.lit(pl.Series(_BY_MONTH)).gather(day.month() - 1)
            * pl.lit(pl.Series(_BY_WEEKDAY)).gather(day.weekday() - 1)
            * (2 * DAYS + index)
            * (75 + self.draw("weather", index, 50))
            * pl.when(sale).then(17).otherwise(10)
        )
        return days.with_columns(sale=sale, share=busy.cum_sum() / busy.sum())

    def lines(self, first: int, end: int) -> pl.DataFrame:
        """The lines of the orders with these numbers. Money is in cents."""
        order, customer, key = c("order"), c("customer"), c("key")
        numbers = pl.int_range(first, end, eager=True).alias("order")
        days = self._calendar[self._calendar["share"].search_sorted((numbers + 0.5) / self.orders)]
        # Two orders in five bring a new customer. The others come from earlier ones, the recent ones more often.
        known, chance = order * 2 // 5, self.draw("customer", order, 10**6) / 10**6
        regular = (known * (1 - chance * chance)).cast(pl.Int64)
        orders = days.with_columns(numbers).with_columns(
            customer=pl.when(self.draw("guest", order, 100) >= 6).then(
                pl.when(known > (order - 1) * 2 // 5).then(known).otherwise(regular)
            ),
            percent_off=pl.when("sale")
            .then(20)
            .otherwise(self.pick("coupon", order, [0] * 8 + [10, 15])),
            status=self.pick("status", order, _deck(delivered=96, cancelled=3, refunded=1)),
            line=pl.int_ranges(1, 1 + self.pick("lines", order, [1, 1, 1, 1, 2, 2, 2, 3, 3, 5])),
        )
        buyer = customer.fill_null(-order)
        age = (pl.lit(self.last_day) - c("day")).dt.total_days()
        orders = orders.with_columns(
            age=age,
            status=pl.when(c("status") == "delivered", age < 4)
            .then(pl.lit("shipped"))
            .otherwise("status"),
            name=pl.format(
                "{} {}",
                self.pick("first", customer, _FIRST_NAMES),
                self.pick("last", customer, _LAST_NAMES),
            ),
            segment=self.pick(
                "segment", customer, _deck(Consumer=15, Small_Business=4, Corporate=1)
            ),
            region=self.pick("region", buyer.abs(), _deck(West=7, Northeast=6, South=4, Midwest=3)),
        )
        products = catalogue()
        warm, cold = (
            self.pick(
                season,
                key,
                [index for index, weight in enumerate(products[season]) for _ in range(weight)],
            )
            for season in ("warm", "cold")
        )
        units = self.pick("quantity", key, [1] * 7 + [2, 2, 3])
        lines = orders.explode("line").with_columns(key=order * 8 + c("line"))
        lines = lines.with_columns(
            item=pl.when(c("day").dt.month().is_between(4, 9)).then(warm).otherwise(cold),
            quantity=units
            * c("segment").replace_strict({"Corporate": 4, "Small Business": 2}, default=1),
        )
        return lines.hstack(products[lines["item"]])

    def returns(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Credit notes for some delivered lines, up to three weeks later."""
        wait = 4 + self.draw("wait", c("order"), 18)
        back = lines.filter(
            self.draw("return", c("key"), 100) < 4, c("status") == "delivered", c("age") >= wait
        )
        return back.with_columns(
            day=c("day") + pl.duration(days=wait),
            age=c("age") - wait,
            quantity=-1,
            status=pl.lit("returned"),
        )
