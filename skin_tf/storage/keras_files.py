"""Importing this lets Keras open a `.keras` file that an earlier release saved a model to."""

import re
from typing import Any

import keras
import numpy as np

from skin_tf.ensemble.model import Ensemble
from skin_tf.keras_internals import load_layer
from skin_tf.parts.spec import ModelSpec
from skin_tf.parts.weights import assign, named_weights
from skin_tf.storage import format_1, format_2, format_2_parts  # noqa: F401  (It registers itself.)

_FORMAT_1_CLASSES = (
    *("SkIn", "Linear", "TruncatedBert", "HeadTail", "SlideWindow", "Cnn", "CnnOnBertEmbeddings"),
    *("UnrolledLstm", "UnrolledTransformer", "UnrolledLinear", "UnrolledMax"),
)
# Where format 1 put a baseline's layers, by their attribute now.
_BASELINE_PATHS = {
    "encoder": "encoder",
    "embedding": "embedding",
    "lstm": "layers/lstm",
    "output_layer": "layers/output_layer",
}


class _Format2(Ensemble):
    """Loads all its weights from their old places, and then becomes a plain `Ensemble`."""

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Ensemble:
        if "steps" in config["spec"]:
            return Ensemble.from_config(config)
        return cls(ModelSpec.from_json(format_2.migrate_spec(config["spec"])), name=config["name"])

    def load_own_variables(self, store: Any) -> None:
        old = self._cuts(store) | self._blends(store)
        assign(named_weights(self.cascade, "cascade/"), format_2.migrate_weights(old, self.spec.to_json()))
        for path, layer in self.places().items():
            if layer is not None:
                load_layer(layer, store, path)
        self._loaded = True

    def places(self) -> dict[str, Any]:
        """Keras names a layer's place after its class."""
        places = {"familiarity": self.familiarity}
        for name, part in self.parts.items():
            path = "layers/" + re.sub(r"(?<!^)(?=[A-Z])", "_", type(part).__name__).lower()
            places[f"{path}/linear" if name in format_1.PART_NAMES else path] = part
        return places

    def _cuts(self, store: Any) -> dict[str, np.ndarray]:
        blends = format_2.blend_names(self.spec.steps).values()
        names = ["thresholds"]
        names += ["read_threshold"] if "skim_blend" in blends else []
        names += ["skim_threshold"] if "whole_blend" in blends else []
        names += ["short_size", "steady_size", "long_size"]
        return {name: store[str(index)][()] for index, name in enumerate(names[: len(store.keys())])}

    def _blends(self, store: Any) -> dict[str, np.ndarray]:
        found: dict[str, np.ndarray] = {}
        for index, name in enumerate(sorted(format_2.blend_names(self.spec.steps).values())):
            arrays = store.get(f"layers/blend_{index}" if index else "blend")
            found |= {f"{name}/scale": arrays["0"][()], f"{name}/bias": arrays["1"][()]}
        return found

    def __dir__(self) -> list[str]:
        if not self.__dict__.pop("_loaded", False):
            return list(super().__dir__())
        self.__class__ = Ensemble
        return []  # Keras asks next which sublayers it still has to load.


class _Format1(_Format2):
    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Ensemble:
        return super().from_config(config | {"spec": format_1.migrate_spec(config["spec"], "words")})

    def places(self) -> dict[str, Any]:
        presence = [self.parts[name] for name in ("presence", "numbers") if name in self.parts]
        places = {
            "layers/tfidf_linear": self.parts.get("tfidf"),
            **dict(zip(("layers/presence_linear", "layers/presence_linear_1"), presence, strict=False)),
            "layers/skimmer": self.skimmer,
            "layers/reader": self.reader,
        }
        baseline = self.parts.get(self.spec.config.model)
        places |= {path: getattr(baseline, name, None) for name, path in _BASELINE_PATHS.items()}
        paths = ("convolutions/conv1d", "convolutions/conv1d_1", "convolutions/conv1d_2")
        places |= dict(zip(paths, getattr(baseline, "convolutions", ()), strict=False))
        return places | {"layers/transformer_encoder": getattr(baseline, "blocks", [None])[0]}


keras.saving.get_custom_objects()["skin_tf>Ensemble"] = _Format2
keras.saving.get_custom_objects().update({f"skin_tf>{name}": _Format1 for name in _FORMAT_1_CLASSES})
