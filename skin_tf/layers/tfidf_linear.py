"""A linear classifier on TF-IDF weights."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import Tensor


@keras.saving.register_keras_serializable(package="skin_tf")
class TfidfLinear(keras.layers.Layer):
    """Scores bags of n-grams as scikit-learn's sublinear TF-IDF and a linear model do.

        x      = (1 + log(count)) · idf
        logits = (x / ‖x‖) W + b

    The weights are not trainable: fit them with a solver for sparse problems, and assign them.

    Args:
        num_ngrams: Size of the n-gram vocabulary.
        num_classes: Size of the output.

    Call arguments:
        rows, ids, counts: Vectors of one length. Document `rows[i]` holds n-gram `ids[i]`, `counts[i]` times.
        lengths: Any tensor of shape `[batch]`. It tells the number of documents, as some may have no n-gram.

    Returns:
        Float32 logits, `[batch, num_classes]`.
    """

    def __init__(self, num_ngrams: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_ngrams, self.num_classes = num_ngrams, num_classes
        self.idf = self.add_weight(name="idf", shape=(num_ngrams,), initializer="ones", trainable=False)
        self.kernel = self.add_weight(
            name="kernel", shape=(num_ngrams, num_classes), initializer="zeros", trainable=False
        )
        self.bias = self.add_weight(name="bias", shape=(num_classes,), initializer="zeros", trainable=False)
        self.built = True

    def call(self, rows: Tensor, ids: Tensor, counts: Tensor, lengths: Tensor) -> Tensor:
        batch = ops.shape(lengths)[0]
        values = (1 + ops.log(ops.cast(counts, "float32"))) * ops.take(self.idf, ids, axis=0)
        norms = ops.sqrt(ops.segment_sum(values * values, rows, num_segments=batch))
        sums = ops.segment_sum(values[:, None] * ops.take(self.kernel, ids, axis=0), rows, num_segments=batch)
        return sums / ops.maximum(norms, 1e-12)[:, None] + self.bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_ngrams": self.num_ngrams, "num_classes": self.num_classes}
