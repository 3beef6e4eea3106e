"""Writes small BERT checkpoints, without the code under test."""

import json

import numpy as np
import safetensors.numpy
import tensorflow as tf

TOKENS = ["the", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "tumour", "##s", "."]
CONFIG = {
    "vocab_size": 10,
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "hidden_act": "gelu",
    "max_position_embeddings": 16,
    "type_vocab_size": 2,
}


def random_weights():
    """Every weight differs, biases and norms too, so any mix-up changes the output."""
    shapes = {
        "embeddings/word_embeddings": (10, 8),
        "embeddings/position_embeddings": (16, 8),
        "embeddings/token_type_embeddings": (2, 8),
    }
    dense, norms = {"pooler/dense": (8, 8)}, ["embeddings"]
    for layer in ("encoder/layer_0", "encoder/layer_1"):
        for part in ("self/query", "self/key", "self/value", "output/dense"):
            dense[f"{layer}/attention/{part}"] = (8, 8)
        dense |= {f"{layer}/intermediate/dense": (8, 12), f"{layer}/output/dense": (12, 8)}
        norms += [f"{layer}/attention/output", f"{layer}/output"]
    for scope, shape in dense.items():
        shapes |= {f"{scope}/kernel": shape, f"{scope}/bias": shape[1:]}
    shapes |= {f"{scope}/LayerNorm/{kind}": (8,) for scope in norms for kind in ("gamma", "beta")}
    random = np.random.default_rng(0)
    return {f"bert/{name}": random.normal(0, 0.7, shape).astype("float32") for name, shape in shapes.items()}


def write_description(folder, config_file, config=CONFIG, tokens=TOKENS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / config_file).write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    return folder


def write_google(folder, weights, prefix="bert_model.ckpt", **description):
    write_description(folder, "bert_config.json", **description)
    tf.raw_ops.SaveV2(
        prefix=str(folder / prefix),
        tensor_names=list(weights),
        shape_and_slices=[""] * len(weights),
        tensors=[tf.constant(value) for value in weights.values()],
    )
    return folder


def hugging_face_tensors(weights, scope="bert.", old_norm_names=False):
    tensors = {}
    for name, value in weights.items():
        key = scope + name.removeprefix("bert/").replace("/", ".").replace("layer_", "layer.")
        key = key.replace("_embeddings", "_embeddings.weight").replace("kernel", "weight")
        if not old_norm_names:
            key = key.replace("gamma", "weight").replace("beta", "bias")
        tensors[key] = np.ascontiguousarray(value.T if name.endswith("kernel") else value)
    return tensors


def write_hugging_face(folder, tensors=None, **description):
    write_description(folder, "config.json", **description)
    tensors = hugging_face_tensors(random_weights()) if tensors is None else tensors
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return folder
