"""Times text to label, with evidence, beside the encoders that a user could deploy.

    python benchmarks/peers.py data/tcga_t_stage/test.jsonl.gz runs/tcga_t_stage/tuned --name=tcga_t_stage \\
        --peers_python=peers/bin/python

Nothing else should be running. Each rival has a process of its own and every core. They take turns, and
each keeps its best pass. Loading and a warm-up are not timed, except in `start`: the command, from its start
to its first answer. Ours answer the whole file. The peers get `--peer_documents` of its texts, in order of
length, and their output layers are untrained, which costs the same. `--peers_python` has the extra `peers`.
If the run is a form, its one peer is that of `question_answering.py`, and both are scored on the numbers.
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
EARLIER, ASKING = "earlier release", "DistilBERT for each field, int8"
WARM_UP, SCORED_ROWS = 100, 100
SPEED = ROOT / "benchmarks" / "results" / "speed.json"
Labeller = Callable[[list[str]], dict[str, Any]]  # Returns whatever else there is to record.


def ours(folder: str, settings: dict[str, Any]) -> Labeller:
    from skin_tf import Classifier

    classifier = Classifier.load(folder, **settings)
    return lambda texts: {"share_read": float(np.mean([each.read for each in classifier.explain(texts)]))}


def our_form(folder: str) -> Callable[..., list[dict]]:
    from skin_tf import Form

    form = Form.load(folder)
    return lambda texts, _=None: [
        {name: cell.value for name, cell in row.fields.items()} for row in form.explain(texts)
    ]


def peer(name: str) -> Labeller:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    source, limit = (MODERNBERT, 8192) if name == "ModernBERT" else (BERT, 512)
    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModelForSequenceClassification.from_pretrained(source).eval()
    run = in_int8(model) if name.endswith("int8") else lambda ids: model(input_ids=ids).to_tuple()

    def label(texts: list[str]) -> dict[str, float]:
        with torch.inference_mode():
            for text in texts:  # One row of hundreds of tokens fills a CPU, and needs no padding.
                ids = tokenizer(text, truncation=True, max_length=limit, return_tensors="pt").input_ids
                run(ids)[0].argmax()
        return {}

    return label


def in_int8(model: Any) -> Callable[[Any], list[np.ndarray]]:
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
    return lambda ids: session.run(None, {"ids": ids.numpy()})


def rival(name: str, folder: str, is_form: bool) -> Callable[..., Any]:
    if name == ASKING:
        import question_answering

        return question_answering.filler(in_int8)
    if name in PEERS:
        return peer(name)
    return our_form(folder) if is_form else ours(folder, OURS.get(name, {}))


def serve_passes(name: str, folder: str, kind: str) -> None:
    """The child: answers each line, which has texts and perhaps the fields to fill, with a timed pass."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The libraries print too.
    label = rival(name, folder, kind == "form")
    for line in sys.stdin:
        arguments, started = json.loads(line), time.perf_counter()
        result = label(*arguments)
        figures = {"documents": len(arguments[0]), "seconds": time.perf_counter() - started}
        print(
            json.dumps(figures | ({"rows": result} if kind == "form" else result)), file=answers, flush=True
        )


def start_rival(name: str, python: str, checkout: Path, folder: Path, kind: str) -> Callable[..., dict]:
    child = subprocess.Popen(
        [python, __file__, "--child", name, folder, kind],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(checkout), "TF_CPP_MIN_LOG_LEVEL": "3"},
    )

    def ask(*arguments: list[str]) -> dict:
        print(json.dumps(arguments), file=child.stdin, flush=True)
        return json.loads(child.stdout.readline())

    return ask


def numbers_right(fill: Callable[..., dict], rows: list[dict]) -> dict[str, float]:
    """For each number, over the first rows that have it."""
    from question_answering import NUMBERS

    shares = {}
    for field in NUMBERS:
        known = [row for row in rows if isinstance(row.get(field), int | float)][:SCORED_ROWS]
        filled = fill([row["text"] for row in known], [field])["rows"]
        shares[field] = np.mean([ours[field] == row[field] for ours, row in zip(filled, known, strict=True)])
    return shares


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
            json.loads(command.stdout.readline())
            return {"documents": 1, "seconds": time.perf_counter() - started}


def print_table() -> None:
    results = json.loads(SPEED.read_text())
    rates = {key: max(each["documents_a_second"]) for key, each in results.items()}
    names = list(dict.fromkeys(key.split("/")[0] for key in results))

    def cell(name: str, rival: str) -> str:
        if (rate := rates.get(f"{name}/{rival}")) is None:
            return ""
        shown = f"{1 / rate:.1f} s" if rival == "start" else f"{rate:.3g}"
        if rival in (*OURS, "start"):
            return shown
        return f"{shown} ({rates[name + '/default'] / rate:.3g}×)"

    print("| Documents a second |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
    for row in (*OURS, EARLIER, *PEERS, ASKING, "start"):
        print(f"| {row} |", " | ".join(cell(name, row) for name in names), "|")


def main() -> None:
    if len(sys.argv) == 1:
        return print_table()
    if sys.argv[1:2] == ["--child"]:
        return serve_passes(*sys.argv[2:])
    from accuracy import record

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "data", nargs="+", help="Gzipped JSON Lines. With several files, each pass has its own."
    )
    parser.add_argument("run", type=Path)
    parser.add_argument("--name", required=True, help="Of these figures in results/speed.json.")
    parser.add_argument("--form", action="store_true", help="The run is a form of the ten fields.")
    parser.add_argument(
        "--earlier", nargs=2, type=Path, help="Another release's checkout, and its run folder."
    )
    parser.add_argument("--peers_python")
    parser.add_argument("--peer_documents", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--without", nargs="*", default=[], help="Rivals to leave out.")
    arguments = parser.parse_args()
    files = [
        [json.loads(line) for line in gzip.decompress(Path(each).read_bytes()).splitlines()]
        for each in arguments.data
    ]
    ordered, run = sorted((row["text"] for row in files[0]), key=len), arguments.run
    few = min(arguments.peer_documents, len(ordered))
    sample = [ordered[int((rank + 0.5) * len(ordered) / few)] for rank in range(few)]

    entries = dict.fromkeys(["default"] if arguments.form else OURS, (sys.executable, ROOT, run))
    if arguments.earlier:
        entries[EARLIER] = (sys.executable, *arguments.earlier)
    if arguments.peers_python:
        entries |= dict.fromkeys([ASKING] if arguments.form else PEERS, (arguments.peers_python, ROOT, run))
    kind, rivals = "form" if arguments.form else "label", {}
    for name in (name for name in entries if name not in arguments.without):
        rivals[name] = start_rival(name, *entries[name], kind)
        for _ in range(2):  # Ours trace their graphs on the second call.
            rivals[name](sample[:1] if name in (*PEERS, ASKING) else ordered[:: len(ordered) // WARM_UP])
    scores = {name: {"right": numbers_right(rivals[name], files[0])} for name in rivals if arguments.form}
    rivals["start"] = lambda _: first_answer(run, ordered[len(ordered) // 2])
    passes: dict[str, list[float]] = {}
    for turn in range(arguments.rounds):
        texts = [row["text"] for row in files[turn % len(files)]]
        for name, one_pass in rivals.items():
            figures = one_pass(sample if name in (*PEERS, ASKING) else texts)
            figures.pop("rows", None)
            passes.setdefault(name, []).append(figures.pop("documents") / figures.pop("seconds"))
            figures |= {"documents_a_second": passes[name]} | scores.get(name, {})
            record(SPEED, f"{arguments.name}/{name}", figures)
    print_table()


if __name__ == "__main__":
    main()
