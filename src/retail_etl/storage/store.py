"""One way to reach a folder or an S3 prefix. Every byte of a warehouse is written through it."""

import datetime as dt
import hashlib
import os
import re
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, S3Store

from retail_etl.model.errors import StorageError, UsageError
from retail_etl.model.limits import MIB

if TYPE_CHECKING:
    from obstore import GetOptions

Location = str | os.PathLike[str] | None

# The libraries read these differently.
_UNFIT_PREFIX = re.compile(r"[%#?\\\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)")
_CONFLICT_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_LONGEST_REQUEST = dt.timedelta(hours=24)
# It also bounds the sending of a request, which is why none is larger than `_PART_BYTES`.
_LONGEST_SILENCE = dt.timedelta(minutes=10)
_PART_BYTES = 8 * MIB
_RANGE_BYTES = 32 * MIB


class MissingFileError(StorageError):
    """The file is not there."""


class Store:
    """Keys are relative paths with forward slashes."""

    def __init__(self, location: Location = None) -> None:
        where = os.fspath(location or os.environ.get("RETAIL_ETL_WAREHOUSE") or "warehouse")
        if "://" in where and not re.match(r"s3://[^/]", where):
            raise UsageError(
                f"A warehouse is a folder or an s3://bucket/prefix address, not {where.split('://')[0]}://…."
            )
        self.folder = None if "://" in where else Path(where).expanduser().resolve()
        self.root = str(self.folder or where.rstrip("/"))
        self.bucket, _, self.prefix = (
            "" if self.folder else self.root.removeprefix("s3://")
        ).partition("/")
        self.intact: set[str] = set()  # the table files that were found to have their checksums
        if self.prefix and _UNFIT_PREFIX.search(self.prefix):
            raise UsageError(
                "A warehouse's prefix cannot hold %, #, ? or \\, or an empty or dot part. Choose another."
            )
        if self.folder and self.folder.is_file():
            raise UsageError(
                f"The warehouse {self.root} is a file. Name a folder with --warehouse."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_disk"}

    @cached_property
    def _disk(self) -> LocalStore:
        return LocalStore(self.folder)

    @property
    def _objects(self) -> LocalStore | S3Store:
        return self._disk if self.folder else _connect(self.bucket, self.prefix, **self.options())

    def options(self) -> dict[str, Any]:
        """What Polars and deltalake need in order to reach the same place."""
        if self.folder:
            return {}
        from retail_etl.storage import s3  # boto3 is optional, and slow to import

        return s3.storage_options(self.bucket)

    def address(self, key: str) -> str:
        return str(self.folder / key) if self.folder else f"{self.root}/{key}"

    @contextmanager
    def _calling(self, action: str, key: str) -> Iterator[None]:
        try:
            if self.folder and not self.folder.is_dir():
                if action != "write":
                    raise FileNotFoundError
                self.folder.mkdir(parents=True, exist_ok=True)
            yield
        except FileNotFoundError:
            raise MissingFileError(f"Cannot {action} {self.address(key)}: it is missing.") from None
        except (BaseError, OSError) as error:
            cause = str(error).split("\n")[0]
            raise StorageError(
                f"Cannot {action} {self.address(key)}: {cause}. Mend that and run it again."
            ) from error

    def get(self, key: str) -> bytes:
        with self._calling("read", key):
            return bytes(obstore.get(self._objects, key).bytes())

    def get_range(self, key: str, start: int, end: int) -> bytes:
        with self._calling("read", key):
            return bytes(obstore.get_range(self._objects, key, start=start, end=end))

    def find(self, key: str) -> bytes | None:
        with suppress(MissingFileError):
            return self.get(key)
        return None

    def stream(self, key: str) -> Iterator[bytes]:
        """In ranges, each with its own retries and with fresh credentials, so that any size will do."""
        with self._calling("read", key):
            if self.folder:
                yield from map(bytes, obstore.get(self._objects, key).stream(MIB))
                return
            found = obstore.head(self._objects, key)
            for start in range(0, found["size"], _RANGE_BYTES):
                span = (start, min(start + _RANGE_BYTES, found["size"]))
                # It fails if the object is replaced meanwhile.
                wanted: GetOptions = {"range": span, "if_match": found["e_tag"]}
                yield bytes(obstore.get(self._objects, key, options=wanted).bytes())

    def checksum(self, key: str) -> str:
        if self.folder:
            with self._calling("read", key), (self.folder / key).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256()
        for chunk in self.stream(key):
            digest.update(chunk)
        return digest.hexdigest()

    def put(self, key: str, data: bytes | Path) -> None:
        """Write a whole file. Readers see the old one or the new, never a part."""
        with self._calling("write", key):
            if not isinstance(data, Path):
                in_parts = not self.folder and len(data) > _PART_BYTES
                obstore.put(
                    self._objects,
                    key,
                    data,
                    use_multipart=in_parts,
                    chunk_size=_PART_BYTES,
                    max_concurrency=4,
                )
            elif self.folder:  # a part that fits the processor's cache is copied twice as fast
                obstore.put(
                    self._objects, key, data, use_multipart=True, chunk_size=MIB, max_concurrency=1
                )
            else:  # S3 takes at most 10,000 parts
                size = max(_PART_BYTES, data.stat().st_size // 9_000)
                obstore.put(
                    self._objects, key, data, use_multipart=True, chunk_size=size, max_concurrency=4
                )

    def adopt(self, key: str, path: Path) -> None:
        """As `put`, for a private file that never changes. On the same disk, it need not be copied."""
        if self.folder:
            with suppress(OSError):
                (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
                return os.link(path, self.folder / key)
        return self.put(key, path)

    def create(self, key: str, data: bytes) -> bool:
        """Write a file durably unless it exists, and say whether this call made it. The one atomic step."""
        with self._calling("write", key):
            if not self.folder:
                return self._create_object(key, data)
            try:
                draft = f"{key}.{uuid.uuid4().hex}.tmp"  # synced before it gets its name
                try:
                    obstore.put(self._objects, draft, data)
                    _sync(self.folder / draft)
                    obstore.copy(self._objects, draft, key, overwrite=False)
                finally:
                    (self.folder / draft).unlink(missing_ok=True)
                _sync((self.folder / key).parent)
                return True
            except AlreadyExistsError:
                return False

    def _create_object(self, key: str, data: bytes) -> bool:
        """S3 answers 412 if the object exists, and 409 while a rival's write is under way, which may yet fail.

        obstore raises the same error for both.
        """
        for pause in _CONFLICT_PAUSES:
            try:
                obstore.put(self._objects, key, data, mode="create")
                return True
            except AlreadyExistsError:
                if self.find(key) is not None:
                    return False
            time.sleep(pause)
        raise OSError("the bucket keeps reporting a conflicting write")

    def move(self, key: str, target: str) -> None:
        if self.folder:
            with self._calling("move", key):
                obstore.rename(self._objects, key, target)
        else:
            from retail_etl.storage import s3  # obstore's copy is one request, which ends at 5 GB

            s3.copy(self.bucket, *(f"{self.prefix}/{one}".lstrip("/") for one in (key, target)))
            self.delete([key])

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with suppress(MissingFileError), self._calling("delete", key):
                if self.folder:  # obstore cannot name the leftovers of its own interrupted writes
                    (self.folder / key).unlink()
                else:
                    obstore.delete(self._objects, key)

    def keys(self, prefix: str) -> list[str]:
        with suppress(MissingFileError), self._calling("list", prefix):
            if not self.folder:
                return [found["path"] for found in obstore.list(self._objects, prefix).collect()]
            found = (
                Path(folder, name)
                for folder, _, names in os.walk(self.folder / prefix)
                for name in names
            )
            return [path.relative_to(self.folder).as_posix() for path in found]
        return []

    def sync(self, keys: Iterable[str]) -> None:
        """Make the files, and their names, survive a power cut. S3 has done so by the time it answers."""
        if folder := self.folder:
            paths = {folder / part for key in keys for part in (Path(key), *Path(key).parents)}
            with self._calling("sync", ""), ThreadPoolExecutor(8) as pool:
                list(pool.map(_sync, paths))


class DryRunStore(Store):
    """A store for dry runs: it reads the real one, and writes to a scratch folder."""

    def __init__(self, real: Store, scratch: Path) -> None:
        super().__init__(scratch)
        self.real = real

    def _is_own(self, key: str) -> bool:
        return Path(self.root, key).exists()

    def options(self) -> dict[str, Any]:
        return self.real.options()

    def address(self, key: str) -> str:
        return super().address(key) if self._is_own(key) else self.real.address(key)

    def get(self, key: str) -> bytes:
        return super().get(key) if self._is_own(key) else self.real.get(key)

    def checksum(self, key: str) -> str:
        return super().checksum(key) if self._is_own(key) else self.real.checksum(key)

    def stream(self, key: str) -> Iterator[bytes]:
        return super().stream(key) if self._is_own(key) else self.real.stream(key)


@lru_cache(maxsize=8)
def _connect(bucket: str, prefix: str, aws_allow_http: str, **config: Any) -> S3Store:
    """Keeps its connections for as long as the credentials stay the same."""
    return S3Store(
        bucket,
        prefix=prefix or None,
        # A request may take as long as its bytes need. Only a line that is silent has failed.
        client_options={
            "allow_http": aws_allow_http == "true",
            "timeout": _LONGEST_REQUEST,
            "read_timeout": _LONGEST_SILENCE,
        },
        **config,
    )


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder, and journals its names
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, that stops at the drive's cache
            import fcntl

            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
