"""Importing this lets Keras open a `.keras` file that a format 1 model was saved to."""

from typing import Any

import keras

from skin_tf.ensemble.model import Ensemble
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.keras_internals import load_layer
from skin_tf.storage.format_1 import migrate_spec

# Where Keras put a baseline's layers in such a file, by their attribute now.
_BASELINE_PATHS = {
    "encoder": "encoder",
    "embedding": "embedding",
    "lstm": "layers/lstm",
    "output_layer": "layers/output_layer",
}


class _Opening(Ensemble):
    """Loads all its weights from their old places, and then becomes a plain `Ensemble`."""

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Ensemble:
        spec = ModelSpec.from_json(migrate_spec(config["spec"], "words"))
        return cls(spec, name=config["name"])

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        lexical = [self.parts[name].linear for name in ("presence", "numbers") if name in self.parts]
        places = {
            "blend": self.blend,
            "layers/blend_1": getattr(self, "skim_blend", None),
            "layers/tfidf_linear": getattr(self.parts.get("tfidf"), "linear", None),
            **dict(zip(("layers/presence_linear", "layers/presence_linear_1"), lexical, strict=False)),
            "layers/skimmer": self.skimmer,
            "layers/reader": self.reader,
        }
        baseline = self.parts.get(self.spec.config.model)
        places |= {path: getattr(baseline, name, None) for name, path in _BASELINE_PATHS.items()}
        paths = ("convolutions/conv1d", "convolutions/conv1d_1", "convolutions/conv1d_2")
        places |= dict(zip(paths, getattr(baseline, "convolutions", ()), strict=False))
        places["layers/transformer_encoder"] = getattr(baseline, "blocks", [None])[0]
        for path, layer in places.items():
            if layer is not None:
                load_layer(layer, store, path)
        self._loaded = True

    def __dir__(self) -> list[str]:
        if not self.__dict__.pop("_loaded", False):
            return list(super().__dir__())
        self.__class__ = Ensemble
        return []  # Keras asks next which sublayers it still has to load.


for _name in (
    *("SkIn", "Linear", "TruncatedBert", "HeadTail", "SlideWindow", "Cnn", "CnnOnBertEmbeddings"),
    *("UnrolledLstm", "UnrolledTransformer", "UnrolledLinear", "UnrolledMax"),
):
    keras.saving.get_custom_objects()[f"skin_tf>{_name}"] = _Opening
