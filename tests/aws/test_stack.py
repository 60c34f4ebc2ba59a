"""Deploying, redeploying and destroying."""

import json
import subprocess

import boto3
import pytest

import retail_etl
from aws.cloud import Cloud
from aws.emulator import eventually
from retail_etl.aws.stack import Stack
from support import Shop, export


def everything():
    """The name of whatever a stack can leave behind."""
    listings = {
        "s3": ("list_buckets", "Buckets[].Name"),
        "lambda": ("list_functions", "Functions[].FunctionName"),
        "stepfunctions": ("list_state_machines", "stateMachines[].name"),
        "events": ("list_rules", "Rules[].Name"),
        "iam": ("list_roles", "Roles[].RoleName"),
        "logs": ("describe_log_groups", "logGroups[].logGroupName"),
        "dynamodb": ("list_tables", "TableNames"),
        "glue": ("get_databases", "DatabaseList[].Name"),
        "apigateway": ("get_rest_apis", "items[].name"),
        "cloudwatch": ("describe_alarms", "MetricAlarms[].AlarmName"),
        "sns": ("list_topics", "Topics[].TopicArn"),
    }
    pages = {
        service: boto3.client(service).get_paginator(call).paginate()
        for service, (call, _) in listings.items()
    }
    return {
        (service, name)
        for service, (_, path) in listings.items()
        for name in pages[service].search(path)
        if name
    }


def test_deploy_redeploy_destroy_and_take_the_data_back(built, runtime, tmp_path):
    before, stack = everything(), Stack("shop-2")
    stack.deploy(runtime=runtime, contract=retail_etl.Contract(currency="EUR"))
    cloud = Cloud(stack, tmp_path)
    assert cloud.table is None
    assert cloud.json("aws", "pause")["message"].startswith("Paused")
    waiting = cloud.run(
        "aws", "upload", cloud.file(export("1,2026-03-01,ann,mug,1,10.00,paid")), "--wait"
    )
    assert (waiting.returncode, "paused" in waiting.stdout) == (1, True)

    assert stack.deploy(runtime=runtime, dynamodb=True).started == 0
    again = cloud.run(
        "aws", "deploy", "--python", runtime.python, "--architecture", runtime.architecture
    )
    assert again.stdout.startswith("Nothing had to change"), again.stderr
    assert "Building" not in again.stderr
    assert (stack.status().paused, stack.status().table) == (True, "shop-2-ValidSalesData")
    stack.resume()
    cloud.drain()
    assert cloud.rows("select currency, revenue from fact_orders") == [("EUR", 10)]

    assert cloud.run("aws", "destroy", "--delete-data", stdin=subprocess.DEVNULL).returncode == 2
    assert cloud.json("aws", "destroy")["warehouse"] == cloud.warehouse
    assert everything() - before == {("s3", cloud.bucket.name)}
    assert (
        "SecureTransport" in cloud.bucket.s3.get_bucket_policy(Bucket=cloud.bucket.name)["Policy"]
    )
    assert not cloud.failed_checks()

    cloud.put("meanwhile.csv", export("2,2026-03-01,ann,mug,1,10.00,paid"))
    assert stack.deploy(runtime=runtime).started == 1
    cloud = Cloud(stack, tmp_path)
    cloud.drain()
    eventually(lambda: [item["currency"] for item in cloud.items()] == ["EUR", "EUR"])
    cloud.settle()

    assert cloud.run("aws", "destroy", "--delete-data", "--yes").returncode == 0
    assert everything() == before


def test_the_policy_that_aws_gets_refuses_plain_http(cloud):
    s3, name = cloud.bucket.s3, cloud.bucket.name
    deployed = s3.get_bucket_policy(Bucket=name)["Policy"]
    [declared] = Stack().template()["Resources"]["TlsOnly"]["Properties"]["PolicyDocument"][
        "Statement"
    ]
    strict = json.loads(deployed)
    strict["Statement"][0]["Condition"] = declared["Condition"]
    s3.put_bucket_policy(Bucket=name, Policy=json.dumps(strict))
    try:
        answer = cloud.invoke(
            "track-retail-uploads", {"detail": {"object": {"key": "incoming/a.csv"}}}
        )
    finally:
        s3.put_bucket_policy(Bucket=name, Policy=deployed)
    assert "AccessDenied" in answer["errorMessage"]


def test_a_failed_deploy_names_its_cause_and_can_be_run_again(built, runtime):
    stack, glue = Stack("clash"), boto3.client("glue")
    glue.create_database(DatabaseInput={"Name": "clash"})
    with pytest.raises(retail_etl.StorageError, match=r"Database: .*already exists"):
        stack.deploy(runtime=runtime)
    glue.delete_database(Name="clash")
    assert stack.deploy(runtime=runtime).message.startswith("Deployed")
    stack.destroy()
    assert "all its data" in stack.destroy(delete_data=True).message


def test_a_stack_that_is_not_ours_is_left_alone():
    formation = boto3.client("cloudformation")
    body = json.dumps({"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}})
    formation.create_stack(StackName="website", TemplateBody=body)
    for verb in (Stack("website").destroy, Stack("website").deploy):
        with pytest.raises(retail_etl.UsageError, match="not made by retail-etl"):
            verb()
    assert formation.describe_stacks(StackName="website")["Stacks"][0]["StackStatus"].startswith(
        "CREATE"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["status", "--name", "absent"], "no deployed stack absent in eu-west-1"),
        (
            ["destroy", "--name", "absent", "--region", "us-east-2"],
            "no deployed stack absent in us-east-2",
        ),
        (["dashboard", "--name", "absent"], "no dashboard yet"),
        (["status", "--name", "My_Shop"], "lower-case"),
        (["status", "--region", "europe"], "--region"),
        (["status", "--warehouse", "s3://some/where"], "not a stack's warehouse"),
        (["destroy", "--warehouse", "s3://retail-etl-111111111111-eu-west-1"], "another account"),
        (["deploy", "--email", "nobody"], "one address"),
        (["deploy", "--contract", "absent.toml"], "Cannot open the contract"),
        (["upload", "absent.csv"], "Cannot open absent.csv"),
        (["upload", "photo.png"], "named like an export"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, arguments, words):
    done = Shop(tmp_path).run("aws", *arguments)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
