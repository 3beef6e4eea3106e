"""The models of a review, and which of them is its own."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from skin_tf.review.codebook import Codebook
from skin_tf.review.correction import Corrector
from skin_tf.review.model import Lesson, Model, can_fit, fit_fresh, learnable_labels
from skin_tf.review.records import Decided
from skin_tf.review.run_models import RunModels, StoredModel
from skin_tf.review.score import mistakes

ENOUGH_TO_JUDGE = 20  # Cases. With fewer, a fresh model's doubts say more about it than about them.
UNLABELLED_CASES, BORROWED_CASES = 100, 400
# A fresh model of so many cases takes in up to a tenth more by a correction, which is far quicker than a fit.
ENOUGH_TO_UPDATE, UPDATED_SHARE = 50, 0.1
REST = 1.25  # What did not help is tried again with this many times the cases.


class Candidates:
    """The models that could make a review's suggestions.

    Attributes:
        run: The run folder's model, if it answers the review's question.
        base: The trained model that the review builds on: the run's, or the one that it was kept from.
        corrected: That model, corrected by the decisions.
        fresh: A model of the decisions and the descriptions.
        own: The one of those two that makes suggestions, and that would be kept.
    """

    def __init__(self, stored: RunModels, kind: Any, tables: Any, settings: dict[str, Any]) -> None:
        self._stored, self._kind, self._tables = stored, kind, tables
        self.new_classifier = functools.partial(kind, recipe="quick", **settings)
        self._codebook, self._loaded = Codebook(), dict[str, Any]()
        self.run: Model | None = None
        self.base: StoredModel | None = None
        self.corrected: Model | None = None
        self.fresh: Model | None = None
        self.own: Model | None = None
        self._corrector: Corrector | None = None
        self._reader_rests = self._fresh_rests = range(0)  # At these numbers of cases.
        self._last_fit: tuple[set[int], Corrector] | None = None  # Its decisions, and the fresh model.
        self.took_shortcut = False  # Whether `fresh` rested, was only updated, or did not try the reader.

    def begin(self, codebook: Codebook, current: StoredModel | None) -> None:
        """Starts again from the run's model."""
        self._codebook, self.corrected, self.fresh, self.own = codebook, None, None, None
        self.run = self.base = self._last_fit = None
        self._reader_rests = self._fresh_rests = range(0)
        base = current
        if current and current.trained_on is not None:  # Correcting it again would count decisions twice.
            base = (self._stored.shelved(current.base) or current) if current.base else None
        names = {each.name for each in (current, base) if each}
        self._loaded = {name: each for name, each in self._loaded.items() if name in names}
        earlier, self._corrector = self._corrector, None
        self.run = self._load(current)
        model = self._load(base) if base and base.labelled else None
        if model:
            same = earlier and (earlier.base.classifier, earlier.base.labels) == (
                model.classifier,
                model.labels,
            )
            self.base = base
            self._corrector = earlier if same else Corrector(model, self._tables(model.classifier))

    def fit(self, lessons: Sequence[Lesson], *, to_keep: bool = False) -> None:
        decided = [each.decided for each in lessons]
        decisions = [each.decision for each in decided]
        if self._corrector is None:
            self.own = self.fresh = None
            if can_fit(self._codebook, decisions):
                self.own = self.fresh = self._fit_fresh(lessons, None, to_keep)
            return
        corrected, base = self._corrector.corrected(lessons), self._corrector.base
        # A correction can teach no new label. A fresh model then learns the others from the base's answers.
        outgrown = not learnable_labels(self._codebook, decisions) <= set(base.labels)
        rests = len(lessons) < ENOUGH_TO_JUDGE or (len(lessons) in self._fresh_rests and not to_keep)
        own, self.took_shortcut = corrected, len(lessons) in self._fresh_rests
        if outgrown or (not rests and can_fit(self._codebook, decisions)):
            self.fresh = self._fit_fresh(lessons, base if outgrown else None, to_keep)
            if outgrown or self._beats(self.fresh, corrected, decided):
                own = self.fresh
            else:
                self._fresh_rests = range(len(lessons), int(REST * len(lessons)))
        self.corrected, self.own = corrected, own

    @property
    def judges(self) -> list[Model]:
        """The models whose objections are worth hearing, the best first."""
        fresh = self.fresh if self.fresh and self.fresh.trained_on >= ENOUGH_TO_JUDGE else None
        ranked = (fresh, self.corrected) if self.own is fresh else (self.corrected, fresh)
        return [model for model in ranked if model]

    def _load(self, stored: StoredModel | None) -> Model | None:
        if stored is None or not suits(stored, self._codebook):
            return None
        if stored.name not in self._loaded:
            self._loaded[stored.name] = self._kind.load(self._stored.path_of(stored))
        return Model(self._loaded[stored.name], stored.labels, "run", stored.trained_on or 0, stored.knows)

    def _fit_fresh(self, lessons: Sequence[Lesson], teacher: Model | None, to_keep: bool) -> Model:
        if not to_keep and (updated := self._updated(lessons)):
            self.took_shortcut = True
            return updated
        store, count = self._stored.store, len(lessons)
        wanted = BORROWED_CASES if teacher else UNLABELLED_CASES
        taught = {each.case.family for each in lessons}
        unlabelled = [store.case(case) for case in store.open_cases(wanted, held_out=False)]
        unlabelled = [case for case in unlabelled if case.family not in taught]
        self.took_shortcut = count in self._reader_rests and not to_keep  # It is half of a fit's time.
        settings = {"frozen_reader": False} if self.took_shortcut else {}
        new_classifier = functools.partial(self.new_classifier, **settings)
        model = fit_fresh(new_classifier, self._codebook, lessons, unlabelled, teacher)
        if not self.took_shortcut and not model.has_reader:
            self._reader_rests = range(count, int(REST * count))
        self._last_fit = None
        if count >= ENOUGH_TO_UPDATE and (tables := self._tables(model.classifier)).values:
            self._last_fit = {each.decided.decision.number for each in lessons}, Corrector(model, tables)
        return model

    def _updated(self, lessons: Sequence[Lesson]) -> Model | None:
        """The last fresh model, corrected by the decisions since, unless it would have to unlearn one."""
        if self._last_fit is None:
            return None
        numbers, corrector = self._last_fit
        fitted, decisions = corrector.base, [each.decided.decision for each in lessons]
        new = [each for each in lessons if each.decided.decision.number not in numbers]
        if len(lessons) - len(new) < len(numbers) or len(new) > UPDATED_SHARE * len(numbers):
            return None
        if not learnable_labels(self._codebook, decisions) <= set(fitted.labels):
            return None
        model = corrector.corrected(new)
        out_of_fold = fitted.out_of_fold | model.out_of_fold
        return dataclasses.replace(model, source="fresh", trained_on=len(lessons), out_of_fold=out_of_fold)

    def _beats(self, fresh: Model, corrected: Model, decided: Sequence[Decided]) -> bool:
        """The queue chose these cases for being hard for the other, so a narrow lead is not enough."""
        answers = [model.fair_answers(decided, self._stored.store.case_of) for model in (fresh, corrected)]
        both = [each.decision for each in decided if all(each.decision.number in one for one in answers)]
        ours, theirs = (
            mistakes([(each, one[each.number].labels) for each in both], fresh.multi_label) for one in answers
        )
        return len(both) >= ENOUGH_TO_JUDGE and theirs - ours > (theirs + ours) ** 0.5


def suits(model: StoredModel, codebook: Codebook) -> bool:
    known = sum(label is not None for label in model.labels)
    return model.multi_label == codebook.multi_label and known >= (1 if model.multi_label else 2)
