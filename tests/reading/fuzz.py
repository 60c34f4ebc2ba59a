"""Coverage-guided fuzzing of the readers. With atheris installed: python tests/reading/fuzz.py -max_total_time=600"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["retail_etl"]):
    from retail_etl.contract.model import Contract
    from retail_etl.infer.clutter import drop_clutter
    from retail_etl.infer.decide import draft
    from retail_etl.model.columns import LINE
    from retail_etl.model.errors import RefusedError
    from retail_etl.readers.delimited import DelimitedPart
    from retail_etl.readers.formats import open_sheets
    from retail_etl.readers.sheet import tidy

STARTS = [
    b"",
    b"order,date,amount\n",
    b"date\tsku\torder\ttotal\r",
    b'{"order":1,"date":2,"amount":3}\n',
    b'[{"a":',
]
PIECES = [
    b'"',
    b",",
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"1",
    b"x",
    b'""',
    b'",',
    b',"',
    b"1,2,3\n",
    b"{",
    b"}",
    b'"a":',
    b"\\",
]


def read(data, folder):
    # Half of all byte values stand for the pieces that matter to a parser.
    body = b"".join(
        PIECES[byte % len(PIECES)] if byte > 127 and data[0] % 2 else bytes([byte])
        for byte in data[1:]
    )
    (path := folder / "input").write_bytes(STARTS[data[0] // 2 % len(STARTS)] + body)
    for sheet in open_sheets(path, Contract(), folder):
        for part in sheet.parts:
            text = part.read()
            assert text[LINE].is_sorted()
            assert text[LINE].is_unique().all()
            if isinstance(part, DelimitedPart):
                assert text[LINE][0] == part.first_line
                assert text.equals(tidy(part.read_carefully(part.span.read()), part.width)), (
                    "the two paths differ"
                )
            drop_clutter(text, draft(sheet.header, Contract(), sheet.numbers), is_last=True)


def one_input(data):
    with tempfile.TemporaryDirectory() as folder:
        try:
            read(data or b"\0", Path(folder))
        except RefusedError:
            return


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
