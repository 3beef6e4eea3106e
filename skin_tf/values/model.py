"""One field's model: it scores the candidates, weighs the answers that they allow, and shows its evidence."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from skin_tf.text.batching import traced
from skin_tf.text.inputs import Features
from skin_tf.values import options, unit_table, units
from skin_tf.values.candidates import SETTINGS, Candidates, candidates_of
from skin_tf.values.clues import size_clues
from skin_tf.values.spec import ValueSpec

if TYPE_CHECKING:
    from skin_tf.text.features import Featurizer


class ValueModel(keras.layers.Layer):
    """Finds one number or date in each document. `fit.fit_values` gives it its weights.

    Call arguments:
        features: Those of `own_features`, and `hints`, `[batch, hint_size]`, unless that size is 0. Any
            `against`, `[batch, 2]`, is the confidence of the surest other cell that rules out a zero, and
            that rules out any other number. A doubtful value that is less sure gives way to the next.

    Returns:
        `value`: float64 `[batch]`. NaN is "not stated", and a date is the number yyyymmdd.
        `first_value`: What it would have been with nothing `against` it.
        `confidence`: The chance that this answer is exactly right.
        `evidence_start`, `_end`, `_score`, `value_start`, `_end`: `[batch, options.BEST]`, padded with -1.
            Each term's sentence, and its place. The term that is the value, if there is one, comes first.
        `alternatives`, `alternative_chances`: `[batch, 5]`, the next likeliest values, padded with NaN.
    """

    def __init__(self, spec: ValueSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs, autocast=False)
        self.spec = spec
        self.clue_keys = self._new("clue_keys", "int64", spec.clues)  # Sorted.
        self.clue_weights = self._new("clue_weights", "float32", spec.clues)
        self.conversions = self._new("conversions", "float64", unit_table.ROOM, 3)
        self.trait_weights = self._new("trait_weights", "float32", len(options.TRAITS))
        self.hint_weights = self._new("hint_weights", "float32", spec.hint_size, options.BANDS)
        self.calibration = self._new("calibration", "float32", options.SIGNS)
        self.built = True

    def _new(self, name: str, dtype: str, *shape: int) -> keras.Variable:
        return self.add_weight(
            name=name, shape=shape, initializer="zeros", dtype=dtype, trainable=False, autocast=False
        )

    def own_features(
        self, featurizer: "Featurizer | None", sentences: Features, shared: Features
    ) -> Features:
        """The candidates, from the results of `cases.sentences_of`, unless another field has found them."""
        kind = self.spec.kind
        if f"{kind}_rows" in shared:
            return {}
        tables = tf.stack([sentences[f"sentence_{name}"] for name in ("starts", "ends", "ages")], 2)
        spans = tf.gather(tf.reshape(tables, [-1, 3]), sentences["slots"])
        found = candidates_of(kind)(sentences["texts"], sentences["marked"], sentences["rows"], spans)
        features = {f"{kind}_{name}": value for name, value in found._asdict().items()}
        return features | {f"{kind}_documents": tf.range(tf.shape(tables)[0])}

    def call(self, features: Features) -> Features:
        kind = self.spec.kind
        found = Candidates(*(features[f"{kind}_{name}"] for name in Candidates._fields))
        batch = tf.size(features[f"{kind}_documents"])
        hints = tf.cast(features["hints"], tf.float32) if self.spec.hint_size else tf.zeros([batch, 0])
        weights = (
            self.clue_keys,
            self.clue_weights,
            self.conversions,
            self.trait_weights,
            self.hint_weights,
            self.calibration,
        )
        against = features.get("against", tf.zeros([batch, 2]))
        return dict(_answer_function()(*found, hints, against, *map(tf.convert_to_tensor, weights)))


@functools.cache
def _answer_function() -> Callable[..., Features]:
    """Weights are arguments, so that it is traced once for all fields."""
    shapes = {
        "rows": ([None], tf.int32),
        "values": ([None], tf.float64),
        "units": ([None], tf.int32),
        "places": ([None, 4], tf.int32),
        "settings": ([None, SETTINGS], tf.int64),
        "clues": ([None, None], tf.int32),
        "keys": ([None], tf.int64),
        "hints": ([None, None], tf.float32),
        "against": ([None, 2], tf.float32),
        "clue_keys": ([None], tf.int64),
        "clue_weights": ([None], tf.float32),
        "conversions": ([unit_table.ROOM, 3], tf.float64),
        "trait_weights": ([len(options.TRAITS)], tf.float32),
        "hint_weights": ([None, options.BANDS], tf.float32),
        "calibration": ([options.SIGNS], tf.float32),
    }
    return traced(_answer, *(tf.TensorSpec(*each) for each in shapes.values()))


def _answer(*tensors: tf.Tensor) -> Features:
    found = Candidates(*tensors[: len(Candidates._fields)])
    hints, against, *stored = tensors[len(found) :]
    keys, weights, conversions, trait_weights, hint_weights, calibration = stored

    def weights_of(clues: tf.Tensor) -> tf.Tensor:
        flat = tf.reshape(clues, [-1])
        places = tf.minimum(tf.searchsorted(keys, flat), tf.size(keys) - 1)
        return tf.reshape(
            tf.where(tf.gather(keys, places) == flat, tf.gather(weights, places), 0), tf.shape(clues)
        )

    values = units.converted(found.values, found.units, conversions)
    scores = tf.reduce_sum(tf.gather(weights_of(found.keys), found.clues), 1)
    scores += tf.reduce_sum(weights_of(size_clues(values)), 1)
    allowed = options.options_of(found.rows, values, scores, found.places, found.settings, tf.shape(hints)[0])
    chances = options.chances_of(allowed, hints, trait_weights, hint_weights)

    def decided(valid: tf.Tensor) -> tuple[options.Verdict, tf.Tensor]:
        verdict = options.verdict_of(allowed._replace(valid=valid), chances)
        return verdict, tf.sigmoid(tf.reduce_sum(verdict.signs * calibration, 1))

    first, sureness = decided(allowed.valid)
    # It has heard the choices already, so a value that is still likelier than not stays.
    is_overruled = sureness[:, None] < tf.minimum(against, 0.5)
    is_ruled_out = tf.reduce_any(value_marks(allowed.values) & is_overruled[:, None], 2)
    verdict, confidence = decided(allowed.valid & ~is_ruled_out)
    answer = {"value": verdict.values[:, 0], "first_value": first.values[:, 0], "confidence": confidence}
    return answer | _evidence(allowed, verdict, confidence) | _alternatives(verdict, confidence)


def value_marks(values: Any) -> tf.Tensor:
    """One more axis: whether each is zero, and whether it is another number."""
    return tf.stack([values == 0, tf.abs(values) > 0], axis=-1)


def _evidence(allowed: options.Options, verdict: options.Verdict, confidence: tf.Tensor) -> Features:
    terms = tf.gather(allowed.terms, verdict.option, batch_dims=1)
    is_answer = allowed.values[:, 1 : 1 + options.BEST] == verdict.values[:, :1]
    ranks = tf.where(terms, tf.where(is_answer, -1, allowed.places[..., 2]), tf.int32.max)
    order = tf.argsort(ranks, stable=True)
    shown = tf.gather(terms, order, batch_dims=1)
    places = tf.where(shown[..., None], tf.gather(allowed.places, order, batch_dims=1), -1)
    names = ("evidence_start", "evidence_end", "value_start", "value_end")
    evidence = dict(zip(names, tf.unstack(places, 4, axis=2), strict=True))
    return evidence | {"evidence_score": tf.where(shown, confidence[:, None], -1)}


def _alternatives(verdict: options.Verdict, confidence: tf.Tensor) -> Features:
    values, chances = verdict.values[:, 1:], verdict.chances[:, 1:]
    order = tf.argsort(tf.cast(tf.math.is_nan(values), tf.int32), stable=True)[:, : options.ALTERNATIVES]
    values, chances = (tf.gather(each, order, batch_dims=1) for each in (values, chances))
    # They share what the answer leaves, and are no surer of themselves than it turned out to be.
    first = verdict.chances[:, 0]
    scale = tf.minimum((1 - confidence) / tf.maximum(1 - first, 1e-6), confidence / first)
    chances = tf.where(tf.math.is_nan(values), np.nan, chances * scale[:, None])
    return {"alternatives": values, "alternative_chances": chances}
