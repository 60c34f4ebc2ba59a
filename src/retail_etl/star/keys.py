"""The order of order ids, by which files are cut into ranges and passed over.

Ids rank by their number, so that 9999 comes before 10000 and the return C536379 lies among that day's sales.
Ranks and hashes are stored: changing them changes the warehouse format.
"""

import string
from collections.abc import Iterable

import polars as pl
import polars_hash

from retail_etl.infer import identity

_PREFIX = string.ascii_letters + "#_/ -"
_LONGEST = 60
_SAMPLED = 500


def numbers(order_ids: pl.Series) -> pl.Series:
    """As printed. Orders that share a number lie together, and are always fetched together."""
    # One search in all ids at once is several times as fast as one in each.
    if not order_ids.str.join("").str.contains(identity.APART, literal=True).item():
        return order_ids
    return pl.select(identity.number(pl.lit(order_ids))).to_series()


def stem(order_ids: pl.Series) -> pl.Series:
    stems = numbers(order_ids).fill_null("").str.strip_chars_start(_PREFIX)
    return stems.str.head(_LONGEST) if (stems.str.len_bytes() > _LONGEST).any() else stems


def rank(order_ids: pl.Series) -> pl.Series:
    stems = stem(order_ids)
    return (stems.str.len_bytes() + 100).cast(pl.String) + stems


def ends(order_ids: pl.Series) -> pl.Series:
    """The first and the last stem, found without ranking them all."""
    order_ids = numbers(order_ids).fill_null("")
    extremes, length = _extremes(order_ids), order_ids.str.len_bytes()
    # Mostly all ids have one length, and a prefix with a digit after it that the two extremes share.
    prefixes = extremes.str.extract(f"^([{_PREFIX}]*)[0-9]")
    if length.min() == length.max() and not prefixes.has_nulls() and prefixes[0] == prefixes[1]:
        return stem(extremes)
    stems = stem(order_ids)
    length = stems.str.len_bytes()
    shortest, longest = (stems.filter(length == n) for n in (length.min(), length.max()))
    return pl.Series([shortest.min(), longest.max()], dtype=pl.String)


def _extremes(texts: pl.Series) -> pl.Series:
    return pl.Series([texts.min(), texts.max()], dtype=pl.String)


def bounds(order_ids: pl.Series) -> tuple[str, str]:
    first, last = rank(ends(order_ids))
    return first, last


def having(order_ids: pl.Series, stems: pl.Series) -> pl.Series:
    """Which ids have one of a few stems."""
    suspects = order_ids.filter(order_ids.str.contains_any(stems.to_list())).unique()
    return order_ids.is_in(suspects.filter(stem(suspects).is_in(stems.implode())).implode())


def look_sorted(order_ids: pl.Series) -> bool:
    """Whether a sample of the ids runs one way."""
    ranks = rank(order_ids.gather_every(order_ids.len() // _SAMPLED + 1).drop_nulls())
    return ranks.is_sorted() or ranks.is_sorted(descending=True)


def hashes(order_ids: pl.Series) -> pl.Series:
    """Of each id's stem. Unlike Polars' own, this hash is the same in every release."""
    stems = stem(order_ids).to_frame("stem")
    return stems.select(polars_hash.col("stem").nchash.xxh3_64()).to_series()


def distinct_hashes(order_ids: pl.Series) -> pl.Series:
    """In ascending order."""
    return hashes(order_ids.rle().struct.field("value")).sort().unique(maintain_order=True)


def in_several(sets: Iterable[pl.Series]) -> pl.Series:
    """The hashes that more than one of these has, in ascending order."""
    every = pl.concat(sets).sort()
    return every.filter(every == every.shift(1)).unique(maintain_order=True)


def are_among(wanted: pl.Series, ascending: pl.Series) -> pl.Series:
    """As `is_in`, without the cost of making a set of many hashes for each question."""
    if ascending.is_empty():
        return pl.repeat(False, wanted.len(), eager=True)
    places = ascending.search_sorted(wanted).clip(upper_bound=ascending.len() - 1)
    return ascending.gather(places) == wanted
