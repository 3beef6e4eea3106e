"""Each format of review.sqlite, from its frozen file, and where a review is kept."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.review import format_1
from skin_tf.review.codebook import Choice
from skin_tf.review.drafts import Draft, Drafts
from skin_tf.review.folder import move_out_of, review_folder
from skin_tf.review.intake import take_in
from skin_tf.review.records import Case, Decision, Mark
from skin_tf.review.store import Store
from tests import toy
from tests.review.reviews import decide, documents, new_store, patient, store_of

FROZEN = toy.ROOT / "tests" / "fixtures"  # Never written again.


def opened(name, run):
    shutil.copytree(FROZEN / name, run)
    store = store_of(run)
    assert move_out_of(run, store.folder)
    store.prepare()
    return store


def standing(store):
    return {each.id: (each.decision.labels, each.comment, each.changed) for each in store.decided()}


def test_version_1_leaves_the_run_folder_and_goes_on(run):
    store = opened("review_1", run)
    assert (list(run.iterdir()), store.path.stat().st_mode & 0o777) == ([], 0o600)
    codebook = store.codebook()
    assert (codebook.labels, codebook.multi_label) == (
        [Choice(0, "A", ["There is an apple."]), Choice(1, 2)],
        True,
    )
    notes = [Note("p1-0", None, 0, 11), Note("p1-1", None, 14, 23)]
    assert store.case(1) == Case(1, 1, "p1", "Größe 😀 ok.\n\x1e\nAn apple.", notes, {}, 0, False)
    first, undone, skipped = store.history()
    assert replace(first, time="") == Decision(
        1, [0], [Mark(14, 23, 0)], "Clear.", "ann", None, False, [0, 1], 1, "model", number=1
    )
    assert (undone.labels, undone.undone) == ([1], "2026-12-26T11:15:23.600+00:00")
    assert (skipped.case, skipped.labels, skipped.reviewer) == (2, None, "bo")
    assert store.answers() == {("review", 1): {3: [0, 1]}}

    cases = [patient("p3", "A berry."), patient("p1", "Größe 😀 ok.", "An apple."), patient("p2", "Nothing.")]
    take_in(store, cases, "notes.csv", patients=True)
    assert store.open_cases(9, held_out=False) == [3]
    decide(store, 3, [])
    assert standing(store) == {"p1": ([0], "Clear.", False), "p2": (None, "", False), "p3": ([], "", False)}


def test_version_1_gets_back_the_decisions_that_it_had_set_aside(run):
    store = opened("review_1_set_aside", run)
    assert standing(store) == {
        "p1": ([2], "It changed.", False),
        "p2": ([1], "In the second note.", True),
        "p3": ([2], "", False),
        "p4": (None, "Unreadable.", True),
    }
    decided = {each.id: each for each in store.decided()}
    assert [(each.labels, each.reviewer) for each in decided["p1"].decisions] == [([0], "ann"), ([2], "bo")]
    assert not decided["p1"].held_out  # Its second text was a spot check, but its first had been taught.
    ((start, end, _),) = decided["p2"].decision.marks
    assert store.case_of(decided["p2"].decision).text[start:] == "A berry." and end == start + 8
    assert sorted(store.case(case).id for case in store.changed_cases()) == ["p2", "p4"]
    assert store.count_open() == 3


def test_a_migration_that_fails_changes_nothing(run, monkeypatch):
    def full_disk(connection):
        raise sqlite3.OperationalError("database or disk is full")

    store = Store(shutil.copytree(FROZEN / "review_1", run))
    before = store.path.read_bytes()
    monkeypatch.setattr(format_1, "_decisions", full_disk)
    with pytest.raises(UserError, match="disk is full"):
        store.prepare()
    assert store.path.read_bytes() == before


def test_version_2_opens(run):
    store = opened("review_2", run)
    assert store.codebook().labels == [
        Choice(2, "C"),
        Choice(0, "Apple", ["There is an apple."], ["A"]),
        Choice(1, "B"),
        Choice(3, "D"),
    ]
    assert standing(store) == {
        "p1": ([0], "Clear.", True),
        "p2": ([1], "", False),
        "p3": (None, "Blurred.", False),
    }
    grown, agreed, _ = store.decided()
    assert (agreed.author.reviewer, agreed.agreed_by, agreed.decision.offered) == ("ann", ["bo"], [0, 1, 2])
    assert [bool(each.undone) for each in store.history(2)] == [False, True, False]
    assert store.case_of(grown.decision).text == "Größe 😀 ok.\n\x1e\nAn apple."
    assert Drafts(store).get("bo", store.case(1)) == Draft([0, 2], [Mark(26, 35, 2)], "Not sure ye")
    assert store.answers() == {("review", 1): {4: [1]}}


def test_a_move_that_was_cut_short_is_finished_and_two_reviews_are_never_merged(run):
    store = store_of(run)
    for folder in (run, store.folder):
        shutil.copytree(FROZEN / "review_1", folder)
    assert move_out_of(run, store.folder) and not move_out_of(run, store.folder)
    shutil.copy(FROZEN / "review_1_set_aside" / "review.sqlite", run)
    with pytest.raises(UserError, match="two reviews"):
        move_out_of(run, store.folder)
    assert (run / "review.sqlite").exists()


def test_a_review_is_never_inside_the_run_folder_or_off_its_disk(run, monkeypatch):
    assert review_folder(run) == run.with_name("run.review")
    with pytest.raises(UserError, match="outside --output_dir"):
        review_folder(run, str(run / "inside"))
    monkeypatch.setattr(Path, "is_mount", lambda path: path == run)
    with pytest.raises(UserError, match="Give --review_dir"):
        review_folder(run)
    assert review_folder(run, str(run.with_name("elsewhere"))) == run.with_name("elsewhere")


def test_a_share_with_no_modes_will_do(run, monkeypatch):
    def refuse(path, mode):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(Path, "chmod", refuse)
    assert new_store(run, documents(1)).count_open() == 1


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "Upgrade skin-tf"),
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
