from pathlib import Path

import pytest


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
