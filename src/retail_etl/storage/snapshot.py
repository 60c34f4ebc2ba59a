"""Reading and writing the Parquet files of one whole state of the warehouse."""

import hashlib
import io
import uuid
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

import polars as pl

from retail_etl.model.columns import carried
from retail_etl.model.errors import UsageError, WarehouseError
from retail_etl.model.tables import FACTS, Table
from retail_etl.star import keys, revenue
from retail_etl.storage import order_index, record
from retail_etl.storage.record import DataFile, Record
from retail_etl.storage.store import MissingFileError, Store

FULL_FILE_ROWS = 100_000  # a file of this size is not merged with others
_CHECKED_AT_ONCE = 4


@dataclass(frozen=True)
class Snapshot:
    store: Store
    record: Record

    @classmethod
    def newest(cls, store: Store) -> "Snapshot":
        """Raises `UsageError` where nothing was ever loaded, which is mostly a mistyped path."""
        newest = record.newest(store)
        if not newest.version:
            raise UsageError(
                f"There is no warehouse at {store.root}. Load a file first, or name one with --warehouse."
            )
        return cls(store, newest)

    def files(self, table: Table) -> list[DataFile]:
        return self.record.tables.get(table.name, [])

    def rows(self, table: Table) -> int:
        return sum(file.rows for file in self.files(table))

    def schema(self, table: Table) -> pl.Schema:
        return table.with_extras(self.record.extras).polars_schema()

    def scan(self, table: Table, files: Sequence[DataFile] | None = None) -> pl.LazyFrame:
        """For queries over much data. Each file is first held against its checksum."""
        files = self.files(table) if files is None else files
        self.require_intact(files)
        addresses = [self.store.address(file.key) for file in files]
        if not addresses:
            return self._named(table, pl.LazyFrame(schema=self.schema(table)))
        scans = [
            pl.scan_parquet(
                group,
                schema=self.schema(table),
                missing_columns="insert",
                glob=False,
                hive_partitioning=False,
                storage_options=self.store.options() if remote else None,
            )
            for remote in (True, False)  # a dry run has files in both kinds of place
            if (
                group := [address for address in addresses if address.startswith("s3://") == remote]
            )
        ]
        return self._named(table, pl.concat(scans))

    def read(
        self, table: Table, files: Sequence[DataFile] | None = None, columns: Sequence[str] = ()
    ) -> pl.DataFrame:
        """Whole files, each held against its checksum."""
        frames = [
            self.open(table, file) for file in (self.files(table) if files is None else files)
        ]
        chosen = (frame.select(columns or pl.all()) for frame in frames or [self.scan(table, [])])
        return pl.concat(chosen).collect()

    def open(self, table: Table, file: DataFile) -> pl.LazyFrame:
        """One file, fetched and held against its checksum."""
        data = self.store.get(file.key)
        self._compare(file, hashlib.sha256(data).hexdigest())
        rows = pl.scan_parquet(data, schema=self.schema(table), missing_columns="insert")
        return self._named(table, rows)

    def require_intact(self, files: Sequence[DataFile]) -> None:
        """Parquet has no check of its own, so a flipped bit would be a wrong number."""
        unchecked = [file for file in files if file.key not in self.store.intact]
        if not unchecked:
            return
        with ThreadPoolExecutor(_CHECKED_AT_ONCE) as pool:
            each = pool.map if len(unchecked) > 1 else map
            checksums = each(self.store.checksum, (file.key for file in unchecked))
            for file, checksum in zip(unchecked, checksums, strict=True):
                self._compare(file, checksum)

    def _compare(self, file: DataFile, checksum: str) -> None:
        if checksum != file.sha256:
            raise WarehouseError(f"{self.store.address(file.key)} does not match its checksum.")
        self.store.intact.add(file.key)

    def is_intact(self, key: str, file: DataFile) -> bool:
        """Whether one of the file's copies is there, with its checksum."""
        try:
            return self.store.checksum(key) == file.sha256
        except MissingFileError:
            return False

    def _named(self, table: Table, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows

    def revenue(self) -> dict[str | None, Decimal]:
        """By currency, from the record. Only the files of format 1 have to be read."""
        unsummed = [file for file in self.files(FACTS) if file.revenue is None]
        rows = self.scan(FACTS, unsummed).group_by("currency").agg(pl.col("revenue").sum())
        totals = defaultdict(Decimal, rows.collect(engine="streaming").rows() if unsummed else [])
        for entry in (entry for file in self.files(FACTS) for entry in file.revenue or ()):
            total, _, currency = entry.partition(" ")
            totals[currency or None] += Decimal(total)
        return totals

    def holding(self, table: Table, order_ids: pl.Series) -> list[DataFile]:
        """The files that may hold any of these orders, by their ranges and indexes."""
        if not self.files(table) or order_ids.is_empty():
            return []
        first, last = keys.bounds(order_ids)
        files = [
            file
            for file in self.files(table)
            if file.orders and file.orders[0] <= last and first <= file.orders[1]
        ]
        if not files:
            return []
        ranks = keys.rank(order_ids.unique()).sort()
        starts, ends = (
            pl.Series([file.orders[side] for file in files if file.orders]) for side in (0, 1)
        )
        inside = ranks.search_sorted(starts, "left") < ranks.search_sorted(ends, "right")
        files = [file for file, holds in zip(files, inside, strict=True) if holds]
        if not any(file.index_sha256 for file in files):
            return files
        hashes = keys.distinct_hashes(order_ids)
        return [file for file in files if order_index.may_hold(self.store, file, hashes)]


@dataclass(frozen=True)
class Stage(Snapshot):
    """A state that is being built.

    Its new files carry the attempt's name, so that leftovers can be found. Carried columns come and
    go under their working names, so that no step of a run can mistake one for its own.
    """

    attempt: str

    @property
    def carried(self) -> list[str]:
        return [carried(name) for name in self.record.extras]

    def _named(self, table: Table, rows: pl.LazyFrame) -> pl.LazyFrame:
        names = dict(zip(self.record.extras, self.carried, strict=True))
        return rows.rename(names) if names and table.holds_lines else rows

    def as_stored(self, table: Table, frame: pl.DataFrame) -> pl.DataFrame:
        """The table's columns of a frame, under their stored names and types."""
        own = set(table.names)
        return pl.DataFrame(
            [
                frame[name if name in own else carried(name)].cast(kind).alias(name)
                for name, kind in self.schema(table).items()
            ]
        )

    def write(self, table: Table, frame: pl.DataFrame) -> list[DataFile]:
        """Write the table's columns of a frame as new files, or none if it is empty."""
        if frame.is_empty():
            return []
        frame = self.as_stored(table, frame)
        cuts = [0, frame.height]
        if table.holds_lines and (files := frame.height // FULL_FILE_ROWS) > 1:
            # A correction rewrites a whole file, so they are kept small, and cut between orders.
            starts = (frame["line_no"] == 1).arg_true()
            cuts = sorted({*cuts, *starts.gather_every(starts.len() // files + 1)})
        return [self._write_file(table, frame[start:end]) for start, end in pairwise(cuts)]

    def _write_file(self, table: Table, frame: pl.DataFrame) -> DataFile:
        buffer, is_wordy = io.BytesIO(), {"raw", "report", "plan"} & set(table.names)
        # Readers fill an absent column with null, and empty ones would be a third of the work.
        empty = [one.name for one in frame if table.holds_lines and not one.count()]
        footer = order_index.footer_for(frame["order_id"]) if table.holds_lines else {}
        frame.drop(empty).write_parquet(
            buffer,
            compression="zstd" if is_wordy else "snappy",
            row_group_size=2 * FULL_FILE_ROWS,
            metadata=footer or None,
        )
        data, name = buffer.getvalue(), f"{self.attempt}-{uuid.uuid4().hex[:12]}.parquet"

        def span(column: str) -> tuple[Any, Any] | None:
            if column not in table.names or not frame[column].count():
                return None
            return frame[column].min(), frame[column].max()

        days = span("order_date") if table.holds_lines else None
        has_amount = "amount" in table.names
        file = DataFile(
            f"{table.folder}/{name}",
            frame.height,
            len(data),
            hashlib.sha256(data).hexdigest(),
            amount=str(frame.select(pl.col("amount").sum()).item()) if has_amount else None,
            orders=keys.bounds(frame["order_id"]) if has_amount else None,
            file_ids=span("file_id"),
            days=(str(days[0]), str(days[1])) if days else None,
            revenue=_revenue(frame) if table is FACTS else None,
            index_sha256=order_index.checksum(footer),
            spare=f"{record.SPARES}/{name}" if table.is_irreplaceable else None,
        )
        for key in file.copies:
            self.store.put(key, data)
        self.store.intact.add(file.key)  # it is read back before the commit
        return file


def _revenue(facts: pl.DataFrame) -> tuple[str, ...]:
    return tuple(f"{total} {unit or ''}" for unit, _, total in revenue.by_currency(facts))
