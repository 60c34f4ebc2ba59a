"""Files go in, and the real handlers, from the built packages, do the rest."""

import datetime as dt
import json
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from unittest import mock

import boto3
import polars as pl
import pytest
from deltalake import DeltaTable

import retail_etl
from aws.emulator import eventually
from retail_etl.aws import layout
from retail_etl.aws.inbox import start
from retail_etl.reports.rejects import as_workbook
from retail_etl.storage.store import Store
from support import EXAMPLES, Shop, export

MESSAGES = [
    "orders[1].order_date must use YYYY-MM-DD",
    "orders[1].quantity must be a positive integer",
]


def order(number, quantity=1):
    return export(f"{number},2026-03-01,ann,mug,{quantity},10.00,paid")


def test_the_invalid_example_fails_with_its_messages_in_quarantine(cloud):
    execution = cloud.by_hand((EXAMPLES / "invalid-orders.json").read_text())
    assert (execution["status"], execution["error"]) == ("FAILED", "OrderValidationFailed")
    report = re.search(r"quarantine/\S+json", execution["cause"])[0]
    assert cloud.bucket.find(report)["errors"] == MESSAGES
    assert cloud.bucket.find("quarantine/rejected-orders.json")["errors"] == MESSAGES
    star = [
        key
        for key in cloud.bucket.keys("curated/")
        if re.match(r"curated/(fact|dim)_\w+/[^/]+parquet", key)
    ]
    assert star == cloud.bucket.keys("dashboard/") == cloud.inbox.contents() == []


def test_the_valid_example_succeeds_with_its_summary(cloud):
    execution = cloud.by_hand((EXAMPLES / "six-orders.json").read_text())
    output = json.loads(execution["output"])
    assert output["revenue"] == [{"currency": "USD", "amount": "465.00"}]
    assert (output["orders"], output["customers"], output["products"]) == (6, 3, 3)
    assert len(cloud.executions()) == 1, "nothing that the pipeline wrote may start it again"
    [archive] = cloud.bucket.keys("raw/")
    assert cloud.bucket.find(archive) == json.loads((EXAMPLES / "six-orders.json").read_text())
    assert not cloud.failed_checks()
    page = cloud.json("aws", "dashboard", "--no-open")["dashboard"]
    assert "465.00" in (cloud.folder / page).read_text("utf-8")

    lines = [json.loads(line) for line in cloud.logs() if output["run_id"] in line]
    assert {line.get("step") for line in lines} >= {
        "validate",
        "transform",
        "store_tables",
        "dashboard",
        "finish",
    }
    [metrics] = [line for line in lines if "_aws" in line]
    assert {
        one["Name"]: metrics[one["Name"]]
        for one in metrics["_aws"]["CloudWatchMetrics"][0]["Metrics"]
    } == {
        "RowsAccepted": 6,
        "RowsRejected": 0,
        "FilesLoaded": 1,
    }
    assert not [line for line in cloud.logs() if "Patel" in line]


@pytest.mark.parametrize("given", ["{}", '{"orders": []}', '{"orders": "none"}'])
def test_an_execution_without_orders_is_refused(cloud, given):
    assert cloud.by_hand(given)["error"] == "OrderValidationFailed"


def test_an_empty_file_is_refused_and_a_workbook_is_read(cloud):
    assert "empty" in cloud.upload("").message
    workbook = as_workbook(pl.read_csv(order(1).encode(), infer_schema=False))
    assert cloud.upload(workbook, "orders.xlsx").summary["orders"] == 1


def test_upload_waits_and_says_what_happened(cloud):
    loaded = cloud.run("aws", "upload", EXAMPLES / "checkout.csv", "--wait")
    assert loaded.returncode == 0
    assert "Loaded 5 of 9 rows" in loaded.stdout
    refused = cloud.run("aws", "upload", EXAMPLES / "invalid-orders.json", "--wait", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["errors"]) == (1, MESSAGES)
    cloud.settle()
    assert sorted(execution["status"] for execution in cloud.executions()) == [
        "FAILED",
        "SUCCEEDED",
    ]


def test_a_batch_that_only_the_transform_refuses_is_quarantined_too(cloud):
    """As when another file is committed between the two steps."""
    cloud.stack.pause()
    cloud.put("late.csv", export("1,2026-03-09,bob,pan,1,5.00,paid"))
    [upload] = cloud.inbox.contents()
    event = {"state": {"upload": vars(upload)}, "execution": "by-test", "retries": 0}
    state = cloud.invoke("validate-retail-orders", event)
    assert state["status"] == "valid"
    cloud.load(order(1), received_at=dt.datetime(2026, 3, 2, tzinfo=dt.UTC))
    state = cloud.invoke("transform-retail-orders", event | {"state": state})
    assert state["status"] == "refused"
    assert not cloud.bucket.find(state["outcome"]["report"])["valid"]
    assert cloud.invoke("transform-retail-orders", event | {"state": state, "retries": 1}) == state
    assert cloud.column("select count(*) from runs") == [2], (
        "a retry after a lost reply commits nothing more"
    )


def test_a_large_upload_gives_the_tables_of_a_local_load(cloud):
    number = pl.int_range(200_000)
    path = cloud.folder / "large.csv"
    pl.select(
        order_id=number // 2,
        order_date=pl.date(2026, 1, 1) + pl.duration(days=number // 1000),
        customer_id=pl.format("c{}", number // 2 % 5000),
        sku=pl.format("p{}", number % 300),
        quantity=pl.when(number % 100 > 0).then(number % 5 + 1).cast(pl.String).fill_null("many"),
        unit_price=pl.format("{}.99", number % 300),
    ).write_csv(path)
    outcome = cloud.stack.upload(path, wait=True)
    assert outcome.rows == {"read": 200_000, "accepted": 198_000, "rejected": 2_000, "skipped": 0}
    local = Shop(cloud.folder)
    local.load(path)
    assert cloud.delta_tables() == local.tables()

    # The emulator would pass on a payload of any size, and take any name.
    cloud.settle()
    [execution] = cloud.executions()
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,80}", execution["name"])
    history = cloud.states.get_execution_history(executionArn=execution["executionArn"])["events"]
    assert len(history) > 10
    assert max(len(json.dumps(event, default=str)) for event in history) < 4096


@pytest.mark.long
def test_ten_uploads_at_once_lose_and_double_nothing(cloud):
    names = [
        "a b.csv",
        "a+b.csv",
        "a%20b.csv",
        "März 1+1.csv",
        "in a/folder.csv",
        "twice.csv",
        "twice.csv",
    ]
    uploads = [
        *((name, order(number)) for number, name in enumerate(names)),
        *[("copy +.csv", order(0))] * 2,
    ]
    uploads.append(("a b.csv", order(1)))
    with ThreadPoolExecutor(10) as pool:
        versions = list(pool.map(lambda upload: cloud.put(*upload), uploads))
    repeat = [{"detail": {"object": {"key": f"incoming/{name}"}}} for name in names]
    for event in repeat:
        cloud.invoke("track-retail-uploads", event)
    cloud.drain()
    assert {cloud.invoke("track-retail-uploads", event)["status"] for event in repeat} == {
        "repeated"
    }

    outcomes = [
        cloud.inbox.look_up(f"incoming/{u[0]}", version)
        for u, version in zip(uploads, versions, strict=True)
    ]
    assert sorted(outcome.status for outcome in outcomes) == ["loaded"] * 7 + ["unchanged"] * 3
    assert [execution["status"] for execution in cloud.executions()] == ["SUCCEEDED"] * 10
    assert cloud.column("select order_id from fact_orders order by 1") == list("0123456")
    assert not cloud.failed_checks()
    assert cloud.column("select run_id from runs order by version")[-1].encode() in cloud.get(
        layout.DASHBOARD
    )


def test_the_later_upload_wins_though_it_is_loaded_first(cloud):
    cloud.stack.pause()
    for name, quantity in (("z.csv", 1), ("a.csv", 2)):  # mostly within one second
        cloud.stack.upload(cloud.file(order(1, quantity), name))
    for upload in sorted(cloud.inbox.contents(), key=lambda upload: upload.key):
        start(cloud.states, cloud.machine, upload)
        cloud.settle()
    assert cloud.column("select name from files order by file_id") == ["a.csv", "z.csv"]
    assert cloud.revenue() == 20


def test_a_file_overwritten_before_its_turn_is_loaded_and_its_last_version_wins(cloud):
    cloud.stack.pause()
    cloud.put("orders.csv", order(1, 1) + "2,2026-03-01,ann,mug,1,5.00,paid\n")
    cloud.put("orders.csv", order(1, 3))
    cloud.put("withdrawn.csv", order(3))
    cloud.bucket.s3.delete_object(Bucket=cloud.bucket.name, Key="incoming/withdrawn.csv")
    assert [(one["name"], one["status"]) for one in cloud.json("aws", "status")["inbox"]] == [
        ("orders.csv", "waiting")
    ] * 2
    assert not cloud.executions()
    start(cloud.states, cloud.machine, cloud.inbox.contents()[-1])
    assert cloud.json("aws", "resume")["started"] >= 1
    cloud.drain()
    assert cloud.revenue() == 35


def test_a_file_that_was_sent_half_written_is_never_counted(cloud):
    whole = export("1,2026-03-01,ann,mug,1,10.00,paid", "2,2026-03-01,bob,pan,1,25.00,paid")
    cloud.put("orders.csv", whole[:-10])
    eventually(lambda: any('"arriving"' in line for line in cloud.logs()))
    cloud.put("orders.csv", whole)
    cloud.settle()
    assert cloud.rows("select name, rows_accepted from files") == [("orders.csv", 2)]
    assert cloud.inbox.contents() == []


def test_a_question_stays_in_view_until_it_is_answered(cloud):
    cloud.upload(export("1,03/04/2026,ann,mug,1,10.00,paid"))
    cloud.settle()
    [waiting] = cloud.stack.status().questions
    assert f"retail-etl answer {waiting.run_id} 2" in cloud.run("aws", "status").stdout
    retail_etl.answer(waiting.run_id, 2, warehouse=cloud.warehouse)
    assert cloud.column("select order_date from fact_orders") == [dt.date(2026, 3, 4)]
    assert cloud.stack.status().questions == []


def test_upload_starts_its_run_without_an_event_and_an_encoded_key_is_found(cloud):
    cloud.stack.pause()
    cloud.put("May + June é.csv", order(1))
    event = {"detail": {"object": {"key": "incoming/May+%2B+June+%C3%A9.csv"}}}
    assert cloud.invoke("track-retail-uploads", event) == {"status": "started"}
    assert cloud.stack._catch_up() == 0, "it is running already"
    with mock.patch.object(
        cloud.stack, "_is_paused", return_value=False
    ):  # on, but not yet sending
        assert cloud.upload(order(2)).status == "loaded"
    cloud.drain()
    assert cloud.revenue() == 20


def test_litter_starts_nothing_and_stays_in_view(cloud):
    names = ["folder/", ".DS_Store", "~$orders.xlsx", "orders.csv.part", "photo.png"]
    for name in names:
        cloud.put(name, "" if name.endswith("/") else order(1))
        event = {"detail": {"object": {"key": f"incoming/{name}"}}}
        assert cloud.invoke("track-retail-uploads", event) == {"status": "ignored"}
    assert cloud.stack.resume().started == 0
    assert not cloud.executions()
    assert {one.name: one.status for one in cloud.stack.status().inbox} == dict.fromkeys(
        names[1:], "ignored"
    )


def test_what_still_fails_after_its_retries_is_kept_and_can_be_resumed(cloud):
    settings = cloud.bucket.find(layout.SETTINGS)
    cloud.bucket.s3.delete_object(Bucket=cloud.bucket.name, Key=layout.SETTINGS)
    try:
        assert cloud.upload(order(1), "Zelda Quill.csv").status == "failed"
    finally:
        cloud.bucket.put(layout.SETTINGS, settings)
    cloud.settle()
    [execution] = cloud.executions()
    assert (
        cloud.states.describe_execution(executionArn=execution["executionArn"])["error"]
        == "PipelineFailed"
    )
    assert (
        len([line for line in cloud.logs() if execution["name"] in line and '"ERROR"' in line]) == 3
    )
    assert not [line for line in cloud.logs() if "Quill" in line]
    assert "Zelda Quill.csv   failed" in cloud.run("aws", "status").stdout
    assert cloud.stack.resume().started == 1
    eventually(lambda: not cloud.inbox.contents())
    assert cloud.revenue() == 10


def test_a_file_over_the_limit_is_not_opened(cloud):
    with (path := cloud.folder / "huge.csv").open("wb") as file:
        file.truncate(layout.FILE_BYTES + 1)
    with pytest.raises(retail_etl.RefusedError, match="over 512 MiB"):
        cloud.stack.upload(path)
    upload = {
        "key": "incoming/huge.csv",
        "version": "1",
        "second": 0,
        "bytes": layout.FILE_BYTES + 1,
    }
    state = cloud.invoke("validate-retail-orders", {"state": {"upload": upload}})
    assert state["status"] == "failed"
    assert "retail-etl load FILE --warehouse s3://" in state["outcome"]["message"]


def test_glue_declares_the_delta_tables_as_they_are(cloud):
    """The emulator's Athena ignores the Delta log, and its Glue takes any columns."""
    cloud.upload(order(1, 1))
    cloud.upload(order(1, 4))
    tables = boto3.client("glue").get_tables(DatabaseName="retail_etl")["TableList"]
    assert {table["Name"] for table in tables} == {
        key.split("/")[1] for key in cloud.bucket.keys("curated/")
    }
    options = Store(cloud.warehouse).options()
    for table in tables:
        declared = table["StorageDescriptor"]
        assert table["Parameters"]["spark.sql.sources.provider"] == "delta"
        assert declared["SerdeInfo"]["Parameters"]["path"] == declared["Location"]
        log = DeltaTable(declared["Location"], storage_options=options)
        stored = [
            (field.name, field.type.type.replace("long", "bigint")) for field in log.schema().fields
        ]
        assert [(column["Name"], column["Type"]) for column in declared["Columns"]] == stored
        assert log.protocol().min_reader_version == 1
        if table["Name"] == "fact_orders":
            assert pl.read_delta(declared["Location"], storage_options=options)[
                "revenue"
            ].to_list() == [Decimal(40)]
