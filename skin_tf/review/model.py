"""A `Classifier` in a review's terms: cases in, ids of labels and offsets in the case out."""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from skin_tf.results.records import Prediction
from skin_tf.review.codebook import Codebook
from skin_tf.review.records import Case, Decided, Decision, Mark, Suggestion

MAX_EVIDENCE, MAX_EVIDENCE_OF_A_LABEL = 3, 2
_BORROWED_WEIGHT = 0.5  # Of a case that another model labelled, against one that a person did.
_SENTENCE = re.compile(r"[^\s\x1e][^\n]{0,400}?(?:[.!?](?=\s)|$)|\S{1,400}", re.MULTILINE)
_MOST_SENTENCES = 300


class Lesson(NamedTuple):
    case: Case  # With the text that was decided.
    decided: Decided


def as_document(case: Case) -> str | list[str]:
    return [case.text[note.start : note.end] for note in case.notes] if case.notes else case.text


def learnable_labels(codebook: Codebook, decisions: Iterable[Decision]) -> set[int]:
    described = {label.id for label in codebook.labels if label.descriptions}
    return described.union(*(decision.labels or () for decision in decisions))


def can_fit(codebook: Codebook, decisions: Sequence[Decision]) -> bool:
    """One label will do for a yes-or-no question, given its description or a case of each answer."""
    count = len(learnable_labels(codebook, decisions))
    described = any(label.descriptions for label in codebook.labels)
    has_a_no = any(not decision.labels for decision in decisions)
    return count >= 2 or (count == 1 and codebook.multi_label and (described or has_a_no))


@dataclass(eq=False)
class Model:
    """A fitted classifier.

    Attributes:
        labels: The label that each of its classes stands for, if the codebook has one.
        source: The `run` folder's model, that model as this review `corrected` it, or a `fresh` one.
        trained_on: How many of this review's cases it learnt from.
        knows: Whether it may have learnt from a case.
        out_of_fold: By decision, the answer that it would give had it not.
        in_force: A context in which `classifier` has this model's weights.
        renamed: Gives the classifier to save, from today's names of its classes, if `classifier` is not it.
    """

    classifier: Any
    labels: list[int | None]
    source: Literal["run", "corrected", "fresh"]
    trained_on: int
    knows: Callable[[Decided], bool]
    out_of_fold: dict[int, Suggestion] = field(default_factory=dict)
    in_force: Callable[[], Any] = contextlib.nullcontext
    renamed: Callable[[list[Any]], Any] | None = None
    _suggestions: dict[int, Suggestion] = field(default_factory=dict, init=False)

    @property
    def multi_label(self) -> bool:
        return self.classifier.labels.multi_label

    @property
    def has_reader(self) -> bool:
        return "frozen_reader" in self.classifier.model.part_weights

    def save(self, folder: Path, codebook: Codebook, layout: dict[str, Any], *, overwrite: bool) -> None:
        """With the input's `layout`, so that `predict` reads such files with no more flags."""
        classifier, classes = self.classifier, np.asarray(self.classifier.classes_, object).tolist()
        if self.renamed:
            names: dict[Any, Any] = codebook.names
            classes = [names.get(label, name) for label, name in zip(self.labels, classes, strict=True)]
            classifier = self.renamed(classes)
        classifier.pipeline_.training["layout"] = layout
        with self.in_force():
            classifier.save(folder, overwrite=overwrite)

    def ranked(self, cases: Sequence[Case], count: int) -> list[int]:
        with self.in_force():
            return ranked(self.classifier, cases, count)

    def suggestions(self, cases: Sequence[Case]) -> dict[int, Suggestion]:
        """By version."""
        if new := {case.version: case for case in cases if case.version not in self._suggestions}:
            with self.in_force():
                predictions = self.classifier.explain([as_document(case) for case in new.values()])
            for case, prediction in zip(new.values(), predictions, strict=True):
                self._suggestions[case.version] = self._suggestion(case, prediction)
        return {case.version: self._suggestions[case.version] for case in cases}

    def fair_answers(
        self, decided: Sequence[Decided], case_of: Callable[[Decision], Case]
    ) -> dict[int, Suggestion]:
        """By decision, its answer for each case that it can answer without having learnt from it."""
        unknown = [each.decision for each in decided if not self.knows(each)]
        self.suggestions([case_of(each) for each in unknown if each.version not in self._suggestions])
        numbers = (each.decision.number for each in decided)
        held_out = {number: self.out_of_fold[number] for number in numbers if number in self.out_of_fold}
        return held_out | {each.number: self._suggestions[each.version] for each in unknown}

    def evidence_for(self, case: Case, labels: Sequence[int]) -> list[Mark]:
        """Also for a label that it does not give, as after it learnt from a wrong decision on the case."""
        own = self.suggestions([case])[case.version]
        whose = {mark: mark.label if self.multi_label else own.labels[0] for mark in own.evidence}
        evidence = [mark for mark, label in whose.items() if label in labels]
        missing = [label for label in labels if label not in whose.values()]
        if missing and (
            spans := [found.span() for found in _SENTENCE.finditer(case.text)][-_MOST_SENTENCES:]
        ):
            with self.in_force():
                table = np.asarray(self.classifier.predict_proba([case.text[slice(*span)] for span in spans]))
            for label in missing:
                best = spans[table[:, self.labels.index(label)].argmax()]
                evidence.append(Mark(*best, label if self.multi_label else None))
        return evidence

    def answer_of(self, probabilities: Any) -> Suggestion:
        by_label = self._by_label(probabilities)
        if not self.multi_label:
            return Suggestion([max(by_label, key=by_label.__getitem__)], by_label)
        cuts = self._by_label(np.broadcast_to(np.asarray(self.classifier.model.thresholds), len(self.labels)))
        return Suggestion(sorted(label for label in by_label if by_label[label] >= cuts[label]), by_label)

    def _by_label(self, values: Iterable[Any]) -> dict[int, float]:
        pairs = zip(self.labels, values, strict=True)
        return {label: float(value) for label, value in pairs if label is not None}

    def _suggestion(self, case: Case, prediction: Prediction) -> Suggestion:
        label_of: dict[Any, Any] = dict(zip(prediction.probabilities, self.labels, strict=True))
        evidence: list[Mark] = []
        most = MAX_EVIDENCE_OF_A_LABEL if self.multi_label else MAX_EVIDENCE
        for each in prediction.evidence:
            label, start = label_of.get(each.label), case.notes[each.note_id].start if case.notes else 0
            is_asked_for = label is not None or each.label is None
            if is_asked_for and sum(mark.label == label for mark in evidence) < most:
                evidence.append(Mark(start + each.start, start + each.end, label))
        return replace(
            self.answer_of(prediction.probabilities.values()),
            evidence=evidence,
            truncated=prediction.truncated,
            unfamiliar=prediction.unfamiliar,
        )


def ranked(classifier: Any, cases: Sequence[Case], count: int) -> list[int]:
    if not cases:
        return []
    positions = classifier.suggest([as_document(case) for case in cases], min(count, len(cases)))
    return [cases[position].number for position in positions]


def fit_fresh(
    new_classifier: Callable[..., Any],
    codebook: Codebook,
    lessons: Sequence[Lesson],
    unlabelled: Sequence[Case],
    teacher: Model | None = None,
) -> Model:
    """A new model of the decisions and the descriptions. A `teacher` labels the `unlabelled` cases for it."""
    cases, decisions = [each.case for each in lessons], [each.decided.decision for each in lessons]
    if teacher:
        taught = [label for label in teacher.labels if label is not None]
        answers = teacher.suggestions(unlabelled)
        for case in unlabelled:
            answer = answers[case.version]
            decisions.append(
                Decision(case.number, answer.labels, answer.evidence, "", "", None, False, taught)
            )
        cases, unlabelled = [*cases, *unlabelled], []
    learnable = learnable_labels(codebook, decisions)
    names = {label: name for label, name in codebook.names.items() if label in learnable}

    def target(decision: Decision) -> Any:
        chosen = decision.labels or []
        if not codebook.multi_label:
            return names[chosen[0]]
        return {name: int(label in chosen) for label, name in names.items() if label in decision.offered}

    def passage(mark: Mark) -> tuple[Any, ...]:
        return mark[:2] if mark.label is None else (*mark[:2], names[mark.label])

    descriptions = {label.name: label.descriptions for label in codebook.labels if label.descriptions}
    described = {"label_descriptions": descriptions} if descriptions else {}
    families = [case.family for case in cases]
    weights = [1.0] * len(lessons) + [_BORROWED_WEIGHT] * (len(cases) - len(lessons))
    classifier = new_classifier(multi_label=codebook.multi_label, **described).fit(
        [as_document(case) for case in cases],
        [target(decision) for decision in decisions],
        evidence=[[passage(mark) for mark in decision.marks] for decision in decisions],
        unlabelled=[as_document(case) for case in unlabelled],
        groups=families if len(set(families)) < len(families) else None,
        sample_weight=weights if teacher else None,
        chosen_by=[decision.chosen_by for decision in decisions],
    )

    known = set(families)
    labels = [codebook.find(name) for name in classifier.classes_]
    model = Model(classifier, labels, "fresh", len(lessons), lambda decided: decided.family in known)
    for lesson, row in zip(lessons, classifier.held_out_probabilities_ if lessons else [], strict=False):
        if np.isfinite(row).all():
            model.out_of_fold[lesson.decided.decision.number] = model.answer_of(row)
    return model
