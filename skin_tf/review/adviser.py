"""The model work of a review: refit, order the queue, find disputes, answer the spot checks."""

import dataclasses
import datetime
import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Any

from skin_tf.errors import UserError
from skin_tf.review.model import Model, as_document, can_fit
from skin_tf.review.records import Advice, Codebook, Conflict, Decision, Suggestion
from skin_tf.review.store import Store, now
from skin_tf.serving.web import describe_failure
from skin_tf.storage.run_folder import RunFolder

QUEUE_LENGTH = 16
POOL_SIZES, POOL_SECONDS = (2 * QUEUE_LENGTH, 400), 3.0  # As many cases are ranked as there is time for.
UNLABELLED_CASES = 100
CHECKS_AHEAD, CURVE_CHECKS = 3, 60
CURVE_GROWTH, CURVE_STEP = 1.4, 8  # A point of the curve has this many times, and this many more, labels.
SCORE_EVERY = 4
LABELS_TO_TAKE_OVER = 20
DISPUTES_EXPLAINED = 8
READER_REST = 1.25  # A reader that added too little is tried again with this many times the labels.


def occupant(folder: RunFolder) -> dict[str, Any] | None:
    """What keeping a model would replace."""
    if published := folder.published():
        name = list(published.values())[-1]
        stored = datetime.datetime.fromtimestamp((folder.path / name).stat().st_mtime, datetime.UTC)
        return {"name": name, "time": stored.isoformat(timespec="milliseconds")}
    return {"name": folder.work.name, "time": None} if folder.work.exists() else None


class Adviser:
    """Brings the models and their advice up to date with the store.

    Args:
        kind: `Classifier`.
        settings: For the models that are fitted here.
        tell: Takes each new `Advice`.
    """

    def __init__(
        self, store: Store, kind: Any, settings: dict[str, Any], tell: Callable[[Advice], None]
    ) -> None:
        self._store, self._kind, self._tell = store, kind, tell
        self._folder = RunFolder(store.path.parent)
        self._new_classifier = functools.partial(kind, recipe="quick", **settings)
        self._advice, self._task = Advice(), Codebook()
        self._first: Model | None = None  # The one that was in the run folder.
        self._first_stored: str | None = None  # When, unless it was kept from this review.
        self._refit: Model | None = None
        self._tried: list[int] | None = None  # The decisions of the last fit.
        self._reader_rests = range(0)  # At these numbers of labels.
        self._reader_skipped = False  # By the last fit.
        self._leader: Model | None = None
        self._pool_size, self._pool_start = POOL_SIZES[0], 0
        self._on_curve: set[Model] = set()

    def catch_up(self, shown: Sequence[int]) -> None:
        """`shown` are cases that a page is showing with no suggestion."""
        try:
            if (task := self._store.task()) != self._task or not self._advice.order:
                self._begin(task)
            if task.ready:
                self._lead_with(self._leader, shown)  # The queue must not run dry while a fit goes on.
                self._fit()
                self._lead_with(self._better_model(), shown)
                self._find_disputes()
            self._say(busy=False)
            if task.ready and not self._scoring_can_wait():
                self._answer_checks()
        except Exception as error:
            self._say(busy=False, problem=describe_failure(error))

    def keep(self, replacing: str | None) -> None:
        """Saves a model of all the labels so far, if the run folder holds what the user agreed to replace."""
        self._reader_rests = range(0)
        if self._reader_skipped:
            self._tried = None
        self.catch_up([])
        if self._refit is None or [decision.number for decision in self._refit.taught] != self._tried:
            raise UserError(self._advice.problem or "There is no model yet. Label cases of two labels first.")
        if (occupant(self._folder) or {}).get("name") != replacing:
            raise Conflict("The run folder's model has changed meanwhile, so nothing was replaced.")
        self._refit.save(
            self._folder.path, self._store.setting("layout") or {}, overwrite=replacing is not None
        )
        kept = {"name": self._folder.latest(), "trained_on": len(self._refit.taught), "time": now()}
        self._store.remember("kept", kept)
        self._first = self._first_stored = None
        self._store.put_answers(("run", 0), {}, self._task, drop=[("run", 0)])
        self.catch_up([])

    def _say(self, **changes: Any) -> None:
        if (advice := dataclasses.replace(self._advice, **changes)) != self._advice:
            self._advice = advice
            self._tell(advice)

    def _begin(self, task: Codebook) -> None:
        """Starts with a varied sample, which needs no model, and then with the run's model if it suits."""
        if not self._advice.order and self._leader is None:
            cases = self._store.open_cases(POOL_SIZES[1], held_out=False)
            self._say(order=self._ranked(self._new_classifier(), cases))
        if task == self._task:
            return
        self._task, self._first, self._refit, self._leader, self._tried = task, None, None, None, None
        self._reader_rests = range(0)
        blank = Advice(order=self._advice.order, task_revision=task.revision)
        self._say(**vars(blank))
        if not task.ready or not (held := occupant(self._folder)) or not held["time"]:
            return
        classifier = self._kind.load(self._folder.path)
        first = Model(classifier, task)
        if first.fits_task and classifier.labels.multi_label == task.multi_label:
            own = held["name"] == (self._store.setting("kept") or {}).get("name")
            self._first, self._first_stored = first, None if own else held["time"]
            self._lead_with(first, [])

    def _lessons(self) -> list[Decision]:
        decisions = [each.decision for each in self._store.decided() if not each.held_out]
        return [decision for decision in decisions if decision.labels is not None]

    def _scoring_can_wait(self) -> bool:
        """Scoring costs about as much as a fit, so it is done less often while new labels are waiting."""
        if self._refit is None or [decision.number for decision in self._lessons()] == self._tried:
            return False
        scored = [count for source, count in self._store.answers() if source == "review"]
        return bool(scored) and 0 <= len(self._refit.taught) - max(scored) < SCORE_EVERY

    def _fit(self) -> None:
        decisions = self._lessons()
        if (numbers := [decision.number for decision in decisions]) == self._tried:
            return
        self._tried = numbers
        if not can_fit(self._task, decisions):
            self._refit = None
            return self._say(trained_on=None)
        self._say(busy=True)
        taught = [(self._store.case(decision.case), decision) for decision in decisions]
        unlabelled = [
            self._store.case(case) for case in self._store.open_cases(UNLABELLED_CASES, held_out=False)
        ]
        self._reader_skipped = len(taught) in self._reader_rests  # It is half of a fit's time.
        settings = {"frozen_reader": False} if self._reader_skipped else {}
        new_classifier = functools.partial(self._new_classifier, **settings)
        self._refit = Model.fit(new_classifier, self._task, taught, unlabelled)
        if not self._reader_skipped and not self._refit.has_reader:
            self._reader_rests = range(len(taught), int(READER_REST * len(taught)))
        self._say(trained_on=len(taught), problem=None)

    def _better_model(self) -> Model | None:
        """A model of a few labels must beat the run's on them, out of fold, before it takes over."""
        if self._refit is None or self._first is None or self._first_stored is None:
            return self._refit or self._first
        fair = [pair for pair in self._refit.out_of_fold() if pair[0].time > self._first_stored]
        if len(fair) < LABELS_TO_TAKE_OVER:
            return self._first
        theirs = self._first.suggestions([decision.case for decision, _ in fair], self._store.case)
        lead = sum(
            decision.agrees_with(ours.labels) - decision.agrees_with(theirs[decision.case].labels)
            for decision, ours in fair
        )
        return self._refit if lead > 0 else self._first

    def _lead_with(self, model: Model | None, shown: Sequence[int]) -> None:
        """Ranks a fresh pool, with what is left of the queue, if the model is new or the queue is short."""
        done = {each.decision.case for each in self._store.decided()}
        order = [case for case in self._advice.order if case not in done]
        is_new, self._leader = model is not self._leader, model
        if model is None:
            return self._say(order=order, source=None, suggestions={})
        source = "run" if model is self._first and self._first_stored else "review"
        shown = [case for case in shown if case not in done]
        if shown and (is_new or not self._advice.suggestions.keys() >= set(shown)):
            waited_for = model.suggestions(shown, self._store.case)
            self._say(source=source, suggestions=self._advice.suggestions | waited_for)
        if is_new or len(order) < QUEUE_LENGTH // 2:
            fresh = self._store.open_cases(self._pool_size, held_out=False, after=self._pool_start)
            self._pool_start = self._pool_start + len(fresh) if len(fresh) == self._pool_size else 0
            fresh += self._store.open_cases(self._pool_size - len(fresh), held_out=False)
            pool, started = list(dict.fromkeys(order + fresh)), time.monotonic()
            order = self._ranked(model.classifier, pool)
            affordable = int(len(pool) * POOL_SECONDS / (time.monotonic() - started + 1e-3))
            self._pool_size = min(max(affordable, POOL_SIZES[0]), POOL_SIZES[1])
        self._say(order=order, source=source, suggestions=model.suggestions(shown + order, self._store.case))

    def _ranked(self, classifier: Any, cases: Sequence[int]) -> list[int]:
        if not cases:
            return []
        documents = [as_document(self._store.case(case)) for case in cases]
        return [cases[position] for position in classifier.suggest(documents, min(QUEUE_LENGTH, len(cases)))]

    def _find_disputes(self) -> None:
        """Until a model has some labels to go on, its doubts say more about it than about them."""
        if self._refit is None or len(self._refit.taught) < LABELS_TO_TAKE_OVER:
            return self._say(disputes={})
        bar = 0.9 if self._task.multi_label else 2 / 3  # Each of several labels is a chance of a false alarm.
        doubted = [
            (decision, answer)
            for decision, answer in self._refit.out_of_fold()
            if not decision.rechecked and _doubt(decision, answer, self._task) > bar
        ]
        doubted.sort(key=lambda pair: -_doubt(pair[0], pair[1], self._task))
        first = [decision.case for decision, _ in doubted[:DISPUTES_EXPLAINED]]
        explained = self._refit.suggestions(first, self._store.case)
        self._say(
            disputes={
                decision.number: dataclasses.replace(
                    answer, evidence=explained.get(decision.case, answer).evidence
                )
                for decision, answer in doubted
            }
        )

    def _answer_checks(self) -> None:
        """A model that stays on the curve answers checks that are still to come, so its point firms up."""
        checks = [each.decision for each in self._store.decided() if each.held_out]
        checks = [check for check in checks if check.labels is not None]
        stored = self._store.answers()
        if self._first and self._first_stored:  # It may have been trained on a download of earlier decisions.
            cases = [check.case for check in checks if check.time > self._first_stored]
            self._answer(self._first, ("run", 0), cases, CHECKS_AHEAD, [("run", 0)])
        if self._refit:
            count = len(self._refit.taught)
            counts = [each for source, each in stored if source == "review"]
            points = _curve_points([*(each for each in counts if each < count), count])
            ahead = max(CHECKS_AHEAD, CURVE_CHECKS - len(checks) if count in points else 0)
            drop = [("review", each) for each in counts if each >= count or each not in points]
            self._answer(self._refit, ("review", count), [check.case for check in checks], ahead, drop)
        self._on_curve &= {self._first, self._refit}

    def _answer(
        self, model: Model, key: tuple[str, int], cases: list[int], ahead: int, drop: list[Any]
    ) -> None:
        suggestions = model.suggestions(
            cases + self._store.open_cases(ahead, held_out=True), self._store.case
        )
        answers = {case: suggestion.labels for case, suggestion in suggestions.items()}
        self._store.put_answers(key, answers, self._task, [] if model in self._on_curve else drop)
        self._on_curve.add(model)


def _curve_points(counts: Sequence[int]) -> set[int]:
    def later(last: int, count: int) -> int:
        return count if count >= max(last * CURVE_GROWTH, last + CURVE_STEP) else last

    return set(itertools.accumulate(counts, later))


def _doubt(decision: Decision, answer: Suggestion, task: Codebook) -> float:
    """How sure the model is of a label that was not given or, among several, against one that was."""
    chosen = decision.labels or []
    return max(
        (
            1 - probability if label in chosen else probability
            for label, probability in enumerate(answer.probabilities[: decision.offered])
            if probability is not None and (task.multi_label or label not in chosen)
        ),
        default=0.0,
    )
