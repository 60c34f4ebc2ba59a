"""A bucket with versions. The warehouse's store knows only the current ones, and not every name that users upload."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from retail_etl.storage.s3 import ClientError, error_code

Entry = dict[str, Any]

_DELETES_PER_REQUEST = 1000


@dataclass(frozen=True)
class Bucket:
    name: str
    s3: Any

    def find(self, key: str) -> Any:
        """A JSON object's value, or None if it is not there."""
        try:
            return json.load(self.s3.get_object(Bucket=self.name, Key=key)["Body"])
        except ClientError as error:
            if error_code(error) == "NoSuchKey":
                return None
            raise

    def put(self, key: str, value: Any, **conditions: str) -> Entry:
        body = json.dumps(value).encode()
        return dict(self.s3.put_object(Bucket=self.name, Key=key, Body=body, **conditions))

    def keys(self, prefix: str) -> list[str]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def history(self, prefix: str) -> Iterator[Entry]:
        """The versions, each key's newest first, and the delete markers, which have no `Size`."""
        for page in self.s3.get_paginator("list_object_versions").paginate(
            Bucket=self.name, Prefix=prefix
        ):
            yield from page.get("Versions", [])
            yield from page.get("DeleteMarkers", [])

    def erase(self, versions: Iterable[Entry]) -> None:
        """Delete these versions for good."""
        named = [{"Key": version["Key"], "VersionId": version["VersionId"]} for version in versions]
        for start in range(0, len(named), _DELETES_PER_REQUEST):
            batch = {"Objects": named[start : start + _DELETES_PER_REQUEST], "Quiet": True}
            # It still answers 200.
            if refused := self.s3.delete_objects(Bucket=self.name, Delete=batch).get("Errors"):
                raise ClientError({"Error": refused[0]}, "DeleteObjects")

    def erase_superseded(self, prefix: str) -> None:
        """Delete for good what was overwritten or deleted."""
        self.erase(entry for entry in self.history(prefix) if not entry["IsLatest"])
