"""Times text to label for our models and two PyTorch peers, one after another on the same documents.

    python benchmarks/peers.py data/tcga_t_stage/test.jsonl.gz --skin=runs/tcga --export=served/1 \\
        --linear=runs/linear --torch_python=torch-venv/bin/python

`--torch_python` is a Python with `torch` and `transformers`; without it the peers are left out. Each model
has a process of its own, and nothing else should be running. Loading and a warm-up are not timed. Throughput
is the best of the batch sizes in `BATCHES`. The peers' output layers are untrained, which costs the same.
`--dtype` applies to all but the export, which keeps the one that it was exported with.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

# Labels the texts, and returns the floating-point operations of the encoders' matrix products.
Labeller = Callable[[list[str]], float]
PEERS = {
    "bert-512": ("google-bert/bert-base-uncased", 512),
    "modernbert": ("answerdotai/ModernBERT-base", 8192),
}
BATCHES = {
    "skin": (1, 512),
    "export": (1, 32),
    "linear": (1, 512),
    "bert-512": (1, 4),
    "modernbert": (1, 2),
}


def encoder_operations(tokens: int, layers: int, width: int, feedforward: int, attended: float) -> float:
    """`feedforward` is the feed-forward weights for each unit of width; each token sees `attended` others."""
    return 2 * tokens * layers * width * (4 * width + feedforward + 2 * attended)


def ours(folder: str, dtype: str) -> Labeller:
    from skin_tf import Classifier

    classifier = Classifier.load(folder, dtype=dtype)
    spec, limit = classifier.model.spec, classifier.model.wanted_inputs.max_tokens

    def row(encoder: str, tokens: int) -> float:
        if encoder not in spec.encoders:
            return 0.0
        sizes = spec.encoders[encoder].architecture
        shape = sizes["num_layers"], sizes["hidden_dim"], 2 * sizes["intermediate_dim"]
        return encoder_operations(tokens + 2, *shape, attended=tokens + 2)

    def operations(tokens: int, read: bool) -> float:
        whole, rest = divmod(min(tokens, limit), spec.config.segment_length)
        skimming = whole * row("skim_encoder", spec.config.segment_length) + row("skim_encoder", rest)
        readers = sum(name.endswith("reader") for name in spec.parts)  # The frozen one reads about as much.
        return skimming + read * readers * row("read_encoder", min(tokens, spec.config.read_tokens))

    def label(texts: list[str]) -> float:
        predictions = classifier.explain(texts)
        return sum(operations(each.tokens, each.read) for each in predictions) if spec.encoders else 0.0

    return label


def exported(folder: str) -> Labeller:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    model = tf.saved_model.load(folder)

    def label(texts: list[str]) -> float:
        model.signatures["serving_default"](text=tf.constant(texts))["probabilities"].numpy()
        return 0.0

    return label


def peer(name: str, dtype: str) -> Labeller:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    source, limit = PEERS[name]
    tokenizer = AutoTokenizer.from_pretrained(source)
    precision = torch.bfloat16 if dtype == "bf16" else torch.float32
    model = AutoModelForSequenceClassification.from_pretrained(source, dtype=precision).eval()
    config, modern = model.config, name == "modernbert"
    shape = config.num_hidden_layers, config.hidden_size, (3 if modern else 2) * config.intermediate_size

    def label(texts: list[str]) -> float:
        batch = tokenizer(texts, truncation=True, max_length=limit, padding=True, return_tensors="pt")
        with torch.inference_mode():
            model(**batch).logits.argmax(dim=1)
        # Two of ModernBERT's three layers attend to 128 tokens only.
        return sum(
            encoder_operations(tokens, *shape, (tokens + 2 * min(tokens, 128)) / 3 if modern else tokens)
            for tokens in batch["attention_mask"].sum(dim=1).tolist()
        )

    return label


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def matrix_peak() -> float:
    """Float32 operations a second in a large matrix product, at best."""
    matrix = np.random.default_rng(0).random((2048, 2048), "float32")
    return 2 * 2048**3 / min(timed(np.matmul, matrix, matrix)[0] for _ in range(20))


def measure(name: str, folder: str, dtype: str, texts: list[str]) -> dict[str, Any]:
    if name not in PEERS:
        from skin_tf.startup import import_tensorflow

        import_tensorflow()
    label = (
        peer(name, dtype) if name in PEERS else exported(folder) if name == "export" else ours(folder, dtype)
    )
    for size in BATCHES[name]:
        label([text[:2000] for text in texts[: min(size, 32)]])
    # Batches of like length pad least, but a server cannot sort its requests.
    ordered = texts if name == "export" else sorted(texts, key=len)
    passes = {
        size: np.array([timed(label, ordered[first : first + size]) for first in range(0, len(texts), size)])
        for size in BATCHES[name]
    }
    best = min(passes, key=lambda size: passes[size][:, 0].sum())
    seconds, operations = passes[best].sum(axis=0)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    latency = np.percentile(passes[1][:, 0], [50, 95]).tolist()
    return {"seconds": seconds, "batch": best, "latency": latency, "operations": operations, "memory": memory}


def sample(path: str, size: int) -> list[str]:
    """Documents at even steps of length rank, so that a few have the whole file's spread of lengths."""
    with gzip.open(path) as lines:
        texts = sorted((json.loads(line)["text"] for line in lines), key=len)
    size = min(size, len(texts))
    return [
        texts[int((rank + 0.5) * len(texts) / size)] for rank in np.random.default_rng(0).permutation(size)
    ]


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(*sys.argv[2:], json.load(sys.stdin))))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="gzipped JSON Lines")
    for flag in ("--skin", "--export", "--linear", "--torch_python"):
        parser.add_argument(flag)
    parser.add_argument("--documents", type=int, default=50)
    parser.add_argument("--dtype", choices=("fp32", "bf16"), default="fp32")
    arguments = parser.parse_args()
    texts, peak = sample(arguments.data, arguments.documents), matrix_peak()

    print(f"{len(texts)} documents. Float32 matrix products peak at {peak / 1e9:.0f} GFLOP/s.\n")
    print("| Model | Documents a second | Batch | Median ms | 95th percentile | Peak GB | Share of peak |")
    print("|---|---|---|---|---|---|---|")
    for name in BATCHES:
        if not (given := arguments.torch_python if name in PEERS else getattr(arguments, name)):
            continue
        python = given if name in PEERS else sys.executable
        command = [python, __file__, "--child", name, given, arguments.dtype]
        done = subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True)
        result = json.loads(done.stdout.splitlines()[-1])
        cells = (
            name,
            f"{len(texts) / result['seconds']:.3g}",
            str(result["batch"]),
            *(f"{1000 * seconds:,.0f}" for seconds in result["latency"]),
            f"{result['memory'] / 1e9:.1f}",
            f"{result['operations'] / result['seconds'] / peak:.0%}" if result["operations"] else "",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
