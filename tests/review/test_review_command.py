"""`--stage=review` as a process: its mistakes, its guard, and its worker."""

import re
import shutil
import signal

import httpx2
import psutil
import pytest

from skin_tf.cli.main import main
from tests import toy
from tests.review.reviews import LABELS, labels_in, note, running, store_of, write_lines
from tests.review.stand_in import StandIn
from tests.serving.stand_in import wait_until

ANN = {"reviewer": "ann"}


def client_of(app):
    base, token = app.address.split("/?token=")
    return httpx2.Client(
        base_url=base, headers={"authorization": f"Bearer {token}"}, timeout=120, trust_env=False
    )


def worker_of(app):
    children = psutil.Process(app.pid).children()
    return next(
        (
            child
            for child in children
            if child.status() != psutil.STATUS_ZOMBIE and "spawn_main" in " ".join(child.cmdline())
        ),
        None,
    )


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    rows = [{"note": note([LABELS[row % 3]], row), "ward": row % 9} for row in range(30)]
    return write_lines(tmp_path_factory.mktemp("input") / "notes.jsonl", rows)


@pytest.fixture(scope="module")
def app(notes):
    with running(
        notes.with_name("run"), f"--input={notes}", "--text_column=note", "--group_column=ward"
    ) as process:
        codebook = {"labels": [{"name": name} for name in LABELS], "multi_label": False, "revision": 0}
        client_of(process).put("/api/codebook", json=codebook).raise_for_status()
        yield process


def test_it_starts_from_descriptions_and_a_restart_leaves_edits_alone(notes, run):
    descriptions = run.with_name("descriptions.csv")
    descriptions.write_text("label,description\nA,apple\nA,apples\nB,berry\n")
    flags = [
        f"--input={notes}",
        "--text_column=note",
        f"--label_descriptions={descriptions}",
        "--multi_label",
    ]
    with running(run, *flags) as app:
        client = client_of(app)
        state = client.get("/api/state").json()
        case = wait_until(lambda: (case := client.post("/api/next", json=ANN).json())["suggestion"] and case)
        edited = [{"id": 1, "name": "Berry", "descriptions": ["berries"]}, state["labels"][0]]
        client.put("/api/codebook", json=state | {"labels": edited}).raise_for_status()
    assert [(each["name"], each["descriptions"]) for each in state["labels"]] == [
        ("A", ["apple", "apples"]),
        ("B", ["berry"]),
    ]
    assert case["suggestion"]["labels"] == [
        LABELS.index(each) for each in labels_in(case["text"]) if each != "C"
    ]
    with running(run, *flags) as app:
        assert client_of(app).get("/api/state").json()["labels"] == edited


def test_a_model_of_one_description_opens_ready_to_review(notes, run):
    StandIn({"A": ["apple", "apples"]}, multi_label=True).fit([], []).save(run)
    with running(run, f"--input={notes}", "--text_column=note") as app:
        state = client_of(app).get("/api/state").json()
    assert (state["ready"], state["labels"]) == (
        True,
        [{"id": 0, "name": "A", "descriptions": ["apple", "apples"]}],
    )


def test_a_review_of_version_1_goes_on_with_no_input(run):
    shutil.copytree(toy.ROOT / "tests" / "fixtures" / "review_1_set_aside", run)
    with running(run) as app:
        counts = client_of(app).get("/api/state").json()["counts"]
    assert (counts["labelled"], counts["changed"], list(run.iterdir())) == (3, 2, [])


def test_a_group_is_held_out_whole(app):
    cases = [client_of(app).post(f"/api/cases/{number}", json=ANN).json() for number in range(1, 31)]
    assert len({(case["columns"]["ward"], case["held_out"]) for case in cases}) == 9


def test_only_the_printed_address_opens_it(app):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", app.address)
    client = client_of(app)
    for path in ("/", "/api/state", "/api/disputes", "/api/labels.csv", "/static/%2e%2e/schema.sql"):
        assert client.get(path, headers={"authorization": "Bearer wrong"}).status_code in (401, 404)
    for headers in (
        {"host": "site.example"},
        {"origin": "http://site.example"},
        {"origin": "http://127.0.0.1:1"},
    ):
        assert client.get("/api/state", headers=headers).status_code == 403
    page = httpx2.get(app.address, trust_env=False)
    assert (page.status_code, page.headers["cache-control"]) == (200, "no-store")
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


def test_bad_requests_get_a_message_that_does_not_quote_them(app):
    client, path = client_of(app), "/api/cases/1/decisions"
    usual = {"labels": [0], "reviewer": "ann", "revision": 1}
    for change in (
        {"labels": "secret"},
        {"labels": [7]},
        {"reviewer": " "},
        {"comment": "secret" * 999},
        {"marks": [[0, 10**30, 0]]},
    ):
        response = client.post(path, json=usual | change)
        assert (response.status_code, list(response.json())) == (400, ["error"])
        assert "secret" not in response.text
    assert client.post(path, content=b" " * 2**22).status_code == 413
    assert [client.post(f"/api/cases/{number}", json=ANN).status_code for number in (999, 2**70)] == [
        400,
        400,
    ]
    assert client.get("/api/state").json()["counts"]["labelled"] == 0


def test_mistakes_get_one_message(app, notes, tmp_path, capsys):
    port = app.address.split(":")[2].partition("/")[0]
    for flags, message in [
        ([f"--output_dir={tmp_path / 'new'}"], "needs --input"),
        ([f"--output_dir={tmp_path / 'new'}", f"--input={notes}", "--model=linear"], "--recipe=quick"),
        ([f"--output_dir={tmp_path / 'run'}", f"--input={notes}", "--port=0"], "no column 'text'"),
        ([f"--output_dir={tmp_path / 'run'}", f"--input={notes}", f"--port={port}"], "already in use"),
        ([f"--output_dir={notes.with_name('run')}"], "open already"),
    ]:
        assert main(["--stage=review", *flags]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_the_worker_yields_the_processor_comes_back_and_ends_with_the_app(notes, run):
    StandIn().fit([f"an {word}" for word in toy.MARKERS.values()], [1, 2, 3]).save(run)
    with running(run, f"--input={notes}", "--text_column=note") as app:
        client = client_of(app)
        wait_until(lambda: client.get("/api/state").json()["model"]["source"] == "corrected")
        first = worker_of(app)
        assert first.nice() == min(psutil.Process(app.pid).nice() + 5, 19)
        first.kill()
        wait_until(lambda: "process ended" in str(client.get("/api/state").json()["model"]["problem"]))
        assert client.post("/api/next", json=ANN).json()["text"]
        ready = {"busy": False, "problem": None, "source": "corrected", "trained_on": 0}
        wait_until(lambda: client.get("/api/state").json()["model"] == ready)
        second = worker_of(app)
    wait_until(lambda: has_ended(second))
    assert list(store_of(run).codebook().names.values()) == [1, 2, 3]

    with running(run, f"--input={notes}") as app:  # It remembers the column.
        assert client_of(app).get("/api/state").json()["counts"]["open"] == 30
        third = worker_of(app)
        app.send_signal(signal.SIGTERM)
        assert app.wait(60) == 0
        assert has_ended(third)


def test_the_demo_corpus_opens(run):
    with running(run, "--demo") as app:
        state = client_of(app).get("/api/state").json()
    assert (state["input"], state["counts"]["open"], state["labels"]) == ("The demo corpus", 96, [])
