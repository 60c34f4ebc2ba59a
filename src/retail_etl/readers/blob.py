"""A file that parts are read from, on this machine or on another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl


class SharedStore(Protocol):
    def put(self, key: str, data: Path) -> None: ...

    def get_range(self, key: str, start: int, end: int) -> bytes: ...

    def address(self, key: str) -> str: ...

    def options(self) -> dict[str, Any]: ...


@dataclass
class Blob:
    path: Path
    _store: SharedStore | None = None
    _key: str = ""

    def share(self, store: SharedStore, key: str) -> None:
        """Copy the file to where other machines can reach it. Its parts are read from there from now on."""
        store.put(key, self.path)
        self._store, self._key = store, key

    def read(self, start: int, end: int) -> bytes:
        if self._store:
            return self._store.get_range(self._key, start, end)
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def scan_parquet(self) -> pl.LazyFrame:
        if self._store:
            return pl.scan_parquet(
                self._store.address(self._key), glob=False, storage_options=self._store.options()
            )
        return pl.scan_parquet(self.path, glob=False)
