"""What a template is made from, and CloudFormation's small idioms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from retail_etl.aws.layout import Names
from retail_etl.aws.packages import Package
from retail_etl.model.tables import Kind

Json = dict[str, Any]


@dataclass(frozen=True)
class Design:
    names: Names
    packages: dict[str, Package]
    extras: Mapping[str, Kind] = field(default_factory=dict)  # that the contract carries
    dynamodb: bool = False
    email: str = ""
    paused: bool = False
    emulated: bool = False  # the endpoint speaks plain HTTP, as AWS's own never do


def resource(kind: str, /, **properties: Any) -> Json:
    return {"Type": f"AWS::{kind}", "Properties": properties}


def ref(name: str) -> Json:
    return {"Ref": name}


def arn(name: str) -> Json:
    return {"Fn::GetAtt": [name, "Arn"]}


def sub(text: str) -> Json:
    return {"Fn::Sub": text}


def local_arn(service: str, rest: str) -> Json:
    return sub(f"arn:${{AWS::Partition}}:{service}:${{AWS::Region}}:${{AWS::AccountId}}:{rest}")


def policy(*statements: Json) -> Json:
    return {"Version": "2012-10-17", "Statement": list(statements)}


def allow(actions: str, *resources: Json) -> Json:
    return {"Effect": "Allow", "Action": actions.split(), "Resource": list(resources)}


def role(service: str, *statements: Json) -> Json:
    trust = {
        "Effect": "Allow",
        "Principal": {"Service": f"{service}.amazonaws.com"},
        "Action": "sts:AssumeRole",
    }
    own = {"PolicyName": "own", "PolicyDocument": policy(*statements)}
    return resource("IAM::Role", AssumeRolePolicyDocument=policy(trust), Policies=[own])


def may_invoke(function: str, service: str, source: Json) -> Json:
    caller = {"Principal": f"{service}.amazonaws.com", "SourceArn": source}
    return resource(
        "Lambda::Permission", Action="lambda:InvokeFunction", FunctionName=ref(function), **caller
    )
