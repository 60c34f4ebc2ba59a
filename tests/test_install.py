"""Installed away from the checkout, it runs the main job."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support import EXAMPLES, ROOT, require

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_loads_an_example(tmp_path, origin):
    if origin == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    else:
        require(shutil.which("git") and (ROOT / ".git").exists(), "git, with a checkout,")
        package = f"git+{ROOT.as_uri()}"
    subprocess.run(
        [*PIP, "install", "--no-deps", "--target", tmp_path / "site", package], check=True
    )
    # Without `site`, the checkout's editable install is out of sight, and only the libraries are borrowed.
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    }
    command = [sys.executable, "-S", "-m", "retail_etl", "load", EXAMPLES / "six-orders.json"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    assert "$465.00" in done.stdout
    assert "465.00" in (tmp_path / "warehouse/dashboard/index.html").read_text("utf-8")
