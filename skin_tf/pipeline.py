"""The one path from text to prediction. `eval`, `predict` and the export all take it."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.data import LabelSet
from skin_tf.encoders import Vocabulary
from skin_tf.ensemble.model import Ensemble, inputs_of
from skin_tf.ensemble.part import Features
from skin_tf.results.records import Evidence, Prediction, Segment
from skin_tf.text.batching import Batcher
from skin_tf.text.features import Featurizer


@dataclass(eq=False)
class Pipeline:
    """A model with all that it needs to take text."""

    model: Ensemble
    labels: LabelSet
    vocabularies: dict[str, Vocabulary]
    ngrams: dict[str, np.ndarray]  # The sorted hashes of each kind.
    training: dict[str, Any] = field(default_factory=dict)  # The data's fingerprints, the history, the time.
    held_out: dict[str, np.ndarray] = field(default_factory=dict)  # Parts' out-of-fold logits.

    @functools.cached_property
    def featurizer(self) -> Featurizer:
        return self.featurizer_for(self.model.parts)

    def featurizer_for(self, parts: Iterable[str]) -> Featurizer:
        spec = self.model.spec
        return Featurizer(inputs_of(parts, spec.config), self.vocabularies, self.ngrams, spec.by_sentence)

    def threshold(self, read_threshold: float | None) -> float:
        """`read_threshold`, or else the fitted one."""
        if read_threshold is None and self.model.read_threshold is not None:
            return float(self.model.read_threshold.numpy())
        return read_threshold or 0.0

    def answer(self, features: Features) -> Features:
        """Runs the model, decides, and turns token positions into character offsets."""
        outputs, task = self.model(features, training=False), self.model.task
        answers = {
            **{f"{name}_logits": outputs[f"{name}_logits"] for name in self.model.parts},
            "probabilities": outputs["probabilities"],
            "predicted": task.decide(outputs["probabilities"], self.model.thresholds),
            "confidence": task.confidence(outputs["probabilities"], self.model.thresholds),
            "read": outputs["read"],
            "tokens": features["tokens"],
            "truncated": features["truncated"],
        }
        for part in ("evidence", "segment"):
            # A model with none still gives one column, of padding: TF Serving's rows cannot be empty.
            nothing = tf.zeros_like(features["tokens"])[:, None]
            first, stop = outputs.get(f"{part}_first", nothing), outputs.get(f"{part}_stop", nothing)
            found = stop > first
            for name, positions in (("start", first), ("end", stop - 1)):
                offsets = features.get(f"token_{name}s", nothing)
                offsets = tf.gather(offsets, tf.where(found, positions, 0), batch_dims=1)
                answers[f"{part}_{name}"] = tf.where(found, offsets, -1)
            answers[f"{part}_score"] = tf.where(found, outputs.get(f"{part}_score", 0.0), 0.0)
        answers["evidence_class"] = outputs.get("evidence_class", nothing)
        if "read_positions" in outputs:
            positions = outputs["read_positions"]
            answers["read_positions"] = positions
            for name in ("start", "end"):
                answers[f"read_{name}s"] = tf.gather(
                    features[f"token_{name}s"], tf.maximum(positions, 0), batch_dims=1
                )
        return answers

    def predict(
        self, texts: Iterable[str], ids: Iterable[Any], read_threshold: float | None = None
    ) -> Iterator[Prediction]:
        """Yields a prediction for each text, in order, holding only a chunk of them at a time."""
        texts, again = itertools.tee(texts)
        for answer, text, document_id in zip(self.answers(texts, read_threshold), again, ids, strict=False):
            yield self._record(answer, text, document_id)

    def answers(self, texts: Iterable[str], read_threshold: float | None = None) -> Iterator[Features]:
        return self._batcher(texts, read_threshold=self.threshold(read_threshold))

    @functools.cached_property
    def _batcher(self) -> Batcher:
        return Batcher(self.featurizer, self.answer, extras=["read_threshold"])

    def _record(self, answer: dict[str, np.ndarray], text: str, document_id: Any) -> Prediction:
        classes, multi_label = self.labels.classes, self.labels.multi_label
        values = {name: value.tolist() for name, value in answer.items() if not name.startswith("read_")}
        chosen = list(itertools.compress(classes, values["predicted"]))
        windows = zip(
            *(values[f"evidence_{name}"] for name in ("start", "end", "score", "class")), strict=True
        )
        segments = zip(*(values[f"segment_{name}"] for name in ("start", "end", "score")), strict=True)
        return Prediction(
            id=document_id,
            label=None if multi_label else chosen[0],
            labels=chosen if multi_label else None,
            probabilities=dict(zip(classes, values["probabilities"], strict=True)),
            confidence=values["confidence"],
            evidence=[
                Evidence(start, end, text[start:end], score, classes[index] if multi_label else None)
                for start, end, score, index in windows
                if start >= 0
            ],
            tokens=values["tokens"],
            truncated=values["truncated"],
            read=values["read"],
            segments=[Segment(start, end, weight) for start, end, weight in segments if start >= 0],
            excerpts=_excerpts(answer) if values["read"] else (),
        )


def _excerpts(answer: dict[str, np.ndarray]) -> tuple[tuple[int, int], ...]:
    """Joins the tokens that were read into stretches of characters."""
    was_read = answer["read_positions"] >= 0
    positions, once = np.unique(answer["read_positions"][was_read], return_index=True)
    starts = answer["read_starts"][was_read][once][np.diff(positions, prepend=-2) > 1]
    ends = answer["read_ends"][was_read][once][np.diff(positions, append=2**31) > 1]
    return tuple(zip(starts.tolist(), ends.tolist(), strict=True))
