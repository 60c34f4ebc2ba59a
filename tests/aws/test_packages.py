"""The Lambda packages. On the emulator a handler could import the emulator's own libraries, so they are tried alone."""

import importlib.metadata
import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from aws import emulator
from retail_etl.aws.packages import DEFAULT_RUNTIME, LIBRARIES, Package
from retail_etl.aws.stack import Stack
from retail_etl.model.limits import MIB


@pytest.fixture(scope="module")
def boto3_alone(tmp_path_factory):
    """All that Lambda's runtime adds to the standard library."""
    folder = tmp_path_factory.mktemp("runtime")
    emulator.output(
        sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", folder, "boto3"
    )
    return folder


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_package_for_aws_is_under_250_mib_and_built_for_its_runtime(name, built):
    with zipfile.ZipFile(built(Package(name, DEFAULT_RUNTIME))) as archive:
        assert sum(entry.file_size for entry in archive.infolist()) < 250 * MIB
        wheels = [
            archive.read(one).decode()
            for one in archive.namelist()
            if one.endswith(".dist-info/WHEEL")
        ]
    assert len(wheels) == len(LIBRARIES[name])
    for wheel in wheels:
        assert "-none-any" in wheel or (
            "aarch64" in wheel and ("-abi3-" in wheel or "-cp314-" in wheel)
        ), wheel


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_package_imports_alone(name, built, runtime, boto3_alone, tmp_path):
    with zipfile.ZipFile(built(Package(name, runtime))) as archive:
        assert sum(entry.file_size for entry in archive.infolist()) < 250 * MIB
        archive.extractall(tmp_path)
    declared = [one["Properties"] for one in Stack().template(dynamodb=True)["Resources"].values()]
    handlers = [
        one["Handler"]
        for one in declared
        if "Handler" in one and f"/{name}-" in one["Code"]["S3Key"]
    ]
    assert handlers
    script = "import sys, pkgutil; sys.path[:0] = sys.argv[1:3]; print(len([*map(pkgutil.resolve_name, sys.argv[3:])]))"
    # A workbook's reader is imported only when one comes.
    names = [
        *handlers,
        *["retail_etl.readers.workbook", "fastexcel", "tzdata"] * (name == "polars"),
    ]
    assert emulator.output(
        emulator.PYTHON, "-I", "-S", "-c", script, tmp_path, boto3_alone, *names
    ) == str(len(names))


def test_the_pins_are_versions_that_the_project_allows():
    pins = dict(pin.split("==") for pins in LIBRARIES.values() for pin in pins)
    required = {
        canonicalize_name(one.name): one
        for one in map(Requirement, importlib.metadata.requires("retail-etl"))
    }
    assert {"polars", "deltalake", "obstore", "pydantic"} <= pins.keys() & required.keys()
    assert not [
        name for name in pins.keys() & required.keys() if pins[name] not in required[name].specifier
    ]


def test_a_wheel_holds_what_the_packages_are_built_from(tmp_path):
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "-q",
        "--no-deps",
        "--wheel-dir",
        tmp_path,
        emulator.ROOT,
    ]
    subprocess.run(command, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        shipped = {name for name in wheel.namelist() if name.startswith("retail_etl/")}
    script = """import sys, pathlib; sys.path.insert(0, sys.argv[1])
from retail_etl.aws import packages
assert packages.__file__.startswith(sys.argv[1])
print(packages.Package("light", packages.Runtime("3.0")).build(pathlib.Path(sys.argv[1]).parent))"""
    with zipfile.ZipFile(
        emulator.output(sys.executable, "-c", script, tmp_path / "site")
    ) as package:
        assert set(package.namelist()) == shipped
