"""The web app, with its warehouse in a bucket."""

from playwright.sync_api import expect

from web.clicks import TILL, choose, go, load, opened, press, revenue, save, shows


def test_the_pages_work_on_a_bucket(shop, browser):
    with opened(shop, browser) as page:
        choose(page, TILL)
        press(page, "Day first")
        load(page)
        go(page, "Rejects")
        page.locator("[aria-invalid]").fill("1")
        press(page, "Check 1 corrected row")
        save(page)
        go(page, "Month end")
        shows(page, "£64.00")
        go(page, "Runs")
        page.get_by_role("button", name="Undo").first.click()
        save(page, "Undo it")
        expect(revenue(page)).to_have_text("£25.00")
    assert not shop.failed_checks()
