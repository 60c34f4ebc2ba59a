import os

import boto3
import pytest

from aws import emulator
from publishing.databases import FEBRUARY, JANUARY
from retail_etl.api.publishing import publish


@pytest.fixture
def s3(tmp_path_factory, monkeypatch):
    with emulator.running(tmp_path_factory.mktemp("emulator")) as variables:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        client = boto3.Session().client("s3")
        client.create_bucket(
            Bucket="exports",
            CreateBucketConfiguration={"LocationConstraint": client.meta.region_name},
        )
        yield client
        client.close()


def test_a_bucket_gets_the_same_files_as_a_folder(shop, s3):
    for export in (JANUARY, FEBRUARY):
        shop.load(export)
        for target in ("s3://exports/star", shop.folder / "star"):
            assert publish(target, warehouse=shop.warehouse, format="jsonl").status == "published"
    assert publish("s3://exports/star?format=jsonl", warehouse=shop.warehouse).status == "unchanged"
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket="exports")["Contents"]]
    assert "star/fact_orders/data.jsonl" in keys
    assert {key: s3.get_object(Bucket="exports", Key=key)["Body"].read() for key in keys} == {
        path.relative_to(shop.folder).as_posix(): path.read_bytes()
        for path in (shop.folder / "star").rglob("*.*")
    }
