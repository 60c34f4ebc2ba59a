"""`serve-retail-uploads`: `/files/NAME` behind API Gateway, which has checked the caller's signature already."""

import base64
import json
from dataclasses import asdict
from typing import Any
from urllib.parse import unquote

from retail_etl.aws.functions import runtime
from retail_etl.aws.functions.runtime import Event, logged
from retail_etl.aws.inbox import Outcome, key_for, stamp
from retail_etl.aws.layout import FILE_BYTES, INCOMING, PUT_BYTES
from retail_etl.model.errors import UsageError
from retail_etl.model.limits import MIB

_PRESIGNED_SECONDS = 900

Answer = tuple[int, dict[str, Any]]


@logged
def serve(event: Event, context: Any) -> Event:
    try:
        # A REST API passes the path on undecoded.
        key = key_for(unquote(event["pathParameters"]["name"]))
        status, body = {"PUT": _take, "POST": _presign, "GET": _tell}[event["httpMethod"]](
            key, event
        )
    except UsageError as error:
        status, body = 400, {"message": str(error)}
    return {
        "statusCode": status,
        "headers": {"Content-Type": "application/json"},
        "body": json.dumps(body),
    }


def _take(key: str, event: Event) -> Answer:
    if not event["body"]:
        return 400, {
            "message": "The request has no body. Send the file's bytes, as with curl --data-binary @FILE."
        }
    if not event["isBase64Encoded"]:  # it was decoded as text, which may have changed it
        return 415, {"message": "Send a Content-Type header, such as application/octet-stream."}
    if len(data := base64.b64decode(event["body"])) > PUT_BYTES:
        return 413, {
            "message": f"PUT takes {PUT_BYTES // MIB} MiB. For a larger file, POST here for an upload form."
        }
    bucket = runtime.inbox().bucket
    version = bucket.s3.put_object(Bucket=bucket.name, Key=key, Body=data, Metadata=stamp())[
        "VersionId"
    ]
    return 202, asdict(
        Outcome("waiting", version, "GET this address for the outcome.", key.removeprefix(INCOMING))
    )


def _presign(key: str, event: Event) -> Answer:
    if event["body"]:
        return 400, {
            "message": "POST takes no body, and answers with an upload form. To send the file here, use PUT."
        }
    if "${filename}" in key:  # the form would then be good for other keys too
        return 400, {"message": "Name the file itself, not ${filename}."}
    bucket, conditions = runtime.inbox().bucket, [["content-length-range", 1, FILE_BYTES]]
    form = bucket.s3.generate_presigned_post(
        bucket.name, key, Conditions=conditions, ExpiresIn=_PRESIGNED_SECONDS
    )
    return 200, form | {"max_bytes": FILE_BYTES, "expires_in": _PRESIGNED_SECONDS}


def _tell(key: str, event: Event) -> Answer:
    outcome = runtime.inbox().look_up(key, (event["queryStringParameters"] or {}).get("version"))
    return (
        (200, asdict(outcome))
        if outcome
        else (404, {"message": "No upload of that name and version is known."})
    )
