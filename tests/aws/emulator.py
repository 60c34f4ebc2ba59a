"""ministack on loopback, from an environment of its own because it pins botocore."""

import os
import platform
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

from retail_etl.aws.packages import Runtime
from support import ROOT

MINISTACK = "1.5.33"
# Handlers run on the emulator's interpreter. Name a Python 3.14 on arm64 to run the very packages that AWS would get.
PYTHON = os.environ.get("RETAIL_ETL_EMULATOR_PYTHON", sys.executable)


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def runtime():
    version = output(PYTHON, "-c", "import sys; print(*sys.version_info[:2], sep='.')")
    return Runtime(version, "arm64" if platform.machine() in ("aarch64", "arm64") else "x86_64")


def interpreter():
    folder = (
        ROOT
        / f".venv-ministack-{MINISTACK}-{runtime().python}"
        / os.environ.get("PYTEST_XDIST_WORKER", "gw0")
    )
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "complete").exists():
        output(PYTHON, "-m", "venv", "--clear", "--without-pip", folder)
        output(
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            f"ministack=={MINISTACK}",
            "boto3",
        )
        (folder / "complete").touch()
    return python


def eventually(probe, seconds=300):
    """The probe's first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return answer


@contextmanager
def running(folder):
    """Yields the variables that lead every AWS client to the emulator, and nowhere else."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
    }
    settings = {  # its defaults open ports on every interface
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": f"unix://{folder}/none.sock",
        "AUTH": "true",
        "LAMBDA_EXECUTOR": "local",
        "S3_DATA_DIR": str(folder / "s3"),
        "STATE_DIR": str(folder / "state"),
    }
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PYTHON"))
    }
    with (folder / "log").open("w") as log:
        command, environment = [interpreter(), "-m", "ministack"], inherited | variables | settings
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

    def answers():
        assert process.poll() is None, (folder / "log").read_text()
        with (
            suppress(OSError),
            urllib.request.urlopen(f"{variables['AWS_ENDPOINT_URL']}/_ministack/health"),
        ):
            return True

    try:
        eventually(answers)
        yield variables
        # Otherwise it leaves gigabytes of unpacked packages in the temporary folder.
        urllib.request.urlopen(
            f"{variables['AWS_ENDPOINT_URL']}/_ministack/reset", data=b""
        ).close()
    finally:
        process.terminate()
        process.wait()
