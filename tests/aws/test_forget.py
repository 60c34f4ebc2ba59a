"""Forgetting reaches everything in a bucket, old versions too."""

import boto3

import retail_etl

HEADER = "order_id,order_date,customer_id,customer_name,sku,quantity,unit_price\n"


def sales(*quantities, first=1):
    people = ["c1,Zelda Quill", "c2,Omar Aziz"]
    rows = [(person, quantity) for quantity in quantities for person in people]
    return HEADER + "".join(
        f"{n},2026-03-01,{person},mug,{q},10.00\n" for n, (person, q) in enumerate(rows, first)
    )


def test_forget_reaches_incoming_and_invalid_data(cloud):
    loaded = cloud.upload(sales(1, "many"), "Zelda Quill.csv")
    assert cloud.upload(sales("none", first=10), "for Zelda Quill.csv").status == "refused"
    cloud.settle()
    cloud.stack.pause()
    cloud.put("waiting.csv", sales(2, first=20))
    cloud.put("waiting.csv.part", sales(2, first=20))
    before = {key.partition("/")[0] for key in cloud.holding("Quill")}
    assert before >= {"incoming", "invalid_data", "raw", "quarantine", "curated"}

    result = retail_etl.forget("c1", warehouse=cloud.warehouse)
    cloud.settle()
    assert cloud.holding("Quill") == set()
    assert cloud.revenue() == 60, "the upload that waited is not lost"
    assert "Omar Aziz" in cloud.get(loaded.invalid_data).decode()
    assert "Deleted 1 file in incoming/" in result.warnings[-1]
    assert not cloud.failed_checks()

    cloud.stack.resume()
    assert cloud.upload(sales(1, "few", first=30)).status == "loaded"
    assert cloud.holding("Quill") == set()

    retail_etl.compact(warehouse=cloud.warehouse, keep_archives_days=0)
    assert cloud.bucket.keys("invalid_data/") == []


def test_in_any_other_bucket_old_versions_go_and_the_users_own_folders_stay(shop, bucket, store):
    s3 = boto3.client("s3")
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    for content in (b"first", b"second"):
        store.put("incoming/mine.csv", content)
    shop.load(sales(1))
    assert not retail_etl.forget("c1", warehouse=shop.warehouse).warnings
    versions = s3.list_object_versions(Bucket=bucket)["Versions"]
    superseded = {
        entry["Key"].removeprefix(store.prefix) for entry in versions if not entry["IsLatest"]
    }
    without_details = ("/_commits/levelled", "/internal/sweeps/")
    assert {key for key in superseded if not key.startswith(without_details)} == {
        "/incoming/mine.csv"
    }
