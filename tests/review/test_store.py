from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.review.changes import changes, moved_marks
from skin_tf.review.codebook import Codebook, with_descriptions
from skin_tf.review.drafts import Draft, Drafts
from skin_tf.review.intake import take_in
from skin_tf.review.records import Conflict, Decision, Mark
from skin_tf.review.score import spot_checks
from tests.review.reviews import add_label, decide, documents, new_store, note, patient


def standing(store):
    return {each.id: each.decision.labels for each in store.decided()}


def open_ids(store):
    cases = store.open_cases(999, held_out=False) + store.open_cases(999, held_out=True)
    return sorted(store.case(case).id for case in cases)


def test_the_file_is_its_owners_alone(run):
    assert new_store(run, documents(1)).path.stat().st_mode & 0o777 == 0o600


def test_of_two_reviewers_on_one_case_the_first_wins(run):
    store = new_store(run, documents(1))

    def attempt(label):
        with suppress(Conflict):
            store.decide(
                Decision(1, [label % 3], [], "", f"r{label}", None, False), replacing=None, revision=1
            )
            return f"r{label}"

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(attempt, range(8))))
    assert winners == [each.decision.reviewer for each in store.decided()]


def test_undo_restores_the_decision_before_but_never_another_persons_later_one(run):
    store = new_store(run, documents(1))
    first, second = decide(store, 1, [0]), decide(store, 1, [1], reviewer="bo")
    with pytest.raises(Conflict, match="bo has decided"):
        store.undo(first, "ann")
    with pytest.raises(Conflict, match="is bo's"):
        store.undo(second, "ann")
    store.undo(second, "bo")
    assert standing(store) == {"n0": [0]}
    with pytest.raises(Conflict, match="already"):
        store.undo(second, "bo")
    store.undo(first, "ann")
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
def test_a_decision_that_does_not_fit_is_refused(run, labels, marks, message):
    store = new_store(run, [patient("p", "One.", "Two.")])
    with pytest.raises(UserError, match=message):
        decide(store, 1, labels, marks)
    assert standing(store) == {}


def test_a_label_that_was_given_stays_and_an_id_is_never_used_again(run):
    store = new_store(run, documents(2))
    decide(store, 1, [2])
    codebook = store.codebook()
    first, second, third = codebook.rows()
    for changed, message in [
        (codebook.with_labels([first, second]), "C has been given"),
        (codebook.with_kind(multi_label=True), "stays single-label"),
        (codebook.with_labels([first, second, (2, "a ", [])]), "same name"),
    ]:
        with pytest.raises(UserError, match=message):
            store.set_codebook(changed)
    store.set_codebook(codebook.with_labels([third, first]))
    add_label(store, "D")
    assert list(store.codebook().names.items()) == [(2, "C"), (0, "A"), (3, "D")]
    with pytest.raises(Conflict):
        store.set_codebook(codebook.with_labels([third, second]))
    with pytest.raises(Conflict, match="labels have just been changed"):
        store.decide(Decision(2, [0], [], "", "ann", None, False), replacing=None, revision=codebook.revision)


def test_a_descriptions_file_changes_only_what_has_changed_in_it():
    codebook, taken = with_descriptions(Codebook(), {"A": ["one", "two"], "B": ["three"]}, {})
    edited = codebook.with_labels([(0, "Apple", ["one", "two", "mine"]), (1, "B", [])])
    assert with_descriptions(edited, {"A": ["one", "two"], "B": ["three"]}, taken)[0] == edited
    later, _ = with_descriptions(edited, {"A": ["one", "four"], "C": ["five"]}, taken)
    assert later.rows() == [(0, "Apple", ["one", "mine", "four"]), (1, "B", []), (2, "C", ["five"])]
    # Version 1 recorded neither the file nor a label's former names.
    old = Codebook().with_labels([(None, "Apple", ["one"])])
    assert with_descriptions(old, {"A": ["one"]}, {})[0] == old


def test_agreeing_keeps_the_author_and_changing_does_not(run):
    store = new_store(run, documents(1))
    for labels, reviewer in [([0], "ann"), ([1], "bo"), ([1], "cy"), ([1], "bo")]:
        decide(store, 1, labels, reviewer=reviewer)
    (decided,) = store.decided()
    assert (decided.first.reviewer, decided.author.reviewer, decided.agreed_by) == ("ann", "bo", ["cy"])


def test_decisions_follow_their_texts_when_a_file_without_ids_is_reordered(run):
    def rows(*texts):
        return [Document(row, text) for row, text in enumerate(texts, 1)]

    store = new_store(run, rows("one", "same", "same"))
    decide(store, 1, [0])
    decide(store, 2, [1])
    take_in(store, rows("new", "same", "same", "one"), "notes.csv", patients=False)
    assert (standing(store), open_ids(store)) == ({4: [0], 2: [1]}, [1, 3])


def test_a_decision_stands_for_the_notes_that_it_covered(run):
    first = [patient("kept", "One."), patient("grown", "Two."), patient("dropped", "Secret three.")]
    store = new_store(run, first)
    decide(store, 1, [0])
    decide(store, 2, [1])
    take_in(store, [patient("grown", "Two.", "More."), patient("new", "Four.")], "next.csv", patients=True)
    assert (standing(store), open_ids(store)) == ({"kept": [0], "grown": [1]}, ["grown", "new"])
    assert (store.changed_cases(), store.case_of(store.decided(2)[0].decision).text) == ([2], "Two.")
    assert b"Secret" not in store.path.read_bytes()
    decide(store, 2, None)
    assert (standing(store)["grown"], open_ids(store)) == ([1], ["new"])
    decide(store, 2, [2])
    take_in(store, first, "notes.csv", patients=True)
    assert (standing(store), open_ids(store)) == ({"kept": [0], "grown": [1]}, ["dropped"])


def test_marks_and_drafts_follow_their_words_into_a_new_text(run):
    store = new_store(run, [patient("p", "No mass.", "Lost.", "Left: No mass.")], multi_label=True)
    old = store.case(1)
    marks = [Mark(11, 16, 0), Mark(25, 33, 1)]
    Drafts(store).put("ann", old, Draft([0, 1], marks, "Half"))
    take_in(store, [patient("p", "Early.", "No mass.", "Left: No mass.")], "next.csv", patients=True)
    new = store.case(1)
    assert (changes(old, new), moved_marks(marks, old, new)) == (([(0, 6)], 1), [Mark(26, 34, 1)])
    assert Drafts(store).get("ann", new) == Draft([0, 1], [Mark(26, 34, 1)], "Half")


def test_a_document_shows_its_addendum_and_a_repeated_id_is_never_guessed(run):
    def rows(*pairs):
        return [Document(name, text, own_id=True) for name, text in pairs]

    store = new_store(run, rows(("a", "Benign. Signed."), ("b", "One."), ("b", "Two.")))
    for case in (1, 2, 3):
        decide(store, case, [0])
    later = rows(("b", "Four."), ("a", "Benign. Addendum. Signed."), ("b", "Three."))
    take_in(store, later, "next.csv", patients=False)
    assert store.changed_cases() == [1]
    assert changes(store.case_of(store.decided(1)[0].decision), store.case(1)).new == [(8, 18)]


def test_an_input_that_fails_changes_nothing(run):
    def damaged():
        yield Document("other", "text", own_id=True)
        raise UserError("Row 2 is damaged.")

    store = new_store(run, documents(2))
    decide(store, 1, [0])
    for cases, patients, message in [
        (damaged(), False, "Row 2"),
        ([], False, "no documents"),
        ([], True, "Leave out"),
    ]:
        with pytest.raises(UserError, match=message):
            take_in(store, cases, "other.csv", patients=patients)
    assert open_ids(store) == ["n1"]


def test_a_fifth_is_held_out_and_copies_and_groups_stay_together(run):
    copies = [Document(row, f"text {row % 500}") for row in range(1000)]
    grouped = [Document(row, f"note {row}", group=f"g{row % 50}") for row in range(200)]
    store = new_store(run, copies + grouped)
    held_out = set(store.open_cases(9999, held_out=True))
    assert 70 < len(held_out & set(range(1, 501))) < 130
    assert all((case in held_out) == (case + 500 in held_out) for case in range(1, 501))
    assert all((case in held_out) == (case + 50 in held_out) for case in range(1001, 1151))
    assert 0 < len(held_out & set(range(1001, 1051))) < 25


def test_near_copies_share_a_side_even_across_exports(run):
    reports = [note([], row, sentences=30) for row in range(40)]
    store = new_store(run, [Document(f"a{row}", text, own_id=True) for row, text in enumerate(reports)])
    sides = [store.case(case).held_out for case in range(1, 41)]
    for case in range(1, 41):
        decide(store, case, [0])
    finals = [Document(f"b{row}", f"{text} Signed today.", own_id=True) for row, text in enumerate(reports)]
    take_in(store, finals, "next.csv", patients=False)
    assert [store.case(case).held_out for case in range(41, 81)] == sides != [False] * 40


def test_a_spot_check_that_becomes_a_copy_of_a_taught_case_is_not_scored(run):
    cases = documents(20)
    store = new_store(run, cases)
    (taught,), (check, other) = store.open_cases(1, held_out=False), store.open_cases(2, held_out=True)
    for case in (taught, check, other):
        decide(store, case, [0])
    cases[check - 1].text = cases[taught - 1].text
    take_in(store, cases, "next.csv", patients=False)
    assert store.case(check).held_out
    assert [each.decision.case for each in spot_checks(store.decided())] == [other]
