"""Commit records. Record N lists every file of every table; creating it is the commit."""

import datetime as dt
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from retail_etl.model.errors import WarehouseError
from retail_etl.model.tables import Kind
from retail_etl.storage.store import Store

FORMAT = 2
SPARES = "internal/spares"
_LOGS_SYNCED = "_commits/levelled"


@dataclass(frozen=True)
class DataFile:
    """A Parquet file, with what is needed to check it and to pass it over unread."""

    key: str
    rows: int
    bytes: int
    sha256: str
    amount: str | None = None
    orders: tuple[str, str] | None = None  # first and last rank
    file_ids: tuple[int, int] | None = None
    days: tuple[str, str] | None = None
    spare: str | None = None  # the key of a second copy
    revenue: tuple[str, ...] | None = None  # of facts: a sum, a space and a currency, for each
    index_sha256: str | None = None  # of its index of orders, if it has one

    @property
    def copies(self) -> list[str]:
        return [self.key, self.spare] if self.spare else [self.key]

    def overlaps(self, other: "DataFile") -> bool:
        ours, theirs = self.orders, other.orders
        return bool(ours and theirs and ours[0] <= theirs[1] and theirs[0] <= ours[1])

    def has_days(self, first: dt.date, last: dt.date) -> bool:
        return bool(self.days and self.days[0] <= str(last) and str(first) <= self.days[1])

    def may_hold(self, file_ids: list[int]) -> bool:
        if not self.file_ids:
            return False
        first, last = self.file_ids
        return any(first <= file_id <= last for file_id in file_ids)


@dataclass(frozen=True)
class Record:
    """One whole state of the warehouse.

    Attributes:
        changed: The version at which each table last changed, in its files or its columns.
        columns: The names of each table's columns. Format 1 does not have them.
        extras: The columns that contracts have carried onto the order lines, with their types.
        oldest: The files of earlier versions may be gone.
    """

    version: int = 0
    run_id: str = ""
    tables: dict[str, list[DataFile]] = field(default_factory=dict)
    changed: dict[str, int] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)
    extras: dict[str, Kind] = field(default_factory=dict)
    oldest: int = 0
    format: int = FORMAT

    def keys(self) -> set[str]:
        return {key for files in self.tables.values() for file in files for key in file.copies}

    def encode(self) -> bytes:
        fields = json.loads(json.dumps(vars(self), default=vars))
        return _canonical(fields | {"sha256": _checksum(fields)})


def _canonical(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(_canonical(fields)).hexdigest()


def key(version: int) -> str:
    return f"_commits/{version:012d}.json"


def read(store: Store, version: int) -> Record:
    return _decode(store.get(key(version)), store.address(key(version)))


def replace(store: Store, earlier: Record) -> None:
    """Only for a version that can no longer be read."""
    store.put(key(earlier.version), earlier.encode())


def _decode(data: bytes, address: str) -> Record:
    damaged = WarehouseError(f"The commit record {address} is damaged. Restore it from a backup.")
    try:
        fields = json.loads(data)
        stated = fields.pop("sha256", None)
        if stated not in (None, _checksum(fields)):
            raise damaged
        if fields["format"] > FORMAT:
            raise WarehouseError(
                f"This warehouse has format {fields['format']}, and this release reads up to "
                f"format {FORMAT}. Upgrade retail-etl."
            )
        if stated is None and fields["format"] != 1:
            raise damaged
        tables = {name: list(map(_data_file, files)) for name, files in fields["tables"].items()}
        if fields["format"] == 1:
            fields["extras"] = dict.fromkeys(fields["extras"], "text")
        return Record(**fields | {"tables": tables})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise damaged from None


def _data_file(fields: dict[str, Any]) -> DataFile:
    pairs: dict[str, Any] = {
        name: tuple(value) for name, value in fields.items() if isinstance(value, list)
    }
    return DataFile(**fields | pairs)


def newest(store: Store) -> Record:
    """Probe upwards from the hint, in growing steps. Records are never deleted, so none lacks."""
    version, step, data = logs_synced_to(store), 1, None
    if version and (data := store.find(key(version))) is None:
        raise _incomplete(store)
    while step:
        if (found := store.find(key(version + step))) is None:
            step //= 2
        else:
            version, step, data = version + step, step * 2, found
    if data is not None:
        return _decode(data, store.address(key(version)))
    # A log never comes before its record.
    if store.keys("curated/runs/_delta_log") and store.find(key(1)) is None:
        raise _incomplete(store)
    return Record()


def _incomplete(store: Store) -> WarehouseError:
    return WarehouseError(
        f"Commit records are missing from {store.address('_commits')}. Copy or restore it whole."
    )


def logs_synced_to(store: Store) -> int:
    """A version that every Delta log has reached. It may lag, which only costs a little work."""
    hint = store.find(_LOGS_SYNCED) or b""
    version = hint.partition(b" ")[0]
    is_sound = version.isdigit() and hint in (version, _hint(int(version)))  # format 1 has no check
    return int(version) if is_sound else 0


def mark_logs_synced(store: Store, version: int) -> None:
    store.put(_LOGS_SYNCED, _hint(version))


def _hint(version: int) -> bytes:
    """With a check, since a wrong number would look as if records were missing."""
    return f"{version} sha256:{hashlib.sha256(str(version).encode()).hexdigest()[:8]}".encode()
