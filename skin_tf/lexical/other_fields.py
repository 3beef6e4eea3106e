"""What a form's earlier fields say about a later one: a tumour's site makes some stages likelier."""

from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from skin_tf.lexical.svms import fit_dense
from skin_tf.parts.base import Part
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features

if TYPE_CHECKING:
    from skin_tf.parts.corpus import Corpus


class OtherFields(Part):
    """SVMs on `hints`: the earlier fields' probabilities, side by side. In training those are out of fold."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs | {"dtype": "float32"})
        self.kernel = self.new_weight("kernel", spec.hint_size, spec.num_classes)
        self.bias = self.new_weight("bias", spec.num_classes)

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        if "hints" not in features:  # Training runs a field by itself, for its trained parts' logits alone.
            return {"logits": ops.zeros((ops.shape(features["size"])[0], self.spec.num_classes))}
        return {"logits": ops.matmul(features["hints"], self.kernel) + self.bias}

    def stand_ins(self, corpus: "Corpus", rows: np.ndarray) -> Features:
        return {"hints": corpus.hints[rows]}

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        lesson = corpus.hints[rows], corpus.targets[rows], corpus.weights[rows]
        self.set_weights(list(fit_dense(*lesson, self.config.seed)))
