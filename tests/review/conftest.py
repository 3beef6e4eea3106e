import pytest
from playwright.sync_api import expect

from tests.serving.chromium import watched_page


@pytest.fixture
def run(tmp_path):
    """A run folder that does not exist yet."""
    return tmp_path / "run"


@pytest.fixture(scope="module")
def browser_page():
    with watched_page() as page:
        page.set_viewport_size({"width": 1280, "height": 720})
        expect.set_options(timeout=30_000)
        yield page
        expect.set_options(timeout=5_000)


@pytest.fixture
def page(browser_page):
    yield browser_page
    browser_page.goto("about:blank")
