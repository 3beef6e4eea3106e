"""The worker's decisions, the queue and the score, on a stand-in for the classifier."""

import os
import shutil
from types import SimpleNamespace

import pytest

from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.review.adviser import Adviser
from skin_tf.review.model import Model
from skin_tf.review.queue import Queue
from skin_tf.review.records import Advice, Codebook, Conflict, Mark
from skin_tf.review.score import progress
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.review.reviews import LABELS, decide, deciding_sentence, documents, new_store, note, patient, truth
from tests.review.stand_in import StandIn


class Session:
    def __init__(self, store, kind=StandIn):
        self.store, self.told = store, []
        self.adviser = Adviser(store, kind, {}, self.told.append)

    def advice(self, *shown):
        self.adviser.catch_up(shown)
        return self.told[-1]

    def label(self, count, held_out=False):
        cases = self.store.open_cases(count, held_out=held_out)
        for case in cases:
            decide(self.store, case, truth(self.store, case))
        return cases

    def progress(self):
        source = self.advice().source
        return progress(self.store.task(), self.store.decided(), self.store.answers(), source)

    def kept(self):
        folder = RunFolder(self.store.path.parent)
        return folder.description(folder.latest())


@pytest.fixture
def session(tmp_path):
    return Session(new_store(tmp_path, documents(120)))


def store_model(folder, labels):
    """A model from an hour ago, for which the three markers mean `labels`."""
    StandIn().fit([deciding_sentence(label) for label in LABELS], labels).save(folder)
    snapshot = folder / RunFolder(folder).latest()
    os.utime(snapshot, (snapshot.stat().st_mtime - 3600,) * 2)
    return snapshot.name


def test_the_queue_is_the_classifiers_choice_with_or_without_a_model(session):
    store, advice = session.store, session.advice()
    lengths = sorted(len(store.case(case).text) for case in store.open_cases(999, held_out=False))
    assert [len(store.case(case).text) for case in advice.order] == lengths[:16]
    assert (advice.source, advice.busy, advice.problem, advice.suggestions) == (None, False, None, {})

    done = session.label(12)
    on_screen = store.open_cases(999, held_out=False)[-1]
    advice = session.advice(on_screen)
    assert (advice.source, advice.trained_on, len(advice.order)) == ("review", 12, 16)
    assert not {*done} & {*advice.order}
    for case in [*advice.order, on_screen]:
        (label,), (start, end, _) = advice.suggestions[case].labels, advice.suggestions[case].evidence[0]
        assert [label] == truth(store, case)
        assert store.case(case).text[start:end] == deciding_sentence(LABELS[label])


def test_descriptions_alone_give_suggestions_with_evidence_in_the_right_note(tmp_path):
    cases = [patient(f"p{row}", "Seen today.", f"Rested {row}. A berry.") for row in range(3)]
    store = new_store(tmp_path, cases, multi_label=True)
    store.set_task(store.task().described("C", ["cherry"]).described("B", ["berry"]))
    advice = Session(store).advice()
    suggestion = advice.suggestions[advice.order[0]]
    assert (advice.trained_on, suggestion.labels, suggestion.evidence) == (0, [1], [Mark(24, 32, 1)])
    assert suggestion.probabilities[0] is None and suggestion.probabilities[1] > 0.5


def test_spot_checks_and_skips_are_never_trained_on(session):
    store = session.store
    session.label(5, held_out=True)
    *taught, skipped = session.label(10)
    decide(store, skipped, None)
    decide(store, taught[-1], [1], [(0, 4, 1)])
    store.remember("layout", {"text_column": "note"})
    session.adviser.keep(None)
    assert session.kept()["given"]["texts"] == [store.case(case).text for case in taught]
    assert session.kept()["given"]["evidence"][-1] == [[0, 4, "B"]]
    assert session.kept()["training"]["layout"] == {"text_column": "note"}


def test_a_wrong_label_is_disputed_until_it_is_looked_at_again(session):
    store, case = session.store, session.label(30)[0]
    wrong = [(truth(store, case)[0] + 1) % 3]
    assert session.advice().disputes == {}
    number = decide(store, case, wrong)
    assert {key: each.labels for key, each in session.advice().disputes.items()} == {
        number: truth(store, case)
    }
    assert Queue(store).next_case("tab", session.advice(), disputed=True) == case
    decide(store, case, wrong, rechecked=True)
    assert Queue(store).next_case("tab", session.told[-1], disputed=True) is None
    assert session.advice().disputes == {}


def test_the_score_and_the_curve(session):
    store = session.store
    for _ in range(10):
        session.label(4)
        session.advice()
    *_, wrong, _, skipped = session.label(11, held_out=True)
    decide(store, wrong, [(truth(store, wrong)[0] + 1) % 3])
    decide(store, skipped, None)
    found = session.progress()
    # Wilson's interval for 9 of 10, from the formula.
    assert found["score"] == pytest.approx({"right": 9, "cases": 10, "low": 0.5958, "high": 0.9821}, abs=1e-4)
    assert [(point["trained_on"], point["cases"]) for point in found["curve"]] == [
        (count, 10) for count in (4, 12, 20, 28, 40)
    ]
    assert found["gain"] == {"since": 20, "cases": 10, "won": 0, "lost": 0}
    totals = {name: sum(label[name] for label in found["labels"]) for name in found["labels"][0]}
    assert (totals, found["skipped_checks"]) == ({"taught": 40, "found": 9, "missed": 1, "added": 1}, 1)
    assert Session(store).progress() == found


def test_scoring_waits_for_a_reviewer_who_keeps_ahead_of_the_fits(session):
    class Outpaced(StandIn):
        def fit(self, texts, labels, **rest):
            if len(texts) < 15:
                session.label(1)
            return super().fit(texts, labels, **rest)

    session, scored = Session(session.store, Outpaced), []
    session.label(9)
    for _ in range(7):
        session.advice()
        scored.append(max(count for _, count in session.store.answers()))
    assert scored == [9, 9, 9, 9, 13, 13, 15]


@pytest.mark.parametrize(("labels", "leader"), [(["A", "B", "C"], "run"), (["A", "C", "B"], "review")])
def test_the_runs_model_leads_until_it_is_beaten(session, tmp_path, labels, leader):
    store_model(tmp_path, labels)
    assert session.advice().source == "run"
    session.label(19)
    assert session.advice().source == "run"
    session.label(5)
    session.label(9, held_out=True)
    assert session.advice().source == leader
    found = session.progress()
    assert found["score"]["right"] == 9
    assert (found["run_score"]["right"] == 9) == (leader == "run")


def test_a_model_is_not_scored_on_decisions_that_it_may_have_been_trained_on(session, tmp_path):
    session.label(3, held_out=True)
    store_model(tmp_path, LABELS)
    os.utime(tmp_path / RunFolder(tmp_path).latest())
    session.label(2, held_out=True)
    assert session.progress()["run_score"]["cases"] == 2


def test_keeping_replaces_only_the_model_that_the_user_was_shown(session, tmp_path):
    with pytest.raises(UserError, match="no model yet"):
        session.adviser.keep(None)
    session.label(9)
    name = store_model(tmp_path, LABELS)
    for agreed in (None, "model-train-00000000"):
        with pytest.raises(Conflict):
            session.adviser.keep(agreed)
    assert RunFolder(tmp_path).latest() == name
    session.adviser.keep(name)
    assert len(session.kept()["given"]["texts"]) == 9
    assert Session(session.store).advice().source == "review"


@pytest.mark.parametrize(
    ("useful", "tried_at"), [(False, [16, 20, 25, 26]), (True, [16, 19, 20, 24, 25, 26])]
)
def test_a_reader_that_adds_nothing_rests_but_not_for_the_kept_model(session, useful, tried_at):
    tried = []

    class Reading(StandIn):
        def __init__(self, frozen_reader=True, **settings):
            super().__init__(**settings)
            self.reads = frozen_reader
            self.model.part_weights = {"frozen_reader": 1.0} if frozen_reader and useful else {}

        def fit(self, texts, labels, **rest):
            tried.extend([len(texts)] * self.reads)
            return super().fit(texts, labels, **rest)

    session = Session(session.store, Reading)
    for more in (16, 3, 1, 4, 1, 1):
        session.label(more)
        session.advice()
    session.adviser.keep(None)
    assert tried == tried_at


def test_a_failed_fit_is_reported_without_text_and_is_not_kept(session):
    class Fragile(StandIn):
        def fit(self, texts, labels, **rest):
            if len(texts) == 10:
                raise RuntimeError(texts[0])
            return super().fit(texts, labels, **rest)

    session = Session(session.store, Fragile)
    session.label(9)
    session.advice()
    session.label(1)
    advice = session.advice()
    assert advice.problem.startswith("RuntimeError at") and "was seen" not in advice.problem
    assert advice.suggestions
    with pytest.raises(UserError, match="RuntimeError"):
        session.adviser.keep(None)
    session.label(1)
    assert session.advice().problem is None


def test_every_fifth_case_is_a_spot_check_and_all_are_reached(tmp_path):
    store = new_store(tmp_path, [Document(row, note([], row)) for row in range(40)])
    queue, held_out = Queue(store), []
    advice = Advice(order=store.open_cases(999, held_out=False)[:-4:-1])
    while (case := queue.next_case("tab", advice, disputed=False)) is not None:
        held_out.append(store.case(case).held_out)
        decide(store, case, [0])
    assert [each.decision.case for each in store.decided()[:3]] == advice.order
    assert (held_out[:15], len(held_out)) == ([False, False, False, False, True] * 3, 40)


def test_two_pages_get_different_cases(session):
    queue = Queue(session.store)
    first, second, again = (queue.next_case(page, Advice(), disputed=False) for page in ("a", "b", "a"))
    assert first == again != second


def test_the_real_classifier_from_a_released_model_and_from_two_labels(tmp_path):
    from skin_tf import Classifier

    run = shutil.copytree(toy.ROOT / "tests" / "fixtures" / "format_1" / "run", tmp_path / "run")
    store, told = new_store(run, documents(12)), []
    adviser = Adviser(store, Classifier, {"frozen_reader": False}, told.append)
    for label, case in enumerate(store.open_cases(2, held_out=False)):
        decide(store, case, [label], [(0, 3, label)])
    adviser.catch_up([])
    advice = told[-1]
    assert (advice.problem, advice.source, advice.trained_on) == (None, "run", 2)
    expected = Classifier.load(run).predict([store.case(case).text for case in advice.order])
    assert [LABELS[advice.suggestions[case].labels[0]] for case in advice.order] == expected.tolist() != []


def test_out_of_fold_answers_use_each_labels_own_threshold():
    classifier = SimpleNamespace(
        classes_=["B", "A"],
        model=SimpleNamespace(thresholds=[0.2, 0.7]),
        held_out_probabilities_=[[0.3, 0.6], [0.1, 0.8]],
    )
    model = Model(classifier, Codebook(["A", "B"], [[], []], multi_label=True), ["first", "second"])
    assert [answer.labels for _, answer in model.out_of_fold()] == [[1], [0]]
