"""The one path from text to prediction. `eval`, `predict`, the server, the app and the export all take it."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.data import LabelSet
from skin_tf.encoders.encoder import running_on
from skin_tf.ensemble.cascade import plan_steps
from skin_tf.ensemble.model import Ensemble
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS
from skin_tf.results.records import Evidence, Prediction, Segment
from skin_tf.task import Task
from skin_tf.text.batching import Batcher
from skin_tf.text.features import Featurizer
from skin_tf.text.inputs import Features
from skin_tf.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Cuts:
    """What a call may choose, and a model does not store."""

    read_threshold: float | None = None  # `None` is the fitted one.
    auto_from: float | None = None  # The confidence from which an answer stands unchecked, if any.
    ceilings: tuple[float, ...] = ()  # These two are as in `Promise`, with a ceiling for each class.
    last_step: int | None = None
    runtime: str | None = None  # See `encoder.running_on`.


@dataclass(eq=False)
class Pipeline:
    """A model with all that it needs to take text."""

    model: Ensemble
    labels: LabelSet
    vocabularies: dict[str, Vocabulary]
    ngrams: dict[str, np.ndarray]  # The sorted hashes of each kind.
    training: dict[str, Any] = field(default_factory=dict)  # The data's fingerprints, the history, the time.
    held_out: dict[str, np.ndarray] = field(default_factory=dict)  # See `training.stages.Stage`.
    fingerprints: dict[str, np.ndarray] = field(default_factory=dict)  # The fields of a `Fingerprints`.

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    @property
    def task(self) -> Task:
        return self.model.task

    @property
    def thresholds(self) -> Any:
        return self.model.thresholds

    @property
    def weights(self) -> list[Any]:
        return self.model.weights

    @property
    def part_weights(self) -> dict[str, float]:
        return self.model.part_weights

    @functools.cached_property
    def featurizer(self) -> Featurizer:
        model, spec = self.model, self.model.spec
        extras = [part.own_features for part in model.parts.values()]
        inputs = model.inputs_of(spec.parts)
        return Featurizer(inputs, self.vocabularies, spec.prefixes, self.ngrams, spec.rules, extras)

    def with_only(self, parts: tuple[str, ...]) -> "Pipeline":
        """Drops the other parts, and the vocabularies that only they used."""
        spec = self.model.spec
        unused = self.featurizer.inputs.ngrams - self.model.inputs_of(parts).ngrams
        kinds = self.ngrams.keys() - unused
        encoders = {setting for name in parts for setting in PARTS[name].encoders}

        def only(values: dict[str, Any], names: Any) -> dict[str, Any]:
            return {name: value for name, value in values.items() if name in names}

        spec = dataclasses.replace(
            spec,
            parts=parts,
            steps=plan_steps(spec, parts),
            ngrams=only(spec.ngrams, kinds),
            encoders=only(spec.encoders, encoders),
        )
        vocabularies, ngrams = only(self.vocabularies, encoders), only(self.ngrams, kinds)
        return dataclasses.replace(
            self, model=Ensemble(spec, self.model), vocabularies=vocabularies, ngrams=ngrams
        )

    def constants(self, cuts: Cuts) -> dict[str, Any]:
        """The features that `answer` needs beside those of the text."""
        fitted = float(tf.convert_to_tensor(self.model.cascade.read_threshold))
        return {
            "read_threshold": fitted if cuts.read_threshold is None else cuts.read_threshold,
            "auto_from": math.inf if cuts.auto_from is None else cuts.auto_from,
            "ceilings": np.array(cuts.ceilings or [math.inf], "float32"),
            "last_step": math.inf if cuts.last_step is None else float(cuts.last_step),
        }

    def changes_to_answers(self, given: dict[str, Any]) -> dict[str, Any]:
        """The given settings that make answers differ from those that training held out."""
        spec, changed = self.spec, {}
        if self.model.cascade.gates and given.get("read_threshold") not in (None, spec.config.read_threshold):
            changed["read_threshold"] = given["read_threshold"]
        if spec.encoders and given.get("dtype") not in (None, "auto", "fp32", self.training.get("precision")):
            changed["dtype"] = given["dtype"]
        return changed

    def runtime_for(self, dtype: str, decides: bool = False) -> str | None:
        """Unless asked, LiteRT leaves alone the papers' models, the baselines and a GPU.

        It also leaves alone a model that `decides` what may go unchecked. The cut was fitted on exact
        answers, and the export gives those, so a rounded one could fall on the other side of it.
        """
        spec = self.model.spec
        suits = spec.shows_sentences and spec.config.model in ("skin", "linear") and not decides
        automatic = dtype == "auto" and suits and not tf.config.get_visible_devices("GPU")
        return dtype if automatic or dtype == "int8" else None

    def answer(self, features: Features, runtime: str | None = None) -> Features:
        """Runs the model, decides, and turns token positions into character offsets."""
        with running_on(runtime):
            outputs, task = self.model(features, training=False), self.model.task
        confidence = task.confidence(outputs["probabilities"], self.model.thresholds)
        predicted = task.decide(outputs["probabilities"], self.model.thresholds)
        is_clear = tf.reduce_all(
            predicted | (outputs["probabilities"] < features.get("ceilings", math.inf)), axis=1
        )
        is_vouched_for = outputs["step"] <= features.get("last_step", math.inf)
        is_sure = is_clear & is_vouched_for & (confidence >= features.get("auto_from", math.inf))
        never = tf.zeros_like(outputs["unfamiliar"])
        conflict, unsupported = outputs.get("conflict", never), outputs.get("unsupported", never)
        answers = {
            **{name: value for name, value in outputs.items() if name.startswith(("rival_", "miss_"))},
            "conflict": conflict,
            "unsupported": unsupported,
            **{f"{name}_logits": outputs[f"{name}_logits"] for name in self.model.parts},
            **{name: outputs[name] for name in ("probabilities", "read", "unfamiliar")},
            "predicted": predicted,
            "confidence": confidence,
            "automatic": is_sure & ~outputs["unfamiliar"] & ~conflict & ~unsupported,
            "tokens": features["tokens"],
            "truncated": features["truncated"],
        }
        # A model with none still gives one column, of padding: TF Serving's rows cannot be empty.
        nothing = tf.zeros_like(features["tokens"])[:, None]
        for part in ("evidence", "segment"):
            if f"{part}_start" in outputs:
                answers |= {f"{part}_{name}": outputs[f"{part}_{name}"] for name in ("start", "end", "score")}
                continue
            first, stop = outputs.get(f"{part}_first", nothing), outputs.get(f"{part}_stop", nothing)
            found = stop > first
            for name, positions in (("start", first), ("end", stop - 1)):
                offsets = features.get(f"token_{name}s", nothing)
                offsets = tf.gather(offsets, tf.where(found, positions, 0), batch_dims=1)
                answers[f"{part}_{name}"] = tf.where(found, offsets, -1)
            answers[f"{part}_score"] = tf.where(found, outputs.get(f"{part}_score", 0.0), 0.0)
        answers["evidence_class"] = outputs.get("evidence_class", nothing)
        if "sentence_shares" in outputs:
            starts = tf.where(features["sentence_ends"] > 0, features["sentence_starts"], -1)
            answers |= {"sentence_start": starts, "sentence_end": features["sentence_ends"]}
            answers["sentence_score"] = outputs["sentence_shares"]

        if "read_positions" in outputs:
            unit, positions = "token", outputs["read_positions"]
        elif "read_sentences" in outputs:
            unit, mask = "sentence", outputs["read_sentences"]
            positions = tf.where(mask, tf.range(tf.shape(mask)[1]), -1)
        else:
            return answers
        for name in ("starts", "ends"):
            answers[f"read_{name}"] = tf.gather(
                features[f"{unit}_{name}"], tf.maximum(positions, 0), batch_dims=1
            )
        return answers | {"read_positions": positions}

    def predict(
        self, texts: Iterable[str], ids: Iterable[Any], cuts: Cuts | None = None
    ) -> Iterator[Prediction]:
        """Yields a prediction for each text, in order, holding only two chunks of them at a time."""
        (texts, again), decides = itertools.tee(texts), cuts is not None and cuts.auto_from is not None
        answers = zip(self.answers(texts, cuts), again, ids, strict=False)
        return (self._record(answer, text, document_id, decides) for answer, text, document_id in answers)

    def answers(self, texts: Iterable[str], cuts: Cuts | None = None) -> Iterator[Features]:
        cuts = cuts or Cuts()
        if cuts.runtime not in self._batchers:
            self._batchers[cuts.runtime] = Batcher(
                self.featurizer, lambda features: self.answer(features, cuts.runtime), may_skip_tracing=True
            )
        return self._batchers[cuts.runtime](texts, **self.constants(cuts))

    @functools.cached_property
    def _batchers(self) -> dict[str | None, Batcher]:
        return {}

    def _record(
        self, answer: dict[str, np.ndarray], text: str, document_id: Any, decides: bool
    ) -> Prediction:
        classes, multi_label = self.labels.classes, self.labels.multi_label
        values = {name: value.tolist() for name, value in answer.items() if not name.startswith("read_")}
        chosen = list(itertools.compress(classes, values["predicted"]))

        def passages(kind: str, labelled: bool = True) -> list[Evidence]:
            columns = (values.get(f"{kind}_{name}", ()) for name in ("start", "end", "score", "class"))
            return [
                Evidence(start, end, text[start:end], score, classes[index] if labelled else None)
                for start, end, score, index in zip(*columns, strict=True)
                if start >= 0
            ]

        unit = "sentence" if values["segment_start"][0] < 0 and "sentence_start" in values else "segment"
        segments = zip(*(values[f"{unit}_{name}"] for name in ("start", "end", "score")), strict=True)
        return Prediction(
            id=document_id,
            label=None if multi_label else chosen[0],
            labels=chosen if multi_label else None,
            probabilities=dict(zip(classes, values["probabilities"], strict=True)),
            confidence=values["confidence"],
            evidence=passages("evidence", multi_label),
            conflict=next(iter(passages("rival")), None),
            unsupported=values["unsupported"],
            nearest_misses=tuple(passages("miss")),
            tokens=values["tokens"],
            truncated=values["truncated"],
            read=values["read"],
            segments=[Segment(start, end, weight) for start, end, weight in segments if start >= 0],
            excerpts=_excerpts(answer) if values["read"] and "read_positions" in answer else (),
            unfamiliar=values["unfamiliar"],
            decision=("auto" if values["automatic"] else "review") if decides else None,
        )


def _excerpts(answer: dict[str, np.ndarray]) -> tuple[tuple[int, int], ...]:
    """Joins the tokens, or the sentences, that were read into stretches of characters."""
    was_read = answer["read_positions"] >= 0
    positions, once = np.unique(answer["read_positions"][was_read], return_index=True)
    starts = answer["read_starts"][was_read][once][np.diff(positions, prepend=-2) > 1]
    ends = answer["read_ends"][was_read][once][np.diff(positions, append=2**31) > 1]
    return tuple(zip(starts.tolist(), ends.tolist(), strict=True))
