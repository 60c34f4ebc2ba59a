"""The table follows the warehouse, and never goes back."""

import random
import time
import uuid

import boto3
import pytest

import retail_etl
from aws.emulator import eventually
from retail_etl.aws.bucket import Bucket
from retail_etl.aws.functions import dynamodb
from retail_etl.aws.layout import Names
from retail_etl.aws.template.storage import dynamodb_table
from retail_etl.storage.store import Store
from support import export


def lines(items):
    return sorted((item["TransactionID"], int(item["line_no"]), item["amount"]) for item in items)


def facts(shop):
    return sorted(shop.rows("select order_id, line_no, amount from fact_orders"))


@pytest.mark.long
def test_corrections_undo_and_forget_from_a_laptop_reach_the_table(cloud):
    cloud.copy_to_dynamodb()

    def follows():
        eventually(lambda: lines(cloud.items()) == facts(cloud))
        cloud.settle()

    contract = retail_etl.Contract(extra={"phone": "phone"}, corrections="replace")
    header = "order_id,order_date,customer_id,sku,quantity,unit_price,phone\n"
    cloud.load(
        header + "1,2026-03-01,ann,mug,1,10,555-01\n1,2026-03-01,ann,pan,1,20,555-01\n",
        contract=contract,
    )
    follows()
    correction = cloud.load(
        header + "1,2026-03-01,ann,mug,5,10,555-01\n2,2026-03-01,bob,mug,1,10,7\n",
        contract=contract,
    )
    follows()
    assert lines(cloud.items()) == [("1", 1, 50), ("2", 1, 10)]
    retail_etl.undo(correction.run_id, warehouse=cloud.warehouse, dashboard=False)
    follows()
    assert [(item["amount"], item["phone"]) for item in cloud.items()] == [
        (10, "555-01"),
        (20, "555-01"),
    ]
    retail_etl.forget("ann", warehouse=cloud.warehouse)
    eventually(lambda: ["phone" in item for item in cloud.items()] == [False, False])


@pytest.fixture
def table():
    table = boto3.resource("dynamodb").create_table(
        **dynamodb_table(Names(f"t{uuid.uuid4().hex[:8]}"))["Properties"]
    )
    yield table
    table.delete()


@pytest.fixture
def advance(shop, bucket, table, monkeypatch):
    """One call of the function, in this process and in steps of two rows."""
    monkeypatch.setattr(dynamodb, "_ROWS_PER_STEP", 2)
    monkeypatch.setenv("STACK", "test")

    def call(has_time=lambda: True):
        place = Bucket(bucket, boto3.client("s3"))
        return dynamodb.advance(Store(shop.warehouse), place, table, time.time() + 900, has_time)[
            "status"
        ]

    return call


def test_a_second_copy_keeps_out_until_the_first_has_ended(shop, table, advance):
    shop.load(export(*(f"{number},2026-03-01,ann,mug,1,10.00,paid" for number in range(4))))
    seen = []

    def overtaken():
        if not seen:
            shop.load(export("3,2026-03-01,ann,mug,7,10.00,paid"))
        seen.append(advance())
        return True

    assert advance(overtaken) == "behind"
    assert set(seen) == {"busy"}
    assert advance() == "level"
    assert ("3", 1, 70) in lines(table.scan()["Items"])


@pytest.mark.thorough
def test_copies_cut_short_at_random_still_end_level(shop, table, advance):
    chance, runs = random.Random(6), []
    for turn in range(10):
        if turn % 4 == 2:
            retail_etl.undo(
                runs.pop(chance.randrange(len(runs))), warehouse=shop.warehouse, dashboard=False
            )
        elif turn % 4 == 3:
            retail_etl.compact(warehouse=shop.warehouse, keep_versions_days=0)
        else:
            orders = chance.sample(range(12), 5)
            rows = (
                f"{o},2026-03-01,ann,p{n},{turn + 1},1.00,paid"
                for o in orders
                for n in range(chance.randint(1, 3))
            )
            runs.append(shop.load(export(*rows), corrections="replace").run_id)
        advance(lambda: chance.random() < 0.6)
        if turn in (1, 3, 7, 9):
            assert "level" in (advance(lambda: False) for _ in range(50))
            assert lines(table.scan()["Items"]) == facts(shop)


def test_a_sweep_of_several_pages_is_taken_up_where_it_stopped(shop, table, advance):
    with table.batch_writer() as batch:
        for number in range(12):  # a page holds 1 MB
            batch.put_item(
                {
                    "TransactionID": f"s{number}",
                    "SourceAndLine": "1",
                    dynamodb.VERSION: 9,
                    "x": "x" * 300_000,
                }
            )
    shop.load(export("1,2026-03-01,ann,mug,1,10.00,paid"))
    statuses = [advance(lambda: False) for _ in range(8)]
    assert (statuses[:3], statuses[-1]) == (["behind"] * 3, "level")
    assert lines(table.scan()["Items"]) == facts(shop)


def test_a_line_too_large_for_dynamodb_does_not_hold_up_the_rest(shop, table, advance, capsys):
    rest = ",2026-03-01,ann,mug,1,10.00,"
    shop.load(export(f"{'9' * 3000}{rest}paid", f"2{rest}paid {'x' * 500_000}", f"3{rest}paid"))
    assert advance() == "level"
    assert lines(table.scan()["Items"]) == [("2", 1, 10), ("3", 1, 10)]
    assert '"LinesTooLargeForDynamoDB": 2' in capsys.readouterr().out
