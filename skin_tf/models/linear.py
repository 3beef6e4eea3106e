"""TF-IDF with a linear classifier: the baseline to beat."""

from typing import Any

import keras

from skin_tf.models.base import DocumentModel, Features, Inputs
from skin_tf.models.spec import ModelSpec


@keras.saving.register_keras_serializable(package="skin_tf")
class Linear(DocumentModel):
    """The lexical branch alone, on the whole document. `training/lexical.py` fits it."""

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, classifiers=max(1, spec.lexical_classifiers), **kwargs)
        self.built = True

    @property
    def wanted_inputs(self) -> Inputs:
        return Inputs()

    def stage(self, name: str) -> None:
        return None

    def call(self, features: Features, training: bool = False) -> Features:
        return self.outputs_from(self.lexical_opinions(features))
