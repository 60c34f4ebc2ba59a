"""What the tests share: a shop to load files into, and a rule for missing programs."""

import json
import os
import random
import subprocess
import sys
from decimal import Decimal
from functools import partialmethod
from pathlib import Path

import polars as pl
import pytest

import retail_etl
from retail_etl.model.tables import DECISIONS, FILES, PUBLIC_TABLES, RUNS
from retail_etl.storage.store import Store

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
COMMAND = [sys.executable, "-m", "retail_etl"]
IS_LONG = bool(os.environ.get("RETAIL_ETL_LONG"))
_STAR = [table.name for table in PUBLIC_TABLES if table not in (DECISIONS, FILES, RUNS)]


def require(found, what):
    """Skip where a program is missing, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
    return found


def seeds(usual):
    """The seeds of a property test: a few, unless RETAIL_ETL_SEEDS asks for more."""
    return range(max(usual, int(os.environ.get("RETAIL_ETL_SEEDS", 0))))


class Shop:
    """A folder of exports and the warehouse that they go into."""

    def __init__(self, folder, warehouse=None):
        self.folder = folder
        self.warehouse = warehouse or folder / "warehouse"
        self.written = 0

    def file(self, content, name=None):
        self.written += 1
        path = self.folder / (name or f"export-{self.written}.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, *exports, dashboard=False, **settings):
        """Each export is a path, or the content of a file."""
        files = [
            self.file(export) if isinstance(export, str | bytes) else export for export in exports
        ]
        return retail_etl.load(*files, warehouse=self.warehouse, dashboard=dashboard, **settings)

    def _change(self, verb, *arguments, **options):
        return verb(*arguments, warehouse=self.warehouse, dashboard=False, **options)

    fix = partialmethod(_change, retail_etl.fix)
    replay = partialmethod(_change, retail_etl.replay)
    dismiss = partialmethod(_change, retail_etl.dismiss)
    undo = partialmethod(_change, retail_etl.undo)
    rebuild = partialmethod(_change, retail_etl.rebuild)

    def exported(self):
        """The open rejects, as the text of a CSV."""
        path = self.file("")
        path.unlink()
        retail_etl.rejects(warehouse=self.warehouse, export=path)
        return path.read_text("utf-8-sig")

    def rows(self, query, **options):
        return retail_etl.sql(query, warehouse=self.warehouse, **options).rows()

    def column(self, query):
        return [value for (value,) in self.rows(query)]

    def revenue(self):
        return self.column("select sum(revenue) from fact_orders")[0] or Decimal(0)

    def failed_checks(self):
        return {
            c.name: c.detail for c in retail_etl.verify(warehouse=self.warehouse).checks if not c.ok
        }

    def run(self, *arguments, **options):
        """The real command, in its own process."""
        environment = os.environ | {"RETAIL_ETL_WAREHOUSE": str(self.warehouse), "PYTHONUTF8": "1"}
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def tables(self):
        """What the star says, without the run ids and times that differ between warehouses."""
        return {
            name: _comparable(retail_etl.sql(f"select * from {name}", warehouse=self.warehouse))
            for name in _STAR
        }

    def delta_tables(self):
        """The same, as another tool reads it."""
        store = Store(self.warehouse)
        options = store.options() or None
        return {
            name: _comparable(
                pl.read_delta(store.address(f"curated/{name}"), storage_options=options)
            )
            for name in _STAR
        }

    def rejects(self, state="open"):
        return self.rows(
            f"select source_line, reasons from rejects where state = '{state}' order by file_id, 1"
        )

    def beside(self, name):
        """Another shop in the same place."""
        return Shop(self.folder, f"{self.warehouse}-{name}")

    def copy(self, name):
        other, source = self.beside(name), Store(self.warehouse)
        target = Store(other.warehouse)
        for key in source.keys(""):
            target.put(key, source.get(key))
        return other


def _comparable(table):
    incidental = [
        "run_id",
        "file_id",
        "reject_id",
        "replaced_by",
        "resolved_by",
        "dismissed_by",
        "rejected_at",
        "decided_by",
    ]
    columns = sorted(set(table.columns) - set(incidental))
    return sorted(table.select(columns).rows(), key=repr)


def export(*lines):
    """A CSV in the layout that most tests use."""
    return "\n".join(["order_id,order_date,customer_id,sku,quantity,unit_price,status", *lines, ""])


def varied_orders(arrangement, corrected=False):
    """Orders of several lines, with bad lines, copies and returns."""
    dice, lines = random.Random(1), []
    for order in range(950, 1100):
        head = f"{order},2026-03-{order % 28 + 1:02},c{order % 17}"
        own = [
            f"{head},p{n},{dice.choice([1, 2, 3] * 9 + ['x'])},{n + 1}.50,paid"
            for n in range(dice.randint(1, 4))
        ]
        own[0] = own[0].replace(".50", ".75") if corrected and order % 3 == 0 else own[0]
        lines += own * dice.choice([1] * 9 + [2])
        lines += [f"C{order},2026-04-01,c1,p0,-1,1.50,"] * (order % 20 == 0)
    if arrangement == "shuffled":
        dice.shuffle(lines)
    elif arrangement == "descending":
        lines.reverse()
    elif arrangement == "late stragglers":
        lines += lines[3:300:50]
    return export(*lines)
