"""Converts what was stored in format 1 to format 2. The files stay as they are."""

import re
from typing import Any

import numpy as np

from skin_tf.config import Config
from skin_tf.registry import PARTS, PartEntry, parts_for
from skin_tf.storage import format_2

_SKIN_PARTS = ("skimmer", "paper_skimmer", "reader", "paper_reader")
PART_NAMES = ("tfidf", "presence", "numbers")
PARTS.update(
    {name: PartEntry(f".storage.format_1_parts:{name.title()}", lambda config: False) for name in PART_NAMES}
)

# Settings that format 1 did not have, with the values that describe what it did.
_NEW_SETTINGS = {
    **{"folds": 5, "fine_tune": True, "frozen_reader": False, "sentence_scorer": False, "read_documents": 0},
    **{"multi_label": False, "target_accuracy": None, "defaults_version": 1, "labelled": True},
    **{"label_descriptions": None, "likeness_encoder": "minilm", "entailment_encoder": "nli"},
    "unrolled_form": "plain",
}
_NEW_STAGE_SETTINGS = {"average_weights": False}

# Each pattern is applied in turn to a weight's name. In braces: a part's name, or the kind of its n-grams.
_WEIGHT_NAMES = [
    (r"^(?=encoder/|output/|embedding/|convolution_|lstm/|transformer/)", "{model}/"),
    (r"^skimmer/", "{skimmer}/"),
    (r"^reader/", "{reader}/"),
    (r"^lexical/", "tfidf/"),
    (r"^quantities/", "numbers/"),
    (r"^ngram_hashes$", "ngrams/{kind}"),
    (r"^quantity_hashes$", "ngrams/quantities"),
    (r"bert/token_embedding/embeddings", "embeddings/word_embeddings"),
    (r"bert/position_embedding/embeddings", "embeddings/position_embeddings"),
    (r"bert/segment_embedding/embeddings", "embeddings/token_type_embeddings"),
    (r"bert/embeddings_layer_norm", "embeddings/LayerNorm"),
    (r"bert/pooled_dense", "pooler/dense"),
    (r"bert/transformer_layer_", "encoder/layer_"),
    (r"self_attention_layer/attention_output", "attention/output/dense"),
    (r"self_attention_layer_norm", "attention/output/LayerNorm"),
    (r"self_attention_layer", "attention/self"),
    (r"feedforward_intermediate_dense", "intermediate/dense"),
    (r"feedforward_output_dense", "output/dense"),
    (r"feedforward_layer_norm", "output/LayerNorm"),
    (r"lstm/lstm_cell/", "lstm/"),
]


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    stages = {name: _NEW_STAGE_SETTINGS | values for name, values in config["stages"].items()}
    return _NEW_SETTINGS | config | {"stages": stages}


def migrate_spec(old: dict[str, Any], kind: str) -> dict[str, Any]:
    """`kind` is that of the lexical branch's n-grams."""
    config = migrate_config(old["config"])
    sizes = {kind: old["num_ngrams"], "quantities": old["num_quantities"]}
    lexical = {
        "tfidf": sizes[kind],
        "presence": sizes[kind] and config["naive_bayes"],
        "numbers": sizes["quantities"],
    }
    used = parts_for(Config.from_json(format_2.migrate_config(config) | {"lexical": False}), old["stages"])
    neural = [name for name in used if name in (*_SKIN_PARTS, config["model"])]
    return {
        **{name: old[name] for name in ("num_classes", "multi_label", "stages", "encoders")},
        "config": config,
        "parts": [*(name for name, present in lexical.items() if present), *neural],
        "ngrams": {name: size for name, size in sizes.items() if size},
        "by_sentence": False,
    }


def migrate_description(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"format_version": 1, "spec": migrate_spec(old["spec"], old["ngrams"].get("ngram", "words"))}


def migrate_weights(values: dict[str, np.ndarray], spec: dict[str, Any]) -> dict[str, np.ndarray]:
    """`spec` is migrated already."""
    kind = "characters" if "characters" in spec["ngrams"] else "words"
    names = {"model": spec["config"]["model"], "kind": kind}
    names |= {name: name if name in spec["parts"] else f"paper_{name}" for name in ("skimmer", "reader")}

    def renamed(name: str) -> str:
        for pattern, replacement in _WEIGHT_NAMES:
            name = re.sub(pattern, replacement.format(**names), name)
        return name

    return {renamed(name): value for name, value in values.items()}
