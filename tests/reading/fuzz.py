"""Coverage-guided fuzzing of the readers. With atheris installed: python tests/reading/fuzz.py -max_total_time=600"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["retail_etl"]):
    from retail_etl.assemble.extract import assemble
    from retail_etl.contract.model import Contract
    from retail_etl.infer.clutter import drop_clutter
    from retail_etl.infer.decide import draft
    from retail_etl.infer.find_columns import find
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
    b'[{"id":1,"date":"2026-03-01","items":[{"qty":1,"price":2,"taxes":[{"amount":',
    b'{"orders":[{"id":1,"date":"2026-03-01"}],"order_items":[{"order_id":1,"qty":1,"price":',
    b"<table><tr><th>date<th>item<th>amount<tr><td rowspan=2>2026-03-01<td>",
    b"A,B,C,D,E\n2026-03-01,x,2,3,6\n",
    b"year,month,day,item,qty,price,total\n2026,3,1,x,1,2,2\n",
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
    b"[",
    b"}]",
    b"}]}]}]",
    b"<td>",
    b"<tr>",
    b"Total",
    b"2026-03-01",
]


def read(data, folder):
    # Half of all byte values stand for the pieces that matter to a parser.
    body = b"".join(
        PIECES[byte % len(PIECES)] if byte > 127 and data[0] % 2 else bytes([byte])
        for byte in data[1:]
    )
    (path := folder / "input").write_bytes(STARTS[data[0] // 2 % len(STARTS)] + body)
    for sheet in assemble(
        open_sheets(path, Contract(), folder), "input", Contract(), folder
    ).sheets:
        for part in sheet.parts:
            text = part.read()
            assert text[LINE].is_sorted()
            assert text[LINE].is_unique().all()
            if isinstance(part, DelimitedPart):
                assert text[LINE][0] == part.first_line
                assert text.equals(tidy(part.read_carefully(part.span.read()), part.width)), (
                    "the two paths differ"
                )
            drop_clutter(
                text, draft(sheet, Contract(), find(sheet, Contract(), None)), is_last=True
            )


def one_input(data):
    with tempfile.TemporaryDirectory() as folder:
        try:
            read(data or b"\0", Path(folder))
        except RefusedError:
            return


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
