"""One emulator and one deployed stack for each test process. Each test finds the stack's bucket empty."""

import os
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import boto3
import pytest

pytest.register_assert_rewrite("aws.cloud", "aws.emulator")

from aws import emulator  # noqa: E402
from aws.cloud import Cloud  # noqa: E402
from retail_etl.aws.packages import Package  # noqa: E402
from retail_etl.aws.stack import Stack  # noqa: E402
from support import Shop, require  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("aws"))
        if {"built", "bucket"} & set(item.fixturenames):  # at the emulator's pace
            item.add_marker(pytest.mark.thorough)


@contextmanager
def pointed_at(variables):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        patch.setattr(boto3, "DEFAULT_SESSION", None)
        yield


@pytest.fixture(scope="session")
def variables(tmp_path_factory):
    with emulator.running(tmp_path_factory.mktemp("emulator")) as found:
        yield found


@pytest.fixture(autouse=True)
def only_the_emulator(variables):
    with pointed_at(variables):
        yield


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Each package is built once, however many stacks get it."""
    build, archives = Package.build, {}

    def once(package, workdir=None):
        if package not in archives:
            archives[package] = build(package, tmp_path_factory.mktemp("package"))
        return archives[package]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Package, "build", once)
        yield once


@pytest.fixture(scope="session")
def runtime():
    require(sys.platform == "linux", "Linux, which the packages' wheels need,")
    return emulator.runtime()


@pytest.fixture(scope="session")
def deployed(variables, built, runtime):
    with pointed_at(variables):
        Stack().deploy(runtime=runtime, dynamodb=True)


@pytest.fixture
def cloud(deployed, tmp_path):
    found = Cloud(Stack(), tmp_path)
    found.empty()
    yield found
    found.settle()


@pytest.fixture
def bucket():
    name = f"shop-{uuid.uuid4().hex[:12]}"
    boto3.client("s3").create_bucket(
        Bucket=name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
    )
    return name


@pytest.fixture
def shop(tmp_path, bucket):
    """The shop of the other tests, with its warehouse in a bucket."""
    return Shop(tmp_path, f"s3://{bucket}/data/warehouse")
