"""Tiny random entailment models of each architecture, as Hugging Face stores them.

`pytorch_outputs.json` holds what Transformers computes from them. To write it again, with `torch` and
`transformers` installed: `python -m tests.encoders.toy_models`.
"""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.encoders import toy_tokenizers

OUTPUTS = Path(__file__).with_name("pytorch_outputs.json")
WIDTH, INNER, VOCABULARY, POSITIONS = 8, 12, 450, 64
ROWS = [[10, 21, 32, 43, 54, 65, 76, 87, 9], [77, 5]]  # Without the special tokens, as a pair or one by one.
_LABELS = {"id2label": {"0": "contradiction", "1": "entailment", "2": "neutral"}}
_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": POSITIONS,
}
# The epsilons are large, so that a wrong one shows.
_BERT = _SIZES | {"model_type": "bert", "type_vocab_size": 2, "hidden_act": "gelu", "layer_norm_eps": 0.01}
_ROBERTA = _BERT | {"model_type": "roberta", "type_vocab_size": 1, "pad_token_id": 1}
CONFIGS = {
    "bert": _BERT,
    "bert_with_unigram": _BERT | {"hidden_act": "gelu_new"},
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA | {"model_type": "xlm-roberta"},
    "distilbert": {"model_type": "distilbert", "vocab_size": VOCABULARY, "max_position_embeddings": POSITIONS}
    | {"dim": WIDTH, "hidden_dim": INNER, "n_layers": 2, "n_heads": 2, "activation": "gelu"},
    "modernbert": _SIZES
    | {"model_type": "modernbert", "num_hidden_layers": 3, "norm_eps": 0.01, "classifier_pooling": "mean"}
    | {
        "global_attn_every_n_layers": 2,
        "local_attention": 4,
        "global_rope_theta": 50.0,
        "local_rope_theta": 5.0,
    }
    | {"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3},
}
TOKENIZERS = {
    "bert": toy_tokenizers.word_piece,
    "bert_with_unigram": toy_tokenizers.unigram,
    "roberta": toy_tokenizers.byte_pair,
    "xlm-roberta": toy_tokenizers.unigram,
    "distilbert": toy_tokenizers.word_piece,
    "modernbert": lambda: toy_tokenizers.byte_pair(
        {"type": "NFC"}, [{"content": "   "}], special=toy_tokenizers.BERT_SPECIAL
    ),
}


def write_model(folder, name, tokenizer=None, **changes):
    config = CONFIGS[name] | _LABELS | changes
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer or TOKENIZERS[name]()))
    safetensors.numpy.save_file(tensors(name), folder / "model.safetensors", metadata={"format": "pt"})
    return folder


def shard(folder):
    whole = safetensors.numpy.load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    files = {key: f"model-0000{index % 2 + 1}-of-00002.safetensors" for index, key in enumerate(whole)}
    for file in set(files.values()):
        safetensors.numpy.save_file({key: whole[key] for key in whole if files[key] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    return folder


def tensors(name):
    """Each is drawn from a seed of its own name, by the generator whose stream NumPy never changes."""
    return {
        key: np.random.RandomState(zlib.crc32(key.encode()))
        .normal("norm.weight" in key.lower(), 0.4, shape)
        .astype("float32")
        for key, shape in _shapes(CONFIGS[name]).items()
    }


def _shapes(config):
    kind, square, norm = config["model_type"], (WIDTH, WIDTH), (WIDTH,)
    scope = {"modernbert": "model", "xlm-roberta": "roberta"}.get(kind, kind)
    tables = {"word": VOCABULARY, "position": POSITIONS}
    layers, head = {"embeddings.LayerNorm": norm}, {"classifier": (3, WIDTH)}
    if kind == "modernbert":
        tables, layers = {"tok": VOCABULARY}, {"embeddings.norm": norm, "final_norm": norm}
        block = {"attn.Wqkv": (3 * WIDTH, WIDTH), "attn.Wo": square, "attn_norm": norm, "mlp_norm": norm}
        block |= {"mlp.Wi": (2 * INNER, WIDTH), "mlp.Wo": (WIDTH, INNER)}
        blocks, head = (
            [f"layers.{index}" for index in range(3)],
            head | {"head.dense": square, "head.norm": norm},
        )
    elif kind == "distilbert":
        block = {f"attention.{part}_lin": square for part in ("q", "k", "v", "out")}
        block |= {"sa_layer_norm": norm, "output_layer_norm": norm}
        block |= {"ffn.lin1": (INNER, WIDTH), "ffn.lin2": (WIDTH, INNER)}
        blocks, head = ["transformer.layer.0", "transformer.layer.1"], head | {"pre_classifier": square}
    else:
        tables["token_type"] = config["type_vocab_size"]
        block = {
            f"attention.{part}": square for part in ("self.query", "self.key", "self.value", "output.dense")
        }
        block |= {"attention.output.LayerNorm": norm, "output.LayerNorm": norm}
        block |= {"intermediate.dense": (INNER, WIDTH), "output.dense": (WIDTH, INNER)}
        blocks = ["encoder.layer.0", "encoder.layer.1"]
        if kind == "bert":
            layers["pooler.dense"] = square
        else:
            head = {"classifier.dense": square, "classifier.out_proj": (3, WIDTH)}
    layers |= {f"{each}.{part}": shape for each in blocks for part, shape in block.items()}
    layers.pop("layers.0.attn_norm", None)
    layers = {f"{scope}.{layer}": shape for layer, shape in layers.items()} | head
    shapes = {
        f"{scope}.embeddings.{table}_embeddings.weight": (rows, WIDTH) for table, rows in tables.items()
    }
    shapes |= {f"{layer}.weight": shape for layer, shape in layers.items()}
    biased = ["classifier"] if kind == "modernbert" else layers
    return shapes | {f"{layer}.bias": layers[layer][:1] for layer in biased}


def _pytorch_outputs(name, folder):
    import torch
    import transformers

    model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
        write_model(folder, name), output_loading_info=True, use_kernels=False
    )
    assert not any(loading.values()), loading
    like_bert = name in ("bert", "distilbert", "modernbert")
    cls, sep = (2, 3) if like_bert else (0, 2)
    first, second = [cls, *ROWS[0], sep], [*[sep] * (not like_bert), *ROWS[1], sep]
    segments = (
        {"token_type_ids": torch.tensor([[0] * len(first) + [1] * len(second)])} if name == "bert" else {}
    )
    with torch.no_grad():
        states = [model.base_model(torch.tensor([[cls, *row, sep]])).last_hidden_state[0] for row in ROWS]
        logits = model(torch.tensor([first + second]), **segments).logits[0]
    outputs = {"states": torch.cat(states), "logits": logits[[1, 2, 0]]}
    return {key: value.double().numpy().round(5).tolist() for key, value in outputs.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = [f'"{name}": {json.dumps(_pytorch_outputs(name, Path(scratch, name)))}' for name in CONFIGS]
    OUTPUTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
