"""A linear classifier on which n-grams occur."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import Tensor


@keras.saving.register_keras_serializable(package="skin_tf")
class PresenceLinear(keras.layers.Layer):
    """Adds up the weights of a document's n-grams, each once, however long the document is.

        logits = (count > 0) W + b

    The weights are not trainable: fit them with a solver for sparse problems, and assign them.

    Args:
        num_ngrams: Size of the n-gram vocabulary.
        num_classes: Size of the output.

    Call arguments:
        rows, ids: Vectors of one length. Document `rows[i]` holds n-gram `ids[i]`. No pair occurs twice.
        lengths: Any tensor of shape `[batch]`. It tells the number of documents, as some may have no n-gram.

    Returns:
        Float32 logits, `[batch, num_classes]`.
    """

    def __init__(self, num_ngrams: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_ngrams, self.num_classes = num_ngrams, num_classes
        self.kernel = self.add_weight(
            name="kernel", shape=(num_ngrams, num_classes), initializer="zeros", trainable=False
        )
        self.bias = self.add_weight(name="bias", shape=(num_classes,), initializer="zeros", trainable=False)
        self.built = True

    def call(self, rows: Tensor, ids: Tensor, lengths: Tensor) -> Tensor:
        weights = ops.take(self.kernel, ids, axis=0)
        return ops.segment_sum(weights, rows, num_segments=ops.shape(lengths)[0]) + self.bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_ngrams": self.num_ngrams, "num_classes": self.num_classes}
