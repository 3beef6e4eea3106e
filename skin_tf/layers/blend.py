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

    Args:
        per_class: Whether each classifier has a weight for each class, and not one for all.

    Call arguments:
        logits: Floats, `[batch, classifiers, classes]`.

    Returns:
        Float32 logits, `[batch, classes]`.
    """

    def __init__(self, per_class: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.per_class = per_class

    def build(self, input_shape: Shape) -> None:
        _, classifiers, classes = input_shape
        average = keras.initializers.Constant(1 / (classifiers or 1))
        shape = (classifiers, classes) if self.per_class else (classifiers,)
        self.scale = self.add_weight(name="scale", shape=shape, initializer=average, trainable=False)
        self.bias = self.add_weight(name="bias", shape=(classes,), initializer="zeros", trainable=False)

    def call(self, logits: Tensor) -> Tensor:
        return ops.einsum("ec,bec->bc" if self.per_class else "e,bec->bc", self.scale, logits) + self.bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "per_class": self.per_class}
