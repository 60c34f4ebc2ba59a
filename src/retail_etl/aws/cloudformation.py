"""Bringing a CloudFormation stack into a state, and saying why if that fails."""

import json
import time
from dataclasses import dataclass
from typing import Any

from retail_etl.aws.template import DESCRIPTION, bucket_only
from retail_etl.aws.template.parts import Json
from retail_etl.model.errors import StorageError, UsageError
from retail_etl.storage.s3 import ClientError

_POLL_SECONDS = 1
_NEVER_BUILT = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE")


@dataclass(frozen=True)
class Formation:
    name: str
    client: Any

    def find(self) -> Json | None:
        try:
            stack: Json = self.client.describe_stacks(StackName=self.name)["Stacks"][0]
        except ClientError as error:
            if "does not exist" in str(error):  # it has no code of its own
                return None
            raise
        # Which has neither a template nor resources yet.
        if stack["StackStatus"] != "REVIEW_IN_PROGRESS":
            template = self.client.get_template(StackName=stack["StackId"])["TemplateBody"]
            if not isinstance(template, dict) or template.get("Description") != DESCRIPTION:
                raise UsageError(
                    f"The stack {self.name} was not made by retail-etl. Choose another --name."
                )
        return stack

    def exists(self) -> bool:
        """Once any change under way has ended. What a failed first attempt left is cleared away."""
        stack = self.find()
        if stack and self._settled(stack["StackId"]) in (*_NEVER_BUILT, "DELETE_COMPLETE"):
            self.delete()
            return False
        return stack is not None

    def create(self, bucket: str) -> None:
        created = self.client.create_stack(
            StackName=self.name, TemplateBody=json.dumps(bucket_only(bucket))
        )
        self._require(created["StackId"], "CREATE_COMPLETE")

    def create_around(self, bucket: str) -> None:
        """Take back the bucket that an earlier stack left."""
        kept = {"LogicalResourceId": "Bucket", "ResourceIdentifier": {"BucketName": bucket}}
        change = self.client.create_change_set(
            StackName=self.name,
            ChangeSetName="keep-the-bucket",
            ChangeSetType="IMPORT",
            TemplateBody=json.dumps(bucket_only(bucket)),
            ResourcesToImport=[kept | {"ResourceType": "AWS::S3::Bucket"}],
        )
        patience = {"Delay": _POLL_SECONDS, "MaxAttempts": 600}
        self.client.get_waiter("change_set_create_complete").wait(
            ChangeSetName=change["Id"], WaiterConfig=patience
        )
        self.client.execute_change_set(ChangeSetName=change["Id"])
        self.client.get_waiter("stack_import_complete").wait(
            StackName=change["StackId"], WaiterConfig=patience
        )

    def update(self, template_url: str) -> bool:
        """Returns whether anything had to change."""
        try:
            update = self.client.update_stack(
                StackName=self.name, TemplateURL=template_url, Capabilities=["CAPABILITY_IAM"]
            )
        except ClientError as error:
            if "No updates are to be performed" in str(error):
                return False
            raise
        self._require(update["StackId"], "UPDATE_COMPLETE")
        return True

    def delete(self) -> None:
        if stack := self.find():
            self.client.delete_stack(StackName=stack["StackId"])
            self._require(stack["StackId"], "DELETE_COMPLETE")

    def _settled(self, stack_id: str) -> str:
        while True:
            state: str = self.client.describe_stacks(StackName=stack_id)["Stacks"][0]["StackStatus"]
            if not state.endswith("_IN_PROGRESS") or state == "REVIEW_IN_PROGRESS":
                return state
            time.sleep(_POLL_SECONDS)

    def _require(self, stack_id: str, wanted: str) -> None:
        if (state := self._settled(stack_id)) != wanted:
            cause = self._first_failure(stack_id).rstrip(".")
            raise StorageError(
                f"The stack {self.name} ended in {state}: {cause}. Mend that and run it again."
            )

    def _first_failure(self, stack_id: str) -> str:
        """Of the latest change. The failures after it are mostly cancellations."""
        cause = "CloudFormation names no cause"
        pages = self.client.get_paginator("describe_stack_events").paginate(StackName=stack_id)
        for event in pages.search("StackEvents"):  # newest first
            if event["ResourceStatus"].endswith("_FAILED"):
                cause = (
                    f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason', 'failed')}"
                )
            elif event.get("ResourceStatusReason") == "User Initiated":
                break
        return cause
