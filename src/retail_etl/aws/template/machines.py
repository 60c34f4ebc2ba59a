"""The state machines, and the rules that start them. States pass keys and counts, never rows."""

import json

from retail_etl.aws.layout import INCOMING
from retail_etl.aws.template.parts import (
    Design,
    Json,
    allow,
    arn,
    may_invoke,
    ref,
    resource,
    role,
    sub,
)

_LAMBDA_BUSY = [
    *("Lambda.ServiceException", "Lambda.AWSLambdaException"),
    *("Lambda.SdkClientException", "Lambda.TooManyRequestsException"),
]
_BACKOFF = {
    "IntervalSeconds": 2,
    "BackoffRate": 2,
    "MaxDelaySeconds": 120,
    "JitterStrategy": "FULL",
}
_RETRY = [
    _BACKOFF
    | {"ErrorEquals": _LAMBDA_BUSY, "MaxAttempts": 30},  # a new account runs ten functions at once
    _BACKOFF | {"ErrorEquals": ["States.ALL"], "MaxAttempts": 2},
]
_CAUGHT = {
    "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.error", "Next": "RecordOutcome"}]
}
_LOADED_ALL_THE_SAME = {
    "Catch": [{"ErrorEquals": ["States.ALL"], "ResultPath": "$.no_page", "Next": "RecordOutcome"}]
}


def _task(function: str, then: str, **payload: str) -> Json:
    context = {
        "state.$": "$",
        "execution.$": "$$.Execution.Name",
        "retries.$": "$$.State.RetryCount",
    }
    return {
        "Type": "Task",
        "Resource": "arn:${AWS::Partition}:states:::lambda:invoke",
        "Parameters": {"FunctionName": f"${{{function}.Arn}}", "Payload": context | payload},
        "OutputPath": "$.Payload",
        "Retry": _RETRY,
        "Next": then,
    }


def _by_status(otherwise: str, **branches: str) -> Json:
    choices = [
        {"Variable": "$.status", "StringEquals": status, "Next": then}
        for status, then in branches.items()
    ]
    return {"Type": "Choice", "Choices": choices, "Default": otherwise}


PIPELINE = {
    "StoreRaw": _task("Track", "IsItsTurn", step="store_raw") | _CAUGHT,
    "IsItsTurn": _by_status("Validate", behind="AwaitEarlierVersion", gone="AlreadyTakenIn"),
    "AwaitEarlierVersion": {"Type": "Wait", "Seconds": 3, "Next": "StoreRaw"},
    "AlreadyTakenIn": {"Type": "Succeed"},
    "Validate": _task("Validate", "IsValid") | _CAUGHT,
    "IsValid": _by_status(
        "RecordOutcome", valid="Transform", invalid="Quarantine", arriving="AwaitTheRest"
    ),
    "AwaitTheRest": {"Type": "Wait", "Seconds": 10, "Next": "StoreRaw"},
    "Transform": _task("Transform", "StoreTables") | _CAUGHT,
    "Quarantine": _task("Transform", "StoreTables") | _CAUGHT,  # a refusal is a commit too
    "StoreTables": _task("StoreTables", "WasAccepted") | _CAUGHT,
    "WasAccepted": _by_status("Dashboard", refused="RecordOutcome"),
    "Dashboard": _task("Dashboard", "RecordOutcome") | _LOADED_ALL_THE_SAME,
    "RecordOutcome": _task("Track", "HowItEnded", step="finish"),
    "HowItEnded": _by_status("Loaded", refused="Refused", failed="Failed"),
    "Loaded": {"Type": "Succeed", "OutputPath": "$.output"},
    "Refused": {"Type": "Fail", "Error": "OrderValidationFailed", "CausePath": "$.cause"},
    "Failed": {"Type": "Fail", "Error": "PipelineFailed", "CausePath": "$.cause"},
}
COPIER = {
    "Copy": _task("Copy", "IsLevel"),
    "IsLevel": _by_status("Level", behind="Copy", busy="AwaitOtherCopy"),
    "AwaitOtherCopy": {"Type": "Wait", "Seconds": 10, "Next": "Copy"},
    "Level": {"Type": "Succeed"},
}


def _machine(key: str, name: str, states: Json, *functions: str) -> Json:
    return {
        f"{key}Role": role("states", allow("lambda:InvokeFunction", *map(arn, functions))),
        key: resource(
            "StepFunctions::StateMachine",
            StateMachineName=name,
            StateMachineType="STANDARD",
            RoleArn=arn(f"{key}Role"),
            DefinitionString=sub(json.dumps({"StartAt": next(iter(states)), "States": states})),
        ),
    }


def _on_new_object(name: str, prefix: str, target: Json, *, enabled: bool = True) -> Json:
    detail = {"bucket": {"name": [ref("Bucket")]}, "object": {"key": [{"prefix": prefix}]}}
    return resource(
        "Events::Rule",
        Name=name,
        State="ENABLED" if enabled else "DISABLED",
        EventPattern={"source": ["aws.s3"], "detail-type": ["Object Created"], "detail": detail},
        Targets=[{"Id": "start", **target}],
    )


def pipeline(design: Design) -> Json:
    names = design.names
    rule = _on_new_object(
        names.upload_rule, INCOMING, {"Arn": arn("Track")}, enabled=not design.paused
    )
    return {
        **_machine(
            "Pipeline",
            names.pipeline,
            PIPELINE,
            "Track",
            "Validate",
            "Transform",
            "StoreTables",
            "Dashboard",
        ),
        "UploadRule": rule | {"DependsOn": "Pipeline"},
        "UploadRuleMayTrack": may_invoke("Track", "events", arn("UploadRule")),
    }


def copier(design: Design) -> Json:
    """It follows commit records rather than the pipeline, so it also sees an `undo` or `forget` from a laptop."""
    target = {"Arn": ref("Copier"), "RoleArn": arn("CommitRuleRole"), "Input": "{}"}
    return {
        **_machine("Copier", design.names.copier, COPIER, "Copy"),
        "CommitRuleRole": role("events", allow("states:StartExecution", ref("Copier"))),
        "CommitRule": _on_new_object(f"{design.names.stack}-commits", "_commits/0", target),
    }
