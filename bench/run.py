"""Time retail-etl beside its peers, and each command and format beside a plain load. See docs/speed.md."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import orders
import polars as pl
from peers import PEERS
from shapes import SHAPES, SOURCES, as_files, random_ids, till
from timing import Table

import retail_etl
from retail_etl.model.tables import PUBLIC_TABLES

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "retail_etl"]


@dataclass
class Bench:
    folder: Path
    rows: int
    seed: int
    repeat: int
    peers: Path
    postgres: str

    def export(self, rows: int) -> Path:
        path = self.folder / f"{rows}.csv"
        return path if path.exists() else orders.write(path, rows, self.seed)

    def next_day(self) -> Path:
        orders.next_day(self.rows, self.seed).write_csv(path := self.folder / "next.csv")
        return path

    def fresh(self) -> Path:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.folder / "out"

    def peer(self, name: str, file: Path, out: Path) -> list[object]:
        if not self.peers.exists():  # their pins clash with the project's, so they live apart
            subprocess.run([sys.executable, "-m", "venv", self.peers], check=True)
            subprocess.run(
                [self.peers / "bin/pip", "install", "-qr", HERE / "requirements.txt"], check=True
            )
        return [self.peers / "bin/python", HERE / "peers.py", name, file, out]


def load(file: Path, out: Path, *flags: str) -> list[object]:
    return [*COMMAND, "load", file, "-w", out, "--no-dashboard", *flags]


def peers(bench: Bench) -> list[Table]:
    file, small, following = bench.export(bench.rows), bench.export(1000), bench.next_day()
    first, second, tiny = (
        Table(f"First load, {bench.rows:,} rows"),
        Table("The next 10,000 rows"),
        Table("1,000 rows"),
    )
    for _ in range(bench.repeat):
        first.time("retail-etl", *load(file, out := bench.fresh()))
        second.time("retail-etl", *load(following, out))
        tiny.time("retail-etl", *load(small, bench.fresh()))
        for name in PEERS:
            first.time(name, *bench.peer(name, file, out := bench.fresh()))
            if name == "polars_script":
                second.time(name, *bench.peer(name, following, out))
                tiny.time(name, *bench.peer(name, small, bench.fresh()))
    return [first, second, tiny]


def as_users_load(file: Path, out: Path) -> list[object]:
    return [*COMMAND, "load", file, "-w", out]


def shapes(bench: Bench) -> list[Table]:
    """The default command, with its dashboard."""
    size = bench.rows * 3 // 5
    rows = orders.lines(0, size + orders.NEW, size, bench.seed)
    start, end = (
        rows["order_id"].search_sorted(rows["order_id"][one]) for one in (size - 1000, size)
    )
    files = {}
    for name, shape in SHAPES.items():
        files[name] = (bench.folder / f"{name}.csv", bench.folder / f"{name}-next.csv")
        shape(rows[:end]).write_csv(files[name][0])
        shape(rows[start:]).write_csv(files[name][1])
    files["365 files"] = (as_files(rows[:end], bench.folder / "days", 365), files["plain"][1])
    files["till, 365 files"] = (
        as_files(till(rows[:end]), bench.folder / "tills", 365),
        files["till"][1],
    )
    first, second = Table(f"First load, {size:,} lines"), Table("The next day's 10,000")
    for _ in range(bench.repeat):
        for name, (file, following) in files.items():
            first.time(name, *as_users_load(file, out := bench.fresh()))
            second.time(name, *as_users_load(following, out))
        first.time("Floe, plain", *bench.peer("floe", files["plain"][0], bench.fresh()))
    return [first, second]


def sources(bench: Bench) -> list[Table]:
    size = bench.rows // 5
    rows, table = orders.lines(0, size, size, bench.seed), Table(f"{size:,} lines from")
    for name, write in SOURCES.items():
        write(rows, bench.folder / name)
    for name in [*SOURCES] * bench.repeat:
        table.time(name, *as_users_load(bench.folder / name, bench.fresh()))
    return [table]


def folders(bench: Bench) -> list[Table]:
    table, again = Table("Files of ten rows"), Table("The same folder again")
    for count in (200, 2000):
        rows = orders.lines(0, 10 * count, 10 * count, bench.seed)
        folder = as_files(rows, bench.folder / f"{count}-files", count)
        for _ in range(bench.repeat):
            table.time(f"{count:,}", *as_users_load(folder, out := bench.fresh()))
            again.time(f"{count:,}", *as_users_load(folder, out))
    return [table, again]


def growth(bench: Bench) -> list[Table]:
    """The next day's load with random ids, into a small warehouse and into a large one."""
    table, file = Table("10,000 lines into"), bench.folder / "history.csv"
    for size in (bench.rows // 25, bench.rows * 4):
        orders.write(file, size, bench.seed, random_ids)
        subprocess.run(load(file, out := bench.fresh()), check=True, stdout=subprocess.DEVNULL)
        for day, flags in enumerate([[], ["--no-dashboard"]] * bench.repeat):
            rows = orders.lines(size + day * 10_000, size + (day + 1) * 10_000, size, bench.seed)
            random_ids(rows).write_csv(file)
            table.time(" ".join([f"{size:,}", *flags]), *as_users_load(file, out), *flags)
    return [table]


def formats(bench: Bench) -> list[Table]:
    tables = []
    for size in (1000, bench.rows // 5):
        rows, table = orders.lines(0, size, size, bench.seed), Table(f"{size:,} rows as")
        files = {name: bench.folder / f"form-{index}" for index, name in enumerate(orders.FORMS)}
        for name, path in files.items():
            orders.FORMS[name](rows, path)
        for name, path in [*files.items()] * bench.repeat:
            table.time(name, *load(path, bench.fresh()), exits=int(name == "every row bad"))
        tables.append(table)
    return tables


def workbook(bench: Bench) -> list[Table]:
    """In one process, so start-up is left out."""
    size, book = bench.rows // 25, bench.folder / "orders.xlsx"
    orders.lines(0, size, size, bench.seed).cast({"unit_price": pl.Float64}).write_excel(book)
    table = Table(f"A workbook of {size:,} rows")
    for _ in range(bench.repeat):
        with table.watching("polars.read_excel"):
            pl.read_excel(book)
        out = bench.fresh()
        with table.watching("retail_etl.load"):
            retail_etl.load(book, warehouse=out, dashboard=False)
    return [table]


def commands(bench: Bench) -> list[Table]:
    tables, fixes = [], bench.folder / "fixes.csv"
    for size in (10_000, bench.rows):
        table, file, following = (
            Table(f"With {size:,} rows stored"),
            bench.export(size),
            bench.folder / "next.csv",
        )
        orders.next_day(size, bench.seed).write_csv(following)
        for _ in range(bench.repeat):
            retail_etl.load(file, warehouse=(out := bench.fresh()), dashboard=False)
            table.time("load, the next 10,000 rows", *load(following, out))
            run_id = retail_etl.run("last", warehouse=out).run_id
            for stale in (fixes, bench.folder / "contract.toml"):
                stale.unlink(missing_ok=True)
            for name, arguments in {
                "statement": ["statement"],
                "changes": ["changes", "--since", "previous"],
                "rejects --export": ["rejects", "--run", run_id, "--export", fixes],
                "replay": ["replay", "--run", run_id, "--negatives", "returns", "--no-dashboard"],
                "undo": ["undo", run_id, "--no-dashboard"],
                "trace": ["trace", "O10005000"],
                "load, the same bytes again": ["load", file, "--no-dashboard"],
                "sql": ["sql", "sales-by-month-and-region"],
                "runs": ["runs"],
                "dashboard": ["dashboard"],
                "verify": ["verify"],
                "rebuild": ["rebuild", "--no-dashboard"],
                "compact": ["compact"],
                "forget": ["forget", "C7", "--yes"],
                "init": ["init", file, "--output", bench.folder / "contract.toml"],
            }.items():
                table.time(name, *COMMAND, *arguments, "-w", out)
        tables.append(table)
    return tables


def upload(table: Table, file: Path, out: Path) -> None:
    with subprocess.Popen(
        [*COMMAND, "serve", "-w", out, "--port", "0", "--json"], stdout=subprocess.PIPE
    ) as server:
        try:
            address = json.loads(server.stdout.readline())["link"].replace(
                "/?", "/files/orders.csv?"
            )
            table.time(
                "by HTTP, with the dashboard", "curl", "-fsS", "--noproxy", "*", "-T", file, address
            )
        finally:
            server.terminate()


def publish(bench: Bench) -> list[Table]:
    """Needs --postgres, and makes and drops the schema `bench` there."""
    import psycopg

    size, out, target = (
        bench.rows // 5,
        bench.fresh(),
        f"{bench.postgres}{'?&'['?' in bench.postgres]}schema=bench",
    )
    retail_etl.load(bench.export(size), warehouse=out, dashboard=False)
    copies = {
        t.name: retail_etl.sql(f"select * from {t.name}", warehouse=out).write_csv()
        for t in PUBLIC_TABLES
    }
    table, command = Table(f"Publishing {size:,} lines"), [*COMMAND, "publish", "-w", out]
    with psycopg.connect(
        bench.postgres, autocommit=True, options="-c search_path=bench"
    ) as database:

        def start_with(script: str) -> None:
            database.execute(f"DROP SCHEMA IF EXISTS bench CASCADE; CREATE SCHEMA bench; {script}")

        for _ in range(bench.repeat):
            start_with(retail_etl.ddl(warehouse=out))
            with table.watching("bare COPY into the tables"), database.transaction():
                for name, rows in copies.items():
                    with database.cursor().copy(f"COPY {name} FROM STDIN CSV HEADER") as copy:
                        copy.write(rows)
            start_with(retail_etl.ddl(warehouse=out))
            table.time("publish into the same tables", *command, target)
            start_with("")
            table.time("publish to an empty database", *command, target)
            (bench.folder / "shop.sqlite").unlink(missing_ok=True)
            table.time("publish to SQLite", *command, bench.folder / "shop.sqlite")
        database.execute("DROP SCHEMA bench CASCADE")
    return [table]


def interfaces(bench: Bench) -> list[Table]:
    tables = []
    for size in (10_000, bench.rows):
        file, table = bench.export(size), Table(f"First load, {size:,} rows")
        for _ in range(bench.repeat):
            table.time("the command", *load(file, bench.fresh()))
            table.time("with the dashboard", *COMMAND, "load", file, "-w", bench.fresh())
            table.time(
                "on Spark, local[2]",
                *load(file, bench.fresh(), "--engine", "spark", "--master", "local[2]"),
            )
            upload(table, file, bench.fresh())
            out = bench.fresh()
            with table.watching("the API, start-up aside"):
                retail_etl.load(file, warehouse=out, dashboard=False)
        tables.append(table)
    return tables


def size(bench: Bench) -> list[Table]:
    table = Table("First load")
    for rows in (bench.rows, bench.rows * 10):
        table.time(f"{rows:,} rows", *load(bench.export(rows), bench.fresh()))
    return [table]


def age(bench: Bench) -> list[Table]:
    """The loads between those that are timed go through the API, which is quicker."""
    table, out, file, loads = (
        Table("A load of 100 rows"),
        bench.fresh(),
        bench.folder / "day.csv",
        1000,
    )
    for number in range(1, loads + 3):
        orders.lines(number * 500, number * 500 + 100, loads * 500, bench.seed).write_csv(file)
        if mark := next((mark for mark in (10, loads) if abs(number - mark) <= 2), None):
            table.time(f"the {mark:,}th", *load(file, out))
        else:
            retail_etl.load(file, warehouse=out, dashboard=False)
    return [table]


SUITES = {
    suite.__name__: suite
    for suite in (
        *(peers, shapes, sources, folders, growth, formats, workbook),
        *(commands, interfaces, publish, size, age),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--rows", type=int, default=5_000_000, help="a multiple of 500")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument(
        "--peers", type=Path, default=HERE.parent / ".venv-peers", help="the peers' environment"
    )
    parser.add_argument("--postgres", default="", help="the address of a scratch database")
    options = parser.parse_args()
    if "publish" in options.suites and not options.postgres:
        parser.error("publish needs --postgres")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            Path(folder),
            options.rows,
            options.seed,
            options.repeat,
            options.peers,
            options.postgres,
        )
        for name in options.suites:
            for table in SUITES[name](bench):
                table.show()


if __name__ == "__main__":
    main()
