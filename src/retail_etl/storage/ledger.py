"""The ledger: the tables `files` and `runs`, as typed values."""

import datetime as dt
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import polars as pl

from retail_etl.checks.mentions import Mentions
from retail_etl.contract.given import overlaid
from retail_etl.infer.plan import READER_VERSION, Plan
from retail_etl.model.columns import OfReading
from retail_etl.model.errors import UsageError
from retail_etl.model.results import Balance, Rows, RunResult
from retail_etl.model.tables import FILES, PRECISION, RUNS, SCALE
from retail_etl.model.wording import label_of, plural
from retail_etl.star.findings import Doubt
from retail_etl.storage.snapshot import Snapshot
from retail_etl.storage.transaction import Transaction

_STORED = frozenset(FILES.names)
_BULKY = ("plan", "settings", "balances")
_LIGHT = [name for name in FILES.names if name not in _BULKY]

c = pl.col


@dataclass(frozen=True)
class Reading:
    """A row of `files`: one file, sheet or zip member under one plan. `FILES` describes the fields."""

    file_id: int
    run_id: str
    source: str
    name: str
    bytes: int
    position: int
    sheet: str | None = None
    sha256: str = ""
    status: str = "loaded"
    in_force: bool = False
    replay_of: int | None = None
    undone_by: str | None = None
    rows: Rows = field(default_factory=Rows)
    money: list[Balance] = field(default_factory=list)
    currency_sign: str | None = None
    first_day: dt.date | None = None
    last_day: dt.date | None = None
    archive: str | None = None
    archive_sha256: str | None = None
    rejects_pruned: bool = False
    layout: str | None = None
    settings: str | None = None
    remembered: str | None = None
    plan: str | None = None
    read_at: dt.datetime | None = None
    reader: int | None = None
    corrections: str | None = None
    repeats: str | None = None
    conflicts: str | None = None
    numbering: str | None = None
    doubt: str | None = None
    order_key: str | None = None
    places: str | None = None
    counted_words: str | None = None
    workbook: int | None = None
    rebuilt_from: int | None = None
    role: str | None = None
    rows_lost: bool | None = None

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Reading":
        return cls(
            rows=Rows(**{side: row[f"rows_{side}"] for side in Rows.model_fields}),
            money=[Balance(**balance) for balance in json.loads(row["balances"])],
            **{one.name: row[one.name] for one in fields(cls) if one.name in row},
        )

    def to_row(self) -> dict[str, Any]:
        balances = json.dumps([balance.model_dump(mode="json") for balance in self.money])
        own = {name: value for name, value in vars(self).items() if name in _STORED}
        return own | counts(self.rows, self.money) | {"balances": balances}

    @property
    def label(self) -> str:
        return label_of(self.name, self.sheet)

    @property
    def given(self) -> dict[str, Any]:
        """The settings that it was given."""
        return dict(json.loads(self.settings or "{}"))

    def frozen_plan(self) -> Plan:
        assert self.plan, "only a reading that got as far as its rows is asked for its plan"
        plan = Plan.parse(self.plan)
        if plan.version == 1 and self.counted_words:
            return plan.model_copy(update={"counted_words": json.loads(self.counted_words)})
        return plan


@dataclass(frozen=True)
class RunEntry:
    """A row of `runs`, as far as commands go by it."""

    run_id: str
    version: int
    started_at: dt.datetime
    command: str
    status: str
    undone_by: str | None
    code_version: str
    report: str

    def result(self) -> RunResult:
        return RunResult.model_validate_json(self.report)


def counts(rows: Rows, money: list[Balance]) -> dict[str, Any]:
    """The columns that `files` and `runs` share. What they cannot hold, `balances` still does."""
    total = (money or [Balance()])[0].model_dump(exclude={"currency"})
    largest = 10 ** (PRECISION - SCALE)
    fits = len(money) < 2 and all(abs(amount) < largest for amount in total.values())
    amounts = {f"amount_{side}": amount if fits else None for side, amount in total.items()}
    return {f"rows_{side}": count for side, count in rows} | amounts


def readings_of(state: Snapshot, file_ids: Iterable[int]) -> list[Reading]:
    """By their ids."""
    wanted = sorted(set(file_ids))
    files = [file for file in state.files(FILES) if file.may_hold(wanted)]
    rows = state.read(FILES, files).filter(c("file_id").is_in(wanted)).sort("file_id")
    return [Reading.from_row(row) for row in rows.iter_rows(named=True)]


def reading_of(state: Snapshot, file_id: int) -> Reading:
    return readings_of(state, [file_id])[0]


def sources_in_force(state: Snapshot) -> list[str]:
    """Those that have sales."""
    files = state.read(FILES, columns=["source", "in_force", "role"])
    return sorted(
        files.filter("in_force", c("role").is_null())["source"].unique(), key=str.casefold
    )


def runs_with_files(state: Snapshot) -> pl.LazyFrame:
    """The runs, each with its files' names in place of its report."""
    files = state.scan(FILES).sort("file_id")
    names = files.group_by("run_id").agg(files=c("name").unique(maintain_order=True))
    return state.scan(RUNS).drop("report").join(names, on="run_id", how="left")


def find_run(state: Snapshot, run_id: str) -> RunEntry:
    """A run by its id, by an end of it that only it has, or as `last`."""
    runs = state.scan(RUNS).select(one.name for one in fields(RunEntry))
    if run_id == "last":  # that a user asked for
        found = runs.filter(c("command") != "migrate").top_k(1, by="version").collect()
    else:
        partly = c("run_id").str.starts_with(run_id) | c("run_id").str.ends_with(run_id)
        found = runs.filter(partly, len(run_id) >= 4).collect()
    if found.height != 1:
        problem = "Several runs match" if found.height else "There is no run"
        raise UsageError(f"{problem} {run_id!r}. `retail-etl runs` lists their ids.")
    return RunEntry(**found.row(0, named=True))


def advice_to_rebuild(files: pl.DataFrame) -> list[str]:
    """A word on the files in force that an earlier release has read, if there are any."""
    is_older = c("reader").fill_null(1) < READER_VERSION
    older = files.filter("in_force", is_older, c("replay_of").is_null(), c("archive").is_not_null())
    if older.is_empty():
        return []
    return [
        f"An earlier release read {plural(older.height, 'stored file')} by other rules. "
        "`retail-etl rebuild --dry-run` shows what this one would change, and `rebuild` applies it."
    ]


class Ledger:
    """The readings as a run sees them. Changes stay in memory, so a refusal can take them back."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._base = transaction.stage
        self._stored = self._base.read(FILES, columns=_LIGHT).sort("file_id")
        self._changed: dict[int, Reading] = {}
        self._unwritten: set[int] = set()
        self._fetched: dict[int, Reading] = {}
        # `files` as it last was, and the readings that have changed since.
        self._files, self._stale = self._stored, set[int]()

    @property
    def files(self) -> pl.DataFrame:
        """Every reading, without the bulky columns."""
        if self._stale:
            untouched = self._files.filter(~c("file_id").is_in(list(self._stale)))
            fresh = self._rows(self._stale)[_LIGHT]
            self._files, self._stale = pl.concat([untouched, fresh]).sort("file_id"), set()
        return self._files

    @property
    def standing(self) -> pl.DataFrame:
        """The readings in force that are no replays. Entering a file as unchanged costs this nothing."""
        is_idle = all(
            file_id > self._files.height and self._changed[file_id].status == "unchanged"
            for file_id in self._stale
        )
        return (self._files if is_idle else self.files).filter("in_force", c("replay_of").is_null())

    @property
    def added(self) -> list[Reading]:
        return [one for one in self._changed.values() if one.file_id > self._stored.height]

    def _rows(self, file_ids: Iterable[int]) -> pl.DataFrame:
        rows = [self._changed[file_id].to_row() for file_id in file_ids]
        return pl.DataFrame(rows, schema=FILES.polars_schema())

    def get(self, file_id: int) -> Reading:
        return self.get_all([file_id])[0]

    def get_all(self, file_ids: Iterable[int]) -> list[Reading]:
        wanted = list(file_ids)
        stored = [one for one in wanted if one not in self._changed and one not in self._fetched]
        if stored:
            self._fetched |= {one.file_id: one for one in readings_of(self._base, stored)}
        return [self._changed.get(file_id) or self._fetched[file_id] for file_id in wanted]

    def next_id(self) -> int:
        return max(self._stored.height, max(self._changed, default=0)) + 1

    def put(self, reading: Reading) -> Reading:
        """Add a reading, or replace the one with its id."""
        self._changed[reading.file_id] = reading
        self._unwritten.add(reading.file_id)
        self._stale.add(reading.file_id)
        return reading

    def edit(self, file_ids: Iterable[int], **values: Any) -> None:
        for reading in self.get_all(file_ids):
            self.put(replace(reading, **values))

    def next_position(self) -> int:
        """Microseconds, so that a file can also be placed by when it was received."""
        last: int = self.files.select(c("position").max().fill_null(0)).item()
        return max(time.time_ns() // 1000, last + 1)

    def free_position(self, wanted: int) -> int:
        taken = set(self.files["position"])
        while wanted in taken:
            wanted += 1
        return wanted

    def for_the_fold(self) -> pl.DataFrame:
        """The columns of `OfReading`, for every reading."""
        first_of_bytes = c("file_id").min().over("sha256", "sheet")
        # The checksum of the file that is being loaded may not be known yet. Then it is new.
        own_input = pl.when(c("sha256") == "").then("file_id").otherwise(first_of_bytes)
        files = self.files.with_columns(_own=own_input)
        of_parent = c("replay_of").replace_strict(files["file_id"], files["_own"], default=None)
        # Format 1 took another store for the same order, and that holds until a rebuild.
        is_old = c("reader").fill_null(1) == 1
        doubt = pl.when(is_old).then(pl.lit(Doubt.RENAMED.value)).otherwise("doubt")
        return files.select(
            "file_id",
            c("position").alias(OfReading.POSITION),
            c("in_force").alias(OfReading.IN_FORCE),
            pl.coalesce(of_parent, "_own").cast(pl.Int64).alias(OfReading.INPUT),
            c("workbook").alias(OfReading.WORKBOOK),
            c("corrections").alias(OfReading.CORRECTIONS),
            c("conflicts").alias(OfReading.CONFLICTS),
            c("repeats").alias(OfReading.REPEATS),
            c("layout").alias(OfReading.LAYOUT),
            c("numbering").alias(OfReading.NUMBERING),
            doubt.alias(OfReading.DOUBT),
            c("read_at").alias(OfReading.READ_AT),
        )

    def periods(self) -> pl.DataFrame:
        """The readings in force that replace their earlier copies, as `star.periods` takes them."""
        return self.files.filter("in_force", corrections="period").select(
            *("source", "run_id", "first_day", "last_day"),
            c("places").str.json_decode(pl.List(pl.String)),
            c("position").alias(OfReading.POSITION),
            c("layout").alias(OfReading.LAYOUT),
        )

    def sources_of(self, layout: str) -> list[str]:
        """Those that have a file in force with this header."""
        return self.files.filter("in_force", layout=layout)["source"].unique().to_list()

    def with_replays(self, file_id: int) -> list[int]:
        """A reading and its replays, which in format 1 hold the lines that they resolved."""
        own = (c("file_id") == file_id) | ((c("replay_of") == file_id) & c("undone_by").is_null())
        return self.files.filter(own)["file_id"].to_list()

    def update_in_force(self) -> list[int]:
        """Work out which readings are in force, and return those for which that changed.

        At each position it is the last reading that was not undone, with its replays.
        """
        stands = (c("status") == "loaded") & c("undone_by").is_null()
        chosen = pl.when(stands & c("replay_of").is_null()).then("file_id").max().over("position")
        in_force = (stands & (pl.coalesce("replay_of", "file_id") == chosen)).fill_null(False)
        changed = self.files.filter(in_force != c("in_force"))["file_id"].to_list()
        for reading in self.get_all(changed):
            self.put(replace(reading, in_force=not reading.in_force))
        return changed

    def source_named(self, name: str) -> str:
        """The stored source that the name means, whatever its case, or else the name itself.

        Format 1 told `South` from `south`. Such sources stay apart, and need their exact names.
        """
        stored = self.files.filter(status="loaded")["source"].unique().sort()
        alike = [source for source in stored if source.casefold() == name.casefold()]
        if len(alike) > 1 and name not in alike:
            raise UsageError(f"There are the sources {' and '.join(alike)}. Name one exactly.")
        return alike[0] if len(alike) == 1 else name

    def remembered(self, source: str, layout: str) -> dict[str, Any]:
        """What the readings in force, and the replays that stand, pass on to a later file.

        A null takes back what earlier ones have said.
        """
        replay_stands = c("replay_of").is_not_null() & (c("status") == "loaded")
        holds = c("in_force") | (replay_stands & c("undone_by").is_null())
        found = self.files.filter(holds, source=source, layout=layout)
        # A rebuild reads an old file again, which does not make its settings the latest.
        stored = found.sort(pl.coalesce("rebuilt_from", "file_id"))["remembered"].drop_nulls()
        said = overlaid(*map(json.loads, stored.reverse().unique(maintain_order=True).reverse()))
        return {name: value for name, value in said.items() if value is not None}

    def _read_earlier(self, source: str) -> pl.DataFrame:
        is_older = c("reader").fill_null(1) < READER_VERSION
        return self.files.filter("in_force", is_older, c("replay_of").is_null(), source=source)

    def has_earlier_readings(self, source: str) -> bool:
        """Whether an earlier release has read some of the source's files in force."""
        return self._read_earlier(source).height > 0

    def earlier_plan(self, source: str, layout: str) -> Plan | None:
        """That of the last such file with this header."""
        file_ids = self._read_earlier(source).filter(layout=layout)["file_id"]
        return self.get(file_ids[-1]).frozen_plan() if file_ids.len() else None

    def last_plan(self, source: str, layout: str) -> Plan | None:
        """That of the source's last file in force with this header."""
        own = self.files.filter("in_force", c("replay_of").is_null(), source=source, layout=layout)
        last = self.get(own["file_id"][-1]) if own.height else None
        return last.frozen_plan() if last and last.plan else None

    def carried_by(self, source: str) -> dict[str, Any]:
        """The `extra` columns of the source's last file with each header."""
        if not self._transaction.extras:
            return {}
        layouts = self.files.filter("in_force", source=source)["layout"].drop_nulls()
        plans = (self.last_plan(source, one) for one in layouts.unique(maintain_order=True))
        extras = (plan.contract.given().get("extra", {}) for plan in plans if plan)
        return {name: one for extra in extras for name, one in extra.items()}

    def words_counted(self, source: str) -> list[str]:
        """The statuses that an earlier release has counted as sales, in the files that it read."""
        listed = self.files.filter("in_force", source=source)["counted_words"].drop_nulls()
        return sorted({word for words in listed.unique() for word in json.loads(words)})

    def savepoint(self) -> Callable[[], None]:
        """What takes the readings back to how they are now."""
        changed, files = dict(self._changed), self.files

        def restore() -> None:
            self._changed, self._files, self._stale = dict(changed), files, set()
            self._unwritten &= changed.keys()

        return restore

    def refuse(self) -> None:
        """Take back every edit, and mark this run's own readings as refused."""
        added, self._changed, self._unwritten = self.added, {}, set()
        self._files, self._stale = self._stored, set()
        for reading in added:
            self.put(replace(reading, status="refused", in_force=False))

    def write(self, mentions: Mentions) -> None:
        """Stage the readings that have changed since the last call, without forgotten people."""
        transaction, unwritten, self._unwritten = self._transaction, sorted(self._unwritten), set()
        files = [file for file in transaction.stage.files(FILES) if file.may_hold(unwritten)]
        transaction.update(FILES, c("file_id").is_in(unwritten), files=files)
        transaction.append(FILES, mentions.scrubbed_rows(self._rows(unwritten)))
