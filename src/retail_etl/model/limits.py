"""Limits on input, set above real use. Past one, the file is refused before it can exhaust memory."""

MIB = 1 << 20

CELL_BYTES = MIB
LINE_BYTES = 8 * MIB
COLUMNS = 2_000
JSON_DEPTH = 32
JSON_DOCUMENT_BYTES = 1024 * MIB
WORKBOOK_BYTES = 2048 * MIB
WORKBOOK_CELLS_AT_ANY_SIZE = 15_000_000
WORKBOOK_BYTES_A_CELL = 2  # a filled cell takes about 30
ARCHIVE_MEMBERS = 10_000
ARCHIVE_DEPTH = 3
HTML_BYTES = 256 * MIB
JOINED_CELLS = 200_000_000  # of a table that is joined onto the lines, and so held in memory
TABLES = 1_000  # of different headers, in one load

# Order exports pack about 10:1. Far beyond that, a small archive is built to fill the disk.
PACKING_RATIO = 200
UNPACKED_BYTES_AT_ANY_RATIO = 128 * MIB
TEXT_BYTES_AT_ANY_RATIO = 4096 * MIB  # of a Parquet file, which is read a part at a time


def unpacked_bytes(packed: int) -> int:
    """The most that an archive of this size may unpack to."""
    return max(UNPACKED_BYTES_AT_ANY_RATIO, packed * PACKING_RATIO)
