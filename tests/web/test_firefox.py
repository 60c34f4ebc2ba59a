"""The main path in a second browser. Playwright drives only its own Firefox, so Mozilla's driver does."""

import shutil
import socket

import pytest

from retail_etl.web.serving import serve
from support import require
from web.clicks import TILL

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore")]  # the driver's own


@pytest.fixture
def firefox(tmp_path):
    from marionette_driver.marionette import Marionette

    program = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    driver = Marionette(
        bin=program, port=port, headless=True, gecko_log=str(tmp_path / "gecko.log")
    )
    driver.start_session()
    driver.timeout.implicit = 30
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


def test_load_answer_and_fix_in_firefox(shop, firefox):
    def find(tag, text=""):
        when_idle = "[not(//*[@aria-busy])]"
        return firefox.find_element("xpath", f'//{tag}[contains(., "{text}")]{when_idle}')

    with serve(warehouse=shop.warehouse, port=0) as server:
        firefox.navigate(server.link)
        find("input[@type='file']").send_keys(str(shop.file(TILL)))
        find("button", "Day first").click()
        find("p", "3 April 2026")
        find("th[contains(span, 'Unit Price')]//option[@value='amount']").click()
        find("td", "+£12.50")
        find("button", "Load 1 row").click()
        find("a", "Fix 1 row").click()
        cell = find("input[@aria-invalid]")
        cell.clear()
        cell.send_keys("3")
        for label in ("Check 1 corrected row", "Save", "Done"):
            find("button", label).click()
        find("nav/a", "Dashboard").click()
        assert find("dd[@class='figure']", "£").text == "£51.50"
