"""The last layer of every part that learns by gradient descent."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import Tensor


class OutputLayer(keras.layers.Layer):
    """Dropout and a dense layer: `[batch, d]` to float32 logits.

    It also takes `[batch, 1, d]`, or `[batch, classes, d]` with a vector for each class.
    """

    def __init__(self, width: int, num_classes: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.dropout = keras.layers.Dropout(0.1, dtype="float32", name="dropout")
        initializer = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
        self.kernel = self.add_weight(name="kernel", shape=(width, num_classes), initializer=initializer)
        self.bias = self.add_weight(name="bias", shape=(num_classes,), initializer="zeros")
        self.built = True

    def call(self, vectors: Tensor, training: bool = False) -> Tensor:
        vectors = self.dropout(vectors, training=training)
        if len(vectors.shape) == 2:
            return ops.matmul(vectors, self.kernel) + self.bias
        return ops.sum(vectors * ops.transpose(self.kernel), axis=-1) + self.bias
