"""A deployed stack, as its owner sees it from outside."""

import io
import json
import os
import uuid
from urllib.parse import quote

import boto3
import httpx
import polars as pl
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from aws.emulator import eventually
from retail_etl.aws import layout
from retail_etl.aws.bucket import Bucket
from retail_etl.aws.inbox import Inbox, is_order_file
from support import Shop


class Cloud(Shop):
    def __init__(self, stack, folder):
        super().__init__(folder, stack.warehouse)
        self.stack, self.states = stack, boto3.client("stepfunctions")
        self.bucket = Bucket(self.warehouse.removeprefix("s3://"), boto3.client("s3"))
        self.inbox = Inbox(self.bucket)
        status = stack.status()
        self.machine = status.state_machine
        self.table = status.table and boto3.resource("dynamodb").Table(status.table)
        api_id = status.api.removeprefix("https://").partition(".")[0]
        self.api = f"{os.environ['AWS_ENDPOINT_URL']}/_aws/execute-api/{api_id}/v1"
        self.earlier = set()

    def empty(self):
        boto3.client("events").enable_rule(Name=self.stack.names.upload_rule)
        boto3.client("events").disable_rule(Name="retail-etl-commits")
        self.bucket.erase(
            e
            for e in self.bucket.history("")
            if not e["Key"].startswith((layout.CODE, layout.SETTINGS))
        )
        with self.table.batch_writer() as batch:
            for item in self.items():
                batch.delete_item(
                    {key: item[key] for key in (layout.PARTITION_KEY, layout.SORT_KEY)}
                )
        self.earlier = {execution["name"] for execution in self.executions()}

    def copy_to_dynamodb(self):
        """Off unless asked for: the emulator is slow to start functions and to take items."""
        boto3.client("events").enable_rule(Name="retail-etl-commits")

    def put(self, name, content):
        """As any S3 client would."""
        return self.bucket.s3.put_object(
            Bucket=self.bucket.name, Key=f"incoming/{name}", Body=content
        )["VersionId"]

    def get(self, key, **version):
        return self.bucket.s3.get_object(Bucket=self.bucket.name, Key=key, **version)["Body"].read()

    def upload(self, content, name=None):
        return self.stack.upload(self.file(content, name), wait=True)

    def executions(self, machine=None):
        pages = self.states.get_paginator("list_executions").paginate(
            stateMachineArn=machine or self.machine
        )
        return [
            execution
            for execution in pages.search("executions")
            if execution["name"] not in self.earlier
        ]

    def by_hand(self, given):
        started = self.states.start_execution(
            stateMachineArn=self.machine, name=uuid.uuid4().hex, input=given
        )

        def ended():
            execution = self.states.describe_execution(executionArn=started["executionArn"])
            return execution["status"] != "RUNNING" and execution

        return eventually(ended)

    def settle(self):
        machines = [
            machine["stateMachineArn"]
            for machine in self.states.list_state_machines()["stateMachines"]
        ]
        eventually(
            lambda: all(
                e["status"] != "RUNNING" for machine in machines for e in self.executions(machine)
            )
        )

    def drain(self):
        def is_drained():
            uploads = [upload for upload in self.inbox.contents() if is_order_file(upload.key)]
            assert "failed" not in [self.inbox.outcome_of(upload).status for upload in uploads], (
                self.logs()[-20:]
            )
            return not uploads

        eventually(is_drained)
        self.settle()

    def request(self, method, name, body=b"", *, signed=True, content_type="text/csv", query=""):
        headers = {"Content-Type": content_type} if content_type else {}
        request = AWSRequest(method, f"{self.api}/files/{quote(name)}{query}", headers, body)
        if signed:
            SigV4Auth(boto3.Session().get_credentials(), "execute-api", "eu-west-1").add_auth(
                request
            )
        return httpx.request(
            method, request.url, headers=dict(request.headers), content=body, timeout=120
        )

    def invoke(self, function, event):
        return json.load(
            boto3.client("lambda").invoke(FunctionName=function, Payload=json.dumps(event))[
                "Payload"
            ]
        )

    def items(self):
        pages = self.table.meta.client.get_paginator("scan").paginate(TableName=self.table.name)
        items = (item for page in pages for item in page["Items"])
        return sorted(items, key=lambda item: (item[layout.PARTITION_KEY], item[layout.SORT_KEY]))

    def logs(self):
        logs = boto3.client("logs")
        groups = [group["logGroupName"] for group in logs.describe_log_groups()["logGroups"]]
        search = logs.get_paginator("filter_log_events")
        return [
            event["message"]
            for name in groups
            for event in search.paginate(logGroupName=name).search("events")
        ]

    def holding(self, text):
        """The keys of which any version, old ones too, holds the text."""

        def content(entry):
            data = self.get(entry["Key"], VersionId=entry["VersionId"])
            return (
                pl.read_parquet(io.BytesIO(data)).write_json().encode()
                if data.startswith(b"PAR1")
                else data
            )

        versions = (
            e
            for e in self.bucket.history("")
            if "Size" in e and not e["Key"].startswith(layout.CODE)
        )
        return {
            e["Key"]
            for e in versions
            if text.lower().encode() in content(e).lower() + e["Key"].lower().encode()
        }
