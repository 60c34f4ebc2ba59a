"""What a file has in common with the stored orders. The overlaps of its parts add up to the file's."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from retail_etl.infer import identity
from retail_etl.model.columns import LINE, Folded, Keyed, OfReading
from retail_etl.model.tables import FACTS, UNKNOWN
from retail_etl.star import conflicts, keys
from retail_etl.star.versions import Outcome, has_outcome

KEY, VERSION = Keyed.KEY, Keyed.VERSION
# Numbers start again if this many of a file's first five recur on another day.
_RECURRING, _FIRST = 3, 5

c = pl.col


@dataclass
class Overlap:
    """Counts of the file's own orders.

    Attributes:
        identical, differing: Those that are stored already.
        unproved: Corrections of which nothing in the order itself shows that they are the same order.
        repeated_files, overruled_files: The readings with those orders, and with what differs.
        ranks, days: The ends of those that are stored already.
        stretches: Likewise, a reading with its first and last line of them.
        unsorted: The parts in which their numbers are in no order.
        shared, copied: By other source, the new orders whose number it has, and also their content.
        twins, copied_twins: The same, for another store or till of this source.
        places: The locations and tills of those twins.
        starts: The lowest number of each part.
        lowest: If that is near a start, the sales with the first few numbers, own and stored.
    """

    identical: int = 0
    differing: int = 0
    unproved: int = 0
    repeated_files: set[int] = field(default_factory=set)
    overruled_files: set[int] = field(default_factory=set)
    ranks: list[str] = field(default_factory=list)
    days: list[dt.date] = field(default_factory=list)
    stretches: list[tuple[int, int, int]] = field(default_factory=list)
    unsorted: int = 0
    shared: Counter[str] = field(default_factory=Counter)
    copied: Counter[str] = field(default_factory=Counter)
    twins: int = 0
    copied_twins: int = 0
    places: set[tuple[str, str | None]] = field(default_factory=set)
    starts: list[int] = field(default_factory=list)
    lowest: list[pl.DataFrame] = field(default_factory=list)

    def add(self, other: "Overlap") -> None:
        for name, theirs in vars(other).items():
            ours = getattr(self, name)
            setattr(self, name, ours | theirs if isinstance(ours, set) else ours + theirs)

    @property
    def repeated(self) -> int:
        return self.identical + self.differing

    @property
    def agrees(self) -> bool:
        """Whether, seen from one order that differs, most of the others are identical."""
        return self.identical >= max(1, self.differing)

    def lies_among_the_repeated(self) -> pl.Expr:
        """Whether a stored line has repeated orders both above and below it in its file."""
        above = (
            (c("file_id") == file_id) & (c(LINE) > first) for file_id, first, _ in self.stretches
        )
        below = (
            (c("file_id") == file_id) & (c(LINE) < last) for file_id, _, last in self.stretches
        )
        return pl.any_horizontal(above) & pl.any_horizontal(below)

    def numbers_restart(self) -> bool:
        """Whether several numbers recur on another day, running from the start.

        The same customer, or the same content in another file, may instead be one order on two days.
        """
        if not (self.lowest and _is_a_start(start := min(self.starts))):
            return False
        sales = pl.concat(self.lowest)
        pairs = sales.filter("is_own", c("number") < start + _FIRST).join(sales, on="number")
        recurring = pairs.filter(
            c("order_date") != c("order_date_right"),
            ~identity.is_somebody(c("customer_id")) | (c("customer_id") != c("customer_id_right")),
            c("is_own_right") | (c("goods") != c("goods_right")),
        )
        return recurring["number"].n_unique() >= _RECURRING


def _is_a_start(number: int) -> bool:
    """Such as 1, 100 or 1001."""
    return number % 100 <= 1


def _goods() -> pl.Expr:
    """What some lines sold, in terms that are the same in any source and store."""
    product = c("product_id").str.strip_prefix(c("source") + ":")
    return pl.struct(product, "quantity", "amount").hash().cast(pl.Int128).sum().alias("goods")


def at_the_start(own: pl.DataFrame, stored: pl.DataFrame) -> Overlap:
    """The `starts` and `lowest` of some checked rows, with the stored lines of their source."""
    ids = own["order_id"].drop_nulls()
    lowest = keys.ends(ids)[0] if ids.len() else ""
    if not (lowest.isascii() and lowest.isdigit() and len(lowest) < 18):
        return Overlap()
    first = int(lowest)
    # A cut between parts may fall among the first few numbers.
    if not any(_is_a_start(first - steps) for steps in range(_FIRST)):
        return Overlap(starts=[first])
    width = len(lowest)
    stems = pl.Series([str(number).zfill(width) for number in range(first, first + _FIRST)])
    sales = (
        rows.select(
            "source", "order_id", "order_date", "customer_id", "product_id", "quantity", "amount"
        )
        .filter(keys.having(rows["order_id"].fill_null(""), stems), c("amount") >= 0)
        .drop_nulls("order_date")
        .group_by("order_id", "order_date")
        .agg(c("customer_id").min(), _goods(), is_own=pl.lit(rows is own))
        for rows in (own, stored.with_columns(identity.number(c("order_id"))))
    )
    found = pl.concat(sales)
    found = found.with_columns(number=keys.stem(found["order_id"]).cast(pl.Int64))
    return Overlap(starts=[first], lowest=[found])


def of(folded: pl.DataFrame, file_id: int) -> Overlap:
    """From the folded lines of some of the file's orders."""
    folded = folded.filter(OfReading.IN_FORCE)
    own = folded.filter(file_id=file_id)
    if own.is_empty():
        return Overlap()
    earlier = folded.filter(c(OfReading.POSITION) < own[OfReading.POSITION][0])
    met = earlier.join(own, on=KEY, how="semi")
    repeated = own.join(met, on=KEY, how="semi")
    differing = repeated.filter(~has_outcome(Outcome.IDENTICAL))
    corrected = differing.filter(has_outcome(Outcome.CORRECTED))
    stood = met.filter((c(Folded.TABLE) == FACTS.name) | (c("replaced_by") == own["run_id"][0]))

    overlap = Overlap(repeated_files=set(met["file_id"].unique()))
    overlap.differing = differing[VERSION].n_unique()
    overlap.identical = repeated[VERSION].n_unique() - overlap.differing
    if differing.height:
        overlap.overruled_files = set(stood.join(differing, on=KEY, how="semi")["file_id"].unique())
        overlap.unproved = conflicts.unproved(corrected, stood)[KEY].n_unique()
    if repeated.height:
        stretches = met.group_by("file_id").agg(first=c(LINE).min(), last=c(LINE).max())
        overlap.stretches = stretches.rows()
        overlap.unsorted = int(not keys.look_sorted(repeated.sort(LINE)["order_id"]))
        overlap.ranks = list(keys.bounds(repeated["order_id"]))
        overlap.days = list(
            repeated.select(a=c("order_date").min(), b=c("order_date").max()).row(0)
        )
    others = folded.filter(c(Folded.TABLE) == FACTS.name).join(own, on=KEY, how="anti")
    if others.height:
        _compare_new_orders(overlap, own.filter(has_outcome(Outcome.NEW)), others)
    return overlap


def _compare_new_orders(overlap: Overlap, new: pl.DataFrame, others: pl.DataFrame) -> None:
    """Hold them against the other orders that have their numbers."""

    def orders(lines: pl.DataFrame) -> pl.DataFrame:
        firsts = c("source", "order_date", "location_id", "till_id").min()
        number = identity.number(c("order_id").first())
        sold = c("amount").filter(c("kind") == "product").sum()
        has_items = (c("product_id") != UNKNOWN).any().alias("has_items")
        return lines.group_by(KEY).agg(firsts, number, _goods(), has_items, sold)

    # A platform's summary of an order names no product.
    sums_up = (c("has_items") != c("has_items_right")) & (c("amount") == c("amount_right"))
    is_copy = (c("order_date") == c("order_date_right")) & (
        (c("goods") == c("goods_right")) | sums_up
    )
    pairs = orders(new).join(orders(others), on="order_id").with_columns(is_copy=is_copy)
    elsewhere = pairs.filter(c("source") != c("source_right"))
    counts = elsewhere.group_by("source_right").agg(
        shared=c(KEY).n_unique(), copied=c(KEY).filter("is_copy").n_unique()
    )
    for source, shared, copied in counts.iter_rows():
        overlap.shared[source], overlap.copied[source] = shared, copied

    place = ["location_id", "till_id"]
    moved = pl.any_horizontal(c(name).ne_missing(c(f"{name}_right")) for name in place)
    twins = pairs.filter(c("source") == c("source_right"), moved)
    overlap.twins, overlap.places = twins[KEY].n_unique(), set(twins.select(place).unique().rows())
    overlap.copied_twins = twins.filter("is_copy")[KEY].n_unique()
