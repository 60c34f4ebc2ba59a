"""Getting files in."""

import datetime as dt
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Unpack

from retail_etl.api.after import follow_up
from retail_etl.api.finishing import finish_what_was_cut_short
from retail_etl.checks import rules
from retail_etl.commands import load as loading
from retail_etl.commands.request import PerFile, Request
from retail_etl.contract.files import ContractSource, read_contract
from retail_etl.contract.given import Settings, layer
from retail_etl.contract.model import Contract
from retail_etl.execution import spark
from retail_etl.execution.job import start_job
from retail_etl.model.errors import RefusedError, UsageError
from retail_etl.model.previews import Preview
from retail_etl.model.results import RunResult, Validation
from retail_etl.sources.inputs import Input, Source, gather
from retail_etl.sources.names import by_name, is_export, may_be_notes
from retail_etl.storage.archive import fetch
from retail_etl.storage.store import Location, Store


def given_settings(contract: ContractSource, settings: Settings) -> dict[str, Any]:
    return layer(
        read_contract(contract),
        {name: value for name, value in settings.items() if value is not None},
    ).given()


def checked_contract(contract: ContractSource, settings: Settings) -> Contract:
    """For a command that runs for long: a fault in the settings shows at its start, and not with the first file."""
    whole = layer(given_settings(contract, settings))
    rules.require_usable(whole)
    return whole


def _flat(sources: Iterable[Source | list[Source]], workdir: Path) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, list | tuple):
            yield from _flat(source, workdir)
        elif isinstance(source, str) and source.startswith("s3://"):
            yield from _download(source, workdir)
        else:
            yield source


def _download(address: str, workdir: Path) -> Iterator[Input]:
    """One object or, for an address that ends in a slash, the exports right under it."""
    bucket, _, key = address.removeprefix("s3://").partition("/")
    store = Store(f"s3://{bucket}")
    if key and not key.endswith("/"):
        yield Input(PurePosixPath(key).name, fetch(store, key, workdir))
        return
    from retail_etl.storage.s3 import names_in  # boto3 is optional

    for name in sorted(names_in(bucket, key), key=by_name):
        if is_export(name):
            yield Input(name, fetch(store, key + name, workdir), optional=may_be_notes(name))


def load(
    *sources: Source | list[Source],
    warehouse: Location = None,
    contract: ContractSource = None,
    dry_run: bool = False,
    dashboard: bool = True,
    per_file: PerFile | None = None,
    if_version: int | None = None,
    received_at: dt.datetime | None = None,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    **settings: Unpack[Settings],
) -> RunResult:
    """Load files, folders, patterns, S3 objects or data frames, in order, as one run.

    A refusal is a result with status `refused`, not an exception.

    Args:
        per_file: Further settings for some of the files, as in `{"north.csv": {"source": "North"}}`.
        if_version: A dry run's `based_on`. Raises `ChangedError` if another run has come since.
        received_at: Ranks the files among the stored ones by that time rather than last.
        progress: Is told a file's name, the steps done and their number.
    """
    given, store = given_settings(contract, settings), Store(warehouse)
    if master and engine != "spark":
        raise UsageError("--master names a Spark cluster, so it needs --engine spark.")
    finish_what_was_cut_short(store)
    # A dry run writes only to this machine's temporary folder, which executors cannot reach.
    on_spark = engine == "spark" and not dry_run
    # Spark starts before any download, since YARN waits only 100 s for it.
    with spark.connect(master) if on_spark else nullcontext() as workers, start_job(store) as job:
        job.dry_run, job.if_version = dry_run, if_version
        job.engine, job.progress = workers or job.engine, progress or job.progress
        inputs, passed_over = gather(_flat(sources, job.workdir), job.workdir)
        request = Request(inputs, given, received_at, tuple(passed_over), per_file=per_file)
        result = loading.load(job, request)
    return follow_up(store.root, result, dashboard=dashboard, publish=given.get("publish", ()))


def preview(
    *sources: Source | list[Source],
    warehouse: Location = None,
    contract: ContractSource = None,
    per_file: PerFile | None = None,
    **settings: Unpack[Settings],
) -> Preview:
    """A dry run of `load`, with each file's first rows and the field of each column.

    Example:
        >>> shown = retail_etl.preview("orders.csv")
        >>> retail_etl.load("orders.csv", if_version=shown.result.based_on).status
        'loaded'
    """
    with start_job(Store(warehouse)) as job:
        inputs, passed_over = gather(_flat(sources, job.workdir), job.workdir)
        given = given_settings(contract, settings)
        request = Request(inputs, given, passed_over=tuple(passed_over), per_file=per_file)
        return loading.preview(job, request)


def validate(
    *sources: Source | list[Source],
    warehouse: Location = None,
    contract: ContractSource = None,
    **settings: Unpack[Settings],
) -> Validation:
    """The gate's report, with nothing written. Only with a `warehouse` are stored orders taken into account."""
    with start_job(Store(warehouse)) as job:
        against = warehouse or job.workdir / "empty"
        return Validation.of(
            load(*sources, warehouse=against, contract=contract, dry_run=True, **settings)
        )


def init(
    example: Source,
    output: str | os.PathLike[str] = "contract.toml",
    *,
    contract: ContractSource = None,
    **settings: Unpack[Settings],
) -> Path:
    """Write the contract that the file suggests, as commented TOML. An existing file is never overwritten."""
    from retail_etl.commands.init import infer

    path = Path(output)
    with start_job(Store()) as job:
        if not (files := gather([example], job.workdir)[0]):
            raise UsageError("That folder is empty. Name an export to go by.")
        file = files[0]
        try:
            text = infer(file, given_settings(contract, settings), job.workdir)
        except RefusedError as refusal:
            raise RefusedError(f"Cannot read {file.name}: {refusal}") from None
    try:
        with path.open("x", encoding="utf-8") as target:
            target.write(text)
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Choose another name with --output."
        ) from None
    return path
