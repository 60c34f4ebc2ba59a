"""`--warehouse s3://…`: finding the way to the bucket."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest

import retail_etl
from retail_etl.execution.engine import Threads
from retail_etl.storage import store as storing
from retail_etl.storage.store import Store
from support import EXAMPLES, Shop, export, varied_orders

ONE_ORDER = export("1,2026-03-01,ann,mug,1,10.00,paid")


def test_an_object_or_a_folder_in_a_bucket_is_an_input(shop, bucket):
    for key, order in (
        ("in/a b.csv", 1),
        ("in/b.csv", 2),
        ("in/.hidden.csv", 3),
        ("in/old/c.csv", 4),
    ):
        Store(f"s3://{bucket}").put(key, ONE_ORDER.replace("\n1,", f"\n{order},").encode())
    for marker in ("in/", "in/old/"):  # as the console makes them
        boto3.client("s3").put_object(Bucket=bucket, Key=marker)
    assert shop.json("load", f"s3://{bucket}/in/a b.csv")["files"][0]["name"] == "a b.csv"
    assert [file["status"] for file in shop.json("load", f"s3://{bucket}/in/")["files"]] == [
        "unchanged",
        "loaded",
    ]
    assert "missing" in shop.run("load", f"s3://{bucket}/absent.csv").stderr


def test_parts_are_read_from_the_bucket_by_workers_that_share_no_disk(
    shop, store, small_parts, monkeypatch
):
    monkeypatch.setattr(Threads, "shares_memory", False)
    file, local = shop.file(varied_orders("shuffled")), Shop(shop.folder)
    shop.load(file)
    local.load(file)
    assert shop.tables() == local.tables()
    assert not store.keys("staging")


def test_every_command_works_on_a_bucket(shop):
    checkout = EXAMPLES / "checkout.csv"
    (drop := shop.folder / "drop").mkdir()
    shop.file(ONE_ORDER.replace("\n1,", "\n79,"), "drop/orders.csv")
    commands = [
        ("load", checkout, "--dry-run"),
        ("load", checkout),
        ("load", shop.file(ONE_ORDER.replace("\n1,", "\n77,")), "--dry-run"),
        ("sql", "select count(*) from fact_orders", "--as-of", "last"),
        ("runs",),
        ("trace", "1"),
        ("rejects", "--export", "fixes.csv"),
        ("replay", "fixes.csv"),
        ("load", shop.file(ONE_ORDER.replace("\n1,", "\n78,"))),
        ("undo", "last"),
        ("watch", drop, "--once"),
        ("dashboard",),
        ("publish", "copy.sqlite"),
        ("forget", "tom reed", "--yes"),
        ("compact",),
        ("verify",),
    ]
    for command in commands:
        done = shop.run(*command)
        assert done.returncode == 0, (command, done.stdout, done.stderr)


def test_a_profile_gives_the_keys_and_endpoint_and_the_bucket_gives_the_region(
    shop, tmp_path, monkeypatch
):
    settings = {
        name: os.environ[name.upper()] for name in ("aws_access_key_id", "aws_secret_access_key")
    }
    settings |= {"region": "us-west-2", "endpoint_url": os.environ["AWS_ENDPOINT_URL"]}
    (tmp_path / "config").write_text(
        "[profile shop]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items())
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))

    without = shop.run("runs")
    assert (without.returncode, "no AWS credentials" in without.stderr) == (2, True)
    assert (
        "could not be found" in shop.run("aws", "status", "--name", "x", "--profile", "typo").stderr
    )
    monkeypatch.setenv("AWS_PROFILE", "shop")
    assert Store(shop.warehouse).options()["aws_region"] == "eu-west-1"
    assert shop.run("load", shop.file(ONE_ORDER)).returncode == 0
    assert shop.json("verify")["ok"]


def test_a_prefix_works_in_every_library_or_is_refused(tmp_path, bucket):
    shop = Shop(tmp_path, f"s3://{bucket}/März 1+1/a=b&[c]*~")
    shop.load(ONE_ORDER)
    assert (shop.revenue(), shop.failed_checks()) == (10, {})
    for prefix in ("a%20b", "a#b", "a?b", "a//b", "a/../b", "/a"):
        with pytest.raises(retail_etl.UsageError, match="prefix"):
            Store(f"s3://{bucket}/{prefix}")


def test_a_missing_bucket_is_named(tmp_path):
    with pytest.raises(retail_etl.UsageError, match="There is no bucket mistyped"):
        Shop(tmp_path, "s3://mistyped").load(ONE_ORDER)


def test_a_local_command_does_not_import_boto3_and_a_bucket_asks_for_it(tmp_path):
    script = "import sys; sys.modules['boto3'] = None; from retail_etl.cli import main; main()"
    for warehouse, code in ((tmp_path / "local", 0), ("s3://shop", 2)):
        command = [
            sys.executable,
            "-c",
            script,
            "load",
            EXAMPLES / "checkout.csv",
            "--warehouse",
            warehouse,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
    assert "pip install '.[aws]'" in done.stderr


@pytest.fixture
def conflicts(monkeypatch):
    """A bucket that holds nothing, and answers writes with the statuses in this list. The emulator never says 409."""
    statuses = []

    class Bucket(BaseHTTPRequestHandler):
        def answer(self, status):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Length", "0")
            self.end_headers()

        def do_HEAD(self):
            self.answer(200)

        def do_GET(self):
            self.answer(404)

        def do_PUT(self):
            self.answer(statuses.pop(0))

    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(storing, "_CONFLICT_PAUSES", (0, 0, 0))
        yield statuses
        server.shutdown()


def test_a_409_is_retried_and_never_taken_for_a_lost_race(conflicts):
    conflicts += [409, 409, 200]
    assert Store("s3://shop").create("record", b"1")
    conflicts += [409] * 3
    with pytest.raises(retail_etl.StorageError, match="conflicting write"):
        Store("s3://shop").create("record", b"1")
    assert not conflicts
