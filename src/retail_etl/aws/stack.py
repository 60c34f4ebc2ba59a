"""One deployed pipeline, with the verbs of `retail-etl aws`."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from retail_etl.aws import layout, template
from retail_etl.aws.bucket import Bucket
from retail_etl.aws.cloudformation import Formation
from retail_etl.aws.inbox import Inbox, Outcome, digest, is_order_file, key_for, stamp, start
from retail_etl.aws.layout import DEFAULT_NAME, Names
from retail_etl.aws.packages import DEFAULT_RUNTIME, Runtime, packages_for
from retail_etl.aws.results import Execution, StackChange, StackStatus
from retail_etl.aws.template.parts import Design, Json, sub
from retail_etl.contract.files import ContractSource, read_contract
from retail_etl.contract.given import layer
from retail_etl.model.errors import RefusedError, StorageError, UsageError
from retail_etl.model.limits import MIB
from retail_etl.storage.s3 import ClientError, calling_aws, client, error_code, session_for

_NO_SETTINGS = {"contract": {}, "dynamodb": False, "email": ""}
_EXECUTIONS_SHOWN = 10
_WAIT_SECONDS = 3600


def _chosen(contract: ContractSource, dynamodb: bool | None, email: str | None) -> Json:
    """The settings that were given, checked before anything is built."""
    from retail_etl.api.loading import checked_contract

    if email and not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", email):
        raise UsageError(f"--email takes one address, not {email!r}.")
    settings = None if contract is None else read_contract(contract or None)
    checked = checked_contract(layer(settings or {}), {})
    if checked.publish:
        raise UsageError(
            "The functions cannot reach `publish` targets. Take them out, and run `publish` yourself."
        )
    given = {
        "contract": None if settings is None else checked.given(),
        "dynamodb": dynamodb,
        "email": email,
    }
    return {name: value for name, value in given.items() if value is not None}


class Stack:
    """Nothing is asked of AWS until a verb is called."""

    def __init__(
        self, name: str = DEFAULT_NAME, *, region: str | None = None, profile: str | None = None
    ) -> None:
        self.names, self._region, self._profile = Names(name), region, profile

    @cached_property
    def _session(self) -> Any:
        session = session_for(self._region, self._profile)
        if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", session.region_name or ""):
            raise UsageError("Say where the stack is with --region, as in --region eu-west-1.")
        return session

    @cached_property
    def _account(self) -> str:
        return str(client("sts", self._session).get_caller_identity()["Account"])

    @cached_property
    def _bucket(self) -> Bucket:
        return Bucket(
            self.names.bucket(self._account, self._session.region_name), client("s3", self._session)
        )

    @cached_property
    def _formation(self) -> Formation:
        return Formation(self.names.stack, client("cloudformation", self._session))

    @property
    @calling_aws("find the stack's bucket")
    def warehouse(self) -> str:
        return f"s3://{self._bucket.name}"

    def _design(self, settings: Json, runtime: Runtime, **state: bool) -> Design:
        extras = layer(settings["contract"]).extra_kinds()
        return Design(
            self.names,
            packages_for(runtime),
            extras,
            settings["dynamodb"],
            settings["email"],
            **state,
        )

    def template(
        self,
        *,
        contract: ContractSource = None,
        dynamodb: bool = False,
        email: str = "",
        runtime: Runtime = DEFAULT_RUNTIME,
    ) -> Json:
        """The CloudFormation template, for review. This alone needs no credentials."""
        runtime.require_usable()
        design = self._design(_NO_SETTINGS | _chosen(contract, dynamodb, email), runtime)
        return template.whole(design, sub(self.names.bucket("${AWS::AccountId}", "${AWS::Region}")))

    @calling_aws("deploy the stack")
    def deploy(
        self,
        *,
        contract: ContractSource = None,
        dynamodb: bool | None = None,
        email: str | None = None,
        runtime: Runtime = DEFAULT_RUNTIME,
        progress: Callable[[str], None] = lambda step: None,
    ) -> StackChange:
        """Create or update the stack. A setting left out stays as it was, and an empty one is taken away."""
        chosen, bucket = _chosen(contract, dynamodb, email), self._bucket
        if not (emulated := bucket.s3.meta.endpoint_url.startswith("http://")):
            runtime.require_usable()
        if not self._formation.exists():
            progress("Setting up the bucket")
            (self._formation.create_around if self._bucket_exists() else self._formation.create)(
                bucket.name
            )
        settings = (bucket.find(layout.SETTINGS) or _NO_SETTINGS) | chosen
        is_new = not self._outputs()
        paused = not is_new and self._is_paused()
        design = self._design(settings, runtime, paused=paused, emulated=emulated)
        sent = bucket.keys(layout.CODE)
        for package in design.packages.values():
            if package.key not in sent:
                progress(f"Building and sending the {package.name} package")
                with tempfile.TemporaryDirectory(prefix="retail-etl-") as workdir:
                    bucket.s3.upload_file(
                        str(package.build(Path(workdir))), bucket.name, package.key
                    )
        progress("Waiting for CloudFormation")
        whole = template.whole(design, bucket.name)
        # Too large to pass inline.
        bucket.put(key := f"{layout.CODE}template-{digest(repr(whole))}.json", whole)
        # CloudFormation will not create a policy over the one that an earlier stack left.
        if is_new:
            bucket.s3.delete_bucket_policy(Bucket=bucket.name)
        changed = self._formation.update(f"{bucket.s3.meta.endpoint_url}/{bucket.name}/{key}")
        bucket.put(layout.SETTINGS, settings)
        used = {key, *(package.key for package in design.packages.values())}
        bucket.erase(entry for entry in bucket.history(layout.CODE) if entry["Key"] not in used)
        verb = (
            "Deployed" if is_new else "Updated" if changed or chosen else "Nothing had to change in"
        )
        message = f"{verb} {self.names.stack} in {self._session.region_name}."
        started = 0 if design.paused else self._catch_up()
        return StackChange(
            message=message, warehouse=self.warehouse, api=self._outputs()["Api"], started=started
        )

    @calling_aws("upload the file")
    def upload(self, file: str | os.PathLike[str], *, wait: bool = False) -> Outcome:
        """Put a file into `incoming/`. A refusal is an outcome, not an exception."""
        path = Path(file)
        key = key_for(path.name)
        try:
            body = path.open("rb")
        except OSError as error:
            raise UsageError(f"Cannot open {path}: {error.strerror}.") from None
        with body:
            if path.stat().st_size > layout.FILE_BYTES:
                raise RefusedError(
                    f"{path.name} is over {layout.FILE_BYTES // MIB} MiB. Send it in parts, "
                    f"or run: retail-etl load FILE --warehouse {self.warehouse}"
                )
            outputs = self._deployed()
            sent = self._bucket.s3.put_object(
                Bucket=self._bucket.name, Key=key, Body=body, Metadata=stamp()
            )
        outcome = Outcome("waiting", sent["VersionId"], "It is in incoming/.", path.name)
        if self._is_paused():
            outcome.message = (
                "The pipeline is paused, so it stays in incoming/ until `retail-etl aws resume`."
            )
            return outcome
        self._start(outputs["Pipeline"], key)
        deadline = time.monotonic() + _WAIT_SECONDS
        while wait and outcome.status in ("waiting", "running"):
            if time.monotonic() > deadline:
                raise StorageError(
                    f"{path.name} is still {outcome.status} after an hour. Run `retail-etl aws status`."
                )
            time.sleep(1)
            outcome = Inbox(self._bucket).look_up(key, outcome.version) or outcome
        return outcome

    @calling_aws("read the stack's status")
    def status(self) -> StackStatus:
        from retail_etl.api.answering import questions
        from retail_etl.api.queries import is_empty

        outputs, inbox = self._deployed(), Inbox(self._bucket)
        states = client("stepfunctions", self._session)
        latest = states.list_executions(
            stateMachineArn=outputs["Pipeline"], maxResults=_EXECUTIONS_SHOWN
        )["executions"]
        return StackStatus(
            name=self.names.stack,
            region=self._session.region_name,
            state=(self._formation.find() or {})["StackStatus"],
            paused=self._is_paused(),
            warehouse=self.warehouse,
            api=outputs["Api"],
            state_machine=outputs["Pipeline"],
            database=self.names.database,
            table=outputs.get("Table"),
            inbox=[inbox.outcome_of(upload) for upload in inbox.contents()],
            questions=[] if is_empty(self.warehouse) else questions(warehouse=self.warehouse),
            executions=[
                Execution(name=e["name"], status=e["status"], started_at=e["startDate"])
                for e in latest
            ],
        )

    @calling_aws("download the dashboard")
    def dashboard(self, output: str | os.PathLike[str] = "dashboard.html") -> Path:
        if not self._bucket_exists() or not self._bucket.keys(layout.DASHBOARD):
            raise UsageError(
                f"{self.names.stack} has no dashboard yet. Run `retail-etl aws upload FILE --wait` first."
            )
        try:
            self._bucket.s3.download_file(self._bucket.name, layout.DASHBOARD, os.fspath(output))
        except OSError as error:
            raise UsageError(
                f"Cannot write {output}: {error.strerror}. Choose another name with --output."
            ) from None
        return Path(output).resolve()

    @calling_aws("pause the pipeline")
    def pause(self) -> StackChange:
        self._deployed()
        client("events", self._session).disable_rule(Name=self.names.upload_rule)
        return StackChange(
            message="Paused. Runs under way will finish, and new uploads wait in incoming/."
        )

    @calling_aws("resume the pipeline")
    def resume(self) -> StackChange:
        """Also tries again whatever has failed."""
        self._deployed()
        client("events", self._session).enable_rule(Name=self.names.upload_rule)
        return StackChange(message="The pipeline is on.", started=self._catch_up())

    @calling_aws("destroy the stack")
    def destroy(self, *, delete_data: bool = False) -> StackChange:
        """Unlike the command, this does not ask before it deletes the data."""
        bucket, name = self._bucket, self.names.stack
        if not self._formation.find() and not (delete_data and self._bucket_exists()):
            raise UsageError(self._absent)
        self._formation.delete()
        if self._bucket_exists():
            bucket.erase(bucket.history("" if delete_data else layout.CODE))
            if not delete_data:
                message = f"Removed {name}, and kept its data. `deploy` takes it back, and --delete-data deletes it."
                return StackChange(message=message, warehouse=self.warehouse)
            bucket.s3.delete_bucket(Bucket=bucket.name)
        return StackChange(message=f"Removed {name} and all its data.")

    @property
    def _absent(self) -> str:
        where = f"{self.names.stack} in {self._session.region_name}"
        return f"There is no deployed stack {where}. Check --name and --region, or run `retail-etl aws deploy`."

    def _outputs(self) -> dict[str, str]:
        return {
            one["OutputKey"]: one["OutputValue"]
            for one in (self._formation.find() or {}).get("Outputs", [])
        }

    def _deployed(self) -> dict[str, str]:
        if not (outputs := self._outputs()):
            raise UsageError(self._absent)
        return outputs

    def _bucket_exists(self) -> bool:
        """Bucket names are shared by all accounts, so a stranger's of the same name is an error."""
        try:
            self._bucket.s3.head_bucket(Bucket=self._bucket.name, ExpectedBucketOwner=self._account)
        except ClientError as error:
            if error_code(error) == "404":
                return False
            raise
        return True

    def _is_paused(self) -> bool:
        return bool(
            client("events", self._session).describe_rule(Name=self.names.upload_rule)["State"]
            == "DISABLED"
        )

    def _start(self, pipeline: str, key: str) -> None:
        """A new bucket sends no events for some minutes. A role that may only upload is left to them."""
        with suppress(ClientError):
            for upload in Inbox(self._bucket).uploads_of(key):
                start(client("stepfunctions", self._session), pipeline, upload)

    def _catch_up(self) -> int:
        """Start what came while nothing listened, or has failed. Returns how many uploads that were."""
        outputs, states = self._deployed(), client("stepfunctions", self._session)
        if "Copier" in outputs:
            states.start_execution(stateMachineArn=outputs["Copier"])
        waiting = [upload for upload in Inbox(self._bucket).contents() if is_order_file(upload.key)]
        return sum(start(states, outputs["Pipeline"], upload, again=True) for upload in waiting)
