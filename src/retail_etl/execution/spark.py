"""Spark as an engine. Executors run the same tasks as threads do, and send back only counts and file names."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from retail_etl.execution.engine import Item, Outcome
from retail_etl.model.errors import RetailEtlError, StorageError, UsageError

if TYPE_CHECKING:
    from pyspark import SparkContext

_TASKS_PER_CORE = (
    8  # in one Spark job; between jobs, progress shows and a wrong guess can end the work
)


class Spark:
    shares_memory = False

    def __init__(self, context: "SparkContext") -> None:
        self._context = context

    def map(
        self, task: Callable[[Item], Outcome], items: Iterable[Item]
    ) -> Generator[Outcome, None, None]:
        waiting = iter(items)
        while wave := list(islice(waiting, self._context.defaultParallelism * _TASKS_PER_CORE)):
            for outcome in (
                self._context.parallelize(wave, len(wave)).map(partial(_attempt, task)).collect()
            ):
                if isinstance(outcome, Exception):
                    raise outcome
                yield outcome


def _attempt(task: Callable[[Item], Outcome], item: Item) -> Outcome | Exception:
    """An expected error travels as a value, so that it keeps its kind and is not tried again."""
    try:
        return task(item)
    except (RetailEtlError, OSError, pl.exceptions.ComputeError) as error:
        return error


@contextmanager
def connect(master: str | None) -> Iterator[Spark]:
    """The running Spark context, which is left running, or else a new one."""
    try:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkException
    except ImportError:
        raise UsageError(
            "--engine spark needs PySpark. Install retail-etl with its extra `spark`."
        ) from None
    if (master or "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    running = SparkContext._active_spark_context
    try:
        conf = SparkConf().setAll(
            [("spark.log.level", "ERROR"), ("spark.ui.showConsoleProgress", "false")]
        )
        conf.setIfMissing("spark.app.name", "retail-etl").setIfMissing("spark.ui.enabled", "false")
        context = running or SparkContext(master, conf=conf)
    except (Py4JError, PySparkException) as error:
        raise UsageError(
            f"Spark did not start: {_cause(error)}. It needs Java 17 or later, and a master."
        ) from None
    try:
        yield Spark(context)
    except Py4JError as error:
        raise StorageError(
            f"Spark failed: {_cause(error)}. Nothing was changed; see the executors' logs."
        ) from None
    finally:
        if not running:
            context.stop()


def _cause(error: Exception) -> str:
    return str(getattr(error, "java_exception", error)).split("\n")[0].rstrip(".")
