"""Searching a warehouse's files for some words, with none of the product's own code."""

import gzip
import io
import re
import zipfile
from pathlib import Path

import polars as pl


def decoded(data):
    """A file's content, unpacked, as text in each encoding that the tests write."""
    if data.startswith(b"PAR1"):
        return "\n".join(str(cell) for row in pl.read_parquet(data).rows() for cell in row if cell)
    if data.startswith(b"\x1f\x8b"):
        return decoded(gzip.decompress(data))
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return "\n".join(name + decoded(archive.read(name)) for name in archive.namelist())
    return "\n".join(data.decode(name, "ignore") for name in ("utf-8", "utf-16", "cp1252", "cp932"))


def found(folder, *patterns):
    """Each file and pattern that match, whatever the case, and also within JSON's escapes."""
    texts = {
        path: re.sub(
            r"\\+u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), decoded(path.read_bytes())
        )
        for path in Path(folder).rglob("*")
        if path.is_file()
    }
    return [
        (str(path.relative_to(folder)), pattern)
        for path, text in texts.items()
        for pattern in patterns
        if re.search(pattern, text, re.IGNORECASE)
    ]
