"""Spark, with two executor processes, gives the local engine's tables."""

import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from retail_etl.execution.spark import Spark
from retail_etl.readers import sheet
from retail_etl.storage.snapshot import Snapshot
from support import export, require, varied_orders

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def cluster():
    require(shutil.which("java"), "Java")
    import pyspark

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(Path(pyspark.__file__).parent))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        conf = pyspark.SparkConf().setAll(
            [("spark.ui.enabled", "false"), ("spark.log.level", "OFF")]
        )
        with pyspark.SparkContext("local-cluster[2,1,1536]", "tests", conf=conf) as context:
            yield context


@pytest.fixture(autouse=True)
def several_parts(monkeypatch):
    monkeypatch.setattr(sheet, "PART_BYTES", 4000)
    monkeypatch.setattr(sheet, "PART_CELLS", 2000)


def assert_same_as_local(shop, store, files):
    local = shop.beside("local")
    for file in files:
        local.load(file)
    assert shop.tables() == local.tables()
    assert not shop.failed_checks()
    assert not store.keys("staging")


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("arrangement", ["shuffled", "ascending"])
def test_duplicates_and_corrections_across_partitions_give_the_local_tables(
    shop, store, cluster, arrangement
):
    first, second = shop.file(varied_orders(arrangement)), shop.folder / "second.parquet"
    pl.read_csv(
        varied_orders(arrangement, corrected=True).encode(), infer_schema=False
    ).write_parquet(second)
    jobs = len(cluster.statusTracker().getJobIdsForGroup())
    assert shop.load(first, engine="spark").reasons["duplicate_row"]
    assert shop.load(second, engine="spark").orders.corrected
    assert len(cluster.statusTracker().getJobIdsForGroup()) > jobs
    assert_same_as_local(shop, store, [first, second])


def test_a_refusal_on_an_executor_is_a_refusal(shop, cluster):
    lines = [f"{n},2026-03-01,é,mug,1,1," for n in range(300)]
    result = shop.load(
        export(*lines).encode() + b"9,2026-03-01,\xe9,mug,1,1,\n", engine="spark", encoding="utf-8"
    )
    assert "line 302 is not UTF-8" in result.message


@pytest.mark.thorough
def test_a_killed_executor_loses_and_doubles_nothing(shop, store, cluster, monkeypatch):
    marker, real = shop.folder / "killed", Spark.map

    def dying_once(task, item):
        """Do the work, files and all, and then take the executor down before it can answer."""
        outcome = task(item)
        try:
            os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return outcome
        # It started this worker's daemon.
        executor = int(os.popen(f"ps -o ppid= -p {os.getppid()}").read())
        if "ExecutorBackend" in os.popen(f"ps -ww -o args= -p {executor}").read():
            marker.write_text("the executor")
            os.kill(executor, signal.SIGKILL)
        os._exit(9)

    monkeypatch.setattr(
        Spark, "map", lambda spark, task, items: real(spark, partial(dying_once, task), items)
    )
    file = shop.file(varied_orders("ascending"))
    assert shop.load(file, engine="spark").status == "loaded"
    assert marker.read_text() == "the executor"
    assert_same_as_local(shop, store, [file])
    named = {file.key for file in Snapshot.newest(store).record.tables["fact_orders"]}
    assert {key for key in store.keys("curated/fact_orders") if "_delta_log" not in key} == named
