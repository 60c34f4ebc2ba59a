"""What the emulator lets through, asserted on the template itself."""

import json
import re
import subprocess
import sys

import pytest

import retail_etl
from retail_etl.aws.inbox import Upload
from retail_etl.aws.layout import WRITTEN
from retail_etl.aws.packages import Runtime
from retail_etl.aws.stack import Stack
from retail_etl.aws.template import bucket_only, machines
from support import Shop


@pytest.fixture(scope="module")
def resources():
    return Stack().template(dynamodb=True, email="owner@example.com")["Resources"]


def of_type(resources, kind):
    return {
        name: one["Properties"] for name, one in resources.items() if one["Type"] == f"AWS::{kind}"
    }


def states(machine):
    return json.loads(machine["DefinitionString"]["Fn::Sub"])["States"]


def rights(resources, role):
    """Pairs of an action and a resource."""
    [policy] = resources[role]["Properties"]["Policies"]
    statements = policy["PolicyDocument"]["Statement"]
    return {
        (action, json.dumps(on))
        for one in statements
        for action in one["Action"]
        for on in one["Resource"]
    }


def test_cfn_lint_is_clean(tmp_path):
    shop = Shop(tmp_path)
    contract = shop.file('[extra]\ncoupon = "Coupon"\n', "contract.toml")
    options = [
        "--name",
        "shop-2",
        "--dynamodb",
        "--email",
        "owner@example.com",
        "--contract",
        contract,
    ]
    templates = [
        shop.json("aws", "template"),
        shop.json("aws", "template", *options),
        bucket_only("a-bucket"),
    ]
    assert '"coupon"' in json.dumps(templates[1]["Resources"]["GlueFactOrders"])
    files = [
        shop.file(json.dumps(template), f"{number}.json")
        for number, template in enumerate(templates)
    ]
    command = [sys.executable, "-c", "from cfnlint.runner import main; main()", "--", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert len(json.dumps(templates[2])) < 51_200, "it is passed inline"


def test_the_plain_names_belong_to_the_default_stack_and_no_two_stacks_share_one(resources):
    def names(declared):
        named = (
            "FunctionName",
            "StateMachineName",
            "TableName",
            "LogGroupName",
            "Name",
            "DatabaseInput",
            "BucketName",
        )
        found = (one["Properties"].get(key) for one in declared.values() for key in named)
        return {json.dumps(name) for name in found if name and "Ref" not in name}

    expected = [
        "validate-retail-orders",
        "transform-retail-orders",
        "generate-retail-dashboard",
        "ValidSalesData",
    ]
    assert names(resources) >= set(
        map(json.dumps, [*expected, "retail-etl-pipeline", {"Name": "retail_etl"}])
    )
    assert not names(resources) & names(Stack("x" * 30).template(dynamodb=True)["Resources"])


def test_every_state_is_reached_and_every_next_names_a_state(resources):
    for machine in of_type(resources, "StepFunctions::StateMachine").values():
        text = machine["DefinitionString"]["Fn::Sub"]
        assert set(re.findall(r'"(?:StartAt|Next|Default)": "(\w+)"', text)) == set(states(machine))


def test_every_task_retries_and_every_step_of_a_load_is_caught(resources):
    transient = {"Service", "AWSLambda", "SdkClient", "TooManyRequests"}
    tasks = {
        k: v for k, v in states(resources["Pipeline"]["Properties"]).items() if v["Type"] == "Task"
    }
    for name, task in tasks.items():
        assert set(task["Retry"][0]["ErrorEquals"]) == {
            f"Lambda.{kind}Exception" for kind in transient
        }
        caught = [(one["ErrorEquals"], one["Next"]) for one in task.get("Catch", [])]
        # No branch goes by an exception's name, which the emulator would lose.
        assert caught == [(["States.ALL"], "RecordOutcome")] * (name != "RecordOutcome")


@pytest.mark.parametrize("key", ["incoming/" + "ä +/" * 200 + ".csv", "incoming/a.csv"])
def test_any_upload_has_a_valid_execution_name(key):
    assert re.fullmatch(
        r"[A-Za-z0-9_-]{1,70}", Upload(key, "3sL4kqtJlcpXroDTDmJ+rmSpXd3dIbrHY.", 0, 0).id
    )


def test_machines_and_rules_may_start_what_they_name_and_nothing_else(resources):
    for name, machine in of_type(resources, "StepFunctions::StateMachine").items():
        called = set(re.findall(r"\$\{(\w+)\.Arn\}", machine["DefinitionString"]["Fn::Sub"]))
        assert machine["RoleArn"] == {"Fn::GetAtt": [f"{name}Role", "Arn"]}
        allowed = {
            ("lambda:InvokeFunction", json.dumps({"Fn::GetAtt": [one, "Arn"]})) for one in called
        }
        assert rights(resources, f"{name}Role") == allowed
    assert rights(resources, "CommitRuleRole") == {("states:StartExecution", '{"Ref": "Copier"}')}
    callers = {
        one["FunctionName"]["Ref"]: one for one in of_type(resources, "Lambda::Permission").values()
    }
    assert callers["Track"]["SourceArn"] == {"Fn::GetAtt": ["UploadRule", "Arn"]}
    assert "${Api}" in callers["Serve"]["SourceArn"]["Fn::Sub"]
    trusted = {
        name: role["AssumeRolePolicyDocument"]["Statement"][0]["Principal"]["Service"].partition(
            "."
        )[0]
        for name, role in of_type(resources, "IAM::Role").items()
    }
    assert (trusted["PipelineRole"], trusted["CopierRole"], trusted["CommitRuleRole"]) == (
        "states",
        "states",
        "events",
    )


def test_each_function_has_a_narrow_role_and_logs_that_expire(resources):
    functions = of_type(resources, "Lambda::Function")
    for name, function in functions.items():
        assert (function["Runtime"], function["Architectures"]) == ("python3.14", ["arm64"])
        assert function["Role"] == {"Fn::GetAtt": [f"{name}Role", "Arn"]}
        assert (
            resources[function["LoggingConfig"]["LogGroup"]["Ref"]]["Properties"]["RetentionInDays"]
            == 30
        )
        assert not [
            right
            for right in rights(resources, f"{name}Role")
            if "*" in right[0] or right[1] == '"*"'
        ]

    def who(action, where):
        return {
            name
            for name in functions
            for a, on in rights(resources, f"{name}Role")
            if action in a and where in on
        }

    assert "Validate" not in who("s3:Put", "") | who("Delete", "")
    assert who("Put", "/incoming/") == {"Serve"}, "a step that wrote there would start itself"
    assert who("Delete", "_commits") == set()
    assert who("Get", "/incoming/") | who("Get", "/raw/") == {"Validate", "Transform"}
    assert {"Serve", "Track"}.isdisjoint(who("Get", "/curated/"))


def test_the_bucket_and_the_api_are_private(resources):
    bucket = resources["Bucket"]["Properties"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    [denial] = resources["TlsOnly"]["Properties"]["PolicyDocument"]["Statement"]
    assert (denial["Effect"], denial["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )
    expiring = [
        rule
        for rule in bucket["LifecycleConfiguration"]["Rules"]
        if "NoncurrentVersionExpiration" in rule
    ]
    assert {rule["Prefix"] for rule in expiring} >= set(WRITTEN)
    assert not [rule for rule in expiring if "incoming/".startswith(rule["Prefix"])]
    methods = of_type(resources, "ApiGateway::Method").values()
    assert [(one["AuthorizationType"], one["Integration"]["Type"]) for one in methods] == [
        ("AWS_IAM", "AWS_PROXY")
    ] * 3


def test_a_failed_run_raises_an_alarm_that_is_mailed(resources):
    alarm, mail = resources["RunFailed"]["Properties"], resources["Email"]["Properties"]
    assert (alarm["MetricName"], alarm["Dimensions"][0]["Value"]) == (
        "ExecutionsFailed",
        {"Ref": "Pipeline"},
    )
    assert (alarm["AlarmActions"], mail["Endpoint"]) == ([mail["TopicArn"]], "owner@example.com")
    assert not {"Email", "Table", "Copy"} & set(Stack().template()["Resources"])


def test_a_runtime_that_cannot_load_the_libraries_is_refused():
    with pytest.raises(retail_etl.UsageError, match=r"glibc 2\.26"):
        Stack().template(runtime=Runtime("3.11", "arm64"))
    assert "manylinux_2_28_x86_64" not in Runtime("3.11", "x86_64").platforms


def test_a_failed_dashboard_does_not_fail_a_load_that_is_committed():
    [caught] = machines.PIPELINE["Dashboard"]["Catch"]
    assert (caught["ResultPath"], caught["Next"]) == ("$.no_page", "RecordOutcome")
