import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The report's browser tests need `chromium` on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def page(browser, tmp_path):
    """A tab for `tmp_path/page.html`. Afterwards, checks that it made no request and logged no error."""
    page = browser.new_page(offline=True)
    page.set_default_timeout(15_000)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))
    yield page
    page.close()
    assert {url for url in requests if not url.startswith("data:")} <= {(tmp_path / "page.html").as_uri()}
    assert errors == []


@pytest.fixture
def printer(page):
    """Lays the page out as on paper of a given width."""

    def printer(millimetres):
        page.emulate_media(media="print")
        page.set_viewport_size({"width": round(millimetres / 25.4 * 96), "height": 1000})

    return printer
