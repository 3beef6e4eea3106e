"""The app on a thread of the test's own process, and the steps that browser tests share."""

import re
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect

from skin_tf.review.app import create_app
from skin_tf.review.records import Advice
from skin_tf.review.run_models import RunModels
from skin_tf.review.worker import Advisers
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder
from tests.review.stand_in import StandIn, StandInTables
from tests.review.stand_in_form import StandInFiller


class ThreadWorker:
    """A `Worker` with no process to start. It does nothing until `free` is set."""

    def __init__(self, run):
        self.advice, self.free, self.pool, self._shown = (
            Advice(),
            threading.Event(),
            ThreadPoolExecutor(1),
            [],
        )
        self._advisers = Advisers(
            run, StandIn, StandInTables, StandInFiller, {}, lambda advice: setattr(self, "advice", advice)
        )

    def wake(self, shown=None):
        self._shown += [shown] * (shown is not None)
        return self.pool.submit(self._catch_up)

    def _catch_up(self):
        while self.free.wait() and self._advisers.current().catch_up(self._shown[-8:]):
            pass

    def ask(self, method, *arguments):
        return self.pool.submit(getattr(self._advisers.current(), method), *arguments).result()


@contextmanager
def serving(store, *, late=False):
    """Yields the worker, with the app's `address`. Its advice is ready, unless it is to be `late`."""
    run, token = RunModels(store, RunFolder(store.folder.with_suffix(""))), secrets.token_hex(8)
    worker = ThreadWorker(run)
    first = worker.wake()
    if not late:
        worker.free.set()
        first.result()
    config = uvicorn.Config(create_app(run, worker, token), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with web.listen("127.0.0.1", 0) as listener:
        worker.address = f"{web.address_of(listener)}/?token={token}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield worker
        finally:
            server.should_exit = True
            worker.free.set()
            thread.join()
            worker.pool.shutdown(cancel_futures=True)


def enter(page, app, name="ann"):
    page.goto(app.address)
    expect(page.locator("#who-name")).to_be_focused()
    page.locator("#who-name").fill(name)
    press(page, "Enter")


def shown_case(page):
    """Waits until the case on the screen can be decided."""
    expect(page.locator("#case[aria-busy=false]")).to_be_visible()
    return int(page.locator("#case").get_attribute("data-number"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved_by(page, key):
    shown_case(page)
    with page.expect_response(re.compile("/decisions")):
        press(page, key)
    expect(page.locator("#case[aria-busy=true]")).to_have_count(0)


def revisit(page, case, key="h"):
    press(page, key)
    page.locator(f"section:not([hidden]) [data-case='{case}']").click()
    expect(page.locator(f"#case[data-number='{case}'][aria-busy=false]")).to_be_visible()


def mark_by_search(page, words):
    press(page, "f")
    page.keyboard.type(words)
    press(page, "Escape", "m")


def comment(page, words):
    press(page, "c")
    page.keyboard.type(words)
    press(page, "Escape")


def ticked(page):
    return page.locator("#choices .chosen .name")


def labels_of(store, case):
    return store.decided(case)[0].decision.labels
