"""SkIn: classify long documents by skimming all of them and reading the key passage."""

from typing import TYPE_CHECKING, Any

from skin_tf.data.markup import plain_text
from skin_tf.errors import UserError
from skin_tf.results.records import Cell, Evidence, FormPrediction, Prediction

if TYPE_CHECKING:
    from skin_tf.classifier import Classifier
    from skin_tf.form import Form

__all__ = [
    "Cell",
    "Form",
    "FormPrediction",
    "Classifier",
    "Evidence",
    "Prediction",
    "UserError",
    "plain_text",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `skin_tf.layers` needs nothing but Keras.
    if name == "Classifier":
        from skin_tf.classifier import Classifier

        return Classifier
    if name == "Form":
        from skin_tf.form import Form

        return Form
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
