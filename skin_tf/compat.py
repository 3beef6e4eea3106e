"""Keeps the import paths of earlier releases working. Nothing in the package uses them."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_KERAS_NAMES = "storage.format_1_keras"  # Importing a model's module used to register it with Keras.
# An old module or package, and the modules that now hold its names. The longest match counts.
_MOVED = {
    "corpus": ["data", "results.writer"],
    "corpus.results": ["results.formats"],
    "corpus.resumable": ["results.resumable"],
    "corpus.writer": ["results.writer"],
    "records": ["results.records"],
    "tallies": ["evaluation.counts"],
    "pretrained": ["encoders"],
    "pretrained.encoders": ["encoders.lookup"],
    "evaluation.calibration": ["ensemble.calibration", "ensemble.blending"],
    "evaluation.report": ["report.page"],
    "text.ngrams": ["lexical.ngrams"],
    "training.svms": ["lexical.svms"],
    "models.base": ["ensemble.part", "ensemble.model", "models.output"],
    "models.spec": ["ensemble.spec", "encoders.spec"],
    "models.skin": ["ensemble.model", _KERAS_NAMES],
    "models.linear": ["ensemble.model", _KERAS_NAMES],
    "training.descent": ["training.trainer"],
    **{f"models.{name}": [f"encoders.{name}"] for name in ("encoder", "rows", "transformer")},
    "models.int8": ["encoders.lite"],
    **{
        f"models.{name}": [f"models.baselines.{name}", _KERAS_NAMES]
        for name in ("chunked", "cnn", "slide_window", "truncated", "unrolled")
    },
    **{
        f"evaluation.{name}": [f"report.{name}"]
        for name in ("charts", "comparison", "comparison_plot", "passages", "performance")
    },
}
_RENAMED = {"tally": "mark_outcomes", "Descent": "Trainer", "Judge": "HeldOut"}
_RENAMED |= dict.fromkeys(("DocumentModel", "SkIn", "Linear"), "Ensemble")


class _OldPaths:
    """An import hook. An old module is an empty one that looks its names up in the new ones."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("skin_tf.") or name.endswith("__main__"):  # `-m` finds that by `__path__`.
            return None
        inner = name.removeprefix("skin_tf.")
        old = max((each for each in _MOVED if f"{inner}.".startswith(f"{each}.")), key=len, default=None)
        if old is None:
            return None
        homes = _MOVED[old] if inner == old else [_MOVED[old][0] + inner.removeprefix(old)]
        if (new := importlib.util.find_spec(f"skin_tf.{homes[0]}")) is None:
            return None
        spec = ModuleSpec(name, self, loader_state=homes)  # type: ignore[arg-type]
        spec.submodule_search_locations = new.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        homes = [importlib.import_module(f"skin_tf.{home}") for home in module.__spec__.loader_state]
        for home in reversed(homes):
            names = {name: value for name, value in vars(home).items() if not name.startswith("__")}
            vars(module).update(names, **{old: names[new] for old, new in _RENAMED.items() if new in names})


def install() -> None:
    sys.meta_path.insert(0, _OldPaths())
