"""Times text to label for our models and for two PyTorch peers, one after another on the same documents.

    python benchmarks/peers.py data/tcga_t_stage/test.jsonl.gz --run=runs/tcga --export=served/1 \\
        --linear=runs/linear --torch_python=/path/to/a/python/with/torch/and/transformers

Each contender has a process of its own, and nothing else should be running. Loading and a warm-up are not
timed. Throughput is the better of one document at a time and of batches sorted by length. The peers' output
layers are untrained, which does not change their speed.
"""

import argparse
import gzip
import json
import random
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
BATCH = {"skin": 512, "linear": 512, "export": 32, "bert-512": 4, "modernbert": 2}


def encoder_operations(tokens: int, layers: int, width: int, feedforward: int, attended: float) -> float:
    """`feedforward` is the feed-forward weights for each unit of width; each token sees `attended` others."""
    return 2 * tokens * layers * width * (4 * width + feedforward + 2 * attended)


def ours(folder: str) -> Labeller:
    from skin_tf import Classifier

    classifier = Classifier.load(folder)
    spec = classifier.model.spec

    def row(encoder: str, tokens: int) -> float:
        sizes = spec.encoders[encoder].architecture
        return encoder_operations(
            tokens + 2, sizes["num_layers"], sizes["hidden_dim"], 2 * sizes["intermediate_dim"], tokens + 2
        )

    def label(texts: list[str]) -> float:
        total = 0.0
        for each in classifier.explain(texts):
            if spec.encoders:
                whole, rest = divmod(
                    min(each.tokens, classifier.model.wanted_inputs.max_tokens), spec.config.segment_length
                )
                total += whole * row("skim_encoder", spec.config.segment_length) + row("skim_encoder", rest)
                total += row("read_encoder", min(each.tokens, spec.config.read_tokens)) if each.read else 0
        return total

    return label


def exported(folder: str) -> Labeller:
    from skin_tf.startup import import_tensorflow

    import_tensorflow()
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    model = tf.saved_model.load(folder)

    def label(texts: list[str]) -> float:
        model.signatures["serving_default"](text=tf.constant(texts))["label"].numpy()
        return 0.0

    return label


def peer(name: str) -> Labeller:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    source, limit = PEERS[name]
    tokenizer, model = (
        AutoTokenizer.from_pretrained(source),
        AutoModelForSequenceClassification.from_pretrained(source).eval(),
    )
    config, gated = model.config, name == "modernbert"

    def label(texts: list[str]) -> float:
        batch = tokenizer(texts, truncation=True, max_length=limit, padding=True, return_tensors="pt")
        with torch.inference_mode():
            model(**batch).logits.argmax(dim=1)
        sizes = (config.num_hidden_layers, config.hidden_size, (3 if gated else 2) * config.intermediate_size)
        # Two of ModernBERT's three layers attend to 128 tokens only.
        return sum(
            encoder_operations(tokens, *sizes, (tokens + 2 * min(tokens, 128)) / 3 if gated else tokens)
            for tokens in batch["attention_mask"].sum(dim=1).tolist()
        )

    return label


def matrix_peak() -> float:
    """Float32 operations a second in a large matrix product, at best."""
    import torch

    matrix, seconds = torch.randn(2048, 2048), []
    for _ in range(12):
        started = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(seconds)


def measure(name: str, folder: str, texts: list[str]) -> dict[str, Any]:
    label = peer(name) if name in PEERS else exported(folder) if name == "export" else ours(folder)
    warm_up = [text[:1500] for text in texts[:2]]
    for batch in (warm_up, warm_up[:1], *([] if name in PEERS else [texts[:8]])):
        label(batch)
    latencies = []
    for text in texts:
        started = time.perf_counter()
        label([text])
        latencies.append(time.perf_counter() - started)
    ordered = texts if name == "export" else sorted(texts, key=len)  # A server cannot sort its requests.
    started = time.perf_counter()
    operations = sum(
        label(ordered[first : first + BATCH[name]]) for first in range(0, len(texts), BATCH[name])
    )
    batched = time.perf_counter() - started
    return {
        "seconds": min(batched, sum(latencies)),
        "batch": BATCH[name] if batched < sum(latencies) else 1,
        "latency": np.percentile(latencies, [50, 95]).tolist(),
        "operations": operations,
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024),
    }


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        name, folder = sys.argv[2:]
        print(json.dumps(matrix_peak() if name == "peak" else measure(name, folder, json.load(sys.stdin))))
        return
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="gzipped JSON Lines")
    for flag in ("--run", "--export", "--linear"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--torch_python", default=sys.executable)
    parser.add_argument("--documents", type=int, default=40)
    arguments = parser.parse_args()
    with gzip.open(arguments.data) as lines:
        texts = random.Random(0).sample([json.loads(line)["text"] for line in lines], arguments.documents)

    def child(name: str, folder: str = "") -> Any:
        command = [sys.executable if folder else arguments.torch_python, __file__, "--child", name, folder]
        done = subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])

    peak = child("peak")
    print(f"{len(texts)} documents. Matrix products peak at {peak / 1e9:.0f} GFLOP/s.\n")
    print(
        "| Model | Documents a second | Batch | Median latency | 95th centile | Peak memory | Share of peak |"
    )
    print("|---|---|---|---|---|---|---|")
    folders = {"skin": arguments.run, "export": arguments.export, "linear": arguments.linear}
    for name, folder in (folders | dict.fromkeys(PEERS, "")).items():
        result = child(name, folder)
        median, slow = (f"{1000 * seconds:,.0f} ms" for seconds in result["latency"])
        share = f"{result['operations'] / result['seconds'] / peak:.0%}" if result["operations"] else ""
        rate, memory = len(texts) / result["seconds"], result["memory"] / 1e9
        print(f"| {name} | {rate:.3g} | {result['batch']} | {median} | {slow} | {memory:.1f} GB | {share} |")


if __name__ == "__main__":
    main()
