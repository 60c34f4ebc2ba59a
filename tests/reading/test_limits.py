"""Input past a stated limit is refused before it can take much memory."""

import gzip
import io
import json
import re
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from retail_etl.model.limits import MIB
from retail_etl.readers.parquet import open_parquet

HEADER = b"order_id,date,product,amount\n"
# A process inherits its parent's peak, so a small one stands between the test and the load.
MEASURED = """
import resource, subprocess, sys
load = "import sys, retail_etl; print(retail_etl.load(sys.argv[1], warehouse=sys.argv[2]).message)"
subprocess.run([sys.executable, "-c", load, *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def far_cell(*, declared):
    buffer, repacked = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER.decode().split(","))
        sheet.write(1_048_575, 1_000, "x")
    with zipfile.ZipFile(buffer) as old, zipfile.ZipFile(repacked, "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                old.read(name) if declared else re.sub(b"<dimension[^>]*>", b"", old.read(name)),
            )
    return repacked.getvalue()


def zip_bomb():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("orders.csv", b"0" * 200 * MIB)
    return buffer.getvalue()


def one_long_text_in_many_cells():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 32_000] * 20_000)
    return buffer.getvalue()


TOO_MUCH = {
    "repeated text": one_long_text_in_many_cells,
    "cell": lambda: HEADER + b"1,2026-03-01," + b"x" * 2 * MIB + b",5\n",
    "line": lambda: b"x" * 100 * MIB,
    "late line": lambda: HEADER + b"1,2026-03-01,mug,5\n" * 100 + b"," * 30 * MIB,
    "columns": lambda: b",".join(b"c%d" % n for n in range(100_000)) + b"\n1\n",
    "json keys": lambda: "\n".join(json.dumps({"order_id": 1, f"k{n}": 1}) for n in range(20_000)),
    "json depth": lambda: b"[" * 100_000 + b"]" * 100_000,
    "json lines depth": lambda: b'{"order_id": 1}\n' + b'{"a":' * 50 + b"1" + b"}" * 50,
    "gzip": lambda: gzip.compress(b"0" * MIB) * 4000,
    "gzip in gzip": lambda: gzip.compress(
        gzip.compress(gzip.compress(gzip.compress(gzip.compress(HEADER))))
    ),
    "zip": zip_bomb,
    "far cell": lambda: far_cell(declared=True),
    "undeclared far cell": lambda: far_cell(declared=False),
}


@pytest.mark.parametrize("name", TOO_MUCH)
@pytest.mark.thorough
def test_input_past_a_limit_is_refused_in_under_a_gigabyte(shop, name):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", MEASURED, shop.file(TOO_MUCH[name]()), shop.warehouse]
    message, peak = subprocess.run(
        command, capture_output=True, check=True, text=True
    ).stdout.splitlines()
    assert re.match("Refused .*(limit|times over)", message)
    assert int(peak) < 1000 * MIB


def test_a_parquet_file_with_long_texts_is_cut_by_their_bytes(shop, small_parts):
    rows = pl.DataFrame({"order_id": range(12)}).with_columns(
        date=pl.lit("2026-03-01"), amount=5, note=pl.lit("x" * 400), tags=pl.lit(["y" * 400])
    )
    rows.write_parquet(path := shop.folder / "long.parquet")
    assert [part.rows for part in open_parquet(path).parts] == [2] * 6
    shop.load(path)
    assert shop.revenue() == 60
