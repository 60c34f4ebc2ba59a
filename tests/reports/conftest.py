import shutil
import subprocess
from pathlib import Path

import pytest

from support import require


@pytest.fixture
def visit(browser):
    """Opens a page with the network blocked. The test fails if the page makes a request or logs an error."""
    contexts, faults = [], []

    def open_page(address, fragment="", **options):
        contexts.append(context := browser.new_context(offline=True, **options))
        page, own = context.new_page(), Path(address).as_uri()
        page.on(
            "request",
            lambda request: request.url.split("#")[0] == own or faults.append(request.url),
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(own + fragment)
        if options.get("java_script_enabled", True):  # a large page unpacks its figures first
            page.locator(".filters[hidden]").wait_for(state="detached")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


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
