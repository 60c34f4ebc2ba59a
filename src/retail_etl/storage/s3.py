"""Reaching a bucket as the AWS command line would: the same profiles, roles, regions and endpoints.

obstore, Polars and deltalake each have a credential chain of their own, and the three disagree. So boto3 alone looks
for credentials, and they are handed what it found.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from retail_etl.model.errors import StorageError, UsageError

try:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ProfileNotFound
except ImportError:
    raise UsageError(
        "AWS needs the `aws` extra. In the project's folder, run: pip install '.[aws]'"
    ) from None

__all__ = [
    "ClientError",
    "bucket_client",
    "calling_aws",
    "client",
    "copy",
    "error_code",
    "names_in",
    "session_for",
    "storage_options",
]

_CONFIG = Config(retries={"mode": "standard", "max_attempts": 5})
# Left alone, boto3 presigns with an old signature, and for the global address, which redirects for a new bucket.
_S3_CONFIG = _CONFIG.merge(Config(signature_version="s3v4", s3={"addressing_style": "path"}))


@contextmanager
def calling_aws(purpose: str) -> Iterator[None]:
    """Turn what boto3 raises into a message."""
    try:
        yield
    except NoCredentialsError:
        raise UsageError(
            "There are no AWS credentials. Run `aws configure`, or set AWS_PROFILE."
        ) from None
    except ProfileNotFound as error:
        raise UsageError(f"{error}. Name one from ~/.aws/config.") from None
    except (BotoCoreError, ClientError, boto3.exceptions.Boto3Error) as error:
        raise StorageError(
            f"Cannot {purpose}: {str(error).rstrip('.')}. Mend that and run it again."
        ) from error


def error_code(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def session_for(region: str | None = None, profile: str | None = None) -> Any:
    """boto3 does not read AWS_REGION, as the command line does."""
    return boto3.Session(region_name=region or os.environ.get("AWS_REGION"), profile_name=profile)


def client(service: str, session: Any = None, region: str | None = None) -> Any:
    return (session or boto3).client(
        service, region_name=region, config=_S3_CONFIG if service == "s3" else _CONFIG
    )


def bucket_client(bucket: str) -> Any:
    return _reach(bucket, _environment())[1]


def copy(bucket: str, key: str, target: str) -> None:
    """boto3 copies a large object in parts."""
    with calling_aws(f"copy s3://{bucket}/{key}"):
        bucket_client(bucket).copy({"Bucket": bucket, "Key": key}, bucket, target)


def names_in(bucket: str, folder: str) -> list[str]:
    """Of the objects right under it. obstore would list the console's marker of a folder as a file."""
    with calling_aws(f"list s3://{bucket}/{folder}"):
        listing = bucket_client(bucket).get_paginator("list_objects_v2")
        pages = listing.paginate(Bucket=bucket, Prefix=folder, Delimiter="/")
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
    return [key.removeprefix(folder) for key in keys if not key.endswith("/")]


def storage_options(bucket: str) -> dict[str, str]:
    """Ask again for each use: boto3 renews temporary credentials well before they expire."""
    session, s3 = _reach(bucket, _environment())
    with calling_aws("get AWS credentials"):
        credentials = session.get_credentials().get_frozen_credentials()
    return {
        "aws_access_key_id": credentials.access_key,
        "aws_secret_access_key": credentials.secret_key,
        **({"aws_session_token": credentials.token} if credentials.token else {}),
        "aws_region": s3.meta.region_name,
        "aws_endpoint": s3.meta.endpoint_url,
        "aws_allow_http": str(s3.meta.endpoint_url.startswith("http://")).lower(),
    }


def _environment() -> frozenset[tuple[str, str]]:
    return frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))


@cache
def _reach(bucket: str, environment: frozenset[tuple[str, str]]) -> tuple[Any, Any]:
    """A session, and a client for the region that the bucket is in, whatever region the profile names."""
    with calling_aws(f"reach the bucket {bucket}"):
        session = session_for()
        s3 = client("s3", session)
        try:
            answer = s3.head_bucket(Bucket=bucket)
        except ClientError as error:
            if error_code(error) == "404":
                raise UsageError(
                    f"There is no bucket {bucket}. Check its name, or create it first."
                ) from None
            # A role that is kept to one prefix is refused, but still told the region.
            answer = error.response
        region = answer["ResponseMetadata"]["HTTPHeaders"].get(
            "x-amz-bucket-region", s3.meta.region_name
        )
        return session, s3 if region == s3.meta.region_name else client("s3", session, region)
