"""`--stage=serve` as a process, and its docs page in a browser."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest
from playwright.sync_api import expect

from skin_tf.cli.serve import TOKEN_VARIABLE, serve
from skin_tf.errors import UserError
from skin_tf.serving import web
from skin_tf.serving.server import create_app
from skin_tf.serving.versions import Versions
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.serving.chromium import watched_page
from tests.serving.stand_in import StandIn, serving, wait_until

STORED_RUN = toy.ROOT / "tests" / "fixtures" / "format_1" / "run"
# The stand-in answers once it is sent a line.
HELD_SERVER = """
import sys, threading, types
from skin_tf.cli import serve
from tests.serving.stand_in import StandIn
model = StandIn()
model.gate.clear()
threading.Thread(target=lambda: (sys.stdin.readline(), model.gate.set())).start()
serve.load_signatures = lambda *_: model.signatures
options = dict(host="127.0.0.1", port=0, model_name="m", run_folder=sys.argv[1], settings={})
serve.serve(types.SimpleNamespace(**options))
"""


def options(**changes):
    usual = {"host": "127.0.0.1", "port": 0, "model_name": "skin", "run_folder": STORED_RUN, "settings": {}}
    return SimpleNamespace(**usual | changes)


def test_mistakes_are_named_before_the_model_loads(tmp_path, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with pytest.raises(UserError, match=TOKEN_VARIABLE):
        serve(options(host="0.0.0.0", run_folder=tmp_path))
    with pytest.raises(UserError, match="--model_name"):
        serve(options(model_name="a/b"))
    with pytest.raises(UserError, match="no trained model"):
        serve(options(run_folder=tmp_path))
    with web.listen("127.0.0.1", 0) as taken, pytest.raises(UserError, match="already in use. Change --port"):
        serve(options(port=taken.getsockname()[1]))
    monkeypatch.setenv(TOKEN_VARIABLE, "two words")
    with pytest.raises(UserError, match="no spaces"):
        serve(options())


def test_sigterm_finishes_the_requests_that_it_has():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", HELD_SERVER, STORED_RUN]
    with subprocess.Popen(command, cwd=toy.ROOT, text=True, **pipes) as server, ThreadPoolExecutor() as pool:
        try:
            address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            client = httpx2.Client(base_url=address, timeout=120, trust_env=False)
            body = {"instances": ["secret"] * 500}
            response = pool.submit(client.post, "/v1/models/m:predict", json=body)
            wait_until(lambda: "skin_waiting_documents 308.0" in client.get("/metrics").text)
            server.send_signal(signal.SIGTERM)
            with pytest.raises(httpx2.TransportError):
                wait_until(lambda: not client.get("/health"))
            assert server.communicate("\n", timeout=120) == ("", "")
        finally:
            server.kill()
    assert (len(response.result().json()["predictions"]), server.returncode) == (500, 0)


def test_the_docs_page_calls_the_model_with_no_network():
    versions = Versions(RunFolder(STORED_RUN).latest, lambda: StandIn().signatures)
    with serving(create_app(versions, "skin", None)) as client, watched_page() as page:
        page.goto(f"{client.base_url}/docs")
        page.get_by_text("/v1/models/skin:predict").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"echo": "She is independent')
