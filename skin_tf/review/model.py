"""A `Classifier` in a review's terms: cases in, positions of labels and offsets in the case out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.results.records import Prediction
from skin_tf.review.records import Case, Codebook, Decision, Mark, Suggestion

MAX_EVIDENCE, MAX_EVIDENCE_OF_A_LABEL = 3, 2


def as_document(case: Case) -> str | list[str]:
    return [case.text[note.start : note.end] for note in case.notes] if case.notes else case.text


def can_fit(task: Codebook, decisions: Sequence[Decision]) -> bool:
    return len(_known_labels(task, decisions)) >= 2


def _known_labels(task: Codebook, decisions: Sequence[Decision]) -> list[int]:
    described = {label for label, sentences in enumerate(task.descriptions) if sentences}
    return sorted(described.union(*(decision.labels or () for decision in decisions)))


class Model:
    """A fitted classifier, all of whose classes are labels of `task`."""

    def __init__(self, classifier: Any, task: Codebook, taught: Sequence[Decision] = ()) -> None:
        self.classifier, self.task, self.taught = classifier, task, taught
        self._positions: list[Any] = [task.position(label) for label in classifier.classes_]
        self._suggestions: dict[int, Suggestion] = {}

    @classmethod
    def fit(
        cls,
        new_classifier: Callable[..., Any],
        task: Codebook,
        taught: Sequence[tuple[Case, Decision]],
        unlabelled: Sequence[Case],
    ) -> "Model":
        decisions = [decision for _, decision in taught]
        names, known = task.labels, _known_labels(task, decisions)

        def target(decision: Decision) -> Any:
            chosen = decision.labels or []
            if not task.multi_label:
                return names[chosen[0]]
            return {names[label]: int(label in chosen) for label in known if label < decision.offered}

        def passage(mark: Mark) -> tuple[Any, ...]:
            return mark[:2] if mark.label is None else (*mark[:2], names[mark.label])

        descriptions = {names[label]: each for label, each in enumerate(task.descriptions) if each}
        groups = [case.group or f"case {case.number}" for case, _ in taught]
        described = {"label_descriptions": descriptions} if descriptions else {}
        classifier = new_classifier(multi_label=task.multi_label, **described).fit(
            [as_document(case) for case, _ in taught],
            [target(decision) for decision in decisions],
            evidence=[[passage(mark) for mark in decision.marks] for decision in decisions],
            unlabelled=[as_document(case) for case in unlabelled],
            groups=groups if any(case.group for case, _ in taught) else None,
        )
        return cls(classifier, task, decisions)

    def save(self, run_folder: Path, layout: dict[str, Any], *, overwrite: bool) -> None:
        """With the input's `layout`, so that `predict` reads such files with no more flags."""
        self.classifier.pipeline_.training["layout"] = layout
        self.classifier.save(run_folder, overwrite=overwrite)

    @property
    def fits_task(self) -> bool:
        return None not in self._positions

    @property
    def has_reader(self) -> bool:
        return "frozen_reader" in self.classifier.model.part_weights

    def suggestions(self, numbers: Sequence[int], case_of: Callable[[int], Case]) -> dict[int, Suggestion]:
        if cases := [case_of(number) for number in dict.fromkeys(numbers) if number not in self._suggestions]:
            predictions = self.classifier.explain([as_document(case) for case in cases])
            for case, prediction in zip(cases, predictions, strict=True):
                self._suggestions[case.number] = self._suggestion(case, prediction)
        return {number: self._suggestions[number] for number in numbers}

    def out_of_fold(self) -> list[tuple[Decision, Suggestion]]:
        """Each taught case, as answered by a model that did not train on it."""
        answers = []
        rows = self.classifier.held_out_probabilities_ if self.taught else []
        for decision, row in zip(self.taught, rows, strict=True):
            if np.isfinite(row).all():
                cuts = np.asarray(self.classifier.model.thresholds)
                chosen = np.flatnonzero(row >= cuts) if self.task.multi_label else [np.argmax(row)]
                labels = sorted(self._positions[column] for column in chosen)
                answers.append((decision, Suggestion(labels, self._by_label(row), [])))
        return answers

    def _by_label(self, probabilities: Any) -> list[float | None]:
        known = dict(zip(self._positions, map(float, probabilities), strict=True))
        return [known.get(label) for label in range(len(self.task.labels))]

    def _suggestion(self, case: Case, prediction: Prediction) -> Suggestion:
        chosen: list[Any] = [prediction.label] if prediction.labels is None else prediction.labels
        evidence: list[Mark] = []
        most = MAX_EVIDENCE_OF_A_LABEL if self.task.multi_label else MAX_EVIDENCE
        for each in prediction.evidence:
            label = None if each.label is None else self.task.position(each.label)
            start = case.notes[each.note_id].start if case.notes else 0
            if sum(mark.label == label for mark in evidence) < most:
                evidence.append(Mark(start + each.start, start + each.end, label))
        labels: list[Any] = [self.task.position(label) for label in chosen]
        probabilities = self._by_label(prediction.probabilities.values())
        return Suggestion(
            sorted(labels), probabilities, evidence, prediction.truncated, prediction.unfamiliar
        )
