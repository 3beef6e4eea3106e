"""Calibration and the combination of several classifiers in one step."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import Shape, Tensor


@keras.saving.register_keras_serializable(package="skin_tf")
class Blend(keras.layers.Layer):
    """A weighted sum of several classifiers' logits: `Σ scale[e] · logits[:, e] + bias`.

    The weights are not trainable: they have to be fitted on documents that the classifiers did not
    train on, and assigned. They start as a plain average. With one classifier this is temperature scaling.

    Call arguments:
        logits: Floats, `[batch, classifiers, classes]`.

    Returns:
        Float32 logits, `[batch, classes]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def build(self, input_shape: Shape) -> None:
        _, classifiers, classes = input_shape
        average = keras.initializers.Constant(1 / (classifiers or 1))
        self.scale = self.add_weight(name="scale", shape=(classifiers,), initializer=average, trainable=False)
        self.bias = self.add_weight(name="bias", shape=(classes,), initializer="zeros", trainable=False)

    def call(self, logits: Tensor) -> Tensor:
        return ops.einsum("e,bec->bc", self.scale, logits) + self.bias
