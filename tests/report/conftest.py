import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request):
    chromium = request.param == "chromium"
    names = ["chromium", "chromium-browser"] if chromium else ["firefox-esr", "firefox"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        stop = pytest.fail if chromium and os.environ.get("CI") == "true" else pytest.skip
        stop(f"The browser tests need `{names[0]}` on PATH.")
    with sync_playwright() as playwright:
        if chromium:
            browser = playwright.chromium.launch(
                executable_path=program, args=["--disable-gpu", "--disable-quic"]
            )
        else:  # This channel drives a stock Firefox, over WebDriver BiDi.
            browser = playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        yield browser
        browser.close()


@pytest.fixture
def page(browser, tmp_path):
    """A tab for `tmp_path/page.html`. Afterwards, checks that it made no request and logged no error."""
    page = browser.new_page(offline=browser.browser_type.name == "chromium")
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
def printer(browser):
    """Lays a page out as on paper of a given width."""
    if browser.browser_type.name != "chromium":
        pytest.skip("Only Chromium can be told to lay a page out for print.")

    def printer(page, millimetres):
        page.emulate_media(media="print")
        page.set_viewport_size({"width": round(millimetres / 25.4 * 96), "height": 1000})

    return printer
