"""The pages in `dashboard/`. Each has its checksum in its second line, since a flipped bit is a wrong figure."""

import hashlib
import re

from retail_etl.storage.store import Store

_SEAL = re.compile(rb"<!--sha256:(\w{64})-->\n")


def write(store: Store, key: str, html: str) -> None:
    first, newline, rest = html.encode().partition(b"\n")
    seal = f"<!--sha256:{hashlib.sha256(html.encode()).hexdigest()}-->\n".encode()
    store.put(key, first + newline + seal + rest)


def read(store: Store, key: str) -> str | None:
    """None if it is not there, or not as it was written."""
    data = store.find(key) or b""
    seal, html = _SEAL.search(data), _SEAL.sub(b"", data, count=1)
    return html.decode() if seal and hashlib.sha256(html).hexdigest() == seal[1].decode() else None


def damaged(store: Store) -> list[str]:
    """An earlier release's page has no checksum, and can only be seen to be cut off."""
    keys = (key for key in store.keys("dashboard") if key.endswith(".html"))
    unproved = {key: store.find(key) for key in keys if read(store, key) is None}
    return [
        key
        for key, data in unproved.items()
        if data is not None and (b"<!--sha256" in data or not data.rstrip().endswith(b"</html>"))
    ]
