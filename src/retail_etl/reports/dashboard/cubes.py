"""From millions of order lines to a few small tables, from which the figures of any offered period follow.

Sums add up over days, but distinct counts do not. So each visit of an order or customer carries the day of its
`previous` one: within a period, the distinct ones are the visits whose previous one lies before it.
"""

import datetime as dt
from dataclasses import dataclass

import polars as pl

from retail_etl.execution.engine import Threads
from retail_etl.model.columns import WIDE_MONEY, is_unknown
from retail_etl.model.tables import CUSTOMERS, LOCATIONS, UNKNOWN
from retail_etl.reports.month_end import lines as counted
from retail_etl.star.keys import in_several
from retail_etl.star.valuing import is_a_row
from retail_etl.storage.snapshot import Snapshot

BOOK = ["source", "currency"]
PLACES = ("region", "country", "store", "state", "city")
_BASKET = ["book", "order_id", "day", "customer_id", "location_id", "status", "sale"]
_LINES_AT_ONCE, _BASKETS_AT_ONCE = 400_000, 2_000_000

c = pl.col


def order_lines(state: Snapshot, into: str | None = None) -> pl.LazyFrame:
    """With `into`, a line that has no rate keeps its own currency."""
    if into:
        lines = pl.concat(counted.converted(state, into), how="vertical_relaxed")
    else:
        lines = counted.in_own_currency(state)
    return lines.with_columns(c("status").fill_null(UNKNOWN))


def people(state: Snapshot) -> pl.LazyFrame:
    """The customers, each with a number that the ids of one person share. Guests have none."""
    number = c("row").min().over(pl.coalesce("same_as", "customer_id"))
    return (
        state.scan(CUSTOMERS)
        .with_row_index("row")
        .with_columns(customer=pl.when(~is_unknown("customer_id")).then(number))
    )


def daily(lines: pl.LazyFrame) -> pl.DataFrame:
    """Money by source, currency, day and status."""
    keys: list[str | pl.Expr] = [*BOOK, "day", "status", "sale", "is_return", "is_voided"]
    sums = _with_cost(
        lines,
        keys,
        c("amount", "discount", "revenue", "tax", "shipping").sum(),
        is_a_row().sum().alias("lines"),
    )
    return sums.collect()


def _with_cost(lines: pl.LazyFrame, keys: list[str | pl.Expr], *sums: pl.Expr) -> pl.LazyFrame:
    """Lines with a cost are kept apart from those without, so that the statement's measures hold for the sums too."""
    groups = lines.group_by(*keys, has_cost=c("cost").is_not_null()).agg(*sums, c("cost").sum())
    return groups.with_columns(cost=pl.when("has_cost").then("cost")).drop("has_cost")


def scopes_of(days: pl.DataFrame, into: str | None) -> pl.DataFrame:
    """What the filters can choose: a currency in all sources (a null `source`), or in one.

    The currency that was converted `into` comes first, and then the busiest.
    """
    books = (
        days.group_by(BOOK).agg(c("lines").sum()).with_columns(c("lines").sum().over("currency"))
    )
    whole = books.group_by("currency", "lines").agg(
        source=pl.lit(None, pl.String), sources="source"
    )
    parts = books.filter(pl.len().over("currency") > 1).with_columns(
        sources=pl.concat_list("source")
    )
    scopes = pl.concat([whole, parts], how="diagonal").sort(
        c("currency").eq_missing(into) & bool(into),
        "lines",
        *BOOK[::-1],
        descending=[True, True, False, False],
    )
    return scopes.drop("lines").with_row_index("scope")


@dataclass(frozen=True)
class Cubes:
    """Each has `scope` and `day`. Where no trend is drawn from it, the day is the first of a stretch of days."""

    money: pl.DataFrame
    orders: pl.DataFrame
    products: pl.DataFrame
    places: pl.DataFrame
    segments: pl.DataFrame
    customers: pl.DataFrame
    spending: list[pl.LazyFrame]  # each has all baskets of some customers
    place_kinds: dict[int, str]


def reduce(
    state: Snapshot,
    lines: pl.LazyFrame,
    days: pl.DataFrame,
    scopes: pl.DataFrame,
    cuts: list[dt.date],
) -> Cubes:
    """`cuts` are the days on which some period starts or has just ended. Between them, days need no telling apart."""
    books = days.select(BOOK).unique().with_row_index("book")
    members = scopes.select("scope", "currency", source="sources").explode("source")
    members = members.join(books, on=BOOK, nulls_equal=True)
    starts, seen = pl.Series(cuts), days["day"].unique()
    stretch = c("day").replace_strict(seen, starts.gather(starts.search_sorted(seen, "right") - 1))

    def scoped(rows: pl.LazyFrame) -> pl.LazyFrame:
        if members.height == 1:
            return rows.with_columns(scope=pl.lit(0, pl.UInt32))
        return rows.join(members.lazy().select("book", "scope"), on="book")

    locations = state.read(LOCATIONS).with_row_index("location")
    if books.height == 1:  # most shops, which need not pay for a join on every line
        lines = lines.with_columns(book=pl.lit(0, pl.UInt32))
    else:
        lines = lines.join(books.lazy(), on=BOOK, nulls_equal=True, maintain_order="left")
    products, by_location, own_baskets = _condensed(lines, stretch, people(state))
    baskets = _order_visits(own_baskets)
    known = baskets.filter(c("customer").is_not_null())
    # So that only a share of the customers is sorted or grouped at a time.
    count = own_baskets.height // _BASKETS_AT_ONCE + 1
    shares = [scoped(known.filter(c("customer") % count == nth)) for nth in range(count)]
    own_visits = (_customer_visits(one.filter("sale").with_columns(stretch)) for one in shares)
    visits = baskets.group_by("book", "day", "status", "sale", "previous", "previous_in_status")
    segments = baskets.group_by("book", stretch, "segment").agg(c("revenue").sum())
    numbered = by_location.join(locations.select("location_id", "location"), on="location_id")
    place_kinds, places = _places(scoped(numbered.drop("location_id").lazy()).collect(), locations)
    return Cubes(
        money=days.join(members, on=BOOK, nulls_equal=True),
        orders=_as_text(scoped(visits.agg(visits=pl.len())).collect()),
        products=scoped(products.lazy()).collect(),
        places=places,
        segments=_as_text(scoped(segments).collect()),
        customers=_as_text(pl.concat(own_visits)),
        spending=shares,
        place_kinds=place_kinds,
    )


def _condensed(
    lines: pl.LazyFrame, stretch: pl.Expr, customers: pl.LazyFrame
) -> list[pl.DataFrame]:
    """Sums by product, sums by location, and the baskets, from a bounded number of lines at a time.

    A sum may come in several rows, one from each batch.
    """
    # As in the `customers` view, a cancelled sale or a gift card makes nobody a customer.
    of_goods = (c("kind") == "product") & ~c("is_voided")
    units = pl.when("sale").then("quantity")
    needed = lines.select(*_BASKET, "product_id", "revenue", "cost", of_goods=of_goods, units=units)
    segment = c("segment").fill_null(UNKNOWN).cast(pl.Categorical)
    # Such a type keeps its table of texts, which a join would make again for every batch.
    as_row = pl.Categorical(pl.Categories.random())
    known = customers.select(c("customer_id").cast(as_row), "customer", segment).collect()
    known = known.sort(c("customer_id").to_physical())

    def condense(batch: pl.DataFrame) -> list[pl.DataFrame]:
        keys: list[str | pl.Expr] = ["book", stretch, "product_id"]
        products = _with_cost(batch.lazy(), keys, c("revenue", "units").sum())
        baskets = _baskets(batch)
        places = baskets.group_by("book", stretch, "location_id").agg(c("revenue").sum())
        # There is a basket for every order, so its texts are held as numbers.
        rows = baskets["customer_id"].cast(as_row).to_physical()
        compact = baskets.drop("location_id", "customer_id").with_columns(
            *known.select("customer", "segment")[rows],
            c("status").cast(pl.Categorical),
            order_id=pl.struct("book", "order_id").hash(),
        )
        return [products.collect(engine="in-memory"), places, compact]

    batches = Threads().map(condense, needed.collect_batches(chunk_size=_LINES_AT_ONCE))
    return [pl.concat(frames) for frames in zip(*batches, strict=True)]


def _as_text(cube: pl.DataFrame) -> pl.DataFrame:
    return cube.with_columns(pl.selectors.categorical().cast(pl.String))


def _baskets(lines: pl.DataFrame) -> pl.DataFrame:
    """Neighbouring lines that differ only in their product, as one row. Mostly that is a whole order."""
    keys = [*_BASKET, "of_goods"]
    is_last = pl.any_horizontal(c(key).ne_missing(c(key).shift(-1)) for key in keys)
    running = lines.select(*keys, c("revenue").cast(WIDE_MONEY).cum_sum()).filter(is_last)
    return running.with_columns(c("revenue") - c("revenue").shift(1, fill_value=0))


def _order_visits(baskets: pl.DataFrame) -> pl.LazyFrame:
    """Add the days of the order's previous baskets, and whether the basket `opens` it. Few orders have several."""
    several = baskets["order_id"].is_in(in_several([baskets["order_id"]]).implode())
    order, earlier = ["order_id"], c("day").shift(1)
    repeated = (
        baskets.filter(several)
        .sort("day")
        .with_columns(
            previous=earlier.over(*order, "sale"),
            previous_in_status=earlier.over(*order, "status"),
            opens=pl.struct(*order, "sale", "customer").is_first_distinct(),
        )
    )
    never = pl.lit(None, pl.Date)
    single = (
        baskets.lazy()
        .filter(~several)
        .with_columns(previous=never, previous_in_status=never, opens=True)
    )
    return pl.concat([single, repeated.lazy()])


def _customer_visits(sales: pl.LazyFrame) -> pl.DataFrame:
    """Visits, by the customer's `first` one, and by whether they bring the customer's `second` order."""
    is_first = (c("customer") != c("customer").shift(1)) | (c("scope") != c("scope").shift(1))
    orders = c("opens").cum_sum()
    return (
        sales.select("scope", "customer", "day", "segment", "opens")
        .sort("scope", "customer", "day")
        .with_columns(is_first=is_first.fill_null(True))
        .group_by(
            "scope",
            "day",
            "segment",
            previous=pl.when(~c("is_first")).then(c("day").shift(1)),
            first=pl.when("is_first").then("day").forward_fill(),
            second=c("opens")
            & (orders - pl.when("is_first").then(orders - c("opens")).forward_fill() == 2),
        )
        .agg(visits=pl.len())
        .collect()
    )


def _places(sums: pl.DataFrame, locations: pl.DataFrame) -> tuple[dict[int, str], pl.DataFrame]:
    """For each scope, the first kind of place that tells its locations apart, and the sums by that `place`."""
    used = sums.select("scope", "location").unique().join(locations, on="location")
    kind = pl.coalesce(
        pl.when(c(one).drop_nulls().n_unique().over("scope") > 1).then(pl.lit(one))
        for one in PLACES
    )
    place = pl.coalesce(pl.when(c("kind") == one).then(one) for one in PLACES).fill_null(UNKNOWN)
    named = used.with_columns(kind=kind).select("scope", "location", "kind", place=place)
    kinds = dict(named.select("scope", "kind").drop_nulls().unique().rows())
    return kinds, sums.join(named, on=["scope", "location"])
