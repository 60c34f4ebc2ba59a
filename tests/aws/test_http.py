"""The REST API."""

import base64
import csv
import gzip
import json
import re
from decimal import Decimal

import httpx
import pytest

from aws.emulator import eventually
from retail_etl.aws import layout
from support import export

TRANSACTIONS = b"""TransactionID,ProductID,Quantity,UnitPrice,SaleDate,CustomerID
 T1 ,P1, 2 ,9.50 , 2026-07-01,C1
T2,P2,1,20.00,2026-07-01, C1
T3,P1,two,-1,2026-02-30,C2
,P1,1,9.50,2026-07-02,C2
"""
ONE_ORDER = export("1,2026-03-01,ann,mug,1,10.00,paid").encode()


def test_a_csv_sent_by_put_ends_in_dynamodb_and_invalid_data(cloud):
    cloud.copy_to_dynamodb()
    sent = cloud.request("PUT", "July sales+1.csv", TRANSACTIONS)
    assert sent.status_code == 202
    cloud.drain()
    outcome = cloud.request(
        "GET", "July sales+1.csv", query=f"?version={sent.json()['version']}"
    ).json()
    assert (outcome["name"], outcome["status"], outcome["rows"]["rejected"]) == (
        "July sales+1.csv",
        "loaded",
        2,
    )
    assert cloud.request("GET", "July sales+1.csv").json() == outcome
    assert cloud.request("GET", "July sales+1.csv", query="?version=other").status_code == 404

    items = eventually(cloud.items)
    assert [
        (item["TransactionID"], item["SourceAndLine"], item["amount"], item["order_date"])
        for item in items
    ] == [
        ("T1", "default#0000001", Decimal("19.00"), "2026-07-01"),
        ("T2", "default#0000001", Decimal("20.00"), "2026-07-01"),
    ]
    assert cloud.bucket.keys("invalid_data/") == [outcome["invalid_data"]]
    assert re.fullmatch(r"invalid_data/invalid_\d{8}-\d{6}-\w+\.csv", outcome["invalid_data"])
    invalid = list(
        csv.DictReader(cloud.get(outcome["invalid_data"]).decode("utf-8-sig").splitlines())
    )
    assert [row["TransactionID"] for row in invalid] == ["T3", ""]
    assert "invalid_quantity" in invalid[0]["Error_Reason"]
    assert "missing_value" in invalid[1]["Error_Reason"]


@pytest.mark.parametrize("method", ["PUT", "POST", "GET"])
def test_an_unsigned_request_gets_403(cloud, method):
    assert cloud.request(method, "orders.csv", ONE_ORDER, signed=False).status_code == 403
    assert not cloud.bucket.keys("incoming/")


def test_bytes_arrive_unchanged_and_the_latest_upload_is_the_one_told_of(cloud):
    cloud.stack.pause()
    cloud.request("PUT", "orders.csv.gz", b"earlier")
    sent = cloud.request(
        "PUT", "orders.csv.gz", packed := gzip.compress(ONE_ORDER), content_type="application/gzip"
    )
    assert cloud.get("incoming/orders.csv.gz") == packed
    told = cloud.request("GET", "orders.csv.gz").json()
    assert (told["status"], told["version"]) == ("waiting", sent.json()["version"])


def test_a_large_file_goes_through_a_form_that_caps_its_size(cloud):
    form = cloud.request("POST", "large one.csv").json()
    conditions = json.loads(base64.b64decode(form["fields"]["policy"]))["conditions"]
    assert ["content-length-range", 1, layout.FILE_BYTES] in conditions
    assert {"key": "incoming/large one.csv"} in conditions
    assert form["url"].startswith("http://127.0.0.1:")
    assert (
        httpx.post(form["url"], data=form["fields"], files={"file": ONE_ORDER}).status_code == 204
    )
    cloud.drain()
    assert cloud.request("GET", "large one.csv").json()["summary"]["orders"] == 1


def test_bad_requests_are_told_why_and_store_nothing(cloud):
    answers = [
        (cloud.request("PUT", "photo.png", ONE_ORDER), 400, "named like an export"),
        (cloud.request("PUT", "x" * 1100 + ".csv", ONE_ORDER), 400, "too long"),
        (cloud.request("PUT", "orders.csv"), 400, "no body"),
        (cloud.request("PUT", "orders.csv", ONE_ORDER, content_type=None), 415, "Content-Type"),
        (cloud.request("PUT", "orders.csv", bytes(layout.PUT_BYTES + 1)), 413, "POST"),
        (cloud.request("POST", "orders.csv", ONE_ORDER), 400, "use PUT"),
        (cloud.request("POST", "${filename}"), 400, "Name the file"),
        (cloud.request("GET", "never.csv"), 404, "No upload"),
    ]
    for answer, status, words in answers:
        assert (answer.status_code, words in answer.json()["message"]) == (status, True), (
            answer.text
        )
    assert not cloud.bucket.keys("incoming/")
