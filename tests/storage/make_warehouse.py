"""Write `warehouses/format-N.zip` for the current format: python tests/storage/make_warehouse.py

Run it only while that format is unreleased. It has a bit of everything that a warehouse can hold.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import retail_etl
from retail_etl.model.tables import PUBLIC_TABLES
from retail_etl.storage.record import FORMAT

HEADER = "order_id,order_date,customer_id,customer_name,sku,quantity,unit_price,status,channel"
QUIET = {"dashboard": False}


def load(name, *rows, **settings):
    """Returns the run's id, and a function from a line to the id of its reject."""
    Path(name).write_text("\n".join([HEADER, *rows, ""]), "utf-8")
    result = retail_etl.load(name, **QUIET, **settings)
    return result.run_id, lambda line: f"R{result.files[0].file_id}-{line}"


def fill():
    _, line = load(
        "january.csv",
        "1,2026-01-05,5,Ann Example,mug,1,10.00,paid,web",
        "2,2026-01-06,6,Bo Example,mug,two,10.00,paid,web",
        "3,soon,6,Bo Example,mug,1,10.00,paid,till",
        "4,2026-01-07,6,Bo Example,jug,1,,paid,till",
    )
    retail_etl.fix({line(3): {"quantity": "2"}}, **QUIET)
    retail_etl.dismiss(reject_ids=[line(4)], **QUIET)
    retail_etl.compact(keep_archives_days=0)

    _, line = load(
        "february.csv",
        "11,2026-02-02,5,Ann Example,mug,1,10.00,paid,web",
        "12,2026-02-03,7,Cy Example,pan,1,20.00,paid,web",
        "13,2026-02-04,6,Bo Example,lamp,1,,paid,till",
        "14,2026-02-05,6,Bo Example,mug,-1,10.00,,till",
        ",2026-02-07,5,Ann Example,cap,1,5.00,paid,web",
    )
    retail_etl.forget("7")
    retail_etl.fix({line(4): {"unit_price": "500.00"}, line(6): {"order_id": "17"}}, **QUIET)
    retail_etl.replay(negatives="returns", reason="negative_quantity", **QUIET)

    _, line = load(
        "march.csv",
        "1,2026-01-05,5,Ann Example,mug,2,10.00,paid,web",
        "11,2026-02-02,5,Ann Example,jug,1,7.00,paid,web",
        "12,2026-02-03,7,Cy Example,vase,1,9.00,paid,web",
        "13,2026-02-04,6,Bo Example,lamp,1,,paid,till",
    )
    retail_etl.replay(corrections="add", reject_ids=[line(3)], **QUIET)
    mistake, _ = load("mistake.csv", "30,2026-03-01,5,Ann Example,vase,1,600.00,paid,web")
    retail_etl.undo(mistake, **QUIET)
    load("refused.csv", "31,never,5,Ann Example,vase,1,6.00,paid,web")
    load("south.csv", "1,2026-03-03,5,Di Example,mug,1,100.00,paid,till", source="South")
    retail_etl.rebuild(contract=retail_etl.Contract(extra={"channel": "channel"}), **QUIET)


def every_row():
    found = {}
    for table in PUBLIC_TABLES:
        rows = retail_etl.sql(f"select * from {table.name}")
        as_text = sorted([str(value) for value in row] for row in rows.rows())
        found[table.name] = {"columns": rows.columns, "rows": as_text}
    return found


if __name__ == "__main__":
    target = Path(__file__).resolve().parent / "warehouses" / f"format-{FORMAT}"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        fill()
        Path("tables.json").write_text(json.dumps(every_row()), "utf-8")
        shutil.make_archive(str(target), "zip")
