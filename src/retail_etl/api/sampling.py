"""Invented exports to try things on."""

import datetime as dt
import os
from pathlib import Path

from retail_etl.model.errors import StorageError, UsageError
from retail_etl.synthetic import exports, month_end
from retail_etl.synthetic.exports import Sample

_MOST_ROWS = 1_000_000_000


def sample(
    folder: str | os.PathLike[str] = "sample",
    *,
    rows: int = 20_000,
    seed: int = 1,
    end: dt.date = dt.date(2026, 8, 31),
) -> Sample:
    """Write two exports of about `rows` rows together, for the two years up to `end`, and their true totals.

    The folder `month-end` gets a second channel, costs and exchange rates.
    The same arguments give the same bytes. An existing file is never overwritten.
    """
    if not 1 <= rows <= _MOST_ROWS:
        raise UsageError(f"--rows takes a number from 1 to {_MOST_ROWS:,}.")
    if not 1972 <= end.year < 2100:
        raise UsageError("--end takes a day from 1972 to 2099.")
    paths = [Path(folder, name) for name in (*exports.NAMES, exports.TRUTH, *month_end.NAMES)]
    if taken := next(filter(os.path.lexists, paths), None):
        raise UsageError(
            f"{taken} exists already. Name another folder, or delete the earlier sample."
        )
    try:
        Path(folder, month_end.FOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make the folder {folder}: {error.strerror}. Name another."
        ) from None
    try:
        written = exports.write(Path(folder), rows, seed, end)
    except BaseException as error:
        for path in paths:  # half a sample has no true totals
            path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise StorageError(
                f"Cannot write to {folder}: {error}. Mend that, or ask for fewer --rows."
            ) from None
        raise
    for part in (written, written.month_end):
        part.files = [str(Path(folder, name)) for name in part.files]
    return written
