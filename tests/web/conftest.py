import pytest

from web.clicks import opened


@pytest.fixture
def page(shop, browser):
    with opened(shop, browser) as page:
        yield page
