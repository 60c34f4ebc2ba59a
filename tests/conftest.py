import gc
import os
import shutil
import subprocess
from collections import Counter

import pytest

pytest.register_assert_rewrite("support", "web.clicks")

from retail_etl.readers import sheet  # noqa: E402
from retail_etl.storage.store import Store  # noqa: E402
from support import IS_LONG, Shop, require  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="also run the sweeps of faults, kills and limits, and the AWS emulator",
    )


def pytest_configure(config):
    # The workers fill the cores already, and on tiny frames more threads only cost time.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")


def pytest_collection_modifyitems(items):
    earlier = Counter()
    for item in items:
        test, sampled = item.nodeid.partition("[")[0], item.get_closest_marker("sampled")
        is_passed_over = sampled and earlier[test] % sampled.kwargs["every"]
        if not IS_LONG and (is_passed_over or item.get_closest_marker("long")):
            item.add_marker(pytest.mark.skip("slow: set RETAIL_ETL_LONG=1"))
        earlier[test] += 1


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all that the tests have imported


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and not item.config.getoption("--thorough"):
        pytest.skip("slow: runs with --thorough")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def store(shop):
    return Store(shop.warehouse)


@pytest.fixture
def small_parts(monkeypatch):
    """Cut even a small file into parts, as a large one is."""
    monkeypatch.setattr(sheet, "PART_BYTES", 1 << 10)
    monkeypatch.setattr(sheet, "PART_CELLS", 400)


@pytest.fixture(scope="module")
def browser():
    """A real Chromium, found on PATH."""
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    program = require(next(filter(None, map(shutil.which, names)), None), "Chromium")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def barriers(tmp_path_factory):
    """A function from a page to the serious or critical accessibility faults that axe-core finds on it."""
    npm, folder = require(shutil.which("npm"), "npm"), tmp_path_factory.mktemp("axe")
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(
        [npm, "install", "--prefix", folder, *flags, "axe-core@4.14.1"],
        check=True,
        capture_output=True,
    )
    axe = (folder / "node_modules/axe-core/axe.min.js").read_text("utf-8")

    def find(page):
        page.evaluate(f"{axe}; null")
        found = page.evaluate("axe.run({preload: false}).then((results) => results.violations)")
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        return [
            (one["id"], node["html"], node["failureSummary"])
            for one in serious
            for node in one["nodes"]
        ]

    return find
