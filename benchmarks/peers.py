"""Times text to label, with evidence, beside the encoders that a user could deploy.

    python benchmarks/peers.py data/tcga_t_stage/test.jsonl.gz runs/tcga_t_stage/tuned --name=tcga_t_stage \\
        --peers_python=peers/bin/python

Nothing else should be running. Each rival has a process of its own and every core. They take turns, and
each keeps its best pass. Loading and a warm-up are not timed, except in `start`: the command, from its start
to its first answer. Ours answer the whole file. The peers get `--peer_documents` of its texts, in order of
length, and their output layers are untrained, which costs the same. `--peers_python` has the extra `peers`.
With no arguments, it only prints the table from `results/speed.json`.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[1]
BERT, MODERNBERT = "google-bert/bert-base-uncased", "answerdotai/ModernBERT-base"
OURS = {"default": {}, "float32": {"dtype": "fp32"}, "reading all": {"read_threshold": 1.0}}
PEERS = ("BERT-Base", "BERT-Base, int8", "ModernBERT")
WARM_UP = 16
SPEED = ROOT / "benchmarks" / "results" / "speed.json"
Labeller = Callable[[list[str]], dict[str, float]]  # Returns whatever else there is to record.


def ours(folder: str, settings: dict[str, Any]) -> Labeller:
    from skin_tf import Classifier

    classifier = Classifier.load(folder, **settings)
    return lambda texts: {"share_read": float(np.mean([each.read for each in classifier.explain(texts)]))}


def peer(name: str) -> Labeller:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    source, limit = (MODERNBERT, 8192) if name == "ModernBERT" else (BERT, 512)
    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModelForSequenceClassification.from_pretrained(source).eval()
    run = in_int8(model) if name.endswith("int8") else lambda ids: model(input_ids=ids).logits

    def label(texts: list[str]) -> dict[str, float]:
        with torch.inference_mode():
            for text in texts:  # One row of hundreds of tokens fills a CPU, and needs no padding.
                run(
                    tokenizer(text, truncation=True, max_length=limit, return_tensors="pt").input_ids
                ).argmax()
        return {}

    return label


def in_int8(model: Any) -> Callable[[Any], np.ndarray]:
    """Under ONNX Runtime, with its fusions for BERT and dynamic quantization."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    with tempfile.TemporaryDirectory() as scratch:
        plain, fused, rounded = (f"{scratch}/{name}.onnx" for name in ("plain", "fused", "rounded"))
        example, axes = torch.ones((1, 16), dtype=torch.long), {"ids": {1: "tokens"}}
        torch.onnx.export(model, (example,), plain, input_names=["ids"], dynamic_axes=axes, dynamo=False)
        optimize_model(plain, "bert").save_model_to_file(fused)
        quantize_dynamic(fused, rounded, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        session = onnxruntime.InferenceSession(rounded)
    return lambda ids: session.run(None, {"ids": ids.numpy()})[0]


def serve_passes(name: str, folder: str) -> None:
    """The child: takes the texts, and then answers each empty line with a timed pass."""
    answers, texts = os.fdopen(os.dup(1), "w"), json.loads(input())
    os.dup2(2, 1)  # The libraries print too.
    label = peer(name) if name in PEERS else ours(folder, OURS[name])
    label([text[:1000] for text in texts[:WARM_UP]])
    print("{}", file=answers, flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        figures = label(texts)
        figures |= {"documents": len(texts), "seconds": time.perf_counter() - started}
        print(json.dumps(figures), file=answers, flush=True)


def start_rival(name: str, python: str, folder: Path, texts: list[str]) -> Callable[[], dict]:
    child = subprocess.Popen(
        [python, __file__, "--child", name, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT), "TF_CPP_MIN_LOG_LEVEL": "3"},
    )

    def ask(line: str = "") -> dict:
        print(line, file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())

    ask(json.dumps(texts))
    return ask


def first_answer(folder: Path, text: str) -> dict:
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as source:
        print(json.dumps({"text": text}), file=source, flush=True)
        flags = ["--stage=predict", f"--output_dir={folder}", f"--input={source.name}"]
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, ROOT / "run_classifier.py", *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as command:
            read = json.loads(command.stdout.readline())["read"]
            return {"documents": 1, "seconds": time.perf_counter() - started, "share_read": float(read)}


def print_table() -> None:
    results = json.loads(SPEED.read_text())
    rates = {key: each["documents"] / min(each["seconds"]) for key, each in results.items()}
    names = list(dict.fromkeys(key.split("/")[0] for key in results))

    def cell(name: str, rival: str) -> str:
        if (rate := rates.get(f"{name}/{rival}")) is None:
            return ""
        shown = f"{1 / rate:.1f} s" if rival == "start" else f"{rate:.3g}"
        if rival in (*OURS, "start"):
            return shown
        return f"{shown} ({rates[name + '/default'] / rate:.3g}×)"

    print("| Documents a second |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for rival in (*OURS, *PEERS, "start"):
        print(f"| {rival} |", " | ".join(cell(name, rival) for name in names), "|")


def main() -> None:
    if len(sys.argv) == 1:
        return print_table()
    if sys.argv[1:2] == ["--child"]:
        return serve_passes(*sys.argv[2:])
    from accuracy import record

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="gzipped JSON Lines")
    parser.add_argument("run", type=Path)
    parser.add_argument("--name", required=True, help="Of these figures in results/speed.json.")
    parser.add_argument("--peers_python")
    parser.add_argument("--peer_documents", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without", nargs="*", default=[], help="Rivals to leave out.")
    arguments = parser.parse_args()
    with gzip.open(arguments.data) as lines:
        texts = [json.loads(line)["text"] for line in lines]
    ordered, few = sorted(texts, key=len), min(arguments.peer_documents, len(texts))
    sample = [ordered[int((rank + 0.5) * len(texts) / few)] for rank in range(few)]
    median, run = ordered[len(texts) // 2], arguments.run

    entries = dict.fromkeys(OURS, (sys.executable, run, texts))
    starts = {"start": lambda: first_answer(run, median)}
    if arguments.peers_python:
        entries |= dict.fromkeys(PEERS, (arguments.peers_python, run, sample))
    rivals = {
        name: start_rival(name, *entry) for name, entry in entries.items() if name not in arguments.without
    }
    passes: dict[str, list[float]] = {}
    for _ in range(arguments.rounds):
        for name, one_pass in (rivals | starts).items():
            figures = one_pass()
            passes.setdefault(name, []).append(figures["seconds"])
            record(SPEED, f"{arguments.name}/{name}", figures | {"seconds": passes[name]})
    print_table()


if __name__ == "__main__":
    main()
