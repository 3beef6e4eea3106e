import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from skin_tf.data.documents import Document
from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.review.intake import take_in
from skin_tf.review.records import Case, Codebook, Conflict, Decision, Mark
from skin_tf.review.store import Store
from tests import toy
from tests.review.reviews import decide, documents, new_store, patient

FROZEN = toy.ROOT / "tests" / "fixtures" / "review_1"  # Never written again.


def standing(store):
    return {each.id: each.decision.labels for each in store.decided()}


def open_ids(store):
    cases = store.open_cases(999, held_out=False) + store.open_cases(999, held_out=True)
    return sorted(store.case(case).id for case in cases)


def test_a_review_of_version_1_opens_and_goes_on(tmp_path):
    store = Store(shutil.copytree(FROZEN, tmp_path / "run"))
    store.prepare()
    assert store.task() == Codebook(["A", 2], [["There is an apple."], []], True, 1)
    notes = [Note("p1-0", None, 0, 11), Note("p1-1", None, 14, 23)]
    assert store.case(1) == Case(1, "p1", "Größe 😀 ok.\n\x1e\nAn apple.", notes, {}, None, False)
    first, skipped = (each.decision for each in store.decided())
    assert replace(first, time="") == Decision(
        1, [0], [Mark(14, 23, 0)], "Clear.", "ann", None, False, 2, "", 1
    )
    assert (skipped.case, skipped.labels, skipped.reviewer) == (2, None, "bo")
    assert store.answers() == {("review", 1): {3: [0, 1]}}

    cases = [patient("p3", "A berry."), patient("p1", "Größe 😀 ok.", "An apple."), patient("p2", "Nothing.")]
    take_in(store, cases, "notes.csv", patients=True)
    assert open_ids(store) == ["p3"]
    decide(store, 3, [])
    assert standing(store) == {"p1": [0], "p2": None, "p3": []}


def test_the_file_is_its_owners_alone(tmp_path):
    assert new_store(tmp_path, documents(1)).path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "Upgrade skin-tf"),
        ("CREATE TABLE other (a)", "another program"),
        ("", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_left(tmp_path, statement, message):
    store = Store(tmp_path)
    if statement:
        with closing(sqlite3.connect(store.path)) as connection:
            connection.execute(statement)
    else:
        store.path.write_bytes(b"not a database" * 100)
    before = store.path.read_bytes()
    with pytest.raises(UserError, match=message):
        store.prepare()
    assert store.path.read_bytes() == before


def test_of_two_reviewers_on_one_case_the_first_wins(tmp_path):
    store = new_store(tmp_path, documents(1))

    def attempt(label):
        with suppress(Conflict):
            store.decide(
                Decision(1, [label % 3], [], "", f"r{label}", None, False), replacing=None, task_revision=1
            )
            return f"r{label}"

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(attempt, range(8))))
    assert winners == [each.decision.reviewer for each in store.decided()]


def test_undo_restores_the_decision_before_but_never_another_persons_later_one(tmp_path):
    store = new_store(tmp_path, documents(1))
    first, second = decide(store, 1, [0]), decide(store, 1, [1], reviewer="bo")
    with pytest.raises(Conflict, match="bo has decided"):
        store.undo(first)
    store.undo(second)
    assert standing(store) == {"n0": [0]}
    with pytest.raises(Conflict, match="already"):
        store.undo(second)
    store.undo(first)
    assert (standing(store), open_ids(store)) == ({}, ["n0"])


@pytest.mark.parametrize(
    ("labels", "marks", "message"),
    [
        ([3], [], "no such label"),
        ([-1], [], "no such label"),
        ([], [], "one label"),
        ([0, 1], [], "one label"),
        ([0], [(2, 9)], "within one note"),
        ([0], [(2, 2)], "within one note"),
        ([0], [(0, 2, 1)], "does not have"),
    ],
)
def test_a_decision_that_does_not_fit_is_refused(tmp_path, labels, marks, message):
    store = new_store(tmp_path, [patient("p", "One.", "Two.")])
    with pytest.raises(UserError, match=message):
        decide(store, 1, labels, marks)
    assert standing(store) == {}


def test_labels_can_grow_and_be_renamed_once_in_use(tmp_path):
    store = new_store(tmp_path, documents(2))
    decide(store, 1, [2])
    task = store.task()
    for change, message in [
        ({"labels": ["A", "B"]}, "cannot be removed"),
        ({"multi_label": True}, "stays single-label"),
        ({"labels": ["A", "B", "a "]}, "same name"),
    ]:
        with pytest.raises(UserError, match=message):
            store.set_task(replace(task, **change))
    store.set_task(replace(task, labels=["A", "B", "Cherry"]).described("D", ["A date."]))
    assert store.task().labels == ["A", "B", "Cherry", "D"]
    with pytest.raises(Conflict):
        store.set_task(task.described("E", []))
    with pytest.raises(Conflict, match="labels have just been changed"):
        store.decide(
            Decision(2, [0], [], "", "ann", None, False), replacing=None, task_revision=task.revision
        )


def test_decisions_follow_their_texts_when_a_file_without_ids_is_reordered(tmp_path):
    def rows(*texts):
        return [Document(row, text) for row, text in enumerate(texts, 1)]

    store = new_store(tmp_path, rows("one", "same", "same"))
    decide(store, 1, [0])
    decide(store, 2, [1])
    take_in(store, rows("new", "same", "same", "one"), "notes.csv", patients=False)
    assert (standing(store), open_ids(store)) == ({4: [0], 2: [1]}, [1, 3])


def test_another_input_keeps_the_decisions_and_asks_again_where_a_text_changed(tmp_path, caplog):
    first = [patient("kept", "One."), patient("grown", "Two."), patient("dropped", "Secret three.")]
    store = new_store(tmp_path, first)
    decide(store, 1, [0])
    decide(store, 2, [1])
    take_in(store, [patient("grown", "Two.", "More."), patient("new", "Four.")], "next.csv", patients=True)
    assert (standing(store), open_ids(store)) == ({"kept": [0]}, ["grown", "new"])
    assert "1 decided case(s) has changed" in caplog.text
    assert b"Secret" not in store.path.read_bytes()
    take_in(store, first, "notes.csv", patients=True)
    assert (standing(store), open_ids(store)) == ({"kept": [0], "grown": [1]}, ["dropped"])


def test_an_input_that_fails_changes_nothing(tmp_path):
    def damaged():
        yield Document("other", "text", own_id=True)
        raise UserError("Row 2 is damaged.")

    store = new_store(tmp_path, documents(2))
    decide(store, 1, [0])
    for cases, patients, message in [
        (damaged(), False, "Row 2"),
        ([], False, "no documents"),
        ([], True, "Leave out"),
    ]:
        with pytest.raises(UserError, match=message):
            take_in(store, cases, "other.csv", patients=patients)
    assert open_ids(store) == ["n1"]


def test_a_fifth_is_held_out_and_copies_and_groups_stay_together(tmp_path):
    copies = [Document(row, f"text {row % 500}") for row in range(1000)]
    grouped = [Document(row, f"note {row}", group=f"g{row % 50}") for row in range(200)]
    store = new_store(tmp_path, copies + grouped)
    held_out = set(store.open_cases(9999, held_out=True))
    assert 70 < len(held_out & set(range(1, 501))) < 130
    assert all((case in held_out) == (case + 500 in held_out) for case in range(1, 501))
    assert all((case in held_out) == (case + 50 in held_out) for case in range(1001, 1151))
    assert 0 < len(held_out & set(range(1001, 1051))) < 25
