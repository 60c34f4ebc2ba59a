"""The archive: each input kept whole or, where it holds a forgotten customer, as a `redacted` table."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from retail_etl.assemble.shaping import shaped
from retail_etl.contract.model import Contract
from retail_etl.infer.plan import Plan
from retail_etl.model.errors import AmbiguousError, WarehouseError
from retail_etl.readers.formats import open_sheets
from retail_etl.readers.sheet import Sheet
from retail_etl.storage import redacted
from retail_etl.storage.ledger import Reading
from retail_etl.storage.store import MissingFileError, Store


def key_for(attempt: str, name: str) -> str:
    """The file's own name stays out of the key, since it may be a person's."""
    suffix = re.search(r"(\.[A-Za-z0-9]{1,7})?$", name)
    return f"raw/{attempt}/{uuid.uuid4().hex[:8]}{suffix[0].lower() if suffix else ''}"


def fetch(store: Store, key: str, workdir: Path) -> Path:
    if store.folder and (store.folder / key).is_file():
        return store.folder / key
    path = workdir / uuid.uuid4().hex
    with path.open("wb") as file:
        file.writelines(store.stream(key))
    return path


def fetch_intact(store: Store, reading: Reading, workdir: Path) -> Path:
    """The reading's archive as a local file.

    Raises:
        WarehouseError: If it is missing or has another checksum.
    """
    key = str(reading.archive)
    try:
        path = fetch(store, key, workdir)
    except MissingFileError:
        fault = "is missing"
    else:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == reading.archive_sha256:
                return path
        fault = "does not match its checksum"
    raise WarehouseError(
        f"The archive of {reading.name}, {store.address(key)}, {fault}. "
        "Give the original file to `retail-etl rebuild`."
    )


def open_archived(store: Store, reading: Reading, workdir: Path) -> list[Sheet]:
    """The sheets of a reading's archive. Raises `RefusedError` if it never was a table."""
    return sheets_at(fetch_intact(store, reading, workdir), reading, workdir)


def sheets_at(path: Path, reading: Reading, workdir: Path) -> list[Sheet]:
    """The sheets of a reading's archive, which is at this path."""
    if str(reading.archive).endswith(redacted.SUFFIX):
        return redacted.open_sheets(path)
    is_export = reading.plan and not reading.replay_of
    contract = reading.frozen_plan().contract if is_export else Contract()
    try:
        return open_sheets(path, contract.model_copy(update={"sheet": None}), workdir)
    except AmbiguousError:  # format 1 took it for Windows-1252
        if not is_export:
            raise
        return open_sheets(path, Contract(encoding="cp1252"), workdir)


def own_sheet(sheets: list[Sheet], reading: Reading, workdir: Path) -> Sheet:
    """The one that the reading read, as it was then."""
    plan = reading.frozen_plan()
    if not any(sheet.name == reading.sheet for sheet in sheets):
        raise WarehouseError(f"The archive of {reading.name} lacks the table {reading.label}.")
    shaped = as_read(sheets, {reading.sheet: plan}, workdir)
    sheet = replace(next(one for one in shaped if one.name == reading.sheet), numbers=plan.numbers)
    sheet.add_columns(plan.header[len(sheet.header) :])
    return sheet


def as_read(sheets: list[Sheet], plans: Mapping[str | None, Plan], workdir: Path) -> list[Sheet]:
    """The sheets, with those that have a plan in its shape. A redacted one was stored so."""
    return [
        shaped(sheet, plans[sheet.name].shape, sheets, workdir)
        if sheet.name in plans and sheet.format != redacted.FORMAT
        else sheet
        for sheet in sheets
    ]
