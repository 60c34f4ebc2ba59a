"""Which product of a cost list a sold product is, where the two do not have the very same id."""

import polars as pl

from retail_etl.infer import identity
from retail_etl.model.tables import FILES, PRODUCTS
from retail_etl.storage.snapshot import Snapshot

c = pl.col


def matched(state: Snapshot, sold: pl.DataFrame, costs: pl.DataFrame) -> pl.DataFrame:
    """For each `product_id` that a `source` has sold and a list has, the id it is `listed_as`.

    The first of these ways that finds anything decides, provided that it finds just one.
    """
    sources = state.scan(FILES).select("file_id", "source").collect()
    listed = costs.select("file_id", listed_as="product_id").unique().join(sources, on="file_id")
    ways = [
        _joined(sold, c("product_id"), listed, c("listed_as")),
        _joined(
            sold, c("product_id").str.to_lowercase(), listed, c("listed_as").str.to_lowercase()
        ),
        _joined(sold, _within_its_source("product_id"), listed, _within_its_source("listed_as")),
        _by_name(state, sold, listed),
    ]
    found = pl.concat(way.unique().with_columns(rank=rank) for rank, way in enumerate(ways))
    best = found.filter(c("rank") == c("rank").min().over("product_id"))
    return best.unique("product_id", keep="none").drop("rank")


def _joined(sold: pl.DataFrame, own: pl.Expr, listed: pl.DataFrame, other: pl.Expr) -> pl.DataFrame:
    left, right = sold.select("product_id", key=own), listed.select("listed_as", key=other)
    return left.join(right, on="key").drop("key")


def _within_its_source(ids: str) -> pl.Expr:
    """What the sales call a SKU, their source's list may call a product id, which has a prefix."""
    prefix = c("source") + ":"
    return prefix + c(ids).str.strip_prefix(prefix).str.to_lowercase()


def _by_name(state: Snapshot, sold: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Only for a list without codes. In any other, the same name may be another size's."""
    by_name = listed.filter(c("listed_as").str.contains(identity.DERIVED).all().over("file_id"))
    products = state.read(PRODUCTS, None if by_name.height else []).drop_nulls("product_name")
    named = products.join(sold, on="product_id", how="semi")
    ids = {name: identity.derive("P", name) for name in named["product_name"].unique()}
    own = c("product_name").replace_strict(ids, default=None, return_dtype=pl.String)
    return _joined(named, own, by_name, c("listed_as"))
