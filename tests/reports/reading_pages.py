"""What a reader sees on the dashboard."""

import csv


def headline(page):
    return [page.inner_text(f"#{key}") for key in ("revenue", "orders", "customers")]


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def titles(page):
    return page.locator("#sections h2").all_inner_texts()


def names(page, title):
    return section(page, title).locator("tbody th:visible").all_inner_texts()


def downloaded(page, title):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"CSV of {title}").click()
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def trust(page):
    return section(page, "How far to trust these figures").inner_text()
