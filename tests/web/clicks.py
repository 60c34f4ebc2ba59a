"""Using the web app as a person does."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect

from retail_etl.web.serving import serve

HEADER = "order_id,order_date,amount\n"
TILL = "Receipt No,Date,Item,Qty,Unit Price\n1,03/04/2026,Mug,2,£12.50\n2,05/04/2026,Teapot,one,£39.00\n"
DESK, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# A flag, a command, a pattern or a Python value.
JARGON = re.compile(
    r"--[a-z]|retail-etl [a-z]|`|\\[wd]|\{'|\['|\b(None|True|False|Decimal)\b(?! [a-z])"
)

expect.set_options(timeout=30_000)


@contextmanager
def opened(shop, browser):
    """The Load page. It fails the test if a script does, or if anything is asked of another host."""
    with (
        serve(warehouse=shop.warehouse, port=0, max_upload_mb=1) as server,
        browser.new_context(viewport=DESK) as context,
    ):
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.link)
        yield page
    assert not faults


def choose(page, content=None, name="till.csv", **named):
    """One file, or several at once, as in `north=…` for north.csv."""
    files = {f"{stem}.csv": text for stem, text in named.items()} or {name: content}
    page.set_input_files(
        "[type=file]",
        [{"name": n, "mimeType": "text/csv", "buffer": t.encode()} for n, t in files.items()],
    )


def settled(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def press(page, name, within=None):
    settled(page)
    (within or page).get_by_role("button", name=name).last.click()


def save(page, name="Save"):
    """In the dialog."""
    press(page, name)
    press(page, "Done")


def load(page):
    press(page, re.compile(r"^Load( \d|$)"))
    shows(page, "See the dashboard")


def go(page, tab):
    with page.expect_navigation():
        page.get_by_role("navigation").get_by_role("link", name=tab).click()


def follow(page, link):
    with page.expect_navigation():
        page.get_by_role("main").get_by_role("link", name=link).first.click()


def shows(page, text):
    settled(page)
    expect(page.get_by_text(text).last).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not JARGON.search(page.inner_text("body"))


def sums(page, caption):
    """A table of money, by its rows' titles."""
    settled(page)
    rows = page.get_by_role("table", name=caption).last.get_by_role("row").all_inner_texts()
    return dict(re.split(r"\s*\t\s*", row.strip(), maxsplit=1) for row in rows)


def revenue(page):
    go(page, "Dashboard")
    return page.locator(".figure").first
