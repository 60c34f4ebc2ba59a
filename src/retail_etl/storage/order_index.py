"""Which orders a file has, for files whose range of ids says little, as with random ids.

The index is the sorted hashes of the orders. It lies in the Parquet footer, and so comes and goes with its file.
"""

import base64
import hashlib
from functools import lru_cache

import polars as pl

from retail_etl.star import keys
from retail_etl.storage.record import DataFile
from retail_etl.storage.store import Store

FEWEST_ROWS = 20_000  # a smaller file is read nearly as fast as its index

_NAME = "retail_etl.orders"
_MOST_HELD = 512  # indexes in memory, of half a megabyte each


def footer_for(order_ids: pl.Series) -> dict[str, str]:
    """Empty if the file needs no index."""
    if order_ids.len() < FEWEST_ROWS or keys.look_sorted(order_ids):
        return {}
    packed = keys.distinct_hashes(order_ids).to_frame().write_ipc(None).getvalue()
    return {_NAME: base64.b64encode(packed).decode()}


def checksum(footer: dict[str, str]) -> str | None:
    return hashlib.sha256(footer[_NAME].encode()).hexdigest() if _NAME in footer else None


def read(store: Store, file: DataFile) -> pl.Series | None:
    """None if it has none, or is damaged. Then the file itself is opened, which reports the damage."""
    if not file.index_sha256:
        return None
    address = store.address(file.key)
    options = tuple(store.options().items()) if address.startswith("s3://") else ()
    try:
        return _fetch(address, options, file.index_sha256)
    except (OSError, pl.exceptions.PolarsError):
        return None


@lru_cache(maxsize=_MOST_HELD)
def _fetch(address: str, options: tuple[tuple[str, str], ...], sha256: str) -> pl.Series:
    footer = pl.read_parquet_metadata(address, storage_options=dict(options) or None)
    if checksum(footer) != sha256:
        raise OSError("the index is damaged")
    packed = pl.Series([footer[_NAME]]).str.decode("base64").item()
    return pl.read_ipc(packed).to_series()


def may_hold(store: Store, file: DataFile, hashes: pl.Series) -> bool:
    """`hashes` are in ascending order."""
    index = read(store, file)
    return index is None or keys.are_among(*sorted((hashes, index), key=len)).any()
