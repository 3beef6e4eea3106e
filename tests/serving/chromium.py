"""The system's Chromium, for the tests of the pages that are served."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def watched_page():
    """Yields a page. Then checks that it raised no error, broke no policy and stayed on the loopback."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "This test needs `chromium` on PATH."
        )
    faults, addresses = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]).new_page()
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults, faults
    assert [each for each in addresses if not each.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []
