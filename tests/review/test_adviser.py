"""The worker's decisions, the queue and the score, on a stand-in for the classifier."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.review.adviser import Adviser
from skin_tf.review.codebook import with_descriptions
from skin_tf.review.intake import take_in
from skin_tf.review.model import Model
from skin_tf.review.queue import Queue
from skin_tf.review.records import Advice, Conflict, Mark
from skin_tf.review.run_models import RunModels
from skin_tf.review.score import progress
from skin_tf.review.tables import Tables
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.review.reviews import (
    LABELS,
    add_label,
    decide,
    decide_rightly,
    deciding_sentence,
    documents,
    new_store,
    note,
    patient,
    rename,
    store_model,
    truth,
)
from tests.review.stand_in import StandIn, StandInTables

FROZEN = toy.ROOT / "tests" / "fixtures"


class Session:
    def __init__(self, store, kind=StandIn, tables=StandInTables, **settings):
        self.store, self.told = store, []
        self.run = RunModels(store, RunFolder(store.folder.with_suffix("")))
        self.adviser = Adviser(self.run, kind, tables, settings, self.told.append)

    def advice(self, *shown):
        self.adviser.catch_up(shown)
        return self.told[-1]

    def label(self, count, held_out=False):
        return decide_rightly(self.store, count, held_out)

    def progress(self):
        assert self.advice().problem is None
        return progress(self.store.codebook(), self.store.decided(), self.store.answers())

    def keep(self):
        proposal = self.adviser.propose()
        self.adviser.keep(proposal["token"])
        return proposal

    def kept(self):
        return self.run.folder.description(self.run.folder.latest())


@pytest.fixture
def session(run):
    return Session(new_store(run, documents(120)))


def answers_of(run):
    return [
        each.label or each.labels for each in StandIn.load(run).explain(list(map(deciding_sentence, LABELS)))
    ]


def test_the_queue_is_the_classifiers_choice_with_or_without_a_model(session):
    store, advice = session.store, session.advice()
    lengths = sorted(len(store.case(case).text) for case in store.open_cases(999, held_out=False))
    assert [len(store.case(case).text) for case in advice.order] == lengths[:16]
    assert (advice.source, advice.busy, advice.problem, advice.suggestions) == (None, False, None, {})

    done = session.label(12)
    on_screen = store.open_cases(999, held_out=False)[-1]
    advice = session.advice(on_screen)
    assert (advice.source, advice.trained_on, len(advice.order)) == ("fresh", 12, 16)
    assert not {*done} & {*advice.order}
    for case in [*advice.order, on_screen]:
        (label,), (start, end, _) = advice.suggestions[case].labels, advice.suggestions[case].evidence[0]
        assert [label] == truth(store, case)
        assert store.case(case).text[start:end] == deciding_sentence(LABELS[label])


def test_descriptions_alone_give_suggestions_with_evidence_in_the_right_note(run):
    cases = [patient(f"p{row}", "Seen today.", f"Rested {row}. A berry.") for row in range(3)]
    store = new_store(run, cases, multi_label=True)
    store.set_codebook(with_descriptions(store.codebook(), {"C": ["cherry"], "B": ["berry"]}, {})[0])
    advice = Session(store).advice()
    suggestion = advice.suggestions[advice.order[0]]
    assert (advice.trained_on, suggestion.labels, suggestion.evidence) == (0, [1], [Mark(24, 32, 1)])
    assert 0 not in suggestion.probabilities and suggestion.probabilities[1] > 0.5


def test_spot_checks_and_skips_are_never_trained_on(session):
    store = session.store
    session.label(5, held_out=True)
    taught = session.label(9)
    decide(store, store.open_cases(1, held_out=False)[0], None)
    decide(store, taught[-1], [1], [(0, 4, 1)])
    store.remember("layout", {"text_column": "note"})
    session.keep()
    assert session.kept()["given"]["texts"] == [store.case(case).text for case in taught]
    assert session.kept()["given"]["evidence"][-1] == [[0, 4, "B"]]
    assert session.kept()["given"]["chosen_by"] == ["model"] * 9
    assert session.kept()["training"]["layout"] == {"text_column": "note"}


def test_a_wrong_label_is_disputed_with_evidence_until_it_is_looked_at_again(session):
    store, case = session.store, session.label(30)[0]
    (right,) = truth(store, case)
    assert session.advice().disputes == {}
    number = decide(store, case, [(right + 1) % 3])
    ((disputed, dispute),) = session.advice().disputes.items()
    start, end, _ = dispute.answer.evidence[0]
    assert (disputed, dispute.answer.labels) == (number, [right])
    assert store.case(case).text[start:end] == deciding_sentence(LABELS[right])
    decide(store, case, [(right + 1) % 3], rechecked=True)
    assert session.advice().disputes == {}


def test_a_trained_model_disputes_from_the_first_decision_and_the_grossest_first(run):
    store_model(run, multi_label=True)
    cases = [Document(row, note(labels, row)) for row, labels in enumerate(["A", "ABC", "B", "AC"])]
    store = new_store(run, cases, multi_label=True)
    one, three, _, two = (decide(store, case, labels) for case, labels in enumerate([[], [], [1], []], 1))
    assert list(Session(store).advice().disputes) == [three, two, one]


def test_evidence_is_found_for_a_label_that_the_model_does_not_give(run):
    store_model(run)
    text = f"{deciding_sentence('A')} Nothing. {deciding_sentence('B')}"
    case = new_store(run, [Document(1, text)]).case(1)
    model = Model(StandIn.load(run), [0, 1, 2], "run", 0, bool)
    (given,) = model.suggestions([case])[1].labels
    ((start, end, _),) = model.evidence_for(case, [1 - given])
    assert text[start:end] == deciding_sentence(LABELS[1 - given])


def test_the_score_and_the_curve(session):
    store = session.store
    for _ in range(10):
        session.label(4)
        session.advice()
    session.label(9, held_out=True)
    wrong, skipped = store.open_cases(2, held_out=True)
    number = decide(store, wrong, [(truth(store, wrong)[0] + 1) % 3])
    decide(store, skipped, None)
    assert list(session.advice().disputes) == [number]
    decide(store, wrong, truth(store, wrong), rechecked=True)  # The score keeps the first answer.
    found = session.progress()
    # Wilson's interval for 9 of 10, from the formula.
    figures = [found["score"][name] for name in ("value", "cases", "low", "high")]
    assert (figures, found["corrected_checks"]) == (pytest.approx([0.9, 10, 0.5958, 0.9821], abs=1e-4), 1)
    assert [(point["trained_on"], point["cases"]) for point in found["curve"]] == [
        (count, 10) for count in (4, 12, 20, 28, 40)
    ]
    assert found["gain"] == {"since": 20, "cases": 10, "before": 1, "after": 1}
    totals = {
        name: sum(label[name] for label in found["labels"]) for name in ("taught", "found", "missed", "added")
    }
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


def test_several_labels_are_scored_by_finding_and_a_late_label_counts_for_nothing(run):
    store = new_store(run, documents(40), labels=["A", "B"], multi_label=True)
    checks = store.open_cases(3, held_out=True)
    for case, labels in zip(checks, [[0, 1], [0, 1], [1]], strict=True):
        decide(store, case, labels)
    add_label(store, "C")
    answers = dict(zip(checks, [[0, 2], [1], [0, 1]], strict=True))
    score = progress(store.codebook(), store.decided(), {("review", 5): answers})["score"]
    assert [score[name] for name in ("right", "found", "missed", "added")] == [0, 3, 2, 1]
    assert score["value"] == pytest.approx(6 / 9)


def test_a_good_model_is_corrected_and_keeps_a_label_that_the_review_never_saw(run):
    store_model(run)
    cases = [Document(row, note([LABELS[row % 2]], row)) for row in range(60)]
    session = Session(new_store(run, cases))
    assert (session.advice().source, session.advice().trained_on) == ("corrected", 0)
    session.label(24)
    session.label(6, held_out=True)
    proposal = session.keep()
    compared = proposal["comparison"]
    assert (proposal["source"], proposal["lost"], compared["cases"], compared["checks"]) == (
        "corrected",
        [],
        30,
        6,
    )
    assert answers_of(run) == LABELS


def test_corrections_mend_what_a_model_has_wrong_and_are_never_counted_twice(session, run):
    store_model(run, ["A", "C", "B"])
    session.label(18)
    compared = session.keep()["comparison"]
    assert compared["new"]["mistakes"] < compared["old"]["mistakes"] / 2
    assert answers_of(run) == LABELS
    first = session.kept()["weights"]
    again = Session(session.store).keep()
    assert again["comparison"]["cases"] == 0  # The kept model has learnt from them all.
    np.testing.assert_allclose(session.kept()["weights"], first)


def test_a_fresh_model_takes_over_from_one_that_corrections_cannot_mend(session, run):
    StandIn().fit(["xx", "yy", "zz"], LABELS).save(run)
    session.label(19)
    assert session.advice().source == "corrected"
    session.label(5)
    assert session.advice().source == "fresh"


def test_a_late_label_is_learnt_beside_the_trained_models_and_unknown_before(run):
    texts = [note([label], row) for row in range(9) for label in "AB"]
    StandIn(multi_label=True).fit(texts, list("AB") * 9).save(run)
    session = Session(new_store(run, documents(60), labels=["A", "B"], multi_label=True))
    store = session.store
    cases = {
        label: [case for case in store.open_cases(99, held_out=False) if truth(store, case) == [label]]
        for label in (0, 2)
    }
    decide(store, cases[0][0], [0])
    add_label(store, "C")
    for case in cases[2][:3]:
        decide(store, case, [2])
    assert session.keep()["source"] == "fresh"
    assert session.kept()["given"]["labels"][:2] == [{"A": 1, "B": 0}, {"A": 0, "B": 0, "C": 1}]
    assert answers_of(run) == [["A"], ["B"], ["C"]]


def test_a_trained_model_follows_its_labels_through_a_swap_of_names(session, run):
    store_model(run)
    session.advice()
    rename(session.store, A="B", B="A", C="Cherry")
    advice = Session(session.store).advice()
    assert all(advice.suggestions[case].labels == truth(session.store, case) for case in advice.order)
    session.keep()
    assert answers_of(run) == ["B", "A", "Cherry"]


def test_a_model_is_not_scored_on_decisions_that_it_may_have_been_trained_on(session, run):
    session.label(3, held_out=True)
    os.utime(run / store_model(run))
    session.label(2, held_out=True)
    found = session.progress()
    assert (found["run_score"]["cases"], found["score"]["cases"]) == (2, 2)


def test_keeping_replaces_only_the_model_that_the_user_was_shown(session, run):
    with pytest.raises(UserError, match="no model yet"):
        session.keep()
    session.label(9)
    token, name = session.adviser.propose()["token"], store_model(run)
    for given in (token, "another"):
        with pytest.raises(Conflict):
            session.adviser.keep(given)
    assert RunFolder(run).latest() == name


def test_the_trained_model_and_the_last_kept_one_stay_and_can_be_brought_back(session, run):
    names = [store_model(run)]
    for _ in range(3):
        session.label(3)
        session.keep()
        names.append(session.run.occupant())
    shelf = session.store.folder / "earlier-models"
    assert {path.name for path in shelf.iterdir()} == {names[0], names[2]}
    assert answers_of(shelf / names[0]) == LABELS
    with pytest.raises(Conflict):
        session.run.bring_back(names[1])
    for replaced, wanted in [(names[3], names[2]), (names[2], names[3])]:
        session.run.bring_back(replaced)
        assert (session.run.occupant(), answers_of(run)) == (wanted, LABELS)


def test_a_changed_case_is_taught_with_its_old_notes_and_suggested_on_its_new(run):
    cases = [patient(f"p{row}", note([LABELS[row % 3]], row)) for row in range(30)]
    session = Session(new_store(run, cases, multi_label=True))
    store, case = session.store, session.label(18)[0]
    old = store.case(case)
    cases[case - 1] = patient(old.id, old.text, " ".join(map(deciding_sentence, LABELS)))
    take_in(store, cases, "next.csv", patients=True)
    advice = session.advice()
    assert Queue(store).next_case("tab", advice) == case
    assert advice.suggestions[store.case(case).version].labels == [0, 1, 2]
    session.keep()
    assert session.kept()["given"]["texts"][0] == [old.text]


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
    session.keep()
    assert tried == tried_at


def test_a_few_more_cases_update_a_model_and_more_or_an_undo_or_keeping_fit_it_again(run):
    fits = []

    class Counted(StandIn):
        def fit(self, texts, labels, **more):
            fits.append(len(texts))
            return super().fit(texts, labels, **more)

    session = Session(new_store(run, documents(120)), Counted)
    for more, total in ((50, 50), (1, 51), (4, 55), (1, 56), (1, 57), (1, 58)):
        session.label(more)
        advice = session.advice()
        assert (advice.trained_on, advice.source, advice.problem) == (total, "fresh", None)
        assert advice.judged == total  # The new cases too are answered without having been learnt.
    assert fits == [50, 56]
    session.store.undo(session.store.decided()[0].decision.number, "ann")
    session.advice()
    session.label(1)
    session.advice()
    assert fits == [50, 56, 57]
    assert session.keep()["trained_on"] == len(session.kept()["given"]["labels"]) == fits[-1] == 58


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
        session.keep()
    session.label(1)
    assert session.advice().problem is None


def test_every_fifth_case_is_a_spot_check_and_all_are_reached(run):
    store = new_store(run, [Document(row, note([], row)) for row in range(40)])
    queue, held_out = Queue(store), []
    advice = Advice(order=store.open_cases(999, held_out=False)[:-4:-1])
    while (case := queue.next_case("tab", advice)) is not None:
        held_out.append(store.case(case).held_out)
        decide(store, case, [0])
    assert [each.decision.case for each in store.decided()[:3]] == advice.order
    assert (held_out[:15], len(held_out)) == ([False, False, False, False, True] * 3, 40)


def test_two_pages_get_different_cases(session):
    queue = Queue(session.store)
    first, second, again = (queue.next_case(page, Advice()) for page in ("a", "b", "a"))
    assert first == again != second


def test_the_real_classifier_is_corrected_from_a_released_model(run):
    from skin_tf import Classifier

    shutil.copytree(FROZEN / "format_1" / "run", run)
    session = Session(new_store(run, documents(12)), Classifier, Tables, frozen_reader=False)
    store, trained = session.store, Classifier.load(run)
    cases = store.open_cases(2, held_out=False)
    texts = [store.case(case).text for case in cases]
    before = trained.predict_proba(texts)
    wanted = before.argsort(axis=1)[:, 1]
    for case, label in zip(cases, wanted.tolist(), strict=True):
        decide(store, case, [label], [(0, 3, label)])
    advice = session.advice()
    assert (advice.problem, advice.source, advice.trained_on) == (None, "corrected", 2)
    rename(store, A="Apple")
    session.keep()
    kept = Classifier.load(run)
    assert kept.classes_.tolist() == ["Apple", "B", "C"]
    assert kept.about().version != trained.about().version
    assert (kept.predict_proba(texts)[[0, 1], wanted] > before[[0, 1], wanted]).all()
    expected = [list(advice.suggestions[case].probabilities.values()) for case in advice.order]
    np.testing.assert_allclose(
        kept.predict_proba([store.case(case).text for case in advice.order]), expected, atol=1e-4
    )


def test_a_corrected_model_inherits_no_cut_and_knows_the_cases_that_it_learnt_from(run):
    from skin_tf import Classifier

    texts = [note([LABELS[row % 3]], f"trained {row}") for row in range(60)]
    Classifier(recipe="quick", frozen_reader=False).fit(texts, LABELS * 20).save(run)
    assert Classifier.load(run, target_accuracy=0.5).promise.cut is not None
    session = Session(new_store(run, documents(12)), Classifier, Tables, frozen_reader=False)
    cases = session.label(3)
    session.keep()
    kept = Classifier.load(run, target_accuracy=0.5)
    assert kept.promise.cut is None
    with pytest.raises(UserError, match="trained on all 4"):
        kept.evaluate([texts[0], *(session.store.case(case).text for case in cases)], ["A"] * 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    sorted(FROZEN.glob("format_2/every_kind/*/run.json")),
    ids=lambda path: path.parent.name,
)
def test_every_kind_of_frozen_model_can_be_reviewed_and_kept(run, path):
    from skin_tf import Classifier

    trained = Classifier.load(shutil.copytree(path.parent, run))
    store = new_store(run, documents(12), trained.classes_.tolist(), trained.labels.multi_label)
    described = trained.config_.label_descriptions or {}
    store.set_codebook(with_descriptions(store.codebook(), described, {})[0])  # As the command does.
    session = Session(store, Classifier, Tables, frozen_reader=False)
    for label, case in enumerate(store.open_cases(2, held_out=False)):
        decide(store, case, [label], [(0, 3, label)])
    advice = session.advice()
    assert (advice.problem, advice.source) == (None, "corrected" if trained.config_.labelled else "fresh")
    first = trained.classes_.tolist()[0]
    rename(store, **{first: "Renamed"})
    session.keep()
    if described:
        assert session.kept()["spec"]["config"]["label_descriptions"].get("Renamed") == described.get(first)
    session.run.bring_back(session.run.occupant())
    texts = [store.case(case).text for case in advice.order]
    np.testing.assert_allclose(Classifier.load(run).predict_proba(texts), trained.predict_proba(texts))


@pytest.mark.slow
def test_the_real_classifier_learns_one_finding_and_then_a_late_one(run):
    from skin_tf import Classifier

    store = new_store(run, documents(60), labels=["A"], multi_label=True)
    session = Session(store, Classifier, Tables, frozen_reader=False)
    for known in ([0], [0, 1]):
        for case in store.open_cases(15, held_out=False):
            decide(store, case, [label for label in truth(store, case) if label in known])
        assert session.keep()["source"] == "fresh"
        kept = Classifier.load(run)
        answers = kept.explain([note([label], "new") for label in LABELS])
        assert [each.labels for each in answers] == [["A"], ["B"] * (1 in known), []]
        if len(known) == 1:
            kept.save(run, overwrite=True)  # To the review this is a trained model, which will lack a label.
            add_label(store, "B")


def test_out_of_fold_answers_use_each_labels_own_threshold():
    classifier = SimpleNamespace(
        labels=SimpleNamespace(multi_label=True), model=SimpleNamespace(thresholds=[0.2, 0.7])
    )
    model = Model(classifier, [1, 0], "fresh", 2, bool)
    assert [model.answer_of(row).labels for row in ([0.3, 0.6], [0.1, 0.8])] == [[1], [0]]
