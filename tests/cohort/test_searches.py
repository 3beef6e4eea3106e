"""A search through its routes."""

import csv
import io
import json
import random
from collections import Counter

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.review.cohort import searches as searches_module
from skin_tf.review.cohort.preparation import stored_indexes
from skin_tf.review.cohort.routes import cohort_routes
from skin_tf.review.intake import take_in
from skin_tf.review.records import Conflict
from tests.cohort.searching import FINDINGS, is_true, reports, with_index
from tests.review.reviews import add_label, decide, new_store, patient
from tests.serving.stand_in import wait_until


class App:
    """One start of the app, at its first search. What the routes refuse is raised."""

    def __init__(self, store, cues="english"):
        app = FastAPI()
        app.include_router(cohort_routes(store, cues))
        self.client = TestClient(app)

    def call(self, path, method="POST", reviewer="ann", **body):
        response = self.client.request(method, f"/api/searches{path}", json=body | {"reviewer": reviewer})
        return response.raise_for_status().json()

    def start(self, name="Effusion", description="Pleural effusion", **more):
        self.call("", "PUT", name=name, description=description, **more)
        return self.ready()

    def ready(self):
        wait_until(lambda: (standing := self.standing())["ready"] or standing["problem"], 300)
        return self

    def standing(self):
        return self.call("/1/standing", "GET")

    def next(self, reviewer="ann"):
        return self.call("/1/next", reviewer=reviewer)

    def order(self, order):
        self.call("/1/order", "PUT", order=order)

    def answer(self, case, verdict=None, **more):
        verdict = verdict or ("yes" if is_true(case["text"]) else "no")
        return self.call(f"/1/reads/{case['number']}/answers", verdict=verdict, **more)

    def read(self, count):
        cases = []
        for _ in range(count):
            cases.append(self.next())
            self.answer(cases[-1])
        return cases

    def file(self, name):
        return self.client.get(f"/api/searches/1/{name}").content


@pytest.fixture
def store(run):
    return with_index(new_store(run, reports(), labels=[]))


def test_the_likeliest_come_first_then_random_checks_until_all_are_read(store):
    app = App(store).start()
    cases = app.read(60)
    assert all(is_true(each["text"]) for each in cases[:6])
    assert [each["picked"] for each in cases] == ["likeliest"] * 12 + ["random"] * 48
    assert cases[0]["text"][slice(*cases[0]["passages"][0])] in FINDINGS
    assert not any(each["passages"] for each in cases[12:])
    assert len({each["id"] for each in cases}) == 60  # Spot checks too.
    assert app.next() is None
    assert [app.standing()[name] for name in ("found", "missed", "recall")] == [6, 0, 100]
    assert store.history() == []


def test_it_takes_just_the_reading_that_it_said(store):
    app = App(store).start()
    app.read(12)
    goal = app.standing()["goals"][0]
    app.read(goal["checks"] - 1)
    assert app.standing()["recall"] < goal["recall"]
    app.read(1)
    assert app.standing()["recall"] >= goal["recall"]


def test_every_unread_case_is_as_likely_to_be_drawn(run):
    store = with_index(new_store(run, reports(4, 1), labels=[]))
    searches = searches_module.Searches(store, "english")
    searches.preparation().thread.join()
    drawn = Counter()
    for turn in range(60):
        searches.log.set_order(number := searches.put(None, str(turn), "", ["r0"], None, "ann"), "random")
        drawn[searches.population.ids[searches.next_read(searches.log.search(number), "ann")[0].row]] += 1
    assert drawn.keys() == {"r1", "r2", "r3"}
    assert min(drawn.values()) > 10


def test_a_restart_goes_on_at_the_same_case_and_no_draw_can_be_passed_over(store):
    app = App(store).start()
    app.read(20)
    drawn, before = app.next(), app.standing()
    again = App(store).ready()
    assert again.standing() == before
    again.order("likeliest")
    assert again.next("bob") == drawn
    assert drawn["picked"] == "random"


def test_undo_brings_the_case_back_and_keeps_the_next_draw(store):
    app = App(store).start()
    app.order("random")
    answer = app.answer(first := app.next(), "yes")
    second = app.next()
    with pytest.raises(Conflict, match="not yours"):
        app.call(f"/1/reads/{first['number']}/undo", reviewer="bob", answer=answer)
    app.call(f"/1/reads/{first['number']}/undo", answer=answer)
    assert app.standing()["found"] == 0
    assert app.read(2) == [first, second]


def test_two_reviewers_get_different_cases_until_one_leaves(store, monkeypatch):
    app = App(store).start()
    anns, bobs = app.next("ann"), app.next("bob")
    assert anns["id"] != bobs["id"]
    app.answer(bobs, reviewer="bob")
    monkeypatch.setattr(searches_module, "LEASE_SECONDS", 0)
    assert app.next("bob")["id"] == anns["id"]
    standing = app.answer(anns, "no", reviewer="bob")
    with pytest.raises(Conflict, match="bob has answered"):
        app.answer(anns)
    app.answer(anns, replacing=standing)
    assert app.standing()["found"] == 2


def test_it_starts_from_one_known_case_and_takes_more_later(store):
    app = App(store).start(description="", known=["R0"])
    assert app.next()["id"] == "r3"
    with pytest.raises(UserError, match="picked r3 already"):
        app.start(number=1, known=["r3"])
    assert app.start(number=1, description="", known=["r0", "r1"]).standing()["found"] == 2


def test_it_starts_from_what_the_review_has_said_of_a_label(run):
    store = with_index(new_store(run, reports(), labels=["normal", "other"]))
    decide(store, 20, [0])  # Before there was such a label.
    add_label(store, "effusion")
    decide(store, 1, [0])
    decide(store, 1, [2])
    decide(store, 30, [0])
    decide(store, 31, None)
    store.undo(decide(store, 32, [2]), "ann")
    standing = App(store).start(description="", label=2).standing()
    assert (standing["read"], standing["found"], standing["checks"]["read"]) == (2, 1, 0)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"description": " "}, "Describe a true case"),
        ({"known": ["r0", "r99"]}, "No cases in this input have the id r99"),
        ({"name": " EFFUSION"}, "Another search has this name"),
        ({"number": 7}, "no such search"),
    ],
)
def test_a_bad_start_is_refused_whole(store, form, message):
    app = App(store).start()
    with pytest.raises(UserError, match=message):
        app.start(**{"name": "Other"} | form)
    assert len(app.call("/opening")["searches"]) == 1


def test_a_later_export_keeps_the_answers_but_not_the_sample(store):
    app = App(store).start()
    app.read(50)
    before, later = app.standing(), reports()
    later[0].text += " Addendum: the effusion has gone."
    take_in(store, [*later, Document("new", FINDINGS[0], own_id=True)], "later.csv", patients=False)
    app = App(store)
    assert stored_indexes(store.folder) == []
    with_index(store)
    standing = app.ready().standing()
    assert (standing["found"], standing["checks"]["read"], standing["missed"]) == (5, 0, 61 - 49)
    assert app.call("/1/statement", "GET")["left_out"] == 1
    app.order("likeliest")
    assert {each["id"] for each in app.read(2)} == {"r0", "new"}

    take_in(store, [Document("x", "The wrong file.")], "wrong.csv", patients=False)
    take_in(store, random.Random(0).sample(reports(), 60), "notes.csv", patients=False)
    assert App(with_index(store)).ready().standing() == before | {"order": "likeliest"}


def test_a_later_export_starts_with_the_likeliest_again(store):
    App(store).start().read(30)
    take_in(store, [*reports(), Document("new", FINDINGS[0], own_id=True)], "later.csv", patients=False)
    assert App(with_index(store)).ready().next()["id"] == "new"


def test_no_row_of_a_download_passes_for_a_random_sample(store, tmp_path):
    app = App(store).start()
    app.read(20)
    app.answer(app.next(), "unsure", comment="=1+1")
    rows = list(csv.DictReader(io.StringIO(app.file("cohort.csv?part=all").decode("utf-8-sig"))))
    assert Counter(row["label"] for row in rows) == {"yes": 6, "no": 14, "": 1}
    assert Counter(row["picked_as"] for row in rows) == {"likeliest": 12, "random": 9}
    assert rows[-1]["comment"] == "'=1+1"
    for name in ("cohort.csv", "cohort.xlsx", "cohort.jsonl"):
        (path := tmp_path / name).write_bytes(app.file(f"{name}?part=all"))
        labelled = [each for each in read_documents(str(path), ReadOptions(), labelled=True) if each.label]
        assert [each.chosen for each in labelled] == [True] * 20


def test_a_patient_is_one_case_with_a_row_for_each_note(run):
    patients = [
        patient(f"p{row}", "The heart is normal.", each.text) for row, each in enumerate(reports(20, 1))
    ]
    app = App(with_index(new_store(run, patients, labels=[]))).start()
    [case] = app.read(1)
    assert (case["id"], case["text"][slice(*case["passages"][0])]) == ("p0", FINDINGS[0])
    rows = [json.loads(line) for line in app.file("cohort.jsonl").splitlines()]
    assert [(row["patient"], row["id"], row["label"]) for row in rows] == [
        ("p0", f"p0-{at}", "yes") for at in (0, 1)
    ]
    assert "20 patient records" in app.call("/1/statement", "GET")["text"]


def test_a_failed_preparation_says_why(store):
    assert "which is no file" in App(store, cues="missing.ini").start().standing()["problem"]


@pytest.mark.slow
def test_a_damaged_index_is_counted_again_in_a_process(store):
    [path] = stored_indexes(store.folder)
    path.write_bytes(path.read_bytes()[:100])
    assert is_true(App(store).start().next()["text"])
