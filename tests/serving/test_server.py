"""The server as a client meets it, over the loopback. The shapes expected are those of TF Serving's spec."""

import base64
import gzip
import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from skin_tf.errors import UserError
from skin_tf.serving import admission, batches, versions
from skin_tf.serving.server import create_app
from tests.serving.stand_in import StandIn, serving, wait_until

MODEL = "/v1/models/skin"
PREDICT = f"{MODEL}:predict"
THREADS = len(batches.LANES)
NOT_UTF8 = {"b64": base64.b64encode(b"caf\xe9").decode()}


@pytest.fixture
def folder():
    return SimpleNamespace(snapshot="first", model=StandIn())


def app_on(folder, token=None):
    def load():
        if isinstance(folder.model, Exception):
            raise folder.model
        return folder.model.signatures

    return create_app(versions.Versions(lambda: folder.snapshot, load), "skin", token)


@pytest.fixture
def client(folder, monkeypatch):
    monkeypatch.setattr(versions, "POLL_SECONDS", 0.01)
    first = folder.model
    with serving(app_on(folder)) as client:
        yield client
        first.gate.set()


@pytest.fixture(scope="module")
def shared():
    with serving(app_on(SimpleNamespace(snapshot="first", model=StandIn()))) as client:
        yield client


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))


def ask(client, *texts):
    return client.post(PREDICT, json={"instances": texts})


def echoes(response):
    return [row["echo"] for row in response.json()["predictions"]]


def hold_the_model(client, model, pool):
    """Keeps each of the model's threads busy, until its gate is opened."""
    model.gate.clear()
    for count in range(THREADS):
        pool.submit(ask, client, "busy")
        wait_until(lambda count=count: len(model.batches) == count + 1)


def test_rows_are_answered_in_rows(shared):
    # `curl -d` calls its body a form, and TF Serving reads it as JSON all the same.
    form = {"content-type": "application/x-www-form-urlencoded"}
    response = shared.post(PREDICT, content='{"instances": ["Größe 😀", ""]}', headers=form)
    common = {"classes": ["short", "long"], "mark": 0}
    assert response.headers["content-type"] == "application/json"
    assert response.json() == {
        "predictions": [
            common
            | {"predicted": [False, True], "echo": "Größe 😀", "unfamiliar": False, "decision": "auto"},
            common | {"predicted": [True, False], "echo": "", "unfamiliar": True, "decision": "review"},
        ]
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"instances": [{"text": "a"}, {"text": "b"}]}, ["a", "b"]),
        ({"instances": ["a"], "signature_name": ""}, ["a"]),
        ({"instances": ["a"], "signature_name": "serving_default"}, ["a"]),
        ({"instances": [{"b64": "YQ=="}, {"text": NOT_UTF8}]}, ["a", "caf\ufffd"]),
        ({"instances": ["\ud83d\x00"]}, ["?\x00"]),
        ({"instances": [["a", "b"], ["c", ""]], "signature_name": "notes"}, ["a|b", "c"]),
        ({"instances": [{"notes": ["a", {"b64": "Yg=="}]}], "signature_name": "notes"}, ["a|b"]),
        (
            {"instances": [{"b64": "YQ"}, {"b64": "YWJj\r\nZGU=\n"}, {"b64": "YW Jj ZA"}]},
            ["a", "abcde", "abcd"],
        ),
        ({"inputs": ["a", "b"]}, ["a", "b"]),
        ({"inputs": {"text": ["a"], "id": [7]}}, ["a"]),
        ({"inputs": {"text": ["a", {"b64": "Yg=="}]}}, ["a", "b"]),
        ({"inputs": {"notes": [["a", "b"], ["c", ""]]}, "signature_name": "notes"}, ["a|b", "c"]),
    ],
)
def test_every_form_of_request(shared, body, expected):
    response = shared.post(PREDICT, content=json.dumps(body))
    if "instances" in body:
        assert echoes(response) == expected
    else:
        assert list(response.json()) == ["outputs"]
        assert response.json()["outputs"]["echo"] == expected
        assert response.json()["outputs"]["classes"] == [["short", "long"]] * len(expected)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "JSON parse error"),
        (b'{"instances": ["secret', "JSON parse error"),
        (b'{"instances": ["secret\xff"]}', "not UTF-8"),
        (b"[" * 100_000, "nested too deep"),
        (b"[" + b"0," * 6_000_000, "commas and brackets"),
        (["secret"], "JSON object"),
        ({"examples": ["secret"]}, "either"),
        ({"instances": ["secret"], "inputs": ["secret"]}, "not both"),
        ({"instances": []}, "at least one"),
        ({"instances": "secret"}, "a list"),
        ({"inputs": {"text": "secret"}}, "a list"),
        ({"instances": ["secret", None]}, "instances[1]"),
        ({"instances": [["secret"]]}, "other than a string"),
        ({"instances": [{"secret": "a"}]}, "one input, 'text'"),
        ({"inputs": {"secret": ["a"]}}, "name the input 'text'"),
        ({"instances": [{"text": "a", "secret": "a"}]}, "one input, 'text'"),
        ({"instances": [{"b64": "YWJjZ"}]}, "base64"),
        ({"instances": [{"b64": "secret!"}]}, "base64"),
        ({"instances": [{"b64": 3}]}, "base64"),
        ({"instances": ["a"], "signature_name": "secret"}, "serving_default, notes"),
        ({"instances": ["a"], "signature_name": []}, "signature not found"),
        ({"instances": [["a", "b"], ["c"]], "signature_name": "notes"}, "one length"),
        ({"instances": ["secret"], "signature_name": "notes"}, "lists"),
        ({"instances": [[""] * 1_000_001], "signature_name": "notes"}, "1,000,000 strings"),
        ({"instances": ["a"] * 4097}, "4,096 instances"),
        ({"instances": ["a", "a" * 5_000_001]}, "instances[1] is over the limit of 5,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_told_its_fault_and_not_quoted(shared, body, cause):
    response = shared.post(PREDICT, content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, list(response.json())) == (400, ["error"])
    assert cause in response.json()["error"]
    assert "secret" not in response.text


def test_the_limit_on_a_text_counts_characters(shared):
    assert ask(shared, "é" * 2_600_000).status_code == 200


def test_status_metadata_and_versions(shared):
    available = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for model in (MODEL, f"{MODEL}/versions/1"):
        assert shared.get(model).json() == {"model_version_status": [available]}
        metadata = shared.get(f"{model}/metadata").json()
        assert metadata["model_spec"] == {"name": "skin", "signature_name": "", "version": "1"}
        assert metadata["metadata"]["signature_def"]["signature_def"]["notes"] == {"inputs": {"notes": {}}}
        assert echoes(shared.post(f"{model}:predict", json={"instances": ["a"]})) == ["a"]


@pytest.mark.parametrize(
    ("method", "path", "status", "message"),
    [
        ("POST", "/v1/models/half:predict", 404, "Servable not found for request: Latest(half)"),
        ("POST", f"{MODEL}/versions/7:predict", 404, "Servable not found for request: Specific(skin, 7)"),
        ("GET", "/v1/models/half/metadata", 404, "Latest(half)"),
        ("GET", f"{MODEL}/versions/0", 404, "Specific(skin, 0)"),
        ("POST", f"{MODEL}:classify", 400, "only :predict"),
        ("POST", f"{MODEL}/labels/stable:predict", 400, "no labels"),
        ("GET", "/elsewhere", 404, "Not Found"),
        ("PUT", PREDICT, 405, "Not Allowed"),
    ],
)
def test_wrong_addresses(shared, method, path, status, message):
    response = shared.request(method, path, json={"instances": ["a"]})
    assert response.status_code == status
    assert message in response.json()["error"]


def test_an_oversized_body_is_refused_before_it_is_sent_or_as_it_comes(shared, monkeypatch):
    with socket.create_connection((shared.base_url.host, shared.base_url.port)) as connection:
        head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**26 + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 100)
    response = shared.post(PREDICT, content=iter([b" " * 60, b" " * 60]))
    assert (response.status_code, list(response.json())) == (413, ["error"])


def test_a_packed_body_is_read_and_limited_by_its_unpacked_size(shared, monkeypatch):
    def post(body):
        return shared.post(PREDICT, content=body, headers={"content-encoding": "gzip"})

    packed = gzip.compress(b'{"instances": ["secret"]}')
    monkeypatch.setattr(admission, "MAX_BODY_BYTES", 1000)
    monkeypatch.setattr(admission, "MAX_HELD_BYTES", 1010)  # Nothing stays counted after a refusal.
    assert post(gzip.compress(b" " * 100_000)).status_code == 413
    for damaged in (packed[:-9], b'{"instances": ["secret"]}', packed[:12] + b"\xff" * 30):
        assert "gzip" in (response := post(damaged)).json()["error"] and response.status_code == 400
    assert echoes(post(packed)) == ["secret"]
    assert echoes(post(gzip.compress(b'{"instances": ["a"]}'.ljust(1000)))) == ["a"]


def test_a_stalled_upload_is_given_up(shared, monkeypatch):
    monkeypatch.setattr(admission, "UPLOAD_SECONDS", 0.01)
    with socket.create_connection((shared.base_url.host, shared.base_url.port)) as connection:
        connection.sendall(
            f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_waiting_requests_share_a_batch_and_a_bad_text_fails_only_its_own(client, folder, caplog):
    caplog.set_level(logging.DEBUG, "skin_tf")
    requests = [("a", "b"), ("c", "refused"), ("secret crash",), ("d",)]
    with ThreadPoolExecutor(8) as pool:
        hold_the_model(client, folder.model, pool)
        responses = [pool.submit(ask, client, *texts) for texts in requests]
        wait_until(lambda: metric(client, "skin_waiting_documents") == 6)
        folder.model.gate.set()
    responses = [response.result() for response in responses]
    assert len(folder.model.batches[THREADS]) == 6
    assert [response.status_code for response in responses] == [200, 400, 500, 200]
    assert (echoes(responses[0]), echoes(responses[3])) == (["a", "b"], ["d"])
    assert "RuntimeError" in caplog.text
    assert "secret" not in caplog.text + responses[2].text


def test_a_long_request_keeps_its_order_and_lets_a_short_one_by(client, folder):
    texts = [str(number) * (9_000 if number % 50 == 0 else 1) for number in range(300)] + ["x" * 600_000]
    with ThreadPoolExecutor(8) as pool:
        hold_the_model(client, folder.model, pool)
        long = pool.submit(ask, client, *texts)
        wait_until(lambda: metric(client, "skin_waiting_documents") == 301)
        pool.submit(ask, client, "short")
        wait_until(lambda: metric(client, "skin_waiting_documents") == 302)
        folder.model.gate.set()
    assert echoes(long.result()) == texts
    ran = folder.model.batches[THREADS:]
    assert any(b"short" in batch for batch in ran[:THREADS])
    assert max(map(len, ran)) == 64
    assert all(len(batch) == 1 or len(batch) * max(map(len, batch)) <= 2**19 for batch in ran)


def test_a_small_request_is_answered_while_huge_ones_hold_the_model(client, folder):
    folder.model.gate.clear()
    folder.model.passes = b"small"
    with ThreadPoolExecutor(2) as pool:
        huge = [pool.submit(ask, client, *["x" * 2_000_000] * 2) for _ in range(2)]
        wait_until(lambda: len(folder.model.batches) == metric(client, "skin_waiting_documents") == 2)
        assert echoes(ask(client, "small")) == ["small"]
        assert not any(each.done() for each in huge)
        folder.model.gate.set()
    assert [len(echoes(each.result())) for each in huge] == [2, 2]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_HELD_REQUESTS", THREADS), ("MAX_HELD_BYTES", 80), ("MAX_WAITING_INSTANCES", 1)]
)
def test_overload_gets_503_and_passes(client, folder, monkeypatch, limit, value):
    monkeypatch.setattr(admission, limit, value)
    with ThreadPoolExecutor(8) as pool:
        hold_the_model(client, folder.model, pool)
        response = ask(client, "one", "two")
        assert client.get("/health").status_code == 200
        folder.model.gate.set()
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert list(response.json()) == ["error"]
    assert echoes(ask(client, "one")) == ["one"]


def test_an_abandoned_request_is_not_run(client, folder):
    body = b'{"instances": ["abandoned"]}'
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with ThreadPoolExecutor(8) as pool:
        hold_the_model(client, folder.model, pool)
        with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
            connection.sendall(head.encode() + body)
            wait_until(lambda: metric(client, "skin_waiting_documents") == 1)
        wait_until(lambda: metric(client, "skin_requests_total", status="499"))
        folder.model.gate.set()
    ask(client, "next")
    assert folder.model.batches[THREADS:] == [[b"next"]]


def test_a_new_model_is_taken_up_while_the_old_one_finishes(client, folder):
    old = folder.model
    with ThreadPoolExecutor(8) as pool:
        hold_the_model(client, old, pool)
        before = pool.submit(ask, client, "before")
        wait_until(lambda: metric(client, "skin_waiting_documents") == 1)
        folder.model, folder.snapshot = StandIn(mark=2), "second"
        wait_until(
            lambda: client.get("/health").json() == {"status": "ok", "version": "2", "model": "second"}
        )
        after = pool.submit(ask, client, "after")
        old.gate.set()
    assert [each.result().json()["predictions"][0]["mark"] for each in (before, after)] == [0, 2]
    assert client.get(f"{MODEL}/versions/1").status_code == 404


def test_a_damaged_new_model_leaves_the_old_one_serving(client, folder, caplog, monkeypatch):
    folder.model, folder.snapshot = UserError("The run folder is damaged."), "second"
    wait_until(lambda: "Still serving version 1. The run folder is damaged." in caplog.text)
    assert echoes(ask(client, "a")) == ["a"]
    assert metric(client, "skin_model_load_failures") == 1
    folder.model = StandIn()
    monkeypatch.setattr(versions, "RETRY_SECONDS", 0)
    wait_until(lambda: metric(client, "skin_model_version") == 2)


def test_metrics_count_answers(client):
    ask(client, "a", "a long one", "")
    ask(client)
    assert [metric(client, "skin_requests_total", status=status) for status in ("200", "400")] == [1, 1]
    assert [metric(client, "skin_labels_total", label=label) for label in ("short", "long")] == [2, 1]
    assert metric(client, "skin_decisions_total", decision="auto") == 2
    assert metric(client, "skin_unfamiliar_documents_total") == 1
    assert metric(client, "skin_request_seconds_count") == 1
    assert "skin_documents_total 3.0" in client.get("/monitoring/prometheus/metrics").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "localhost.example"}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_with_no_token_only_this_machine_is_answered(shared, headers, status):
    assert shared.get(MODEL, headers=headers).status_code == status


def test_a_token_guards_all_but_health_and_docs(folder):
    with serving(app_on(folder, "sesame")) as client:
        for path in ("/health", "/docs", "/openapi.json", "/static/swagger-ui.css"):
            assert client.get(path).status_code == 200
        for headers in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Basic sesame"}):
            for response in (client.post(PREDICT, headers=headers), client.get("/metrics", headers=headers)):
                assert (response.status_code, list(response.json())) == (401, ["error"])
        client.headers.update({"authorization": "Bearer sesame", "host": "models.example"})
        assert echoes(ask(client, "a")) == ["a"]
