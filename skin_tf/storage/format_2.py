"""Opens what was stored in format 2, or was converted to it. The files stay as they are."""

import dataclasses
import math
from typing import Any

import numpy as np

from skin_tf.parts.spec import version_of
from skin_tf.registry import MODELS, PARTS

_READERS = ("frozen_reader", "reader", "paper_reader")
_TAKE_TOKENS = ("skimmer", "paper_skimmer", *MODELS)
_FROZEN_PARTS = {
    "characters": "format_2_parts:Characters",
    "quantities": "format_2_parts:Quantities",
    "sentences": "format_2_parts:SentenceScorer",
    "descriptions": "format_2_described:Described",
}
PARTS.update(
    {
        f"format_2_{name}": dataclasses.replace(
            PARTS[name], path=f".storage.{path}", used=lambda config: False
        )
        for name, path in _FROZEN_PARTS.items()
    }
)


def migrate_spec(old: dict[str, Any]) -> dict[str, Any]:
    spec = {name: value for name, value in old.items() if name != "by_sentence"}
    spec["config"] = migrate_config(old["config"])
    spec |= {"splitter": "format_2", "cues": None, "shows_rivals": False}
    spec["entries"] = {name: f"format_2_{name}" for name in old["parts"] if name in _FROZEN_PARTS}
    spec["shows_sentences"] = old["by_sentence"] and old["config"]["recipe"] != "paper"
    parts = list(old["parts"])
    skim = [name for name in parts if name not in _READERS]
    word = [name for name in skim if spec["shows_sentences"] and name not in _TAKE_TOKENS]
    sentence = [name for name in word if name in ("sentences", "descriptions")]
    steps = {
        "sentence": "sentences" in sentence and sentence != parts and sentence,
        "word": word,
        "skim": skim != word and skim,
        "read": parts != skim and parts,
    }
    return spec | {"steps": {name: heard for name, heard in steps.items() if heard}}


def migrate_config(old: dict[str, Any]) -> dict[str, Any]:
    """A later setting gets its default, so that the command that made the run still matches it."""
    return {"target_recall": None, "recall_labels": None, "cues": "english"} | old


def blend_names(steps: dict[str, Any]) -> dict[str, str]:
    """What format 2 called each step's blend."""
    names = {"sentence": "steady_blend", "word": "whole_blend" if "skim" in steps else "skim_blend"}
    return {step: names.get(step, "skim_blend") for step in steps} | {list(steps)[-1]: "blend"}


def migrate_description(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"spec": migrate_spec(old["spec"]), "format_2_spec": old["spec"]}


def migrate_weights(old: dict[str, np.ndarray], spec: dict[str, Any]) -> dict[str, np.ndarray]:
    """Gathers the four blends and their cuts into a cascade. `spec` is migrated already."""
    is_tempered = spec["config"]["calibrate"] and "short_size" in old
    new = {
        "thresholds": old["thresholds"],
        "least_size": 0.0,
        "most_size": math.inf,
        "short_size": old["short_size"] if is_tempered else 0.0,
        "widest_margin": 12.0 if is_tempered else math.inf,
    }
    for step, blend in blend_names(spec["steps"]).items():
        scale, bias = old[f"{blend}/scale"], old[f"{blend}/bias"]
        cut = {"whole_blend": "skim_threshold", "skim_blend": "read_threshold"}.get(blend)
        new |= {
            f"{step}/blend/scale": np.broadcast_to(scale.reshape(len(scale), -1), (len(scale), len(bias))),
            f"{step}/blend/bias": bias,
            f"{step}/sure_above": old[cut] if cut else 1.0,
            f"{step}/shorter_than": old["steady_size"] if step == "sentence" else 0.0,
            f"{step}/longer_than": old.get("long_size", math.inf) if step == "sentence" else math.inf,
        }
    values = old | {f"cascade/{name}": np.asarray(value, "float32") for name, value in new.items()}
    if "held_out/probabilities" in old:
        served = ~np.isnan(old["held_out/probabilities"][:, 0])
        values |= {"held_out/served": served, "held_out/settled": served}
    return values


def migrate_training(description: dict[str, Any], old_weights: dict[str, np.ndarray]) -> dict[str, Any]:
    """The model keeps the version that its cards show."""
    record, blend = description["training"], old_weights["blend/scale"].tolist()
    return record | {"version": version_of(description["format_2_spec"], record["data"], blend)}
