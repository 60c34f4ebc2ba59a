"""Which files are worth opening, by their names. The smallest Lambda functions use this, so it needs no library."""

import re
from pathlib import PurePath

_VAGUE_SUFFIXES = {"", ".txt", ".dat", ".db"}
_DATA_SUFFIXES = _VAGUE_SUFFIXES | {
    *(".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".gz", ".zip"),
    *(".sqlite", ".sqlite3"),
}
_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".download", "~")


def is_litter(path: PurePath) -> bool:
    """Hidden files, lock files and unfinished downloads."""
    name = path.name.lower()
    hidden = (
        name.startswith((".", "~$"))
        or "__MACOSX" in path.parts
        or name in ("thumbs.db", "desktop.ini")
    )
    return hidden or name.endswith(_UNFINISHED)


def may_hold_orders(name: str) -> bool:
    return PurePath(name).suffix.lower() in _DATA_SUFFIXES


def is_export(name: str) -> bool:
    return may_hold_orders(name) and not is_litter(PurePath(name))


def may_be_notes(name: str) -> bool:
    """Whether exports and notes are both named so. Found in a folder, such a file need not hold orders."""
    return PurePath(name).suffix.lower() in _VAGUE_SUFFIXES


def by_name(path: str | PurePath) -> list[str]:
    """To sort by: `orders.csv`, `orders (1).csv`, `orders (2).csv`, `orders (10).csv`."""
    *folders, name = PurePath(path).parts
    stem, _, suffix = name.rpartition(".") if "." in name else (name, "", "")
    return [*folders, re.sub(r"\d+", lambda digits: digits[0].zfill(20), stem), suffix, name]


def is_server(source: str) -> bool:
    return source.startswith(("postgresql://", "postgres://"))


def without_password(source: str) -> str:
    """Any text as it is, and a server's address without its password."""
    if not is_server(source):
        return source
    return re.sub(
        r"(?<=[?&])(ssl)?password=[^&]*&?", "", re.sub(r"(//[^:/@]*):.*@", r"\1@", source)
    )
