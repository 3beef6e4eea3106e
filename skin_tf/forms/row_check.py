"""What is checked of a whole row: whether its document is familiar, and whether its cells go together."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from skin_tf.ensemble.calibration import familiar_sizes
from skin_tf.forms.field_scope import FieldScope
from skin_tf.layers.masking import Tensor
from skin_tf.lexical.familiarity import Familiarity
from skin_tf.parts.corpus import Corpus
from skin_tf.text.inputs import Features

# Two answers never go together if chance would have joined them so often, and they met at most this share of
# that. A table has slips, so "never" cannot mean 0.
_FEWEST_EXPECTED, _SLIPS = 8, 0.05


class RowCheck(keras.layers.Layer):
    """A field's *marks* say what kind of answer it has: its class or, for a number, whether it is zero.

    Args:
        widths: Each field's number of marks.
    """

    def __init__(self, stems: int, widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.bounds = np.cumsum([0, *widths]).tolist()
        self.familiarity = Familiarity(stems, name="familiarity")
        self.scope = FieldScope(stems, len(widths), name="scope")
        self.sizes, self.apart = (
            self.add_weight(name=name, shape=shape, initializer="zeros", trainable=False)
            for name, shape in (("sizes", (2,)), ("apart", (self.bounds[-1],) * 2))
        )
        self.built = True

    def unfamiliar(self, features: Features) -> Tensor:
        size = ops.cast(features["size"], "float32")
        return (
            features["blank"] | (size < self.sizes[0]) | (size > self.sizes[1]) | self.familiarity(features)
        )

    def conflicts(self, marks: Sequence[Tensor]) -> list[Tensor]:
        """For each field, whether its answer never went with another of the row's in training."""
        given = ops.cast(ops.concatenate(list(marks), axis=1), "float32")
        clashes = given * ops.matmul(given, self.apart) > 0
        return [ops.any(clashes[:, start:stop], axis=1) for start, stop in itertools.pairwise(self.bounds)]

    def against(self, marks: Sequence[Tensor], confidences: Sequence[Tensor]) -> Tensor:
        """Given the first fields' answers: for each mark of the next, the surest that never goes with it."""
        sure = [
            ops.cast(each, "float32") * how[:, None] for each, how in zip(marks, confidences, strict=True)
        ]
        start, stop = self.bounds[len(marks) : len(marks) + 2]
        return ops.max(ops.concatenate(sure, axis=1)[..., None] * self.apart[:start, start:stop], axis=1)

    def fit(self, corpus: Corpus, folds: np.ndarray, marks: Sequence[np.ndarray], seed: int) -> np.ndarray:
        """`marks` are 1, 0, or -1 for a blank cell. Returns which documents are unfamiliar out of fold."""
        if not len(folds):
            self.sizes.assign([0.0, math.inf])
            return np.zeros(0, bool)
        self.sizes.assign(familiar_sizes(corpus.sizes))
        table = np.concatenate(marks, axis=1)
        given, known = (table == 1).astype(float), (table >= 0).astype(float)
        beside_known = given.T @ known
        expected = beside_known * beside_known.T / np.maximum(known.T @ known, 1)
        owners = np.repeat(np.arange(len(marks)), np.diff(self.bounds))
        is_rare = (expected >= _FEWEST_EXPECTED) & (given.T @ given <= _SLIPS * expected)
        self.apart.assign((is_rare & (owners[:, None] != owners)).astype("float32"))
        return self.familiarity.fit(corpus, folds, seed)
