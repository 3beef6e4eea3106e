"""Whether a stream of documents is like the held-out documents that the model was checked on."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from skin_tf.data.fields import NOT_STATED
from skin_tf.evaluation.tables import printable
from skin_tf.evaluation.values import VALUE_LABELS
from skin_tf.results.records import FormPrediction, Prediction

FALSE_ALARMS = 0.01  # The chance of any warning when nothing has changed.
_LABELS_SHOWN = 5


class Drift:
    """Counts predictions as they pass, in constant memory, and sets them against held-out answers.

    Args:
        predicted: Booleans, `[documents, classes]`.
    """

    def __init__(
        self, predicted: np.ndarray, names: Sequence[Any], confidence: np.ndarray, unfamiliar: np.ndarray
    ) -> None:
        unsure_below = float(np.quantile(confidence, 0.25))
        self._reference: dict[str, Any] = {
            "documents": len(confidence),
            "unfamiliar": int(np.sum(unfamiliar)),
            "labels": dict(zip(map(str, names), np.sum(predicted, axis=0).tolist(), strict=True)),
            "mean_confidence": float(np.mean(confidence)),
            "unsure_below": unsure_below,
            "unsure": int(np.sum(np.less(confidence, unsure_below))),
        }
        self._labels: Counter[str] = Counter()
        self._documents = self._unfamiliar = self._unsure = 0
        self._confidence = 0.0

    def add(self, prediction: Prediction) -> None:
        labels = [prediction.label] if prediction.labels is None else prediction.labels
        self.count(labels, prediction.confidence, prediction.unfamiliar)

    def count(self, labels: Iterable[Any], confidence: float, unfamiliar: bool) -> None:
        self._documents += 1
        self._unfamiliar += bool(unfamiliar)
        self._unsure += float(confidence) < self._reference["unsure_below"]
        self._confidence += float(confidence)
        self._labels.update(map(str, labels))

    def summary(self) -> str:
        if not self._documents:
            return "There were no documents to compare with training's."
        reference, confidence = self._reference, self._confidence / self._documents
        commonest = sorted(reference["labels"], key=lambda name: -self._labels[name])
        others = len(commonest) - _LABELS_SHOWN
        return "\n".join(
            [
                "These documents (and, in brackets, those held out in training):",
                f"  Unfamiliar: {self._shares(self._unfamiliar, reference['unfamiliar'])}",
                f"  Labels: {self._mix(commonest[:_LABELS_SHOWN])}" + f", and {others} more" * (others > 0),
                f"  Mean confidence: {confidence:.1%} ({reference['mean_confidence']:.1%})",
            ]
        )

    def warnings(self, false_alarms: float = FALSE_ALARMS) -> list[str]:
        """What differs by more than chance, by Fisher's exact test. The three checks share the risk."""
        reference, risk, found = self._reference, false_alarms / 3, []
        if self._p_value(self._unfamiliar, reference["unfamiliar"], "greater") < risk:
            shares = self._shares(self._unfamiliar, reference["unfamiliar"])
            found.append(
                f"More documents are unfamiliar than in training: {shares}. Check where they came from."
            )
        p_values = {
            name: self._p_value(self._labels[name], count) for name, count in reference["labels"].items()
        }
        moved = sorted(
            (name for name in p_values if p_values[name] < risk / len(p_values)), key=p_values.__getitem__
        )
        if moved:
            found.append(
                f"The mix of labels differs from training's: {self._mix(moved[:_LABELS_SHOWN])}. "
                "Scores and probabilities may not carry over."
            )
        if self._p_value(self._unsure, reference["unsure"]) < risk:
            shares = self._shares(self._unsure, reference["unsure"])
            less = self._unsure * reference["documents"] > reference["unsure"] * self._documents
            found.append(
                f"The model is {'less' if less else 'more'} sure than in training. The share of answers "
                f"under {reference['unsure_below']:.1%} confidence is {shares}."
            )
        return found

    def _p_value(self, now: int, then: int, alternative: str = "two-sided") -> float:
        table = [[now, self._documents - now], [then, self._reference["documents"] - then]]
        return float(stats.fisher_exact(table, alternative).pvalue)

    def _shares(self, now: int, then: int) -> str:
        return f"{now / self._documents:.1%} ({then / self._reference['documents']:.1%})"

    def _mix(self, names: Sequence[str]) -> str:
        counts = self._reference["labels"]
        return ", ".join(
            f"{printable(name)} {self._shares(self._labels[name], counts[name])}" for name in names
        )


class FormDrift:
    """A `Drift` for each of a form's fields. They share the risk of a false alarm."""

    def __init__(self, fields: Mapping[str, Drift], choices: Collection[str]) -> None:
        self._fields, self._choices = fields, choices

    def add(self, row: FormPrediction) -> None:
        for name, drift in self._fields.items():
            cell = row.fields[name]
            stated = cell.value if name in self._choices else VALUE_LABELS.classes[0]
            labels = [NOT_STATED] if cell.value is None else stated if isinstance(stated, list) else [stated]
            drift.count(labels, cell.confidence, row.unfamiliar)

    def summary(self) -> str:
        return f"These documents were set beside training's in {len(self._fields)} field(s)."

    def warnings(self) -> list[str]:
        risk = FALSE_ALARMS / len(self._fields)
        return [
            f"{printable(name)}: {words}"
            for name, drift in self._fields.items()
            for words in drift.warnings(risk)
        ]
